//! Looks at objects again as other migrations come, change and go.

use std::sync::Arc;

use super::{Definition, Migration, State, company::Company, definition::Edition, ledger::Work};

impl Migration {
    pub(super) fn in_company<T>(&self, look: impl FnOnce(Company<'_>) -> T) -> T {
        look(Company { own: &self.definition, previews: self.previews(), roster: &self.engine.roster.borrow() })
    }

    /// The serial numbers of the other migrations that may select the object.
    pub(super) fn peers_of(&self, work: &Work) -> Vec<u64> {
        let (kind, namespace) = (&work.kind.resource.model, work.ticket.key.namespace().unwrap_or_default());
        self.in_company(|company| {
            company
                .others()
                .filter(|(other, _)| other.reaches(kind, namespace))
                .map(|(other, _)| other.serial)
                .collect()
        })
    }

    pub(super) async fn follow_roster(&self) {
        let mut roster = self.engine.roster.subscribe();
        let others = || -> Vec<(Arc<Definition>, Edition)> {
            self.in_company(|company| company.others().map(|(other, _)| (other.clone(), other.edition())).collect())
        };
        let mut known = others();
        while roster.changed().await.is_ok() {
            let now = others();
            let is_in = |all: &[(_, Edition)], edition| all.iter().any(|(_, own)| *own == edition);
            let changed =
                known.iter().chain(&now).filter(|(_, edition)| !is_in(&known, *edition) || !is_in(&now, *edition));
            let changed: Vec<_> = changed.map(|(other, _)| other).collect();
            if !changed.is_empty() {
                self.ledger.lock().requeue(|kind, namespace, state| {
                    let depends_on_others = match state {
                        State::Held(_) => true,
                        State::Previewed | State::WaitingForTarget(_) | State::WaitingForAge | State::Retained(_) => {
                            self.previews()
                        }
                        _ => false,
                    };
                    depends_on_others && changed.iter().any(|other| other.lists(kind, namespace))
                });
                self.work_arrived.notify_one();
            }
            known = now;
        }
    }
}
