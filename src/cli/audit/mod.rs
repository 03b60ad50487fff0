//! `audit`: scans kinds by metadata, and shows the findings or the migrations that they suggest.

mod explain;
mod table;

use futures::{StreamExt, stream};
use serde::Serialize;
use serde_json::json;

use super::{
    Error, Exit,
    args::{AuditArgs, Format},
    output,
};
use crate::{
    audit::{self, KindSurvey, Suggestion, Surveyor},
    cluster::{ApiError, Catalog, Cluster, Connection, Discovery, ServedKind, with_retries},
    text::some_of,
};

const KINDS_AT_ONCE: usize = 4;
const RETRIES: usize = 2;

#[derive(Serialize)]
pub struct Audit {
    /// `None` is all of them.
    pub namespace: Option<String>,
    pub kinds: Vec<KindSurvey>,
    pub skipped: Vec<Skipped>,
}

#[derive(Serialize)]
pub struct Skipped {
    /// A kind, or an API group.
    pub name: String,
    pub reason: String,
}

pub async fn audit(args: AuditArgs, connection: &Connection) -> Result<Exit, Error> {
    let object = args.kinds.iter().find_map(|kind| kind.split_once('/'));
    if object.is_some() && (args.kinds.len() > 1 || args.all_namespaces || args.suggest) {
        return Err(Error::Usage("KIND/NAME explains one object, so it goes with no other kind, -A or --suggest"));
    }
    let cluster = Cluster::connect(connection).await?;
    let discovery = cluster.discover().await.map_err(Error::Discover)?;
    let namespace =
        (!args.all_namespaces).then(|| args.namespace.clone().unwrap_or_else(|| cluster.default_namespace().into()));
    let has_findings = if let Some((kind, name)) = object {
        let kind = discovery.by_name(kind)?;
        explain::explain(&cluster, kind, namespace.as_deref().filter(|_| kind.namespaced), name, args.results.output)
            .await?
    } else {
        let audit = survey_all(&cluster, &discovery, &args.kinds, namespace).await?;
        if args.suggest {
            audit
                .skipped
                .iter()
                .for_each(|skipped| output::note(&format!("not audited: {}: {}", skipped.name, skipped.reason)));
            print_suggestions(
                &audit::suggest(&audit.kinds, audit.namespace.as_deref(), output::note),
                args.results.output,
            )?;
        } else {
            output::show(args.results.output, &audit, || table::render(&audit))?;
        }
        let has_findings = audit.kinds.iter().any(|kind| !kind.findings.is_empty());
        if args.results.exit_code && !has_findings && !audit.skipped.is_empty() {
            return Err(Error::AuditAll(some_of(audit.skipped.iter().map(|skipped| &skipped.name), 5)));
        }
        has_findings
    };
    Ok(if has_findings && args.results.exit_code { Exit::NeedsAttention } else { Exit::Done })
}

async fn survey_all(
    cluster: &Cluster,
    discovery: &Discovery,
    names: &[String],
    namespace: Option<String>,
) -> Result<Audit, Error> {
    let mut kinds = names.iter().map(|name| discovery.by_name(name)).collect::<Result<Vec<_>, _>>()?;
    let mut audit = Audit { namespace, kinds: Vec::new(), skipped: Vec::new() };
    if names.is_empty() {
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
    let surveys = stream::iter(&kinds).map(|kind| survey(cluster, &catalog, kind, audit.namespace.as_deref()));
    let surveys: Vec<_> = surveys.buffered(KINDS_AT_ONCE).inspect(|_| bar.inc(1)).collect().await;
    for (kind, survey) in kinds.iter().zip(surveys) {
        match survey {
            Ok(survey) => audit.kinds.extend(Some(survey).filter(|survey| survey.objects > 0)),
            Err(error) => audit.skipped.push(Skipped { name: kind.id.to_string(), reason: error.to_string() }),
        }
    }
    Ok(audit)
}

async fn survey(
    cluster: &Cluster,
    catalog: &Catalog,
    kind: &ServedKind,
    namespace: Option<&str>,
) -> Result<KindSurvey, ApiError> {
    let model = catalog.versions(kind).await;
    let collection = kind.collection().within(namespace.filter(|_| kind.namespaced));
    let attempt = async || {
        let mut surveyor = Surveyor::new(model.clone());
        cluster.scan_quickly(&collection, |object| surveyor.add(&object)).await.map(|_| surveyor.finish())
    };
    with_retries(RETRIES, ApiError::is_transient, &attempt).await
}

fn print_suggestions(suggestions: &[Suggestion], format: Format) -> Result<(), Error> {
    if suggestions.is_empty() {
        output::note(
            "Nothing to suggest: no entry shadows an Apply manager or names a removed version. Did you mean to pass -A?",
        );
    }
    if format == Format::Json {
        let items: Vec<_> = suggestions.iter().map(|suggestion| &suggestion.manifest).collect();
        return output::show(format, &json!({"apiVersion": "v1", "kind": "List", "items": items}), Default::default);
    }
    suggestions.iter().try_for_each(|Suggestion { evidence, manifest }| {
        let comment: String = evidence.iter().map(|line| format!("# {line}\n")).collect();
        output::print(&format!("---\n{comment}{}", output::yaml(manifest)?))
    })
}
