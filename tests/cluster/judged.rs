//! Every object with a manifest is judged, whether or not the migration has anything to write.

use crate::harness::*;

/// A person set `k`, and the manifest has another value. No entry of `old` is there.
fn conflicting(cluster: &Cluster, name: &str) -> Value {
    cluster.kubectl(&format!("create configmap {name} --from-literal k=1"), "").ok();
    with(config_map(name, &[]), json!({"data": {"k": "2"}}))
}

fn on_manifests(cluster: &Cluster, line: &str, manifests: &Value, spec: &Value) -> Output {
    cluster.write_file("next.json", manifests.to_string());
    cluster.cli_with(&format!("{line} --manifests next.json -n {}", cluster.namespace), spec)
}

fn until_settled_reason(migration: &Migration<'_>, reason: &str) -> Value {
    migration.until_status(|status| status["conditions"][3]["reason"] == reason)
}

#[test]
fn a_conflict_on_an_object_with_no_matching_entry_fails_the_gate_and_is_shown() {
    let cluster = Cluster::shared();
    let manifest = conflicting(&cluster, "a");
    let spec = config_maps(json!({}));
    let fine = cluster.apply_as("app", &config_map("fine", &["k"]));
    let run = |line| on_manifests(&cluster, line, &json!([manifest, values(&fine)]), &spec);

    let told = run("plan --fail-on conflict").exits(3);

    assert_mentions(told.stderr, &["--fail-on conflict fails for 1 object: ConfigMap", "/a\n"]);
    assert_mentions(told.stdout, &["conflicts with kubectl-create on .data.k", "would still fail for 1 object"]);
    for verb in ["plan -o json", "migrate -o json"] {
        let objects = run(verb).exits(0).json()["objects"].clone();
        assert_eq!((objects.as_array().unwrap().len(), &objects[0]["reason"]), (1, &json!("ApplyStillFails")));
    }
    run("plan --fail-on rejection,rollout,removal,no-forecast").ok();
    run("plan --exit-code").exits(3);
    assert_eq!(cluster.try_apply_as("app", &manifest, "").unwrap_err().code, 409);

    cluster.try_apply_as("app", &manifest, "?force=true").unwrap();
    run("plan --fail-on conflict --exit-code").ok();
}

#[test]
fn the_operator_is_not_settled_while_a_manifests_apply_conflicts() {
    let cluster = Cluster::shared();
    let manifest = conflicting(&cluster, "a");
    store_manifests(&cluster, &manifest);
    let _operator = cluster.operator("");
    let migration = cluster.declare(&from_config_map(&cluster, config_maps(json!({"mode": "DryRun"}))));

    for mode in ["DryRun", "Migrate"] {
        let status = until_settled_reason(migration.edit(json!({"mode": mode})), "ApplyStillFails");
        assert_mentions(&status["problems"][0], &["ApplyStillFails", "kubectl-create on .data.k"]);
        assert_eq!(status["ready"]["status"], "True");
        assert_eq!(cluster.cli("status m --exit-code -o json").exits(3).json()["reason"], "ApplyStillFails");
    }

    cluster.try_apply_as("app", &manifest, "?force=true").unwrap();
    assert_eq!(migration.until_settled()["problems"], Value::Null);
    cluster.patch_as("person", &manifest, json!({"data": {"k": "3"}}));
    until_settled_reason(&migration, "ApplyStillFails");
    cluster.patch_as("old", &manifest, json!({"data": {"k": "4"}}));
    migration.until_migrated(1);
    cluster.apply_as("app", &manifest);
    migration.until_settled();
}

#[test]
fn a_manifest_that_is_still_rejected_after_the_write_is_named_in_migrate_mode() {
    let cluster = Cluster::shared();
    cluster.create_as("old", &service("web", 80));
    store_manifests(&cluster, with(service("web", 80), json!({"spec": {"clusterIP": "10.96.99.99"}})));
    let _operator = cluster.operator("");

    let migration = cluster.declare(&from_config_map(&cluster, spec(&service("web", 80), json!({}))));

    let status = migration.until_migrated(1);
    assert_mentions(&status["problems"][0], &["ApplyStillFails", "still rejected: spec.clusterIP"]);
    assert_eq!(status["conditions"][3]["status"], "False");
}

#[test]
fn objects_that_are_retained_or_untracked_or_have_a_bad_manifest_are_judged_too() {
    let cluster = Cluster::shared();
    let spec = spec(&deployment("any"), json!({}));
    let kept = deployment("kept");
    cluster.apply_as("app", &deployment("kept"));
    cluster.patch_as("old", &kept, json!({"spec": {"replicas": 5}}));
    let by_hand = json!([{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "hot:1"}]);
    cluster.patch_as("person", &kept, by_hand);
    cluster.create_as("tool", &deployment("untracked"));
    cluster.patch_as("tool", &deployment("untracked"), json!({"metadata": {"managedFields": [{}]}}));
    cluster.apply_as("app", &deployment("typo"));

    for (manifest, gate) in [
        (kept, "conflict"),
        (app_with("untracked", json!({"image": "app:2"})), "conflict"),
        (with(deployment("typo"), json!({"spec": {"replica": 2}})), "rejection"),
    ] {
        let told = on_manifests(&cluster, &format!("plan --fail-on {gate}"), &manifest, &spec).exits(3);
        assert_mentions(told.stdout, &["ApplyStillFails"]);
        cluster.try_apply_as("app", &manifest, "").unwrap_err();
    }
}

