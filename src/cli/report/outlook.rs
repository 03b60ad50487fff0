//! What `migrate` ends with: what the next apply will remove or overwrite, and in which namespaces.

use serde::Serialize;

use super::{PassResult, Tense};
use crate::{
    api::{BackupLevel, Mode},
    cli::output::{BOLD, Page, RED, YELLOW},
    common::text::{count, some_of},
    engine::report::Objects,
    migration::forecast::{Effect, EffectKind},
    ssa::Path,
};

const MOST_PATHS: usize = 20;
const NAMESPACES_PER_PATH: usize = 6;

/// As JSON it is a public format.
#[derive(Serialize)]
pub struct Loss<'a> {
    migration: &'a str,
    kind: &'a str,
    path: &'a Path,
    effect: EffectKind,
    objects: i64,
    namespaces: Vec<&'a String>,
}

impl PassResult {
    fn has_migrated(&self) -> bool {
        self.tense == Tense::Done && self.migration.spec.mode == Mode::Migrate
    }

    /// The commonest first.
    pub(super) fn losses(&self) -> Vec<Loss<'_>> {
        let mut losses = Vec::new();
        for ((kind, Effect { effect, path, .. }), objects) in
            self.outlook.forecast.iter().chain(&self.outlook.overwritable)
        {
            let migration = &self.migration.name;
            let namespaces = objects.namespaces.iter().collect();
            losses.push(Loss { migration, kind, path, effect: *effect, objects: objects.count, namespaces });
        }
        losses.retain(|_| self.has_migrated());
        losses.sort_by_key(|loss| -loss.objects);
        losses
    }
}

fn place<'a>(namespaces: impl ExactSizeIterator<Item = &'a String>) -> String {
    match namespaces.len() {
        0 => String::new(),
        1 => format!(" in namespace {}", some_of(namespaces, 1)),
        _ => format!(" in namespaces {}", some_of(namespaces, NAMESPACES_PER_PATH)),
    }
}

pub fn render(page: &mut Page, outcomes: &[PassResult]) {
    for outcome in outcomes.iter().filter(|outcome| outcome.has_migrated()) {
        let name = &outcome.migration.name;
        let losses = outcome.losses();
        let Objects { count: blind, namespaces } = &outcome.outlook.no_forecast;
        if outcome.summary.held > 0 {
            page.gap();
            let held = count(outcome.summary.held, "object");
            page.line(
                RED,
                format!("{name} holds {held}. Resolve that before the next apply: a hold stops only our write."),
            );
        }
        if losses.is_empty() && *blind == 0 {
            continue;
        }
        page.gap();
        let unless = if outcome.migration.manifests.is_some() { "" } else { ", unless it sends the same values," };
        page.line(BOLD, format!("After {name}, the next apply{unless} removes or overwrites:"));
        for Loss { kind, path, effect, objects, namespaces, .. } in losses.iter().take(MOST_PATHS) {
            let sign = if *effect == EffectKind::Overwritten { '!' } else { '-' };
            let objects = count(*objects, &format!("{kind} object"));
            page.line(RED, format!("    {sign} {path} of {objects}{}", place(namespaces.iter().copied())));
        }
        if losses.len() > MOST_PATHS {
            page.line(RED, format!("    ... and {}; -o json shows all", count(losses.len() - MOST_PATHS, "more path")));
        }
        if *blind > 0 {
            let objects = count(*blind, "object");
            page.line(
                YELLOW,
                format!("    ? any inherited field of {objects}{}, with no forecast", place(namespaces.iter())),
            );
        }
        if outcome.migration.spec.backup == BackupLevel::None {
            page.line(RED, "They have no backup, because of `backup: None` or --no-backup.");
        } else {
            page.plain(format!(
                "Afterwards, `ssa-migrator restore {name} --dry-run` shows what its backup can put back."
            ));
        }
    }
}
