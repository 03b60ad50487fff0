//! A forecast, completed by the object's values and the server's answer to a probe.

use std::borrow::Cow;

use serde_json::Value;

use super::{Evidence, Need, Preview, Probe, Unmigrated};
use crate::{
    fieldset::Path,
    forecast::{Effect, Forecast, Prediction, Warning},
    schema::KindModel,
};

/// The object now, and what the server makes of it as an apply would leave it.
pub(super) struct Probed<'a> {
    live: &'a Value,
    prediction: Prediction,
    /// `None` if the server could not be asked.
    pub probe: Option<Cow<'a, Probe>>,
}

impl<'a> Probed<'a> {
    /// `None` if the object could not be read.
    pub fn new(kind: &KindModel, forecast: &Forecast, evidence: &'a Evidence) -> Result<Option<Self>, Need> {
        let version = forecast.api_version(kind);
        let Some(live) = evidence.values(kind, version)? else { return Ok(None) };
        Self::ask(evidence, version, live, forecast.predict(kind, live)).map(Some)
    }

    /// Whether the probe shows that the server puts this field back as it was.
    pub fn restores(&self, path: &Path) -> bool {
        self.result().is_some_and(|result| path.value_in(self.live) == path.value_in(result))
    }

    fn ask(evidence: &'a Evidence, version: &str, live: &'a Value, prediction: Prediction) -> Result<Self, Need> {
        let probe = match prediction.object == *live {
            true => Some(Cow::Owned(Probe::Accepted(live.clone()))),
            false => evidence.probe(version, &prediction.object)?.map(Cow::Borrowed),
        };
        Ok(Self { live, prediction, probe })
    }

    fn result(&self) -> Option<&Value> {
        if let Probe::Accepted(result) = self.probe.as_deref()? { Some(result) } else { None }
    }

    fn rejected(&self) -> Option<String> {
        match self.probe.as_deref()? {
            Probe::Accepted(_) => self.prediction.rejected.clone(),
            Probe::Invalid(why) | Probe::Denied(why) => Some(why.clone()),
            Probe::Unchecked(_) => None,
        }
    }

    fn unchecked(&self) -> Option<Warning> {
        if let Probe::Unchecked(why) = self.probe.as_deref()? { Some(Warning::not_probed(why)) } else { None }
    }
}

/// What the next apply takes, and why that may include defaults, if it may.
pub(super) fn effects(
    kind: &KindModel,
    forecast: &Forecast,
    evidence: &Evidence,
) -> Result<(Vec<Effect>, Option<String>), Need> {
    let Some(probed) = Probed::new(kind, forecast, evidence)? else {
        return Ok((forecast.effects_by_entries(kind), Some("the object could not be read".into())));
    };
    let mut effects = forecast.effects(kind, forecast.api_version(kind), probed.live, probed.result());
    add_other_version(kind, forecast, evidence, probed.live, &mut effects)?;
    let why_unprobed = probed.probe.as_deref().and_then(|probe| match probe {
        Probe::Accepted(_) => None,
        Probe::Invalid(why) | Probe::Denied(why) => Some(format!("that apply would be rejected: {why}")),
        Probe::Unchecked(why) => Some(why.clone()),
    });
    Ok((effects, why_unprobed))
}

/// The part of a preview that is about the next apply.
pub(super) fn preview(kind: &KindModel, forecast: &Forecast, evidence: &Evidence) -> Result<Preview, Need> {
    let needs_values = forecast.removes_anything() || forecast.has_manifest();
    let probed = if needs_values { Probed::new(kind, forecast, evidence)? } else { None };
    let (live, result) = probed.as_ref().map_or((&Value::Null, None), |probed| (probed.live, probed.result()));
    let mut effects = forecast.effects(kind, forecast.api_version(kind), live, result);
    let really_goes = |path: &Path| probed.as_ref().is_none_or(|probed| !probed.restores(path));
    let mut warnings =
        Vec::from_iter(forecast.takes_more_than_it_applies(really_goes).then(Warning::takes_more_than_it_applies));
    warnings.extend(probed.as_ref().and_then(Probed::unchecked));
    warnings.extend(add_other_version(kind, forecast, evidence, live, &mut effects)?);

    let touches =
        |template: &Path, effect: &Effect| effect.path.starts_with(template) || template.starts_with(&effect.path);
    let starts_rollout =
        result.zip(kind.pod_template()).is_some_and(|(result, template)| match forecast.has_manifest() {
            true => template.value_in(live) != template.value_in(result),
            false => effects.iter().any(|effect| !effect.is_harmless() && touches(&template, effect)),
        });
    let with_manifest = probed.as_ref().filter(|_| forecast.has_manifest());
    Ok(Preview {
        unmigrated: with_manifest.map(|probed| unmigrated(kind, forecast, evidence, probed, &effects)).transpose()?,
        effects: (!forecast.is_missing(kind)).then_some(effects),
        gap: forecast.gap.clone(),
        spared: forecast.spared(),
        rejected: probed.as_ref().and_then(Probed::rejected),
        conflicts: probed.map(|probed| probed.prediction.conflicts).unwrap_or_default(),
        starts_rollout,
        warnings,
        ..Default::default()
    })
}

fn unmigrated(
    kind: &KindModel,
    forecast: &Forecast,
    evidence: &Evidence,
    migrated: &Probed<'_>,
    effects: &[Effect],
) -> Result<Unmigrated, Need> {
    let prediction = forecast.predict_without_migration(kind, migrated.live);
    // If the migration changes nothing in an object that the server accepts, a second probe would tell nothing new.
    if migrated.result().is_some() && effects.iter().all(Effect::is_harmless) {
        return Ok(Unmigrated { rejected: prediction.rejected, conflicts: prediction.conflicts });
    }
    let probed = Probed::ask(evidence, forecast.api_version(kind), migrated.live, prediction)?;
    Ok(Unmigrated { rejected: probed.rejected(), conflicts: probed.prediction.conflicts })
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
