//! An object's entries after the migrations that are to come before the apply.

use std::sync::Arc;

use jiff::Timestamp;

use super::{DiffRequest, Diffed, Journalled};
use crate::{
    migration::plan::{Decision, Migration, MigrationPlan, Past, PeerRole, Plan, Planner, State, Subject},
    probe::{Doubt, Evidence, Need},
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
    /// One for each migration with a limit, until `drop_doubts_within_limits` has counted its objects.
    pub doubts: Vec<Doubt>,
}

impl DiffRequest {
    /// Each is planned as `plan` does it, from the result of those before it.
    pub(super) fn migrated(
        &self,
        kind: &KindModel,
        past: Journalled<'_>,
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
                peers: earlier.chain(later).collect(),
                fits_journal: self.fits_journal,
                ..Planner::new(migration.clone())
            });
            let subject =
                Subject::new(&planner, kind, object, Past { inherited: past.inherited.into(), ..Past::default() });
            let plan = MigrationPlan::new(&planner, kind, &subject, Timestamp::now());
            let state = match plan.decide(kind, evidence)? {
                Decision::Write(..) if room(migration, past.written_by) == Some(0) => State::WaitingForLimit,
                Decision::Write(entries, _) => {
                    if migration.spec.max_objects.is_some() {
                        migrated.doubts.push(Doubt::OverLimit(migration.name.clone()));
                    }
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
                State::WaitingForLimit => {
                    Some(format!("migration {name} has used up spec.maxObjects, and leaves it as it is"))
                }
                _ => None,
            });
        }
        Ok(migrated)
    }
}

/// How many more objects the migration may write. `None` if it has no limit.
fn room(migration: &Migration, written_by: &dyn Fn(&str) -> i64) -> Option<i64> {
    migration.spec.max_objects.map(|limit| (limit - written_by(&migration.name)).max(0))
}

/// A migration with room for all its objects writes them all. Otherwise there is no telling which.
pub fn drop_doubts_within_limits(objects: &mut [Diffed], migration: &Migration, written_by: &dyn Fn(&str) -> i64) {
    let doubt = Doubt::OverLimit(migration.name.clone());
    let to_write = objects.iter().filter(|object| object.diff.doubts.contains(&doubt)).count();
    if room(migration, written_by).is_some_and(|room| to_write as i64 <= room) {
        for object in objects {
            object.diff.doubts.retain(|own| *own != doubt);
        }
    }
}
