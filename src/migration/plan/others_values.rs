//! The values that a write leaves open to an apply, though someone else has set them.

use super::{Planner, Subject};
use crate::{
    api::ManagerPattern,
    migration::{forecast::Forecast, ownership::Rewrite},
    ssa::{Entry, FieldSet, KindModel, STATUS},
};

pub(super) struct OthersValues {
    /// The manager whose next apply can then replace them with no conflict. Empty if that is not known.
    pub applier: String,
    /// What people, controllers, unknown managers and hot fixes lose in the write.
    pub fields: FieldSet,
    /// Their entries before it.
    pub others: Vec<Entry>,
}

impl OthersValues {
    pub fn new(
        planner: &Planner,
        kind: &KindModel,
        object: &Subject<'_>,
        rewrite: &Rewrite,
        forecast: &Forecast,
    ) -> Self {
        let by_entries;
        let (applier, attribution) = match forecast.applier() {
            Some(by_manifest) => by_manifest,
            None => {
                let applier = likeliest_applier(planner, rewrite);
                by_entries = planner.attribution(kind, object, applier);
                (applier, &by_entries)
            }
        };
        let others = attribution.others().filter(|entry| entry.subresource != STATUS);
        let given_up: Vec<_> = others
            .map(|entry| rewrite.before.fields_like(entry).difference(rewrite.after.fields_like(entry)))
            .collect();
        Self { applier: applier.into(), fields: given_up.iter().sum(), others: attribution.others().cloned().collect() }
    }
}

/// The target by its name, or else the matching applier that owns the most.
fn likeliest_applier<'a>(planner: &'a Planner, rewrite: &'a Rewrite) -> &'a str {
    let target = planner.migration.rules.target_name();
    if let Some(name) = target.filter(|name| !ManagerPattern(name).is_wildcard()) {
        return name;
    }
    let is_target = |entry: &&Entry| target.is_none_or(|name| ManagerPattern(name).matches(&entry.manager));
    let appliers = rewrite.after.iter().filter(|entry| entry.is_applied_by(&entry.manager)).filter(is_target);
    appliers.max_by_key(|entry| entry.fields.leaves().len()).map_or("", |entry| &entry.manager)
}
