//! A migration's whole journal, indexed by object. Records stay packed until a step of theirs is needed.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet, VecDeque},
    sync::Arc,
};

use super::{
    Step, StepId, Store,
    format::{Record, RecordError},
    store::{Size, Stored},
};
use crate::{
    cluster::ApiError,
    object::{GroupKind, ObjectKey, Uid},
    sync::Lock,
};

/// A revert goes through the records in order, so a few unpacked ones are enough.
const UNPACKED_RECORDS: usize = 4;

#[derive(Default)]
pub struct History {
    pub(super) records: Vec<Stored>,
    /// Left behind by an interrupted compaction.
    pub(super) replaced: Vec<String>,
    /// Sorted by object, then oldest first. A step that was stored twice is here twice.
    pub(super) steps: Vec<StepRef>,
    pub(super) retired: BTreeMap<GroupKind, i64>,
    /// The highest `recorded` in any record, and the sum of `dropped`.
    recorded: u64,
    dropped: u64,
    /// By name. They are left in place.
    pub unreadable: Vec<(String, RecordError)>,
    unpacked: Lock<VecDeque<(usize, Arc<Record>)>>,
}

#[derive(Clone)]
pub(super) struct StepRef {
    pub uid: Uid,
    pub id: StepId,
    pub kind: Arc<GroupKind>,
    pub record: usize,
    position: usize,
    revision: u64,
    pub mark: Mark,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mark {
    /// The process may have died before or after the write.
    Unconfirmed,
    Written,
    Closed,
}

/// A step that may have something to undo.
pub struct OpenStep {
    pub step: Step,
    pub confirmed: bool,
}

/// What is known of a migration's work from outside its journal: from its status, or from its previous generation.
#[derive(Clone, Default)]
pub struct Totals {
    pub migrated: BTreeMap<GroupKind, i64>,
    /// How many steps its journal was given. A status doesn't tell.
    pub steps: u64,
}

impl Store {
    pub async fn history(&self, migration: &str) -> Result<History, ApiError> {
        self.records(migration).await.map(History::new)
    }
}

impl History {
    fn new(stored: Vec<Stored>) -> Self {
        let readable = stored.iter().filter_map(|record| record.decode().ok());
        let replaced: HashSet<String> = readable.flat_map(|record| record.marks.replaces).collect();
        let mut history = Self::default();
        let (mut written, mut closed) = (HashSet::new(), HashSet::new());
        for stored in stored {
            match stored.decode() {
                _ if replaced.contains(&stored.name) => history.replaced.push(stored.name),
                Err(error) => history.unreadable.push((stored.name, error)),
                Ok(record) => {
                    history.index(&record);
                    history.records.push(stored);
                    written.extend(record.marks.written);
                    closed.extend(record.marks.closed);
                }
            }
        }
        for step in &mut history.steps {
            if closed.contains(&step.id) {
                step.mark = Mark::Closed;
            } else if written.contains(&step.id) {
                step.mark = Mark::Written;
            }
        }
        // Two steps can share a resourceVersion, but only one was written. Sort the confirmed one last, so that a
        // revert undoes it first and skips the other.
        history.steps.sort_unstable_by_key(|step| (step.uid, step.revision, step.mark == Mark::Written, step.id));
        history
    }

    fn index(&mut self, record: &Record) {
        let kinds: Vec<_> = record.kinds.iter().cloned().map(Arc::new).collect();
        self.steps.extend(record.steps.iter().enumerate().map(|(position, step)| StepRef {
            uid: Uid::of(&step.uid),
            id: step.id,
            kind: kinds[step.kind].clone(),
            record: self.records.len(),
            position,
            revision: step.resource_version.parse().unwrap_or_default(),
            mark: Mark::Unconfirmed,
        }));
        self.recorded = self.recorded.max(record.marks.recorded);
        self.dropped = self.dropped.saturating_add(record.marks.dropped);
        for retired in &record.marks.retired {
            *self.retired.entry(retired.kind.clone()).or_default() += i64::from(retired.objects);
        }
    }

