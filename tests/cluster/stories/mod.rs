//! The whole story with the real tools: an install, edits, a migration with default settings, more edits, and an upgrade.
//!
//! Each story is played twice, with the migration and without it. Whatever only the first has lost must come back with
//! `restore`. `STORIES=1000` plays more of them, and `STORY=7` one alone.

mod draw;

use std::{
    collections::BTreeMap,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use fastrand::Rng;

use self::draw::{Edit, KINDS, Manifests, Plan, Story, Tool};
use crate::harness::*;

/// One play of a story, in a namespace of its own.
struct Stage<'a> {
    cluster: &'a Cluster,
    story: &'a Story,
    namespace: String,
}

impl<'a> Stage<'a> {
    fn new(cluster: &'a Cluster, story: &'a Story, namespace_name: String) -> Self {
        cluster.create_as("test", &namespace(&namespace_name));
        let stage = Self { cluster, story, namespace: namespace_name };
        for (version, manifests) in [("v1", &story.installed), ("v2", &story.next)] {
            cluster.write_file(&stage.file(version, "Chart.yaml"), "apiVersion: v2\nname: web\nversion: 1.0.0\n");
            cluster.write_file(&stage.manifests(version), documents(&Vec::from_iter(manifests)));
        }
        stage.deploy(story.installer, "v1", false).ok();
        if story.applies_first {
            // The values are the same, but a Secret's `stringData` conflicts whatever it has.
            stage.deploy(story.upgrader, "v1", true).ok();
        }
        stage.edit(&story.edits_before);
        stage
    }

    fn file(&self, version: &str, name: &str) -> String {
        format!("{}/{version}/{name}", self.namespace)
    }

    fn manifests(&self, version: &str) -> String {
        self.file(version, "templates/all.yaml")
    }

    fn kubectl(&self, line: &str, input: &str) -> Output {
        self.cluster.kubectl(&format!("{line} -n {}", self.namespace), input)
    }

    fn deploy(&self, tool: Tool, version: &str, forces: bool) -> Output {
        let force = if forces { "--force-conflicts" } else { "" };
        let helm = format!("upgrade --install web ./{}/{version} -n {}", self.namespace, self.namespace);
        let kubectl = |verb: &str| self.kubectl(&format!("{verb} --validate=false -f {}", self.manifests(version)), "");
        match tool {
            Tool::Helm3 => self.cluster.helm(3, &format!("{helm} --disable-openapi-validation")),
            Tool::Helm4 => self.cluster.helm(4, &format!("{helm} --server-side=true {force}")),
            Tool::ClientSide => kubectl("apply"),
            Tool::Create => kubectl("create"),
            Tool::ServerSide => kubectl(&format!("apply --server-side --field-manager=gitops {force}")),
        }
    }

    fn edit(&self, edits: &[Edit]) {
        let here = |object: &Value| in_namespace(&self.namespace, object.clone());
        for edit in edits {
            match edit {
                Edit::Kubectl(line, input) => drop(self.kubectl(line, input).ok()),
                Edit::Update(manager, patch) => {
                    let url = format!("{}?fieldManager={manager}", self.cluster.url(&here(patch)));
                    self.cluster
                        .request("PATCH", &url, Some(("application/strategic-merge-patch+json", patch)))
                        .unwrap();
                }
                Edit::Apply(manager, part) => {
                    drop(self.cluster.try_apply_as(manager, &here(part), "?force=true").unwrap())
                }
                Edit::Autoscale(replicas) => {
                    let patch = json!({"spec": {"replicas": replicas}});
                    self.cluster
                        .try_patch_as("kube-controller-manager", &here(&deployment("web")), "/scale", patch)
                        .unwrap();
                }
            }
        }
    }

    fn flags(&self, manifests: Manifests) -> String {
        let namespace = &self.namespace;
        match manifests {
            Manifests::None => String::new(),
            Manifests::Release => format!("--helm-release web -n {namespace}"),
            Manifests::Installed => format!("--manifests {} -n {namespace}", self.manifests("v1")),
            Manifests::Next => format!("--manifests {} -n {namespace}", self.manifests("v2")),
        }
    }

    /// Its own, since every command reads all the journals there. The operator has the cluster's.
    fn state_namespace(&self) -> String {
        if self.story.by_operator { self.cluster.state_namespace() } else { format!("{}-state", self.namespace) }
    }

    fn cli(&self, line: &str) -> Output {
        self.cluster.cli(&format!("{line} --state-namespace {}", self.state_namespace()))
    }

