//! The tools of which we know little more than their names.

use super::{PLAIN, Takeover, Tool, kubectl, takeover::TakeoverRule};
use crate::ssa::{
    KUBECTL,
    Operation::{Apply, Update},
};

pub(super) const SVELTOS: Tool =
    Tool { name: "Sveltos", manager: KUBECTL, succeeds: &[("application/apply-patch", Apply)], ..PLAIN };

pub(super) const TERRAFORM: Tool =
    Tool { name: "Terraform", manager: "Terraform", succeeds: &[("HashiCorp", Update)], ..PLAIN };

pub(super) const PULUMI: Tool = Tool {
    name: "Pulumi",
    manager: "pulumi-kubernetes-*",
    succeeds: &[
        ("pulumi-kubernetes", Update),
        ("pulumi-kubernetes.exe", Update),
        ("pulumi-resource-kubernetes", Update),
    ],
    takeover: Some(Takeover::Pulumi),
    ..PLAIN
};

pub(super) const PULUMI_TAKEOVER: TakeoverRule = TakeoverRule {
    says: "Pulumi takes the entries of kubectl and its own old ones by itself",
    takes: |entry| kubectl::is_left_over(entry) || (!entry.is_apply() && entry.manager.starts_with("pulumi-")),
};
