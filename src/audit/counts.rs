//! Counts one kind's objects for a standing audit: in all, and by the type, the manager and the namespace of findings.

use std::collections::BTreeMap;

use super::Concern;
use crate::{
    api::AuditSummary,
    object::{Metadata, ObjectKey},
    ssa::Operation,
    tools::is_system_name,
};

const EXAMPLES: usize = 3;

/// The type of `Concern::HandEdit`.
pub const HAND_EDIT: &str = "HandEdit";

#[derive(Default)]
pub struct Counts {
    pub summary: AuditSummary,
    /// By type and manager.
    pub(super) findings: BTreeMap<(&'static str, String), Counted>,
    /// The findings of the object that was added last, so that each counts once for it.
    current: Vec<(&'static str, String)>,
}

#[derive(Default)]
pub(super) struct Counted {
    pub by_namespace: Vec<(Box<str>, i64)>,
    pub examples: Vec<ObjectKey>,
}

impl Counts {
    pub fn add_object(&mut self, object: &Metadata) {
        self.start_object();
        self.summary.scanned += 1;
        let mut entries = object.managed_fields.iter().filter(|entry| entry.subresource.is_empty());
        let has_applier = entries.any(|entry| entry.operation == Operation::Apply && !is_system_name(&entry.manager));
        self.summary.server_side += i64::from(has_applier);
    }

    /// The findings that follow are about another object.
    pub fn start_object(&mut self) {
        self.current.clear();
    }

    pub fn add_finding(&mut self, concern: &Concern, object: &Metadata) {
        let key = (concern.into(), concern.manager().to_owned());
        if self.current.contains(&key) {
            return;
        }
        let is_of_its_sort = |(type_, _): &(&str, String)| (*type_ == HAND_EDIT) == concern.is_hand_edit();
        if !self.current.iter().any(is_of_its_sort) {
            let total =
                if concern.is_hand_edit() { &mut self.summary.hand_edited } else { &mut self.summary.with_findings };
            *total += 1;
        }
        self.current.push(key.clone());
        let counted = self.findings.entry(key).or_default();
        // A list comes namespace by namespace.
        match counted.by_namespace.last_mut().filter(|(namespace, _)| **namespace == object.namespace) {
            Some((_, objects)) => *objects += 1,
            None => counted.by_namespace.push((object.namespace.as_str().into(), 1)),
        }
        if counted.examples.len() < EXAMPLES {
            counted.examples.push(object.key());
        }
    }
}

impl Counted {
    pub fn objects(&self) -> i64 {
        self.by_namespace.iter().map(|(_, objects)| objects).sum()
    }
}
