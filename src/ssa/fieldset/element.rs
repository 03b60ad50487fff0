//! One step of a path, and the server's spelling of the JSON inside it.

use serde_json::{Map, Value};

use crate::common::text;

/// One step of a path. Keys and values hold canonical JSON, so equal steps are equal text.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Element {
    /// A struct field or a map key.
    Field(Box<str>),
    /// The item of a keyed list that has these key fields.
    Key(Box<str>),
    /// The item of a set that has this value.
    Value(Box<str>),
    /// The item of a list at this position.
    Index(usize),
}

impl Element {
    pub fn field(name: &str) -> Self {
        Self::Field(name.into())
    }

    pub fn key(fields: Map<String, Value>) -> Self {
        Self::Key(canonical(&Value::Object(fields)).into())
    }

    pub fn value(value: &Value) -> Self {
        Self::Value(canonical(value).into())
    }

    /// Reads a FieldsV1 key. `None` is anything that we could not write back unharmed.
    pub(super) fn from_wire(key: &str) -> Option<Self> {
        match key.split_at_checked(2)? {
            ("f:", name) => Some(Self::field(name)),
            ("k:", json) => serde_json::from_str(json).ok().map(Self::key),
            ("v:", json) => serde_json::from_str(json).ok().map(|value| Self::value(&value)),
            ("i:", index) => index.parse().ok().map(Self::Index),
            _ => None,
        }
    }

    pub(super) fn to_wire(&self) -> String {
        match self {
            Self::Field(name) => format!("f:{name}"),
            Self::Key(json) => format!("k:{json}"),
            Self::Value(json) => format!("v:{json}"),
            Self::Index(index) => format!("i:{index}"),
        }
    }

    /// The key fields of a `Key`; empty for any other step.
    pub fn key_fields(&self) -> Map<String, Value> {
        match self {
            Self::Key(json) => serde_json::from_str(json).unwrap_or_default(),
            _ => Map::new(),
        }
    }

    /// How another item of the same keyed list or set is named.
    pub fn sibling(&self, item: &Value) -> Option<Self> {
        match self {
            Self::Key(_) => {
                let key = self
                    .key_fields()
                    .into_iter()
                    .filter_map(|(name, _)| Some((name.clone(), item.get(&name)?.clone())));
                item.is_object().then(|| Self::key(key.collect()))
            }
            Self::Value(_) => Some(Self::value(item)),
            Self::Field(_) | Self::Index(_) => None,
        }
    }

    /// The positions of the items that this step names. Some built-in lists allow duplicate keys.
    pub fn positions_in(&self, items: &[Value]) -> Vec<usize> {
        let keys = self.key_fields();
        let names = |position: usize, item: &Value| match self {
            Self::Field(_) => false,
            Self::Key(_) => item.as_object().is_some_and(|item| has_fields(item, &keys)),
            Self::Value(json) => canonical(item) == **json,
            Self::Index(index) => *index == position,
        };
        items.iter().enumerate().filter(|(position, item)| names(*position, item)).map(|(at, _)| at).collect()
    }
}

pub fn has_fields(item: &Map<String, Value>, fields: &Map<String, Value>) -> bool {
    fields.iter().all(|(name, value)| item.get(name).is_some_and(|own| canonical(own) == canonical(value)))
}

/// JSON as the server writes it in a key: sorted, every number through a float, HTML characters escaped.
fn canonical(value: &Value) -> String {
    match value {
        Value::Null | Value::Bool(_) => value.to_string(),
        Value::Number(number) => match number.as_f64().unwrap_or_default() {
            0.0 => "0".into(),
            float if (1e-6..1e21).contains(&float.abs()) => float.to_string(),
            float if float.abs() < 1.0 => format!("{float:e}"),
            float => format!("{float:e}").replace('e', "e+"),
        },
        Value::String(string) => quote(string),
        Value::Array(items) => format!("[{}]", items.iter().map(canonical).collect::<Vec<_>>().join(",")),
        Value::Object(fields) => {
            let mut fields: Vec<_> = fields.iter().collect();
            fields.sort_by_key(|(name, _)| *name);
            let fields: Vec<_> =
                fields.iter().map(|(name, value)| format!("{}:{}", quote(name), canonical(value))).collect();
            format!("{{{}}}", fields.join(","))
        }
    }
}

fn quote(string: &str) -> String {
    let short = string.replace('\\', "\\\\").replace('"', "\\\"");
    let short = short.replace('\n', "\\n").replace('\r', "\\r").replace('\t', "\\t");
    format!("\"{}\"", text::escape(&short, |c| matches!(c, ..' ' | '<' | '>' | '&' | '\u{2028}' | '\u{2029}')))
}
