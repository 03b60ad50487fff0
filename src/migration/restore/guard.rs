//! The rule for every restore: its dry run may differ from the live object only at the restored paths, and at the
//! defaults that depend on them.

use serde_json::Value;

use super::{
    differences::differences,
    losses::{Loss, present},
    put_back::put_back,
};
use crate::{
    probe::{Nature, Stop, Trial},
    ssa::{Element, Entries, FieldSet, Node, Origin, Path, Schema},
};

pub struct Guard<'a> {
    pub trial: &'a Trial<'a>,
    pub schema: &'a Schema,
    pub entries: &'a Entries,
}

/// What the server makes of a restore that keeps to the rule.
pub struct Passed<'a> {
    pub stored: &'a Value,
    pub dependent_defaults: Vec<Path>,
}

/// The live object with these losses put back.
pub fn restored(live: &Value, losses: &[&Loss]) -> Value {
    let mut object = live.clone();
    for loss in losses.iter().rev() {
        put_back(&mut object, loss);
    }
    object
}

impl<'a> Guard<'a> {
    /// The inner error is why these losses may not be put back together.
    pub fn check(&self, losses: &[&Loss]) -> Result<Result<Passed<'a>, String>, Stop> {
        let Trial { kind, live, .. } = self.trial;
        let stale = self.entries.iter().find(|entry| kind.origin == Origin::Crd && kind.is_stale(&entry.api_version));
        if let Some(entry) = stale.filter(|_| !losses.is_empty()) {
            return Ok(Err(format!(
                "any write would erase the object's entries, since {entry} names a version that the CRD has lost; \
                 first run a migration with `staleVersions: Relabel`"
            )));
        }
        let stored = match self.trial.probe(&restored(live, losses))? {
            Ok(stored) => stored,
            Err(why) => return Ok(Err(format!("the server refuses it: {why}"))),
        };
        // The server may also accept a value and not keep it, as when its field has left the schema.
        if !losses.iter().all(|loss| loss.is_back_in(stored, live)) {
            return Ok(Err(NOT_KEPT.into()));
        }
        let listed: FieldSet = losses.iter().map(|loss| loss.path.clone()).collect();
        let mut others = differences(self.schema, live, stored, &listed);
        others.retain(|path| !kind.is_counter(path));
        for path in &others {
            if !self.is_dependent_default(path, &listed)? {
                return Ok(Err(format!("the write would also change {path}, as a mutating webhook may")));
            }
        }
        Ok(Ok(Passed { stored, dependent_defaults: others }))
    }

    fn is_dependent_default(&self, path: &Path, listed: &FieldSet) -> Result<bool, Stop> {
        let Trial { kind, live, .. } = self.trial;
        if kind.is_alias(path) {
            return Ok(listed.covers(&path.parent().join(Element::field("serviceAccountName"))));
        }
        if present(path, live).is_some() {
            return Ok(!self.entries.own(kind, path) && self.trial.natures(&[], &[path])? == [Nature::Default]);
        }
        // No default adds a key to a map or an item to a list. And what any write would add depends on nothing.
        let parent = path.parent().elements().iter().fold(self.schema.root(), Node::child);
        let is_declared = matches!(path.elements().last(), Some(Element::Field(name)) if parent.declares(name));
        Ok(is_declared && self.trial.dry_run(live)?.is_ok_and(|unchanged| present(path, unchanged).is_none()))
    }
}

pub const NOT_KEPT: &str = "the server does not keep it";
