//! The forecast against what the server really does.

use std::{collections::BTreeMap, sync::Mutex};

use fastrand::Rng;

use crate::harness::*;

/// Lays out ownership by real writes of five managers, plans, migrates, applies, and compares.
fn compare_with_the_server(
    cluster: &Cluster,
    layouts: usize,
    seed: u64,
    base: impl Fn(&str) -> Value + Sync,
    optional: &Value,
) {
    let manifests = Mutex::new(BTreeMap::new());
    in_parallel(layouts, |number| {
        let mut rng = Rng::with_seed(seed + number as u64);
        let name = format!("o{number}");
        let random = |rng: &mut Rng, share, variant| with(base(&name), part(rng, optional, share, variant));
        loop {
            cluster.create_as("old", &random(&mut rng, 0.9, "x"));
            let mut writers = ["old-2", "updater", "applier"];
            rng.shuffle(&mut writers);
            for writer in writers {
                let manifest = random(&mut rng, 0.6, writer);
                if writer == "applier" {
                    cluster.try_apply_as(writer, &manifest, "?force=true").unwrap();
                } else {
                    // An update that merges lists by key, as a read, change and write would.
                    let merged = cluster.try_apply_as("scratch", &manifest, "?force=true&dryRun=All").unwrap();
                    cluster.patch_as(writer, &manifest, values(&merged));
                }
            }
            let manifest = random(&mut rng, 0.6, "app");
            let managers = managers(&cluster.try_apply_as("app", &manifest, "?force=true").unwrap());
            if managers.len() >= 3 && managers.contains(&"app/Apply".into()) && managers.contains(&"old/Update".into())
            {
                return drop(manifests.lock().unwrap().insert(name, manifest));
            }
            cluster.patch_as("test", &manifest, json!({"metadata": {"finalizers": null}}));
            cluster.delete(&manifest);
        }
    });
    let manifests = manifests.into_inner().unwrap();
    let extra = json!({"legacyManagers": [{"name": "old*"}], "keep": [], "accept": ["DeletesForeignFields", "DeletesMostFields"]});
    let spec = spec(&base("any"), extra);
    let plan = cluster.plan(&spec);
    assert_eq!(plan["summary"]["pending"], layouts, "{}", plan["summary"]);
    cluster.cli_with("migrate --writes-per-second 0", &spec).ok();

    let mut with_losses = 0;
    let mut disagreements = Vec::new();
    for planned in plan["objects"].as_array().unwrap() {
        let manifest = &manifests[planned["name"].as_str().unwrap()];
        let before = cluster.get(manifest);
        let applied = cluster.try_apply_as("app", manifest, "");
        if applied.is_err() != planned["nextApplyRejected"].is_string() {
            disagreements.push(format!(
                "{}: said {}, and got {:?}",
                planned["name"],
                planned["nextApplyRejected"],
                applied.as_ref().err()
            ));
        }
        let (Ok(after), Value::Null) = (applied, &planned["nextApplyRejected"]) else { continue };
        let before = leaves_of(&before);
        let after = leaves_of(&after);
        with_losses += usize::from(before != after);
        for (leaf, value) in &before {
            let real = (!after.contains_key(leaf), after.get(leaf).is_some_and(|new| new != value));
            if real != announced(planned, leaf) {
                disagreements.push(format!(
                    "{}: {leaf} (removed, changed) = {real:?}; said {}",
                    planned["name"], planned["nextApply"]
                ));
            }
        }
    }
    assert!(
        disagreements.is_empty(),
        "{} disagreements:\n{}",
        disagreements.len(),
        disagreements[..disagreements.len().min(6)].join("\n")
    );
    assert!(with_losses > layouts * 2 / 3, "only {with_losses} layouts lost anything");
}

#[test]
fn the_forecast_agrees_with_the_server_on_an_awkward_crd() {
    let cluster = Cluster::shared();
    let optional = install_awkward_crd(&cluster);
    compare_with_the_server(
        &cluster,
        70,
        1000,
        |name| widget(&cluster.group(), "v1", name, json!({"scalar": "x"})),
        &optional,
    );
}

#[test]
fn the_forecast_agrees_with_the_server_on_deployments() {
    let cluster = Cluster::shared();
    compare_with_the_server(&cluster, 50, 2000, deployment, &deployment_parts());
}

