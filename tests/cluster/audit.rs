//! What `audit` finds, and what it leaves alone.

use crate::harness::*;

/// With the namespace and the times made the same in every run.
fn steady(cluster: &Cluster, text: &str) -> String {
    let is_time = |word: &str| word.trim().parse::<jiff::Timestamp>().is_ok();
    let words =
        text.split_inclusive([' ', '\n']).map(|word| if is_time(word) { "2026-01-01T00:00:00Z\n" } else { word });
    let text = words.collect::<String>().replace(&format!(" --state-namespace {}", cluster.state_namespace()), "");
    text.replace(&format!("{}/", cluster.namespace), "shop/").replace(&format!(" {} ", cluster.namespace), " shop ")
}

#[test]
fn the_tables_and_the_suggestions_read_well() {
    let cluster = Cluster::shared();
    cluster.stuck_config_maps(4);
    cluster.create_as("Go-http-client", &config_map("shared", &["keep", "theirs"]));
    cluster.apply_as("app", &config_map("shared", &["keep"]));
    let untracked = cluster.create_as("someone", &config_map("untracked", &["a"]));
    cluster.patch_as("someone", &untracked, json!({"metadata": {"managedFields": [{}]}}));
    let many: Vec<_> = (0..2000).map(|number| format!("a-long-key-{number:05}")).collect();
    cluster.apply_as("app", &config_map("bloated", &many.iter().map(String::as_str).collect::<Vec<_>>()));
    cluster.create_as("app", &with(deployment("web"), json!({"spec": {"minReadySeconds": 3}})));
    cluster.apply_as("app", &deployment("web"));
    // None of these is a finding.
    let fine = cluster.apply_as("app", &service("fine", 80));
    cluster.patch_as("annotator", &fine, json!({"metadata": {"annotations": {"a": "b"}}}));
    cluster.patch_as("app", &fine, json!({"metadata": {"finalizers": ["example.io/x"]}}));
    cluster.patch_as("kube-controller-manager", &fine, json!({"metadata": {"labels": {"a": "b"}}}));
    cluster.apply_as("app", &with(service("fine", 80), json!({"metadata": {"labels": {"a": "b"}}})));
    let proxy = cluster.proxy();
    let audit = |more: &str| {
        cluster
            .cli(&format!("audit -n {} {} {more}", cluster.namespace, proxy.flag))
            .ok()
            .replace(&format!(" {}", proxy.flag), "")
    };

    // Not all kinds: a server that has just started may record an Event about the Service.
    assert_golden("audit.txt", &steady(&cluster, &audit("cm,svc,deploy")));
    assert_golden("audit-object.txt", &steady(&cluster, &audit("cm/c00000")));
    assert_golden(
        "audit-suggest.yaml",
        &steady(&cluster, &audit("--suggest")).replace(&format!("- {}\n", cluster.namespace), "- shop\n"),
    );
    assert_eq!(proxy.count(|seen| seen.method != "GET"), 0);
    assert_mentions(cluster.cli("audit deplyoments").exits(1).stderr, &["did you mean Deployment.apps"]);
}

#[test]
fn a_removed_version_is_found_and_its_suggestion_cures_it() {
    let cluster = Cluster::shared();
    let manifest = widget_at_removed_version(&cluster);
    let audit = format!("audit widgets.{} -n {}", cluster.group(), cluster.namespace);

    assert_eq!(cluster.cli(&format!("{audit} -o json")).json()["kinds"][0]["findings"][0]["type"], "RemovedVersion");
    cluster.write_file("m.yaml", cluster.cli(&format!("{audit} --suggest")).ok().replace("DryRun", "Migrate"));
    cluster.cli("migrate -f m.yaml").ok();

    assert_eq!(cluster.apply_as("app", &manifest)["spec"], json!({"a": "x", "b": "x"}));
}

