//! Reads manifests as `kubectl apply` would. An error names a file, a line and perhaps a field, but quotes no value.

use std::path::PathBuf;

use serde_json::Value;
use serde_saphyr::Spanned;

use super::{
    InputError,
    documents::{Dialect, parts},
    node::{Node, line_of, objects},
    source::{Source, decode, name_of, sources},
};
use crate::{api::InvalidSpec, apply::Manifest, object::GroupKind, plan::Manifests, text};

const LIMIT_MIB: u64 = 64;

/// One key of a ConfigMap.
#[derive(Hash)]
pub struct ManifestFile {
    pub name: String,
    pub bytes: Vec<u8>,
    pub default_namespace: String,
}

pub fn read_manifests(paths: &[PathBuf], default_namespace: &str) -> Result<Manifests, InputError> {
    let mut manifests = Manifests::default();
    for source in sources(paths, LIMIT_MIB)? {
        add_all(&mut manifests, &source?, default_namespace)?;
    }
    unless_empty(manifests, paths.iter().map(|path| name_of(path)))
}

pub fn parse_manifests(files: Vec<ManifestFile>) -> Result<Manifests, InputError> {
    let mut manifests = Manifests::default();
    for ManifestFile { name, bytes, default_namespace } in &files {
        add_all(&mut manifests, &Source { text: decode(name, bytes)?, name: name.clone() }, default_namespace)?;
    }
    unless_empty(manifests, files.into_iter().map(|file| file.name))
}

fn unless_empty(manifests: Manifests, names: impl Iterator<Item = String>) -> Result<Manifests, InputError> {
    match manifests.is_empty() {
        true => Err(InputError::new(
            &text::some_of(names, 5),
            None,
            "no manifest found; did the command that made it fail?",
        )),
        false => Ok(manifests),
    }
}

fn add_all(manifests: &mut Manifests, source: &Source, default_namespace: &str) -> Result<(), InputError> {
    for part in parts(source) {
        for document in part.documents::<Spanned<Node>>(Dialect::Kubectl)? {
            for (node, object) in objects(&document) {
                let added = add(manifests, object, part.place(node.referenced.line()), default_namespace);
                added.map_err(|error| part.error(Some(line_of(node, &error.field)), error))?;
            }
        }
    }
    Ok(())
}

fn add(manifests: &mut Manifests, object: Value, place: String, default_namespace: &str) -> Result<(), InvalidSpec> {
    let text = |field: &str, value: &Value| match value {
        Value::String(text) if !text.is_empty() => Ok(text.clone()),
        Value::Null | Value::String(_) => Err(InvalidSpec::new(field, "is required in a manifest")),
        _ => Err(InvalidSpec::new(field, "must be a string; put it in quotes")),
    };
    if !object.is_object() {
        return Err(InvalidSpec::new("document", "must be a Kubernetes object, with apiVersion and kind"));
    }
    let (api_version, kind) = (text("apiVersion", &object["apiVersion"])?, text("kind", &object["kind"])?);
    if GroupKind::group_of(&api_version) == "kustomize.config.k8s.io" {
        return Err(InvalidSpec::new("kind", "this is input for kustomize; give the output of `kustomize build`"));
    }
    let metadata = &object["metadata"];
    // Such an object, often a hook's Job, is made anew each time. It is never applied to a live one.
    if metadata["name"].is_null() && metadata["generateName"].is_string() {
        return Ok(());
    }
    let name = text("metadata.name", &metadata["name"])?;
    let names_none = metadata["namespace"].is_null() || metadata["namespace"] == "";
    let namespace =
        if names_none { default_namespace.into() } else { text("metadata.namespace", &metadata["namespace"])? };
    let kind = GroupKind { group: present_group(&api_version, &kind).into(), kind };
    let manifest = Manifest::new(&api_version, place, object);
    let manifest = manifest.ok_or_else(|| InvalidSpec::new("document", "is nested more than 127 levels deep"))?;
    manifests.add(kind, &namespace, &name, manifest).map_err(|other| {
        InvalidSpec::new("metadata.name", format!("the same object has a different manifest at {other}; remove one"))
    })
}

/// The kinds of the removed group `extensions` have moved to others.
fn present_group<'a>(api_version: &'a str, kind: &str) -> &'a str {
    match (GroupKind::group_of(api_version), kind) {
        ("extensions", "DaemonSet" | "Deployment" | "ReplicaSet") => "apps",
        ("extensions", "Ingress" | "NetworkPolicy") => "networking.k8s.io",
        (group, _) => group,
    }
}
