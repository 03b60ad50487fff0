//! The plan for migrating one object: its holds in order, and its preview.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use super::{
    Decision, Judgement, Plan, Planner, Preview, Recheck, Subject, ToStore, approval, forecasts::Forecasts,
    handed::Handed, next_apply, preflight,
};
use crate::{
    api::{Acceptable, BackupLevel, Notice},
    common::check::Check,
    migration::{
        backup::{self, Backup, Capture},
        forecast::{Forecast, Joint, handed_over},
        ownership::{Rewrite, Transfer, holds},
    },
    object::Object,
    probe::{Combined, Evidence, Need, Probe, Rejection},
    ssa::{FieldSet, KindModel, Path, WireEntry},
    tools::Exception,
};

pub enum MigrationPlan {
    /// The entries alone decide.
    Decided(Decision),
    /// They do, but the object's manifest is still to be judged.
    Judged(Box<Judgement>),
    Proposed(Box<Proposal>),
}

/// A rewrite that has yet to pass the checks.
pub struct Proposal {
    planner: Arc<Planner>,
    rewrite: Rewrite,
    transfers: Vec<Transfer>,
    entries: Vec<WireEntry>,
    forecasts: Forecasts,
    /// Another entry may outgrow `spec.minAge`, which changes the plan with no change to the object.
    recheck: Recheck,
}

/// A hold, and when it may have lifted by itself.
type Hold = (Notice, Recheck);

impl MigrationPlan {
    pub fn new(planner: &Arc<Planner>, kind: &KindModel, object: &Subject<'_>, now: Timestamp) -> Self {
        let (rewrite, transfers) = match Decision::from_verdict(planner.classify(kind, object, now), now) {
            Ok(decision) if Judgement::is_due(planner, kind, object, &decision) => {
                return Self::Judged(Judgement::new(planner, kind, object, decision, now).into());
            }
            Ok(decision) => return Self::Decided(decision),
            Err(proposed) => proposed,
        };
        let due = planner.migration.rules.next_due(&object.managed_fields, now);
        Self::Proposed(Box::new(Proposal {
            planner: planner.clone(),
            entries: rewrite.after.to_wire(),
            forecasts: Forecasts::new(planner, kind, object, (&rewrite, &transfers), now),
            recheck: due.map_or(Recheck::Never, |due| Recheck::at(due, now)),
            rewrite,
            transfers,
        }))
    }

    /// `None` if the entries alone decide.
    pub fn proposed(&self) -> Option<(&Rewrite, &Forecast)> {
        match self {
            Self::Decided(_) | Self::Judged(_) => None,
            Self::Proposed(proposal) => Some((&proposal.rewrite, &proposal.forecasts.own)),
        }
    }
}

impl Plan for MigrationPlan {
    fn check(&self, kind: &KindModel, evidence: &Evidence) -> Result<Decision, Need> {
        match self {
            Self::Decided(decision) => Ok(decision.clone()),
            Self::Judged(judgement) => judgement.decide(kind, evidence),
            Self::Proposed(proposal) => Ok(match proposal.first_hold(kind, evidence)? {
                Some((hold, Recheck::Never)) => Decision::hold(hold, proposal.recheck),
                Some((hold, recheck)) => Decision::hold(hold, recheck),
                None => Decision::Write(proposal.entries.clone(), proposal.recheck),
            }),
        }
    }

    fn is_judgement(&self) -> bool {
        matches!(self, Self::Judged(_))
    }

    fn record(&self, kind: &KindModel, evidence: &Evidence) -> Result<ToStore, Need> {
        let Self::Proposed(proposal) = self else { return Ok(ToStore::default()) };
        let expected =
            approval::expected(&proposal.planner.migration, kind, (&proposal.rewrite, &proposal.forecasts), evidence)?;
        Ok(ToStore {
            expected,
            backup: proposal.backup(kind, evidence)?,
            manifest: proposal.manifest_check(kind, evidence),
        })
    }

    fn combine(&self, kind: &KindModel, evidence: &Evidence, need: &Need) -> Option<Combined> {
        let Self::Proposed(proposal) = self else { return None };
        let migration = &proposal.planner.migration;
        if !migration.spec.preflight || evidence.combined().is_some() {
            return None;
        }
        let probe = match need {
            // Where no hold has needed a probe, the forecast for the journal may.
            Need::DryRun(_) => {
                &approval::expected(migration, kind, (&proposal.rewrite, &proposal.forecasts), evidence).err()?
            }
            _ => need,
        };
        let live = evidence.values(kind, &kind.api_version).ok()??;
        Combined::new(kind, probe, live, &proposal.entries)
    }

