use serde_json::{Value, json};

use super::{differences::differences, losses::Loss, put_back::put_back};
use crate::ssa::{
    Element, Path,
    apply::tests::schema,
    fieldset::tests::{set, texts},
};

#[test]
fn items_come_back_in_their_old_order_whichever_goes_first() {
    let (mut rng, all) = (fastrand::Rng::with_seed(1), ["a1", "b1", "a2", "c1", "d1", "b2", "a3", "e1"]);
    for is_keyed in [true, false].repeat(100) {
        let item = |it: &str| if is_keyed { json!({"name": it[..1], "value": it}) } else { json!(it[..1]) };
        let list = |names: &[&str]| {
            let items = all.into_iter().filter(|it| names.contains(&&it[..1]));
            json!({"spec": {"list": items.map(item).collect::<Value>()}})
        };
        let names = ["a", "b", "c", "d", "e"];
        let (left, mut lost): (Vec<_>, Vec<_>) = names.into_iter().partition(|_| rng.bool());
        let mut object = if left.is_empty() { json!({}) } else { list(&left) };
        rng.shuffle(&mut lost);
        for name in lost {
            let element = if is_keyed {
                Element::key([("name".into(), name.into())].into_iter().collect())
            } else {
                Element::value(&name.into())
            };
            let path = Path::of_fields(&["spec", "list"]).join(element);
            put_back(&mut object, &Loss { path, saved: list(&names).into(), displaces: Vec::new() });
        }
        assert_eq!(object, list(&names));
    }
}

#[test]
fn differences_go_by_keys_and_leave_out_what_is_excepted() {
    let ports = |ports: &[(u8, &str)]| json!({"ports": Value::from_iter(ports.iter().map(|(port, name)| json!({"port": port, "name": name})))});
    let name_of_one = json!({"f:ports": {r#"k:{"port":1,"protocol":"TCP"}"#: {"f:name": {}}}});
    let one = r#".ports[port=1,protocol="TCP"]"#;
    for (before, after, except, expected) in [
        (ports(&[(2, "b")]), ports(&[(1, "a"), (2, "b")]), json!({}), &[one][..]),
        (ports(&[(2, "b")]), ports(&[(1, "a"), (2, "b")]), name_of_one, &[]),
        (ports(&[(1, "a"), (2, "b")]), ports(&[(2, "b"), (1, "a")]), json!({}), &[".ports"]),
        (ports(&[(1, "a"), (1, "b")]), ports(&[(1, "a")]), json!({}), &[one]),
        (ports(&[(1, "a"), (1, "b")]), ports(&[(1, "b"), (1, "a")]), json!({}), &[one]),
        (json!({}), json!({"pair": {"a": "x", "b": "x"}}), json!({}), &[".pair"]),
        (json!({}), json!({"pair": {"a": "x", "b": "x"}}), json!({"f:pair": {"f:a": {}}}), &[".pair.b"]),
        (json!({"pair": null}), json!({}), json!({}), &[]),
        (json!({"free": {"a": [1]}}), json!({"free": {"a": [1, 2]}}), json!({}), &[".free.a"]),
    ] {
        assert_eq!(texts(differences(&schema(), &before, &after, &set(except))), expected, "{before} to {after}");
    }
}
