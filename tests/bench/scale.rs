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
    let peaks = (0..ROUNDS).map(|round| {
        peak_memory(&cluster, "", &spec, |migration| drop(migration.until_count("migrated", 30 * (round as u64 + 1))))
    });
    report("1000 objects with 200 KB last-applied annotations, being migrated", "MiB", peaks.collect());
}

pub fn many_objects() {
    const SIZES: [usize; 2] = [10_000, 100_000];
    let mut cluster = Cluster::fresh(&[]);
    cluster.install_our_crd();
    let any = config_map("any", &[]);
    for objects in SIZES {
        cluster.namespace = format!("n{objects}");
        cluster.create_as("test", &namespace(&cluster.namespace));
        in_parallel(objects, |number| drop(cluster.create_as("m0", &config_map(&format!("o{number}"), &["a", "b"]))));
    }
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
        ("pending behind a slow rate", rename(ROUNDS, true)),
        ("pending behind a slow rate, no preflight", rename(ROUNDS, false)),
    ] {
        let peaks = (0..ROUNDS).map(|_| peak_memory(&cluster, "--writes-per-second 1", &spec, all_scanned));
        report(&format!("100000 objects {what}"), "MiB", peaks.collect());
    }

    let mut micros = ["audit", "plan", "run"].map(|verb| (verb, SIZES.map(|_| Vec::new())));
    let mut peaks = Vec::new();
    for (round, (size, objects)) in
        (0..ROUNDS).flat_map(|round| SIZES.into_iter().enumerate().map(move |size| (round, size)))
    {
        cluster.namespace = format!("n{objects}");
        let (name, spec) = (format!("round{round}"), rename(round, false));
        let audit = seconds(|| drop(cluster.cli(&format!("audit configmaps -n {}", cluster.namespace)).ok()));
        let plan = seconds(|| drop(cluster.cli_with("plan --concurrency 16", &spec).ok()));
        let operator = leader(&cluster, UNLIMITED);
        let run = seconds(|| {
            cluster.declare_as(&name, &spec);
            until_logged(&operator, &name, "Migrated");
        });
        let journal = operator.metric("ssa_migrator_journal_bytes", &[]) / objects as f64;
        peaks.extend(Some((stop(operator), journal)).filter(|_| size == 1));
        cluster.migration(&name).delete();
        cluster.plane().command("compact");
        micros
            .iter_mut()
            .zip([audit, plan, run])
            .for_each(|((_, samples), time)| samples[size].push(time * 1e6 / objects as f64));
    }
    report(
        "100000 objects migrated to the end, no preflight",
        "MiB",
        peaks.iter().map(|(memory, _)| *memory).collect(),
    );
    report("their journal", "bytes an object", peaks.iter().map(|(_, journal)| *journal).collect());
    for (verb, samples) in micros {
        let [small, large] = [0, 1]
            .map(|size| report(&format!("{verb}, {} objects", SIZES[size]), "µs an object", samples[size].clone()));
        println!("{verb}: {:.2} times the time per object", large / small);
    }
}
