//! Reads a migration as the cluster stores it.

use kube::api::DynamicObject;
use serde::Deserialize;

use crate::{
    api::{InvalidSpec, Reason, Spec, Status},
    engine::{Declared, Reading, report::Progress},
    object::GroupKind,
    store::Totals,
};

pub fn spec_of(object: &DynamicObject) -> Result<Spec, InvalidSpec> {
    let spec = Spec::read(object.data["spec"].clone())?;
    spec.require_kinds().map(|()| spec)
}

pub(super) fn status_of(object: &DynamicObject) -> Status {
    Status::deserialize(&object.data["status"]).unwrap_or_default()
}

/// What its status says of the work so far.
pub fn totals_of(object: &DynamicObject) -> Totals {
    let counts = status_of(object).targets.into_iter();
    let migrated = counts.map(|target| (GroupKind { group: target.group, kind: target.kind }, target.counts.migrated));
    Totals { migrated: migrated.collect(), intents: 0 }
}

/// One that is being deleted counts as gone, however long someone's finalizer keeps it around.
pub fn is_in_force(object: &DynamicObject) -> bool {
    object.metadata.deletion_timestamp.is_none()
}

/// Whether `stopWhenSettled` has ended it. Only its status remembers that.
pub fn is_finished(object: &DynamicObject) -> bool {
    status_of(object).reason_at(object.metadata.generation.unwrap_or_default()) == Some(&Reason::Finished.to_string())
}

/// `None` unless it is in force.
pub(super) fn declared(object: &DynamicObject) -> Option<Declared<'_>> {
    let metadata = Some(&object.metadata).filter(|_| is_in_force(object))?;
    let read = || Reading {
        spec: spec_of(object),
        totals: totals_of(object),
        finished: is_finished(object).then(|| Progress::of_finished(status_of(object))),
    };
    let name = metadata.name.as_deref()?;
    let uid = metadata.uid.as_deref()?;
    let generation = metadata.generation?;
    Some(Declared { name, uid, generation, read: Box::new(read) })
}
