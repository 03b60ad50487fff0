//! The results of `plan`, `migrate`, `fix` and `revert`.

mod closing;
mod cure;
mod data;
mod folded;
mod groups;
mod outlook;
mod table;

use std::{collections::HashSet, slice, sync::Arc};

use serde::Serialize;

use super::{
    Error, Exit,
    args::{Format, ResultArgs},
    output::{self, BOLD},
};
use crate::{
    api::Counts,
    common::check::Check,
    engine::report::{Outlook, Row, Tally},
    migration::plan::Migration,
};

pub use self::cure::failures;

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

/// Leaves the last word on a manifest to the last of these migrations that has it, since that one sees the writes of
/// those before. Migrations that share their manifests need not all have objects.
pub fn reconcile(outcomes: &mut [PassResult]) {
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

/// The commands that take a fix back. As JSON it is a public format.
#[derive(Serialize)]
pub struct Undo {
    /// Before the next apply.
    pub undo: String,
    /// After it, if there is a backup.
    pub restore: Option<String>,
}

pub fn show(outcomes: &[PassResult], args: &ResultArgs, verbose: bool) -> Result<Exit, Error> {
    if outcomes.is_empty() {
        return Err(Error::Interrupted);
    }
    let report = data::Report::new(outcomes, args.output);
    output::show(args.output, &report, || {
        let mut page = table::render(outcomes, verbose);
        closing::summarise(&mut page, outcomes);
        outlook::render(&mut page, outcomes);
        page
    })?;
    Ok(conclude(outcomes, args))
}

/// The plan of a fix that has been carried out, and the command that takes it back.
pub fn show_fix(mut planned: PassResult, done: &PassResult, undo: &Undo, args: &ResultArgs) -> Result<Exit, Error> {
    planned.hint = None;
    let planned = slice::from_ref(&planned);
    let done = slice::from_ref(done);
    let report = data::Report::new(planned, args.output).carried_out(done, undo);
    output::show(args.output, &report, || {
        let mut page = table::render(planned, false);
        page.line(BOLD, "Done. No value has changed yet; that comes with the next apply. Until then, this undoes it:");
        page.plain(format!("    {}", undo.undo));
        match &undo.restore {
            Some(restore) => {
                page.line(BOLD, "After it, this puts the values back:");
                page.plain(format!("    {restore}"));
            }
            None => page.plain("Its values go with no backup. That is so with --no-backup, and for a Secret's data with --accept UnsavedLoss."),
        }
        page
    })?;
    Ok(conclude(done, args))
}

/// Says on standard error what is not part of the results.
fn conclude(outcomes: &[PassResult], args: &ResultArgs) -> Exit {
    let mut exit = Exit::Done;
    let mut doubts = Vec::new();
    for outcome @ PassResult { migration, summary, hint, warnings, notes, error, .. } in outcomes {
        match outcome.applies() {
            Check::Failed(_) if args.exit_code => exit = exit.max(Exit::NeedsAttention),
            Check::NotMade(why) if args.exit_code => doubts.push(format!("error: {}: {why}", migration.name)),
            _ => {}
        }
        if summary.held + summary.failed > 0 || (args.exit_code && summary.pending + summary.waiting > 0) {
            exit = exit.max(Exit::NeedsAttention);
        }
        if let Some(hint) = hint.as_ref().filter(|_| args.output != Format::Table) {
            output::note(&format!("{}: {hint}", migration.name));
        }
        for note in notes.iter() {
            output::note(&format!("note: {}: {note}", migration.name));
        }
        for warning in warnings.iter() {
            output::note(&format!("warning: {}: {warning}", migration.name));
        }
        if let Some(error) = error {
            output::note(&format!("error: {}: {error}", migration.name));
            exit = Exit::Error;
        }
    }
    if exit == Exit::Done && !doubts.is_empty() {
        for doubt in doubts.iter() {
            output::note(doubt);
        }
        return Exit::Error;
    }
    exit
}
