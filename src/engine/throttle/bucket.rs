//! A token bucket that can go into debt, since one object may be larger than a second's allowance.

use std::time::Duration;

use tokio::{
    sync::{Mutex, Notify},
    time::{Instant, sleep},
};

use crate::common::{
    metrics::{METRICS, ThrottleCause},
    sync::Lock,
};

pub struct Bucket {
    cause: ThrottleCause,
    rate: f64,
    burst: f64,
    balance: Lock<(f64, Instant)>,
    /// Makes the waiters go first come, first served.
    turn: Mutex<()>,
    refunded: Notify,
}

impl Bucket {
    pub fn new(cause: ThrottleCause, rate: f64, burst: f64) -> Self {
        Self {
            cause,
            rate,
            burst,
            balance: Lock::new((burst, Instant::now())),
            turn: Mutex::new(()),
            refunded: Notify::new(),
        }
    }

    pub fn is_limited(&self) -> bool {
        self.rate > 0.0
    }

    /// Waits until the debt is paid off, and returns how long that took once it was first in line.
    pub async fn take(&self, amount: usize) -> Duration {
        if !self.is_limited() {
            return Duration::ZERO;
        }
        let _turn = self.turn.lock().await;
        let started = Instant::now();
        while let debt @ 1e-9.. = -self.add(0.0) {
            tokio::select! {
                () = sleep(Duration::from_secs_f64((debt / self.rate).min(60.0))) => {}
                () = self.refunded.notified() => {}
            }
        }
        self.add(-(amount as f64));
        started.elapsed()
    }

    /// Like `take`, and counts the wait as throttling.
    pub async fn spend(&self, amount: usize) {
        let waited = self.take(amount).await;
        METRICS.note_throttling(self.cause, waited);
    }

    /// Like `spend`, for an amount that is a guess, or may not be needed after all.
    pub async fn charge(&self, amount: usize) -> Charge<'_> {
        self.spend(amount).await;
        Charge { bucket: self, taken: amount, used: 0 }
    }

    fn add(&self, amount: f64) -> f64 {
        let mut balance = self.balance.lock();
        let now = Instant::now();
        let refilled = (balance.0 + (now - balance.1).as_secs_f64() * self.rate).min(self.burst);
        *balance = ((refilled + amount).min(self.burst), now);
        balance.0
    }
}

/// When it is dropped, the bucket is refunded or charged the difference to what was used.
pub struct Charge<'a> {
    bucket: &'a Bucket,
    taken: usize,
    used: usize,
}

impl Charge<'_> {
    /// `None` is as much as was taken.
    pub fn used(&mut self, amount: Option<usize>) {
        self.used = amount.unwrap_or(self.taken);
    }
}

impl Drop for Charge<'_> {
    fn drop(&mut self) {
        self.bucket.add(self.taken as f64 - self.used as f64);
        self.bucket.refunded.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn only_what_was_used_is_paid_off_before_the_next() {
        let bucket = Bucket::new(ThrottleCause::Bytes, 100.0, 0.0);
        drop(bucket.charge(5000).await);
        bucket.charge(1000).await.used(Some(300));
        assert_eq!(bucket.take(1).await.as_secs(), 3);
    }
}
