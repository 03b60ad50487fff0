//! The check of `allowRemovals`, and the forecast that is journalled with a write.

use std::collections::BTreeSet;

use super::{Migration, Recheck, forecasts::Forecasts, next_apply};
use crate::{
    api::{
        Acceptable::{DeletesForeignFields, DeletesMostFields},
        Notice,
    },
    migration::{
        follow::Expected,
        forecast::{Effect, EffectKind, Forecast, NoForecast},
        ownership::{Rewrite, Rules, holds},
    },
    probe::{Evidence, Need, Trial},
    ssa::{KindModel, LAST_APPLIED, Path},
};

pub(super) fn check(
    rules: &Rules,
    kind: &KindModel,
    (rewrite, forecasts): (&Rewrite, &Forecasts),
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
        let needs_probe = !forecast.roots().all(is_approved);
        let (effects, why_unprobed) =
            if needs_probe { next_apply::effects(kind, forecast, evidence)? } else { Default::default() };
        let real = effects.into_iter().filter(|effect| !effect.is_harmless() && !effect.is_approved(rules));
        let unapproved: BTreeSet<_> = real.map(|effect| effect.path).chain(exposed.iter().cloned()).collect();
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

/// `None` is no forecast. With no preflight it uses a probe only if a hold has needed one.
pub(super) fn expected(
    migration: &Migration,
    kind: &KindModel,
    forecasts: &Forecasts,
    evidence: &Evidence,
) -> Result<Option<Expected>, Need> {
    let own = &forecasts.own;
    if own.gap.is_some() {
        return Ok(None);
    }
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
    // Only where the object is at hand, since no hold depends on it. A trial parses its values, so the manifest comes first.
    let trial =
        if own.has_manifest() { Trial::new(kind, own.api_version(kind), evidence).ok().flatten() } else { None };
    let conflicts = trial.into_iter().flat_map(|trial| own.predict(&trial).conflicts);
    Ok(Some(Expected {
        conflicts: conflicts.map(|conflict| conflict.path).collect(),
        removed: paths(EffectKind::Removed),
        changed: paths(EffectKind::Changed),
        named: roots.cloned().chain(own.spared()).collect(),
        waives_for: forecasts.joint.iter().filter(|_| accepts).flat_map(|joint| joint.others.clone()).collect(),
    }))
}

/// The server fills in no annotation, and no key of a ConfigMap or Secret, so those need no probe.
fn may_have_defaults(kind: &KindModel, forecast: &Forecast) -> bool {
    let is_only_keys = kind.is_secret() || (kind.group.is_empty() && kind.kind == "ConfigMap");
    let is_key =
        |root: &Path| root.starts_with(&LAST_APPLIED.parent()) || (is_only_keys && *root != Path::of_fields(&["type"]));
    !forecast.roots().all(is_key)
}
