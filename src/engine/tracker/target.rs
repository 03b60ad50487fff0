//! The objects of one list and watch, with counts that are kept as the objects change.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, hash_map::Entry},
    sync::Arc,
};

use super::phase::Tracked;
use crate::{
    api::{Blocker, ObjectReason},
    migration::plan::Outcome,
    object::{ObjectKey, Uid},
    ssa::{KindModel, WireEntry},
};

pub struct Target {
    kind: Arc<KindModel>,
    /// The number of the latest list to start, and of the latest to end.
    lists: (u32, Option<u32>),
    /// How many are under way.
    rescans: u32,
    /// `None` until the watch has started or failed.
    watch: Option<Result<(), Blocker>>,
    /// Every selected object, with the number of the latest list when it was last seen.
    members: HashMap<Uid, u32>,
    /// Those with something to do or to report.
    objects: HashMap<ObjectKey, Tracked>,
    pending: i64,
    /// How many objects have each outcome. They all share the copy that is the key.
    outcomes: HashMap<Arc<Outcome>, i64>,
    problems: BTreeMap<ObjectReason, BTreeSet<ObjectKey>>,
}

impl Target {
    pub fn kind(&self) -> &KindModel {
        &self.kind
    }

    /// Whether it has been listed in full at least once.
    pub fn is_synced(&self) -> bool {
        self.lists.1.is_some()
    }

    pub fn is_listing(&self) -> bool {
        self.blocker().is_none() && (self.lists.1 != Some(self.lists.0) || self.rescans > 0)
    }

    /// Whether it is on its way to being listed and watched.
    pub fn is_starting(&self) -> bool {
        self.is_listing() || self.watch.is_none()
    }

    pub fn blocker(&self) -> Option<&Blocker> {
        self.watch.as_ref()?.as_ref().err()
    }

    pub fn members(&self) -> impl ExactSizeIterator<Item = Uid> {
        self.members.keys().copied()
    }

    pub fn has_member(&self, uid: Uid) -> bool {
        self.members.contains_key(&uid)
    }

    pub fn pending(&self) -> i64 {
        self.pending
    }

    pub fn outcomes(&self) -> impl Iterator<Item = (&Outcome, i64)> {
        self.outcomes.iter().map(|(outcome, objects)| (&**outcome, *objects))
    }

    /// The objects that have a notice, by its reason.
    pub fn problems(&self) -> &BTreeMap<ObjectReason, BTreeSet<ObjectKey>> {
        &self.problems
    }

    pub fn outcome_of(&self, object: &ObjectKey) -> Option<&Outcome> {
        self.get(object)?.outcome().map(Arc::as_ref)
    }

    /// Every object with its outcome, unless it is pending, and its entries if they were kept.
    pub fn objects(&self) -> impl Iterator<Item = (&ObjectKey, Option<&Outcome>, &[WireEntry])> {
        self.iter().map(|(object, tracked)| (object, tracked.outcome().map(Arc::as_ref), tracked.entries()))
    }

    pub(super) fn new(kind: Arc<KindModel>) -> Self {
        let (members, objects, outcomes, problems) = Default::default();
        Self { kind, lists: (0, None), rescans: 0, watch: None, members, objects, pending: 0, outcomes, problems }
    }

    pub(super) fn start_list(&mut self) {
        self.lists.0 = self.lists.0.wrapping_add(1);
    }

    /// Returns the objects that the list did not show.
    pub(super) fn end_list(&mut self) -> Vec<ObjectKey> {
        self.lists.1 = Some(self.lists.0);
        self.members.retain(|_, list| *list == self.lists.0);
        let gone = self.iter().filter(|(_, tracked)| !self.members.contains_key(&tracked.uid()));
        gone.map(|(object, _)| object.clone()).collect()
    }

    pub(super) fn start_rescan(&mut self) {
        self.rescans += 1;
    }

    pub(super) fn end_rescan(&mut self) {
        self.rescans = self.rescans.saturating_sub(1);
    }

    pub(super) fn set_watch(&mut self, result: Result<(), Blocker>) {
        self.watch = Some(result);
    }

    pub(super) fn admit(&mut self, uid: Uid) {
        self.members.insert(uid, self.lists.0);
    }

    pub(super) fn dismiss(&mut self, uid: Uid) {
        self.members.remove(&uid);
    }

    pub(super) fn get(&self, object: &ObjectKey) -> Option<&Tracked> {
        self.objects.get(object)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&ObjectKey, &Tracked)> {
        self.objects.iter()
    }

    pub(super) fn update(&mut self, object: &ObjectKey, transition: impl FnOnce(Option<Tracked>) -> Option<Tracked>) {
        let old = self.objects.remove(object);
        if let Some(old) = &old {
            self.uncount(object, old);
        }
        if let Some(mut new) = transition(old) {
            self.count(object, &mut new);
            self.objects.insert(object.clone(), new);
        }
    }

    fn count(&mut self, object: &ObjectKey, tracked: &mut Tracked) {
        let Some(outcome) = tracked.outcome_mut() else { return self.pending += 1 };
        let shared = self.outcomes.entry(outcome.clone());
        *outcome = shared.key().clone();
        *shared.or_default() += 1;
        if let Some(notice) = outcome.state.notice() {
            self.problems.entry(notice.reason).or_default().insert(object.clone());
        }
    }

    fn uncount(&mut self, object: &ObjectKey, tracked: &Tracked) {
        let Some(outcome) = tracked.outcome() else { return self.pending -= 1 };
        if let Entry::Occupied(objects) = self.outcomes.entry(outcome.clone()).and_modify(|objects| *objects -= 1)
            && *objects.get() == 0
        {
            objects.remove();
        }
        if let Some(notice) = outcome.state.notice() {
            self.problems.entry(notice.reason).or_default().remove(object);
            self.problems.retain(|_, objects| !objects.is_empty());
        }
    }
}
