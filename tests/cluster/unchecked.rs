//! A check that could not run is said, and is never a pass.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use crate::harness::*;

#[test]
fn migrate_writes_only_when_it_knows_the_other_migrations_or_says_that_it_may_not() {
    let cluster = Cluster::shared();
    cluster.stuck_config_map("web");
    let proxy = cluster.proxy();
    let migrate = |flag: &str| cluster.cli_with(&format!("migrate {flag}"), &config_maps(json!({})));
    let refuse_lists = |times: usize| {
        let refused = AtomicUsize::new(0);
        proxy.inject(move |seen| {
            if seen.url.contains("managedfieldsmigrations") && refused.fetch_add(1, SeqCst) < times {
                Fault::Status(429)
            } else {
                Fault::None
            }
        });
    };

    refuse_lists(usize::MAX);
    assert_mentions(migrate(&proxy.flag).exits(1).stderr, &["can't list migrations", "429"]);
    assert_eq!(proxy.writes(), 0);

    refuse_lists(1);
    let output = migrate(&proxy.flag).exits(0);
    assert_eq!((proxy.writes(), output.stderr.as_str()), (1, ""));

    cluster.stuck_config_map("later");
    cluster.grant("limited", None, json!([backup_rule(), config_map_rule(&["*"])]));
    let output = migrate(&format!("--kubeconfig {}", cluster.kubeconfig_of("limited").display())).exits(0);
    assert_mentions(output.stderr, &["warning", "Not checked against the migrations in the cluster"]);
    assert_mentions(output.stdout, &["1 migrated"]);
}

#[test]
fn a_server_that_may_store_a_dry_run_is_sent_none() {
    let cluster = Cluster::shared();
    cluster.install(&widget_crd(&cluster.group(), &[("v1", strings(&["keep", "stale"]))]));
    let manifest = widget(&cluster.group(), "v1", "w", json!({"keep": "x"}));
    cluster.create_as("old", &with(manifest.clone(), json!({"spec": {"stale": "x"}})));
    let before = cluster.apply_as("app", &manifest);
    // Like an aggregated server: the kind has no CRD, and `dryRun` is ignored.
    let proxy = cluster.proxy();
    proxy.inject(|seen| {
        Fault::Redirect(seen.url.replace("dryRun=All", "").replace("definitions/widgets.", "definitions/absent."))
    });
    let patches = || proxy.count(|seen| seen.method == "PATCH" && seen.url.contains("/widgets/"));

    let plan = cluster.cli_with(&format!("plan {}", proxy.flag), &spec(&manifest, json!({}))).exits(0);
    assert_mentions(plan.stdout, &["- .spec.stale", "not checked"]);
    assert_mentions(plan.stderr, &["No dry run is sent for Widget", "aggregated"]);
    let _operator = cluster.operator(&proxy.flag);
    let migration = cluster.declare(&spec(&manifest, json!({"mode": "DryRun"})));
    assert_mentions(&migration.until("DryRunComplete")["ready"]["message"], &["No dry run is sent"]);
    assert_eq!((patches(), cluster.get(&manifest)), (0, before.clone()));

    migration.edit(json!({"mode": "Migrate"})).until_migrated(1);
    assert_eq!((patches(), values(&cluster.get(&manifest))), (1, values(&before)));
}

fn assert_unchecked(planned: &Value, why: &str) {
    assert_eq!((&planned["state"], &planned["nextApplyRejected"]), (&json!("pending"), &Value::Null), "{planned}");
    let warnings = planned["warnings"].as_array().unwrap();
    assert_mentions(warnings.iter().find(|warning| warning["type"] == "Unchecked").unwrap(), &[why]);
}

#[test]
fn a_probe_that_rbac_refuses_is_no_rejected_apply() {
    let cluster = Cluster::shared();
    let rules = json!([{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}]);
    let role = object("rbac.authorization.k8s.io/v1", "Role", "reader", json!({"rules": rules}));
    cluster.create_as("old", &with(role.clone(), json!({"metadata": {"labels": {"stale": "x"}}})));
    cluster.apply_as("app", &role);
    let roles =
        json!({"apiGroups": ["rbac.authorization.k8s.io"], "resources": ["roles"], "verbs": ["get", "list", "patch"]});
    cluster.grant("limited", None, json!([own_rules(), roles]));
    let line = format!("plan -o json --kubeconfig {}", cluster.kubeconfig_of("limited").display());

    let plan = cluster.cli_with(&line, &spec(&role, json!({}))).exits(0).json();

    assert_unchecked(&plan["objects"][0], "escalation check");
}

#[test]
fn a_probe_is_not_bound_by_the_servers_limit_on_patch_operations() {
    let cluster = Cluster::shared();
    let many: Vec<_> = (0..10_050).map(|number| format!("k{number}")).collect();
    cluster.create_as("old", &config_map("web", &many.iter().map(String::as_str).collect::<Vec<_>>()));
    cluster.apply_as("app", &config_map("web", &["k0"]));

    let planned = &cluster.plan(&config_maps(json!({"accept": ["DeletesMostFields"]})))["objects"][0];

    assert_eq!((planned["nextApply"].as_array().unwrap().len(), &planned["nextApplyRejected"]), (10_049, &Value::Null));
    assert!(!planned["warnings"].to_string().contains("Unchecked"), "{}", planned["warnings"]);
}

#[test]
fn a_webhook_that_supports_no_dry_run_is_named_with_a_cure_that_works() {
    let cluster = Cluster::shared();
    let manifest = cluster.stuck_config_map("web");
    let _webhook = cluster.admission("Validating", |_| Verdict::Allow);
    cluster.give_admission_side_effects();

    let failed = &cluster.cli_with("migrate -o json", &config_maps(json!({}))).exits(3).json()["objects"][0];
    assert_eq!(failed["reason"], "DryRunUnsupported");
    assert_mentions(&failed["message"], &["test.example.com does not support dry runs", "spec.preflight to false"]);

    cluster.cli_with("migrate", &config_maps(json!({"preflight": false}))).ok();
    assert_eq!(keys(&cluster.apply_as("app", &manifest)), ["keep"]);
    cluster.remove_admission("Validating");
}

#[test]
fn an_audit_that_could_not_list_a_kind_is_no_clean_bill() {
    let cluster = Cluster::shared();
    cluster.grant("reader", None, json!([config_map_rule(&["list"])]));
    let line =
        format!("-n {} --exit-code --kubeconfig {}", cluster.namespace, cluster.kubeconfig_of("reader").display());

    cluster.cli(&format!("audit cm {line}")).ok();
    assert_mentions(cluster.cli(&format!("audit cm,secrets {line}")).exits(1).stderr, &["not audited: Secret"]);
}

#[test]
fn an_audit_says_how_many_stuck_paths_it_leaves_out() {
    let cluster = Cluster::shared();
    cluster.create_as("old", &config_map("web", &["keep", "a", "b", "c", "d", "e", "f", "g"]));
    cluster.apply_as("app", &config_map("web", &["keep"]));
    let audit = |more: &str| cluster.cli(&format!("audit cm -n {} {more}", cluster.namespace)).ok();

    assert_mentions(audit(""), &["stuck:  ... and 2 more paths"]);
    assert_mentions(audit("--suggest"), &["Stuck: .data.a, .data.b and 5 more."]);
}
