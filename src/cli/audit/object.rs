//! `audit KIND/NAME`: one object, from the cluster or from a dump.

use std::{collections::BTreeSet, slice};

use serde::Serialize;

use super::{kinds, print_suggestions};
use crate::{
    api::misfit,
    audit::{Audited, Explanation, Fix, NextStep, ObjectNote, Surveyor},
    cli::{
        Error,
        args::AuditArgs,
        one_object,
        output::{self, BOLD, DIM, Page, YELLOW},
    },
    cluster::{Cluster, Connection},
    common::{check::Check, text::some_of},
    engine::audit::{ObjectAudit, Pruned},
    object::GroupKind,
    sources,
    ssa::{NO_OWNER, Path},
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
    pruned: Vec<PrunedRow>,
    fixes: Vec<String>,
}

/// What an apply has removed after one migration.
#[derive(Serialize)]
struct PrunedRow {
    migration: String,
    paths: BTreeSet<Path>,
    /// The command, unless that migration is known to have no backup.
    restore: Option<String>,
}

pub async fn audit(
    args: &AuditArgs,
    named: (&str, &str),
    connection: &Connection,
    next: &NextStep,
) -> Result<Check, Error> {
    let ObjectAudit { kind, object, explanation, migrations, inherited, pruned } =
        read(args, named, connection).await?;
    let mut explanation = explanation.map_err(Error::ReadEntries)?;
    explanation.narrow(&args.path);
    let id = GroupKind::of(&kind);
    let key = object.metadata.key();
    let format = args.results.output;
    let mut pruned_rows = Vec::new();
    for Pruned { migration, mut paths, may_have_backup } in pruned {
        paths.retain(|path| args.path.is_empty() || args.path.iter().any(|pattern| pattern.overlaps(path)));
        if !paths.is_empty() {
            let restore = may_have_backup.then(|| next.restore(&migration, &id, &key));
            pruned_rows.push(PrunedRow { migration, paths, restore });
        }
    }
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
        pruned: pruned_rows,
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
            for fix in report.fixes.iter() {
                output::note(&format!("note: for one field alone: {fix}"));
            }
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

async fn read(args: &AuditArgs, named: (&str, &str), connection: &Connection) -> Result<ObjectAudit, Error> {
    let namespace = args.namespace.as_deref();
    if !args.objects.is_empty() {
        let dump = sources::read_dumps(args.folders.files(&args.objects))?;
        return Ok(ObjectAudit::of_dumped(one_object::find_in(dump, named, namespace)?));
    }
    let reader = one_object::reader(&Cluster::connect(connection).await?).await?;
    let (resource, key) = one_object::locate(&reader, named, namespace).await?;
    let audit = ObjectAudit::run(&reader, &args.state.store(&reader.cluster), &resource, &key).await;
    audit.map_err(|error| one_object::read_error(&resource, &key, error))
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
        for path in finding.paths.iter() {
            page.plain(format!("    {path}"));
        }
    }
    for ObjectNote { note, paths } in &explanation.notes {
        page.gap();
        page.plain(format!("Note: {}. {}", note.subject(), note.advice()));
        for path in paths.iter() {
            page.plain(format!("    {path}"));
        }
    }
    for PrunedRow { migration, paths, restore } in pruned {
        page.gap();
        page.line(YELLOW.bold(), format!("After migration {migration}, an apply has taken these:"));
        for path in paths.iter() {
            page.plain(format!("    {path}"));
        }
        page.plain(restore.as_ref().map_or("That migration has no backup.".into(), |restore| {
            format!("To put them back from its backup: {restore}")
        }));
    }
    page.gap();
    if !migrations.is_empty() {
        page.plain(format!("Migrations that have written it: {}.", some_of(*migrations, usize::MAX)));
    }
    for what in explanation.unchecked.iter() {
        page.line(DIM, format!("Not checked: {what}."));
    }
    page.gap();
    page.line(BOLD, "An apply removes a field only if its manager owned it, and no other does.");
    if !fixes.is_empty() {
        page.plain("To have the next apply remove a field, unless a controller needs it:");
        for fix in fixes.iter() {
            page.plain(format!("    {fix}"));
        }
        page.plain("With --path and --suggest, audit writes that as a migration.");
    }
    page.plain("For an apply that fails, give its --manifests and --to.");
    page
}
