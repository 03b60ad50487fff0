//! `managedFields` entries as the server sends them, with their field sets left unparsed.

use std::{
    collections::BTreeMap,
    hash::{Hash, Hasher},
    sync::Arc,
};

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use strum::Display;

use crate::ssa::Operation;

/// JSON that is kept as text: it is small, and no depth of nesting can fail the page that it came on.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(transparent)]
pub struct RawJson(Arc<RawValue>);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct WireEntry {
    #[serde(default)]
    pub manager: String,
    pub operation: Operation,
    pub api_version: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time: Option<Timestamp>,
    pub fields_type: FieldsType,
    /// `None` for an entry that we don't understand.
    #[serde(default)]
    pub fields_v1: Option<RawJson>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub subresource: String,
    /// What we don't understand in it, if that is known before its field set is parsed.
    #[serde(skip)]
    pub flaw: Option<Flaw>,
}

/// Completes "the entry ...".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display)]
pub enum Flaw {
    #[strum(to_string = "has a `time` that is not like 2026-01-02T03:04:05Z")]
    Time,
    #[strum(to_string = "has an `operation` other than Apply or Update")]
    Operation,
    #[strum(to_string = "has a `fieldsType` other than FieldsV1")]
    FieldsType,
    #[strum(to_string = "has no `apiVersion`")]
    ApiVersion,
    #[strum(to_string = "has a `fieldsV1` that is missing, is nested too deeply or has a key that we don't know")]
    FieldSet,
    #[strum(to_string = "has a field that we don't know, or one of the wrong type")]
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub enum FieldsType {
    FieldsV1,
}

impl RawJson {
    pub fn of(value: &impl Serialize) -> Self {
        Self(serde_json::value::to_raw_value(value).unwrap_or_default().into())
    }

    pub fn text(&self) -> &str {
        self.0.get()
    }
}

impl PartialEq for RawJson {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}

impl Eq for RawJson {}

impl Hash for RawJson {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.text().hash(state);
    }
}

impl WireEntry {
    /// Reads one entry. Of one that has anything unknown in it, only the names are kept.
    pub fn read(json: &str) -> Self {
        serde_json::from_str(json).unwrap_or_else(|_| Self::flawed(json))
    }

    fn flawed(json: &str) -> Self {
        let fields: BTreeMap<String, &RawValue> = serde_json::from_str(json).unwrap_or_default();
        let text = |name| fields.get(name).and_then(|json| serde_json::from_str::<String>(json.get()).ok());
        let is_time = |json: &&RawValue| serde_json::from_str::<Option<Timestamp>>(json.get()).is_ok();
        let operation = text("operation").unwrap_or_default();
        let flaws = [
            (Flaw::Time, !fields.get("time").is_none_or(is_time)),
            (Flaw::Operation, operation != "Apply" && operation != "Update"),
            (Flaw::FieldsType, text("fieldsType").is_none_or(|given| given != "FieldsV1")),
            (Flaw::ApiVersion, text("apiVersion").is_none()),
        ];
        Self {
            manager: text("manager").unwrap_or_default(),
            operation: if operation == "Apply" { Operation::Apply } else { Operation::Update },
            api_version: text("apiVersion").unwrap_or_default(),
            time: None,
            fields_type: FieldsType::FieldsV1,
            fields_v1: None,
            subresource: text("subresource").unwrap_or_default(),
            flaw: Some(flaws.into_iter().find(|(_, is_there)| *is_there).map_or(Flaw::Other, |(flaw, _)| flaw)),
        }
    }

    /// About what the entry takes in storage.
    pub fn size(&self) -> usize {
        const FRAMING: usize = 120;
        FRAMING
            + self.manager.len()
            + self.api_version.len()
            + self.fields_v1.as_ref().map_or(0, |set| set.text().len())
    }

    /// Whether it owns anything in a field of this name, at any depth. This needs no parsing.
    pub fn mentions_field(&self, name: &str) -> bool {
        self.fields_v1.as_ref().is_some_and(|fields| fields.text().contains(&format!(r#""f:{name}""#)))
    }

    /// Whether it owns anything in an item of a keyed list. This needs no parsing.
    pub fn has_list_items(&self) -> bool {
        self.fields_v1.as_ref().is_some_and(|fields| fields.text().contains(r#""k:{"#))
    }
}

/// Reads a `managedFields` list from JSON so that no entry in it can fail.
pub fn read_entries<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<WireEntry>, D::Error> {
    let entries = Option::<Vec<Box<RawValue>>>::deserialize(deserializer)?;
    Ok(entries.iter().flatten().map(|entry| WireEntry::read(entry.get())).collect())
}
