//! One record: gzipped JSON, in which alike field sets and entries stand once.

use std::{
    collections::{BTreeMap, HashMap},
    hash::Hash,
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Intent, IntentId};
use crate::{
    common::packing::{self, LARGEST_PACKED},
    migration::ownership::Sighting,
    object::{GroupKind, ObjectKey},
    ssa::{FieldsType, Operation, RawJson, WireEntry},
};

pub const VERSION: u32 = 1;
/// Far more than a server keeps; it bounds what one intent can unfold to.
const MOST_ENTRIES: usize = 10_000;

/// What a record says about intents in any record, and about other records. The stored format calls them marks.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Markers {
    /// Intents that were carried out.
    pub written: Vec<IntentId>,
    /// Intents with nothing left to undo: reverted, never carried out, or on an object that is gone.
    pub closed: Vec<IntentId>,
    /// Intents after which the target has applied, and taken nothing unexpected.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub applied: Vec<IntentId>,
    /// Intents that were written with no backup, and whose values were saved later.
    #[serde(rename = "backedUp", skip_serializing_if = "Vec::is_empty")]
    pub backed_up: Vec<IntentId>,
    /// Migrated objects whose intents were closed because they are gone.
    pub retired: Vec<Retired>,
    /// Records that this one stands in for.
    pub replaces: Vec<String>,
    /// How many intents the journal had been given when this was stored. With fewer in it now, records were deleted.
    #[serde(skip_serializing_if = "is_zero")]
    pub recorded: u64,
    /// How many closed intents a compaction left out of the records that this one replaces.
    #[serde(skip_serializing_if = "is_zero")]
    pub dropped: u64,
    /// Which objects were scaled by hand when they were seen.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sightings: Vec<Sighted>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Sighted {
    pub uid: String,
    #[serde(flatten)]
    pub sighting: Sighting,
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
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    forecasts: Vec<RawJson>,
    #[serde(rename = "steps")]
    pub intents: Vec<PackedIntent>,
    #[serde(rename = "marks")]
    pub markers: Markers,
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
pub struct PackedIntent {
    pub id: IntentId,
    pub kind: usize,
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub resource_version: String,
    before: Vec<usize>,
    after: Vec<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    forecast: Option<usize>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    same_second: bool,
    #[serde(default, rename = "held", skip_serializing_if = "std::ops::Not::not")]
    pub is_hold: bool,
    #[serde(default, rename = "backedUp", skip_serializing_if = "std::ops::Not::not")]
    is_backed_up: bool,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum RecordError {
    #[error("has format version {0}; use a newer ssa-migrator")]
    Newer(u32),
    #[error(
        "is damaged or truncated; put it back from a backup of the cluster, or delete it to give up the objects in it"
    )]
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

/// Whether an intent with these entries fits a record of its own.
pub fn fits(before: &[WireEntry], after: &[WireEntry]) -> bool {
    // For the object's name, UID and kind, which are left out here.
    const MARGIN: usize = 2048;
    let packed = || {
        let kind = GroupKind { group: String::new(), kind: String::new() };
        let key = ObjectKey::new("", "");
        let (uid, resource_version, forecast, same_second, is_hold, is_backed_up) = Default::default();
        let intent = Intent {
            id: IntentId(0),
            kind,
            key,
            uid,
            resource_version,
            before: before.into(),
            after: after.into(),
            forecast,
            same_second,
            is_hold,
            is_backed_up,
        };
        Record::new([&intent], Markers::default()).encode()
    };
    before.iter().chain(after).map(WireEntry::size).sum::<usize>() < LARGEST_PACKED / 2
        || packed().is_some_and(|packed| packed.len() + MARGIN <= LARGEST_PACKED)
}

impl Markers {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Keeps only the latest sighting of each object.
    pub fn drop_old_sightings(&mut self) {
        self.sightings.sort_by(|a, b| a.uid.cmp(&b.uid).then(b.sighting.order().cmp(&a.sighting.order())));
        self.sightings.dedup_by(|older, latest| older.uid == latest.uid);
    }

    pub fn retire(&mut self, counts: BTreeMap<GroupKind, u32>) {
        self.retired.extend(counts.into_iter().map(|(kind, objects)| Retired { kind, objects }));
    }
}

