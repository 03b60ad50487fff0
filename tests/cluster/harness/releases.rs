//! Helm releases: real ones, and records written by hand.

use std::io::Write;

use base64::{Engine, engine::general_purpose::STANDARD};
use flate2::{Compression, write::GzEncoder};

use super::*;

pub fn in_namespace(namespace: &str, object: Value) -> Value {
    with(object, json!({"metadata": {"namespace": namespace}}))
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
    packer.write_all(bytes).unwrap();
    packer.finish().unwrap()
}

pub fn base64(bytes: impl AsRef<[u8]>) -> String {
    STANDARD.encode(bytes)
}

pub fn documents(manifests: &[&Value]) -> String {
    manifests.iter().map(|one| format!("---\n{}", serde_saphyr::to_string(one).unwrap())).collect()
}

/// A migration of hand edits to Helm, with no targets.
pub fn of_releases(namespace: &str, name: &str) -> Value {
    json!({
        "manifests": [{"helmRelease": {"namespace": namespace, "name": name}}],
        "legacyManagers": [{"name": "kubectl-edit"}],
        "targetManager": "helm",
    })
}

/// The Secret of a deployed revision. `release` is its JSON.
pub fn record(namespace: &str, name: &str, revision: usize, release: &[u8]) -> Value {
    let labels = json!({"owner": "helm", "name": name, "status": "deployed", "version": revision.to_string()});
    let body = json!({
        "metadata": {"namespace": namespace, "labels": labels},
        "type": "helm.sh/release.v1",
        "data": {"release": base64(base64(gzip(release)))},
    });
    object("v1", "Secret", &format!("sh.helm.release.v1.{name}.v{revision}"), body)
}

impl Cluster {
    /// Writes the chart `./NAME`, whose templates are these manifests.
    pub fn write_chart(&self, name: &str, manifests: &[&Value]) {
        self.write_file(&format!("{name}/Chart.yaml"), format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\n"));
        self.write_file(&format!("{name}/templates/all.yaml"), documents(manifests));
    }

    /// A release of Helm 3 with one ConfigMap, which is returned. An edit makes its server-side upgrade conflict.
    pub fn edited_release(&self, namespace: &str, name: &str) -> Value {
        self.write_chart(name, &[&config_map(name, &["a"])]);
        self.helm(3, &format!("install {name} ./{name} -n {namespace}")).ok();
        let live = in_namespace(namespace, config_map(name, &[]));
        self.patch_as("kubectl-edit", &live, json!({"data": {"a": "edited"}}))
    }

    /// The JSON of an audit of this test's namespace.
    pub fn audit_releases(&self, arguments: &str) -> Value {
        self.cli(&format!("audit -o json -n {} --helm-release {arguments}", self.namespace)).exits(0).json()
    }

    /// Declares it with no `spec.namespaces`.
    pub fn declare_unscoped(&self, spec: &Value) -> Migration<'_> {
        self.create_as("test", &manifest("m", spec));
        self.migration("m")
    }
}

/// Such as "web 2 ssa Ready".
pub fn verdicts(audit: &Value) -> Vec<String> {
    let line = |one: &Value| {
        format!("{} {} {} {}", one["name"], one["revision"], one["method"], one["verdict"]).replace('"', "")
    };
    audit["releases"].as_array().unwrap().iter().map(line).collect()
}
