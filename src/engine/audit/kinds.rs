//! Scans kinds by their objects' metadata.

use futures::{StreamExt, stream};
use kube::core::{Selector, SelectorExt};
use serde::Serialize;

use super::{Headway, Past, Skipped};
use crate::{
    api::InventoryReference,
    audit::{KindSurvey, MaybeEmpty, Surveyor},
    cluster::{ApiError, Collection, Reader, Resource, ServedKind},
    common::{
        check::Check,
        text::{count, some_of},
    },
    object::{Metadata, ObjectSet},
    ssa::Origin,
};

const KINDS_AT_ONCE: usize = 4;

pub struct Scope<'a> {
    /// If there are none, all that the server has.
    pub kinds: Vec<&'a ServedKind>,
    /// `None` is all of them.
    pub namespace: Option<String>,
    pub selector: Selector,
    /// Only these objects, of whichever namespaces.
    pub inventory: Option<&'a ObjectSet>,
}

/// As JSON it is a public format.
#[derive(Serialize)]
pub struct KindsAudit {
    pub namespace: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inventory: Option<InventoryReference>,
    pub kinds: Vec<KindSurvey>,
    pub skipped: Vec<Skipped>,
}

impl Scope<'_> {
    fn collections(&self, kind: &ServedKind) -> Vec<Collection> {
        match self.inventory {
            _ if !kind.namespaced => vec![kind.collection()],
            Some(inventory) => {
                let namespaces = inventory.places().remove(&kind.id).unwrap_or_default();
                namespaces
                    .iter()
                    .filter(|name| !name.is_empty())
                    .map(|name| kind.collection().within(Some(name)))
                    .collect()
            }
            None => vec![kind.collection().within(self.namespace.as_deref())],
        }
    }
}

impl KindsAudit {
    pub async fn run(reader: &Reader, past: &Past, scope: &Scope<'_>, headway: Headway<'_>) -> Self {
        let mut audit =
            Self { namespace: scope.namespace.clone(), inventory: None, kinds: Vec::new(), skipped: Vec::new() };
        let mut kinds = scope.kinds.clone();
        if kinds.is_empty() {
            // That group serves the core group's Events a second time.
            let is_wanted =
                |kind: &&ServedKind| kind.id.group != "events.k8s.io" && (kind.namespaced || scope.namespace.is_none());
            let has_group =
                |group: &&String| scope.inventory.is_none_or(|all| all.names().any(|(kind, ..)| kind.group == **group));
            kinds.extend(reader.discovery.migratable().filter(is_wanted));
            for group in reader.discovery.unavailable.iter().filter(has_group) {
                let reason = "the API group is unavailable; see `kubectl get apiservices`".into();
                audit.skipped.push(Skipped { name: group.clone(), reason });
            }
        }
        kinds.retain(|kind| scope.inventory.is_none_or(|inventory| inventory.has_kind(&kind.id)));
        kinds.sort_by_key(|kind| &kind.id);
        kinds.dedup_by_key(|kind| &kind.id);

        headway(0, kinds.len());
        let surveys = kinds.iter().map(|kind| survey(reader, past, kind, scope));
        let mut surveys = stream::iter(surveys).buffered(KINDS_AT_ONCE).enumerate();
        while let Some((position, survey)) = surveys.next().await {
            headway(position + 1, kinds.len());
            match survey {
                Ok((survey, unread)) => {
                    if survey.objects > 0 {
                        audit.kinds.push(survey);
                    }
                    audit.skipped.extend(unread);
                }
                Err(error) => {
                    audit.skipped.push(Skipped { name: kinds[position].id.to_string(), reason: error.to_string() })
                }
            }
        }
        audit
    }

    pub fn check(&self) -> Check {
        let has_findings = self.kinds.iter().any(|kind| !kind.findings.is_empty());
        let skipped = some_of(self.skipped.iter().map(|skipped| &skipped.name), 5);
        let gap = format!("these were not audited: {skipped}. Name the kinds to audit, or cure what is in the way");
        Check::of(has_findings.then(|| "there are findings".into())).unless((!self.skipped.is_empty()).then_some(gap))
    }
}

/// Also gives the objects with no entries that could not be read.
async fn survey(
    reader: &Reader,
    past: &Past,
    kind: &ServedKind,
    scope: &Scope<'_>,
) -> Result<(KindSurvey, Option<Skipped>), ApiError> {
    let resource = reader.resource_without_schemas(kind).await;

    let add = |surveyor: &mut Surveyor, object: Metadata| {
        let is_listed = scope.inventory.is_none_or(|all| all.contains(&kind.id, &object.namespace, &object.name));
        if is_listed && scope.selector.matches(&object.labels) {
            surveyor.add(&object, &past.histories.inherited(&object, &resource.model));
        }
    };
    let mut surveyor = reader.scan(&scope.collections(kind), || Surveyor::new(resource.model.clone()), add).await?;
    let unread = add_untracked(reader, &resource, &mut surveyor).await;
    let needs_schema = resource.model.origin == Origin::Crd && surveyor.has_stuck_paths();
    let resource = if needs_schema { reader.resource(kind).await } else { resource.into() };
    Ok((surveyor.finish(&resource.model), unread))
}

/// An object with no entries is a finding only if it has any fields, which its metadata doesn't tell.
async fn add_untracked(reader: &Reader, resource: &Resource, surveyor: &mut Surveyor) -> Option<Skipped> {
    let MaybeEmpty { objects, beyond_limit: mut unread } = surveyor.take_maybe_empty();
    let mut why = format!("only the first {} such objects of a kind are read", objects.len());
    for object in objects {
        match reader.read(resource, &object.key()).await {
            Ok(whole) if !whole.is_empty(&resource.model) => surveyor.add_untracked(&object),
            Ok(_) | Err(ApiError::NotFound) => {}
            Err(error) => {
                unread += 1;
                why = error.to_string();
            }
        }
    }
    let reason = format!("whether {} with no entries have any fields: {why}", count(unread, "object"));
    (unread > 0).then(|| Skipped { name: resource.group_kind().to_string(), reason })
}
