//! What each target's next apply removes after a change, if it sends just what it owns today.

use std::{collections::BTreeMap, fmt};

use serde_json::{Map, Value};

use crate::{
    api::STATUS,
    fieldset::{Element, FieldSet, Location, Path},
    ownership::{Change, Entry, Finding, LAST_APPLIED, holds},
    schema::{KindModel, Origin, Schema},
    text::printable,
};

/// Fewer lost fields than this are an ordinary clean-up, however little the target applies.
const MANY_FIELDS: usize = 10;

#[derive(Clone, Debug, Default)]
pub struct Forecast {
    pub(super) applies: Vec<NextApply>,
    /// Why some or all of it is missing.
    pub gap: Option<NoForecast>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum NoForecast {
    NoCluster,
    NoSchema,
    NotAppliedYet(String),
}

#[derive(Clone, Debug)]
pub(super) struct NextApply {
    pub target: Entry,
    /// Each goes with its whole subtree, whoever owns the rest of it.
    pub roots: Vec<Path>,
    /// The object's other entries after the change.
    others: Vec<Entry>,
    applied: FieldSet,
    /// The target inherits only status that it wrote itself. A controller sends all of that again, so none of it counts.
    own_status: bool,
}

impl Forecast {
    pub fn new(change: &Change, kind: &KindModel) -> Self {
        if kind.versions.is_none() {
            return Self { applies: Vec::new(), gap: Some(NoForecast::NoCluster) };
        }
        let mut forecast = Self::default();
        for target in change.after.iter().filter(|entry| entry.is_apply()) {
            match (change.before.like(target), kind.schema(&target.api_version)) {
                (Some(old), _) if old.fields == target.fields => {}
                (None, _) => forecast.gap = Some(NoForecast::NotAppliedYet(target.manager.clone())),
                (Some(old), None) => {
                    forecast.gap = Some(NoForecast::NoSchema);
                    forecast.applies.push(NextApply::new(target, old, change, &Schema::guess(), kind));
                }
                (Some(old), Some(schema)) => forecast.applies.push(NextApply::new(target, old, change, schema, kind)),
            }
        }
        forecast
    }

    /// Whether there is no forecast at all, which is not the same as nothing at risk.
    pub fn is_missing(&self, kind: &KindModel) -> bool {
        self.gap.is_some() && (self.applies.is_empty() || kind.current_schema().is_none())
    }

    pub fn removes_anything(&self) -> bool {
        self.roots().next().is_some()
    }

    pub(super) fn roots(&self) -> impl Iterator<Item = &Path> {
        self.applies.iter().flat_map(|apply| &apply.roots)
    }

    pub fn foreign_fields(&self) -> Option<Finding> {
        let mut roots = self.applies.iter().flat_map(|apply| apply.roots.iter().map(move |root| (apply, root)));
        roots.find_map(|(apply, root)| {
            let owner = apply.others.iter().find(|other| !other.fields.at(root).is_empty())?;
            Some(holds::deletes_foreign_fields(&apply.target.manager, root, owner))
        })
    }

    /// Inherited fields that the next apply leaves only because another manager owns them too.
    pub fn spared(&self) -> Vec<Path> {
        let shared = self.applies.iter().flat_map(|apply| {
            let mut inherited = apply.target.fields.difference(&apply.applied).leaves();
            let is_leaf_of = |entry: &Entry, path: &Path| entry.fields.at(path).is_leaf();
            inherited.retain(|path| {
                is_leaf_of(&apply.target, path) && apply.others.iter().any(|other| is_leaf_of(other, path))
            });
            inherited
        });
        shared.filter(|path| !self.roots().any(|root| path.starts_with(root))).collect::<FieldSet>().leaves()
    }

    /// Whether a target looks like a partial applier. `really_goes` can clear a field that the server puts back.
    pub fn most_fields(&self, really_goes: impl Fn(&Path) -> bool) -> Option<Finding> {
        self.applies.iter().find_map(|apply| {
            let (going, applied) = (apply.going(&really_goes), apply.applied.leaves().len());
            let is_most = going.len() >= MANY_FIELDS && going.len() > applied;
            let takes_content = is_only_metadata(&apply.applied) && going.iter().any(|path| !path.is_metadata());
            (is_most || takes_content).then(|| holds::deletes_most_fields(&apply.target.manager, &going, applied))
        })
    }

    /// Like `most_fields`, however few they are.
    pub fn takes_more_than_it_applies(&self, really_goes: impl Fn(&Path) -> bool) -> bool {
        self.applies.iter().any(|apply| apply.going(&really_goes).len() > apply.applied.leaves().len())
    }

