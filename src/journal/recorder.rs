//! A running migration's end of the journal: steps before each write, marks after it, and the count of objects.

use std::{
    collections::{HashMap, HashSet},
    mem,
    ops::Range,
    sync::Arc,
};

use super::{History, Step, StepId, Store, Totals, format::Marks, history::Mark, store::Size};
use crate::{
    cluster::ApiError,
    object::{GroupKind, Metadata, Uid},
    rewrite::Entries,
    sync::Lock,
};

/// Compaction reads the whole journal, so it waits for at least this much to do.
const RECORDS_BEFORE_COMPACTION: usize = 32;
const DELETIONS_BEFORE_COMPACTION: usize = 100;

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
    totals: Totals,
    unconfirmed: HashMap<Uid, Vec<Intent>>,
    unsaved: Marks,
    saving: usize,
    size: Size,
    records_when_compacted: usize,
    deletions: usize,
    confirmed: i64,
}

struct Intent {
    step: Arc<Step>,
    /// A write may have gone out, and we don't know what became of it.
    in_doubt: bool,
}

impl Recorder {
    /// `totals` stand until a history is loaded, and then tell what that lacks.
    pub fn new(store: Option<Store>, migration: &str, totals: Totals) -> Self {
        // Far enough apart that two processes never meet, and small enough for any JSON reader.
        let first_id = fastrand::u64(..1 << 52);
        let state = State { own_ids: first_id..first_id, totals, ..Default::default() };
        Self { store, migration: migration.into(), state: Lock::new(state) }
    }

    pub fn store(&self) -> Option<&Store> {
        self.store.as_ref()
    }

    /// Returns how many steps are missing from the history. Their objects stay counted as migrated.
    pub fn load(&self, history: &History) -> u64 {
        let mut state = self.state.lock();
        let missing = history.missing_steps(&state.totals);
        let steps = history.steps_accounted_for().saturating_add(missing);
        let known = mem::replace(&mut state.totals, Totals { migrated: history.retired.clone(), steps });
        state.size = history.size();
        for step in history.steps.iter().filter(|step| step.mark == Mark::Written) {
            state.count(step.uid, &step.kind);
        }
        let mut unassigned = i64::try_from(missing).unwrap_or(i64::MAX);
        for (kind, known) in known.migrated {
            let counted = state.totals.migrated.entry(kind).or_default();
            let share = known.saturating_sub(*counted).clamp(0, unassigned);
            *counted += share;
            unassigned -= share;
        }
        let mut unconfirmed: Vec<_> = history.unconfirmed().collect();
        unconfirmed.sort_by_key(|step| step.record);
        for step in unconfirmed.into_iter().filter_map(|step| history.load(step)) {
            state.unconfirmed.entry(Uid::of(&step.uid)).or_default().push(Intent { step: step.into(), in_doubt: true });
        }
        missing
    }

    pub fn new_id(&self) -> StepId {
        let mut state = self.state.lock();
        state.own_ids.end += 1;
        StepId(state.own_ids.end - 1)
    }

    /// Makes the steps durable. A step that an earlier, unconfirmed one of ours already covers is not stored again,
    /// so that retries don't grow the journal.
    pub async fn record(&self, steps: &[Arc<Step>]) -> Result<(), ApiError> {
        let new: Vec<_> = steps.iter().filter(|step| self.state.lock().covering(step).is_none()).collect();
        if !new.is_empty() {
            self.save(&new.iter().map(|step| &***step).collect::<Vec<_>>()).await?;
        }
        let mut state = self.state.lock();
        for step in new {
            state
                .unconfirmed
                .entry(Uid::of(&step.uid))
                .or_default()
                .push(Intent { step: step.clone(), in_doubt: false });
        }
        Ok(())
    }

    /// Whether the object's next event may be taken to show the step's write. Returns what held before.
    pub(super) fn set_doubt(&self, step: &Step, in_doubt: bool) -> Option<bool> {
        self.state.lock().covering(step).map(|intent| mem::replace(&mut intent.in_doubt, in_doubt))
    }

    /// Does nothing if the write's own event has come first, and confirmed it.
    pub fn confirm(&self, step: &Step) {
        let mut state = self.state.lock();
        if let Some(id) = state.covering(step).map(|intent| intent.step.id) {
            state.confirm(Uid::of(&step.uid), id, &step.kind);
        }
    }

    /// The objects for which a history lacks a mark that we have yet to store.
    pub fn unmarked_in(&self, history: &History) -> HashSet<Uid> {
        let own_ids = self.state.lock().own_ids.clone();
        history.unconfirmed().filter(|step| own_ids.contains(&step.id.0)).map(|step| step.uid).collect()
    }

