//! The forecast from a changed manifest against the real apply, over random histories and migrations: the whole
//! resulting object, the conflicts and the rejection, with the migration and without it. `plan` and `diff` both tell those.

use std::{collections::BTreeSet, sync::Mutex};

use fastrand::Rng;

use crate::harness::*;

struct Kind<'a> {
    base: &'a (dyn Fn(&str) -> Value + Sync),
    /// The optional parts of what has been written so far, and of the next manifest.
    past: Value,
    next: Value,
}

/// What a real apply does, as a dry run.
struct Applied {
    conflicts: BTreeSet<String>,
    forced: Result<Value, String>,
}

fn migrations() -> [Value; 4] {
    let pod = r#".spec.template.spec.initContainers[name="proxy"].resources"#;
    [
        json!({"legacyManagers": [{"name": "old*"}], "keep": []}),
        json!({"legacyManagers": [{"name": "old"}], "keep": [".spec.replicas", ".spec.keyed[*].inner", ".data.a", pod]}),
        json!({"legacyManagers": [{"name": "old"}, {"name": "old-2", "action": "Drop"}, {"name": "applier", "operations": ["Apply"]}]}),
        json!({"legacyManagers": [{"name": "old*", "action": "Release"}, {"name": "updater"}]}),
    ]
}

impl Kind<'_> {
    fn random(&self, rng: &mut Rng, name: &str, parts: &Value, variant: &str) -> Value {
        let share = if variant == "x" { 0.9 } else { 0.6 };
        let mut parts = part(rng, parts, share, variant);
        if variant == "next" {
            roughen(rng, &mut parts);
        }
        let mut object = overlay((self.base)(name), parts);
        if object["kind"] == "Secret" {
            let values =
                object.get_mut("data").and_then(Value::as_object_mut).into_iter().flat_map(|data| data.values_mut());
            for value in values.filter(|value| value.is_string()) {
                *value = json!(format!("{:A<8}", value.as_str().unwrap().replace('-', "")));
            }
        }
        object
    }

    /// The target has applied an earlier manifest to half of them. A write that the server refuses is left out.
    fn make_history(&self, cluster: &Cluster, rng: &mut Rng, name: &str) {
        while cluster.try_create_as("old", &self.random(rng, name, &self.past, "x")).is_err() {}
        let mut writers = ["old-2", "updater", "applier", "app"];
        rng.shuffle(&mut writers);
        for writer in writers {
            let manifest = self.random(rng, name, &self.past, writer);
            if writer == "applier" || (writer == "app" && rng.bool()) {
                cluster.try_apply_as(writer, &manifest, "?force=true").ok();
            } else if writer != "app"
                && let Ok(merged) = cluster.try_apply_as("scratch", &manifest, "?force=true&dryRun=All")
            {
                cluster.try_patch_as(writer, &manifest, "", values(&merged)).ok();
            }
        }
    }
}

/// A dry run allocates no real node ports.
fn comparable(object: &Value) -> Value {
    let mut object = values(object);
    for port in object.pointer_mut("/spec/ports").and_then(Value::as_array_mut).into_iter().flatten() {
        port["nodePort"] = json!(0);
    }
    object
}

/// Like `comparable`, for the value of a change.
fn forget_node_ports(path: &str, value: &mut Value) {
    match value {
        Value::Array(ports) if path.starts_with(".spec.ports") => {
            for port in ports {
                forget_node_ports(path, port);
            }
        }
        Value::Object(port) if path.starts_with(".spec.ports") => drop(port.insert("nodePort".into(), json!(0))),
        _ => {}
    }
}

