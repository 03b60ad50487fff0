//! The little that we read of an object.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    hash::{DefaultHasher, Hash, Hasher},
    num::NonZeroU64,
    sync::Arc,
};

use bytes::Bytes;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::{ApiError, Call, Cluster, Resource, client::unreadable_answer};
use crate::{
    fieldset::{Element, Path},
    rewrite::{WireEntry, read_entries},
    text::printable,
};

/// Annotations, which can be large and can hold a Secret's data, are skipped while reading.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
    pub labels: BTreeMap<String, String>,
    pub annotations: OwnAnnotations,
    #[serde(deserialize_with = "read_entries")]
    pub managed_fields: Vec<WireEntry>,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct OwnAnnotations {
    #[serde(rename = "ssa-migrator.io/skip")]
    pub skip: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Envelope {
    pub metadata: Metadata,
}

/// An object's metadata, and its whole JSON if that was asked for.
#[derive(Clone)]
pub struct Object {
    pub metadata: Metadata,
    json: Option<Bytes>,
}

/// An object's namespace and name, in one allocation that clones share.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectKey(Arc<str>);

/// A UID's hash, for sets with an item for every object. Never stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Uid(u64);

impl Uid {
    pub fn of(uid: &str) -> Self {
        let mut hasher = DefaultHasher::new();
        uid.hash(&mut hasher);
        Self(hasher.finish())
    }
}

impl ObjectKey {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self(format!("{namespace}/{name}").into())
    }

    pub fn namespace(&self) -> Option<&str> {
        self.0.split_once('/').map(|(namespace, _)| namespace).filter(|namespace| !namespace.is_empty())
    }

    pub fn name(&self) -> &str {
        self.0.split_once('/').map_or("", |(_, name)| name)
    }
}

impl fmt::Display for ObjectKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(self.0.strip_prefix('/').unwrap_or(&self.0)))
    }
}

impl Metadata {
    pub fn key(&self) -> ObjectKey {
        ObjectKey::new(&self.namespace, &self.name)
    }

    pub fn is_skipped(&self) -> bool {
        self.annotations.skip.as_deref() == Some("true")
    }

    /// The resourceVersion as a number that grows with each write, on servers where it is one.
    pub fn revision(&self) -> Option<NonZeroU64> {
        self.resource_version.parse().ok()
    }
}

impl From<Metadata> for Object {
    fn from(metadata: Metadata) -> Self {
        Self { metadata, json: None }
    }
}

type Fields<'a> = BTreeMap<String, &'a RawValue>;

impl Object {
    pub(super) fn parse(json: Bytes, whole: bool) -> Result<Self, ApiError> {
        let Envelope { metadata } = serde_json::from_slice(&json).map_err(unreadable_answer)?;
        Ok(Self { metadata, json: whole.then_some(json) })
    }

    /// The size of its JSON, if we have that. A built-in kind takes less in storage, a custom one as much.
    pub fn size(&self) -> Option<usize> {
        self.json.as_ref().map(Bytes::len)
    }

    /// Its values. Any part that is nested too deeply to read is left out.
    pub fn values(&self) -> Value {
        let readable =
            |(name, json): (String, &RawValue)| Some((name, serde_json::from_str::<Value>(json.get()).ok()?));
        let (body, metadata) = self.parts();
        let mut values: Value = body.into_iter().filter_map(readable).collect();
        values["metadata"] = metadata.into_iter().filter_map(readable).collect();
        values
    }

    /// Where two states of an object differ in anything but ownership.
    pub fn changed_paths(&self, other: &Object) -> Vec<Path> {
        let same = |a: &Fields<'_>, b: &Fields<'_>| {
            a.iter().map(|(name, json)| (name, json.get())).eq(b.iter().map(|(name, json)| (name, json.get())))
        };
        let (own, others) = (self.parts(), other.parts());
        let mut changed = Vec::new();
        if !same(&own.0, &others.0) || !same(&own.1, &others.1) {
            differences(&self.values(), &other.values(), &Path::default(), &mut changed);
        }
        // The generation only follows another change, which is the one to name.
        if changed.len() > 1 {
            changed.retain(|path| *path != Path::of_fields(&["metadata", "generation"]));
        }
        changed
    }

    /// The top-level fields and those of the metadata, less the two that our write changes.
    fn parts(&self) -> (Fields<'_>, Fields<'_>) {
        let fields = |json| serde_json::from_slice::<Fields<'_>>(json).unwrap_or_default();
        let mut body = fields(self.json.as_deref().unwrap_or_default());
        let mut metadata = body.remove("metadata").map(|json| fields(json.get().as_bytes())).unwrap_or_default();
        metadata.retain(|name, _| name != "managedFields" && name != "resourceVersion");
        (body, metadata)
    }
}

fn differences(a: &Value, b: &Value, path: &Path, found: &mut Vec<Path>) {
    match (a, b) {
        _ if a == b => {}
        (Value::Object(_), Value::Object(_) | Value::Null) | (Value::Null, Value::Object(_)) => {
            let names: BTreeSet<_> =
                [a, b].into_iter().filter_map(Value::as_object).flat_map(|map| map.keys()).collect();
            names.into_iter().for_each(|name| differences(&a[name], &b[name], &path.join(Element::field(name)), found));
        }
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => (a.iter().zip(b).enumerate())
            .for_each(|(at, (a, b))| differences(a, b, &path.join(Element::Index(at)), found)),
        _ => found.push(path.clone()),
    }
}

impl Cluster {
    pub async fn read(&self, resource: &Resource, key: &ObjectKey, whole: bool) -> Result<Object, ApiError> {
        self.read_since(resource, key, whole, None).await
    }

    /// With a revision, any state from then on will do, which the server gives from its cache without asking etcd.
    pub async fn read_since(
        &self,
        resource: &Resource,
        key: &ObjectKey,
        whole: bool,
        revision: Option<NonZeroU64>,
    ) -> Result<Object, ApiError> {
        let collection = resource.collection_of(key);
        let mut call = Call::get(&collection, key.name());
        if let Some(revision) = revision {
            call = call.query("resourceVersion", &revision.to_string());
        }
        Object::parse(self.send(if whole { call } else { call.metadata_only() }).await?, whole)
    }
}
