//! `audit KIND/NAME`: one object, from the cluster or from a dump.

use std::{collections::BTreeSet, slice};

use serde::Serialize;

use super::{kinds, print_suggestions, read_journals};
use crate::{
    api::misfit,
    audit::{Audited, Explanation, Fix, NextStep, Surveyor, explain},
    cli::{
        Error,
        args::AuditArgs,
        one_object::{self, RETRIES},
        output::{self, BOLD, DIM, Page, YELLOW},
    },
    cluster::{ApiError, Cluster, Connection, with_retries},
    common::{check::Check, text::some_of},
    migration::{follow::Inherited, ownership::holds},
    object::{GroupKind, Object},
    probe::{Evidence, Need},
    sources,
    ssa::{Entries, KindModel, NO_OWNER, Path},
    store::Store,
};

#[derive(Serialize)]
struct Report<'a> {
    kind: &'a str,
    namespace: Option<&'a str>,
    name: &'a str,
    #[serde(flatten)]
    explanation: &'a Explanation,
    /// Those whose writes to it have not been reverted.
    migrations: &'a [String],
    #[serde(rename = "taken")]
    pruned: Vec<Pruned>,
    fixes: Vec<String>,
}

/// What an apply has removed after one migration.
#[derive(Serialize)]
struct Pruned {
    migration: String,
    paths: BTreeSet<Path>,
    /// The command, unless that migration is known to have no backup.
    restore: Option<String>,
}

struct Explained {
    kind: KindModel,
    object: Object,
    explanation: Explanation,
    migrations: Vec<String>,
    inherited: Vec<Inherited>,
    pruned: Vec<Pruned>,
}

pub async fn audit(
    args: &AuditArgs,
    named: (&str, &str),
    connection: &Connection,
    next: &NextStep,
) -> Result<Check, Error> {
    let Explained { kind, object, mut explanation, migrations, inherited, mut pruned } = match args.objects.is_empty() {
        true => from_cluster(args, named, &Cluster::connect(connection).await?, next).await?,
        false => from_dump(args, named)?,
    };
    explanation.narrow(&args.path);
    pruned.retain_mut(|Pruned { paths, .. }| {
        paths.retain(|path| args.path.is_empty() || args.path.iter().any(|pattern| pattern.overlaps(path)));
        !paths.is_empty()
    });
    let (id, key, format) = (GroupKind::of(&kind), object.metadata.key(), args.results.output);
    let fixes = explanation
        .fixable
        .iter()
        .map(|(path, to)| next.fix(&id, &key, to.as_deref(), slice::from_ref(path), &[]))
        .collect();
    let report = Report {
        kind: &id.kind,
        namespace: key.namespace(),
        name: key.name(),
        explanation: &explanation,
        migrations: &migrations,
        pruned,
        fixes,
    };
    match (args.suggest, args.path.is_empty()) {
        (true, false) => {
            let fix = Fix::new(&kind, &object, &args.path, args.to.as_deref());
            print_suggestions(
                &fix.map_err(|why| Error::Fix(id.clone(), key.clone(), why.to_string()))?.suggestion(),
                format,
            )?;
        }
        (true, true) => {
            let mut surveyor = Surveyor::new(kind.clone());
            surveyor.add(&object.metadata, &inherited);
            kinds::suggest(
                &[surveyor.finish(&kind)],
                Audited { namespace: key.namespace(), name: Some(key.name()), selector: None },
                format,
                next,
            )?;
            report.fixes.iter().for_each(|fix| output::note(&format!("note: for one field alone: {fix}")));
        }
        (false, _) if explanation.fields.is_empty() && report.pruned.is_empty() && !args.path.is_empty() => {
            let advice = args.path.iter().find_map(|path| misfit(path, [&kind]));
            return Err(Error::FindPath(id, key, advice.unwrap_or_else(|| "leave --path out to see them all".into())));
        }
        (false, _) => output::show(format, &report, || render(&report))?,
    }
    let gap = explanation.unchecked.first().map(|what| format!("not checked: {what}"));
    Ok(Check::of(explanation.findings.first().map(|finding| finding.message.clone())).unless(gap))
}

fn explain_object(
    kind: &KindModel,
    inherited: &[Inherited],
    evidence: &Evidence,
) -> Result<Result<Explanation, Error>, Need> {
    match Entries::parse(&evidence.object().metadata.managed_fields) {
        Ok(entries) => explain(kind, &entries, inherited, evidence).map(Ok),
        Err(entry) => Ok(Err(Error::ReadEntries(holds::unreadable(&entry)))),
    }
}

