//! Many namespaces, CRDs or migrations cost few watches and requests, and never take the operator down.

use crate::harness::*;

fn is_watch(seen: &Seen, url: &str) -> bool {
    seen.url.contains("watch=true") && seen.url.contains(url)
}

#[test]
fn many_listed_namespaces_share_one_watch_and_the_others_are_left_alone() {
    let cluster = Cluster::shared();
    let namespaces = cluster.namespaces(18);
    let proxy = cluster.proxy();
    let stuck: Vec<_> = namespaces.iter().map(|namespace| cluster.stuck_config_map_in(namespace, "web")).collect();
    let _operator = cluster.operator(&proxy.flag);

    let migration = cluster.declare(&config_maps(json!({"namespaces": namespaces[1..]})));

    assert_eq!(migration.until_migrated(17)["summary"]["scanned"], 17);
    let late = [0, 1].map(|number| cluster.stuck_config_map_in(&namespaces[number], "late"));
    migration.until_migrated(18);
    let after_apply = [&stuck[0], &late[0], &stuck[1], &late[1]].map(|one| keys(&cluster.apply_as("app", one)).len());
    assert_eq!(after_apply, [2, 2, 1, 1]);
    assert_eq!(proxy.count(|seen| is_watch(seen, "/namespaces/")), 0);
}

#[test]
fn with_roles_alone_more_watches_than_open_files_work() {
    let cluster = Cluster::shared();
    let namespaces = cluster.namespaces(90);
    let account = cluster.operator_account("wide");
    in_parallel(namespaces.len(), |number| cluster.grant("wide", Some(&namespaces[number]), wide_rules()));
    let first = cluster.stuck_config_map_in(&namespaces[0], "web");
    let operator = cluster.candidate_with_1024_files(&account);

    let migration = cluster.declare(&wide_spec(&namespaces));

    migration.until_migrated(1);
    let late = cluster.stuck_config_map_in(&namespaces[89], "late");
    migration.until_migrated(2);
    assert_eq!([first, late].map(|one| keys(&cluster.apply_as("app", &one)).len()), [1, 1]);
    assert!(operator.open_files() < 100, "{}", operator.open_files());
    assert!(!operator.process.log().contains("WARN"), "{}", operator.process.log());
}

#[test]
fn past_the_limit_one_migration_is_refused_until_its_rights_are_widened() {
    let cluster = Cluster::shared();
    let namespaces = cluster.namespaces(17);
    let account = cluster.operator_account("wide");
    in_parallel(namespaces.len(), |number| cluster.grant("wide", Some(&namespaces[number]), wide_rules()));
    let stuck = [0, 1].map(|number| cluster.stuck_config_map_in(&namespaces[number], "web"));
    let _operator = cluster.operator(&format!("{account} --max-watches 200"));

    let wide = cluster.declare(&wide_spec(&namespaces));

    let status = wide.until("TooManyWatches");
    assert_mentions(
        &status["ready"]["message"],
        &["needs 204 watches", "room for 160", "ClusterRole", "--max-watches"],
    );
    cluster.declare_as("narrow", &wide_spec(&namespaces[..1])).until_migrated(1);
    assert_eq!(stuck.each_ref().map(|one| keys(&cluster.apply_as("app", one)).len()), [1, 2]);

    let mut rules = wide_rules();
    rules.as_array_mut().unwrap().insert(0, own_rules());
    cluster.grant("wide", None, rules);
    wide.until_migrated(1);
    assert_eq!(keys(&cluster.apply_as("app", &stuck[1])), ["keep"]);
}

#[test]
fn a_shared_watch_that_becomes_forbidden_gives_way_to_one_in_each_namespace() {
    let cluster = Cluster::shared();
    let namespaces = cluster.namespaces(17);
    let proxy = cluster.proxy();
    let _operator = cluster.operator(&proxy.flag);
    let lists = std::sync::atomic::AtomicUsize::new(0);
    // The first watch only tries the rights. After it, the server is asked as someone who has none.
    proxy.inject(move |seen| {
        if seen.url.starts_with("/api/v1/configmaps?") && lists.fetch_add(1, std::sync::atomic::Ordering::Relaxed) > 2 {
            Fault::Impersonate("nobody")
        } else {
            Fault::None
        }
    });

    let migration = cluster.declare(&config_maps(json!({"namespaces": namespaces})));

    wait_until("each is watched", || proxy.count(|seen| is_watch(seen, "/namespaces/")) == 17);
    let late = cluster.stuck_config_map_in(&namespaces[0], "late");
    migration.until_migrated(1);
    assert_eq!(keys(&cluster.apply_as("app", &late)), ["keep"]);
}

#[test]
fn a_command_lists_each_namespace_where_a_proxy_refuses_all_of_them() {
    let cluster = Cluster::shared();
    let namespaces = cluster.namespaces(17);
    let proxy = cluster.proxy();
    let stuck = cluster.stuck_config_map_in(&namespaces[0], "web");
    let spec = config_maps(json!({"namespaces": namespaces}));
    assert_mentions(cluster.cli_with(&format!("plan {}", proxy.flag), &spec).ok(), &["1 to migrate"]);
    proxy.inject(|seen| if seen.url.starts_with("/api/v1/configmaps?") { Fault::Status(403) } else { Fault::None });

    cluster.cli_with(&format!("migrate {}", proxy.flag), &spec).ok();

    assert_eq!(keys(&cluster.apply_as("app", &stuck)), ["keep"]);
    assert_eq!(proxy.count(|seen| is_watch(seen, "")), 0);
}

