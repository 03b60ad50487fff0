//! `restore`: puts values back from a migration's backups, with the user's own rights.

mod table;

use std::{cmp::Reverse, collections::BTreeMap};

use serde::Serialize;

use super::{Error, Exit, args::RestoreArgs, one_object, output, signals};
use crate::{
    api::SKIP_ANNOTATION,
    cluster::{ApiError, Cluster, Connection, Resource, retried, with_retries},
    migration::{
        backup::Backup,
        restore::{self, NotRestoredReason, Restoration, Wanted},
    },
    object::{GroupKind, ObjectKey},
    probe::Evidence,
    store::{Backups, History},
};

/// Others may write the object between our read and our write.
const CONFLICT_RETRIES: usize = 4;

/// A public format.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    dry_run: bool,
    summary: Summary,
    /// Those with anything to restore or to report.
    objects: Vec<Row>,
    /// The Secrets that were skipped, and why.
    unreadable: Vec<String>,
}

/// Counts of objects.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Summary {
    backed_up: usize,
    restored: usize,
    incomplete: usize,
    /// With values that only `--overwritten` puts back.
    overwritten: usize,
}

#[derive(Serialize)]
struct Row {
    #[serde(flatten)]
    id: GroupKind,
    namespace: Option<String>,
    name: String,
    #[serde(flatten)]
    restoration: Restoration,
}

type ByObject = BTreeMap<(GroupKind, ObjectKey), Vec<Backup>>;

pub async fn restore(args: RestoreArgs, connection: &Connection) -> Result<Exit, Error> {
    let cluster = Cluster::connect(connection).await?;
    let mut report = Report { dry_run: args.dry_run, ..Default::default() };
    let (backups, history) = read_backups(&cluster, &args, &mut report.unreadable).await?;
    let reader = one_object::reader(&cluster).await?;
    let interrupted = signals::interruption()?;
    let bar = output::progress_bar(&args.name);
    bar.set_length(backups.len() as u64);
    for ((id, key), backups) in backups.iter().take_while(|_| !interrupted.is_cancelled()) {
        let impossible = |reason, message: &str| Restoration::impossible(backups, &args.path, reason, message);
        let restoration = match &reader.find(id).await {
            Err(why) => impossible(NotRestoredReason::Failed, &why.to_string()),
            Ok(resource) => {
                let attempt = || restore_one(&cluster, resource, key, backups, &history, &args);
                match with_retries(CONFLICT_RETRIES, ApiError::is_transient, attempt).await {
                    Ok(restoration) => restoration,
                    Err(ApiError::NotFound) => impossible(NotRestoredReason::Deleted, "the object has been deleted"),
                    Err(error) => failed(&cluster, resource, key, backups, &args, &error).await,
                }
            }
        };
        report.add(id, key, restoration);
        bar.inc(1);
    }
    drop(bar);
    output::show(args.output, &report, || table::render(&report, &args.name, &args.state.next_step(connection)))?;
    for line in report.unreadable.iter() {
        output::note(&format!("warning: {line}"));
    }
    if interrupted.is_cancelled() {
        output::note("error: interrupted. Nothing is half done; run it again to go on.");
        return Ok(Exit::Error);
    }
    Ok(if report.summary.incomplete > 0 || !report.unreadable.is_empty() { Exit::NeedsAttention } else { Exit::Done })
}

/// Each object's are newest first.
async fn read_backups(
    cluster: &Cluster,
    args: &RestoreArgs,
    unreadable: &mut Vec<String>,
) -> Result<(ByObject, History), Error> {
    let name = &args.name;
    let store = args.state.store(cluster);
    let chosen = one_object::chosen(cluster, &args.chosen).await?;
    let backups = store.backups();
    let read = || backups.read(name, |backup| chosen.includes(&backup.kind, &backup.key()));
    let found = retried(read).await.map_err(|error| Error::ReadBackups(store.namespace().into(), error))?;
    if found.secrets == 0 {
        return Err(Error::FindBackups(store.namespace().into(), name.clone()));
    }
    unreadable
        .extend(found.unreadable.iter().map(|(secret, error)| format!("Secret {secret} {error}, and is skipped")));
    // The journal only tells of writes that never came and of losses with no backup, so a restore can do without it.
    let history = store.history(name).await.unwrap_or_default();
    let mut by_object = ByObject::new();
    for backup in found.backups.into_iter().filter(|backup| !history.gave_up_on(&backup.uid)) {
        by_object.entry((backup.kind.clone(), backup.key())).or_default().push(backup);
    }
    for all in by_object.values_mut() {
        all.sort_by_key(|backup| Reverse(backup.resource_version.parse::<u64>().ok()));
    }
    let place = format!("the backup of {name}");
    let known = one_object::require_known(&chosen, &by_object.keys().cloned().collect(), place.clone());
    let saved = || by_object.values().flatten().flat_map(|backup| backup.parts.roots());
    let unknown = args.path.iter().find(|pattern| !saved().any(|part| pattern.overlaps(&part)));
    match known.and(unknown.map_or(Ok(()), |pattern| Err(Error::FindSavedPath(place, pattern.to_string())))) {
        // What is missing may be in the Secrets that can't be read, which the report names.
        Err(error) if unreadable.is_empty() => Err(error),
        _ => Ok((by_object, history)),
    }
}

