//! Stores the backups of planned writes and of holds, before their intents are journalled.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
};

use crate::{cluster::ApiError, common::sync::Lock, engine::context::Context, migration::backup::Backup, object::Uid};

/// A hash of each object's latest backup, so that a write that is tried again and again doesn't store it each time.
#[derive(Default)]
pub struct BackedUp {
    latest: Lock<HashMap<Uid, u64>>,
    hasher: RandomState,
}

impl BackedUp {
    pub async fn store(&self, context: &Context, backups: &[&Backup]) -> Result<(), ApiError> {
        let identify = |backup: &Backup| (Uid::of(&backup.uid), self.hasher.hash_one((&backup.parts, &backup.values)));
        let is_new = |backup: &&Backup| {
            let (uid, hash) = identify(backup);
            self.latest.lock().get(&uid) != Some(&hash)
        };
        let new: Vec<_> = backups.iter().copied().filter(is_new).collect();
        if new.is_empty() {
            return Ok(());
        }
        let name = context.planner().migration.name.clone();
        let note = |stored: &[&Backup]| self.latest.lock().extend(stored.iter().copied().map(identify));
        context.engine.store.backups().add(&name, &new, note).await
    }
}
