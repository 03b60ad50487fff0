//! What the operator selects, how it follows changes, and what it says about bad input.

use crate::harness::*;

fn is_migrated(cluster: &Cluster, manifest: &Value) -> bool {
    managers(&cluster.get(manifest)) == ["app/Apply"]
}

#[test]
fn kubectl_can_wait_for_ready_and_shows_the_counts_and_a_few_events() {
    let cluster = Cluster::shared();
    cluster.stuck_config_maps(30);
    let operator = cluster.operator("");
    let name = format!("{}-{}", cluster.namespace, "long".repeat(30));
    let migration = cluster.declare_as(&name, &config_maps(json!({})));

    cluster.kubectl(&format!("wait --for=condition=Ready --timeout=90s mfm/{name}"), "").ok();

    let table = cluster.kubectl("get mfm", "").ok();
    let rows: Vec<Vec<_>> = table.lines().map(|line| line.split_whitespace().skip(1).take(9).collect()).collect();
    assert_eq!(rows[0], ["MODE", "READY", "REASON", "SCANNED", "MIGRATED", "PENDING", "WAITING", "HELD", "FAILED"]);
    assert_eq!(rows[1], ["Migrate", "True", "Migrated", "30", "30", "0", "0", "0", "0"]);
    assert_eq!(cluster.get(&migration.manifest)["spec"]["keep"][2], ".spec.replicas");
    let events = || {
        cluster
            .kubectl(&format!("get events -n default --field-selector involvedObject.name={name} --no-headers"), "")
            .ok()
    };
    wait_until("the Event is there", || events().contains("Migrated"));
    assert!(events().lines().count() <= 2);
    assert!(operator.process.log().lines().all(|line| serde_json::from_str::<Value>(line).is_ok()));
    assert_mentions(cluster.kubectl("explain mfm.spec.legacyManagers.action", "").ok(), &["Release gives up"]);
}

#[test]
fn names_labels_and_the_skip_annotation_narrow_a_target() {
    let cluster = Cluster::shared();
    let [named, labelled, skipped, other] =
        ["named", "labelled", "skipped", "other"].map(|name| cluster.stuck_config_map(name));
    let mark = |object: &Value, metadata: Value| drop(cluster.patch_as("app", object, json!({"metadata": metadata})));
    let has_legacy = |object: &Value| managers(&cluster.get(object)).contains(&"old/Update".into());
    mark(&labelled, json!({"labels": {"tier": "web"}}));
    mark(&skipped, json!({"labels": {"tier": "web"}, "annotations": {"ssa-migrator.io/skip": "true"}}));
    let selector = json!({"matchExpressions": [{"key": "tier", "operator": "In", "values": ["web"]}]});
    let targets = json!([{"group": "core", "kind": "ConfigMap", "names": ["named"]}, {"kind": "ConfigMap", "labelSelector": selector}]);
    let _operator = cluster.operator("");
    let migration = cluster.declare(&config_maps(json!({"targets": targets})));

    migration.until_migrated(2);
    assert_eq!([&named, &labelled, &skipped, &other].map(has_legacy), [false, false, true, true]);

    mark(&skipped, json!({"annotations": null}));
    mark(&other, json!({"labels": {"tier": "web"}}));
    migration.until_migrated(4);
}

#[test]
fn a_wildcard_kind_takes_every_kind_of_its_group() {
    let cluster = Cluster::shared();
    for manifest in [deployment("web"), workload("DaemonSet", "agent")] {
        cluster.create_as("old", &manifest);
        cluster.apply_as("app", &manifest);
    }
    let status = cluster.operate(&config_maps(json!({"targets": [{"group": "apps", "kind": "*"}]})), "Migrated");
    let migrated = status["targets"].as_array().unwrap().iter().filter(|target| target["migrated"] == 1);
    assert_eq!(migrated.map(|target| &target["kind"]).collect::<Vec<_>>(), ["DaemonSet", "Deployment"]);
}

#[test]
fn a_namespace_comes_into_scope_with_its_label_and_leaves_with_it() {
    let cluster = Cluster::shared();
    let unlisted = cluster.create_as("test", &namespace(&format!("{}-unlisted", cluster.namespace)));
    let inside = cluster.stuck_config_map("web");
    let outside = cluster.stuck_config_map_in(name(&unlisted), "web");
    let label = |namespace: &Value, value| {
        cluster.patch_as("test", namespace, json!({"metadata": {"labels": {&cluster.namespace: value}}}))
    };
    label(&unlisted, json!("yes"));
    let _operator = cluster.operator("");
    let selector = json!({"matchLabels": {&cluster.namespace: "yes"}});
    let migration =
        cluster.declare(&config_maps(json!({"namespaces": [cluster.namespace], "namespaceSelector": selector})));
    migration.until("NothingToMigrate");

    label(&namespace(&cluster.namespace), json!("yes"));
    migration.until_migrated(1);
    assert!(is_migrated(&cluster, &inside) && !is_migrated(&cluster, &outside));

    migration.edit(json!({"namespaces": null})).until_migrated(2);
    label(&unlisted, Value::Null);
    migration.until_status(|status| status["summary"]["scanned"] == 1);
}

