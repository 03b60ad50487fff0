//! The forecast for several migrations together. Each can look harmless alone: the first hands over a field that the
//! second's manager still owns, and the second finds that the target owns it already.

use std::collections::BTreeSet;

use super::{Forecast, SentManifest};
use crate::{
    migration::ownership::{Rewrite, Sequence, Transfer, TransferAction},
    ssa::{Entries, FieldSet, KindModel},
};

pub struct Joint {
    /// Everything that a target's apply removes, if any of that comes from our transfers.
    pub whole: Forecast,
    /// Only what comes from our transfers.
    pub ours: Forecast,
    pub others: BTreeSet<String>,
}

impl Joint {
    /// `transfers` are those of the migration `own`, and `then` what follows them.
    pub fn new(
        before: &Entries,
        own: &str,
        transfers: &[Transfer],
        then: &Sequence<'_>,
        kind: &KindModel,
        sent_manifest: Option<&SentManifest>,
    ) -> Option<Self> {
        let later = then.transfers.iter().filter(|(name, _)| *name == own).map(|(_, transfer)| transfer);
        let share = handed_over(transfers.iter().chain(later));
        let rewrite = Rewrite { before: before.clone(), after: Entries::parse(&then.entries).ok()? };
        let mut whole = Forecast::new(&rewrite, kind, sent_manifest);
        whole.applies.retain(|apply| apply.roots.iter().any(|root| !share.at(root).is_empty()));
        Some(Self { ours: whole.clone().only(&share), whole, others: then.others(own) })
    }
}

pub fn handed_over<'a>(transfers: impl IntoIterator<Item = &'a Transfer>) -> FieldSet {
    let transfers = transfers.into_iter().filter(|transfer| transfer.action != TransferAction::Relabel);
    transfers.flat_map(|transfer| transfer.paths.iter().cloned()).collect()
}

impl Forecast {
    /// Keeps in `roots` only the paths that contain any of these fields. The others move to `besides`.
    pub fn only(mut self, fields: &FieldSet) -> Self {
        for apply in &mut self.applies {
            apply.besides.extend(apply.roots.extract_if(.., |root| fields.at(root).is_empty()));
        }
        self
    }

    /// Adds the other forecast's applies. Returns whether they remove a path that this one did not.
    pub fn include(&mut self, other: Forecast) -> bool {
        let known: FieldSet = self.roots().cloned().collect();
        let adds = other.roots().any(|root| !known.at(root).is_member());
        self.applies.extend(other.applies);
        adds
    }
}
