//! One way to the server, with a deadline, metrics and no hidden retry.

use std::{io, path::PathBuf, time::Duration};

use bytes::Bytes;
use futures::{Stream, stream};
use http::{HeaderValue, Method, header};
use http_body_util::BodyExt;
use kube::{
    client::Body,
    config::{KubeConfigOptions, Kubeconfig},
};
use serde::{Serialize, de::DeserializeOwned};
use tokio::time::{Instant, timeout};

use super::{ApiError, Collection, error::Permission, resource::encode};
use crate::{api::OWN_MANAGER, metrics::METRICS, text};

const JSON: &str = "application/json";

#[derive(Clone)]
pub struct Cluster {
    client: kube::Client,
    pub(super) request_timeout: Duration,
    /// We reach it as a pod's ServiceAccount.
    pub is_around_us: bool,
}

/// Where the cluster is, as kubectl would be told.
pub struct Connection {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub request_timeout: Duration,
}

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("no usable cluster configuration ({0}); pass --kubeconfig or --context, or set KUBECONFIG")]
    Configure(String),
    #[error("can't reach the cluster at {0}: {1}; check that `kubectl version` works with this kubeconfig and context")]
    Reach(String, ApiError),
}

/// A request. Its verb is RBAC's word for it.
pub struct Call<'a> {
    method: Method,
    url: String,
    accept: &'static str,
    body: Option<(&'static str, Vec<u8>)>,
    needs: Permission<'a>,
}

impl<'a> Call<'a> {
    fn new(method: Method, verb: &'static str, collection: &'a Collection, url: String) -> Self {
        let namespace = collection.namespace.as_deref();
        let needs = Permission { verb, group: collection.group(), resource: &collection.plural, namespace };
        Self { method, url, accept: JSON, body: None, needs }
    }

