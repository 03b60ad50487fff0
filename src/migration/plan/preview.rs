//! What is shown in place of a write.

use std::{collections::BTreeSet, sync::Arc};

use serde::Serialize;

use super::{Decision, Outcome, Recheck, State};
use crate::{
    api::Notice,
    common::check::Check,
    migration::{
        forecast::{Effect, Exposure, NoForecast, Warning},
        ownership::{Rules, Transfer},
    },
    object::Metadata,
    ssa::{Conflict, Path, WireEntry},
};

/// What a write would do.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Preview {
    pub transfers: Vec<Transfer>,
    /// `None` is no forecast, which is not the same as nothing at risk.
    pub effects: Option<Vec<Effect>>,
    pub gap: Option<NoForecast>,
    /// Inherited fields that stay for as long as another manager owns them too.
    pub spared: Vec<Path>,
    /// Other migrations that it assumes to go ahead as well.
    pub together_with: BTreeSet<String>,
    pub exposed: Vec<Exposure>,
    /// Whether the server accepts the next apply.
    pub rejection: Check,
    /// Whether that apply works without force, and on what it conflicts.
    pub conflict: Check,
    pub conflicts: Vec<Conflict>,
    /// `None` unless the forecast is from a manifest.
    pub unmigrated: Option<Unmigrated>,
    /// Whether that apply leaves running pods alone.
    pub rollout: Check,
    /// A right, a webhook or a policy had a say in this, and no event tells when that changes.
    pub may_change_unseen: bool,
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
    /// Why the server would refuse the next apply.
    pub fn rejected(&self) -> Option<&str> {
        self.rejection.failure()
    }

    /// Whether the manifest can be applied without force after the migration. `None` if there is no manifest.
    pub fn manifest_check(&self) -> Option<Check> {
        self.unmigrated.as_ref().map(|_| self.conflict.clone().and(self.rejection.clone()))
    }

    /// What the next apply removes or may remove, and `allowRemovals` does not name.
    pub fn unapproved<'a>(&'a self, rules: &'a Rules) -> impl Iterator<Item = &'a Path> {
        let real = self.effects.iter().flatten().filter(|effect| !effect.is_harmless() && !effect.is_approved(rules));
        let exposed = self.exposed.iter().map(|exposure| &exposure.path).filter(|path| !rules.approves(path));
        real.map(|effect| &effect.path).chain(exposed)
    }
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
            preview.transfers = Vec::new();
        }
        preview
    }

    pub fn entries(self, entries: &[WireEntry]) -> Option<Arc<Vec<WireEntry>>> {
        (self == Self::Entries).then(|| entries.to_vec().into())
    }
}
