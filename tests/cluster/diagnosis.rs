//! From a symptom to the cured apply, by following nothing but our own output.

use crate::harness::*;

const CLIENT_SIDE: &str = "kubectl-client-side-apply";

fn audit(cluster: &Cluster, what: &str) -> String {
    cluster.cli(&format!("audit {what} -n {}", cluster.namespace)).ok()
}

/// Takes the suggestion for these manifests, applies them with no force, and returns the suggestion and the results.
#[track_caller]
fn cure(cluster: &Cluster, to: &str, manifests: &[Value]) -> (String, Vec<Value>) {
    will_apply(cluster, manifests);
    let suggested = cluster.cli_on_next(&format!("audit --to {to} --suggest --exit-code")).exits(3);
    assert!(!suggested.stderr.contains("warning"), "{}", suggested.stderr);
    cluster.carry_out(&suggested.stdout);
    (suggested.stdout, manifests.iter().map(|manifest| cluster.apply_as(to, manifest)).collect())
}

#[track_caller]
fn assert_refused(cluster: &Cluster, manager: &str, manifest: &Value, code: u16) {
    assert_eq!(cluster.try_apply_as(manager, manifest, "?dryRun=All").unwrap_err().code, code);
}

#[track_caller]
fn assert_as_fresh(cluster: &Cluster, manifest: &Value) {
    let fresh = with(manifest.clone(), json!({"metadata": {"name": "fresh"}}));
    assert_eq!(cluster.get(manifest)["spec"], cluster.try_apply_as("any", &fresh, "?dryRun=All").unwrap()["spec"]);
}

fn env(names: &[&str]) -> Value {
    json!({"env": names.iter().map(|name| json!({"name": name, "value": "x"})).collect::<Vec<_>>()})
}

#[test]
fn a_refused_first_apply_is_traced_to_the_old_probe() {
    let cluster = Cluster::shared();
    let old = with(env(&["DEBUG"]), json!({"livenessProbe": {"exec": {"command": ["true"]}}}));
    cluster.kubectl("apply -f -", app_with("web", old)).ok();
    cluster.patch_as("kubectl-edit", &deployment("web"), json!({"spec": {"minReadySeconds": 5}}));
    let next = app_with("web", json!({"livenessProbe": {"grpc": {"port": 80}}}));
    assert_refused(&cluster, "gitops", &next, 422);
    will_apply(&cluster, &[next.clone(), config_map("new", &[])]);
    let steady =
        |text: String| text.replace(&cluster.state_namespace(), "ssa-migrator").replace(&cluster.namespace, "shop");

    assert_golden("audit-manifests.txt", &steady(cluster.cli_on_next("audit --to gitops").ok()));
    let found = &cluster.cli_on_next("audit --to gitops -o json").json()["objects"][0];
    let exec = r#".spec.template.spec.containers[name="app"].livenessProbe.exec"#;
    assert_eq!(
        found["leftovers"][0],
        json!({"path": exec, "owners": [format!("{CLIENT_SIDE} (Update)")], "fate": "Clashes", "fix": null})
    );
    let suggested = cluster.cli_on_next("audit --to gitops --suggest").ok();
    assert_golden(
        "audit-manifests-suggest.yaml",
        &steady(suggested.replace(&suggested_names(&suggested)[0], "shop-to-gitops-2d7fbdcd")),
    );

    cluster.carry_out(&suggested);
    cluster.follow(&suggested, &["fix", "minReadySeconds"]).ok();

    cluster.apply_as("gitops", &next);
    assert_as_fresh(&cluster, &next);
    cluster.cli_on_next("audit --to gitops --exit-code").ok();
    assert!(!audit(&cluster, "deploy --exit-code").contains("shares no field"));
}

