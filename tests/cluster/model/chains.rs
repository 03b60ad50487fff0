//! Random chains of updates and applies by several managers. `STEPS` sets their total length, and `SEED` picks others.

use std::{collections::BTreeMap, sync::Mutex};

use fastrand::Rng;

use super::{
    Ending, apply_both,
    generator::{change_schema, random_struct, random_value},
    model_of,
};
use crate::{
    harness::*,
    ssa::{KindModel, LAST_APPLIED_KEY},
};

const CHAIN_LENGTH: usize = 12;
const CHAINS_PER_SCHEMA: usize = 8;

type RandomObject<'a> = &'a (dyn Fn(&mut Rng, &str) -> Value + Sync);

/// How many steps have ended in each way, and the disagreements.
#[derive(Default)]
struct Tally(Mutex<(BTreeMap<&'static str, usize>, Vec<String>)>);

fn setting(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}

/// The built-in kinds get half of the steps, and the CRDs the other half.
fn steps_of_one_test() -> usize {
    setting("STEPS", 1100) / 2
}

fn rng_for(number: usize) -> Rng {
    Rng::with_seed((setting("SEED", 0) * 1_000_000 + number) as u64)
}

impl Tally {
    fn run_chain(&self, cluster: &Cluster, kind: &KindModel, rng: &mut Rng, name: &str, random: RandomObject<'_>) {
        if cluster.request("GET", &cluster.url(&random(rng, name)), None).is_err() {
            let create = |rng: &mut Rng| match rng.u8(..3) {
                0 => cluster.try_apply_as("a", &random(rng, name), ""),
                1 => cluster.try_create_as("old", &with_last_applied(random(rng, name))),
                _ => cluster.try_create_as("old", &random(rng, name)),
            };
            assert!((0..200).any(|_| create(rng).is_ok()), "no valid {name}: {:?}", create(rng));
        }
        for _ in 0..CHAIN_LENGTH {
            let object = random(rng, name);
            let ending = if rng.u8(..4) == 0 {
                update(cluster, rng, object);
                Ok("updates")
            } else {
                let manager = rng.choice(["a", "a", "b", "kubectl"]).unwrap();
                apply_both(cluster, kind, manager, &object, rng.u8(..3) > 0).map(|ending| match ending {
                    Ending::Applied => "applies",
                    Ending::Conflicts(_) => "applies with conflicts",
                    Ending::Refused => "refused applies",
                })
            };
            let (counts, disagreements) = &mut *self.0.lock().unwrap();
            match ending {
                Ok(ending) => *counts.entry(ending).or_default() += 1,
                Err(disagreement) => disagreements.push(format!("{name}: {disagreement}")),
            }
        }
    }

    fn assert_agreement(self) {
        let (counts, mut disagreements) = self.0.into_inner().unwrap();
        println!("{counts:?}");
        disagreements.sort_by_key(String::len);
        let shortest = &disagreements[..disagreements.len().min(3)];
        assert!(shortest.is_empty(), "{} disagreements:\n{}", disagreements.len(), shortest.join("\n"));
        let steps: usize = counts.values().sum();
        assert!(counts.len() == 4 && counts.values().all(|count| *count > steps / 50), "{counts:?}");
    }
}

/// A write that the server refuses leaves the object as it is, which is a history too.
fn update(cluster: &Cluster, rng: &mut Rng, object: Value) {
    let manager = rng.choice(["old", "editor"]).unwrap();
    let (suffix, patch) = match rng.u8(..20) {
        0 => ("", json!({"metadata": {"managedFields": [{}]}})),
        1 | 2 => ("/status", json!({"status": {"observedGeneration": rng.u8(1..3)}})),
        3 => ("/scale", json!({"spec": {"replicas": rng.u8(1..5)}})),
        4..=6 => ("", with_last_applied(object.clone())),
        _ => ("", object.clone()),
    };
    cluster.try_patch_as(manager, &object, suffix, patch).ok();
}

/// As client-side apply writes it.
fn with_last_applied(object: Value) -> Value {
    let copy = object.to_string();
    let mut object = object;
    if !object["metadata"]["annotations"].is_object() {
        object["metadata"]["annotations"] = json!({});
    }
    object["metadata"]["annotations"][LAST_APPLIED_KEY] = copy.into();
    object
}

/// Some of `parts` on top of `base`, now and then with an item twice.
fn vary(rng: &mut Rng, base: Value, parts: &Value) -> Value {
    let variant = rng.choice(["y", "z"]).unwrap();
    let mut chosen = part(rng, parts, 0.6, variant);
    roughen(rng, &mut chosen);
    for list in ["/spec/template/spec/initContainers/0/env", "/spec/template/spec/imagePullSecrets"] {
        if let Some(items) = chosen.pointer_mut(list).and_then(Value::as_array_mut).filter(|_| rng.u8(..6) == 0) {
            items.extend(items.first().cloned());
        }
    }
    overlay(base, chosen)
}

#[test]
fn on_built_in_kinds() {
    let cluster = Cluster::shared();
    let ab = json!({"a": "x", "b.c": "x"});
    let metadata = json!({"labels": ab, "annotations": ab, "finalizers": ["example.io/a", "example.io/b"]});
    let ports = json!([
        {"name": "http", "port": 80, "targetPort": 8080}, {"name": "dns", "port": 53, "protocol": "UDP"},
        {"name": "dns-tcp", "port": 53, "appProtocol": "x"},
    ]);
    let service = json!({"ports": ports, "selector": ab, "sessionAffinity": "ClientIP", "externalIPs": ["192.0.2.1"]});
    let kinds = [
        (deployment(""), deployment_parts()),
        (deployment(""), deployment_parts()),
        (object("v1", "Service", "", json!({"spec": {"clusterIP": "None"}})), json!({"spec": service})),
        (object("v1", "ConfigMap", "", json!({})), json!({"data": ab})),
        (object("v1", "Secret", "", json!({})), json!({"data": {"a": "AAAA", "d": "BBBB"}, "stringData": ab})),
        (object("apps/v1", "ControllerRevision", "", json!({"revision": 1})), json!({"data": {"a": "x", "b": "x"}})),
    ];
    let models = kinds.each_ref().map(|(base, _)| model_of(&cluster, base, &[base["apiVersion"].as_str().unwrap()]));
    let tally = Tally::default();

    in_parallel(steps_of_one_test().div_ceil(CHAIN_LENGTH), |number| {
        let (base, parts) = &kinds[number % kinds.len()];
        let parts = with(parts.clone(), json!({"metadata": metadata}));
        let random =
            |rng: &mut Rng, name: &str| vary(rng, with(base.clone(), json!({"metadata": {"name": name}})), &parts);
        tally.run_chain(&cluster, &models[number % kinds.len()], &mut rng_for(number), &format!("o{number}"), &random);
    });

    tally.assert_agreement();
}

/// Each object gets two chains, and between them the schema changes.
#[test]
fn on_generated_crds_with_two_versions() {
    let cluster = Cluster::shared();
    let tally = Tally::default();

    for number in 0..steps_of_one_test().div_ceil(2 * CHAINS_PER_SCHEMA * CHAIN_LENGTH) {
        let group = format!("g{number}.{}", cluster.group());
        let mut rng = rng_for(500_000 + number);
        let mut schema = random_struct(&mut rng, 3, 4);
        for edition in 0..2 {
            let kind = install_edition(&cluster, &group, &schema, edition);
            let random = |rng: &mut Rng, name: &str| {
                let mut object = widget(&group, rng.choice(["v1", "v2", "v2"]).unwrap(), name, json!({}));
                object["spec"] = random_value(rng, &schema);
                object
            };
            in_parallel(CHAINS_PER_SCHEMA, |chain| {
                let mut rng = rng_for(600_000 + number * 100 + edition * 50 + chain);
                tally.run_chain(&cluster, &kind, &mut rng, &format!("g{number}-o{chain}"), &random);
            });
            change_schema(&mut rng, &mut schema);
        }
        cluster.delete(&widget_crd(&group, &[("v1", json!({}))]));
    }

    tally.assert_agreement();
}

/// Waits until the server both publishes the schema and goes by it, which a field of this edition alone shows.
pub fn install_edition(cluster: &Cluster, group: &str, schema: &Value, edition: usize) -> KindModel {
    let marker = format!("edition{edition}");
    let schema = with(schema.clone(), json!({"properties": {&marker: {"type": "string"}}}));
    cluster.install(&widget_crd(group, &[("v1", schema.clone()), ("v2", schema)]));
    for version in ["v1", "v2"] {
        let marked = widget(group, version, "marked", json!({&marker: "x"}));
        wait_until("the schema is in force", || cluster.try_apply_as("test", &marked, "?dryRun=All").is_ok());
        let url = format!("/openapi/v3/apis/{group}/{version}");
        wait_until(&url, || cluster.request_text("GET", &url, None).is_ok_and(|text| text.contains(&marker)));
    }
    model_of(cluster, &widget(group, "v2", "", json!({})), &[&format!("{group}/v1"), &format!("{group}/v2")])
}
