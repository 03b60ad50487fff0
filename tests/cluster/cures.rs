//! What a migration cures. Each test shows the symptom first, and proves the cure by the target's next apply.

use crate::harness::*;

fn from(name: &str) -> Value {
    json!({"legacyManagers": [{"name": name}]})
}

#[test]
fn c1_a_key_dropped_from_the_manifest_disappears() {
    let cluster = Cluster::shared();
    cluster.kubectl("apply -f -", config_map("web", &["keep", "stale"])).ok();
    let manifest = config_map("web", &["keep"]);
    let before = cluster.apply_as("app", &manifest);
    assert_eq!(keys(&before), ["keep", "stale"]);
    let spec = spec(&manifest, from("kubectl-client-side-apply"));
    let planned = cluster.plan(&spec)["objects"][0].clone();
    assert_mentions(paths(&planned, "Removed").join(" "), &[".data.stale"]);

    cluster.operate(&spec, "Migrated");

    let after = cluster.get(&manifest);
    assert_eq!(values(&after), values(&before));
    assert_eq!(entries(&after), &planned["managedFields"]);
    assert_eq!(keys(&cluster.apply_as("app", &manifest)), ["keep"]);
}

#[test]
fn c2_each_status_controller_gets_an_apply_entry_of_its_own() {
    let cluster = Cluster::shared();
    cluster.install(&widget_crd(&cluster.group(), &[("v1", schemaless())]));
    let certificate = cluster.create_as("user", &widget(&cluster.group(), "v1", "tls", json!({"host": "a"})));
    let status =
        |status| object(certificate["apiVersion"].as_str().unwrap(), "Widget", "tls", json!({"status": status}));
    let [keys, ready, trigger] =
        ["key-manager", "readiness", "trigger"].map(|name| format!("cert-manager-certificates-{name}"));
    cluster.try_apply_as(&keys, &status(json!({})), "/status").unwrap();
    let many: Value = (0..12).map(|number| (format!("detail{number}"), "x")).collect();
    cluster
        .try_patch_as(&keys, &certificate, "/status", json!({"status": with(many, json!({"nextKey": "k"}))}))
        .unwrap();
    let is_ready = json!({"type": "Ready", "status": "True"});
    cluster
        .try_patch_as(
            &ready,
            &certificate,
            "/status",
            json!({"status": {"conditions": [is_ready], "notAfter": "soon"}}),
        )
        .unwrap();
    let issuing =
        json!([{"op": "add", "path": "/status/conditions/-", "value": {"type": "Issuing", "status": "True"}}]);
    cluster.try_patch_as(&trigger, &certificate, "/status", issuing).unwrap();
    let readiness = status(json!({"conditions": [is_ready]}));
    assert_eq!(cluster.try_apply_as(&ready, &readiness, "/status").unwrap()["status"]["notAfter"], "soon");

    cluster.operate(
        &spec(&certificate, json!({"legacyManagers": [{"name": "cert-manager-*"}], "targetManager": null})),
        "Migrated",
    );

    let expected = [&keys, &ready, &trigger].map(|name| format!("{name}/Apply/status"));
    assert_eq!(managers(&cluster.get(&certificate)), [&expected[..], &["user/Update".into()]].concat());
    let status = cluster.try_apply_as(&ready, &readiness, "/status").unwrap()["status"].take();
    assert_eq!((&status["notAfter"], &status["nextKey"]), (&Value::Null, &json!("k")));
    assert_eq!(status["conditions"].as_array().unwrap().len(), 2);
}

#[test]
fn c3_two_legacy_names_go_to_one_target_and_the_owner_reference_follows() {
    let cluster = Cluster::shared();
    let owner =
        json!({"metadata": {"ownerReferences": [{"apiVersion": "v1", "kind": "Bundle", "name": "b", "uid": "1"}]}});
    let bundle = cluster.create_as("trust-manager", &with(config_map("ca", &["keep", "first"]), owner.clone()));
    cluster.patch_as("Go-http-client", &bundle, json!({"data": {"second": "x"}}));
    let legacy = json!([{"name": "trust-manager"}, {"name": "Go-http-client", "action": "Adopt"}]);
    let _operator = cluster.operator("");
    let extra = json!({"legacyManagers": legacy, "targetManager": "trust-manager", "requireTargetApplied": false});
    let migration = cluster.declare(&spec(&bundle, extra));

    assert_eq!(migration.until_migrated(1)["summary"]["retained"], 1);
    assert_eq!(managers(&cluster.get(&bundle)), ["trust-manager/Apply", "trust-manager/Update"]);

    let applied = cluster.apply_as("trust-manager", &with(config_map("ca", &["keep"]), owner));
    assert_eq!(keys(&applied), ["keep"]);
    wait_until("the remnant dissolves", || managers(&cluster.get(&bundle)) == ["trust-manager/Apply"]);
    migration.until_status(|status| status["summary"]["retained"] == 0 && status["summary"]["migrated"] == 1);
}

