//! Random objects, and their comparison with a forecast.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::*;

pub const REQUIRED: [&str; 8] = ["name", "image", "apiVersion", "kind", "metadata", "port", "containerPort", "key"];

/// Every scalar, atomic value and empty container in an object, by path. Lists of named items are keyed by name.
fn leaves(value: &Value, path: String, found: &mut BTreeMap<String, Value>) {
    let is_plain = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    let is_set = path.ends_with(".set") || path.ends_with(".finalizers");
    let is_keyed = |items: &[Value]| {
        items.iter().all(|item| item["name"].is_string()) && !path.ends_with("atomicList") && !path.ends_with("ports")
    };
    match value {
        Value::Null => {}
        Value::Object(fields)
            if !path.ends_with("atomicMap") && !path.ends_with("nodeSelector") && !path.ends_with(".selector") =>
        {
            for (name, field) in fields {
                leaves(
                    field,
                    if is_plain(name) { format!("{path}.{name}") } else { format!("{path}[{name:?}]") },
                    found,
                );
            }
        }
        Value::Array(items) if is_set => {
            found.extend(items.iter().map(|item| (format!("{path}[={item}]"), item.clone())))
        }
        Value::Array(items) if is_keyed(items) => {
            for item in items.iter() {
                leaves(item, format!("{path}[name={}]", item["name"]), found);
            }
        }
        _ => drop(found.insert(path, value.clone())),
    }
}

pub fn leaves_of(object: &Value) -> BTreeMap<String, Value> {
    let mut found = BTreeMap::new();
    leaves(&with(values(object), json!({"metadata": {"generation": null}})), String::new(), &mut found);
    found
}

/// A random part of `whole`. What identifies an item always stays.
pub fn part(rng: &mut Rng, whole: &Value, share: f64, variant: &str) -> Value {
    match whole {
        Value::Object(fields) => {
            let mut chosen = serde_json::Map::new();
            for (name, field) in fields {
                if REQUIRED.contains(&name.as_str()) && !field.is_object() {
                    chosen.insert(name.clone(), field.clone());
                } else if rng.f64() < share {
                    chosen.insert(name.clone(), part(rng, field, share, variant));
                }
            }
            chosen.retain(|_, field| *field != json!({}) && *field != json!([]));
            chosen.into()
        }
        Value::Array(items) => {
            let chosen: Vec<_> = items.iter().filter(|_| rng.f64() < share).collect();
            chosen.into_iter().map(|item| part(rng, item, share, variant)).collect()
        }
        Value::String(text) if text == "x" && rng.f64() < 0.3 => variant.into(),
        other => other.clone(),
    }
}

/// Whether a plan says that this leaf is removed, and whether that it gets another value.
pub fn announced(planned: &Value, leaf: &str) -> (bool, bool) {
    let is_under =
        |path: &&str| leaf.strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']));
    let is_removed = paths(planned, "Removed").iter().any(is_under);
    // A parent that is changed to null is named beside what is removed from it.
    (is_removed, !is_removed && paths(planned, "Changed").iter().any(is_under))
}