#[test]
fn an_entry_waits_for_min_age_and_then_goes_with_no_event() {
    let cluster = Cluster::shared();
    let manifest = cluster.stuck_config_map("web");
    let _operator = cluster.operator("");
    let migration = cluster.declare(&config_maps(json!({"minAge": "1h"})));
    assert_eq!(migration.until("Migrated")["summary"]["waiting"], 1);

    cluster.patch_as("old", &manifest, json!({"data": {"stale": "just now"}}));
    migration.edit(json!({"minAge": "3s"})).until_migrated(1);
}

#[test]
fn a_hold_for_an_entry_that_waits_for_min_age_lifts_with_no_event() {
    let cluster = Cluster::shared();
    let manifest = deployment_with_shared_sidecar(&cluster);
    backdate(&cluster, &manifest);
    let _operator = cluster.operator("");
    let newer_image = json!([{"op": "replace", "path": "/spec/template/spec/containers/1/image", "value": "proxy:3"}]);
    cluster.patch_as("injector", &manifest, newer_image);
    let both = json!([{"name": "old"}, {"name": "injector"}]);

    cluster.declare(&spec(&manifest, json!({"legacyManagers": both, "minAge": "5s"}))).until_migrated(1);
}

#[test]
fn a_scale_entry_can_be_released_and_a_status_entry_waits_for_its_own_applier() {
    let cluster = Cluster::shared();
    let manifest = with(deployment("web"), json!({"spec": {"replicas": 3}}));
    cluster.apply_as("app", &with(manifest.clone(), json!({"spec": {"replicas": 1}})));
    cluster.try_patch_as("old", &manifest, "/scale", json!({"spec": {"replicas": 3}})).unwrap();
    cluster.try_patch_as("old", &manifest, "/status", json!({"status": {"replicas": 3}})).unwrap();
    cluster.apply_as("app", &manifest);
    let fewer = with(manifest.clone(), json!({"spec": {"replicas": 2}}));
    assert_eq!(cluster.try_apply_as("app", &fewer, "").unwrap_err().code, 409);

    let legacy = json!([{"name": "old", "subresources": ["scale"], "action": "Release"}, {"name": "old"}]);
    let status = cluster.operate(&spec(&manifest, json!({"legacyManagers": legacy})), "Migrated");

    assert_eq!(status["summary"]["waiting"], 1);
    assert_eq!(managers(&cluster.apply_as("app", &fewer)), ["app/Apply", "old/Update/status"]);
}

#[test]
fn a_kind_is_followed_as_its_crd_arrives_goes_and_returns() {
    let cluster = Cluster::shared();
    let crd = widget_crd(&cluster.group(), &[("v1", schemaless())]);
    let manifest = widget(&cluster.group(), "v1", "w", json!({"a": 1}));
    let other = cluster.stuck_config_map("web");
    let _operator = cluster.operator("");
    let migration = cluster.declare(&config_maps(
        json!({"targets": [{"group": cluster.group(), "kind": "Widget"}, {"kind": "ConfigMap"}]}),
    ));

    for round in 1..=2 {
        migration.until_status(|status| {
            status["ready"]["reason"] == "KindNotFound" && status["summary"]["migrated"] == round
        });
        wait_until("the CRD is gone", || cluster.request("GET", &cluster.url(&crd), None).is_err());
        cluster.install(&crd);
        eventually(|| cluster.try_create_as("old", &manifest));
        cluster.apply_as("app", &manifest);
        migration.until_migrated(round + 1);
        cluster.delete(&crd);
    }
    assert!(is_migrated(&cluster, &other));
}

