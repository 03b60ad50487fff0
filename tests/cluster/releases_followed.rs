//! The operator on sources in the cluster, as they change.

use crate::harness::*;

/// A list of objects that are no source.
fn lists_targets(seen: &Seen) -> bool {
    let (path, query) = seen.url.split_once('?').unwrap_or((&seen.url, ""));
    (path.ends_with("/configmaps") || path.ends_with("/services"))
        && !path.contains("-state/")
        && seen.method == "GET"
        && !query.contains("watch=")
        && !query.contains("labelSelector")
}

#[test]
fn one_migration_follows_new_revisions_and_releases_and_lists_only_what_is_new() {
    let cluster = Cluster::shared();
    let here = &cluster.namespace;
    let [first, second] = ["first", "second"].map(|name| cluster.edited_release(here, name));
    let stranger = cluster.create_as("kubectl-edit", &config_map("stranger", &["a"]));
    let proxy = cluster.proxy();
    let operator = cluster.operator(&proxy.flag);
    let migration = cluster.declare_unscoped(&with(of_releases(here, "*"), json!({"accept": ["NewEdit"]})));
    let status = migration.until_migrated(2);
    assert_eq!((&status["summary"]["awaitingApply"], &status["targets"][0]["kind"]), (&json!(2), &json!("ConfigMap")));
    let (lists, requests) = (proxy.count(lists_targets), proxy.requests().len());

    cluster.write_chart("first", &[&config_map("first", &["a"]), &config_map("added", &["a"]), &service("web", 80)]);
    cluster.helm(4, "upgrade first ./first --server-side=true").ok();
    migration.until_counts(json!({"scanned": 4, "awaitingApply": 1}));
    cluster.patch_as("kubectl-edit", &service("web", 80), json!({"spec": {"selector": {"app": "edited"}}}));
    migration.until_migrated(3);
    let third = cluster.edited_release(here, "third");
    migration.until_migrated(4);

    assert_eq!(proxy.count(lists_targets), lists + 1, "only the Services are new");
    assert!(!proxy.requests()[requests..].iter().any(|seen| seen.url.contains("second")));
    for name in ["first", "second", "third"] {
        cluster.helm(4, &format!("upgrade {name} ./{name} --server-side=true")).ok();
    }
    migration.until_settled();
    assert!([first, second, third].iter().all(|object| cluster.get(object)["data"]["a"] == "value-of-a"));
    assert_eq!(cluster.get(&stranger), stranger);

    // The Service was migrated, and its kind is in no release any more.
    cluster.helm(4, "uninstall first").ok();
    migration.until_counts(json!({"scanned": 2}));
    drop(operator);
    let _operator = cluster.operator("");
    migration.edit(json!({"preflight": false})).until_settled();
}

#[test]
fn a_release_that_cant_be_read_stalls_the_migration_and_the_others_go_on() {
    let cluster = Cluster::shared();
    let here = &cluster.namespace;
    let secret = object("v1", "Secret", "login", json!({"stringData": {"password": "hunter2"}}));
    cluster.write_chart("login", &[&secret]);
    cluster.helm(3, "install login ./login --set token=hunter2").ok();
    cluster.patch_as("kubectl-edit", &secret, json!({"data": {"password": base64("hunter2-edit")}}));
    let damaged = cluster.create_as("Helm", &record(here, "damaged", 1, b"hunter2"));
    let operator = cluster.operator("--log-level debug");
    let migration = cluster.declare_unscoped(&with(of_releases(here, "*"), json!({"backup": "ValuesAndSecrets"})));

    let status = migration.until_count("migrated", 1);

    assert_eq!([&status["ready"]["reason"], &status["conditions"][3]["status"]], ["ManifestsUnavailable", "False"]);
    assert_mentions(&status["ready"]["message"], &["damaged.v1, is damaged", "the others go on"]);
    cluster.delete(&damaged);
    let said = format!("{status}{}{}", migration.until_migrated(1), operator.process.log());
    assert!(!said.contains("hunter2") && !said.contains(&base64("hunter")), "{said}");
}

