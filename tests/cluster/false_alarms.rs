//! Objects that look troublesome and are not.

use crate::harness::*;

#[test]
fn a_crd_from_before_schemas_were_required_is_untyped() {
    let cluster = Cluster::shared();
    let group = cluster.group();
    let names = json!({"kind": "Widget", "listKind": "WidgetList", "plural": "widgets", "singular": "widget"});
    let versions = json!([{"name": "v1", "served": true, "storage": true}]);
    let definition =
        json!({"group": group, "scope": "Namespaced", "names": names, "version": "v1", "versions": versions});
    let metadata = json!({"uid": "2f0f6c5e-0000-4000-8000-000000000001", "generation": 1, "creationTimestamp": "2019-01-01T00:00:00Z"});
    let crd = json!({"metadata": metadata, "spec": definition, "status": {"storedVersions": ["v1"]}});
    let crd = object("apiextensions.k8s.io/v1beta1", "CustomResourceDefinition", &format!("widgets.{group}"), crd);
    cluster.seed(&format!("apiextensions.k8s.io/customresourcedefinitions/widgets.{group}"), &crd);
    let manifest = widget(&group, "v1", "w", json!({"keep": "x"}));
    eventually(|| cluster.try_create_as("old", &with(manifest.clone(), json!({"spec": {"stale": "x"}}))));
    cluster.apply_as("app", &manifest);
    cluster.wait_until_published(&group, "v1", "Widget");

    assert_eq!(paths(&cluster.plan(&spec(&manifest, json!({})))["objects"][0], "Removed"), [".spec.stale"]);
    cluster.operate(&spec(&manifest, json!({})), "Migrated");

    assert_eq!(cluster.apply_as("app", &manifest)["spec"], json!({"keep": "x"}));
}

#[test]
fn text_that_is_large_only_as_json_is_not_too_large() {
    const TARGET: &str = "a-target-with-a-much-longer-name";
    for preflight in [true, false] {
        let cluster = Cluster::shared();
        let manifest = object("v1", "ConfigMap", "xml", json!({"data": {"doc": "<a/>".repeat(120_000)}}));
        cluster.create_as("old", &with(manifest.clone(), json!({"data": {"stale": "x"}})));
        let spec = json!({"targetManager": TARGET, "requireTargetApplied": false, "preflight": preflight});

        assert_mentions(cluster.cli_with("migrate", &config_maps(spec)).ok(), &["1 migrated"]);

        assert_eq!(keys(&cluster.apply_as(TARGET, &manifest)), ["doc"]);
    }
}

#[test]
fn status_in_an_entry_from_before_subresources_were_tracked_is_not_at_risk() {
    let cluster = Cluster::shared();
    cluster.install(&widget_crd(&cluster.group(), &[("v1", strings(&["keep", "stale"]))]));
    let manifest = widget(&cluster.group(), "v1", "w", json!({"keep": "x"}));
    cluster.create_as("old", &with(manifest.clone(), json!({"spec": {"stale": "x"}})));
    cluster.apply_as("app", &manifest);
    let status = json!({"conditions": [{"type": "Ready", "status": "True"}]});
    let written = cluster.try_patch_as("controller", &manifest, "/status", json!({"status": status})).unwrap();
    // The old manager made the condition, and the controller has since changed it.
    let mut old_style = entries(&written).clone();
    for entry in old_style.as_array_mut().unwrap() {
        let condition = |fields: Value| json!({"f:conditions": {r#"k:{"type":"Ready"}"#: fields}});
        match entry["manager"].as_str().unwrap() {
            "old" => entry["fieldsV1"]["f:status"] = condition(json!({".": {}, "f:type": {}})),
            "controller" => entry["fieldsV1"]["f:status"] = condition(json!({"f:status": {}})),
            _ => {}
        }
    }
    let stored = cluster.patch_as("test", &manifest, json!({"metadata": {"managedFields": old_style}}));
    assert_mentions(entries(&stored), &[r#"{".":{},"f:type":{}}"#]);

    assert_eq!(paths(&cluster.plan(&spec(&manifest, json!({})))["objects"][0], "Removed"), [".spec.stale"]);
    cluster.cli_with("migrate", &spec(&manifest, json!({}))).ok();

    let applied = cluster.apply_as("app", &manifest);
    assert_eq!((&applied["spec"], &applied["status"]), (&json!({"keep": "x"}), &status));
}

#[test]
fn a_migration_with_the_longest_name_has_events() {
    let cluster = Cluster::shared();
    cluster.stuck_config_map("web");
    let name = format!("{:a<253}", cluster.namespace);
    let _operator = cluster.operator("");

    cluster.declare_as(&name, &config_maps(json!({}))).until_migrated(1);

    let like = object("v1", "Event", "any", json!({"metadata": {"namespace": "default"}}));
    wait_until("there is an Event", || {
        cluster.list(&like).iter().any(|event| event["involvedObject"]["name"] == name && event["reason"] == "Migrated")
    });
}
