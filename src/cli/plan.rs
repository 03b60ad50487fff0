//! `plan`: what a migration would do, with nothing persisted.

use super::{
    Error, Exit,
    args::PlanArgs,
    gate,
    given::{add_manifests, fetch, read_files, require_one_reader_of_stdin},
    offline,
    pass::Pass,
    report, signals,
};
use crate::{
    cluster::{Cluster, Connection},
    engine::report::Activity,
    sources,
};

pub async fn plan(args: PlanArgs, connection: &Connection) -> Result<Exit, Error> {
    require_one_reader_of_stdin(&[&args.filename, &args.objects, &args.manifests.manifests])?;
    let folders = &args.manifests.folders;
    let mut migrations = if args.name.is_none() { read_files(folders.files(&args.filename))? } else { Vec::new() };
    let outcomes = if args.objects.is_empty() {
        let cluster = Cluster::connect(connection).await?;
        if let Some(name) = &args.name {
            migrations.push(fetch(&cluster, name).await?);
        }
        add_manifests(&mut migrations, &args.manifests, cluster.default_namespace())?;
        let settings = args.access.settings(&cluster);
        let activity = |mode| Activity::preview_of(mode, args.results.detail());
        Pass::new(cluster, settings, signals::interruption()?).run(migrations, activity).await?
    } else {
        add_manifests(&mut migrations, &args.manifests, "default")?;
        offline::plan(migrations, &sources::read_dumps(folders.files(&args.objects))?)
    };
    Ok(report::show(&outcomes, &args.results, args.verbose)?.max(gate::check(&outcomes, &args.fail_on)))
}
