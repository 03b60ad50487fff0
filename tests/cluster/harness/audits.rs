//! Audits that are declared to the operator.

use super::*;

pub struct Audit<'a> {
    cluster: &'a Cluster,
    pub manifest: Value,
}

pub fn audit_manifest(name: &str, spec: &Value) -> Value {
    object("ssa-migrator.io/v1alpha1", "ManagedFieldsAudit", name, json!({"spec": spec}))
}

impl Cluster {
    /// Named `a`, of this test's namespace, and as frequent as can be.
    pub fn declare_audit(&self, spec: Value) -> Audit<'_> {
        let spec = with(json!({"namespaces": [self.namespace], "interval": "5s"}), spec);
        self.create_as("test", &audit_manifest("a", &spec));
        self.audit("a")
    }

    pub fn audit(&self, name: &str) -> Audit<'_> {
        Audit { cluster: self, manifest: audit_manifest(name, &json!({})) }
    }

    /// Helm has deployed it, and a person has edited it.
    pub fn edited_config_map(&self, name: &str) -> Value {
        let created = self.create_as("helm", &config_map(name, &["a"]));
        self.patch_as("kubectl-edit", &created, json!({"data": {"a": "hunter2"}}))
    }
}

impl Audit<'_> {
    /// Waits for a status of the current generation that passes the test. `ready` in it is the Ready condition.
    #[track_caller]
    pub fn until_status(&self, test: impl Fn(&Value) -> bool) -> Value {
        eventually(|| {
            let object = self
                .cluster
                .request("GET", &self.cluster.url(&self.manifest), None)
                .map_err(|error| error.to_string())?;
            let mut status = object["status"].clone();
            if status["observedGeneration"] != object["metadata"]["generation"] {
                return Err(format!("no status for this generation: {status}"));
            }
            let conditions = status["conditions"].as_array().unwrap();
            assert_eq!(conditions.iter().filter(|condition| condition["status"] == "True").count(), 1, "{status}");
            status["ready"] = conditions[0].clone();
            if test(&status) { Ok(status) } else { Err(status.to_string()) }
        })
    }

    #[track_caller]
    pub fn until(&self, reason: &str) -> Value {
        self.until_status(|status| status["ready"]["reason"] == reason)
    }

    /// Waits for the scan after the one that gave this status.
    #[track_caller]
    pub fn until_after(&self, earlier: &Value) -> Value {
        self.until_status(|status| status["lastScanTime"] != earlier["lastScanTime"])
    }
}
