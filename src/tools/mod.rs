//! All that we know of other programs: one file for each tool that applies, and `roles` for any manager. Pure.
//!
//! `config/samples` has a migration for each tool.

mod argo_cd;
pub mod flux;
pub mod helm;
pub mod kubectl;
mod others;
mod roles;

use std::fmt;

pub use self::roles::{
    OWN_MANAGER, RESTORE_MANAGER, SHARED_NAMES, can_be_named, is_by_hand, is_deployer, is_edit, is_history,
    is_shared_name, is_system_name,
};
use crate::ssa::{Entry, FieldSet, Operation, Path};

pub const HOW_TO_CAUSE_AN_APPLY: &str = "Apply or sync once to bring it about. Flux and Argo CD apply only when they see \
    a difference, and an apply that sends all that was inherited may leave no trace: then change something, such as an \
    annotation, in the manifests.";

/// A program that applies.
pub struct Tool {
    pub name: &'static str,
    /// The manager name under which it applies. It ends in `*` if each object gets another.
    manager: &'static str,
    /// The entries that it has written before, or that it usually follows. Its own name needs no row, since an Update
    /// and an Apply entry of one name are always found.
    succeeds: &'static [(&'static str, Operation)],
    /// The labels and annotations that it adds to each manifest.
    adds: &'static [Added],
    takeover: Option<Takeover>,
}

enum Added {
    Label(&'static str),
    Annotation(&'static str),
}

/// Of tools that share a manager name, the first is taken to be the one.
const TOOLS: [&Tool; 8] = [
    &kubectl::TOOL,
    &helm::TOOL,
    &flux::KUSTOMIZE_CONTROLLER,
    &flux::HELM_CONTROLLER,
    &argo_cd::TOOL,
    &others::SVELTOS,
    &others::TERRAFORM,
    &others::PULUMI,
];

/// A tool that migrates by itself. When it applies, it takes certain legacy entries whole, whatever we left in them or
/// gave back to them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Takeover {
    Kubectl,
    Helm,
    Flux,
    ArgoCd,
    Pulumi,
}

/// What a `Takeover` does.
struct TakeoverRule {
    /// The start of a sentence.
    says: &'static str,
    takes: fn(&Entry) -> bool,
}

impl Tool {
    fn applying_as(manager: &str) -> Option<&'static Self> {
        TOOLS.into_iter().find(|tool| tool.applies_as(manager))
    }

    fn applies_as(&self, manager: &str) -> bool {
        self.manager.strip_suffix('*').map_or(self.manager == manager, |prefix| manager.starts_with(prefix))
    }
}

/// The tool that applies as `target`, if it is known to follow such an entry.
pub fn known_succession(legacy: &str, operation: Operation, target: &str) -> Option<&'static Tool> {
    TOOLS.into_iter().find(|tool| tool.applies_as(target) && tool.succeeds.contains(&(legacy, operation)))
}

/// A tool that applies under a new name for each object counts as one applier, by a wildcard.
pub fn applier_name(manager: &str) -> &str {
    Tool::applying_as(manager).map_or(manager, |tool| tool.manager)
}

pub fn is_known_applier(name: &str) -> bool {
    TOOLS.iter().any(|tool| tool.manager == name)
}

/// What the applier sends besides its manifest. `is_applier` tells whether a manager is the one that applies.
pub fn added_fields(is_applier: impl Fn(&str) -> bool) -> FieldSet {
    let tools = TOOLS.iter().filter(|tool| !tool.adds.is_empty() && is_applier(tool.manager));
    let path = |added: &Added| match added {
        Added::Label(key) => Path::of_fields(&["metadata", "labels", key]),
        Added::Annotation(key) => Path::of_fields(&["metadata", "annotations", key]),
    };
    tools.flat_map(|tool| tool.adds).map(path).collect()
}

impl Takeover {
    /// That of the tool that is known to apply as `applier`, if it takes the entry.
    pub fn known(applier: &str, entry: &Entry) -> Option<Self> {
        Tool::applying_as(applier)?.takeover.filter(|takeover| takeover.takes(entry))
    }

    /// Like `known`, but any other name may be kubectl's, through `--field-manager`.
    pub fn possible(applier: &str, entry: &Entry) -> Option<Self> {
        let takeover = Tool::applying_as(applier).and_then(|tool| tool.takeover).unwrap_or(Self::Kubectl);
        takeover.takes(entry).then_some(takeover)
    }

    /// For an entry that is still there when the tool applies.
    pub fn warning(self) -> String {
        format!(
            "Warning: {self}, and removes what it does not send. Neither spec.keep nor a revert protects against that: \
             put what must stay into the manifest first."
        )
    }

    fn takes(self, entry: &Entry) -> bool {
        entry.subresource.is_empty() && (self.rule().takes)(entry)
    }

    fn rule(self) -> TakeoverRule {
        match self {
            Self::Kubectl => kubectl::TAKEOVER,
            Self::Helm => helm::TAKEOVER,
            Self::Flux => flux::TAKEOVER,
            Self::ArgoCd => argo_cd::TAKEOVER,
            Self::Pulumi => others::PULUMI_TAKEOVER,
        }
    }
}

impl fmt::Display for Takeover {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.rule().says)
    }
}

#[cfg(test)]
mod tests {
    use super::{Takeover::*, *};
    use crate::ssa::{LAST_APPLIED, Operation::*};

    #[test]
    fn each_tool_takes_its_own_choice_of_entries() {
        for (applier, manager, operation, owns_annotation, known, possible) in [
            ("kubectl", "anyone", Update, true, Some(Kubectl), Some(Kubectl)),
            ("kubectl", "kubectl-edit", Update, false, None, None),
            ("gitops", "kubectl-client-side-apply", Update, true, None, Some(Kubectl)),
            ("helm", "helm", Update, false, Some(Helm), Some(Helm)),
            ("helm", "kubectl-client-side-apply", Update, true, None, None),
            ("kustomize-controller", "kubectl", Apply, false, Some(Flux), Some(Flux)),
            ("kustomize-controller", "helm", Update, false, None, None),
            ("argocd-controller", "kubectl-client-side-apply", Update, false, Some(ArgoCd), Some(ArgoCd)),
            ("pulumi-kubernetes-1a2b", "before-first-apply", Update, false, Some(Pulumi), Some(Pulumi)),
        ] {
            let path = if owns_annotation { LAST_APPLIED.clone() } else { Path::of_fields(&["data"]) };
            let entry = Entry::new(manager, operation, "v1", FieldSet::from_iter([path]));
            let found = (Takeover::known(applier, &entry), Takeover::possible(applier, &entry));
            assert_eq!(found, (known, possible), "{applier} and {manager}");
        }
    }
}
