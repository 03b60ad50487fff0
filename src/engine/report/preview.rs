//! What the status of a DryRun says about the next apply.

use std::collections::BTreeSet;

use super::tally::Tally;
use crate::{
    common::text::{self, count, some_of},
    migration::{forecast::WarningKind, plan::Preview},
};

/// One sentence for each kind of effect or warning that any object has.
pub(super) fn sentences(tally: &Tally<'_>) -> Vec<String> {
    let objects = |test: fn(&Preview) -> bool| -> i64 {
        tally.previews.iter().filter(|(_, preview, _)| test(preview)).map(|(.., objects)| objects).sum()
    };
    let lose_fields = objects(Preview::removes_fields);
    let removals = match tally.removals.omitted() {
        0 => "The next apply would then remove fields from {}; see status.nextApply.".into(),
        more => format!(
            "The next apply would then remove fields from {{}}; see status.nextApply, and `ssa-migrator plan` for {}.",
            count(more, "more path")
        ),
    };
    let paths_of = |kind: WarningKind| {
        let warnings = tally.previews.iter().flat_map(|(_, preview, _)| &preview.warnings);
        let paths = warnings.filter(|warning| warning.kind == kind).flat_map(|warning| &warning.paths);
        let paths: BTreeSet<_> = paths.collect();
        some_of(paths.into_iter().map(|path| text::clip(&path.to_string(), 160)), 3)
    };
    let overwritable = format!(
        "In {{}} the next apply could then overwrite {} with its manifest's value, with no conflict.",
        paths_of(WarningKind::Overwritable)
    );
    let keep_ignored = format!(
        "In {{}} the target takes the legacy entry by itself, so neither spec.keep nor a revert protects {}.",
        paths_of(WarningKind::KeepIgnored)
    );
    let warnings = [
        (objects(Preview::cures_an_apply), "It would cure an apply that is now rejected or conflicts for {}."),
        (lose_fields, removals.as_str()),
        (objects(|preview| preview.lacks_backup), "From {} values would go with no backup; see spec.backup."),
        (tally.applies.failing, "The manifest would still be rejected or conflict for {}; see status.problems."),
        (
            objects(|preview| preview.warns_of(WarningKind::UnservedVersion)),
            "For {} the manifest's version is not served.",
        ),
        (
            objects(|preview| preview.warns_of(WarningKind::RemovesMoreThanItApplies)),
            "From {} more would go than the target applies; if it manages only a part, use action Release.",
        ),
        (objects(|preview| preview.warns_of(WarningKind::Overwritable)), &overwritable),
        (objects(|preview| preview.warns_of(WarningKind::KeepIgnored)), &keep_ignored),
        (
            objects(|preview| preview.warns_of(WarningKind::RevertIgnored)),
            "In {} the target takes legacy entries by itself, so a revert won't protect their fields.",
        ),
        (
            objects(|preview| preview.warns_of(WarningKind::Unchecked)),
            "For {} defaults, rejections and rollouts could not be checked; see `ssa-migrator plan`.",
        ),
        (objects(|preview| !preview.together_with.is_empty()), "For {} it assumes that other migrations go ahead too."),
        (
            objects(|preview| !preview.spared.is_empty()),
            "More would go from {} if another owner is migrated too before that apply; see `ssa-migrator plan`.",
        ),
        (
            objects(|preview| !preview.exposed.is_empty()),
            "It may take fields that lose their owner from {}; see `ssa-migrator plan`.",
        ),
        (objects(Preview::starts_rollout), "It would roll out new pods for {}."),
        (
            objects(|preview| preview.rejected().is_some() && preview.unmigrated.is_none()),
            "It would be rejected for {}, unless it sends more than it owns today.",
        ),
        (
            objects(|preview| preview.gap.is_some()),
            "There is no forecast for {}: no schema, or the target has not applied yet.",
        ),
    ];
    let present = warnings.into_iter().filter(|(objects, _)| *objects > 0);
    present.map(|(objects, sentence)| sentence.replacen("{}", &count(objects, "object"), 1)).collect()
}
