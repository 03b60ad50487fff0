//! Finds the cluster as kubectl would. Every place where kube alone would differ is here, and `docs/reference/commands.md` lists
//! the differences that remain.

use std::{env, fs, net::IpAddr, path::PathBuf, time::Duration};

use http::Uri;
use kube::config::{AuthInfo, KubeConfigOptions, Kubeconfig, KubeconfigError, NamedCluster, NamedContext};
use secrecy::ExposeSecret;

use crate::common::text;

/// The name of the context and cluster that `--server` stands for where there is no kubeconfig.
const FROM_FLAGS: &str = "--server";

/// Where the cluster is and who we are, as kubectl would be told.
pub struct Connection {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub server: Option<String>,
    pub certificate_authority: Option<PathBuf>,
    pub insecure_skip_tls_verify: bool,
    pub token: Option<String>,
    pub as_user: Option<String>,
    pub as_groups: Vec<String>,
    pub request_timeout: Duration,
}

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("no usable cluster configuration ({0}); pass --kubeconfig or --context, or set KUBECONFIG")]
    Load(String),
    #[error(
        "the cluster's address must be a URL such as https://HOST:6443; correct `server` in the kubeconfig, or --server"
    )]
    ParseServer,
    #[error("the proxy in HTTPS_PROXY or in the kubeconfig's proxy-url must be an http, https or socks5 URL")]
    ChooseProxy,
    #[error("--certificate-authority has the server's certificate checked; drop it or --insecure-skip-tls-verify")]
    ChooseTrust,
    #[error("can't read the kubeconfig's tokenFile {0}: {1}")]
    ReadToken(String, std::io::Error),
    #[error("the token has a line break or another character that HTTP does not allow; correct it")]
    SendToken,
    #[error(
        "the client certificate is X.509 version 1, which our TLS library refuses. Have it signed again with an \
         extension, such as extendedKeyUsage=clientAuth, or use a token"
    )]
    UseOldCertificate,
}

/// A configuration, with its credentials still to be fetched.
pub(super) struct Access {
    config: kube::Config,
    /// The configuration is that of the pod that we run in.
    pub is_in_cluster: bool,
}

impl Access {
    pub async fn find(connection: &Connection) -> Result<Self, ConfigError> {
        if connection.certificate_authority.is_some() && connection.insecure_skip_tls_verify {
            return Err(ConfigError::ChooseTrust);
        }
        // A cluster that was asked for by name must never be swapped for the one that we happen to run in.
        let is_named = connection.kubeconfig.is_some()
            || connection.context.is_some()
            || connection.server.is_some()
            || !listed_files().is_empty();
        let (mut config, is_in_cluster) = match from_files(connection).await {
            Ok(config) => (config, false),
            Err(KubeconfigError::ParseClusterUrl(_)) => return Err(ConfigError::ParseServer),
            Err(error @ (KubeconfigError::ParseProxyUrl(_) | KubeconfigError::ParseNoProxy(_))) => {
                return Err(ConfigError::Load(error.to_string()));
            }
            Err(_) if !is_named && env::var_os("KUBERNETES_SERVICE_HOST").is_some() => {
                if connection.certificate_authority.is_some() || connection.insecure_skip_tls_verify {
                    return Err(ConfigError::Load("in a pod, the flags about TLS need --server".into()));
                }
                (kube::Config::incluster().map_err(|error| ConfigError::Load(error.to_string()))?, true)
            }
            // The lines after the first would quote the file, credentials included.
            Err(error) => {
                return Err(ConfigError::Load(
                    text::printable(error.to_string().lines().next().unwrap_or_default()).into(),
                ));
            }
        };
        if !matches!(config.cluster_url.scheme_str(), Some("http" | "https")) || config.cluster_url.query().is_some() {
            return Err(ConfigError::ParseServer);
        }
        config.proxy_url = proxy(&config)?;
        choose_user(&mut config.auth_info, connection);
        Ok(Self { config, is_in_cluster })
    }

    /// Whether fetching the credentials again may give others.
    pub fn can_be_renewed(&self) -> bool {
        self.config.auth_info.exec.is_some() || self.config.auth_info.token_file.is_some()
    }

    /// With the token that its file holds now. kube would send the file's last line break too, and prefer a `token`.
    pub fn config(&self) -> Result<kube::Config, ConfigError> {
        let mut config = self.config.clone();
        let user = &mut config.auth_info;
        if let Some(file) = user.token_file.take_if(|_| !self.is_in_cluster) {
            match fs::read_to_string(&file) {
                Ok(token) => user.token = Some(token.trim().into()),
                Err(_) if user.token.is_some() => {}
                Err(error) => return Err(ConfigError::ReadToken(text::printable(&file).into(), error)),
            }
        }
        // kube panics on a token with a control character, which an HTTP header can't hold.
        if user.token.as_ref().is_some_and(|token| token.expose_secret().contains(char::is_control)) {
            Err(ConfigError::SendToken)
        } else {
            Ok(config)
        }
    }
}

