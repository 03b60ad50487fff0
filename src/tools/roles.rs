//! What a manager's name tells of who writes under it.

use super::{
    TOOLS, argo_cd, helm,
    kubectl::{self, CLIENT_SIDE_APPLY},
};
use crate::ssa::{BEFORE_FIRST_APPLY, Entry, KUBECTL};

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
    kubectl::KEEPS_LAST_APPLIED,
    "flux-client-side-apply",
    OWN_MANAGER,
    RESTORE_MANAGER,
];

/// Besides the tools that we know in detail, and the managers that those succeed.
const DEPLOYERS: [&str; 6] =
    [argo_cd::OLD_MANAGER, kubectl::KEEPS_LAST_APPLIED, "flux", "flux-client-side-apply", "flux-operator", "kapp"];

/// Besides kubectl's subcommands. A restore is made for a person, and by one.
const PEOPLE: [&str; 5] = ["k9s", "dashboard", "headlamp", "Mozilla", RESTORE_MANAGER];

const CONTROLLERS: [&str; 10] = [
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
    "kubelet",
    "clusterrole-aggregation-controller",
    "cluster-autoscaler",
    "keda",
    "keda-operator",
    "cainjector",
    "cert-manager-cainjector",
];

/// Who writes under a name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// It writes whole objects from manifests.
    Deployer,
    Person,
    Controller,
    Unknown,
}

impl Role {
    pub fn of(entry: &Entry) -> Self {
        let name = entry.manager.as_str();
        // The bare name is that of `kubectl scale`, and of all subcommands before 1.19.
        let is_bare_edit = name == KUBECTL && !entry.is_apply() && !kubectl::applies_client_side(entry);
        let is_tool =
            TOOLS.iter().any(|tool| tool.applies_as(name) || tool.succeeds.iter().any(|(earlier, _)| *earlier == name));
        if CONTROLLERS.contains(&name) {
            Self::Controller
        } else if is_bare_edit || PEOPLE.contains(&name) || (is_edit(name) && !DEPLOYERS.contains(&name)) {
            Self::Person
        } else if is_tool || is_by_hand(name) || DEPLOYERS.contains(&name) {
            Self::Deployer
        } else {
            Self::Unknown
        }
    }
}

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
