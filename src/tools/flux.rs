//! Flux's two controllers.

use super::{
    Added::{Annotation, Label},
    Takeover, TakeoverRule, Tool, helm, kubectl,
};
use crate::ssa::Operation;

pub const MANAGER: &str = "kustomize-controller";

/// A label or an annotation by which an object's owner changes how it is applied.
pub const POLICY: &str = "kustomize.toolkit.fluxcd.io/ssa";

pub(super) const KUSTOMIZE_CONTROLLER: Tool = Tool {
    name: "Flux",
    manager: MANAGER,
    succeeds: &[(kubectl::CLIENT_SIDE_APPLY, Operation::Update)],
    adds: &[Label("kustomize.toolkit.fluxcd.io/name"), Label("kustomize.toolkit.fluxcd.io/namespace")],
    takeover: Some(Takeover::Flux),
};

pub(super) const HELM_CONTROLLER: Tool = Tool {
    name: "Flux",
    manager: "helm-controller",
    succeeds: &[],
    adds: &[
        Label(helm::MANAGED_BY),
        Annotation(helm::RELEASE_NAME),
        Annotation(helm::RELEASE_NAMESPACE),
        Label("helm.toolkit.fluxcd.io/name"),
        Label("helm.toolkit.fluxcd.io/namespace"),
    ],
    takeover: None,
};

pub(super) const TAKEOVER: TakeoverRule = TakeoverRule {
    says: "Flux takes the entries of kubectl, before-first-apply and its own updates by itself",
    takes: |entry| kubectl::is_left_over(entry) || (!entry.is_apply() && entry.manager == MANAGER),
};

/// Whether this value of `POLICY` asks Flux to keep other managers' fields. Flux reads it in any case.
pub fn is_merge(policy: &str) -> bool {
    policy.eq_ignore_ascii_case("merge")
}