#[test]
fn c4_a_patched_finalizer_survives_unless_nothing_is_kept() {
    let cluster = Cluster::shared();
    let manifest = deployment("web");
    let status = object("apps/v1", "Deployment", "web", json!({"status": {"observedGeneration": 1}}));
    let finalizer = json!([{"op": "add", "path": "/metadata/finalizers", "value": ["example.io/x"]}]);
    cluster.apply_as("app", &manifest);
    cluster.patch_as("app", &manifest, finalizer.clone());
    cluster.try_apply_as("app", &status, "/status").unwrap();
    let proxy = cluster.proxy();
    let _operator = cluster.operator(&proxy.flag);
    let migration = cluster.declare(&spec(&manifest, from("app")));
    cluster.patch_as("someone", &migration.manifest, finalizer);

    assert_eq!(migration.until("Migrated")["summary"]["retained"], 1);
    cluster.try_apply_as("app", &status, "/status").unwrap();
    assert_eq!(cluster.apply_as("app", &manifest)["metadata"]["finalizers"], json!(["example.io/x"]));

    migration.edit(json!({"keep": []})).until_migrated(1);
    assert_eq!(cluster.apply_as("app", &manifest)["metadata"]["finalizers"], Value::Null);
    assert!(managers(&cluster.get(&migration.manifest)).contains(&"ssa-migrator/Apply/status".into()));
    assert_eq!(proxy.count(|seen| seen.url.contains("/status") && seen.body.contains("managedFields")), 0);
    cluster.patch_as("someone", &migration.manifest, json!({"metadata": {"finalizers": null}}));
}

#[test]
fn c5_a_crd_applies_without_force() {
    let cluster = Cluster::shared();
    for operation in ["Apply", "Update"] {
        let group = format!("{}.{}", operation.to_lowercase(), cluster.group());
        let [old, new] = [&["a"][..], &["a", "b"]].map(|fields| widget_crd(&group, &[("v1", strings(fields))]));
        if operation == "Apply" {
            cluster.apply_as("application/apply-patch", &old);
        } else {
            cluster.create_as("application/apply-patch", &old);
        }
        cluster.apply_as("app", &old);
        assert_mentions(cluster.try_apply_as("app", &new, "").unwrap_err(), &["409", ".spec.versions"]);

        let mut spec =
            spec(&old, json!({"legacyManagers": [{"name": "application/apply-patch", "operations": [operation]}]}));
        spec["targets"][0]["names"] = json!([name(&old)]);
        cluster.operate(&spec, "Migrated");

        assert_eq!(cluster.apply_as("app", &new)["spec"]["versions"], new["spec"]["versions"]);
    }
}

#[test]
fn c6_release_frees_the_appliers_labels_and_spares_the_platforms() {
    let cluster = Cluster::shared();
    let labelled =
        |labels| with(namespace(&format!("{}-shop", cluster.namespace)), json!({"metadata": {"labels": labels}}));
    let platform = json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "baseline"}, "annotations": {"platform.io/range": "1"}}});
    let shop = cluster.create_as("platform", &with(labelled(json!({"team": "a", "tier": "1"})), platform));
    cluster.patch_as("someone", &shop, json!({"metadata": {"managedFields": [{}]}}));
    cluster.apply_as("argocd-controller", &labelled(json!({"team": "a", "tier": "1"})));
    let changed = labelled(json!({"team": "b"}));
    assert_mentions(cluster.try_apply_as("argocd-controller", &changed, "").unwrap_err(), &["before-first-apply"]);
    let by = |action| {
        let targets = json!([{"kind": "Namespace", "names": [name(&shop)]}]);
        json!({"targets": targets, "legacyManagers": [{"name": "before-first-apply", "action": action}], "targetManager": "argocd-controller"})
    };

    let removed =
        [r#".metadata.annotations["platform.io/range"]"#, r#".metadata.labels["pod-security.kubernetes.io/enforce"]"#];
    assert_eq!(paths(&cluster.plan(&by("Adopt"))["objects"][0], "Removed"), removed);
    cluster.operate(&by("Release"), "Migrated");

    let metadata = cluster.apply_as("argocd-controller", &changed)["metadata"].take();
    assert_eq!((&metadata["labels"]["team"], &metadata["labels"]["tier"]), (&json!("b"), &Value::Null));
    assert_eq!(metadata["labels"]["pod-security.kubernetes.io/enforce"], "baseline");
    assert_eq!(metadata["annotations"]["platform.io/range"], "1");
}

