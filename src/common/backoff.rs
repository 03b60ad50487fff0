//! The one policy for delays between retries.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};

/// Short enough that whatever comes back, such as a permission or a CRD, is noticed within ten seconds.
pub const LONGEST: Duration = Duration::from_secs(10);

/// Doubles with each failure. The jitter adds up to as much again, so that retries spread out.
pub fn policy(longest: Duration) -> ExponentialBuilder {
    let first = Duration::from_millis(160);
    ExponentialBuilder::new().with_min_delay(first).with_max_delay(longest / 2).with_jitter().without_max_times()
}

pub fn delay(earlier_failures: u32, longest: Duration) -> Duration {
    seeded_delay(earlier_failures, longest, fastrand::u64(..))
}

pub fn seeded_delay(earlier_failures: u32, longest: Duration, seed: u64) -> Duration {
    policy(longest).with_jitter_seed(seed).build().nth(earlier_failures.min(32) as usize).unwrap_or(longest)
}
