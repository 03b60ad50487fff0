//! How hard all migrations together may press the API server. Every wait here is first come, first served,
//! and each migration has only a few waiters, so migrations take turns.

use std::time::Duration;

use tokio::{
    sync::{Mutex, Notify, Semaphore, SemaphorePermit},
    time::{Instant, sleep, sleep_until},
};

use super::Settings;
use crate::{backoff::Backoff, cluster::ApiError, metrics::METRICS, sync::Lock};

/// Just enough credit to make up for timers that fire late.
const SLACK_SECONDS: f64 = 0.05;
/// Failures in a row that make a blip an outage.
const OUTAGE: u32 = 4;
/// Each try at a wider window can cost a pause, so it takes this many successes for each slot in use.
const SUCCESSES_BEFORE_WIDENING: usize = 25;

pub struct Pace {
    /// How many objects go into one journal record.
    pub batch: usize,
    /// Examinations keep the writes' pace, but may run ahead far enough to fill a record.
    pub examinations: Bucket,
    pub writes: Bucket,
    pub bytes: Bucket,
    slots: Semaphore,
    window: Lock<Window>,
    pause: Lock<Pause>,
}

/// How many slots we use. A server that refuses for want of seats would refuse again after any pause if we
/// came back with as many requests at once.
struct Window {
    widest: usize,
    wanted: usize,
    /// Slots that exist. Surplus ones are dropped as they come free.
    open: usize,
    successes: usize,
}

struct Pause {
    until: Instant,
    backoff: Backoff,
    cause: Option<ApiError>,
}

impl Pace {
    pub fn new(settings: &Settings) -> Self {
        let (rate, bytes) = (settings.writes_per_second, settings.bytes_per_second as f64);
        // A few seconds' worth, so that an examination is still fresh when its write comes.
        let batch = if rate > 0.0 { (rate * 4.0).clamp(200.0, 500.0) } else { 500.0 };
        let widest = settings.concurrency;
        Self {
            batch: batch as usize,
            examinations: Bucket::new("writes", rate, batch),
            writes: Bucket::new("writes", rate, rate * SLACK_SECONDS),
            bytes: Bucket::new("bytes", bytes, bytes * SLACK_SECONDS),
            slots: Semaphore::new(widest),
            window: Lock::new(Window { widest, wanted: widest, open: widest, successes: 0 }),
            pause: Lock::new(Pause { until: Instant::now(), backoff: Backoff::default(), cause: None }),
        }
    }

    /// The right to have one request in flight.
    pub async fn slot(&self) -> Option<SemaphorePermit<'_>> {
        loop {
            let slot = self.slots.acquire().await.ok()?;
            while let Some(until) = self.paused_until() {
                sleep_until(until).await;
            }
            let mut window = self.window.lock();
            if window.open <= window.wanted {
                return Some(slot);
            }
            window.open -= 1;
            slot.forget();
        }
    }

    fn paused_until(&self) -> Option<Instant> {
        Some(self.pause.lock().until).filter(|until| *until > Instant::now())
    }

    fn resize_window(&self, error: Option<&ApiError>) {
        let mut window = self.window.lock();
        match error {
            Some(ApiError::Throttled(_)) => (window.wanted, window.successes) = (window.wanted.div_ceil(2), 0),
            Some(_) => {}
            None if window.successes < SUCCESSES_BEFORE_WIDENING * window.wanted => window.successes += 1,
            None => (window.wanted, window.successes) = (window.widest.min(window.wanted + 1), 0),
        }
        if window.open < window.wanted {
            self.slots.add_permits(window.wanted - window.open);
            window.open = window.wanted;
        }
    }

    /// Slows everyone down when the trouble is the server's and not one object's.
    pub fn note(&self, error: Option<&ApiError>) {
        self.resize_window(error);
        let mut pause = self.pause.lock();
        let now = Instant::now();
        match error {
            // Requests that were in flight together fail together, and count once.
            _ if pause.until > now => {}
            Some(error @ (ApiError::Throttled(_) | ApiError::Network(_) | ApiError::Unauthorized)) => {
                let wait = pause.backoff.next().max(error.retry_after());
                METRICS.throttled_seconds.with_label_values(&["server"]).inc_by(wait.as_secs_f64());
                pause.until = now + wait;
                pause.cause = Some(error.clone());
            }
            _ => *pause = Pause { until: now, backoff: Backoff::default(), cause: None },
        }
    }

    pub fn outage(&self) -> Option<ApiError> {
        let pause = self.pause.lock();
        pause.cause.clone().filter(|_| pause.backoff.failures() >= OUTAGE)
    }
}

/// A rate limit that can go into debt, since one object may be larger than a second's allowance.
pub struct Bucket {
    cause: &'static str,
    rate: f64,
    burst: f64,
    balance: Lock<(f64, Instant)>,
    turn: Mutex<()>,
    refunded: Notify,
}

impl Bucket {
    fn new(cause: &'static str, rate: f64, burst: f64) -> Self {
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

    /// Returns how long it held up the queue.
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
        METRICS.throttled_seconds.with_label_values(&[self.cause]).inc_by(waited.as_secs_f64());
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

/// Settles the difference when it is dropped.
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
        let bucket = Bucket::new("bytes", 100.0, 0.0);
        drop(bucket.charge(5000).await);
        bucket.charge(1000).await.used(Some(300));
        assert_eq!(bucket.take(1).await.as_secs(), 3);
    }
}
