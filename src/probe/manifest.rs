//! A manifest as it was read, and what an apply of it sends.

use serde_json::Value;

use crate::ssa::{UNOWNED_METADATA, check, field_set};
use crate::{
    ssa::{FieldSet, KindModel, Path, Refusal},
    tools::{ARGO_CD, FLUX, HELM},
};

const FLUX_HELM: &str = "helm-controller";

/// The labels and annotations that tools add to what they apply, by the tools' manager names.
const ADDED_BY_TOOLS: [(&[&str], &str, &str); 10] = [
    (&[HELM, FLUX_HELM], "labels", "app.kubernetes.io/managed-by"),
    (&[HELM, FLUX_HELM], "annotations", "meta.helm.sh/release-name"),
    (&[HELM, FLUX_HELM], "annotations", "meta.helm.sh/release-namespace"),
    (&[FLUX_HELM], "labels", "helm.toolkit.fluxcd.io/name"),
    (&[FLUX_HELM], "labels", "helm.toolkit.fluxcd.io/namespace"),
    (&[FLUX], "labels", "kustomize.toolkit.fluxcd.io/name"),
    (&[FLUX], "labels", "kustomize.toolkit.fluxcd.io/namespace"),
    (&[ARGO_CD], "labels", "app.kubernetes.io/instance"),
    (&[ARGO_CD], "annotations", "argocd.argoproj.io/tracking-id"),
    (&[ARGO_CD], "annotations", "argocd.argoproj.io/installation-id"),
];

pub struct Manifest {
    pub api_version: String,
    /// Its file and line.
    pub place: String,
    /// Without what identifies the object. As text it takes a tenth of the memory.
    json: Box<str>,
}

/// A manifest that the schema accepts.
#[derive(Debug)]
pub struct Sent {
    /// The manifest's own if that is served, and otherwise the kind's current one.
    pub api_version: String,
    pub value: Value,
    /// What the applier will own.
    pub fields: FieldSet,
}

impl Manifest {
    /// `None` if it is nested too deeply to be read back.
    pub fn new(api_version: &str, place: String, mut object: Value) -> Option<Self> {
        let fields = object.as_object_mut()?;
        fields.retain(|name, _| name != "apiVersion" && name != "kind");
        let metadata = fields.get_mut("metadata")?.as_object_mut()?;
        metadata.retain(|name, _| !UNOWNED_METADATA.contains(&name.as_str()));
        if metadata.is_empty() {
            fields.remove("metadata");
        }
        let json = Some(object.to_string()).filter(|json| serde_json::from_str::<Value>(json).is_ok())?;
        Some(Self { api_version: api_version.into(), place, json: json.into() })
    }

    pub fn says_the_same_as(&self, other: &Self) -> bool {
        (&self.api_version, &self.json) == (&other.api_version, &other.json)
    }

    /// `None` if the kind has no schema. `is_applier` tells whether a manager is the one that applies it.
    pub fn sent(&self, kind: &KindModel, is_applier: impl Fn(&str) -> bool) -> Option<Result<Sent, Refusal>> {
        let api_version = kind.readable_version(&self.api_version).to_owned();
        let root = kind.schema(&api_version)?.root();
        let mut value: Value = serde_json::from_str(&self.json).ok()?;
        if let Err(refusal) = check(root, &value) {
            return Some(Err(refusal));
        }
        if kind.has_status {
            value.as_object_mut()?.remove("status");
        }
        let added = ADDED_BY_TOOLS.iter().filter(|(tools, ..)| tools.iter().any(|tool| is_applier(tool)));
        let added: FieldSet = added.map(|(_, map, key)| Path::of_fields(&["metadata", map, key])).collect();
        Some(Ok(Sent { fields: field_set(root, &value).union(&added), api_version, value }))
    }
}
