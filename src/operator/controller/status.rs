//! From progress to a status, by the kstatus rules.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

use crate::{
    api::{Counts, InvalidSpec, Reason, Status},
    engine::report::{Progress, Settlement},
};

const TYPES: [&str; 4] = ["Ready", "Reconciling", "Stalled", "Settled"];

/// Each condition's type, whether it holds, and its reason.
pub fn conditions_of(reason: Reason, settlement: &Settlement) -> impl Iterator<Item = (&'static str, bool, String)> {
    let kstatus = [reason.is_ready(), reason == Reason::Progressing, reason.is_stalled()]
        .map(|holds| (holds, reason.to_string()));
    let all = kstatus.into_iter().chain([(settlement.holds(), settlement.reason.to_string())]);
    TYPES.into_iter().zip(all).map(|(type_, (holds, reason))| (type_, holds, reason))
}

pub fn truth(holds: bool) -> &'static str {
    if holds { "True" } else { "False" }
}

impl Status {
    pub(super) fn of(progress: Progress, generation: i64, old: &Status) -> Self {
        let Progress { reason, message, settlement, summary, targets, problems, next_apply, .. } = progress;
        let conditions = conditions(reason, &message, &settlement, generation, old);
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
            conditions: conditions(
                Reason::InvalidSpec,
                &format!("{error}. Correct the spec."),
                &Settlement::invalid(),
                generation,
                old,
            ),
            targets,
            ..Default::default()
        }
    }

    /// Without the conditions that others have added.
    pub(super) fn own_part(mut self) -> Self {
        self.conditions.retain(|condition| TYPES.contains(&condition.type_.as_str()));
        self.conditions.sort_by_key(|condition| TYPES.iter().position(|own| *own == condition.type_));
        self
    }

    /// The reason that it gives for this generation.
    pub(super) fn reason_at(&self, generation: i64) -> Option<&str> {
        self.ready().filter(|_| self.observed_generation == Some(generation)).map(|ready| ready.reason.as_str())
    }

    /// Whether `old` differs only in having seen more or fewer objects that need nothing, and in saying so.
    pub(super) fn has_only_scanned_since(&self, old: &Self) -> bool {
        let the_rest = |status: &Self| {
            let mut status = status.clone();
            let counts = status.targets.iter_mut().map(|target| &mut target.counts).chain(&mut status.summary);
            for counts in counts {
                counts.scanned = 0;
            }
            for condition in status.conditions.iter_mut() {
                condition.message.clear();
            }
            status
        };
        !self.is_progressing() && self.targets != old.targets && the_rest(self) == the_rest(old)
    }

    pub(super) fn is_progressing(&self) -> bool {
        self.ready().is_some_and(|ready| ready.reason == Reason::Progressing.to_string())
    }

    pub(super) fn unexpected(&self) -> i64 {
        self.summary.map_or(0, |summary| summary.unexpected)
    }

    pub(super) fn ready(&self) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.type_ == "Ready")
    }
}

fn conditions(reason: Reason, message: &str, settlement: &Settlement, generation: i64, old: &Status) -> Vec<Condition> {
    // The server stores whole seconds, and a status must equal itself when it is read back.
    let now = Time(Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default());
    let condition = |(type_, holds, reason): (&str, bool, String)| {
        let unchanged = old.conditions.iter().find(|old| old.type_ == type_ && old.status == truth(holds));
        Condition {
            type_: type_.into(),
            status: truth(holds).into(),
            reason,
            message: match type_ {
                "Settled" => settlement.message.clone(),
                _ if holds || type_ == "Ready" => message.into(),
                _ => String::new(),
            },
            observed_generation: Some(generation),
            last_transition_time: unchanged.map_or_else(|| now.clone(), |old| old.last_transition_time.clone()),
        }
    };
    conditions_of(reason, settlement).map(condition).collect()
}
