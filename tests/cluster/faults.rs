//! Bad days. Each fault strikes in mid-run, while a second client writes, and the operator is never restarted.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    time::{Duration, Instant},
};

use crate::harness::*;

const OBJECTS: usize = 60;

/// Runs `story` beside a second client. Then the migration must converge with all that client's values and its entries intact.
fn survive(cluster: &Cluster, flags: &str, story: impl FnOnce(&Migration<'_>, &Operator)) {
    cluster.stuck_config_maps(OBJECTS);
    let operator = cluster.candidate(&format!("--writes-per-second 20 {flags}"));
    let migration = cluster.declare(&config_maps(json!({})));
    let is_over = AtomicBool::new(false);
    let written = std::thread::scope(|scope| {
        let second_client = scope.spawn(|| {
            let mut written = BTreeMap::new();
            let mut rng = fastrand::Rng::with_seed(7);
            for value in (0..20_000).map(|round| round.to_string()).take_while(|_| !is_over.load(SeqCst)) {
                let name = format!("c{:05}", rng.usize(..OBJECTS));
                eventually(|| {
                    cluster.try_patch_as("second", &config_map(&name, &[]), "", json!({"data": {"second": value}}))
                });
                written.insert(name, value);
                std::thread::sleep(Duration::from_millis(25));
            }
            written
        });
        let told = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            migration.until_count("migrated", 1);
            story(&migration, &operator);
            migration.until_migrated(OBJECTS);
        }));
        is_over.store(true, SeqCst);
        told.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        second_client.join().unwrap()
    });
    for (name, value) in written {
        let applied = cluster.apply_as("app", &config_map(&name, &["keep"]));
        assert_eq!(applied["data"], json!({"keep": "value-of-keep", "second": value}));
        assert_eq!(managers(&applied), ["app/Apply", "second/Update"]);
    }
}

#[test]
fn the_api_server_is_killed() {
    let cluster = Cluster::fresh(&[]);
    cluster.install_our_crd();
    survive(&cluster, "", |_, operator| {
        cluster.plane().command("kill-apiserver");
        wait_until("it gives up the lead", || operator.metric("ssa_migrator_leader", &[]) == 0.0);
        assert_eq!((operator.get("/healthz").0, operator.get("/readyz").0), (200, 503));
        assert!(operator.metric("ssa_migrator_api_requests_total", &["code=\"0\""]) < 150.0);
        cluster.plane().command("start-apiserver");
    });
}

#[test]
fn requests_hang_fail_or_are_cut_after_the_commit() {
    let cluster = Cluster::shared();
    let proxy = cluster.proxy();
    let requests = AtomicUsize::new(0);
    let writes = AtomicUsize::new(0);
    proxy.inject(move |seen| {
        match (seen.is_write().then(|| writes.fetch_add(1, SeqCst) % 12), requests.fetch_add(1, SeqCst) % 23) {
            _ if !seen.url.contains("/configmaps") => Fault::None,
            (Some(3), _) => Fault::Hang,
            (Some(5 | 6), _) | (None, 1) => Fault::CutAfterCommit,
            (Some(9), _) | (None, 12) => Fault::Status(500),
            _ => Fault::None,
        }
    });
    survive(&cluster, &format!("--request-timeout 2s {}", proxy.flag), |_, _| {});
    assert!(proxy.writes() < 4 * OBJECTS, "{} writes", proxy.writes());
}

