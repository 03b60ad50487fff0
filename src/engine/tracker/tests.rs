use std::{collections::HashMap, num::NonZeroU64, sync::Arc};

use fastrand::Rng;

use super::*;
use crate::{
    api::{Notice, ObjectReason},
    migration::plan::{Outcome, Recheck},
    object::{ObjectKey, Uid},
};

const SLOW_JOBS: usize = 2;
const SECOND: Duration = Duration::from_secs(1);

/// A tracker with a clock of its own.
struct Bench {
    tracker: Tracker,
    now: Instant,
    slow_lanes: Vec<Lane>,
}

impl Bench {
    fn new() -> Self {
        let tracker = Tracker::new(600 * SECOND, SLOW_JOBS, 1);
        let mut bench = Self { tracker, now: Instant::now(), slow_lanes: Vec::new() };
        bench.attach(TargetId(0));
        bench
    }

    fn attach(&mut self, id: TargetId) {
        self.on(Event::Attached(id, Arc::new(KindModel::by_name("", "Thing", "v1"))));
        self.on(Event::Listed(id));
    }

    fn on(&mut self, event: Event) {
        self.tracker.on(event, self.now);
    }

    fn next_job(&mut self) -> Option<Job> {
        self.tracker.next_job(self.now, |lane| self.slow_lanes.contains(lane))
    }

    fn change(&mut self, key: &Key, revision: u64) {
        self.on(Event::Applied(key.clone(), seen(key, revision, Next::Queue(None))));
    }

    fn state(&self, key: &Key) -> Option<State> {
        let tracked = self.tracker.targets.get(&key.target)?.get(&key.object)?;
        Some(tracked.outcome().map_or(State::Pending, |outcome| outcome.state.clone()))
    }
}

fn key(namespace: &str, name: impl ToString) -> Key {
    Key { target: TargetId(0), object: ObjectKey::new(namespace, &name.to_string()) }
}

fn uid(key: &Key) -> Uid {
    Uid::of(&key.object.to_string())
}

fn seen(key: &Key, revision: u64, next: Next) -> Observation {
    Observation::new(Version { uid: uid(key), revision: NonZeroU64::new(revision), legacy_size: 100 }, next)
}

fn held(reason: ObjectReason) -> State {
    State::Held(Notice::new(reason, "why").into())
}

fn leave(state: State) -> Next {
    Next::Leave(state.into(), Recheck::Never)
}

/// The model: each object has a revision, and what a look at that revision finds.
#[derive(Default)]
struct World {
    objects: HashMap<Key, (u64, Option<State>)>,
    revision: u64,
    /// With the state of the object that each worker has read.
    in_flight: Vec<(Key, Observation)>,
}

impl World {
    /// An event shows a wait or a clean object as such. For a hold or a preview it can only ask for a worker.
    fn event(&self, key: &Key) -> Event {
        let (revision, state) = self.objects[key].clone();
        let next = match state {
            None => Next::Forget,
            Some(State::WaitingForAge) => leave(State::WaitingForAge),
            Some(_) => Next::Queue(None),
        };
        Event::Applied(key.clone(), seen(key, revision, next))
    }

    fn start(&mut self, job: Job) {
        assert!(self.in_flight.iter().all(|(key, _)| *key != job.key), "two jobs for one object");
        let read = self.objects.get(&job.key).cloned();
        let result = read.map(|(revision, state)| seen(&job.key, revision, state.map_or(Next::Forget, leave)));
        self.in_flight.push((job.key, result.unwrap_or_else(Observation::gone)));
    }

