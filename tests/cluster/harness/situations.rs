//! Objects with a history, which several stories start from.

use super::*;

impl Cluster {
    /// A ConfigMap that `old` made with the keys `keep` and `stale`, and `app` applies with `keep` alone. Returns app's manifest.
    pub fn stuck_config_map(&self, name: &str) -> Value {
        self.stuck_config_map_in(&self.namespace, name)
    }

    pub fn stuck_config_map_in(&self, namespace: &str, name: &str) -> Value {
        let with_keys = |keys| with(config_map(name, keys), json!({"metadata": {"namespace": namespace}}));
        self.create_as("old", &with_keys(&["keep", "stale"]));
        let manifest = with_keys(&["keep"]);
        assert_eq!(keys(&self.apply_as("app", &manifest)), ["keep", "stale"]);
        manifest
    }

    pub fn stuck_config_maps(&self, count: usize) {
        in_parallel(count, |number| drop(self.stuck_config_map(&format!("c{number:05}"))));
    }
}

pub fn deployment_with_shared_sidecar(cluster: &Cluster) -> Value {
    let manifest = deployment("web");
    cluster
        .create_as("old", &with_pod(manifest.clone(), json!({"containers": [container("app"), container("proxy")]})));
    let new_image = json!([{"op": "replace", "path": "/spec/template/spec/containers/1/image", "value": "proxy:2"}]);
    cluster.patch_as("injector", &manifest, new_image);
    cluster.apply_as("app", &manifest);
    manifest
}

pub fn write_chart(cluster: &Cluster) {
    cluster.write_file("chart/Chart.yaml", "apiVersion: v2\nname: web\nversion: 1.0.0\n");
    let templated = with_pod(
        with_replicas(deployment("web"), 2),
        json!({"containers": [{"name": "app", "image": "{{ .Values.image }}"}]}),
    );
    cluster.write_file("chart/templates/web.yaml", serde_saphyr::to_string(&templated).unwrap());
}

/// Takes `v1alpha1` out of the CRD, and waits until applies to an object with entries at it fail.
pub fn remove_old_version(cluster: &Cluster, fields: Value, manifest: &Value) {
    cluster.install(&widget_crd(&cluster.group(), &[("v1", fields)]));
    wait_until("applies fail", || {
        cluster.try_apply_as("app", manifest, "?dryRun=All").is_err_and(|refusal| refusal.code == 500)
    });
}

/// An object with `old` and `app` entries, and one at a served version that lacks a field which the object now has.
pub fn outgrown_widget(cluster: &Cluster) -> Value {
    let group = cluster.group();
    let fields = strings(&["a", "b", "c"]);
    cluster.install(&widget_crd(&group, &[("v1alpha1", fields.clone()), ("v1", fields.clone())]));
    cluster.create_as("tool", &widget(&group, "v1alpha1", "w", json!({"a": "x"})));
    let manifest = widget(&group, "v1", "w", json!({"c": "x"}));
    cluster.patch_as("old", &manifest, json!({"spec": {"b": "x"}}));
    cluster.apply_as("app", &manifest);
    let grown = with(fields.clone(), json!({"properties": {"new": {"type": "string", "default": "d"}}}));
    cluster.install(&widget_crd(&group, &[("v1alpha1", fields), ("v1", grown)]));
    wait_until("applies fail", || {
        cluster.try_apply_as("app", &manifest, "?dryRun=All").is_err_and(|refusal| refusal.code == 500)
    });
    manifest
}

/// `tool` wrote `a` at a version that is gone. Returns a manifest with `b`, which can't be applied.
pub fn widget_at_removed_version(cluster: &Cluster) -> Value {
    let fields = strings(&["a", "b"]);
    cluster.install(&widget_crd(&cluster.group(), &[("v1alpha1", fields.clone()), ("v1", fields.clone())]));
    cluster.create_as("tool", &widget(&cluster.group(), "v1alpha1", "w", json!({"a": "x"})));
    let manifest = widget(&cluster.group(), "v1", "w", json!({"b": "x"}));
    remove_old_version(cluster, fields, &manifest);
    manifest
}

/// `old` wrote `keep` and `stale` at a version that is gone. Returns the manifest that `app` has applied.
pub fn stuck_widget_at_removed_version(cluster: &Cluster) -> Value {
    let group = cluster.group();
    let fields = strings(&["keep", "stale"]);
    cluster.install(&widget_crd(&group, &[("v1alpha1", fields.clone()), ("v1", fields.clone())]));
    cluster.create_as("old", &widget(&group, "v1alpha1", "w", json!({"keep": "x", "stale": "x"})));
    let manifest = widget(&group, "v1", "w", json!({"keep": "x"}));
    cluster.apply_as("app", &manifest);
    remove_old_version(cluster, fields, &manifest);
    manifest
}

/// Runs `migrate` on the ConfigMaps, from the file `m.json`, and returns once it has begun to write them slowly.
pub fn slow_migration(cluster: &Cluster) -> (Process, Proxy) {
    let proxy = cluster.proxy();
    cluster.write_file("m.json", cluster.scoped(manifest("m", &config_maps(json!({})))).to_string());
    let process =
        Process::start(&mut cluster.binary(&format!("migrate -f m.json --writes-per-second 1 {}", proxy.flag)));
    wait_until("it is under way", || proxy.writes() > 0);
    (process, proxy)
}

/// The server ignores a change of time alone, so the entries go under another name and back.
pub fn backdate(cluster: &Cluster, object: &Value) {
    let mut aged = entries(&cluster.get(object)).clone();
    for entry in aged.as_array_mut().unwrap().iter_mut() {
        entry["time"] = json!("2020-01-01T00:00:00Z");
    }
    let mut renamed = aged.clone();
    renamed[0]["manager"] = json!("for-a-moment");
    for entries in [renamed, aged] {
        cluster.patch_as("test", object, json!({"metadata": {"managedFields": entries}}));
    }
}

pub fn from_config_map(cluster: &Cluster, spec: Value) -> Value {
    with(spec, json!({"manifests": [{"configMap": {"namespace": cluster.namespace, "name": "manifests"}}]}))
}

pub fn store_manifests(cluster: &Cluster, text: impl ToString) -> Value {
    cluster.apply_as("test", &object("v1", "ConfigMap", "manifests", json!({"data": {"all.yaml": text.to_string()}})))
}

/// As people do by hand, which leaves that manager's fields with no owner.
pub fn remove_entry(cluster: &Cluster, object: &Value, manager: &str) {
    let mut rest = entries(&cluster.get(object)).as_array().cloned().unwrap_or_default();
    rest.retain(|entry| entry["manager"] != manager);
    cluster.patch_as("test", object, json!({"metadata": {"managedFields": rest}}));
}

/// A Deployment whose one container has these fields too.
pub fn app_with(name: &str, fields: Value) -> Value {
    with_pod(deployment(name), json!({"containers": [with(container("app"), fields)]}))
}

pub fn pod(workload: &Value) -> &Value {
    &workload["spec"]["template"]["spec"]
}

/// Writes `next.json`.
pub fn will_apply(cluster: &Cluster, manifests: &[Value]) {
    cluster.write_file("next.json", json!(manifests).to_string());
}
