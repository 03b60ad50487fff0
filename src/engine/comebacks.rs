//! Notices a legacy writer that is still alive.

use std::{collections::HashMap, time::Duration};

use tokio::time::Instant;

use crate::object::Uid;

/// Our writes to objects whose legacy entry had come back.
#[derive(Default)]
pub struct Comebacks {
    pub total: u64,
    /// The last two for each object.
    times: HashMap<Uid, Vec<Instant>>,
}

impl Comebacks {
    pub fn note(&mut self, uid: Uid, window: Duration) {
        self.total += 1;
        if self.times.len().is_power_of_two() {
            self.times.retain(|_, times| times.iter().any(|time| time.elapsed() < window));
        }
        let times = self.times.entry(uid).or_default();
        times.push(Instant::now());
        times.drain(..times.len().saturating_sub(2));
    }

    pub fn forget(&mut self, uid: Uid) {
        self.times.remove(&uid);
    }

    /// If one more comeback is the third within the window: until when that is so.
    pub fn contested_until(&self, uid: Uid, window: Duration) -> Option<Instant> {
        let [first, _] = self.times.get(&uid)?.as_slice() else { return None };
        first.checked_add(window).filter(|until| *until > Instant::now())
    }
}
