//! After the write: each object is followed to the target's next apply, and later forecasts know what was inherited.

use crate::harness::*;

fn status(cluster: &Cluster) -> Value {
    cluster.cli("status m -o json").exits(0).json()
}

fn states(status: &Value) -> Vec<&str> {
    status["objects"].as_array().unwrap().iter().map(|object| object["state"].as_str().unwrap()).collect()
}

#[test]
fn the_operator_and_the_command_follow_each_object_with_no_request_but_the_status() {
    let cluster = Cluster::shared();
    let names = ["a-pruned", "b-unexpected", "c-deleted", "d-edited", "e-sent", "f-awaiting"];
    let [pruned, _, deleted, edited, _, awaiting] = names.map(|name| cluster.stuck_config_map(name));
    backdate(&cluster, &edited);
    let proxy = cluster.proxy();
    let operator = cluster.operator(&proxy.flag);
    let migration = cluster.declare(&config_maps(json!({})));
    let first = migration.until_migrated(6);
    assert_eq!(
        (&first["summary"]["awaitingApply"], &first["conditions"][3]["reason"]),
        (&json!(6), &json!("AwaitingApply"))
    );
    let so_far = proxy.requests().len();

    cluster.apply_as("app", &pruned);
    cluster.apply_as("app", &config_map(names[1], &["new"]));
    cluster.delete(&deleted);
    cluster.patch_as("editor", &edited, json!({"data": {"stale": null}}));
    cluster.apply_as("app", &with(config_map(names[4], &["keep"]), json!({"data": {"stale": "now wanted"}})));

    // The last apply may fall into the second of the one before, and then leaves no trace.
    let is_seen = status(&cluster)["objects"][4]["state"] == "settled";
    let counts = json!({"migrated": 6, "awaitingApply": if is_seen { 1 } else { 2 }, "pruned": 2, "unexpected": 1});
    let followed = migration.until_counts(counts.clone());
    assert_eq!(
        (&followed["ready"]["reason"], &followed["nextApply"][0]["path"]),
        (&json!("Migrated"), &json!(".data.stale"))
    );
    assert_mentions(&followed["problems"][0], &["b-unexpected", "UnexpectedRemoval", ".data.keep"]);
    let since = proxy.requests().split_off(so_far);
    assert!(since.iter().all(|seen| seen.url.contains("/status") || seen.url.contains("/events")), "{since:?}");
    assert_eq!(operator.metric("ssa_migrator_objects", &[r#"state="unexpected""#]), 1.0);
    drop(operator);

    let told = status(&cluster);
    assert_eq!((&told["summary"], &told["nextApply"]), (&followed["summary"], &followed["nextApply"]));
    assert_eq!(states(&told)[..4], ["pruned", "unexpected", "deleted", "settled"]);
    assert_eq!(told["objects"][1]["unexpected"], json!([".data.keep"]));
    let table = cluster.cli("status m --exit-code").exits(3).stdout;
    assert_mentions(table, &["a hold was to protect:\n  - .data.keep from ConfigMap", "Not settled"]);

    cluster.delete(&awaiting);
    cluster.delete(&config_map(names[4], &[]));
    assert_mentions(cluster.cli("status m --exit-code").ok(), &["Nothing is left to write"]);
    let _operator = cluster.operator("");
    assert_eq!(migration.until_settled()["summary"]["unexpected"], 1);
    cluster.apply_as("app", &config_map(names[1], &["new", "keep"]));
    migration.until_counts(json!({"unexpected": 0}));
}

#[test]
fn a_later_release_may_drop_what_it_likes_also_after_a_restart() {
    let cluster = Cluster::shared();
    let web = cluster.stuck_config_map("web");
    let mut operator = cluster.operator("");
    let migration = cluster.declare(&config_maps(json!({})));
    migration.until_migrated(1);
    cluster.apply_as("app", &web);
    migration.until_settled();
    cluster.apply_as("app", &config_map("web", &["other"]));
    operator.process.signal("TERM");
    operator.process.exit_code();

    let _operator = cluster.operator("");
    cluster.stuck_config_map("second");

    assert_eq!(migration.until_migrated(2)["summary"]["unexpected"], 0);
    assert_eq!(states(&status(&cluster)), ["awaitingApply", "pruned"]);
}

#[test]
fn many_unexpected_removals_make_one_event() {
    let cluster = Cluster::shared();
    cluster.stuck_config_maps(3);
    let _operator = cluster.operator("");
    let name = &cluster.namespace;
    let migration = cluster.declare_as(name, &config_maps(json!({})));
    migration.until_migrated(3);

    for number in 0..3 {
        cluster.apply_as("app", &config_map(&format!("c{number:05}"), &["other"]));
        migration.until_count("unexpected", number + 1);
    }

    let selector = format!("reason=UnexpectedRemoval,involvedObject.name={name}");
    assert_eq!(
        cluster.kubectl(&format!("get events -n default --field-selector {selector} -o name"), "").ok().lines().count(),
        1
    );
}

#[test]
fn defaults_are_not_awaited_but_an_apply_with_no_forecast_is() {
    let cluster = Cluster::shared();
    let [only_defaults, blind] = ["defaults", "blind"].map(deployment);
    cluster.kubectl("apply -f -", &only_defaults).ok();
    cluster.apply_as("app", &only_defaults);
    cluster.kubectl("apply -f -", with(blind.clone(), json!({"spec": {"minReadySeconds": 3}}))).ok();
    let legacy = json!([{"name": "kubectl-client-side-apply"}]);

    let done = cluster
        .cli_with("migrate", &spec(&blind, json!({"legacyManagers": legacy, "requireTargetApplied": false})))
        .ok();

    assert_mentions(done, &["awaited for 1 object; `ssa-migrator status m`"]);
    let told = status(&cluster);
    assert_eq!((states(&told), &told["objects"][0]["nextApply"]), (vec!["awaitingApply", "settled"], &Value::Null));
    assert_mentions(&told["message"], &["no forecast"]);
    cluster.apply_as("app", &blind);
    cluster.apply_as("app", &only_defaults);
    assert_eq!(states(&status(&cluster)), ["pruned", "settled"]);
    assert_mentions(cluster.cli("status other").exits(1).stderr, &["has no journal of a migration other; it has: m"]);
}

#[test]
fn a_journal_with_no_forecasts_is_followed_as_far_as_it_allows() {
    let cluster = Cluster::shared();
    let web = cluster.stuck_config_map("web");
    backdate(&cluster, &web);
    cluster.cli_with("migrate", &config_maps(json!({}))).ok();
    for record in cluster.journal() {
        let mut json: Value = serde_json::from_str(&unpack(&record)).unwrap();
        for step in json["steps"].as_array_mut().unwrap().iter_mut() {
            *step = with(step.take(), json!({"forecast": null}));
        }
        cluster.patch_as(
            "test",
            &with(record, json!({"apiVersion": "v1", "kind": "ConfigMap"})),
            pack(with(json, json!({"forecasts": null})).to_string().as_bytes()),
        );
    }
    let _operator = cluster.operator("");
    let migration = cluster.declare(&config_maps(json!({})));
    assert_eq!(migration.until_counts(json!({"migrated": 1, "awaitingApply": 1}))["nextApply"], Value::Null);

    cluster.apply_as("app", &web);

    let settled = migration.until_settled();
    assert_eq!(["pruned", "unexpected"].map(|count| &settled["summary"][count]), [1, 0]);
}

#[test]
fn a_migration_is_not_settled_by_losing_sight_of_its_objects() {
    let cluster = Cluster::shared();
    cluster.stuck_config_map("web");
    let _operator = cluster.operator("");
    let migration = cluster.declare(&config_maps(json!({})));
    migration.until_migrated(1);

    migration
        .edit(json!({"targets": [{"kind": "ConfigMap", "names": ["other"]}]}))
        .until_counts(json!({"scanned": 0, "awaitingApply": 1}));
    assert_eq!(
        migration.edit(json!({"targets": [{"kind": "Service"}]})).until_migrated(1)["conditions"][3]["reason"],
        "NotFollowed"
    );
    assert_eq!(states(&status(&cluster)), ["awaitingApply"]);
    migration.edit(json!({"mode": "Revert"})).until_settled();
}

/// `first` and `second` both own the key `shared`, which `app` does not send. Only `first` is migrated.
fn half_migrated(cluster: &Cluster) -> (Value, Value) {
    let web = config_map("web", &["keep"]);
    cluster.create_as("first", &config_map("web", &["keep", "shared", "own"]));
    cluster.apply_as("second", &config_map("web", &["shared"]));
    cluster.apply_as("app", &web);
    cluster.cli_with_named("migrate", "earlier", &config_maps(json!({"legacyManagers": [{"name": "first"}]}))).ok();
    (web, config_maps(json!({"legacyManagers": [{"name": "second", "operations": ["Apply"]}]})))
}

#[test]
fn a_later_migration_announces_and_is_held_for_what_the_target_has_only_inherited() {
    let cluster = Cluster::shared();
    let (web, later) = half_migrated(&cluster);

    assert_eq!(paths(&cluster.plan(&later)["objects"][0], "Removed"), [".data.shared"]);
    cluster.assert_held(&web, &with(later.clone(), json!({"allowRemovals": []})), "UnapprovedRemoval");
    let shown = cluster.cli(&format!("audit cm/web -v -n {}", cluster.namespace)).ok();
    assert!(
        shown.lines().any(|line| line.starts_with(".data.own") && line.ends_with("only inherited, through earlier")),
        "{shown}"
    );
    cluster.cli_with("migrate", &later).ok();

    assert_eq!(keys(&cluster.apply_as("app", &web)), ["keep"]);
    assert_eq!(
        [status(&cluster), cluster.cli("status earlier -o json").json()]
            .map(|told| told["summary"]["unexpected"].clone()),
        [0, 0]
    );
}

#[test]
fn a_later_migration_is_held_where_both_together_take_most_of_an_object() {
    let cluster = Cluster::shared();
    let web = config_map("web", &["keep"]);
    cluster.apply_as("app", &web);
    for manager in ["first", "old"] {
        cluster.patch_as(
            manager,
            &web,
            json!({"data": Value::from_iter((0..6).map(|number| (format!("{manager}{number}"), "x")))}),
        );
    }
    cluster.cli_with_named("migrate", "earlier", &config_maps(json!({"legacyManagers": [{"name": "first"}]}))).ok();

    assert_mentions(cluster.assert_held(&web, &config_maps(json!({})), "DeletesMostFields"), &["the work of earlier"]);

    cluster.apply_as("app", &web);
    cluster.cli_with("migrate", &config_maps(json!({}))).ok();
}

#[test]
fn where_the_journals_can_not_be_read_a_plan_says_so_and_goes_on() {
    let cluster = Cluster::shared();
    let (_, later) = half_migrated(&cluster);
    cluster.grant("planner", Some(&cluster.namespace), json!([config_map_rule(&["get", "list", "patch"])]));

    let plan =
        cluster.cli_with(&format!("plan --kubeconfig {}", cluster.kubeconfig_of("planner").display()), &later).exits(0);

    assert_mentions(plan.stderr, &["only inherited count as applied, since the journal can't be read"]);
    assert_mentions(plan.stdout, &["1 to migrate"]);
}

#[test]
fn with_no_resource_status_speaks_only_of_the_objects_that_were_written() {
    let cluster = Cluster::shared();
    let both = ["a", "b"].map(|name| cluster.stuck_config_map(name));
    cluster.cli_with("migrate", &config_maps(json!({"maxObjects": 1}))).ok();
    for manifest in both.iter() {
        cluster.apply_as("app", manifest);
    }

    assert_mentions(cluster.cli("status m --exit-code").ok(), &["held and waiting ones are not counted"]);
    cluster.cli_with("plan --exit-code", &config_maps(json!({"maxObjects": 1}))).exits(3);
}

#[test]
fn a_field_that_goes_only_through_a_second_migration_is_followed_too() {
    let cluster = Cluster::shared();
    let manifest = cluster.stuck_config_map("web");
    cluster.apply_as("other", &config_map("web", &["stale"]));
    cluster.cli_with_named("migrate", "first", &config_maps(json!({}))).ok();

    cluster
        .cli_with("migrate", &config_maps(json!({"legacyManagers": [{"name": "other", "operations": ["Apply"]}]})))
        .ok();

    assert_eq!(states(&status(&cluster)), ["awaitingApply"]);
    assert_eq!(keys(&cluster.apply_as("app", &manifest)), ["keep"]);
    assert_eq!(states(&status(&cluster)), ["pruned"]);
}

#[test]
fn a_manifest_that_still_conflicts_is_named_and_keeps_the_migration_from_settling() {
    let cluster = Cluster::shared();
    let next = config_map("web", &["a", "b"]);
    cluster.create_as("old", &next);
    cluster.patch_as("person", &next, json!({"data": {"b": "by hand"}}));
    store_manifests(&cluster, &next);
    let _operator = cluster.operator("");
    let migration = cluster.declare(&from_config_map(&cluster, config_maps(json!({"mode": "DryRun"}))));
    let named = ["ApplyStillFails", "conflicts with person on .data.b", "spec.legacyManagers"];
    assert_mentions(&migration.until("DryRunComplete")["problems"][0], &named);

    let written = migration.edit(json!({"mode": "Migrate"})).until_migrated(1);
    assert_mentions(&written["problems"][0], &named);
    assert_mentions(&written["conditions"][3], &["AwaitingApply", named[1]]);
    assert_eq!(cluster.try_apply_as("app", &next, "").unwrap_err().code, 409);

    migration.edit(json!({"legacyManagers": [{"name": "old"}, {"name": "person", "paths": [".data.b"]}]}));
    let cured =
        migration.until_status(|status| status["ready"]["reason"] == "Migrated" && status["problems"][0].is_null());
    assert_eq!([&cured["conditions"][3]["reason"], &cured["nextApply"][0]["effect"]], ["AwaitingApply", "Overwritten"]);
    assert_eq!(cluster.apply_as("app", &next)["data"], next["data"]);
    migration.until_settled();
}
