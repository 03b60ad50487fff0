//! What the apply of one manifest runs into, who is in its way, and the least that cures that.
//!
//! ```text
//! the apply, worked out ─► conflicts ──────────────────┐
//!           └─ dry run ──► rejected ─ trial ─► clashes ┼─► cure ─ planned as a migration ─► what is left behind
//! entries + manifest ────► predecessors ───────────────┘
//! ```

mod clashes;
mod left_behind;
mod predecessors;
mod search;
#[cfg(test)]
mod tests;

use std::{collections::BTreeSet, sync::Arc};

use serde::Serialize;

use self::{predecessors::predecessors, search::CureSearch};
use super::{cure::Cure, leftovers::leftovers};
use crate::{
    api::ManagerPattern,
    common::text::{printable, some_of},
    migration::ownership::holds,
    object::Object,
    probe::{Attribution, Change, Checked, Evidence, Manifests, Need, Probe, Probed, Search, Trial, checked},
    ssa::{self, Conflict, Entries, Entry, FieldSet, KindModel, Path, Schema},
    tools::{Exception, Takeover, ToolChoice},
};

pub use self::left_behind::{Fate, LeftBehind};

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
    pub predecessors: BTreeSet<String>,
    pub leftovers: Vec<LeftBehind>,
    /// Why the suggestion does not make the apply succeed.
    pub not_cured: Option<String>,
    pub unchecked: Vec<String>,
    #[serde(skip)]
    pub has_applied: bool,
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
}

/// An object with its cure.
pub struct CurableObject {
    pub(super) kind: KindModel,
    pub(super) object: Object,
    pub(super) cure: Cure,
    /// Sentences that say why each part of the cure is there.
    pub(super) reasons: BTreeSet<String>,
    /// What its apply then removes.
    pub(super) going: Vec<Path>,
    pub(super) cured: Entries,
}

/// An object and its manifest, as they are before any cure.
struct ManifestApply<'a> {
    trial: Trial<'a>,
    /// In the object as the apply leaves it.
    search: Search<'a>,
    conflicts: &'a [Conflict],
    schema: &'a Schema,
    manifests: &'a Arc<Manifests>,
    to: To<'a>,
    applier: &'a str,
    entries: &'a Entries,
    /// The object's fields after the apply, and the parts of them that the manifest lacks.
    present: FieldSet,
    leftovers: Vec<Path>,
}

impl Diagnosis {
    /// A leftover that a running controller may own doesn't count, or such an object could never pass `--exit-code`.
    pub fn has_findings(&self) -> bool {
        let is_stuck = |left: &LeftBehind| left.fate == Fate::Stays && !left.may_be_live && !left.is_guess;
        self.fails() || self.curable.is_some() || self.leftovers.iter().any(is_stuck)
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
    match manifest.and_then(|manifest| to.tool.applier(is_applier).exception(&manifest.marks, Some(&live.marks))) {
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
    let apply = ManifestApply {
        leftovers: leftovers(schema, &present, &kind.as_stored(&sent.fields), &entries),
        present,
        trial,
        search: Search { trial, base: &prediction.object },
        conflicts: &prediction.conflicts,
        schema,
        manifests,
        to,
        applier: &applier,
        entries: &entries,
    };
    let predecessors = predecessors(&entries, &applier, &kind.as_stored(&sent.fields), kind);
    let attribution = Attribution::new(&entries, &applier, |entry| predecessors.contains(&entry));
    let known = Diagnosis {
        has_applied: entries.applied_by(&applier, "").is_some(),
        takeover: sent.takeover(&entries),
        changes: probed.changes(&sent.fields, &attribution),
        apply_manager: applier.clone(),
        rejected: refusal.or(probed.acceptance().failure().map(String::from)),
        conflicts: prediction.conflicts.clone(),
        ..blank
    };
    let mut diagnosis = apply.diagnose(known, &probed, &predecessors)?;
    if let Some(manifest) = manifest.filter(|manifest| manifest.api_version != api_version) {
        let version = printable(&manifest.api_version);
        diagnosis.unchecked.push(format!("the manifest as it is, since the server does not serve {version}"));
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
        predecessors: &[&Entry],
    ) -> Result<Diagnosis, Need> {
        let kind = self.trial.kind;
        let evidence = self.trial.evidence;
        let mut found = Vec::new();
        match &probed.probe {
            Probe::Passed(_) => {}
            // It fails before any field is looked at.
            Probe::Rejected(_) if probed.prediction.refusal.is_some() => {}
            Probe::NotMade(why) => diagnosis.unchecked.push(format!("whether the apply is rejected, since {why}")),
            Probe::Rejected(_) => match checked(self.clashes(predecessors))? {
                Checked::Done(clashes) => found = clashes,
                Checked::Skipped(why) => {
                    diagnosis.unchecked.push(format!("which old field gets the apply rejected, since {why}"))
                }
            },
        }

        let clashes = Vec::from_iter(&found);
        let CureSearch { cure, reasons, cured, failure } = self.find_cure(predecessors, &clashes)?;
        let result = cured.as_ref().map_or(self.search.base, |(_, object)| object);
        diagnosis.leftovers = self.left_behind(&clashes, result, &mut diagnosis.unchecked)?;
        diagnosis.not_cured = match cured {
            Some(_) => failure,
            None => {
                diagnosis.fails().then(|| failure.unwrap_or_else(|| "no leftover was found to be the cause".into()))
            }
        };
        diagnosis.predecessors.extend(predecessors.iter().filter(|_| cured.is_some()).map(ToString::to_string));
        let taken_over = diagnosis.changes.iter().filter(|change| change.removes && !change.is_appliers_own);
        diagnosis.curable = cured.map(|(cured, _)| CurableObject {
            kind: kind.clone(),
            object: evidence.object().clone(),
            cure,
            reasons,
            going: diagnosis
                .leftovers
                .iter()
                .filter(|left| left.fate.is_removed())
                .map(|left| left.path.clone())
                .chain(taken_over.map(|change| change.path.clone()))
                .collect(),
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
