//! A valid migration, and which objects it selects.

use std::collections::HashSet;

use kube::core::{Selector, SelectorExt};

use crate::{
    api::{FLUX, InvalidSpec, JOURNAL_LABEL, Spec},
    object::Metadata,
    ownership::Rules,
    schema::KindModel,
};

#[derive(Clone)]
pub struct Migration {
    pub name: String,
    pub spec: Spec,
    pub rules: Rules,
    /// One for each of the spec's targets.
    label_selectors: Vec<Selector>,
    /// The namespaces that `namespaceSelector` picks. `None` if there is no selector, or they are not known yet.
    selected_namespaces: Option<HashSet<String>>,
}

impl Migration {
    pub fn new(name: &str, spec: Spec) -> Result<Self, InvalidSpec> {
        let selectors = spec.targets.iter().map(|target| target.label_selector.as_ref().map(Selector::from));
        let label_selectors = selectors.map(Option::unwrap_or_default).collect();
        Ok(Self { name: name.into(), rules: Rules::new(&spec)?, spec, label_selectors, selected_namespaces: None })
    }

    pub fn with_namespaces(&self, selected: HashSet<String>) -> Self {
        Self { selected_namespaces: Some(selected), ..self.clone() }
    }

    /// Applies `namespaceSelector` to all the namespaces that there are.
    pub fn select_namespaces<'a>(&mut self, namespaces: impl IntoIterator<Item = &'a Metadata>) {
        self.selected_namespaces = self.spec.namespace_selector.as_ref().map(Selector::from).map(|selector| {
            let selected = namespaces.into_iter().filter(|namespace| selector.matches(&namespace.labels));
            selected.map(|namespace| namespace.name.clone()).collect()
        });
    }

    pub fn selects(&self, kind: &KindModel, object: &Metadata) -> bool {
        let is_journal = kind.kind == "ConfigMap" && object.labels.contains_key(JOURNAL_LABEL);
        !is_journal
            && self.may_select(kind, &object.namespace)
            && self.spec.targets.iter().zip(&self.label_selectors).any(|(target, selector)| {
                target.covers(&kind.group, &kind.kind)
                    && target.names.as_ref().is_none_or(|names| names.contains(&object.name))
                    && selector.matches(&object.labels)
            })
    }

    /// Whether it selects this kind and namespace, whatever an object's name and labels.
    pub fn may_select(&self, kind: &KindModel, namespace: &str) -> bool {
        let is_listed = self.spec.namespaces.as_ref().is_none_or(|listed| listed.iter().any(|name| name == namespace));
        let is_selected = self.selected_namespaces.as_ref().is_none_or(|selected| selected.contains(namespace));
        (namespace.is_empty() || (is_listed && is_selected))
            && self.spec.targets.iter().any(|target| target.covers(&kind.group, &kind.kind))
    }

    /// Whether the object asks Flux to keep other managers' fields. Flux would remove them if it were given them.
    pub(super) fn leaves_to_flux(&self, object: &Metadata) -> bool {
        object.asks_flux_to_merge() && self.rules.gives_to(FLUX, &object.managed_fields)
    }
}
