//! Generated files that are committed.

use std::{fs::read_to_string, process::Command};

use crate::harness::*;

#[test]
fn the_crd_and_the_kustomize_install_are_current() {
    let copy = tempfile::tempdir().unwrap();
    run(Command::new("cp").arg("-R").arg(repository().join("charts")).arg(copy.path()), "").ok();
    run(Command::new(repository().join("hack/generate.sh")).arg(BINARY).arg(copy.path()), "").ok();
    for file in [
        "charts/ssa-migrator/files/crd.yaml",
        "config/crd/managedfieldsmigrations.yaml",
        "config/install/operator.yaml",
        "config/install/admissionpolicy.yaml",
    ] {
        let read = |root: &std::path::Path| read_to_string(root.join(file)).unwrap();
        assert!(read(copy.path()) == read(&repository()), "{file} is out of date; run `make generate`");
    }
}
