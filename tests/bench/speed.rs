//! A bulk migration against kubectl, and against the fastest that anything can be.

use futures::{StreamExt, stream};

use crate::{harness::*, measure::*};

pub fn config_maps() {
    race(2000, one_kilobyte, false);
}

/// Their target has applied, so they also get a forecast.
pub fn deployments() {
    race(500, deployment, true);
}

fn race(objects: usize, manifest: fn(&str) -> Value, target_has_applied: bool) {
    let mut cluster = durable_cluster();
    let contenders = ["kubectl", "preflight", "no-preflight", "bare-loop"];
    let manifests: Vec<_> = (0..objects).map(|number| manifest(&format!("o{number}"))).collect();
    let [mut times, mut costs, mut own_cpu] = [(); 3].map(|()| contenders.map(|_| Vec::new()));
    // The server builds its OpenAPI documents on first use, which on a real cluster was long ago.
    cluster.plan(&from_client_side(&manifests[0], json!({})));
    for round in 0..*ROUNDS {
        for index in (0..contenders.len()).map(|index| (index + round) % contenders.len()) {
            cluster.namespace = format!("{}-{round}", contenders[index]);
            cluster.create_as("test", &namespace(&cluster.namespace));
            in_parallel(objects, |number| {
                cluster.create_as(LEGACY, &client_side(&manifests[number]));
                if target_has_applied {
                    cluster.apply_as("app", &manifests[number]);
                }
            });
            let operator = contenders[index].contains("preflight").then(|| leader(&cluster, UNLIMITED));
            let spec = from_client_side(
                &manifests[0],
                json!({"preflight": contenders[index] == "preflight", "requireTargetApplied": target_has_applied, "keep": []}),
            );
            let list = json!({"apiVersion": "v1", "kind": "List", "items": manifests}).to_string();
            let before = requests(&cluster);
            times[index].push(seconds(|| match &operator {
                Some(operator) => {
                    cluster.declare(&spec);
                    until_logged(operator, "m", "Migrated");
                }
                None if index == 0 => drop(cluster.kubectl("apply --server-side --field-manager=app -f -", &list).ok()),
                None => bare_loop(&cluster, &manifests[0]),
            }));
            costs[index].push((requests(&cluster) - before) / objects as f64);
            assert!(cluster.list(&manifests[0]).iter().all(|object| managers(object) == ["app/Apply"]));
            if let Some(operator) = operator {
                own_cpu[index].push(cpu_seconds(&operator));
                stop(operator);
                cluster.migration("m").delete();
            }
        }
    }
    let [kubectl, preflight, without, bare] = std::array::from_fn(|index| {
        if !own_cpu[index].is_empty() {
            report(&format!("{}, the operator's own CPU", contenders[index]), "s", own_cpu[index].clone());
        }
        report(&format!("{}, requests", contenders[index]), "an object", costs[index].clone());
        report(&format!("{}, {objects} objects", contenders[index]), "s", times[index].clone())
    });
    println!(
        "preflight is {:.1} times as fast as kubectl; the bare loop {:.1} times",
        kubectl / preflight,
        kubectl / bare
    );
    println!("of the bare loop's speed, preflight has {:.2}, and no preflight {:.2}", bare / preflight, bare / without);
}

/// What manifests and backups add to a run, with Deployments that each have a value to lose and so are followed.
pub fn features() {
    const OBJECTS: usize = 500;
    let mut cluster = durable_cluster();
    let manifests: Vec<_> = (0..OBJECTS).map(|number| deployment(&format!("o{number}"))).collect();
    let file = json!({"apiVersion": "v1", "kind": "List", "items": manifests}).to_string();
    cluster.plan(&from_client_side(&manifests[0], json!({})));
    let cases = ["followed", "with manifests", "with backup", "with both"];
    let [mut times, mut costs, mut peaks] = [(); 3].map(|()| cases.map(|_| Vec::new()));
    for (round, (index, case)) in
        (0..*ROUNDS).flat_map(|round| cases.into_iter().enumerate().map(move |case| (round, case)))
    {
        cluster.namespace = format!("case{index}-{round}");
        cluster.create_as("test", &namespace(&cluster.namespace));
        in_parallel(OBJECTS, |number| {
            cluster.create_as(
                LEGACY,
                &client_side(&with(manifests[number].clone(), json!({"spec": {"minReadySeconds": 5}}))),
            );
            cluster.apply_as("app", &manifests[number]);
        });
        let source = cluster.create_as("test", &object("v1", "ConfigMap", "next", json!({"data": {"all.json": file}})));
        let mut spec = from_client_side(&manifests[0], json!({"keep": []}));
        if ["with manifests", "with both"].contains(&case) {
            spec["manifests"] = json!([{"configMap": {"namespace": cluster.namespace, "name": name(&source)}}]);
        }
        if ["followed", "with manifests"].contains(&case) {
            spec["backup"] = json!("None");
        }
        let operator = leader(&cluster, UNLIMITED);
        let before = requests(&cluster);
        times[index].push(seconds(|| {
            cluster.declare(&spec);
            until_logged(&operator, "m", "Migrated");
        }));
        costs[index].push((requests(&cluster) - before) / OBJECTS as f64);
        cluster.migration("m").until_counts(json!({"migrated": OBJECTS, "awaitingApply": OBJECTS}));
        peaks[index].push(stop(operator));
        cluster.migration("m").delete();
    }
    for (index, case) in cases.iter().enumerate() {
        report(&format!("{OBJECTS} Deployments, {case}"), "s", times[index].clone());
        report("  requests", "an object", costs[index].clone());
        report("  memory", "MiB", peaks[index].clone());
    }
}

/// Lists metadata and patches, 16 at once, with no check, journal or set algebra.
fn bare_loop(cluster: &Cluster, like: &Value) {
    let client = &cluster.plane().client;
    let url = cluster.collection_url(like);
    let only_metadata = |kind: &str| format!("application/json;as={kind};g=meta.k8s.io;v=v1");
    let list =
        http::Request::get(&url).header("accept", only_metadata("PartialObjectMetadataList")).body(Vec::new()).unwrap();
    let patch = async |item: &Value| {
        let entry = with(
            entries(item).as_array().unwrap().last().unwrap().clone(),
            json!({"manager": "app", "operation": "Apply"}),
        );
        let patch = json!([
            {"op": "replace", "path": "/metadata/managedFields", "value": [entry]},
            {"op": "replace", "path": "/metadata/resourceVersion", "value": item["metadata"]["resourceVersion"]},
        ]);
        let request = http::Request::patch(format!("{url}/{}", name(item)))
            .header("accept", only_metadata("PartialObjectMetadata"));
        let request =
            request.header("content-type", "application/json-patch+json").body(patch.to_string().into_bytes());
        client.request_text(request.unwrap()).await.unwrap();
    };
    RUNTIME.block_on(async {
        let listed: Value = client.request(list).await.unwrap();
        stream::iter(listed["items"].as_array().unwrap()).for_each_concurrent(16, patch).await;
    });
}
