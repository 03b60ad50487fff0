//! A forecast, completed by the object's values and the server's answer to a probe.

use serde_json::Value;

use super::{Preview, Unmigrated};
use crate::{
    migration::forecast::{Effect, Forecast, Warning},
    probe::{Doubt, DryRuns, Evaluated, Evaluation, Evidence, Need, NotWorkedOut, Outcome, Probe, Probed, Trial},
    ssa::{KindModel, Path},
};

/// What the server makes of the object as the forecast's apply would leave it. `None` if the object could not be read.
pub(super) fn probe<'a>(
    kind: &'a KindModel,
    forecast: &'a Forecast,
    evidence: &'a Evidence,
) -> Result<Option<Probed<'a>>, Need> {
    let Some(trial) = Trial::new(kind, forecast.api_version(kind), evidence)? else { return Ok(None) };
    trial.run(forecast.predict(&trial)).map(Some)
}

/// The effects at the forecast's version. Also reports a field that the manifest dropped, if the server had been
/// refilling it from a field that this migration removes, as a pod's `serviceAccountName` from `serviceAccount`.
fn probed_effects(forecast: &Forecast, probed: &Probed<'_>) -> Result<Vec<Effect>, Need> {
    let Trial { kind, api_version, live, .. } = probed.trial;
    let result = probed.probe.passed();
    let mut effects = forecast.effects(kind, api_version, live, result);
    if result.is_none() || effects.iter().all(Effect::is_harmless) {
        return Ok(effects);
    }
    let mut besides = forecast.effects_besides(kind, live, result);
    besides.retain(|effect| !effect.is_harmless() && !effects.contains(effect));
    if !besides.is_empty() {
        let without_ours = probed.trial.run(forecast.predict_without_ours(&probed.trial))?;
        effects.extend(besides.into_iter().filter(|effect| without_ours.restores(&effect.path)));
        effects.sort();
    }
    Ok(effects)
}

/// What the next apply removes. Where no probe has passed, that includes defaults, and it also says why.
pub(super) fn effects(
    kind: &KindModel,
    forecast: &Forecast,
    evidence: &Evidence,
) -> Result<(Vec<Effect>, Option<String>), Need> {
    let Some(probed) = probe(kind, forecast, evidence)? else {
        return Ok((forecast.effects_by_entries(kind), Some("the object could not be read".into())));
    };
    let mut effects = probed_effects(forecast, &probed)?;
    add_other_version(kind, forecast, evidence, probed.trial.live, &mut effects)?;
    let why_unprobed = match probed.probe {
        Probe::Passed(_) => None,
        Probe::Rejected(why) => Some(format!("that apply would be rejected: {why}")),
        Probe::NotMade(why) => Some(why.to_string()),
    };
    Ok((effects, why_unprobed))
}

/// The part of a preview that is about the next apply.
pub(super) fn preview(
    kind: &KindModel,
    forecast: &Forecast,
    dry_runs: DryRuns,
    evidence: &Evidence,
) -> Result<Preview, Need> {
    let needs_values = forecast.removes_anything() || forecast.has_manifest();
    let probed = if needs_values { probe(kind, forecast, evidence)? } else { None };
    let (live, mut effects) = match &probed {
        Some(probed) => (probed.trial.live, probed_effects(forecast, probed)?),
        None => (&Value::Null, forecast.effects(kind, forecast.api_version(kind), &Value::Null, None)),
    };
    let mut warnings = Vec::new();
    let really_goes = |path: &Path| probed.as_ref().is_none_or(|probed| !probed.restores(path));
    if forecast.removes_more_than_it_applies(really_goes) {
        warnings.push(Warning::removes_more_than_it_applies());
    }
    warnings.extend(add_other_version(kind, forecast, evidence, live, &mut effects)?);
    if let Some(version) = forecast.manifest().and_then(|apply| apply.unserved_version.as_ref()) {
        warnings.push(Warning::unserved_manifest(version, &kind.api_version));
    }

    let (mut evaluation, unmigrated) = match (forecast.evaluate(kind, dry_runs, evidence)?, &probed) {
        (Some(Evaluated { evaluation, .. }), Some(probed)) => {
            let unmigrated = unmigrated(forecast, &evaluation, probed, &effects)?;
            (evaluation, Some(unmigrated))
        }
        (Some(Evaluated { evaluation, .. }), None) => (evaluation, Some(Unmigrated::default())),
        (None, None) if needs_values => (Evaluation::unchecked(NotWorkedOut::UnreadableAtVersion), None),
        (None, _) => (evaluate_as_owned(kind, probed.as_ref(), &effects), None),
    };
    let is_told_elsewhere = |doubt: &&Doubt| matches!(doubt, Doubt::NoManifest | Doubt::RejectedAsOwned);
    warnings.extend(evaluation.doubts.iter().filter(|doubt| !is_told_elsewhere(doubt)).map(Warning::of_doubt));
    evaluation.doubts.extend(forecast.gap.clone().map(Doubt::NoForecast));
    Ok(Preview {
        evaluation,
        unmigrated,
        effects: (!forecast.is_missing(kind)).then_some(effects),
        spared: forecast.spared(),
        warnings,
        ..Default::default()
    })
}

