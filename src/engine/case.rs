//! One object's forecast, the probe that sharpens it, and the holds and preview that follow from both.

use serde_json::Value;

use super::{Migration, Preview, company::Outlook, kind::Kind, state::State};
use crate::{
    api::{Acceptable, ObjectReason},
    cluster::{ApiError, Probe},
    fieldset::Path,
    object::Object,
    rewrite::{Change, Effect, Finding, Forecast, Joint, Transfer, Warning, WireEntry, holds},
};

/// One object under examination.
pub struct Case<'a> {
    migration: &'a Migration,
    kind: &'a Kind,
    object: &'a Object,
    outlook: Outlook,
    /// For `outlook.own`.
    own_probe: Option<Probed>,
    shown_probe: Option<Probed>,
    /// For the last probe on which a hold depended.
    probe_was_denied: bool,
}

/// The object's values, and the server's answer.
type Probed = (Value, Probe);

impl<'a> Case<'a> {
    pub fn new(migration: &'a Migration, kind: &'a Kind, object: &'a Object, outlook: Outlook) -> Self {
        Self { migration, kind, object, outlook, own_probe: None, shown_probe: None, probe_was_denied: false }
    }

    pub async fn find_hold(&mut self, after: &[WireEntry]) -> Result<Option<Finding>, ApiError> {
        if let Some(shown) = &self.outlook.shown {
            self.shown_probe = Some(self.probe(shown).await?);
        }
        let own = self.own_hold().await?;
        let hold = if own.is_some() { own } else { self.joint_hold().await? };
        match hold {
            Some(hold) => Ok(Some(hold)),
            None => self.migration.preflight(self.kind, self.object, after).await,
        }
    }

    async fn own_hold(&mut self) -> Result<Option<Finding>, ApiError> {
        let forecast = &self.outlook.own;
        let foreign = self.foreign_fields(forecast);
        let may_delete_most = foreign.is_none() && self.may_delete_most(forecast);
        let is_shown = self.migration.previews() && self.outlook.shown.is_none();
        if may_delete_most || (is_shown && forecast.removes_anything()) {
            self.own_probe = Some(self.probe(forecast).await?);
        }
        self.probe_was_denied = self.own_probe.as_ref().is_some_and(is_denied);
        Ok(foreign.or_else(|| most_fields(forecast, self.own_probe.as_ref().filter(|_| may_delete_most)?)))
    }

    async fn joint_hold(&mut self) -> Result<Option<Finding>, ApiError> {
        for Joint { whole, ours, others } in &self.outlook.joint {
            let mut hold = self.foreign_fields(ours);
            if hold.is_none() && self.may_delete_most(whole) {
                let probed = self.probe(whole).await?;
                self.probe_was_denied = is_denied(&probed);
                // That may be another migration's doing, and would make every default count against us.
                let is_invalid = matches!(probed.1, Probe::Rejected(ApiError::Invalid(_)));
                hold = most_fields(whole, &probed).filter(|_| !is_invalid);
            }
            if let Some(hold) = hold {
                return Ok(Some(holds::together_with(hold, others)));
            }
        }
        Ok(None)
    }

    fn foreign_fields(&self, forecast: &Forecast) -> Option<Finding> {
        forecast.foreign_fields().filter(|_| !self.migration.definition.rules.accepts(Acceptable::DeletesForeignFields))
    }

    fn may_delete_most(&self, forecast: &Forecast) -> bool {
        !self.migration.definition.rules.accepts(Acceptable::DeletesMostFields)
            && forecast.most_fields(|_| true).is_some()
    }

    async fn probe(&self, forecast: &Forecast) -> Result<Probed, ApiError> {
        let (cluster, resource, metadata) =
            (&self.migration.engine.cluster, &self.kind.resource, &self.object.metadata);
        let values = self.migration.whole(self.kind, self.object).await?.values();
        let probe = match forecast.probe_removals(&values).as_slice() {
            [] => Probe::Accepted(values.clone()),
            removals => cluster.probe(resource, metadata, removals).await?,
        };
        Ok((values, probe))
    }

    /// What admission or conversion caused can end with no change to the object.
    pub fn needs_retry(&self, state: &State) -> bool {
        match state.finding().map(|hold| hold.reason) {
            Some(ObjectReason::StaleVersion | ObjectReason::ChangesObject) => true,
            Some(ObjectReason::DeletesMostFields) => self.probe_was_denied,
            _ => false,
        }
    }

    pub fn preview(&self, change: &Change, transfers: Vec<Transfer>) -> Preview {
        let (forecast, probed) = match &self.outlook.shown {
            Some(shown) => (shown, &self.shown_probe),
            None => (&self.outlook.own, &self.own_probe),
        };
        let kind = &self.kind.resource.model;
        let (mut effects, rejected) = match probed {
            Some((values, Probe::Accepted(probed))) => {
                (forecast.effects(kind, values, Some(probed)), forecast.leaves_null(kind, values))
            }
            Some((values, Probe::Rejected(why))) => (forecast.effects(kind, values, None), Some(why.to_string())),
            _ => (forecast.effects(kind, &self.object.values(), None), None),
        };
        let mut warnings = change.warnings(&transfers, &self.migration.definition.rules);
        if forecast.takes_more_than_it_applies(|path| probed.as_ref().is_none_or(|probed| really_goes(probed, path))) {
            warnings.push(Warning::takes_more_than_it_applies());
        }
        if let Some((_, Probe::Unchecked(why))) = probed {
            warnings.push(Warning::not_probed(why));
        }
        let is_probed = matches!(probed, Some((_, Probe::Accepted(_))));
        let starts_rollout =
            is_probed && effects.iter().any(|effect| !effect.is_harmless() && kind.rolls_out_on(&effect.path));
        // The operator remembers only what a status can show.
        let is_planned = self.migration.is_planned();
        if !is_planned {
            effects = effects.iter().filter(|effect| !effect.is_harmless()).map(Effect::without_values).collect();
        }
        Preview {
            transfers: if is_planned { transfers } else { Vec::new() },
            effects: (!forecast.is_missing(kind)).then_some(effects),
            gap: forecast.gap.clone(),
            spared: forecast.spared(),
            together_with: self.outlook.together_with.clone(),
            exposed: change.exposures(),
            rejected,
            starts_rollout,
            warnings,
            note: None,
        }
    }
}

fn is_denied((_, probe): &Probed) -> bool {
    matches!(probe, Probe::Rejected(ApiError::Denied(_)) | Probe::Unchecked(_))
}

fn most_fields(forecast: &Forecast, probed: &Probed) -> Option<Finding> {
    let hold = forecast.most_fields(|path| really_goes(probed, path))?;
    Some(match &probed.1 {
        Probe::Unchecked(why) => holds::with_defaults_counted(hold, why),
        _ => hold,
    })
}

/// Only a probe that was accepted can clear a field.
fn really_goes((values, probe): &Probed, path: &Path) -> bool {
    match probe {
        Probe::Accepted(probed) => path.value_in(values) != path.value_in(probed),
        Probe::Rejected(_) | Probe::Unchecked(_) => true,
    }
}
