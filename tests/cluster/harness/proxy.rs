//! Stands between the binary and the real server, to count requests and to inject faults.

use std::{
    io,
    sync::{Arc, Mutex},
};

use http::{Request, Response};
use http_body_util::BodyExt;
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use kube::client::Body;
use serde_json::json;
use tokio::{net::TcpListener, task::JoinSet};
use tokio_util::task::AbortOnDropHandle;

use super::{Cluster, RUNTIME};

#[derive(Clone, Debug)]
pub struct Seen {
    pub method: String,
    pub url: String,
    pub body: String,
    pub accepts_gzip: bool,
}

pub enum Fault {
    None,
    Status(u16),
    Hang,
    /// The server gets the request, and the client no answer.
    CutAfterCommit,
    /// The server gets the request at this URL.
    Redirect(String),
    /// The server gets the request from this user.
    Impersonate(&'static str),
}

type Hook = Arc<dyn Fn(&Seen) -> Fault + Send + Sync>;

pub struct Proxy {
    /// Sends the binary through the proxy.
    pub flag: String,
    pub url: String,
    state: Arc<Mutex<(Vec<Seen>, Hook)>>,
    _server: AbortOnDropHandle<()>,
}

impl Seen {
    /// A dry run of the object as an apply would leave it.
    pub fn is_probe(&self) -> bool {
        self.url.contains("dryRun") && self.body.starts_with(r#"[{"op":"replace","path":"","#)
    }

    /// A real patch of an object's entries.
    pub fn is_write(&self) -> bool {
        self.method == "PATCH" && self.body.contains("/metadata/managedFields") && !self.url.contains("dryRun")
    }
}

impl Cluster {
    pub fn proxy(&self) -> Proxy {
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap();
        let kubeconfig = self.write_kubeconfig(
            &format!("proxy-{}", address.port()),
            json!({"server": format!("http://{address}")}),
            json!({}),
        );
        let state = Arc::new(Mutex::new((Vec::new(), Arc::new(|_: &Seen| Fault::None) as Hook)));
        let client = self.plane().client.clone();
        let shared = state.clone();
        let server = RUNTIME.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((connection, _)) = listener.accept().await {
                connection.set_nodelay(true).unwrap();
                let client = client.clone();
                let state = shared.clone();
                let service = service_fn(move |request| forward(request, client.clone(), state.clone()));
                connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(connection), service));
            }
        });
        Proxy {
            url: format!("http://{address}"),
            flag: format!("--kubeconfig {}", kubeconfig.display()),
            state,
            _server: AbortOnDropHandle::new(server),
        }
    }
}

impl Proxy {
    /// The hook may block, which holds the request back.
    pub fn inject(&self, hook: impl Fn(&Seen) -> Fault + Send + Sync + 'static) {
        self.state.lock().unwrap().1 = Arc::new(hook);
    }

    pub fn heal(&self) {
        self.inject(|_| Fault::None);
    }

    pub fn requests(&self) -> Vec<Seen> {
        self.state.lock().unwrap().0.clone()
    }

    pub fn count(&self, test: impl Fn(&Seen) -> bool) -> usize {
        self.state.lock().unwrap().0.iter().filter(|seen| test(seen)).count()
    }

    pub fn writes(&self) -> usize {
        self.count(Seen::is_write)
    }

    /// Holds the next write back until the returned function is called. `wait` returns when it has arrived.
    pub fn catch_write(&self) -> (impl FnOnce() + use<>, impl FnOnce() + use<>) {
        self.catch(Seen::is_write)
    }

    pub fn catch(&self, is_wanted: fn(&Seen) -> bool) -> (impl FnOnce() + use<>, impl FnOnce() + use<>) {
        let (arrived, wait) = std::sync::mpsc::channel();
        let (release, released) = std::sync::mpsc::channel::<()>();
        let gate = Mutex::new(Some(released));
        self.inject(move |seen| {
            let released = gate.lock().unwrap().take_if(|_| is_wanted(seen));
            if let Some(released) = released {
                arrived.send(()).ok();
                released.recv().ok();
            }
            Fault::None
        });
        (move || wait.recv_timeout(std::time::Duration::from_secs(90)).unwrap(), move || drop(release))
    }
}

async fn forward(
    request: Request<Incoming>,
    client: kube::Client,
    state: Arc<Mutex<(Vec<Seen>, Hook)>>,
) -> io::Result<Response<Body>> {
    let (mut head, body) = request.into_parts();
    let body = body.collect().await.map_err(io::Error::other)?.to_bytes();
    let seen = Seen {
        method: head.method.to_string(),
        url: head.uri.to_string(),
        body: String::from_utf8_lossy(&body).into(),
        accepts_gzip: head.headers.get("accept-encoding").is_some_and(|accepted| accepted == "gzip"),
    };
    let hook = {
        let mut state = state.lock().unwrap();
        state.0.push(seen.clone());
        state.1.clone()
    };
    head.headers.remove("host");
    let fault = tokio::task::spawn_blocking(move || hook(&seen)).await?;
    match &fault {
        Fault::Redirect(url) => head.uri = url.parse().unwrap(),
        Fault::Impersonate(user) => drop(head.headers.insert("impersonate-user", user.parse().unwrap())),
        _ => {}
    }
    let send = client.send(Request::from_parts(head, body.to_vec().into()));
    match fault {
        Fault::None | Fault::Redirect(_) | Fault::Impersonate(_) => send.await.map_err(io::Error::other),
        Fault::Status(code) => Ok(Response::builder().status(code).body(Vec::new().into()).unwrap()),
        Fault::Hang => std::future::pending().await,
        Fault::CutAfterCommit => send.await.map_err(io::Error::other).and(Err(io::ErrorKind::ConnectionReset.into())),
    }
}
