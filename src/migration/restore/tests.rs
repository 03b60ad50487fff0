use serde_json::{Value, json};

use super::{losses::Loss, put_back::put_back};
use crate::ssa::{Element, Path};

#[test]
fn items_come_back_in_their_old_order_whichever_goes_first() {
    let mut rng = fastrand::Rng::with_seed(1);
    let all = ["a1", "b1", "a2", "c1", "d1", "b2", "a3", "e1"];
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