#[test]
fn c7_a_renamed_applier_can_change_its_port() {
    let cluster = Cluster::shared();
    cluster.apply_as("old", &service("kafka", 9092));
    let moved = service("kafka", 19092);
    assert_eq!(cluster.try_apply_as("app", &moved, "").unwrap_err().code, 422);

    let rename = json!({"legacyManagers": [{"name": "old", "operations": ["Apply"]}], "requireTargetApplied": false});
    cluster.operate(&spec(&moved, rename), "Migrated");

    let ports = cluster.apply_as("app", &moved)["spec"]["ports"].take();
    assert_eq!((ports.as_array().unwrap().len(), &ports[0]["port"]), (1, &json!(19092)));
}

#[test]
fn c8_helm_4_upgrades_a_release_that_was_edited_by_hand() {
    let cluster = Cluster::shared();
    write_chart(&cluster);
    cluster.helm(3, "install web ./chart --set image=app:1").ok();
    cluster.kubectl("set image deployment/web app=app:hotfix", "").ok();
    let upgrade = "upgrade web ./chart --server-side=true --set image=app:2";
    assert_mentions(cluster.helm(4, upgrade).exits(1).stderr, &["conflict", "kubectl-set"]);

    let to_helm = json!({"legacyManagers": [{"name": "helm"}, {"name": "kubectl-set"}], "targetManager": "helm"});
    cluster.operate(&spec(&deployment("web"), to_helm), "Migrated");

    cluster.helm(4, upgrade).ok();
    assert_eq!(cluster.get(&deployment("web"))["spec"]["template"]["spec"]["containers"][0]["image"], "app:2");
}

#[test]
fn c9_objects_restored_after_ready_are_migrated_once_the_target_applies() {
    let cluster = Cluster::shared();
    let manifest = cluster.stuck_config_map("web");
    let _operator = cluster.operator("");
    let migration = cluster.declare(&spec(&manifest, json!({"legacyManagers": [{"name": "old"}, {"name": "velero"}]})));
    migration.until_migrated(1);

    cluster.delete(&manifest);
    cluster.create_as("velero", &config_map("web", &["keep", "stale"]));
    assert_eq!(migration.until_count("waiting", 1)["ready"]["reason"], "Migrated");
    assert_eq!(keys(&cluster.apply_as("app", &manifest)), ["keep", "stale"]);

    migration.until_migrated(2);
    assert_eq!(keys(&cluster.apply_as("app", &manifest)), ["keep"]);
}

#[test]
fn c10_an_entry_at_an_older_version_is_merged_and_not_discarded() {
    let cluster = Cluster::shared();
    let fields = strings(&["keep", "stale"]);
    cluster.install(&widget_crd(&cluster.group(), &[("v1alpha1", fields.clone()), ("v1", fields)]));
    cluster.create_as("old", &widget(&cluster.group(), "v1alpha1", "w", json!({"keep": "x", "stale": "x"})));
    let manifest = widget(&cluster.group(), "v1", "w", json!({"keep": "x"}));
    assert_eq!(cluster.apply_as("app", &manifest)["spec"]["stale"], "x");

    cluster.operate(&spec(&manifest, json!({})), "Migrated");

    assert_eq!(cluster.apply_as("app", &manifest)["spec"], json!({"keep": "x"}));
}

#[test]
fn c11_relabel_cures_entries_at_a_removed_version_and_unites_those_that_collide() {
    let cluster = Cluster::shared();
    let fields = strings(&["a", "b", "c"]);
    cluster.install(&widget_crd(&cluster.group(), &[("v1alpha1", fields.clone()), ("v1", fields.clone())]));
    let [relabelled, dropped] = ["relabelled", "dropped"].map(|name| {
        cluster.create_as("tool", &widget(&cluster.group(), "v1alpha1", name, json!({"a": "x"})));
        let manifest = widget(&cluster.group(), "v1", name, json!({"c": "x"}));
        cluster.patch_as("tool", &manifest, json!({"spec": {"b": "x"}}));
        manifest
    });
    remove_old_version(&cluster, fields, &relabelled);

    for (manifest, policy, owned) in [
        (relabelled, "Relabel", json!({"f:spec": {".": {}, "f:a": {}, "f:b": {}}})),
        (dropped, "Drop", json!({"f:spec": {"f:b": {}}})),
    ] {
        let targets = json!([{"group": cluster.group(), "kind": "Widget", "names": [name(&manifest)]}]);
        cluster.operate(&json!({"targets": targets, "staleVersions": policy}), "Migrated");

        let applied = cluster.apply_as("app", &manifest);
        assert_eq!(applied["spec"], json!({"a": "x", "b": "x", "c": "x"}));
        assert_eq!(managers(&applied), ["app/Apply", "tool/Update"]);
        assert_eq!(entries(&applied)[1]["fieldsV1"], owned);
    }
}

