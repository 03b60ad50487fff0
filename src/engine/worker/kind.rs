//! A kind within one run, with a circuit breaker for writes that the server does not store as sent.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
};

use tokio::sync::{Mutex, Semaphore, SemaphorePermit};

use super::read_ahead::ReadAhead;
use crate::{
    cluster::Resource, common::sync::Lock, engine::tracker::TargetId, migration::plan::LARGEST_OBJECT,
    object::GroupKind,
};

/// After this many writes that the server did not store as sent, we stop writing the kind.
const MISMATCHES: usize = 3;

pub struct Kind {
    pub id: GroupKind,
    pub resource: Arc<Resource>,
    pub reach: Reach,
    /// Limits the writes in flight. It starts small and grows with each verified write, so that a server which erases
    /// every object's entries gets to erase only a few.
    permits: Semaphore,
    mismatches: AtomicUsize,
    /// 0 until a write has told us.
    likely_size: AtomicUsize,
    is_retired: AtomicBool,
    /// For those of its targets that have had a backlog.
    pub(super) read_aheads: Lock<HashMap<TargetId, Arc<Mutex<ReadAhead>>>>,
}

/// How a kind's objects are listed and watched.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// In all namespaces at once, as the spec asks.
    All,
    /// In each of `spec.namespaces`, or of those that its sources name, which is what lets Roles in them suffice.
    Each,
    /// In all at once in place of `Each`, to save watches. The other namespaces' objects are passed over.
    Widened,
}

/// The right to write one object of a kind.
pub(super) struct Permit<'a> {
    kind: &'a Kind,
    permit: SemaphorePermit<'a>,
}

impl Kind {
    pub fn new(resource: Arc<Resource>, reach: Reach) -> Self {
        let (mismatches, likely_size, is_retired, read_aheads) = Default::default();
        let id = resource.group_kind();
        let permits = Semaphore::new(MISMATCHES);
        Self { id, resource, reach, permits, mismatches, likely_size, is_retired, read_aheads }
    }

    /// Its CRD or our rights have changed, so it is attached anew, and the jobs that were planned must not be written.
    pub fn retire(&self) {
        self.is_retired.store(true, Relaxed);
    }

    pub fn is_retired(&self) -> bool {
        self.is_retired.load(Relaxed)
    }

    /// `None` once the kind is stopped.
    pub(super) async fn permit(&self) -> Option<Permit<'_>> {
        self.permits.acquire().await.ok().map(|permit| Permit { kind: self, permit })
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.permits.is_closed()
    }

    /// A guess for the byte limit, for an object that was not read. It errs on the large side.
    pub(super) fn likely_size(&self) -> usize {
        Some(self.likely_size.load(Relaxed)).filter(|size| *size > 0).unwrap_or(LARGEST_OBJECT)
    }

    pub(super) fn note_size(&self, size: usize) {
        self.likely_size.store(size.max(self.likely_size.load(Relaxed) / 8 * 7), Relaxed);
    }
}

impl<'a> Permit<'a> {
    pub fn kind(&self) -> &'a Kind {
        self.kind
    }

    pub fn verified(self) {
        if self.kind.permits.available_permits() < MISMATCHES {
            self.kind.permits.add_permits(1);
        }
    }

    pub fn mismatched(self) {
        self.permit.forget();
        if self.kind.mismatches.fetch_add(1, Relaxed) + 1 >= MISMATCHES {
            self.kind.permits.close();
        }
    }
}