#[test]
fn an_unknown_kind_suggests_the_near_miss() {
    let cluster = Cluster::shared();
    let _operator = cluster.operator("");
    let slips = [
        ("apps", "deployments"),
        ("apps", "deployment"),
        ("apps", "Deploymnet"),
        ("", "Deployment"),
        ("extensions", "Deployment"),
    ];
    for (number, (group, kind)) in slips.into_iter().enumerate() {
        let migration = cluster
            .declare_as(&format!("m{number}"), &config_maps(json!({"targets": [{"group": group, "kind": kind}]})));
        assert_mentions(&migration.until("KindNotFound")["ready"]["message"], &["{group: apps, kind: Deployment}"]);
    }
    let old_version = config_maps(json!({"targets": [{"group": "apps", "version": "v1beta1", "kind": "Deployment"}]}));
    assert_mentions(cluster.cli_with("plan", &old_version).exits(1).stderr, &["v1beta1", "apps/v1"]);
}

#[test]
fn a_file_and_the_server_refuse_the_same_specs() {
    let cluster = Cluster::shared();
    let legacy = |item| json!({"legacyManagers": [item]});
    let by_the_schema = [
        (json!({"targets": []}), "spec.targets"),
        (json!({"legacyManagers": null}), "spec.legacyManagers"),
        (legacy(json!({"name": "Go-http-client"})), "Release gives up"),
        (legacy(json!({"name": "old", "subresources": ["scale"]})), "can't be adopted"),
        (legacy(json!({"name": "old", "operations": ["Patch"]})), "spec.legacyManagers[0].operations[0]"),
        (json!({"mode": "dryrun"}), "spec.mode"),
        (json!({"minAge": "5 minutes"}), "spec.minAge"),
        (json!({"accept": ["TooLarge"]}), "spec.accept[0]"),
        (json!({"targetManager": "a".repeat(129)}), "spec.targetManager"),
        (json!({"namespaces": []}), "spec.namespaces"),
        (json!({"preflight": "false"}), "spec.preflight"),
        (json!({"namespaceSelector": {"matchExpressions": [{"key": "a", "operator": "In"}]}}), "need values"),
    ];
    for (extra, named) in by_the_schema {
        let spec = config_maps(extra);
        assert_mentions(cluster.try_create_as("test", &manifest("m", &spec)).unwrap_err(), &["422", named]);
        assert_mentions(cluster.cli_with("plan", &spec).exits(1).stderr, &[named]);
    }

    let _operator = cluster.operator("");
    let good = cluster.stuck_config_map("web");
    let by_the_operator = [
        (json!({"keep": [".spec", "spec.replicas"]}), "spec.keep[1]"),
        (json!({"keep": [".metadata.labels.app.example"]}), "spec.keep[0]"),
        (json!({"namespaces": ["*"]}), "spec.namespaces[0]"),
        (json!({"targetManager": "a\u{1b}[2J"}), "spec.targetManager"),
        (legacy(json!({"name": "old", "subresources": ["Status"]})), "spec.legacyManagers[0].subresources[0]"),
        (legacy(json!({"name": "app", "operations": ["Apply"]})), "spec.legacyManagers[0].operations"),
    ];
    for (number, (extra, named)) in by_the_operator.into_iter().enumerate() {
        let spec = config_maps(extra);
        assert_mentions(
            &cluster.declare_as(&format!("bad{number}"), &spec).until("InvalidSpec")["ready"]["message"],
            &[named],
        );
        assert_mentions(cluster.cli_with("plan", &spec).exits(1).stderr, &[named]);
    }
    cluster.migration("bad0").edit(json!({"keep": null})).until_migrated(1);
    assert!(is_migrated(&cluster, &good));
}

