//! What is shown in place of a write.

use std::{collections::BTreeSet, sync::Arc};

use serde::Serialize;

use super::{Decision, Outcome, Recheck, State};
use crate::{
    api::Notice,
    common::check::Check,
    migration::{
        follow::Awaited,
        forecast::{Effect, EffectKind, Exposure, Warning},
        ownership::{Rules, Transfer},
    },
    object::Metadata,
    probe::{Change, Doubt, Evaluation, Gate, NoForecast},
    ssa::{Conflict, Path, WireEntry},
};

/// What a write would do.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Preview {
    pub transfers: Vec<Transfer>,
    /// `None` is no forecast, which is not the same as nothing at risk.
    pub effects: Option<Vec<Effect>>,
    /// The verdict on the next apply, of which `effects` is the part that comes from the write.
    pub evaluation: Evaluation,
    /// For a judgement of an apply that succeeds. It knows today's manifest, and so has the last word before the journal.
    pub awaited: Option<Awaited>,
    /// Inherited fields that stay for as long as another manager owns them too.
    pub spared: Vec<Path>,
    /// Other migrations that it assumes to go ahead as well.
    pub together_with: BTreeSet<String>,
    pub exposed: Vec<Exposure>,
    /// `None` unless the forecast is from a manifest.
    pub unmigrated: Option<Unmigrated>,
    /// The next apply removes a value that no backup has.
    pub lacks_backup: bool,
    pub warnings: Vec<Warning>,
    /// What a revert could not give back, or what a judgement has found.
    pub note: Option<Notice>,
}

/// The same apply on the object as it is, which shows what the migration cures. As JSON it is a public format.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Unmigrated {
    pub rejected: Option<String>,
    pub conflicts: Vec<Conflict>,
    /// It removes what the migration hands over all the same, since the tool takes that by itself.
    #[serde(skip)]
    pub removes_too: bool,
}

/// A decision that is not carried out.
pub struct Previewed {
    pub outcome: Outcome,
    pub recheck: Recheck,
    /// As they would be afterwards.
    pub entries: Vec<WireEntry>,
}

/// How much of each object is remembered for a report.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Detail {
    /// What a status shows: the paths that would go, and no values.
    Status,
    /// What a table shows: also the transfers, the harmless effects and short values.
    Table,
    /// What `-o json` shows: also the entries.
    Entries,
}

impl Preview {
    pub fn has_manifest(&self) -> bool {
        self.unmigrated.is_some()
    }

    /// Why the server would refuse the next apply.
    pub fn rejected(&self) -> Option<&str> {
        self.evaluation.rejected.as_deref()
    }

    /// Why some or all of `effects` is missing.
    pub fn gap(&self) -> Option<&NoForecast> {
        self.evaluation
            .doubts
            .iter()
            .find_map(|doubt| if let Doubt::NoForecast(why) = doubt { Some(why) } else { None })
    }

    /// Whether the manifest can be applied without force after the migration. `None` if there is no manifest.
    pub fn manifest_check(&self) -> Option<Check> {
        self.has_manifest().then(|| self.evaluation.succeeds())
    }

    /// Like `Evaluation::check`, but a removal or an overwrite that the rules approve fails no gate.
    pub fn check(&self, gate: Gate, rules: &Rules) -> Check {
        match gate {
            Gate::Removal => self.evaluation.check_found(gate, self.unapproved_removals(rules).next().is_some()),
            Gate::Overwrite => self.evaluation.check_found(gate, self.unapproved_overwrites(rules).next().is_some()),
            _ => self.evaluation.check(gate),
        }
    }

    /// The changes that remove or overwrite.
    pub fn losses(&self) -> impl Iterator<Item = &Change> {
        self.evaluation.changes.iter().filter(|change| change.is_loss())
    }

    /// The removals that `effects` lacks and that need approval, such as those inside an atomic value.
    pub fn further_removals(&self) -> impl Iterator<Item = &Change> {
        further_removals(&self.evaluation.changes, self.effects.as_deref().unwrap_or_default())
    }

    /// All that a status names: what goes, and what is overwritten.
    pub fn further_effects(&self) -> Vec<Effect> {
        let removals = self.further_removals().flat_map(Effect::of);
        let mut effects: Vec<_> = removals.filter(|effect| effect.effect != EffectKind::Overwritten).collect();
        let overwrites = self.losses().filter(|change| change.overwrites);
        effects.extend(overwrites.map(|change| Effect::new(EffectKind::Overwritten, change.path.clone())));
        effects
    }

    /// What the next apply removes or may remove, and `allowRemovals` does not name.
    pub fn unapproved_removals<'a>(&'a self, rules: &'a Rules) -> impl Iterator<Item = &'a Path> {
        let real = self.effects.iter().flatten().filter(|effect| !effect.is_harmless() && !effect.is_approved(rules));
        let exposed = self.exposed.iter().map(|exposure| &exposure.path);
        let others = exposed.chain(self.further_removals().map(|change| &change.path));
        real.map(|effect| &effect.path).chain(others.filter(|path| !rules.approves(path)))
    }

    /// What the next apply overwrites, and `allowOverwrites` does not name.
    pub fn unapproved_overwrites<'a>(&'a self, rules: &'a Rules) -> impl Iterator<Item = &'a Path> {
        let overwrites = self.losses().filter(|change| change.overwrites);
        overwrites.map(|change| &change.path).filter(|path| !rules.approves_overwrite(path))
    }
}

pub(super) fn further_removals<'a>(changes: &'a [Change], effects: &'a [Effect]) -> impl Iterator<Item = &'a Change> {
    let removals = changes.iter().filter(|change| change.removes && !change.is_appliers_own);
    removals.filter(|change| !effects.iter().any(|effect| effect.tells_of(change)))
}

impl Previewed {
    pub(super) fn new(decision: Decision, preview: Option<Preview>, object: &Metadata) -> Option<Self> {
        let (state, recheck, entries) = match decision {
            Decision::Skip => return None,
            Decision::Judged(outcome, recheck) => {
                return Some(Self { outcome, recheck, entries: object.managed_fields.clone() });
            }
            Decision::AlreadyDone(note) => (State::Noted(note?.into()), Recheck::Never, object.managed_fields.clone()),
            Decision::Leave(state, recheck) => (state, recheck, object.managed_fields.clone()),
            Decision::Write(entries, recheck) => (State::Previewed, recheck, entries),
        };
        Some(Self { outcome: Outcome { state, preview: preview.map(Arc::new) }, recheck, entries })
    }
}

impl Detail {
    pub(super) fn trim(self, mut preview: Preview) -> Preview {
        if self == Self::Status {
            let harmful =
                |all: Vec<Effect>| all.iter().filter(|one| !one.is_harmless()).map(Effect::without_values).collect();
            preview.effects = preview.effects.map(harmful);
            preview.evaluation.changes = preview.losses().map(Change::without_values).collect();
            preview.transfers = Vec::new();
        }
        // Only a loss is shown with its values, and without them alike objects can share one preview.
        for change in preview.evaluation.changes.iter_mut().filter(|change| !change.is_loss()) {
            *change = change.without_values();
        }
        for dispute in &mut preview.evaluation.disputes {
            dispute.values.clear();
        }
        preview
    }

    pub fn entries(self, entries: &[WireEntry]) -> Option<Arc<Vec<WireEntry>>> {
        (self == Self::Entries).then(|| entries.to_vec().into())
    }
}
