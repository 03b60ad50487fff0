//! The random parts of a story. Each value names who wrote it, and no two writes have the same.

use fastrand::Rng;

use crate::harness::*;

const KEYS: [&str; 5] = ["a", "b", "c", "d", "e"];
pub const KINDS: [&str; 3] = ["ConfigMap", "Secret", "Deployment"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tool {
    Helm3,
    Helm4,
    ClientSide,
    Create,
    ServerSide,
}

#[derive(Clone, Debug)]
pub enum Edit {
    /// The arguments, and what goes to standard input.
    Kubectl(String, String),
    /// A strategic merge patch by this manager.
    Update(&'static str, Value),
    Apply(&'static str, Value),
    Autoscale(u32),
}

#[derive(Debug)]
pub enum Plan {
    /// By `audit --suggest`.
    Suggested,
    Written(Value),
}

/// Which manifests a step is given.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Manifests {
    None,
    Release,
    Installed,
    Next,
}

#[derive(Debug)]
pub struct Story {
    pub installed: Vec<Value>,
    pub next: Vec<Value>,
    pub installer: Tool,
    /// `Helm4` or `ServerSide`.
    pub upgrader: Tool,
    /// The upgrader applies the installed version once, before the edits.
    pub applies_first: bool,
    pub forces: bool,
    pub edits_before: Vec<Edit>,
    pub edits_after: Vec<Edit>,
    pub plan: Plan,
    pub audited_with: Manifests,
    pub migrated_with: Manifests,
    pub by_operator: bool,
}

impl Story {
    pub fn draw(rng: &mut Rng) -> Self {
        let installer = rng
            .choice([Tool::Helm3, Tool::Helm3, Tool::Helm4, Tool::ClientSide, Tool::Create, Tool::ServerSide])
            .unwrap();
        let is_release = matches!(installer, Tool::Helm3 | Tool::Helm4);
        let upgrader = if is_release && rng.u8(..4) > 0 { Tool::Helm4 } else { Tool::ServerSide };
        let as_strings = rng.bool();
        let installed = version(rng, "v1", as_strings);
        let by_operator = rng.u8(..3) == 0;
        let manifests = |rng: &mut Rng| match rng.u8(..4) {
            0 => Manifests::None,
            1 if upgrader == Tool::Helm4 => Manifests::Release,
            1 => Manifests::Installed,
            _ => Manifests::Next,
        };
        let audited_with = manifests(rng);
        let edits = |rng: &mut Rng, numbers: std::ops::Range<u32>| {
            numbers.map(|number| edit(rng, number, &installed)).collect()
        };
        let (before, after) = (rng.u32(2..6), rng.u32(..3));
        Self {
            edits_before: edits(rng, 10..10 + before),
            edits_after: edits(rng, 20..20 + after),
            next: version(rng, "v2", as_strings),
            installed,
            installer,
            upgrader,
            applies_first: upgrader != installer && rng.bool(),
            forces: rng.u8(..5) == 0,
            plan: if rng.bool() { Plan::Suggested } else { Plan::Written(legacy_managers(rng)) },
            audited_with,
            migrated_with: if rng.u8(..3) == 0 { Manifests::None } else { audited_with },
            by_operator,
        }
    }

    pub fn target(&self) -> &'static str {
        if self.upgrader == Tool::Helm4 { "helm" } else { "gitops" }
    }
}

/// One object of each kind. Half the values are the same in each version.
fn version(rng: &mut Rng, name: &str, as_strings: bool) -> Vec<Value> {
    let pairs = |rng: &mut Rng| {
        let mut pairs = serde_json::Map::from_iter([("fixed".into(), json!("chart"))]);
        for key in KEYS {
            if rng.f64() < 0.6 {
                pairs.insert(key.into(), json!(if rng.bool() { "chart".into() } else { format!("chart-{name}") }));
            }
        }
        pairs
    };
    let secret = if as_strings {
        json!({"stringData": pairs(rng)})
    } else {
        let data: Value = pairs(rng).into_iter().map(|(key, value)| (key, base64(value.as_str().unwrap()))).collect();
        json!({"data": data})
    };
    let env: Vec<_> = pairs(rng).into_iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
    let app = app_with("web", json!({"image": format!("chart-{name}"), "env": env}));
    let rest =
        json!({"metadata": {"labels": pairs(rng)}, "spec": {"replicas": (rng.u8(..4) > 0).then(|| rng.u8(2..4))}});
    vec![
        object("v1", "ConfigMap", "web", json!({"data": pairs(rng)})),
        object("v1", "Secret", "web", secret),
        with(app, rest),
    ]
}

fn edit(rng: &mut Rng, number: u32, installed: &[Value]) -> Edit {
    let key = rng.choice(KEYS).unwrap();
    let value = format!("edit-{number}");
    let kubectl = |line: String| Edit::Kubectl(line, String::new());
    let data = json!({"data": {key: value}});
    let variable = json!({"containers": [{"name": "app", "env": [{"name": key, "value": value}]}]});
    let any_deployment = object("apps/v1", "Deployment", "web", json!({}));
    match rng.u8(..13) {
        0 | 1 => kubectl(format!("patch configmap web --type merge -p {data}")),
        2 => kubectl(format!("patch secret web --type merge -p {}", json!({"stringData": {key: value}}))),
        3 => kubectl(format!("set env deployment/web {key}={value}")),
        4 => kubectl(format!("set image deployment/web app={value}")),
        5 => kubectl(format!("scale deployment/web --replicas {number}")),
        6 => kubectl(format!("label deployment/web --overwrite {key}={value}")),
        7 => Edit::Kubectl("apply -f -".into(), with(installed[0].clone(), data).to_string()),
        8 => Edit::Kubectl(
            "apply -f -".into(),
            with(installed[2].clone(), json!({"spec": {"replicas": number}})).to_string(),
        ),
        9 => Edit::Autoscale(number),
        10 => Edit::Update("Reloader", with_pod(any_deployment, variable)),
        11 => Edit::Update("some-tool", object("v1", "ConfigMap", "web", data)),
        _ => Edit::Apply("add-on", object("v1", "ConfigMap", "web", data)),
    }
}

fn legacy_managers(rng: &mut Rng) -> Value {
    let mut legacy = vec![json!({"name": "helm"})];
    for name in ["kubectl-*", "kubectl-client-side-apply", "kubectl-patch", "some-tool", "Reloader", "add-on"] {
        if rng.bool() {
            let action = rng.choice(["Adopt", "Adopt", "Drop", "Release"]);
            let paths = (rng.u8(..4) == 0).then(|| json!([format!(".data.{}", rng.choice(KEYS).unwrap()), ".spec"]));
            let item = json!({"name": name, "action": action, "operations": ["Update", "Apply"]});
            legacy.push(with(item, json!({"paths": paths})));
        }
    }
    for name in ["kubectl", "kube-controller-manager"] {
        legacy.extend(rng.bool().then(|| json!({"name": name, "subresources": ["scale"], "action": "Drop"})));
    }
    legacy.into()
}
