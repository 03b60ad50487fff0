//! Chooses what to save of an object, and copies that.

use serde_json::Value;

use super::{Backup, format::Overwritten};
use crate::{
    api::BackupLevel,
    object::{GroupKind, Metadata, secrets_in},
    probe::{Change, Probed},
    ssa::{self, Element, Entries, FieldSet, KindModel, Path, RawJson},
};

/// The parts of an object that the next apply could remove after a write, or that it will overwrite.
pub struct Capture {
    pub api_version: String,
    parts: FieldSet,
    heirs: Vec<String>,
    /// The parts that the apply may overwrite.
    overwritable: FieldSet,
    /// Those that it is forecast to, and the object after that.
    overwritten: Option<(FieldSet, Value)>,
}

impl Capture {
    /// `applied` are the entries with only what their managers have really applied, and `given` are the fields that the
    /// write hands over. What is `meant_to_go` is saved even if it has been applied. Status is left out: its
    /// controller rebuilds it.
    pub fn new(applied: &Entries, after: &Entries, given: &FieldSet, meant_to_go: &FieldSet, kind: &KindModel) -> Self {
        let mut capture = Self {
            api_version: kind.api_version.clone(),
            parts: FieldSet::default(),
            heirs: Vec::new(),
            overwritable: FieldSet::default(),
            overwritten: None,
        };
        let status = kind.out_of_reach("");
        for heir in after.iter().filter(|entry| entry.is_applied_by(&entry.manager)) {
            // The worst case: it sends what it did, and whoever shares an inherited field lets go of it too.
            let others = after.all_fields().difference(&heir.fields);
            let staying = outside(applied.fields_like(heir), meant_to_go).union(&others);
            let mut parts = ssa::pruned(kind.schema_or_guess(&heir.api_version), &heir.fields, &staying).roots();
            parts.retain(|part| !given.at(part).is_empty() && part.elements().first() != status.as_ref());
            let parts: FieldSet = parts.into_iter().collect();
            if !parts.is_empty() {
                capture.api_version = kind.version_with(&heir.fields, &heir.api_version).into();
                capture.parts = capture.parts.union(&parts);
                capture.heirs.push(heir.manager.clone());
            }
        }
        capture
    }

    /// Adds what the apply of `applier`'s manifest removes or overwrites, but for values that it had applied itself.
    pub fn add_losses(&mut self, kind: &KindModel, applier: &str, probed: &Probed<'_>, changes: &[Change]) {
        let mut losses: Vec<_> = changes.iter().filter(|change| change.is_others_loss()).collect();
        if self.is_empty() {
            let paths = losses.iter().map(|change| change.path.clone()).collect();
            self.api_version = kind.version_with(&paths, probed.trial.api_version).into();
        }
        losses.retain(|change| kind.schema_or_guess(&self.api_version).has(&change.path));
        if losses.is_empty() {
            return;
        }

        self.add(applier, &losses.iter().map(|change| change.path.clone()).collect());
        let replaced = losses.iter().filter(|change| change.is_replaced_by_apply());
        let replaced: FieldSet = replaced.map(|change| change.path.clone()).collect();
        self.overwritable = self.overwritable.union(&replaced);
        self.overwritten = (!replaced.is_empty()).then(|| (replaced, probed.result().clone()));
    }

    /// Adds values that others have set and no longer own. A later manifest may overwrite those, if this one doesn't.
    pub fn add_others_values(&mut self, kind: &KindModel, applier: &str, fields: &FieldSet) {
        let schema = kind.schema_or_guess(&self.api_version);
        let stored = schema.fold(&kind.with_stored_forms(fields)).leaves();
        let is_value = |path: &Path| schema.is_atomic(path) && !is_key_field(path) && !kind.is_write_only(path);
        let values: FieldSet = stored.into_iter().filter(is_value).collect();
        if !values.is_empty() {
            self.add(applier, &values);
            self.overwritable = self.overwritable.union(&values);
        }
    }

    fn add(&mut self, heir: &str, parts: &FieldSet) {
        self.parts = self.parts.union(parts);
        if !self.heirs.iter().any(|known| known == heir) {
            self.heirs.push(heir.into());
        }
    }

    pub fn is_empty(&self) -> bool {
        self.heirs.is_empty()
    }

    /// `values` are the object's at `api_version`.
    pub fn copy(
        self,
        level: BackupLevel,
        kind: &KindModel,
        object: &Metadata,
        values: &Value,
        forecast: FieldSet,
    ) -> Backup {
        let secrets_of = |object: &Value| match level {
            BackupLevel::ValuesAndSecrets => FieldSet::default(),
            _ => secrets_in(kind.schema_or_guess(&self.api_version), object),
        };
        let mut copy = around(values, &self.parts);
        let withheld: FieldSet = secrets_of(values).paths().into_iter().flat_map(|path| self.saved_of(path)).collect();
        ssa::remove(&mut copy, &withheld);
        let by = self.overwritten.map_or(Value::Null, |(paths, after)| {
            let mut by = around(&after, &paths);
            ssa::remove(&mut by, &secrets_of(&after));
            by
        });
        let overwritten = Some(Overwritten { paths: self.overwritable, by: RawJson::of(&by) });
        let overwritten = overwritten.filter(|overwritten| !overwritten.paths.is_empty());
        Backup {
            kind: GroupKind::of(kind),
            api_version: self.api_version,
            namespace: object.namespace.clone(),
            name: object.name.clone(),
            uid: object.uid.clone(),
            resource_version: object.resource_version.clone(),
            parts: self.parts,
            values: RawJson::of(&copy),
            withheld,
            heirs: self.heirs,
            forecast,
            overwritten,
        }
    }

    /// What would be saved at or under the path.
    fn saved_of(&self, path: Path) -> Vec<Path> {
        if self.parts.covers(&path) {
            vec![path]
        } else {
            self.parts.at(&path).roots().iter().map(|part| path.followed_by(part)).collect()
        }
    }
}

fn is_key_field(path: &Path) -> bool {
    matches!(path.elements(), [.., item, Element::Field(name)] if item.key_fields().contains_key(&**name))
}

fn outside(fields: &FieldSet, parts: &FieldSet) -> FieldSet {
    if parts.is_member() {
        FieldSet::default()
    } else {
        fields.map(fields.is_member(), |element, child| outside(child, parts.child(element)))
    }
}

/// Copies the parts, and as much of the rest as tells where they were.
fn around(value: &Value, parts: &FieldSet) -> Value {
    match value {
        _ if parts.is_member() => value.clone(),
        _ if parts.is_empty() => Value::Null,
        Value::Object(fields) => {
            fields.iter().map(|(name, field)| (name, around(field, parts.child(&Element::field(name))))).collect()
        }
        Value::Array(items) => {
            let like = parts.children().next().map(|(element, _)| element);
            let copy = |item: &Value| {
                let Some(element @ Element::Key(_)) = like.and_then(|like| like.sibling(item)) else {
                    return item.clone();
                };
                let mut copy = around(item, parts.child(&element));
                for (name, _) in element.key_fields() {
                    copy[&name] = item[&name].clone();
                }
                copy
            };
            items.iter().map(copy).collect()
        }
        _ => Value::Null,
    }
}
