//! `status`: what has become of a migration's objects, from its journal and with no operator.

mod all;
mod table;

use super::{
    Error, Exit,
    args::{ResultArgs, StatusArgs},
    output, signals,
};
use crate::{
    cluster::{Cluster, Connection},
    drivers::status::{Inquiry, Report, Row},
    engine::Settings,
};

pub async fn status(args: StatusArgs, connection: &Connection) -> Result<Exit, Error> {
    let cluster = Cluster::connect(connection).await?;
    let interrupted = signals::interruption()?;
    let settings = Settings { dry_runs: args.results.dry_runs(false), ..args.access.settings(&cluster) };
    let inquiry = Inquiry { settings, cluster, interrupted: interrupted.clone(), on_run: output::on_run };
    let answer = async {
        let Some(name) = &args.name else { return all::list(&inquiry, &args.results).await };
        inquiry.report(name, |report| show(name, report, &args.results)).await?
    };
    interrupted.run_until_cancelled(answer).await.ok_or(Error::Interrupted)?
}

fn show(name: &str, report: &Report<'_>, args: &ResultArgs) -> Result<Exit, Error> {
    output::show(args.output, report, || table::render(name, report))?;
    for error in report.errors {
        output::note(&format!("error: {error}"));
    }
    Ok(exit(report.settled, report.errors, args))
}

fn exit(is_settled: bool, errors: &[String], args: &ResultArgs) -> Exit {
    if !errors.is_empty() {
        Exit::Error
    } else if args.exit_code && !is_settled {
        Exit::NeedsAttention
    } else {
        Exit::Done
    }
}
