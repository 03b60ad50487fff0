//! Notices a legacy writer that is still alive: its entry comes back after we have migrated it.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use crate::object::Uid;

pub(super) struct Comebacks {
    window: Duration,
    total: u64,
    /// When we last wrote each object after a comeback, and the time before that.
    times: HashMap<Uid, (Instant, Option<Instant>)>,
}

impl Comebacks {
    pub fn new(window: Duration) -> Self {
        Self { window, total: 0, times: HashMap::new() }
    }

    pub fn window(&self) -> Duration {
        self.window
    }

    pub fn total(&self) -> u64 {
        self.total
    }

    pub fn note(&mut self, uid: Uid, now: Instant) {
        self.total += 1;
        if self.times.len().is_power_of_two() {
            self.times.retain(|_, (last, _)| now - *last < self.window);
        }
        self.times.insert(uid, (now, self.times.get(&uid).map(|(last, _)| *last)));
    }

    pub fn forget(&mut self, uid: Uid) {
        self.times.remove(&uid);
    }

    /// Until when one more comeback would be the third within the window.
    pub fn contested_until(&self, uid: Uid, now: Instant) -> Option<Instant> {
        self.times.get(&uid)?.1?.checked_add(self.window).filter(|until| *until > now)
    }
}
