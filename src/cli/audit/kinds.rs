//! `audit [KIND...]`: scans kinds by metadata, and shows the findings or the migrations that they suggest.

use futures::{StreamExt, stream};
use kube::core::{Selector, SelectorExt};
use serde::Serialize;

use super::{Skipped, kinds_table, note_skipped, print_suggestions, read_journals};
use crate::{
    audit::{self, Audited, KindSurvey, MaybeEmpty, NextStep, Surveyor},
    cli::{
        Error,
        args::{AuditArgs, Format},
        one_object::{RETRIES, discover},
        output,
    },
    cluster::{ApiError, Catalog, Cluster, Connection, Discovery, Resource, ServedKind, with_retries},
    common::{
        check::Check,
        text::{count, some_of},
    },
    ssa::Origin,
    store::Histories,
};

const KINDS_AT_ONCE: usize = 4;

#[derive(Serialize)]
pub struct Audit {
    /// `None` is all of them.
    pub namespace: Option<String>,
    pub kinds: Vec<KindSurvey>,
    pub skipped: Vec<Skipped>,
}

pub async fn audit(args: &AuditArgs, connection: &Connection, next: &NextStep) -> Result<Check, Error> {
    let cluster = Cluster::connect(connection).await?;
    let discovery = discover(&cluster).await?;
    let namespace =
        (!args.all_namespaces).then(|| args.namespace.clone().unwrap_or_else(|| cluster.default_namespace().into()));
    let (journals, unchecked) = read_journals(&cluster, args).await;
    unchecked.inspect(|what| output::note(&format!("warning: not checked: {what}.")));
    let audit = survey_all(&cluster, &discovery, &journals, args, namespace).await?;
    if args.suggest {
        note_skipped(&audit.skipped);
        let audited = Audited { namespace: audit.namespace.as_deref(), name: None, selector: args.selector.as_ref() };
        suggest(&audit.kinds, audited, args.results.output, next)?;
    } else {
        output::show(args.results.output, &audit, || kinds_table::render(&audit, next))?;
    }
    let has_findings = audit.kinds.iter().any(|kind| !kind.findings.is_empty());
    let skipped = some_of(audit.skipped.iter().map(|skipped| &skipped.name), 5);
    let gap = format!("these were not audited: {skipped}. Name the kinds to audit, or cure what is in the way");
    Ok(Check::of(has_findings.then(|| "there are findings".into())).unless((!audit.skipped.is_empty()).then_some(gap)))
}

/// A note gets no migration, so it goes to standard error with its next step.
pub fn suggest(kinds: &[KindSurvey], audited: Audited<'_>, format: Format, next: &NextStep) -> Result<(), Error> {
    for (kind, note) in kinds.iter().flat_map(|kind| kind.notes.iter().map(move |note| (&kind.id, note))) {
        output::note(&format!(
            "note: {kind}, {}: {}. {}",
            count(note.objects, "object"),
            note.subject(),
            note.advice()
        ));
    }
    let suggestions = audit::suggest(kinds, audited, next, output::note);
    if suggestions.is_empty() {
        let wider =
            if audited.namespace.is_some() && audited.name.is_none() { " Did you mean to pass -A?" } else { "" };
        output::note(&format!(
            "Nothing to suggest: no entry shadows an Apply manager or names a removed version.{wider} If an apply \
             fails, give its --manifests and --to."
        ));
    }
    print_suggestions(&suggestions, format)
}

async fn survey_all(
    cluster: &Cluster,
    discovery: &Discovery,
    journals: &Histories,
    args: &AuditArgs,
    namespace: Option<String>,
) -> Result<Audit, Error> {
    let named = args.kinds.iter().map(|name| discovery.by_name_or_category(name));
    let mut kinds = named.collect::<Result<Vec<_>, _>>()?.concat();
    let selector = args.selector.as_ref().map(Selector::from).unwrap_or_default();
    let mut audit = Audit { namespace, kinds: Vec::new(), skipped: Vec::new() };
    if args.kinds.is_empty() {
        // That group serves the core group's Events a second time.
        let is_wanted =
            |kind: &&ServedKind| kind.id.group != "events.k8s.io" && (kind.namespaced || audit.namespace.is_none());
        kinds.extend(discovery.migratable().filter(is_wanted));
        let reason = "the API group is unavailable; see `kubectl get apiservices`";
        audit
            .skipped
            .extend(discovery.unavailable.iter().map(|group| Skipped { name: group.clone(), reason: reason.into() }));
    }
    kinds.sort_by_key(|kind| &kind.id);
    kinds.dedup_by_key(|kind| &kind.id);

    let (bar, catalog) = (output::progress_bar("kinds"), Catalog::new(cluster.clone()));
    bar.set_length(kinds.len() as u64);
    let surveys = stream::iter(&kinds)
        .map(|kind| survey(cluster, &catalog, journals, kind, audit.namespace.as_deref(), &selector));
    let surveys: Vec<_> = surveys.buffered(KINDS_AT_ONCE).inspect(|_| bar.inc(1)).collect().await;
    for (kind, survey) in kinds.iter().zip(surveys) {
        match survey {
            Ok((survey, unread)) => {
                audit.kinds.extend(Some(survey).filter(|survey| survey.objects > 0));
                audit.skipped.extend(unread);
            }
            Err(error) => audit.skipped.push(Skipped { name: kind.id.to_string(), reason: error.to_string() }),
        }
    }
    Ok(audit)
}

/// Also gives the objects with no entries that could not be read.
async fn survey(
    cluster: &Cluster,
    catalog: &Catalog,
    journals: &Histories,
    kind: &ServedKind,
    namespace: Option<&str>,
    selector: &Selector,
) -> Result<(KindSurvey, Option<Skipped>), ApiError> {
    let resource =
        Resource { model: catalog.versions(kind).await, plural: kind.plural.clone(), namespaced: kind.namespaced };
    let collection = kind.collection().within(namespace.filter(|_| kind.namespaced));
    let attempt = async || {
        let mut surveyor = Surveyor::new(resource.model.clone());
        cluster
            .scan_quickly(&collection, |object| {
                if selector.matches(&object.labels) {
                    surveyor.add(&object, &journals.inherited(&object, &resource.model));
                }
            })
            .await
            .map(|_| surveyor)
    };
    let mut surveyor = with_retries(RETRIES, ApiError::is_transient, &attempt).await?;
    let MaybeEmpty { objects, beyond_limit: mut unread } = surveyor.take_maybe_empty();
    let mut why = format!("only the first {} such objects of a kind are read", objects.len());
    for object in objects {
        let key = object.key();
        match with_retries(RETRIES, ApiError::is_transient, || cluster.read(&resource, &key, true)).await {
            Ok(whole) if !whole.is_empty(&resource.model) => surveyor.add_untracked(&object),
            Ok(_) | Err(ApiError::NotFound) => {}
            Err(error) => (unread, why) = (unread + 1, error.to_string()),
        }
    }
    let reason = format!("whether {} with no entries have any fields: {why}", count(unread, "object"));
    let unread = (unread > 0).then(|| Skipped { name: kind.id.to_string(), reason });
    let needs_schema = resource.model.origin == Origin::Crd && surveyor.has_stuck_paths();
    let resource = if needs_schema { catalog.readable(kind).await } else { resource.into() };
    Ok((surveyor.finish(&resource.model), unread))
}
