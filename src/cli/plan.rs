//! `plan`: what a migration would do, with nothing persisted.

use std::path::{Path, PathBuf};

use super::{
    Error, Exit,
    args::{Format, PlanArgs},
    offline, output,
    pass::Pass,
    report, signals,
};
use crate::{
    cluster::{ApiError, Cluster, Connection},
    controller::spec_of,
    engine::{Definition, Duty},
    input, text,
};

pub async fn plan(args: PlanArgs, connection: &Connection) -> Result<Exit, Error> {
    if args.filename.iter().chain(&args.objects).filter(|path| *path == Path::new("-")).count() > 1 {
        return Err(Error::Usage(
            "standard input (`-`) can be read only once; put the migration or the dump in a file",
        ));
    }
    let mut definitions = if args.name.is_none() { read_files(&args.filename)? } else { Vec::new() };
    let outcomes = if args.objects.is_empty() {
        let cluster = Cluster::connect(connection).await?;
        if let Some(name) = &args.name {
            definitions.push(fetch(&cluster, name).await?);
        }
        let settings =
            args.access.settings(Duty::Plan { with_entries: args.results.output != Format::Table }, &cluster);
        Pass::new(cluster, settings, signals::interruption()?).run(definitions).await
    } else {
        offline::plan(definitions, &input::read_dumps(&args.objects)?)
    };
    report::show(&outcomes, &args.results, args.verbose)
}

pub fn read_files(paths: &[PathBuf]) -> Result<Vec<Definition>, Error> {
    Ok(input::read_migrations(paths, output::note)?)
}

async fn fetch(cluster: &Cluster, name: &str) -> Result<Definition, Error> {
    let problem = match cluster.migration(name).await {
        Ok(object) => match spec_of(&object).and_then(|spec| Definition::new(name, spec)) {
            Ok(definition) => return Ok(definition),
            Err(error) => format!("migration {name} is invalid: {error}"),
        },
        Err(ApiError::NotFound) => {
            let others =
                cluster.migrations().await.unwrap_or_default().into_iter().filter_map(|other| other.metadata.name);
            format!(
                "there is no migration {name}; the cluster has: {}. To plan a file, use -f",
                text::some_of(others, 10)
            )
        }
        Err(ApiError::NoSuchResource) => {
            "the ManagedFieldsMigration CRD is not installed; to plan a file, use -f".into()
        }
        Err(error) => format!("can't read migration {name}: {error}"),
    };
    Err(Error::Failed(problem))
}
