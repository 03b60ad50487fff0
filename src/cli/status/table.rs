//! A migration's status for a person, by path.

use std::collections::{BTreeMap, BTreeSet};

use anstyle::Style;

use super::{Report, Row};
use crate::{
    api::Counts,
    cli::output::{BOLD, GREEN, Page, RED, YELLOW},
    common::text::{count, some_of},
    migration::{follow::Stage, forecast::EffectKind},
    object::ObjectKey,
    ssa::Path,
};

const MOST_PATHS: usize = 100;
const NAMES_PER_PATH: usize = 3;

pub fn render(name: &str, report: &Report<'_>) -> Page {
    let mut page = Page::default();
    let Counts { migrated, awaiting_apply, pruned, unexpected, .. } = report.summary;
    let deleted = report.objects.iter().filter(|row| row.state == Stage::Deleted).count();
    let counts =
        format!("{awaiting_apply} awaiting an apply, {pruned} pruned, {unexpected} unexpected, {deleted} deleted");
    page.line(BOLD, format!("Migration {name}: {} migrated; {counts}", count(migrated, "object")));
    let rows = &report.objects;
    section(
        &mut page,
        RED,
        "An apply took these, which the forecast had not named or a hold was to protect:",
        rows,
        |row| row.unexpected.iter().collect(),
    );
    section(&mut page, YELLOW, "The next apply, unless it sends them, removes:", rows, |row| {
        let effects = row.next_apply.into_iter().flatten().filter(|effect| effect.effect != EffectKind::Overwritten);
        effects.map(|effect| &effect.path).collect()
    });
    section(
        &mut page,
        YELLOW,
        "The next apply, unless it sends the same values, overwrites these, which others have set:",
        rows,
        |row| {
            let effects =
                row.next_apply.into_iter().flatten().filter(|effect| effect.effect == EffectKind::Overwritten);
            effects.map(|effect| &effect.path).collect()
        },
    );
    section(&mut page, Style::new(), "An apply has removed:", rows, |row| {
        row.pruned.difference(row.unexpected).collect()
    });
    page.gap();
    let (style, verdict) = if report.settled { (GREEN, "Settled") } else { (YELLOW, "Not settled") };
    page.line(style, format!("{verdict}. {}", report.message));
    page
}

fn section<'a>(
    page: &mut Page,
    style: Style,
    heading: &str,
    rows: &[Row<'a>],
    paths: impl Fn(&Row<'a>) -> Vec<&'a Path>,
) {
    let mut objects: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for row in rows {
        let key = ObjectKey::new(row.namespace.unwrap_or_default(), row.name);
        for path in paths(row).into_iter() {
            objects.entry((&row.id.kind, path)).or_default().insert(key.clone());
        }
    }
    if objects.is_empty() {
        return;
    }
    page.gap();
    page.line(style.bold(), heading);
    for ((kind, path), names) in objects.iter().take(MOST_PATHS) {
        page.line(style, format!("  - {path} from {kind} {}", some_of(names, NAMES_PER_PATH)));
    }
    if objects.len() > MOST_PATHS {
        page.line(style, format!("  ... and {}; -o json shows all", count(objects.len() - MOST_PATHS, "more path")));
    }
}
