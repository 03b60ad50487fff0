//! `plan` and `migrate`, and the habits of a good command.

use std::process::Stdio;

use crate::harness::*;

#[test]
fn audit_suggest_plan_migrate_apply_and_revert_on_a_cluster_with_history() {
    let cluster = Cluster::fresh(&[]);
    write_chart(&cluster);
    cluster.helm(3, "install web ./chart --set image=app:1").ok();
    cluster.kubectl("set image deployment/web app=app:2", "").ok();
    let upgrade = "upgrade web ./chart --server-side=true --set image=app:3";
    assert_mentions(cluster.helm(4, upgrade).exits(1).stderr, &["conflict", "kubectl-set"]);
    let [settings, untouched] = ["settings", "untouched"].map(|name| {
        cluster.kubectl("apply -f -", config_map(name, &["keep", "stale"])).ok();
        cluster.apply_as("argocd-controller", &config_map(name, &["keep"]))
    });

    assert_mentions(
        cluster.cli("audit -A --exit-code").exits(3).stdout,
        &["kubectl-set (Update) shadows helm", "stuck:  .data.stale"],
    );
    let suggested = cluster.cli("audit -A --suggest").ok();
    cluster.write_file("m.yaml", &suggested);
    assert_mentions(cluster.cli("plan -f m.yaml --exit-code").exits(3).stdout, &["- .data.stale", "2 to migrate"]);
    assert_mentions(cluster.cli("migrate -f m.yaml").exits(0).stderr, &["only planned"]);
    assert_eq!(cluster.get(&settings), settings);

    assert_mentions(cluster.cli("migrate -f m.yaml --mode Migrate").ok(), &["Done: 2 migrated"]);
    cluster.cli("plan -f m.yaml --exit-code").ok();
    // Only a manifest tells that a person's field is in the way.
    let line = format!("audit --helm-release web -n {} --suggest", cluster.namespace);
    cluster.write_file("release.yaml", cluster.cli(&line).ok());
    assert_mentions(cluster.cli("migrate -f release.yaml --mode Migrate").ok(), &["Done: 1 migrated"]);
    cluster.cli("audit -A --exit-code").ok();
    cluster.helm(4, upgrade).ok();
    assert_eq!(keys(&cluster.apply_as("argocd-controller", &config_map("settings", &["keep"]))), ["keep"]);

    let reverted = cluster.cli(&format!("revert {}", suggested_names(&suggested)[0])).ok();
    assert_mentions(reverted, &["FieldsPruned", "/settings", ".data.stale", "2 reverted"]);
    assert_eq!(entries(&cluster.get(&untouched)), entries(&untouched));
}

#[test]
fn a_plan_groups_alike_objects_and_puts_danger_first() {
    let cluster = Cluster::shared();
    cluster.stuck_config_maps(60);
    deployment_with_shared_sidecar(&cluster);
    let debug = with(container("app"), json!({"env": [{"name": "DEBUG", "value": "1"}], "imagePullPolicy": "Always"}));
    cluster.create_as("old", &with_pod(deployment("api"), json!({"containers": [debug]})));
    cluster.create_as("old", &deployment("plain"));
    for name in ["api", "plain"] {
        cluster.apply_as("app", &deployment(name));
    }
    cluster.create_as("old", &config_map("not-yet-applied", &["a"]));
    let spec = config_maps(json!({"targets": [{"kind": "ConfigMap"}, {"group": "apps", "kind": "Deployment"}]}));
    let before = cluster.config_maps();

    let plan = cluster.cli_with("plan", &spec).exits(3);

    assert_golden("plan.txt", &plan.stdout.replace(&format!("{}/", cluster.namespace), "shop/"));
    assert_eq!((plan.stderr.as_str(), cluster.config_maps()), ("", before));
    let as_yaml: Value = serde_saphyr::from_str(&cluster.cli_with("plan -o yaml", &spec).stdout).unwrap();
    assert_eq!(as_yaml, cluster.plan(&spec));
    assert_eq!(
        as_yaml["summary"],
        json!({"scanned": 64, "pending": 62, "waiting": 1, "retained": 0, "held": 1, "failed": 0})
    );
    assert_mentions(
        cluster.cli_with("plan --verbose", &spec).stdout,
        &["c00059", "= .spec.progressDeadlineSeconds (Redefaulted)"],
    );

    cluster.write_file("m.json", cluster.scoped(manifest("m", &spec)).to_string());
    let is_coloured = |variable| {
        run(cluster.binary("plan -f m.json").env("CLICOLOR_FORCE", "1").env(variable, "1"), "").stdout.contains('\x1b')
    };
    assert!(is_coloured("UNRELATED") && !is_coloured("NO_COLOR"));
}

