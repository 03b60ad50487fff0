//! One object's forecast, the probe that sharpens it, and the holds and preview that follow from both.

use serde_json::Value;

use super::{
    Migration, Preview,
    kind::Kind,
    state::{State, Turn},
};
use crate::{
    api::{Acceptable, ObjectReason},
    cluster::{ApiError, Probe},
    fieldset::Path,
    object::Object,
    rewrite::{Effect, Finding, Forecast, Transfer, WireEntry, holds},
};

/// One object under examination.
pub struct Case<'a> {
    migration: &'a Migration,
    kind: &'a Kind,
    object: &'a Object,
    forecast: Forecast,
    /// The object's values, and the server's answer.
    probed: Option<(Value, Probe)>,
}

impl<'a> Case<'a> {
    pub fn new(migration: &'a Migration, kind: &'a Kind, object: &'a Object, forecast: Forecast) -> Self {
        Self { migration, kind, object, forecast, probed: None }
    }

    pub async fn find_hold(&mut self, after: &[WireEntry]) -> Result<Option<Finding>, ApiError> {
        let rules = &self.migration.definition.rules;
        let foreign = self.forecast.foreign_fields().filter(|_| !rules.accepts(Acceptable::DeletesForeignFields));
        let may_delete_most = foreign.is_none()
            && !rules.accepts(Acceptable::DeletesMostFields)
            && self.forecast.most_fields(|_| true).is_some();
        if may_delete_most || (self.migration.previews() && self.forecast.removes_anything()) {
            self.probe().await?;
        }
        let really_goes = |path: &Path| match &self.probed {
            Some((values, Probe::Accepted(probed))) => path.value_in(values) != path.value_in(probed),
            _ => true,
        };
        match foreign.or_else(|| may_delete_most.then(|| self.forecast.most_fields(really_goes))?) {
            Some(hold) => Ok(Some(holds::together_with(hold, &self.forecast.together_with))),
            None => self.migration.preflight(self.kind, self.object, after).await,
        }
    }

    async fn probe(&mut self) -> Result<(), ApiError> {
        let (cluster, resource, metadata) =
            (&self.migration.engine.cluster, &self.kind.resource, &self.object.metadata);
        let values = self.migration.whole(self.kind, self.object).await?.values();
        let probe = match self.forecast.probe_removals(&values).as_slice() {
            [] => Probe::Accepted(values.clone()),
            removals => cluster.probe(resource, metadata, removals).await?,
        };
        self.probed = Some((values, probe));
        Ok(())
    }

    /// What admission or conversion caused can end with no change to the object.
    pub fn turn_for(&self, state: &State) -> Turn {
        let probe_was_denied = matches!(self.probed, Some((_, Probe::Rejected(ApiError::Denied(_)))));
        match state.finding().map(|hold| hold.reason) {
            Some(ObjectReason::StaleVersion | ObjectReason::ChangesObject) => Turn::Retry,
            Some(ObjectReason::DeletesMostFields) if probe_was_denied => Turn::Retry,
            _ => Turn::Idle,
        }
    }

    pub fn preview(&self, transfers: Vec<Transfer>) -> Preview {
        let kind = &self.kind.resource.model;
        let (mut effects, rejected) = match &self.probed {
            Some((values, Probe::Accepted(probed))) => {
                (self.forecast.effects(kind, values, Some(probed)), self.forecast.leaves_null(kind, values))
            }
            Some((values, Probe::Rejected(why))) => (self.forecast.effects(kind, values, None), Some(why.to_string())),
            None => (self.forecast.effects(kind, &self.object.values(), None), None),
        };
        let is_probed = matches!(self.probed, Some((_, Probe::Accepted(_))));
        let starts_rollout =
            is_probed && effects.iter().any(|effect| !effect.is_harmless() && kind.rolls_out_on(&effect.path));
        // The operator remembers only what a status can show.
        let is_planned = self.migration.is_planned();
        if !is_planned {
            effects = effects.iter().filter(|effect| !effect.is_harmless()).map(Effect::without_values).collect();
        }
        Preview {
            transfers: if is_planned { transfers } else { Vec::new() },
            effects: (!self.forecast.is_missing(kind)).then_some(effects),
            gap: self.forecast.gap.clone(),
            spared: self.forecast.spared(),
            together_with: self.forecast.together_with.clone(),
            rejected,
            starts_rollout,
            note: None,
        }
    }
}
