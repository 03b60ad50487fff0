//! What a run adds to the journal: intents before each write, markers after it, and the count of objects.

mod following;
mod holds;
mod limit;
mod sightings;
mod unsaved;

use std::{
    collections::{HashMap, HashSet},
    mem,
    ops::Range,
    sync::Arc,
};

use self::{holds::HeldObject, limit::Claim, unsaved::Unsaved};
use super::{
    History, Intent, IntentId, Store, Totals, format::Markers, history::Marker, inheritances::Inheritances,
    records::Size,
};
use crate::{
    cluster::ApiError,
    common::sync::Lock,
    migration::ownership::Sighting,
    object::{GroupKind, Metadata, Uid},
    ssa::Entries,
};

/// Compaction reads the whole journal, so it waits for at least this much to do.
const RECORDS_BEFORE_COMPACTION: usize = 32;
const DELETIONS_BEFORE_COMPACTION: usize = 100;

/// How many of an object's earlier intents with an unknown outcome an event can still confirm. Older ones stay open in
/// the journal, where a revert works out whether they were written.
const UNKNOWN_OUTCOMES_PER_OBJECT: usize = 4;

pub struct Recorder {
    /// `None` counts objects but stores nothing.
    store: Option<Store>,
    migration: String,
    state: Lock<State>,
}

#[derive(Default)]
struct State {
    own_ids: Range<u64>,
    written: HashSet<Uid>,
    reverted: HashSet<Uid>,
    inheritances: Inheritances,
    held: HashMap<Uid, HeldObject>,
    sightings: HashMap<Uid, Sighting>,
    has_history: bool,
    /// The objects that may yet add to the count of migrated ones. Only kept up under `maxObjects`.
    claims: HashMap<Uid, Claim>,
    totals: Totals,
    unconfirmed: HashMap<Uid, Vec<Unconfirmed>>,
    unsaved: Unsaved,
    size: Size,
    records_when_compacted: usize,
    deletions: usize,
    confirmed: i64,
}

struct Unconfirmed {
    intent: Arc<Intent>,
    /// A write may have gone out, and we don't know what became of it.
    is_outcome_unknown: bool,
}

impl Recorder {
    /// `totals` are reported until a history is loaded. They then show whether records are missing from that.
    pub fn new(store: Option<Store>, migration: &str, totals: Totals) -> Self {
        // Far enough apart that two processes never meet, and small enough for any JSON reader.
        let first_id = fastrand::u64(..1 << 52);
        let state = State { own_ids: first_id..first_id, totals, ..Default::default() };
        Self { store, migration: migration.into(), state: Lock::new(state) }
    }

    pub fn store(&self) -> Option<&Store> {
        self.store.as_ref()
    }

    /// Returns how many intents are missing from the history. Their objects stay counted as migrated.
    pub fn load(&self, history: &History) -> u64 {
        let mut state = self.state.lock();
        let missing = history.missing_intents(&state.totals);
        let intents = history.intents_accounted_for().saturating_add(missing);
        let known = mem::replace(&mut state.totals, Totals { migrated: history.retired.clone(), intents });
        state.size = history.size();
        for intent in history.intents.iter().filter(|intent| intent.marker == Marker::Written) {
            state.count(intent.uid, &intent.kind);
        }
        for intent in history.written() {
            state.inheritances.note(intent.id, &intent, history.last_apply(&intent));
        }
        state.load_holds(history);
        state.sightings = history.sightings.clone();
        state.has_history = true;
        let mut unassigned = i64::try_from(missing).unwrap_or(i64::MAX);
        for (kind, known) in known.migrated {
            let counted = state.totals.migrated.entry(kind).or_default();
            let share = known.saturating_sub(*counted).clamp(0, unassigned);
            *counted += share;
            unassigned -= share;
        }
        let mut unconfirmed: Vec<_> = history.unconfirmed().collect();
        unconfirmed.sort_by_key(|intent| intent.record);
        for intent in unconfirmed.into_iter().filter_map(|intent| history.load(intent)) {
            state.claim_for_predecessor(Uid::of(&intent.uid));
            state
                .unconfirmed
                .entry(Uid::of(&intent.uid))
                .or_default()
                .push(Unconfirmed { intent: intent.into(), is_outcome_unknown: true });
        }
        missing
    }

    pub fn new_id(&self) -> IntentId {
        let mut state = self.state.lock();
        state.own_ids.end += 1;
        IntentId(state.own_ids.end - 1)
    }

    /// Makes the intents durable. One that makes the same change as an unconfirmed one of ours is not stored again, so
    /// that retries don't grow the journal.
    pub async fn record(&self, intents: &[Arc<Intent>]) -> Result<(), ApiError> {
        let new: Vec<_> = intents.iter().filter(|intent| !self.state.lock().has_recorded(intent)).collect();
        if new.is_empty() { Ok(()) } else { self.save(&new).await }
    }

