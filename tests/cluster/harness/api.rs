//! Real writes under chosen manager names.

use std::path::PathBuf;

use http_body_util::BodyExt;
use serde_json::{Value, json};

use super::{Cluster, RUNTIME, eventually, objects, wait_until};

const JSON: &str = "application/json";
const APPLY: &str = "application/apply-patch+yaml";
const MERGE: &str = "application/merge-patch+json";
const JSON_PATCH: &str = "application/json-patch+json";

#[derive(Debug)]
pub struct Refusal {
    pub code: u16,
    pub message: String,
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.code, self.message)
    }
}

type Answer = Result<Value, Refusal>;

impl Cluster {
    pub fn request_text(&self, method: &str, url: &str, body: Option<(&str, String)>) -> Result<String, Refusal> {
        let (content_type, body) = body.unwrap_or((JSON, String::new()));
        let request = http::Request::builder().method(method).uri(url).header("content-type", content_type);
        RUNTIME.block_on(async {
            let lost = |error: kube::Error| Refusal { code: 0, message: error.to_string() };
            let response =
                self.plane().client.send(request.body(body.into_bytes().into()).unwrap()).await.map_err(lost)?;
            let status = response.status();
            let text = String::from_utf8_lossy(&response.collect().await.map_err(lost)?.to_bytes()).into_owned();
            if status.is_success() { Ok(text) } else { Err(Refusal { code: status.as_u16(), message: text }) }
        })
    }

    /// An answer too deep to parse is null.
    pub fn request(&self, method: &str, url: &str, body: Option<(&str, &Value)>) -> Answer {
        let body = body.map(|(content_type, body)| (content_type, body.to_string()));
        self.request_text(method, url, body).map(|text| serde_json::from_str(&text).unwrap_or_default())
    }

    /// In this test's namespace, unless the object names another.
    pub fn collection_url(&self, object: &Value) -> String {
        let api_version = object["apiVersion"].as_str().unwrap();
        let kind = object["kind"].as_str().unwrap();
        let plural = match kind.to_lowercase() {
            kind if kind.ends_with('s') => kind + "es",
            kind if kind.ends_with('y') => kind.trim_end_matches('y').to_owned() + "ies",
            kind => kind + "s",
        };
        let root = if api_version.contains('/') { "apis" } else { "api" };
        let global =
            ["Namespace", "Cluster", "CustomResource", "Validating", "Mutating", "Managed", "Flow", "Priority", "API"];
        match object["metadata"]["namespace"].as_str().unwrap_or(&self.namespace) {
            _ if global.iter().any(|prefix| kind.starts_with(prefix)) => format!("/{root}/{api_version}/{plural}"),
            namespace => format!("/{root}/{api_version}/namespaces/{namespace}/{plural}"),
        }
    }

    pub fn url(&self, object: &Value) -> String {
        format!("{}/{}", self.collection_url(object), encode(objects::name(object)))
    }

    #[track_caller]
    pub fn get(&self, object: &Value) -> Value {
        self.request("GET", &self.url(object), None).unwrap()
    }

    /// All objects of the same kind and namespace.
    #[track_caller]
    pub fn list(&self, like: &Value) -> Vec<Value> {
        let mut items =
            self.request("GET", &self.collection_url(like), None).unwrap()["items"].as_array().unwrap().clone();
        for item in &mut items {
            (item["apiVersion"], item["kind"]) = (like["apiVersion"].clone(), like["kind"].clone());
        }
        items
    }

    #[track_caller]
    pub fn delete(&self, object: &Value) {
        self.request("DELETE", &self.url(object), None).unwrap();
    }

    pub fn try_create_as(&self, manager: &str, object: &Value) -> Answer {
        self.request(
            "POST",
            &format!("{}?fieldManager={}", self.collection_url(object), encode(manager)),
            Some((JSON, object)),
        )
    }

    #[track_caller]
    pub fn create_as(&self, manager: &str, object: &Value) -> Value {
        self.try_create_as(manager, object).unwrap()
    }

    /// `suffix` is a subresource such as `/status`, and may end in a query.
    fn patch(&self, manager: &str, object: &Value, suffix: &str, patch: (&str, &Value)) -> Answer {
        let separator = if suffix.contains('?') { '&' } else { '?' };
        self.request(
            "PATCH",
            &format!("{}{suffix}{separator}fieldManager={}", self.url(object), encode(manager)),
            Some(patch),
        )
    }

    pub fn try_apply_as(&self, manager: &str, object: &Value, suffix: &str) -> Answer {
        self.patch(manager, object, suffix, (APPLY, object))
    }

