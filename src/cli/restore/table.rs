//! A restore for a person. It shows paths, and no values.

use super::{Report, Row, Summary};
use crate::{
    cli::output::{BOLD, GREEN, Page, RED, YELLOW},
    common::text::count,
    migration::restore::NotRestored,
    object::ObjectKey,
    ssa::LAST_APPLIED,
    tools::RESTORE_MANAGER,
};

pub fn render(report: &Report) -> Page {
    let mut page = Page::default();
    for Row { id, namespace, name, restoration } in &report.objects {
        page.gap();
        page.line(BOLD, format!("{id} {}", ObjectKey::new(namespace.as_deref().unwrap_or_default(), name)));
        for path in restoration.restored.iter() {
            page.line(GREEN, format!("    + {path}"));
        }
        for path in &restoration.dependent_defaults {
            page.line(YELLOW, format!("    ~ {path}, a default that changes with it"));
        }
        for NotRestored { path, message, .. } in &restoration.not_restored {
            page.line(RED, format!("    ! {path} is not restored: {message}"));
        }
        for path in &restoration.overwritten {
            page.line(YELLOW, format!("    = {path} was overwritten by an apply, and is left so"));
        }
        if restoration.rolls_out {
            page.line(YELLOW, "    Warning: that changes the pod template, so pods will be replaced.");
        }
        if restoration.restored.contains(&LAST_APPLIED) {
            page.line(
                YELLOW,
                "    Warning: with that annotation, `kubectl apply --server-side` removes all that was restored.",
            );
        }
        if let Some(why) = restoration.unchecked.as_ref().filter(|_| !restoration.restored.is_empty()) {
            page.line(YELLOW, format!("    Warning: not tried as a dry run, since {why}."));
        }
    }
    let Summary { backed_up, restored, incomplete, overwritten } = report.summary;
    let (heading, verb) = if report.dry_run { ("Plan", "to restore") } else { ("Done", "restored") };
    page.gap();
    page.line(
        BOLD,
        format!(
            "{heading}: {restored} {verb}, {incomplete} incomplete, of {} with a backup.",
            count(backed_up, "object")
        ),
    );
    if overwritten > 0 {
        let objects = count(overwritten, "object");
        page.line(YELLOW, format!("An apply has overwritten values in {objects}; --overwritten puts those back that are still as it set them."));
    }
    if restored > 0 && !report.dry_run {
        page.plain(format!(
            "These values now belong to {RESTORE_MANAGER}, so applies leave them alone. An apply of another \
             value conflicts, or overwrites them if it is forced. Add them to your manifests."
        ));
    }
    page
}