#[test]
fn typical_objects_that_are_applied_again_unchanged_are_not_held() {
    let cluster = Cluster::shared();
    let probe = json!({"httpGet": {"path": "/", "port": 80}});
    let field = json!({"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}});
    let more =
        json!({"ports": [{"containerPort": 80}], "livenessProbe": probe, "readinessProbe": probe, "env": [field]});
    let pod = json!({"containers": [with(container("app"), more), container("proxy")], "volumes": [{"name": "c", "configMap": {"name": "c"}}]});
    let claim = json!({"metadata": {"name": "data"}, "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}});
    let job = json!({"spec": {"template": {"spec": {"restartPolicy": "Never", "containers": [container("app")]}}}});
    let backend = json!({"service": {"name": "web", "port": {"number": 80}}});
    let rule =
        json!({"host": "a.example", "http": {"paths": [{"path": "/", "pathType": "Prefix", "backend": backend}]}});
    let secret_data: Value = (0..12).map(|number| (format!("key{number}"), "x")).collect();
    let manifests = [
        deployment("bare"),
        with_pod(deployment("rich"), pod.clone()),
        with(
            with_pod(workload("StatefulSet", "db"), pod),
            json!({"spec": {"serviceName": "db", "volumeClaimTemplates": [claim]}}),
        ),
        object("batch/v1", "CronJob", "nightly", json!({"spec": {"schedule": "0 0 * * *", "jobTemplate": job}})),
        object("batch/v1", "Job", "once", job),
        with(service("web", 80), json!({"spec": {"type": "LoadBalancer"}})),
        object("networking.k8s.io/v1", "Ingress", "web", json!({"spec": {"rules": [rule]}})),
        object(
            "rbac.authorization.k8s.io/v1",
            "Role",
            "odd name?#",
            json!({"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]}),
        ),
        object("v1", "Secret", "keys", json!({"stringData": secret_data})),
        widget_crd(&cluster.group(), &[("v1", strings(&["a"]))]),
    ];
    cluster.kubectl("apply -f -", json!({"apiVersion": "v1", "kind": "List", "items": manifests})).ok();
    let before = manifests.each_ref().map(|manifest| cluster.try_apply_as("app", manifest, "?force=true").unwrap());
    let target =
        |manifest: &Value| with(spec(manifest, json!({}))["targets"][0].take(), json!({"names": [name(manifest)]}));
    let targets: Vec<_> = manifests.iter().map(target).collect();
    let spec =
        json!({"targets": targets, "legacyManagers": [{"name": "kubectl-client-side-apply"}], "targetManager": "app"});

    for planned in cluster.plan(&spec)["objects"].as_array().unwrap() {
        assert_eq!(
            paths(planned, "Removed"),
            [r#".metadata.annotations["kubectl.kubernetes.io/last-applied-configuration"]"#],
            "{planned}"
        );
        assert!(paths(planned, "Changed").is_empty() && planned["nextApplyRejected"].is_null(), "{planned}");
    }
    assert_eq!(cluster.operate(&spec, "Migrated")["summary"]["migrated"], manifests.len());
    for (manifest, before) in manifests.iter().zip(before) {
        let after = cluster.apply_as("app", manifest);
        assert_eq!((&after["spec"], &after["data"]), (&before["spec"], &before["data"]));
    }
}

#[test]
fn an_apply_that_would_be_rejected_is_a_warning() {
    let cluster = Cluster::shared();
    cluster.install(&widget_crd(
        &cluster.group(),
        &[("v1", with(strings(&["a", "needed"]), json!({"required": ["needed"]})))],
    ));
    let manifest = widget(&cluster.group(), "v1", "w", json!({"a": "x"}));
    cluster.create_as("old", &with(manifest.clone(), json!({"spec": {"needed": "x"}})));
    cluster.apply_as("app", &manifest);
    let spec = spec(&manifest, json!({}));

    assert_eq!(cluster.plan(&spec)["objects"][0]["nextApplyRejected"], "spec.needed is required");
    cluster.operate(&spec, "Migrated");
    assert_eq!(cluster.try_apply_as("app", &manifest, "").unwrap_err().code, 422);
}

#[test]
fn with_no_schema_or_no_apply_there_is_no_forecast_and_it_says_so() {
    let cluster = Cluster::shared();
    let manifest = cluster.stuck_config_map("web");
    let ahead = spec(&manifest, json!({"targetManager": "future", "requireTargetApplied": false}));
    let proxy = cluster.proxy();
    proxy.inject(|seen| if seen.url.starts_with("/openapi") { Fault::Status(404) } else { Fault::None });

    for (flags, spec, why) in
        [("", ahead, "future has not applied yet"), (&proxy.flag, spec(&manifest, json!({})), "no OpenAPI v3 schema")]
    {
        assert_eq!(
            cluster.cli_with(&format!("plan {flags} -o json"), &spec).json()["objects"][0]["nextApply"],
            Value::Null
        );
        let text = cluster.cli_with(&format!("plan {flags}"), &spec).ok();
        assert!(
            text.contains(why) && text.contains("No forecast for 1 object") && !text.contains("removes nothing"),
            "{text}"
        );
    }
    let sidecar = deployment_with_shared_sidecar(&cluster);
    assert_mentions(
        cluster.cli_with(&format!("plan {}", proxy.flag), &spec(&sidecar, json!({}))).exits(3).stdout,
        &["DeletesForeignFields"],
    );
}

#[test]
fn a_dry_run_status_gives_the_commonest_paths_and_follows_the_schema() {
    let cluster = Cluster::shared();
    let crd =
        |b| widget_crd(&cluster.group(), &[("v1", with(strings(&["keep", "a"]), json!({"properties": {"b": b}})))]);
    cluster.install(&crd(strings(&["x", "y"])));
    for (name, extra) in [("one", json!({"a": "x"})), ("two", json!({"a": "x", "b": {"x": "x"}}))] {
        let manifest = widget(&cluster.group(), "v1", name, json!({"keep": "x"}));
        cluster.create_as("old", &with(manifest.clone(), json!({"spec": extra})));
        cluster.apply_as("app", &manifest);
    }
    let any = widget(&cluster.group(), "v1", "any", json!({}));
    let proxy = cluster.proxy();
    let before = cluster.list(&any);
    let _operator = cluster.operator(&proxy.flag);
    let migration = cluster.declare(&spec(&any, json!({"mode": "DryRun"})));

    let status = migration.until("DryRunComplete");
    let removal = |path, names: &[&str]| {
        let examples = Vec::from_iter(names.iter().map(|name| format!("{}/{name}", cluster.namespace)));
        json!({"kind": "Widget", "path": path, "effect": "Removed", "objects": names.len(), "examples": examples})
    };
    assert_eq!(status["nextApply"], json!([removal(".spec.a", &["one", "two"]), removal(".spec.b", &["two"])]));
    assert_eq!((&status["summary"]["pending"], proxy.count(|seen| seen.url.starts_with("/openapi"))), (&json!(2), 1));

    cluster.install(&crd(json!({"type": "object", "additionalProperties": {"type": "string"}})));
    migration.until_status(|status| status["nextApply"][1] == removal(".spec.b.x", &["two"]));
    assert_eq!((cluster.list(&any), cluster.journal()), (before, vec![]));
}

#[test]
fn a_wipe_or_a_no_op_is_repaired_and_soon_stops_the_kind() {
    let stripped = |_: &Value| json!([{"op": "remove", "path": "/metadata/managedFields"}]);
    let ignored = |request: &Value| json!([{"op": "replace", "path": "/metadata/managedFields", "value": entries(&request["oldObject"])}]);
    for (fault, writes) in [(stripped as fn(&Value) -> Value, 6), (ignored, 3)] {
        let cluster = Cluster::shared();
        cluster.stuck_config_maps(20);
        let before = cluster.config_maps();
        let proxy = cluster.proxy();
        let _webhook = cluster.admission("Mutating", move |request| match managers(&request["object"]).len() {
            1 => Verdict::Patch(fault(request)),
            _ => Verdict::Allow,
        });
        cluster.assert_held(&before[0], &spec(&before[0], json!({})), "StaleVersion");

        let _operator = cluster.operator(&proxy.flag);
        let migration = cluster.declare(&spec(&before[0], json!({"preflight": false})));
        let status = migration.until_count("failed", 20);

        assert_mentions(&status["problems"], &["WriteMismatch", "KindStopped"]);
        assert_eq!((&status["summary"]["migrated"], proxy.writes()), (&json!(0), writes));
        assert!(cluster.config_maps().iter().map(entries).eq(before.iter().map(entries)));
    }
}

#[test]
fn a_wipe_that_an_old_version_causes_is_repaired_at_the_current_one() {
    let cluster = Cluster::shared();
    let manifest = outgrown_widget(&cluster);

    cluster.operate(&spec(&manifest, json!({"preflight": false})), "ObjectsFailed");

    assert_eq!(managers(&cluster.apply_as("app", &manifest)), ["app/Apply", "old/Update", "tool/Update"]);
}

#[test]
fn no_secret_value_is_shown_or_stored() {
    let cluster = Cluster::shared();
    let secret = |data| object("v1", "Secret", "db", json!({"data": data}));
    cluster.kubectl("apply -f -", secret(json!({"keep": "aHVudGVyMg==", "stale": "aHVudGVyMg=="}))).ok();
    cluster.apply_as("app", &secret(json!({"keep": "aHVudGVyMg=="})));
    let legacy = json!([{"name": "kubectl-client-side-apply"}]);
    let spec = spec(&secret(json!({})), json!({"legacyManagers": legacy, "accept": ["UnsavedLoss"]}));
    let mut shown =
        ["plan --verbose", "plan -o json", "plan -o yaml"].map(|line| cluster.cli_with(line, &spec).ok()).join("");
    assert_mentions(&shown, &[".data.stale"]);

    let webhook = cluster.admission("Validating", |request| Verdict::Deny(400, request["object"].to_string()));
    let operator = cluster.operator("--log-level trace");
    let migration = cluster.declare(&spec);
    shown += &migration.until("ObjectsFailed").to_string();
    cluster.delete(&object(
        "admissionregistration.k8s.io/v1",
        "ValidatingWebhookConfiguration",
        &cluster.namespace,
        json!({}),
    ));
    migration.until_migrated(1);
    drop(webhook);

    shown += &(operator.process.log()
        + &cluster.kubectl("get events -n default -o json", "").ok()
        + &unpacked_journal(&cluster));
    assert!(!shown.contains("aHVudGVyMg") && !shown.contains("hunter2"), "{shown}");
}
