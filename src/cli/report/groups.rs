//! Gathers the rows of which a report would say the same, and puts the most dangerous first.

use std::{cmp::Reverse, collections::BTreeMap};

use super::cure;
use crate::{
    api::ObjectReason,
    engine::report::Row,
    migration::{
        forecast::Effect,
        plan::{Consequence, Preview, State},
    },
    probe::Change,
};

pub struct Group<'a> {
    pub first: &'a Row,
    pub rows: Vec<&'a Row>,
}

/// In the order of their states.
pub fn groups(rows: &[Row], verbose: bool) -> Vec<Group<'_>> {
    let mut groups = BTreeMap::new();
    for row in rows.iter().filter(|row| row.is_worth_showing()) {
        let outcome = row.preview.as_deref().map(|preview| {
            let transfers = preview.transfers.iter().map(|transfer| {
                // Objects stay in one group if they differ only in the target that a wildcard finds, or in how many fields move.
                (&transfer.from, transfer.action, !transfer.kept.is_empty(), Some(transfer).filter(|_| verbose))
            });
            let effects = preview.effects.iter().flatten().filter(|effect| verbose || !effect.is_harmless());
            // With a manifest, a value that is replaced is always shown.
            let values = |effect: &Effect| preview.unmigrated.as_ref().and(effect.old.clone().zip(effect.new.clone()));
            let effects: Vec<_> = effects.map(|effect| (effect.effect, &effect.path, values(effect))).collect();
            let remarks = (
                preview.gap(),
                &preview.spared,
                &preview.exposed,
                &preview.together_with,
                preview.rejected(),
                &preview.note,
                &preview.warnings,
            );
            let unmigrated =
                preview.unmigrated.as_ref().map(|before| (&before.rejected, cure::managers(&before.conflicts)));
            let manifest =
                (unmigrated, cure::managers(&preview.evaluation.conflicts), preview.has(Consequence::RollsOut));
            // Their values are shown, so they must be the same too.
            let losses: Vec<_> = further_losses(preview).collect();
            (transfers.collect::<Vec<_>>(), effects, losses, remarks, manifest)
        });
        groups
            .entry((&row.state, &row.kind, &row.api_version, outcome))
            .or_insert_with(|| Group { first: row, rows: Vec::new() })
            .rows
            .push(row);
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_key(|group| {
        (group.first.state.reported(), Reverse(group.first.preview.as_deref().map(danger)), Reverse(group.rows.len()))
    });
    groups
}

/// The changes that overwrite, or that remove what the preview's effects don't name.
pub fn further_losses(preview: &Preview) -> impl Iterator<Item = &Change> {
    let is_told = |change: &Change| preview.effects.iter().flatten().any(|effect| effect.tells_of(change));
    preview.losses().filter(move |change| change.overwrites || !is_told(change))
}

/// Which of the dangers it has, from the worst.
fn danger(preview: &Preview) -> [bool; 7] {
    use Consequence::*;
    let dangers: [&[_]; 7] = [
        &[Rejected, Conflicts],
        &[RollsOut],
        &[Overwrites],
        &[RemovesFields],
        &[RisksValue],
        &[Exposes],
        &[NoForecast],
    ];
    dangers.map(|alike| alike.iter().any(|consequence| preview.has(*consequence)))
}

impl Group<'_> {
    /// What a revert could not restore is said nowhere else, so none of it is folded away.
    pub fn has_lasting_note(&self) -> bool {
        let is_note =
            !matches!(self.first.state, State::Held(_) | State::Failed(_)) && self.first.judgement().is_none();
        is_note && self.first.notice().is_some_and(|note| note.reason != ObjectReason::TakenBack)
    }

    pub fn previews(&self) -> impl Iterator<Item = &Preview> {
        self.rows.iter().filter_map(|row| row.preview.as_deref())
    }

    pub fn is_harmless(&self) -> bool {
        self.first
            .preview
            .as_deref()
            .is_some_and(|preview| !danger(preview).contains(&true) && preview.losses().next().is_none())
    }
}
