//! The checks of `allowRemovals` and `allowOverwrites`, and the forecast that is journalled with a write.

use std::collections::BTreeSet;

use super::{
    Migration, Recheck, forecasts::Forecasts, next_apply, others_values::OthersValues, preview::further_removals,
};
use crate::{
    api::{
        Acceptable::{DeletesForeignFields, DeletesMostFields},
        Notice,
    },
    migration::{
        follow::{Expected, OfApplier},
        forecast::{Effect, EffectKind, Forecast},
        ownership::{Rewrite, Rules, holds},
    },
    probe::{Change, Doubt, DryRuns, Evaluated, Evidence, Need, NoForecast},
    ssa::{ChangeKind, FieldSet, KindModel, LAST_APPLIED, Path},
};

pub(super) fn check_removals(
    rules: &Rules,
    kind: &KindModel,
    rewrite: &Rewrite,
    forecasts: &Forecasts,
    evidence: &Evidence,
) -> Result<Option<(Notice, Recheck)>, Need> {
    match (&rules.allow_removals, &forecasts.own.gap) {
        (None, _) | (_, Some(NoForecast::NoCluster)) => return Ok(None),
        (_, Some(gap)) => return Ok(Some((holds::unapproved_for_want_of_a_forecast(gap), Recheck::Never))),
        (Some(_), None) => {}
    }
    let is_approved = |path: &Path| rules.approves(path) || *path == *LAST_APPLIED;
    let mut exposed: BTreeSet<_> = rewrite.exposures().into_iter().map(|exposure| exposure.path).collect();
    exposed.retain(|path| !is_approved(path));
    let joint = forecasts.joint.iter().map(|joint| (&joint.ours, Some(&joint.others)));
    for (forecast, others) in [(forecasts.shown(), None)].into_iter().chain(joint) {
        let whole = if others.is_none() { forecast.evaluate(kind, DryRuns::OfChanges, evidence)? } else { None };
        let needs_probe = whole.is_some() || !forecast.roots().all(is_approved);
        let (effects, why_unprobed) =
            if needs_probe { next_apply::effects(kind, forecast, evidence)? } else { Default::default() };
        let real = effects.iter().filter(|effect| !effect.is_harmless() && !effect.is_approved(rules));
        let mut unapproved: BTreeSet<_> =
            real.map(|effect| effect.path.clone()).chain(exposed.iter().cloned()).collect();
        if let Some(whole) = &whole {
            let further = further_removals(&whole.evaluation.changes, &effects).map(|change| change.path.clone());
            unapproved.extend(further.filter(|path| !is_approved(path)));
        }
        if !unapproved.is_empty() {
            let hold = others.into_iter().fold(holds::unapproved_removal(&unapproved), holds::together_with);
            return Ok(Some(match why_unprobed {
                Some(why) => (holds::with_defaults_counted(hold, &why), Recheck::Retry),
                None => (hold, Recheck::Never),
            }));
        }
    }
    Ok(None)
}

pub(super) fn check_overwrites(
    rules: &Rules,
    kind: &KindModel,
    forecasts: &Forecasts,
    evidence: &Evidence,
) -> Result<Option<(Notice, Recheck)>, Need> {
    if rules.allow_overwrites.is_none() || forecasts.own.gap == Some(NoForecast::NoCluster) {
        return Ok(None);
    }
    let Some(Evaluated { evaluation, .. }) = forecasts.shown().evaluate(kind, DryRuns::OfChanges, evidence)? else {
        let why = "that needs the object's manifest, from spec.manifests or --manifests";
        return Ok(Some((holds::unknown_overwrites(why), Recheck::Never)));
    };
    if let Some(Doubt::NotWorkedOut(why)) = evaluation.doubts.first() {
        return Ok(Some((holds::unknown_overwrites(&why.to_string()), Recheck::Retry)));
    }
    let overwritten = evaluation.changes.into_iter().filter(|change| change.overwrites).map(|change| change.path);
    let unapproved: BTreeSet<_> = overwritten.filter(|path| !rules.approves_overwrite(path)).collect();
    // With no dry run, another spelling of the same value counts too, which errs on the safe side.
    let recheck = if evaluation.may_change_unseen { Recheck::Retry } else { Recheck::Never };
    Ok((!unapproved.is_empty()).then(|| (holds::unapproved_overwrite(&unapproved), recheck)))
}

