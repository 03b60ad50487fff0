//! Carries watches over HTTP/2, many on each connection. kube speaks only HTTP/1.1, where each watch takes an open file
//! and its own TLS buffers.

use std::{sync::Arc, time::Duration};

use http::Uri;
use hyper::client::conn::http2;
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};
use kube::client::{
    Body, ConfigExt,
    middleware::{AuthLayer, BaseUriLayer, ExtraHeadersLayer},
};
use tokio::time::timeout;
use tower::{BoxError, ServiceBuilder, ServiceExt};

use crate::common::sync::Lock;

/// Or as many as the server allows, if that is fewer.
const MOST_WATCHES_PER_CONNECTION: u32 = 90;
/// What the server may send ahead on one watch. A connection's window is the sum, so an unread watch stalls no other.
const WINDOW: u32 = 64 << 10;
/// Pings keep a connection from looking idle on its way, and show a dead one sooner than its watches do.
const PING_AFTER: Duration = Duration::from_secs(10);
/// How long the server may take to accept a connection and send its settings.
const HANDSHAKE_TIME: Duration = Duration::from_secs(5);

pub(super) struct Multiplexer {
    /// Of the watches on one connection. One past the server's limit would wait for another to end.
    pub limit: usize,
    address: Uri,
    connector: HttpsConnector<HttpConnector>,
    layers: (BaseUriLayer, Option<AuthLayer>, ExtraHeadersLayer),
    /// Each has one connection, and one more reference for each of its watches.
    clients: Lock<Vec<Arc<kube::Client>>>,
}

impl Multiplexer {
    /// `None` with a proxy or with no TLS. Whether the server speaks HTTP/2 shows in `learn_limit`.
    pub fn new(config: &kube::Config) -> Option<Self> {
        if config.proxy_url.is_some() || config.cluster_url.scheme_str() != Some("https") {
            return None;
        }
        let mut tls = HttpsConnectorBuilder::new().with_tls_config(config.rustls_client_config().ok()?).https_only();
        if let Some(name) = config.tls_server_name.clone() {
            tls = tls.with_server_name_resolver(FixedServerNameResolver::new(name.try_into().ok()?));
        }
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(config.connect_timeout);
        let layers = (config.base_uri_layer(), config.auth_layer().ok()?, config.extra_headers_layer().ok()?);
        let limit = MOST_WATCHES_PER_CONNECTION as usize;
        let address = config.cluster_url.clone();
        Some(Self {
            limit,
            address,
            connector: tls.enable_http2().wrap_connector(tcp),
            layers,
            clients: Lock::default(),
        })
    }

    pub fn with_limit(self, limit: usize) -> Self {
        Self { limit, ..self }
    }

    /// Returns whether the server has told it. hyper's pool keeps that to itself, so this takes a connection of its own.
    pub async fn learn_limit(&mut self) -> bool {
        let ask = async {
            let stream = self.connector.clone().oneshot(self.address.clone()).await.ok()?;
            let mut builder = http2::Builder::new(TokioExecutor::new());
            let (sender, mut connection) =
                builder.initial_max_send_streams(0).handshake::<_, Body>(stream).await.ok()?;
            // Nothing wakes us when the settings come.
            while connection.current_max_send_streams() == 0 {
                timeout(Duration::from_millis(5), &mut connection).await.err()?;
            }
            drop(sender);
            Some(connection.current_max_send_streams())
        };
        let Ok(Some(limit)) = timeout(HANDSHAKE_TIME, ask).await else { return false };
        self.limit = limit.min(MOST_WATCHES_PER_CONNECTION as usize);
        true
    }

    /// One with room for another watch, which must keep it for as long as it lasts.
    pub fn client(&self) -> Arc<kube::Client> {
        let mut clients = self.clients.lock();
        let with_room = clients.iter().find(|client| Arc::strong_count(client) <= self.limit);
        with_room.cloned().unwrap_or_else(|| {
            let client = Arc::new(self.new_client());
            clients.push(client.clone());
            client
        })
    }

    fn new_client(&self) -> kube::Client {
        let http2 = Client::builder(TokioExecutor::new())
            .timer(TokioTimer::new())
            .http2_only(true)
            .http2_initial_stream_window_size(WINDOW)
            .http2_initial_connection_window_size(WINDOW * MOST_WATCHES_PER_CONNECTION)
            .http2_keep_alive_interval(PING_AFTER)
            // The pool takes a connection for idle while its watches go on, and would open a second one beside it.
            .pool_idle_timeout(None)
            .build(self.connector.clone());
        let (address, credentials, headers) = &self.layers;
        let layers = ServiceBuilder::new().layer(address).option_layer(credentials.as_ref()).layer(headers);
        kube::Client::new(layers.map_err(BoxError::from).service(http2), "")
    }
}