impl From<kube::Error> for ConfigError {
    fn from(error: kube::Error) -> Self {
        match text::root_cause(&error) {
            cause if cause.contains("UnsupportedCertVersion") => Self::UseOldCertificate,
            cause => Self::Load(cause),
        }
    }
}

fn listed_files() -> Vec<PathBuf> {
    let list = env::var_os("KUBECONFIG").unwrap_or_default();
    env::split_paths(&list).filter(|file| !file.as_os_str().is_empty()).collect()
}

async fn from_files(connection: &Connection) -> Result<kube::Config, KubeconfigError> {
    let mut all = match read(connection) {
        Err(KubeconfigError::ReadConfig(..) | KubeconfigError::FindPath)
            if connection.server.is_some() && connection.kubeconfig.is_none() =>
        {
            Kubeconfig::default()
        }
        all => all?,
    };
    all.current_context = connection.context.clone().or(all.current_context).filter(|name| !name.is_empty());
    if connection.server.is_some() && all.current_context.is_none() {
        let context = kube::config::Context { cluster: FROM_FLAGS.into(), ..Default::default() };
        all.contexts.push(NamedContext { name: FROM_FLAGS.into(), context: Some(context), ..Default::default() });
        all.clusters.push(NamedCluster {
            name: FROM_FLAGS.into(),
            cluster: Some(Default::default()),
            ..Default::default()
        });
        all.current_context = Some(FROM_FLAGS.into());
    }
    for cluster in all.clusters.iter_mut().filter_map(|named| named.cluster.as_mut()) {
        cluster.server = connection.server.clone().or(cluster.server.take());
        if connection.certificate_authority.is_some() || connection.insecure_skip_tls_verify {
            cluster.certificate_authority =
                connection.certificate_authority.as_ref().map(|file| file.to_string_lossy().into());
            cluster.certificate_authority_data = None;
            cluster.insecure_skip_tls_verify = Some(connection.insecure_skip_tls_verify);
        }
        for text in
            [&mut cluster.certificate_authority, &mut cluster.certificate_authority_data, &mut cluster.tls_server_name]
        {
            text.take_if(|text| text.is_empty());
        }
    }
    kube::Config::from_custom_kubeconfig(all, &KubeConfigOptions::default()).await
}

/// A missing file in the list is passed over, unless all are missing.
fn read(connection: &Connection) -> Result<Kubeconfig, KubeconfigError> {
    let present: Vec<_> = listed_files().into_iter().filter(|file| file.exists()).collect();
    match &connection.kubeconfig {
        Some(file) => Kubeconfig::read_from(file),
        None if present.is_empty() => Kubeconfig::read(),
        None => present.iter().try_fold(Kubeconfig::default(), |all, file| all.merge(Kubeconfig::read_from(file)?)),
    }
}

fn choose_user(user: &mut AuthInfo, connection: &Connection) {
    // To kubectl an empty value is no value. Tools write them, such as `token: ""` beside `exec`.
    for secret in [&mut user.token, &mut user.password, &mut user.client_key_data] {
        secret.take_if(|secret| secret.expose_secret().is_empty());
    }
    for text in [&mut user.username, &mut user.client_certificate_data, &mut user.impersonate] {
        text.take_if(|text| text.is_empty());
    }
    // An empty path has become the kubeconfig's own folder by now.
    for file in [&mut user.token_file, &mut user.client_certificate, &mut user.client_key] {
        file.take_if(|file| file.is_empty() || std::path::Path::new(file).is_dir());
    }
    if let Some(token) = &connection.token {
        (user.token_file, user.exec, user.auth_provider, user.username) = (None, None, None, None);
        user.token = Some(token.as_str().into());
    }
    if let Some(name) = &connection.as_user {
        user.impersonate = Some(name.clone());
    }
    if !connection.as_groups.is_empty() {
        user.impersonate_groups = Some(connection.as_groups.clone());
    }
}

/// A proxy with no scheme is HTTP, and the environment's is not for loopback.
fn proxy(config: &kube::Config) -> Result<Option<Uri>, ConfigError> {
    let Some(proxy) = &config.proxy_url else { return Ok(None) };
    let is_from = |variable| env::var(variable).is_ok_and(|text| text.parse().is_ok_and(|url: Uri| url == *proxy));
    let host = config.cluster_url.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_loopback = host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
    match proxy.scheme_str() {
        _ if is_loopback && (is_from("HTTPS_PROXY") || is_from("https_proxy")) => Ok(None),
        None => format!("http://{proxy}").parse().map(Some).map_err(|_| ConfigError::ChooseProxy),
        Some("http" | "https" | "socks5" | "socks5h") => Ok(Some(proxy.clone())),
        // kube's own message would quote the URL, password included.
        Some(_) => Err(ConfigError::ChooseProxy),
    }
}