    fn explain(&self, kind: &KindModel, evidence: &Evidence, _: &Decision) -> Result<Option<Preview>, Need> {
        match self {
            Self::Decided(_) | Self::Judged(_) => Ok(None),
            Self::Proposed(proposal) => Ok(Some(proposal.planner.detail.trim(proposal.preview(kind, evidence)?))),
        }
    }
}

fn is_invalid(probe: &Probe<&Value>) -> bool {
    matches!(probe, Probe::Rejected(Rejection::Invalid(_)))
}

impl Proposal {
    fn first_hold(&self, kind: &KindModel, evidence: &Evidence) -> Result<Option<Hold>, Need> {
        let own = self.forecasts.held_to();
        if let Some(hold) = self.foreign_fields(own) {
            return Ok(Some(hold));
        }
        if let Some(hold) = self.most_fields(kind, own, evidence, |_| true)? {
            return Ok(Some(hold));
        }
        for Joint { whole, ours, others } in &self.forecasts.joint {
            let hold = match self.foreign_fields(ours) {
                // A peer's removals may be what makes the probe invalid, and every default would then count against us.
                None => self.most_fields(kind, whole, evidence, |probe| !is_invalid(probe))?,
                hold => hold,
            };
            if let Some((hold, recheck)) = hold {
                return Ok(Some((holds::together_with(hold, others), recheck)));
            }
        }
        let rules = &self.planner.migration.rules;
        if let Some(hold) = self.unforeseeable(kind, evidence) {
            return Ok(Some(hold));
        }
        let removals = approval::check_removals(rules, kind, (&self.rewrite, &self.forecasts), evidence)?;
        match (removals, approval::check_overwrites(rules, kind, &self.forecasts, evidence)?) {
            // Both are told at once, so that one round of approval is enough.
            (Some((hold, recheck)), Some((Notice { unapproved_overwrites, .. }, _))) => {
                return Ok(Some((Notice { unapproved_overwrites, ..hold }, recheck)));
            }
            (Some(hold), None) | (None, Some(hold)) => return Ok(Some(hold)),
            (None, None) => {}
        }
        if !(self.planner.fits_journal)(&evidence.object().metadata.managed_fields, &self.entries) {
            return Ok(Some((holds::too_large_to_journal(), Recheck::Never)));
        }
        if let Some(backup) = self.backup(kind, evidence)?
            && (!backup::fits(&backup) || evidence.whole(kind)?.is_some_and(Object::is_too_deep))
        {
            return Ok(Some((holds::too_large_to_back_up(), Recheck::Never)));
        }
        preflight::check(&self.planner.migration, kind, evidence, &self.entries)
    }