    fn assert_one_verdict(&self) {
        let force = if self.story.forces { "--force-conflicts" } else { "" };
        assert_one_verdict(self.story.target(), &format!("{} {force}", self.flags(Manifests::Next)), |line, spec| {
            let Some(spec) = spec else { return self.cli(line) };
            let file = self.file("v1", "judge.json");
            self.cluster.write_file(&file, manifest("judge", spec).to_string());
            self.cli(&format!("{line} -f {file}"))
        });
    }

    /// None has a word on backups.
    fn migrations(&self) -> Vec<Value> {
        let (story, namespace) = (self.story, &self.namespace);
        let mut migrations = match &story.plan {
            Plan::Written(legacy) => {
                let targets =
                    json!([{"kind": "ConfigMap"}, {"kind": "Secret"}, {"group": "apps", "kind": "Deployment"}]);
                let targets: Vec<_> = targets
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|kind| with(kind.clone(), json!({"names": ["web"]})))
                    .collect();
                let spec = json!({"targets": targets, "namespaces": [namespace], "legacyManagers": legacy, "targetManager": story.target()});
                vec![manifest(namespace, &spec)]
            }
            Plan::Suggested => {
                let audited = match story.audited_with {
                    Manifests::None => format!("configmaps,secrets,deployments -n {namespace}"),
                    manifests => format!("{} --to {}", self.flags(manifests), story.target()),
                };
                let suggested = self.cli(&format!("audit {audited} --suggest")).ok();
                serde_saphyr::from_multiple::<Value>(&suggested).unwrap().into_iter().filter(Value::is_object).collect()
            }
        };
        for migration in &mut migrations {
            migration["spec"]["mode"] = json!("Migrate");
        }
        migrations
    }

    /// Also makes the later edits, which the operator or a second run may then take.
    fn migrate(&self, migrations: &[Value]) {
        if migrations.is_empty() {
            return self.edit(&self.story.edits_after);
        }
        if self.story.by_operator {
            return self.operate(migrations);
        }
        let file = self.file("v1", "migrations.json");
        self.cluster.write_file(&file, json!({"apiVersion": "v1", "kind": "List", "items": migrations}).to_string());
        let line = format!("migrate -f {file} --writes-per-second 0 {}", self.flags(self.story.migrated_with));
        let migrate = || {
            let output = self.cli(&line);
            assert!([0, 3].contains(&output.code), "{output:?}");
        };
        migrate();
        self.edit(&self.story.edits_after);
        // With no operator, only another run can save a scale that the server does not track.
        if !self.story.edits_after.is_empty() {
            migrate();
        }
    }

    fn operate(&self, migrations: &[Value]) {
        let namespace = &self.namespace;
        let stored = |manifests: &[Value]| {
            let data = json!({"stringData": {"all.yaml": documents(&Vec::from_iter(manifests))}});
            self.cluster.create_as("test", &in_namespace(namespace, object("v1", "Secret", "manifests", data)));
            json!([{"secret": {"namespace": namespace, "name": "manifests"}}])
        };
        let sources = match self.story.migrated_with {
            Manifests::None => json!({}),
            Manifests::Release => json!({"manifests": [{"helmRelease": {"namespace": namespace, "name": "web"}}]}),
            Manifests::Installed => json!({"manifests": stored(&self.story.installed)}),
            Manifests::Next => json!({"manifests": stored(&self.story.next)}),
        };
        let declare = |one: &Value| self.cluster.declare_as(name(one), &with(one["spec"].clone(), sources.clone()));
        let declared: Vec<_> = migrations.iter().map(declare).collect();
        let wait = |migration: &Migration<'_>| {
            drop(migration.until_status(|status| status["ready"]["reason"] != "Progressing"))
        };
        declared.iter().for_each(wait);
        self.edit(&self.story.edits_after);
        for migration in &declared {
            // The status of a new generation shows that the operator has seen those edits.
            wait(migration.edit(json!({"minAge": "0m"})));
            migration.delete();
        }
    }

    /// By kind and path.
    fn values(&self) -> BTreeMap<(&'static str, String), Value> {
        let mut all = BTreeMap::new();
        for (kind, manifest) in KINDS.into_iter().zip(&self.story.installed) {
            let leaves = leaves_of(&self.cluster.get(&in_namespace(&self.namespace, manifest.clone())));
            all.extend(leaves.into_iter().map(|(path, value)| ((kind, path), value)));
        }
        all.retain(|(_, path), _| !path.contains("last-applied-configuration"));
        all
    }

    /// The values from before it that the upgrade has removed or overwritten, and its error.
    fn upgrade(&self, forces: bool) -> (BTreeMap<(&'static str, String), Value>, String) {
        let mut lost = self.values();
        let error = self.deploy(self.story.upgrader, "v2", forces).stderr;
        let after = self.values();
        lost.retain(|place, value| after.get(place) != Some(value));
        (lost, error)
    }
}

