//! How each migration of a pass has ended.

use std::{collections::HashSet, sync::Arc};

use crate::{
    api::Counts,
    common::check::Check,
    engine::report::{Outlook, Row, Tally},
    migration::plan::Migration,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Tense {
    Planned,
    Done,
}

/// How one migration ended.
pub struct PassResult {
    pub migration: Arc<Migration>,
    pub tense: Tense,
    pub summary: Counts,
    /// Objects written in this pass.
    pub written: i64,
    pub rows: Vec<Row>,
    pub outlook: Outlook,
    /// Why there may be less to see than expected.
    pub hint: Option<String>,
    /// Checks that could not run.
    pub warnings: Vec<String>,
    /// On manifests that play no part.
    pub notes: Vec<String>,
    pub source: ReadFrom,
    /// Says so if it has manifests, and none of them has a live object.
    pub nothing_checked: Option<String>,
    /// What kept it from seeing or writing everything.
    pub error: Option<String>,
}

/// What the objects and their past were read from.
pub enum ReadFrom {
    /// With why the journals or the cluster's migrations could not be read, if they could not.
    Cluster {
        unread_journals: Option<String>,
        unread_migrations: Option<String>,
    },
    Dump,
}

impl PassResult {
    /// How the applies of its manifests go.
    pub fn applies(&self) -> Check {
        Tally::of_rows(&self.rows).applies.check().unless(self.nothing_checked.clone())
    }
}

/// If several migrations check one manifest, keeps only the last result, since that one has seen the writes of those
/// before. Migrations that share their manifests need not all have objects.
pub(super) fn reconcile(outcomes: &mut [PassResult]) {
    // Those of the command line are shared by all, and stand in for each `spec.manifests`.
    let sources: Vec<_> = outcomes.iter().map(|outcome| outcome.migration.spec.manifests.clone()).collect();
    let first_to_share = |number: usize| sources.iter().position(|other| *other == sources[number]);
    let mut spoken_for = HashSet::new();
    let mut with_objects = HashSet::new();
    for (number, outcome) in outcomes.iter_mut().enumerate().rev() {
        if outcome.migration.manifests.is_none() {
            continue;
        }
        let manifests = first_to_share(number);
        let target = &outcome.migration.spec.target_manager;
        for row in outcome.rows.iter_mut().filter(|row| row.preview.is_some()) {
            let is_last = spoken_for.insert((manifests, target.clone(), row.group_kind(), row.key.clone()));
            if !is_last && row.judgement().is_some() {
                row.preview = None;
            }
        }
        if outcome.nothing_checked.is_none() {
            with_objects.insert(manifests);
        }
    }
    for (number, outcome) in outcomes.iter_mut().enumerate() {
        outcome.nothing_checked.take_if(|_| with_objects.contains(&first_to_share(number)));
    }
}