    /// Why the tool does not write the object as it is forecast. Completes "since ...".
    fn why_unforeseeable(&self, kind: &KindModel, evidence: &Evidence) -> Option<&'static str> {
        match self.planner.migration.exception(kind, &evidence.object().metadata)? {
            Exception::Unforeseeable(why) => Some(why),
            Exception::Skipped(_) => None,
        }
    }

    fn unforeseeable(&self, kind: &KindModel, evidence: &Evidence) -> Option<Hold> {
        let why = self.why_unforeseeable(kind, evidence)?;
        let rules = &self.planner.migration.rules;
        let hold = match (&rules.allow_removals, &rules.allow_overwrites) {
            (Some(_), _) => holds::unapproved_for_want_of_a_forecast(&why),
            (None, Some(_)) => holds::unknown_overwrites(why),
            (None, None) => return None,
        };
        Some((hold, Recheck::Never))
    }

    /// `None` if none is asked for or needed, or there is no server to read the values from.
    fn backup(&self, kind: &KindModel, evidence: &Evidence) -> Result<Option<Backup>, Need> {
        let spec = &self.planner.migration.spec;
        let level = spec.backup;
        if level == BackupLevel::None {
            return Ok(None);
        }
        let (given, forecast): (_, FieldSet) =
            (handed_over(&self.transfers), self.forecasts.own.roots().cloned().collect());
        let names_paths = spec.legacy_managers.iter().any(|legacy| legacy.paths.is_some());
        let meant_to_go = if names_paths { forecast.union(&given) } else { forecast.clone() };
        let mut capture = Capture::new(&self.forecasts.applied, &self.rewrite.after, &given, &meant_to_go, kind);
        let whole = next_apply::whole(kind, &self.forecasts.own, evidence)?;
        if let (Some(whole), Some((applier, _))) = (&whole, self.forecasts.own.applier()) {
            capture.add_losses(kind, applier, &whole.probed, &whole.changes);
        }
        if let Some(Handed { applier, fields }) =
            Handed::new(&self.planner.migration, &self.rewrite, &self.forecasts.own)
        {
            capture.add_others_values(kind, &applier, &fields);
        }
        if capture.is_empty() {
            return Ok(None);
        }
        let values = evidence.values(kind, &capture.api_version)?;
        Ok(values.map(|values| capture.copy(level, kind, &evidence.object().metadata, values, forecast)))
    }

    fn foreign_fields(&self, forecast: &Forecast) -> Option<Hold> {
        let is_accepted = self.planner.migration.rules.accepts(Acceptable::DeletesForeignFields);
        forecast.foreign_fields().filter(|_| !is_accepted).map(|hold| (hold, Recheck::Never))
    }

    /// Probes only if the hold would apply with every default counted. A probe that `counts` rejects gives no hold.
    fn most_fields(
        &self,
        kind: &KindModel,
        forecast: &Forecast,
        evidence: &Evidence,
        counts: fn(&Probe<&Value>) -> bool,
    ) -> Result<Option<Hold>, Need> {
        let is_accepted = self.planner.migration.rules.accepts(Acceptable::DeletesMostFields);
        let Some(at_worst) = forecast.most_fields(|_| true).filter(|_| !is_accepted) else { return Ok(None) };
        let Some(probed) = next_apply::probe(kind, forecast, evidence)? else {
            return Ok(Some((at_worst, Recheck::Retry)));
        };
        let hold = forecast.most_fields(|path| !probed.restores(path)).filter(|_| counts(&probed.probe));
        Ok(hold.map(|hold| match &probed.probe {
            Probe::Passed(_) | Probe::Rejected(Rejection::Invalid(_)) => (hold, Recheck::Never),
            Probe::Rejected(Rejection::Denied(_)) => (hold, Recheck::Retry),
            Probe::NotMade(why) => (holds::with_defaults_counted(hold, why), Recheck::Retry),
        }))
    }

    /// By the answers that are at hand, with no further request.
    fn manifest_check(&self, kind: &KindModel, evidence: &Evidence) -> Check {
        let Some(version) = self.manifest_version(kind, evidence) else { return Check::default() };
        let check = next_apply::manifest_check(kind, (&self.rewrite, &self.forecasts.own), version, evidence);
        check.unwrap_or_default().unless(self.why_unforeseeable(kind, evidence).map(String::from))
    }

    fn manifest_version(&self, kind: &KindModel, evidence: &Evidence) -> Option<&str> {
        let manifest = self.planner.migration.manifest(kind, &evidence.object().metadata);
        manifest.filter(|_| self.forecasts.own.has_manifest()).map(|manifest| manifest.api_version.as_str())
    }

    fn preview(&self, kind: &KindModel, evidence: &Evidence) -> Result<Preview, Need> {
        let migration = &self.planner.migration;
        let forecast = self.forecasts.shown();
        let mut preview =
            next_apply::preview(kind, (&self.rewrite, forecast), self.manifest_version(kind, evidence), evidence)?;
        preview.warnings.splice(..0, self.rewrite.warnings(&self.transfers, &migration.rules));
        preview.rejection = preview.rejection.unless(self.why_unforeseeable(kind, evidence).map(String::from));
        let backup = self.backup(kind, evidence)?;
        let is_withheld = |path: &Path| {
            backup.as_ref().is_none_or(|backup| backup.withheld.covers(path) || !backup.withheld.at(path).is_empty())
        };
        let is_unsaved = |path: &Path| is_withheld(path) || backup.as_ref().is_some_and(|one| !one.parts.covers(path));
        let mut pruned = preview.effects.iter().flatten().filter(|effect| !effect.is_harmless());
        let lacks_backup = pruned.any(|effect| !effect.path.is_status() && is_withheld(&effect.path))
            || preview.further_effects().iter().any(|effect| is_unsaved(&effect.path));
        Ok(Preview {
            lacks_backup,
            transfers: self.transfers.clone(),
            together_with: self.forecasts.together_with.clone(),
            exposed: self.rewrite.exposures(),
            ..preview
        })
    }
}
