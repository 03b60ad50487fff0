//! The forecasts for one change: by itself, and together with what the peers do next.

use std::{borrow::Cow, collections::BTreeSet};

use jiff::Timestamp;
use serde_json::Value;

use super::{Evidence, Need, Planner, Probe};
use crate::{
    fieldset::Path,
    forecast::{Forecast, Joint},
    object::Metadata,
    ownership::{Change, Entries, Peer, Sequence, Transfer},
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

/// An object's values, and what the server made of them without the paths of a forecast.
pub(super) struct Probed<'a> {
    pub values: &'a Value,
    pub probe: Cow<'a, Probe>,
}

impl Forecasts {
    pub fn new(
        planner: &Planner,
        kind: &KindModel,
        object: &Metadata,
        (change, transfers): (&Change, &[Transfer]),
        now: Timestamp,
    ) -> Self {
        let (name, rules) = (&planner.migration.name, &planner.migration.rules);
        let mut forecasts =
            Self { own: Forecast::new(change, kind), joint: Vec::new(), widened: None, together_with: BTreeSet::new() };
        let mut everyone = planner.peers.of(kind, object, |_| true);
        if everyone.is_empty() && !rules.has_min_age() {
            return forecasts;
        }
        everyone.push(Peer { name, rules });
        // The target's next apply can come before or after the end of a wait for minAge, so both are forecast.
        let until = |time| Sequence::to_the_end(&change.after.to_wire(), &everyone, kind, time);
        let soon = until(now);
        let at_last = everyone.iter().any(|one| one.rules.has_min_age()).then(|| until(Timestamp::MAX));
        for then in [&soon].into_iter().chain(at_last.as_ref().filter(|later| later.entries != soon.entries)) {
            if !then.transfers.is_empty() {
                forecasts.joint.extend(Joint::new(&change.before, name, transfers, then, kind));
            }
        }

        let Ok(actual) = Entries::parse(&object.managed_fields) else { return forecasts };
        let assumes_earlier_writes = !actual.same_ownership(&change.before, None);
        if (assumes_earlier_writes || !soon.transfers.is_empty())
            && let Some(Joint { ours, others, .. }) = Joint::new(&actual, name, transfers, &soon, kind)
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

impl<'a> Probed<'a> {
    /// `None` if the server could not be asked.
    pub fn new(forecast: &Forecast, evidence: &'a Evidence) -> Result<Option<Self>, Need> {
        let Some(values) = evidence.values()? else { return Ok(None) };
        let probe = match forecast.probe_removals(values) {
            none if none.is_empty() => Some(Cow::Owned(Probe::Accepted(values.clone()))),
            removals => evidence.probe(removals)?.map(Cow::Borrowed),
        };
        Ok(probe.map(|probe| Self { values, probe }))
    }

    /// Whether the probe shows that the server puts this field back as it was.
    pub fn restores(&self, path: &Path) -> bool {
        matches!(&*self.probe, Probe::Accepted(after) if path.value_in(self.values) == path.value_in(after))
    }
}
