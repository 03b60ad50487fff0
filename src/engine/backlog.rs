//! The order in which objects get their turn.

use std::collections::{BTreeSet, VecDeque};

use tokio::time::Instant;

use super::state::Turn;
use crate::object::ObjectKey;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ScopeId(pub u32);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ticket {
    pub scope: ScopeId,
    pub key: ObjectKey,
}

/// The queue may hold tickets of objects that have since moved on; the ledger skips those.
#[derive(Default)]
pub struct Backlog {
    queue: VecDeque<Ticket>,
    timers: BTreeSet<(Instant, Ticket)>,
}

impl Backlog {
    pub fn reschedule(&mut self, ticket: &Ticket, old: Turn, new: Turn) {
        if let Turn::At(due) = old {
            self.timers.remove(&(due, ticket.clone()));
        }
        match new {
            Turn::Queued if old != Turn::Queued => self.queue.push_back(ticket.clone()),
            Turn::At(due) => drop(self.timers.insert((due, ticket.clone()))),
            _ => {}
        }
    }

    /// Retries come after fresh work, so that a crowd of failing objects can't starve the rest.
    pub fn pop(&mut self, now: Instant) -> Option<Ticket> {
        self.queue.pop_front().or_else(|| {
            self.queue.shrink_to(1024);
            self.next_due().filter(|due| *due <= now).and_then(|_| self.timers.pop_first()).map(|(_, ticket)| ticket)
        })
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.timers.first().map(|(due, _)| *due)
    }

    pub fn queued(&self) -> usize {
        self.queue.len()
    }

    pub fn timed(&self) -> usize {
        self.timers.len()
    }
}
