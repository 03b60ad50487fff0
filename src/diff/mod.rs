//! The whole of each manifest's apply, as its tool makes it. Pure: the caller makes the requests.
//!
//! ```text
//! manifest + live object ─ existing ─► probed changes, leftovers ─┐
//! manifest alone ───────── creation ─► a dry run ─────────────────┼─► ObjectDiff ─► gate
//! a deployed manifest that is gone ─── deletion ──────────────────┘
//! ```

mod creation;
mod deployed;
mod existing;
mod gate;
mod leftovers;
mod migrated;
#[cfg(test)]
mod tests;

use std::{collections::BTreeSet, sync::Arc};

use serde::{Serialize, Serializer};

pub use self::{
    creation::Definitions,
    deployed::{Deployed, Pruning},
    gate::Gate,
};
use crate::{
    common::text::printable,
    migration::plan::{FitsJournal, Migration},
    object::{GroupKind, Metadata, ObjectKey},
    probe::{BadManifest, Change, Manifest, Manifests, Shown},
    ssa::{Conflict, KindModel, Path},
    tools::{Applier, Exception, Live, Request, ToolChoice, helm::Release},
};

/// What is applied, by whom and how, and after which migrations.
#[derive(Clone)]
pub struct Applies {
    pub manifests: Arc<Manifests>,
    /// The Helm release that all the manifests are part of, if that is known.
    pub release: Option<Arc<Release>>,
    pub manager: String,
    pub tool: ToolChoice,
    pub migrations: Vec<Arc<Migration>>,
    pub fits_journal: FitsJournal,
    pub dry_runs: DryRuns,
}

/// Which applies to existing objects the server tries.
#[derive(Clone, Copy, PartialEq)]
pub enum DryRuns {
    /// Admission sees an apply that changes nothing too, and may refuse it or change the object.
    All,
    OfChanges,
}

/// From the most pressing to the least.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Outcome {
    Rejected,
    Conflicts,
    /// So that a result which no one has filled in is no pass.
    #[default]
    Unchecked,
    Deleted,
    Changed,
    Created,
    Skipped,
    Unchanged,
}

/// What the apply does to one object. As JSON it is a public format.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ObjectDiff {
    pub outcome: Outcome,
    /// For an apply that conflicts, those of a forced one. For one that is rejected, those that it was meant to make.
    #[serde(serialize_with = "with_values")]
    pub changes: Vec<Change>,
    pub conflicts: Vec<Conflict>,
    pub rejected: Option<String>,
    pub rolls_out: bool,
    pub leftovers: Vec<Leftover>,
    /// Each completes "Not checked: ...".
    pub unchecked: Vec<String>,
    /// Such as why it is skipped.
    pub notes: Vec<String>,
    /// The apply changes nothing, so the server's admission was not asked.
    pub dry_run_skipped: bool,
}

/// A part of the object that the manifest lacks, and that its apply does not remove.
#[derive(Debug, PartialEq, Serialize)]
pub struct Leftover {
    pub path: Path,
    pub owners: BTreeSet<String>,
}

/// As JSON it is a public format.
#[derive(Debug, Serialize)]
pub struct Diffed {
    #[serde(flatten)]
    pub id: GroupKind,
    pub namespace: Option<String>,
    pub name: String,
    #[serde(flatten)]
    pub diff: ObjectDiff,
}

fn with_values<S: Serializer>(changes: &[Change], serializer: S) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct WithValues<'a> {
        #[serde(flatten)]
        change: &'a Change,
        from: &'a Option<Shown>,
        to: &'a Option<Shown>,
    }
    serializer.collect_seq(changes.iter().map(|change| WithValues { change, from: &change.from, to: &change.to }))
}

impl Diffed {
    pub fn new(id: GroupKind, key: &ObjectKey, diff: ObjectDiff) -> Self {
        Self { id, namespace: key.namespace().map(String::from), name: key.name().into(), diff }
    }

    pub fn key(&self) -> ObjectKey {
        ObjectKey::new(self.namespace.as_deref().unwrap_or_default(), &self.name)
    }

