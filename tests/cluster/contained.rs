//! One object's, one namespace's or one migration's trouble stays where it is.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
        mpsc,
    },
    time::Instant,
};

use crate::harness::*;

/// How many items the journal's records have in this list.
fn journalled(cluster: &Cluster, pointer: &str) -> usize {
    let records = cluster.journal().into_iter().map(|record| serde_json::from_str::<Value>(&unpack(&record)).unwrap());
    records.map(|record| record.pointer(pointer).unwrap().as_array().unwrap().len()).sum()
}

#[test]
fn an_object_too_large_for_a_journal_record_is_held_and_the_rest_go_on() {
    let cluster = Cluster::shared();
    cluster.stuck_config_maps(20);
    let mut rng = fastrand::Rng::with_seed(1);
    let data: Value = (0..2800).map(|_| ((0..250).map(|_| rng.alphanumeric()).collect::<String>(), "")).collect();
    cluster.create_as("old", &with(config_map("c00010-huge", &[]), json!({"data": data})));
    let huge = config_map("c00010-huge", &["keep"]);
    let before = cluster.apply_as("app", &huge);
    let spec = config_maps(json!({"accept": ["DeletesMostFields"]}));

    assert_eq!(cluster.cli_with("plan -o json", &spec).exits(3).json()["summary"]["held"], 1);
    let status = cluster.operate(&spec, "ObjectsHeld");

    assert_eq!((&status["summary"]["migrated"], &status["problems"][0]["reason"]), (&json!(20), &json!("TooLarge")));
    assert_mentions(&status["problems"][0]["message"], &["c00010-huge", "journal record", "--no-journal"]);
    assert_eq!(cluster.get(&huge), before);
    assert_eq!(journalled(&cluster, "/steps"), 20);
    cluster.cli_with("migrate --no-journal --no-backup", &spec).ok();
    assert_eq!(keys(&cluster.apply_as("app", &huge)), ["keep"]);
}

#[test]
fn a_batch_that_takes_several_records_stores_none_twice_when_one_fails() {
    let cluster = Cluster::shared();
    let mut rng = fastrand::Rng::with_seed(2);
    for name in ["a", "b", "c"] {
        let data: Value = (0..1400).map(|_| ((0..250).map(|_| rng.alphanumeric()).collect::<String>(), "")).collect();
        cluster.create_as("old", &with(config_map(name, &[]), json!({"data": data})));
        cluster.apply_as("app", &config_map(name, &["keep"]));
    }
    let proxy = cluster.proxy();
    let records = Mutex::new(0..);
    proxy.inject(move |seen| {
        let is_record = seen.method == "POST" && seen.url.contains("/configmaps");
        if is_record && records.lock().unwrap().next().is_some_and(|number| number % 2 == 1) {
            Fault::Status(500)
        } else {
            Fault::None
        }
    });

    let spec = config_maps(json!({"accept": ["DeletesMostFields"], "preflight": false}));
    cluster.cli_with(&format!("migrate {}", proxy.flag), &spec).ok();

    assert!(proxy.count(|seen| seen.method == "POST" && seen.url.contains("/configmaps")) > 4);
    assert_eq!(journalled(&cluster, "/steps"), 3);
}

