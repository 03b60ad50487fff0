//! What stays in an object though its manifest lacks it, without the server's defaults and controllers' fields.

use super::Leftover;
use crate::{
    audit::leftovers::leftovers,
    common::text::printable,
    probe::{Nature, Need, Probed, Search, Trial, checked, comes_back, guessed_nature, looks_defaulted},
    ssa::{self, Entries, Entry, LAST_APPLIED, Path},
    tools::{Request, Role},
};

pub(super) fn leftovers_of(probed: &Probed<'_>, request: &Request, entries: &Entries) -> Result<Vec<Leftover>, Need> {
    let trial @ Trial { kind, api_version, .. } = probed.trial;
    let base = &probed.prediction.object;
    let present = ssa::ownable_fields(kind, api_version, base).unwrap_or_default();
    let owners = |path: &Path| -> Vec<&Entry> {
        entries.iter().filter(|entry| !kind.with_stored_forms(&entry.fields).at(path).is_empty()).collect()
    };
    let in_metadata = |name| Path::of_fields(&["metadata", name]);
    let bookkeeping = [in_metadata("finalizers"), in_metadata("ownerReferences"), LAST_APPLIED.clone()];
    let is_worth_asking = |path: &Path| {
        let owners = owners(path);
        let is_bookkeeping = bookkeeping.iter().any(|part| path.starts_with(part));
        let is_controllers = owners.iter().any(|owner| Role::of(owner) == Role::Controller);
        let is_default = owners.is_empty() && (looks_defaulted(kind, path) || comes_back(kind, path, base));
        !(is_bookkeeping || is_controllers || is_default)
    };
    let mut paths = leftovers(kind.schema_or_guess(api_version), &present, &kind.as_stored(&request.fields), entries);
    paths.retain(is_worth_asking);
    if paths.is_empty() {
        return Ok(Vec::new());
    }

    // Nearly all that has no owner is a default.
    let guess = |path: &Path| if owners(path).is_empty() { Nature::Default } else { guessed_nature(kind, path) };
    // A rejected object tells nothing of defaults, but they are the same in the live one.
    let base = if probed.probe.passed().is_some() { base } else { trial.live };
    let natures = checked(Search { trial, base }.natures(&[], &Vec::from_iter(&paths)))?;
    let natures = natures.or_else(|_| paths.iter().map(guess).collect());

    let mut found = Vec::new();
    for (path, nature) in paths.into_iter().zip(natures) {
        let owners = owners(&path);
        if nature == Nature::Removable || (nature == Nature::Required && !owners.is_empty()) {
            let owners = owners.iter().map(|entry| printable(&entry.manager).into_owned()).collect();
            found.push(Leftover { path, owners });
        }
    }
    Ok(found)
}