#[test]
fn a_default_that_no_one_owns_is_adopted_where_it_gets_the_apply_refused() {
    let cluster = Cluster::shared();
    cluster.apply_as("app", &deployment("web"));
    cluster.apply_as("app", &deployment("other"));
    let next = with(deployment("web"), json!({"spec": {"strategy": {"type": "Recreate"}}}));
    assert_refused(&cluster, "app", &next, 422);
    let shown = audit(&cluster, "deploy/web --path .spec.strategy --exit-code");
    assert!(
        shown.lines().any(|line| line.contains("rollingUpdate.maxSurge") && line.ends_with("no owner; a default")),
        "{shown}"
    );

    let (suggested, _) = cure(&cluster, "app", &[next.clone(), deployment("other")]);

    assert_mentions(&suggested, &["adoptUnowned:\n  - .spec.strategy.rollingUpdate\n", "to 1 object"]);
    assert_as_fresh(&cluster, &next);
}

#[test]
fn a_key_or_item_that_lost_its_owner_is_listed_with_its_fix() {
    let cluster = Cluster::shared();
    let settings = cluster.stuck_config_map("settings");
    remove_entry(&cluster, &settings, "old");
    assert_mentions(
        cluster.cli(&format!("audit cm/settings -n {} --exit-code", cluster.namespace)).exits(3).stdout,
        &["No one owns these"],
    );
    cluster.follow(&audit(&cluster, "cm/settings"), &["fix", ".data.stale"]).ok();
    assert_eq!(keys(&cluster.apply_as("app", &settings)), ["keep"]);

    let item = with(strings(&["name"]), json!({"required": ["name"]}));
    let install = |list| cluster.install(&widget_crd(&cluster.group(), &[("v1", struct_of(json!({"items": list})))]));
    let with_items = |names: &[&str]| {
        widget(
            &cluster.group(),
            "v1",
            "w",
            json!({"items": Vec::from_iter(names.iter().map(|name| json!({"name": name})))}),
        )
    };
    install(json!({"type": "array", "items": item}));
    cluster.apply_as("app", &with_items(&["a", "it's $(gone)"]));
    install(keyed_list(&["name"], item));
    let next = with_items(&["a"]);
    wait_until("the list is keyed", || {
        cluster.try_apply_as("app", &next, "?dryRun=All").unwrap()["spec"] != next["spec"]
    });
    cluster.apply_as("app", &next);
    will_apply(&cluster, std::slice::from_ref(&next));

    let shown = eventually(|| {
        Some(cluster.cli_on_next("audit --to app --exit-code")).filter(|shown| shown.code == 3).ok_or("no finding")
    });
    cluster.follow(&shown.stdout, &["fix"]).ok();
    assert_eq!(cluster.apply_as("app", &next)["spec"], next["spec"]);
}

#[test]
fn what_a_release_leaves_stuck_is_said_and_still_reported() {
    let cluster = Cluster::shared();
    let term = json!({"matchExpressions": [{"key": "disk", "operator": "Exists"}]});
    let affinity =
        json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}});
    let manifests = ["by-hand", "suggested"].map(deployment);
    for manifest in &manifests {
        cluster.create_as("old", &with_pod(manifest.clone(), json!({"affinity": affinity})));
        cluster.patch_as("old", manifest, json!({"metadata": {"managedFields": [{}]}}));
        cluster.apply_as("app", manifest);
    }
    let suggested = audit(&cluster, "deploy/by-hand --suggest");
    assert_mentions(&suggested, &["action: Release", "That leaves the stuck fields in place"]);
    cluster.write_file("m.yaml", suggested.replace("DryRun", "Migrate"));
    cluster.cli("migrate -f m.yaml").ok();
    assert_mentions(
        audit(&cluster, "deploy"),
        &["before-first-apply wrote fields that app does not own", "theirs: .spec.template.spec.affinity (1)"],
    );

    cluster.follow(&suggested, &["fix"]).ok();
    cluster.apply_as("app", &manifests[0]);
    assert_mentions(cure(&cluster, "app", &manifests[1..]).0, &["Unrelated writers share that name"]);

    for manifest in manifests.iter() {
        assert_as_fresh(&cluster, manifest);
    }
}

