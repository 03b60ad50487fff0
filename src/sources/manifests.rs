//! Reads manifests as `kubectl apply` would. An error names a file, a line and perhaps a field, but quotes no value.

use std::{collections::BTreeSet, path::Path};

use serde_json::Value;

use super::{
    Files, InputError,
    compose::{AliasBudget, RepeatedKeys},
    documents::parts,
    node::{line_of, objects},
    source::{Source, decode, name_of},
};
use crate::{
    api::InvalidSpec,
    common::text,
    object::GroupKind,
    probe::{Manifest, Manifests},
};

const LIMIT_MIB: u64 = 64;
/// What aliases may add to the ConfigMaps of one migration. The operator holds the result for as long as that runs.
const STORED_ALIASES_MIB: usize = 8;
const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// One key of a ConfigMap.
#[derive(Hash)]
pub struct ManifestFile {
    pub name: String,
    pub bytes: Vec<u8>,
    pub default_namespace: String,
}

pub fn read_manifests(files: Files<'_>, default_namespace: &str) -> Result<Manifests, InputError> {
    let listed = files.list()?;
    let found_in_folders = listed.iter().filter(|file| !files.paths.contains(file));
    for folder in found_in_folders.filter_map(|file| file.parent()).collect::<BTreeSet<_>>() {
        refuse_kustomization(folder)?;
    }
    let mut manifests = Manifests::default();
    let mut budget = AliasBudget::new(LIMIT_MIB as usize);
    for file in listed {
        add_all(&mut manifests, &Source::read(&file, LIMIT_MIB)?, default_namespace, &mut budget)?;
    }
    unless_empty(manifests, files.names())
}

pub fn parse_manifests(files: Vec<ManifestFile>) -> Result<Manifests, InputError> {
    let mut manifests = Manifests::default();
    let mut budget = AliasBudget::new(STORED_ALIASES_MIB);
    for ManifestFile { name, bytes, default_namespace } in &files {
        let source = Source { text: decode(name, bytes)?, name: name.clone() };
        add_all(&mut manifests, &source, default_namespace, &mut budget)?;
    }
    unless_empty(manifests, files.into_iter().map(|file| file.name))
}

/// Such a folder's files are not what is applied. A file of that name can also be a manifest, of Flux's Kustomization.
fn refuse_kustomization(folder: &Path) -> Result<(), InputError> {
    for file in KUSTOMIZATIONS.iter().map(|name| folder.join(name)).filter(|file| file.is_file()) {
        let source = Source::read(&file, LIMIT_MIB)?;
        let mut manifests = Manifests::default();
        let added = add_all(&mut manifests, &source, "", &mut AliasBudget::new(LIMIT_MIB as usize));
        if added.is_err() || manifests.is_empty() {
            let pipe = format!("kustomize build {} | ssa-migrator ... --manifests -", text::quoted(&name_of(folder)));
            return Err(InputError::new(
                &source.name,
                None,
                format!("this folder is input for kustomize; use `{pipe}`"),
            ));
        }
    }
    Ok(())
}

fn unless_empty(manifests: Manifests, names: impl Iterator<Item = String>) -> Result<Manifests, InputError> {
    if manifests.is_empty() {
        Err(InputError::new(&text::some_of(names, 5), None, "no manifest found; did the command that made it fail?"))
    } else {
        Ok(manifests)
    }
}

fn add_all(
    manifests: &mut Manifests,
    source: &Source,
    default_namespace: &str,
    budget: &mut AliasBudget,
) -> Result<(), InputError> {
    for part in parts(source) {
        for document in part.nodes(RepeatedKeys::LastCounts, budget)? {
            for (node, object) in objects(&document) {
                let added = add(manifests, object, part.place(node.line), default_namespace);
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
    let api_version = text("apiVersion", &object["apiVersion"])?;
    let kind = text("kind", &object["kind"])?;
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
