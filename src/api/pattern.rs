//! Paths as users write them in a spec.

use std::{fmt, str::FromStr};

use serde_json::{Map, Value};

use crate::{
    common::text::printable,
    ssa::{Element, FieldSet, Path, has_fields, is_plain},
};

/// A path in which `[*]` is any item, and an item may be named by some of its key fields.
#[derive(Clone, Debug, PartialEq)]
pub struct Pattern {
    steps: Vec<Step>,
    text: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Any,
    WithKeys(Map<String, Value>),
    Exactly(Element),
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error(
    "expected {expected} at character {position}; paths look like .spec.containers[name=\"app\"].image or .metadata.labels[\"a.b/c\"]"
)]
pub struct PatternError {
    expected: &'static str,
    position: usize,
}

impl Step {
    fn matches(&self, element: &Element) -> bool {
        match self {
            Self::Any => true,
            Self::WithKeys(keys) => matches!(element, Element::Key(_)) && has_fields(&element.key_fields(), keys),
            Self::Exactly(own) => own == element,
        }
    }
}

impl FieldSet {
    /// The members at or under any of the patterns.
    pub fn under<'a>(&self, patterns: impl IntoIterator<Item = &'a Pattern>) -> Self {
        patterns.into_iter().fold(Self::default(), |all, pattern| all.union(&self.after_steps(&pattern.steps)))
    }

    fn after_steps(&self, steps: &[Step]) -> Self {
        let Some((step, rest)) = steps.split_first() else { return self.clone() };
        self.map(false, |element, child| if step.matches(element) { child.after_steps(rest) } else { Self::default() })
    }
}

impl Pattern {
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// Whether `path` is at or under the pattern.
    pub fn covers(&self, path: &Path) -> bool {
        path.elements().len() >= self.steps.len() && self.overlaps(path)
    }

    /// Whether `path` is at, under or above the pattern.
    pub fn overlaps(&self, path: &Path) -> bool {
        self.steps.iter().zip(path.elements()).all(|(step, element)| step.matches(element))
    }

    /// Whether a label's or annotation's key was split at its dots, and so could never match.
    pub fn splits_a_metadata_key(&self) -> bool {
        let is = |step: &Step, name: &str| *step == Step::Exactly(Element::field(name));
        self.steps
            .windows(4)
            .any(|steps| is(&steps[0], "metadata") && (is(&steps[1], "labels") || is(&steps[1], "annotations")))
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(&self.text))
    }
}

impl FromStr for Pattern {
    type Err = PatternError;

    fn from_str(text: &str) -> Result<Self, PatternError> {
        let mut parser = Parser { text, rest: text };
        let mut steps = vec![parser.step()?];
        while !parser.rest.is_empty() {
            steps.push(parser.step()?);
        }
        Ok(Self { steps, text: text.into() })
    }
}

struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
}

impl Parser<'_> {
    fn step(&mut self) -> Result<Step, PatternError> {
        if self.take(".") {
            return Ok(Step::Exactly(Element::field(&self.plain_name()?)));
        }
        self.expect("[", "`.` or `[`")?;
        let step = self.bracketed()?;
        self.expect("]", "`]`")?;
        Ok(step)
    }

    fn bracketed(&mut self) -> Result<Step, PatternError> {
        if self.take("*") {
            return Ok(Step::Any);
        }
        if self.take("=") {
            return Ok(Step::Exactly(Element::value(&self.json()?)));
        }
        let quoted = self.rest.starts_with('"');
        let mut name = self.name()?;
        if self.rest.starts_with(']') {
            return match name.parse() {
                _ if quoted => Ok(Step::Exactly(Element::field(&name))),
                Ok(index) => Ok(Step::Exactly(Element::Index(index))),
                Err(_) => Err(self.error("`=`")),
            };
        }
        let mut keys = Map::new();
        loop {
            self.expect("=", "`=`")?;
            keys.insert(name, self.json()?);
            if !self.take(",") {
                return Ok(Step::WithKeys(keys));
            }
            name = self.name()?;
        }
    }

    fn name(&mut self) -> Result<String, PatternError> {
        if !self.rest.starts_with('"') {
            return self.plain_name();
        }
        self.json().map(|name| name.as_str().unwrap_or_default().into())
    }

    fn plain_name(&mut self) -> Result<String, PatternError> {
        let (name, rest) = self.rest.split_at(self.rest.find(|c| !is_plain(c)).unwrap_or(self.rest.len()));
        if name.is_empty() {
            return Err(self.error("a field name"));
        }
        self.rest = rest;
        Ok(name.into())
    }

    fn json(&mut self) -> Result<Value, PatternError> {
        let mut values = serde_json::Deserializer::from_str(self.rest).into_iter();
        let value = values.next().and_then(Result::ok).ok_or_else(|| self.error("a quoted string or a number"))?;
        self.rest = self.rest.get(values.byte_offset()..).unwrap_or_default();
        Ok(value)
    }

    fn take(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).inspect(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, token: &str, expected: &'static str) -> Result<(), PatternError> {
        if self.take(token) { Ok(()) } else { Err(self.error(expected)) }
    }

    fn error(&self, expected: &'static str) -> PatternError {
        PatternError { expected, position: self.text.chars().count() - self.rest.chars().count() + 1 }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::ssa::fieldset::tests::{random_set, set};

    #[test]
    fn every_path_that_is_printed_can_be_pasted_into_a_spec() {
        let mut rng = fastrand::Rng::with_seed(1);
        for path in (0..1000).flat_map(|_| random_set(&mut rng).paths()) {
            assert!(path.to_string().parse::<Pattern>().unwrap().covers(&path), "{path}");
        }
    }

    #[test]
    fn patterns_take_any_item_and_part_of_a_key() {
        let path = set(json!({"f:ports": {r#"k:{"port":80,"protocol":"TCP"}"#: {"f:name": {}}}})).paths().remove(0);
        let covers = |pattern: &str| pattern.parse::<Pattern>().unwrap().covers(&path);
        assert!(covers(".ports") && covers(".ports[*].name") && covers(".ports[port=80]"));
        assert!(!covers(".port") && !covers(".ports[port=81]") && !covers(".ports[*].name.more"));
        for bad in ["", "spec", ".", ".a[", ".a[b]", ".a[b=c]", ".a/b", ".a[=1", ".a[\"b]", ".a..b"] {
            assert!(bad.parse::<Pattern>().is_err(), "{bad}");
        }
    }
}
