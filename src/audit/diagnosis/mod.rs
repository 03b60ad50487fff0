//! What the apply of one manifest runs into, who is in its way, and the least that cures that.
//!
//! ```text
//! the apply, worked out ─► conflicts ──────────────────┐   a controller's ─► lines to take out of the manifest
//!           └─ dry run ──► rejected ─ trial ─► clashes ┼─► the others ─────► cure ─ planned ─► what is left behind
//! entries + manifest ────► predecessors ───────────────┘
//! ```

mod clashes;
mod disputes;
mod left_behind;
mod predecessors;
mod search;
#[cfg(test)]
mod tests;

use std::{collections::BTreeSet, sync::Arc};

use serde::Serialize;

use self::{
    disputes::lines_to_take_out,
    predecessors::{Predecessors, predecessors},
    search::CureSearch,
};
use super::{cure::Cure, leftovers::leftovers};
use crate::{
    api::ManagerPattern,
    common::text::{printable, some_of},
    migration::{
        follow::{Inherited, attribution},
        ownership::holds,
    },
    object::Object,
    probe::{Change, Checked, Evidence, Manifests, Need, Probe, Probed, Search, Trial, checked},
    ssa::{self, Conflict, Entries, Entry, FieldSet, KindModel, Path, Schema},
    tools::{Exception, Takeover, ToolChoice},
};

pub use self::{
    disputes::Dispute,
    left_behind::{Fate, LeftBehind},
    predecessors::{Earlier, Overlap},
};

const MANIFEST_IS_WRONG: &str = "no migration cures a manifest";

/// As JSON it is a public format.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Diagnosis {
    /// `--to`, or the applier that its wildcard finds.
    pub apply_manager: String,
    pub rejected: Option<String>,
    pub conflicts: Vec<Conflict>,
    /// Of the apply as it is, with force if it conflicts.
    pub changes: Vec<Change>,
    /// Why the tool does not apply it.
    pub skipped: Option<&'static str>,
    pub disputes: Vec<Dispute>,
    pub predecessors: BTreeSet<String>,
    /// Those among them that are only guessed.
    pub guessed: BTreeSet<String>,
    /// Managers that may be predecessors, and are not adopted unless `--from` names them.
    pub possible_predecessors: BTreeSet<String>,
    /// The manager that `--to` may be a slip for. Nothing is then suggested.
    pub near_miss: Option<String>,
    /// Why no predecessor is adopted whole after all.
    pub narrowed: Option<String>,
    pub leftovers: Vec<LeftBehind>,
    /// Why the suggestion does not make the apply succeed.
    pub not_cured: Option<String>,
    pub unchecked: Vec<String>,
    #[serde(skip)]
    pub has_applied: bool,
    #[serde(skip)]
    pub is_forced: bool,
    /// The applier, if it is a tool that takes one of the old entries by itself.
    #[serde(skip)]
    pub takeover: Option<Takeover>,
    /// `None` if there is nothing to migrate.
    #[serde(skip)]
    pub curable: Option<CurableObject>,
}

/// Who applies the manifests, and how.
#[derive(Clone, Copy)]
pub struct To<'a> {
    /// It may have a wildcard.
    pub manager: &'a str,
    pub tool: ToolChoice,
    pub earlier: Earlier<'a>,
}

/// What the cluster tells of an object, besides the object itself.
#[derive(Clone, Copy, Default)]
pub struct Surroundings<'a> {
    /// An autoscaler targets it.
    pub is_autoscaled: bool,
    pub inherited: &'a [Inherited],
}

/// An object with its cure.
pub struct CurableObject {
    pub(super) kind: KindModel,
    pub(super) object: Object,
    pub(super) cure: Cure,
    /// Sentences that say why each part of the cure is there.
    pub(super) reasons: BTreeSet<String>,
    /// What its apply then removes or overwrites of others' values.
    pub(super) losses: Vec<Change>,
    pub(super) cured: Entries,
}

/// An object and its manifest, as they are before any cure.
struct ManifestApply<'a> {
    trial: Trial<'a>,
    /// In the object as the apply leaves it.
    search: Search<'a>,
    conflicts: &'a [Conflict],
    /// Others' keys of a Secret's `data` that the manifest sends as `stringData`.
    silent_overwrites: &'a [Path],
    schema: &'a Schema,
    manifests: &'a Arc<Manifests>,
    to: To<'a>,
    applier: &'a str,
    entries: &'a Entries,
    sent: &'a FieldSet,
    is_autoscaled: bool,
    /// The object's fields after the apply, and the parts of them that the manifest lacks.
    present: FieldSet,
    leftovers: Vec<Path>,
}

impl Diagnosis {
    /// For a manifest with no live object, whose apply the server refuses.
    pub fn of_refused_creation(apply_manager: String, why: String) -> Self {
        Self { apply_manager, rejected: Some(why), not_cured: Some(MANIFEST_IS_WRONG.into()), ..Self::default() }
    }

