//! What becomes of each forecast path, given the object and the server's answer to a probe.

use serde::Serialize;
use serde_json::Value;
use strum::Display;

use super::Forecast;
use crate::{
    common::text,
    migration::ownership::Rules,
    object::{MASK, Masked},
    probe::Change,
    ssa::{ChangeKind, Element, KindModel, LAST_APPLIED, Node, Path, Schema},
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Effect {
    pub effect: EffectKind,
    pub path: Path,
    /// Short scalars for a person to read, as JSON text. For `plan` alone: nothing else may hold a value.
    #[serde(skip)]
    pub old: Option<String>,
    #[serde(skip)]
    pub new: Option<String>,
    /// The items of a keyed list or set that goes whole.
    #[serde(skip)]
    items: Vec<Element>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, Serialize)]
pub enum EffectKind {
    Removed,
    /// The server puts another value in its place.
    Changed,
    /// The server puts the same value back.
    Redefaulted,
    /// The apply replaces a value that someone else has set. A status names those too; a plan has them as changes.
    Overwritten,
}

impl Effect {
    pub fn new(effect: EffectKind, path: Path) -> Self {
        Self { effect, path, old: None, new: None, items: Vec::new() }
    }

    /// The effects that a status lists for a change: one if it removes, one if it overwrites, and none otherwise.
    pub fn of(change: &Change) -> impl Iterator<Item = Self> {
        let removal = if change.effect == ChangeKind::Removed { EffectKind::Removed } else { EffectKind::Changed };
        let kinds = [change.removes.then_some(removal), change.overwrites.then_some(EffectKind::Overwritten)];
        kinds.into_iter().flatten().map(|kind| Self::new(kind, change.path.clone()))
    }

    /// Whether this effect already reports the change. It does if it is harmful, and one path lies within the other.
    pub fn tells_of(&self, change: &Change) -> bool {
        !self.is_harmless() && (change.path.starts_with(&self.path) || self.path.starts_with(&change.path))
    }

    /// A list goes with its last item, so approving each item approves the list.
    pub fn is_approved(&self, rules: &Rules) -> bool {
        rules.approves(&self.path)
            || (!self.items.is_empty() && self.items.iter().all(|item| rules.approves(&self.path.join(item.clone()))))
    }

    pub fn is_harmless(&self) -> bool {
        self.is_redefaulted() || self.is_bookkeeping()
    }

    pub fn is_redefaulted(&self) -> bool {
        self.effect == EffectKind::Redefaulted
    }

    /// Whether it is about the last-applied annotation. Only client-side apply reads that, so losing it is harmless.
    pub fn is_bookkeeping(&self) -> bool {
        self.path == *LAST_APPLIED
    }

    /// Whether the server makes this change by itself: an alias follows its field, and a counter what it counts.
    fn is_servers_own(&self, kind: &KindModel) -> bool {
        kind.is_counter(&self.path) || (self.effect == EffectKind::Changed && kind.is_alias(&self.path))
    }

    pub fn without_values(&self) -> Self {
        Self { old: None, new: None, ..self.clone() }
    }
}

impl Forecast {
    /// `object` is at `api_version`. With no answer from a probe, everything counts as removed.
    pub fn effects(&self, kind: &KindModel, api_version: &str, object: &Value, probed: Option<&Value>) -> Vec<Effect> {
        let Some(schema) = kind.schema(api_version) else { return Vec::new() };
        let mut effects = Vec::new();
        let masked = Masked::new(schema, &[object]);
        for apply in &self.applies {
            let mut walk = Walk { schema, masked: &masked, effects: Vec::new() };
            let probed = probed.filter(|_| apply.can_be_probed());
            for root in &apply.roots {
                match present(root.value_in(object)) {
                    Some(old) => walk.compare(root, old, present(probed.and_then(|probed| root.value_in(probed)))),
                    // A path of a version that is not served can't be looked up.
                    None if !schema.has(root) => walk.note(EffectKind::Removed, root, None, None),
                    None => continue,
                }
                // Where there is no schema to drop it, a map that has lost its last key stays as null.
                if probed.and_then(|probed| root.parent().value_in(probed)).is_some_and(Value::is_null) {
                    walk.note(EffectKind::Changed, &root.parent(), None, None);
                }
            }
            effects.extend(walk.effects.into_iter().filter(|effect| !apply.goes_anyway(&effect.path)));
        }
        effects.retain(|effect| !effect.is_servers_own(kind));
        effects.sort();
        effects.dedup();
        effects
    }

