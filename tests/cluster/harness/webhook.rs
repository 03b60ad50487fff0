//! Admission and conversion webhooks on loopback, which the real server calls.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use http::{Request, Response};
use http_body_util::BodyExt;
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use k8s_openapi::ByteString;
use serde_json::{Value, json};
use tokio::{net::TcpListener, task::JoinSet};
use tokio_rustls::{TlsAcceptor, rustls};
use tokio_util::task::AbortOnDropHandle;

use super::{Cluster, RUNTIME, object, wait_until, with};

pub enum Verdict {
    Allow,
    Patch(Value),
    Deny(u16, String),
    /// No answer ever comes.
    Hang,
}

pub struct Webhook {
    pub client_config: Value,
    is_up: Arc<AtomicBool>,
    _server: AbortOnDropHandle<()>,
}

impl Webhook {
    /// Converts by changing the apiVersion alone.
    pub fn conversion() -> Self {
        Self::renaming("", "")
    }

    /// Also converts one field of the spec, which is called `old` at v1alpha1 and otherwise `new`.
    pub fn renaming(old: &'static str, new: &'static str) -> Self {
        Self::serve(move |request| {
            let version = &request["desiredAPIVersion"];
            let (from, to) = if version.as_str().unwrap().ends_with("v1alpha1") { (new, old) } else { (old, new) };
            let convert = |object: &Value| {
                let mut object = with(object.clone(), json!({"apiVersion": version}));
                if let Some(value) = object.get_mut("spec").and_then(|spec| spec.as_object_mut()?.remove(from)) {
                    object["spec"][to] = value;
                }
                object
            };
            let converted: Vec<_> = request["objects"].as_array().unwrap().iter().map(convert).collect();
            json!({"result": {"status": "Success"}, "convertedObjects": converted})
        })
    }

    /// While it is down, it cuts every connection.
    pub fn set_up(&self, is_up: bool) {
        self.is_up.store(is_up, SeqCst);
    }

    /// An answer of null is never sent.
    fn serve(answer: impl Fn(&Value) -> Value + Send + Sync + 'static) -> Self {
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        let key = rustls::pki_types::PrivateKeyDer::Pkcs8(identity.signing_key.serialize_der().into());
        #[expect(deprecated, reason = "it picks the provider that kube brings, and a test needs no other")]
        let config = rustls::ServerConfig::builder()
            .with_no_client_auth()
            .with_single_cert(vec![identity.cert.der().clone()], key);
        let acceptor = TlsAcceptor::from(Arc::new(config.unwrap()));
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("https://{}/", listener.local_addr().unwrap());
        let is_up = Arc::new(AtomicBool::new(true));
        let shared = Arc::new((answer, is_up.clone()));
        let server = RUNTIME.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((connection, _)) = listener.accept().await {
                let handshake = acceptor.accept(connection);
                let shared = shared.clone();
                let service = service_fn(move |request| review(request, shared.clone()));
                connections.spawn(async {
                    http1::Builder::new().serve_connection(TokioIo::new(handshake.await.ok()?), service).await.ok()
                });
            }
        });
        let client_config = json!({"url": url, "caBundle": ByteString(identity.cert.pem().into())});
        Self { client_config, is_up, _server: AbortOnDropHandle::new(server) }
    }
}

async fn review(
    request: Request<Incoming>,
    shared: Arc<(impl Fn(&Value) -> Value, Arc<AtomicBool>)>,
) -> io::Result<Response<String>> {
    let review: Value = serde_json::from_slice(&request.collect().await.map_err(io::Error::other)?.to_bytes())?;
    if !shared.1.load(SeqCst) {
        return Err(io::ErrorKind::ConnectionRefused.into());
    }
    let answer = shared.0(&review["request"]);
    if answer.is_null() {
        return std::future::pending().await;
    }
    let response = with(answer, json!({"uid": review["request"]["uid"]}));
    let body = json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response});
    Ok(Response::builder().header("content-type", "application/json").body(body.to_string()).unwrap())
}

impl Cluster {
    /// Judges the binary's updates in this test's namespace, and lets everyone else's through. `kind` is Mutating or Validating.
    pub fn admission(&self, kind: &str, judge: impl Fn(&Value) -> Verdict + Send + Sync + 'static) -> Webhook {
        let webhook = Webhook::serve(move |request| {
            let verdict = match request["options"]["fieldManager"].as_str() {
                Some("ssa-migrator") => judge(request),
                Some("knock") => Verdict::Deny(400, "the webhook is in force".into()),
                _ => Verdict::Allow,
            };
            match verdict {
                Verdict::Allow => json!({"allowed": true}),
                Verdict::Hang => Value::Null,
                Verdict::Patch(patch) => {
                    json!({"allowed": true, "patchType": "JSONPatch", "patch": ByteString(patch.to_string().into())})
                }
                Verdict::Deny(code, message) => json!({"allowed": false, "status": {"code": code, "message": message}}),
            }
        });
        let hook = json!({
            "name": "test.example.com", "clientConfig": webhook.client_config, "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": self.namespace}},
            "rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"], "operations": ["UPDATE"], "scope": "Namespaced"}],
        });
        self.apply_as("test", &self.admission_configuration(kind, json!({"webhooks": [hook]})));
        let door = self.apply_as("test", &object("v1", "ServiceAccount", "door", json!({})));
        wait_until("the webhook is in force", || {
            self.try_patch_as("knock", &door, "?dryRun=All", json!({}))
                .is_err_and(|refusal| refusal.message.contains("in force"))
        });
        webhook
    }

    /// Declares that the validating webhook has side effects, which only the API of before 1.22 allowed.
    pub fn give_admission_side_effects(&self) {
        let stored = self.get(&self.admission_configuration("Validating", json!({})));
        let mut stored = with(stored, json!({"metadata": {"resourceVersion": null}}));
        stored["webhooks"][0]["sideEffects"] = json!("Some");
        self.seed(&format!("validatingwebhookconfigurations/{}", self.namespace), &stored);
        let door = object("v1", "ServiceAccount", "door", json!({}));
        wait_until("dry runs are refused", || {
            self.try_patch_as("test", &door, "?dryRun=All", json!({}))
                .is_err_and(|refusal| refusal.message.contains("does not support dry run"))
        });
    }

    pub fn remove_admission(&self, kind: &str) {
        self.delete(&self.admission_configuration(kind, json!({})));
    }

    fn admission_configuration(&self, kind: &str, body: Value) -> Value {
        object("admissionregistration.k8s.io/v1", &format!("{kind}WebhookConfiguration"), &self.namespace, body)
    }
}
