//! An audit of manifests, for a person.

use std::{cmp::Reverse, collections::BTreeSet};

use crate::{
    audit::{Diagnosis, Fate, LeftBehind},
    cli::{
        output::{BOLD, DIM, Page, RED, VALUE_WIDTH, YELLOW},
        report::failures,
    },
    common::text::{count, some_of},
    engine::audit::{Diagnosed, ManifestAudit},
    probe::Change,
    ssa::NO_OWNER,
};

const OBJECTS_SHOWN: usize = 50;
const PATHS_SHOWN: usize = 20;

pub fn render(applies: &ManifestAudit, to: &str) -> Page {
    let mut page = Page::default();
    let has_losses = |one: &Diagnosis| one.changes.iter().any(Change::is_others_loss);
    let has_news = |one: &Diagnosis| {
        has_losses(one) || one.has_findings() || !one.leftovers.is_empty() || !one.unchecked.is_empty()
    };
    let mut shown: Vec<_> = applies.objects.iter().filter(|object| has_news(&object.diagnosis)).collect();
    shown.sort_by_key(|Diagnosed { diagnosis, .. }| {
        Reverse((
            diagnosis.not_cured.is_some(),
            diagnosis.rejected.is_some(),
            diagnosis.fails(),
            !diagnosis.leftovers.is_empty(),
        ))
    });
    let (shown, only_migrated): (Vec<_>, Vec<_>) = shown.into_iter().partition(|Diagnosed { diagnosis, .. }| {
        diagnosis.fails()
            || has_losses(diagnosis)
            || diagnosis.not_cured.is_some()
            || !diagnosis.leftovers.is_empty()
            || !diagnosis.unchecked.is_empty()
    });
    for object in shown.iter().take(OBJECTS_SHOWN) {
        render_one(&mut page, object);
    }
    page.gap();
    if shown.len() > OBJECTS_SHOWN {
        page.plain(format!("... and {}; -o json shows all.", count(shown.len() - OBJECTS_SHOWN, "more object")));
    }
    if !only_migrated.is_empty() {
        let names = some_of(only_migrated.iter().map(|object| format!("{} {}", object.id.kind, object.key())), 3);
        page.plain(format!("These apply now, but an old entry would be in the way of a later change: {names}."));
    }
    if let Some(note) = applies.absence() {
        page.plain(note);
    }
    for object in &applies.objects {
        if let Some(why) = object.diagnosis.skipped {
            page.line(DIM, format!("Skipped: {} {}, since {why}.", object.id, object.key()));
        }
    }
    for skipped in applies.skipped.iter() {
        page.line(DIM, format!("Not audited: {}: {}", skipped.name, skipped.reason));
    }

    let objects =
        |test: fn(&Diagnosis) -> bool| applies.objects.iter().filter(|object| test(&object.diagnosis)).count();
    page.gap();
    page.line(
        BOLD,
        format!(
            "Applies by {to} to {}: {} rejected, {} with conflicts, {} with leftovers.",
            count(applies.objects.len(), "object"),
            objects(|one| one.rejected.is_some()),
            objects(|one| !one.conflicts.is_empty()),
            objects(|one| !one.leftovers.is_empty()),
        ),
    );
    let takeovers: BTreeSet<_> = applies.objects.iter().filter_map(|object| object.diagnosis.takeover).collect();
    for tool in takeovers {
        let limit = if tool.needs_a_successful_apply() {
            " It does so only after a successful apply, so that never cures a rejected one."
        } else {
            ""
        };
        page.plain(format!("{tool}. That is counted in above, and has no backup and no undo.{limit}"));
    }
    match objects(|one| one.curable.is_some()) {
        0 => {}
        curable => page.plain(format!("--suggest writes migrations for {}.", count(curable, "object"))),
    }
    page
}

fn render_one(page: &mut Page, object @ Diagnosed { id, diagnosis, .. }: &Diagnosed) {
    page.gap();
    page.line(if diagnosis.fails() { RED } else { YELLOW }.bold(), format!("{id} {}", object.key()));
    for failure in failures(diagnosis.rejected.as_deref(), diagnosis.conflicts.iter(), 3) {
        page.plain(format!("    The apply {failure}."));
    }
    let losses: Vec<_> = diagnosis.changes.iter().filter(|change| change.is_others_loss()).collect();
    if !losses.is_empty() {
        page.plain(match (&diagnosis.rejected, diagnosis.conflicts.is_empty()) {
            (Some(_), _) => "    Once it passes, it removes or overwrites:",
            (None, false) => "    With force it removes or overwrites:",
            (None, true) => "    It removes or overwrites:",
        });
    }
    for change in losses.iter().take(PATHS_SHOWN) {
        page.line(RED, format!("      {}", change.line(VALUE_WIDTH)));
    }
    if losses.len() > PATHS_SHOWN {
        page.plain(format!("      ... and {} more; `ssa-migrator diff` shows all", losses.len() - PATHS_SHOWN));
    }
    for leftovers in diagnosis.leftovers.chunk_by(|a, b| a.fate == b.fate) {
        page.plain(match leftovers[0].fate {
            Fate::Clashes => "    It is rejected because these old fields stay:",
            Fate::Goes => "    It leaves these behind, until their predecessor is migrated:",
            Fate::Stays => {
                "    It leaves these behind. Unless a controller needs one, its command lets the next apply remove it:"
            }
            Fate::Kept => {
                "    It leaves these behind, and so does a migration, since removing them would do harm or be refused:"
            }
        });
        for leftover in leftovers.iter().take(PATHS_SHOWN) {
            page.plain(format!("      {}", describe(leftover)));
            if let Some(fix) = &leftover.fix {
                page.line(DIM, format!("        {fix}"));
            }
        }
        if leftovers.len() > PATHS_SHOWN {
            page.plain(format!("      ... and {} more; -o json shows all", leftovers.len() - PATHS_SHOWN));
        }
    }
    if let Some(why) = &diagnosis.not_cured {
        page.line(RED, format!("    No suggestion cures this: {why}."));
    }
    for what in diagnosis.unchecked.iter() {
        page.line(YELLOW, format!("    Not checked: {what}."));
    }
}

pub fn describe(LeftBehind { path, owners, .. }: &LeftBehind) -> String {
    format!("{path}, of {}", if owners.is_empty() { NO_OWNER.into() } else { some_of(owners, 4) })
}
