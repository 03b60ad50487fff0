//! Several migrations of one object, reverted in any order.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use crate::harness::*;

fn from_to(legacy: &str, operation: &str, target: &str) -> Value {
    config_maps(json!({"legacyManagers": [{"name": legacy, "operations": [operation]}], "targetManager": target}))
}

/// Each case is the two migrations of an object that `old` and `older` updated, and `mid` and `app` apply.
fn after_two_migrations(story: impl Fn(&Cluster, &[Value; 2])) {
    let in_a_chain = [from_to("old", "Update", "mid"), from_to("mid", "Apply", "app")];
    let to_one_target = [from_to("old", "Update", "mid"), from_to("older", "Update", "mid")];
    for specs in [in_a_chain, to_one_target] {
        let cluster = Cluster::shared();
        let manifest = cluster.stuck_config_map("web");
        cluster.patch_as("older", &manifest, json!({"data": {"more": "x"}}));
        let before = [cluster.apply_as("mid", &manifest)];
        cluster.cli_with_named("migrate", "first", &specs[0]).ok();
        cluster.cli_with_named("migrate", "second", &specs[1]).ok();

        story(&cluster, &specs);

        assert_eq!(ownership(&cluster.config_maps()), ownership(&before));
        assert_eq!(keys(&cluster.apply_as("mid", &manifest)), ["keep", "more", "stale"]);
    }
}

#[test]
fn the_earlier_revert_is_held_and_names_the_one_to_go_first() {
    after_two_migrations(|cluster, _| {
        assert_mentions(cluster.cli("revert first").exits(3).stdout, &["LaterMigration", "Revert second first"]);
        cluster.cli("revert second").ok();
        cluster.cli("revert first").ok();
    });
}

#[test]
fn that_hold_lifts_by_itself() {
    after_two_migrations(|cluster, specs| {
        let _operator = cluster.operator("");
        let revert = |name, spec: &Value| cluster.declare_as(name, &with(spec.clone(), json!({"mode": "Revert"})));
        let first = revert("first", &specs[0]);
        assert_eq!(first.until("ObjectsHeld")["problems"][0]["reason"], "LaterMigration");
        revert("second", &specs[1]).until("Reverted");
        first.until("Reverted");
    });
}

#[test]
fn both_can_be_set_to_revert_at_once() {
    after_two_migrations(|cluster, specs| {
        let revert = |name, spec: &Value| cluster.declare_as(name, &with(spec.clone(), json!({"mode": "Revert"})));
        let both = [revert("first", &specs[0]), revert("second", &specs[1])];
        let _operator = cluster.operator("");
        for migration in both.iter() {
            migration.until("Reverted");
        }
    });
}

const KEYS: [&str; 6] = ["a", "b", "c", "d", "e", "f"];
const UPDATERS: [&str; 3] = ["old", "older", "console"];
const APPLIERS: [&str; 3] = ["mid", "app", "other"];

/// An object that is migrated, and one that gets the same writes and no migration.
struct Twins {
    names: [String; 2],
    /// What each applier sent last.
    applied: BTreeMap<&'static str, Vec<&'static str>>,
    history: Vec<String>,
}

impl Twins {
    fn new(cluster: &Cluster, rng: &mut Rng, name: &str) -> Self {
        let names = [name.into(), format!("{name}-twin")];
        let first = some_keys(rng);
        for name in names.iter() {
            cluster.create_as("old", &config_map(name, &first));
        }
        let mut twins = Self { names, applied: BTreeMap::new(), history: vec![format!("old creates {first:?}")] };
        for _ in 0..rng.usize(3..7) {
            twins.write(cluster, rng);
        }
        twins
    }

    fn write(&mut self, cluster: &Cluster, rng: &mut Rng) {
        if rng.u8(..3) == 0 {
            let updater = rng.choice(UPDATERS).unwrap();
            let key = rng.choice(KEYS).unwrap();
            let value =
                rng.choice([json!(format!("v{}", self.history.len())), json!(format!("value-of-{key}")), json!(null)]);
            let patch = json!({"data": {key: value}});
            for name in self.names.iter() {
                cluster.patch_as(updater, &config_map(name, &[]), patch.clone());
            }
            self.history.push(format!("{updater} patches {patch}"));
        } else {
            let applier = rng.choice(APPLIERS).unwrap();
            let sent = self.applied.get(applier).filter(|_| rng.bool()).cloned().unwrap_or_else(|| some_keys(rng));
            for name in &self.names {
                cluster.try_apply_as(applier, &config_map(name, &sent), "?force=true").unwrap();
            }
            self.history.push(format!("{applier} applies {sent:?}"));
            self.applied.insert(applier, sent);
        }
    }

