//! The words of a status.

use serde_json::json;

use super::{Settlement, Tally, preview::sentences};
use crate::{
    api::BackupLevel,
    api::{Counts, SettledReason::*},
    common::check::Check,
    fixtures::{Story, config_map},
    migration::plan::Plan,
};

#[test]
fn a_dry_run_has_one_sentence_for_each_consequence() {
    let story = Story::created_by("old", config_map("keep stale")).applied_by("app", config_map("keep"));
    let removes = "The next apply would then remove fields from 2 objects; see status.nextApply.";
    let no_backup =
        "From 2 objects values could go with no backup, because of `backup: None`; set spec.backup to Values.";
    let cures = "It would cure an apply that is now rejected or conflicts for 2 objects.";
    let overwrites =
        "In 2 objects the next apply could then overwrite .data.stale with its manifest's value, with no conflict.";
    for (extra, manifest, expected) in [
        (json!({"backup": "None"}), None, &[removes, no_backup][..]),
        (json!({}), None, &[removes]),
        (json!({}), Some(config_map("keep stale")), &[]),
        (json!({}), Some(config_map("keep=2 stale")), &[cures]),
        (json!({"legacyManagers": [{"name": "old", "action": "Drop"}]}), None, &[overwrites]),
    ] {
        let plan = story.plan(&extra, manifest.as_ref());
        let preview = story.ask(|evidence| plan.preview(story.kind, evidence)).unwrap().outcome.preview.unwrap();

        assert_eq!(
            sentences(&Tally { previews: vec![(&preview, 2)], ..Default::default() }, BackupLevel::None),
            expected,
            "{extra}"
        );
    }
}

#[test]
fn a_migration_is_settled_only_with_nothing_left_and_every_check_made() {
    let none = Counts::default();
    let failed = Check::Failed("it conflicts".into());
    let unchecked = Check::NotMade("no dry run".into());
    for (counts, is_complete, applies, reason, words) in [
        (none, true, &Check::Passed, Settled, "so the migration can be deleted"),
        (Counts { pruned: 1, ..none }, true, &Check::Passed, Settled, "inherited fields from 1 object."),
        (none, false, &Check::Passed, WorkRemains, "Not every object has been seen."),
        (Counts { held: 1, waiting: 2, ..none }, true, &failed, WorkRemains, "2 waiting, 1 held. It conflicts."),
        (Counts { awaiting_apply: 3, ..none }, true, &Check::Passed, AwaitingApply, "is awaited for 3 objects"),
        (none, true, &failed, ApplyStillFails, "It conflicts."),
        (none, true, &unchecked, Unchecked, "No dry run."),
    ] {
        let settlement = Settlement::new(counts, is_complete, &Tally::default(), None, applies);

        assert_eq!(settlement.reason, reason, "{}", settlement.message);
        assert!(settlement.message.contains(words), "{}", settlement.message);
    }
}
