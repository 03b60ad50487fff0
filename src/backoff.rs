//! Delays between retries.

use std::time::Duration;

const FIRST: Duration = Duration::from_millis(250);

/// Short enough that whatever comes back, such as a permission or a CRD, is noticed within ten seconds.
const LONGEST: Duration = Duration::from_secs(8);

/// Doubles with each failure, less up to a quarter so that retries spread out.
pub fn delay(earlier_failures: u32, longest: Duration) -> Duration {
    FIRST.saturating_mul(1 << earlier_failures.min(20)).min(longest).mul_f64(1.0 - fastrand::f64() / 4.0)
}

#[derive(Default)]
pub struct Backoff {
    failures: u32,
}

impl Backoff {
    pub fn failures(&self) -> u32 {
        self.failures
    }

    pub fn next(&mut self) -> Duration {
        self.failures = self.failures.saturating_add(1);
        delay(self.failures - 1, LONGEST)
    }
}
