//! `diff`: all that an apply will do, with nothing persisted.

mod lines;
mod markdown;
mod table;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde::Serialize;

use super::{
    Error, Exit,
    args::{DiffArgs, DiffFormat},
    given::{read_files, require_one_reader_of_stdin},
    in_cluster::InCluster,
    one_object, output,
};
use crate::{
    api::{ManagerPattern, Mode},
    cluster::{Cluster, Connection},
    common::{
        check::Check,
        text::{count, some_of},
    },
    diff::{Applies, Diffed, Gate, ObjectDiff, Outcome},
    engine::{audit::Past, diff::Diff},
    migration::plan::Migration,
    object::ObjectKey,
    probe::Manifests,
    sources::{self, LeftOut, WhyLeftOut},
    store,
};

/// A public format.
#[derive(Serialize)]
struct Report {
    summary: Summary,
    objects: Vec<Diffed>,
    /// On the diff as a whole.
    notes: Vec<String>,
}

/// Counts of objects: by outcome, and then by what the apply does to them.
#[derive(Serialize)]
struct Summary {
    created: usize,
    changed: usize,
    unchanged: usize,
    deleted: usize,
    conflicts: usize,
    rejected: usize,
    skipped: usize,
    unchecked: usize,
    removals: usize,
    overwrites: usize,
    rollouts: usize,
    leftovers: usize,
}

pub async fn diff(args: DiffArgs, connection: &Connection) -> Result<Exit, Error> {
    require_one_reader_of_stdin(&[&args.manifests, &args.deployed, &args.filename])?;
    let cluster = Cluster::connect(connection).await?;
    let namespace = args.namespace.as_deref().unwrap_or(cluster.default_namespace());
    let files = args.folders.files(&args.manifests);
    let (mut manifests, left_out) = sources::read_usable_manifests(files, namespace)?;
    if left_out.is_empty() {
        manifests = sources::unless_empty(manifests, files.names())?;
    }
    let mut deployed = None;
    let mut unread = Vec::new();
    if !args.deployed.is_empty() {
        let (usable, left_out) = sources::read_usable_manifests(args.folders.files(&args.deployed), namespace)?;
        deployed = Some(usable);
        unread.extend(left_out.into_iter().filter_map(unread_deployed));
    }
    let applies = applies(&args, &cluster, manifests.into()).await?;

    let reader = one_object::reader(&cluster).await?;
    let past = Past::read(&args.state.store(&cluster)).await;
    let diff = Diff { reader: &reader, applies: &applies, histories: &past.histories };
    let mut objects = diff.run(left_out, deployed.as_ref(), &output::headway("objects")).await;
    objects.extend(unread);
    let report = Report::new(objects, past.unchecked.map(|what| format!("Not checked: {what}.")).into_iter().collect());

    output::print(&match args.output {
        DiffFormat::Table => table::render(&report, args.verbose).into(),
        DiffFormat::Markdown => markdown::render(&report, args.verbose),
        DiffFormat::Json => output::json(&report)?,
        DiffFormat::Yaml => output::yaml(&report)?,
    })?;
    let mut complaints: Vec<_> = args.fail_on.iter().flat_map(|gate| report.complaints(*gate)).collect();
    if args.fail_on.contains(&Gate::Deletion) && args.deployed.is_empty() {
        complaints.push("--fail-on deletion fails: nothing was checked, since only --deployed shows deletions".into());
    }
    for complaint in &complaints {
        output::note(complaint);
    }
    let has_news = report.objects.iter().any(|object| {
        !matches!(object.diff.outcome, Outcome::Unchanged | Outcome::Skipped) || !object.diff.unchecked.is_empty()
    });
    Ok(if !complaints.is_empty() || (args.exit_code && has_news) { Exit::NeedsAttention } else { Exit::Done })
}

/// Where the flags don't name the manager and the tool, the migrations do.
async fn applies(args: &DiffArgs, cluster: &Cluster, manifests: Arc<Manifests>) -> Result<Applies, Error> {
    let mut migrations = Vec::new();
    if !args.filename.is_empty() {
        migrations = read_files(args.folders.files(&args.filename))?;
    }
    if migrations.iter().any(|migration| migration.spec.mode == Mode::Revert) {
        return Err(Error::Usage("-f takes migrations that are to be carried out, and none in mode Revert"));
    }
    let manager = args.to.clone().or_else(|| only_target(&migrations));
    let manager = manager.filter(|name| !ManagerPattern(name).is_wildcard());
    let manager = manager.ok_or(Error::Usage("name the one manager that applies with --to, and without a `*`"))?;

    let mut tool = args.tool.choice();
    for migration in &mut migrations {
        // The manifests are this manager's, so they tell nothing of another target's apply.
        if migration.rules.target_name().is_none_or(|target| ManagerPattern(target).matches(&manager)) {
            migration.spec.manifests = None;
            migration.manifests = Some(manifests.clone());
            migration.choose_tool(args.tool.choice());
            tool.tool = tool.tool.or(migration.rules.tool.tool);
            tool.force_conflicts |= migration.rules.tool.force_conflicts;
        }
    }
    if !migrations.is_empty() {
        for warning in InCluster::fetch(cluster, &mut migrations).await?.warnings {
            output::note(&format!("warning: {warning}"));
        }
    }
    let migrations = migrations.into_iter().map(Arc::new).collect();
    Ok(Applies { manifests, manager, tool, migrations, fits_journal: store::fits })
}

