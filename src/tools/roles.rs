//! What a manager's name tells of who writes under it.

use super::{helm, kubectl::CLIENT_SIDE_APPLY};
use crate::ssa::BEFORE_FIRST_APPLY;

/// The field manager of everything that this program writes, but for restored values.
pub const OWN_MANAGER: &str = "ssa-migrator";
pub const RESTORE_MANAGER: &str = "ssa-migrator-restore";

/// Each of these stands for unrelated writers.
pub const SHARED_NAMES: [&str; 6] =
    [BEFORE_FIRST_APPLY, "ancient-changes", "Go-http-client", "manager", "unknown", "node-fetch"];

/// Kubernetes' own writers and ours, and the placeholders that kubectl and Flux park fields under.
const SYSTEM_NAMES: [&str; 8] = [
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
    "kubelet",
    "kubectl-last-applied",
    "flux-client-side-apply",
    OWN_MANAGER,
    RESTORE_MANAGER,
];

pub fn is_shared_name(name: &str) -> bool {
    SHARED_NAMES.contains(&name)
}

pub fn is_system_name(name: &str) -> bool {
    SYSTEM_NAMES.contains(&name)
}

/// A tool that deploys whole objects by updates.
pub fn is_deployer(manager: &str) -> bool {
    [CLIENT_SIDE_APPLY, helm::MANAGER].contains(&manager)
}

/// `kubectl edit`, `kubectl create` and their like.
pub fn is_by_hand(manager: &str) -> bool {
    manager.starts_with("kubectl-") && manager != CLIENT_SIDE_APPLY
}

/// A change by hand to an object that something else made.
pub fn is_edit(manager: &str) -> bool {
    is_by_hand(manager) && !["kubectl-create", "kubectl-run", "kubectl-expose"].contains(&manager)
}

/// A name that no running controller writes under.
pub fn is_history(manager: &str) -> bool {
    manager.starts_with("kubectl-") || [BEFORE_FIRST_APPLY, "ancient-changes"].contains(&manager)
}

/// Whether a spec can name this manager. It would take a `*` for a wildcard.
pub fn can_be_named(manager: &str) -> bool {
    !manager.is_empty() && !manager.contains('*')
}
