//! The names under which well-known tools have written, and now apply. `config/samples` has a migration for each.

mod takeover;
mod writers;

pub use takeover::Takeover;
pub use writers::{
    ARGO_CD, CLIENT_SIDE_APPLY, FLUX, HELM, OWN_MANAGER, RESTORE_MANAGER, SHARED_NAMES, is_shared_name, is_system_name,
};

use crate::ssa::{
    BEFORE_FIRST_APPLY,
    Operation::{self, Apply, Update},
};

pub struct Tool {
    pub name: &'static str,
    legacy: &'static [&'static str],
    operation: Operation,
    pub target: &'static str,
}

/// `kubectl scale` writes under the bare name.
pub const SCALES_BY_HAND: &str = "kubectl";

/// Tools that kept their name need no row, since an Update and an Apply entry of one name are always found.
const TOOLS: [Tool; 6] = [
    Tool { name: "kubectl", legacy: &[CLIENT_SIDE_APPLY], operation: Update, target: "kubectl" },
    Tool {
        name: "Argo CD",
        legacy: &[CLIENT_SIDE_APPLY, "argocd-application-controller"],
        operation: Update,
        target: ARGO_CD,
    },
    Tool { name: "Flux", legacy: &[CLIENT_SIDE_APPLY], operation: Update, target: FLUX },
    Tool { name: "Sveltos", legacy: &["application/apply-patch"], operation: Apply, target: "kubectl" },
    Tool { name: "Terraform", legacy: &["HashiCorp"], operation: Update, target: "Terraform" },
    Tool {
        name: "Pulumi",
        legacy: &["pulumi-kubernetes", "pulumi-kubernetes.exe", "pulumi-resource-kubernetes"],
        operation: Update,
        target: "pulumi-kubernetes-*",
    },
];

pub fn known_succession(legacy: &str, operation: Operation, target: &str) -> Option<&'static Tool> {
    TOOLS
        .iter()
        .find(|tool| tool.operation == operation && tool.legacy.contains(&legacy) && is_named(tool.target, target))
}

/// A tool that applies under a new name for each object counts as one applier, by a wildcard.
pub fn applier_name(manager: &str) -> &str {
    TOOLS.iter().map(|tool| tool.target).find(|target| is_named(target, manager)).unwrap_or(manager)
}

pub fn is_known_applier(name: &str) -> bool {
    TOOLS.iter().any(|tool| tool.target == name)
}

/// Whether a spec can name this manager. It would take a `*` for a wildcard.
pub fn can_be_named(manager: &str) -> bool {
    !manager.is_empty() && !manager.contains('*')
}

/// `kubectl edit`, `kubectl create` and their like.
pub fn is_by_hand(manager: &str) -> bool {
    manager.starts_with("kubectl-") && manager != CLIENT_SIDE_APPLY
}

/// A name that no running controller writes under.
pub fn is_history(manager: &str) -> bool {
    manager.starts_with("kubectl-") || [BEFORE_FIRST_APPLY, "ancient-changes"].contains(&manager)
}

/// A change by hand to an object that something else made.
pub fn is_edit(manager: &str) -> bool {
    is_by_hand(manager) && !["kubectl-create", "kubectl-run", "kubectl-expose"].contains(&manager)
}

fn is_named(pattern: &str, manager: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == manager, |prefix| manager.starts_with(prefix))
}
