//! The one rule for which values are a Secret's: no report shows them, and only `ValuesAndSecrets` saves them.

use serde_json::Value;

use crate::ssa::{Element, FieldSet, LAST_APPLIED_KEY, Path, Schema};

/// What is, or could be a copy of, a Secret's data. A custom resource can have a whole Secret in it.
pub fn secrets_in(schema: &Schema, object: &Value) -> FieldSet {
    let mut found = Vec::new();
    let mut to_visit = vec![(Path::default(), schema.root(), object)];
    while let Some((path, node, value)) = to_visit.pop() {
        match node.parts_of(value) {
            _ if !has_secret(value) => {}
            None => found.push(path),
            Some(_) if is_secret(value) => {
                let places = [&["data"][..], &["stringData"], &["metadata", "annotations"]].map(Path::of_fields);
                let keys = places.iter().flat_map(|place| {
                    let keys = place.value_in(value).and_then(Value::as_object).into_iter().flat_map(|map| map.keys());
                    keys.map(|key| path.followed_by(place).join(Element::field(key)))
                });
                found.extend(keys);
            }
            Some(parts) => to_visit.extend(
                parts.into_iter().map(|(element, part)| (path.join(element.clone()), node.child(&element), part)),
            ),
        }
    }
    // Several tools keep a copy of the whole manifest in an annotation.
    let annotations = Path::of_fields(&["metadata", "annotations"]);
    let keys = annotations.value_in(object).and_then(Value::as_object).filter(|_| has_secret(object));
    found.extend(keys.into_iter().flat_map(|map| map.keys()).map(|key| annotations.join(Element::field(key))));
    found.into_iter().collect()
}

/// Stands for a value that no output may show.
pub const MASK: &str = "(masked)";

/// The values of one object that no output may show: a Secret's data, and the last-applied annotation.
pub struct Masked(FieldSet);

impl Masked {
    /// `states` are of one object, such as before and after an apply.
    pub fn new(schema: &Schema, states: &[&Value]) -> Self {
        let secrets: Vec<_> = states.iter().map(|object| secrets_in(schema, object)).collect();
        Self(secrets.iter().sum())
    }

    /// `value` is what one of the states has at the path. The result can be shown.
    pub fn hide(&self, path: &Path, value: &Value) -> Value {
        if self.0.covers(path) || path.elements().last() == Some(&Element::field(LAST_APPLIED_KEY)) {
            return MASK.into();
        }
        match value {
            Value::Object(fields) => {
                fields.iter().map(|(name, field)| (name, self.hide(&path.join(Element::field(name)), field))).collect()
            }
            Value::Array(_) if !self.0.at(path).is_empty() => MASK.into(),
            // No masked path leads in here, so an index will do as a step.
            Value::Array(items) => items.iter().map(|item| self.hide(&path.join(Element::Index(0)), item)).collect(),
            Value::String(text) if quotes_a_secret(text) => MASK.into(),
            _ => value.clone(),
        }
    }
}

/// Whether it is a manifest as text, in JSON or YAML, with a Secret in it. An anchor or a tag may stand before the kind.
fn quotes_a_secret(text: &str) -> bool {
    let mut names =
        text.match_indices("Secret").filter(|(at, name)| !text[at + name.len()..].starts_with(char::is_alphanumeric));
    names.any(|(at, _)| {
        let words = text[..at].rsplit(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        words.take(2).any(|word| word.ends_with("kind"))
    })
}

/// A reference to a Secret has its kind too, but no content.
fn is_secret(value: &Value) -> bool {
    let has_data = value["data"].is_object() || value["stringData"].is_object();
    value["kind"] == "Secret" && (has_data || (value["apiVersion"] == "v1" && value["metadata"].is_object()))
}

fn has_secret(value: &Value) -> bool {
    is_secret(value)
        || value.as_object().is_some_and(|fields| fields.values().any(has_secret))
        || value.as_array().is_some_and(|items| items.iter().any(has_secret))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_secret_is_masked_in_any_form_and_its_namesakes_are_not() {
        for (value, is_masked) in [
            (json!({"kind": "Secret", "stringData": {"a": "hunter2"}}), true),
            (json!("kind: &anchor Secret\ndata: hunter2"), true),
            (json!(r#"{\"kind\":\"Secret\",\"data\":\"hunter2\"}"#), true),
            (json!("kind: SecretStore\nname: hunter2"), false),
            (json!({"kind": "Secret", "name": "hunter2"}), false),
        ] {
            let object = json!({"spec": value});
            let shown = Masked::new(Schema::guess(), &[&object]).hide(&Path::default(), &object);
            assert_eq!(!shown.to_string().contains("hunter2"), is_masked, "{value}");
        }
    }
}
