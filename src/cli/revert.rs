//! `revert`: puts ownership back from a journal, whether or not its migration still exists.

use serde_json::json;
use tracing::level_filters::LevelFilter;

use super::{
    Error, Exit,
    args::{Format, RevertArgs},
    logging,
    pass::Pass,
    report, signals,
};
use crate::{
    api::{Mode, Spec},
    cluster::{ApiError, Cluster, Connection},
    controller::spec_of,
    engine::{Definition, Duty},
    journal::Store,
    text,
};

pub async fn revert(args: RevertArgs, connection: &Connection) -> Result<Exit, Error> {
    logging::start(&args.writing, LevelFilter::WARN);
    let (name, cluster) = (&args.name, Cluster::connect(connection).await?);
    let duty =
        if args.dry_run { Duty::Plan { with_entries: args.results.output != Format::Table } } else { Duty::Once };
    let settings = args.writing.settings(duty, &cluster, true);
    if !args.dry_run {
        refuse_if_it_would_migrate_again(&cluster, name).await?;
    }
    let namespace = &settings.state_namespace;
    let journals = Store::new(cluster.clone(), namespace).journals().await;
    let journals =
        journals.map_err(|error| Error::Failed(format!("can't read the journal in namespace {namespace}: {error}")))?;
    if !journals.contains_key(name) {
        return Err(Error::Failed(format!(
            "namespace {namespace} has no journal of a migration {name}; it has: {}. If the operator runs elsewhere, pass --state-namespace",
            text::some_of(journals.keys(), 10)
        )));
    }
    // A revert takes its objects from the journal, so the targets and managers are only there to make a valid spec.
    let spec = Spec::read(
        json!({"mode": Mode::Revert, "accept": args.accept, "targets": [{"kind": "*"}], "legacyManagers": [{"name": "*"}]}),
    );
    let definition =
        spec.and_then(|spec| Definition::new(name, spec)).map_err(|error| Error::Failed(error.to_string()))?;
    let outcomes = Pass::new(cluster, settings, signals::interruption()?).run(vec![definition]).await;
    report::show(&outcomes, &args.results, false)
}

pub async fn refuse_if_it_would_migrate_again(cluster: &Cluster, name: &str) -> Result<(), Error> {
    match cluster.migration(name).await {
        Ok(object)
            if object.metadata.deletion_timestamp.is_none()
                && spec_of(&object).is_ok_and(|spec| spec.mode == Mode::Migrate) =>
        {
            Err(Error::Failed(format!(
                "migration {name} is in Migrate mode, and would migrate the objects again; set its spec.mode to Revert or DryRun, or delete it"
            )))
        }
        Ok(_) | Err(ApiError::NotFound | ApiError::NoSuchResource) => Ok(()),
        Err(error) => Err(Error::Failed(format!(
            "can't make sure that migration {name} would not migrate the objects again: {error}"
        ))),
    }
}
