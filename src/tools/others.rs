//! The tools of which we know little more than their names.

use super::{Takeover, TakeoverRule, Tool, kubectl};
use crate::ssa::{
    KUBECTL,
    Operation::{Apply, Update},
};

pub(super) const SVELTOS: Tool = Tool {
    name: "Sveltos",
    manager: KUBECTL,
    succeeds: &[("application/apply-patch", Apply)],
    adds: &[],
    takeover: None,
};

pub(super) const TERRAFORM: Tool =
    Tool { name: "Terraform", manager: "Terraform", succeeds: &[("HashiCorp", Update)], adds: &[], takeover: None };

pub(super) const PULUMI: Tool = Tool {
    name: "Pulumi",
    manager: "pulumi-kubernetes-*",
    succeeds: &[
        ("pulumi-kubernetes", Update),
        ("pulumi-kubernetes.exe", Update),
        ("pulumi-resource-kubernetes", Update),
    ],
    adds: &[],
    takeover: Some(Takeover::Pulumi),
};

pub(super) const PULUMI_TAKEOVER: TakeoverRule = TakeoverRule {
    says: "Pulumi takes the entries of kubectl and its own old ones by itself",
    takes: |entry| kubectl::is_left_over(entry) || (!entry.is_apply() && entry.manager.starts_with("pulumi-")),
};
