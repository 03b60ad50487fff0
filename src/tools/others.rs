//! The tools of which we know little more than their names.

use super::{
    PLAIN, Takeover, Tool, kubectl,
    takeover::{TakeoverRule, When},
};
use crate::ssa::{
    KUBECTL,
    Operation::{Apply, Update},
};

pub(super) const ALL: [&Tool; 3] = [&SVELTOS, &TERRAFORM, &PULUMI];

const SVELTOS: Tool =
    Tool { name: "Sveltos", manager: KUBECTL, succeeds: &[("application/apply-patch", Apply)], ..PLAIN };

const TERRAFORM: Tool = Tool { name: "Terraform", manager: "Terraform", succeeds: &[("HashiCorp", Update)], ..PLAIN };

const PULUMI: Tool = Tool {
    name: "Pulumi",
    manager: "pulumi-kubernetes-*",
    succeeds: &[
        ("pulumi-kubernetes", Update),
        ("pulumi-kubernetes.exe", Update),
        ("pulumi-resource-kubernetes", Update),
    ],
    takeover: Some(Takeover(&PULUMI_TAKEOVER)),
    ..PLAIN
};

const PULUMI_TAKEOVER: TakeoverRule = TakeoverRule {
    says: "Pulumi takes the entries of kubectl and its own old ones by itself",
    takes: |entry| kubectl::is_left_over(entry) || (!entry.is_apply() && entry.manager.starts_with("pulumi-")),
    when: When::Unknown,
    before_applying: None,
    second_apply: None,
    goes_by_last_applied: false,
};
