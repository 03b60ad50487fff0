//! `migrate`: one pass through the operator's engine and journal, with nothing installed.

use tracing::level_filters::LevelFilter;

use super::{
    Error, Exit,
    args::MigrateArgs,
    given::{add_sources, read_files, require_one_reader_of_stdin},
    output, report, revert, signals, turn,
};
use crate::{
    api::{BackupLevel, Mode},
    cluster::{Cluster, Connection},
    drivers::Pass,
    engine::report::Activity,
};

pub async fn migrate(args: MigrateArgs, connection: &Connection) -> Result<Exit, Error> {
    output::start_logging(&args.writing, LevelFilter::WARN);
    require_one_reader_of_stdin(&[&args.filename, &args.manifests.manifests])?;
    let mut migrations = read_files(args.manifests.folders.files(&args.filename), args.manifests.kinds_named())?;
    for migration in &mut migrations {
        migration.spec.mode = args.mode.unwrap_or(migration.spec.mode);
    }
    let cluster = Cluster::connect(connection).await?;
    let exit = add_sources(&mut migrations, &args.manifests, &cluster).await?;
    for migration in &mut migrations {
        let name = &migration.name;
        if args.backup {
            migration.spec.backup = migration.spec.backup.max(BackupLevel::Values);
        }
        if args.no_backup {
            migration.spec.backup = BackupLevel::None;
        }
        match migration.spec.mode {
            Mode::DryRun => {
                output::note(&format!("{name} has mode: DryRun, so it is only planned. Give --mode Migrate to write."))
            }
            Mode::Revert => revert::refuse_if_it_would_migrate_again(&cluster, name).await?,
            Mode::Migrate => {}
        }
    }
    let settings = args.writing.settings(&cluster, args.migrating.journal());
    let activity = |mode| Activity::of(mode, args.results.detail());
    let interrupted = signals::interruption()?;
    let outcomes = match turn::take(&cluster, &settings, &migrations, &interrupted).await? {
        Some(turn) => {
            let pass = Pass::in_turn(cluster, settings, interrupted.clone(), &turn, output::on_run);
            turn::hold(turn, &interrupted, pass.run(migrations, activity)).await?
        }
        None => Pass::new(cluster, settings, interrupted, output::on_run).run(migrations, activity).await?,
    };
    Ok(exit.max(report::show(&outcomes, &args.results, false)?))
}