#[test]
fn c11_relabel_cures_entries_at_a_version_that_lacks_a_defaulted_field() {
    let cluster = Cluster::shared();
    let manifest = outgrown_widget(&cluster);
    cluster.assert_held(&manifest, &spec(&manifest, json!({})), "StaleVersion");

    cluster.operate(
        &spec(&manifest, json!({"legacyManagers": null, "targetManager": null, "staleVersions": "Relabel"})),
        "Migrated",
    );

    assert_eq!(managers(&cluster.apply_as("app", &manifest)), ["app/Apply", "old/Update", "tool/Update"]);
}

#[test]
fn c12_server_defaults_come_back_and_start_no_rollout() {
    let cluster = Cluster::shared();
    let stateful = with(workload("StatefulSet", "db"), json!({"spec": {"serviceName": "db"}}));
    for manifest in [deployment("web"), service("web", 80), stateful] {
        cluster.create_as("old", &manifest);
        let before = cluster.apply_as("app", &manifest);
        let spec = spec(&manifest, json!({}));

        let planned = cluster.plan(&spec)["objects"][0].take();
        assert_eq!(paths(&planned, "Redefaulted").len(), planned["nextApply"].as_array().unwrap().len(), "{planned}");
        assert!(paths(&planned, "Redefaulted").len() > 3 && planned["nextApplyRollsOut"] == false);
        cluster.operate(&spec, "Migrated");

        assert_eq!(values(&cluster.apply_as("app", &manifest)), values(&before));
    }
}

#[test]
fn c13_a_wildcard_finds_each_objects_own_target() {
    let cluster = Cluster::shared();
    let targets = ["pulumi-kubernetes-1a2b", "pulumi-kubernetes-9f8e"];
    for target in targets {
        cluster.create_as("pulumi-kubernetes", &config_map(target, &["keep", "stale"]));
        assert_eq!(keys(&cluster.apply_as(target, &config_map(target, &["keep"]))), ["keep", "stale"]);
    }

    let extra = with(from("pulumi-kubernetes"), json!({"targetManager": "pulumi-kubernetes-*"}));
    cluster.operate(&spec(&config_map("any", &[]), extra), "Migrated");

    for target in targets {
        assert_eq!(keys(&cluster.apply_as(target, &config_map(target, &["keep"]))), ["keep"]);
    }
}

#[test]
fn a_migration_and_an_apply_leave_what_kubectls_own_migration_leaves() {
    let cluster = Cluster::shared();
    let env = |names: &[&str]| {
        let env: Vec<_> = names.iter().map(|name| json!({"name": name, "value": "x"})).collect();
        with_pod(deployment("web"), json!({"containers": [with(container("app"), json!({"env": env}))]}))
    };
    let label = json!({"metadata": {"labels": {"stale": "x"}}});
    let two_ports = json!({"spec": {"ports": [{"name": "main", "port": 80}, {"name": "stale", "port": 81}]}});
    let pairs = [
        (config_map("web", &["keep", "stale"]), config_map("web", &["keep"])),
        (with(env(&["KEEP", "STALE"]), json!({"spec": {"replicas": 3}})), env(&["KEEP"])),
        (with(service("web", 80), two_ports), service("web", 80)),
    ];
    let reference = format!("{}-kubectl", cluster.namespace);
    cluster.create_as("test", &namespace(&reference));
    let comparable = |mut object: Value| {
        for entry in object["metadata"]["managedFields"].as_array_mut().unwrap().iter_mut() {
            entry["time"] = Value::Null;
        }
        let metadata = json!({"namespace": null, "uid": null, "resourceVersion": null, "creationTimestamp": null, "generation": null});
        with(object, json!({"metadata": metadata, "spec": {"clusterIP": null, "clusterIPs": null}}))
    };
    for (old, new) in pairs {
        let old = with(old, label.clone());
        cluster.kubectl(&format!("apply -n {reference} -f -"), &old).ok();
        let server_side =
            format!("apply -n {reference} --server-side --field-manager=app --show-managed-fields -o json -f -");
        cluster.kubectl(&server_side, &new).ok();
        let expected = cluster.get(&with(new.clone(), json!({"metadata": {"namespace": reference}})));

        cluster.kubectl("apply -f -", &old).ok();
        cluster.apply_as("app", &new);
        cluster.operate(&spec(&new, with(from("kubectl-client-side-apply"), json!({"keep": []}))), "Migrated");

        let ours = comparable(cluster.apply_as("app", &new));
        assert!(!ours.to_string().to_lowercase().contains("stale"));
        assert_eq!(ours, comparable(expected));
    }
}