/// After its first requests the webhook stops answering for the test's own namespace, and the server gives up on each
/// after ten seconds. If those took all slots, about one would time out for each object that is migrated elsewhere.
#[test]
fn a_webhook_that_hangs_in_one_namespace_is_named_and_holds_up_nothing_else() {
    for preflight in [true, false] {
        let cluster = Cluster::shared();
        let [beside, apart] = ["beside", "apart"].map(|name| format!("{}-{name}", cluster.namespace));
        for name in [&beside, &apart] {
            cluster.create_as("test", &namespace(name));
        }
        let stuck_in =
            |name: &str| in_parallel(100, |number| drop(cluster.stuck_config_map_in(name, &format!("c{number}"))));
        stuck_in(&apart);
        cluster.stuck_config_maps(200);
        let is_hanging = Arc::new(AtomicBool::new(true));
        let hangs = is_hanging.clone();
        let requests = AtomicUsize::new(0);
        let _webhook = cluster.admission("Validating", move |_| {
            if requests.fetch_add(1, SeqCst) >= 20 && hangs.load(SeqCst) { Verdict::Hang } else { Verdict::Allow }
        });
        let operator = cluster.operator("--writes-per-second 100");
        let troubled =
            cluster.declare(&config_maps(json!({"namespaces": [cluster.namespace, beside], "preflight": preflight})));

        let cause = format!(
            "in namespace {} are being retried: admission webhook test.example.com does not answer",
            cluster.namespace
        );
        let status = troubled.until_status(|status| status.to_string().contains(&cause));
        assert_eq!((&status["ready"]["reason"], &status["summary"]["failed"]), (&json!("Progressing"), &json!(0)));
        assert_eq!(operator.process.log().matches(&cause).count(), 1);

        let timeouts = || operator.metric("ssa_migrator_api_requests_total", &["code=\"500\""]);
        let so_far = timeouts();
        let migrated = status["summary"]["migrated"].as_u64().unwrap();
        let other = cluster.declare_as("other", &config_maps(json!({"namespaces": [apart]})));
        stuck_in(&beside);
        other.until_migrated(100);
        troubled.until_count("migrated", migrated + 100);
        assert!(timeouts() - so_far <= 32.0, "{} requests timed out meanwhile", timeouts() - so_far);

        is_hanging.store(false, SeqCst);
        troubled.until_migrated(300);
        assert_eq!(keys(&cluster.apply_as("app", &config_map("c00199", &["keep"]))), ["keep"]);
    }
}

