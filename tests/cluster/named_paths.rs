//! `legacyManagers[].paths` and `adoptUnowned`, and warnings about names that fit nothing.

use crate::harness::*;

fn of_old(paths: Value, extra: Value) -> Value {
    config_maps(with(json!({"legacyManagers": [{"name": "old", "paths": paths}]}), extra))
}

/// A ConfigMap whose keys `lost` and `stray` have no owner. Returns app's manifest.
fn with_unowned_keys(cluster: &Cluster, name: &str) -> Value {
    let manifest = config_map(name, &["keep"]);
    cluster.create_as("old", &config_map(name, &["keep", "lost", "stray"]));
    cluster.apply_as("app", &manifest);
    remove_entry(cluster, &manifest, "old");
    manifest
}

fn unowned(paths: Value) -> Value {
    config_maps(json!({"legacyManagers": null, "adoptUnowned": paths}))
}

#[test]
fn each_action_takes_only_its_paths_and_reverts() {
    let cluster = Cluster::shared();
    cluster.create_as("old", &config_map("web", &["adopted", "dropped", "released", "shared", "rest"]));
    let manifest = config_map("web", &["released", "shared"]);
    let before = cluster.apply_as("app", &manifest);
    let item = |action, key| json!({"name": "old", "action": action, "paths": [format!(".data.{key}")]});
    let items = [item("Adopt", "adopted"), item("Drop", "dropped"), item("Release", "released")];
    let spec = config_maps(json!({"legacyManagers": items}));

    assert_eq!(paths(&cluster.plan(&spec)["objects"][0], "Removed"), [".data.adopted"]);
    assert_mentions(cluster.cli_with("migrate", &spec).ok(), &["1 migrated", "1 retained"]);
    cluster.cli("revert m").ok();
    assert_eq!(entries(&cluster.get(&manifest)), entries(&before));
    cluster.cli_with("migrate", &spec).ok();

    let after = cluster.apply_as("app", &config_map("web", &[]));
    assert_eq!(keys(&after), ["dropped", "rest", "shared"]);
    cluster.apply_as("app", &with(manifest, json!({"data": {"dropped": "no conflict"}})));
}

#[test]
fn a_named_path_wins_over_keep_only_at_or_under_it() {
    let cluster = Cluster::shared();
    for (name, path, replicas) in [("above", ".spec", 5), ("at", ".spec.replicas", 1)] {
        let web = deployment(name);
        cluster.create_as("old", &with_replicas(web.clone(), 5));
        cluster.apply_as("app", &web);
        let targets = json!([{"group": "apps", "kind": "Deployment", "names": [name]}]);
        let spec = spec(&web, json!({"targets": targets, "legacyManagers": [{"name": "old", "paths": [path]}]}));
        cluster.cli_with("migrate", &spec).ok();
        assert_eq!(cluster.apply_as("app", &web)["spec"]["replicas"], replicas);
    }
}

