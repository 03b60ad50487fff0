//! A kind within one migration, with what its writes have taught us.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use tokio::sync::{Semaphore, SemaphorePermit};

use super::state::{Sighting, State, Turn};
use crate::{
    api::ObjectReason,
    cluster::Resource,
    object::{GroupKind, Uid},
    rewrite::Finding,
};

/// etcd's default limit for one object.
pub const LARGEST_OBJECT: usize = 3 << 19;
/// After this many writes that the server did not store as sent, we stop writing the kind.
const MISMATCHES: usize = 3;

pub struct Kind {
    pub id: GroupKind,
    pub resource: Arc<Resource>,
    /// Widens with each verified write, so that a server that wipes every object gets to wipe only a few.
    trust: Semaphore,
    mismatches: AtomicUsize,
    /// 0 until a write has told us.
    likely_size: AtomicUsize,
}

impl Kind {
    pub fn new(resource: Arc<Resource>) -> Self {
        let (mismatches, likely_size) = Default::default();
        Self { id: resource.group_kind(), resource, trust: Semaphore::new(MISMATCHES), mismatches, likely_size }
    }

    /// `None` once the kind is stopped.
    pub async fn permit(&self) -> Option<SemaphorePermit<'_>> {
        self.trust.acquire().await.ok()
    }

    pub fn verified(&self) {
        if self.trust.available_permits() < MISMATCHES {
            self.trust.add_permits(1);
        }
    }

    pub fn mismatched(&self, permit: SemaphorePermit<'_>) {
        permit.forget();
        if self.mismatches.fetch_add(1, Relaxed) + 1 >= MISMATCHES {
            self.trust.close();
        }
    }

    pub fn is_stopped(&self) -> bool {
        self.trust.is_closed()
    }

    /// What becomes of an object once its kind is stopped.
    pub fn stopped(uid: Uid) -> Sighting {
        let message = "writes to this kind are stopped, since the server did not store several of them as sent. See \
            the WriteMismatch objects, cure the cause, then edit the migration or run it again.";
        Sighting::unread(uid, State::Failed(Finding::new(ObjectReason::KindStopped, message).into()), Turn::Idle)
    }

    /// For the byte limit, where no read has told us. It errs on the large side.
    pub fn likely_size(&self) -> usize {
        Some(self.likely_size.load(Relaxed)).filter(|size| *size > 0).unwrap_or(LARGEST_OBJECT)
    }

    pub fn saw_size(&self, size: usize) {
        self.likely_size.store(size.max(self.likely_size.load(Relaxed) / 8 * 7), Relaxed);
    }
}
