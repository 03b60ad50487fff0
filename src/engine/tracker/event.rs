//! What goes into the tracker, and the jobs that come out.

use std::{num::NonZeroU64, sync::Arc};

use strum::{Display, VariantArray};

use super::Cached;
use crate::{
    api::Blocker,
    migration::plan::{Outcome, Recheck},
    object::{Metadata, ObjectKey, Uid},
    ssa::{KindModel, WireEntry},
};

/// Names one list and watch: of one kind, in one namespace or in all. Never used twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TargetId(pub u32);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub target: TargetId,
    pub object: ObjectKey,
}

pub enum Event {
    Attached(TargetId, Arc<KindModel>),
    Detached(TargetId),
    ListStarted(TargetId),
    /// The list is complete. An object with no `Applied` event since `ListStarted` is gone, or no longer selected.
    Listed(TargetId),
    /// Some of its objects will be shown again, until `Rescanned`.
    RescanStarted(TargetId),
    Rescanned(TargetId),
    /// The object's manifest or scope has changed, so what is known of it is void. A rescan shows it again.
    Outdated(Key),
    Watching(TargetId, Result<(), Blocker>),
    /// A list or watch shows an object that the migration selects.
    Applied(Key, Observation),
    /// It was deleted, or is no longer selected.
    Deleted(Key, Uid),
    /// A worker has sent a write. Its job goes on.
    Wrote(Key, WriteOutcome),
    Finished(Key, Observation),
}

/// What an informer or a worker has learnt about an object.
pub struct Observation {
    /// `None` if the object could not be read.
    pub version: Option<Version>,
    pub next: Next,
    /// For a report that shows them.
    pub entries: Option<Arc<Vec<WireEntry>>>,
    /// This migration has written the object before.
    pub was_migrated: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Version {
    pub uid: Uid,
    pub revision: Option<NonZeroU64>,
    /// The size of the entries that the migration takes. If it grows after our write, a legacy writer is alive.
    pub legacy_size: u32,
}

pub enum Next {
    /// There is nothing to do or to report.
    Forget,
    /// It needs a worker, who can do without a read if its metadata is cached.
    Queue(Option<Box<Cached>>),
    /// It needs a worker only to judge its manifest, or to save values after their write.
    Judge,
    /// The job was handed back untried, since its lane has turned slow.
    Postpone,
    /// The job failed for a reason that may pass, and is not worth reporting yet.
    Retry,
    Leave(Outcome, Recheck),
    /// Leave it until someone else changes it. The events of our own writes, up to this version, don't count.
    Park(Outcome),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum WriteOutcome {
    Written,
    Reverted,
    Conflict,
    Gone,
    Denied,
    Error,
    Mismatch,
}

/// An object for a worker to plan, and perhaps to write.
pub struct Job {
    pub key: Key,
    pub uid: Uid,
    /// How many jobs in a row have ended in a retry.
    pub tries: u8,
    pub cached: Option<Box<Cached>>,
    /// The first read may return any state from this revision on. Later ones must be current.
    pub not_older_than: Option<NonZeroU64>,
    pub in_slow_lane: bool,
    /// How many objects of its target are pending.
    pub pending: i64,
}

impl Observation {
    pub fn new(version: Version, next: Next) -> Self {
        Self { version: Some(version), ..Self::unread(next) }
    }

    pub fn unread(next: Next) -> Self {
        Self { version: None, next, entries: None, was_migrated: false }
    }

    pub fn gone() -> Self {
        Self::unread(Next::Forget)
    }
}

impl Version {
    pub fn of(object: &Metadata, legacy_size: usize) -> Self {
        let legacy_size = legacy_size.try_into().unwrap_or(u32::MAX);
        Self { uid: Uid::of(&object.uid), revision: object.revision(), legacy_size }
    }
}
