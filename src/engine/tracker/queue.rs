//! The order in which objects are worked on.

use std::{
    collections::{BTreeSet, HashSet, VecDeque},
    time::Instant,
};

use super::{Key, TargetId, phase::Schedule};

const PIECE: usize = 1024;

/// The objects of one kind in one namespace. A webhook that hangs for one of them is likely to hang for all.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Lane {
    target: TargetId,
    namespace: String,
}

impl Lane {
    pub fn of(key: &Key) -> Self {
        Self { target: key.target, namespace: key.object.namespace().unwrap_or_default().into() }
    }
}

/// It may still hold the key of an object that has moved on. The tracker skips those.
pub(super) struct WorkQueue {
    /// In pieces, since a queue that grows by doubling leaves its old copies resident.
    fresh: VecDeque<VecDeque<Key>>,
    timers: BTreeSet<(Instant, Key)>,
    /// Keys whose turn came while the slow lanes had their share of jobs. The lanes take turns.
    set_aside: VecDeque<(Lane, VecDeque<Key>)>,
    in_flight: usize,
    slow_in_flight: HashSet<Key>,
    slow_limit: usize,
}

impl WorkQueue {
    pub fn new(slow_limit: usize) -> Self {
        let (fresh, timers, set_aside, slow_in_flight) = Default::default();
        Self { fresh, timers, set_aside, in_flight: 0, slow_in_flight, slow_limit }
    }

    pub fn reschedule(&mut self, key: &Key, old: Schedule, new: Schedule) {
        if old == new {
            return;
        }
        if let Schedule::At(due) = old {
            self.timers.remove(&(due, key.clone()));
        }
        match new {
            Schedule::Now => match self.fresh.back_mut().filter(|piece| piece.len() < PIECE) {
                Some(piece) => piece.push_back(key.clone()),
                None => self.fresh.push_back([key.clone()].into()),
            },
            Schedule::At(due) => drop(self.timers.insert((due, key.clone()))),
            Schedule::Never => {}
        }
    }

    pub fn pop(&mut self, now: Instant, is_slow: impl Fn(&Lane) -> bool) -> Option<Key> {
        let has_slow_room = self.slow_in_flight.len() < self.slow_limit;
        let may_start = |lane: &Lane| has_slow_room || !is_slow(lane);
        if let Some(position) = self.set_aside.iter().position(|(lane, _)| may_start(lane)) {
            let (lane, mut keys) = self.set_aside.remove(position)?;
            let key = keys.pop_front();
            self.set_aside.extend((!keys.is_empty()).then_some((lane, keys)));
            return key;
        }
        loop {
            let key = self.pop_due(now)?;
            let lane = Lane::of(&key);
            if may_start(&lane) {
                return Some(key);
            }
            match self.set_aside.iter_mut().find(|(known, _)| *known == lane) {
                Some((_, keys)) => keys.push_back(key),
                None => self.set_aside.push_back((lane, [key].into())),
            }
        }
    }

    pub fn start(&mut self, key: Key, in_slow_lane: bool) {
        self.in_flight += 1;
        self.slow_in_flight.extend(in_slow_lane.then_some(key));
    }

    pub fn finish(&mut self, key: &Key) {
        self.in_flight = self.in_flight.saturating_sub(1);
        self.slow_in_flight.remove(key);
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.timers.first().map(|(due, _)| *due)
    }

    pub fn timers(&self) -> usize {
        self.timers.len()
    }

    pub fn has_fresh_work(&self) -> bool {
        !self.fresh.is_empty()
    }

    pub fn is_idle(&self) -> bool {
        self.in_flight == 0 && self.fresh.is_empty() && self.set_aside.is_empty()
    }

    /// Timers come after fresh work, so that a crowd of failing objects can't starve the rest.
    fn pop_due(&mut self, now: Instant) -> Option<Key> {
        let fresh = self.fresh.front_mut().and_then(VecDeque::pop_front);
        self.fresh.pop_front_if(|piece| piece.is_empty());
        fresh.or_else(|| {
            self.next_due().filter(|due| *due <= now)?;
            self.timers.pop_first().map(|(_, key)| key)
        })
    }

    #[cfg(test)]
    pub fn contains(&self, key: &Key) -> bool {
        self.fresh.iter().any(|piece| piece.contains(key))
            || self.timers.iter().any(|(_, timed)| timed == key)
            || self.set_aside.iter().any(|(_, keys)| keys.contains(key))
    }
}
