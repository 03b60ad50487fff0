//! Manifests, and what to read from answers.

use serde_json::{Map, Value, json};

/// Merges `extra` in as a merge patch would.
pub fn with(mut object: Value, extra: Value) -> Value {
    match (object.as_object_mut(), extra) {
        (Some(fields), Value::Object(extra)) => {
            for (name, value) in extra {
                let old = fields.remove(&name).unwrap_or_default();
                if !value.is_null() {
                    fields.insert(name, with(old, value));
                }
            }
            object
        }
        (_, extra) => extra,
    }
}

pub fn object(api_version: &str, kind: &str, name: &str, body: Value) -> Value {
    with(json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}}), body)
}

pub fn namespace(name: &str) -> Value {
    object("v1", "Namespace", name, json!({}))
}

pub fn config_map(name: &str, keys: &[&str]) -> Value {
    let data: Map<_, _> = keys.iter().map(|key| ((*key).into(), format!("value-of-{key}").into())).collect();
    object("v1", "ConfigMap", name, json!({"data": data}))
}

pub fn container(name: &str) -> Value {
    json!({"name": name, "image": format!("{name}:1")})
}

pub fn workload(kind: &str, name: &str) -> Value {
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [container("app")]}});
    object("apps/v1", kind, name, json!({"spec": {"selector": {"matchLabels": {"app": name}}, "template": template}}))
}

pub fn deployment(name: &str) -> Value {
    workload("Deployment", name)
}

pub fn with_pod(workload: Value, pod: Value) -> Value {
    with(workload, json!({"spec": {"template": {"spec": pod}}}))
}

pub fn with_replicas(workload: Value, replicas: u32) -> Value {
    with(workload, json!({"spec": {"replicas": replicas}}))
}

pub fn autoscaler(api_version: &str, spec: Value) -> Value {
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let spec = with(json!({"scaleTargetRef": target, "maxReplicas": 3}), spec);
    object(api_version, "HorizontalPodAutoscaler", "web", json!({"spec": spec}))
}

pub fn service(name: &str, port: u16) -> Value {
    object(
        "v1",
        "Service",
        name,
        json!({"spec": {"selector": {"app": name}, "ports": [{"name": "main", "port": port}]}}),
    )
}

/// A CRD of the kind `Widget`. The last version is the one stored. Each comes with the schema of its spec.
pub fn widget_crd(group: &str, versions: &[(&str, Value)]) -> Value {
    let condition = struct_of(json!({"type": {"type": "string", "default": ""}, "status": {"type": "string"}}));
    let status = with(struct_of(json!({"conditions": keyed_list(&["type"], condition)})), schemaless());
    let version = |(name, spec): &(&str, Value)| {
        let schema = struct_of(json!({"spec": spec, "status": status}));
        let is_stored = *name == versions.last().unwrap().0;
        json!({"name": name, "served": true, "storage": is_stored, "subresources": {"status": {}}, "schema": {"openAPIV3Schema": schema}})
    };
    let versions: Vec<_> = versions.iter().map(version).collect();
    let spec = json!({"group": group, "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"}, "versions": versions});
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &format!("widgets.{group}"), json!({"spec": spec}))
}

pub fn widget(group: &str, version: &str, name: &str, spec: Value) -> Value {
    object(&format!("{group}/{version}"), "Widget", name, json!({"spec": spec}))
}

pub fn struct_of(properties: Value) -> Value {
    json!({"type": "object", "properties": properties})
}

pub fn strings(names: &[&str]) -> Value {
    struct_of(names.iter().map(|name| (*name, json!({"type": "string"}))).collect())
}

pub fn schemaless() -> Value {
    json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

pub fn keyed_list(keys: &[&str], item: Value) -> Value {
    json!({"type": "array", "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": keys, "items": item})
}

pub fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

pub fn keys(config_map: &Value) -> Vec<&str> {
    config_map["data"].as_object().into_iter().flatten().map(|(key, _)| key.as_str()).collect()
}

pub fn entries(object: &Value) -> &Value {
    &object["metadata"]["managedFields"]
}

/// Such as `app/Apply` and `kubelet/Update/status`, sorted.
pub fn managers(object: &Value) -> Vec<String> {
    let describe = |entry: &Value| {
        ["manager", "operation", "subresource"]
            .iter()
            .filter_map(|part| entry[part].as_str())
            .collect::<Vec<_>>()
            .join("/")
    };
    let mut managers: Vec<_> = entries(object).as_array().into_iter().flatten().map(describe).collect();
    managers.sort();
    managers
}

/// Everything that a migration promises to leave alone.
pub fn values(object: &Value) -> Value {
    with(object.clone(), json!({"metadata": {"managedFields": null, "resourceVersion": null}}))
}

/// The paths with this effect in one object of a plan.
pub fn paths<'a>(planned: &'a Value, effect: &str) -> Vec<&'a str> {
    let effects = planned["nextApply"].as_array().unwrap_or_else(|| panic!("no forecast in {planned}"));
    effects.iter().filter(|found| found["effect"] == effect).map(|found| found["path"].as_str().unwrap()).collect()
}

pub fn ownership(objects: &[Value]) -> Vec<(Value, Value)> {
    objects.iter().map(|object| (values(object), entries(object).clone())).collect()
}

pub fn own_rules() -> Value {
    let resources = ["managedfieldsmigrations", "managedfieldsmigrations/status"];
    json!({"apiGroups": ["ssa-migrator.io"], "resources": resources, "verbs": ["get", "list", "watch", "patch"]})
}

pub fn backup_rule() -> Value {
    json!({"apiGroups": [""], "resources": ["secrets"], "verbs": ["create"]})
}

pub fn config_map_rule(verbs: &[&str]) -> Value {
    json!({"apiGroups": [""], "resources": ["configmaps"], "verbs": verbs})
}
