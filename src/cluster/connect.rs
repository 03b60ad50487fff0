//! Finds the cluster as kubectl would.

use std::{env, net::IpAddr, path::PathBuf, time::Duration};

use http::{HeaderValue, Uri, header};
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};

use super::{ApiError, Call, Cluster, Turns};
use crate::text;

const SURVEYS_AT_ONCE: usize = 16;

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
    #[error("the proxy in HTTPS_PROXY or in the kubeconfig's proxy-url must be an http, https or socks5 URL")]
    ChooseProxy,
    #[error("can't reach the cluster at {0}: {1}; check that `kubectl version` works with this kubeconfig and context")]
    Reach(String, ApiError),
}

impl Cluster {
    /// Also proves that the server answers.
    pub async fn connect(connection: &Connection) -> Result<Self, ConnectError> {
        let (mut config, is_in_cluster) = configure(connection).await.map_err(ConnectError::Configure)?;
        config.proxy_url = proxy(&config)?;
        config.default_retry = false;
        let agent = HeaderValue::from_static(concat!("ssa-migrator/", env!("CARGO_PKG_VERSION")));
        config.headers.push((header::USER_AGENT, agent));
        let url = config.cluster_url.to_string();
        let client = config.clone().try_into().map_err(|error| ConnectError::Configure(text::root_cause(&error)))?;
        let cluster = Self {
            client,
            config: config.into(),
            multiplexer: None,
            survey_turns: Turns::new(SURVEYS_AT_ONCE).into(),
            request_timeout: connection.request_timeout,
            is_in_cluster,
        };
        match cluster.send(Call::path("/version")).await {
            Err(error @ (ApiError::Network(_) | ApiError::Unauthorized)) => Err(ConnectError::Reach(url, error)),
            _ => Ok(cluster),
        }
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
        || env::var_os("KUBECONFIG").is_some_and(|paths| !paths.is_empty());
    match config.await {
        Ok(config) => Ok((config, false)),
        Err(error @ (KubeconfigError::ParseProxyUrl(_) | KubeconfigError::ParseNoProxy(_))) => Err(error.to_string()),
        Err(_) if !named && env::var_os("KUBERNETES_SERVICE_HOST").is_some() => {
            kube::Config::incluster().map(|config| (config, true)).map_err(|error| error.to_string())
        }
        // The lines after the first would quote the file, credentials included.
        Err(error) => Err(text::printable(error.to_string().lines().next().unwrap_or_default()).into_owned()),
    }
}

/// As kubectl does and kube doesn't: a proxy with no scheme is HTTP, and the environment's is not for loopback.
fn proxy(config: &kube::Config) -> Result<Option<Uri>, ConnectError> {
    let Some(proxy) = &config.proxy_url else { return Ok(None) };
    let is_from = |variable| env::var(variable).is_ok_and(|text| text.parse().is_ok_and(|url: Uri| url == *proxy));
    let host = config.cluster_url.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_loopback = host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
    match proxy.scheme_str() {
        _ if is_loopback && (is_from("HTTPS_PROXY") || is_from("https_proxy")) => Ok(None),
        None => format!("http://{proxy}").parse().map(Some).map_err(|_| ConnectError::ChooseProxy),
        Some("http" | "https" | "socks5" | "socks5h") => Ok(Some(proxy.clone())),
        // kube's own message would quote the URL, password included.
        Some(_) => Err(ConnectError::ChooseProxy),
    }
}