#[test]
fn roles_for_the_releases_own_kinds_and_namespace_suffice() {
    let cluster = Cluster::shared();
    let here = &cluster.namespace;
    cluster.edited_release(here, "web");
    let secrets = json!({"apiGroups": [""], "resources": ["secrets"], "verbs": ["get", "list", "watch"]});
    cluster.grant("own", None, json!([own_rules()]));
    cluster.grant("own", Some(here), json!([secrets, config_map_rule(&["get", "list", "watch", "patch"])]));
    let _operator = cluster.operator(&format!("--no-journal --kubeconfig {}", cluster.kubeconfig_of("own").display()));

    cluster.declare_unscoped(&with(of_releases(here, "web"), json!({"backup": "None"}))).until_migrated(1);

    cluster.helm(4, "upgrade web ./web --server-side=true").ok();
}

#[test]
fn manifests_come_gzipped_and_from_secrets_and_an_edit_touches_only_its_own_objects() {
    let cluster = Cluster::shared();
    let here = &cluster.namespace;
    for name in ["zipped", "secret", "later"] {
        cluster.create_as("old", &config_map(name, &["keep", "stale"]));
    }
    let packed = |name: &str| base64(gzip(documents(&[&config_map(name, &["keep"])]).as_bytes()));
    let source = cluster
        .create_as("test", &object("v1", "ConfigMap", "source", json!({"binaryData": {"a.gz": packed("zipped")}})));
    let secret =
        cluster.create_as("test", &object("v1", "Secret", "source", json!({"data": {"a.gz": packed("secret")}})));
    let place = json!({"namespace": here, "name": "source"});
    let spec = config_maps(json!({"targets": null, "manifests": [{"configMap": place}, {"secret": place}]}));
    let proxy = cluster.proxy();
    let _operator = cluster.operator(&proxy.flag);
    let migration = cluster.declare_unscoped(&spec);
    migration.until_migrated(2);
    let (lists, requests) = (proxy.count(lists_targets), proxy.requests().len());

    cluster.patch_as("test", &secret, json!({"stringData": {"b": config_map("later", &["keep"]).to_string()}}));

    migration.until_migrated(3);
    assert_eq!(proxy.count(lists_targets), lists);
    assert!(!proxy.requests()[requests..].iter().any(|seen| seen.url.contains("zipped")));
    assert_eq!(keys(&cluster.apply_as("app", &config_map("later", &["keep"]))), ["keep"]);
    cluster.patch_as("test", &source, json!({"binaryData": {"a.gz": base64(gzip(&vec![b' '; 17 << 20]))}}));
    assert_mentions(&migration.until("ManifestsUnavailable")["ready"]["message"], &["a.gz", "16 MiB"]);
}

#[test]
fn a_write_that_was_planned_by_an_earlier_manifest_is_planned_again() {
    let cluster = Cluster::shared();
    let before = cluster.create_as("old", &config_map("web", &["keep", "stale"]));
    let with_keys = |keys: &[&str]| json!({"data": {"a": config_map("web", keys).to_string()}});
    let source = cluster.create_as("test", &object("v1", "ConfigMap", "source", with_keys(&["keep", "stale"])));
    let place = json!({"namespace": cluster.namespace, "name": "source"});
    let proxy = cluster.proxy();
    let (wait, release) = proxy.catch(|seen| seen.method == "POST" && seen.url.contains("-state/configmaps"));
    let _operator = cluster.operator(&proxy.flag);
    let migration = cluster.declare(&config_maps(json!({"manifests": [{"configMap": place}], "allowRemovals": []})));
    wait();
    let reads = || proxy.count(|seen| seen.url.contains("/configmaps/source"));
    let earlier = reads();

    cluster.patch_as("test", &source, with_keys(&["keep"]));
    wait_until("the edit is seen", || reads() > earlier);
    release();

    assert_eq!(migration.until("ObjectsHeld")["problems"][0]["reason"], "UnapprovedRemoval");
    assert_eq!(cluster.get(&before), before);
}
