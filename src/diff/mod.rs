//! The whole of each manifest's apply, as its tool makes it. Pure: the caller makes the requests.
//!
//! ```text
//! manifest + live object ─ existing ─► evaluate, and leftovers ─┐
//! manifest alone ───────── creation ─► a dry run ───────────────┼─► Evaluation
//! a deployed manifest that is gone ─── deletion ────────────────┘
//! ```

mod creation;
mod deletion;
mod existing;
mod migrated;
mod new_schemas;
#[cfg(test)]
mod tests;
mod view;

use std::sync::Arc;

pub use self::{
    creation::Definitions,
    deletion::{DeployedObjects, Pruning},
    existing::Journalled,
    migrated::drop_doubts_within_limits,
    new_schemas::doubt_objects_of_changed_crds,
    view::Diffed,
};
use crate::{
    migration::plan::{FitsJournal, Migration},
    object::Metadata,
    probe::{Apply, DryRuns, Manifests, NoApply},
    ssa::KindModel,
    tools::{Applier, Live, ToolChoice, helm::Release},
};

/// What is applied, by whom and how, and after which migrations.
#[derive(Clone)]
pub struct DiffRequest {
    pub manifests: Arc<Manifests>,
    /// The Helm release that all the manifests are part of, if that is known.
    pub release: Option<Arc<Release>>,
    pub manager: String,
    pub tool: ToolChoice,
    pub migrations: Vec<Arc<Migration>>,
    pub fits_journal: FitsJournal,
    pub dry_runs: DryRuns,
}

impl DiffRequest {
    fn applier(&self) -> Applier {
        self.tool.applier(self.release.as_ref(), |manager| manager == self.manager)
    }

    fn apply(&self, kind: &KindModel, object: &Metadata, live: Option<&Live<'_>>) -> Result<Apply, NoApply> {
        self.manifests.apply(kind, object, live, self.tool, |manager| manager == self.manager)
    }
}
