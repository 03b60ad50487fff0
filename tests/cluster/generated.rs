//! Generated files that are committed.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    fs::read_to_string,
    process::Command,
};

use crate::harness::*;

#[test]
fn the_crd_and_the_kustomize_install_are_current() {
    let copy = tempfile::tempdir().unwrap();
    run(Command::new("cp").arg("-R").arg(repository().join("charts")).arg(copy.path()), "").ok();
    run(Command::new(repository().join("hack/generate.sh")).arg(BINARY).arg(copy.path()), "").ok();
    for file in [
        "charts/ssa-migrator/files/crd.yaml",
        "charts/ssa-migrator/files/audit-crd.yaml",
        "config/crd/managedfieldsaudits.yaml",
        "config/crd/managedfieldsmigrations.yaml",
        "config/install/operator.yaml",
        "config/install/admissionpolicy.yaml",
    ] {
        let read = |root: &std::path::Path| read_to_string(root.join(file)).unwrap();
        assert!(read(copy.path()) == read(&repository()), "{file} is out of date; run `make generate`");
    }
}

/// The table tests in `src` work from these, with no cluster.
#[test]
fn the_stored_schemas_are_the_servers() {
    fn trim(value: &mut Value, referred: &mut Vec<String>) {
        if let Value::Object(fields) = value {
            fields.retain(|name, field| name != "description" || !field.is_string());
            referred.extend(fields.get("$ref").and_then(|name| name.as_str()?.rsplit('/').next()).map(String::from));
            for field in fields.values_mut() {
                trim(field, referred);
            }
        }
        for item in value.as_array_mut().into_iter().flatten() {
            trim(item, referred);
        }
    }
    let cluster = Cluster::shared();
    let documents =
        ["api/v1", "apis/apps/v1"].map(|path| cluster.request("GET", &format!("/openapi/v3/{path}"), None).unwrap());
    let mut wanted =
        ["apps.v1.Deployment", "core.v1.ConfigMap", "core.v1.Secret"].map(|kind| format!("io.k8s.api.{kind}")).to_vec();
    let mut lines = BTreeMap::new();
    while let Some(name) = wanted.pop() {
        if let Entry::Vacant(line) = lines.entry(name.clone()) {
            let mut schema =
                documents.iter().find_map(|document| document["components"]["schemas"].get(&name)).unwrap().clone();
            trim(&mut schema, &mut wanted);
            line.insert(format!("{name:?}: {schema}"));
        }
    }
    let lines = Vec::from_iter(lines.into_values()).join(",\n");
    assert_golden("schemas.json", &format!("{{\"components\": {{\"schemas\": {{\n{lines}\n}}}}}}\n"));
}
