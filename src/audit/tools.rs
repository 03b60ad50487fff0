//! The names under which well-known tools have written, and now apply. `config/samples` has a migration for each.

use crate::api::{
    ManagerPattern,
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
pub const HELM: &str = "helm";
const CLIENT_SIDE: &str = "kubectl-client-side-apply";

/// Tools that kept their name need no row: an Update and an Apply entry of one name speak for themselves.
const TOOLS: [Tool; 6] = [
    Tool { name: "kubectl", legacy: &[CLIENT_SIDE], operation: Update, target: "kubectl" },
    Tool { name: "Argo CD", legacy: &[CLIENT_SIDE], operation: Update, target: "argocd-controller" },
    Tool { name: "Flux", legacy: &[CLIENT_SIDE], operation: Update, target: "kustomize-controller" },
    Tool { name: "Sveltos", legacy: &["application/apply-patch"], operation: Apply, target: "kubectl" },
    Tool { name: "Terraform", legacy: &["HashiCorp"], operation: Update, target: "Terraform" },
    Tool {
        name: "Pulumi",
        legacy: &["pulumi-kubernetes", "pulumi-resource-kubernetes"],
        operation: Update,
        target: "pulumi-kubernetes-*",
    },
];

pub fn known_succession(legacy: &str, operation: Operation, target: &str) -> Option<&'static Tool> {
    TOOLS.iter().find(|tool| {
        tool.operation == operation && tool.legacy.contains(&legacy) && ManagerPattern(tool.target).matches(target)
    })
}

/// Client-side apply is what server-side apply replaces, whoever applies now.
pub fn is_always_legacy(manager: &str) -> bool {
    manager == CLIENT_SIDE
}

/// `kubectl edit` and its like.
pub fn is_by_hand(manager: &str) -> bool {
    manager.starts_with("kubectl-") && manager != CLIENT_SIDE
}