/// With no manifest, the target is taken to send what it owns today. `probed` is `None` if that removes nothing.
fn evaluate_as_owned(kind: &KindModel, probed: Option<&Probed<'_>>, effects: &[Effect]) -> Evaluation {
    let mut evaluation = Evaluation { doubts: vec![Doubt::NoManifest], ..Evaluation::of(Outcome::Changed) };
    let Some(probed) = probed else { return evaluation };
    evaluation.rejected = probed.rejected();
    evaluation.may_change_unseen = probed.probe.may_change_unseen();
    match &probed.probe {
        Probe::Rejected(_) => evaluation.doubts.push(Doubt::RejectedAsOwned),
        probe => {
            evaluation.rolls_out =
                effects.iter().any(|effect| !effect.is_harmless() && kind.replaces_pods(&effect.path));
            if let Probe::NotMade(why) = probe {
                evaluation.doubts.push(Doubt::NoDryRun(why.clone()));
            }
        }
    }
    evaluation
}

/// The same apply with no migration. `evaluation` and `migrated` are of the one after it.
fn unmigrated(
    forecast: &Forecast,
    evaluation: &Evaluation,
    migrated: &Probed<'_>,
    effects: &[Effect],
) -> Result<Unmigrated, Need> {
    let trial = &migrated.trial;
    let prediction = forecast.predict_without_migration(trial);
    // A rejection that no dry run has shown is the manifest's own, whatever the entries are.
    let of_the_manifest = if migrated.rejected().is_none() { evaluation.rejected.clone() } else { None };
    // If the migration changes nothing in an object that the server accepts, a second probe would tell nothing new.
    if migrated.probe.passed().is_some() && effects.iter().all(Effect::is_harmless) {
        return Ok(Unmigrated {
            rejected: of_the_manifest.or(prediction.rejected(trial)),
            conflicts: prediction.conflicts,
            removes_too: false,
        });
    }
    let probed = trial.run(prediction)?;
    let goes = |effect: &Effect| effect.path.value_in(probed.result()) != effect.path.value_in(trial.live);
    Ok(Unmigrated {
        rejected: of_the_manifest.or(probed.rejected()),
        removes_too: effects.iter().filter(|effect| !effect.is_harmless()).any(goes),
        conflicts: probed.prediction.conflicts,
    })
}

/// Only the server can convert between versions. So what is inherited at one, and has no such path at the manifest's,
/// counts as removed, with a warning.
fn add_other_version(
    kind: &KindModel,
    forecast: &Forecast,
    evidence: &Evidence,
    live: &Value,
    effects: &mut Vec<Effect>,
) -> Result<Option<Warning>, Need> {
    let Some(version) = forecast.inherited_at(kind) else { return Ok(None) };
    let Some(there) = evidence.values(kind, version)? else { return Ok(None) };
    let mut only_there = forecast.effects(kind, version, there, None);
    only_there.retain(|effect| effect.path.value_in(live).is_none());
    let paths: Vec<_> = only_there.iter().map(|effect| effect.path.clone()).collect();
    effects.retain(|effect| !paths.contains(&effect.path));
    effects.extend(only_there);
    effects.sort();
    Ok((!paths.is_empty()).then(|| Warning::other_version(version, paths)))
}
