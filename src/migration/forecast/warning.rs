//! What a plan says beside its forecast: ways to lose a value that are no hold, and checks that could not run.

use serde::Serialize;

use crate::{
    common::text::{printable, some_of},
    migration::ownership::{Rewrite, Rules, Transfer, TransferAction},
    probe::Doubt,
    ssa::{FieldSet, Path},
    tools::{Takeover, is_system_name},
};

const PATHS_IN_A_MESSAGE: usize = 3;

/// As JSON it is a public format.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Warning {
    #[serde(rename = "type")]
    pub kind: WarningKind,
    pub message: String,
    pub paths: Vec<Path>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub enum WarningKind {
    #[serde(rename = "TakesMoreThanItApplies")]
    RemovesMoreThanItApplies,
    Overwritable,
    /// The target takes what `keep` leaves behind.
    KeepIgnored,
    /// The target takes what a revert gives back.
    RevertIgnored,
    Unchecked,
    UnservedVersion,
}

impl Warning {
    pub fn removes_more_than_it_applies() -> Self {
        let message =
            "more would go than the target applies. If it manages only a part of the object, use action Release.";
        Self { kind: WarningKind::RemovesMoreThanItApplies, message: message.into(), paths: Vec::new() }
    }

    pub fn of_doubt(doubt: &Doubt) -> Self {
        let paths = if let Doubt::OtherVersion { paths, .. } = doubt { paths.clone() } else { Vec::new() };
        Self { kind: WarningKind::Unchecked, message: format!("not checked: {doubt}."), paths }
    }

    pub fn other_version(inherited_at: &str, paths: Vec<Path>) -> Self {
        let message = format!(
            "not checked: whether the manifest sends {} in another form. The old entry has that at {inherited_at}, and \
             the manifest is at another version, so it counts as removed.",
            some_of(&paths, PATHS_IN_A_MESSAGE)
        );
        Self { kind: WarningKind::Unchecked, message, paths }
    }

    pub fn unserved_manifest(api_version: &str, served: &str) -> Self {
        let message = format!(
            "the manifest is at {api_version}, which the server does not serve, so it can't be applied as it is. This forecast \
             assumes that it moves to {served} with no other change."
        );
        Self { kind: WarningKind::UnservedVersion, message, paths: Vec::new() }
    }
}

impl Rewrite {
    /// The warnings that follow from the entries alone.
    pub fn warnings(&self, transfers: &[Transfer], rules: &Rules) -> Vec<Warning> {
        self.overwritable(transfers).into_iter().chain(self.takeover(rules)).collect()
    }

    /// Warns of fields that are left with no owner. An apply can then change them with no conflict.
    fn overwritable(&self, transfers: &[Transfer]) -> Option<Warning> {
        let dropped = transfers
            .iter()
            .filter(|transfer| matches!(transfer.action, TransferAction::Drop | TransferAction::Release));
        let unowned = dropped
            .flat_map(|transfer| &transfer.paths)
            .filter(|path| !self.after.iter().any(|entry| entry.fields.at(path).is_member()));
        let paths = Some(unowned.cloned().collect::<FieldSet>().leaves()).filter(|paths| !paths.is_empty())?;
        let message = format!(
            "the next apply can now overwrite {} with its manifest's value, with no conflict. Check the manifest first.",
            some_of(&paths, PATHS_IN_A_MESSAGE)
        );
        Some(Warning { kind: WarningKind::Overwritable, message, paths })
    }

    fn takeover(&self, rules: &Rules) -> Option<Warning> {
        if let Some((tool, remnant)) = rules.taken_over(&self.after, Takeover::possible) {
            let paths = remnant.fields.leaves();
            let message = format!(
                "{tool}. Neither spec.keep nor a revert protects {} from that: put what must stay into the manifest.",
                some_of(&paths, PATHS_IN_A_MESSAGE)
            );
            return Some(Warning { kind: WarningKind::KeepIgnored, message, paths });
        }
        let (tool, _) = rules.taken_over(&self.before, Takeover::known)?;
        let message = if tool.0.goes_by_last_applied {
            format!("{tool}, so a revert won't protect its fields, nor would spec.keep with that annotation in it.")
        } else {
            format!("{tool}, so neither spec.keep nor a revert would protect those fields.")
        };
        Some(Warning { kind: WarningKind::RevertIgnored, message, paths: Vec::new() })
    }
}

/// A struct or map that a manager owns as empty, and whose content is left with no owner. That is mostly a default,
/// such as a container's `resources`, and the manager's next apply, which doesn't send it, then takes all of it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Exposure {
    pub path: Path,
    pub manager: String,
}

impl Rewrite {
    pub fn exposures(&self) -> Vec<Exposure> {
        let before = self.before.all_fields();
        let after = self.after.all_fields();
        if before.is_subset(&after) {
            return Vec::new();
        }
        let has_content = |set: &FieldSet, path: &Path| set.at(path).children().next().is_some();
        let owners = self.after.iter().filter(|entry| !is_system_name(&entry.manager));
        let exposed = owners.flat_map(|owner| {
            let paths = owner
                .fields
                .leaves()
                .into_iter()
                .filter(|path| has_content(&before, path) && !has_content(&after, path));
            paths.map(|path| Exposure { path, manager: printable(&owner.manager).into_owned() })
        });
        exposed.collect()
    }
}
