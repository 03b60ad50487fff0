//! Many namespaces, many CRDs and many migrations. The operator has at most 1,024 open files throughout.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread::{scope, sleep},
    time::Duration,
};

use crate::{harness::*, measure::*};

fn limited_leader(cluster: &Cluster, flags: &str) -> Operator {
    let operator = cluster.candidate_with_1024_files(flags);
    wait_until("it leads", || operator.metric("ssa_migrator_leader", &[]) == 1.0);
    operator
}

/// Asks for `/healthz` all through the work, and checks that the Lease was kept.
fn watching_health(operator: &Operator, work: impl FnOnce()) {
    let is_done = AtomicBool::new(false);
    let slowest = scope(|scope| {
        let prober = scope.spawn(|| {
            let probe = || {
                sleep(Duration::from_millis(100));
                (!is_done.load(Relaxed)).then(|| seconds(|| assert_eq!(operator.get("/healthz").0, 200)))
            };
            std::iter::from_fn(probe).fold(0.0, f64::max)
        });
        work();
        is_done.store(true, Relaxed);
        prober.join().unwrap()
    });
    assert!(!operator.process.log().contains("Lease"), "{}", operator.process.log());
    println!("  the slowest /healthz: {slowest:.3} s; open files at the end: {}", operator.open_files());
}

/// From declaring a migration of one ConfigMap to Ready.
fn small_migration(cluster: &Cluster, operator: &Operator, name: &str) -> f64 {
    cluster.create_as(name, &config_map(name, &["keep", "stale"]));
    cluster.apply_as("app", &config_map(name, &["keep"]));
    seconds(|| {
        cluster.declare_as(name, &config_maps(json!({"legacyManagers": [{"name": name}]})));
        until_logged(operator, name, "Migrated");
    })
}

pub fn namespaces() {
    const WITH_ROLES: usize = 330;
    let cluster = durable_cluster();
    let namespaces = cluster.namespaces(1000);
    let account = cluster.operator_account("wide");
    cluster.grant("wide", Some(&cluster.namespace), wide_rules());
    in_parallel(WITH_ROLES, |number| cluster.grant("wide", Some(&namespaces[number]), wide_rules()));
    for (name, rights, listed) in
        [("cluster-wide", "", &namespaces[..]), ("roles", &*account, &namespaces[..WITH_ROLES])]
    {
        in_parallel(listed.len(), |number| drop(cluster.stuck_config_map_in(&listed[number], name)));
        let operator = limited_leader(&cluster, &format!("{UNLIMITED} {rights}"));
        println!("{} namespaces and 12 kinds, {name}:", listed.len());
        watching_health(&operator, || {
            let time = seconds(|| {
                cluster.declare_as(name, &wide_spec(listed));
                println!(
                    "  a small migration beside it: {:.2} s",
                    small_migration(&cluster, &operator, &format!("by-{name}"))
                );
                until_logged(&operator, name, "Migrated");
            });
            cluster.migration(name).until_migrated(listed.len());
            let late = cluster.stuck_config_map_in(&listed[listed.len() - 1], &format!("late-{name}"));
            let latency = seconds(|| wait_until("it is migrated", || managers(&cluster.get(&late)) == ["app/Apply"]));
            println!("  to Ready: {time:.1} s; a late object: {latency:.2} s");
            if !rights.is_empty() {
                let too_wide =
                    seconds(|| drop(cluster.declare_as("all", &wide_spec(&namespaces)).until("TooManyWatches")));
                println!("  1000 namespaces are refused after {too_wide:.2} s");
            }
        });
        println!("  {:.1} MiB", stop(operator));
        cluster.migration(name).delete();
    }
}

/// About 250 KB: a thousand described fields, in structs of twenty.
pub fn large_schema(extra: &str) -> Value {
    let field =
        |number: usize| (format!("field{number}"), json!({"type": "string", "description": "A sentence. ".repeat(17)}));
    let part = |number: usize| (format!("part{number}"), struct_of((0..20).map(field).collect()));
    with(struct_of((0..50).map(part).collect()), strings(&["keep", "stale", extra]))
}

