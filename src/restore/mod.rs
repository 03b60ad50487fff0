//! Works out how to put back what an apply has taken from one object. Pure: the server is asked by the caller.
//!
//! ```text
//! backups + the object now ─► losses ─ put back ─► dry run ─ less what the server refuses ─► Restoration
//! ```

mod losses;
mod put_back;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;
use strum::Display;

use self::{losses::Losses, put_back::put_back};
use crate::{
    audit::{Stop, Trial, settled, smallest},
    backup::Backup,
    fieldset::{FieldSet, Path, Pattern},
    ownership::Entries,
    plan::{Evidence, Need},
    schema::{KindModel, Schema},
};

/// As JSON it is a public format.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Restoration {
    pub restored: Vec<Path>,
    pub not_restored: Vec<NotRestored>,
    pub rolls_out: bool,
    /// Why it could not be tried as a dry run first.
    pub unchecked: Option<String>,
    /// The apiVersion and the values to write, if there is anything to restore.
    #[serde(skip)]
    pub write: Option<(String, Value)>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct NotRestored {
    pub path: Path,
    pub reason: NotRestoredReason,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Display, Serialize)]
pub enum NotRestoredReason {
    Deleted,
    Recreated,
    SetSince,
    NotBackedUp,
    Refused,
    Skipped,
    Failed,
}

impl Restoration {
    /// For an object of which nothing can be looked at. It names what the forecast had, or else all that is saved.
    pub fn impossible(backups: &[Backup], wanted: &[Pattern], reason: NotRestoredReason, message: &str) -> Self {
        let at_stake = |backup: &'_ Backup| {
            if backup.forecast.is_empty() { backup.parts.clone() } else { backup.forecast.clone() }
        };
        let mut paths = backups.iter().map(at_stake).collect::<Vec<_>>().iter().sum::<FieldSet>().roots();
        paths.retain(|path| is_wanted(wanted, path));
        Self {
            not_restored: paths.into_iter().map(|path| NotRestored { path, reason, message: message.into() }).collect(),
            ..Self::default()
        }
    }

    /// Adds those of the paths that an apply has `taken` which no backup has.
    pub fn note_unsaved(&mut self, taken: BTreeSet<Path>, backups: &[Backup], wanted: &[Pattern]) {
        let told: FieldSet = self.not_restored.iter().map(|missed| missed.path.clone()).collect();
        let known = backups.iter().map(|backup| &backup.parts).chain([&told]).sum::<FieldSet>();
        let unsaved = taken.into_iter().filter(|path| !known.covers(path) && known.at(path).is_empty());
        let unsaved = unsaved.filter(|path| !path.is_status() && is_wanted(wanted, path));
        let message =
            "no readable backup has it; if the target had applied it itself, look for it in the earlier manifest";
        self.not_restored.extend(unsaved.map(|path| NotRestored {
            path,
            reason: NotRestoredReason::NotBackedUp,
            message: message.into(),
        }));
    }

    /// Gives up on what was to be restored.
    pub fn abandon(&mut self, reason: NotRestoredReason, message: &str) {
        self.not_restored.extend(self.restored.drain(..).map(|path| NotRestored {
            path,
            reason,
            message: message.into(),
        }));
        (self.write, self.rolls_out) = (None, false);
    }
}

fn is_wanted(wanted: &[Pattern], path: &Path) -> bool {
    wanted.is_empty() || wanted.iter().any(|pattern| pattern.overlaps(path))
}

/// `backups` are of the evidence's object, newest first. With no `wanted` paths, all are.
pub fn plan(
    kind: &KindModel,
    backups: &[Backup],
    wanted: &[Pattern],
    evidence: &Evidence,
) -> Result<Restoration, Need> {
    let object = evidence.object();
    let impossible = |message| Ok(Restoration::impossible(backups, wanted, NotRestoredReason::Failed, message));
    let Ok(entries) = Entries::parse(&object.metadata.managed_fields) else {
        return impossible("its entries can't be read, so we can't tell what was set since");
    };
    let api_version = backups
        .first()
        .map_or(kind.api_version.as_str(), |newest| kind.version_with(&newest.parts, &newest.api_version));
    let Some(live) = evidence.values(kind, api_version)?.filter(|_| !object.is_too_deep()) else {
        return impossible("it is nested too deeply to be written back unharmed");
    };
    let guess = Schema::guess();
    let trial = Trial { kind, evidence, api_version, live, base: live };
    let mut losses = Losses::find(kind, kind.schema(api_version).unwrap_or(&guess), backups, (live, &entries), wanted);
    losses.spare_set_values(&trial, &entries)?;
    let restored_but = |refused: &[&Path]| {
        let mut object = live.clone();
        losses
            .found
            .iter()
            .rev()
            .filter(|loss| !refused.contains(&&loss.path))
            .for_each(|loss| put_back(&mut object, loss, &entries));
        object
    };
    let all: Vec<_> = losses.found.iter().map(|loss| &loss.path).collect();
    let mut restoration = Restoration { not_restored: losses.not_restored.clone(), ..Default::default() };
    // The server may also accept a value and not keep it, as when its field has left the schema.
    let refusal = |refused: &[&Path]| -> Result<Option<String>, Stop> {
        Ok(match trial.probe(&restored_but(refused))? {
            Err(why) => Some(format!("the server refuses it: {why}")),
            Ok(stored) => {
                let mut tried = losses.found.iter().filter(|loss| !refused.contains(&&loss.path));
                tried.any(|loss| !loss.is_back_in(stored, live)).then(|| "the server does not keep it".into())
            }
        })
    };
    let refused = match settled(refusal(&[]))? {
        Ok(None) => Vec::new(),
        Err(why) => {
            restoration.unchecked = Some(why);
            Vec::new()
        }
        Ok(Some(why)) => {
            // If the search can't finish, nothing is known to pass.
            let refused =
                settled(smallest(&[], &all, &|refused| Ok(refusal(refused)?.is_none())))?.unwrap_or(all.clone());
            for path in &refused {
                let others: Vec<_> = refused.iter().copied().filter(|other| other != path).collect();
                let message = settled(refusal(&others))?.ok().flatten().unwrap_or_else(|| why.clone());
                restoration.not_restored.push(NotRestored {
                    path: (*path).clone(),
                    reason: NotRestoredReason::Refused,
                    message,
                });
            }
            refused
        }
    };
    restoration.restored = all.into_iter().filter(|path| !refused.contains(path)).cloned().collect();
    restoration.restored.sort();
    if !restoration.restored.is_empty() {
        let values = restored_but(&refused);
        let stored = settled(trial.probe(&values))?.ok().and_then(Result::ok).unwrap_or(&values);
        restoration.rolls_out =
            kind.pod_template().is_some_and(|template| template.value_in(live) != template.value_in(stored));
        restoration.write = Some((api_version.into(), values));
    }
    Ok(restoration)
}
