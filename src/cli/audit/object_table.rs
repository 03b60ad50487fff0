//! The audit of one object, for a person.

use super::object::{PrunedRow, Report};
use crate::{
    audit::{Explanation, ObjectNote},
    cli::output::{BOLD, DIM, GREEN, Page, VALUE_WIDTH, YELLOW},
    common::text::{clip, count, some_of},
    object::ObjectKey,
    ssa::{NO_OWNER, Path},
};

/// Of one finding or note, unless all is asked for.
const PATHS_SHOWN: usize = 10;

pub(super) fn render(report: &Report<'_>, shows_all: bool) -> Page {
    let Report { explanation, migrations, pruned, fixes, .. } = report;
    let mut page = Page::default();
    verdict(&mut page, report);

    let list = |page: &mut Page, paths: Vec<&Path>| {
        let shown = if shows_all { paths.len() } else { PATHS_SHOWN };
        for path in paths.iter().take(shown) {
            page.plain(format!("    {path}"));
        }
        if paths.len() > shown {
            page.plain(format!("    ... and {}", count(paths.len() - shown, "more path")));
        }
    };
    for finding in &explanation.findings {
        page.gap();
        page.line(YELLOW.bold(), &finding.message);
        list(&mut page, finding.paths.iter().collect());
    }
    if !fixes.is_empty() {
        page.gap();
        page.line(BOLD, "Unless a controller needs the field, its command lets the next apply remove or overwrite it:");
        for (path, fix) in explanation.fixable.keys().zip(fixes) {
            page.plain(format!("    {fix}"));
            if let Some(value) = explanation.values.get(path) {
                page.line(DIM, format!("        It is now {}", clip(&value.to_string(), VALUE_WIDTH)));
            }
        }
        page.plain(
            "To keep a value, put it into the manifest. With --path and --suggest, audit writes a fix as a migration.",
        );
    }
    for ObjectNote { note, paths } in &explanation.notes {
        page.gap();
        page.plain(format!("Note: {}. {}", note.subject(), note.advice()));
        list(&mut page, paths.iter().collect());
    }
    for PrunedRow { migration, paths, restore } in pruned {
        page.gap();
        page.line(YELLOW.bold(), format!("After migration {migration}, an apply has removed these:"));
        for path in paths {
            page.plain(format!("    {path}"));
        }
        page.plain(match restore {
            Some(restore) => format!("To put them back from its backup: {restore}"),
            None => "That migration has no backup.".into(),
        });
    }

    page.gap();
    if !migrations.is_empty() {
        page.plain(format!("Migrations that have written it: {}.", some_of(*migrations, usize::MAX)));
    }
    for what in &explanation.unchecked {
        page.line(DIM, format!("Not checked: {what}."));
    }
    page.gap();
    if shows_all {
        fields(&mut page, explanation);
    } else {
        page.line(DIM, "--verbose shows every field with its owners.");
    }
    page
}

fn verdict(page: &mut Page, Report { kind, namespace, name, explanation, fixes, .. }: &Report<'_>) {
    let object = format!("{kind} {}", ObjectKey::new(namespace.unwrap_or_default(), name));
    match (explanation.findings.len(), explanation.unchecked.is_empty()) {
        (0, true) => page.line(GREEN.bold(), format!("{object}: no old entry is in an applier's way.")),
        (0, false) => page.line(YELLOW.bold(), format!("{object}: no finding, but not everything could be checked.")),
        (findings, _) => page.line(YELLOW.bold(), format!("{object}: {}.", count(findings, "finding"))),
    }
    let fix = if fixes.is_empty() { "" } else { "For a field that won't go or change, run its command below. " };
    page.plain(format!("Next: {fix}For an apply that fails, give its --manifests and --to."));
}

fn fields(page: &mut Page, explanation: &Explanation) {
    let mut rows = vec![["FIELD", "OWNERS"].map(String::from)];
    for field in &explanation.fields {
        let mut remarks = vec![if field.owners.is_empty() { NO_OWNER.into() } else { field.owners.join(", ") }];
        remarks
            .extend(field.inherited_through.as_ref().map(|migration| format!("only inherited, through {migration}")));
        remarks.extend(field.is_default.then(|| "a default".into()));
        rows.push([field.path.to_string(), remarks.join("; ")]);
    }
    page.table(&rows);
}
