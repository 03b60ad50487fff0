//! A request, and the permission that it needs.

use http::{Method, header};
use kube::client::Body;
use serde::Serialize;

use super::{ApiError, Collection, permission::Permission, resource::encode};
use crate::{api::OWN_MANAGER, text};

const JSON: &str = "application/json";

/// A request. Its verb is RBAC's word for it.
pub struct Call<'a> {
    method: Method,
    url: String,
    accept: &'static str,
    body: Option<(&'static str, Vec<u8>)>,
    pub(super) needs: Permission<'a>,
}

impl<'a> Call<'a> {
    fn new(method: Method, verb: &'static str, collection: &'a Collection, url: String) -> Self {
        Self { method, url, accept: JSON, body: None, needs: Permission::on(collection, verb) }
    }

    pub fn path(path: &'a str) -> Self {
        let needs = Permission { verb: "get", group: "", resource: path, subresource: None, namespace: None };
        Self { method: Method::GET, url: path.into(), accept: JSON, body: None, needs }
    }

    pub fn get(collection: &'a Collection, name: &str) -> Self {
        Self::new(Method::GET, "get", collection, collection.url_of(name))
    }

    pub fn list(collection: &'a Collection) -> Self {
        Self::new(Method::GET, "list", collection, collection.url())
    }

    pub(super) fn watch(collection: &'a Collection) -> Self {
        Self::new(Method::GET, "watch", collection, collection.url()).query("watch", "true")
    }

    pub fn create(collection: &'a Collection, object: &impl Serialize) -> Self {
        Self::new(Method::POST, "create", collection, collection.url()).body(JSON, object)
    }

    pub fn update(collection: &'a Collection, name: &str, object: &impl Serialize) -> Self {
        Self::new(Method::PUT, "update", collection, collection.url_of(name)).body(JSON, object)
    }

    pub fn delete(collection: &'a Collection, name: &str) -> Self {
        Self::new(Method::DELETE, "delete", collection, collection.url_of(name))
    }

    pub fn merge_patch(collection: &'a Collection, name: &str, patch: &impl Serialize) -> Self {
        Self::new(Method::PATCH, "patch", collection, collection.url_of(name))
            .body("application/merge-patch+json", patch)
    }

    pub(super) fn json_patch(collection: &'a Collection, name: &str, patch: &impl Serialize) -> Self {
        Self::new(Method::PATCH, "patch", collection, collection.url_of(name))
            .body("application/json-patch+json", patch)
    }

    pub(super) fn apply_status(collection: &'a Collection, name: &str, object: &impl Serialize) -> Self {
        let mut call = Self::new(Method::PATCH, "patch", collection, collection.url_of(name) + "/status");
        call.needs.subresource = Some("status");
        call.body("application/apply-patch+yaml", object).query("force", "true")
    }

    pub fn query(mut self, name: &str, value: &str) -> Self {
        let separator = if self.url.contains('?') { '&' } else { '?' };
        self.url += &format!("{separator}{name}={}", encode(value));
        self
    }

    pub fn accept(self, accept: &'static str) -> Self {
        Self { accept, ..self }
    }

    /// Asks for objects without their bodies. A server that can't do that sends them whole.
    pub fn metadata_only(self) -> Self {
        match self.needs.verb {
            "list" => self.accept("application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"),
            _ => self.accept("application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"),
        }
    }

    pub(super) fn into_request(self) -> Result<http::Request<Body>, ApiError> {
        let request = http::Request::builder().method(self.method).uri(self.url).header(header::ACCEPT, self.accept);
        let request = match self.body {
            Some((content_type, body)) => request.header(header::CONTENT_TYPE, content_type).body(body.into()),
            None => request.body(Vec::new().into()),
        };
        request.map_err(|error| ApiError::Denied(format!("the request can't be made: {error}")))
    }

    fn body(self, content_type: &'static str, body: &impl Serialize) -> Self {
        // JSON counts as YAML for an apply only if it has none of the characters that YAML forbids.
        let json = serde_json::to_string(body).unwrap_or_default();
        let json = match content_type.ends_with("yaml") {
            true => text::escape(&json, |c| text::is_unsafe(c) || matches!(c, '\u{fffe}' | '\u{ffff}')).into_owned(),
            false => json,
        };
        Self { body: Some((content_type, json.into_bytes())), ..self }.query("fieldManager", OWN_MANAGER)
    }
}
