//! How hard all runs together may press the API server: rates, requests at once, and pauses after its errors.
//!
//! Every wait here is first come, first served, and each run has only a few waiters, so runs take turns.

mod breaker;
mod bucket;
mod lanes;
mod window;

use std::time::Instant;

use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::sleep_until,
};

use self::{breaker::Breaker, bucket::Bucket, window::Window};
pub use self::{bucket::Charge, lanes::Lanes};
use crate::{
    cluster::{ApiError, RequestLimiter},
    common::{
        metrics::{METRICS, ThrottleCause},
        sync::Lock,
    },
};

/// The rates allow a burst of this many seconds' worth, which makes up for timers that fire late.
const SLACK_SECONDS: f64 = 0.05;

pub struct Throttle {
    /// How many objects go into one journal record.
    pub batch: usize,
    /// Planning is limited to the write rate too, but may run ahead far enough to fill a record.
    pub plans: Bucket,
    pub writes: Bucket,
    pub bytes: Bucket,
    /// One for each request in flight. `window` says how many there should be.
    slots: Semaphore,
    /// As many again for requests that are overdue, or likely to be.
    slow_slots: Semaphore,
    /// For all audits together. They take no slot, so that no list of theirs can hold up a write.
    background: RequestLimiter,
    window: Lock<Window>,
    breaker: Lock<Breaker>,
}

impl Throttle {
    /// A rate of 0 is no limit.
    pub fn new(concurrency: usize, rate: f64, bytes_per_second: u64) -> Self {
        // A few seconds' worth, so that a plan is still fresh when its write comes.
        let batch = if rate > 0.0 { (rate * 4.0).clamp(200.0, 500.0) } else { 500.0 };
        let bytes = bytes_per_second as f64;
        Self {
            batch: batch as usize,
            plans: Bucket::new(ThrottleCause::Writes, rate, batch),
            writes: Bucket::new(ThrottleCause::Writes, rate, rate * SLACK_SECONDS),
            bytes: Bucket::new(ThrottleCause::Bytes, bytes, bytes * SLACK_SECONDS),
            slots: Semaphore::new(concurrency),
            slow_slots: Semaphore::new(concurrency),
            background: RequestLimiter::new(1),
            window: Lock::new(Window::new(concurrency)),
            breaker: Lock::default(),
        }
    }

    /// Takes in how a job ended. Trouble that is the server's, and not one object's, slows every run down.
    pub fn note(&self, error: Option<&ApiError>) {
        self.slots.add_permits(self.window.lock().note(error));
        if let Some(pause) = self.breaker.lock().note(error, Instant::now()) {
            METRICS.note_throttling(ThrottleCause::Server, pause);
        }
    }

    pub fn outage(&self) -> Option<ApiError> {
        self.breaker.lock().outage().cloned()
    }

    pub async fn in_background<T>(&self, request: impl Future<Output = T>) -> T {
        self.end_of_pause().await;
        self.background.take(request).await
    }

    async fn slot(&self) -> Option<SemaphorePermit<'_>> {
        loop {
            let slot = self.after_any_pause(&self.slots).await?;
            if !self.window.lock().close_surplus_slot() {
                return Some(slot);
            }
            slot.forget();
        }
    }

    async fn slow_slot(&self) -> Option<SemaphorePermit<'_>> {
        self.after_any_pause(&self.slow_slots).await
    }

    async fn after_any_pause<'a>(&self, slots: &'a Semaphore) -> Option<SemaphorePermit<'a>> {
        let slot = slots.acquire().await.ok();
        self.end_of_pause().await;
        slot
    }

    async fn end_of_pause(&self) {
        let paused_until = || self.breaker.lock().paused_until(Instant::now());
        while let Some(until) = paused_until() {
            sleep_until(until.into()).await;
        }
    }
}
