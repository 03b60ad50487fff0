//! Keeps slow requests from taking all the slots.
//!
//! A request that is overdue moves to a slow slot, and marks its lane, the kind and namespace, as slow. The tracker
//! then hands out only a few of that lane's jobs at a time, and those use slow slots from the start.

use std::{collections::HashMap, pin::pin, time::Duration};

use tokio::{
    sync::SemaphorePermit,
    time::{Instant, timeout},
};

use super::Throttle;
use crate::{
    common::sync::Lock,
    engine::tracker::{Job, Lane},
};

const OVERDUE: Duration = Duration::from_secs(2);
/// Longer than `OVERDUE`, so that the lane's next request can show that the trouble goes on.
const COOL_DOWN: Duration = Duration::from_secs(5);
/// While a request is overdue. The server gives up on it by then.
const LONGEST_REQUEST: Duration = Duration::from_secs(60);

/// Until when each of a run's slow lanes counts as slow.
#[derive(Default)]
pub struct Lanes(Lock<HashMap<Lane, Instant>>);

/// The right to have one request in flight.
pub struct Slot<'a> {
    lanes: &'a Lanes,
    throttle: &'a Throttle,
    lane: Lane,
    is_slow: bool,
    permit: Option<SemaphorePermit<'a>>,
}

impl Lanes {
    pub fn is_slow(&self, lane: &Lane) -> bool {
        self.0.lock().get(lane).is_some_and(|until| *until > Instant::now())
    }

    /// Whether the job's lane has turned slow since it was handed out. It must then go back to the tracker.
    pub fn must_postpone(&self, job: &Job) -> bool {
        !job.in_slow_lane && self.is_slow(&Lane::of(&job.key))
    }

    /// `None` if the lane has turned slow during the wait, and the job must be postponed.
    pub async fn slot<'a>(&'a self, throttle: &'a Throttle, lane: Lane, is_slow: bool) -> Option<Slot<'a>> {
        let permit = if is_slow { throttle.slow_slot().await } else { throttle.slot().await };
        (is_slow || !self.is_slow(&lane)).then_some(Slot { lanes: self, throttle, lane, is_slow, permit })
    }

    fn mark(&self, lane: Lane, slow_for: Duration) {
        let mut lanes = self.0.lock();
        let now = Instant::now();
        lanes.retain(|_, until| *until > now);
        lanes.insert(lane, now + slow_for);
    }
}

impl Slot<'_> {
    pub async fn run<T>(mut self, requests: impl Future<Output = T>) -> T {
        let mut requests = pin!(requests);
        if let Ok(result) = timeout(OVERDUE, &mut requests).await {
            return result;
        }
        self.lanes.mark(self.lane.clone(), LONGEST_REQUEST);
        let result = tokio::select! {
            result = &mut requests => result,
            slow_permit = self.throttle.slow_slot(), if !self.is_slow => {
                drop(std::mem::replace(&mut self.permit, slow_permit));
                requests.await
            }
        };
        self.lanes.mark(self.lane, COOL_DOWN);
        result
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep;

    use super::*;
    use crate::{
        engine::tracker::{Key, TargetId},
        object::ObjectKey,
    };

    fn lane(namespace: &str) -> Lane {
        Lane::of(&Key { target: TargetId(1), object: ObjectKey::new(namespace, "any") })
    }

    /// With one slot, a request hangs for ten seconds in the namespace `hung`. A second one comes after some time.
    #[tokio::test(start_paused = true)]
    async fn an_overdue_request_gives_up_its_slot_and_slows_only_its_own_lane() {
        for (namespace, is_slow, comes_at, starts_at) in [
            ("other", false, 1, Some(2)),
            ("other", false, 3, Some(3)),
            ("hung", false, 1, None),
            ("hung", true, 3, Some(10)),
            ("hung", false, 14, None),
            ("hung", false, 16, Some(16)),
        ] {
            let throttle = Throttle::new(1, 0.0, 0);
            let lanes = Lanes::default();
            let start = Instant::now();
            let first = lanes.slot(&throttle, lane("hung"), false).await.unwrap().run(sleep(Duration::from_secs(10)));
            let second = async {
                sleep(Duration::from_secs(comes_at)).await;
                lanes.slot(&throttle, lane(namespace), is_slow).await.map(|_| start.elapsed().as_secs())
            };
            assert_eq!(tokio::join!(first, second).1, starts_at, "{namespace} at {comes_at}");
        }
    }
}
