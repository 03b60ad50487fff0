//! The lines that end a report, and sum up all its migrations.

use std::collections::BTreeSet;

use super::{PassResult, Tense};
use crate::{
    api::{BackupLevel, Counts, Mode},
    cli::output::{BOLD, Page},
    common::text::count,
    migration::{
        forecast::WarningKind,
        plan::{Consequence, State},
    },
};

/// Each is followed by a count of objects.
const CONSEQUENCES: [(Consequence, &str); 9] = [
    (Consequence::CuresManifest, "It cures a failing apply for"),
    (Consequence::ManifestFails, "The apply would still fail for"),
    (Consequence::ManifestUnchecked, "The apply is not fully checked for"),
    (Consequence::RemovesFields, "The next apply removes fields from"),
    (Consequence::Overwrites, "The next apply overwrites others' values in"),
    (Consequence::Exposes, "Unowned fields may go from"),
    (Consequence::Warns(WarningKind::Overwritable), "It can overwrite values in"),
    (Consequence::Warns(WarningKind::KeepIgnored), "The target takes kept fields over by itself in"),
    (Consequence::NoForecast, "No forecast for"),
];

fn no_backup(outcomes: &[PassResult], objects: &str) -> String {
    let lacks_any = outcomes.iter().any(|outcome| outcome.migration.spec.backup == BackupLevel::None);
    let cure = if lacks_any {
        "that is because of `backup: None` or --no-backup"
    } else {
        "only ValuesAndSecrets, or `fix --backup-secrets`, keeps what could be a Secret's data"
    };
    format!("Values could go from {objects} with no backup; {cure}.")
}

pub fn summarise(page: &mut Page, outcomes: &[PassResult]) {
    let Counts { pending, waiting, retained, held, failed, .. } = outcomes.iter().map(|outcome| outcome.summary).sum();
    let reverts = outcomes.iter().all(|outcome| outcome.migration.spec.mode == Mode::Revert);
    let incomplete = outcomes.iter().any(|outcome| outcome.error.is_some());
    let rest = format!("{held} held, {failed} failed, {waiting} waiting, {retained} retained.");
    let written: i64 = outcomes.iter().map(|outcome| outcome.written).sum();
    let (verb, past) = if reverts { ("revert", "reverted") } else { ("migrate", "migrated") };
    let mut line = if outcomes.iter().all(|outcome| outcome.tense == Tense::Planned) {
        format!("{}: {pending} to {verb}, {rest}", if incomplete { "Incomplete plan" } else { "Plan" })
    } else {
        format!("{}: {written} {past}, {pending} pending, {rest}", if incomplete { "Incomplete" } else { "Done" })
    };
    // An object can be in the rows of several migrations.
    let objects = |consequence| {
        let previewed = outcomes
            .iter()
            .flat_map(|outcome| &outcome.rows)
            .filter(|row| row.state == State::Previewed || row.judgement().is_some());
        let rows = previewed.filter(|row| row.preview.as_deref().is_some_and(|preview| preview.has(consequence)));
        let objects: BTreeSet<_> = rows.map(|row| (&row.api_version, &row.kind, &row.key)).collect();
        (!objects.is_empty()).then(|| count(objects.len(), "object"))
    };
    for (consequence, words) in CONSEQUENCES {
        if let Some(objects) = objects(consequence) {
            line += &format!(" {words} {objects}.");
        }
    }
    page.line(BOLD, line);
    if let Some(objects) = objects(Consequence::LacksBackup) {
        page.plain(no_backup(outcomes, &objects));
    }
    for PassResult { migration, summary, written, .. } in outcomes.iter().filter(|outcome| outcome.tense == Tense::Done)
    {
        if summary.awaiting_apply > 0 {
            let objects = count(summary.awaiting_apply, "object");
            page.plain(format!(
                "The next apply is awaited for {objects}; `ssa-migrator status {}` follows that.",
                migration.name
            ));
        }
        if migration.spec.mode == Mode::Migrate && *written > 0 && summary.migrated > *written {
            let earlier = count(summary.migrated - written, "object");
            page.plain(format!("A revert of {} also covers {earlier} from earlier runs of that name.", migration.name));
        }
    }
}
