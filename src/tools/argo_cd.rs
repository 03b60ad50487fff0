//! Argo CD.

use super::{
    Added::{Annotation, Label},
    Takeover, TakeoverRule, Tool,
    kubectl::CLIENT_SIDE_APPLY,
};
use crate::ssa::Operation::Update;

pub(super) const TOOL: Tool = Tool {
    name: "Argo CD",
    manager: "argocd-controller",
    succeeds: &[(CLIENT_SIDE_APPLY, Update), ("argocd-application-controller", Update)],
    adds: &[
        Label("app.kubernetes.io/instance"),
        Annotation("argocd.argoproj.io/tracking-id"),
        Annotation("argocd.argoproj.io/installation-id"),
    ],
    takeover: Some(Takeover::ArgoCd),
};

pub(super) const TAKEOVER: TakeoverRule = TakeoverRule {
    says: "Argo CD takes the entry of kubectl-client-side-apply by itself, in a server-side sync",
    takes: |entry| !entry.is_apply() && entry.manager == CLIENT_SIDE_APPLY,
};