pub fn crds() {
    const CRDS: usize = 100;
    const UPGRADED: usize = 30;
    let cluster = durable_cluster();
    let group = "wide.example.com";
    let put = |number, extra| {
        drop(cluster.try_apply_as("test", &numbered_crd(group, number, large_schema(extra)), "").unwrap())
    };
    for number in 0..CRDS {
        put(number, "first");
    }
    let document = || cluster.request_text("GET", &format!("/openapi/v3/apis/{group}/v1"), None).unwrap_or_default();
    wait_until("all are published", || document().matches(r#""first""#).count() == CRDS);
    let stuck = |number, name: &str| {
        eventually(|| {
            cluster.try_create_as("old", &numbered_object(group, number, name, json!({"keep": "x", "stale": "x"})))
        });
        cluster.apply_as("app", &numbered_object(group, number, name, json!({"keep": "x"})))
    };
    for number in 0..CRDS {
        stuck(number, "first");
    }
    let proxy = cluster.proxy();
    let operator = limited_leader(&cluster, &proxy.flag);
    let downloads = || {
        proxy.count(|seen| seen.url.starts_with("/openapi")) as f64
            - operator.metric("ssa_migrator_api_requests_total", &["304"])
    };

    println!("kind \"*\" over {CRDS} CRDs, with a document of {} MB:", document().len() / 1_000_000);
    watching_health(&operator, || {
        let time = seconds(|| {
            cluster.declare(&config_maps(json!({"targets": [{"group": group, "kind": "*"}]})));
            until_logged(&operator, "m", "Migrated");
        });
        println!("  to Ready: {time:.1} s; downloads: {}; {:.1} MiB", downloads(), peak_mebibytes(&operator));

        // The test's own patch shows how much of a wait is the busy server's.
        let mut waits = vec![0.0];
        let mut own = vec![0.0];
        scope(|scope| {
            let upgrade = scope.spawn(|| {
                for number in 0..UPGRADED {
                    put(number, "second");
                }
                let last = stuck(UPGRADED - 1, "second");
                wait_until("the last upgraded kind is written", || managers(&cluster.get(&last)) == ["app/Apply"]);
            });
            while !upgrade.is_finished() {
                let mut unchanged = Value::Null;
                own.push(seconds(|| unchanged = stuck(CRDS - 1, &format!("o{}", waits.len()))));
                waits.push(seconds(|| {
                    wait_until("it is written", || managers(&cluster.get(&unchanged)) == ["app/Apply"])
                }));
            }
        });
        report(
            &format!("  {UPGRADED} CRDs upgraded, an unchanged kind's object is migrated after"),
            "s",
            waits.split_off(1),
        );
        report("  meanwhile, creating it took", "s", own.split_off(1));
    });
    println!("  downloads in all: {}; {:.1} MiB", downloads(), peak_mebibytes(&operator));
    stop(operator);
}

pub fn migrations() {
    const MIGRATIONS: usize = 200;
    const OBJECTS: u64 = 40;
    let cluster = durable_cluster();
    let declare = |number| {
        cluster.declare_as(
            &format!("m{number}"),
            &config_maps(json!({"legacyManagers": [{"name": format!("old{number}")}]})),
        )
    };
    let all: Vec<_> = (0..MIGRATIONS).map(declare).collect();
    let operator = limited_leader(&cluster, "");
    println!("{MIGRATIONS} migrations of one kind, and {OBJECTS} objects created, two a second:");
    watching_health(&operator, || {
        for migration in all.iter() {
            migration.until("NothingToMigrate");
        }
        let is_patch = |line: &str| line.contains("managedfieldsmigrations") && line.contains("\"status\"");
        let patches = || server_count(&cluster, "apiserver_request_total", is_patch);
        let before = patches();
        for number in 0..OBJECTS {
            cluster.apply_as("app", &config_map(&format!("o{number}"), &["a"]));
            sleep(Duration::from_millis(500));
        }
        for migration in all.iter() {
            migration.until_count("scanned", OBJECTS);
        }
        println!("  status patches: {}", patches() - before);
    });
    println!("  {:.1} MiB", stop(operator));
}
