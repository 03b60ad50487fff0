//! The values that a write leaves at an applier's mercy, though someone else has set them.

use super::Migration;
use crate::{
    api::ManagerPattern,
    migration::{forecast::Forecast, ownership::Rewrite},
    probe::Attribution,
    ssa::{Entry, FieldSet, STATUS},
};

pub(super) struct Handed {
    /// The manager whose next apply can then replace them with no conflict.
    pub applier: String,
    /// What people, controllers and unknown managers lose in the write.
    pub fields: FieldSet,
}

impl Handed {
    /// `None` if it is not clear who applies the object.
    pub fn new(migration: &Migration, rewrite: &Rewrite, forecast: &Forecast) -> Option<Self> {
        let of = |applier: &str, attribution: &Attribution| {
            let others = attribution.others().filter(|entry| entry.subresource != STATUS);
            let given_up: Vec<_> =
                others.map(|entry| entry.fields.difference(rewrite.after.fields_like(entry))).collect();
            Self { applier: applier.into(), fields: given_up.iter().sum() }
        };
        if let Some((applier, attribution)) = forecast.applier() {
            return Some(of(applier, attribution));
        }
        let rules = &migration.rules;
        let is_target =
            |entry: &&Entry| rules.target_name().is_none_or(|name| ManagerPattern(name).matches(&entry.manager));
        let appliers = rewrite.after.iter().filter(|entry| entry.is_applied_by(&entry.manager)).filter(is_target);
        let applier = &appliers.max_by_key(|entry| entry.fields.leaves().len())?.manager;
        Some(of(applier, &Attribution::new(&rewrite.before, applier, |entry| rules.adopts_whole(entry))))
    }
}
