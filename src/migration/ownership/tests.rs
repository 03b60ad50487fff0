use jiff::Timestamp;
use serde_json::{Value, json};

use super::*;
use crate::{
    api::{ObjectReason, Spec},
    ssa::{
        Entries, Entry, FieldSet, KindModel, Operation, WireEntry,
        fieldset::tests::{random_set, set, texts},
    },
};

fn rules(mut spec: Value) -> Rules {
    spec["targets"] = json!([{"kind": "Thing"}]);
    Rules::new(&Spec::read(spec).unwrap()).unwrap()
}

fn kind() -> KindModel {
    KindModel { versions: Some(vec!["v1".into()]), ..KindModel::by_name("", "Thing", "v1") }
}

fn entry(manager: &str, operation: Operation, fields: FieldSet) -> Entry {
    let time = Some(Timestamp::from_second(1_700_000_000).unwrap());
    Entry { manager: manager.into(), operation, api_version: "v1".into(), subresource: String::new(), time, fields }
}

fn update(manager: &str, fields: Value) -> Entry {
    entry(manager, Operation::Update, set(fields))
}

fn apply(manager: &str, fields: Value) -> Entry {
    entry(manager, Operation::Apply, set(fields))
}

fn peer(rules: &Rules) -> Peer<'_> {
    Peer { name: "any", rules, sent: None, adoptable: FieldSet::default() }
}

fn classify_among(entries: &Entries, rules: &Rules, rivals: &[&Rules]) -> Classification {
    let rivals = || rivals.iter().map(|rules| peer(rules)).collect();
    classify(&entries.to_wire(), &peer(rules), &kind(), rivals, Timestamp::now())
}

fn rewrite(entries: &Entries, rules: &Rules) -> Option<Rewrite> {
    match classify_among(entries, rules, &[]) {
        Classification::Write(rewrite, _) => Some(rewrite),
        _ => None,
    }
}

fn random_entries(rng: &mut fastrand::Rng) -> Entries {
    let entry = |rng: &mut fastrand::Rng| Entry {
        subresource: rng.choice(["", "", "status"]).unwrap().into(),
        ..entry(
            rng.choice(["old-a", "old-b", "app", "other"]).unwrap(),
            rng.choice([Operation::Apply, Operation::Update]).unwrap(),
            random_set(rng),
        )
    };
    (0..rng.usize(1..8)).map(|_| entry(rng)).collect()
}

fn random_rules(rng: &mut fastrand::Rng, action: &str) -> Rules {
    let target = rng.choice([Some("app"), Some("ap*"), None]).unwrap();
    let mut spec = json!({
        "legacyManagers": [{"name": "old-*", "operations": ["Update", "Apply"], "action": action}, {"name": "app"}],
        "requireTargetApplied": rng.bool(),
        "keep": rng.choice([json!([]), json!([".spec.replicas", "[*].spec"]), json!([".spec"])]).unwrap(),
    });
    if let Some(target) = target {
        spec["targetManager"] = json!(target);
    }
    rules(spec)
}

#[test]
fn a_rewrite_is_idempotent_and_leaves_other_entries_alone() {
    let mut rng = fastrand::Rng::with_seed(3);
    let mut rewrites = 0;
    for action in ["Adopt", "Release", "Drop"].repeat(700) {
        let before = random_entries(&mut rng);
        let rules = random_rules(&mut rng, action);
        let Some(done) = rewrite(&before, &rules) else { continue };
        rewrites += 1;
        assert_eq!(rewrite(&done.after, &rules), None);
        assert!(before.not_in(&done.after).all(|entry| entry.manager != "other"));
        assert!(done.took_effect(&done.after) && !done.took_effect(&before));
        assert_eq!(done.undo(&done.after, |_| true).entries.to_wire(), before.to_wire());
        if action != "Drop" {
            for subresource in ["", "status"] {
                let owned = |entries: &Entries| -> FieldSet {
                    entries.iter().filter(|entry| entry.subresource == subresource).map(|entry| &entry.fields).sum()
                };
                assert_eq!(owned(&done.after), owned(&before));
            }
        }
    }
    assert!(rewrites > 700, "only {rewrites} cases wrote anything");
}

