//! One record: gzipped JSON, in which alike field sets and entries stand once.

use std::{
    collections::{BTreeMap, HashMap},
    hash::Hash,
    io::{Read, Write},
};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    api::Operation,
    object::{GroupKind, ObjectKey},
    rewrite::{Change, Entries, FieldsType, RawJson, WireEntry},
};

pub const VERSION: u32 = 1;
/// Twice the most that we put in a record, so that a crafted one can't exhaust memory.
const LARGEST_UNPACKED: usize = 16 << 20;
/// A ConfigMap holds 1 MiB.
const LARGEST_PACKED: usize = 1_000_000;
/// Far more than a server keeps; it bounds what one step can unfold to.
const MOST_ENTRIES: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
pub struct StepId(pub u64);

/// A write that is about to be made.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub id: StepId,
    pub kind: GroupKind,
    pub key: ObjectKey,
    pub uid: String,
    /// Before the write. It puts an object's steps in order.
    pub resource_version: String,
    pub before: Vec<WireEntry>,
    pub after: Vec<WireEntry>,
}

/// What a record says about steps in any record, and about other records.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Marks {
    /// Steps that were carried out.
    pub written: Vec<StepId>,
    /// Steps with nothing left to undo: reverted, never carried out, or on an object that is gone.
    pub closed: Vec<StepId>,
    /// Migrated objects whose steps were closed because they are gone.
    pub retired: Vec<Retired>,
    /// Records that this one stands in for.
    pub replaces: Vec<String>,
    /// How many steps the journal had been given when this was stored. With fewer in it now, records were deleted.
    #[serde(skip_serializing_if = "is_zero")]
    pub recorded: u64,
    /// How many closed steps a compaction left out of the records that this one replaces.
    #[serde(skip_serializing_if = "is_zero")]
    pub dropped: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Retired {
    pub kind: GroupKind,
    pub objects: u32,
}

