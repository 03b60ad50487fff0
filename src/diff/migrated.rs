//! An object's entries after the migrations that are to come before the apply.

use std::sync::Arc;

use jiff::Timestamp;

use super::Applies;
use crate::{
    migration::{
        follow::Inherited,
        plan::{Decision, Detail, Migration, MigrationPlan, Past, PeerRole, Plan, Planner, State, Subject},
    },
    probe::{Evidence, Need},
    ssa::{Entries, KindModel},
};

#[derive(Default)]
pub(super) struct Migrated<'a> {
    /// `None` if no migration writes the object.
    pub entries: Option<Entries>,
    /// Those that do.
    pub by: Vec<&'a Arc<Migration>>,
    /// On those that would, but hold it or wait.
    pub notes: Vec<String>,
}

impl Applies {
    /// Each is planned as `plan` does it, from the result of those before it.
    pub(super) fn migrated(
        &self,
        kind: &KindModel,
        inherited: &[Inherited],
        evidence: &Evidence,
    ) -> Result<Migrated<'_>, Need> {
        let object = evidence.object();
        let mut migrated = Migrated::default();
        for (position, migration) in self.migrations.iter().enumerate() {
            if !migration.selects(kind, &object.metadata) {
                continue;
            }
            let earlier = migrated.by.iter().map(|peer| (Arc::clone(peer), PeerRole::Earlier(Arc::default())));
            let later = self.migrations[position + 1..].iter().map(|peer| (peer.clone(), PeerRole::Later));
            let planner = Arc::new(Planner {
                migration: migration.clone(),
                peers: earlier.chain(later).collect(),
                detail: Detail::Status,
                fits_journal: self.fits_journal,
            });
            let subject = Subject::new(&planner, kind, object, Past { inherited: inherited.into(), ..Past::default() });
            let plan = MigrationPlan::new(&planner, kind, &subject, Timestamp::now());
            let state = match plan.decide(kind, evidence)? {
                Decision::Write(entries, _) => {
                    migrated.entries = Entries::parse(&entries).ok();
                    migrated.by.push(migration);
                    continue;
                }
                Decision::Leave(state, _) => state,
                Decision::Judged(outcome, _) => outcome.state,
                Decision::Skip | Decision::AlreadyDone(_) => continue,
            };
            let name = &migration.name;
            migrated.notes.extend(match state {
                State::Held(hold) | State::Failed(hold) => {
                    Some(format!("migration {name} leaves it as it is: {}: {}", hold.reason, hold.message))
                }
                State::WaitingForTarget(_) | State::WaitingForAge => {
                    Some(format!("migration {name} waits, and leaves it as it is"))
                }
                _ => None,
            });
        }
        Ok(migrated)
    }
}
