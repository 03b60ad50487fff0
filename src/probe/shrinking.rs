//! Whether a value that is owned as a whole loses an item or a key, at any depth.

use serde_json::Value;

/// Past this many changed items of one list, they are paired by their order.
const MOST_COMPARED: usize = 200;

pub fn shrinks(from: &Value, to: &Value) -> bool {
    match (from, to) {
        (Value::Array(from), Value::Array(to)) => to.len() < from.len() || an_item_shrinks(from, to),
        (Value::Object(from), Value::Object(to)) => {
            from.iter().any(|(key, old)| to.get(key).map_or(!old.is_null(), |new| shrinks(old, new)))
        }
        (Value::Array(_) | Value::Object(_), _) => true,
        _ => false,
    }
}

/// Items have no keys here. So each one that has changed is compared with the new one that is most like it.
fn an_item_shrinks(from: &[Value], to: &[Value]) -> bool {
    let mut new: Vec<&Value> = to.iter().filter(|item| !from.contains(item)).collect();
    for old in from.iter().filter(|item| (item.is_object() || item.is_array()) && !to.contains(item)) {
        let candidates = if new.len() > MOST_COMPARED { 1 } else { new.len() };
        // Of several that are equally alike, the first.
        let Some(heir) = (0..candidates).rev().max_by_key(|position| likeness(old, new[*position])) else {
            return true;
        };
        if shrinks(old, new.remove(heir)) {
            return true;
        }
    }
    false
}

/// How many scalars both have in the same place.
fn likeness(a: &Value, b: &Value) -> usize {
    match (a, b) {
        (Value::Object(a), Value::Object(b)) => {
            a.iter().filter_map(|(key, own)| Some(likeness(own, b.get(key)?))).sum()
        }
        (Value::Array(a), Value::Array(b)) => a.iter().zip(b).map(|(own, other)| likeness(own, other)).sum(),
        _ => usize::from(a == b),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_loss_is_found_at_any_depth_whatever_is_added_beside_it() {
        let rule = |host: &str, paths: &[&str]| json!({"host": host, "paths": paths});
        for (from, to, expected) in [
            (json!(["a", "b"]), json!(["a", "c"]), false),
            (json!([rule("a", &["/"])]), json!([rule("b", &["/"])]), false),
            (json!([rule("a", &["/", "/x"])]), json!([rule("b", &["/"]), rule("a", &["/", "/x", "/y"])]), false),
            (json!([rule("a", &["/", "/x"])]), json!([rule("a", &["/"]), rule("b", &["/b"])]), true),
            (json!([{"pod": {"a": "b"}, "space": {}}]), json!([{"space": {}}]), true),
            (json!([rule("a", &[]), rule("b", &[])]), json!([rule("a", &[]), rule("a", &[])]), true),
            (json!({"a": "1"}), json!({"b": "1"}), true),
        ] {
            assert_eq!(shrinks(&from, &to), expected, "{from} to {to}");
        }
    }
}