    /// A leftover that a running controller may own doesn't count, or such an object could never pass `--exit-code`.
    pub fn has_findings(&self) -> bool {
        let is_stuck = |left: &LeftBehind| left.fate == Fate::Stays && !left.may_be_live && !left.is_guess;
        self.fails()
            || self.curable.is_some()
            || self.near_miss.is_some()
            || !self.disputes.is_empty()
            || !self.possible_predecessors.is_empty()
            || self.leftovers.iter().any(|left| is_stuck(left) || left.fate == Fate::BlocksDeletion)
    }

    pub fn fails(&self) -> bool {
        self.rejected.is_some() || !self.conflicts.is_empty()
    }
}

/// The evidence's object is whole, and has a manifest.
pub fn diagnose(
    kind: &KindModel,
    manifests: &Arc<Manifests>,
    to: To<'_>,
    Surroundings { is_autoscaled, inherited }: Surroundings<'_>,
    evidence: &Evidence,
) -> Result<Diagnosis, Need> {
    let object = &evidence.object().metadata;
    let blank = Diagnosis { apply_manager: to.manager.into(), ..Default::default() };
    let unchecked =
        |why: String| Ok(Diagnosis { apply_manager: to.manager.into(), unchecked: vec![why], ..Default::default() });
    let mut entries = match Entries::parse(&object.managed_fields) {
        Ok(entries) => entries,
        Err(entry) => {
            return unchecked(format!("the apply, since {}", holds::unreadable(&entry).message.trim_end_matches('.')));
        }
    };
    let applier = match applier(to.manager, &entries) {
        Ok(applier) => applier,
        Err(why) => return unchecked(why),
    };
    let is_applier = |manager: &str| manager == applier;
    let live = object.as_live();
    let manifest = manifests.of(kind, object).first().copied();
    let release = manifest.and_then(|manifest| manifest.release.as_ref());
    let releases = manifests.of(kind, object).into_iter().flat_map(|manifest| &manifest.release);
    let releases: BTreeSet<_> = releases.map(|release| format!("{}/{}", release.stored_in, release.name)).collect();
    if releases.len() > 1 {
        return unchecked(format!(
            "the apply, since the releases {} all have it; audit each by itself",
            some_of(releases, 4)
        ));
    }
    let tool = to.tool.applier(release, is_applier);
    match manifest.and_then(|manifest| tool.exception(&manifest.marks, Some(&live.marks))) {
        Some(Exception::Skipped(why)) => return Ok(Diagnosis { skipped: Some(why), ..blank }),
        Some(Exception::Unforeseeable(why)) => return unchecked(format!("the apply, since {why}")),
        None => {}
    }
    let sent = match manifests.request(kind, (object, &live), to.tool, is_applier).map_err(holds::invalid_manifest) {
        Ok(Some(sent)) => sent,
        Ok(None) => return unchecked("the apply, since the server gives us no OpenAPI v3 schema for this kind".into()),
        Err(hold) => {
            let not_cured = Some(MANIFEST_IS_WRONG.into());
            return Ok(Diagnosis { rejected: Some(hold.message.trim_end_matches('.').into()), not_cured, ..blank });
        }
    };
    let api_version = sent.api_version.as_str();
    let Some(trial) = Trial::new(kind, api_version, evidence)? else {
        return unchecked("the apply, since the object can't be read at the manifest's version".into());
    };
    let schema = kind.schema_or_guess(api_version);
    if entries.is_empty() {
        entries.put(Entry::before_first_apply(kind, api_version, trial.live));
    }
    let mut prediction = trial.predict(&entries, &applier, &sent);
    let refusal = prediction.refusal.clone();
    if refusal.is_some() {
        // Look at what the apply would run into next, once the entries at a lost version are relabelled.
        let relabelled = kind.relabel_where(&entries, |entry| kind.has_lost(&entry.api_version));
        prediction = trial.predict(&relabelled, &applier, &sent);
    }
    let probed = trial.run(prediction)?;
    let prediction = &probed.prediction;
    let present = ssa::ownable_fields(kind, api_version, &prediction.object).unwrap_or_default();
    let stored = kind.as_stored(&sent.fields);
    let mut predecessors = predecessors(&entries, (to, &applier), &stored, kind);
    let attribution = attribution(&entries, &applier, |entry| predecessors.entries.contains(&entry), inherited);
    let changes = probed.changes(&sent.fields, &attribution);
    let is_silent = |change: &&Change| change.overwrites && change.is_sent && sent.fields.at(&change.path).is_empty();
    let silent_overwrites: Vec<_> = changes.iter().filter(is_silent).map(|change| change.path.clone()).collect();
    let apply = ManifestApply {
        silent_overwrites: if kind.is_secret() && !tool.forces { &silent_overwrites } else { &[] },
        leftovers: leftovers(schema, &present, &stored, &entries),
        present,
        trial,
        search: Search { trial, base: &prediction.object },
        conflicts: &prediction.conflicts,
        schema,
        manifests,
        to,
        applier: &applier,
        entries: &entries,
        sent: &stored,
        is_autoscaled,
    };
    let known = Diagnosis {
        has_applied: entries.applied_by(&applier, "").is_some(),
        takeover: sent.takeover(&entries),
        is_forced: tool.forces,
        apply_manager: applier.clone(),
        rejected: refusal.or(probed.rejection(&changes)?),
        changes,
        conflicts: prediction.conflicts.clone(),
        ..blank
    };
    // With its record at hand we know what Helm takes by itself, and an apply that works then needs no migration.
    let is_taken = |entry: &&Entry| known.takeover.is_some_and(|takeover| takeover.takes(entry));
    if release.is_some() && tool.tool.has_releases && !known.fails() && predecessors.entries.iter().all(is_taken) {
        predecessors.entries.clear();
    }
    let mut diagnosis = apply.diagnose(known, &probed, &predecessors)?;
    if let Some(manifest) = manifest.filter(|manifest| manifest.api_version != api_version) {
        let version = printable(&manifest.api_version);
        if release.is_some() {
            diagnosis.rejected = Some(format!("the server does not serve {version}; use {api_version}"));
            diagnosis.not_cured = Some(MANIFEST_IS_WRONG.into());
        } else {
            diagnosis.unchecked.push(format!("the manifest as it is, since the server does not serve {version}"));
        }
    }
    if prediction.unmet_precondition.is_some() {
        diagnosis.not_cured = Some(MANIFEST_IS_WRONG.into());
    }
    Ok(diagnosis)
}

