//! How hard all migrations together may press the API server. Every wait here is first come, first served,
//! and each migration has only a few waiters, so migrations take turns.

use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::{Instant, sleep_until},
};

use super::{Settings, bucket::Bucket};
use crate::{
    backoff::Backoff,
    cluster::ApiError,
    metrics::{METRICS, Throttle},
    sync::Lock,
};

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
            examinations: Bucket::new(Throttle::Writes, rate, batch),
            writes: Bucket::new(Throttle::Writes, rate, rate * SLACK_SECONDS),
            bytes: Bucket::new(Throttle::Bytes, bytes, bytes * SLACK_SECONDS),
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
                let wait = error.delay(&mut pause.backoff);
                METRICS.note_throttling(Throttle::Server, wait);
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
