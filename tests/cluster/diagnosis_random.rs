//! On random histories with live controllers, the suggestion cures each apply, leaves what a fresh install would, and
//! takes nothing of a controller's that was not in the way.

use std::{collections::BTreeMap, sync::Mutex};

use fastrand::Rng;

use crate::harness::*;

const OBJECTS: usize = 36;
const APP: &str = r#".spec.template.spec.containers[name="app"]"#;

/// One write by a controller, and the paths that it makes that controller's.
struct Write {
    manager: &'static str,
    patch: Value,
    paths: Vec<String>,
    /// Whether this manifest can't be applied while they are.
    blocks: fn(&Value) -> bool,
}

fn app(manifest: &Value) -> &Value {
    &pod(manifest)["containers"][0]
}

fn controllers() -> Vec<Write> {
    let in_pod = |pod: Value| json!({"spec": {"template": {"spec": pod}}});
    let in_app = |fields: Value| in_pod(json!({"containers": [with(json!({"name": "app"}), fields)]}));
    let write = |manager, patch, paths: &[&str], blocks| Write {
        manager,
        patch,
        paths: paths.iter().map(|path| path.replace("APP", APP)).collect(),
        blocks,
    };
    vec![
        write("autoscaler", json!({"spec": {"replicas": 9}}), &[".spec.replicas"], |next| {
            next["spec"]["replicas"].is_number()
        }),
        write(
            "injector",
            in_pod(json!({"containers": [container("mesh")], "volumes": [{"name": "mesh", "emptyDir": {}}]})),
            &[r#".spec.template.spec.containers[name="mesh"]"#, r#".spec.template.spec.volumes[name="mesh"]"#],
            |_| false,
        ),
        write(
            "injector",
            in_app(json!({"env": [{"name": "MESH", "value": "on"}]})),
            &[r#"APP.env[name="MESH"]"#],
            |_| false,
        ),
        write(
            "reloader",
            json!({"spec": {"template": {"metadata": {"annotations": {"hash": "1"}}}}}),
            &[".spec.template.metadata.annotations.hash"],
            |_| false,
        ),
        write("tuner", in_app(json!({"resources": {"limits": {"cpu": "3"}}})), &["APP.resources.limits.cpu"], |next| {
            app(next)["resources"]["limits"]["cpu"].is_string()
        }),
        write("prober", in_app(json!({"startupProbe": {"tcpSocket": {"port": 1}}})), &["APP.startupProbe"], |next| {
            app(next)["startupProbe"].is_object()
        }),
    ]
}

fn release(rng: &mut Rng, name: &str, is_next: bool) -> Value {
    let probes =
        [json!({"exec": {"command": ["true"]}}), json!({"grpc": {"port": 80}}), json!({"httpGet": {"port": 80}})];
    let mut fields = part(
        rng,
        &json!({
            "env": [{"name": "A", "value": "x"}, {"name": "B", "value": "x"}], "args": ["x"], "workingDir": "x",
            "resources": {"limits": {"cpu": "1", "memory": "1Gi"}},
        }),
        0.7,
        if is_next { "next" } else { "past" },
    );
    let optional = [
        ("livenessProbe", rng.choice(probes).unwrap()),
        ("ports", json!([{"name": "http", "containerPort": rng.u16(80..82)}])),
        ("startupProbe", json!(is_next.then(|| json!({"grpc": {"port": 80}})))),
    ];
    for (name, field) in optional.into_iter().filter(|_| rng.bool()) {
        fields = with(fields.take(), json!({name: field}));
    }
    let strategy = json!((is_next && rng.bool()).then(|| json!({"type": "Recreate"})));
    let spec = part(
        rng,
        &json!({"replicas": 2, "minReadySeconds": 3, "template": {"spec": {"nodeSelector": {"a": "x"}}}}),
        0.5,
        "other",
    );
    // What every release has in common, by which its predecessor is known.
    let steady = json!({"spec": {"template": {"metadata": {"labels": Value::from_iter((0..14).map(|n| (format!("l{n}"), "x")))}}}});
    with(with(app_with(name, fields), steady), json!({"spec": with(spec, json!({"strategy": strategy}))}))
}

/// Returns the next manifest, and the controllers' writes.
fn history(cluster: &Cluster, rng: &mut Rng, name: &str) -> (Value, Vec<Write>) {
    let past = release(rng, name, false);
    match rng.choice(["kubectl-client-side-apply", "old-tool", "old-applier", "app"]).unwrap() {
        applier @ ("old-applier" | "app") => cluster.apply_as(applier, &past),
        creator => cluster.create_as(creator, &past),
    };
    let mut writes = controllers();
    writes.retain(|_| rng.bool());
    for Write { manager, patch, .. } in &writes {
        let url = format!(
            "{}{}?fieldManager={manager}",
            cluster.url(&past),
            if *manager == "autoscaler" { "/scale" } else { "" }
        );
        cluster.request("PATCH", &url, Some(("application/strategic-merge-patch+json", patch))).unwrap();
    }
    (release(rng, name, true), writes)
}

fn under<'a>(leaves: &'a BTreeMap<String, Value>, paths: &[String]) -> Vec<(&'a String, &'a Value)> {
    leaves.iter().filter(|(leaf, _)| paths.iter().any(|path| leaf.starts_with(path))).collect()
}

fn entries_of(object: &Value, manager: &str) -> Vec<Value> {
    entries(object).as_array().unwrap().iter().filter(|entry| entry["manager"] == manager).cloned().collect()
}

#[test]
fn the_suggestion_cures_the_apply_and_spares_the_controllers() {
    let cluster = Cluster::shared();
    let histories = Mutex::new(Vec::new());
    let seed = std::env::var("SEED").map_or(0, |seed| seed.parse::<u64>().unwrap() * 1000);
    in_parallel(OBJECTS, |number| {
        let history = history(&cluster, &mut Rng::with_seed(seed + number as u64), &format!("o{number}"));
        histories.lock().unwrap().push(history);
    });
    let histories = histories.into_inner().unwrap();
    let before: Vec<_> = histories.iter().map(|(next, _)| cluster.get(next)).collect();
    let refused =
        |suffix| histories.iter().filter(|(next, _)| cluster.try_apply_as("app", next, suffix).is_err()).count();
    assert!(refused("?dryRun=All") > OBJECTS / 2 && refused("?dryRun=All&force=true") > OBJECTS / 4);
    cluster.write_file("next.json", json!(Vec::from_iter(histories.iter().map(|(next, _)| next))).to_string());

    let suggested = cluster.cli_on_next("audit --to app --suggest").exits(0);
    assert_eq!(suggested.stderr, "");
    cluster.carry_out(&suggested.stdout);

    println!("{} migrations", suggested.stdout.matches("kind: ManagedFieldsMigration").count());
    for ((next, writes), before) in histories.iter().zip(before) {
        let migrated = cluster.get(next);
        let after =
            cluster.try_apply_as("app", next, "").unwrap_or_else(|refusal| panic!("{refusal}\n{next}\n{before}"));
        let fresh = cluster
            .try_apply_as("app", &with(next.clone(), json!({"metadata": {"name": "fresh"}})), "?dryRun=All")
            .unwrap();
        let [old, mut new, mut fresh] =
            [&before, &after, &fresh].map(|object| leaves_of(&json!({"spec": object["spec"]})));
        let spared: Vec<_> = writes.iter().filter(|write| !(write.blocks)(next)).collect();
        for Write { manager, paths, .. } in &spared {
            assert_eq!(entries_of(&migrated, manager), entries_of(&before, manager), "{next}");
            assert_eq!(under(&new, paths), under(&old, paths), "{next}");
        }
        // A migration leaves the replicas alone, unless the manifest has them.
        let kept = next["spec"]["replicas"].is_null().then(|| ".spec.replicas".to_owned());
        let theirs: Vec<_> = spared.iter().flat_map(|write| write.paths.clone()).chain(kept).collect();
        for leaves in [&mut new, &mut fresh] {
            leaves.retain(|leaf, _| !theirs.iter().any(|path| leaf.starts_with(path)));
        }
        assert_eq!(new, fresh, "{next}\n{before}");
    }
}