#[test]
fn a_group_is_downloaded_once_and_an_upgrade_pauses_only_its_own_kind() {
    let cluster = Cluster::shared();
    let kinds = 9;
    let group = cluster.group();
    let proxy = cluster.proxy();
    in_parallel(kinds, |number| cluster.install(&numbered_crd(&group, number, strings(&["keep", "stale"]))));
    let stuck = |number, name| {
        cluster.create_as("old", &numbered_object(&group, number, name, json!({"keep": "x", "stale": "x"})));
        let manifest = numbered_object(&group, number, name, json!({"keep": "x"}));
        cluster.apply_as("app", &manifest);
        manifest
    };
    stuck(0, "first");
    let _operator = cluster.operator(&proxy.flag);
    let migration = cluster.declare(&config_maps(json!({"targets": [{"group": group, "kind": "*"}]})));
    migration.until_migrated(1);
    let is_crd_read = |seen: &Seen| seen.url.contains("/customresourcedefinitions/");
    assert_eq!((proxy.count(|seen| seen.url.starts_with("/openapi")), proxy.count(is_crd_read)), (1, kinds));

    let (arrived, release) = proxy.catch(|seen| seen.url.starts_with("/openapi"));
    cluster.install(&numbered_crd(&group, 0, strings(&["keep", "stale", "new"])));
    arrived();
    let upgraded = stuck(0, "second");
    let unchanged = stuck(1, "second");

    wait_until("the unchanged kind is written", || managers(&cluster.get(&unchanged)) == ["app/Apply"]);
    assert_eq!((proxy.writes(), proxy.count(is_crd_read)), (2, kinds + 1));
    release();
    migration.until_migrated(3);
    assert_eq!(
        [upgraded, unchanged].map(|one| cluster.apply_as("app", &one)["spec"].to_string()),
        [r#"{"keep":"x"}"#; 2]
    );
}

#[test]
fn unrelated_objects_cost_many_migrations_few_status_patches() {
    let cluster = Cluster::shared();
    let migrations = 40;
    let objects = 10;
    let proxy = cluster.proxy();
    let operator = cluster.operator(&proxy.flag);
    let declare = |number| cluster.declare_as(&format!("m{number}"), &config_maps(json!({})));
    let all: Vec<_> = (0..migrations).map(declare).collect();
    for migration in all.iter() {
        migration.until("NothingToMigrate");
    }
    let patches = || proxy.count(|seen| seen.url.contains("/status"));
    let before = patches();

    for number in 1..=objects {
        cluster.apply_as("app", &config_map(&format!("o{number}"), &["a"]));
        wait_until("all have seen it", || {
            operator.metric("ssa_migrator_objects", &["scanned"]) == (number * migrations) as f64
        });
    }

    for migration in all.iter() {
        migration.until_count("scanned", objects as u64);
    }
    assert!(patches() - before <= 4 * migrations, "{}", patches() - before);
}

#[test]
fn one_dry_run_serves_where_only_defaults_go_and_a_webhook_is_still_found() {
    let cluster = Cluster::shared();
    let proxy = cluster.proxy();
    let spec = spec(&deployment("any"), json!({"keep": []}));
    let annotated = json!({"metadata": {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": "{}"}}});
    for (name, extra) in [("defaults", json!({})), ("more", json!({"spec": {"minReadySeconds": 5}}))] {
        cluster.create_as("old", &with(with(deployment(name), annotated.clone()), extra));
        cluster.apply_as("app", &deployment(name));
    }
    // It changes the first object. In the second it looks like a default, and only the entries show that it is none.
    let patch = json!([{"op": "add", "path": "/spec/minReadySeconds", "value": 5}]);
    let webhook = cluster.admission("Mutating", move |_| Verdict::Patch(patch.clone()));
    let held = cluster.cli_with(&format!("migrate -o json {}", proxy.flag), &spec).exits(3).json();
    assert_eq!((&held["objects"][0]["reason"], proxy.writes()), (&json!("ChangesObject"), 1), "{held}");
    cluster.remove_admission("Mutating");
    wait_until("the webhook is gone", || cluster.cli_with("plan", &spec).code == 0);
    drop(webhook);

    let healthy = cluster.proxy();
    cluster.cli_with(&format!("migrate {}", healthy.flag), &spec).ok();

    let dry_runs = |proxy: &Proxy, name: &str| proxy.count(|seen| seen.url.contains(&format!("/{name}?dryRun")));
    assert_eq!((dry_runs(&healthy, "defaults"), healthy.writes(), dry_runs(&proxy, "more")), (1, 1, 2));
    let [defaults, more] = ["defaults", "more"].map(|name| cluster.get(&deployment(name)));
    assert_eq!(cluster.apply_as("app", &deployment("defaults"))["spec"], defaults["spec"]);
    assert_eq!(
        cluster.apply_as("app", &deployment("more"))["spec"],
        with(more["spec"].clone(), json!({"minReadySeconds": null}))
    );
}

#[test]
fn a_long_list_comes_compressed_and_a_watch_never_does() {
    let cluster = Cluster::shared();
    let proxy = cluster.proxy();
    cluster.stuck_config_maps(300);

    let found = cluster.cli(&format!("audit configmaps -n {} {}", cluster.namespace, proxy.flag)).ok();
    let _operator = cluster.operator(&proxy.flag);
    cluster.declare(&config_maps(json!({"legacyManagers": [{"name": "none"}]}))).until_counts(json!({"scanned": 300}));

    assert_mentions(found, &["300"]);
    let mut lists = proxy.requests().into_iter().filter(|seen| seen.url.contains("/configmaps?"));
    assert!(lists.all(|seen| seen.accepts_gzip != is_watch(&seen, "")));
}
