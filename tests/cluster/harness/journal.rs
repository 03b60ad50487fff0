//! Reads and forges journal records.

use std::io::{Read, Write};

use k8s_openapi::ByteString;

use super::*;

impl Cluster {
    pub fn journal(&self) -> Vec<Value> {
        self.list(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": self.state_namespace()}}))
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

pub fn unpacked_journal(cluster: &Cluster) -> String {
    let mut text = String::new();
    for record in cluster.journal() {
        flate2::read::GzDecoder::new(&packed(&record)[..]).read_to_string(&mut text).unwrap();
    }
    text
}

pub fn add_record(cluster: &Cluster, name: &str, format: &str, data: Value) -> Value {
    let labels = json!({"ssa-migrator.io/journal": "m", "ssa-migrator.io/journal-format": format});
    let metadata = json!({"namespace": cluster.state_namespace(), "labels": labels, "annotations": {"ssa-migrator.io/migration": "m"}});
    cluster.create_as("test", &object("v1", "ConfigMap", name, with(data, json!({"metadata": metadata}))))
}
