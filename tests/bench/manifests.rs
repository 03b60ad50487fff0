//! Planning from manifests: its requests, and its time as their number grows.

use crate::{harness::*, measure::*};

/// Each manifest changes one value and drops another, which is the case that needs the most requests.
pub fn plan() {
    const SIZES: [usize; 2] = [1000, 10_000];
    let mut cluster = Cluster::fresh(&[]);
    let next = |number| with(config_map(&format!("o{number}"), &["a"]), json!({"data": {"a": "changed"}}));
    for objects in SIZES {
        cluster.namespace = format!("n{objects}");
        cluster.create_as("test", &namespace(&cluster.namespace));
        in_parallel(objects, |number| drop(cluster.create_as(LEGACY, &config_map(&format!("o{number}"), &["a", "b"]))));
        let documents = (0..objects).map(|number| format!("---\n{}", serde_saphyr::to_string(&next(number)).unwrap()));
        cluster.write_file(&format!("n{objects}.yaml"), documents.collect::<String>());
    }
    let [mut times, mut costs] = [(); 2].map(|()| SIZES.map(|_| Vec::new()));
    for (size, objects) in (0..*ROUNDS).flat_map(|_| SIZES.into_iter().enumerate()) {
        cluster.namespace = format!("n{objects}");
        let line = format!("plan --concurrency 16 --manifests n{objects}.yaml -n n{objects}");
        let spec = from_client_side(&next(0), json!({}));
        let before = requests(&cluster);
        let plan = || assert_mentions(cluster.cli_with(&line, &spec).ok(), &[&format!("{objects} to migrate")]);
        times[size].push(seconds(plan) * 1e6 / objects as f64);
        costs[size].push((requests(&cluster) - before) / objects as f64);
    }
    let [small, large] = [0, 1].map(|size| {
        report(&format!("{} manifests, requests", SIZES[size]), "an object", costs[size].clone());
        report(&format!("{} manifests", SIZES[size]), "µs an object", times[size].clone())
    });
    println!("{:.2} times the time per object", large / small);
}
