//! `revert`: puts ownership back from a journal, whether or not its migration still exists.

use tracing::level_filters::LevelFilter;

use super::{Error, Exit, args::RevertArgs, given::validate, logging, output, pass::Pass, report, signals};
use crate::{
    api::{Mode, Spec},
    cluster::{ApiError, Cluster, Connection},
    controller::spec_of,
    engine::JournalUse,
    journal::Store,
    report::Activity,
};

pub async fn revert(args: RevertArgs, connection: &Connection) -> Result<Exit, Error> {
    logging::start(&args.writing, LevelFilter::WARN);
    let (name, cluster) = (&args.name, Cluster::connect(connection).await?);
    let settings = args.writing.settings(&cluster, JournalUse::Keep);
    if !args.dry_run {
        refuse_if_it_would_migrate_again(&cluster, name).await?;
    }
    let namespace = &settings.state_namespace;
    let journals = Store::new(cluster.clone(), namespace).journals().await;
    let journals = journals.map_err(|error| Error::ReadJournal(namespace.clone(), error))?;
    if !journals.contains_key(name) {
        let (namespace, name) = (namespace.clone(), name.clone());
        return Err(Error::FindJournal { namespace, name, others: journals.into_keys().collect() });
    }
    let migration = validate(name, Ok(Spec::revert(args.accept)))?;
    let activity = if args.dry_run { Activity::PreviewRevert(args.results.detail()) } else { Activity::Revert };
    let outcomes = Pass::new(cluster, settings, signals::interruption()?).run(vec![migration], |_| activity).await?;
    report::show(&outcomes, &args.results, false)
}

pub async fn refuse_if_it_would_migrate_again(cluster: &Cluster, name: &str) -> Result<(), Error> {
    let object = match cluster.migration(name).await {
        Ok(object) if object.metadata.deletion_timestamp.is_none() => object,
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
