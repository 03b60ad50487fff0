//! Counts one kind's objects for a standing audit: in all, and by the type, the manager and the namespace of findings.

use std::collections::{BTreeMap, BTreeSet};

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
    /// Those in which the kind has objects.
    pub(super) namespaces: BTreeSet<String>,
    pub(super) findings: BTreeMap<Subject, Counted>,
    /// The findings of the object that was added last, so that each counts once for it.
    current: Vec<Subject>,
}

/// What findings are counted by.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Subject {
    pub r#type: &'static str,
    pub manager: String,
    pub apply_manager: Option<String>,
}

#[derive(Default)]
pub(super) struct Counted {
    pub objects: i64,
    /// For series, which name no applier. So an object in the way of two appliers is only under the first.
    pub by_namespace: Vec<(Box<str>, i64)>,
    pub examples: Vec<ObjectKey>,
}

impl Subject {
    pub fn of(concern: &Concern) -> Self {
        let apply_manager = match concern {
            Concern::Shadow { apply_manager, .. } => Some(apply_manager.clone()),
            _ => None,
        };
        Self { r#type: concern.into(), manager: concern.manager().into(), apply_manager }
    }
}

impl Counts {
    pub fn add_object(&mut self, object: &Metadata) {
        self.start_object();
        self.summary.scanned += 1;
        if !self.namespaces.contains(&object.namespace) {
            self.namespaces.insert(object.namespace.clone());
        }
        let mut entries = object.managed_fields.iter().filter(|entry| entry.subresource.is_empty());
        let has_applier = entries.any(|entry| entry.operation == Operation::Apply && !is_system_name(&entry.manager));
        self.summary.server_side += i64::from(has_applier);
    }

    /// The findings that follow are about another object.
    pub fn start_object(&mut self) {
        self.current.clear();
    }

    pub fn add_finding(&mut self, concern: &Concern, object: &Metadata) {
        let key = Subject::of(concern);
        if self.current.contains(&key) {
            return;
        }
        let is_of_its_sort = |earlier: &Subject| (earlier.r#type == HAND_EDIT) == concern.is_hand_edit();
        if !self.current.iter().any(is_of_its_sort) {
            let total =
                if concern.is_hand_edit() { &mut self.summary.hand_edited } else { &mut self.summary.with_findings };
            *total += 1;
        }
        let is_in_series =
            self.current.iter().any(|earlier| earlier.r#type == key.r#type && earlier.manager == key.manager);
        self.current.push(key.clone());
        let counted = self.findings.entry(key).or_default();
        counted.objects += 1;
        // A list comes namespace by namespace.
        match counted.by_namespace.last_mut().filter(|(namespace, _)| **namespace == object.namespace) {
            _ if is_in_series => {}
            Some((_, objects)) => *objects += 1,
            None => counted.by_namespace.push((object.namespace.as_str().into(), 1)),
        }
        if counted.examples.len() < EXAMPLES {
            counted.examples.push(object.key());
        }
    }
}