/// Installs a CRD with every kind of list and map, and returns a Widget's optional parts.
pub fn install_awkward_crd(cluster: &Cluster) -> Value {
    let text = json!({"type": "string"});
    let map_of = |values: Value| json!({"type": "object", "additionalProperties": values});
    let item =
        |more| with(with(strings(&["name", "a", "b"]), json!({"required": ["name"]})), json!({"properties": more}));
    let schema = struct_of(json!({
        "scalar": text,
        "defaulted": {"type": "string", "default": "x"},
        "nested": struct_of(json!({"a": text, "inner": strings(&["a", "b"])})),
        "map": map_of(text.clone()),
        "mapOfStructs": map_of(strings(&["a", "b"])),
        "keyed": keyed_list(&["name"], item(json!({"inner": strings(&["a", "b"]), "items": keyed_list(&["name"], item(json!({})))}))),
        "set": {"type": "array", "x-kubernetes-list-type": "set", "items": text},
        "atomicList": {"type": "array", "items": strings(&["name", "a"])},
        "atomicMap": with(map_of(text.clone()), json!({"x-kubernetes-map-type": "atomic"})),
        "free": schemaless(),
        "mixed": with(struct_of(json!({"declared": strings(&["a", "b"])})), schemaless()),
        "embedded": with(schemaless(), json!({"x-kubernetes-embedded-resource": true})),
    }));
    cluster.install(&widget_crd(&cluster.group(), &[("v1", schema)]));
    let ab = json!({"a": "x", "b": "x"});
    let named = |name: &str, more| with(with(ab.clone(), json!({"name": name})), more);
    let keyed = |name| named(name, json!({"inner": ab, "items": [named("p", json!({})), named("q", json!({}))]}));
    json!({
        "metadata": {"labels": {"a.b/c": "x", "d": "x"}, "finalizers": ["example.io/a", "example.io/b"]},
        "spec": {
            "scalar": "x", "defaulted": "x", "nested": {"a": "x", "inner": ab}, "map": {"k.1": "x", "k2": "x"},
            "mapOfStructs": {"k1": ab, "k2": ab}, "keyed": [keyed("<one>"), keyed("two")], "set": ["p", "q", "r"],
            "atomicList": [{"name": "p", "a": "x"}, {"name": "q"}], "atomicMap": ab,
            "free": {"a": "x", "deep": {"deeper": ab, "b": "x"}}, "mixed": {"declared": ab, "other": ab},
            "embedded": {"apiVersion": "v1", "kind": "Thing", "metadata": {"labels": ab, "annotations": ab}, "data": ab},
        },
    })
}

pub fn deployment_parts() -> Value {
    let ab = json!({"a": "x", "b": "x"});
    let full = |name| {
        let env = json!([{"name": "A", "value": "x"}, {"name": "B", "value": "x"}]);
        let more = json!({"env": env, "args": ["x", "y"], "imagePullPolicy": "Always", "resources": {"limits": {"cpu": "1", "memory": "1Gi"}}});
        with(container(name), more)
    };
    let pod = json!({
        "initContainers": [full("init"), full("proxy")], "nodeSelector": ab, "serviceAccountName": null, "terminationGracePeriodSeconds": 5,
        "securityContext": {"runAsUser": 5, "fsGroup": 5}, "imagePullSecrets": [{"name": "p"}, {"name": "q"}], "priorityClassName": "x",
    });
    json!({
        "metadata": {"labels": ab, "annotations": ab},
        "spec": {
            "replicas": 3, "minReadySeconds": 2, "strategy": {"rollingUpdate": {"maxSurge": 2, "maxUnavailable": 1}},
            "template": {"metadata": {"labels": ab, "annotations": ab}, "spec": with(pod, json!({"serviceAccountName": null}))},
        },
    })
}

/// Reorders lists, and leaves some parts null or empty, as templates do.
pub fn roughen(rng: &mut Rng, value: &mut Value) {
    match value {
        Value::Array(items) => {
            rng.shuffle(items);
            for item in items.iter_mut() {
                roughen(rng, item);
            }
        }
        Value::Object(fields) => {
            for (_, field) in fields.iter_mut().filter(|(name, _)| !REQUIRED.contains(&name.as_str())) {
                match rng.u8(..60) {
                    0 => *field = Value::Null,
                    1 | 2 if field.is_object() => *field = json!({}),
                    1 | 2 if field.is_array() => *field = json!([]),
                    _ => roughen(rng, field),
                }
            }
        }
        _ => {}
    }
}

/// Unlike `with`, this keeps nulls.
pub fn overlay(base: Value, mut extra: Value) -> Value {
    match (base, extra.as_object_mut()) {
        (Value::Object(base), Some(fields)) => {
            for (name, field) in base {
                let merged = fields.remove(&name).map_or(field.clone(), |extra| overlay(field, extra));
                fields.insert(name, merged);
            }
            extra
        }
        (base, _) => base,
    }
}