#[test]
fn a_dump_gives_the_same_entries_as_the_cluster_and_no_forecast() {
    let cluster = Cluster::shared();
    cluster.stuck_config_maps(3);
    let spec = config_maps(json!({}));
    let online = cluster.plan(&spec);
    let by_the_api = cluster.request_text("GET", &cluster.collection_url(&config_map("any", &[])), None).unwrap();
    let by_kubectl = ["yaml", "json"]
        .map(|format| cluster.kubectl(&format!("get configmaps -o {format} --show-managed-fields"), "").ok());

    for dump in by_kubectl.into_iter().chain([by_the_api]) {
        cluster.write_file("dump", dump);
        let offline = cluster.cli_with("plan -o json --objects dump --kubeconfig /nowhere", &spec).json();
        assert_eq!(offline["summary"], online["summary"]);
        assert_eq!(offline["objects"][2]["managedFields"], online["objects"][2]["managedFields"]);
        assert_eq!(offline["objects"][2]["nextApply"], Value::Null);
    }
    cluster.write_file("dump", cluster.kubectl("get configmaps -o yaml", "").ok());
    assert_mentions(cluster.cli_with("plan --objects dump", &spec).exits(1).stderr, &["--show-managed-fields"]);
}

#[test]
fn ctrl_c_is_safe_and_a_second_run_finishes() {
    let cluster = Cluster::shared();
    cluster.stuck_config_maps(100);
    let before = cluster.config_maps();
    let (mut first, proxy) = slow_migration(&cluster);

    first.signal("INT");

    assert_eq!(first.exit_code(), Some(1));
    assert_mentions(
        first.log(),
        &["Interrupted", &format!("Incomplete: {} migrated, {} pending", proxy.writes(), 100 - proxy.writes())],
    );
    assert_eq!(
        cluster.cli("migrate -f m.json --writes-per-second 0 -o json").exits(0).json()["summary"]["migrated"],
        100
    );
    cluster.cli("revert m --writes-per-second 0").ok();
    assert_eq!(ownership(&cluster.config_maps()), ownership(&before));
}

#[test]
fn control_characters_in_the_cluster_never_reach_the_terminal() {
    let cluster = Cluster::shared();
    cluster.install(&widget_crd(&cluster.group(), &[("v1", schemaless())]));
    let nasty = "\u{1b}[2J\u{9b}\u{202e}\nkind: x";
    let role = |annotations| {
        object("rbac.authorization.k8s.io/v1", "Role", "a\u{1b}]0;b\u{7}", json!({"metadata": {"labels": annotations}}))
    };
    let manifest = widget(&cluster.group(), "v1", "w", json!({"keep": "x"}));
    cluster.create_as("old: #'\"", &with(manifest.clone(), json!({"spec": {nasty: nasty}})));
    cluster.create_as("old: #'\"", &role(json!({"keep": "x", "stale": "x"})));
    cluster.apply_as("yes", &manifest);
    cluster.apply_as("yes", &role(json!({"keep": "x"})));
    let audit = format!("audit roles,widgets.{} -n {}", cluster.group(), cluster.namespace);
    cluster.write_file("m.yaml", cluster.cli(&format!("{audit} --suggest")).ok());

    let explain = format!("audit widgets.{}/w -n {}", cluster.group(), cluster.namespace);
    for line in [&audit, &format!("{audit} --suggest"), &explain, "plan -f m.yaml --verbose"] {
        for format in ["table", "json", "yaml"] {
            let shown = run(cluster.binary(&format!("{line} -o {format}")).env("NO_COLOR", "1"), "").ok();
            assert!(
                !shown.contains(['\u{1b}', '\u{9b}', '\u{7}', '\u{202e}']) && !shown.contains("\nkind: x"),
                "{line} -o {format}: {shown:?}"
            );
        }
    }
    assert_eq!(cluster.cli("plan -f m.yaml -o json").json()["summary"]["pending"], 2);
    cluster.kubectl("apply --dry-run=server -f m.yaml", "").ok();
}

#[test]
fn it_is_a_kubectl_plugin_with_help_completions_and_a_quiet_end_on_a_closed_pipe() {
    let home = tempfile::tempdir().unwrap();
    let cli = |line: &str| run(isolated(BINARY, home.path()).args(line.split_whitespace()), "");
    assert_eq!(cli("--version").ok(), concat!("ssa-migrator ", env!("CARGO_PKG_VERSION"), "\n"));
    assert_mentions(cli("plan --help").ok(), &["Examples:"]);
    assert_mentions(cli("completions zsh").ok(), &["--writes-per-second"]);
    for wrong in
        ["", "plan", "plan -f - --objects -", "audit -A -n a", "audit cm/a -A", "run --concurrency 0", "revert a/b"]
    {
        cli(wrong).exits(2);
    }

    std::os::unix::fs::symlink(BINARY, home.path().join("kubectl-ssa_migrator")).unwrap();
    let mut kubectl = isolated(tool("kubernetes-1.34.3", "kubectl"), home.path());
    assert_mentions(
        run(kubectl.env("PATH", home.path()).args(["ssa-migrator", "--help"]), "").ok(),
        &["Usage: kubectl ssa-migrator"],
    );

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = isolated(BINARY, home.path()).arg("crd").stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert_eq!((output.status.code(), output.stderr.len()), (Some(0), 0));
}
