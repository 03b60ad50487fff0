//! Carries jobs out.
//!
//! ```text
//! preview_all:  job ─► plan ─► result
//! write_all:    job ─► plan ─► batch of backups and intents, stored ─► write, verify, repair ─► result
//! ```

mod backing_up;
mod batcher;
mod kind;
mod migrating;
mod pipeline;
mod planning;
mod read_ahead;
mod repair;
mod result;
mod reverting;
mod writer;

use std::sync::Arc;

use tokio::sync::mpsc;

pub use self::{
    batcher::RECORD_INTERVAL,
    kind::{Kind, Reach},
    migrating::{Migrating, Reads, triage},
    pipeline::{preview_all, write_all},
    reverting::Reverting,
};
use crate::{
    cluster::ApiError,
    common::check::Check,
    engine::tracker::{Job, Observation, WriteOutcome},
    migration::plan::Plan,
    object::{Metadata, Object},
};

pub type Jobs = mpsc::Receiver<Assignment>;

/// A job, with its kind.
pub struct Assignment {
    pub job: Job,
    pub kind: Arc<Kind>,
}

/// An object as it was read, and the plan for it.
pub struct Prepared<Basis> {
    object: Object,
    plan: Box<dyn Plan>,
    basis: Basis,
}

/// Where migrating an object differs from reverting it.
pub trait Task: Sync {
    /// What a plan rests on, and must be remembered until its write.
    type Basis: Send + Sync;
    /// How a verified write is counted.
    const WRITTEN: WriteOutcome;

    /// `None` if the object is no longer this run's concern.
    fn read(
        &self,
        work: &mut Assignment,
    ) -> impl Future<Output = Result<Option<Prepared<Self::Basis>>, ApiError>> + Send;

    /// For a plan that was given only the metadata and needs more: the whole object, if it comes with a list page.
    fn listed_whole(&self, _: &Assignment, _: &Metadata) -> impl Future<Output = Option<Object>> + Send {
        async { None }
    }

    /// Whether a plan may still be written. The write's own guard covers changes to the object.
    fn is_current(&self, work: &Assignment, basis: &Self::Basis) -> bool;

    /// Whether there is room for one more written object.
    fn claim(&self, _: &Metadata) -> bool {
        true
    }

    /// The object now has the planned entries. `manifest` is as in `ToStore`.
    fn done(&self, work: &Assignment, basis: Self::Basis, object: &Metadata, manifest: &Check) -> Observation;
}