#[test]
fn undo_after_another_writer_gives_back_all_but_what_that_took() {
    let mut rng = fastrand::Rng::with_seed(4);
    let mut takings = 0;
    for action in ["Adopt", "Release", "Drop"].repeat(500) {
        let before = random_entries(&mut rng);
        let rules = random_rules(&mut rng, action);
        let Some(done) = rewrite(&before, &rules) else { continue };
        let later = entry("later", Operation::Update, random_set(&mut rng));
        let overwritten = |entries: &Entries| -> Entries {
            let others = entries.iter().map(|entry| entry.with_fields(entry.fields.difference(&later.fields)));
            others.chain([later.clone()]).collect()
        };
        let current = overwritten(&done.after);
        takings += usize::from(done.after.not_in(&current).next().is_some());
        assert!(
            done.undo(&current, |_| true).entries.same_ownership(&overwritten(&before), None),
            "{done:?} {later:?}"
        );
    }
    assert!(takings > 300, "only {takings} writers took anything");
}

#[test]
fn a_kept_leaf_stays_with_the_ancestors_that_the_target_lacks() {
    let before = Entries::from_iter([
        update("old", json!({"f:spec": {".": {}, "f:a": {".": {}, "f:kept": {}, "f:applied": {}}, "f:b": {}}})),
        apply("app", json!({"f:spec": {".": {}, "f:a": {"f:applied": {}}}})),
    ]);
    let rules = rules(json!({"legacyManagers": [{"name": "old"}], "targetManager": "app", "keep": [".spec.a"]}));
    let after = rewrite(&before, &rules).unwrap().after;
    assert_eq!(texts(after.fields_like(&update("old", json!({}))).paths()), [".spec.a", ".spec.a.kept"]);
    assert!(matches!(classify_among(&after, &rules, &[]), Classification::Retained(_)));
}

#[test]
fn an_exact_name_wins_over_an_earlier_wildcard() {
    let before = Entries::from_iter([update("old-a", json!({"f:a": {}})), apply("app", json!({"f:b": {}}))]);
    let legacy = json!([{"name": "old-*"}, {"name": "old-a", "action": "Drop"}]);
    let after = rewrite(&before, &rules(json!({"legacyManagers": legacy, "targetManager": "app"}))).unwrap().after;
    assert_eq!(after, Entries::from_iter([apply("app", json!({"f:b": {}}))]));
}

#[test]
fn migrations_that_disagree_hold_and_those_that_wait_do_not() {
    let entries = Entries::from_iter([
        apply("a", json!({"f:a": {}})),
        apply("b", json!({"f:b": {}})),
        apply("c", json!({"f:c": {}})),
    ]);
    let rename =
        |from, to| rules(json!({"legacyManagers": [{"name": from, "operations": ["Apply"]}], "targetManager": to}));
    let is_held = |rivals: &[&Rules]| matches!(classify_among(&entries, &rename("a", "b"), rivals), Classification::Held(hold) if hold.reason == ObjectReason::AmbiguousTarget);
    assert!(is_held(&[&rename("a", "c")]));
    assert!(is_held(&[&rename("b", "c"), &rename("c", "a")]));
    assert!(!is_held(&[&rename("a", "b"), &rename("b", "c")]));
    assert!(!is_held(&[&rename("a", "absent")]));
}

#[test]
fn an_entry_with_an_unknown_part_holds_only_an_object_that_we_would_write() {
    let odd = WireEntry::read(r#"{"manager":"x","operation":"Update","apiVersion":"v1","fieldsType":"FieldsV2"}"#);
    let classification = |legacy| {
        classify(
            std::slice::from_ref(&odd),
            &peer(&rules(json!({"legacyManagers": [{"name": legacy}]}))),
            &kind(),
            Vec::new,
            Timestamp::now(),
        )
    };
    assert!(matches!(classification("x"), Classification::Held(hold) if hold.reason == ObjectReason::Unreadable));
    assert!(matches!(classification("y"), Classification::Untouched));
}

#[test]
fn undo_keeps_what_the_target_applied_within_the_same_second() {
    let before = Entries::from_iter([update("app", json!({"f:data": {".": {}, "f:a": {}, "f:b": {}}}))]);
    let done = rewrite(&before, &rules(json!({"legacyManagers": [{"name": "app"}]}))).unwrap();
    let applied = apply("app", json!({"f:data": {"f:a": {}}}));
    let undone = done.undo(&Entries::from_iter([applied.clone()]), |path| path.to_string() != ".data.b");
    assert_eq!(undone.entries, Entries::from_iter([applied, update("app", json!({"f:data": {".": {}, "f:a": {}}}))]));
    assert_eq!(texts(undone.pruned.paths()), [".data.b"]);
}
