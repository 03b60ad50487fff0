//! The manifests as they were read, by object, and what an apply of each sends.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{
    object::{GroupKind, Metadata},
    ssa::{KindModel, Refusal, SERVERS_METADATA},
    tools::{Live, Marks, Request, ToolChoice},
};

/// By kind, name and namespace. Whether a kind has namespaces is not known when its manifests are read.
#[derive(Default)]
pub struct Manifests(BTreeMap<(GroupKind, String), BTreeMap<String, Manifest>>);

pub struct Manifest {
    pub api_version: String,
    /// Its file and line.
    pub place: String,
    pub marks: Marks,
    /// Without what names the object. As text it takes a tenth of the memory.
    json: Box<str>,
}

/// Each names a file and a line.
pub enum BadManifest {
    Refused(String, Refusal),
    Twice(String, String),
}

impl Manifest {
    /// `None` if it is nested too deeply to be read back.
    pub fn new(api_version: &str, place: String, mut object: Value) -> Option<Self> {
        let fields = object.as_object_mut()?;
        fields.retain(|name, _| name != "apiVersion" && name != "kind");
        let metadata = fields.get_mut("metadata")?.as_object_mut()?;
        metadata.retain(|name, _| name != "name" && name != "namespace" && !SERVERS_METADATA.contains(&name.as_str()));
        let json = object.to_string();
        serde_json::from_str::<Value>(&json).ok()?;
        Some(Self { api_version: api_version.into(), place, marks: Marks::of(&object), json: json.into() })
    }

    /// Without what names the object.
    pub fn values(&self) -> Value {
        serde_json::from_str(&self.json).unwrap_or_default()
    }

    /// Flux decrypts such a manifest before it applies it.
    pub fn is_encrypted(&self) -> bool {
        self.json.contains(r#""sops":{"#) && self.json.contains("ENC[")
    }

    fn says_the_same_as(&self, other: &Self) -> bool {
        self.api_version == other.api_version && self.json == other.json
    }
}

impl Manifests {
    /// Fails with the place of a different manifest for the same object.
    pub fn add(&mut self, kind: GroupKind, namespace: &str, name: &str, manifest: Manifest) -> Result<(), String> {
        let by_namespace = self.0.entry((kind, name.into())).or_default();
        match by_namespace.get(namespace) {
            Some(known) if known.says_the_same_as(&manifest) => {}
            Some(known) => return Err(known.place.clone()),
            None => drop(by_namespace.insert(namespace.into(), manifest)),
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each with its kind, namespace and name.
    pub fn iter(&self) -> impl Iterator<Item = (&GroupKind, &str, &str)> {
        self.0
            .iter()
            .flat_map(|((kind, name), all)| all.keys().map(move |namespace| (kind, namespace.as_str(), name.as_str())))
    }

    /// The object's manifest as the tool sends it, at its own version if that is served, and otherwise at the current
    /// one. `None` if it has none, or the kind has no schema. `is_applier` tells whether a manager is the one that
    /// applies it.
    pub fn request(
        &self,
        kind: &KindModel,
        (object, live): (&Metadata, &Live<'_>),
        choice: ToolChoice,
        is_applier: impl Fn(&str) -> bool,
    ) -> Result<Option<Request>, BadManifest> {
        let manifests = self.of(kind, object);
        let Some((first, others)) = manifests.split_first() else { return Ok(None) };
        if let Some(other) = others.iter().find(|other| !other.says_the_same_as(first)) {
            return Err(BadManifest::Twice(first.place.clone(), other.place.clone()));
        }
        let api_version = kind.readable_version(&first.api_version);
        if kind.schema(api_version).is_none() {
            return Ok(None);
        }
        let request = choice.applier(&is_applier).request(kind, (api_version, first.values()), live, &is_applier);
        request.map(Some).map_err(|refusal| BadManifest::Refused(first.place.clone(), refusal))
    }

    pub fn of(&self, kind: &KindModel, object: &Metadata) -> Vec<&Manifest> {
        self.named(&GroupKind::of(kind), &object.namespace, &object.name)
    }

    /// There can be several for an object with no namespace, since an apply ignores the namespace in its manifest.
    pub fn named(&self, kind: &GroupKind, namespace: &str, name: &str) -> Vec<&Manifest> {
        match self.0.get(&(kind.clone(), name.into())) {
            Some(all) if namespace.is_empty() => all.values().collect(),
            all => all.and_then(|all| all.get(namespace)).into_iter().collect(),
        }
    }
}
