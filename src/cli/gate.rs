//! `plan --fail-on`. Only a check that was made can pass.

use std::collections::BTreeMap;

use super::{
    Exit,
    args::Danger,
    output,
    report::{PassResult, ReadFrom},
};
use crate::{
    common::{
        check::Check,
        text::{count, some_of},
    },
    engine::report::Row,
    migration::{
        ownership::Rules,
        plan::{ReportedState, State},
    },
};

/// Says on standard error what fails, and what could not be checked.
pub fn check(outcomes: &[PassResult], dangers: &[Danger]) -> Exit {
    let mut complaints = Vec::new();
    for outcome in outcomes {
        for danger in dangers {
            let prefix = format!("{}: --fail-on {danger} fails", outcome.migration.name);
            complaints.extend(danger.complaints(outcome).into_iter().map(|rest| format!("{prefix}{rest}")));
        }
    }
    // Of several migrations, some may well have no objects.
    let is_empty = outcomes.iter().all(|outcome| outcome.summary.scanned == 0);
    if !dangers.is_empty() && complaints.is_empty() && is_empty {
        complaints.push("--fail-on fails: nothing was checked, since no object is in scope".into());
    }
    for complaint in complaints.iter() {
        output::note(complaint);
    }
    if complaints.is_empty() { Exit::Done } else { Exit::NeedsAttention }
}

impl Danger {
    /// Each completes "fails".
    fn complaints(self, outcome: &PassResult) -> Vec<String> {
        let doubt = self.doubt(outcome);
        let mut by_doubt = BTreeMap::<_, Vec<_>>::new();
        for row in &outcome.rows {
            let doubt = match self.check_object(row, &outcome.migration.rules) {
                Check::Passed => continue,
                Check::NotMade(_) if doubt.is_some() => continue,
                Check::NotMade(why) => format!(", which could not be checked ({why})"),
                Check::Failed(_) => String::new(),
            };
            by_doubt.entry(doubt).or_default().push(format!("{} {}", row.kind, row.key));
        }
        let mut complaints = Vec::new();
        for (doubt, names) in by_doubt {
            complaints.push(format!(" for {}{doubt}: {}", count(names.len(), "object"), some_of(names, 5)));
        }
        complaints.extend(doubt.map(|why| format!(": {why}")));
        complaints
    }

    /// What keeps this check from being made for a migration as a whole.
    fn doubt(self, outcome: &PassResult) -> Option<String> {
        let has_manifests = outcome.migration.manifests.is_some();
        let would_write = outcome.rows.iter().any(|row| row.state == State::Previewed);
        match (&outcome.source, &outcome.nothing_checked) {
            (_, Some(nothing)) => Some(nothing.clone()),
            (ReadFrom::Dump, _) => Some("nothing was checked, since that needs a cluster".into()),
            _ if self == Self::Overwrite && !has_manifests => {
                Some("nothing was checked, since only manifests show overwrites; give --manifests".into())
            }
            _ if self == Self::Conflict && !has_manifests => {
                Some("nothing was checked, since only manifests show conflicts; give --manifests".into())
            }
            (ReadFrom::Cluster { unread_migrations: Some(why), .. }, _) if would_write && self != Self::Conflict => {
                Some(format!("what goes together with the cluster's migrations was not checked, since {why}"))
            }
            // A manifest tells what is sent, whatever the target has inherited.
            (ReadFrom::Cluster { unread_journals: Some(why), .. }, _) if would_write && !has_manifests => {
                Some(format!("what the target has inherited earlier was not checked, since {why}"))
            }
            _ => None,
        }
    }

    fn check_object(self, row: &Row, rules: &Rules) -> Check {
        // An operator would write a waiting object later, with a forecast that no one has seen.
        if self == Self::NoForecast && row.state.reported() == ReportedState::Waiting {
            return Check::Failed("it waits".into());
        }
        // Nothing is written to an object with no preview. If it is held, failed or not reached, that gives the exit status.
        let Some(preview) = row.preview.as_deref() else { return Check::Passed };
        let gap = preview.gap.as_ref().map(ToString::to_string);
        match self {
            Self::Removal => Check::of(preview.unapproved_removals(rules).next().map(ToString::to_string)).unless(gap),
            Self::Overwrite => Check::of(preview.unapproved_overwrites(rules).next().map(ToString::to_string))
                .unless(preview.doubt_on_changes()),
            Self::Rollout => preview.rollout.clone().unless(gap),
            Self::Rejection => preview.rejection.clone().unless(gap),
            Self::Conflict => preview.conflict.clone(),
            Self::NoForecast => Check::of(gap),
        }
    }
}
