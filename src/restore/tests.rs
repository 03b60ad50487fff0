use serde_json::{Value, json};

use super::{losses::Loss, put_back::put_back};
use crate::{
    fieldset::{Element, Path},
    ownership::Entries,
};

#[test]
fn items_come_back_in_their_old_order_whichever_goes_first() {
    let (mut rng, all) = (fastrand::Rng::with_seed(1), ["a", "b", "c", "d", "e", "f"]);
    for is_keyed in [true, false].repeat(100) {
        let item = |name: &&str| if is_keyed { json!({"name": name, "value": 1}) } else { json!(name) };
        let list = |names: &[&str]| json!({"spec": {"list": names.iter().map(item).collect::<Value>()}});
        let (left, mut lost): (Vec<_>, Vec<_>) = all.into_iter().partition(|_| rng.bool());
        let mut object = if left.is_empty() { json!({}) } else { list(&left) };
        rng.shuffle(&mut lost);
        for name in lost {
            let element = if is_keyed {
                Element::key([("name".into(), name.into())].into_iter().collect())
            } else {
                Element::value(&name.into())
            };
            let loss = Loss { path: Path::of_fields(&["spec", "list"]).join(element), saved: list(&all).into() };
            put_back(&mut object, &loss, &Entries::default());
        }
        assert_eq!(object, list(&all));
    }
}
