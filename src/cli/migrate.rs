//! `migrate`: one pass through the operator's engine and journal, with nothing installed.

use tracing::level_filters::LevelFilter;

use super::{
    Error, Exit, args::MigrateArgs, definitions::read_files, logging, output, pass::Pass, report, revert, signals,
};
use crate::{
    api::Mode,
    cluster::{Cluster, Connection},
    engine::Duty,
};

pub async fn migrate(args: MigrateArgs, connection: &Connection) -> Result<Exit, Error> {
    logging::start(&args.writing, LevelFilter::WARN);
    let definitions = read_files(&args.filename)?;
    let cluster = Cluster::connect(connection).await?;
    for definition in &definitions {
        let name = &definition.name;
        match definition.spec.mode {
            Mode::DryRun => {
                output::note(&format!("{name} has mode: DryRun, so it is only planned. Set mode: Migrate to write."))
            }
            Mode::Revert => revert::refuse_if_it_would_migrate_again(&cluster, name).await?,
            Mode::Migrate => {}
        }
    }
    let settings = args.writing.settings(Duty::Once, &cluster, !args.migrating.no_journal);
    let outcomes = Pass::new(cluster, settings, signals::interruption()?).run(definitions).await?;
    report::show(&outcomes, &args.results, false)
}
