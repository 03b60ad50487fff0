//! `audit` and `plan` tell the server's odder rules, each proven by the apply.

use crate::harness::*;

/// The one object of `audit --manifests`.
fn audited(cluster: &Cluster, to: &str, manifest: &Value) -> Value {
    cluster.write_file("next.json", manifest.to_string());
    cluster.cli_on_next(&format!("audit --to {to} -o json")).json()["objects"][0].clone()
}

/// The one object of a plan with the manifests in `next.json`.
fn planned(cluster: &Cluster, spec: &Value) -> Value {
    cluster.cli_with(&format!("plan -o json --manifests next.json -n {}", cluster.namespace), spec).json()["objects"][0]
        .clone()
}

#[test]
fn an_unknown_field_beneath_a_struct_that_preserves_them_is_accepted() {
    let cluster = Cluster::shared();
    let schema = with(struct_of(json!({"inner": strings(&["a"])})), schemaless());
    cluster.install(&widget_crd(&cluster.group(), &[("v1", schema)]));
    cluster.apply_as("app", &widget(&cluster.group(), "v1", "w", json!({"inner": {"a": "x"}})));
    let next = widget(&cluster.group(), "v1", "w", json!({"inner": {"a": "x", "unknown": "x"}}));

    assert_eq!(audited(&cluster, "app", &next)["rejected"], Value::Null);

    cluster.apply_as("app", &next);
}

#[test]
fn another_value_inside_a_raw_extension_conflicts_on_all_of_it() {
    let cluster = Cluster::shared();
    let revision = |a: u8| object("apps/v1", "ControllerRevision", "r", json!({"revision": 1, "data": {"a": a}}));
    cluster.create_as("old", &revision(1));

    assert_eq!(audited(&cluster, "app", &revision(2))["conflicts"], json!([{"path": ".data", "manager": "old"}]));

    assert_eq!(cluster.try_apply_as("app", &revision(2), "").unwrap_err().code, 409);
}

#[test]
fn kubectl_conflicts_with_client_side_apply_on_an_object_with_a_duplicate_variable() {
    let cluster = Cluster::shared();
    let twice = json!({"env": [{"name": "A", "value": "1"}, {"name": "A", "value": "2"}]});
    cluster.kubectl("apply -f -", app_with("web", twice)).ok();
    let next = app_with("web", json!({"image": "app:2"}));

    assert_mentions(&audited(&cluster, "kubectl", &next)["conflicts"], &[".image", "kubectl-client-side-apply"]);

    assert_mentions(cluster.kubectl("apply --server-side -f -", &next).exits(1).stderr, &["conflict", ".image"]);
}

#[test]
fn an_export_is_rejected_with_the_line_to_remove() {
    let cluster = Cluster::shared();
    let first = cluster.create_as("old", &config_map("a", &["k"]));
    let now = cluster.patch_as("old", &first, json!({"data": {"l": "x"}}));
    let having = |field: &str, source: &Value| {
        with(config_map("a", &["k"]), json!({"metadata": {field: source["metadata"][field]}}))
    };
    for (field, source) in [("managedFields", &now), ("resourceVersion", &first)] {
        let manifest = having(field, source);

        assert_mentions(&audited(&cluster, "app", &manifest)["rejected"], &[field, "remove"]);
        assert_mentions(&planned(&cluster, &config_maps(json!({})))["nextApplyRejected"], &[field, "remove"]);

        cluster.try_apply_as("app", &manifest, "").unwrap_err();
    }

    // It applies now, but the migration's own write would make it stale.
    let current = having("resourceVersion", &now);
    assert_eq!(audited(&cluster, "app", &current)["rejected"], Value::Null);
    assert_mentions(
        &planned(&cluster, &config_maps(json!({})))["nextApplyRejected"],
        &["resourceVersion is stale after any write"],
    );
    cluster.apply_as("app", &current);
}

#[test]
fn a_plan_knows_that_an_entry_at_a_lost_version_fails_the_apply_until_it_is_relabelled() {
    let cluster = Cluster::shared();
    let manifest = widget_at_removed_version(&cluster);
    let relabel = with(spec(&manifest, json!({"staleVersions": "Relabel"})), json!({"legacyManagers": null}));
    assert_mentions(&audited(&cluster, "app", &manifest)["rejected"], &["which the CRD no longer has"]);

    let plan = planned(&cluster, &relabel);

    assert_mentions(&plan["withoutMigration"]["rejected"], &["tool (Update)", "which the CRD no longer has"]);
    assert_eq!(plan["nextApplyRejected"], Value::Null);
    cluster.cli_with("migrate", &relabel).ok();
    cluster.apply_as("app", &manifest);
}
