//! Reads and forges journal records.

use std::io::{Read, Write};

use k8s_openapi::ByteString;

use super::*;

impl Cluster {
    pub fn journal(&self) -> Vec<Value> {
        self.list(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": self.state_namespace()}}))
    }

    pub fn backups(&self) -> Vec<Value> {
        self.list(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": self.state_namespace()}}))
    }

    /// The JSON in all backups.
    pub fn backed_up(&self) -> String {
        let as_record = |secret: &Value| json!({"binaryData": {"record.json.gz": secret["data"]["backup.json.gz"]}});
        self.backups().iter().map(|secret| unpack(&as_record(secret))).collect()
    }

    /// Keeps any more ConfigMaps out of the state namespace, until the returned quota is deleted.
    pub fn fill_quota(&self) -> Value {
        self.apply_as("test", &namespace(&self.state_namespace()));
        let limit = json!({"configmaps": "0"});
        let place = json!({"namespace": self.state_namespace()});
        let quota = object("v1", "ResourceQuota", "full", json!({"metadata": place, "spec": {"hard": limit}}));
        self.create_as("test", &quota);
        self.try_patch_as("test", &quota, "/status", json!({"status": {"hard": limit, "used": limit}})).unwrap();
        let knock = with(config_map("knock", &[]), json!({"metadata": place}));
        wait_until("the quota is in force", || self.try_apply_as("test", &knock, "?dryRun=All").is_err());
        quota
    }
}

pub fn packed(record: &Value) -> Vec<u8> {
    serde_json::from_value::<ByteString>(record["binaryData"]["record.json.gz"].clone()).unwrap().0
}

pub fn pack(json: &[u8]) -> Value {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    packer.write_all(json).unwrap();
    json!({"binaryData": {"record.json.gz": ByteString(packer.finish().unwrap())}})
}

pub fn unpack(record: &Value) -> String {
    let mut text = String::new();
    flate2::read::GzDecoder::new(&packed(record)[..]).read_to_string(&mut text).unwrap();
    text
}

pub fn unpacked_journal(cluster: &Cluster) -> String {
    cluster.journal().iter().map(unpack).collect()
}

pub fn add_record(cluster: &Cluster, name: &str, format: &str, data: Value) -> Value {
    let labels = json!({"ssa-migrator.io/journal": "m", "ssa-migrator.io/journal-format": format});
    let metadata = json!({"namespace": cluster.state_namespace(), "labels": labels, "annotations": {"ssa-migrator.io/migration": "m"}});
    cluster.create_as("test", &object("v1", "ConfigMap", name, with(data, json!({"metadata": metadata}))))
}
