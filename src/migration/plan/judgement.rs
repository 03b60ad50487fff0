//! The apply of a manifest to an object that the migration does not write, or has written already.

use jiff::Timestamp;

use super::{
    Decision, Detail, Outcome, Planner, Preview, Recheck, State, Subject, Unmigrated, forecasts::sender, next_apply,
};
use crate::{
    common::check::Check,
    migration::{
        follow::Awaited,
        forecast::{Effect, Forecast, Sender},
        ownership::{Rewrite, holds},
    },
    probe::{Evidence, Need},
    ssa::{Entries, KindModel, Refusal},
    tools::Exception,
};

pub struct Judgement {
    state: State,
    recheck: Recheck,
    detail: Detail,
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
        Self { state, recheck, detail: planner.detail, apply: Apply::new(planner, kind, object, now) }
    }

    /// For an object whose manifest was found to apply on the way to its write. The journal has what that loses.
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
        let awaited = self.apply.as_ref().ok().and_then(|apply| apply.awaited(&preview));
        let preview = self.detail.trim(Preview { note: preview.manifest_notice(), awaited, ..preview });
        Ok(Decision::Judged(Outcome { state: self.state.clone(), preview: Some(preview.into()) }, recheck))
    }
}

impl Apply {
    fn new(planner: &Planner, kind: &KindModel, object: &Subject<'_>, now: Timestamp) -> Result<Self, Check> {
        let migration = &planner.migration;
        let phrase = |message: &str| message.trim_end_matches('.').to_owned();
        if let Some(Exception::Unforeseeable(why)) = migration.exception(kind, object) {
            return Err(Check::NotMade(why.into()));
        }
        migration.request(kind, object).map_err(|hold| Check::Failed(phrase(&hold.message)))?;
        let entries = Entries::parse(&planner.entries_after_others(kind, object, now))
            .map_err(|entry| Check::NotMade(phrase(&holds::unreadable(&entry).message)))?;
        if let Some(entry) = entries.at_lost_version(kind) {
            return Err(Check::Failed(Refusal::lost_version(entry).to_string()));
        }
        let unchanged = Rewrite { before: entries.clone(), after: entries };
        let (Some(sender), Some(manifest)) =
            (sender(planner, kind, object, &unchanged), migration.manifest(kind, object))
        else {
            return Err(Check::NotMade("the server gives us no OpenAPI v3 schema for this kind".into()));
        };
        if sender.managers.is_empty() {
            return Err(Check::NotMade("no target has applied it, and spec.targetManager does not name one".into()));
        }
        Ok(Self { unchanged, sender, manifest_version: manifest.api_version.clone() })
    }

    /// `None` unless the apply is known to succeed.
    fn awaited(&self, preview: &Preview) -> Option<Awaited> {
        let changes = preview.changes.as_ref().filter(|_| preview.manifest_check() == Some(Check::Passed))?;
        let to_go: Vec<_> = changes.iter().flat_map(Effect::of).collect();
        let managers = self.sender.managers.keys().take(1).filter(|_| !to_go.is_empty()).cloned().collect();
        Some(Awaited { managers, to_go, ..Awaited::default() })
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
        unmigrated: Some(Unmigrated { rejected: rejection.failure().map(String::from), ..Default::default() }),
        rejection: rejection.clone(),
        conflict: unknown.clone(),
        rollout: unknown,
        ..Default::default()
    }
}