fn really_apply(cluster: &Cluster, manifest: &Value) -> Applied {
    let refusal = cluster.try_apply_as("app", manifest, "?dryRun=All").err().filter(|refusal| refusal.code == 409);
    let status: Value = refusal.map_or(Value::Null, |refusal| serde_json::from_str(&refusal.message).unwrap());
    let describe = |cause: &Value| {
        format!(
            "{} {}",
            cause["field"].as_str().unwrap(),
            cause["message"].as_str().unwrap().split('"').nth(1).unwrap()
        )
    };
    let forced = cluster.try_apply_as("app", manifest, "?dryRun=All&force=true");
    Applied {
        conflicts: status["details"]["causes"].as_array().into_iter().flatten().map(describe).collect(),
        forced: forced.map(|object| comparable(&object)).map_err(|refusal| refusal.message),
    }
}

fn diffed<'a>(diff: &'a Value, live: &Value) -> &'a Value {
    diff["objects"].as_array().unwrap().iter().find(|diffed| diffed["name"] == name(live)).unwrap()
}

impl Applied {
    fn disagreements_with_diff(&self, diff: &Value, live: &Value) -> Vec<String> {
        let mut diffed = diffed(diff, live).clone();
        let mut found = self.disagreements(&diffed["rejected"], &diffed["conflicts"]);
        if let Ok(result) = &self.forced {
            let changes = diffed["changes"].as_array_mut().unwrap();
            changes.retain(|change| !change["path"].as_str().unwrap().ends_with(".nodePort"));
            for change in changes {
                for side in ["from", "to"] {
                    forget_node_ports(change["path"].clone().as_str().unwrap(), &mut change[side]);
                }
            }
            found.extend(inexact(&diffed, &comparable(live), result));
        }
        found.into_iter().map(|what| format!("diff: {what}")).collect()
    }

    fn disagreements(&self, rejected: &Value, conflicts: &Value) -> Vec<String> {
        // The server quotes no key.
        let describe = |conflict: &Value| {
            let path = conflict["path"].as_str().unwrap();
            let path = path
                .split_once("[\"")
                .map_or(path.into(), |(map, key)| format!("{map}.{}", key.replacen("\"]", "", 1)));
            format!("{path} {}", conflict["manager"].as_str().unwrap())
        };
        let said: BTreeSet<_> = conflicts.as_array().unwrap().iter().map(describe).collect();
        let conflicts = (said != self.conflicts).then(|| format!("conflicts: said {said:?}, got {:?}", self.conflicts));
        let rejection = (rejected.is_string() != self.forced.is_err())
            .then(|| format!("rejection: said {rejected}, got {:?}", self.forced.as_ref().err()));
        conflicts.into_iter().chain(rejection).collect()
    }
}

