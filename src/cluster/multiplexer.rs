//! Carries watches over HTTP/2, many on each connection. kube speaks only HTTP/1.1, where each watch takes an open file
//! and its own TLS buffers.

use std::{sync::Arc, time::Duration};

use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};
use kube::client::{
    ConfigExt,
    middleware::{AuthLayer, BaseUriLayer, ExtraHeadersLayer},
};
use tower::{BoxError, ServiceBuilder};

use crate::sync::Lock;

/// The server allows 100.
const WATCHES_PER_CONNECTION: u32 = 90;
/// What the server may send ahead on one watch. A connection's window is the sum, so an unread watch stalls no other.
const WINDOW: u32 = 64 << 10;
/// A dead connection is found by a ping, or each of its watches would be opened on it again.
const PING_AFTER: Duration = Duration::from_secs(30);

pub(super) struct Multiplexer {
    connector: HttpsConnector<HttpConnector>,
    layers: (BaseUriLayer, Option<AuthLayer>, ExtraHeadersLayer),
    /// Each has one connection, and one more reference for each of its watches.
    clients: Lock<Vec<Arc<kube::Client>>>,
}

impl Multiplexer {
    /// `None` with a proxy or with no TLS. Whether the server speaks HTTP/2 shows only in a request.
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
        Some(Self { connector: tls.enable_http2().wrap_connector(tcp), layers, clients: Lock::default() })
    }

    /// One with room for another watch, which must keep it for as long as it lasts.
    pub fn client(&self) -> Arc<kube::Client> {
        let mut clients = self.clients.lock();
        let with_room = clients.iter().find(|client| Arc::strong_count(client) <= WATCHES_PER_CONNECTION as usize);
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
            .http2_initial_connection_window_size(WINDOW * WATCHES_PER_CONNECTION)
            .http2_keep_alive_interval(PING_AFTER)
            // The pool takes a connection for idle while its watches go on, and would open a second one beside it.
            .pool_idle_timeout(None)
            .build(self.connector.clone());
        let (address, credentials, headers) = &self.layers;
        let layers = ServiceBuilder::new().layer(address).option_layer(credentials.as_ref()).layer(headers);
        kube::Client::new(layers.map_err(BoxError::from).service(http2), "")
    }
}
