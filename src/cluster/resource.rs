//! Kinds, and where their objects are served.

use std::fmt;

use kube::core::request::Error;

use crate::{
    api::is_object_name,
    object::{GroupKind, ObjectKey, write_qualified},
    ssa::KindModel,
};

/// A resource at one version, in one namespace or in all.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Collection {
    pub api_version: String,
    pub plural: String,
    pub namespace: Option<String>,
    /// Narrows its lists and watches.
    pub label_selector: Option<&'static str>,
}

/// A kind with all that is needed to migrate it.
#[derive(Debug, PartialEq)]
pub struct Resource {
    pub model: KindModel,
    pub plural: String,
    pub namespaced: bool,
}

pub(super) fn api_root(api_version: &str) -> String {
    let prefix = if GroupKind::group_of(api_version).is_empty() { "api" } else { "apis" };
    format!("/{prefix}/{api_version}")
}

impl Collection {
    pub fn new(api_version: &str, plural: &str) -> Self {
        Self { api_version: api_version.into(), plural: plural.into(), namespace: None, label_selector: None }
    }

    pub fn namespaces() -> Self {
        Self::new("v1", "namespaces")
    }

    pub fn config_maps(namespace: &str) -> Self {
        Self::new("v1", "configmaps").within(Some(namespace))
    }

    pub fn secrets(namespace: &str) -> Self {
        Self::new("v1", "secrets").within(Some(namespace))
    }

    pub fn crds() -> Self {
        Self::new("apiextensions.k8s.io/v1", "customresourcedefinitions")
    }

    pub fn within(self, namespace: Option<&str>) -> Self {
        Self { namespace: namespace.map(String::from), ..self }
    }

    pub fn labelled(self, selector: &'static str) -> Self {
        Self { label_selector: Some(selector), ..self }
    }

    pub(super) fn at(self, api_version: &str) -> Self {
        Self { api_version: api_version.into(), ..self }
    }

    pub fn group(&self) -> &str {
        GroupKind::group_of(&self.api_version)
    }

    pub(super) fn url(&self) -> Result<String, Error> {
        let root = api_root(&self.api_version);
        match &self.namespace {
            Some(namespace) if is_object_name(namespace) => {
                Ok(format!("{root}/namespaces/{namespace}/{}", self.plural))
            }
            // One from a journal or a kubeconfig could otherwise lead to any path.
            Some(namespace) => Err(Error::Validation(format!("{namespace:?} is not a namespace's name"))),
            None => Ok(format!("{root}/{}", self.plural)),
        }
    }
}

impl Resource {
    pub fn group_kind(&self) -> GroupKind {
        GroupKind::of(&self.model)
    }

    /// The name that its CRD has, if it has one.
    pub fn crd_name(&self) -> String {
        self.collection(None).to_string()
    }

    pub fn collection(&self, namespace: Option<&str>) -> Collection {
        Collection::new(&self.model.api_version, &self.plural).within(namespace)
    }

    pub(super) fn collection_of(&self, key: &ObjectKey) -> Collection {
        self.collection(key.namespace())
    }
}

impl fmt::Display for Collection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_qualified(f, &self.plural, self.group())
    }
}