    /// Such as "Deployment.apps shop/web". A document that could not be read may have no name.
    pub fn title(&self) -> String {
        let key = self.key();
        match (self.id.kind.is_empty(), self.name.is_empty()) {
            (true, _) => "A document".into(),
            (false, true) => format!("A {}", self.id),
            (false, false) => format!("{} {key}", self.id),
        }
    }
}

impl ObjectDiff {
    pub fn rejected(why: impl Into<String>) -> Self {
        Self { outcome: Outcome::Rejected, rejected: Some(why.into()), ..Self::default() }
    }

    /// `why` completes "since ...".
    pub fn unchecked(why: impl std::fmt::Display) -> Self {
        Self { outcome: Outcome::Unchecked, unchecked: vec![format!("the apply, since {why}")], ..Self::default() }
    }

    /// `why` completes "since ...".
    pub fn skipped(why: &str) -> Self {
        Self { outcome: Outcome::Skipped, notes: vec![why.into()], ..Self::default() }
    }

    pub fn removes(&self) -> bool {
        self.changes.iter().any(|change| change.removes)
    }

    pub fn overwrites(&self) -> bool {
        self.changes.iter().any(|change| change.overwrites)
    }

    /// Whether it fails, loses something, or may do either unseen.
    pub fn needs_a_look(&self) -> bool {
        self.outcome <= Outcome::Deleted || self.removes() || self.overwrites() || !self.unchecked.is_empty()
    }

    /// For an object whose schema the same manifests change. The server has judged it by the old one.
    pub fn doubt_by_old_crd(&mut self) {
        if let Some(why) = self.rejected.take() {
            self.outcome = Outcome::Unchecked;
            self.unchecked.push(format!("the apply, since the manifests change its CRD; today's refuses it: {why}"));
        } else if self.outcome != Outcome::Skipped {
            self.unchecked.push("whether the new schema accepts it, since the manifests change its CRD".into());
        }
    }
}

impl Applies {
    fn applier(&self) -> Applier {
        self.tool.applier(self.release.as_ref(), |manager| manager == self.manager)
    }

    /// The error is the result, where the manifest does not get as far as an apply.
    fn request(
        &self,
        kind: &KindModel,
        object: &Metadata,
        live: Option<&Live<'_>>,
    ) -> Result<(&Manifest, Request), Box<ObjectDiff>> {
        let Some(manifest) = self.manifests.of(kind, object).first().copied() else {
            return Err(ObjectDiff::unchecked("it has no manifest").into());
        };
        let applier = self.applier();
        match applier.exception(&manifest.marks, live.map(|live| &live.marks)) {
            Some(Exception::Skipped(why)) => return Err(ObjectDiff::skipped(why).into()),
            Some(Exception::Unforeseeable(why)) => return Err(ObjectDiff::unchecked(why).into()),
            None if applier.tool.decrypts_sops && manifest.is_encrypted() => {
                return Err(ObjectDiff::unchecked("it is encrypted with SOPS; give it decrypted").into());
            }
            None => {}
        }
        if kind.current_schema().is_some() && kind.readable_version(&manifest.api_version) != manifest.api_version {
            let (own, served) = (printable(&manifest.api_version), &kind.api_version);
            return Err(ObjectDiff::rejected(format!("the server does not serve {own}; use {served}")).into());
        }

        let no_object = Live::default();
        let is_applier = |manager: &str| manager == self.manager;
        let result = match self.manifests.request(kind, (object, live.unwrap_or(&no_object)), self.tool, is_applier) {
            Ok(Some(request)) => return Ok((manifest, request)),
            Ok(None) => ObjectDiff::unchecked("the server gives us no OpenAPI v3 schema for this kind"),
            Err(BadManifest::Refused(place, refusal)) => ObjectDiff::rejected(format!("{refusal} ({place})")),
            Err(BadManifest::Twice(first, second)) => {
                ObjectDiff::unchecked(format!("it has different manifests at {first} and at {second}; remove one"))
            }
        };
        Err(result.into())
    }
}