/// Returns how many triples were compared.
fn compare(cluster: &Cluster, kind: &Kind<'_>, objects_per_migration: usize, seed: u64) -> usize {
    let seed = seed + std::env::var("SEED").map_or(0, |seed| seed.parse::<u64>().unwrap() * 1_000_000);
    let mut compared = Vec::new();
    let mut disagreements = Vec::new();
    for (number, migration) in migrations().into_iter().enumerate() {
        let manifests = Mutex::new(Vec::new());
        in_parallel(objects_per_migration, |object| {
            let mut rng = Rng::with_seed(seed + (number * 1000 + object) as u64);
            let name = format!("m{number}-o{object}");
            kind.make_history(cluster, &mut rng, &name);
            let manifest = kind.random(&mut rng, &name, &kind.next, "next");
            manifests.lock().unwrap().push(manifest);
        });
        let manifests = manifests.into_inner().unwrap();
        cluster.write_file("next.json", json!(manifests).to_string());
        let spec = with(
            spec(&manifests[0], migration),
            json!({"accept": ["DeletesForeignFields", "DeletesMostFields", "UnsavedLoss"]}),
        );
        let proxy = cluster.proxy();
        let flags = format!("--manifests next.json -n {}", cluster.namespace);
        let plan = cluster.cli_with(&format!("plan -o json {flags} {}", proxy.flag), &spec).json();
        assert_eq!((&plan["summary"]["held"], &plan["summary"]["failed"]), (&json!(0), &json!(0)), "{plan}");

        let requests = proxy.requests();
        let pending = plan["objects"].as_array().unwrap().iter().filter(|planned| planned["state"] == "pending");
        let before = pending.map(|planned| {
            let manifest = manifests.iter().find(|manifest| name(manifest) == planned["name"]).unwrap();
            // No value leaves the program but in a probe. The first for an object is of the apply after the migration.
            let probe =
                requests.iter().find(|seen| seen.is_probe() && seen.url.contains(&format!("/{}?", name(manifest))));
            let live = cluster.get(manifest);
            let predicted = probe.map_or(Ok(live.clone()), |probe| {
                cluster.try_patch_as("test", manifest, "?dryRun=All", serde_json::from_str(&probe.body).unwrap())
            });
            (planned, manifest, live, predicted.ok().map(|object| comparable(&object)), really_apply(cluster, manifest))
        });
        let before: Vec<_> = before.collect();
        let diff_alone = cluster.cli(&format!("diff -o json --to app {flags}")).json();
        let diff_after = cluster.cli_with(&format!("diff -o json {flags}"), &spec).json();
        cluster.cli_with(&format!("migrate --writes-per-second 0 {flags}"), &spec).ok();

        for (planned, manifest, live, predicted, without) in before {
            let with = really_apply(cluster, manifest);
            let mut found = with.disagreements(&planned["nextApplyRejected"], &planned["nextApplyConflicts"]);
            let unmigrated = without
                .disagreements(&planned["withoutMigration"]["rejected"], &planned["withoutMigration"]["conflicts"]);
            found.extend(unmigrated.into_iter().map(|what| format!("without the migration, {what}")));
            found.extend(without.disagreements_with_diff(&diff_alone, &live));
            found.extend(with.disagreements_with_diff(&diff_after, &live));
            let paths = |changes: &Value| {
                Vec::from_iter(changes.as_array().unwrap().iter().map(|change| change["path"].clone()))
            };
            if paths(&planned["nextApplyChanges"]) != paths(&diffed(&diff_after, &live)["changes"]) {
                found.push("plan and diff name other changes".into());
            }
            if let Ok(result) = &with.forced {
                found.extend(
                    (predicted.as_ref() != Some(result))
                        .then(|| format!("predicted {}\n  but got {result}", json!(predicted))),
                );
                found.extend(without.forced.iter().flat_map(|without| unannounced(planned, &live, without, result)));
            }
            disagreements.extend(
                found.into_iter().map(|what| format!("{}: {what}\n  of {manifest}\n  on {live}", name(manifest))),
            );
            compared.push([
                with.forced.is_err(),
                !with.conflicts.is_empty(),
                with.conflicts != without.conflicts,
                with.forced != without.forced,
            ]);
        }
    }
    assert!(
        disagreements.is_empty(),
        "{} disagreements:\n{}",
        disagreements.len(),
        disagreements[..disagreements.len().min(3)].join("\n")
    );
    let [rejected, conflicting, cured, losing] =
        [0, 1, 2, 3].map(|case| compared.iter().filter(|cases| cases[case]).count());
    println!(
        "{} compared: {rejected} rejected, {conflicting} conflict, {cured} lose a conflict, {losing} lose a field",
        compared.len()
    );
    assert!(
        rejected > 0 && rejected < compared.len() * 2 / 3 && conflicting.min(cured).min(losing) > compared.len() / 10
    );
    compared.len()
}

/// The leaves of which `nextApply` is wrong. It names what goes because of the migration.
fn unannounced(planned: &Value, live: &Value, without: &Value, with: &Value) -> Vec<String> {
    let [live, without, with] = [live, without, with].map(leaves_of);
    let is_wrong = |leaf: &&String| announced(planned, leaf).0 == with.contains_key(*leaf);
    // Ports are keyed by number, which `leaves_of` does not know. The server drops what belongs to a Service's old type.
    let is_derived = |leaf: &str| {
        ["ports", "externalTrafficPolicy", "NodePorts", "timeoutSeconds"].iter().any(|end| leaf.ends_with(end))
    };
    let stayed = live.keys().filter(|leaf| without.contains_key(*leaf) && !is_derived(leaf));
    stayed.filter(is_wrong).map(|leaf| format!("{leaf} is not as announced in {}", planned["nextApply"])).collect()
}

