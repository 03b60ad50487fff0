//! The apply of a manifest to an object that the migration does not write, or has written already.

use jiff::Timestamp;

use super::{Decision, Outcome, Planner, Preview, Recheck, State, Subject, Unmigrated, forecasts::sender, next_apply};
use crate::{
    common::check::Check,
    migration::{
        forecast::{Forecast, Sender},
        ownership::{Rewrite, holds},
    },
    probe::{Evidence, Need},
    ssa::{Entries, KindModel, Refusal},
};

pub struct Judgement {
    state: State,
    recheck: Recheck,
    /// The error is the result, where no request can add to it.
    apply: Result<Apply, Check>,
}

struct Apply {
    unchanged: Rewrite,
    sender: Sender,
    manifest_version: String,
}

impl Judgement {
    /// Whether an object needs one, if its entries alone lead to this decision. A held one is in the way as it is.
    pub fn is_due(planner: &Planner, kind: &KindModel, object: &Subject<'_>, decision: &Decision) -> bool {
        let has_cluster = kind.versions.is_some();
        has_cluster
            && !object.is_skipped()
            && planner.migration.manifest(kind, object).is_some()
            && !matches!(decision, Decision::Leave(State::Held(_), _))
    }

    pub(super) fn new(
        planner: &Planner,
        kind: &KindModel,
        object: &Subject<'_>,
        decision: Decision,
        now: Timestamp,
    ) -> Self {
        let (state, recheck) = state_after(decision);
        Self { state, recheck, apply: Apply::new(planner, kind, object, now) }
    }

    /// For an object whose manifest was found to apply on the way to its write.
    pub fn passed(decision: Decision) -> (Outcome, Recheck) {
        let (state, recheck) = state_after(decision);
        let preview = Preview { conflict: Check::Passed, ..without_apply(&Check::Passed) };
        (Outcome { state, preview: Some(preview.into()) }, recheck)
    }

    pub(super) fn decide(&self, kind: &KindModel, evidence: &Evidence) -> Result<Decision, Need> {
        let preview = match &self.apply {
            Ok(apply) => apply.preview(kind, evidence)?,
            Err(result) => without_apply(result),
        };
        let recheck = if preview.may_change_unseen { Recheck::Retry } else { self.recheck };
        let preview = Preview { note: preview.manifest_notice(), ..preview };
        Ok(Decision::Judged(Outcome { state: self.state.clone(), preview: Some(preview.into()) }, recheck))
    }
}

impl Apply {
    fn new(planner: &Planner, kind: &KindModel, object: &Subject<'_>, now: Timestamp) -> Result<Self, Check> {
        let migration = &planner.migration;
        let phrase = |message: &str| message.trim_end_matches('.').to_owned();
        migration.sent(kind, object).map_err(|hold| Check::Failed(phrase(&hold.message)))?;
        let entries = Entries::parse(&planner.entries_after_others(kind, object, now))
            .map_err(|entry| Check::NotMade(phrase(&holds::unreadable(&entry).message)))?;
        if let Some(entry) = entries.at_lost_version(kind) {
            return Err(Check::Failed(Refusal::lost_version(entry).to_string()));
        }
        let unchanged = Rewrite { before: entries.clone(), after: entries };
        let (Some(sender), Some(manifest)) =
            (sender(migration, kind, object, &unchanged), migration.manifest(kind, object))
        else {
            return Err(Check::NotMade("the server gives us no OpenAPI v3 schema for this kind".into()));
        };
        if sender.managers.is_empty() {
            return Err(Check::NotMade("no target has applied it, and spec.targetManager does not name one".into()));
        }
        Ok(Self { unchanged, sender, manifest_version: manifest.api_version.clone() })
    }

    fn preview(&self, kind: &KindModel, evidence: &Evidence) -> Result<Preview, Need> {
        let forecast = Forecast::new(&self.unchanged, kind, Some(&self.sender));
        next_apply::preview(kind, (&self.unchanged, &forecast), Some(&self.manifest_version), evidence)
    }
}

fn state_after(decision: Decision) -> (State, Recheck) {
    match decision {
        Decision::Leave(state, recheck) => (state, recheck),
        _ => (State::Judged, Recheck::Never),
    }
}

/// `rejection` is all that is known of the apply.
fn without_apply(rejection: &Check) -> Preview {
    let unknown = Check::NotMade(rejection.why_not_made().unwrap_or("its apply was not worked out").into());
    Preview {
        effects: Some(Vec::new()),
        unmigrated: Some(Unmigrated { rejected: rejection.failure().map(String::from), conflicts: Vec::new() }),
        rejection: rejection.clone(),
        conflict: unknown.clone(),
        rollout: unknown,
        ..Default::default()
    }
}