    pub fn size(&self) -> Size {
        let bytes = self.records.iter().map(|record| record.packed.len()).sum();
        Size { records: self.records.len() + self.unreadable.len(), bytes }
    }

    pub fn open_kinds(&self) -> Vec<GroupKind> {
        let kinds: BTreeSet<_> =
            self.steps.iter().filter(|step| step.mark != Mark::Closed).map(|step| &*step.kind).collect();
        kinds.into_iter().cloned().collect()
    }

    /// The objects that have open steps and that `wanted` picks, in the order in which they are stored.
    pub fn open_objects(&self, kind: &GroupKind, wanted: impl Fn(Uid) -> bool) -> Vec<(ObjectKey, Uid)> {
        let firsts = self.by_object().filter_map(|steps| steps.iter().find(|step| step.mark != Mark::Closed));
        let mut firsts: Vec<_> = firsts.filter(|step| *step.kind == *kind && wanted(step.uid)).collect();
        firsts.sort_unstable_by_key(|step| (step.record, step.position));
        let object = |step: &StepRef| {
            let record = self.record(step.record)?;
            let packed = record.steps.get(step.position)?;
            Some((ObjectKey::new(&packed.namespace, &packed.name), step.uid))
        };
        firsts.into_iter().filter_map(object).collect()
    }

    /// Oldest first.
    pub fn open_steps(&self, uid: &str) -> Vec<OpenStep> {
        let mut open: Vec<_> = self.steps_of(Uid::of(uid)).filter(|step| step.mark != Mark::Closed).collect();
        open.dedup_by_key(|step| step.id);
        let load = |step: &StepRef| Some(OpenStep { step: self.load(step)?, confirmed: step.mark == Mark::Written });
        open.into_iter().filter_map(load).filter(|open| open.step.uid == uid).collect()
    }

    /// Steps with no mark, unless a later write has been confirmed anyway.
    pub(super) fn unconfirmed(&self) -> impl Iterator<Item = &StepRef> {
        self.by_object().flat_map(|steps| {
            let written = steps.iter().filter(|step| step.mark == Mark::Written).map(|step| step.revision).max();
            steps.iter().filter(move |step| step.mark == Mark::Unconfirmed && Some(step.revision) > written)
        })
    }

    /// How many steps it holds, or held before a compaction.
    pub(super) fn steps_accounted_for(&self) -> u64 {
        self.dropped.saturating_add(self.steps.chunk_by(|a, b| a.id == b.id).count() as u64)
    }

    /// How many steps were in records that are gone or unreadable.
    pub(super) fn missing_steps(&self, known: &Totals) -> u64 {
        let sum = |counts: &BTreeMap<GroupKind, i64>| {
            counts.values().fold(0_u64, |sum, count| sum.saturating_add(u64::try_from(*count).unwrap_or(0)))
        };
        let present = self.steps_accounted_for();
        // Deleting the newest records deletes the highest `recorded` too. But each migrated object took a step.
        let migrated = sum(&known.migrated).saturating_sub(sum(&self.retired));
        let by_totals = known.steps.max(migrated).saturating_sub(present);
        let written = self.by_object().filter(|steps| steps.iter().any(|step| step.mark == Mark::Written)).count();
        self.recorded.saturating_sub(present).max(by_totals.min(migrated.saturating_sub(written as u64)))
    }

    /// Whether both have something to undo on one object.
    pub(super) fn shares_an_object_with(&self, other: &History) -> bool {
        let is_open = |step: &StepRef| step.mark != Mark::Closed;
        self.steps.iter().any(|step| is_open(step) && other.steps_of(step.uid).any(is_open))
    }

    fn steps_of(&self, uid: Uid) -> impl Iterator<Item = &StepRef> {
        self.steps[self.steps.partition_point(|step| step.uid < uid)..].iter().take_while(move |step| step.uid == uid)
    }

    pub(super) fn by_object(&self) -> impl Iterator<Item = &[StepRef]> {
        self.steps.chunk_by(|a, b| a.uid == b.uid)
    }

    pub(super) fn load(&self, step: &StepRef) -> Option<Step> {
        let record = self.record(step.record)?;
        record.steps.get(step.position).map(|packed| record.unpack(packed))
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