impl Record {
    pub fn new<'a>(intents: impl IntoIterator<Item = &'a Intent>, markers: Markers) -> Self {
        let mut kinds = Table::new();
        let mut field_sets = Table::new();
        let mut entries = Table::new();
        let mut forecasts = Table::new();
        let mut pack = |entry: &WireEntry| {
            let WireEntry { manager, operation, api_version, time, fields_v1, subresource, .. } = entry.clone();
            let field_set = field_sets.position(fields_v1.unwrap_or_else(|| RawJson::of(&())));
            entries.position(PackedEntry { manager, operation, api_version, subresource, time, field_set })
        };
        let intents = intents.into_iter().map(|intent| PackedIntent {
            id: intent.id,
            kind: kinds.position(intent.kind.clone()),
            namespace: intent.key.namespace().unwrap_or_default().into(),
            name: intent.key.name().into(),
            uid: intent.uid.clone(),
            resource_version: intent.resource_version.clone(),
            before: intent.before.iter().map(&mut pack).collect(),
            after: intent.after.iter().map(&mut pack).collect(),
            forecast: intent.forecast.clone().map(|forecast| forecasts.position(forecast)),
            same_second: intent.same_second,
            is_hold: intent.is_hold,
            is_backed_up: intent.is_backed_up,
        });
        let intents = intents.collect();
        Self {
            version: VERSION,
            kinds: kinds.0,
            field_sets: field_sets.0,
            entries: entries.0,
            forecasts: forecasts.0,
            intents,
            markers,
        }
    }

    /// `None` if it is too large for one record.
    pub fn encode(&self) -> Option<Vec<u8>> {
        packing::pack(self)
    }

    pub fn decode(packed: &[u8]) -> Result<Self, RecordError> {
        let json = packing::unpack(packed).ok_or(RecordError::Damaged)?;
        match packing::version(&json) {
            Some(version) if version > VERSION => Err(RecordError::Newer(version)),
            _ => serde_json::from_slice(&json).ok().filter(Self::is_sound).ok_or(RecordError::Damaged),
        }
    }

    pub fn unpack(&self, intent: &PackedIntent) -> Intent {
        let entry = |position: &usize| {
            let PackedEntry { manager, operation, api_version, subresource, time, field_set } =
                self.entries[*position].clone();
            let fields_type = FieldsType::FieldsV1;
            let fields_v1 = Some(self.field_sets[field_set].clone());
            WireEntry { manager, operation, api_version, time, fields_type, fields_v1, subresource, flaw: None }
        };
        Intent {
            id: intent.id,
            kind: self.kinds[intent.kind].clone(),
            key: ObjectKey::new(&intent.namespace, &intent.name),
            uid: intent.uid.clone(),
            resource_version: intent.resource_version.clone(),
            before: intent.before.iter().map(entry).collect(),
            after: intent.after.iter().map(entry).collect(),
            forecast: intent.forecast.and_then(|position| self.forecasts.get(position).cloned()),
            same_second: intent.same_second,
            is_hold: intent.is_hold,
            is_backed_up: intent.is_backed_up,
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
        let is_intent =
            |intent: &PackedIntent| intent.kind < self.kinds.len() && is_list(&intent.before) && is_list(&intent.after);
        self.version == VERSION && self.entries.iter().all(is_entry) && self.intents.iter().all(is_intent)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use flate2::{Compression, write::GzEncoder};

    use super::*;
    use crate::ssa::KindModel;

    fn packed(json: &[u8]) -> Vec<u8> {
        let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
        packer.write_all(json).unwrap();
        packer.finish().unwrap()
    }

    const SAMPLE: &str = include_str!("../../tests/data/journal-v1.json");

    #[test]
    fn the_version_1_sample_is_read_whole() {
        let record = Record::decode(&packed(SAMPLE.as_bytes())).unwrap();
        let intents: Vec<_> = record.intents.iter().map(|intent| record.unpack(intent)).collect();
        assert_eq!(intents[0].key.to_string(), "shop/web");
        assert_eq!(
            intents[0].rewrite().unwrap().before.iter().map(ToString::to_string).collect::<Vec<_>>(),
            ["app (Apply)", "old (Update)"]
        );
        let again = Record::decode(&Record::new(&intents, record.markers.clone()).encode().unwrap()).unwrap();
        assert_eq!(again.intents.iter().map(|intent| again.unpack(intent)).collect::<Vec<_>>(), intents);
        assert_eq!(serde_json::json!(record), serde_json::from_str::<serde_json::Value>(SAMPLE).unwrap());
    }

    #[test]
    fn the_sample_with_totals_is_read_whole() {
        let sample = include_str!("../../tests/data/journal-v1-totals.json");
        let record = Record::decode(&packed(sample.as_bytes())).unwrap();
        assert_eq!((record.markers.recorded, record.markers.dropped), (7, 4));
        assert_eq!(serde_json::json!(record), serde_json::from_str::<serde_json::Value>(sample).unwrap());
    }

    #[test]
    fn the_sample_with_forecasts_is_read_whole() {
        let sample = include_str!("../../tests/data/journal-v1-forecasts.json");
        let record = Record::decode(&packed(sample.as_bytes())).unwrap();
        assert_eq!(serde_json::json!(record), serde_json::from_str::<serde_json::Value>(sample).unwrap());
        let intent = record.unpack(&record.intents[0]);
        let kind = KindModel::by_name("", "ConfigMap", "v1");
        let follow_up = intent.inheritance(|| None).unwrap().follow_up(
            intent.last_apply(),
            &intent.rewrite().unwrap().after,
            &kind,
        );
        assert_eq!(follow_up.awaited.to_go[0].path.to_string(), ".data.stale");
        assert!(intent.same_second && record.markers.applied == [IntentId(4_100_000_000_000_000)]);
    }

    #[test]
    fn the_sample_with_overwrites_is_read_whole() {
        let sample = include_str!("../../tests/data/journal-v1-overwrites.json");
        let record = Record::decode(&packed(sample.as_bytes())).unwrap();
        let intent = record.unpack(&record.intents[0]);
        let (inheritance, last) = (intent.inheritance(|| None).unwrap(), intent.last_apply());
        let entries = intent.rewrite().unwrap().after;
        let kind = KindModel::by_name("", "ConfigMap", "v1");
        let to_go = inheritance.follow_up(last, &entries, &kind).awaited.to_go;
        let to_go: Vec<_> = to_go.iter().map(|effect| format!("{} {}", effect.effect, effect.path)).collect();
        assert_eq!(to_go, ["Removed .data.stale", "Overwritten .data.keep"]);
        assert_eq!(inheritance.inherited("m", last, &entries, &kind)[0].taken_from_others.paths().len(), 2);
    }

    #[test]
    fn the_sample_with_holds_is_read_whole() {
        let sample = include_str!("../../tests/data/journal-v1-holds.json");
        let mut record = Record::decode(&packed(sample.as_bytes())).unwrap();
        assert_eq!(serde_json::json!(record), serde_json::from_str::<serde_json::Value>(sample).unwrap());
        let [held, written] = [0, 1].map(|position| record.unpack(&record.intents[position]));
        assert_eq!(held.unprotected().overwritable.paths()[0].to_string(), ".data.limit");
        assert!(held.is_backed_up && !written.is_backed_up && record.markers.backed_up == [written.id]);
        let kind = KindModel::by_name("", "ConfigMap", "v1");
        let entries = written.rewrite().unwrap().after;
        let follow_up = written.inheritance(|| None).unwrap().follow_up(written.last_apply(), &entries, &kind);
        assert!(follow_up.awaited.has_no_forecast() && follow_up.overwritable.len() == 1);

        record.markers.drop_old_sightings();
        let left: Vec<_> = record.markers.sightings.iter().map(|one| one.sighting.scaled_by.as_deref()).collect();
        assert_eq!(left, [Some("kubectl")]);
    }

    #[test]
    fn damage_of_any_kind_is_an_error() {
        let whole = packed(SAMPLE.as_bytes());
        for length in 0..whole.len() {
            assert_eq!(Record::decode(&whole[..length]).err(), Some(RecordError::Damaged));
        }
        let out_of_range = SAMPLE.replace("\"fieldSet\": 2", "\"fieldSet\": 3");
        let bomb = SAMPLE.to_owned() + &" ".repeat(packing::LARGEST_UNPACKED);
        for json in [&out_of_range, &bomb] {
            assert_eq!(Record::decode(&packed(json.as_bytes())).err(), Some(RecordError::Damaged));
        }
        assert_eq!(Record::decode(&packed(br#"{"version":2}"#)).err(), Some(RecordError::Newer(2)));
    }
}