impl Story {
    /// Whether the value is the chart's, and its user has said so: by an apply of the installed version, or for a
    /// Secret by giving the manifest. Helm's marks go with a release.
    fn is_the_appliers_own(&self, kind: &str, path: &str, value: &Value) -> bool {
        let manifest = &self.installed[KINDS.iter().position(|own| *own == kind).unwrap()];
        let as_strings =
            leaves_of(manifest).get(&path.replace(".data.", ".stringData.")).and_then(Value::as_str).map(base64);
        let is_the_charts = leaves_of(manifest).get(path) == Some(value)
            || (kind == "Secret" && as_strings.as_deref() == value.as_str());
        let has_applied = self.applies_first || self.installer == self.upgrader;
        is_the_charts && (has_applied || kind == "Secret")
    }
}

/// Returns how many values only the migration let go.
fn play(cluster: &Cluster, seed: u64) -> usize {
    let story = &Story::draw(&mut Rng::with_seed(seed));
    let stage = Stage::new(cluster, story, format!("{}-{seed}", cluster.namespace));
    stage.assert_one_verdict();
    let migrations = stage.migrations();
    let before = stage.values();
    stage.migrate(&migrations);
    let (mut lost, _) = stage.upgrade(story.forces);
    lost.retain(|(kind, path), value| !story.is_the_appliers_own(kind, path, value));
    // No story sets one replica, so that is the server's default.
    lost.retain(|(_, path), value| path != ".spec.replicas" || *value != 1);
    if lost.is_empty() {
        return 0;
    }

    let unmigrated = Stage::new(cluster, story, format!("{}-twin", stage.namespace));
    unmigrated.edit(&story.edits_after);
    let (lost_anyway, error) = unmigrated.upgrade(story.forces);
    lost.retain(|place, _| !lost_anyway.contains_key(place));
    // An edit after our write is not ours to save if it makes no conflict, so that any upgrade that passes takes it.
    let is_unguarded =
        |place: &(_, String), value: &Value| before.get(place) != Some(value) && !error.contains(&place.1);
    if error.contains("conflict") && lost.iter().any(|(place, value)| is_unguarded(place, value)) {
        let (lost_by_force, _) = unmigrated.upgrade(true);
        lost.retain(|place, value| !(is_unguarded(place, value) && lost_by_force.contains_key(place)));
    }

    let mut said = String::new();
    for migration in &migrations {
        for kind in KINDS {
            let paths = lost.keys().filter(|(own, _)| *own == kind).map(|(_, path)| format!(" --path {path}"));
            let paths: Vec<_> = paths.collect();
            // One path that a migration has not saved is an error, so where there are several, each is asked by itself.
            for paths in paths.chunks(if migrations.len() == 1 { usize::MAX } else { 1 }) {
                let line = format!(
                    "restore {} {kind}/web -n {} --overwritten{}",
                    name(migration),
                    stage.namespace,
                    paths.concat()
                );
                said += &format!("{line}: {:?}\n", stage.cli(&line));
            }
        }
    }
    let restored = stage.values();
    for (place, value) in &lost {
        assert_eq!(
            restored.get(place),
            Some(value),
            "story {seed} lost {place:?}\n{said}{story:#?}\n{}",
            json!(migrations)
        );
    }
    lost.len()
}

#[test]
fn whatever_an_upgrade_takes_because_of_a_migration_can_be_restored() {
    let number = |name: &str| std::env::var(name).ok().map(|number| number.parse::<u64>().unwrap());
    let cluster = Cluster::shared();
    let _operator = cluster.operator("--writes-per-second 0");
    if let Some(seed) = number("STORY") {
        return println!("{} values restored", play(&cluster, seed));
    }
    let (first, stories) = (number("SEED").unwrap_or(0) * 1_000_000, number("STORIES").unwrap_or(24) as usize);
    let (with_losses, values) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let failed = Mutex::new(Vec::new());

    in_parallel(stories, |story| {
        let seed = first + story as u64;
        let Ok(restored) = catch_unwind(AssertUnwindSafe(|| play(&cluster, seed))) else {
            return failed.lock().unwrap().push(seed);
        };
        with_losses.fetch_add(usize::from(restored > 0), Relaxed);
        values.fetch_add(restored, Relaxed);
    });

    println!(
        "{stories} stories, of which {with_losses:?} lost {values:?} values to a migration, and had them restored"
    );
    assert_eq!(failed.into_inner().unwrap(), [0; 0], "STORY=n plays one of these alone");
    assert!(with_losses.into_inner() >= stories / 8, "too few stories lose anything");
}
