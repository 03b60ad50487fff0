//! `ManagedFieldsAudit`.

use crate::harness::*;

fn rows(status: &Value) -> Vec<String> {
    let row =
        |one: &Value| format!("{} {} {} {}", one["type"], one["kind"], one["manager"], one["objects"]).replace('"', "");
    status["findings"].as_array().into_iter().flatten().map(row).collect()
}

fn summary(scanned: u32, server_side: u32, with_findings: u32, hand_edited: u32) -> Value {
    json!({"scanned": scanned, "serverSide": server_side, "withFindings": with_findings, "handEdited": hand_edited})
}

fn two_kinds() -> Value {
    json!({"targets": [{"kind": "ConfigMap"}, {"kind": "Service"}]})
}

#[test]
fn it_tells_what_the_command_does_only_lists_and_follows_a_cure() {
    let cluster = Cluster::shared();
    cluster.stuck_config_maps(3);
    cluster.edited_config_map("edited");
    cluster.apply_as("app", &service("clean", 80));
    let bare = cluster.create_as("old", &config_map("bare", &["a"]));
    cluster.patch_as("old", &bare, json!({"metadata": {"managedFields": [{}]}}));
    let proxy = cluster.proxy();
    let operator = cluster.operator(&proxy.flag);
    let audit = cluster.declare_audit(json!({}));

    let status = audit.until("Scanned");

    assert_eq!(status["summary"], summary(6, 4, 4, 1));
    assert_eq!(
        rows(&status),
        ["Shadow ConfigMap old 3", "HandEdit ConfigMap kubectl-edit 1", "Untracked ConfigMap null 1"]
    );
    let shadow = &status["findings"][0];
    assert_eq!((&shadow["applyManager"], &shadow["paths"][0]), (&json!("app"), &json!(".data.stale")));
    assert_mentions(&status["ready"]["message"], &["6 objects scanned", "Next: old is in the way of app"]);
    assert_mentions(cluster.follow(shadow["command"].as_str().unwrap(), &["audit"]).ok(), &["--path .data.stale"]);
    let by_command = cluster.cli(&format!("audit -n {} -o json", cluster.namespace)).json();
    let types = by_command["kinds"][0]["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|one| format!("{} {}", one["type"], one["objects"]));
    assert_eq!(Vec::from_iter(types), [r#""Shadow" 3"#, r#""Untracked" 1"#, r#""HandEdit" 1"#]);
    let here = format!("namespace=\"{}\"", cluster.namespace);
    let shadows =
        || operator.metric("ssa_migrator_audit_findings", &["audit=\"a\"", "Shadow", &here, "ConfigMap", "\"old\""]);
    assert_eq!((shadows(), operator.metric("ssa_migrator_audit_objects", &["\"csa\""])), (3.0, 2.0));
    assert!(!format!("{status}{}{}", operator.get("/metrics").1, operator.process.log()).contains("hunter2"));
    let reads_one = |seen: &Seen| seen.url.contains("/configmaps/") || seen.url.contains("/services/");
    assert_eq!(
        proxy.count(|seen| reads_one(seen) || (seen.method != "GET" && !seen.url.contains("audits/a/status"))),
        0
    );

    cluster.declare(&config_maps(json!({}))).until_migrated(3);
    audit.until_status(|status| status["summary"]["withFindings"] == 1);
    assert_eq!(shadows(), 0.0);
    cluster.delete(&audit.manifest);
    wait_until("its series go", || !operator.get("/metrics").1.contains("audit=\"a\""));
}

#[test]
fn an_edit_by_hand_is_shown_and_fails_no_gate() {
    let cluster = Cluster::shared();
    cluster.edited_config_map("edited");

    let shown = cluster.cli(&format!("audit cm -n {} --exit-code", cluster.namespace)).ok();

    assert_mentions(shown, &["0 findings", "kubectl-edit has edited 1 object by hand", "edited: .data.a"]);
}

#[test]
fn targets_and_a_namespace_selector_narrow_it() {
    let cluster = Cluster::shared();
    let other = format!("{}-b", cluster.namespace);
    let label = json!({"metadata": {"labels": {"team": cluster.namespace}}});
    cluster.create_as("test", &with(namespace(&other), label.clone()));
    cluster.stuck_config_map("outside");
    for name in ["named", "labelled", "neither"] {
        cluster.stuck_config_map_in(&other, name);
    }
    cluster.patch_as("app", &in_namespace(&other, config_map("labelled", &[])), label);
    let selector = json!({"matchLabels": {"team": cluster.namespace}});
    let targets = json!([
        {"kind": "ConfigMap", "names": ["named", "outside"]},
        {"kind": "ConfigMap", "labelSelector": selector},
        {"group": "apps", "kind": "Deploymnet"},
    ]);
    let _operator = cluster.operator("");

    let status = cluster
        .declare_audit(json!({"namespaces": null, "namespaceSelector": selector, "targets": targets}))
        .until("KindNotFound");

    assert_eq!(status["findings"][0]["examples"], json!([format!("{other}/labelled"), format!("{other}/named")]));
    assert_mentions(&status["ready"]["message"], &["kind: Deployment"]);
    let too_often = audit_manifest("b", &json!({"interval": "4s"}));
    assert_mentions(cluster.try_create_as("test", &too_often).unwrap_err(), &["at least 5s"]);
}

#[test]
fn a_failed_scan_keeps_the_last_figures_also_across_a_restart() {
    let cluster = Cluster::shared();
    cluster.stuck_config_maps(2);
    cluster.apply_as("app", &service("first", 80));
    let proxy = cluster.proxy();
    let operator = cluster.operator(&proxy.flag);
    let audit = cluster.declare_audit(two_kinds());
    audit.until("Scanned");
    let refuse = |plurals: &'static [&str]| {
        let is_refused =
            move |seen: &Seen| plurals.iter().any(|plural| seen.url.contains(plural)) && !seen.url.contains("-state/");
        proxy.inject(move |seen| if is_refused(seen) { Fault::Impersonate("nobody") } else { Fault::None });
    };

    refuse(&["/configmaps", "/services"]);
    let failed = audit.until("Forbidden");
    assert_eq!((&failed["summary"], rows(&failed).len()), (&summary(3, 3, 2, 0), 1));
    let time = failed["lastScanTime"].as_str().unwrap();
    assert_mentions(&failed["ready"]["message"], &["Nothing could be scanned", time, "ConfigMap", "Service"]);

    drop(operator);
    refuse(&["/configmaps"]);
    cluster.apply_as("app", &service("second", 80));
    let operator = cluster.operator(&proxy.flag);
    let partly = audit.until_after(&failed);
    assert_eq!((&partly["summary"], &partly["ready"]["reason"]), (&summary(4, 4, 2, 0), &json!("Forbidden")));
    assert_eq!(
        (&partly["kinds"][0]["lastScanTime"], &partly["skipped"][0]["name"]),
        (&json!(time), &json!("ConfigMap"))
    );
    assert_eq!(operator.metric("ssa_migrator_audit_findings", &["Shadow"]), 2.0);
    let then: jiff::Timestamp = time.parse().unwrap();
    assert_eq!(operator.metric("ssa_migrator_audit_last_scan_timestamp_seconds", &[]), then.as_second() as f64);

    proxy.heal();
    assert_eq!(audit.until("Scanned")["kinds"][0]["lastScanTime"], Value::Null);
}

#[test]
fn the_operator_needs_no_audit_crd_notices_when_it_comes_and_names_a_broken_group() {
    let cluster = Cluster::fresh(&[]);
    cluster.kubectl("apply --server-side -f -", cluster.cli("crd").ok()).ok();
    cluster.wait_until_published("ssa-migrator.io", "v1alpha1", "ManagedFieldsMigration");
    let spec = json!({"group": "broken.example.com", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1, "insecureSkipTLSVerify": true, "service": {"namespace": "default", "name": "none"}});
    cluster.create_as(
        "test",
        &object("apiregistration.k8s.io/v1", "APIService", "v1.broken.example.com", json!({"spec": spec})),
    );
    cluster.stuck_config_map("web");
    let operator = cluster.operator("");
    cluster.declare(&config_maps(json!({"mode": "DryRun"}))).until("DryRunComplete");
    assert_eq!((operator.get("/readyz").0, operator.metric("ssa_migrator_watch_restarts_total", &[])), (200, 0.0));

    cluster.kubectl("apply --server-side -f -", cluster.cli("crd --all").ok()).ok();
    cluster.wait_until_published("ssa-migrator.io", "v1alpha1", "ManagedFieldsAudit");
    cluster.create_as("test", &with(audit_manifest("all", &json!({})), json!({"spec": null})));

    let status = cluster.audit("all").until("PartlyScanned");
    assert_eq!(
        (&status["ready"]["status"], &status["skipped"][0]["name"]),
        (&json!("True"), &json!("broken.example.com"))
    );
    assert!(rows(&status).contains(&"Shadow ConfigMap old 1".into()), "{status}");
    assert_mentions(cluster.kubectl("get mfa", "").ok(), &["SERVER-SIDE", "HAND-EDITED", "PartlyScanned"]);
}

#[test]
fn a_scan_that_hangs_or_is_throttled_holds_up_no_migration() {
    let cluster = Cluster::shared();
    cluster.stuck_config_maps(3);
    let proxy = cluster.proxy();
    proxy.inject(|seen| match &seen.url {
        url if url.contains("/secrets") && seen.method == "GET" => Fault::Status(429),
        url if url.contains("/services") => Fault::Hang,
        _ => Fault::None,
    });
    let operator = cluster.candidate(&format!("--concurrency 1 --request-timeout 1h {}", proxy.flag));
    let audit = cluster.declare_audit(json!({"targets": [{"kind": "Secret"}, {"kind": "Service"}]}));
    wait_until("it hangs", || proxy.count(|seen| seen.url.contains("/services")) > 0);

    cluster.declare(&config_maps(json!({}))).until_migrated(3);

    audit.until("Progressing");
    assert_eq!(operator.metric("ssa_migrator_throttled_seconds_total", &["server"]), 0.0);
    assert_eq!(operator.metric("ssa_migrator_leader", &[]), 1.0);
}

#[test]
fn each_applier_gets_a_finding_of_its_own() {
    let cluster = Cluster::shared();
    for applier in ["one", "two"] {
        cluster.create_as("old", &config_map(applier, &["keep", "stale"]));
        cluster.apply_as(applier, &config_map(applier, &["keep"]));
    }
    let operator = cluster.operator("");

    let status = cluster.declare_audit(two_kinds()).until("Scanned");

    assert_eq!(rows(&status), ["Shadow ConfigMap old 1"; 2]);
    for finding in status["findings"].as_array().unwrap() {
        let applier = finding["applyManager"].as_str().unwrap();
        assert_eq!(finding["examples"], json!([format!("{}/{applier}", cluster.namespace)]));
    }
    assert_eq!(operator.metric("ssa_migrator_audit_findings", &["Shadow"]), 2.0);
}

#[test]
fn a_namespace_that_can_no_longer_be_listed_keeps_its_figures() {
    let cluster = Cluster::shared();
    let namespaces = cluster.namespaces(3);
    cluster.stuck_config_map_in(&namespaces[0], "web");
    let proxy = cluster.proxy();
    let refuse = |namespaces: &[String]| {
        let lists = Vec::from_iter(namespaces.iter().map(|name| format!("/{name}/configmaps")));
        let is_refused = move |seen: &Seen| lists.iter().any(|list| seen.url.contains(list));
        proxy.inject(move |seen| if is_refused(seen) { Fault::Impersonate("nobody") } else { Fault::None });
    };
    refuse(&namespaces[2..]);
    let _operator = cluster.operator(&proxy.flag);
    let audit = cluster.declare_audit(json!({"namespaces": namespaces}));
    let first = audit.until("Scanned");
    // One that never could be listed is no failure.
    assert_eq!(audit.until_after(&first)["ready"]["reason"], "Scanned");

    refuse(&namespaces[..1]);

    assert_eq!(rows(&audit.until("Forbidden")), ["Shadow ConfigMap old 1"]);
}

#[test]
fn a_kind_keeps_its_figures_only_while_it_can_not_be_listed() {
    let cluster = Cluster::fresh(&[]);
    cluster.install_our_crd();
    let group = cluster.group();
    cluster.install(&widget_crd(&group, &[("v1", schemaless()), ("v2", schemaless())]));
    let add = |name| cluster.create_as("old", &widget(&group, "v1", name, json!({"a": "b"})));
    add("first");
    let _operator = cluster.operator("");
    let targets = json!([{"kind": "Service"}, {"group": group, "version": "v2", "kind": "Widget"}]);
    let audit = cluster.declare_audit(json!({"targets": targets}));
    audit.until("Scanned");

    let service = json!({"namespace": "nowhere", "name": "none"});
    let spec = json!({"group": group, "version": "v0", "service": service, "insecureSkipTLSVerify": true, "groupPriorityMinimum": 1, "versionPriority": 1});
    let broken = object("apiregistration.k8s.io/v1", "APIService", &format!("v0.{group}"), json!({"spec": spec}));
    cluster.create_as("test", &broken);
    audit.until("ScanFailed");
    add("second");
    audit.until_status(|status| status["summary"]["scanned"] == 2);
    cluster.delete(&broken);
    audit.until("Scanned");

    let mut crd = widget_crd(&group, &[("v1", schemaless()), ("v2", schemaless())]);
    crd["spec"]["versions"][1]["served"] = json!(false);
    cluster.patch_as("test", &crd, json!({"spec": crd["spec"]}));
    assert_eq!(audit.until("KindNotFound")["summary"]["scanned"], 2);
}
