//! Passes TCP connections on, and can drop them in silence as a load balancer does.

use std::sync::{Arc, Mutex};

use serde_json::json;
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinSet,
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{Cluster, RUNTIME};

pub struct Relay {
    /// Sends the binary through the relay.
    pub flag: String,
    silence: Arc<Mutex<CancellationToken>>,
    _server: AbortOnDropHandle<()>,
}

impl Cluster {
    /// `url` is the server's, or a proxy's.
    pub fn relay(&self, url: &str) -> Relay {
        let (scheme, upstream) = url.split_once("://").unwrap();
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap();
        let admin: serde_json::Value =
            serde_saphyr::from_str(&std::fs::read_to_string(&self.plane().kubeconfig).unwrap()).unwrap();
        let server =
            json!({"server": format!("{scheme}://{address}"), "certificate-authority": self.plane().certificate()});
        let name = format!("relay-{}", address.port());
        let kubeconfig = self.write_kubeconfig(&name, server, admin["users"][0]["user"].clone());
        let silence = Arc::new(Mutex::new(CancellationToken::new()));
        let upstream = upstream.to_owned();
        let shared = silence.clone();
        let server = RUNTIME.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((mut near, _)) = listener.accept().await {
                let mut far = TcpStream::connect(&upstream).await.unwrap();
                let silence = shared.lock().unwrap().clone();
                connections.spawn(async move {
                    if silence.run_until_cancelled(tokio::io::copy_bidirectional(&mut near, &mut far)).await.is_none() {
                        std::future::pending::<()>().await;
                    }
                });
            }
        });
        Relay {
            flag: format!("--kubeconfig {}", kubeconfig.display()),
            silence,
            _server: AbortOnDropHandle::new(server),
        }
    }
}

impl Relay {
    /// The connections that are open stay so, and carry nothing more. New ones work.
    pub fn drop_silently(&self) {
        std::mem::take(&mut *self.silence.lock().unwrap()).cancel();
    }
}
