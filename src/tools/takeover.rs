//! Tools that migrate by themselves. When such a tool applies, it takes certain legacy entries whole, whatever we left
//! in them or gave back to them.

use strum::Display;

use crate::{
    ssa::{BEFORE_FIRST_APPLY, Entry, LAST_APPLIED},
    tools::{ARGO_CD, CLIENT_SIDE_APPLY, FLUX, HELM},
};

/// Each prints as the start of a sentence that says what it takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display)]
pub enum Takeover {
    #[strum(
        to_string = "`kubectl apply --server-side` takes each entry that owns the last-applied annotation by itself"
    )]
    Kubectl,
    #[strum(to_string = "Helm 4 takes the old entry of helm by itself, in the upgrade to --server-side=true")]
    Helm,
    #[strum(to_string = "Flux takes the entries of kubectl, before-first-apply and its own updates by itself")]
    Flux,
    #[strum(to_string = "Argo CD takes the entry of kubectl-client-side-apply by itself, in a server-side sync")]
    ArgoCd,
    #[strum(to_string = "Pulumi takes the entries of kubectl and its own old ones by itself")]
    Pulumi,
}

impl Takeover {
    /// The tool that is known to apply as `applier`, if it takes the entry.
    pub fn known(applier: &str, entry: &Entry) -> Option<Self> {
        Self::named(applier).filter(|tool| tool.takes(entry))
    }

    /// Like `known`, but any other name may be kubectl's, through `--field-manager`.
    pub fn possible(applier: &str, entry: &Entry) -> Option<Self> {
        Self::named(applier).or(Some(Self::Kubectl)).filter(|tool| tool.takes(entry))
    }

    /// For an entry that is still there when the tool applies.
    pub fn warning(self) -> String {
        format!(
            "Warning: {self}, and removes what it does not send. Neither spec.keep nor a revert protects against that: \
             put what must stay into the manifest first."
        )
    }

    fn named(applier: &str) -> Option<Self> {
        match applier {
            "kubectl" => Some(Self::Kubectl),
            HELM => Some(Self::Helm),
            FLUX => Some(Self::Flux),
            ARGO_CD => Some(Self::ArgoCd),
            _ => applier.starts_with("pulumi-kubernetes-").then_some(Self::Pulumi),
        }
    }

    fn takes(self, entry: &Entry) -> bool {
        let (manager, is_update) = (entry.manager.as_str(), !entry.is_apply());
        let is_left_over = manager.starts_with("kubectl") || manager == BEFORE_FIRST_APPLY;
        entry.subresource.is_empty()
            && match self {
                Self::Kubectl => is_update && entry.fields.at(&LAST_APPLIED).is_member(),
                Self::Helm => is_update && manager == HELM,
                Self::Flux => is_left_over || (is_update && manager == FLUX),
                Self::ArgoCd => is_update && manager == CLIENT_SIDE_APPLY,
                Self::Pulumi => is_left_over || (is_update && manager.starts_with("pulumi-")),
            }
    }
}