#[test]
fn a_forbidden_kind_or_an_unavailable_group_is_listed_and_the_rest_goes_on() {
    let cluster = Cluster::fresh(&[]);
    cluster.stuck_config_map("web");
    // The Service does not exist, so there is no address for the server to dial.
    let down = json!({"group": "down.example.com", "version": "v1", "service": {"namespace": "default", "name": "missing"}, "groupPriorityMinimum": 1, "versionPriority": 1, "insecureSkipTLSVerify": true});
    cluster.create_as(
        "test",
        &object("apiregistration.k8s.io/v1", "APIService", "v1.down.example.com", json!({"spec": down})),
    );
    cluster.grant("reader", None, json!([config_map_rule(&["list"])]));
    let line = format!("audit -A --kubeconfig {}", cluster.kubeconfig_of("reader").display());

    let shown = eventually(|| {
        Some(cluster.cli(&line).ok()).filter(|shown| shown.contains("down.example.com")).ok_or("the group is listed")
    });

    assert_mentions(
        shown,
        &[
            "old (Update) shadows app",
            "Not audited: Secret: forbidden",
            "down.example.com: the API group is unavailable",
        ],
    );
    cluster.cli_with("migrate", &config_maps(json!({}))).ok();
}

#[test]
fn scaling_by_hand_is_found_and_its_suggestion_cures_it_but_an_autoscaler_is_left_alone() {
    let cluster = Cluster::shared();
    let [web, automatic] = ["web", "automatic"].map(|name| with_replicas(deployment(name), 2));
    cluster.apply_as("app", &web);
    cluster.apply_as("app", &automatic);
    cluster.kubectl("scale deploy/web --replicas 4", "").ok();
    cluster.try_patch_as("keda", &automatic, "/scale", json!({"spec": {"replicas": 4}})).unwrap();
    assert_eq!(cluster.try_apply_as("app", &web, "").unwrap_err().code, 409);
    let by_name_alone = spec(&web, json!({"legacyManagers": [{"name": "kubectl"}]}));
    assert_mentions(cluster.cli_with("plan", &by_name_alone).ok(), &["kubectl (on scale)"]);
    let audit = |more: &str| cluster.cli(&format!("audit deploy -n {} --exit-code {more}", cluster.namespace));

    assert_mentions(audit("").exits(3).stdout, &["kubectl (Update, scale) shadows app on 1 object", "1 finding"]);
    cluster.write_file("m.yaml", audit("--suggest").stdout.replace("DryRun", "Migrate"));
    cluster.cli("migrate -f m.yaml").ok();

    audit("").ok();
    assert_eq!(cluster.apply_as("app", &web)["spec"]["replicas"], 2);
}

#[test]
fn replicas_that_a_migration_leaves_behind_are_named_with_a_cure_that_works() {
    let cluster = Cluster::shared();
    let replicas = |count| with_replicas(deployment("web"), count);
    cluster.apply_as("old", &replicas(2));
    cluster.apply_as("app", &deployment("web"));
    let rename = spec(&replicas(2), json!({"legacyManagers": [{"name": "old", "operations": ["Apply"]}]}));
    assert_mentions(cluster.cli_with("plan", &rename).ok(), &["It keeps .spec.replicas"]);
    assert_mentions(cluster.cli_with("migrate", &rename).ok(), &["apply its present value once"]);
    assert_eq!(cluster.try_apply_as("app", &replicas(3), "").unwrap_err().code, 409);
    for what in ["deploy", "deploy/web"] {
        let shown = cluster.cli(&format!("audit {what} -n {} --exit-code", cluster.namespace)).ok();
        assert_mentions(shown, &["apply the present number once"]);
    }

    cluster.apply_as("app", &replicas(2));
    cluster.cli_with("migrate", &rename).ok();

    assert_eq!(cluster.apply_as("app", &replicas(3))["spec"]["replicas"], 3);
}

#[test]
fn a_key_that_is_applied_through_string_data_is_not_stuck() {
    let cluster = Cluster::shared();
    let secret = |data| object("v1", "Secret", "s", json!({"stringData": data}));
    cluster.create_as("app", &secret(json!({"keep": "x", "stale": "x"})));
    cluster.apply_as("app", &secret(json!({"keep": "x"})));

    let shown = cluster.cli(&format!("audit secrets -n {}", cluster.namespace)).ok();

    assert!(shown.contains("stuck:  .data.stale") && !shown.contains(".data.keep"), "{shown}");
}

#[test]
fn a_chosen_strategy_is_stuck_although_its_name_is_that_of_a_default() {
    let cluster = Cluster::shared();
    cluster.create_as("old", &with(deployment("web"), json!({"spec": {"strategy": {"type": "Recreate"}}})));
    cluster.apply_as("app", &deployment("web"));

    let report = cluster.cli(&format!("audit deploy/web -o json -n {}", cluster.namespace)).ok();

    let report: Value = serde_json::from_str(&report).unwrap();
    assert_eq!(report["findings"][0]["paths"], json!([".spec.strategy.type"]));
}