fn unread_deployed(LeftOut { kind, namespace, name, why }: LeftOut) -> Option<Diffed> {
    let WhyLeftOut::Invalid(error) = why else { return None };
    let doubt = format!("whether it is deleted, since --deployed has it in a bad form: {}", error.without_quotations());
    Some(Diffed::new(
        kind,
        &ObjectKey::new(&namespace, &name),
        ObjectDiff { unchecked: vec![doubt], ..Default::default() },
    ))
}

fn only_target(migrations: &[Migration]) -> Option<String> {
    let mut targets: BTreeSet<_> = migrations.iter().map(|migration| migration.spec.target_manager.clone()).collect();
    targets.pop_first().flatten().filter(|_| targets.is_empty())
}

impl Report {
    fn new(objects: Vec<Diffed>, notes: Vec<String>) -> Self {
        let with = |test: fn(&ObjectDiff) -> bool| objects.iter().filter(|object| test(&object.diff)).count();
        let of = |outcome| objects.iter().filter(|object| object.diff.outcome == outcome).count();
        let summary = Summary {
            created: of(Outcome::Created),
            changed: of(Outcome::Changed),
            unchanged: of(Outcome::Unchanged),
            deleted: of(Outcome::Deleted),
            conflicts: of(Outcome::Conflicts),
            rejected: of(Outcome::Rejected),
            skipped: of(Outcome::Skipped),
            unchecked: of(Outcome::Unchecked),
            removals: with(ObjectDiff::removes),
            overwrites: with(ObjectDiff::overwrites),
            rollouts: with(|diff| diff.rolls_out),
            leftovers: with(|diff| !diff.leftovers.is_empty()),
        };
        Self { summary, objects, notes }
    }

    /// Failures and losses first. With `verbose`, also those of which there is nothing to say.
    fn worst_first(&self, verbose: bool) -> Vec<&Diffed> {
        let has_news = |diff: &ObjectDiff| {
            diff.outcome != Outcome::Unchanged
                || diff.needs_a_look()
                || !diff.leftovers.is_empty()
                || !diff.notes.is_empty()
        };
        let mut objects: Vec<_> = self.objects.iter().filter(|object| verbose || has_news(&object.diff)).collect();
        objects.sort_by_key(|Diffed { diff, .. }| (!diff.needs_a_look(), diff.outcome, !diff.overwrites()));
        objects
    }

    /// One line for the objects that fail the gate, and one for each reason why others could not be checked.
    fn complaints(&self, gate: Gate) -> Vec<String> {
        let mut by_doubt = BTreeMap::<_, Vec<_>>::new();
        for object in &self.objects {
            let doubt = match gate.check(&object.diff) {
                Check::Passed => continue,
                Check::NotMade(why) => format!(", which could not be checked ({why})"),
                Check::Failed(_) => String::new(),
            };
            by_doubt.entry(doubt).or_default().push(object.title());
        }
        let complaint = |(doubt, names): (String, Vec<String>)| {
            format!("--fail-on {gate} fails for {}{doubt}: {}", count(names.len(), "object"), some_of(names, 5))
        };
        by_doubt.into_iter().map(complaint).collect()
    }

    /// The counts that are not zero, in two sentences.
    fn totals(&self) -> (String, Option<String>) {
        let summary = &self.summary;
        let outcomes = [
            (summary.rejected, "rejected"),
            (summary.conflicts, "with conflicts"),
            (summary.unchecked, "unchecked"),
            (summary.deleted, "to delete"),
            (summary.changed, "to change"),
            (summary.created, "to create"),
            (summary.skipped, "skipped"),
            (summary.unchanged, "unchanged"),
        ];
        let outcomes = outcomes.iter().filter(|(objects, _)| *objects > 0);
        let outcomes: Vec<_> = outcomes.map(|(objects, words)| format!("{objects} {words}")).collect();
        let effects = [
            (summary.overwrites, "overwrites others' values in"),
            (summary.removals, "removes fields from"),
            (summary.rollouts, "replaces the pods of"),
            (summary.leftovers, "leaves fields behind in"),
        ];
        let effects = effects.iter().filter(|(objects, _)| *objects > 0);
        let effects: Vec<_> =
            effects.map(|(objects, words)| format!("{words} {}", count(*objects, "object"))).collect();
        let effects = (!effects.is_empty()).then(|| format!("The apply {}.", effects.join("; ")));
        (format!("Diff: {}.", outcomes.join(", ")), effects)
    }
}
