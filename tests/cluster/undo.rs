//! Putting ownership back.

use crate::harness::*;

#[test]
fn an_untouched_object_gets_its_entries_back_exactly_and_can_be_migrated_again() {
    let cluster = Cluster::shared();
    let manifest = cluster.stuck_config_map("web");
    let mut old_entries = entries(&cluster.get(&manifest)).clone();
    (old_entries[1]["time"], old_entries[1]["manager"]) = (json!("2021-03-04T05:06:07Z"), json!("old-tool"));
    let before = [cluster.patch_as("test", &manifest, json!({"metadata": {"managedFields": old_entries}}))];
    let _operator = cluster.operator("");
    let migration = cluster.declare(&config_maps(json!({"legacyManagers": [{"name": "old-tool"}]})));

    for _ in 0..2 {
        migration.edit(json!({"mode": "Migrate"})).until_migrated(1);
        assert_eq!(managers(&cluster.get(&manifest)), ["app/Apply"]);
        assert_eq!(migration.edit(json!({"mode": "Revert"})).until("Reverted")["summary"]["migrated"], 0);
        assert_eq!(ownership(&cluster.config_maps()), ownership(&before));
    }
    assert_eq!(keys(&cluster.apply_as("app", &manifest)), ["keep", "stale"]);
}

#[test]
fn the_command_refuses_while_the_migration_runs_and_works_after_it_is_deleted() {
    let cluster = Cluster::shared();
    cluster.stuck_config_maps(5);
    let before = cluster.config_maps();
    let _operator = cluster.operator("");
    let migration = cluster.declare(&config_maps(json!({})));
    migration.until_migrated(5);

    assert_mentions(cluster.cli("revert m").exits(1).stderr, &["would migrate the objects again"]);
    assert_mentions(cluster.cli("revert n").exits(1).stderr, &["no journal", "it has: m"]);
    assert_mentions(cluster.cli("revert m --dry-run").ok(), &["5 to revert"]);
    migration.delete();

    assert_mentions(cluster.cli("revert m").ok(), &["5 reverted"]);
    assert_eq!(ownership(&cluster.config_maps()), ownership(&before));
    assert_mentions(cluster.cli("revert m").ok(), &["0 reverted"]);
}

#[test]
fn later_writes_keep_their_claims_and_pruned_paths_are_named() {
    let cluster = Cluster::shared();
    let [taken, pruned, deleted, recreated] =
        ["taken", "pruned", "deleted", "recreated"].map(|name| cluster.stuck_config_map(name));
    let before = cluster.patch_as("old", &taken, json!({"data": {"also": "x"}}));
    cluster.cli_with("migrate", &config_maps(json!({}))).ok();
    cluster.patch_as("later", &taken, json!({"data": {"stale": "theirs", "new": "theirs"}}));
    cluster.apply_as("app", &pruned);
    cluster.delete(&deleted);
    cluster.delete(&recreated);
    let anew = cluster.apply_as("app", &recreated);

    let status = cluster.operate(&config_maps(json!({"mode": "Revert"})), "Reverted");

    assert_mentions(&status["ready"]["message"], &["2 objects reverted", "2 objects skipped"]);
    assert_mentions(&status["problems"][0], &["FieldsPruned", "/pruned", ".data.stale"]);
    let owned = |object: &Value, manager: &str| {
        entries(object).as_array().unwrap().iter().find(|entry| entry["manager"] == manager).unwrap()["fieldsV1"]["f:data"].clone()
    };
    let taken = cluster.get(&taken);
    assert_eq!(owned(&taken, "app"), owned(&before, "app"));
    assert_eq!(owned(&taken, "old"), json!({".": {}, "f:keep": {}, "f:also": {}}));
    assert_eq!(owned(&taken, "later"), json!({"f:stale": {}, "f:new": {}}));
    assert_eq!(owned(&cluster.get(&pruned), "old"), json!({".": {}, "f:keep": {}}));
    assert_eq!(cluster.get(&recreated), anew);
}

#[test]
fn an_object_migrated_twice_goes_back_to_its_first_state_and_counts_once() {
    let cluster = Cluster::shared();
    let manifest = cluster.stuck_config_map("web");
    let before = [cluster.patch_as("older", &manifest, json!({"data": {"more": "x"}}))];
    cluster.cli_with("migrate", &config_maps(json!({}))).ok();
    let second =
        cluster.cli_with("migrate -o json", &config_maps(json!({"legacyManagers": [{"name": "older"}]}))).json();
    assert_eq!((&second["summary"]["written"], &second["summary"]["migrated"]), (&json!(1), &json!(1)));

    cluster.cli("revert m").ok();

    assert_eq!(ownership(&cluster.config_maps()), ownership(&before));
}