async fn from_cluster(
    args: &AuditArgs,
    named: (&str, &str),
    cluster: &Cluster,
    next: &NextStep,
) -> Result<Explained, Error> {
    let (resource, key) = one_object::locate(cluster, named, args.namespace.as_deref()).await?;
    let (journals, unchecked) = read_journals(cluster, args).await;
    let attempt = async || {
        let (kind, object) = (&resource.model, cluster.read(&resource, &key, true).await?);
        let inherited = journals.inherited(&object.metadata, kind);
        let explanation = cluster
            .answer_all(&resource, object.clone(), |evidence| explain_object(kind, &inherited, evidence))
            .await?;
        Ok((explanation, object, inherited))
    };
    let examined = with_retries(RETRIES, ApiError::is_transient, &attempt).await;
    let (explanation, object, inherited) = examined.map_err(|error| one_object::read_error(&resource, &key, error))?;
    let (mut explanation, entries) =
        (explanation?, Entries::parse(&object.metadata.managed_fields).unwrap_or_default());
    explanation.unchecked.extend(unchecked);
    let written = journals.open_intents(&object.metadata).into_iter().filter(|(_, open)| open.was_written(&entries));
    let mut migrations: Vec<_> = written.map(|(name, _)| name).collect();
    migrations.dedup();
    let (backups, mut pruned) = (Store::new(cluster.clone(), args.state.namespace(cluster)).backups(), Vec::new());
    for (migration, paths) in journals.pruned(&object.metadata, &resource.model) {
        // Whoever may not look for backups can still pass the command on.
        let restore = (backups.exist(&migration).await != Ok(false))
            .then(|| next.restore(&migration, &resource.group_kind(), &key));
        pruned.push(Pruned { migration, paths, restore });
    }
    Ok(Explained { kind: resource.model.clone(), object, explanation, migrations, inherited, pruned })
}

fn from_dump(args: &AuditArgs, named: (&str, &str)) -> Result<Explained, Error> {
    let dumped =
        one_object::find_in(sources::read_dumps(args.folders.files(&args.objects))?, named, args.namespace.as_deref())?;
    let kind = KindModel::by_name(&dumped.kind.group, &dumped.kind.kind, &dumped.api_version);
    let object = Object::from(dumped.metadata);
    let mut explanation =
        Evidence::new(object.clone()).without_server(|evidence| explain_object(&kind, &[], evidence))?;
    explanation.unchecked.push("which migrations have written it, since that needs a cluster".into());
    Ok(Explained { kind, object, explanation, migrations: Vec::new(), inherited: Vec::new(), pruned: Vec::new() })
}

fn render(Report { explanation, migrations, pruned, fixes, .. }: &Report<'_>) -> Page {
    let mut page = Page::default();
    let fields = explanation.fields.iter().map(|field| {
        let owners = if field.owners.is_empty() { NO_OWNER.into() } else { field.owners.join(", ") };
        let inherited =
            field.inherited_through.as_ref().map(|migration| format!("only inherited, through {migration}"));
        let remarks: Vec<_> =
            [Some(owners), inherited, field.is_default.then(|| "a default".into())].into_iter().flatten().collect();
        [field.path.to_string(), remarks.join("; ")]
    });
    page.table(&[["FIELD", "OWNERS"].map(String::from)].into_iter().chain(fields).collect::<Vec<_>>());
    for finding in &explanation.findings {
        page.gap();
        page.line(YELLOW.bold(), &finding.message);
        finding.paths.iter().for_each(|path| page.plain(format!("    {path}")));
    }
    for note in &explanation.notes {
        let applier = note.apply_manager.as_deref();
        page.gap();
        page.plain(format!("Note: {}. {}", note.remark.subject(&note.managers, applier), note.remark.advice(applier)));
        note.paths.iter().for_each(|path| page.plain(format!("    {path}")));
    }
    for Pruned { migration, paths, restore } in pruned {
        page.gap();
        page.line(YELLOW.bold(), format!("After migration {migration}, an apply has taken these:"));
        paths.iter().for_each(|path| page.plain(format!("    {path}")));
        page.plain(restore.as_ref().map_or("That migration has no backup.".into(), |restore| {
            format!("To put them back from its backup: {restore}")
        }));
    }
    page.gap();
    if !migrations.is_empty() {
        page.plain(format!("Migrations that have written it: {}.", some_of(*migrations, usize::MAX)));
    }
    explanation.unchecked.iter().for_each(|what| page.line(DIM, format!("Not checked: {what}.")));
    page.gap();
    page.line(BOLD, "An apply removes a field only if its manager owned it, and no other does.");
    if !fixes.is_empty() {
        page.plain("To have the next apply remove a field, unless a controller needs it:");
        fixes.iter().for_each(|fix| page.plain(format!("    {fix}")));
        page.plain("With --path and --suggest, audit writes that as a migration.");
    }
    page.plain("For an apply that fails, give its --manifests and --to.");
    page
}
