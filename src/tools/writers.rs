//! The names of field managers.

use crate::ssa::BEFORE_FIRST_APPLY;

/// The field manager of everything that this program writes, but for restored values.
pub const OWN_MANAGER: &str = "ssa-migrator";
pub const RESTORE_MANAGER: &str = "ssa-migrator-restore";

pub const ARGO_CD: &str = "argocd-controller";
pub const CLIENT_SIDE_APPLY: &str = "kubectl-client-side-apply";
pub const FLUX: &str = "kustomize-controller";
pub const HELM: &str = "helm";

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