#[test]
fn on_the_awkward_crd() {
    let cluster = Cluster::shared();
    let past = install_awkward_crd(&cluster);
    let mut next = with(
        past.clone(),
        json!({"spec": {"set": ["r", "s", "p"], "free": {"a": {"now": "a map"}, "list": [1, 2.5]}}}),
    );
    next["spec"]["keyed"].as_array_mut().unwrap().push(json!({"name": "three", "a": "x"}));
    let base = |name: &str| widget(&cluster.group(), "v1", name, json!({"scalar": "x"}));
    assert!(compare(&cluster, &Kind { base: &base, past, next }, 16, 10_000) >= 55);
}

#[test]
fn on_deployments() {
    let mut past = deployment_parts();
    let mut next = deployment_parts();
    let past_pod = &mut past["spec"]["template"]["spec"];
    let next_pod = &mut next["spec"]["template"]["spec"];
    let old = &mut past_pod["initContainers"][1];
    let new = &mut next_pod["initContainers"][1];
    old["ports"] = json!([{"containerPort": 80}, {"containerPort": 53, "protocol": "UDP"}]);
    new["ports"] = json!([{"containerPort": 81}, {"containerPort": 80, "protocol": "TCP"}]);
    new["resources"]["limits"]["cpu"] = json!("1000m");
    new["env"] = json!([{"name": "C", "value": "x"}, {"name": "B", "value": "x"}, {"name": "A", "valueFrom": {"configMapKeyRef": {"name": "c", "key": "k"}}}]);
    next_pod["initContainers"].as_array_mut().unwrap().push(container("new"));
    next["spec"]["strategy"] = json!({"type": "Recreate"});
    assert!(compare(&Cluster::shared(), &Kind { base: &deployment, past, next }, 42, 20_000) >= 150);
}

#[test]
fn on_services() {
    let ab = json!({"a": "x", "b": "x"});
    let spec = json!({
        "type": "LoadBalancer", "loadBalancerSourceRanges": ["10.0.0.0/8"], "selector": ab, "sessionAffinity": "ClientIP",
        "externalIPs": ["192.0.2.1"], "ports": [{"name": "http", "port": 80, "targetPort": 8080}, {"name": "dns", "port": 53, "protocol": "UDP"}],
    });
    let past = json!({"metadata": {"labels": ab, "annotations": ab}, "spec": spec});
    let ports = json!([{"name": "http", "port": 8000}, {"name": "dns", "port": 53, "appProtocol": "x"}, {"name": "more", "port": 81}]);
    let next = with(
        past.clone(),
        json!({"spec": {"ports": ports, "sessionAffinity": "None"}, "status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.2"}]}}}),
    );
    let base = |name: &str| object("v1", "Service", name, json!({}));
    assert!(compare(&Cluster::shared(), &Kind { base: &base, past, next }, 12, 30_000) >= 38);
}

#[test]
fn on_secrets() {
    let abc = json!({"a": "x", "b": "x", "c.d": "x"});
    let past =
        json!({"metadata": {"labels": abc, "annotations": abc}, "data": abc, "stringData": {"b": "x", "e": "x"}});
    let next =
        with(past.clone(), json!({"stringData": {"a": "x"}, "type": "Opaque", "metadata": {"labels": {"z": "x"}}}));
    let base = |name: &str| {
        object("v1", "Secret", name, if name.ends_with('3') { json!({"immutable": true}) } else { json!({}) })
    };
    assert!(compare(&Cluster::shared(), &Kind { base: &base, past, next }, 12, 40_000) >= 36);
}