    /// While an intent's outcome is unknown, an event that shows its change confirms it. Returns the previous flag, or
    /// `None` if we have no such unconfirmed intent.
    pub(super) fn set_outcome_unknown(&self, intent: &Intent, is_outcome_unknown: bool) -> Option<bool> {
        self.state.lock().covering(intent).map(|open| mem::replace(&mut open.is_outcome_unknown, is_outcome_unknown))
    }

    /// Does nothing if the write's own event has come first, and confirmed it.
    pub(super) fn confirm(&self, intent: &Intent) {
        let mut state = self.state.lock();
        if let Some(id) = state.covering(intent).map(|open| open.intent.id) {
            state.confirm(id, intent);
        }
    }

    /// The objects for which a history lacks a marker that we have yet to store.
    pub fn unmarked_in(&self, history: &History) -> HashSet<Uid> {
        let own_ids = self.state.lock().own_ids.clone();
        history.unconfirmed().filter(|intent| own_ids.contains(&intent.id.0)).map(|intent| intent.uid).collect()
    }

    /// Confirms an intent with an unknown outcome if the object shows its change. Returns whether it did.
    pub fn observe(&self, object: &Metadata) -> bool {
        let uid = Uid::of(&object.uid);
        let mut state = self.state.lock();
        let Some(intents) = state.unconfirmed.get(&uid) else { return false };
        let took_effect = |open: &&Unconfirmed| {
            let is_later =
                object.revision().is_none_or(|now| open.intent.resource_version.parse().is_ok_and(|then| now > then));
            let shows = || Some(open.intent.rewrite().ok()?.took_effect(&Entries::parse(&object.managed_fields).ok()?));
            open.is_outcome_unknown && is_later && !object.managed_fields.is_empty() && shows() == Some(true)
        };
        let intent = intents.iter().rfind(took_effect).map(|open| open.intent.clone());
        intent.map(|intent| state.confirm(intent.id, &intent)).is_some()
    }

    pub fn has_written(&self, uid: Uid) -> bool {
        self.state.lock().written.contains(&uid)
    }

    /// A deleted object stays counted, but needs no more memory.
    pub fn forget(&self, uid: Uid) {
        let mut state = self.state.lock();
        state.deletions += usize::from(state.written.remove(&uid));
        state.inheritances.forget(uid);
        state.sightings.remove(&uid);
        state.end_hold(uid);
        state.close_intents(uid, |_| true);
    }

    pub fn close(&self, intents: &[IntentId]) {
        self.state.lock().unsaved.close(intents.iter().copied());
    }

    /// All of the object's intents are undone.
    pub fn reverted(&self, uid: Uid, kind: &GroupKind) {
        let mut state = self.state.lock();
        state.reverted.insert(uid);
        if state.written.remove(&uid) {
            *state.totals.migrated.entry(kind.clone()).or_default() -= 1;
        }
    }

    pub fn has_reverted(&self, uid: Uid) -> bool {
        self.state.lock().reverted.contains(&uid)
    }

    pub fn reverted_objects(&self) -> i64 {
        self.state.lock().reverted.len() as i64
    }

    /// Closes the intents that were recorded and certainly never written.
    pub fn abandon_unwritten(&self) {
        let mut state = self.state.lock();
        let intents = mem::take(&mut state.unconfirmed).into_values().flatten();
        state.unsaved.close(intents.filter(|open| !open.is_outcome_unknown).map(|open| open.intent.id));
    }

    pub fn unsaved_markers(&self) -> usize {
        self.state.lock().unsaved.waiting()
    }

    /// Whether every marker is stored, and none still on its way.
    pub fn is_saved(&self) -> bool {
        self.store.is_none() || self.state.lock().unsaved.is_saved()
    }

    pub async fn save_markers(&self) -> Result<(), ApiError> {
        self.save(&[]).await
    }

    pub fn totals(&self) -> Totals {
        self.state.lock().totals.clone()
    }

    /// How many writes this recorder has confirmed.
    pub fn confirmed(&self) -> i64 {
        self.state.lock().confirmed
    }

    pub fn size(&self) -> Size {
        self.state.lock().size
    }

    /// The thresholds grow with the journal, so that the work stays in proportion to the writes.
    pub fn wants_compaction(&self) -> bool {
        let state = self.state.lock();
        let known = state.records_when_compacted;
        self.store.is_some()
            && (state.size.records >= known + RECORDS_BEFORE_COMPACTION.max(known / 2)
                || state.deletions >= DELETIONS_BEFORE_COMPACTION.max(state.written.len() / 2))
    }