    /// Why the apply would be rejected though the probe was not. Where it empties a list or map that someone still
    /// owns, the server puts null there, and unlike after a patch, validates that against the CRD.
    pub fn leaves_null(&self, kind: &KindModel, object: &Value) -> Option<String> {
        let schema = kind.current_schema().filter(|_| kind.origin == Origin::Crd)?;
        let emptied = self.applies.iter().find_map(|apply| {
            let mut taken: BTreeMap<Path, usize> = BTreeMap::new();
            apply.roots.iter().for_each(|root| *taken.entry(root.parent()).or_default() += root.locate(object).len());
            let size = |value: &Value| value.as_array().map(Vec::len).or_else(|| value.as_object().map(Map::len));
            let is_emptied =
                |(path, taken): &(Path, usize)| *taken > 0 && path.value_in(object).and_then(size) == Some(*taken);
            taken.into_iter().filter(is_emptied).map(|(path, _)| path).find(|path| schema.refuses_null(path))
        });
        emptied.map(|path| format!("{path} would be left null"))
    }

    /// What a probe removes from the object, in an order that leaves the positions of list items valid.
    pub fn probe_removals(&self, object: &Value) -> Vec<Location> {
        let probed = self.applies.iter().filter(|apply| apply.can_be_probed());
        let roots: FieldSet = probed.flat_map(|apply| apply.roots.iter().cloned()).collect();
        let mut locations: Vec<_> =
            roots.roots().iter().flat_map(|root| root.locate(object)).map(|(at, _)| at).collect();
        locations.sort_by(|a, b| b.cmp(a));
        locations
    }
}

impl NextApply {
    fn new(target: &Entry, old: &Entry, change: &Change, schema: &Schema, kind: &KindModel) -> Self {
        let out_of_reach = kind.out_of_reach(&target.subresource);
        let target = &target.with_fields(target.fields.map(false, |element, child| {
            if Some(element) == out_of_reach.as_ref() { FieldSet::default() } else { child.clone() }
        }));
        let others: Vec<_> = change.after.iter().filter(|other| !other.same_identity(target)).cloned().collect();
        // Every apply sends the name, though no entry says so. That keeps `.metadata` from being a root.
        let mut sent: FieldSet = [Path::of_fields(&["metadata", "name"])].into_iter().collect();
        if kind.is_secret() {
            let through_string_data = old.fields.child(&Element::field("stringData")).clone();
            sent = sent.union(&FieldSet::node(false, [(Element::field("data"), through_string_data)]));
        }
        let staying: FieldSet = others.iter().map(|other| &other.fields).chain([&old.fields, &sent]).sum();
        let as_pruning_sees = |set: &FieldSet| schema.with_named_ancestors(&schema.fold(set));
        let namesakes = change.before.iter().filter(|entry| entry.manager == target.manager);
        let had_anyway: FieldSet = namesakes.map(|entry| &entry.fields).sum();
        Self {
            roots: as_pruning_sees(&target.fields).difference(&as_pruning_sees(&staying)).roots(),
            others,
            applied: old.fields.clone(),
            own_status: target.subresource == STATUS && target.fields.is_subset(&had_anyway),
            target: target.clone(),
        }
    }

    /// The fields that go, as they are counted for `DeletesMostFields`.
    fn going(&self, really_goes: impl Fn(&Path) -> bool) -> Vec<Path> {
        let roots: FieldSet = self.roots.iter().filter(|_| !self.own_status).cloned().collect();
        let mut going = self.target.fields.leaves();
        going.retain(|leaf| {
            roots.covers(leaf) && *leaf != *LAST_APPLIED && (!self.can_be_probed() || really_goes(leaf))
        });
        going
    }

    /// The main resource ignores a subresource's fields, and we hold no rights on subresources.
    pub fn can_be_probed(&self) -> bool {
        self.target.subresource.is_empty()
    }
}

/// Whether an applier only labels or annotates. Typed clients send an empty spec or status with that.
pub fn is_only_metadata(applied: &FieldSet) -> bool {
    let is_empty_part =
        |element: &Element, part: &FieldSet| part.is_leaf() && ["spec", "status"].map(Element::field).contains(element);
    applied.children().all(|(element, part)| *element == Element::field("metadata") || is_empty_part(element, part))
}

impl fmt::Display for NoForecast {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoCluster => f.write_str("that needs a cluster, for its schemas and defaults"),
            Self::NoSchema => f.write_str("there is no OpenAPI v3 schema for this kind to work from"),
            Self::NotAppliedYet(manager) => write!(
                f,
                "{} has not applied yet; its first apply removes every inherited field that it does not send",
                printable(manager)
            ),
        }
    }
}
