//! Decides what to do with one object. Pure: the clock is an argument, and the server is asked by the caller.
//!
//! ```text
//! object + migration + peers + time ─► Plan ─ decide(evidence) ─► Decision
//!                                                ▲        └─────► Need ─► the caller asks the server
//!                                                └─ Answer ◄───────────────────────┘
//! ```
//!
//! A write, a preview and a plan of a dump all get their decision from the same `Plan::decide`.

mod approval;
mod consequence;
mod decision;
#[cfg(test)]
mod forecast_tests;
mod forecasts;
mod judgement;
mod migrate;
mod migration;
mod next_apply;
mod others_values;
mod peers;
mod planner;
mod preflight;
mod preview;
mod revert;
mod saving;
mod saving_late;
mod still_fails;
mod subject;
#[cfg(test)]
mod tests;
mod unblocked;
mod unprotected;

pub use consequence::Consequence;
pub use decision::{Decision, Outcome, Recheck, ReportedState, State};
pub use judgement::Judgement;
pub use migrate::MigrationPlan;
pub use migration::{Migration, Sourced};
pub use peers::{PeerRole, Peers};
pub use planner::{FitsJournal, Planner};
pub use preflight::LARGEST_OBJECT;
pub use preview::{Detail, Preview, Previewed, Unmigrated};
pub use revert::RevertPlan;
pub use saving_late::{SavingLate, Unsaved};
pub use still_fails::still_conflicts;
pub use subject::{Past, Subject};

use crate::{
    common::check::Check,
    migration::{
        backup::Backup,
        follow::{Expected, Unprotected},
    },
    probe::{Combined, Evidence, Need},
    ssa::KindModel,
};

/// What is stored before a write besides its entries, or for a held object.
#[derive(Default)]
pub struct ToStore {
    /// The forecast for the journal. `None` if there is none.
    pub expected: Option<Expected>,
    pub backup: Option<Backup>,
    /// With this backup, or with none, all that earlier writes have put at risk is saved.
    pub catches_up: bool,
    /// What to watch on a held object whose next apply goes ahead in spite of the hold.
    pub unprotected: Option<Unprotected>,
    /// Whether the manifest applies after the write. It is not stored. If it has passed, the object needs no judgement.
    pub manifest: Check,
}

/// A migration or a revert of one object. After a `Need`, add its answer to the evidence and ask again.
pub trait Plan: Send + Sync {
    /// Runs the checks in order, and stops at the first that holds the object.
    fn check(&self, kind: &KindModel, evidence: &Evidence) -> Result<Decision, Need>;

    /// What a person should know about the write, if there is one to speak of.
    fn explain(&self, kind: &KindModel, evidence: &Evidence, decision: &Decision) -> Result<Option<Preview>, Need>;

    /// Whether it only asks how a manifest applies. A dry run that keeps failing then fails no object.
    fn is_judgement(&self) -> bool {
        false
    }

    /// What is stored for this decision.
    fn record(&self, _: &KindModel, _: &Evidence, _: &Decision) -> Result<ToStore, Need> {
        Ok(ToStore::default())
    }

    /// On the way to a write, one request that answers `need` and a later one too, if there is such a request.
    fn combine(&self, _: &KindModel, _: &Evidence, _need: &Need) -> Option<Combined> {
        None
    }

    fn decide(&self, kind: &KindModel, evidence: &Evidence) -> Result<Decision, Need> {
        match (evidence.not_allowed(), self.check(kind, evidence)) {
            // A judgement reports a forbidden request as a doubt, so its decision stands.
            (None, decision) | (_, decision @ Ok(Decision::Judged(..))) => decision,
            // Otherwise a forbidden request fails the object, since a check that could not run is no pass.
            (Some(not_allowed), _) => Ok(Decision::Leave(State::Failed(not_allowed.clone().into()), Recheck::Retry)),
        }
    }

    /// The decision, and what is stored before it is carried out.
    fn commit(&self, kind: &KindModel, evidence: &Evidence) -> Result<(Decision, ToStore), Need> {
        let combined = |need| self.combine(kind, evidence, &need).map_or(need, |both| Need::Combined(both.into()));
        let decision = self.decide(kind, evidence).map_err(combined)?;
        let record = self.record(kind, evidence, &decision)?;
        Ok((decision, record))
    }

    /// The decision, as it is reported when nothing is written. `None` if there is nothing to report.
    fn preview(&self, kind: &KindModel, evidence: &Evidence) -> Result<Option<Previewed>, Need> {
        let decision = self.decide(kind, evidence)?;
        let preview = self.explain(kind, evidence, &decision)?;
        Ok(Previewed::new(decision, preview, &evidence.object().metadata))
    }
}