    /// Also after a failed attempt, which is then not repeated at once.
    pub fn compacted(&self, size: Option<Size>) {
        let mut state = self.state.lock();
        state.size = size.unwrap_or(state.size);
        state.records_when_compacted = state.size.records;
        state.deletions = 0;
    }

    /// The unsaved markers go into the same record.
    async fn save(&self, intents: &[&Arc<Intent>]) -> Result<(), ApiError> {
        let markers = self.state.lock().unsaved.take();
        let mut taken = TakenMarkers { state: &self.state, markers, are_stored: false };
        let mut unsaved = intents.iter().copied().cloned();
        match &self.store {
            None => unsaved.for_each(|intent| self.state.lock().open(intent)),
            Some(_) if intents.is_empty() && taken.markers.is_empty() => {}
            Some(store) => {
                let recorded = self.state.lock().totals.intents.saturating_add(intents.len() as u64);
                // Each record is noted as it is stored, so that a retry after a failed one does not store it again.
                let stored = |count, bytes| {
                    let mut state = self.state.lock();
                    for intent in unsaved.by_ref().take(count) {
                        state.open(intent);
                    }
                    state.totals.intents = state.totals.intents.saturating_add(count as u64);
                    state.size.add_record(bytes);
                };
                let intents: Vec<&Intent> = intents.iter().map(|intent| &***intent).collect();
                store.append(&self.migration, &intents, Markers { recorded, ..taken.markers.clone() }, stored).await?;
            }
        }
        taken.are_stored = true;
        Ok(())
    }
}

/// Puts markers back if saving them fails or is cancelled.
struct TakenMarkers<'a> {
    state: &'a Lock<State>,
    markers: Markers,
    are_stored: bool,
}

impl Drop for TakenMarkers<'_> {
    fn drop(&mut self) {
        let unsaved = &mut self.state.lock().unsaved;
        if self.are_stored { unsaved.stored(&self.markers) } else { unsaved.put_back(&self.markers) }
    }
}

impl State {
    fn has_recorded(&mut self, intent: &Intent) -> bool {
        if intent.is_hold { self.has_hold(intent) } else { self.covering(intent).is_some() }
    }

    /// An object has one job at a time, so its earlier intents that were certainly not written never will be.
    fn open(&mut self, intent: Arc<Intent>) {
        if intent.is_hold {
            return self.note_hold(&intent);
        }
        let intents = self.unconfirmed.entry(Uid::of(&intent.uid)).or_default();
        let unwritten = intents.extract_if(.., |open| !open.is_outcome_unknown);
        self.unsaved.close(unwritten.map(|open| open.intent.id));
        intents.drain(..intents.len().saturating_sub(UNKNOWN_OUTCOMES_PER_OBJECT));
        intents.push(Unconfirmed { intent, is_outcome_unknown: false });
    }

    /// Our own unconfirmed intent that makes the same change.
    fn covering(&mut self, intent: &Intent) -> Option<&mut Unconfirmed> {
        let covers = |recorded: &Intent| {
            recorded.id == intent.id
                || recorded.rewrite().ok().zip(intent.rewrite().ok()).is_some_and(|(old, new)| old.same_as(&new))
        };
        // Never another process's intent, which that process may close when it stops.
        let intents = self.unconfirmed.get_mut(&Uid::of(&intent.uid))?;
        intents.iter_mut().rfind(|open| self.own_ids.contains(&open.intent.id.0) && covers(&open.intent))
    }

    /// `id` is that of the stored intent which covers this one.
    fn confirm(&mut self, id: IntentId, intent: &Intent) {
        let uid = Uid::of(&intent.uid);
        self.inheritances.note(id, intent, intent.last_apply());
        self.note_write_of_held(intent);
        self.unsaved.confirm(id);
        self.confirmed += 1;
        self.count(uid, &intent.kind);
        self.close_intents(uid, |open| open.intent.id != id && !open.is_outcome_unknown);
    }

    /// Forgets an object's intents, and closes the chosen ones among our own.
    fn close_intents(&mut self, uid: Uid, chosen: impl Fn(&Unconfirmed) -> bool) {
        let intents = self.unconfirmed.remove(&uid).into_iter().flatten().filter(chosen);
        self.unsaved.close(intents.map(|open| open.intent.id).filter(|id| self.own_ids.contains(&id.0)));
    }

    fn count(&mut self, uid: Uid, kind: &GroupKind) {
        self.claims.remove(&uid);
        if self.written.insert(uid) {
            *self.totals.migrated.entry(kind.clone()).or_default() += 1;
        }
    }
}
