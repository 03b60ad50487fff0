//! When to look for journals whose migration is gone.

use std::{collections::HashSet, time::Duration};

use tokio::time::sleep;

use super::Operator;
use crate::common::backoff;

/// Journals that `migrate` leaves appear with no event, so they are looked for this often.
const SWEEP_EVERY: Duration = Duration::from_secs(6 * 3600);

impl Operator {
    pub(super) async fn expire_journals(&self, retention: Option<Duration>) {
        let Some(retention) = retention else { return };
        self.declarations_changed.notified().await;
        let mut failures = 0;
        loop {
            let declared: HashSet<_> = self.supervisor.lock().all().map(|(name, _)| name.clone()).collect();
            let result = self.engine.store().expire(&declared, retention).await;
            failures = if result.is_ok() { 0 } else { failures + 1 };
            let next = result.unwrap_or_else(|error| {
                tracing::warn!("can't look for expired journals: {error}");
                Some(backoff::delay(failures + 3, SWEEP_EVERY))
            });
            tokio::select! {
                () = self.declarations_changed.notified() => {}
                () = sleep(next.unwrap_or(SWEEP_EVERY).min(SWEEP_EVERY)) => {}
            }
        }
    }
}