#[test]
fn a_container_under_ancient_changes_is_found() {
    let cluster = Cluster::shared();
    let web = deployment("web");
    cluster.apply_as("app", &web);
    cluster.patch_as(
        "first",
        &web,
        json!([{"op": "add", "path": "/spec/template/spec/containers/-", "value": container("debug")}]),
    );
    backdate(&cluster, &web);
    for number in 0..10 {
        drop(cluster.patch_as(
            &format!("w{number}"),
            &web,
            json!({"metadata": {"labels": {format!("l{number}"): "x"}}}),
        ))
    }
    assert!(managers(&cluster.get(&web)).contains(&"ancient-changes/Update".into()));

    let one = cluster.follow(&audit(&cluster, "deploy"), &["audit deployment.apps/web"]).ok();
    cluster.follow(&one, &["fix", "debug"]).ok();

    cluster.apply_as("app", &web);
    assert_as_fresh(&cluster, &web);
}

#[test]
fn a_writer_that_took_a_field_from_the_applier_is_named_whatever_its_name() {
    let cluster = Cluster::shared();
    let service = object(
        "v1",
        "Service",
        "web",
        json!({"spec": {"ports": [{"name": "http", "port": 80}], "selector": {"a": "b"}}}),
    );
    let web = app_with("web", env(&["A"]));
    cluster.apply_as("app", &service);
    cluster.patch_as("console", &service, json!([{"op": "replace", "path": "/spec/ports/0/port", "value": 81}]));
    cluster.apply_as("app", &web);
    cluster.patch_as(
        "node-fetch",
        &web,
        json!([{"op": "add", "path": "/spec/template/spec/containers/0/env/-", "value": {"name": "B"}}]),
    );
    assert_refused(&cluster, "app", &service, 422);
    will_apply(&cluster, &[service.clone(), web.clone()]);

    let shown = audit(&cluster, "svc,deploy -v");
    assert_mentions(
        &shown,
        &["console wrote fields", "theirs: .spec.ports[port=81", "node-fetch wrote fields", r#"env[name="B"]"#],
    );
    let suggested = cluster.follow(&shown, &["--manifests"]).ok();
    assert_mentions(&suggested, &["moves, since the apply is rejected while it is there"]);
    cluster.carry_out(&suggested);
    assert_eq!(cluster.apply_as("app", &service)["spec"]["ports"].as_array().unwrap().len(), 1);
    assert_eq!(pod(&cluster.apply_as("app", &web))["containers"][0]["env"][1]["name"], "B");

    cluster.follow(&suggested, &["fix", "env"]).ok();
    cluster.apply_as("app", &web);
    assert_as_fresh(&cluster, &web);
}

#[test]
fn a_handover_between_appliers_is_noted_and_cured() {
    let cluster = Cluster::shared();
    let next = app_with("web", env(&["A"]));
    cluster.apply_as("kustomize-controller", &app_with("web", env(&["A", "B"])));
    backdate(&cluster, &next);
    cluster.apply_as("helm-controller", &next);
    will_apply(&cluster, std::slice::from_ref(&next));

    let shown = audit(&cluster, "deploy --exit-code");
    assert_mentions(
        &shown,
        &["kustomize-controller has also applied most of what helm-controller sends", r#"env[name="B"]"#],
    );
    cluster.carry_out(&cluster.follow(&shown, &["--to helm-controller"]).ok());

    assert_eq!(managers(&cluster.apply_as("helm-controller", &next)), ["helm-controller/Apply"]);
    assert_as_fresh(&cluster, &next);
}

#[test]
fn helms_conflict_with_itself_is_noted_and_cured() {
    let cluster = Cluster::shared();
    write_chart(&cluster);
    cluster.helm(4, "install web ./chart --set image=app:1").ok();
    // Helm 4.0.0 created an object that an upgrade added, where it should have applied it.
    let made = with(values(&cluster.get(&deployment("web"))), json!({"metadata": {"uid": null}}));
    cluster.delete(&made);
    cluster.create_as("helm", &made);
    assert_mentions(
        cluster.helm(4, "upgrade web ./chart --set image=app:2").exits(1).stderr,
        &[r#"conflict with "helm""#],
    );

    assert_mentions(audit(&cluster, "deploy"), &["audit --helm-release"]);
    cluster.write_file("m.yaml", audit(&cluster, "--helm-release web --suggest"));
    cluster.cli("migrate -f m.yaml --mode Migrate").ok();

    cluster.helm(4, "upgrade web ./chart --set image=app:2").ok();
    assert_eq!(pod(&cluster.get(&made))["containers"][0]["image"], "app:2");
}

#[test]
fn an_edited_cluster_role_of_a_client_side_release_is_cured() {
    let cluster = Cluster::shared();
    let role = |verb| {
        object(
            "rbac.authorization.k8s.io/v1",
            "ClusterRole",
            &cluster.namespace,
            json!({"rules": [config_map_rule(&[verb])]}),
        )
    };
    write_chart(&cluster);
    cluster.write_file("chart/templates/role.yaml", role("get").to_string());
    cluster.helm(3, "install web ./chart --set image=app:1").ok();
    cluster.helm(4, "upgrade web ./chart --set image=app:1").ok();
    cluster.patch_as("kubectl-edit", &role("get"), json!({"rules": role("list")["rules"]}));

    assert_mentions(audit(&cluster, &format!("clusterrole/{}", cluster.namespace)), &["audit --helm-release"]);
    let suggested = audit(&cluster, "--helm-release web --suggest");
    cluster.write_file("m.yaml", suggested);
    cluster.cli("migrate -f m.yaml --mode Migrate").ok();

    cluster.helm(4, "upgrade web ./chart --set image=app:1 --server-side=true").ok();
    assert_eq!(cluster.get(&role("get"))["rules"], role("get")["rules"]);
}

#[test]
fn a_new_applier_name_for_each_object_takes_one_wildcard() {
    let cluster = Cluster::shared();
    let applier = |number| format!("pulumi-kubernetes-{number:08x}");
    let manifest = |number| config_map(&format!("c{number}"), &["keep"]);
    in_parallel(100, |number| {
        cluster.create_as("velero-server", &config_map(&format!("c{number}"), &["keep", "stale"]));
        cluster.apply_as(&applier(number), &manifest(number));
    });
    will_apply(&cluster, &Vec::from_iter((0..100).map(manifest)));

    for suggested in [
        audit(&cluster, "cm --suggest"),
        cluster.cli_on_next("audit --to pulumi-kubernetes-* --from velero-server --suggest").ok(),
    ] {
        assert_eq!(suggested.matches("kind: ManagedFieldsMigration").count(), 1, "{suggested}");
        cluster.write_file("m.yaml", suggested.replace("DryRun", "Migrate"));
        assert_mentions(cluster.cli("plan -f m.yaml").ok(), &["100 to migrate, 0 held, 0 failed, 0 waiting"]);
    }
    cluster.cli("migrate -f m.yaml --writes-per-second 0").ok();
    assert_eq!(keys(&cluster.apply_as(&applier(7), &manifest(7))), ["keep"]);
}

#[test]
fn objects_with_no_fields_are_no_finding() {
    let cluster = Cluster::shared();
    for kind in ["ServiceAccount", "ConfigMap"] {
        assert_eq!(entries(&cluster.apply_as("app", &object("v1", kind, "empty", json!({})))), &Value::Null);
    }
    for what in ["sa,cm", "sa/empty"] {
        audit(&cluster, &format!("{what} --exit-code"));
    }
}

#[test]
fn defaults_are_never_called_stuck() {
    let cluster = Cluster::shared();
    let web = app_with("web", json!({"livenessProbe": {"httpGet": {"port": 80}}}));
    let more = json!({"spec": {"revisionHistoryLimit": 3}});
    cluster.create_as("old", &with_pod(with(web.clone(), more), json!({"nodeSelector": {"disk": "ssd"}})));
    cluster.apply_as("app", &web);
    install_awkward_crd(&cluster);
    let custom = widget(&cluster.group(), "v1", "w", json!({"scalar": "x"}));
    cluster.create_as("old", &with(custom.clone(), json!({"spec": {"set": ["p"]}})));
    cluster.apply_as("app", &custom);
    let stuck = |kind: &str| -> Vec<Value> {
        let all: Value = serde_json::from_str(&audit(&cluster, &format!("{kind} -o json"))).unwrap();
        all["kinds"][0]["findings"][0]["stuckPaths"]
            .as_array()
            .unwrap()
            .iter()
            .map(|found| found["path"].clone())
            .collect()
    };

    assert_eq!(stuck("deploy"), [".spec.template.spec.nodeSelector"]);
    assert_eq!(stuck(&format!("widgets.{}", cluster.group())), [r#".spec.set[="p"]"#]);
    assert_mentions(audit(&cluster, "deploy"), &["that the server usually fills in"]);
    let one: Value = serde_json::from_str(&audit(&cluster, "deploy/web -o json")).unwrap();
    assert_eq!(one["findings"][0]["paths"], json!([".spec.revisionHistoryLimit", ".spec.template.spec.nodeSelector"]));

    cluster.follow(&audit(&cluster, "deploy/web"), &["fix", "nodeSelector"]).ok();
    assert_eq!(pod(&cluster.apply_as("app", &web))["nodeSelector"], Value::Null);
}

#[test]
fn a_controllers_fields_stay_theirs_unless_they_block() {
    let cluster = Cluster::shared();
    let volumes =
        json!({"volumes": [{"name": "certs", "emptyDir": {}}], "containers": [container("app"), container("proxy")]});
    let manifests = [deployment("omits"), with_replicas(deployment("sets"), 2)];
    for manifest in &manifests {
        cluster.create_as("old", &with_pod(manifest.clone(), volumes.clone()));
        cluster.try_patch_as("autoscaler", manifest, "/scale", json!({"spec": {"replicas": 7}})).unwrap();
        let mount = json!([{"name": "certs", "mountPath": "/certs"}]);
        cluster.patch_as(
            "injector",
            manifest,
            json!([{"op": "add", "path": "/spec/template/spec/containers/1/volumeMounts", "value": mount}]),
        );
    }

    will_apply(&cluster, &manifests);
    let suggested = cluster.cli_on_next("audit --to app --from old --suggest").ok();
    cluster.carry_out(&suggested);
    let results = manifests.map(|manifest| cluster.apply_as("app", &manifest));

    let reasons = [
        ".spec.replicas, of autoscaler (Update, scale), moves, since the apply conflicts on it",
        "injector (Update) has a field in it",
        r#"volumes[name="certs"] is kept, since the apply is rejected without it"#,
    ];
    assert_mentions(&suggested, &reasons);
    assert!(!suggested.contains("--path .spec.replicas"), "{suggested}");
    assert_eq!([&results[0], &results[1]].map(|result| &result["spec"]["replicas"]), [7, 2]);
    assert!(results.iter().all(|result| pod(result)["containers"][1]["volumeMounts"].is_array()));
}

#[test]
fn one_migration_serves_several_namespaces_unless_it_would_select_a_stranger() {
    let cluster = Cluster::shared();
    let second = format!("{}-b", cluster.namespace);
    cluster.create_as("test", &namespace(&second));
    let manifests = [cluster.stuck_config_map("a"), cluster.stuck_config_map_in(&second, "b")];
    will_apply(&cluster, &manifests);
    let migrations =
        || cluster.cli_on_next("audit --to app --from old --suggest -o json").json()["items"].as_array().unwrap().len();
    assert_eq!(migrations(), 1);
    let stranger = cluster.stuck_config_map("b");
    assert_eq!(migrations(), 2);

    cluster.write_file("m.yaml", cluster.cli_on_next("audit --to app --from old --suggest").ok());
    cluster.cli("migrate -f m.yaml --mode Migrate").ok();

    assert!(manifests.iter().all(|manifest| keys(&cluster.apply_as("app", manifest)) == ["keep"]));
    assert_eq!(keys(&cluster.apply_as("app", &stranger)), ["keep", "stale"]);
}

#[test]
fn what_no_migration_cures_is_said_and_the_rest_goes_on() {
    let cluster = Cluster::shared();
    cluster.apply_as("app", &deployment("immutable"));
    let labels = json!({"app": "other"});
    let relabelled =
        json!({"spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}}});
    let untracked = cluster.create_as("old", &config_map("untracked", &["a"]));
    cluster.patch_as("old", &untracked, json!({"metadata": {"managedFields": [{}]}}));
    let manifests = [
        with(deployment("immutable"), relabelled),
        with(cluster.stuck_config_map("invalid"), json!({"dta": {"a": "hunter2"}})),
        with(config_map("untracked", &[]), json!({"data": {"a": "other"}})),
        cluster.stuck_config_map("fine"),
        widget_at_removed_version(&cluster),
    ];
    will_apply(&cluster, &manifests);

    let suggested = cluster.cli_on_next("audit --to app --from old --suggest").exits(0);

    assert_mentions(
        &suggested.stderr,
        &["immutable: not cured", "invalid: not cured", "untracked: not cured: it has no entries"],
    );
    let shown = cluster.cli_on_next("audit --to app").ok();
    assert_mentions(
        &shown,
        &["spec.selector is immutable", r#"did you mean "data""#, "conflicts with before-first-apply on .data.a"],
    );
    assert!(!format!("{shown}{suggested:?}").contains("hunter2"));
    cluster.carry_out(&suggested.stdout);
    assert_eq!(keys(&cluster.apply_as("app", &manifests[3])), ["keep"]);
    cluster.apply_as("app", &manifests[4]);
}

#[test]
fn without_dry_runs_an_audit_says_what_it_could_not_check_and_is_no_pass() {
    let cluster = Cluster::shared();
    cluster.apply_as("app", &deployment("web"));
    will_apply(&cluster, &[with(deployment("web"), json!({"spec": {"strategy": {"type": "Recreate"}}}))]);
    cluster.grant(
        "reader",
        None,
        json!([{"apiGroups": ["apps"], "resources": ["deployments"], "verbs": ["get", "list"]}]),
    );
    let reader = format!("--kubeconfig {}", cluster.kubeconfig_of("reader").display());

    assert_mentions(
        cluster.cli_on_next(&format!("audit --to app --exit-code {reader}")).exits(1).stdout,
        &["Not checked: whether the apply is rejected", "patch"],
    );
    cluster.patch_as("old", &deployment("web"), json!({"spec": {"minReadySeconds": 5}}));
    remove_entry(&cluster, &deployment("web"), "old");
    assert_mentions(
        audit(&cluster, &format!("deploy/web {reader}")),
        &["guessed by name", "the journals can't be read"],
    );
}

#[test]
fn the_search_for_a_clash_is_bounded_and_persists_nothing() {
    let cluster = Cluster::shared();
    let many: Vec<_> = (0..80).map(|number| format!("V{number}")).collect();
    let before = cluster.create_as("old", &app_with("web", env(&Vec::from_iter(many.iter().map(String::as_str)))));
    will_apply(&cluster, &[app_with("web", json!({"imagePullPolicy": "Sometimes"}))]);
    let proxy = cluster.proxy();

    assert_mentions(
        cluster.cli_on_next(&format!("audit --to app {}", proxy.flag)).ok(),
        &["64 dry runs were not enough"],
    );

    assert!(proxy.count(Seen::is_probe) <= 68 && proxy.count(|seen| seen.method != "GET" && !seen.is_probe()) == 0);
    assert_eq!(cluster.get(&before), before);
}

#[test]
fn a_controller_is_not_taken_for_a_predecessor_and_string_data_hides_none() {
    let cluster = Cluster::shared();
    let secret = |name, body| object("v1", "Secret", name, with(json!({"type": "Opaque"}), body));
    let placeholder = secret("placeholder", json!({}));
    let as_strings = secret("strings", json!({"stringData": {"a": "x"}}));
    cluster.create_as("issuer", &secret("placeholder", json!({"stringData": {"key": "x"}})));
    cluster.create_as("old", &secret("strings", json!({"stringData": {"a": "x", "b": "x"}})));
    let settings = config_map("settings", &["a", "b", "c"]);
    cluster.apply_as("app", &settings);
    backdate(&cluster, &settings);
    cluster.patch_as("controller", &settings, json!({"data": {"a": "theirs", "b": "theirs", "state": "x"}}));

    let manifests = [placeholder, as_strings, settings];
    will_apply(&cluster, &manifests);
    let Output { stdout: suggested, stderr, .. } = cluster.cli_on_next("audit --to app --from old --suggest").exits(0);
    assert_mentions(&suggested, &["held as UnsavedLoss"]);
    cluster.carry_out(&suggested.replace("mode: DryRun", "backup: ValuesAndSecrets"));
    let results = manifests.map(|manifest| cluster.apply_as("app", &manifest));

    assert_mentions(stderr, &["It keeps its other fields", "--from controller"]);
    let whose = suggested.split(&format!("# For Secret {}/strings:\n", cluster.namespace)).last().unwrap();
    assert!(whose.starts_with("#   The apply then removes .data.b."), "{suggested}");
    assert_eq!(results.iter().map(keys).collect::<Vec<_>>(), [&["key"][..], &["a"], &["a", "b", "c", "state"]]);
}

#[test]
fn only_the_mount_of_a_sidecar_goes_with_a_volume_and_a_fix_names_what_must_go_together() {
    let cluster = Cluster::shared();
    let volume = |name: &str| json!({"name": name, "emptyDir": {}});
    let mount = |name: &str| json!([{"name": name, "mountPath": "/m"}]);
    let web = deployment("web");
    cluster.apply_as("app", &with_pod(web.clone(), json!({"volumes": [volume("ours")]})));
    let injected = json!([
        {"op": "add", "path": "/spec/template/spec/containers/-", "value": with(container("side"), json!({"volumeMounts": mount("ours")}))},
        {"op": "add", "path": "/spec/template/spec/volumes/-", "value": volume("theirs")},
        {"op": "add", "path": "/spec/template/spec/containers/0/volumeMounts", "value": mount("theirs")},
    ]);
    cluster.patch_as("injector", &web, injected);

    let (suggested, results) = cure(&cluster, "app", std::slice::from_ref(&web));
    assert_eq!(
        (&pod(&results[0])["containers"][1]["name"], &pod(&results[0])["containers"][1]["volumeMounts"]),
        (&json!("side"), &Value::Null)
    );

    let alone = cluster.cli_on_next(r#"fix deploy/web --path .spec.template.spec.volumes[name="theirs"]"#).exits(3);
    assert_mentions(alone.stdout, &["Not fixed"]);
    cluster.follow(&suggested, &["fix", r#"volumes[name="theirs"]"#]).ok();
    assert_eq!(pod(&cluster.apply_as("app", &web))["volumes"], Value::Null);
}

#[test]
fn what_is_not_known_gets_no_advice() {
    let cluster = Cluster::shared();
    cluster.apply_as("app", &service("web", 80));
    cluster.create_as("old", &autoscaler("autoscaling/v1", json!({"targetCPUUtilizationPercentage": 50})));
    will_apply(
        &cluster,
        &[
            with(service("web", 80), json!({"spec": {"ports": [{"name": "BAD_", "port": 80}]}})),
            autoscaler("autoscaling/v2", json!({})),
        ],
    );

    let shown = cluster.cli_on_next("audit --to app").ok();

    assert_mentions(&shown, &["No suggestion cures this", "old (Update) wrote at another version"]);
    assert!(!shown.contains("ssa-migrator fix"), "{shown}");
}
