//! Memory, and time as the number of objects grows.

use crate::{harness::*, measure::*};

/// Runs one migration until `reached` returns, and gives the operator's peak memory.
fn peak_memory(cluster: &Cluster, flags: &str, spec: &Value, reached: impl Fn(&Migration<'_>)) -> f64 {
    let operator = leader(cluster, flags);
    let migration = cluster.declare(spec);
    reached(&migration);
    let peak = stop(operator);
    migration.delete();
    peak
}

pub fn large_annotations() {
    let cluster = durable_cluster();
    let large = |number| object("v1", "ConfigMap", &format!("o{number}"), json!({"data": {"a": "x".repeat(200_000)}}));
    in_parallel(1000, |number| drop(cluster.create_as(LEGACY, &client_side(&large(number)))));
    let spec = from_client_side(&large(0), json!({"requireTargetApplied": false}));
    let peaks = (0..*ROUNDS).map(|round| {
        peak_memory(&cluster, "", &spec, |migration| drop(migration.until_count("migrated", 30 * (round as u64 + 1))))
    });
    report("1000 objects with 200 KB last-applied annotations, being migrated", "MiB", peaks.collect());
}

const SIZES: [usize; 2] = [10_000, 100_000];

/// With a namespace of each size, and the larger one current.
fn crowded_cluster() -> Cluster {
    let mut cluster = Cluster::fresh(&[]);
    cluster.install_our_crd();
    for objects in SIZES {
        cluster.namespace = format!("n{objects}");
        cluster.create_as("test", &namespace(&cluster.namespace));
        in_parallel(objects, |number| drop(cluster.create_as("m0", &config_map(&format!("o{number}"), &["a", "b"]))));
    }
    cluster
}

/// Each size in turn, round after round.
fn turns() -> impl Iterator<Item = (usize, usize, usize)> {
    (0..*ROUNDS).flat_map(|round| SIZES.into_iter().enumerate().map(move |(size, objects)| (round, size, objects)))
}

fn report_growth(verb: &str, times: [Vec<f64>; 2]) {
    let [small, large] = [0, 1].map(|size| {
        let micros = times[size].iter().map(|time| time * 1e6 / SIZES[size] as f64);
        report(&format!("{verb}, {} objects", SIZES[size]), "µs an object", micros.collect())
    });
    println!("{verb}: {:.2} times the time per object", large / small);
}

pub fn audit() {
    let cluster = crowded_cluster();
    let mut times = SIZES.map(|_| Vec::new());
    for (_, size, objects) in turns() {
        times[size].push(seconds(|| drop(cluster.cli(&format!("audit configmaps -n n{objects}")).ok())));
    }
    report_growth("audit", times);
    // Nothing else on this machine may use loopback meanwhile.
    let on_loopback =
        || std::fs::read_to_string("/sys/class/net/lo/statistics/rx_bytes").unwrap().trim().parse::<f64>().unwrap();
    for disable_compression in [false, true] {
        let server = json!({"server": cluster.plane().url(), "certificate-authority": cluster.plane().certificate(), "disable-compression": disable_compression});
        let kubeconfig = cluster.write_kubeconfig("own", server, json!({"token": cluster.token("auditor")}));
        cluster.grant("auditor", None, json!([config_map_rule(&["list"])]));
        let before = on_loopback();
        cluster.cli(&format!("audit configmaps -n n{} --kubeconfig {}", SIZES[0], kubeconfig.display())).ok();
        let bytes = (on_loopback() - before) / SIZES[0] as f64;
        println!("audit with disable-compression: {disable_compression}: {bytes:.0} bytes an object on loopback");
    }
}

fn clear_away(cluster: &Cluster, migration: &str) {
    cluster.migration(migration).delete();
    cluster.kubectl(&format!("delete configmaps,secrets --all --wait=false -n {}", cluster.state_namespace()), "").ok();
    cluster.plane().command("compact");
}

pub fn many_objects() {
    let mut cluster = crowded_cluster();
    let any = config_map("any", &[]);
    // Each round renames the manager once more, so that every object needs a write again.
    let rename = |round: usize, preflight: bool| {
        let legacy = json!([{"name": "m*", "operations": ["Update", "Apply"]}]);
        spec(
            &any,
            json!({"legacyManagers": legacy, "targetManager": format!("m{}", round + 1), "requireTargetApplied": false, "preflight": preflight}),
        )
    };
    let all_scanned = |migration: &Migration<'_>| drop(migration.until_count("scanned", SIZES[1] as u64));
    for (what, spec) in [
        ("clean", spec(&any, json!({}))),
        ("pending behind a slow rate", rename(*ROUNDS, true)),
        ("pending behind a slow rate, no preflight", rename(*ROUNDS, false)),
    ] {
        let peaks = (0..*ROUNDS).map(|_| peak_memory(&cluster, "--writes-per-second 1", &spec, all_scanned));
        report(&format!("100000 objects {what}"), "MiB", peaks.collect());
    }

    let [mut plans, mut runs] = [(); 2].map(|()| SIZES.map(|_| Vec::new()));
    let mut peaks = Vec::new();
    for (round, size, objects) in turns() {
        cluster.namespace = format!("n{objects}");
        let name = format!("round{round}");
        let spec = rename(round, false);
        let plan = seconds(|| drop(cluster.cli_with("plan --concurrency 16", &spec).ok()));
        let operator = leader(&cluster, UNLIMITED);
        let run = seconds(|| {
            cluster.declare_as(&name, &spec);
            until_logged(&operator, &name, "Migrated");
        });
        let journal = operator.metric("ssa_migrator_journal_bytes", &[]) / objects as f64;
        peaks.extend(Some((stop(operator), journal)).filter(|_| size == 1));
        clear_away(&cluster, &name);
        plans[size].push(plan);
        runs[size].push(run);
    }
    report(
        "100000 objects migrated to the end, no preflight",
        "MiB",
        peaks.iter().map(|(memory, _)| *memory).collect(),
    );
    report("their journal", "bytes an object", peaks.iter().map(|(_, journal)| *journal).collect());
    report_growth("plan", plans);
    report_growth("run", runs);
}

/// What following costs. Both migrations write and journal every object, but only the second hands anything over.
pub fn following() {
    let cluster = Cluster::fresh(&[]);
    let objects = SIZES[1];
    cluster.install_our_crd();
    in_parallel(objects, |number| {
        let name = format!("o{number}");
        cluster.create_as("old", &config_map(&name, &["a"]));
        cluster.apply_as("app", &config_map(&name, &["b"]));
    });
    for (name, legacy, target, awaited) in [
        ("none", json!({"name": "old", "action": "Drop"}), "app", 0),
        ("all", json!({"name": "app", "operations": ["Apply"]}), "next", objects),
    ] {
        let rules = json!({"legacyManagers": [legacy], "targetManager": target, "requireTargetApplied": false, "preflight": false});
        let is_done = |operator: &Operator| {
            let counts = ["migrated", "awaitingApply"].map(|state| operator.metric("ssa_migrator_objects", &[state]));
            counts == [objects as f64, awaited as f64]
                && operator.metric("ssa_migrator_objects", &["scanned"]) == objects as f64
        };
        let operator = leader(&cluster, UNLIMITED);
        cluster.declare_as(name, &spec(&config_map("any", &[]), rules));
        until_logged(&operator, name, "Migrated");
        wait_until("all are counted", || is_done(&operator));
        report(&format!("100000 objects migrated, {name} to follow"), "MiB", vec![stop(operator)]);

        let restart = |_| {
            let operator = leader(&cluster, UNLIMITED);
            wait_until("all are counted again", || is_done(&operator));
            stop(operator)
        };
        report("the same after a restart", "MiB", (0..*ROUNDS).map(restart).collect());
        clear_away(&cluster, name);
    }
}