    #[track_caller]
    pub fn apply_as(&self, manager: &str, object: &Value) -> Value {
        self.try_apply_as(manager, object, "").unwrap()
    }

    pub fn try_patch_as(&self, manager: &str, object: &Value, suffix: &str, patch: Value) -> Answer {
        self.patch(manager, object, suffix, (if patch.is_array() { JSON_PATCH } else { MERGE }, &patch))
    }

    /// A merge patch, or a JSON patch if it is a list.
    #[track_caller]
    pub fn patch_as(&self, manager: &str, object: &Value, patch: Value) -> Value {
        self.try_patch_as(manager, object, "", patch).unwrap()
    }

    pub fn config_maps(&self) -> Vec<Value> {
        self.list(&objects::config_map("any", &[]))
    }

    /// Creates or changes a CRD, and waits until each served version has its schema published.
    pub fn install(&self, crd: &Value) {
        self.try_apply_as("test", crd, "?force=true").unwrap();
        let group = crd["spec"]["group"].as_str().unwrap();
        let kind = crd["spec"]["names"]["kind"].as_str().unwrap();
        for version in crd["spec"]["versions"].as_array().unwrap().iter().filter(|version| version["served"] == true) {
            self.wait_until_published(group, version["name"].as_str().unwrap(), kind);
        }
    }

    pub fn wait_until_published(&self, group: &str, version: &str, kind: &str) {
        let path = format!("/apis/{group}/{version}");
        for url in [format!("/openapi/v3{path}"), path] {
            wait_until(&url, || {
                self.request_text("GET", &url, None).is_ok_and(|text| text.contains(&format!("\"{kind}\"")))
            });
        }
    }

    pub fn install_our_crd(&self) {
        let migrations = include_str!("../../../config/crd/managedfieldsmigrations.yaml");
        for crd in [migrations, include_str!("../../../config/crd/managedfieldsaudits.yaml")] {
            self.install(&serde_saphyr::from_str(crd).unwrap());
        }
    }

    /// Gives the ServiceAccount `name` exactly these rules: in one namespace, or with `None` in all.
    pub fn grant(&self, name: &str, namespace: Option<&str>, rules: Value) {
        let kind = if namespace.is_some() { "Role" } else { "ClusterRole" };
        let role = format!("{}-{name}", self.namespace);
        let metadata = json!({"name": role, "namespace": namespace});
        let api_version = "rbac.authorization.k8s.io/v1";
        self.apply_as("test", &json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "rules": rules}));
        let subjects = json!([{"kind": "ServiceAccount", "name": name, "namespace": self.namespace}]);
        let role = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": role});
        let kind = format!("{kind}Binding");
        self.apply_as("test", &json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "roleRef": role, "subjects": subjects}));
        let user = format!("system:serviceaccount:{}:{name}", self.namespace);
        let rule = rules.as_array().unwrap().last().unwrap();
        let verb = rule["verbs"].as_array().unwrap().last();
        let asked = json!({"namespace": namespace, "group": rule["apiGroups"][0], "resource": rule["resources"][0], "verb": verb});
        let review = json!({"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "spec": {"user": user, "resourceAttributes": asked}});
        wait_until("the rules are in force", || {
            let answer =
                self.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", Some((JSON, &review)));
            answer.unwrap()["status"]["allowed"] == true
        });
    }

    pub fn token(&self, account: &str) -> String {
        let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": account}});
        self.try_create_as("test", &account).ok();
        let request = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": {}});
        let answer = eventually(|| self.request("POST", &(self.url(&account) + "/token"), Some((JSON, &request))));
        answer["status"]["token"].as_str().unwrap().into()
    }

    /// A kubeconfig for a ServiceAccount, whose token is in the file `ACCOUNT.token`.
    pub fn kubeconfig_of(&self, account: &str) -> PathBuf {
        let token = self.write_file(&format!("{account}.token"), self.token(account));
        let server = json!({"server": self.plane().url(), "certificate-authority": self.plane().certificate()});
        self.write_kubeconfig(account, server, json!({"tokenFile": token}))
    }

    pub fn write_kubeconfig(&self, name: &str, cluster: Value, user: Value) -> PathBuf {
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": user}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        });
        self.write_file(&format!("{name}.kubeconfig"), config.to_string())
    }
}

fn encode(text: &str) -> String {
    percent_encoding::utf8_percent_encode(text, percent_encoding::NON_ALPHANUMERIC).to_string()
}
