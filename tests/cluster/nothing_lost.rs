//! With default settings, every value that can go because of a write is saved, or its object is held.

use crate::harness::*;

const CSA: &str = "kubectl-client-side-apply";

fn limit(value: &str) -> Value {
    object("v1", "ConfigMap", "web", json!({"data": {"limit": value, "other": "x"}}))
}

fn secret(map: &str, password: &str) -> Value {
    let password = if map == "data" { base64(password) } else { password.into() };
    object("v1", "Secret", "web", json!({map: {"password": password}}))
}

impl Cluster {
    fn upgrade_to(&self, manifest: &Value) -> Output {
        self.write_chart("web", &[manifest]);
        self.helm(4, "upgrade web ./web --server-side=true")
    }

    /// Helm 3 has set 10, and `kubectl apply` 500.
    fn release_with_hot_fix(&self) {
        self.write_chart("web", &[&limit("10")]);
        self.helm(3, "install web ./web").ok();
        self.kubectl("apply -f -", limit("500")).ok();
    }

    /// Writes the suggestion for the release to `m.yaml`.
    fn suggest_for_release(&self, flags: &str) -> Value {
        let suggested = self.cli(&format!("audit --helm-release web -n {} --suggest {flags}", self.namespace)).ok();
        self.write_file("m.yaml", &suggested);
        serde_saphyr::from_str(&suggested).unwrap()
    }
}

#[test]
fn the_smallest_migration_says_what_will_go_and_can_bring_it_back() {
    for by_operator in [true, false] {
        let cluster = Cluster::shared();
        let manifest = cluster.stuck_config_map("web");
        if by_operator {
            assert!(!cluster.operate(&config_maps(json!({})), "Migrated")["ready"].to_string().contains("backup"));
        } else {
            let line = format!("- .data.stale of 1 ConfigMap object in namespace {}", cluster.namespace);
            assert_mentions(cluster.cli_with("migrate", &config_maps(json!({}))).ok(), &[&line, "restore m"]);
            let json = cluster.cli_with("migrate -o json", &config_maps(json!({}))).json();
            assert_eq!(json["nextApply"][0]["namespaces"], json!([cluster.namespace]));
        }
        assert_eq!(keys(&cluster.apply_as("app", &manifest)), ["keep"]);

        cluster.cli("restore m").ok();

        assert_eq!(cluster.get(&manifest)["data"]["stale"], "value-of-stale");
    }
}

#[test]
fn only_backup_none_goes_without_and_the_status_says_so() {
    let cluster = Cluster::shared();
    cluster.stuck_config_map("a");
    assert_mentions(cluster.cli_with("migrate --no-backup", &config_maps(json!({}))).ok(), &["have no backup"]);
    cluster.stuck_config_map("b");

    let status = cluster.operate(&config_maps(json!({"backup": "None"})), "Migrated");

    assert_mentions(&status["ready"]["message"], &["`backup: None`", "values at risk"]);
    assert!(cluster.backups().is_empty());
}

#[test]
fn a_migration_that_puts_no_value_at_risk_stores_nothing() {
    let cluster = Cluster::shared();
    for manifest in [limit("10"), deployment("web")] {
        cluster.kubectl("apply -f -", &manifest).ok();
        cluster.apply_as("app", &manifest);
        let spec = spec(&manifest, json!({"legacyManagers": [{"name": CSA}]}));
        assert_eq!(cluster.cli_with("migrate -o json", &spec).exits(0).json()["summary"]["written"], 1);
    }

    assert!(cluster.backups().is_empty());
}

#[test]
fn a_dropped_value_is_saved_whatever_its_managers_name() {
    let cluster = Cluster::shared();
    cluster.create_as("helm", &limit("500"));
    cluster.patch_as("someone", &limit("500"), json!({"data": {"more": "x"}}));
    let spec = json!({"legacyManagers": [{"name": "helm", "action": "Drop"}], "targetManager": null});
    cluster.cli_with("migrate", &config_maps(spec)).ok();
    cluster.apply_as("app", &limit("10"));

    cluster.cli("restore m --overwritten --path .data.limit").ok();

    assert_eq!(cluster.get(&limit("10"))["data"]["limit"], "500");
}

