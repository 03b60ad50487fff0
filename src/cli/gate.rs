//! `plan --fail-on`.

use super::{Exit, args::Danger, output, report::Outcome};
use crate::{
    forecast::NoForecast,
    ownership::Rules,
    plan::ReportedState,
    report::Row,
    text::{count, some_of},
};

/// Names the objects that fail on standard error.
pub fn check(outcomes: &[Outcome], dangers: &[Danger]) -> Exit {
    let mut exit = Exit::Done;
    for (Outcome { migration, rows, .. }, danger) in
        outcomes.iter().flat_map(|outcome| dangers.iter().map(move |danger| (outcome, danger)))
    {
        let failing: Vec<_> = rows.iter().filter(|row| danger.is_in(row, &migration.rules)).collect();
        if !failing.is_empty() {
            let names = some_of(failing.iter().map(|row| format!("{} {}", row.kind, row.key)), 5);
            output::note(&format!(
                "{}: --fail-on {danger} fails for {}: {names}",
                migration.name,
                count(failing.len(), "object")
            ));
            exit = Exit::NeedsAttention;
        }
    }
    exit
}

impl Danger {
    fn is_in(self, row: &Row, rules: &Rules) -> bool {
        let Some(preview) = row.preview.as_deref() else {
            // An operator would write a waiting object later, with a forecast that no one has seen.
            return self == Self::NoForecast && row.state.reported() == ReportedState::Waiting;
        };
        match self {
            _ if preview.gap == Some(NoForecast::NoCluster) => true,
            Self::Removal => preview.unapproved(rules).next().is_some(),
            Self::Rollout => preview.starts_rollout || preview.is_unprobed(),
            Self::Rejection => preview.rejected.is_some() || preview.is_unprobed(),
            Self::Conflict => !preview.conflicts.is_empty(),
            Self::NoForecast => preview.gap.is_some(),
        }
    }
}
