//! `plan`: what a migration would do, with nothing persisted.

use std::path::Path;

use super::{
    Error, Exit,
    args::PlanArgs,
    given::{fetch, read_files},
    offline,
    pass::Pass,
    report, signals,
};
use crate::{
    cluster::{Cluster, Connection},
    input,
    report::Activity,
};

pub async fn plan(args: PlanArgs, connection: &Connection) -> Result<Exit, Error> {
    if args.filename.iter().chain(&args.objects).filter(|path| *path == Path::new("-")).count() > 1 {
        return Err(Error::Usage(
            "standard input (`-`) can be read only once; put the migration or the dump in a file",
        ));
    }
    let mut migrations = if args.name.is_none() { read_files(&args.filename)? } else { Vec::new() };
    let outcomes = if args.objects.is_empty() {
        let cluster = Cluster::connect(connection).await?;
        if let Some(name) = &args.name {
            migrations.push(fetch(&cluster, name).await?);
        }
        let (settings, activity) =
            (args.access.settings(&cluster), |mode| Activity::preview_of(mode, args.results.detail()));
        Pass::new(cluster, settings, signals::interruption()?).run(migrations, activity).await?
    } else {
        offline::plan(migrations, &input::read_dumps(&args.objects)?)
    };
    report::show(&outcomes, &args.results, args.verbose)
}