    /// What becomes of the paths that the apply removes with or without this write. `object` is at the forecast's version.
    pub fn effects_besides(&self, kind: &KindModel, object: &Value, probed: Option<&Value>) -> Vec<Effect> {
        let Some(schema) = kind.schema(self.api_version(kind)) else { return Vec::new() };
        let mut walk = Walk { schema, masked: &Masked::new(schema, &[object]), effects: Vec::new() };
        for root in self.besides().roots() {
            if let Some(old) = present(root.value_in(object)) {
                walk.compare(&root, old, present(probed.and_then(|probed| root.value_in(probed))));
            }
        }
        walk.effects.retain(|effect| !effect.is_servers_own(kind));
        walk.effects
    }

    /// The effects from the entries alone. Every path counts as removed, and for a map each key that the target owns.
    pub fn effects_by_entries(&self, kind: &KindModel) -> Vec<Effect> {
        let is_map = |path: &Path| {
            kind.current_schema().is_some_and(|schema| schema.is_map(path)) || *path == LAST_APPLIED.parent()
        };
        let paths = self.applies.iter().flat_map(|apply| {
            let in_parts = |root: &Path| {
                if is_map(root) {
                    apply.target.fields.at(root).children().map(|(key, _)| root.join(key.clone())).collect()
                } else {
                    vec![root.clone()]
                }
            };
            apply.roots.iter().flat_map(in_parts).filter(|path| !apply.goes_anyway(path) && !kind.is_counter(path))
        });
        paths.map(|path| Effect::new(EffectKind::Removed, path)).collect()
    }
}

fn present(value: Option<&Value>) -> Option<&Value> {
    value.filter(|value| !value.is_null())
}

struct Walk<'a> {
    schema: &'a Schema,
    masked: &'a Masked,
    effects: Vec<Effect>,
}

impl Walk<'_> {
    fn compare(&mut self, path: &Path, old: &Value, new: Option<&Value>) {
        if new == Some(old) {
            return self.note(EffectKind::Redefaulted, path, None, None);
        }
        // Name each key of a map that goes, and each field of a struct that only partly comes back.
        let is_map = || self.schema.is_map(path) || *path == LAST_APPLIED.parent();
        let in_parts = new.map_or_else(is_map, |new| new.is_object() && !self.schema.is_atomic(path));
        let start = self.effects.len();
        for (name, field) in old.as_object().filter(|_| in_parts).into_iter().flatten() {
            if !field.is_null() {
                self.compare(&path.join(Element::field(name)), field, present(new.and_then(|new| new.get(name))));
            }
        }
        if self.effects[start..].iter().all(Effect::is_redefaulted) {
            self.effects.truncate(start);
            self.note(if new.is_some() { EffectKind::Changed } else { EffectKind::Removed }, path, Some(old), new);
        }
    }

    fn note(&mut self, effect: EffectKind, path: &Path, old: Option<&Value>, new: Option<&Value>) {
        let show = |value: Option<&Value>| {
            let scalar = self.masked.hide(path, value.filter(|value| !value.is_object() && !value.is_array())?);
            (scalar != MASK).then(|| text::clip(&text::printable(&scalar.to_string()), 48))
        };
        let node = || path.elements().iter().fold(self.schema.root(), Node::child);
        let items = old.filter(|old| old.is_array() && new.is_none()).and_then(|list| node().parts_of(list));
        let items = items.into_iter().flatten().map(|(item, _)| item).collect();
        self.effects.push(Effect { effect, path: path.clone(), old: show(old), new: show(new), items });
    }
}
