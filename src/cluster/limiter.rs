//! Bounds how many requests are begun at once.

use std::{pin::pin, time::Duration};

use tokio::{sync::Semaphore, time::timeout};

/// A request that takes longer gives up its turn, so that a few which hang can't keep the rest waiting.
const LONGEST_TURN: Duration = Duration::from_secs(2);

/// First come, first served.
pub struct RequestLimiter(Semaphore);

impl RequestLimiter {
    pub fn new(at_once: usize) -> Self {
        Self(Semaphore::new(at_once))
    }

    pub async fn take<T>(&self, request: impl Future<Output = T>) -> T {
        let turn = self.0.acquire().await;
        let mut request = pin!(request);
        if let Ok(answer) = timeout(LONGEST_TURN, &mut request).await {
            return answer;
        }
        drop(turn);
        request.await
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::{Instant, sleep};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_request_waits_for_the_one_before_unless_that_hangs() {
        for (first_takes, second_starts) in [(1, 1), (60, 2)] {
            let limiter = RequestLimiter::new(1);
            let start = Instant::now();
            let first = limiter.take(sleep(Duration::from_secs(first_takes)));
            let second = limiter.take(async { start.elapsed().as_secs() });
            assert_eq!(tokio::join!(biased; first, second).1, second_starts);
        }
    }
}