    fn assert_no_apply_takes_more(&self, cluster: &Cluster) {
        let now = cluster.get(&config_map(&self.names[0], &[]));
        for (applier, sent) in &self.applied {
            let apply =
                |name: &String| cluster.try_apply_as(applier, &config_map(name, sent), "?force=true&dryRun=All");
            let [reverted, twin] = self.names.each_ref().map(|name| apply(name).unwrap());
            let mut taken = keys(&now);
            taken.retain(|key| keys(&twin).contains(key) && !keys(&reverted).contains(key));
            assert!(taken.is_empty(), "{applier} takes {taken:?} after {:#?}\n{}", self.history, entries(&now));
        }
    }
}

fn some_keys(rng: &mut Rng) -> Vec<&'static str> {
    let count = rng.usize(1..5);
    rng.choose_multiple(KEYS, count)
}

fn random_migration(rng: &mut Rng, names: &[&String]) -> Value {
    let routes = [
        ("old", "Update", "mid"),
        ("old", "Update", "app"),
        ("older", "Update", "mid"),
        ("console", "Update", "app"),
        ("mid", "Apply", "app"),
        ("app", "Apply", "mid"),
        ("other", "Apply", "mid"),
    ];
    let (legacy, operation, target) = rng.choice(routes).unwrap();
    let action = rng.choice(["Adopt", "Adopt", "Adopt", "Release", "Drop"]);
    config_maps(json!({
        "targets": [{"kind": "ConfigMap", "names": names}],
        "legacyManagers": [{"name": legacy, "operations": [operation], "action": action}],
        "targetManager": target,
        "requireTargetApplied": rng.bool(),
        "keep": rng.choice([json!([]), json!([".data.a"])]),
        "accept": ["DeletesMostFields", "DeletesForeignFields"],
    }))
}

/// `UNDO_ROUNDS` asks for a longer search.
#[test]
fn after_reverts_in_random_order_no_unchanged_apply_takes_more_than_with_no_migration() {
    let cluster = Cluster::shared();
    let mut written = 0;
    let mut held = 0;
    for round in 0..std::env::var("UNDO_ROUNDS").map_or(8, |rounds| rounds.parse().unwrap()) {
        let rng = &mut Rng::with_seed(round);
        let mut objects: Vec<_> =
            (0..12).map(|number| Twins::new(&cluster, rng, &format!("r{round}-{number}"))).collect();
        let mut to_revert = BTreeSet::new();
        let write_at_random = |rng: &mut Rng, objects: &mut [Twins], event: String| {
            for twins in objects {
                twins.history.push(event.clone());
                for _ in 0..rng.usize(..3) {
                    twins.write(&cluster, rng);
                }
            }
        };
        for name in (0..rng.usize(2..=3)).map(|number| format!("r{round}-{number}")) {
            let spec = random_migration(rng, &objects.iter().map(|twins| &twins.names[0]).collect::<Vec<_>>());
            let result = cluster.cli_with_named("migrate --writes-per-second 0 -o json", &name, &spec).json();
            written += result["summary"]["written"].as_u64().unwrap();
            write_at_random(rng, &mut objects, format!("{name}: {}", with(spec, json!({"targets": null}))));
            to_revert.extend(Some(name).filter(|_| result["summary"]["written"] != 0));
        }
        for tries in 0.. {
            let Some(name) = rng.choice(&to_revert).cloned() else { break };
            assert!(tries < 40, "{to_revert:?} hold each other up");
            let result = cluster.cli(&format!("revert {name} --writes-per-second 0 -o json"));
            let rows = result.json()["objects"].as_array().unwrap().clone();
            assert!(rows.iter().all(|row| row["state"] == "done" || row["reason"] == "LaterMigration"), "{result:?}");
            if result.code == 0 {
                to_revert.remove(&name);
            }
            held += usize::from(result.code == 3);
            write_at_random(rng, &mut objects, format!("revert {name} exits {}", result.code));
        }
        for twins in objects.iter() {
            twins.assert_no_apply_takes_more(&cluster);
        }
    }
    assert!(written > 80 && held > 0, "only {written} writes and {held} holds");
}