#[test]
fn the_last_item_of_a_custom_kinds_list_can_be_taken() {
    let cluster = Cluster::shared();
    install_awkward_crd(&cluster);
    let manifest = widget(&cluster.group(), "v1", "w", json!({"scalar": "x"}));
    cluster.create_as("old", &with(manifest.clone(), json!({"spec": {"keyed": [{"name": "one"}], "map": {"a": "x"}}})));
    cluster.apply_as("app", &manifest);

    let legacy = json!([{"name": "old", "paths": [r#".spec.keyed[name="one"]"#]}]);
    cluster.cli_with("migrate", &spec(&manifest, json!({"legacyManagers": legacy}))).ok();

    assert_eq!(cluster.apply_as("app", &manifest)["spec"], json!({"scalar": "x", "defaulted": "x", "map": {"a": "x"}}));
}

#[test]
fn two_migrations_share_an_entry_unless_their_paths_overlap() {
    let cluster = Cluster::shared();
    cluster.create_as("old", &config_map("web", &["a", "b", "c", "one", "two"]));
    let [one, two] = ["one", "two"].map(|name| config_map("web", &[name]));
    cluster.apply_as("one", &one);
    cluster.apply_as("two", &two);
    let _operator = cluster.operator("");
    let give = |to: &str, paths| cluster.declare_as(to, &of_old(paths, json!({"targetManager": to, "mode": "DryRun"})));
    let [first, second] = [give("one", json!([".data.a", ".data.c"])), give("two", json!([".data.b", ".data.c"]))];
    first.until("DryRunComplete");
    let rival = of_old(json!([".data"]), json!({"targetManager": "two"}));
    cluster.write_file(
        "both.json",
        json!(
            [("x", of_old(json!([".data.a"]), json!({"targetManager": "one"}))), ("y", rival)]
                .map(|(name, spec)| cluster.scoped(manifest(name, &spec)))
        )
        .to_string(),
    );
    assert_eq!(cluster.cli("plan -f both.json -o json").exits(3).json()["objects"][0]["reason"], "AmbiguousTarget");

    second.edit(json!({"legacyManagers": [{"name": "old", "paths": [".data.b"]}], "mode": "Migrate"}));
    first.edit(json!({"mode": "Migrate"})).until_migrated(1);
    second.until_migrated(1);

    assert_eq!(keys(&cluster.apply_as("one", &one)), ["b", "one", "two"]);
    assert_eq!(keys(&cluster.apply_as("two", &two)), ["one", "two"]);
}

#[test]
fn a_live_writer_of_other_paths_is_no_comeback() {
    let cluster = Cluster::shared();
    let manifest = cluster.stuck_config_map("web");
    let operator = cluster.operator("");
    let migration = cluster.declare(&of_old(json!([".data.stale"]), json!({})));
    migration.until_migrated(1);

    for number in 0..5 {
        cluster.patch_as("old", &manifest, json!({"data": {format!("own{number}"): "x"}}));
    }
    cluster.stuck_config_map("later");

    assert_eq!(migration.until_migrated(2)["summary"]["retained"], 2);
    assert_eq!(operator.metric("ssa_migrator_comebacks_total", &[]), 0.0);
    assert_eq!(keys(&cluster.apply_as("app", &manifest)), ["keep", "own0", "own1", "own2", "own3", "own4"]);
}

#[test]
fn unowned_fields_are_forecast_adopted_and_reverted() {
    for preflight in [true, false] {
        let cluster = Cluster::shared();
        let manifest = with_unowned_keys(&cluster, "web");
        let spec = with(unowned(json!([".data.lost"])), json!({"preflight": preflight}));
        cluster.stuck_config_map("owned");
        let before = cluster.get(&manifest);

        assert_mentions(
            cluster.cli_with("plan", &spec).ok(),
            &["app adopts 1 field with no owner", "- .data.lost", "1 to migrate"],
        );
        cluster.cli_with("migrate", &spec).ok();
        cluster.cli("revert m").ok();
        assert_eq!(entries(&cluster.get(&manifest)), entries(&before));
        assert_eq!(keys(&cluster.apply_as("app", &manifest)), ["keep", "lost", "stray"]);
        cluster.cli_with("migrate", &spec).ok();

        assert_eq!(keys(&cluster.apply_as("app", &manifest)), ["keep", "stray"]);
        assert_mentions(cluster.cli("revert m").ok(), &["FieldsPruned", ".data.lost"]);
    }
}

#[test]
fn a_default_that_comes_back_is_adopted_only_once_even_after_a_restart() {
    let cluster = Cluster::shared();
    let web = deployment("web");
    let proxy = cluster.proxy();
    cluster.apply_as("app", &web);
    let spec = spec(&web, json!({"legacyManagers": null, "adoptUnowned": [".spec.strategy"]}));
    let operator = cluster.operator(&proxy.flag);
    let migration = cluster.declare(&spec);
    migration.until_migrated(1);

    assert!(!entries(&cluster.apply_as("app", &web)).to_string().contains("strategy"));
    cluster.apply_as("app", &deployment("second"));
    migration.until_migrated(2);
    drop(operator);
    assert_eq!(cluster.plan(&spec)["summary"]["pending"], 0);
    let _operator = cluster.operator(&proxy.flag);
    cluster.apply_as("app", &deployment("third"));

    migration.until_migrated(3);
    assert_eq!(proxy.writes(), 3);
}

#[test]
fn an_adoption_whose_answer_is_lost_is_counted_and_reverted() {
    let cluster = Cluster::shared();
    let manifest = with_unowned_keys(&cluster, "web");
    let proxy = cluster.proxy();
    proxy.inject(|seen| if seen.is_write() { Fault::CutAfterCommit } else { Fault::None });

    assert_mentions(
        cluster.cli_with(&format!("migrate {}", proxy.flag), &unowned(json!([".data"]))).ok(),
        &["1 migrated"],
    );
    cluster.cli("revert m").ok();

    assert_eq!(keys(&cluster.apply_as("app", &manifest)), ["keep", "lost", "stray"]);
}

#[test]
fn only_adopt_unowned_reads_objects_that_no_entry_points_to() {
    let cluster = Cluster::shared();
    cluster.apply_as("app", &config_map("clean", &["a"]));
    for (spec, reads) in [(of_old(json!([".data"]), json!({})), 0), (unowned(json!([".data"])), 1)] {
        let proxy = cluster.proxy();
        cluster.cli_with(&format!("migrate {}", proxy.flag), &spec).ok();
        assert_eq!(proxy.count(|seen| seen.url.contains("/configmaps/clean")), reads);
    }
}

#[test]
fn what_may_be_owned_after_all_is_not_adopted() {
    let cluster = Cluster::shared();
    let untracked = cluster.create_as("old", &config_map("untracked", &["a"]));
    cluster.patch_as("old", &untracked, json!({"metadata": {"managedFields": [{}]}}));
    cluster.assert_held(&untracked, &unowned(json!([".data"])), "ErasesTracking");

    let secret = object("v1", "Secret", "s", json!({"stringData": {"theirs": "x"}}));
    cluster.apply_as("other", &secret);
    cluster.apply_as("app", &with(secret.clone(), json!({"stringData": {"theirs": null, "ours": "x"}})));
    let spec_for = |like, path| spec(like, json!({"legacyManagers": null, "adoptUnowned": [path]}));
    assert_eq!(cluster.plan(&spec_for(&secret, ".data"))["objects"], json!([]));

    cluster.create_as("other", &autoscaler("autoscaling/v1", json!({"targetCPUUtilizationPercentage": 50})));
    let manifest = autoscaler("autoscaling/v2", json!({}));
    cluster.apply_as("app", &manifest);
    cluster.assert_held(&manifest, &spec_for(&manifest, ".spec.metrics"), "VersionMismatch");
}

#[test]
fn a_path_or_namespace_that_fits_nothing_is_warned_of_with_its_near_miss() {
    let cluster = Cluster::shared();
    let web = deployment("web");
    let pod = ".spec.template.spec";
    let slip = format!("{}x", cluster.namespace);
    let spec = spec(
        &web,
        json!({
            "targets": [{"kind": "ConfigMap"}, {"group": "apps", "kind": "Deployment"}], "namespaces": [cluster.namespace, slip],
            "keep": [".spec.replicas", ".data.any", format!("{pod}.toleration")],
            "legacyManagers": [{"name": "old", "paths": [format!("{pod}.containers.image"), format!("{pod}.containers[*].env")]}],
            "adoptUnowned": [format!("{pod}.nodeSelector.disk")],
        }),
    );
    let expected = [
        r#"did you mean "tolerations" for "toleration"?"#,
        "[name=...]",
        "owned as a whole",
        &format!("no namespace {slip} (did you mean {}?)", cluster.namespace),
    ];

    let plan = cluster.cli_with("plan -o json", &spec).exits(0);
    assert_eq!(plan.json()["warnings"].as_array().unwrap().len(), 4);
    assert_mentions(plan.stderr, &expected);
    assert_eq!(cluster.plan(&config_maps(json!({})))["warnings"], Value::Null);

    let _operator = cluster.operator("");
    let migration = cluster.declare(&spec);
    assert_mentions(migration.until("NothingToMigrate")["ready"]["message"].as_str().unwrap(), &expected);
    cluster.create_as("test", &namespace(&slip));
    migration.until_status(|status| !status["ready"]["message"].to_string().contains("no namespace"));
}

#[test]
fn a_finished_migration_is_told_from_a_misspelt_manager() {
    let cluster = Cluster::shared();
    cluster.stuck_config_map("web");
    let misspelt = config_maps(json!({"legacyManagers": [{"name": "odl"}]}));
    assert_mentions(cluster.cli_with("plan", &misspelt).ok(), &["No entry matches", r#"Did you mean "old"?"#]);

    cluster.cli_with("migrate", &config_maps(json!({}))).ok();

    for verb in ["plan", "migrate"] {
        let again = cluster.cli_with(verb, &config_maps(json!({}))).ok();
        assert!(
            again.contains("Nothing is left to do: it has migrated 1 object") && !again.contains("No entry"),
            "{again}"
        );
    }
}

#[test]
fn the_server_and_the_command_refuse_the_same_specs() {
    let cluster = Cluster::shared();
    for (extra, cause) in [
        (json!({"adoptUnowned": [".data"], "targetManager": null}), "needs a manager to give the fields to"),
        (json!({"legacyManagers": [{"name": "old", "paths": []}]}), "legacyManagers[0].paths"),
        (json!({"adoptUnowned": []}), "adoptUnowned"),
    ] {
        let spec = config_maps(extra);
        assert_mentions(cluster.try_create_as("test", &manifest("m", &spec)).unwrap_err().message, &[cause]);
        assert_mentions(cluster.cli_with("plan", &spec).exits(1).stderr, &[cause]);
    }
}
