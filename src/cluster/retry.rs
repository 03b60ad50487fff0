//! Trying a request again, never sooner than the server asks.

use std::time::Duration;

use backon::Retryable;

use super::ApiError;
use crate::common::backoff;

impl ApiError {
    /// How long to wait before the next try.
    pub fn delay(&self, earlier_failures: u32) -> Duration {
        backoff::delay(earlier_failures, backoff::LONGEST).max(self.retry_after())
    }
}

/// Tries again after as many as `retries` errors that `may_pass`.
pub async fn with_retries<T, F: Future<Output = Result<T, ApiError>>>(
    retries: usize,
    may_pass: fn(&ApiError) -> bool,
    attempt: impl FnMut() -> F,
) -> Result<T, ApiError> {
    let retrying = attempt.retry(backoff::policy(backoff::LONGEST).with_max_times(retries)).when(may_pass);
    retrying.adjust(|error, delay| delay.map(|delay| delay.max(error.retry_after()))).await
}
