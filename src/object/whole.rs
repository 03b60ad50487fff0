//! An object as the server sent it, and how two states of one differ.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::Metadata;
use crate::ssa::{self, KindModel, Path};

#[derive(Deserialize)]
pub struct Envelope {
    pub metadata: Metadata,
}

/// An object's metadata, and its whole JSON if that was asked for.
#[derive(Clone)]
pub struct Object {
    pub metadata: Metadata,
    json: Option<Bytes>,
}

impl From<Metadata> for Object {
    fn from(metadata: Metadata) -> Self {
        Self { metadata, json: None }
    }
}

/// No entry that we can read has a longer path.
const DEEPEST_PATH: usize = 128;

type Fields<'a> = BTreeMap<String, &'a RawValue>;

impl Object {
    pub fn parse(json: Bytes, whole: bool) -> serde_json::Result<Self> {
        let Envelope { metadata } = serde_json::from_slice(&json)?;
        Ok(Self { metadata, json: whole.then_some(json) })
    }

    /// A list leaves the apiVersion and kind out of a built-in object. Where it has them, they are now there twice.
    pub fn from_list(item: &RawValue, api_version: &str, kind: &str) -> serde_json::Result<Self> {
        let api_version = Value::from(api_version);
        let kind = Value::from(kind);
        let fields = item.get().get(1..).unwrap_or_default();
        Self::parse(format!(r#"{{"apiVersion":{api_version},"kind":{kind},{fields}"#).into(), true)
    }

    /// The size of its JSON, if we have that. A built-in kind takes less in storage, a custom one as much.
    pub fn size(&self) -> Option<usize> {
        self.json.as_ref().map(Bytes::len)
    }

    pub fn values(&self) -> Value {
        let read = |(name, json)| (name, value_of(json, 0));
        let (body, metadata) = self.parts();
        let mut values: Value = body.into_iter().map(read).collect();
        values["metadata"] = metadata.into_iter().map(read).collect();
        values
    }

    /// Then `values` has some of it as text, and must not be stored or written back.
    pub fn is_too_deep(&self) -> bool {
        let json = self.json.as_deref().unwrap_or_default();
        // Most objects have too few brackets to be that deep, and counting those is much faster than parsing.
        let opened = json.windows(2).filter(|pair| matches!(pair[0], b'{' | b'[') && pair[1] != b'}').count();
        opened >= DEEPEST_PATH - 1 && serde_json::from_slice::<Value>(json).is_err()
    }

    /// Whether it has nothing but its identity and what the server sets, and so nothing that could have an owner.
    pub fn is_empty(&self, kind: &KindModel) -> bool {
        let (mut body, metadata) = self.parts();
        body.retain(|name, json| match name.as_str() {
            "apiVersion" | "kind" => false,
            "status" if kind.has_status => false,
            "spec" if kind.is_namespace() => false,
            _ => !["{}", "null"].contains(&json.get()),
        });
        let has_metadata =
            ["annotations", "finalizers", "ownerReferences"].iter().any(|name| metadata.contains_key(*name));
        body.is_empty() && !has_metadata && !self.metadata.has_own_labels(kind)
    }

    /// Where two states of an object, at the kind's current version, differ in anything but ownership.
    pub fn changed_paths(&self, other: &Object, kind: &KindModel) -> Vec<Path> {
        let same = |a: &Fields<'_>, b: &Fields<'_>| {
            a.iter().map(|(name, json)| (name, json.get())).eq(b.iter().map(|(name, json)| (name, json.get())))
        };
        let (own_body, own_metadata) = self.parts();
        let (other_body, other_metadata) = other.parts();
        if same(&own_body, &other_body) && same(&own_metadata, &other_metadata) {
            return Vec::new();
        }
        let changes = ssa::changes(kind.schema_or_guess(&kind.api_version), &self.values(), &other.values());
        let mut changed: Vec<_> = changes.into_iter().map(|change| change.path).collect();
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

/// What lies too deep to parse is kept as its JSON text, so that it still counts as a value and can be compared.
fn value_of(json: &RawValue, depth: usize) -> Value {
    let text = json.get();
    let in_parts = || {
        if let Ok(fields) = serde_json::from_str::<Fields<'_>>(text) {
            return Some(fields.into_iter().map(|(name, field)| (name, value_of(field, depth + 1))).collect());
        }
        let items: Vec<&RawValue> = serde_json::from_str(text).ok()?;
        Some(items.into_iter().map(|item| value_of(item, depth + 1)).collect())
    };
    let parsed = serde_json::from_str(text).ok();
    parsed.or_else(|| (depth < DEEPEST_PATH).then(in_parts)?).unwrap_or_else(|| text.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_too_deep_to_parse_hides_neither_its_neighbours_nor_a_change() {
        let object = |innermost: u8| {
            let deep = format!("{}{innermost}{}", "[".repeat(500), "]".repeat(500));
            Object::parse(format!(r#"{{"metadata":{{}},"spec":{{"a":1,"deep":{deep}}}}}"#).into(), true).unwrap()
        };
        assert!(object(1).is_too_deep());
        assert_eq!(object(1).values()["spec"]["a"], 1);
        assert!(
            object(1).changed_paths(&object(2), &KindModel::by_name("", "Thing", "v1"))[0]
                .starts_with(&Path::of_fields(&["spec", "deep"]))
        );
    }
}
