//! The apply of a manifest that has no live object yet.

use serde_json::{Value, json};

use super::{Applies, ObjectDiff, Outcome};
use crate::{
    common::text::printable,
    object::{GroupKind, Masked, Metadata, ObjectKey},
    probe::{Change, Probe, Rejection, Shown},
    ssa::{self, KindModel, Schema},
    tools::Exception,
};

/// An object that is yet to be tried as a dry run.
pub struct Creation {
    /// As the tool sends it.
    pub object: Value,
    changes: Vec<Change>,
}

impl Applies {
    /// The error is the result, where no dry run can add to it.
    pub fn creation(&self, kind: &KindModel, key: &ObjectKey) -> Result<Creation, Box<ObjectDiff>> {
        let namespace = key.namespace().unwrap_or_default().into();
        let metadata = Metadata { name: key.name().into(), namespace, ..Metadata::default() };
        let (_, request) = self.request(kind, &metadata, None)?;
        request.check_before_creation().map_err(|refusal| ObjectDiff::rejected(refusal.to_string()))?;
        let schema = kind.schema_or_guess(&request.api_version);
        Ok(Creation::new(schema, (&request.api_version, &kind.kind), key, request.value.clone()))
    }

    /// For a manifest whose kind the server does not serve.
    pub fn of_unknown_kind(&self, id: &GroupKind, key: &ObjectKey) -> ObjectDiff {
        let Some(manifest) = self.manifests.first(id, key) else {
            return ObjectDiff::unchecked("it has no manifest");
        };
        if let Some(Exception::Skipped(why)) = self.applier().exception(&manifest.marks, None) {
            return ObjectDiff::skipped(why);
        }
        if self.crd_of(id).is_none() {
            return ObjectDiff::rejected("the server does not serve its kind, and the manifests have no CRD for it");
        }
        let creation = Creation::new(Schema::guess(), (&manifest.api_version, &id.kind), key, manifest.values());
        creation.probed(Probe::NotMade("its CRD comes with the same manifests".into()))
    }

    /// The name and the values of the CRD among the manifests that defines this kind.
    pub fn crd_of(&self, id: &GroupKind) -> Option<(&str, Value)> {
        let crds = self.manifests.iter().filter(|(kind, _, name)| kind.is_crd() && name.ends_with(&id.group));
        let mut crds = crds.filter_map(|(kind, namespace, name)| {
            Some((name, self.manifests.named(kind, namespace, name).first()?.values()))
        });
        crds.find(|(_, crd)| crd["spec"]["group"] == *id.group && crd["spec"]["names"]["kind"] == *id.kind)
    }

    /// What stands for the dry run in a namespace that does not exist.
    pub fn without_namespace(&self, namespace: &str) -> Probe {
        let is_it =
            |kind: &GroupKind, name: &str| kind.group.is_empty() && kind.kind == "Namespace" && name == namespace;
        if self.manifests.iter().any(|(kind, _, name)| is_it(kind, name)) {
            return Probe::NotMade("its namespace comes with the same manifests".into());
        }
        let why = format!("there is no namespace {}; create it, or add it to the manifests", printable(namespace));
        Probe::Rejected(Rejection::Invalid(why))
    }
}

impl Creation {
    fn new(schema: &Schema, (api_version, kind): (&str, &str), key: &ObjectKey, mut object: Value) -> Self {
        let mut empty = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": key.name()}});
        if let Some(namespace) = key.namespace() {
            empty["metadata"]["namespace"] = json!(namespace);
            object["metadata"]["namespace"] = json!(namespace);
        }
        object["apiVersion"] = json!(api_version);
        object["kind"] = json!(kind);
        object["metadata"]["name"] = json!(key.name());

        let masked = Masked::new(schema, &[&object]);
        let added = |change: ssa::Change| {
            let value = Shown::new(&masked.hide(&change.path, change.path.value_in(&object)?));
            Some(Change::added(change.path, value))
        };
        let changes = ssa::changes(schema, &empty, &object).into_iter().filter_map(added).collect();
        Self { object, changes }
    }

    pub fn probed(self, probe: Probe) -> ObjectDiff {
        let created = ObjectDiff { outcome: Outcome::Created, changes: self.changes, ..ObjectDiff::default() };
        match probe {
            Probe::Passed(_) => created,
            Probe::Rejected(why) => {
                ObjectDiff { outcome: Outcome::Rejected, rejected: Some(why.to_string()), ..created }
            }
            Probe::NotMade(why) => {
                ObjectDiff { unchecked: vec![format!("whether the server accepts it, since {why}")], ..created }
            }
        }
    }
}
