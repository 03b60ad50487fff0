//! The forecasts for one change: by itself, and together with what the peers do next.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{Migration, Planner, Subject};
use crate::{
    api::ManagerPattern,
    forecast::{Forecast, Joint, Sender},
    object::Metadata,
    ownership::{Change, Entries, Sequence, Transfer},
    schema::KindModel,
};

pub(super) struct Forecasts {
    pub own: Forecast,
    /// With the peers' writes too. The first migration to write must find a danger that only their sum has, since its
    /// write hides that from the others.
    pub joint: Vec<Joint>,
    /// `own`, with what the peers add to it, if they add anything.
    widened: Option<Forecast>,
    /// The peers that `shown` assumes to go ahead.
    pub together_with: BTreeSet<String>,
}

impl Forecasts {
    pub fn new(
        planner: &Planner,
        kind: &KindModel,
        object: &Subject<'_>,
        (change, transfers): (&Change, &[Transfer]),
        now: Timestamp,
    ) -> Self {
        let (name, rules) = (&planner.migration.name, &planner.migration.rules);
        let sender = sender(&planner.migration, kind, object, change);
        let sender = sender.as_ref();
        let mut forecasts = Self {
            own: Forecast::new(change, kind, sender),
            joint: Vec::new(),
            widened: None,
            together_with: BTreeSet::new(),
        };
        let mut everyone = planner.peers.of(kind, object, |_| true);
        if everyone.is_empty() && !rules.has_min_age() {
            return forecasts;
        }
        everyone.push(planner.migration.as_peer(kind, object, &object.adopted));
        // The target's next apply can come before or after the end of a wait for minAge, so both are forecast.
        let until = |time| Sequence::to_the_end(&change.after.to_wire(), &everyone, kind, time);
        let soon = until(now);
        let at_last = everyone.iter().any(|one| one.rules.has_min_age()).then(|| until(Timestamp::MAX));
        for then in [&soon].into_iter().chain(at_last.as_ref().filter(|later| later.entries != soon.entries)) {
            if !then.transfers.is_empty() {
                forecasts.joint.extend(Joint::new(&change.before, name, transfers, then, kind, sender));
            }
        }

        let Ok(actual) = Entries::parse(&object.managed_fields) else { return forecasts };
        let assumes_earlier_writes = !actual.same_ownership(&change.before, None);
        if (assumes_earlier_writes || !soon.transfers.is_empty())
            && let Some(Joint { ours, others, .. }) = Joint::new(&actual, name, transfers, &soon, kind, sender)
        {
            let mut widened = forecasts.own.clone();
            if assumes_earlier_writes {
                widened.gap = widened.gap.or_else(|| ours.gap.clone());
                forecasts.together_with = planner.assumed_first(kind, object, now);
            }
            if widened.include(ours) {
                forecasts.together_with.extend(others);
            }
            forecasts.widened = Some(widened).filter(|_| !forecasts.together_with.is_empty());
        }
        forecasts
    }

    /// The one that a preview shows.
    pub fn shown(&self) -> &Forecast {
        self.widened.as_ref().unwrap_or(&self.own)
    }
}

/// The manifest is the target's. With no name for that, it is taken to be that of each manager that is given fields.
fn sender(migration: &Migration, kind: &KindModel, object: &Metadata, change: &Change) -> Option<Sender> {
    let sent = migration.sent(kind, object).ok()??;
    let named = migration.rules.target_name().filter(|name| !ManagerPattern(name).is_wildcard());
    let appliers = change.after.iter().filter(|entry| entry.is_apply() && entry.subresource.is_empty());
    let entries = change.before.to_wire();
    let found =
        appliers.map(|entry| entry.manager.as_str()).filter(|manager| migration.rules.gives_to(manager, &entries));
    Some(Sender { sent: sent.into(), managers: named.into_iter().chain(found).map(String::from).collect() })
}