#[test]
fn a_small_priority_level_answers_429() {
    let cluster = Cluster::fresh(&["--max-requests-inflight=20", "--max-mutating-requests-inflight=10"]);
    cluster.install_our_crd();
    let flow = |kind, spec| {
        cluster.create_as("test", &object("flowcontrol.apiserver.k8s.io/v1", kind, "tiny", json!({"spec": spec})))
    };
    let limited =
        json!({"nominalConcurrencyShares": 1, "borrowingLimitPercent": 0, "limitResponse": {"type": "Reject"}});
    flow("PriorityLevelConfiguration", json!({"type": "Limited", "limited": limited}));
    let subject = json!({"kind": "ServiceAccount", "serviceAccount": {"namespace": cluster.namespace, "name": "slow"}});
    let resources =
        json!({"verbs": ["get", "patch"], "apiGroups": [""], "resources": ["configmaps"], "namespaces": ["*"]});
    let rules = json!([{"subjects": [subject], "resourceRules": [resources]}]);
    let schema = flow(
        "FlowSchema",
        json!({"matchingPrecedence": 100, "priorityLevelConfiguration": {"name": "tiny"}, "rules": rules}),
    );
    wait_until("the level is in force", || cluster.get(&schema)["status"]["conditions"][0]["status"] == "False");
    cluster.grant("slow", None, json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]));

    survive(&cluster, &format!("--kubeconfig {}", cluster.kubeconfig_of("slow").display()), |migration, operator| {
        migration.until_migrated(OBJECTS);
        let refused = operator.metric("ssa_migrator_api_requests_total", &["code=\"429\""]);
        assert!((1.0..6.0 * OBJECTS as f64).contains(&refused), "{refused} were refused");
        assert!(operator.metric("ssa_migrator_throttled_seconds_total", &["server"]) >= 1.0);
    });
}

#[test]
fn a_compaction_expires_the_continue_token_and_the_watch() {
    let cluster = Arc::new(Cluster::fresh(&["--watch-cache=false"]));
    cluster.install_our_crd();
    in_parallel(510, |number| drop(cluster.apply_as("app", &config_map(&format!("b{number}"), &["keep"]))));
    let proxy = cluster.proxy();
    let shared = cluster.clone();
    let [pages, watches] = [(); 2].map(|()| AtomicUsize::new(0));
    proxy.inject(move |seen| {
        let is_first = |count: &AtomicUsize, part| seen.url.contains(part) && count.fetch_add(1, SeqCst) == 0;
        // Both sort before the page that has already been read.
        for (count, part, name) in
            [(&pages, "continue=ey", "a-missed-by-the-list"), (&watches, "configmaps?watch", "a-missed-by-the-watch")]
        {
            if is_first(count, part) {
                shared.stuck_config_map(name);
                shared.plane().command("compact");
            }
        }
        Fault::None
    });
    let operator = cluster.operator(&proxy.flag);

    cluster.declare(&config_maps(json!({}))).until_migrated(2);

    assert_eq!(operator.metric("ssa_migrator_watch_restarts_total", &["configmaps"]), 2.0);
}

#[test]
fn a_validating_webhook_denies_or_is_down() {
    let cluster = Cluster::shared();
    let [code, asked] = [(); 2].map(|()| Arc::new(AtomicUsize::new(409)));
    let answer = code.clone();
    let count = asked.clone();
    let webhook = cluster.admission("Validating", move |request| match answer.load(SeqCst) as u16 {
        code @ 400.. if request["name"] == "c00030" => {
            count.fetch_add(1, SeqCst);
            Verdict::Deny(code, "no".into())
        }
        _ => Verdict::Allow,
    });
    survive(&cluster, "", |migration, _| {
        for denial in [409, 404] {
            asked.store(0, SeqCst);
            code.store(denial, SeqCst);
            let told = format!("test.example.com denied the request (HTTP {denial})");
            let status = migration.until_status(|status| {
                status["ready"]["reason"] == "ObjectsFailed" && status.to_string().contains(&told)
            });
            assert_eq!(
                (&status["summary"]["migrated"], &status["problems"][0]["reason"]),
                (&json!(OBJECTS - 1), &json!("Denied"))
            );
            assert!(asked.load(SeqCst) < 12);
        }
        webhook.set_up(false);
        migration
            .edit(json!({"preflight": false}))
            .until_status(|status| status.to_string().contains("test.example.com does not answer"));
        code.store(0, SeqCst);
        webhook.set_up(true);
    });
}

