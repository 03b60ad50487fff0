//! From progress to a status, by the kstatus rules.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

use crate::{
    api::{Counts, InvalidSpec, Reason, Status},
    report::Progress,
};

const TYPES: [&str; 3] = ["Ready", "Reconciling", "Stalled"];

/// Each condition's type, and whether it holds.
pub fn conditions_of(reason: Reason) -> impl Iterator<Item = (&'static str, bool)> {
    TYPES.into_iter().zip([reason.is_ready(), reason == Reason::Progressing, reason.is_stalled()])
}

pub fn truth(holds: bool) -> &'static str {
    if holds { "True" } else { "False" }
}

impl Status {
    pub(super) fn of(progress: Progress, generation: i64, old: &Status) -> Self {
        let Progress { reason, message, summary, targets, problems, next_apply, .. } = progress;
        let conditions = conditions(reason, &message, generation, old);
        Self {
            observed_generation: Some(generation),
            summary: Some(summary),
            targets,
            problems,
            next_apply,
            conditions,
        }
    }

    /// Keeps the count of migrated objects, which with no journal is stored nowhere else.
    pub(super) fn invalid(error: &InvalidSpec, generation: i64, old: &Status) -> Self {
        let mut targets = old.targets.clone();
        for target in &mut targets {
            target.counts = Counts { migrated: target.counts.migrated, ..Default::default() };
        }
        Self {
            observed_generation: Some(generation),
            summary: Some(targets.iter().map(|target| target.counts).sum()),
            conditions: conditions(Reason::InvalidSpec, &format!("{error}. Correct the spec."), generation, old),
            targets,
            ..Default::default()
        }
    }

    /// Without the conditions that others have added.
    pub(super) fn own_part(mut self) -> Self {
        self.conditions.retain(|condition| TYPES.contains(&condition.type_.as_str()));
        self.conditions.sort_by(|a, b| a.type_.cmp(&b.type_));
        self
    }

    /// The reason that it gives for this generation.
    pub(super) fn reason_at(&self, generation: i64) -> Option<&str> {
        self.ready().filter(|_| self.observed_generation == Some(generation)).map(|ready| ready.reason.as_str())
    }

    pub(super) fn ready(&self) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.type_ == "Ready")
    }
}

fn conditions(reason: Reason, message: &str, generation: i64, old: &Status) -> Vec<Condition> {
    // The server stores whole seconds, and a status must equal itself when it is read back.
    let now = Time(Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default());
    let condition = |(type_, holds): (&str, bool)| {
        let unchanged = old.conditions.iter().find(|old| old.type_ == type_ && old.status == truth(holds));
        Condition {
            type_: type_.into(),
            status: truth(holds).into(),
            reason: reason.to_string(),
            message: if holds || type_ == "Ready" { message.into() } else { String::new() },
            observed_generation: Some(generation),
            last_transition_time: unchanged.map_or_else(|| now.clone(), |old| old.last_transition_time.clone()),
        }
    };
    conditions_of(reason).map(condition).collect()
}
