//! `plan`: what a migration would do, with nothing persisted.

use std::path::Path;

use super::{
    Error, Exit,
    args::{Format, PlanArgs},
    definitions::{fetch, read_files},
    offline,
    pass::Pass,
    report, signals,
};
use crate::{
    cluster::{Cluster, Connection},
    engine::Duty,
    input,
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
        Pass::new(cluster, settings, signals::interruption()?).run(definitions).await?
    } else {
        offline::plan(definitions, &input::read_dumps(&args.objects)?)
    };
    report::show(&outcomes, &args.results, args.verbose)
}
