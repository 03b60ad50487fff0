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
use crate::{cluster::Resource, object::GroupKind, plan::LARGEST_OBJECT, sync::Lock, tracker::TargetId};

/// After this many writes that the server did not store as sent, we stop writing the kind.
const MISMATCHES: usize = 3;

pub struct Kind {
    pub id: GroupKind,
    pub resource: Arc<Resource>,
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

/// The right to write one object of a kind.
pub(super) struct Permit<'a> {
    kind: &'a Kind,
    permit: SemaphorePermit<'a>,
}

impl Kind {
    pub fn new(resource: Arc<Resource>) -> Self {
        let (mismatches, likely_size, is_retired, read_aheads) = Default::default();
        let (id, permits) = (resource.group_kind(), Semaphore::new(MISMATCHES));
        Self { id, resource, permits, mismatches, likely_size, is_retired, read_aheads }
    }

    /// Its CRD has changed or is gone, so jobs that were planned against it must not be written.
    pub fn retire(&self) {
        self.is_retired.store(true, Relaxed);
    }

    pub(super) fn is_retired(&self) -> bool {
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
