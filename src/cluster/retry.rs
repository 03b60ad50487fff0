//! Trying a request again, never sooner than the server asks.

use std::{iter, time::Duration};

use backon::Retryable;

use super::ApiError;
use crate::backoff::Backoff;

impl ApiError {
    /// How long to wait before the next try.
    pub fn delay(&self, backoff: &mut Backoff) -> Duration {
        backoff.next().max(self.retry_after())
    }
}

/// Goes on through as many as `retries` errors that `may_pass`.
pub async fn with_retries<T, F: Future<Output = Result<T, ApiError>>>(
    retries: usize,
    may_pass: fn(&ApiError) -> bool,
    attempt: impl FnMut() -> F,
) -> Result<T, ApiError> {
    let mut backoff = Backoff::default();
    let delays = iter::repeat_with(move || backoff.next()).take(retries);
    attempt.retry(delays).when(may_pass).adjust(|error, delay| delay.map(|delay| delay.max(error.retry_after()))).await
}
