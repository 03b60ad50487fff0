//! Forecasts from the manifests that the target will apply next.

use crate::harness::*;

/// Runs a subcommand with these manifests, whose namespace is the test's.
fn with_manifests(cluster: &Cluster, line: &str, spec: &Value, manifests: &[Value]) -> Output {
    cluster.write_file("next.json", json!(manifests).to_string());
    cluster.cli_with(&format!("{line} --manifests next.json -n {}", cluster.namespace), spec)
}

fn probed_by(handler: Value) -> Value {
    with_pod(deployment("web"), json!({"containers": [with(container("app"), json!({"livenessProbe": handler}))]}))
}

#[test]
fn a_first_apply_that_is_refused_is_explained_and_cured() {
    let cluster = Cluster::shared();
    cluster.create_as("old", &probed_by(json!({"exec": {"command": ["true"]}})));
    let next = with(probed_by(json!({"grpc": {"port": 80}})), json!({"spec": {"revisionHistoryLimit": 3}}));
    assert_eq!(cluster.try_apply_as("app", &next, "?force=true").unwrap_err().code, 422);
    let spec = spec(&next, json!({}));
    let manifests = [next.clone()];
    assert_eq!(cluster.plan(&spec)["summary"]["waiting"], 1);

    let table = with_manifests(&cluster, "plan", &spec, &manifests).ok();
    let planned = with_manifests(&cluster, "plan -o json", &spec, &manifests).json()["objects"][0].take();
    with_manifests(&cluster, "migrate", &spec, &manifests).ok();

    assert_golden("plan-manifests.txt", &table.replace(&cluster.namespace, "shop"));
    assert_eq!(planned["nextApplyFrom"], "Manifest");
    assert_eq!(paths(&planned, "Removed"), [r#".spec.template.spec.containers[name="app"].livenessProbe.exec"#]);
    assert_mentions(&planned["withoutMigration"]["rejected"], &["livenessProbe.grpc clashes with another field"]);
    assert_eq!(
        planned["withoutMigration"]["conflicts"],
        json!([{"path": ".spec.revisionHistoryLimit", "manager": "old"}])
    );
    assert_eq!((&planned["nextApplyRejected"], &planned["nextApplyConflicts"]), (&Value::Null, &json!([])));
    let probe = cluster.apply_as("app", &next)["spec"]["template"]["spec"]["containers"][0]["livenessProbe"].take();
    assert!(probe["grpc"].is_object() && probe["exec"].is_null());
}

#[test]
fn the_holds_work_before_the_first_apply() {
    let cluster = Cluster::shared();
    cluster
        .create_as("old", &with_pod(deployment("web"), json!({"containers": [container("app"), container("proxy")]})));
    cluster.patch_as(
        "injector",
        &deployment("web"),
        json!([{"op": "replace", "path": "/spec/template/spec/containers/1/image", "value": "p:2"}]),
    );
    cluster.create_as("old", &config_map("settings", &["a", "b"]));
    let labelled = object("v1", "ConfigMap", "settings", json!({"metadata": {"labels": {"a": "b"}}}));

    for (manifest, reason) in [(deployment("web"), "DeletesForeignFields"), (labelled, "DeletesMostFields")] {
        store_manifests(&cluster, &manifest);
        for preflight in [true, false] {
            cluster.assert_held(
                &manifest,
                &from_config_map(&cluster, spec(&manifest, json!({"preflight": preflight}))),
                reason,
            );
        }
    }
}

#[test]
fn a_manifest_decides_what_is_kept_and_what_is_released() {
    let cluster = Cluster::shared();
    let manifests =
        [deployment("omits"), with_replicas(deployment("sets"), 2), with_replicas(deployment("released"), 2)];
    for manifest in &manifests {
        cluster.create_as("old", &with_replicas(manifest.clone(), 5));
    }
    let release = spec(&manifests[2], json!({"legacyManagers": [{"name": "old", "action": "Release"}]}));

    with_manifests(&cluster, "migrate", &spec(&manifests[0], json!({})), &manifests[..2]).ok();
    assert_mentions(
        with_manifests(&cluster, "plan", &release, &manifests[2..]).ok(),
        &["can now overwrite .spec.replicas"],
    );
    with_manifests(&cluster, "migrate", &release, &manifests[2..]).ok();

    assert_eq!(manifests.map(|manifest| cluster.apply_as("app", &manifest)["spec"]["replicas"].take()), [5, 2, 2]);
}

#[test]
fn helm_3_to_4_with_a_changed_chart_is_forecast_exactly() {
    let cluster = Cluster::shared();
    let write_chart = |objects: &[Value]| {
        cluster.write_file("chart/Chart.yaml", "apiVersion: v2\nname: web\nversion: 1.0.0\n");
        let yaml: String =
            objects.iter().map(|object| format!("---\n{}", serde_saphyr::to_string(object).unwrap())).collect();
        cluster.write_file("chart/templates/all.yaml", yaml);
    };
    let app =
        |env: Value| with_pod(deployment("web"), json!({"containers": [with(container("app"), json!({"env": env}))]}));
    let labelled = json!({"metadata": {"labels": {"tier": "front"}}});
    write_chart(&[
        with(app(json!([{"name": "DEBUG", "value": "1"}, {"name": "MODE", "value": "a"}])), labelled.clone()),
        with(config_map("web", &["keep", "stale"]), labelled),
    ]);
    cluster.helm(3, "install web ./chart").ok();
    cluster.kubectl("set env deployment/web MODE=hotfix EXTRA=1", "").ok();
    let next = [
        app(json!([{"name": "NEW", "value": "1"}, {"name": "MODE", "value": "b"}])),
        config_map("web", &["keep", "new"]),
    ];
    write_chart(&next);
    cluster.write_file("next.yaml", cluster.helm(4, "template web ./chart").ok());
    cluster.write_file("installed.yaml", cluster.helm(4, "get manifest web").ok());
    let spec = json!({
        "targets": [{"kind": "ConfigMap"}, {"group": "apps", "kind": "Deployment"}],
        "legacyManagers": [{"name": "helm"}, {"name": "kubectl-set"}], "targetManager": "helm",
    });
    let run = |line: &str, file: &str| {
        cluster.cli_with(&format!("{line} --manifests {file} -n {}", cluster.namespace), &spec).exits(0)
    };
    let before = next.each_ref().map(|manifest| leaves_of(&cluster.get(manifest)));

    assert!(paths(&run("plan -o json", "installed.yaml").json()["objects"][0], "Removed").is_empty());
    let plan = run("plan -o json", "next.yaml").json();
    run("migrate", "next.yaml");
    cluster.helm(4, "upgrade web ./chart --server-side=true").ok();

    let config_map = &plan["objects"][0];
    let deployment = &plan["objects"][1];
    assert_eq!(paths(config_map, "Removed"), [".data.stale", ".metadata.labels.tier"]);
    assert_eq!(deployment["withoutMigration"]["conflicts"][0]["manager"], "kubectl-set");
    assert_eq!((&deployment["nextApplyRollsOut"], paths(deployment, "Removed").len()), (&json!(true), 3));
    for ((manifest, before), planned) in next.iter().zip(before).zip([deployment, config_map]) {
        let after = leaves_of(&cluster.get(manifest));
        assert_eq!(after[r#".metadata.labels["app.kubernetes.io/managed-by"]"#], "Helm");
        for leaf in before.keys() {
            assert_eq!(announced(planned, leaf), (!after.contains_key(leaf), false), "{leaf}");
        }
    }
}

#[test]
fn what_flux_and_argo_cd_add_counts_as_sent_only_for_them() {
    let cluster = Cluster::shared();
    let labels = json!({"app.kubernetes.io/instance": "shop", "kustomize.toolkit.fluxcd.io/name": "shop"});
    cluster.create_as("old", &with(config_map("web", &["a"]), json!({"metadata": {"labels": labels}})));
    let label = |key| format!(".metadata.labels[\"{key}\"]");
    let [argo, flux] = ["app.kubernetes.io/instance", "kustomize.toolkit.fluxcd.io/name"].map(label);

    for (target, removed) in
        [("argocd-controller", vec![&argo, &flux]), ("kustomize-controller", vec![&argo]), ("app", vec![&argo, &flux])]
    {
        let plan = with_manifests(
            &cluster,
            "plan -o json",
            &config_maps(json!({"targetManager": target})),
            &[config_map("web", &["a"])],
        );
        assert_eq!(paths(&plan.json()["objects"][0], "Removed"), removed, "{target}");
    }
}

#[test]
fn the_server_lets_kubectl_take_what_is_still_as_last_applied() {
    let cluster = Cluster::shared();
    cluster.kubectl("apply -f -", config_map("web", &["applied", "edited"])).ok();
    cluster.patch_as("editor", &config_map("web", &[]), json!({"data": {"edited": "by hand"}}));
    let next = object("v1", "ConfigMap", "web", json!({"data": {"applied": "new", "edited": "new"}}));
    let spec = config_maps(json!({"legacyManagers": [{"name": "editor"}], "targetManager": "kubectl"}));

    let plan = with_manifests(&cluster, "plan -o json", &spec, std::slice::from_ref(&next)).json();

    assert_eq!(
        plan["objects"][0]["withoutMigration"]["conflicts"],
        json!([{"path": ".data.edited", "manager": "editor"}])
    );
    assert_mentions(cluster.try_apply_as("kubectl", &next, "").unwrap_err(), &["1 conflict", ".data.edited"]);
}

#[test]
fn an_edit_of_the_config_map_takes_effect_and_a_bad_one_stalls_without_quoting_it() {
    let cluster = Cluster::shared();
    for name in ["web", "other"] {
        cluster.create_as("old", &config_map(name, &["a", "b", "c"]));
    }
    let before = cluster.config_maps();
    let operator = cluster.operator("--log-level debug");
    let migration = cluster.declare(&from_config_map(&cluster, config_maps(json!({}))));
    let mut shown = String::new();
    let mut until_stalled = |by: &str| {
        let status = migration.until_status(|status| status.to_string().contains(by));
        assert_eq!(status["ready"]["reason"], "ManifestsUnavailable");
        shown += &status.to_string();
    };
    until_stalled("manifests does not exist");
    for (text, told) in [
        ("a: 1\nb: *hunter2\n", "all.yaml:2: can't be read"),
        ("hunter2", "all.yaml:1: document"),
        ("# none", "no manifest found"),
    ] {
        store_manifests(&cluster, text);
        until_stalled(told);
    }
    assert!(before.iter().all(|object| entries(&cluster.get(object)) == entries(object)));

    migration.edit(json!({"mode": "DryRun"})).until("ManifestsUnavailable");
    store_manifests(&cluster, json!([config_map("web", &["a"]), config_map("absent", &["a"]), deployment("web")]));
    let status = migration.until("DryRunComplete");
    assert_eq!((&status["summary"]["scanned"], status["nextApply"].as_array().unwrap().len()), (&json!(1), 2));
    assert_mentions(
        &status["ready"]["message"],
        &["No live object is in scope for 1 manifest", "/absent", "outside spec.targets: Deployment.apps"],
    );

    let next = with(config_map("web", &["a", "b"]), json!({"data": {"a": "hunter2"}}));
    let wrong = with(config_map("other", &["a"]), json!({"dta": {"a": "hunter2"}}));
    store_manifests(&cluster, json!([next, wrong]));
    let status = migration
        .until_status(|status| status["ready"]["reason"] == "DryRunComplete" && status["summary"]["held"] == 1);
    assert_eq!(
        status["nextApply"],
        json!([{"kind": "ConfigMap", "path": ".data.c", "effect": "Removed", "objects": 1, "examples": [format!("{}/web", cluster.namespace)]}])
    );
    assert_mentions(&status, &["InvalidManifest", "all.yaml:1", ".dta is not in the schema", "would cure an apply"]);
    assert_eq!(cluster.cli("plan m -o json").exits(3).json()["summary"]["pending"], 1);

    assert_eq!(migration.edit(json!({"mode": "Migrate"})).until("ObjectsHeld")["summary"]["migrated"], 1);
    assert_eq!(keys(&cluster.apply_as("app", &next)), ["a", "b"]);
    cluster.delete(&config_map("manifests", &[]));
    assert_eq!(migration.until("ManifestsUnavailable")["summary"]["migrated"], 1);
    cluster.write_file("next.json", config_map("other", &["a"]).to_string());
    assert_mentions(
        cluster.cli(&format!("plan m --manifests next.json -n {}", cluster.namespace)).ok(),
        &["1 to migrate"],
    );
    migration.edit(json!({"mode": "Revert"})).until("Reverted");
    shown += &(status.to_string()
        + &operator.process.log()
        + &unpacked_journal(&cluster)
        + &cluster.kubectl("get events -n default -o json", "").ok());
    assert!(!shown.contains("hunter2"), "{shown}");
}

#[test]
fn a_write_that_was_planned_by_the_old_manifests_is_not_made() {
    let cluster = Cluster::shared();
    let names = ["c0", "c1", "c2", "c3", "c4", "c5", "c6", "c7"];
    for name in names.iter() {
        cluster.create_as("old", &config_map(name, &["a"]));
    }
    store_manifests(&cluster, json!(names.map(|name| config_map(name, &["a"]))));
    let proxy = cluster.proxy();
    let _operator = cluster.operator(&format!("--concurrency 1 {}", proxy.flag));
    let (arrived, release) = proxy.catch_write();
    let migration = cluster.declare(&from_config_map(&cluster, config_maps(json!({}))));
    arrived();

    store_manifests(&cluster, config_map("c0", &["a"]));
    migration.until_status(|status| status["summary"]["scanned"] == 1);
    release();

    migration.until_migrated(1);
    migration.edit(json!({"mode": "DryRun"})).until("DryRunComplete");
    assert!(names[1..].iter().all(|name| managers(&cluster.get(&config_map(name, &[]))) == ["old/Update"]));
}

#[test]
fn an_autoscaler_is_forecast_at_the_version_of_its_entry() {
    let cluster = Cluster::shared();
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let at = |version: &str, spec| {
        let spec = with(json!({"scaleTargetRef": target, "maxReplicas": 3}), spec);
        object(&format!("autoscaling/{version}"), "HorizontalPodAutoscaler", "web", json!({"spec": spec}))
    };
    let applied = at("v1", json!({"targetCPUUtilizationPercentage": 50}));
    let memory = json!([{"type": "Resource", "resource": {"name": "memory", "targetAverageUtilization": 70}}]);
    let annotations = json!({"autoscaling.alpha.kubernetes.io/metrics": memory.to_string()});
    cluster.create_as("old", &with(applied.clone(), json!({"metadata": {"annotations": annotations}})));
    cluster.apply_as("app", &applied);
    let spec = spec(&applied, json!({}));
    let metric = r#".metadata.annotations["autoscaling.alpha.kubernetes.io/metrics"]"#;

    assert_eq!(paths(&cluster.plan(&spec)["objects"][0], "Removed"), [metric]);
    let plan = |manifest| with_manifests(&cluster, "plan -o json", &spec, &[manifest]).json()["objects"][0].take();
    assert_eq!(paths(&plan(applied.clone()), "Removed"), [metric]);
    let newer = plan(at("v2", json!({})));
    assert_eq!(
        (paths(&newer, "Removed"), &newer["warnings"][0]["type"]),
        (vec![metric, ".spec.targetCPUUtilizationPercentage"], &json!("Unchecked"))
    );
    assert_mentions(&plan(at("v2beta1", json!({})))["warnings"], &["UnservedVersion", "autoscaling/v2beta1"]);

    cluster.cli_with("migrate", &spec).ok();
    cluster.apply_as("app", &applied);
    assert!(!cluster.get(&at("v2", json!({})))["spec"]["metrics"].to_string().contains("memory"));
}

#[test]
fn a_schemaless_map_that_becomes_null_is_announced() {
    let cluster = Cluster::shared();
    cluster.install(&widget_crd(&cluster.group(), &[("v1", struct_of(json!({"values": schemaless()})))]));
    let with_context = |context| widget(&cluster.group(), "v1", "w", json!({"values": {"securityContext": context}}));
    cluster.create_as("old", &with_context(json!({"runAsUser": 5})));
    let manifest = with_context(json!({}));
    cluster.apply_as("app", &manifest);
    let spec = spec(&manifest, json!({}));

    let planned = cluster.plan(&spec)["objects"][0].take();
    cluster.cli_with("migrate", &spec).ok();

    assert_eq!(
        (paths(&planned, "Changed"), &planned["nextApplyFrom"]),
        (vec![".spec.values.securityContext"], &json!("Ownership"))
    );
    assert_eq!(cluster.apply_as("app", &manifest)["spec"]["values"], json!({"securityContext": null}));
}