    pub fn path(path: &'a str) -> Self {
        let needs = Permission { verb: "get", group: "", resource: path, namespace: None };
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
        let call = Self::new(Method::PATCH, "patch", collection, collection.url_of(name) + "/status");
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

impl Cluster {
    /// Also proves that the server answers.
    pub async fn connect(connection: &Connection) -> Result<Self, ConnectError> {
        let (mut config, is_around_us) = configure(connection).await.map_err(ConnectError::Configure)?;
        config.default_retry = false;
        let agent = HeaderValue::from_static(concat!("ssa-migrator/", env!("CARGO_PKG_VERSION")));
        config.headers.push((header::USER_AGENT, agent));
        let url = config.cluster_url.to_string();
        let client = config.try_into().map_err(|error| ConnectError::Configure(text::root_cause(&error)))?;
        let cluster = Self { client, request_timeout: connection.request_timeout, is_around_us };
        match cluster.send(Call::path("/version")).await {
            Err(error @ (ApiError::Network(_) | ApiError::Unauthorized)) => Err(ConnectError::Reach(url, error)),
            _ => Ok(cluster),
        }
    }

    /// The context's namespace, or in a pod its own.
    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    pub fn kube_client(&self) -> kube::Client {
        self.client.clone()
    }

    pub async fn send(&self, call: Call<'_>) -> Result<Bytes, ApiError> {
        self.collect(self.open(call).await?).await
    }

    pub async fn fetch<T: DeserializeOwned>(&self, call: Call<'_>) -> Result<T, ApiError> {
        serde_json::from_slice(&self.send(call).await?).map_err(unreadable_answer)
    }

    /// Creates an object, and first its namespace if that is missing.
    pub async fn create_with_namespace<T: Serialize>(
        &self,
        collection: &Collection,
        object: &T,
    ) -> Result<Bytes, ApiError> {
        let first = self.send(Call::create(collection, object)).await;
        let (Err(ApiError::NotFound), Some(name)) = (&first, &collection.namespace) else { return first };
        let namespace = serde_json::json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        match self.send(Call::create(&Collection::namespaces(), &namespace)).await {
            Ok(_) | Err(ApiError::Conflict) => self.send(Call::create(collection, object)).await,
            Err(ApiError::Forbidden(_)) => Err(ApiError::Forbidden(format!(
                "namespace {name} is missing, and we may not create it; create it, or choose another with --state-namespace"
            ))),
            Err(error) => Err(error),
        }
    }

    /// The body of a successful answer, not yet read.
    pub(super) async fn open(&self, call: Call<'_>) -> Result<Body, ApiError> {
        let Call { method, url, accept, body, needs } = call;
        let request = http::Request::builder().method(method).uri(url).header(header::ACCEPT, accept);
        let request = match body {
            Some((content_type, body)) => request.header(header::CONTENT_TYPE, content_type).body(body.into()),
            None => request.body(Vec::new().into()),
        };
        let request = request.map_err(|error| ApiError::Denied(format!("the request can't be made: {error}")))?;
        let started = Instant::now();
        let response = self.in_time(self.client.send(request)).await;
        let code = response.as_ref().map_or(0, |response| response.status().as_u16());
        METRICS.api_requests.with_label_values(&[needs.verb, &code.to_string()]).inc();
        METRICS.api_latency.with_label_values(&[needs.verb]).observe(started.elapsed().as_secs_f64());

        let (head, body) = response?.into_parts();
        if head.status.is_success() {
            return Ok(body);
        }
        let seconds = head.headers.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse::<u64>().ok());
        let retry_after = seconds.map(|seconds| Duration::from_secs(seconds.clamp(1, 60)));
        Err(ApiError::from_status(code, &self.collect(body).await?, retry_after, &needs))
    }

    async fn collect(&self, body: Body) -> Result<Bytes, ApiError> {
        self.in_time(body.collect_bytes()).await
    }

    async fn in_time<T>(&self, step: impl Future<Output = kube::Result<T>>) -> Result<T, ApiError> {
        match timeout(self.request_timeout, step).await {
            Ok(result) => result.map_err(|error| ApiError::Network(text::root_cause(&error))),
            Err(_) => Err(ApiError::Network("timed out".into())),
        }
    }
}

/// A body piece by piece. It fails if nothing comes for `silence`.
pub(super) fn chunks(body: Body, silence: Duration) -> impl Stream<Item = io::Result<Bytes>> + Send + Unpin {
    Box::pin(stream::try_unfold(body, move |mut body| async move {
        let frame = timeout(silence, body.frame()).await?.transpose().map_err(io::Error::other)?;
        Ok(frame.map(|frame| (frame.into_data().unwrap_or_default(), body)))
    }))
}

/// serde's message would quote the value that it stumbled on.
pub(super) fn unreadable_answer(error: serde_json::Error) -> ApiError {
    match error.is_io() || error.is_eof() {
        true => ApiError::Network("the answer broke off".into()),
        false => ApiError::Server("the API server's answer can't be read".into()),
    }
}

/// Also tells whether the configuration is the pod's own.
async fn configure(connection: &Connection) -> Result<(kube::Config, bool), String> {
    let options = KubeConfigOptions { context: connection.context.clone(), ..Default::default() };
    let from_file = match &connection.kubeconfig {
        Some(path) => Kubeconfig::read_from(path),
        None => Kubeconfig::read(),
    };
    let config = async { kube::Config::from_custom_kubeconfig(from_file?, &options).await };
    // A cluster that was asked for by name must never be swapped for the one that we happen to run in.
    let named = connection.kubeconfig.is_some()
        || connection.context.is_some()
        || std::env::var_os("KUBECONFIG").is_some_and(|paths| !paths.is_empty());
    match config.await {
        Ok(config) => Ok((config, false)),
        Err(_) if !named && std::env::var_os("KUBERNETES_SERVICE_HOST").is_some() => {
            kube::Config::incluster().map(|config| (config, true)).map_err(|error| error.to_string())
        }
        // The lines after the first would quote the file, credentials included.
        Err(error) => Err(text::printable(error.to_string().lines().next().unwrap_or_default()).into_owned()),
    }
}
