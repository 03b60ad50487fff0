//! The manifests as they were read, by object, and what an apply of each sends.

use std::{collections::BTreeSet, sync::Arc};

use serde_json::Value;

use crate::{
    object::{ByName, GroupKind, Metadata, ObjectKey, Places},
    ssa::{KindModel, Refusal, SERVERS_METADATA},
    tools::{Applier, Live, Marks, Request, ToolChoice, helm::Release},
};

/// An object has several only by mistake.
#[derive(Clone, Default)]
pub struct Manifests(ByName<Vec<Arc<Manifest>>>);

#[derive(Clone, PartialEq)]
pub struct Manifest {
    pub api_version: String,
    /// Its file and line.
    pub place: String,
    pub marks: Marks,
    /// The Helm release that it is part of, if that is known.
    pub release: Option<Arc<Release>>,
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
        Some(Self {
            api_version: api_version.into(),
            place,
            marks: Marks::of(&object),
            release: None,
            json: json.into(),
        })
    }

    /// Without what names the object.
    pub fn values(&self) -> Value {
        serde_json::from_str(&self.json).unwrap_or_default()
    }

    /// Flux decrypts such a manifest before it applies it.
    pub fn is_encrypted(&self) -> bool {
        self.json.contains(r#""sops":{"#) && self.json.contains("ENC[")
    }

    /// `is_applier` tells whether a manager is the one that applies it.
    pub fn applier(&self, choice: ToolChoice, is_applier: impl Fn(&str) -> bool) -> Applier {
        choice.applier(self.release.as_ref(), is_applier)
    }

    fn says_the_same_as(&self, other: &Self) -> bool {
        self.api_version == other.api_version && self.json == other.json && self.release == other.release
    }
}

impl Manifests {
    /// Fails with the place of a different manifest for the same object. Both are then kept, so that neither counts.
    pub fn add(&mut self, kind: GroupKind, namespace: &str, name: &str, manifest: Arc<Manifest>) -> Result<(), String> {
        let known = self.0.entry(kind, namespace, name);
        if known.iter().any(|known| known.says_the_same_as(&manifest)) {
            return Ok(());
        }
        let other = known.first().map(|other| other.place.clone());
        known.reserve_exact(1);
        known.push(manifest);
        other.map_or(Ok(()), Err)
    }

    pub fn add_all(&mut self, other: &Self) {
        for (kind, namespace, name, manifests) in other.0.iter() {
            for manifest in manifests {
                self.add(kind.clone(), namespace, name, manifest.clone()).ok();
            }
        }
    }

    /// Puts `next` in the place of the manifests of the same objects, and leaves each in its release.
    pub fn replace_with(&mut self, next: &Self) {
        for (kind, namespace, name, manifests) in next.0.iter() {
            let known = self.0.entry(kind.clone(), namespace, name);
            let release = known.first().and_then(|known| known.release.clone());
            known.clone_from(manifests);
            for manifest in known.iter_mut().filter(|_| release.is_some()) {
                Arc::make_mut(manifest).release = release.clone();
            }
        }
    }

    pub fn in_release(mut self, release: &Arc<Release>) -> Self {
        for manifest in self.0.values_mut().flatten() {
            Arc::make_mut(manifest).release = Some(release.clone());
        }
        self
    }

    pub fn has_kind(&self, kind: &GroupKind) -> bool {
        self.0.has_kind(kind)
    }

    pub fn places(&self) -> Places {
        self.0.places()
    }

    /// The objects whose manifests have come, gone or changed.
    pub fn differences(&self, other: &Self) -> BTreeSet<(GroupKind, ObjectKey)> {
        self.0.differences(&other.0)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The kind, namespace and name of each object.
    pub fn iter(&self) -> impl Iterator<Item = (&GroupKind, &str, &str)> {
        self.0.iter().map(|(kind, namespace, name, _)| (kind, namespace, name))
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
        let request =
            first.applier(choice, &is_applier).request(kind, (api_version, first.values()), live, &is_applier);
        request.map(Some).map_err(|refusal| BadManifest::Refused(first.place.clone(), refusal))
    }

    pub fn of(&self, kind: &KindModel, object: &Metadata) -> Vec<&Manifest> {
        self.named(&GroupKind::of(kind), &object.namespace, &object.name)
    }

    /// There can be several for an object with no namespace, since an apply ignores the namespace in its manifest.
    pub fn named(&self, kind: &GroupKind, namespace: &str, name: &str) -> Vec<&Manifest> {
        self.0.get(kind, namespace, name).into_iter().flatten().map(Arc::as_ref).collect()
    }

    pub fn first(&self, kind: &GroupKind, key: &ObjectKey) -> Option<&Manifest> {
        self.named(kind, key.namespace().unwrap_or_default(), key.name()).first().copied()
    }
}