    fn step(&mut self, bench: &mut Bench, rng: &mut Rng) {
        let target = *bench.tracker.targets.keys().next().unwrap();
        let key = Key { target, ..key(rng.choice(["a", "b", "c"]).unwrap(), rng.u8(..4)) };
        let states = [held(ObjectReason::TooLarge), held(ObjectReason::ChangesObject), State::Previewed];
        match rng.u8(..20) {
            0..5 => {
                self.revision += 1;
                let state = [None, Some(State::WaitingForAge)].into_iter().chain(states.map(Some)).nth(rng.usize(..5));
                self.objects.insert(key.clone(), (self.revision, state.flatten()));
                bench.on(self.event(&key));
            }
            5 => {
                self.objects.remove(&key);
                bench.on(Event::Deleted(key.clone(), uid(&key)));
            }
            6..11 => bench.next_job().into_iter().for_each(|job| self.start(job)),
            11..15 if !self.in_flight.is_empty() => {
                let (key, result) = self.in_flight.swap_remove(rng.usize(..self.in_flight.len()));
                let failed = State::Failed(Notice::new(ObjectReason::Denied, "no").into());
                let troubles = [Next::Retry, Next::Postpone, Next::Leave(failed.into(), Recheck::Retry)];
                let trouble = troubles.into_iter().nth(rng.usize(..8)).map(Observation::unread);
                bench.on(Event::Finished(key, trouble.unwrap_or(result)));
            }
            15 => bench.now += rng.u32(..5) * SECOND,
            16 => bench.slow_lanes = rng.bool().then(|| Lane::of(&key)).into_iter().collect(),
            // A change of peers: what a worker finds is now different, and no event tells of it.
            17 => {
                let needs_a_worker = |state: &State| states.contains(state);
                for (_, state) in self.objects.values_mut() {
                    *state = state.take().map(|old| if needs_a_worker(&old) { State::Previewed } else { old });
                }
                bench.tracker.requeue(|_, _, state| needs_a_worker(state) || *state == State::Pending);
            }
            // A relist after a missed deletion, or the same under a new target after a CRD's change.
            18 => {
                self.objects.remove(&key);
                let mut target = target;
                if rng.u8(..4) == 0 {
                    bench.on(Event::Detached(target));
                    target.0 += 1;
                    bench.attach(target);
                    self.objects = self.objects.drain().map(|(key, object)| (Key { target, ..key }, object)).collect();
                }
                bench.on(Event::ListStarted(target));
                let mut keys: Vec<_> = self.objects.keys().collect();
                keys.sort();
                for key in keys {
                    bench.on(self.event(key));
                }
                bench.on(Event::Listed(target));
            }
            _ => {}
        }
    }

    /// Recounts everything, and finds each object that needs a worker in the queue, on a timer or in flight.
    fn check(&self, Bench { tracker, .. }: &Bench) {
        let (id, target) = tracker.targets.iter().next().unwrap();
        let mut pending = 0;
        let mut outcomes = HashMap::<&Outcome, i64>::new();
        let mut problems = BTreeMap::new();
        for (object, tracked) in target.iter() {
            let key = Key { target: *id, object: object.clone() };
            assert_eq!(tracked.is_in_flight(), self.in_flight.iter().any(|(flying, _)| *flying == key));
            let is_scheduled = tracked.schedule() != Schedule::Never;
            assert!(!is_scheduled || tracker.queue.contains(&key), "{key:?} is lost");
            let Some(outcome) = tracked.outcome() else {
                assert!(is_scheduled || tracked.is_in_flight(), "{key:?} is pending for ever");
                pending += 1;
                continue;
            };
            *outcomes.entry(outcome).or_default() += 1;
            if let Some(notice) = outcome.state.notice() {
                problems.entry(notice.reason).or_insert_with(std::collections::BTreeSet::new).insert(object.clone());
            }
        }
        assert_eq!((target.pending(), target.outcomes().collect(), target.problems()), (pending, outcomes, &problems));
        assert_eq!(target.members().len(), self.objects.len());
        assert!(self.in_flight.is_empty() || !tracker.is_idle());
    }
}

#[test]
fn after_any_events_no_pending_object_is_lost_the_counts_are_right_and_each_object_ends_as_it_really_is() {
    let mut compared = 0;
    for seed in 0..200 {
        let mut bench = Bench::new();
        let mut world = World::default();
        let mut rng = Rng::with_seed(seed);
        for _ in 0..300 {
            world.step(&mut bench, &mut rng);
            world.check(&bench);
        }
        while !bench.tracker.is_idle() || bench.tracker.next_due().is_some() {
            bench.now = bench.now.max(bench.tracker.next_due().unwrap_or(bench.now));
            if let Some(job) = bench.next_job() {
                world.start(job);
            }
            for (key, result) in world.in_flight.drain(..) {
                bench.on(Event::Finished(key, result));
            }
            world.check(&bench);
        }
        for (key, (_, state)) in &world.objects {
            assert_eq!(bench.state(key), *state, "seed {seed}: {key:?}");
        }
        let tracked = bench.tracker.targets().flat_map(Target::objects).count();
        assert_eq!(tracked, world.objects.values().filter(|(_, state)| state.is_some()).count(), "seed {seed}");
        compared += tracked;
    }
    assert!(compared > 1000, "only {compared} objects were compared");
}

#[test]
fn an_object_that_changes_ten_times_a_second_is_not_planned_each_time() {
    for (result, most_jobs) in [(|| leave(State::Previewed)) as fn() -> Next, || Next::Retry].into_iter().zip([3, 6]) {
        let mut bench = Bench::new();
        let key = key("a", "busy");
        let mut jobs = 0;
        for revision in 1..=45 {
            bench.change(&key, revision);
            if bench.next_job().is_some() {
                jobs += 1;
                bench.on(Event::Finished(key.clone(), seen(&key, revision, result())));
            }
            bench.now += SECOND / 10;
        }
        assert!((3..=most_jobs).contains(&jobs), "{jobs} jobs");
    }
}