#[test]
fn a_hot_fix_by_another_deployer_is_an_overwrite_and_comes_back_over_any_release() {
    let cluster = Cluster::shared();
    cluster.release_with_hot_fix();
    cluster.write_file("next.json", limit("10").to_string());
    cluster.cli_on_next("diff --to kustomize-controller --fail-on overwrite").exits(3);
    let suggestion = cluster.suggest_for_release("");
    let strict = with(suggestion["spec"].clone(), json!({"mode": "Migrate", "allowOverwrites": []}));
    assert_mentions(cluster.assert_held(&limit("10"), &strict, "UnapprovedOverwrite"), &[".data.limit"]);

    assert_mentions(cluster.cli("migrate -f m.yaml --mode Migrate").ok(), &["! .data.limit of 1 ConfigMap"]);
    cluster.upgrade_to(&limit("20")).ok();

    let restore = |flags: &str| cluster.cli(&format!("restore {} --overwritten {flags}", name(&suggestion)));
    assert_mentions(restore("--dry-run").exits(3).stdout, &[r#""20" now, "500" in the backup"#, "--path"]);
    assert_mentions(restore("--path .data.limit --dry-run").ok(), &[r#"~ .data.limit: "20" → "500""#]);
    assert!(!restore("--path .data.limit").ok().contains("500"));
    assert_eq!(cluster.get(&limit("10"))["data"]["limit"], "500");
}

#[test]
fn an_old_hot_fix_replaces_a_later_release_only_by_its_path() {
    let cluster = Cluster::shared();
    cluster.apply_as("app", &limit("10"));
    cluster.patch_as("kubectl-edit", &limit("10"), json!({"data": {"limit": "500"}}));
    cluster.cli_with("migrate", &config_maps(json!({"legacyManagers": [{"name": "kubectl-edit"}]}))).ok();
    for release in ["20", "30", "40"] {
        cluster.apply_as("app", &limit(release));
    }

    cluster.cli("restore m --overwritten").exits(3);
    assert_eq!(cluster.get(&limit("10"))["data"]["limit"], "40");

    let restored = cluster.cli("restore m --overwritten --path .data.limit -o json").exits(0).json();
    assert_eq!(restored["objects"][0]["replaced"], json!([".data.limit"]));
    assert_eq!(cluster.get(&limit("10"))["data"]["limit"], "500");
}

#[test]
fn a_hot_fix_stays_an_overwrite_after_a_migration_with_no_manifests() {
    for editor in ["kubectl-edit", CSA] {
        let cluster = Cluster::shared();
        cluster.write_chart("web", &[&limit("10")]);
        cluster.helm(3, "install web ./web").ok();
        cluster.patch_as(editor, &limit("10"), json!({"data": {"limit": "500"}}));
        cluster.write_file("next.json", limit("20").to_string());
        let legacy = json!([{"name": "helm"}, {"name": editor}]);
        cluster.cli_with("migrate", &config_maps(json!({"legacyManagers": legacy, "targetManager": "helm"}))).ok();
        assert_eq!(managers(&cluster.get(&limit("10"))), ["helm/Apply"]);

        cluster.cli_on_next("diff --helm-release web --fail-on overwrite").exits(3);

        let rename =
            json!({"legacyManagers": [{"name": "helm", "operations": ["Apply"]}], "requireTargetApplied": false});
        cluster.cli_with_named("migrate", "rename", &config_maps(rename)).ok();
        cluster.cli_on_next("diff --to app --fail-on overwrite").exits(3);
        cluster.apply_as("app", &limit("20"));
    }
}

#[test]
fn a_dropped_scale_stays_an_overwrite_until_someone_owns_the_replicas() {
    let cluster = Cluster::shared();
    cluster.create_as("helm", &with_replicas(deployment("web"), 2));
    cluster.kubectl("scale deployment/web --replicas 20", "").ok();
    let legacy = json!([{"name": "kubectl", "subresources": ["scale"], "action": "Drop"}]);
    let said = cluster
        .cli_with("migrate", &spec(&deployment("web"), json!({"legacyManagers": legacy, "targetManager": null})));
    assert_mentions(said.ok(), &["! .spec.replicas of 1 Deployment"]);
    cluster.apply_as("app", &deployment("web"));
    let gate = |replicas| {
        cluster.write_file("next.json", with_replicas(deployment("web"), replicas).to_string());
        cluster.cli_on_next("diff --to app --fail-on overwrite").code
    };

    assert_eq!(gate(2), 3);
    cluster.apply_as("app", &with_replicas(deployment("web"), 2));
    assert_eq!(gate(3), 0);
}

#[test]
fn a_rotated_password_is_held_until_it_is_saved_or_in_the_chart() {
    for (map, cure) in [("data", "backup"), ("stringData", "backup"), ("data", "manifest"), ("data", "accept")] {
        let cluster = Cluster::shared();
        cluster.write_chart("web", &[&secret(map, "old")]);
        cluster.helm(3, "install web ./web").ok();
        cluster.kubectl(r#"patch secret web -p {"stringData":{"password":"hunter2"}}"#, "").ok();
        let suggestion = cluster.suggest_for_release("");
        let held = cluster.cli("migrate -f m.yaml --mode Migrate").exits(3).stdout;
        assert_mentions(&held, &["UnsavedLoss", ".data.password", "ValuesAndSecrets"]);
        assert_eq!(held.contains("don't apply"), map == "stringData");
        let migrate = |flags: &str, extra| {
            cluster.cli_with(&format!("migrate --mode Migrate {flags}"), &with(suggestion["spec"].clone(), extra)).ok()
        };

        match cure {
            "backup" => {
                migrate("", json!({"backup": "ValuesAndSecrets"}));
                cluster.upgrade_to(&secret(map, "old")).ok();
                assert_eq!(cluster.get(&secret(map, ""))["data"]["password"], base64("old"));
                let shown = cluster.cli("restore m --overwritten --dry-run").ok();
                assert!(shown.contains("(masked)") && !shown.contains(&base64("hunter2")), "{shown}");
                cluster.cli("restore m --overwritten").ok();
            }
            "manifest" => {
                cluster.write_file("next.json", secret(map, "hunter2").to_string());
                migrate(&format!("--manifests next.json -n {}", cluster.namespace), json!({}));
                cluster.upgrade_to(&secret(map, "hunter2")).ok();
            }
            _ => assert_mentions(migrate("", json!({"accept": ["UnsavedLoss"]})), &["1 migrated"]),
        }

        assert_eq!(cluster.get(&secret(map, ""))["data"]["password"], base64("hunter2"));
        assert_eq!(cluster.backed_up().contains(&base64("hunter2")), cure == "backup");
    }
}

#[test]
fn what_a_forced_apply_takes_from_a_held_object_is_saved_and_reported() {
    const ARGO_CD: &str = "argocd-controller";
    for reason in ["UnapprovedOverwrite", "AmbiguousTarget"] {
        let cluster = Cluster::shared();
        cluster.apply_as(ARGO_CD, &limit("10"));
        cluster.patch_as("kubectl-edit", &limit("10"), json!({"data": {"limit": "500"}}));
        store_manifests(&cluster, limit("10"));
        let legacy = json!({"legacyManagers": [{"name": "kubectl-edit"}], "targetManager": ARGO_CD});
        let spec = from_config_map(&cluster, config_maps(with(legacy.clone(), json!({"allowOverwrites": []}))));
        if reason == "AmbiguousTarget" {
            cluster.declare_as(
                "rival",
                &config_maps(with(legacy, json!({"targetManager": "app", "requireTargetApplied": false}))),
            );
        }
        let migration = cluster.declare(&spec);
        let operator = cluster.operator("");
        assert_mentions(&migration.until("ObjectsHeld")["problems"][0], &[reason, "suspend the sync"]);
        drop(operator);

        let sync = || cluster.try_apply_as(ARGO_CD, &limit("10"), "?force=true").unwrap();
        assert_eq!(sync()["data"]["limit"], "10");

        let _operator = cluster.operator("");
        let status = migration.until_counts(json!({"unexpected": 1, "held": 0, "migrated": 0}));
        assert_mentions(&status["problems"][0], &["UnexpectedRemoval", ".data.limit", "while the object was held"]);
        let summary = cluster.cli("status m -o json").json()["summary"].take();
        assert_eq!([&summary["unexpected"], &summary["migrated"]], [1, 0]);
        migration.edit(json!({"mode": "DryRun"})).until("DryRunComplete");
        assert_eq!(cluster.cli("revert m -o json").exits(0).json()["summary"]["written"], 0);
        cluster.cli("restore m --overwritten").ok();
        assert_eq!(cluster.get(&limit("10"))["data"]["limit"], "500");
        migration.until_counts(json!({"unexpected": 0}));
    }
}

#[test]
fn a_migration_finishes_only_after_the_apply_and_reports_what_its_manifests_did_not_foresee() {
    for (sent, unexpected) in [(&["keep"][..], 1), (&["keep", "stale"], 0)] {
        let cluster = Cluster::shared();
        cluster.stuck_config_map("web");
        store_manifests(&cluster, config_map("web", &["keep", "stale"]));
        let _operator = cluster.operator("");
        let migration = cluster.declare(&from_config_map(&cluster, config_maps(json!({"stopWhenSettled": true}))));
        let status = migration.until_migrated(1);
        assert_mentions(&status["conditions"][3], &["AwaitingApply", "stopWhenSettled"]);
        cluster.cli("status m --exit-code").exits(3);

        cluster.apply_as("app", &config_map("web", sent));

        assert_eq!(migration.until("Finished")["summary"]["unexpected"], unexpected);
        cluster.cli("restore m").ok();
        assert_eq!(keys(&cluster.get(&config_map("web", &[]))), ["keep", "stale"]);
    }
}

#[test]
fn a_field_with_the_name_of_a_usual_default_is_a_loss_like_any_other() {
    let cluster = Cluster::shared();
    let group = cluster.group();
    let list = json!({"type": "array", "items": {"type": "string"}, "nullable": true});
    cluster.install(&widget_crd(&group, &[("v1", struct_of(json!({"resources": list, "a": {"type": "string"}})))]));
    let live = cluster.create_as("old", &widget(&group, "v1", "w", json!({"resources": ["a", "b"], "a": "x"})));
    let mut next = widget(&group, "v1", "w", json!({"a": "x"}));
    next["spec"]["resources"] = Value::Null;
    cluster.write_file("next.json", next.to_string());
    cluster.grant(
        "user",
        None,
        json!([{"apiGroups": [group], "resources": ["widgets"], "verbs": ["get", "list", "patch"]}]),
    );
    let flags = format!(
        "--manifests next.json -n {} --kubeconfig {}",
        cluster.namespace,
        cluster.kubeconfig_of("user").display()
    );

    let plan = cluster.cli_with(&format!("plan -o json {flags}"), &spec(&live, json!({"allowRemovals": []})));

    assert_mentions(&plan.exits(3).json()["objects"][0], &["UnapprovedRemoval", ".spec.resources"]);
}

#[test]
fn what_output_hides_a_backup_leaves_out() {
    let cluster = Cluster::shared();
    let text = "kind: Secret\nstringData: {a: hunter2}";
    let hidden = json!({
        "binaryData": {"plain": base64(text), "packed": base64(gzip(text.as_bytes()))},
        "data": {"list": "kind: SecretList\nitems: [{data: {a: hunter2}}]"},
    });
    cluster.create_as("old", &with(config_map("web", &["keep"]), hidden.clone()));
    let next = config_map("web", &["keep"]);
    cluster.apply_as("app", &next);
    let is_hidden = |said: &str| {
        let encoded = ["plain", "packed"].map(|key| &hidden["binaryData"][key].as_str().unwrap()[..16]);
        !said.contains("hunter2") && encoded.iter().all(|start| !said.contains(start))
    };
    let held = cluster.assert_held(&next, &config_maps(json!({})), "UnsavedLoss");
    assert_mentions(held, &[".binaryData.plain", ".binaryData.packed", ".data.list"]);
    cluster.cli_with("migrate", &config_maps(json!({"accept": ["UnsavedLoss"]}))).ok();
    assert!(is_hidden(&cluster.backed_up()));

    let new = with(config_map("new", &[]), hidden.clone());
    let typo = "apiVersion: v1\nkind: Secret\nmetadata: {name: typo}\nstringData: {pw:hunter2}";
    cluster.write_file("next.yaml", format!("{}---\n{typo}", documents(&[&next, &new])));
    let flags = format!("--manifests next.yaml -n {}", cluster.namespace);
    for (to, format) in [("app", "table"), ("app", "json"), ("kustomize-controller", "markdown")] {
        let Output { stdout, stderr, .. } = cluster.cli(&format!("diff {flags} --to {to} -o {format}"));
        assert!(is_hidden(&stdout) && is_hidden(&stderr), "{stdout}{stderr}");
        assert_mentions(&stdout, &["is a space missing"]);
        assert!(format == "markdown" || stdout.contains(&format!("({} bytes)", text.len())), "{stdout}");
    }
    assert!(is_hidden(&format!("{:?}", cluster.cli(&format!("audit {flags} --to app -v")))));
}

#[test]
fn a_null_that_would_lift_a_limit_is_refused_however_it_is_applied() {
    let cluster = Cluster::fresh(&[]);
    cluster.install_our_crd();
    let web = cluster.get(&cluster.stuck_config_map("web"));
    let _operator = cluster.operator("");
    let migration = cluster.migration("m");
    let team = |name: Value| json!({"matchLabels": {"team": name}});
    for (field, value, null) in [
        ("namespaces", json!(["elsewhere"]), Value::Null),
        ("allowRemovals", json!([]), Value::Null),
        ("namespaceSelector", team(json!("a")), team(Value::Null)),
    ] {
        let limited = manifest("m", &config_maps(json!({field: value})));
        let mut slip = limited.clone();
        slip["spec"][field] = null;
        cluster.write_file("m.json", slip.to_string());
        assert_mentions(cluster.cli("migrate -f m.json").exits(1).stderr, &["m.json", field, "is null"]);
        for (verb, is_update) in [("create", false), ("apply --server-side", true), ("apply", false), ("apply", true)] {
            if is_update {
                cluster.kubectl(&format!("{verb} -f -"), &limited).ok();
            }
            cluster.kubectl(&format!("{verb} -f m.json"), "").ok();
            assert_mentions(&migration.until("InvalidSpec")["ready"]["message"], &[field, "is null"]);
            migration.delete();
        }
    }
    assert_eq!(cluster.get(&web), web);

    let own_namespace = in_namespace("mine", manifest("m", &config_maps(json!({}))));
    cluster.write_file("m.json", own_namespace.to_string());
    assert_mentions(cluster.cli("migrate -f m.json").exits(1).stderr, &["metadata.namespace", "spec.namespaces"]);
    // The server drops that line before we see it.
    cluster.kubectl("apply -f m.json", "").ok();
    assert_mentions(&migration.until_migrated(1)["ready"]["message"], &["in all namespaces"]);
}

#[test]
fn turning_backups_on_saves_what_was_written_without_and_only_once() {
    for by_operator in [true, false] {
        let cluster = Cluster::shared();
        let manifest = cluster.stuck_config_map("web");
        cluster.cli_with("migrate --no-backup", &config_maps(json!({}))).ok();

        if by_operator {
            let _operator = cluster.operator("");
            let migration = cluster.declare(&config_maps(json!({"backup": "None"})));
            assert_mentions(&migration.until_migrated(1)["ready"]["message"], &["`backup: None`"]);
            migration.edit(json!({"backup": "Values"})).until_migrated(1);
        } else {
            for _ in 0..2 {
                cluster.cli_with("migrate", &config_maps(json!({}))).ok();
            }
        }

        assert_eq!(cluster.backups().len(), 1);
        assert_eq!(keys(&cluster.apply_as("app", &manifest)), ["keep"]);
        cluster.cli("restore m").ok();
        assert_eq!(cluster.get(&manifest)["data"]["stale"], "value-of-stale");
    }
}

#[test]
fn what_an_apply_takes_once_its_conflict_is_cured_is_saved_too() {
    let cluster = Cluster::shared();
    let web = |image: &str, env: Value| {
        with_pod(deployment("web"), json!({"containers": [{"name": "app", "image": image, "env": env}]}))
    };
    let installed = web("v1", json!([{"name": "A", "value": "chart"}]));
    cluster.apply_as("app", &with(installed.clone(), json!({"spec": {"replicas": null}})));
    // No one owns the replicas, so this leaves no entry. The variable stays the applier's item.
    cluster.kubectl("scale deployment/web --replicas 7", "").ok();
    cluster.kubectl("set env deployment/web A=theirs --field-manager=injector", "").ok();
    cluster.kubectl("set image deployment/web app=hot-fix --field-manager=old", "").ok();
    let next = with_replicas(web("v2", json!([])), 2);
    assert!(cluster.try_apply_as("app", &next, "").is_err());

    cluster.cli_with("migrate", &spec(&installed, json!({}))).ok();
    assert_eq!(cluster.apply_as("app", &next)["spec"]["replicas"], 2);
    cluster.cli("restore m --overwritten --path .spec.replicas --path .spec.template.spec.containers[*].env").ok();

    let restored = cluster.get(&installed);
    assert_eq!(restored["spec"]["replicas"], 7);
    assert_eq!(restored["spec"]["template"]["spec"]["containers"][0]["env"], json!([{"name": "A", "value": "theirs"}]));
}

#[test]
fn what_kubectl_takes_over_once_its_conflict_is_cured_is_saved_too() {
    let cluster = Cluster::shared();
    cluster.kubectl("apply -f -", limit("10")).ok();
    let next = with(limit("20"), json!({"data": {"other": null}}));
    let legacy = json!([{"name": CSA, "paths": [".data.limit"]}]);
    cluster.apply_as("app", &with(limit("10"), json!({"data": {"other": null}})));
    cluster.cli_with("migrate", &config_maps(json!({"legacyManagers": legacy}))).ok();

    cluster.kubectl("apply --server-side --field-manager=app -f -", &next).ok();
    assert_eq!(keys(&cluster.get(&next)), ["limit"]);

    cluster.cli("restore m").ok();
    assert_eq!(cluster.get(&next)["data"]["other"], "x");
}

#[test]
fn a_restore_saves_the_edit_that_it_replaces() {
    let cluster = Cluster::shared();
    cluster.release_with_hot_fix();
    let migration = cluster.suggest_for_release("");
    cluster.cli("migrate -f m.yaml --mode Migrate").ok();
    cluster.upgrade_to(&limit("10")).ok();
    cluster.patch_as("kubectl-edit", &limit("10"), json!({"data": {"limit": "900"}}));

    let said = cluster.cli(&format!("restore {} --overwritten --path .data.limit", name(&migration))).ok();
    assert_eq!(cluster.get(&limit("10"))["data"]["limit"], "500");

    let (_, undo) = said.lines().find_map(|line| line.split_once("ssa-migrator restore")).unwrap();
    let undo = undo.replace(&format!(" --state-namespace {}", cluster.state_namespace()), "");
    cluster.cli(&format!("restore{undo}")).ok();
    assert_eq!(cluster.get(&limit("10"))["data"]["limit"], "900");
}

#[test]
fn a_later_edit_in_an_inherited_item_is_saved() {
    let cluster = Cluster::shared();
    let env = |value: &str| json!([{"name": "A", "value": value}]);
    let web = deployment("web");
    cluster.create_as(
        "old",
        &with_pod(web.clone(), json!({"containers": [with(container("app"), json!({"env": env("old")}))]})),
    );
    cluster.apply_as("app", &web);
    let _operator = cluster.operator("");
    cluster.declare(&spec(&web, json!({}))).until_migrated(1);

    cluster.kubectl("set env deployment/web A=theirs", "").ok();
    wait_until("that is saved", || cluster.backups().len() == 2);
    cluster.apply_as("app", &web);

    cluster.cli("restore m").ok();
    assert_eq!(cluster.get(&web)["spec"]["template"]["spec"]["containers"][0]["env"], env("theirs"));
}
