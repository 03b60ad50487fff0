//! What is shown in place of a write.

use std::{collections::BTreeSet, sync::Arc};

use serde::Serialize;

use super::{Decision, Outcome, Recheck, State};
use crate::{
    apply::Conflict,
    fieldset::Path,
    forecast::{Effect, Exposure, NoForecast, Warning, WarningKind},
    object::Metadata,
    ownership::{Finding, Rules, Transfer, WireEntry},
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
    /// Why the server would refuse the next apply.
    pub rejected: Option<String>,
    /// What that apply would conflict on, without force.
    pub conflicts: Vec<Conflict>,
    /// `None` unless the forecast is from a manifest.
    pub unmigrated: Option<Unmigrated>,
    pub starts_rollout: bool,
    /// The next apply takes a value that no backup has.
    pub lacks_backup: bool,
    pub warnings: Vec<Warning>,
    /// What a revert could not give back.
    pub note: Option<Finding>,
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
    pub fn removes_fields(&self) -> bool {
        self.effects.iter().flatten().any(|effect| !effect.is_harmless())
    }

    /// Whether the manifest can be applied without force after the migration, and not before.
    pub fn cures_an_apply(&self) -> bool {
        let fails = |unmigrated: &Unmigrated| unmigrated.rejected.is_some() || !unmigrated.conflicts.is_empty();
        self.unmigrated.as_ref().is_some_and(fails) && !self.manifest_fails()
    }

    /// Whether the manifest is rejected after the migration, and not before.
    pub fn breaks_an_apply(&self) -> bool {
        self.rejected.is_some() && self.unmigrated.as_ref().is_some_and(|unmigrated| unmigrated.rejected.is_none())
    }

    /// Whether the manifest would be rejected or conflict after the migration.
    pub fn manifest_fails(&self) -> bool {
        self.unmigrated.is_some() && (self.rejected.is_some() || !self.conflicts.is_empty())
    }

    /// What the next apply takes or may take, and `allowRemovals` does not name.
    pub fn unapproved<'a>(&'a self, rules: &'a Rules) -> impl Iterator<Item = &'a Path> {
        let real = self.effects.iter().flatten().filter(|effect| !effect.is_harmless() && !effect.is_approved(rules));
        let exposed = self.exposed.iter().map(|exposure| &exposure.path).filter(|path| !rules.approves(path));
        real.map(|effect| &effect.path).chain(exposed)
    }

    /// Whether its probe could not be made, so that only conflicts are known.
    pub fn is_unprobed(&self) -> bool {
        self.warnings.iter().any(|warning| warning.kind == WarningKind::Unchecked && warning.paths.is_empty())
    }

    pub fn warns_of(&self, kind: WarningKind) -> bool {
        self.warnings.iter().any(|warning| warning.kind == kind)
    }
}

impl Previewed {
    pub(super) fn new(decision: Decision, preview: Option<Preview>, object: &Metadata) -> Option<Self> {
        let (state, recheck, entries) = match decision {
            Decision::Skip => return None,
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
