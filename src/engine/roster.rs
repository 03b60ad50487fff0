//! Looks at objects again as other migrations come, change and go.

use super::{Migration, State, ledger::Work, peers::Company};
use crate::{api::ObjectReason, object::GroupKind};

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
        let mut known = roster.borrow_and_update().clone();
        while roster.changed().await.is_ok() {
            let now = roster.borrow_and_update().clone();
            let peers = |roster, kind: &GroupKind| -> Vec<u64> {
                let company = Company { own: &self.definition, previews: self.previews(), roster };
                company.others().filter(|(other, _)| other.covers(kind)).map(|(other, _)| other.serial).collect()
            };
            self.ledger.lock().requeue(|kind| {
                let has_other_peers = peers(&known, kind) != peers(&now, kind);
                move |state: &State| match state {
                    // Also when only the namespaces of another have changed.
                    State::Held(hold) if hold.reason == ObjectReason::AmbiguousTarget => true,
                    State::Held(_) => has_other_peers,
                    State::Previewed | State::WaitingForTarget => has_other_peers && self.previews(),
                    _ => false,
                }
            });
            self.work_arrived.notify_one();
            known = now;
        }
    }
}