#[test]
fn rights_are_withdrawn_and_given_back() {
    let cluster = Cluster::shared();
    let leases =
        json!({"apiGroups": ["coordination.k8s.io", ""], "resources": ["leases", "namespaces"], "verbs": ["*"]});
    let grant = |verbs: &[&str]| {
        cluster.grant("account", None, json!([own_rules(), leases, backup_rule(), config_map_rule(verbs)]))
    };
    grant(&["*"]);
    survive(&cluster, &format!("--kubeconfig {}", cluster.kubeconfig_of("account").display()), |migration, _| {
        grant(&["delete"]);
        migration.until("Forbidden");
        grant(&["*"]);
    });
}

#[test]
fn the_token_is_rotated() {
    let cluster = Cluster::shared();
    cluster.grant("account", None, json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]));
    let operator = cluster.operator(&format!("--kubeconfig {}", cluster.kubeconfig_of("account").display()));
    let migration = cluster.declare(&config_maps(json!({})));
    migration.until("NothingToMigrate");
    let old = cluster.write_file("old.token", std::fs::read(cluster.dir.path().join("account.token")).unwrap());
    let server = json!({"server": cluster.plane().url(), "certificate-authority": cluster.plane().certificate()});
    let with_old = format!(
        "audit cm --kubeconfig {}",
        cluster.write_kubeconfig("old", server, json!({"tokenFile": old})).display()
    );

    cluster.delete(&object("v1", "ServiceAccount", "account", json!({})));
    cluster.kubeconfig_of("account");
    wait_until("the old token is refused", || cluster.cli(&with_old).stderr.contains("401"));
    let manifest = cluster.stuck_config_map("web");

    migration.until_migrated(1);
    assert_eq!(keys(&cluster.apply_as("app", &manifest)), ["keep"]);
    assert!(operator.metric("ssa_migrator_api_requests_total", &["code=\"401\""]) < 60.0);
}

#[test]
fn the_storage_version_changes_and_then_the_crd_is_deleted() {
    let cluster = Cluster::shared();
    let narrow = strings(&["keep", "stale"]);
    let wide = strings(&["keep", "stale", "wide"]);
    let at = |version, number: usize, spec| widget(&cluster.group(), version, &format!("w{number:02}"), spec);
    cluster.install(&widget_crd(&cluster.group(), &[("v1", narrow.clone())]));
    in_parallel(OBJECTS, |number| {
        cluster.create_as("old", &at("v1", number, json!({"keep": "x", "stale": "x"})));
        cluster.apply_as("app", &at("v1", number, json!({"keep": "x"})));
    });
    let proxy = cluster.proxy();
    let _operator = cluster.operator(&format!("--writes-per-second 3 {}", proxy.flag));
    let migration = cluster.declare(&spec(&at("v1", 0, json!({})), json!({"staleVersions": "Relabel"})));
    migration.until_count("migrated", 1);

    let crd = widget_crd(&cluster.group(), &[("v1", narrow), ("v2", wide)]);
    cluster.install(&crd);
    migration.until_status(|status| status["targets"][0]["version"] == "v2");
    let through_v1 = || proxy.count(|seen| seen.is_write() && seen.url.contains("/v1/"));
    let so_far = through_v1();
    wait_until("one is at the new version", || {
        managers(&cluster.get(&at("v2", 0, json!({})))).len() == 1 && proxy.writes() > so_far + 3
    });
    assert_eq!(through_v1(), so_far);

    cluster.delete(&crd);
    assert_eq!(migration.until("KindNotFound")["summary"]["failed"], 0);
}

