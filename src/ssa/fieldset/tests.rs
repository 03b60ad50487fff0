use serde_json::json;

use super::*;

pub fn set(json: serde_json::Value) -> FieldSet {
    FieldSet::parse(&json.to_string()).unwrap()
}

pub fn texts(paths: Vec<Path>) -> Vec<String> {
    paths.iter().map(Path::to_string).collect()
}

/// Few distinct steps, so that random sets overlap.
pub fn random_set(rng: &mut fastrand::Rng) -> FieldSet {
    let steps = [
        "f:spec",
        "f:replicas",
        "f:a.b/c",
        "f:\u{1b}é",
        r#"k:{"name":"<x>"}"#,
        r#"k:{"port":80,"odd key":true}"#,
        r#"v:"a\"]""#,
        "v:1.5",
        "i:3",
    ];
    let path = |rng: &mut fastrand::Rng| {
        (0..rng.usize(1..4)).map(|_| Element::from_wire(rng.choice(steps).unwrap()).unwrap()).collect()
    };
    (0..rng.usize(..12)).map(|_| path(rng)).collect()
}

#[test]
fn printing_and_parsing_round_trip() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..1000 {
        let original = random_set(&mut rng);
        assert_eq!(FieldSet::parse(&serde_json::to_string(&original).unwrap()).unwrap(), original);
        assert_eq!(original.paths().into_iter().collect::<FieldSet>(), original);
    }
}

#[test]
fn operations_agree_with_plain_sets_of_paths() {
    let plain = |set: &FieldSet| set.paths().into_iter().collect::<std::collections::BTreeSet<_>>();
    let mut rng = fastrand::Rng::with_seed(2);
    for _ in 0..1000 {
        let a = random_set(&mut rng);
        let b = random_set(&mut rng);
        assert_eq!(plain(&a.union(&b)), &plain(&a) | &plain(&b));
        assert_eq!(plain(&a.difference(&b)), &plain(&a) - &plain(&b));
        assert_eq!(plain(&a.intersection(&b)), &plain(&a) & &plain(&b));
        assert_eq!(a.is_subset(&b), plain(&a).is_subset(&plain(&b)));
        assert_eq!(a.union(&b), b.union(&a));
        assert_eq!(a.difference(&b).union(&a.intersection(&b)), a);
    }
}

#[test]
fn keys_are_spelled_as_the_server_spells_them() {
    for (written, canonical) in [
        (r#"k:{ "b": 2.0, "a": "é" }"#, r#"k:{"a":"é","b":2}"#),
        ("v:\"<&>\u{2028}\\n\\b\"", r#"v:"\u003c\u0026\u003e\u2028\n\u0008""#),
        ("v:9007199254740993", "v:9007199254740992"),
        ("v:1e21", "v:1e+21"),
    ] {
        assert_eq!(json!(set(json!({written: {".": {}}}))), json!({canonical: {}}));
    }
}

#[test]
fn two_spellings_of_one_key_are_united() {
    let both = set(json!({r#"k:{"a":1,"b":2}"#: {"f:x": {}}, r#"k:{"b":2,"a":1.0}"#: {"f:y": {}}}));
    assert_eq!(texts(both.paths()), ["[a=1,b=2].x", "[a=1,b=2].y"]);
}

#[test]
fn what_cannot_be_written_back_is_refused() {
    let deep = format!("{}{{}}{}", r#"{"f:a":"#.repeat(200), "}".repeat(200));
    for json in [r#"{"x:a":{}}"#, r#"{"k:1":{}}"#, r#"{"f:a":1}"#, r#"{"é":{}}"#, r#"{".":{"f:a":{}}}"#, "[]", &deep] {
        assert!(FieldSet::parse(json).is_err(), "{json}");
    }
}

#[test]
fn paths_read_like_conflict_messages() {
    let owned = set(json!({
        "f:metadata": {"f:annotations": {"f:a.b/c": {}}, "f:finalizers": {r#"v:"example.io/x""#: {}}},
        "f:spec": {"f:containers": {r#"k:{"name":"app"}"#: {".": {}, "f:image": {}}}},
    }));
    let metadata = [r#".metadata.annotations["a.b/c"]"#, r#".metadata.finalizers[="example.io/x"]"#];
    assert_eq!(texts(owned.leaves()), [metadata[0], metadata[1], r#".spec.containers[name="app"].image"#]);
    assert_eq!(texts(owned.roots()), [metadata[0], metadata[1], r#".spec.containers[name="app"]"#]);
}

#[test]
fn a_key_finds_every_item_that_has_it() {
    let items = [json!({"name": "x"}), json!({"name": "y"}), json!({"name": "x"})];
    assert_eq!(Element::from_wire(r#"k:{"name":"x"}"#).unwrap().positions_in(&items), [0, 2]);
}