#[test]
fn a_dry_run_names_lost_fields_also_where_nothing_is_left_to_give_back() {
    let cluster = Cluster::shared();
    let manifest = cluster.apply_as("app", &config_map("web", &["keep"]));
    cluster.patch_as("old", &manifest, json!({"data": {"stale": "x"}}));
    cluster.cli_with("migrate", &config_maps(json!({}))).ok();
    cluster.apply_as("app", &config_map("web", &["keep"]));

    for line in ["revert m --dry-run", "revert m"] {
        assert_mentions(cluster.cli(line).ok(), &["FieldsPruned", ".data.stale"]);
    }
}

#[test]
fn a_name_that_has_a_journal_already_says_that_a_revert_covers_that_too() {
    let cluster = Cluster::shared();
    cluster.stuck_config_map("first");
    cluster.cli_with("migrate", &config_maps(json!({}))).ok();
    cluster.stuck_config_map("second");

    let status = cluster.operate(&config_maps(json!({"mode": "DryRun"})), "DryRunComplete");
    assert_mentions(&status["ready"]["message"], &["also cover 1 object"]);
    assert_mentions(cluster.cli_with("migrate", &config_maps(json!({}))).ok(), &["also covers 1 object"]);
    assert_mentions(cluster.cli("revert m").ok(), &["2 reverted"]);
}

#[test]
fn reverting_a_relabel_never_puts_a_removed_version_back() {
    let cluster = Cluster::shared();
    let manifest = stuck_widget_at_removed_version(&cluster);
    cluster.cli_with("migrate", &spec(&manifest, json!({"staleVersions": "Relabel"}))).ok();

    assert_mentions(cluster.cli("revert m").ok(), &["Relabelled"]);

    assert_eq!(cluster.apply_as("app", &manifest)["spec"]["stale"], "x");
}

#[test]
fn a_finished_revert_leaves_a_later_migration_alone_when_the_crd_changes() {
    let cluster = Cluster::shared();
    cluster.install(&widget_crd(&cluster.group(), &[("v1", strings(&["keep", "stale"]))]));
    let manifest = widget(&cluster.group(), "v1", "w", json!({"keep": "x"}));
    cluster.create_as("old", &with(manifest.clone(), json!({"spec": {"stale": "x"}})));
    cluster.apply_as("app", &manifest);
    let proxy = cluster.proxy();
    let _operator = cluster.operator(&proxy.flag);
    let first = cluster.declare(&spec(&manifest, json!({})));
    first.until_migrated(1);
    first.edit(json!({"mode": "Revert"})).until("Reverted");
    let second = cluster.declare_as("second", &spec(&manifest, json!({})));
    second.until_migrated(1);

    let wider = strings(&["keep", "stale", "more"]);
    cluster.install(&widget_crd(&cluster.group(), &[("v1", wider.clone()), ("v2", wider)]));
    second.until_status(|status| status["targets"][0]["version"] == "v2");
    cluster.apply_as("app", &widget(&cluster.group(), "v2", "last", json!({})));
    second.until_count("scanned", 2);

    assert_eq!(proxy.writes(), 3);
}

#[test]
fn a_hold_in_a_revert_can_be_accepted() {
    let cluster = Cluster::shared();
    cluster.stuck_config_map("web");
    cluster.cli_with("migrate", &config_maps(json!({}))).ok();
    let _webhook =
        cluster.admission("Mutating", |_| Verdict::Patch(json!([{"op": "add", "path": "/data/stamp", "value": "x"}])));

    assert_mentions(cluster.cli("revert m").exits(3).stdout, &["ChangesObject", "--accept"]);
    assert_mentions(cluster.cli("revert m --accept ChangesObject").ok(), &["1 reverted"]);
}

#[test]
fn a_hold_in_a_revert_lifts_when_its_cause_goes() {
    let cluster = Cluster::shared();
    cluster.stuck_config_map("web");
    let before = cluster.config_maps();
    cluster.cli_with("migrate", &config_maps(json!({}))).ok();
    let _webhook =
        cluster.admission("Mutating", |_| Verdict::Patch(json!([{"op": "add", "path": "/data/stamp", "value": "x"}])));
    let _operator = cluster.operator("");
    let migration = cluster.declare(&config_maps(json!({"mode": "Revert"})));
    migration.until("ObjectsHeld");

    cluster.remove_admission("Mutating");

    migration.until("Reverted");
    assert_eq!(ownership(&cluster.config_maps()), ownership(&before));
}

