//! The migrated objects about which there is something to say, as their lists and watches show them.

use std::{
    collections::{HashMap, hash_map::Entry},
    sync::Arc,
};

use crate::{
    engine::tracker::TargetId,
    migration::follow::{FollowUp, Stage},
    object::ObjectKey,
};

#[derive(Default)]
pub struct Followed {
    targets: HashMap<TargetId, Objects>,
    /// Every apply is then awaited, also one that is to remove nothing.
    stops_when_settled: bool,
}

#[derive(Default)]
struct Objects {
    /// With whether the latest list, or an event since, has shown it.
    by_key: HashMap<ObjectKey, (Arc<FollowUp>, bool)>,
    /// How many objects have each follow-up. They all share the copy that is the key.
    counts: HashMap<Arc<FollowUp>, i64>,
}

impl Followed {
    pub fn new(stops_when_settled: bool) -> Self {
        Self { stops_when_settled, ..Self::default() }
    }

    pub fn set(&mut self, target: TargetId, object: ObjectKey, follow_up: FollowUp) {
        self.forget(target, &object);
        let is_awaited = !follow_up.awaits(None, self.stops_when_settled).is_empty();
        if follow_up.stage() != Stage::Settled || is_awaited || !follow_up.overwritable.is_empty() {
            let Objects { by_key, counts } = self.targets.entry(target).or_default();
            let shared = counts.entry(follow_up.into());
            by_key.insert(object, (shared.key().clone(), true));
            *shared.or_default() += 1;
        }
    }

    /// It is still there, in a state that tells nothing new.
    pub fn keep(&mut self, target: TargetId, object: &ObjectKey) {
        if let Some((_, is_seen)) = self.targets.get_mut(&target).and_then(|objects| objects.by_key.get_mut(object)) {
            *is_seen = true;
        }
    }

    pub fn forget(&mut self, target: TargetId, object: &ObjectKey) {
        let Some(Objects { by_key, counts }) = self.targets.get_mut(&target) else { return };
        let counted =
            by_key.remove(object).map(|(follow_up, _)| counts.entry(follow_up).and_modify(|objects| *objects -= 1));
        if let Some(Entry::Occupied(objects)) = counted
            && *objects.get() == 0
        {
            objects.remove();
        }
    }

    pub fn start_list(&mut self, target: TargetId) {
        let objects = self.targets.get_mut(&target).into_iter().flat_map(|objects| objects.by_key.values_mut());
        for (_, is_seen) in objects {
            *is_seen = false;
        }
    }

    /// What the list did not show has been deleted.
    pub fn end_list(&mut self, target: TargetId) {
        let objects = self.targets.get(&target).into_iter().flat_map(|objects| &objects.by_key);
        let gone: Vec<_> = objects.filter(|(_, (_, is_seen))| !is_seen).map(|(key, _)| key.clone()).collect();
        for key in gone.iter() {
            self.forget(target, key);
        }
    }

    pub fn detach(&mut self, target: TargetId) {
        self.targets.remove(&target);
    }

    pub(super) fn of(&self, target: TargetId) -> impl Iterator<Item = (&ObjectKey, &FollowUp)> {
        self.targets
            .get(&target)
            .into_iter()
            .flat_map(|objects| &objects.by_key)
            .map(|(key, (follow_up, _))| (key, &**follow_up))
    }
}
