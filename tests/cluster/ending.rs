//! `status.unapproved`, `stopWhenSettled`, and `status` with no name.

use crate::harness::*;

#[test]
fn the_unapproved_paths_can_be_pasted_and_are_all_that_is_missing() {
    let cluster = Cluster::shared();
    let stale: Vec<_> = (0..510).map(|number| format!("a.b-{number:03}")).collect();
    let keys: Vec<_> = stale.iter().map(String::as_str).chain(["keep"]).collect();
    cluster.create_as("helm", &config_map("web", &keys));
    cluster.patch_as("kubectl-edit", &config_map("web", &[]), json!({"data": {"keep": "hunter2"}}));
    let next = config_map("web", &["keep"]);
    cluster.create_as("test", &object("v1", "ConfigMap", "next", json!({"data": {"a": next.to_string()}})));
    let _operator = cluster.operator("");
    let migration = cluster.declare(&config_maps(json!({
        "mode": "DryRun",
        "legacyManagers": [{"name": "helm"}, {"name": "kubectl-edit"}],
        "manifests": [{"configMap": {"namespace": cluster.namespace, "name": "next"}}],
        "accept": ["DeletesMostFields"],
    })));
    assert_eq!(migration.until("DryRunComplete")["unapproved"], Value::Null);
    let overwrites = migration.edit(json!({"allowOverwrites": []})).until("DryRunComplete")["unapproved"].take();
    assert_eq!(overwrites, json!({"overwrites": [".data.keep"]}));

    let previewed = migration.edit(json!({"allowRemovals": []})).until("DryRunComplete")["unapproved"].take();
    let held = migration.edit(json!({"mode": "Migrate"})).until("ObjectsHeld");

    assert_eq!(held["unapproved"], previewed);
    assert!(!held.to_string().contains("hunter2"));
    let mut removals = previewed["removals"].as_array().unwrap().clone();
    assert_eq!((removals.len(), &previewed["omitted"]), (500, &json!(10)));
    let rest = migration
        .edit(json!({"allowRemovals": removals, "allowOverwrites": previewed["overwrites"]}))
        .until("ObjectsHeld");
    removals.extend(rest["unapproved"]["removals"].as_array().unwrap().clone());
    let done = migration.edit(json!({"allowRemovals": removals})).until_migrated(1);
    assert_eq!(done["unapproved"], json!({"removals": [], "overwrites": []}));
    assert_eq!(cluster.apply_as("app", &next)["data"], next["data"]);
}

#[test]
fn a_finished_migration_leaves_the_next_hot_fix_alone_until_its_spec_changes() {
    let cluster = Cluster::shared();
    let web = config_map("web", &["a"]);
    let hot_fix = |key: &str| cluster.patch_as("kubectl-edit", &web, json!({"data": {key: "fixed"}}));
    cluster.apply_as("app", &web);
    hot_fix("first");
    let operator = cluster.operator("");
    let watches = |cluster: &Cluster| {
        let metrics = cluster.request_text("GET", "/metrics", None).unwrap();
        let is_ours = |line: &&str| {
            line.starts_with("apiserver_longrunning_requests") && line.contains(r#""configmaps",scope="namespace""#)
        };
        metrics
            .lines()
            .filter(is_ours)
            .map(|line| line.rsplit(' ').next().unwrap().parse::<u32>().unwrap())
            .sum::<u32>()
    };
    let migration =
        cluster.declare(&config_maps(json!({"legacyManagers": [{"name": "kubectl-edit"}], "stopWhenSettled": true})));
    migration.until_migrated(1);
    let while_running = watches(&cluster);

    assert_eq!(keys(&cluster.apply_as("app", &web)), ["a"]);
    let finished = migration.until("Finished");

    assert_eq!([&finished["ready"]["status"], &finished["conditions"][3]["status"]], ["True", "True"]);
    wait_until("its watch ends", || watches(&cluster) < while_running);
    let fixed = hot_fix("second");
    drop(operator);
    let operator = cluster.operator("");
    // Were it still a peer, this one would be held for giving the same entry to another.
    let other =
        config_maps(json!({"mode": "DryRun", "legacyManagers": [{"name": "kubectl-edit"}], "targetManager": null}));
    let previewed = cluster.declare_as("other", &other).until("DryRunComplete");
    assert_eq!([&previewed["summary"]["pending"], &previewed["summary"]["held"]], [1, 0]);
    assert_eq!((cluster.get(&web), migration.until("Finished")), (fixed, finished));
    assert_eq!(operator.metric("ssa_migrator_migration_condition", &["\"m\"", "Ready", "Finished"]), 1.0);
    cluster.cli("status m --exit-code").ok();
    cluster.migration("other").delete();

    migration.edit(json!({"accept": ["NewEdit"]})).until_counts(json!({"awaitingApply": 1}));
    assert_eq!(managers(&cluster.get(&web)), ["app/Apply"]);
}

#[test]
fn only_a_suggestion_that_takes_a_persons_field_stops_when_settled() {
    let cluster = Cluster::shared();
    cluster.edited_config_map("edited");
    cluster.create_as("helm", &config_map("plain", &["a"]));
    for (name, expected) in [("edited", json!(true)), ("plain", Value::Null)] {
        cluster.write_file("next.json", config_map(name, &["a"]).to_string());
        let suggested = cluster.cli_on_next("audit --to app --suggest -o json").json();
        assert_eq!(suggested["items"][0]["spec"]["stopWhenSettled"], expected, "{suggested}");
        assert!(suggested["items"][0].is_object());
    }
}

#[test]
fn status_with_no_name_lists_the_cluster_and_the_journal() {
    let cluster = Cluster::shared();
    assert_mentions(cluster.cli("status --exit-code").ok(), &["no migration"]);
    let web = cluster.stuck_config_map("web");
    cluster.cli_with_named("migrate", "by-command", &config_maps(json!({}))).ok();
    cluster.stuck_config_map("later");
    let declared = cluster.declare_as("declared", &config_maps(json!({"mode": "DryRun"})));

    let table = cluster.cli("status --exit-code").exits(3).stdout;

    let rows: Vec<_> = table.lines().skip(1).map(|line| Vec::from_iter(line.split_whitespace()).join(" ")).collect();
    assert_eq!(
        rows,
        ["by-command (journal only) 1 0 0 0 0 1 0 AwaitingApply", "declared DryRun 0 1 0 0 0 0 0 WorkRemains"]
    );
    declared.delete();
    cluster.apply_as("app", &web);
    let listed = cluster.cli("status -o json --exit-code").exits(0).json();
    assert_eq!((&listed["migrations"][0]["summary"]["pruned"], &listed["migrations"][1]), (&json!(1), &Value::Null));
}

#[test]
fn a_migration_waits_for_its_first_object_and_says_why_it_finished_with_nothing() {
    let cluster = Cluster::shared();
    let _operator = cluster.operator("");
    let migration = cluster.declare(&config_maps(json!({"stopWhenSettled": true})));
    migration.until("NothingToMigrate");

    cluster.create_as("odl", &config_map("web", &["a"]));

    assert_mentions(&migration.until("Finished")["ready"]["message"], &["odl", "stopWhenSettled"]);
}
