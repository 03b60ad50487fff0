//! A path as a person gives it for one object. The server's messages quote no key, so only the object tells where one ends.

use std::str::FromStr;

use crate::{
    api::{Pattern, parse_pattern},
    object::Object,
    ssa::{Element, Entries, KindModel, Path, ownable_fields},
};

#[derive(Clone)]
pub struct PastedPath(String);

/// Refuses only what no object could make sense of.
impl FromStr for PastedPath {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_in_a_key = |c: char| c.is_ascii_alphanumeric() || "-_./:".contains(c);
        let (start, rest) = text.split_at(text.rfind(']').map_or(0, |bracket| bracket + 1));
        let may_have_a_key = (start.is_empty() || start.parse::<Pattern>().is_ok())
            && rest.starts_with('.')
            && !rest.ends_with('.')
            && rest.chars().all(is_in_a_key);
        if may_have_a_key { Ok(Self(text.into())) } else { parse_pattern(text).map(|_| Self(text.into())) }
    }
}

impl PastedPath {
    pub fn resolve(&self, kind: &KindModel, object: &Object) -> Result<Pattern, String> {
        let owned = Entries::parse(&object.metadata.managed_fields).unwrap_or_default().all_fields();
        let present = ownable_fields(kind, &kind.api_version, &object.values()).unwrap_or_default();
        let mut paths = owned.union(&present).paths().into_iter();
        match paths.find(|path| as_the_server_spells(path) == self.0) {
            Some(path) => parse_pattern(&path.to_string()),
            None => parse_pattern(&self.0).map_err(|why| format!("the object has nothing at {}; {why}", self.0)),
        }
    }
}

fn as_the_server_spells(path: &Path) -> String {
    let step = |element: &Element| match element {
        Element::Field(name) => format!(".{name}"),
        other => other.to_string(),
    };
    path.elements().iter().map(step).collect()
}
