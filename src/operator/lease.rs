//! Leader election on a Lease. No two clocks are compared: a standby times the Lease from when it last saw it change.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
};
use kube::api::ObjectMeta;
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout, timeout_at},
};

use crate::{
    cluster::{ApiError, Call, Cluster, Collection},
    operator::admin::Health,
    tools::OWN_MANAGER,
};

const DURATION_SECONDS: u16 = 15;
/// A leader starts no write later than this after its last renewal.
const WRITE_WINDOW: Duration = Duration::from_secs(10);
/// What is left for writes in flight, with a margin before anyone else may lead.
pub const GRACE: Duration = Duration::from_secs(3);
const RENEW_EVERY: Duration = Duration::from_secs(3);
const LOOK_EVERY: Duration = Duration::from_secs(1);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Election {
    cluster: Cluster,
    leases: Collection,
    name: &'static str,
    identity: String,
    health: Arc<Health>,
    /// The Lease as we last saw it, and since when it has been so.
    known: Option<(Lease, Instant)>,
    may_write_until: watch::Sender<Instant>,
}

impl Election {
    pub fn new(cluster: Cluster, (namespace, name): (&str, &'static str), health: Arc<Health>) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| OWN_MANAGER.into());
        let identity = format!("{host}_{:08x}", fastrand::u32(..));
        let leases = Collection::new("coordination.k8s.io/v1", "leases").within(Some(namespace));
        Self {
            cluster,
            leases,
            name,
            identity,
            health,
            known: None,
            may_write_until: watch::Sender::new(Instant::now()),
        }
    }

    pub fn fence(&self) -> watch::Receiver<Instant> {
        self.may_write_until.subscribe()
    }

    /// Returns when we lead.
    pub async fn win(&mut self) {
        let mut last_error = None;
        loop {
            match self.try_to_win().await {
                Ok(true) => return,
                Ok(false) => last_error = None,
                Err(error) if last_error.as_ref() == Some(&error) => {}
                Err(error) => tracing::error!("can't take part in leader election: {}", last_error.insert(error)),
            }
            sleep(LOOK_EVERY).await;
        }
    }

    /// Returns when we no longer lead, or can't be sure that we do.
    pub async fn keep(&mut self) {
        let mut pause = RENEW_EVERY;
        loop {
            let deadline = *self.may_write_until.borrow();
            let renewal = async {
                sleep(pause).await;
                self.try_to_win().await
            };
            pause = match timeout_at(deadline, renewal).await {
                Ok(Ok(true)) => RENEW_EVERY,
                Ok(Err(error)) => {
                    tracing::warn!("can't renew the Lease: {error}");
                    LOOK_EVERY
                }
                Ok(Ok(false)) | Err(_) => return self.may_write_until.send_modify(|until| *until = Instant::now()),
            };
        }
    }

    /// Lets a standby take over at once.
    pub async fn resign(&mut self) {
        let release = async {
            // A renewal may have been cut short after the server stored it.
            let mut lease: Lease = self.cluster.fetch(Call::get(&self.leases, self.name)).await?;
            if holder(&lease) == Some(&self.identity) {
                lease.spec.get_or_insert_default().holder_identity = None;
                self.cluster.send(Call::update(&self.leases, self.name, &lease)).await?;
            }
            Ok::<_, ApiError>(())
        };
        if !matches!(timeout(REQUEST_TIMEOUT, release).await, Ok(Ok(()))) {
            tracing::warn!("can't release the Lease; a standby takes over when it runs out");
        }
    }

    /// One try at taking or renewing the Lease.
    pub async fn try_to_win(&mut self) -> Result<bool, ApiError> {
        let started = Instant::now();
        let result = timeout(REQUEST_TIMEOUT, self.claim()).await.unwrap_or(Err(ApiError::Network("timed out".into())));
        if result == Ok(true) {
            self.may_write_until.send_replace(started + WRITE_WINDOW);
        }
        self.health.lease_round(result.as_ref().err());
        result
    }

    async fn claim(&mut self) -> Result<bool, ApiError> {
        let current = match self.cluster.fetch::<Lease>(Call::get(&self.leases, self.name)).await {
            Err(ApiError::NotFound) => None,
            result => Some(result?),
        };
        if let Some(lease) = &current
            && self.known.as_ref().is_none_or(|(known, _)| known.spec != lease.spec)
        {
            self.known = Some((lease.clone(), Instant::now()));
        }
        // This holds even if the Lease was deleted, since its holder goes on writing until it finds out.
        if self.known.as_ref().is_some_and(|(lease, since)| is_held_by_another(lease, since.elapsed(), &self.identity))
        {
            return Ok(false);
        }
        let new = || Lease { metadata: ObjectMeta { name: Some(self.name.into()), ..Default::default() }, spec: None };
        let ours = claimed(current.clone().unwrap_or_else(new), &self.identity, Timestamp::now());
        // The update carries the resourceVersion that we read, so of two candidates one gets a conflict.
        let stored = match current {
            Some(_) => self.cluster.send(Call::update(&self.leases, self.name, &ours)).await,
            None => self.cluster.create_with_namespace(&self.leases, &ours).await,
        };
        stored.map(|_| self.known = Some((ours, Instant::now()))).map(|()| true)
    }
}

fn is_held_by_another(lease: &Lease, unchanged_for: Duration, identity: &str) -> bool {
    let seconds = lease.spec.as_ref().and_then(|spec| spec.lease_duration_seconds?.try_into().ok());
    let is_running = unchanged_for < Duration::from_secs(seconds.unwrap_or(DURATION_SECONDS).into());
    is_running && holder(lease).is_some_and(|holder| holder != identity)
}

/// The Lease as we write it to take or to renew it.
fn claimed(lease: Lease, identity: &str, now: Timestamp) -> Lease {
    let now = Some(MicroTime(now));
    let is_renewal = holder(&lease).is_some_and(|holder| holder == identity);
    let old = lease.spec.unwrap_or_default();
    let spec = LeaseSpec {
        holder_identity: Some(identity.into()),
        lease_duration_seconds: Some(DURATION_SECONDS.into()),
        acquire_time: if is_renewal { old.acquire_time } else { now.clone() },
        lease_transitions: Some(old.lease_transitions.map_or(0, |count| count.saturating_add((!is_renewal).into()))),
        renew_time: now,
        ..Default::default()
    };
    Lease { metadata: lease.metadata, spec: Some(spec) }
}

fn holder(lease: &Lease) -> Option<&String> {
    lease.spec.as_ref()?.holder_identity.as_ref().filter(|holder| !holder.is_empty())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn lease(spec: &Value) -> Lease {
        serde_json::from_value(json!({"metadata": {"resourceVersion": "7"}, "spec": spec})).unwrap()
    }

    #[test]
    fn anothers_lease_is_respected_until_it_has_been_unchanged_for_its_duration() {
        for (spec, unchanged_for, is_held) in [
            (json!({"holderIdentity": "other", "leaseDurationSeconds": 15}), 14, true),
            (json!({"holderIdentity": "other", "leaseDurationSeconds": 15}), 15, false),
            (json!({"holderIdentity": "other", "leaseDurationSeconds": 60}), 59, true),
            (json!({"holderIdentity": "other", "leaseDurationSeconds": -1}), 14, true),
            (json!({"holderIdentity": "other"}), 15, false),
            (json!({"holderIdentity": "other", "renewTime": "2001-01-01T00:00:00.000000Z"}), 0, true),
            (json!({"holderIdentity": "us"}), 0, false),
            (json!({"holderIdentity": ""}), 0, false),
            (json!(null), 0, false),
        ] {
            assert_eq!(is_held_by_another(&lease(&spec), Duration::from_secs(unchanged_for), "us"), is_held, "{spec}");
        }
    }

    #[test]
    fn a_claim_keeps_the_version_that_guards_it_and_counts_only_a_change_of_holder() {
        let then = Timestamp::UNIX_EPOCH;
        let now = Timestamp::from_second(60).unwrap();
        let held_by = |holder| json!({"holderIdentity": holder, "leaseTransitions": 3, "acquireTime": MicroTime(then)});
        for (spec, transitions, acquired) in
            [(json!(null), 0, now), (held_by("us"), 3, then), (held_by("other"), 4, now)]
        {
            let Lease { metadata, spec: claim } = claimed(lease(&spec), "us", now);
            let expected = json!({
                "holderIdentity": "us", "leaseDurationSeconds": 15, "leaseTransitions": transitions,
                "acquireTime": MicroTime(acquired), "renewTime": MicroTime(now),
            });
            assert_eq!((json!(claim), metadata.resource_version.as_deref()), (expected, Some("7")), "{spec}");
        }
    }
}
