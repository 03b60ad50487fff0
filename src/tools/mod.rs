//! All that we know of other programs: one file for each tool that applies, and `roles` for any manager. Pure.
//!
//! ```text
//! a manifest ─ skipped? ─ normalised ─ with the tool's labels ─► Request ─ its takeover, and `ssa::apply` ─► ToolResult
//! ```
//!
//! `config/samples` has a migration for each tool.

pub mod argo_cd;
pub mod flux;
pub mod helm;
pub mod kubectl;
mod marks;
mod others;
mod request;
mod roles;
mod takeover;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::{
    marks::{Marks, SKIP_ANNOTATION, is_tracking_annotation},
    request::{Applier, Live, Request, ToolResult},
    roles::{
        OWN_MANAGER, RESTORE_MANAGER, Role, SHARED_NAMES, can_be_named, hashed_family, is_by_hand, is_history,
        is_shared_name, is_system_name,
    },
    takeover::Takeover,
};
use crate::{
    common::text::fits_wildcard,
    ssa::{Entry, KUBECTL, KindModel, Operation},
};

pub const HOW_TO_CAUSE_AN_APPLY: &str = "Apply or sync once to bring it about. Flux and Argo CD apply only when they see \
    a difference, and an apply that sends all that was inherited may leave no trace: then change something, such as an \
    annotation, in the manifests.";

/// A program that applies.
#[derive(Debug)]
pub struct Tool {
    pub name: &'static str,
    /// The manager name under which it applies. It ends in `*` if each object gets another.
    manager: &'static str,
    /// The entries that it has written before, or that it usually follows. Its own name needs no row, since an Update
    /// and an Apply entry of one name are always found.
    succeeds: &'static [(&'static str, Operation)],
    always_forces: bool,
    /// The labels and annotations that it adds to each manifest.
    adds: &'static [Added],
    normalise: fn(&KindModel, &str, &mut Value),
    /// Is given the marks of the manifest, and those of the live object if there is one.
    exception: fn(&Marks, Option<&Marks>) -> Option<Exception>,
    /// Why it leaves an object that is no longer among its manifests, by the marks of that object.
    keeps: fn(&Marks) -> Option<&'static str>,
    takeover: Option<Takeover>,
    /// It keeps a record of each release, and deletes an object that turns into a hook.
    pub has_releases: bool,
    /// It stops at an existing object that is not marked as its release's.
    pub checks_ownership: bool,
    pub decrypts_sops: bool,
    /// Whether an object with these marks is deleted and made anew if the server finds its apply invalid.
    pub recreates: fn(&Marks) -> bool,
    /// Whether an object with these marks asks it to keep other managers' fields.
    pub keeps_others_fields: fn(&Marks) -> bool,
}

/// Where no value is given we can't know it, and take it to stay as it is.
#[derive(Debug)]
enum Added {
    Label(&'static str, Option<&'static str>),
    Annotation(&'static str),
    /// Only where the object shows that Argo CD tracks it by this label.
    TrackingLabel,
}

/// An object that its tool does not simply apply. Each text completes "since ...".
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exception {
    Skipped(&'static str),
    /// It is written in a way that we don't work out.
    Unforeseeable(&'static str),
}

// How a user names a tool. It has no doc comments, since those would change the form of the CRD's schema.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema, ValueEnum, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum ToolName {
    Kubectl,
    Helm,
    Flux,
    HelmController,
    Argocd,
    Plain,
}

/// What a user has said about how the manifests are applied.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ToolChoice {
    /// `None` goes by the manager's name.
    pub tool: Option<ToolName>,
    pub force_conflicts: bool,
}

/// Sends a manifest as it is, and does nothing else.
const PLAIN: Tool = Tool {
    name: "a plain apply",
    manager: "",
    succeeds: &[],
    always_forces: false,
    adds: &[],
    normalise: |_, _, _| {},
    exception: |_, _| None,
    keeps: |_| None,
    takeover: None,
    has_releases: false,
    checks_ownership: false,
    decrypts_sops: false,
    recreates: |_| false,
    keeps_others_fields: |_| false,
};

/// Those that a user can name, and then the others. Of tools that share a manager name, the first is taken to be the one.
fn tools() -> impl Iterator<Item = &'static Tool> {
    let named = ToolName::value_variants().iter().filter(|name| **name != ToolName::Plain);
    named.map(|name| name.tool()).chain(others::ALL)
}

impl ToolName {
    fn tool(self) -> &'static Tool {
        match self {
            Self::Kubectl => &kubectl::TOOL,
            Self::Helm => &helm::TOOL,
            Self::Flux => &flux::KUSTOMIZE_CONTROLLER,
            Self::HelmController => &flux::HELM_CONTROLLER,
            Self::Argocd => &argo_cd::TOOL,
            Self::Plain => &PLAIN,
        }
    }
}

impl ToolChoice {
    /// `is_applier` tells whether a manager is the one that applies. `release` is the manifest's, if it has one.
    pub fn applier(self, release: Option<&Arc<helm::Release>>, is_applier: impl Fn(&str) -> bool) -> Applier {
        let by_name = || tools().find(|tool| is_applier(tool.manager));
        let by_release = || Tool::applying_as(release?.manager);
        let tool = self.tool.map(ToolName::tool).or_else(by_name).or_else(by_release).unwrap_or(&PLAIN);
        Applier { tool, forces: tool.always_forces || self.force_conflicts, release: release.cloned() }
    }
}

impl Tool {
    fn applying_as(manager: &str) -> Option<&'static Self> {
        tools().find(|tool| tool.applies_as(manager))
    }

    fn applies_as(&self, manager: &str) -> bool {
        fits_wildcard(self.manager, manager)
    }
}

/// The tool that applies as `target`, if it is known to follow such an entry.
pub fn known_succession(legacy: &str, operation: Operation, target: &str) -> Option<&'static Tool> {
    tools().find(|tool| tool.applies_as(target) && tool.succeeds.contains(&(legacy, operation)))
}

/// Whether the entry was written by the program that applies as `applier`, under that name or an earlier one.
pub fn is_same_tool(entry: &Entry, applier: &str) -> bool {
    // Other tools succeed client-side apply too, but only kubectl writes it.
    let is_earlier_name = known_succession(&entry.manager, entry.operation, applier).is_some()
        && (entry.manager != kubectl::CLIENT_SIDE_APPLY || applier == KUBECTL);
    is_earlier_name || applier_name(&entry.manager) == applier_name(applier)
}

/// A tool that applies under a new name for each object counts as one applier, by a wildcard.
pub fn applier_name(manager: &str) -> &str {
    Tool::applying_as(manager).map_or(manager, |tool| tool.manager)
}

pub fn is_known_applier(name: &str) -> bool {
    tools().any(|tool| tool.manager == name)
}
