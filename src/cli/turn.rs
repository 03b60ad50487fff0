//! Commands that write under `spec.maxObjects` take turns, since each counts what the journal had when it began.

use tokio_util::sync::CancellationToken;

use super::{Error, output};
use crate::{
    api::Mode,
    cluster::{ApiError, Cluster, retried},
    engine::{JournalUse, Settings},
    migration::plan::Migration,
    operator::{
        controller::{is_in_force, spec_of},
        lease::Election,
    },
};

const LEASE: &str = "ssa-migrator-migrate";

/// Waits for our turn. `None` if there is no limit to keep, or no way to keep it.
pub async fn take(
    cluster: &Cluster,
    settings: &Settings,
    migrations: &[Migration],
    interrupted: &CancellationToken,
) -> Result<Option<Election>, Error> {
    let is_limited = |one: &&Migration| one.spec.mode == Mode::Migrate && one.spec.max_objects.is_some();
    let limited: Vec<_> = migrations.iter().filter(is_limited).collect();
    if limited.is_empty() {
        return Ok(None);
    }
    if settings.journal == JournalUse::Off {
        output::note("warning: with --no-journal, spec.maxObjects is a limit for this run alone.");
        return Ok(None);
    }
    for migration in limited {
        refuse_if_the_operator_has_it(cluster, &migration.name).await?;
    }
    let mut election = Election::new(cluster.clone(), (&settings.state_namespace, LEASE), Default::default());
    match election.try_to_win().await {
        Ok(true) => return Ok(Some(election)),
        Ok(false) | Err(ApiError::Conflict) => {
            output::note("Another `migrate` with spec.maxObjects is running; waiting for it to end.")
        }
        Err(error) if error.is_transient() => {}
        Err(error) => {
            output::note(&format!("warning: spec.maxObjects holds only if no other `migrate` runs now: {error}."));
            return Ok(None);
        }
    }
    interrupted.run_until_cancelled(election.win()).await.ok_or(Error::Interrupted)?;
    Ok(Some(election))
}

/// Keeps the turn for as long as the work takes. If it is lost, the work is interrupted.
pub async fn hold<T>(mut turn: Election, interrupted: &CancellationToken, work: impl Future<Output = T>) -> T {
    let keep = async {
        turn.keep().await;
        output::note(&format!("error: the Lease {LEASE} could not be renewed, so nothing more is written."));
        interrupted.cancel();
        std::future::pending().await
    };
    let result = tokio::select! {
        result = work => result,
        never = keep => never,
    };
    turn.resign().await;
    result
}

/// The operator takes no turns. That the migrations can't be read is said by the run.
async fn refuse_if_the_operator_has_it(cluster: &Cluster, name: &str) -> Result<(), Error> {
    match retried(|| cluster.migration(name)).await {
        Ok(object) if is_in_force(&object) && spec_of(&object).is_ok_and(|spec| spec.mode == Mode::Migrate) => {
            Err(Error::ShareLimit(name.into()))
        }
        _ => Ok(()),
    }
}