#[test]
fn of_several_migrations_the_last_has_the_word_on_a_manifest() {
    let cluster = Cluster::shared();
    cluster.write_file("next.json", conflicting(&cluster, "a").to_string());
    let cure = config_maps(json!({"legacyManagers": [{"name": "kubectl-create"}]}));
    let idle = [("a-idle", config_maps(json!({}))), ("b-services", spec(&service("any", 1), json!({})))];
    let mut both = idle
        .into_iter()
        .chain([("c-cure", cure)])
        .map(|(name, spec)| cluster.scoped(manifest(name, &spec)))
        .collect::<Vec<_>>();

    for _ in 0..2 {
        cluster.write_file("m.json", json!(both).to_string());
        cluster.cli_on_next("plan -f m.json --fail-on conflict").ok();
        both.reverse();
    }
    cluster.cli_on_next("migrate -f m.json --exit-code").ok();
}

#[test]
fn an_apply_that_could_not_be_checked_is_not_settled() {
    let cluster = Cluster::shared();
    cluster.apply_as("app", &config_map("a", &["k"]));
    let manifest = config_map("a", &["k", "new"]);
    store_manifests(&cluster, &manifest);
    let _webhook = cluster.admission("Validating", |_| Verdict::Allow);
    cluster.give_admission_side_effects();
    let _operator = cluster.operator("");
    let spec = from_config_map(&cluster, config_maps(json!({})));

    let migration = cluster.declare(&spec);

    let status = until_settled_reason(&migration, "Unchecked");
    assert_mentions(&status["problems"][0], &["ApplyUnchecked", "does not support dry runs"]);
    assert_mentions(cluster.cli("plan m --exit-code").exits(1).stderr, &["could not be checked for 1 object"]);
    assert_mentions(cluster.cli("plan m --fail-on rejection").exits(3).stderr, &["could not be checked"]);
    cluster.remove_admission("Validating");
    migration.until_settled();
}

#[test]
fn manifests_with_no_live_object_pass_nothing() {
    let cluster = Cluster::shared();
    let manifest = cluster.stuck_config_map("web");
    let spec = config_maps(json!({}));
    let manifest = with(manifest, json!({"metadata": {"namespace": null}}));
    cluster.write_file("next.json", manifest.to_string());

    for gate in ["removal", "rollout", "rejection", "conflict", "no-forecast"] {
        let told = cluster.cli_with(&format!("plan --manifests next.json --fail-on {gate}"), &spec).exits(3);
        assert_mentions(told.stderr, &["nothing was checked"]);
    }
    for verb in ["plan", "migrate"] {
        let told = cluster.cli_with(&format!("{verb} --manifests next.json --exit-code"), &spec).exits(1);
        assert_mentions(told.stderr, &["nothing was checked"]);
    }
    let told = cluster.cli("audit --manifests next.json --to app --exit-code").exits(1);
    assert_mentions(told.stderr, &["nothing was checked"]);

    store_manifests(&cluster, with(manifest, json!({"metadata": {"namespace": "elsewhere"}})));
    let _operator = cluster.operator("");
    until_settled_reason(&cluster.declare(&from_config_map(&cluster, spec)), "Unchecked");
}

#[test]
fn a_dry_run_that_keeps_failing_leaves_a_manifest_unchecked_and_fails_no_object() {
    let cluster = Cluster::shared();
    let manifest = config_map("a", &["k", "new"]);
    cluster.apply_as("app", &config_map("a", &["k"]));
    let proxy = cluster.proxy();
    proxy.inject(|seen| if seen.is_probe() { Fault::Status(500) } else { Fault::None });

    let told = on_manifests(&cluster, &format!("migrate {}", proxy.flag), &manifest, &config_maps(json!({})));

    assert_mentions(told.ok(), &["ApplyUnchecked", "HTTP 500", "0 failed"]);
}

#[test]
fn a_manifest_that_was_probed_on_the_way_to_its_write_is_not_judged_again() {
    let cluster = Cluster::shared();
    let manifest = deployment("web");
    cluster.create_as("old", &app_with("web", json!({"args": ["old"]})));
    let proxy = cluster.proxy();

    on_manifests(&cluster, &format!("migrate --exit-code {}", proxy.flag), &manifest, &spec(&manifest, json!({}))).ok();

    assert_eq!(proxy.requests().iter().rfind(|seen| seen.url.contains("/web?")).map(Seen::is_write), Some(true));
    assert_eq!(proxy.count(Seen::is_probe), 1);
}
