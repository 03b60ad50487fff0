//! Finds the object of each manifest, and what its apply runs into.

use std::{collections::BTreeSet, pin::pin, sync::Arc};

use futures::{StreamExt, stream};
use serde::{Serialize, Serializer};

use super::{
    JournalsRead, OnProgress, ReleaseVerdict, Skipped, Verdict, Wanted, autoscaled::Autoscaled, census::Census,
};
use crate::{
    audit::{Diagnosis, Earlier, LiveObjects, Surroundings, To, diagnose},
    cluster::{ApiError, Member, Reader},
    common::{
        check::Check,
        text::{count, some_of},
    },
    object::{GroupKind, ObjectKey},
    probe::{DryRuns, Manifests},
    tools::{ToolChoice, helm::Release},
};

const OBJECTS_AT_ONCE: usize = 8;

/// As JSON it is a public format.
#[derive(Default, Serialize)]
pub struct ManifestAudit {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub releases: Vec<ReleaseVerdict>,
    pub objects: Vec<Diagnosed>,
    /// Manifests with no live object.
    #[serde(serialize_with = "as_titles")]
    pub absent: BTreeSet<(GroupKind, ObjectKey)>,
    pub skipped: Vec<Skipped>,
    #[serde(skip)]
    pub live: LiveObjects,
    /// Of all the objects that were found.
    #[serde(skip)]
    pub managers: BTreeSet<String>,
}

#[derive(Serialize)]
pub struct Diagnosed {
    #[serde(flatten)]
    pub id: GroupKind,
    namespace: Option<String>,
    name: String,
    #[serde(flatten)]
    pub diagnosis: Diagnosis,
}

/// Which manifests are applied, by whom and how.
#[derive(Clone, Copy)]
pub struct AuditRequest<'a> {
    pub manifests: &'a Arc<Manifests>,
    /// `None` is the manager of each manifest's release.
    pub manager: Option<&'a str>,
    pub tool: ToolChoice,
    pub earlier: Earlier<'a>,
    pub dry_runs: DryRuns,
}

impl<'a> AuditRequest<'a> {
    pub fn release_of(&self, kind: &GroupKind, key: &ObjectKey) -> Option<&'a Arc<Release>> {
        self.manifests.first(kind, key)?.release.as_ref()
    }

    pub fn to(&self, release: Option<&Arc<Release>>) -> To<'a> {
        let manager = self.manager.or(release.map(|release| release.manager)).unwrap_or_default();
        To { manager, tool: self.tool, earlier: self.earlier }
    }
}

fn title((kind, key): &(GroupKind, ObjectKey)) -> String {
    format!("{kind} {key}")
}

fn as_titles<S: Serializer>(objects: &BTreeSet<(GroupKind, ObjectKey)>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(objects.iter().map(title))
}

impl Diagnosed {
    pub(super) fn new(id: GroupKind, key: &ObjectKey, diagnosis: Diagnosis) -> Self {
        Self { id, namespace: key.namespace().map(String::from), name: key.name().into(), diagnosis }
    }

    pub fn key(&self) -> ObjectKey {
        ObjectKey::new(self.namespace.as_deref().unwrap_or_default(), &self.name)
    }
}

impl ManifestAudit {
    pub async fn run(
        reader: &Reader,
        past: &JournalsRead,
        applied: AuditRequest<'_>,
        wanted: &Wanted<'_>,
        on_progress: OnProgress<'_>,
    ) -> Self {
        let Census { batches, absent, skipped, live, managers } = Census::take(reader, wanted).await;
        let mut audit = Self { absent, skipped, live, managers, ..Self::default() };
        let autoscaled = &Autoscaled::find(reader, applied.manifests, &batches).await;
        let all = batches.iter().map(|batch| batch.keys.len()).sum();
        on_progress(0, all);
        let examine = |member: Member| async move {
            let resource = member.resource.clone();
            let object = (resource.group_kind(), member.key.clone());
            let to = applied.to(applied.release_of(&object.0, &object.1));
            let is_autoscaled = autoscaled.objects.contains(&object);
            let diagnosis = reader.examine_member(member, |evidence| {
                let inherited = &past.histories.inherited(&evidence.object().metadata, &resource.model);
                let (unread_journals, dry_runs) = (past.unread.as_deref(), applied.dry_runs);
                let surroundings = Surroundings { is_autoscaled, inherited, unread_journals, dry_runs };
                diagnose(&resource.model, applied.manifests, to, surroundings, evidence)
            });
            (object, diagnosis.await)
        };
        let members = stream::iter(batches).flat_map(|batch| reader.members(batch));
        let mut diagnoses = pin!(members.map(examine).buffer_unordered(OBJECTS_AT_ONCE).enumerate());
        let mut unread = Vec::new();
        while let Some((position, (object, diagnosis))) = diagnoses.next().await {
            on_progress(position + 1, all);
            match diagnosis {
                Ok(mut diagnosis) => {
                    diagnosis.evaluation.doubts.extend(autoscaled.doubt(&object.1, &diagnosis));
                    audit.objects.push(Diagnosed::new(object.0, &object.1, diagnosis));
                }
                Err(ApiError::NotFound) => _ = audit.absent.insert(object),
                Err(error) => unread.push(Skipped { name: title(&object), reason: error.to_string() }),
            }
        }
        unread.sort_by(|a, b| a.name.cmp(&b.name));
        audit.skipped.extend(unread);
        audit.objects.sort_unstable_by(|a, b| (&a.id, &a.namespace, &a.name).cmp(&(&b.id, &b.namespace, &b.name)));
        audit
    }

    pub fn check(&self) -> Check {
        let diagnoses = || self.objects.iter().map(|object| &object.diagnosis);
        let is_complete = self.skipped.is_empty()
            && self.releases.iter().all(|release| release.verdict != Verdict::Unchecked)
            && diagnoses().all(|diagnosis| !diagnosis.is_incomplete());
        let gap = "not everything could be checked; cure what the lines above name";
        let nothing = "nothing was checked, since no manifest has a live object; is -n right?";
        let has_findings =
            diagnoses().any(Diagnosis::has_findings) || self.releases.iter().any(|one| one.rejected.is_some());
        Check::of(has_findings.then(|| "there are findings".into()))
            .unless((!is_complete).then(|| gap.into()))
            .unless((self.objects.is_empty() && self.releases.is_empty()).then(|| nothing.into()))
    }

    pub fn absence(&self) -> Option<String> {
        let manifests = count(self.absent.len(), "manifest");
        let names = some_of(self.absent.iter().map(title), 5);
        let hint = if self.objects.is_empty() && self.releases.is_empty() { " Is -n right?" } else { "" };
        (!self.absent.is_empty()).then(|| format!("There is no live object for {manifests}: {names}.{hint}"))
    }
}