    /// Settles doubt about an object by a look at it. Returns whether a write turned out to have been made.
    pub fn observe(&self, object: &Metadata) -> bool {
        let uid = Uid::of(&object.uid);
        let mut state = self.state.lock();
        let Some(intents) = state.unconfirmed.get(&uid) else { return false };
        let took_effect = |intent: &&Intent| {
            let is_later =
                object.revision().is_none_or(|now| intent.step.resource_version.parse().is_ok_and(|then| now > then));
            let shows = || Some(intent.step.change()?.took_effect(&Entries::parse(&object.managed_fields).ok()?));
            intent.in_doubt && is_later && !object.managed_fields.is_empty() && shows() == Some(true)
        };
        let step = intents.iter().rfind(took_effect).map(|intent| intent.step.clone());
        step.map(|step| state.confirm(uid, step.id, &step.kind)).is_some()
    }

    pub fn has_written(&self, uid: Uid) -> bool {
        self.state.lock().written.contains(&uid)
    }

    /// A deleted object stays counted, but needs no more memory.
    pub fn forget(&self, uid: Uid) {
        let mut state = self.state.lock();
        state.deletions += usize::from(state.written.remove(&uid));
        state.close_intents(uid, |_| true);
    }

    pub fn close(&self, steps: &[StepId]) {
        self.state.lock().unsaved.closed.extend(steps);
    }

    /// All of the object's steps are undone.
    pub fn reverted(&self, uid: Uid, kind: &GroupKind) {
        let mut state = self.state.lock();
        if state.written.remove(&uid) {
            *state.totals.migrated.entry(kind.clone()).or_default() -= 1;
        }
    }

    /// Closes the steps that were recorded and certainly never written.
    pub fn abandon_unwritten(&self) {
        let mut state = self.state.lock();
        let intents = mem::take(&mut state.unconfirmed).into_values().flatten();
        state.unsaved.closed.extend(intents.filter(|intent| !intent.in_doubt).map(|intent| intent.step.id));
    }

    pub fn unsaved_marks(&self) -> usize {
        let state = self.state.lock();
        state.unsaved.written.len() + state.unsaved.closed.len()
    }

    /// Whether every mark is stored, and none still on its way.
    pub fn is_saved(&self) -> bool {
        let state = self.state.lock();
        state.unsaved.is_empty() && state.saving == 0
    }

    pub async fn save_marks(&self) -> Result<(), ApiError> {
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

    /// Marks ride along with whatever is saved next.
    async fn save(&self, steps: &[&Step]) -> Result<(), ApiError> {
        let mut taken = TakenMarks::from(&self.state);
        if let Some(store) = self.store.as_ref().filter(|_| !steps.is_empty() || !taken.marks.is_empty()) {
            let recorded = self.state.lock().totals.steps.saturating_add(steps.len() as u64);
            let added = store.append(&self.migration, steps, Marks { recorded, ..taken.marks.clone() }).await?;
            let mut state = self.state.lock();
            state.totals.steps = state.totals.steps.saturating_add(steps.len() as u64);
            state.size = Size { records: state.size.records + added.records, bytes: state.size.bytes + added.bytes };
        }
        taken.marks = Marks::default();
        Ok(())
    }
}

/// Puts marks back if saving them fails or is cancelled.
struct TakenMarks<'a> {
    state: &'a Lock<State>,
    marks: Marks,
    count: usize,
}

impl<'a> From<&'a Lock<State>> for TakenMarks<'a> {
    fn from(state: &'a Lock<State>) -> Self {
        let mut locked = state.lock();
        let marks = mem::take(&mut locked.unsaved);
        let count = marks.written.len() + marks.closed.len();
        locked.saving += count;
        Self { state, marks, count }
    }
}

impl Drop for TakenMarks<'_> {
    fn drop(&mut self) {
        let mut state = self.state.lock();
        state.saving -= self.count;
        state.unsaved.written.append(&mut self.marks.written);
        state.unsaved.closed.append(&mut self.marks.closed);
    }
}

impl State {
    fn covering(&mut self, step: &Step) -> Option<&mut Intent> {
        let covers = |recorded: &Step| {
            recorded.id == step.id || recorded.change().zip(step.change()).is_some_and(|(old, new)| old.same_as(&new))
        };
        // Never another process's step, which that process may close when it stops.
        let intents = self.unconfirmed.get_mut(&Uid::of(&step.uid))?;
        intents.iter_mut().rfind(|intent| self.own_ids.contains(&intent.step.id.0) && covers(&intent.step))
    }

    fn confirm(&mut self, uid: Uid, id: StepId, kind: &GroupKind) {
        self.unsaved.written.push(id);
        self.confirmed += 1;
        self.count(uid, kind);
        self.close_intents(uid, |intent| intent.step.id != id && !intent.in_doubt);
    }

    /// Forgets an object's intents, and closes the chosen ones among our own.
    fn close_intents(&mut self, uid: Uid, chosen: impl Fn(&Intent) -> bool) {
        let intents = self.unconfirmed.remove(&uid).into_iter().flatten().filter(chosen);
        self.unsaved.closed.extend(intents.map(|intent| intent.step.id).filter(|id| self.own_ids.contains(&id.0)));
    }

    fn count(&mut self, uid: Uid, kind: &GroupKind) {
        if self.written.insert(uid) {
            *self.totals.migrated.entry(kind.clone()).or_default() += 1;
        }
    }
}
