//! A migration's whole journal, indexed by object. Records stay packed until an intent of theirs is needed.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque},
    sync::Arc,
};

use super::{
    Intent, IntentId, Store,
    format::{Record, RecordError, Sighted},
    records::{Size, Stored},
};
use crate::{
    cluster::ApiError,
    common::sync::Lock,
    migration::{
        follow::{Held, Inheritance, Inherited, LastApply},
        ownership::Sighting,
    },
    object::{GroupKind, ObjectKey, Uid},
    ssa::{Entries, KindModel},
};

/// A revert goes through the records in order, so a few unpacked ones are enough.
const UNPACKED_RECORDS: usize = 4;

#[derive(Default)]
pub struct History {
    pub(super) records: Vec<Stored>,
    /// Left behind by an interrupted compaction.
    pub(super) replaced: Vec<String>,
    /// Sorted by object, then oldest first. An intent that was stored twice is here twice.
    pub(super) intents: Vec<IntentRef>,
    pub(super) retired: BTreeMap<GroupKind, i64>,
    /// The latest of each object.
    pub(super) sightings: HashMap<Uid, Sighting>,
    applied: HashSet<IntentId>,
    backed_up: HashSet<IntentId>,
    /// Closed with no write.
    abandoned: HashSet<IntentId>,
    /// The highest `recorded` in any record, and the sum of `dropped`.
    recorded: u64,
    dropped: u64,
    /// By name. They are left in place.
    pub unreadable: Vec<(String, RecordError)>,
    unpacked: Lock<VecDeque<(usize, Arc<Record>)>>,
}

#[derive(Clone)]
pub(super) struct IntentRef {
    pub uid: Uid,
    pub id: IntentId,
    pub kind: Arc<GroupKind>,
    pub record: usize,
    position: usize,
    revision: u64,
    pub marker: Marker,
    pub is_hold: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Marker {
    /// The process may have died before or after the write.
    Unconfirmed,
    Written,
    Closed,
}

/// An intent that may have something to undo.
pub struct OpenIntent {
    pub intent: Intent,
    pub confirmed: bool,
}

impl OpenIntent {
    /// `entries` are the object's now.
    pub fn was_written(&self, entries: &Entries) -> bool {
        self.confirmed || self.intent.rewrite().is_ok_and(|rewrite| rewrite.took_effect(entries))
    }
}

/// What is known of a migration's work from outside its journal: from its status, or from its previous generation.
#[derive(Clone, Default)]
pub struct Totals {
    pub migrated: BTreeMap<GroupKind, i64>,
    /// How many intents its journal was given. A status doesn't tell.
    pub intents: u64,
}

impl Store {
    pub async fn history(&self, migration: &str) -> Result<History, ApiError> {
        self.records(migration).await.map(History::new)
    }
}

impl History {
    pub(super) fn new(stored: Vec<Stored>) -> Self {
        let readable = stored.iter().filter_map(|record| record.decode().ok());
        let replaced: HashSet<String> = readable.flat_map(|record| record.markers.replaces).collect();
        let mut history = Self::default();
        let mut written = HashSet::new();
        let mut closed = HashSet::new();
        for stored in stored {
            match stored.decode() {
                _ if replaced.contains(&stored.name) => history.replaced.push(stored.name),
                Err(error) => history.unreadable.push((stored.name, error)),
                Ok(record) => {
                    history.index(&record);
                    history.records.push(stored);
                    written.extend(record.markers.written);
                    closed.extend(record.markers.closed);
                    history.applied.extend(record.markers.applied);
                    history.backed_up.extend(record.markers.backed_up);
                }
            }
        }
        history.abandoned = &closed - &written;
        for intent in &mut history.intents {
            if closed.contains(&intent.id) {
                intent.marker = Marker::Closed;
            } else if written.contains(&intent.id) {
                intent.marker = Marker::Written;
            }
        }
        // Two intents can share a resourceVersion, but only one was written. Sort the confirmed one last, so that a
        // revert undoes it first and skips the other.
        history
            .intents
            .sort_unstable_by_key(|intent| (intent.uid, intent.revision, intent.marker == Marker::Written, intent.id));
        history
    }

    fn index(&mut self, record: &Record) {
        let kinds: Vec<_> = record.kinds.iter().cloned().map(Arc::new).collect();
        self.intents.extend(record.intents.iter().enumerate().map(|(position, intent)| IntentRef {
            uid: Uid::of(&intent.uid),
            id: intent.id,
            kind: kinds[intent.kind].clone(),
            record: self.records.len(),
            position,
            revision: intent.resource_version.parse().unwrap_or_default(),
            marker: Marker::Unconfirmed,
            is_hold: intent.is_hold,
        }));
        for Sighted { uid, sighting } in &record.markers.sightings {
            let known = self.sightings.entry(Uid::of(uid)).or_insert_with(|| sighting.clone());
            if known.order() < sighting.order() {
                *known = sighting.clone();
            }
        }
        self.recorded = self.recorded.max(record.markers.recorded);
        self.dropped = self.dropped.saturating_add(record.markers.dropped);
        for retired in &record.markers.retired {
            *self.retired.entry(retired.kind.clone()).or_default() += i64::from(retired.objects);
        }
    }

