//! `audit --manifests` and `audit --helm-release`: what the apply of each manifest runs into.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    sync::Arc,
};

use super::{applies_table, comment, note_skipped, print_suggestions, releases_table};
use crate::{
    api::ManagerPattern,
    audit::{Diagnosis, Earlier, ManifestsFrom, NextStep, Suggestion, fewest_migrations},
    cli::{
        Error,
        args::{AuditArgs, Format},
        output::{self, Page},
    },
    cluster::{Cluster, Connection, Discovery},
    common::{
        check::Check,
        text::{count, near_miss, some_of},
    },
    drivers::{self, Namespaces},
    engine::audit::{AuditRequest, Diagnosed, JournalsRead, ManifestAudit, Skipped, Wanted},
    object::ObjectKey,
    probe::Manifests,
    sources::Inventory,
    tools::helm,
};

pub async fn audit(args: &AuditArgs, connection: &Connection, next: &NextStep) -> Result<Check, Error> {
    let cluster = Cluster::connect(connection).await?;
    let namespaces = Namespaces::new(args.namespace.as_deref(), args.all_namespaces);
    let deployer = args.deployer.read(&cluster, namespaces).await?;
    let manifests = Arc::new(deployer.manifests(args.folders.files(&args.manifests))?.unwrap_or_default());
    let applied = AuditRequest {
        manifests: &manifests,
        manager: args.to.as_deref().or(deployer.inventory.as_ref().map(Inventory::manager)),
        tool: args.tool.choice(),
        earlier: if args.partial { Earlier::NoOne } else { Earlier::Named(&args.from) },
        dry_runs: args.results.dry_runs(false),
    };
    let reader = drivers::reader(&cluster).await?;
    let mut wanted = wanted(&manifests, &args.kinds, &reader.discovery)?;
    if let Some(inventory) = &deployer.inventory {
        keep_those_in(inventory, &mut wanted);
        if wanted.is_empty() {
            return Err(Error::FindInInventory(inventory.reference.to_string()));
        }
    }
    let past = JournalsRead::read(&args.state.store(&cluster)).await;
    if let Some(what) = past.unchecked()
        && args.verbose
    {
        output::note(&format!("note: not checked: {what}."));
    }
    let mut applies = ManifestAudit::run(&reader, &past, applied, &wanted, &output::on_progress("objects")).await;
    if !deployer.releases.is_empty() {
        applies.judge_releases(&reader, &past, applied, &deployer.releases).await;
    }
    applies
        .skipped
        .extend(deployer.gaps.iter().map(|gap| Skipped { name: "some objects".into(), reason: gap.clone() }));
    add_fixes(&mut applies, applied, args, next);
    for name in args.from.iter().filter(|name| {
        !applies.managers.iter().any(|manager| manager == *name || ManagerPattern(name).matches(manager))
    }) {
        let meant = near_miss(name, applies.managers.iter().map(String::as_str));
        let hint = meant.map(|meant| format!("; did you mean {meant}?")).unwrap_or_default();
        output::note(&format!("warning: --from {name} matches no manager of these objects{hint}"));
    }
    let mut managers = BTreeSet::from_iter(
        applies.objects.iter().map(|one| applied.to(applied.release_of(&one.id, &one.key())).manager),
    );
    managers.extend(applied.manager);
    let to = if managers.is_empty() { helm::MANAGER.into() } else { some_of(managers, 2) };
    if args.suggest {
        suggest(&applies, &to, &suggestions(&applies, applied, args), args.results.output)?
    } else {
        output::show(args.results.output, &applies, || {
            let mut page = Page::default();
            releases_table::render(&mut page, &applies.releases, args.manifests.is_empty());
            applies_table::render(page, &applies, &to, args.verbose)
        })?
    }
    Ok(applies.check())
}

fn add_fixes(applies: &mut ManifestAudit, applied: AuditRequest<'_>, args: &AuditArgs, next: &NextStep) {
    for object in &mut applies.objects {
        let key = object.key();
        let Diagnosis { apply_manager, leftovers, has_applied, .. } = &mut object.diagnosis;
        // The manifests make its forecast exact. Those from standard input are worth asking for only if they are needed.
        let can_do_without = *has_applied && args.manifests.iter().any(|file| file == Path::new("-"));
        let files = if can_do_without { &[] } else { args.manifests.as_slice() };
        let mut next = next.clone();
        if !can_do_without {
            next = next.with_tool(applied.tool);
            if args.folders.recursive {
                next = next.with_switch("recursive");
            }
            if let Some(release) = applied.release_of(&object.id, &key) {
                next = next.with_release(release);
            }
        }
        for left in leftovers.iter_mut().filter(|left| !left.fixed_by.is_empty()) {
            left.fix = Some(next.fix(&object.id, &key, Some(apply_manager), &left.fixed_by, files));
        }
    }
}