/// Every index in it is in range.
#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    version: u32,
    pub kinds: Vec<GroupKind>,
    field_sets: Vec<RawJson>,
    entries: Vec<PackedEntry>,
    pub steps: Vec<PackedStep>,
    pub marks: Marks,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct PackedEntry {
    manager: String,
    operation: Operation,
    api_version: String,
    subresource: String,
    time: Option<Timestamp>,
    field_set: usize,
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PackedStep {
    pub id: StepId,
    pub kind: usize,
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub resource_version: String,
    before: Vec<usize>,
    after: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum RecordError {
    #[error("has format version {0}; use a newer ssa-migrator")]
    Newer(u32),
    #[error("is damaged or truncated; restore it from a backup, or delete it to give up the objects in it")]
    Damaged,
}

/// Gives each distinct value a position.
struct Table<T>(Vec<T>, HashMap<T, usize>);

impl<T: Clone + Eq + Hash> Table<T> {
    fn new() -> Self {
        Self(Vec::new(), HashMap::new())
    }

    fn position(&mut self, value: T) -> usize {
        *self.1.entry(value).or_insert_with_key(|value| {
            self.0.push(value.clone());
            self.0.len() - 1
        })
    }
}

impl Step {
    /// `None` if an entry can't be read.
    pub fn change(&self) -> Option<Change> {
        Some(Change { before: Entries::parse(&self.before).ok()?, after: Entries::parse(&self.after).ok()? })
    }
}

impl Marks {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn retire(&mut self, counts: BTreeMap<GroupKind, u32>) {
        self.retired.extend(counts.into_iter().map(|(kind, objects)| Retired { kind, objects }));
    }
}

impl Record {
    pub fn new<'a>(steps: impl IntoIterator<Item = &'a Step>, marks: Marks) -> Self {
        let (mut kinds, mut field_sets, mut entries) = (Table::new(), Table::new(), Table::new());
        let mut pack = |entry: &WireEntry| {
            let WireEntry { manager, operation, api_version, time, fields_v1, subresource, .. } = entry.clone();
            let field_set = field_sets.position(fields_v1.unwrap_or_else(|| RawJson::of(&())));
            entries.position(PackedEntry { manager, operation, api_version, subresource, time, field_set })
        };
        let steps = steps.into_iter().map(|step| PackedStep {
            id: step.id,
            kind: kinds.position(step.kind.clone()),
            namespace: step.key.namespace().unwrap_or_default().into(),
            name: step.key.name().into(),
            uid: step.uid.clone(),
            resource_version: step.resource_version.clone(),
            before: step.before.iter().map(&mut pack).collect(),
            after: step.after.iter().map(&mut pack).collect(),
        });
        let steps = steps.collect();
        Self { version: VERSION, kinds: kinds.0, field_sets: field_sets.0, entries: entries.0, steps, marks }
    }

    /// `None` if it is too large for one record.
    pub fn encode(&self) -> Option<Vec<u8>> {
        let json = serde_json::to_vec(self).ok().filter(|json| json.len() <= LARGEST_UNPACKED / 2)?;
        let mut packer = GzEncoder::new(Vec::new(), Compression::default());
        packer.write_all(&json).ok()?;
        packer.finish().ok().filter(|packed| packed.len() <= LARGEST_PACKED)
    }

    pub fn decode(packed: &[u8]) -> Result<Self, RecordError> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let mut json = Vec::new();
        let unpacked = GzDecoder::new(packed).take(LARGEST_UNPACKED as u64).read_to_end(&mut json);
        unpacked.ok().filter(|size| *size < LARGEST_UNPACKED).ok_or(RecordError::Damaged)?;
        match serde_json::from_slice(&json) {
            Ok(Versioned { version }) if version > VERSION => Err(RecordError::Newer(version)),
            _ => serde_json::from_slice(&json).ok().filter(Self::is_sound).ok_or(RecordError::Damaged),
        }
    }

    pub fn unpack(&self, step: &PackedStep) -> Step {
        let entry = |position: &usize| {
            let PackedEntry { manager, operation, api_version, subresource, time, field_set } =
                self.entries[*position].clone();
            let (fields_type, fields_v1) = (FieldsType::FieldsV1, Some(self.field_sets[field_set].clone()));
            WireEntry { manager, operation, api_version, time, fields_type, fields_v1, subresource, flaw: None }
        };
        Step {
            id: step.id,
            kind: self.kinds[step.kind].clone(),
            key: ObjectKey::new(&step.namespace, &step.name),
            uid: step.uid.clone(),
            resource_version: step.resource_version.clone(),
            before: step.before.iter().map(entry).collect(),
            after: step.after.iter().map(entry).collect(),
        }
    }

    fn is_sound(&self) -> bool {
        let is_list = |list: &Vec<usize>| {
            (1..=MOST_ENTRIES).contains(&list.len()) && list.iter().all(|position| *position < self.entries.len())
        };
        let is_entry = |entry: &PackedEntry| {
            let names = entry.manager.len() + entry.api_version.len() + entry.subresource.len();
            entry.field_set < self.field_sets.len() && names < 1024
        };
        let is_step = |step: &PackedStep| step.kind < self.kinds.len() && is_list(&step.before) && is_list(&step.after);
        self.version == VERSION && self.entries.iter().all(is_entry) && self.steps.iter().all(is_step)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn packed(json: &[u8]) -> Vec<u8> {
        let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
        packer.write_all(json).unwrap();
        packer.finish().unwrap()
    }

    const SAMPLE: &str = include_str!("../../tests/data/journal-v1.json");

    #[test]
    fn the_version_1_sample_is_read_whole() {
        let record = Record::decode(&packed(SAMPLE.as_bytes())).unwrap();
        let steps: Vec<_> = record.steps.iter().map(|step| record.unpack(step)).collect();
        assert_eq!(steps[0].key.to_string(), "shop/web");
        assert_eq!(
            steps[0].change().unwrap().before.iter().map(ToString::to_string).collect::<Vec<_>>(),
            ["app (Apply)", "old (Update)"]
        );
        let again = Record::decode(&Record::new(&steps, record.marks.clone()).encode().unwrap()).unwrap();
        assert_eq!(again.steps.iter().map(|step| again.unpack(step)).collect::<Vec<_>>(), steps);
        assert_eq!(serde_json::json!(record), serde_json::from_str::<serde_json::Value>(SAMPLE).unwrap());
    }

    #[test]
    fn the_sample_with_totals_is_read_whole() {
        let sample = include_str!("../../tests/data/journal-v1-totals.json");
        let record = Record::decode(&packed(sample.as_bytes())).unwrap();
        assert_eq!((record.marks.recorded, record.marks.dropped), (7, 4));
        assert_eq!(serde_json::json!(record), serde_json::from_str::<serde_json::Value>(sample).unwrap());
    }

    #[test]
    fn damage_of_any_kind_is_an_error() {
        let whole = packed(SAMPLE.as_bytes());
        for length in 0..whole.len() {
            assert_eq!(Record::decode(&whole[..length]).err(), Some(RecordError::Damaged));
        }
        let out_of_range = SAMPLE.replace("\"fieldSet\": 2", "\"fieldSet\": 3");
        let bomb = SAMPLE.to_owned() + &" ".repeat(LARGEST_UNPACKED);
        for json in [&out_of_range, &bomb] {
            assert_eq!(Record::decode(&packed(json.as_bytes())).err(), Some(RecordError::Damaged));
        }
        assert_eq!(Record::decode(&packed(br#"{"version":2}"#)).err(), Some(RecordError::Newer(2)));
    }
}