async fn restore_one(
    cluster: &Cluster,
    resource: &Resource,
    key: &ObjectKey,
    backups: &[Backup],
    history: &History,
    args: &RestoreArgs,
) -> Result<Restoration, ApiError> {
    let object = cluster.read(resource, key, true).await?;
    let (metadata, own): (_, Vec<_>) =
        (object.metadata.clone(), backups.iter().filter(|backup| backup.uid == object.metadata.uid).cloned().collect());
    if own.is_empty() {
        return Ok(Restoration::impossible(
            backups,
            &args.path,
            NotRestoredReason::Recreated,
            "the object has been deleted and made anew",
        ));
    }
    let saves_replaced = args.overwritten && !args.path.is_empty() && !args.no_backup;
    let plan = |evidence: &Evidence| {
        let restoration = restore::plan(&resource.model, &own, args.wanted(), evidence)?;
        let replaced =
            if saves_replaced { restoration.backup_of_replaced(&resource.model, &own, evidence)? } else { None };
        Ok((restoration, replaced))
    };
    let (mut restoration, replaced) = cluster.answer_all(resource, object, plan).await?;
    restoration.note_unsaved(history.pruned(&metadata, &resource.model), &own, &args.path);
    if metadata.is_skipped() {
        restoration.abandon(NotRestoredReason::Skipped, &format!("the object is annotated {SKIP_ANNOTATION}"));
    }
    if let Some(why) = restoration.unchecked.clone().filter(|_| !args.allow_unchecked) {
        let message = format!("it can't be tried as a dry run, since {why}; --allow-unchecked writes it all the same");
        restoration.abandon(NotRestoredReason::Unchecked, &message);
    }
    if let Some(backup) = replaced.filter(|_| restoration.write.is_some() && !args.dry_run) {
        let name = Backups::name_for_replaced(&args.name);
        match args.state.store(cluster).backups().add(&name, &[&backup], |_| {}).await {
            Ok(()) => restoration.replaced_saved_as = Some(name),
            Err(error) if error.is_refusal() => {
                let message = format!("its present value can't be saved first: {error}; --no-backup goes on without");
                restoration.abandon(NotRestoredReason::Refused, &message);
            }
            Err(error) => return Err(error),
        }
    }
    if let Some((api_version, values)) = restoration.write.take().filter(|_| !args.dry_run) {
        match cluster.restore(resource, &metadata, &api_version, &values).await {
            Err(error) if error.is_refusal() => restoration.abandon(NotRestoredReason::Refused, &error.to_string()),
            result => result?,
        }
    }
    Ok(restoration)
}

/// Names only what is lost, if the object can at least be read.
async fn failed(
    cluster: &Cluster,
    resource: &Resource,
    key: &ObjectKey,
    backups: &[Backup],
    args: &RestoreArgs,
    error: &ApiError,
) -> Restoration {
    let reason = NotRestoredReason::Failed;
    let message = error.to_string();
    let Ok(object) = cluster.read(resource, key, true).await else {
        return Restoration::impossible(backups, &args.path, reason, &message);
    };
    let own: Vec<_> = backups.iter().filter(|backup| backup.uid == object.metadata.uid).cloned().collect();
    let mut restoration =
        Evidence::new(object).without_server(|evidence| restore::plan(&resource.model, &own, args.wanted(), evidence));
    restoration.abandon(reason, &message);
    Restoration { unchecked: None, ..restoration }
}

impl RestoreArgs {
    fn wanted(&self) -> Wanted<'_> {
        Wanted { paths: &self.path, overwritten: self.overwritten }
    }
}

impl Report {
    fn add(&mut self, id: &GroupKind, key: &ObjectKey, mut restoration: Restoration) {
        if !self.dry_run {
            restoration.values.clear();
        }
        let is_restored = !restoration.restored.is_empty();
        let is_incomplete = !restoration.not_restored.is_empty();
        self.summary.backed_up += 1;
        self.summary.restored += usize::from(is_restored);
        self.summary.incomplete += usize::from(is_incomplete);
        self.summary.overwritten += usize::from(!restoration.overwritten.is_empty());
        if is_restored || is_incomplete || !restoration.overwritten.is_empty() {
            self.objects.push(Row {
                id: id.clone(),
                namespace: key.namespace().map(String::from),
                name: key.name().into(),
                restoration,
            });
        }
    }
}
