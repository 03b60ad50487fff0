//! Single objects, for the command line's reports.

use std::sync::Arc;

use super::{Definition, Migration, Preview, Roster, State, company::Company, ledger::Ledger, state::Details};
use crate::{
    object::{Metadata, ObjectKey},
    rewrite::{Finding, KindModel, NoForecast, Verdict, WireEntry},
};

/// An object that has a matching entry or something to report.
pub struct Row {
    pub api_version: String,
    pub kind: String,
    pub key: ObjectKey,
    pub state: State,
    pub preview: Option<Arc<Preview>>,
    /// As they would be afterwards, where they were asked for.
    pub entries: Vec<WireEntry>,
}

impl Row {
    fn bare(kind: &KindModel, key: ObjectKey, state: State) -> Self {
        let (api_version, kind) = (kind.api_version.clone(), kind.kind.clone());
        Self { api_version, kind, key, state, preview: None, entries: Vec::new() }
    }

    /// Why it is held or failed, or what there is to say about its revert.
    pub fn finding(&self) -> Option<&Finding> {
        self.state.finding().or_else(|| self.preview.as_ref()?.note.as_ref())
    }

    /// What a migration would make of an object in a dump. `None` if it has no matching entry.
    pub fn offline(definition: &Definition, roster: &Roster, kind: &KindModel, object: &Metadata) -> Option<Self> {
        let company = Company { own: definition, previews: true, roster };
        let (state, preview, entries) = match company.judge(kind, object) {
            Verdict::Untouched => return None,
            Verdict::Write(change, transfers) => {
                let preview = Preview {
                    warnings: change.warnings(&transfers, &definition.rules),
                    transfers,
                    gap: Some(NoForecast::NoCluster),
                    together_with: company.assumed_first(kind, object),
                    exposed: change.exposures(),
                    ..Default::default()
                };
                (State::Previewed, Some(Arc::new(preview)), change.after.to_wire())
            }
            verdict => (State::from(&verdict), None, object.managed_fields.clone()),
        };
        Some(Self { preview, entries, ..Self::bare(kind, object.key(), state) })
    }
}

impl Migration {
    /// Every object that is not simply done, by kind and name.
    pub fn rows(&self) -> Vec<Row> {
        let ledger = self.ledger.lock();
        let mut rows: Vec<_> = self.unreadable_records(&ledger).collect();
        for scope in ledger.scopes.values() {
            rows.extend(scope.objects.iter().map(|(key, tracked)| Row {
                preview: tracked.last.preview().cloned(),
                entries: match tracked.last.details.as_deref() {
                    Some(Details::Previewed { entries, .. }) => entries.to_vec(),
                    _ => Vec::new(),
                },
                ..Row::bare(&scope.kind.resource.model, key.clone(), tracked.last.state.clone())
            }));
        }
        rows.sort_by(|a, b| (&a.kind, &a.key).cmp(&(&b.kind, &b.key)));
        rows
    }

    /// They fail a revert, which needs them, and are only worth a note otherwise.
    pub(super) fn unreadable_records(&self, ledger: &Ledger) -> impl Iterator<Item = Row> {
        let kind = KindModel::by_name("", "ConfigMap", "v1");
        let state = if self.reverts() { State::Failed } else { State::Noted };
        ledger.unreadable_records.iter().map(move |(name, finding)| {
            Row::bare(&kind, ObjectKey::new(self.engine.store.namespace(), name), state(finding.clone().into()))
        })
    }
}