#[test]
fn a_namespace_is_deleted_and_objects_are_recreated() {
    let cluster = Cluster::fresh(&[]);
    cluster.install_our_crd();
    cluster.plane().command("start-controller-manager");
    let doomed = cluster.create_as("test", &namespace("doomed"));
    cluster.stuck_config_maps(20);
    in_parallel(20, |number| drop(cluster.stuck_config_map_in("doomed", &format!("c{number}"))));
    let _operator = cluster.operator("--writes-per-second 5");
    let migration = cluster.declare(&config_maps(json!({"namespaces": [cluster.namespace, "doomed"]})));
    migration.until_count("migrated", 1);

    cluster.delete(&doomed);
    let manifests: Vec<_> = (0..20).map(|number| config_map(&format!("c{number:05}"), &["keep"])).collect();
    for manifest in &manifests {
        cluster.delete(manifest);
        cluster.create_as("old", &config_map(name(manifest), &["keep", "anew"]));
        cluster.apply_as("app", manifest);
    }

    wait_until("the namespace is gone", || cluster.request("GET", &cluster.url(&doomed), None).is_err());
    wait_until("all are migrated", || {
        manifests.iter().all(|manifest| managers(&cluster.get(manifest)) == ["app/Apply"])
    });
    migration.until("Migrated");
    migration.edit(json!({"mode": "Revert"})).until("Reverted");
    assert!(manifests.iter().all(|manifest| keys(&cluster.apply_as("app", manifest)) == ["anew", "keep"]));
}

#[test]
fn the_migration_is_edited_and_deleted_with_a_write_in_flight() {
    let cluster = Cluster::shared();
    let proxy = cluster.proxy();
    survive(&cluster, &format!("--concurrency 1 {}", proxy.flag), |migration, operator| {
        let (arrived, release) = proxy.catch_write();
        arrived();
        migration.edit(json!({"mode": "DryRun"})).until("Progressing");
        let so_far = proxy.writes();
        release();
        let status = migration.until("DryRunComplete");
        assert_eq!(proxy.writes(), so_far);
        assert_eq!(
            status["summary"]["migrated"],
            cluster.config_maps().iter().filter(|object| !managers(object).contains(&"old/Update".into())).count()
        );

        let (arrived, release) = proxy.catch_write();
        migration.edit(json!({"mode": "Migrate"}));
        arrived();
        migration.delete();
        wait_until("it is forgotten", || operator.metric("ssa_migrator_migration_info", &[]) == 0.0);
        release();
        cluster.declare(&config_maps(json!({"mode": "DryRun"}))).until("DryRunComplete");
        assert_eq!(proxy.writes(), so_far + 1);
        migration.edit(json!({"mode": "Migrate"}));
    });
}

#[test]
fn the_byte_limit_bounds_what_etcd_is_given() {
    const SIZE: usize = 200_000;
    for preflight in [true, false] {
        let cluster = Cluster::shared();
        in_parallel(12, |number| {
            let manifest = cluster.stuck_config_map(&format!("c{number}"));
            cluster.patch_as("other", &manifest, json!({"data": {"large": "x".repeat(SIZE)}}));
        });
        let started = Instant::now();

        cluster
            .cli_with(
                "migrate --writes-per-second 0 --write-bytes-per-second 1MiB",
                &config_maps(json!({"preflight": preflight})),
            )
            .ok();

        // A floor, which no slow machine can break. The last object is paid for after it is written.
        assert!(started.elapsed().as_secs_f64() > (10 * SIZE) as f64 / f64::from(1 << 20));
    }
}

#[test]
fn a_malformed_migration_stops_no_other() {
    let cluster = Cluster::fresh(&[]);
    let mut lax: Value = serde_saphyr::from_str(&cluster.cli("crd").ok()).unwrap();
    lax["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"] = schemaless();
    cluster.install(&lax);
    let wrong_type = cluster.declare_as("wrong-type", &json!({"targets": "all"}));
    let misspelt = cluster.declare_as("misspelt", &config_maps(json!({"mdoe": "DryRun"})));

    survive(&cluster, "", |_, _| {
        assert_mentions(&wrong_type.until("InvalidSpec")["ready"]["message"], &["spec.targets"]);
        assert_mentions(&misspelt.until("InvalidSpec")["ready"]["message"], &["spec.mdoe"]);
    });
}
