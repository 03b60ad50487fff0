//! A node port or a cluster IP belongs to one Service. Two manifests that ask for the same one each pass a dry run, and
//! the second fails the real apply.

use std::{collections::BTreeMap, fmt};

use serde_json::Value;

use super::Manifests;
use crate::{
    object::{GroupKind, Metadata, ObjectKey},
    ssa::KindModel,
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Claim {
    NodePort(u64),
    ClusterIp(String),
}

/// The first Service, by name, that asks for each.
pub(super) type FirstClaims = BTreeMap<Claim, ObjectKey>;

#[derive(Clone, Debug)]
pub(super) struct Clash {
    claim: Claim,
    with: ObjectKey,
}

fn claims(service: &Value) -> Vec<Claim> {
    let spec = &service["spec"];
    let mut claims = Vec::new();
    let ports = spec["ports"].as_array().into_iter().flatten().map(|port| &port["nodePort"]);
    for port in ports.chain([&spec["healthCheckNodePort"]]).filter_map(Value::as_u64) {
        if port != 0 {
            claims.push(Claim::NodePort(port));
        }
    }
    let addresses = spec["clusterIPs"].as_array().into_iter().flatten().chain([&spec["clusterIP"]]);
    for address in addresses.filter_map(Value::as_str) {
        if !["", "None"].contains(&address) {
            claims.push(Claim::ClusterIp(address.into()));
        }
    }
    claims
}

impl Manifests {
    /// What the object's `manifest` asks for, and an earlier one has asked for already.
    pub(super) fn clashes(&self, kind: &KindModel, object: &Metadata, manifest: &Value) -> Vec<Clash> {
        let mut clashes = Vec::new();
        if !kind.group.is_empty() || kind.kind != "Service" {
            return clashes;
        }
        for claim in claims(manifest) {
            let first = self.first_claims.get_or_init(|| self.find_first_claims(&GroupKind::of(kind))).get(&claim);
            if let Some(first) = first.filter(|first| **first != object.key()) {
                clashes.push(Clash { claim, with: first.clone() });
            }
        }
        clashes
    }

    fn find_first_claims(&self, services: &GroupKind) -> FirstClaims {
        let mut first = FirstClaims::new();
        for (kind, namespace, name) in self.iter().filter(|(kind, ..)| *kind == services) {
            for manifest in self.named(kind, namespace, name) {
                for claim in claims(&manifest.values()) {
                    first.entry(claim).or_insert_with(|| ObjectKey::new(namespace, name));
                }
            }
        }
        first
    }
}

impl Clash {
    /// The other Service then fails its own dry run.
    pub fn is_held_by(&self, live: &Value) -> bool {
        claims(live).contains(&self.claim)
    }
}

impl fmt::Display for Clash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = match self.claim {
            Claim::NodePort(_) => "node port",
            Claim::ClusterIp(_) => "cluster IP",
        };
        write!(f, "Service {} asks for the same {what}; change one of them", self.with)
    }
}
