//! `restore`: puts values back from a migration's backups, with the user's own rights.

mod table;

use super::{Error, Exit, args::RestoreArgs, one_object, output, signals};
use crate::{
    cluster::{Cluster, Connection},
    drivers::restore::{self, Report, Restore, Row, Summary},
};

pub async fn restore(args: RestoreArgs, connection: &Connection) -> Result<Exit, Error> {
    let cluster = Cluster::connect(connection).await?;
    let request = Restore {
        name: args.name.clone(),
        store: args.state.store(&cluster),
        chosen: one_object::chosen(&cluster, &args.chosen).await?,
        paths: args.path,
        overwritten: args.overwritten,
        dry_run: args.dry_run,
        no_backup: args.no_backup,
        allow_unchecked: args.allow_unchecked,
    };
    let interrupted = signals::interruption()?;
    let report = restore::restore(&cluster, &request, &interrupted, &output::on_progress("objects")).await?;
    output::show(args.output, &report, || table::render(&report, &args.name, &args.state.next_step(connection)))?;
    for line in report.unreadable.iter() {
        output::note(&format!("warning: {line}"));
    }
    if interrupted.is_cancelled() {
        output::note("error: interrupted. Nothing is half done; run it again to go on.");
        return Ok(Exit::Error);
    }
    Ok(if report.summary.incomplete > 0 || !report.unreadable.is_empty() { Exit::NeedsAttention } else { Exit::Done })
}
