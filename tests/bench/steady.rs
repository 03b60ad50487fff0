//! The operator after Ready, and with many migrations. All at its default limits.

use std::{thread::sleep, time::Duration};

use crate::{harness::*, measure::*};

pub fn latency_and_idling() {
    const CHANGES: usize = 100;
    let cluster = durable_cluster();
    let named = |number: usize| one_kilobyte(&format!("o{number}"));
    in_parallel(2000, |number| drop(cluster.apply_as("app", &named(number))));
    let operator = leader(&cluster, "");
    let ours = |line: &str| {
        ["configmaps", "managedfieldsmigrations", "events"]
            .iter()
            .any(|resource| line.contains(&format!("\"{resource}\"")))
    };
    let count = |verbs: &[&str]| {
        server_count(&cluster, "apiserver_request_total", |line| {
            ours(line) && verbs.iter().any(|verb| line.contains(verb))
        })
    };
    let before = count(&["\"GET\"", "\"PATCH\""]);
    cluster.declare(&spec(&named(0), json!({})));
    until_logged(&operator, "m", "NothingToMigrate");
    println!("2000 objects that need nothing: {} reads and patches", count(&["\"GET\"", "\"PATCH\""]) - before);

    let worst = (0..*ROUNDS).map(|round| {
        let latency = |number| {
            let changed = cluster.patch_as("old", &named(round * CHANGES + number), json!({"data": {"c": "z"}}));
            seconds(|| {
                while managers(&cluster.get(&changed)).len() > 1 {
                    sleep(Duration::from_millis(5));
                }
            })
        };
        let mut latencies: Vec<_> = (0..CHANGES).map(latency).collect();
        latencies.sort_by(f64::total_cmp);
        latencies[CHANGES * 99 / 100 - 1]
    });
    report("a change after Ready, one right after another, 99th percentile", "s", worst.collect());

    cluster.migration("m").until_migrated(*ROUNDS * CHANGES);
    sleep(Duration::from_secs(5));
    let not_idle = || count(&["GET", "LIST", "POST", "PUT", "PATCH", "APPLY", "DELETE"]);
    let before = not_idle();
    sleep(Duration::from_secs(40));
    println!("idle for 40 s: {} requests besides watches and the Lease", not_idle() - before);
}

pub fn fairness() {
    let cluster = durable_cluster();
    cluster.stuck_config_maps(2000);
    let operator = leader(&cluster, "");
    let watches = || server_count(&cluster, "apiserver_longrunning_requests", |line| line.contains("\"configmaps\""));
    let before = watches();
    cluster.declare(&spec(&config_map("any", &[]), json!({}))).until_count("migrated", 1);
    let small = (0..19).map(|number| {
        let name = format!("small{number}");
        cluster.create_as(&name, &config_map(&name, &["keep", "stale"]));
        cluster.apply_as("app", &config_map(&name, &["keep"]));
        seconds(|| {
            cluster.declare_as(&name, &spec(&config_map("any", &[]), json!({"legacyManagers": [{"name": name}]})));
            until_logged(&operator, &name, "Migrated");
        })
    });
    report("a migration of one object beside one of 2000, to Ready", "s", small.collect());
    let large = cluster.get(&cluster.migration("m").manifest);
    println!(
        "20 migrations: {} watch; the large one has {} pending",
        watches() - before,
        large["status"]["summary"]["pending"]
    );
}
