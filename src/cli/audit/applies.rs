//! `audit --manifests`: what the apply of each manifest runs into.

use std::{path::Path, sync::Arc};

use super::{applies_table, comment, note_skipped, print_suggestions};
use crate::{
    api::ManagerPattern,
    audit::{Diagnosis, Earlier, NextStep, To, fewest_migrations},
    cli::{
        Error,
        args::{AuditArgs, Format},
        one_object, output,
    },
    cluster::{Cluster, Connection, Discovery},
    common::{
        check::Check,
        text::{near_miss, some_of},
    },
    engine::audit::{Diagnosed, ManifestAudit, Past, Wanted},
    probe::Manifests,
    sources,
};

pub async fn audit(args: &AuditArgs, connection: &Connection, next: &NextStep) -> Result<Check, Error> {
    let cluster = Cluster::connect(connection).await?;
    let earlier = if args.partial { Earlier::NoOne } else { Earlier::Named(&args.from) };
    let to = To { manager: args.to.as_deref().unwrap_or_default(), tool: args.tool.choice(), earlier };
    let namespace = args.namespace.as_deref().unwrap_or(cluster.default_namespace());
    let manifests = Arc::new(sources::read_manifests(args.folders.files(&args.manifests), namespace)?);
    let reader = one_object::reader(&cluster).await?;
    let wanted = wanted(&manifests, &args.kinds, &reader.discovery)?;
    let past = Past::read(&args.state.store(&cluster)).await;
    if let Some(what) = past.unchecked.as_ref().filter(|_| args.verbose) {
        output::note(&format!("note: not checked: {what}."));
    }
    let mut applies = ManifestAudit::run(&reader, &past, &manifests, &wanted, to, &output::headway("objects")).await;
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
    for name in args.from.iter().filter(|name| {
        !applies.managers.iter().any(|manager| manager == *name || ManagerPattern(name).matches(manager))
    }) {
        let meant = near_miss(name, applies.managers.iter().map(String::as_str));
        let hint = meant.map(|meant| format!("; did you mean {meant}?")).unwrap_or_default();
        output::note(&format!("warning: --from {name} matches no manager of these objects{hint}"));
    }
    if args.suggest {
        suggest(&applies, to, &manifests, args.results.output)?
    } else {
        output::show(args.results.output, &applies, || applies_table::render(&applies, to.manager, args.verbose))?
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
    for line in
        applies_table::near_miss(applies, to.manager).into_iter().chain(applies_table::possible_predecessors(applies))
    {
        output::note(&format!("warning: {line}"));
    }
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
        if let Some(why) = &diagnosis.narrowed {
            output::note(&format!("note: {name}: no predecessor is adopted whole, since {why}."));
        }
        // With no force, the suggestion or the next warning tells of these.
        for dispute in diagnosis.disputes.iter().filter(|_| diagnosis.is_forced) {
            output::note(&format!("warning: {name}: {}: {}", dispute.advice(true), some_of(&dispute.paths, 6)));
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