#[test]
fn a_missing_permission_names_the_rule_and_roles_in_the_namespace_suffice() {
    let cluster = Cluster::shared();
    let manifest = cluster.stuck_config_map("web");
    cluster.grant("limited", None, json!([own_rules()]));
    let flags = format!("--no-journal --kubeconfig {}", cluster.kubeconfig_of("limited").display());
    let _operator = cluster.operator(&flags);
    let migration = cluster.declare(&config_maps(json!({})));
    let until_told = |verbs: &str| {
        let rule = format!(r#"{{apiGroups: [""], resources: ["configmaps"], verbs: [{verbs}]}}"#);
        migration.until_status(|status| {
            status["ready"]["reason"] == "Forbidden" && status["ready"]["message"].as_str().unwrap().contains(&rule)
        })
    };

    until_told(r#""get", "list", "watch""#);
    cluster.grant("limited", Some(&cluster.namespace), json!([config_map_rule(&["get", "list", "watch"])]));
    until_told(r#""patch""#);
    let plan = cluster
        .cli_with(&format!("plan -o json {}", flags.replace("--no-journal", "")), &config_maps(json!({})))
        .exits(3)
        .json();
    assert_eq!(
        (&plan["objects"][0]["reason"], paths(&plan["objects"][0], "Removed")),
        (&json!("Forbidden"), vec![".data.stale"])
    );
    cluster.grant("limited", Some(&cluster.namespace), json!([config_map_rule(&["get", "list", "watch", "patch"])]));
    assert_mentions(&migration.until("BackupUnavailable")["ready"]["message"], &["secrets", r#"["create"]"#]);
    cluster.create_as("test", &namespace(&cluster.state_namespace()));
    cluster.grant("limited", Some(&cluster.state_namespace()), json!([backup_rule()]));

    migration.until_migrated(1);
    assert!(is_migrated(&cluster, &manifest));
}

#[test]
fn with_no_right_to_read_the_crd_no_entry_is_dropped_on_a_guess() {
    let cluster = Cluster::shared();
    cluster.install(&widget_crd(&cluster.group(), &[("v1", schemaless())]));
    let widget = cluster.create_as("old", &widget(&cluster.group(), "v1", "w", json!({"a": "x"})));
    cluster.grant(
        "tenant",
        Some(&cluster.namespace),
        json!([{"apiGroups": [cluster.group()], "resources": ["widgets"], "verbs": ["*"]}]),
    );
    let line = format!("migrate --no-journal --no-backup --kubeconfig {}", cluster.kubeconfig_of("tenant").display());

    let dropping = spec(&widget, json!({"staleVersions": "Drop"}));
    assert_mentions(cluster.cli_with(&line, &dropping).exits(1).stderr, &["customresourcedefinitions"]);
    assert_mentions(cluster.cli_with(&line, &spec(&widget, json!({"targetManager": null}))).ok(), &["1 migrated"]);
}

#[test]
fn the_first_sight_of_the_target_ends_target_never_seen() {
    let cluster = Cluster::shared();
    cluster.create_as("old", &config_map("waits", &["a"]));
    cluster.create_as("other", &config_map("clean", &["a"]));
    let _operator = cluster.operator("");
    let migration = cluster.declare(&config_maps(json!({})));
    migration.until("TargetNeverSeen");

    cluster.apply_as("app", &config_map("clean", &["a"]));

    assert_eq!(migration.until("Migrated")["summary"]["waiting"], 1);
}

#[test]
fn an_object_costs_few_requests_and_a_converged_migration_none() {
    for (preflight, each) in [(true, 2), (false, 1)] {
        let cluster = Cluster::shared();
        cluster.stuck_config_maps(400);
        cluster.create_as("test", &namespace(&cluster.state_namespace()));
        let proxy = cluster.proxy();
        let _operator = cluster.operator(&format!("--writes-per-second 0 {}", proxy.flag));
        let migration = cluster.declare(&config_maps(json!({"preflight": preflight})));
        migration.until_migrated(400);
        assert_eq!(proxy.count(|seen| seen.url.contains("/configmaps/c")), 400 * each);
        assert!(proxy.count(|seen| seen.method == "POST" && seen.url.contains("/configmaps")) <= 4);

        let so_far = proxy.requests().len();
        cluster.apply_as("app", &config_map("c00000", &["keep"]));
        cluster.apply_as("app", &config_map("needs-nothing", &["keep"]));
        migration.until_count("scanned", 401);
        let since: Vec<_> = proxy.requests().split_off(so_far);
        assert!(since.iter().all(|seen| seen.url.contains("/status") || seen.url.contains("/events")), "{since:?}");
    }
}

#[test]
fn sigterm_finishes_the_write_in_flight_and_exits_0() {
    let cluster = Cluster::shared();
    let manifest = cluster.stuck_config_map("web");
    let proxy = cluster.proxy();
    let (arrived, release) = proxy.catch_write();
    let mut operator = cluster.operator(&proxy.flag);
    cluster.declare(&config_maps(json!({})));

    arrived();
    operator.process.signal("TERM");
    wait_until("it is shutting down", || operator.process.log().contains("stopping"));
    assert!(operator.process.is_running());
    release();

    assert_eq!(operator.process.exit_code(), Some(0));
    assert!(is_migrated(&cluster, &manifest));
}

#[test]
fn a_crd_older_than_the_operator_is_named_as_the_cause() {
    let cluster = Cluster::fresh(&[]);
    let crd = include_str!("../../config/crd/managedfieldsmigrations.yaml");
    cluster.install(&serde_saphyr::from_str(&crd.replace("awaitingApply", "older")).unwrap());
    let operator = cluster.operator("");
    let migration = cluster.declare(&config_maps(json!({})));

    wait_until("it says so", || operator.process.log().contains("CRD is older than this operator"));
    cluster.install_our_crd();

    migration.until("NothingToMigrate");
}