fn keep_those_in(inventory: &Inventory, wanted: &mut Wanted<'_>) {
    let mut others = Vec::new();
    for (kind, keys) in wanted.iter_mut() {
        let is_listed =
            |key: &ObjectKey| inventory.objects.contains(kind, key.namespace().unwrap_or_default(), key.name());
        others.extend(keys.extract_if(.., |key| !is_listed(key)).map(|key| format!("{kind} {key}")));
    }
    wanted.retain(|_, keys| !keys.is_empty());
    if !others.is_empty() {
        let manifests = count(others.len(), "manifest");
        output::note(&format!(
            "note: passed over {manifests} that {} does not list: {}.",
            inventory.reference,
            some_of(others, 5)
        ));
    }
}

/// Each release gets migrations of its own, so that it can be migrated, upgraded and reverted by itself.
fn suggestions(applies: &ManifestAudit, applied: AuditRequest<'_>, args: &AuditArgs) -> Vec<Suggestion> {
    let mut by_release = BTreeMap::new();
    for object in &applies.objects {
        let Some(curable) = &object.diagnosis.curable else { continue };
        let release = applied.release_of(&object.id, &object.key());
        let key = release.map(|release| ObjectKey::new(&release.stored_in, &release.name));
        by_release.entry(key).or_insert((applied.to(release), Vec::new())).1.push(curable);
    }
    let mut suggestions = Vec::new();
    for (key, (to, curable)) in by_release {
        let from =
            key.as_ref().filter(|_| args.manifests.is_empty()).map_or(ManifestsFrom::Files, ManifestsFrom::Release);
        suggestions.extend(fewest_migrations(&curable, to, (applied.manifests, from), &applies.live));
    }
    suggestions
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
            wanted.entry(kind).or_default().insert(discovery.key(kind, namespace, name));
        }
    }
    if wanted.is_empty() && !filters.is_empty() {
        Err(Error::Usage("there is no manifest for the kinds or the object that you named"))
    } else {
        Ok(wanted)
    }
}

fn suggest(applies: &ManifestAudit, to: &str, suggestions: &[Suggestion], format: Format) -> Result<(), Error> {
    for line in applies_table::near_miss(applies, to).into_iter().chain(applies_table::possible_predecessors(applies)) {
        output::note(&format!("warning: {line}"));
    }
    note_skipped(&applies.skipped);
    for line in releases_table::troubles(&applies.releases) {
        output::note(&format!("warning: {line}"));
    }
    if let Some(note) = applies.absence() {
        output::note(&format!("note: {note}"));
    }
    let mut left = Vec::new();
    for object @ Diagnosed { id, diagnosis, .. } in &applies.objects {
        let name = format!("{id} {}", object.key());
        for what in diagnosis.evaluation.doubts.iter() {
            output::note(&format!("warning: {name}: not checked: {what}."));
        }
        if let Some(why) = &diagnosis.narrowed {
            output::note(&format!("note: {name}: no predecessor is adopted whole, since {why}."));
        }
        // With no force, the suggestion or the next warning tells of these.
        for dispute in diagnosis.evaluation.disputes.iter().filter(|_| diagnosis.is_forced) {
            output::note(&format!("warning: {name}: {}: {}", diagnosis.advice(dispute), some_of(&dispute.paths, 6)));
        }
        if let Some(why) = &diagnosis.not_cured {
            output::note(&format!("warning: {name}: not cured: {why}."));
        }
        for (leftover, fix) in diagnosis.leftovers.iter().filter_map(|left| Some((left, left.fix.as_ref()?))) {
            left.extend([format!("{name}: {}", applies_table::describe(leftover)), format!("  {fix}")]);
        }
    }

    if suggestions.is_empty() {
        output::note("Nothing to suggest: no predecessor is left, and no migration cures an apply.");
    }
    print_suggestions(suggestions, format)?;
    if left.is_empty() {
        return Ok(());
    }
    left.insert(0, "These stay, though the manifests lack them. Unless a controller needs one, its command lets the next apply remove it.".into());
    if suggestions.is_empty() || format == Format::Json {
        for line in left.iter() {
            output::note(line);
        }
    } else {
        output::print(&comment(&left))?
    }
    Ok(())
}
