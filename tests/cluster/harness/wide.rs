//! Clusters with many namespaces or many CRDs.

use super::*;

pub const TWELVE_KINDS: [(&str, &str, &str); 12] = [
    ("", "ConfigMap", "configmaps"),
    ("", "PersistentVolumeClaim", "persistentvolumeclaims"),
    ("", "Service", "services"),
    ("apps", "DaemonSet", "daemonsets"),
    ("apps", "Deployment", "deployments"),
    ("apps", "StatefulSet", "statefulsets"),
    ("autoscaling", "HorizontalPodAutoscaler", "horizontalpodautoscalers"),
    ("batch", "CronJob", "cronjobs"),
    ("batch", "Job", "jobs"),
    ("networking.k8s.io", "Ingress", "ingresses"),
    ("networking.k8s.io", "NetworkPolicy", "networkpolicies"),
    ("policy", "PodDisruptionBudget", "poddisruptionbudgets"),
];

/// From `old` to `app`, for those kinds.
pub fn wide_spec(namespaces: &[String]) -> Value {
    let targets = TWELVE_KINDS.map(|(group, kind, _)| json!({"group": group, "kind": kind}));
    config_maps(json!({"targets": targets, "namespaces": namespaces}))
}

pub fn wide_rules() -> Value {
    let rule = |(group, _, plural)| json!({"apiGroups": [group], "resources": [plural], "verbs": ["get", "list", "patch", "watch"]});
    TWELVE_KINDS.map(rule).into()
}

/// A CRD of the kind `Kind7`, for the number 7.
pub fn numbered_crd(group: &str, number: usize, spec: Value) -> Value {
    let names = json!({"kind": format!("Kind{number}"), "plural": format!("kind{number}s")});
    let name = format!("kind{number}s.{group}");
    with(widget_crd(group, &[("v1", spec)]), json!({"metadata": {"name": name}, "spec": {"names": names}}))
}

pub fn numbered_object(group: &str, number: usize, name: &str, spec: Value) -> Value {
    with(widget(group, "v1", name, spec), json!({"kind": format!("Kind{number}")}))
}

impl Cluster {
    pub fn namespaces(&self, count: usize) -> Vec<String> {
        let names: Vec<_> = (0..count).map(|number| format!("{}-n{number}", self.namespace)).collect();
        in_parallel(count, |number| drop(self.create_as("test", &namespace(&names[number]))));
        names
    }

    /// Gives `account` the rights that the operator needs for itself, and none on targets. Returns its flag.
    pub fn operator_account(&self, account: &str) -> String {
        let events = json!({"apiGroups": ["", "events.k8s.io"], "resources": ["events"], "verbs": ["create"]});
        let leases = json!({"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["*"]});
        self.try_create_as("test", &namespace(&self.state_namespace())).ok();
        self.grant(account, Some(&self.state_namespace()), json!([leases, backup_rule(), config_map_rule(&["*"])]));
        self.grant(account, None, json!([events, own_rules()]));
        format!("--kubeconfig {}", self.kubeconfig_of(account).display())
    }

    /// Like `candidate`, within the usual limit on open files, which it can't raise.
    pub fn candidate_with_1024_files(&self, arguments: &str) -> Operator {
        let run = self.binary(&format!("run --admin-address 127.0.0.1:0 --log-format json {arguments}"));
        let script = r#"ulimit -n 1024 && exec "$0" "$@""#;
        Operator::start(self.command("sh").args(["-c", script, BINARY]).args(run.get_args()))
    }
}

impl Operator {
    pub fn open_files(&self) -> usize {
        std::fs::read_dir(format!("/proc/{}/fd", self.process.id())).unwrap().count()
    }
}