    pub fn size(&self) -> Size {
        let bytes = self.records.iter().map(|record| record.packed.len()).sum();
        Size { records: self.records.len() + self.unreadable.len(), bytes }
    }

    pub fn open_kinds(&self) -> Vec<GroupKind> {
        let kinds: BTreeSet<_> =
            self.intents.iter().filter(|intent| intent.marker != Marker::Closed).map(|intent| &*intent.kind).collect();
        kinds.into_iter().cloned().collect()
    }

    /// The objects that have open intents and that `wanted` picks, in the order in which they are stored.
    pub fn open_objects(&self, kind: &GroupKind, wanted: impl Fn(Uid) -> bool) -> Vec<(ObjectKey, Uid)> {
        let firsts =
            self.by_object().filter_map(|intents| intents.iter().find(|intent| intent.marker != Marker::Closed));
        let mut firsts: Vec<_> = firsts.filter(|intent| *intent.kind == *kind && wanted(intent.uid)).collect();
        firsts.sort_unstable_by_key(|intent| (intent.record, intent.position));
        let object = |intent: &IntentRef| {
            let record = self.record(intent.record)?;
            let packed = record.intents.get(intent.position)?;
            Some((ObjectKey::new(&packed.namespace, &packed.name), intent.uid))
        };
        firsts.into_iter().filter_map(object).collect()
    }

    /// Every object that it has an intent on, reverted or not.
    pub fn objects(&self) -> BTreeSet<(GroupKind, ObjectKey)> {
        let records = (0..self.records.len()).filter_map(|index| self.record(index));
        let objects = |record: Arc<Record>| {
            Vec::from_iter(
                record
                    .intents
                    .iter()
                    .map(|intent| (record.kinds[intent.kind].clone(), ObjectKey::new(&intent.namespace, &intent.name))),
            )
        };
        records.flat_map(objects).collect()
    }

    /// The intended writes, oldest first.
    pub fn open_intents(&self, uid: &str) -> Vec<OpenIntent> {
        let mut open = self.open_writes_and_holds(Uid::of(uid));
        open.retain(|open| !open.intent.is_hold && open.intent.uid == uid);
        open
    }

    /// An object that was held while an apply could take its values, with the intents that say so.
    pub fn held(&self, uid: Uid) -> Option<(Held, Vec<IntentId>)> {
        self.intents_of(uid).find(|intent| intent.is_hold && intent.marker != Marker::Closed)?;
        let mut held = Held::default();
        let mut holds = Vec::new();
        for OpenIntent { intent, confirmed } in self.open_writes_and_holds(uid) {
            if intent.is_hold || confirmed {
                intent.advance(&mut held);
            }
            holds.extend(intent.is_hold.then_some(intent.id));
        }
        Some((held, holds))
    }

    fn open_writes_and_holds(&self, uid: Uid) -> Vec<OpenIntent> {
        let mut open: Vec<_> = self.intents_of(uid).filter(|intent| intent.marker != Marker::Closed).collect();
        open.dedup_by_key(|intent| intent.id);
        let load = |intent: &IntentRef| {
            Some(OpenIntent { intent: self.load(intent)?, confirmed: intent.marker == Marker::Written })
        };
        open.into_iter().filter_map(load).collect()
    }

    /// What the writes to an object have handed over. Its `entries` tell of a write with no marker.
    pub fn inheritance(&self, uid: &str, entries: &Entries) -> Option<(Inheritance, LastApply)> {
        let written = self.open_intents(uid).into_iter().filter(|open| open.was_written(entries));
        written.fold(None, |mut earlier, OpenIntent { intent, .. }| {
            intent.inheritance(|| earlier.take()).map(|all| (all, self.last_apply(&intent))).or(earlier)
        })
    }

    /// `name` is the migration's.
    pub fn inherited(&self, name: &str, uid: &str, entries: &Entries, kind: &KindModel) -> Vec<Inherited> {
        self.inheritance(uid, entries).map(|(all, last)| all.inherited(name, last, entries, kind)).unwrap_or_default()
    }

    /// The kinds and namespaces of the objects whose next apply may not have been seen.
    pub fn places_to_follow(&self) -> BTreeSet<(GroupKind, String)> {
        let mut open: Vec<_> = self
            .intents
            .iter()
            .filter(|intent| intent.marker == Marker::Written && !self.applied.contains(&intent.id))
            .collect();
        open.sort_by_key(|intent| intent.record);
        let place = |intent: &IntentRef| {
            Some(((*intent.kind).clone(), self.record(intent.record)?.intents.get(intent.position)?.namespace.clone()))
        };
        open.into_iter().filter_map(place).collect()
    }

