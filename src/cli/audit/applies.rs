//! `audit --manifests`: what the apply of each manifest runs into.

use std::{path::Path, sync::Arc};

use super::{applies_table, comment, note_skipped, print_suggestions};
use crate::{
    audit::{Diagnosis, NextStep, To, fewest_migrations},
    cli::{
        Error,
        args::{AuditArgs, Format},
        one_object, output,
    },
    cluster::{Cluster, Connection, Discovery},
    common::check::Check,
    engine::audit::{Diagnosed, ManifestAudit, Wanted},
    probe::Manifests,
    sources,
};

pub async fn audit(args: &AuditArgs, connection: &Connection, next: &NextStep) -> Result<Check, Error> {
    let cluster = Cluster::connect(connection).await?;
    let to = To { manager: args.to.as_deref().unwrap_or_default(), tool: args.tool.choice() };
    let namespace = args.namespace.as_deref().unwrap_or(cluster.default_namespace());
    let manifests = Arc::new(sources::read_manifests(args.folders.files(&args.manifests), namespace)?);
    let reader = one_object::reader(&cluster).await?;
    let wanted = wanted(&manifests, &args.kinds, &reader.discovery)?;
    let mut applies = ManifestAudit::run(&reader, &manifests, &wanted, to, &output::headway("objects")).await;
    for object in &mut applies.objects {
        let key = object.key();
        let Diagnosis { apply_manager, leftovers, has_applied, .. } = &mut object.diagnosis;
        // The manifests make its forecast exact. Those from standard input are worth asking for only if they are needed.
        let can_do_without = *has_applied && args.manifests.iter().any(|file| file == Path::new("-"));
        let files = if can_do_without { &[] } else { args.manifests.as_slice() };
        let mut next = next.clone();
        if !files.is_empty() {
            next = next.with_tool(to.tool);
            if args.folders.recursive {
                next = next.with_switch("recursive");
            }
        }
        for left in leftovers.iter_mut().filter(|left| !left.fixed_by.is_empty()) {
            left.fix = Some(next.fix(&object.id, &key, Some(apply_manager), &left.fixed_by, files));
        }
    }
    if args.suggest {
        suggest(&applies, to, &manifests, args.results.output)?
    } else {
        output::show(args.results.output, &applies, || applies_table::render(&applies, to.manager))?
    }
    Ok(applies.check())
}

/// `named` are the arguments: none for all manifests, or kinds, or one KIND/NAME.
fn wanted<'a>(manifests: &'a Manifests, named: &[String], discovery: &Discovery) -> Result<Wanted<'a>, Error> {
    let mut filters = Vec::new();
    for argument in named {
        let (kind, name) =
            argument.split_once('/').map_or((argument.as_str(), None), |(kind, name)| (kind, Some(name)));
        filters.extend(discovery.by_name_or_category(kind)?.into_iter().map(|kind| (&kind.id, name)));
    }
    let mut wanted = Wanted::new();
    for (kind, namespace, name) in manifests.iter() {
        if filters.is_empty()
            || filters.iter().any(|(own, named)| *own == kind && named.is_none_or(|named| named == name))
        {
            let is_namespaced = discovery.get(kind).is_none_or(|kind| kind.namespaced);
            wanted.entry(kind).or_default().entry(if is_namespaced { namespace } else { "" }).or_default().insert(name);
        }
    }
    if wanted.is_empty() {
        Err(Error::Usage("--manifests has none for the kinds or the object that you named"))
    } else {
        Ok(wanted)
    }
}

fn suggest(applies: &ManifestAudit, to: To<'_>, manifests: &Arc<Manifests>, format: Format) -> Result<(), Error> {
    note_skipped(&applies.skipped);
    if let Some(note) = applies.absence() {
        output::note(&format!("note: {note}"));
    }
    let mut left = Vec::new();
    for object @ Diagnosed { id, diagnosis, .. } in &applies.objects {
        let name = format!("{id} {}", object.key());
        for what in diagnosis.unchecked.iter() {
            output::note(&format!("warning: {name}: not checked: {what}."));
        }
        if let Some(why) = &diagnosis.not_cured {
            output::note(&format!("warning: {name}: not cured: {why}."));
        }
        for (leftover, fix) in diagnosis.leftovers.iter().filter_map(|left| Some((left, left.fix.as_ref()?))) {
            left.extend([format!("{name}: {}", applies_table::describe(leftover)), format!("  {fix}")]);
        }
    }
    let curable: Vec<_> = applies.objects.iter().filter_map(|object| object.diagnosis.curable.as_ref()).collect();
    if curable.is_empty() {
        output::note("Nothing to suggest: no predecessor is left, and no migration cures an apply.");
    }
    print_suggestions(&fewest_migrations(&curable, to, manifests, &applies.live), format)?;
    if left.is_empty() {
        return Ok(());
    }
    left.insert(0, "These stay, though the manifests lack them. Unless a controller needs one, its command lets the next apply remove it.".into());
    if curable.is_empty() || format == Format::Json {
        for line in left.iter() {
            output::note(line);
        }
    } else {
        output::print(&comment(&left))?
    }
    Ok(())
}
