//! `revert`: puts ownership back from a journal, whether or not its migration still exists.

use tracing::level_filters::LevelFilter;

use super::{Error, Exit, args::RevertArgs, one_object, output, report, signals};
use crate::{
    api::{Mode, Spec},
    cluster::{ApiError, Cluster, Connection},
    drivers::{self, Pass, require_journal, validate},
    engine::{JournalUse, report::Activity},
    operator::controller::{is_finished, is_in_force, spec_of},
    store::Store,
};

pub async fn revert(args: RevertArgs, connection: &Connection) -> Result<Exit, Error> {
    output::start_logging(&args.writing, LevelFilter::WARN);
    let name = &args.name;
    let cluster = Cluster::connect(connection).await?;
    let settings = args.writing.settings(&cluster, JournalUse::Keep);
    if !args.dry_run {
        refuse_if_it_would_migrate_again(&cluster, name).await?;
    }
    let store = Store::new(cluster.clone(), &settings.state_namespace);
    require_journal(&store, name).await?;
    let mut migration = validate(name, Ok(Spec::revert(args.accept)))?;
    migration.chosen = one_object::chosen(&cluster, &args.chosen).await?;
    if migration.chosen.namespace.is_some() || !migration.chosen.objects.is_empty() {
        let history = store.history(name).await.map_err(|error| Error::ReadJournal(store.namespace().into(), error))?;
        drivers::require_known(&migration.chosen, &history.objects(), format!("the journal of {name}"))?;
    }
    let activity = if args.dry_run { Activity::PreviewRevert(args.results.detail()) } else { Activity::Revert };
    let outcomes = Pass::new(cluster, settings, signals::interruption()?, output::on_run)
        .run(vec![migration], |_| activity)
        .await?;
    report::show(&outcomes, &args.results, false)
}

pub async fn refuse_if_it_would_migrate_again(cluster: &Cluster, name: &str) -> Result<(), Error> {
    let object = match cluster.migration(name).await {
        Ok(object) if is_in_force(&object) && !is_finished(&object) => object,
        Ok(_) | Err(ApiError::NotFound | ApiError::NoSuchResource) => return Ok(()),
        Err(error) => return Err(Error::CheckMode(name.into(), error)),
    };
    match spec_of(&object) {
        Ok(spec) if spec.mode == Mode::Migrate => return Err(Error::RevertWhileMigrating(name.into())),
        Ok(_) => {}
        Err(error) => output::note(&format!(
            "warning: migration {name} is invalid ({error}). If it is in Migrate mode once that is corrected, it \
             migrates the objects again."
        )),
    }
    Ok(())
}