#[test]
fn a_slow_lane_gets_its_share_and_the_objects_behind_it_go_first() {
    let mut bench = Bench::new();
    let keys: Vec<_> = (0..5).map(|number| key("slow", number)).chain([key("fast", 0)]).collect();
    for key in keys.iter() {
        bench.change(key, 1);
    }
    bench.slow_lanes.push(Lane::of(&keys[0]));
    let started = |bench: &mut Bench| -> Vec<_> {
        std::iter::from_fn(|| bench.next_job()).map(|job| (job.key.object.to_string(), job.in_slow_lane)).collect()
    };

    assert_eq!(started(&mut bench), [("slow/0".into(), true), ("slow/1".into(), true), ("fast/0".into(), false)]);
    bench.on(Event::Finished(keys[0].clone(), Observation::gone()));
    assert_eq!(started(&mut bench), [("slow/2".into(), true)]);
    bench.slow_lanes.clear();
    assert_eq!(started(&mut bench), [("slow/3".into(), false), ("slow/4".into(), false)]);
}

#[test]
fn the_third_comeback_within_the_window_is_held_until_the_window_has_passed() {
    let mut bench = Bench::new();
    let key = key("a", "contested");
    let come_back = |bench: &mut Bench, revision| {
        bench.on(Event::Applied(
            key.clone(),
            Observation { was_migrated: true, ..seen(&key, revision, Next::Queue(None)) },
        ));
    };
    for revision in [1, 2] {
        come_back(&mut bench, revision);
        assert!(bench.next_job().is_some());
        bench.on(Event::Wrote(key.clone(), WriteOutcome::Written));
        bench.on(Event::Finished(key.clone(), Observation::gone()));
    }
    come_back(&mut bench, 3);

    assert!(bench.next_job().is_none());
    assert_eq!(bench.state(&key).unwrap().notice().unwrap().reason, ObjectReason::Contested);
    bench.now += 600 * SECOND;
    assert!(bench.next_job().is_some());
    assert_eq!(bench.tracker.comebacks(), 2);
}

#[test]
fn a_parked_object_ignores_our_own_writes_and_wakes_for_anothers() {
    let mut bench = Bench::new();
    let key = key("a", "mismatched");
    bench.change(&key, 1);
    bench.next_job().unwrap();
    let failed = State::Failed(Notice::new(ObjectReason::WriteMismatch, "why").into());
    bench.on(Event::Finished(key.clone(), seen(&key, 3, Next::Park(failed.into()))));

    for (revision, wakes) in [(2, false), (3, false), (4, true)] {
        bench.change(&key, revision);
        bench.now += 10 * SECOND;
        assert_eq!(bench.next_job().is_some(), wakes, "{revision}");
    }
}

#[test]
fn a_judgement_stands_while_it_is_renewed_and_gives_way_to_a_write_at_once() {
    let mut bench = Bench::new();
    let key = key("a", "judged");
    let judged = || Next::Leave(Outcome { state: State::Judged, preview: Some(Arc::default()) }, Recheck::Never);
    bench.on(Event::Applied(key.clone(), seen(&key, 1, Next::Judge)));
    assert_eq!(bench.state(&key), Some(State::Pending));
    bench.next_job().unwrap();
    bench.on(Event::Finished(key.clone(), seen(&key, 1, judged())));

    bench.on(Event::Applied(key.clone(), seen(&key, 2, Next::Judge)));
    assert_eq!((bench.state(&key), bench.next_job().is_some()), (Some(State::Judged), false));
    bench.now += 2 * SECOND;
    bench.next_job().unwrap();
    bench.on(Event::Finished(key.clone(), seen(&key, 2, judged())));

    bench.change(&key, 3);
    assert_eq!((bench.state(&key), bench.next_job().is_some()), (Some(State::Pending), true));
}

#[test]
fn the_judgement_after_a_write_is_no_comeback() {
    let mut bench = Bench::new();
    let key = key("a", "written");
    for revision in [1, 3] {
        let came_back = Observation { was_migrated: true, ..seen(&key, revision, Next::Queue(None)) };
        bench.on(Event::Applied(key.clone(), came_back));
        bench.next_job().unwrap();
        bench.on(Event::Wrote(key.clone(), WriteOutcome::Written));
        bench.on(Event::Finished(key.clone(), seen(&key, revision + 1, Next::Judge)));

        assert!(bench.next_job().is_some(), "{revision}");
        bench.on(Event::Finished(key.clone(), Observation::gone()));
    }
}
