//! The plan for migrating one object: its holds in order, and its preview.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use super::{
    Decision, Evidence, Need, Plan, Planner, Preview, Probe, Recheck,
    forecasts::{Forecasts, Probed},
    preflight,
};
use crate::{
    api::Acceptable,
    forecast::{Forecast, Joint, Warning},
    object::Metadata,
    ownership::{Change, Finding, Transfer, WireEntry, holds},
    schema::KindModel,
};

pub enum MigrationPlan {
    /// The entries alone decide.
    Decided(Decision),
    Proposed(Box<Proposal>),
}

/// A change that has yet to pass the checks.
pub struct Proposal {
    planner: Arc<Planner>,
    change: Change,
    transfers: Vec<Transfer>,
    entries: Vec<WireEntry>,
    forecasts: Forecasts,
    /// Another entry may outgrow `spec.minAge`, which changes the plan with no change to the object.
    recheck: Recheck,
}

/// A hold, and when it may have lifted by itself.
type Hold = (Finding, Recheck);

impl MigrationPlan {
    pub fn new(planner: &Arc<Planner>, kind: &KindModel, object: &Metadata, now: Timestamp) -> Self {
        let (change, transfers) = match Decision::from_verdict(planner.classify(kind, object, now), now) {
            Ok(decision) => return Self::Decided(decision),
            Err(proposed) => proposed,
        };
        let due = planner.migration.rules.next_due(&object.managed_fields, now);
        Self::Proposed(Box::new(Proposal {
            planner: planner.clone(),
            entries: change.after.to_wire(),
            forecasts: Forecasts::new(planner, kind, object, (&change, &transfers), now),
            recheck: due.map_or(Recheck::Never, |due| Recheck::at(due, now)),
            change,
            transfers,
        }))
    }
}

impl Plan for MigrationPlan {
    fn check(&self, kind: &KindModel, evidence: &Evidence) -> Result<Decision, Need> {
        match self {
            Self::Decided(decision) => Ok(decision.clone()),
            Self::Proposed(proposal) => Ok(match proposal.first_hold(kind, evidence)? {
                Some((hold, Recheck::Never)) => Decision::hold(hold, proposal.recheck),
                Some((hold, recheck)) => Decision::hold(hold, recheck),
                None => Decision::Write(proposal.entries.clone(), proposal.recheck),
            }),
        }
    }

    fn explain(&self, kind: &KindModel, evidence: &Evidence, _: &Decision) -> Result<Option<Preview>, Need> {
        match self {
            Self::Decided(_) => Ok(None),
            Self::Proposed(proposal) => Ok(Some(proposal.planner.detail.trim(proposal.preview(kind, evidence)?))),
        }
    }
}

impl Proposal {
    fn first_hold(&self, kind: &KindModel, evidence: &Evidence) -> Result<Option<Hold>, Need> {
        let own = &self.forecasts.own;
        if let Some(hold) = self.foreign_fields(own) {
            return Ok(Some(hold));
        }
        if let Some(hold) = self.most_fields(own, evidence, |_| true)? {
            return Ok(Some(hold));
        }
        for Joint { whole, ours, others } in &self.forecasts.joint {
            let hold = match self.foreign_fields(ours) {
                // A peer's removals may be what makes the probe invalid, and every default would then count against us.
                None => self.most_fields(whole, evidence, |probe| !matches!(probe, Probe::Invalid(_)))?,
                hold => hold,
            };
            if let Some((hold, recheck)) = hold {
                return Ok(Some((holds::together_with(hold, others), recheck)));
            }
        }
        if !(self.planner.fits_journal)(&evidence.object().metadata.managed_fields, &self.entries) {
            return Ok(Some((holds::too_large_to_journal(), Recheck::Never)));
        }
        preflight::check(&self.planner.migration, kind, evidence, &self.entries)
    }

    fn foreign_fields(&self, forecast: &Forecast) -> Option<Hold> {
        let is_accepted = self.planner.migration.rules.accepts(Acceptable::DeletesForeignFields);
        forecast.foreign_fields().filter(|_| !is_accepted).map(|hold| (hold, Recheck::Never))
    }

    /// Probes only if the hold would apply with every default counted. A probe that `counts` rejects gives no hold.
    fn most_fields(
        &self,
        forecast: &Forecast,
        evidence: &Evidence,
        counts: fn(&Probe) -> bool,
    ) -> Result<Option<Hold>, Need> {
        let is_accepted = self.planner.migration.rules.accepts(Acceptable::DeletesMostFields);
        let Some(at_worst) = forecast.most_fields(|_| true).filter(|_| !is_accepted) else { return Ok(None) };
        let Some(probed) = Probed::new(forecast, evidence)? else { return Ok(Some((at_worst, Recheck::Retry))) };
        let hold = forecast.most_fields(|path| !probed.restores(path)).filter(|_| counts(&probed.probe));
        Ok(hold.map(|hold| match &*probed.probe {
            Probe::Accepted(_) | Probe::Invalid(_) => (hold, Recheck::Never),
            Probe::Denied(_) => (hold, Recheck::Retry),
            Probe::Unchecked(why) => (holds::with_defaults_counted(hold, why), Recheck::Retry),
        }))
    }

    fn preview(&self, kind: &KindModel, evidence: &Evidence) -> Result<Preview, Need> {
        let forecast = self.forecasts.shown();
        let (values, probed) = match forecast.removes_anything() {
            true => (evidence.values()?, Probed::new(forecast, evidence)?),
            false => (None, None),
        };
        let (values, probe) = (values.unwrap_or(&Value::Null), probed.as_ref().map(|probed| &*probed.probe));
        let (after, rejected) = match probe {
            Some(Probe::Accepted(after)) => (Some(after), forecast.leaves_null(kind, values)),
            Some(Probe::Invalid(why) | Probe::Denied(why)) => (None, Some(why.clone())),
            Some(Probe::Unchecked(_)) | None => (None, None),
        };
        let effects = forecast.effects(kind, values, after);
        let mut warnings = self.change.warnings(&self.transfers, &self.planner.migration.rules);
        if forecast.takes_more_than_it_applies(|path| probed.as_ref().is_none_or(|probed| !probed.restores(path))) {
            warnings.push(Warning::takes_more_than_it_applies());
        }
        if let Some(Probe::Unchecked(why)) = probe {
            warnings.push(Warning::not_probed(why));
        }
        Ok(Preview {
            transfers: self.transfers.clone(),
            starts_rollout: after.is_some()
                && effects.iter().any(|effect| !effect.is_harmless() && kind.rolls_out_on(&effect.path)),
            effects: (!forecast.is_missing(kind)).then_some(effects),
            gap: forecast.gap.clone(),
            spared: forecast.spared(),
            together_with: self.forecasts.together_with.clone(),
            exposed: self.change.exposures(),
            rejected,
            warnings,
            note: None,
        })
    }
}