#[test]
fn an_object_that_keeps_changing_costs_a_preview_few_dry_runs() {
    let cluster = Cluster::shared();
    let manifest = cluster.stuck_config_map("web");
    let proxy = cluster.proxy();
    let _operator = cluster.operator(&proxy.flag);
    let migration = cluster.declare(&config_maps(json!({"mode": "DryRun"})));
    migration.until("DryRunComplete");
    let dry_runs = || proxy.count(|seen| seen.url.contains("dryRun"));
    let so_far = dry_runs();
    let started = Instant::now();

    for value in 0..40 {
        cluster.patch_as("other", &manifest, json!({"data": {"unrelated": value.to_string()}}));
        // Spreads the changes out, so that each could have had a plan of its own.
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
    cluster.patch_as("old", &manifest, json!({"data": {"late": "x"}}));

    migration.until_status(|status| status["nextApply"].to_string().contains(".data.late"));
    // A plan takes two, and as many again after a conflict. A slower machine gets more time, and so more plans.
    let allowed = 4 * (started.elapsed().as_secs() as usize / 2 + 1);
    assert!(dry_runs() - so_far <= allowed, "{} dry runs", dry_runs() - so_far);
}

#[test]
fn writes_that_are_denied_while_the_legacy_writer_goes_on_leave_one_intent_open() {
    let cluster = Cluster::shared();
    let manifest = cluster.stuck_config_map("web");
    let _webhook = cluster.admission("Validating", |_| Verdict::Deny(403, "no".into()));
    let operator = cluster.operator("");
    let migration = cluster.declare(&config_maps(json!({"preflight": false})));

    for round in 1..=4 {
        cluster.patch_as("old", &manifest, json!({"data": {format!("more-{round}"): "x"}}));
        wait_until("the new state is journalled", || unpacked_journal(&cluster).contains(&format!("more-{round}")));
    }

    wait_until("all but the last are closed", || {
        journalled(&cluster, "/steps") == journalled(&cluster, "/marks/closed") + 1
    });
    cluster.remove_admission("Validating");
    migration.until_migrated(1);
    assert!(operator.metric("ssa_migrator_writes_total", &["denied"]) >= 3.0);
    assert_eq!(keys(&cluster.apply_as("app", &manifest)), ["keep"]);
}

#[test]
fn a_schema_that_is_published_late_is_waited_for() {
    let cluster = Cluster::shared();
    let crd =
        |part| widget_crd(&cluster.group(), &[("v1", with(strings(&["keep"]), json!({"properties": {"part": part}})))]);
    cluster.install(&crd(strings(&["x"])));
    let manifest = widget(&cluster.group(), "v1", "one", json!({"keep": "x"}));
    cluster.create_as("old", &with(manifest.clone(), json!({"spec": {"part": {"x": "x"}}})));
    cluster.apply_as("app", &manifest);
    let proxy = cluster.proxy();
    let _operator = cluster.operator(&proxy.flag);
    let migration = cluster.declare(&spec(&manifest, json!({"mode": "DryRun"})));
    assert_eq!(migration.until("DryRunComplete")["nextApply"][0]["path"], ".spec.part");

    proxy.inject(|seen| if seen.url.starts_with("/openapi") { Fault::Status(304) } else { Fault::None });
    cluster.install(&crd(json!({"type": "object", "additionalProperties": {"type": "string"}})));
    migration.until_status(|status| status["ready"]["message"].to_string().contains("no OpenAPI v3 schema"));
    migration.edit(json!({"mode": "Migrate"})).until_status(|status| status.to_string().contains("not published yet"));
    assert_eq!(proxy.writes(), 0);

    migration.edit(json!({"mode": "DryRun"}));
    proxy.heal();
    migration.until_status(|status| status["nextApply"][0]["path"] == ".spec.part.x");
}

#[test]
fn a_hold_lifts_if_the_rival_is_deleted_while_the_object_is_being_planned() {
    let cluster = Cluster::shared();
    let manifest = cluster.stuck_config_map("web");
    let proxy = cluster.proxy();
    // The rival holds the object too, or it would write first.
    cluster.patch_as("test", &manifest, json!({"metadata": {"annotations": {"ssa-migrator.io/skip": "true"}}}));
    let rival =
        cluster.declare_as("rival", &config_maps(json!({"legacyManagers": [{"name": "old", "action": "Drop"}]})));
    let migration = cluster.declare(&config_maps(json!({})));
    let operator = cluster.operator(&proxy.flag);
    migration.until("NothingToMigrate");
    cluster.patch_as("test", &manifest, json!({"metadata": {"annotations": null}}));
    assert_eq!(migration.until("ObjectsHeld")["problems"][0]["reason"], "AmbiguousTarget");
    let (release, released) = mpsc::channel::<()>();
    let released = Mutex::new(released);
    proxy.inject(move |seen| {
        if seen.method == "GET" && seen.url.contains("/configmaps/web") {
            released.lock().unwrap().recv().ok();
        }
        Fault::None
    });

    // Any change of peers has the held object planned again. Both migrations' reads of it now hang.
    cluster.declare_as("bystander", &config_maps(json!({"legacyManagers": [{"name": "nobody"}]})));
    wait_until("both plans have begun", || proxy.count(|seen| seen.url.contains("/configmaps/web")) >= 2);
    rival.delete();
    wait_until("the rival is gone", || operator.metric("ssa_migrator_migration_info", &["rival"]) == 0.0);
    drop(release);

    migration.until_migrated(1);
    assert_eq!(keys(&cluster.apply_as("app", &manifest)), ["keep"]);
}

#[test]
fn kinds_of_one_name_in_two_groups_are_kept_apart_in_a_plan() {
    let cluster = Cluster::shared();
    let [held, free] = ["held", "free"].map(|name| format!("{name}.{}", cluster.group()));
    for (group, applied) in [(&held, json!({})), (&free, json!({"keep": "x"}))] {
        cluster.install(&widget_crd(group, &[("v1", strings(&["keep", "stale"]))]));
        cluster.create_as("old", &widget(group, "v1", "web", json!({"keep": "x", "stale": "x"})));
        cluster
            .apply_as("app", &with(widget(group, "v1", "web", applied), json!({"metadata": {"labels": {"a": "b"}}})));
    }
    let targets = [&held, &free].map(|group| json!({"group": group, "kind": "Widget"}));
    let file =
        ["first", "second"].map(|name| cluster.scoped(manifest(name, &config_maps(json!({"targets": targets})))));

    let plan = run(&mut cluster.binary("plan -o json -f -"), json!(file).to_string()).exits(3).json();

    let describe =
        |object: &Value| ["migration", "apiVersion", "state"].map(|field| object[field].as_str().unwrap()).join(" ");
    assert_eq!(
        plan["objects"].as_array().unwrap().iter().map(describe).collect::<Vec<_>>(),
        [format!("first {free}/v1 pending"), format!("first {held}/v1 held"), format!("second {held}/v1 held")]
    );
}