/// The forecast to journal with a write, or `None` if there is nothing to follow. With no preflight and no manifest it
/// asks for no dry run, and uses one only if a hold has already needed it.
pub(super) fn expected(
    migration: &Migration,
    kind: &KindModel,
    rewrite: &Rewrite,
    forecasts: &Forecasts,
    evidence: &Evidence,
) -> Result<Option<Expected>, Need> {
    let own = &forecasts.own;
    let of_applier = |changes: &[Change], effects: &[Effect]| {
        let all = of_applier(&forecasts.others_values, changes, effects);
        // `stopWhenSettled` must wait for an apply. If no manager inherits a field, the journal names the applier here.
        let is_awaited = migration.spec.stops_when_settled() && !rewrite.has_heir();
        (all.has_losses() || !all.taken_from_others.is_empty() || is_awaited).then_some(all)
    };
    if own.gap.is_some() {
        let missing = |of_applier| Expected { is_missing: true, of_applier: Some(of_applier), ..Expected::default() };
        return Ok(of_applier(&[], &[]).map(missing));
    }
    let evaluation = own.evaluate(kind, DryRuns::OfChanges, evidence)?.map(|one| one.evaluation).unwrap_or_default();
    let effects = match may_have_defaults(kind, own).then(|| next_apply::effects(kind, own, evidence)) {
        Some(Ok((effects, _))) => effects,
        Some(Err(need)) if migration.spec.preflight => return Err(need),
        Some(Err(_)) | None => own.effects_by_entries(kind),
    };
    let real = || effects.iter().filter(|effect| !effect.is_harmless() && !own.is_own_status(&effect.path));
    let paths =
        |wanted| real().filter(|Effect { effect, .. }| *effect == wanted).map(|effect| effect.path.clone()).collect();
    let roots = own.roots().chain(forecasts.joint.iter().flat_map(|joint| joint.ours.roots()));
    let accepts = [DeletesForeignFields, DeletesMostFields].into_iter().any(|hold| migration.rules.accepts(hold));
    Ok(Some(Expected {
        conflicts: evaluation.conflicts.iter().map(|conflict| conflict.path.clone()).collect(),
        is_missing: false,
        of_applier: of_applier(&evaluation.changes, &effects),
        removed: paths(EffectKind::Removed),
        changed: paths(EffectKind::Changed),
        named: roots.cloned().chain(own.spared()).collect(),
        waives_for: forecasts.joint.iter().filter(|_| accepts).flat_map(|joint| joint.others.clone()).collect(),
    }))
}

fn of_applier(others_values: &OthersValues, changes: &[Change], effects: &[Effect]) -> OfApplier {
    let paths = |is_wanted: &dyn Fn(&Change) -> bool| -> FieldSet {
        changes.iter().filter(|change| is_wanted(change)).map(|change| change.path.clone()).collect()
    };
    let is_further = |change: &Change| change.removes && !effects.iter().any(|effect| effect.tells_of(change));
    OfApplier {
        applier: others_values.applier.clone(),
        removed: paths(&|change| is_further(change) && change.effect == ChangeKind::Removed),
        changed: paths(&|change| is_further(change) && change.effect == ChangeKind::Changed),
        overwritten: paths(&|change| change.overwrites),
        taken_from_others: others_values.fields.clone(),
    }
}

/// Whether the server may put back a default for something that is removed. It never does for an annotation, or for a
/// key of a ConfigMap or Secret, so those need no dry run.
pub(super) fn may_have_defaults(kind: &KindModel, forecast: &Forecast) -> bool {
    let is_only_keys = kind.is_secret() || (kind.group.is_empty() && kind.kind == "ConfigMap");
    let is_key =
        |root: &Path| root.starts_with(&LAST_APPLIED.parent()) || (is_only_keys && *root != Path::of_fields(&["type"]));
    !forecast.roots().all(is_key)
}
