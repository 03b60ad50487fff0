//! `audit KIND/NAME`: who owns each field of one object, and why a field won't go away.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::{
    audit::{Remark, Shadow, edits_under_helm_3, replica_keepers, shadows, unrelated_appliers},
    cli::{
        Error,
        args::Format,
        output::{self, BOLD, Page, YELLOW},
    },
    cluster::{ApiError, Catalog, Cluster, Resource, ServedKind},
    fieldset::Path,
    object::{GroupKind, ObjectKey},
    ownership::{Entries, holds},
};

#[derive(Serialize)]
struct Explanation<'a> {
    kind: &'a str,
    namespace: Option<&'a str>,
    name: &'a str,
    fields: Vec<Field>,
    findings: Vec<Finding>,
    notes: Vec<Note>,
}

#[derive(Serialize)]
struct Note {
    #[serde(rename = "type")]
    remark: Remark,
    managers: BTreeSet<String>,
}

#[derive(Serialize)]
struct Field {
    path: Path,
    owners: Vec<String>,
}

#[derive(Serialize)]
struct Finding {
    message: String,
    paths: Vec<Path>,
}

/// Returns whether anything was found.
pub async fn explain(
    cluster: &Cluster,
    kind: &ServedKind,
    namespace: Option<&str>,
    name: &str,
    format: Format,
) -> Result<bool, Error> {
    let key = ObjectKey::new(namespace.unwrap_or_default(), name);
    let model = Catalog::new(cluster.clone()).versions(kind).await;
    let resource = Resource { model, plural: kind.plural.clone(), namespaced: kind.namespaced };
    let object = cluster.read(&resource, &key, false).await.map_err(|error| match error {
        ApiError::NotFound if kind.namespaced => Error::FindObject(kind.id.clone(), key.clone()),
        error => Error::ReadObject(kind.id.clone(), key.clone(), error),
    })?;
    let entries = Entries::parse(&object.metadata.managed_fields)
        .map_err(|entry| Error::ReadEntries(holds::unreadable(&entry)))?;

    let mut owners: BTreeMap<Path, Vec<String>> = BTreeMap::new();
    for entry in entries.iter() {
        entry.fields.leaves().into_iter().for_each(|path| owners.entry(path).or_default().push(entry.to_string()));
    }
    let remark = |message| Finding { message, paths: Vec::new() };
    let unserved = entries.iter().filter(|entry| resource.model.is_stale(&entry.api_version));
    let (stale, unchecked): (Vec<_>, Vec<_>) = unserved.partition(|_| resource.model.origin.has_known_versions());
    let shadows: Vec<_> = shadows(&object.metadata, &entries).collect();
    let unrelated = unrelated_appliers(&entries, &shadows).map(|applier| applier.manager.clone());
    let stale = stale.into_iter().map(|entry| {
        remark(format!("{entry} is at the removed version {}; staleVersions: Relabel cures that.", entry.api_version))
    });
    let untracked = entries
        .is_empty()
        .then(|| remark("No one owns anything. A first apply gives all fields to before-first-apply.".into()));
    let keepers = replica_keepers(&entries).map(|keeper| keeper.manager.clone());
    let edits = edits_under_helm_3(&object.metadata.managed_fields).map(|edit| edit.manager.clone());
    let notes = [
        Note { remark: Remark::KeptReplicas, managers: keepers.collect() },
        Note { remark: Remark::EditedHelm3Release, managers: edits.collect() },
        Note { remark: Remark::UnrelatedApplier, managers: unrelated.collect() },
        Note {
            remark: Remark::UncheckedVersion,
            managers: unchecked.iter().map(|entry| entry.manager.clone()).collect(),
        },
    ];
    let explanation = Explanation {
        notes: notes.into_iter().filter(|note| !note.managers.is_empty()).collect(),
        kind: &kind.id.kind,
        namespace,
        name,
        fields: owners.into_iter().map(|(path, owners)| Field { path, owners }).collect(),
        findings: stale.chain(untracked).chain(shadows.into_iter().flat_map(consequences)).collect(),
    };
    output::show(format, &explanation, || render(&explanation, &kind.id))?;
    Ok(!explanation.findings.is_empty())
}

fn consequences(Shadow { legacy, applier, stuck, shared }: Shadow<'_>) -> impl Iterator<Item = Finding> {
    let applier = &applier.manager;
    let findings = [
        Finding {
            message: format!(
                "{legacy} owns these, so {applier} can't remove them, and conflicts if it applies another value:"
            ),
            paths: stuck,
        },
        Finding {
            message: format!(
                "{applier} shares these with {legacy}, so changing them conflicts and dropping them does nothing:"
            ),
            paths: shared,
        },
    ];
    findings.into_iter().filter(|finding| !finding.paths.is_empty())
}

fn render(explanation: &Explanation<'_>, kind: &GroupKind) -> Page {
    let mut page = Page::default();
    let fields = explanation.fields.iter().map(|field| [field.path.to_string(), field.owners.join(", ")]);
    page.table(&[["FIELD", "OWNERS"].map(String::from)].into_iter().chain(fields).collect::<Vec<_>>());
    for finding in &explanation.findings {
        page.gap();
        page.line(YELLOW.bold(), &finding.message);
        finding.paths.iter().for_each(|path| page.plain(format!("    {path}")));
    }
    for note in &explanation.notes {
        page.gap();
        page.plain(format!("Note: {}. {}", note.remark.subject(&note.managers), note.remark.advice()));
    }
    page.gap();
    page.line(BOLD, "An apply removes a field only if its manager owned it, and no other does.");
    if explanation.findings.iter().any(|finding| !finding.paths.is_empty()) {
        let place = explanation.namespace.map_or("-A".into(), |namespace| format!("-n {namespace}"));
        page.plain(format!("`audit {} {place} --suggest` writes a migration.", kind.to_string().to_lowercase()));
    }
    page
}
