//! `allowRemovals`, `maxObjects` and `plan --fail-on`.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use crate::harness::*;

fn migrated(cluster: &Cluster) -> usize {
    cluster.config_maps().iter().filter(|object| managers(object) == ["app/Apply"]).count()
}

#[test]
fn a_removal_is_held_until_its_path_is_pasted_and_defaults_never_count() {
    for preflight in [true, false] {
        let cluster = Cluster::shared();
        let web = deployment("web");
        let notes = json!({"metadata": {"annotations": {"a.b/c": "x"}}, "spec": {"revisionHistoryLimit": 3}});
        cluster.kubectl("apply -f -", with(web.clone(), notes)).ok();
        cluster.apply_as("app", &web);
        let legacy = json!([{"name": "kubectl-client-side-apply"}]);
        let spec = spec(&web, json!({"legacyManagers": legacy, "allowRemovals": [], "preflight": preflight}));
        assert_mentions(
            cluster.assert_held(&web, &spec, "UnapprovedRemoval"),
            &["a.b/c", ".spec.revisionHistoryLimit"],
        );

        let table = cluster.cli_with("plan", &spec).exits(3).stdout;
        let pasted = table.split("add them to spec.allowRemovals:\n").nth(1).unwrap().split("\n\n").next().unwrap();
        let pasted: Value = serde_saphyr::from_str(pasted).unwrap();
        assert_eq!(pasted, json!([r#".metadata.annotations["a.b/c"]"#, ".spec.revisionHistoryLimit"]));
        let previewed = cluster.operate(&with(spec.clone(), json!({"mode": "DryRun"})), "DryRunComplete");
        assert_eq!(json!([0, 1].map(|at| &previewed["nextApply"][at]["path"])), pasted);
        cluster.cli_with("migrate", &with(spec, json!({"allowRemovals": pasted}))).ok();

        assert_eq!(cluster.apply_as("app", &web)["spec"]["revisionHistoryLimit"], 10);
    }
}

#[test]
fn with_no_forecast_nothing_is_approved() {
    let cluster = Cluster::shared();
    let web = cluster.create_as("old", &config_map("web", &["a"]));
    let spec = config_maps(json!({"requireTargetApplied": false, "allowRemovals": [".data"]}));
    assert_mentions(cluster.assert_held(&web, &spec, "UnapprovedRemoval"), &["no forecast", "Give its manifests"]);
}

#[test]
fn an_edit_between_the_plan_and_the_write_is_held() {
    for preflight in [true, false] {
        let cluster = Cluster::shared();
        let web = cluster.stuck_config_map("web");
        let proxy = cluster.proxy();
        let (arrived, release) = proxy.catch_write();
        let _operator = cluster.operator(&proxy.flag);
        let migration =
            cluster.declare(&config_maps(json!({"allowRemovals": [".data.stale"], "preflight": preflight})));

        arrived();
        cluster.patch_as("old", &web, json!({"data": {"late": "x"}}));
        release();

        assert_mentions(&migration.until("ObjectsHeld")["problems"][0], &["UnapprovedRemoval", ".data.late"]);
        assert_eq!(keys(&cluster.apply_as("app", &web)), ["keep", "late", "stale"]);
    }
}

#[test]
fn the_limit_is_exact_under_concurrency_across_runs_and_when_writes_are_refused() {
    let cluster = Cluster::shared();
    cluster.stuck_config_maps(60);
    let proxy = cluster.proxy();
    let run = |limit: usize| {
        let line = format!("migrate --concurrency 32 --writes-per-second 0 -o json {}", proxy.flag);
        cluster.cli_with(&line, &config_maps(json!({"maxObjects": limit}))).json()["summary"].take()
    };
    assert_mentions(cluster.cli_with("plan", &config_maps(json!({"maxObjects": 7}))).ok(), &["lets only 7 of them"]);

    for limit in [0, 7, 7, 3] {
        assert_eq!(run(limit)["waiting"], 60 - migrated(&cluster));
    }
    assert_eq!(migrated(&cluster), 7);

    let refusals = AtomicUsize::new(0);
    proxy.inject(
        move |seen| if seen.is_write() && refusals.fetch_add(1, SeqCst) < 4 { Fault::Status(422) } else { Fault::None },
    );
    assert_eq!((&run(20)["migrated"], migrated(&cluster)), (&json!(20), 20));
}

#[test]
fn the_limit_is_exact_across_kills_and_a_failover() {
    let cluster = Cluster::shared();
    cluster.stuck_config_maps(40);
    let proxy = cluster.proxy();
    let writes = Arc::new(AtomicUsize::new(0));
    let counted = writes.clone();
    // Some writes are stored with no answer, and some never arrive.
    proxy.inject(move |seen| match seen.is_write().then(|| counted.fetch_add(1, SeqCst) % 3) {
        Some(1) => Fault::CutAfterCommit,
        Some(2) => Fault::Hang,
        _ => Fault::None,
    });
    let migration = cluster.declare(&config_maps(json!({"maxObjects": 12})));
    for round in 1..=3 {
        let line = format!("--writes-per-second 10 {}", proxy.flag);
        let operator = if round < 3 { cluster.operator(&line) } else { cluster.candidate(&line) };
        wait_until("it has written", || writes.load(SeqCst) >= round * 4);
        operator.process.signal("KILL");
    }
    assert!((1..12).contains(&migrated(&cluster)));

    let _standby = cluster.candidate("");

    let status = migration.until_counts(json!({"migrated": 12, "waiting": 28}));
    assert_eq!(
        (&status["ready"]["reason"], &status["ready"]["status"], migrated(&cluster)),
        (&json!("LimitReached"), &json!("True"), 12)
    );
    migration.edit(json!({"maxObjects": 40})).until_migrated(40);
}

#[test]
fn each_gate_fails_on_its_own_danger_alone() {
    let cluster = Cluster::shared();
    let probed = |name, handler| app_with(name, json!({"livenessProbe": handler}));
    cluster.stuck_config_map("removal");
    cluster.create_as("old", &config_map("no-forecast", &["a"]));
    cluster.create_as("old", &deployment("rollout"));
    cluster.create_as("old", &deployment("rejection"));
    cluster.patch_as("other", &deployment("rejection"), probed("rejection", json!({"exec": {"command": ["true"]}})));
    cluster.create_as("old", &config_map("conflict", &["a"]));
    cluster.patch_as("other", &config_map("conflict", &[]), json!({"data": {"a": "theirs"}}));
    let next = [
        app_with("rollout", json!({"image": "app:2"})),
        probed("rejection", json!({"grpc": {"port": 80}})),
        config_map("conflict", &["a"]),
    ];
    cluster.write_file("next.json", json!(next).to_string());
    let dangers = ["removal", "no-forecast", "rollout", "rejection", "conflict"];

    for (position, danger) in dangers.into_iter().enumerate() {
        let targets = json!([{"kind": "ConfigMap", "names": [danger]}, {"group": "apps", "kind": "Deployment", "names": [danger]}]);
        let allowed = (danger == "rejection").then(|| json!([".spec"]));
        let spec = config_maps(json!({"targets": targets, "allowRemovals": allowed, "accept": ["DeletesMostFields"]}));
        let manifests =
            if position < 2 { String::new() } else { format!("--manifests next.json -n {}", cluster.namespace) };
        // With no manifests there is no check for conflicts. What a rejected manifest does once it is corrected is not known.
        let unchecked = match danger {
            "removal" | "no-forecast" => &["conflict"][..],
            "rejection" => &["removal", "rollout", "conflict"],
            _ => &[],
        };
        let others = Vec::from_iter(dangers.into_iter().filter(|other| *other != danger && !unchecked.contains(other)));
        cluster.cli_with(&format!("plan {manifests} --fail-on {}", others.join(",")), &spec).ok();
        let failed = cluster.cli_with(&format!("plan {manifests} --fail-on {danger}"), &spec).exits(3);
        assert_mentions(failed.stderr, &[&format!("--fail-on {danger} fails for 1 object")]);
    }
    cluster.cli_with("plan --fail-on removal", &config_maps(json!({"allowRemovals": [".data.stale"]}))).ok();
    cluster.cli_with("plan --fail-on removals", &config_maps(json!({}))).exits(2);
    assert_mentions(cluster.cli_with("plan", &config_maps(json!({"maxObjects": -1}))).exits(1).stderr, &["0 or more"]);
}

#[test]
fn approving_each_item_approves_the_list_that_goes_with_them() {
    let cluster = Cluster::shared();
    for (name, variables) in [("approved", &["OLD"][..]), ("more", &["OLD", "OTHER"])] {
        let env: Vec<_> = variables.iter().map(|name| json!({"name": name, "value": "1"})).collect();
        cluster.create_as("old", &app_with(name, json!({"env": env})));
        cluster.apply_as("app", &deployment(name));
    }
    let approved = json!({"allowRemovals": [r#".spec.template.spec.containers[*].env[name="OLD"]"#], "accept": ["DeletesMostFields"]});
    let spec = spec(&deployment("any"), approved);
    assert_mentions(cluster.cli_with("plan --fail-on removal", &spec).exits(3).stderr, &["1 object", "/more"]);

    assert_mentions(cluster.cli_with("migrate", &spec).exits(3).stdout, &["1 migrated", "1 held"]);

    let has_variables = |name| pod(&cluster.apply_as("app", &deployment(name)))["containers"][0]["env"].is_array();
    assert_eq!(["approved", "more"].map(has_variables), [false, true]);
}

#[test]
fn two_commands_at_once_write_no_more_than_the_limit_together() {
    let cluster = Cluster::shared();
    cluster.stuck_config_maps(30);
    let spec = config_maps(json!({"maxObjects": 10}));
    let proxy = cluster.proxy();
    cluster.write_file("m.json", cluster.scoped(manifest("m", &spec)).to_string());
    let (arrived, release) = proxy.catch(|seen| seen.method == "POST" && seen.url.contains("configmaps"));
    let start = || Process::start(&mut cluster.binary(&format!("migrate -f m.json {}", proxy.flag)));

    let mut first = start();
    arrived();
    let mut second = start();
    wait_until("the second waits", || second.log().contains("waiting for it to end"));
    release();

    wait_until("both have ended", || !first.is_running() && !second.is_running());
    assert_eq!((first.exit_code(), second.exit_code(), proxy.writes()), (Some(0), Some(0), 10));
}

#[test]
fn a_limit_that_a_command_can_not_keep_is_said_or_refused() {
    let cluster = Cluster::shared();
    cluster.stuck_config_maps(3);
    let spec = config_maps(json!({"maxObjects": 1}));

    assert_mentions(cluster.cli_with("migrate --no-journal", &spec).exits(0).stderr, &["for this run alone"]);

    cluster.grant("limited", None, json!([backup_rule(), config_map_rule(&["*"])]));
    let without_leases = format!("migrate --kubeconfig {}", cluster.kubeconfig_of("limited").display());
    assert_mentions(cluster.cli_with(&without_leases, &spec).exits(0).stderr, &["only if no other `migrate` runs"]);

    cluster.declare(&spec);
    assert_mentions(cluster.cli_with("migrate", &spec).exits(1).stderr, &["would each write spec.maxObjects"]);
}