fn applier(to: &str, entries: &Entries) -> Result<String, String> {
    let matching = entries.iter().filter(|entry| entry.is_apply() && ManagerPattern(to).matches(&entry.manager));
    let mut names: BTreeSet<_> = matching.map(|entry| entry.manager.clone()).collect();
    match names.pop_first() {
        _ if !ManagerPattern(to).is_wildcard() => Ok(to.into()),
        Some(name) if names.is_empty() => Ok(name),
        first => Err(format!(
            "the apply, since --to must match one applier, and matches {}",
            some_of(first.into_iter().chain(names), 4)
        )),
    }
}

impl ManifestApply<'_> {
    fn diagnose(
        &self,
        mut diagnosis: Diagnosis,
        probed: &Probed<'_>,
        predecessors: &Predecessors<'_>,
    ) -> Result<Diagnosis, Need> {
        if let Some(meant) = predecessors.near_miss {
            return Ok(Diagnosis { near_miss: Some(printable(meant).into_owned()), ..diagnosis });
        }
        let mut found = Vec::new();
        match &probed.probe {
            Probe::Passed(_) => {}
            // It fails before any field is looked at.
            Probe::Rejected(_) if probed.prediction.refusal.is_some() => {}
            Probe::NotMade(why) => diagnosis.unchecked.push(format!("whether the apply is rejected, since {why}")),
            Probe::Rejected(_) => match checked(self.clashes(&predecessors.entries))? {
                Checked::Done(clashes) => found = clashes,
                Checked::Skipped(why) => {
                    diagnosis.unchecked.push(format!("which old field gets the apply rejected, since {why}"))
                }
            },
        }
        let clashes = Vec::from_iter(&found);

        let no_one = Predecessors::default();
        let mut adopted = predecessors;
        let mut search = self.find_cure(predecessors, &clashes)?;
        if search.is_held && !predecessors.entries.is_empty() {
            let narrow = self.find_cure(&no_one, &clashes)?;
            if !narrow.is_held {
                diagnosis.narrowed = search.failure;
                (adopted, search) = (&no_one, narrow);
            }
        }
        let CureSearch { cure, reasons, cured, losses, failure, is_held } = search;

        let result = cured.as_ref().map_or(self.search.base, |(_, object)| object);
        diagnosis.leftovers = self.left_behind(&clashes, result, &mut diagnosis.unchecked)?;
        diagnosis.disputes = self.disputes(&diagnosis.changes, &clashes, &adopted.entries);
        let by_hand = lines_to_take_out(&diagnosis.disputes).filter(|_| diagnosis.fails() && !is_held);
        diagnosis.not_cured = by_hand.or(match cured {
            Some(_) => failure,
            None => {
                diagnosis.fails().then(|| failure.unwrap_or_else(|| "no leftover was found to be the cause".into()))
            }
        });
        let names = |entries: &[&Entry]| entries.iter().filter(|_| cured.is_some()).map(ToString::to_string).collect();
        diagnosis.predecessors = names(&adopted.entries);
        diagnosis.guessed = names(&adopted.guessed);
        diagnosis.possible_predecessors = predecessors.possible.iter().map(|entry| entry.manager.clone()).collect();
        diagnosis.curable = cured.map(|(cured, _)| CurableObject {
            kind: self.trial.kind.clone(),
            object: self.trial.evidence.object().clone(),
            cure,
            reasons,
            losses,
            cured,
        });
        Ok(diagnosis)
    }

    /// The entries with anything at or under the path, but for the applier's own.
    fn owners(&self, path: &Path) -> Vec<&Entry> {
        let owns = |entry: &Entry| !self.trial.kind.with_stored_forms(&entry.fields).at(path).is_empty();
        self.entries.iter().filter(|entry| !entry.is_applied_by(self.applier) && owns(entry)).collect()
    }
}
