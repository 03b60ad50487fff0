//! A valid migration, and which objects it selects.

use std::{
    collections::HashSet,
    sync::atomic::{AtomicU64, Ordering},
};

use crate::{
    api::{FLUX, InvalidSpec, JOURNAL_LABEL, Spec},
    object::Metadata,
    rewrite::{KindModel, Rules},
    sync::Lock,
};

pub struct Definition {
    pub name: String,
    pub spec: Spec,
    pub rules: Rules,
    /// Higher for each later definition.
    pub(super) serial: u64,
    /// The namespaces that `namespaceSelector` picks, once they are known.
    pub(super) selected_namespaces: Lock<Option<HashSet<String>>>,
    /// How often those have changed.
    selections: AtomicU64,
}

/// Differs whenever a definition may select other objects than before.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Edition {
    serial: u64,
    selections: u64,
}

impl Definition {
    pub fn new(name: &str, spec: Spec) -> Result<Self, InvalidSpec> {
        static SERIAL: AtomicU64 = AtomicU64::new(1);
        let serial = SERIAL.fetch_add(1, Ordering::Relaxed);
        Ok(Self {
            name: name.into(),
            rules: Rules::new(&spec)?,
            spec,
            serial,
            selected_namespaces: Lock::default(),
            selections: AtomicU64::new(0),
        })
    }

    /// Settles `namespaceSelector` once, for a definition that is not being run.
    pub fn select_namespaces<'a>(&self, namespaces: impl IntoIterator<Item = &'a Metadata>) {
        let Some(selector) = &self.spec.namespace_selector else { return };
        let selected = namespaces.into_iter().filter(|namespace| selector.matches(&namespace.labels));
        *self.selected_namespaces.lock() = Some(selected.map(|namespace| namespace.name.clone()).collect());
    }

    pub fn selects(&self, kind: &KindModel, object: &Metadata) -> bool {
        let mut targets = self.spec.targets.iter().filter(|target| target.covers(&kind.group, &kind.kind));
        let is_journal = kind.kind == "ConfigMap" && object.labels.contains_key(JOURNAL_LABEL);
        !is_journal
            && self.reaches(kind, &object.namespace)
            && targets.any(|target| {
                target.names.as_ref().is_none_or(|names| names.contains(&object.name))
                    && target.label_selector.as_ref().is_none_or(|selector| selector.matches(&object.labels))
            })
    }

    /// Giving Flux the fields that it was asked to keep would make it remove them.
    pub(super) fn leaves_to_flux(&self, object: &Metadata) -> bool {
        object.asks_flux_to_merge() && self.rules.gives_to(FLUX, &object.managed_fields)
    }

    /// Whether it may select objects of this kind in this namespace. While the namespaces are unknown, it may.
    pub(super) fn reaches(&self, kind: &KindModel, namespace: &str) -> bool {
        let selected = || self.selected_namespaces.lock().as_ref().is_none_or(|selected| selected.contains(namespace));
        self.lists(kind, namespace) && (namespace.is_empty() || selected())
    }

    /// Like `reaches`, whatever `namespaceSelector` picks just now.
    pub(super) fn lists(&self, kind: &KindModel, namespace: &str) -> bool {
        let listed = || self.spec.namespaces.as_ref().is_none_or(|listed| listed.iter().any(|name| name == namespace));
        self.spec.targets.iter().any(|target| target.covers(&kind.group, &kind.kind))
            && (namespace.is_empty() || listed())
    }

    pub(super) fn edition(&self) -> Edition {
        Edition { serial: self.serial, selections: self.selections.load(Ordering::SeqCst) }
    }

    pub(super) fn note_new_selection(&self) {
        self.selections.fetch_add(1, Ordering::SeqCst);
    }
}
