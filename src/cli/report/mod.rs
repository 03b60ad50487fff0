//! The results of `plan`, `migrate`, `fix` and `revert`.

mod closing;
mod cure;
mod data;
mod folded;
mod groups;
mod table;

use std::{slice, sync::Arc};

use serde::Serialize;

pub use self::cure::failures;
use super::{
    Error, Exit,
    args::{Format, ResultArgs},
    output::{self, BOLD},
};
use crate::{api::Counts, plan::Migration, report::Row};

#[derive(Clone, Copy, PartialEq)]
pub enum Tense {
    Planned,
    Done,
}

/// How one migration ended.
pub struct Outcome {
    pub migration: Arc<Migration>,
    pub tense: Tense,
    pub summary: Counts,
    /// Objects written in this pass.
    pub written: i64,
    pub rows: Vec<Row>,
    /// Why there may be less to see than expected.
    pub hint: Option<String>,
    /// Checks that could not run.
    pub warnings: Vec<String>,
    /// On manifests that play no part.
    pub notes: Vec<String>,
    /// What kept it from seeing or writing everything.
    pub error: Option<String>,
}

/// The commands that take a fix back. As JSON it is a public format.
#[derive(Serialize)]
pub struct Undo {
    /// Before the next apply.
    pub undo: String,
    /// After it, if there is a backup.
    pub restore: Option<String>,
}

pub fn show(outcomes: &[Outcome], args: &ResultArgs, verbose: bool) -> Result<Exit, Error> {
    if outcomes.is_empty() {
        return Err(Error::Interrupted);
    }
    let report = data::Report::new(outcomes, args.output);
    output::show(args.output, &report, || {
        let mut page = table::render(outcomes, verbose);
        closing::summarise(&mut page, outcomes);
        page
    })?;
    Ok(conclude(outcomes, args))
}

/// The plan of a fix that has been carried out, and the command that takes it back.
pub fn show_fix(mut planned: Outcome, done: &Outcome, undo: &Undo, args: &ResultArgs) -> Result<Exit, Error> {
    planned.hint = None;
    let (planned, done) = (slice::from_ref(&planned), slice::from_ref(done));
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
            None => page.plain("Its values go with no backup. That is so with --no-backup, and for a Secret's data without --backup-secrets."),
        }
        page
    })?;
    Ok(conclude(done, args))
}

/// Says on standard error what is not part of the results.
fn conclude(outcomes: &[Outcome], args: &ResultArgs) -> Exit {
    let mut exit = Exit::Done;
    for Outcome { migration, summary, hint, warnings, notes, error, .. } in outcomes {
        if summary.held + summary.failed > 0 || (args.exit_code && summary.pending + summary.waiting > 0) {
            exit = exit.max(Exit::NeedsAttention);
        }
        if let Some(hint) = hint.as_ref().filter(|_| args.output != Format::Table) {
            output::note(&format!("{}: {hint}", migration.name));
        }
        notes.iter().for_each(|note| output::note(&format!("note: {}: {note}", migration.name)));
        warnings.iter().for_each(|warning| output::note(&format!("warning: {}: {warning}", migration.name)));
        if let Some(error) = error {
            output::note(&format!("error: {}: {error}", migration.name));
            exit = Exit::Error;
        }
    }
    exit
}
