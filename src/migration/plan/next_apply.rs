//! A forecast, completed by the object's values and the server's answer to a probe.

use serde_json::Value;

use super::{Preview, Unmigrated, still_fails};
use crate::{
    common::{check::Check, text::printable},
    migration::{
        forecast::{Effect, Forecast, Warning},
        ownership::Rewrite,
    },
    probe::{Change, Evidence, Need, Probe, Probed, Rejection, Trial},
    ssa::{Entry, KindModel, Path},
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

/// The effects at the forecast's version. They include what the apply would have pruned anyway, if that comes back
/// only while ours stay: a pod's `serviceAccountName` does so from `serviceAccount`.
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
        Probe::NotMade(why) => Some(why),
    };
    Ok((effects, why_unprobed))
}

/// The whole of a manifest's apply.
pub(super) struct WholeApply<'a> {
    pub probed: Probed<'a>,
    pub changes: Vec<Change>,
}

/// `None` with no manifest, or if the object could not be read.
pub(super) fn whole<'a>(
    kind: &'a KindModel,
    forecast: &'a Forecast,
    evidence: &'a Evidence,
) -> Result<Option<WholeApply<'a>>, Need> {
    if !forecast.has_manifest() {
        return Ok(None);
    }
    let Some(probed) = probe(kind, forecast, evidence)? else { return Ok(None) };
    Ok(forecast.changes(&probed).map(|changes| WholeApply { probed, changes }))
}

/// The part of a preview that is about the next apply. `manifest_version` is the apiVersion as the manifest has it.
pub(super) fn preview(
    kind: &KindModel,
    (rewrite, forecast): (&Rewrite, &Forecast),
    manifest_version: Option<&str>,
    evidence: &Evidence,
) -> Result<Preview, Need> {
    let needs_values = forecast.removes_anything() || forecast.has_manifest();
    let probed = if needs_values { probe(kind, forecast, evidence)? } else { None };
    let (live, mut effects, rejection) = match &probed {
        Some(probed) => (probed.trial.live, probed_effects(forecast, probed)?, probed.acceptance()),
        None => {
            let unread = needs_values.then(|| "the object could not be read".into());
            let effects = forecast.effects(kind, forecast.api_version(kind), &Value::Null, None);
            (&Value::Null, effects, Check::Passed.unless(unread))
        }
    };
    let really_goes = |path: &Path| probed.as_ref().is_none_or(|probed| !probed.restores(path));
    let mut warnings =
        Vec::from_iter(forecast.removes_more_than_it_applies(really_goes).then(Warning::removes_more_than_it_applies));
    let probe = probed.as_ref().map(|probed| &probed.probe);
    if let Some(Probe::NotMade(why)) = probe {
        warnings.push(Warning::not_probed(why));
    }
    warnings.extend(add_other_version(kind, forecast, evidence, live, &mut effects)?);
    let with_manifest = probed.as_ref().filter(|_| forecast.has_manifest());
    let mut preview = Preview {
        unmigrated: with_manifest.map(|probed| unmigrated(forecast, probed, &effects)).transpose()?,
        rollout: rollout(kind, forecast, probed.as_ref(), &effects, &rejection),
        effects: (!forecast.is_missing(kind)).then_some(effects),
        changes: with_manifest.and_then(|probed| forecast.changes(probed)),
        gap: forecast.gap.clone(),
        spared: forecast.spared(),
        rejection,
        conflict: Check::NotMade("only a manifest shows conflicts".into()),
        may_change_unseen: matches!(probe, Some(Probe::Rejected(Rejection::Denied(_)) | Probe::NotMade(_))),
        warnings,
        ..Default::default()
    };
    if let Some((probed, version)) = with_manifest.zip(manifest_version) {
        add_manifest(&mut preview, kind, (rewrite, forecast), version, probed);
    }
    Ok(preview)
}

/// Just whether the forecast's manifest applies.
pub(super) fn manifest_check(
    kind: &KindModel,
    (rewrite, forecast): (&Rewrite, &Forecast),
    manifest_version: &str,
    evidence: &Evidence,
) -> Result<Check, Need> {
    let Some(probed) = probe(kind, forecast, evidence)? else { return Ok(Check::default()) };
    let mut preview = Preview { rejection: probed.acceptance(), ..Default::default() };
    add_manifest(&mut preview, kind, (rewrite, forecast), manifest_version, &probed);
    Ok(preview.conflict.and(preview.rejection))
}

fn rollout(
    kind: &KindModel,
    forecast: &Forecast,
    probed: Option<&Probed<'_>>,
    effects: &[Effect],
    rejection: &Check,
) -> Check {
    let Some(template) = kind.pod_template() else { return Check::Passed };
    let touches = |effect: &Effect| effect.path.starts_with(&template) || template.starts_with(&effect.path);
    let is_changed = match (probed.and_then(|probed| Some((probed.trial.live, probed.probe.passed()?))), rejection) {
        (Some((live, result)), _) if forecast.has_manifest() => template.value_in(live) != template.value_in(result),
        (Some(_), _) | (None, Check::Passed) => effects.iter().any(|effect| !effect.is_harmless() && touches(effect)),
        (None, Check::NotMade(why)) => return Check::NotMade(why.clone()),
        (None, Check::Failed(_)) => return Check::NotMade("the server rejects the apply as it is forecast".into()),
    };
    Check::of(is_changed.then(|| "it changes the pod template".into()))
}

/// Adds its conflicts, and what keeps it from being checked.
fn add_manifest(
    preview: &mut Preview,
    kind: &KindModel,
    (rewrite, forecast): (&Rewrite, &Forecast),
    manifest_version: &str,
    probed: &Probed<'_>,
) {
    if manifest_version != forecast.api_version(kind) {
        preview.warnings.push(Warning::unserved_manifest(manifest_version, &kind.api_version));
        let doubt = format!("its manifest is at {}, which the server does not serve", printable(manifest_version));
        preview.rejection = preview.rejection.clone().unless(Some(doubt));
    }
    preview.conflicts = probed.prediction.conflicts.clone();
    // An apply that changes nothing conflicts with no one, whatever the version of their entries.
    let is_unchanged = probed.prediction.object == *probed.trial.live;
    let other_form = rewrite.after.in_another_form(kind, forecast.api_version(kind));
    let other_form = other_form.filter(|entry: &&Entry| !is_unchanged && rewrite.before.like(entry) == Some(entry));
    preview.warnings.extend(other_form.map(Warning::other_form));
    let doubt = other_form.map(|entry| format!("{entry} wrote at another version, and has other paths there"));
    let refusal = probed.prediction.refusal.clone();
    preview.conflict = Check::of(still_fails::describe(&preview.conflicts)).unless(refusal).unless(doubt);
}

fn unmigrated(forecast: &Forecast, migrated: &Probed<'_>, effects: &[Effect]) -> Result<Unmigrated, Need> {
    let trial = &migrated.trial;
    let prediction = forecast.predict_without_migration(trial);
    // If the migration changes nothing in an object that the server accepts, a second probe would tell nothing new.
    if migrated.probe.passed().is_some() && effects.iter().all(Effect::is_harmless) {
        return Ok(Unmigrated {
            rejected: prediction.rejected(trial),
            conflicts: prediction.conflicts,
            removes_too: false,
        });
    }
    let probed = trial.run(prediction)?;
    let goes = |effect: &Effect| effect.path.value_in(probed.result()) != effect.path.value_in(trial.live);
    Ok(Unmigrated {
        rejected: probed.acceptance().failure().map(String::from),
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
