//! What a migration has handed over on each object, kept small enough for a run to remember it of all of them.

use std::{
    collections::HashMap,
    hash::{BuildHasher, Hash, RandomState},
    io::Read,
    sync::Arc,
};

use flate2::{
    Compression,
    read::{DeflateDecoder, DeflateEncoder},
};

use super::{Intent, IntentId};
use crate::{
    migration::follow::{Inheritance, LastApply},
    object::Uid,
    ssa::WireEntry,
};

const MOST_SHARED: usize = 4096;

#[derive(Default)]
pub(super) struct Inheritances {
    by_object: HashMap<Uid, StoredInheritance>,
    /// By a hash of an intent or of its inheritance, so that alike objects share one and it is worked out once.
    shared: HashMap<u64, Option<Arc<Packed>>>,
    hasher: RandomState,
}

pub(super) struct StoredInheritance {
    packed: Arc<Packed>,
    /// Of the latest write that handed something over.
    pub id: IntentId,
    pub last: LastApply,
    /// No older state of the object tells anything new.
    pub revision: u64,
}

/// An `Inheritance` as compressed JSON. Few Deployments are alike, and parsed each would take 10 KB.
struct Packed(Box<[u8]>);

impl StoredInheritance {
    pub fn inheritance(&self) -> Inheritance {
        let mut json = Vec::new();
        DeflateDecoder::new(&*self.packed.0).read_to_end(&mut json).ok();
        serde_json::from_slice(&json).unwrap_or_default()
    }
}

impl Inheritances {
    /// For an intent that was written. `id` is that of the stored one that covers it.
    pub fn note(&mut self, id: IntentId, intent: &Intent, last: LastApply) {
        // Forgetting which are shared costs only a second copy of each.
        if self.shared.len() > MOST_SHARED {
            self.shared.clear();
        }
        let uid = Uid::of(&intent.uid);
        let packed = match self.by_object.get(&uid) {
            Some(earlier) => {
                intent.inheritance(|| Some((earlier.inheritance(), earlier.last))).map(|all| self.pack(&all))
            }
            None => {
                let hash = self.hasher.hash_one((untimed(&intent.before), untimed(&intent.after), &intent.forecast));
                let known = self.shared.get(&hash).cloned();
                let packed = known.unwrap_or_else(|| intent.inheritance(|| None).map(|own| self.pack(&own)));
                self.shared.insert(hash, packed.clone());
                packed
            }
        };
        let revision = intent.resource_version.parse::<u64>().map_or(0, |before| before.saturating_add(1));
        self.by_object.extend(packed.map(|packed| (uid, StoredInheritance { packed, id, last, revision })));
    }

    pub fn of(&mut self, uid: Uid) -> Option<&mut StoredInheritance> {
        self.by_object.get_mut(&uid)
    }

    /// Only in memory. After a restart, whatever led to it is found again.
    pub fn amend(&mut self, uid: Uid, change: impl FnOnce(&mut Inheritance)) {
        let Some(mut inheritance) = self.by_object.get(&uid).map(StoredInheritance::inheritance) else { return };
        change(&mut inheritance);
        let packed = self.pack(&inheritance);
        self.by_object.entry(uid).and_modify(|stored| stored.packed = packed);
    }

    pub fn forget(&mut self, uid: Uid) {
        self.by_object.remove(&uid);
    }

    fn pack(&mut self, inheritance: &Inheritance) -> Arc<Packed> {
        let json = serde_json::to_vec(inheritance).unwrap_or_default();
        let compress = || {
            let mut packed = Vec::new();
            DeflateEncoder::new(json.as_slice(), Compression::fast()).read_to_end(&mut packed).ok();
            Arc::new(Packed(packed.into()))
        };
        self.shared.entry(self.hasher.hash_one(&json)).or_default().get_or_insert_with(compress).clone()
    }
}

fn untimed(entries: &[WireEntry]) -> impl Hash {
    Vec::from_iter(entries.iter().map(|entry| WireEntry { time: None, ..entry.clone() }))
}