/// Migrates each object in a run, and so in a record, of its own.
fn migrate_one_by_one(cluster: &Cluster, names: &[&str]) {
    for name in names {
        cluster.stuck_config_map(name);
        cluster.cli_with("migrate", &config_maps(json!({}))).ok();
    }
}

#[test]
fn with_some_records_deleted_it_reverts_the_rest_and_counts_what_it_cannot() {
    let cluster = Cluster::shared();
    migrate_one_by_one(&cluster, &["lost", "second", "third"]);
    cluster.delete(cluster.journal().iter().find(|record| unpack(record).contains("\"lost\"")).unwrap());

    let status = cluster.operate(&config_maps(json!({"mode": "Revert"})), "JournalUnavailable");

    assert_mentions(&status["ready"]["message"], &["1 object can't be reverted", "2 objects reverted"]);
    assert_eq!(cluster.config_maps().iter().map(|object| managers(object).len()).collect::<Vec<_>>(), [1, 2, 2]);
    assert_mentions(cluster.cli("revert m").exits(1).stderr, &["1 object can't be reverted"]);
}

#[test]
fn with_all_records_deleted_a_revert_is_not_ready_also_after_a_restart() {
    let cluster = Cluster::shared();
    cluster.stuck_config_maps(3);
    let operator = cluster.operator("");
    let migration = cluster.declare(&config_maps(json!({})));
    migration.until_migrated(3);
    drop(operator);
    for record in cluster.journal().iter() {
        cluster.delete(record);
    }

    for preflight in [true, false] {
        migration.edit(json!({"mode": "Revert", "preflight": preflight}));
        let _operator = cluster.operator("");
        let status = migration.until("JournalUnavailable");
        assert_mentions(&status["ready"]["message"], &["3 objects can't be reverted"]);
        assert_eq!(status["summary"]["migrated"], 3);
    }
}

#[test]
fn a_revert_is_not_done_until_the_journal_says_so_and_its_repeat_spares_a_later_migration() {
    let cluster = Cluster::shared();
    let manifest = cluster.stuck_config_map("web");
    cluster.cli_with("migrate", &config_maps(json!({}))).ok();
    let quota = cluster.fill_quota();
    let operator = cluster.operator("");
    let migration = cluster.declare(&config_maps(json!({"mode": "Revert"})));
    assert_mentions(
        &migration.until("JournalUnavailable")["ready"]["message"],
        &["ResourceQuota", "repeats the revert"],
    );
    assert_eq!(managers(&cluster.get(&manifest)), ["app/Apply", "old/Update"]);
    drop(operator);
    cluster.delete(&quota);
    wait_until("the later one runs", || cluster.cli_with_named("migrate", "later", &config_maps(json!({}))).code == 0);

    let _operator = cluster.operator("");
    migration.until("Reverted");

    assert_eq!(keys(&cluster.apply_as("app", &manifest)), ["keep"]);
}

#[test]
fn each_lost_key_is_named_also_where_its_whole_map_went() {
    let cluster = Cluster::shared();
    let manifest = cluster.stuck_config_map("web");
    cluster.patch_as("old", &manifest, json!({"metadata": {"annotations": {"a": "x", "b": "x"}}}));
    cluster.cli_with("migrate", &config_maps(json!({}))).ok();
    cluster.apply_as("app", &manifest);
    let lost = [".data.stale", ".metadata.annotations.a", ".metadata.annotations.b"];

    assert_mentions(cluster.cli("revert m --dry-run").ok(), &lost);
    for line in ["revert m --dry-run -o json", "revert m -o json"] {
        assert_eq!(cluster.cli(line).exits(0).json()["objects"][0]["fieldsPruned"], json!(lost));
    }
}

#[test]
fn a_revert_to_an_eleventh_update_entry_names_the_servers_cap() {
    let cluster = Cluster::shared();
    let manifest = cluster.stuck_config_map("web");
    cluster.cli_with("migrate", &config_maps(json!({}))).ok();
    for writer in (0..10).map(|number| format!("writer-{number}")) {
        cluster.patch_as(&writer, &manifest, json!({"data": {&writer: "x"}}));
    }

    assert_mentions(cluster.cli("revert m").exits(3).stdout, &["TooManyEntries", "at most ten"]);

    let make_room = config_maps(json!({"legacyManagers": [{"name": "writer-0"}], "targetManager": null}));
    cluster.cli_with_named("migrate", "room", &make_room).ok();
    cluster.cli("revert m").ok();
    assert!(keys(&cluster.apply_as("app", &manifest)).contains(&"stale"));
}
