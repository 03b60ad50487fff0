//! Reads the metadata out of `kubectl get -o yaml|json`, and out of the API's own lists.

use std::{collections::BTreeMap, fmt, marker::PhantomData};

use serde::{
    Deserialize, Deserializer,
    de::{
        self, MapAccess, SeqAccess, Visitor,
        value::{MapAccessDeserializer, SeqAccessDeserializer},
    },
};
use serde_json::{Value, value::RawValue};

use super::{
    Files, InputError,
    documents::parts,
    lists::{Contents, MaybeList, TypeMeta, flatten},
    source::Source,
};
use crate::{
    common::text,
    object::{GroupKind, Metadata},
    ssa::WireEntry,
    tools::Marks,
};

const LIMIT_MIB: u64 = 2048;

pub struct DumpedObject {
    pub api_version: String,
    pub kind: GroupKind,
    pub metadata: Metadata,
}

/// `Json` is how an entry is first read: as raw text from JSON, and as a value from YAML.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound = "Json: Deserialize<'de> + fmt::Display")]
struct Item<Json> {
    api_version: Option<String>,
    kind: Option<String>,
    metadata: Option<ItemMetadata<Json>>,
    items: Option<Vec<Item<Json>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound = "Json: Deserialize<'de> + fmt::Display")]
struct ItemMetadata<Json> {
    name: Option<String>,
    namespace: Option<String>,
    labels: Option<BTreeMap<String, Option<String>>>,
    annotations: Option<Marks>,
    managed_fields: Option<Vec<ItemEntry<Json>>>,
}

struct ItemEntry<Json>(WireEntry, PhantomData<Json>);

impl<'de, Json: Deserialize<'de> + fmt::Display> Deserialize<'de> for ItemEntry<Json> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Json::deserialize(deserializer).map(|json| Self(WireEntry::read(&json.to_string()), PhantomData))
    }
}

/// One object or list, or a bare array of them as `jq` leaves it.
struct Document<Json>(Vec<Item<Json>>);

impl<'de, Json: Deserialize<'de> + fmt::Display> Deserialize<'de> for Document<Json> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Document(Vec::new()))
    }
}

impl<'de, Json: Deserialize<'de> + fmt::Display> Visitor<'de> for Document<Json> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Kubernetes objects, as `kubectl get -o yaml` prints them")
    }

    /// The default would quote the text, which can be the whole file.
    fn visit_str<E: de::Error>(self, _: &str) -> Result<Self, E> {
        Err(E::invalid_type(de::Unexpected::Other("plain text"), &self))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self, A::Error> {
        Item::deserialize(MapAccessDeserializer::new(map)).map(|item| Self(vec![item]))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(items)).map(Self)
    }
}

/// By kind and name. Of an object that is there twice, the later copy counts.
pub fn read_dumps(files: Files<'_>) -> Result<Vec<DumpedObject>, InputError> {
    let mut objects = Vec::new();
    for file in files.list()? {
        read_dump(&Source::read(&file, LIMIT_MIB)?, &mut objects)?;
    }
    if !objects.is_empty() && objects.iter().all(|object| object.metadata.managed_fields.is_empty()) {
        let problem = "no object has managedFields; dump them with `kubectl get ... -o yaml --show-managed-fields`";
        return Err(InputError::new(&text::some_of(files.names(), 5), None, problem));
    }
    let unique: BTreeMap<_, _> =
        objects.into_iter().map(|object| ((object.kind.clone(), object.metadata.key()), object)).collect();
    Ok(unique.into_values().collect())
}

fn read_dump(source: &Source, objects: &mut Vec<DumpedObject>) -> Result<(), InputError> {
    if source.text.trim().is_empty() {
        return Err(InputError::new(&source.name, None, "is empty; did the command that made the dump fail?"));
    }
    for part in parts(source) {
        // If JSON is not what we expect, the YAML reader gives the better message.
        let collected = match part.json::<Document<Box<RawValue>>>() {
            Some(document) => collect(document.0, objects),
            None => {
                let documents = part.documents::<Document<Value>>()?;
                collect(documents.into_iter().flat_map(|document| document.0).collect(), objects)
            }
        };
        collected.map_err(|problem| part.error(None, problem))?;
    }
    Ok(())
}

impl<Json> MaybeList for Item<Json> {
    fn type_meta(&self) -> TypeMeta {
        TypeMeta { api_version: self.api_version.clone(), kind: self.kind.clone() }
    }

    fn contents(self) -> Contents<Self> {
        let is_named = self.metadata.as_ref().is_some_and(|metadata| metadata.name.is_some());
        let is_list = self.items.is_some() || self.kind.as_ref().is_some_and(|kind| kind.ends_with("List"));
        if is_list && !is_named { Contents::List(self.items.unwrap_or_default()) } else { Contents::Object(self) }
    }
}

fn collect<Json>(items: Vec<Item<Json>>, objects: &mut Vec<DumpedObject>) -> Result<(), String> {
    for (TypeMeta { api_version, kind }, item) in flatten(items) {
        let Some(mut metadata) = item.metadata.filter(|metadata| metadata.name.is_some()) else {
            return Err(
                "an object has no metadata.name; dump objects with `kubectl get -o yaml --show-managed-fields`".into(),
            );
        };
        let name = metadata.name.take().unwrap_or_default();
        let (Some(api_version), Some(kind)) = (api_version, kind) else {
            return Err(format!("neither the object {name:?} nor its list has an apiVersion and a kind"));
        };
        let metadata = Metadata {
            name,
            namespace: metadata.namespace.unwrap_or_default(),
            labels: metadata
                .labels
                .into_iter()
                .flatten()
                .map(|(key, value)| (key, value.unwrap_or_default()))
                .collect(),
            annotations: metadata.annotations.unwrap_or_default(),
            managed_fields: metadata.managed_fields.into_iter().flatten().map(|entry| entry.0).collect(),
            ..Default::default()
        };
        let kind = GroupKind { group: GroupKind::group_of(&api_version).into(), kind };
        objects.push(DumpedObject { api_version, kind, metadata });
    }
    Ok(())
}