    pub fn has_written(&self, uid: Uid) -> bool {
        self.intents_of(uid).any(|intent| intent.marker == Marker::Written)
    }

    /// Whether the journal knows that it meant to write the object, and never did.
    pub fn gave_up_on(&self, uid: &str) -> bool {
        let mut intents = self.intents_of(Uid::of(uid)).peekable();
        intents.peek().is_some() && intents.all(|intent| !intent.is_hold && self.abandoned.contains(&intent.id))
    }

    /// Whether it has more than holds on the object.
    pub fn may_have_written(&self, uid: Uid) -> bool {
        self.intents_of(uid).any(|intent| !intent.is_hold && intent.marker != Marker::Closed)
    }

    pub fn has_intents_on(&self, uid: &str) -> bool {
        self.intents_of(Uid::of(uid)).any(|intent| intent.marker != Marker::Closed)
    }

    pub(super) fn written_objects(&self) -> i64 {
        let written = self.by_object().filter(|intents| intents.iter().any(|one| one.marker == Marker::Written));
        written.count() as i64 + self.retired()
    }

    /// Migrated objects that were deleted, and have left the journal.
    pub fn retired(&self) -> i64 {
        self.retired.values().sum()
    }

    pub(super) fn last_apply(&self, intent: &Intent) -> LastApply {
        let mut last = intent.last_apply();
        last.is_followed_up = self.applied.contains(&intent.id);
        last.is_backed_up |= self.backed_up.contains(&intent.id);
        last
    }

    /// The intents that were carried out and not reverted: each object's in order, and otherwise record by record.
    pub(super) fn written(&self) -> impl Iterator<Item = Intent> {
        let mut written = Vec::new();
        for intents in self.by_object() {
            let mut own: Vec<_> = intents.iter().filter(|intent| intent.marker == Marker::Written).collect();
            own.dedup_by_key(|intent| intent.id);
            written.extend(own.into_iter().enumerate());
        }
        written.sort_by_key(|(turn, intent)| (*turn, intent.record));
        written.into_iter().filter_map(|(_, intent)| self.load(intent))
    }

    /// Intents with no marker, unless a later write has been confirmed anyway.
    pub(super) fn unconfirmed(&self) -> impl Iterator<Item = &IntentRef> {
        self.by_object().flat_map(|intents| {
            let written =
                intents.iter().filter(|intent| intent.marker == Marker::Written).map(|intent| intent.revision).max();
            intents.iter().filter(move |intent| {
                !intent.is_hold && intent.marker == Marker::Unconfirmed && Some(intent.revision) > written
            })
        })
    }

    /// How many intents it holds, or held before a compaction.
    pub(super) fn intents_accounted_for(&self) -> u64 {
        self.dropped.saturating_add(self.intents.chunk_by(|a, b| a.id == b.id).count() as u64)
    }

    /// How many intents were in records that are gone or unreadable.
    pub fn missing_intents(&self, known: &Totals) -> u64 {
        let sum = |counts: &BTreeMap<GroupKind, i64>| {
            counts.values().fold(0_u64, |sum, count| sum.saturating_add(u64::try_from(*count).unwrap_or(0)))
        };
        let present = self.intents_accounted_for();
        // If the newest records were deleted, so was the highest `recorded`. The count of migrated objects then tells,
        // since each of those had at least one intent.
        let migrated = sum(&known.migrated).saturating_sub(sum(&self.retired));
        let by_totals = known.intents.max(migrated).saturating_sub(present);
        let written =
            self.by_object().filter(|intents| intents.iter().any(|intent| intent.marker == Marker::Written)).count();
        self.recorded.saturating_sub(present).max(by_totals.min(migrated.saturating_sub(written as u64)))
    }

    fn intents_of(&self, uid: Uid) -> impl Iterator<Item = &IntentRef> {
        self.intents[self.intents.partition_point(|intent| intent.uid < uid)..]
            .iter()
            .take_while(move |intent| intent.uid == uid)
    }

    pub(super) fn by_object(&self) -> impl Iterator<Item = &[IntentRef]> {
        self.intents.chunk_by(|a, b| a.uid == b.uid)
    }

    pub(super) fn load(&self, intent: &IntentRef) -> Option<Intent> {
        let record = self.record(intent.record)?;
        record.intents.get(intent.position).map(|packed| record.unpack(packed))
    }

    pub(super) fn record(&self, index: usize) -> Option<Arc<Record>> {
        let mut unpacked = self.unpacked.lock();
        if let Some((_, record)) = unpacked.iter().find(|(own, _)| *own == index) {
            return Some(record.clone());
        }
        let record = Arc::new(self.records.get(index)?.decode().ok()?);
        unpacked.truncate(UNPACKED_RECORDS - 1);
        unpacked.push_front((index, record.clone()));
        Some(record)
    }
}
