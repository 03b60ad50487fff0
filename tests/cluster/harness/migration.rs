//! The operator, and migrations declared to it.

use std::{
    io::{Read, Write},
    net::TcpStream,
    process::Command,
};

use serde_json::{Value, json};

use super::{Cluster, Process, config_map, eventually, object, with};

/// From `old` to `app`, for the kind of `like`.
pub fn spec(like: &Value, extra: Value) -> Value {
    let group = like["apiVersion"].as_str().unwrap().split_once('/').map_or("", |(group, _)| group);
    with(
        json!({"targets": [{"group": group, "kind": like["kind"]}], "legacyManagers": [{"name": "old"}], "targetManager": "app"}),
        extra,
    )
}

pub fn config_maps(extra: Value) -> Value {
    spec(&config_map("any", &[]), extra)
}

pub fn manifest(name: &str, spec: &Value) -> Value {
    object("ssa-migrator.io/v1alpha1", "ManagedFieldsMigration", name, json!({"spec": spec}))
}

pub struct Operator {
    pub process: Process,
    pub address: String,
}

pub struct Migration<'a> {
    cluster: &'a Cluster,
    pub manifest: Value,
}

impl Operator {
    /// The command must log as JSON, and listen on port 0.
    pub fn start(command: &mut Command) -> Self {
        let process = Process::start(command);
        let address = eventually(|| {
            let log = process.log();
            let started = log.lines().find_map(|line| serde_json::from_str::<Value>(line).ok());
            started.and_then(|line| Some(line["admin"].as_str()?.to_owned())).ok_or(log)
        });
        Self { process, address }
    }

    pub fn get(&self, path: &str) -> (u16, String) {
        http_get(&self.address, path).unwrap()
    }

    /// The sum of the series that start with `series` and have all of `labels`.
    pub fn metric(&self, series: &str, labels: &[&str]) -> f64 {
        let text = self.get("/metrics").1;
        let lines =
            text.lines().filter(|line| line.starts_with(series) && labels.iter().all(|label| line.contains(label)));
        lines.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    }
}

pub fn http_get(address: &str, path: &str) -> std::io::Result<(u16, String)> {
    let mut connection = TcpStream::connect(address)?;
    connection.write_all(format!("GET {path} HTTP/1.0\r\nHost: {address}\r\n\r\n").as_bytes())?;
    let mut answer = String::new();
    connection.read_to_string(&mut answer)?;
    let (head, body) = answer.split_once("\r\n\r\n").ok_or(std::io::ErrorKind::UnexpectedEof)?;
    Ok((head[9..12].parse().unwrap(), body.into()))
}

impl Cluster {
    /// With no election, so that a restart need not wait for a Lease.
    pub fn operator(&self, arguments: &str) -> Operator {
        self.candidate(&format!("--no-leader-election {arguments}"))
    }

    pub fn candidate(&self, arguments: &str) -> Operator {
        Operator::start(&mut self.binary(&format!("run --admin-address 127.0.0.1:0 --log-format json {arguments}")))
    }

    /// Confines a migration to this test's namespace, unless it picks namespaces itself.
    pub fn scoped(&self, mut manifest: Value) -> Value {
        if manifest["spec"]["namespaces"].is_null() && manifest["spec"]["namespaceSelector"].is_null() {
            manifest["spec"]["namespaces"] = json!([self.namespace]);
        }
        manifest
    }

    pub fn declare(&self, spec: &Value) -> Migration<'_> {
        self.declare_as("m", spec)
    }

    pub fn declare_as(&self, name: &str, spec: &Value) -> Migration<'_> {
        self.create_as("test", &self.scoped(manifest(name, spec)));
        self.migration(name)
    }

    pub fn migration(&self, name: &str) -> Migration<'_> {
        Migration { cluster: self, manifest: manifest(name, &json!({})) }
    }

    /// Runs the operator on one migration until it gives this reason, and returns the status.
    #[track_caller]
    pub fn operate(&self, spec: &Value, reason: &str) -> Value {
        let _operator = self.operator("");
        let migration = self.declare(spec);
        let status = migration.until(reason);
        migration.delete();
        status
    }

    /// Asserts that plan and operator both hold the object for this reason, and leave it as it is. Returns the message.
    #[track_caller]
    pub fn assert_held(&self, object: &Value, spec: &Value, reason: &str) -> String {
        let before = self.get(object);
        assert_eq!(self.cli_with("plan -o json", spec).exits(3).json()["objects"][0]["reason"], reason);
        let status = self.operate(spec, "ObjectsHeld");
        assert_eq!(status["problems"][0]["reason"], reason);
        assert_eq!(self.get(object), before);
        status["problems"][0]["message"].as_str().unwrap().into()
    }
}

impl Migration<'_> {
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
            status["ready"] = assert_kstatus(&status);
            if test(&status) { Ok(status) } else { Err(status.to_string()) }
        })
    }

    #[track_caller]
    pub fn until(&self, reason: &str) -> Value {
        self.until_status(|status| status["ready"]["reason"] == reason)
    }

    #[track_caller]
    pub fn until_migrated(&self, objects: usize) -> Value {
        self.until_status(|status| status["ready"]["reason"] == "Migrated" && status["summary"]["migrated"] == objects)
    }

    #[track_caller]
    pub fn until_count(&self, state: &str, at_least: u64) -> Value {
        self.until_status(|status| status["summary"][state].as_u64() >= Some(at_least))
    }

    /// Waits until these counts are in the summary.
    #[track_caller]
    pub fn until_counts(&self, counts: Value) -> Value {
        self.until_status(|status| {
            status["ready"]["reason"] != "Progressing"
                && with(status["summary"].clone(), counts.clone()) == status["summary"]
        })
    }

    #[track_caller]
    pub fn until_settled(&self) -> Value {
        self.until_status(|status| status["conditions"][3]["status"] == "True")
    }

    pub fn edit(&self, spec: Value) -> &Self {
        self.cluster.patch_as("test", &self.manifest, json!({"spec": spec}));
        self
    }

    pub fn delete(&self) {
        self.cluster.delete(&self.manifest);
    }
}

/// Every status that any test sees must follow the kstatus rules. Returns the Ready condition.
fn assert_kstatus(status: &Value) -> Value {
    let find = |type_: &str| {
        status["conditions"].as_array().unwrap().iter().find(|condition| condition["type"] == type_).unwrap()
    };
    let conditions = ["Ready", "Reconciling", "Stalled"].map(find);
    let holding = conditions.iter().filter(|condition| condition["status"] == "True").count();
    assert_eq!(holding, usize::from(conditions[0]["reason"] != "TargetNeverSeen"), "{status}");
    assert!(
        conditions.iter().all(|condition| condition["observedGeneration"] == status["observedGeneration"]),
        "{status}"
    );
    assert_ne!(conditions[0]["message"], "", "{status}");
    let settled = &status["conditions"][3];
    let counts = ["pending", "waiting", "held", "failed", "awaitingApply"];
    assert_eq!(settled["type"], "Settled", "{status}");
    assert!(settled["status"] == "False" || counts.iter().all(|count| status["summary"][count] == 0), "{status}");
    conditions[0].clone()
}

/// The names of the migrations in the output of `--suggest`.
pub fn suggested_names(suggestions: &str) -> Vec<String> {
    let documents: Vec<Value> = serde_saphyr::from_multiple(suggestions).unwrap();
    documents.iter().map(|document| super::name(document).to_owned()).collect()
}
