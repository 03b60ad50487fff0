//! `managedFields` entries as the server sends them, with their field sets left unparsed.

use std::{
    hash::{Hash, Hasher},
    sync::Arc,
};

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use crate::api::Operation;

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
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Names {
            manager: String,
            operation: String,
            api_version: String,
            subresource: String,
        }
        serde_json::from_str(json).unwrap_or_else(|_| {
            let Names { manager, operation, api_version, subresource } = serde_json::from_str(json).unwrap_or_default();
            let operation = if operation == "Apply" { Operation::Apply } else { Operation::Update };
            let fields_type = FieldsType::FieldsV1;
            Self { manager, operation, api_version, time: None, fields_type, fields_v1: None, subresource }
        })
    }

    /// About what the entry takes in storage.
    pub fn size(&self) -> usize {
        const FRAMING: usize = 120;
        FRAMING
            + self.manager.len()
            + self.api_version.len()
            + self.fields_v1.as_ref().map_or(0, |set| set.text().len())
    }
}

/// Reads a `managedFields` list from JSON so that no entry in it can fail.
pub fn read_entries<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<WireEntry>, D::Error> {
    let entries = Option::<Vec<Box<RawValue>>>::deserialize(deserializer)?;
    Ok(entries.iter().flatten().map(|entry| WireEntry::read(entry.get())).collect())
}
