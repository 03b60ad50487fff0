//! Committed files that must agree with the code.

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

#[test]
fn the_reference_names_every_field_and_choice_of_the_resource() {
    fn check(schema: &Value, reference: &str) {
        let choices = schema["enum"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let fields = schema["properties"].as_object().into_iter().flatten();
        for name in fields.clone().map(|(name, _)| name.as_str()).chain(choices) {
            assert!(reference.contains(&format!("{name}`")), "{name} is not in docs/resource.md");
        }
        let inner =
            fields.filter(|(name, _)| !name.ends_with("Selector") && *name != "conditions").map(|(_, field)| field);
        inner.chain(schema.get("items")).for_each(|inner| check(inner, reference));
    }
    let crd: Value = serde_saphyr::from_str(include_str!("../../config/crd/managedfieldsmigrations.yaml")).unwrap();
    check(&crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"], include_str!("../../docs/resource.md"));
}

#[test]
fn the_reference_names_every_flag_and_no_other() {
    let flags_in = |text: &str| -> std::collections::BTreeSet<String> {
        let words = text.split(|c: char| !c.is_ascii_lowercase() && c != '-');
        let is_kubectls = |word: &&str| ["--show-managed-fields", "--server-side"].contains(word);
        words
            .filter(|word| word.starts_with("--") && !word.ends_with('-') && !is_kubectls(word))
            .map(String::from)
            .collect()
    };
    let home = tempfile::tempdir().unwrap();
    let help = ["audit", "plan", "migrate", "revert", "run", "help"]
        .map(|verb| run(isolated(BINARY, home.path()).arg(verb).args((verb != "help").then_some("--help")), "").ok());
    assert_eq!(flags_in(include_str!("../../docs/commands.md")), flags_in(&help.join("\n")));
}

#[test]
fn every_chart_value_has_a_comment_and_every_alert_a_cure() {
    let values: Vec<_> = include_str!("../../charts/ssa-migrator/values.yaml").lines().map(str::trim).collect();
    for pair in values.windows(2).filter(|pair| pair[1].starts_with(char::is_alphabetic)) {
        assert!(pair[0].starts_with('#'), "{} has no comment", pair[1]);
    }
    for alert in include_str!("../../charts/ssa-migrator/files/alerts.yaml")
        .lines()
        .filter_map(|line| line.split_once("- alert: "))
    {
        assert_mentions(include_str!("../../docs/operations.md"), &[alert.1]);
    }
}
