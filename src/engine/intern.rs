//! Lets alike objects share one copy of what we remember about them.

use std::{collections::HashSet, hash::Hash, sync::Arc};

const FEWEST_CALLS_BETWEEN_SWEEPS: usize = 1024;

pub struct Interner<T> {
    values: HashSet<Arc<T>>,
    calls: usize,
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self { values: HashSet::new(), calls: 0 }
    }
}

impl<T: Eq + Hash> Interner<T> {
    pub fn share(&mut self, value: Arc<T>) -> Arc<T> {
        self.sweep_if_due(|_| {});
        self.get(&value).unwrap_or_else(|| self.insert(value))
    }

    pub fn get(&self, value: &T) -> Option<Arc<T>> {
        self.values.get(value).cloned()
    }

    pub fn insert(&mut self, value: Arc<T>) -> Arc<T> {
        self.values.insert(value.clone());
        value
    }

    /// Now and then, lets go of the values that no one else holds.
    pub fn sweep_if_due(&mut self, mut dropped: impl FnMut(&T)) {
        self.calls += 1;
        if self.calls >= FEWEST_CALLS_BETWEEN_SWEEPS.max(self.values.len() / 2) {
            self.calls = 0;
            self.values.extract_if(|value| Arc::strong_count(value) == 1).for_each(|value| dropped(&value));
        }
    }
}
