//! A migration with its defaults left out, for a person to read and edit.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use kube::Resource;
use serde::Serialize;

use crate::{
    api::{
        Action, InvalidSpec, InventoryReference, LabelSelector, ManagedFieldsMigration, ManifestSource, Mode, Spec,
        StaleVersions,
    },
    common::text::printable,
    object::{GroupKind, Metadata},
    ssa::Operation,
    tools::{Role, ToolName},
};

pub struct Suggestion {
    /// Lines for a comment.
    pub evidence: Vec<String>,
    pub manifest: MigrationDocument,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MigrationDocument {
    api_version: String,
    kind: String,
    metadata: BTreeMap<&'static str, String>,
    spec: ShortSpec,
}

pub(super) struct Draft {
    pub name: String,
    pub evidence: Vec<String>,
    pub spec: ShortSpec,
}

#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ShortSpec {
    pub mode: Mode,
    pub targets: BTreeSet<ShortTarget>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub namespaces: BTreeSet<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub legacy_managers: Vec<ShortLegacy>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub adopt_unowned: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_manager: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub manifests: Vec<ManifestSource>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub inventories: Vec<InventoryReference>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<ToolName>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub force_conflicts: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub keep: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stale_versions: Option<StaleVersions>,
    /// The newest edit that the audit has seen. A later one is no part of what the user approves.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub edits_before: Option<Timestamp>,
    /// One that takes a person's field has nothing more to do once that is through.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stop_when_settled: bool,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(super) struct ShortTarget {
    #[serde(flatten)]
    pub id: GroupKind,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub names: Vec<String>,
    #[serde(rename = "labelSelector", skip_serializing_if = "Option::is_none")]
    pub selector: Option<LabelSelector>,
}

impl ShortTarget {
    /// With no names, it is the whole kind.
    pub fn new(id: GroupKind, names: Vec<String>) -> Self {
        Self { id, names, selector: None }
    }
}

#[derive(Clone, Serialize)]
pub(super) struct ShortLegacy {
    pub name: String,
    pub operations: [Operation; 1],
    pub subresources: BTreeSet<String>,
    pub action: Action,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
}

impl ShortSpec {
    /// Whether it may take an edit by hand of this manager.
    pub fn takes_edits_of(&self, manager: &str) -> bool {
        Role::may_be_person(manager) && self.legacy_managers.iter().any(|legacy| legacy.name == manager)
    }

    /// Raises `edits_before` to the edits that it takes from this object.
    pub fn approve_edits_of(&mut self, object: &Metadata) {
        for entry in &object.managed_fields {
            if self.takes_edits_of(&entry.manager) {
                self.edits_before = self.edits_before.max(object.written_at(entry));
            }
        }
    }

    /// As it would be read from the file.
    pub fn read(&self) -> Result<Spec, InvalidSpec> {
        Spec::read(serde_json::json!(self))
    }
}

impl Draft {
    /// Migrations of one name share a journal, so those that select other objects must not have the same.
    pub fn named_by_scope(mut self) -> Self {
        let mut checksum = flate2::Crc::new();
        checksum.update(serde_json::json!([self.spec.targets, self.spec.namespaces]).to_string().as_bytes());
        for inventory in &self.spec.inventories {
            checksum.update(inventory.to_string().as_bytes());
        }
        self.name = format!("{}-{:08x}", self.name, checksum.sum());
        self
    }
}

/// Each is in DryRun mode, and has a name of its own.
pub(super) fn suggestions(drafts: impl IntoIterator<Item = Draft>) -> Vec<Suggestion> {
    let mut names = BTreeSet::new();
    let finish = |Draft { name, evidence, spec }| {
        let candidates = (1..).map(|number| if number == 1 { name.clone() } else { format!("{name}-{number}") });
        let name = candidates.into_iter().find(|name| names.insert(name.clone())).unwrap_or_default();
        let manifest = MigrationDocument {
            api_version: ManagedFieldsMigration::api_version(&()).into(),
            kind: ManagedFieldsMigration::kind(&()).into(),
            metadata: [("name", name)].into(),
            spec: ShortSpec { mode: Mode::DryRun, ..spec },
        };
        Suggestion { evidence: evidence.iter().map(|line| printable(line).into_owned()).collect(), manifest }
    };
    drafts.into_iter().map(finish).collect()
}

/// Any text as part of a migration's name.
pub(super) fn slug(text: &str) -> String {
    let text: String = text.to_ascii_lowercase().chars().take(48).collect();
    let words: Vec<_> = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    if words.is_empty() { "manager".into() } else { words.join("-") }
}
