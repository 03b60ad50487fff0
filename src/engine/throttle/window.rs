//! How many requests to have in flight. A server that answers 429 for want of seats would do so again after any pause
//! if we came back with as many at once.

use crate::cluster::ApiError;

/// A window that is too wide costs a pause, so widening it takes this many successes for each slot in use.
const SUCCESSES_BEFORE_WIDENING: usize = 25;

pub struct Window {
    widest: usize,
    wanted: usize,
    /// Slots that exist. Those past `wanted` are closed as they come free.
    open: usize,
    successes: usize,
}

impl Window {
    pub fn new(widest: usize) -> Self {
        Self { widest, wanted: widest, open: widest, successes: 0 }
    }

    /// Returns how many slots to open.
    pub fn note(&mut self, error: Option<&ApiError>) -> usize {
        match error {
            Some(ApiError::Throttled(_)) => (self.wanted, self.successes) = (self.wanted.div_ceil(2), 0),
            Some(_) => {}
            None if self.successes < SUCCESSES_BEFORE_WIDENING * self.wanted => self.successes += 1,
            None => (self.wanted, self.successes) = (self.widest.min(self.wanted + 1), 0),
        }
        let opened = self.wanted.saturating_sub(self.open);
        self.open += opened;
        opened
    }

    /// Whether a slot that has come free must be closed.
    pub fn close_surplus_slot(&mut self) -> bool {
        let is_surplus = self.open > self.wanted;
        self.open -= usize::from(is_surplus);
        is_surplus
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_429_halves_the_window_and_successes_widen_it_by_one() {
        let refusal = ApiError::Throttled(Duration::ZERO);
        let failure = ApiError::Conflict;
        for (refusals, failures, successes, expected) in
            [(0, 0, 1000, 8), (0, 9, 0, 8), (1, 0, 0, 4), (9, 0, 0, 1), (1, 0, 100, 4), (1, 9, 101, 5), (9, 0, 5000, 8)]
        {
            let mut window = Window::new(8);
            let mut slots = 8;
            let results = [(Some(&refusal), refusals), (Some(&failure), failures), (None, successes)];
            for result in results.into_iter().flat_map(|(result, times)| std::iter::repeat_n(result, times)) {
                slots += window.note(result);
                while window.close_surplus_slot() {
                    slots -= 1;
                }
            }
            assert_eq!(slots, expected, "{refusals} refusals, {failures} failures, {successes} successes");
        }
    }
}
