//! `spec.editsBefore`: an approval is for the edits that were there, and not for tomorrow's hot fix.
//!
//! The server does not date the entry of `kubectl scale`. So a migration that may take one notes for each object whether
//! it has one, and dates it by when it appears.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Rewrite, Rules, holds};
use crate::{
    api::Notice,
    object::Metadata,
    ssa::{Entry, SCALE, WireEntry},
    tools::Role,
};

/// What a migration has last noted of one object. The journal stores it, so it is a public format.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Sighting {
    /// The object's resourceVersion, which puts its sightings in order.
    pub revision: u64,
    /// The person who has an undated scale entry, if anyone has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scaled_by: Option<Box<str>>,
    /// The date that we give that entry. With no entry, the latest `editsBefore` for which this sighting counts.
    pub time: Timestamp,
}

impl Sighting {
    /// Of one object's sightings, the greatest counts.
    pub fn order(&self) -> (u64, Timestamp) {
        (self.revision, self.time)
    }

    /// The next one, if the object shows anything new.
    pub fn after(earlier: Option<&Self>, object: &Metadata, rules: &Rules, now: Timestamp) -> Option<Self> {
        let limit = rules.edits_before?;
        let revision = object.revision().map_or(0, u64::from);
        if earlier.is_some_and(|earlier| earlier.revision > revision) {
            return None;
        }
        // A later limit approves what has come since, so the object is then seen for the first time again.
        let earlier = earlier.filter(|earlier| earlier.scaled_by.is_some() || earlier.time >= limit);
        let is_scaled_by_hand = |entry: &&WireEntry| {
            entry.subresource == SCALE && entry.time.is_none() && Role::may_be_person(&entry.manager)
        };
        let scaled_by = object.managed_fields.iter().find(is_scaled_by_hand).map(|entry| entry.manager.as_str().into());
        let created = object.creation_timestamp.unwrap_or(limit);
        let time = match (earlier, &scaled_by) {
            (Some(earlier), _) if earlier.scaled_by == scaled_by => return None,
            // Any entry on a new object is new, so there is nothing to note until it has one.
            (None, None) if created > limit => return None,
            (_, None) => next_second(now).max(limit),
            (None, Some(_)) if created <= limit => created,
            (_, Some(_)) => next_second(now),
        };
        Some(Self { revision, scaled_by, time })
    }
}

/// Limits have whole seconds, and what comes within the second of one must count as later.
fn next_second(now: Timestamp) -> Timestamp {
    Timestamp::from_second(now.as_second() + 1).unwrap_or(now)
}

impl Rewrite {
    /// The hold, if it takes a field from a person's entry that is newer than the limit.
    pub fn new_edit(&self, rules: &Rules, object: &Metadata, sighting: Option<&Sighting>) -> Option<Notice> {
        let limit = rules.edits_before?;
        let date = |entry: &Entry| {
            let sighting = sighting.filter(|sighting| sighting.scaled_by.as_deref() == Some(&entry.manager));
            entry.time.or(sighting.map(|sighting| sighting.time)).or(object.creation_timestamp)
        };
        let mut new_edits = Vec::new();
        for entry in self.before.iter().filter(|entry| rules.is_legacy_entry(entry) && Role::of(entry) == Role::Person)
        {
            let taken = entry.fields.difference(self.after.fields_like(entry));
            if let Some(time) = date(entry).filter(|time| *time > limit && !taken.is_empty()) {
                new_edits.push((time, entry, taken));
            }
        }
        let (time, entry, taken) = new_edits.into_iter().max_by_key(|(time, ..)| *time)?;
        Some(holds::new_edit(entry, &taken.leaves(), time))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::Spec;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    /// Sees an object once a second from 100 on, where `s` has a scale entry and `-` has none. Gives that entry's date.
    fn date(created: i64, states: &str, limits: impl Fn(i64) -> i64) -> i64 {
        let mut sighting = None;
        for (second, state) in (100..).zip(states.chars()) {
            let legacy = json!([{"name": "kubectl", "subresources": ["scale"], "action": "Drop"}]);
            let spec = Spec::read(json!({"legacyManagers": legacy, "editsBefore": at(limits(second))})).unwrap();
            let entry = json!({
                "manager": "kubectl", "operation": "Update", "apiVersion": "apps/v1", "subresource": "scale",
                "fieldsType": "FieldsV1", "fieldsV1": {"f:spec": {"f:replicas": {}}},
            });
            let entries = Vec::from_iter((state == 's').then_some(entry));
            let object = json!({"resourceVersion": second.to_string(), "creationTimestamp": at(created), "managedFields": entries});
            let object = serde_json::from_str(&object.to_string()).unwrap();
            sighting =
                Sighting::after(sighting.as_ref(), &object, &Rules::new(&spec).unwrap(), at(second)).or(sighting);
        }
        sighting.unwrap().time.as_second()
    }

    #[test]
    fn an_undated_entry_is_as_old_as_its_object_only_if_it_was_there_from_the_first() {
        for (created, states, expected) in
            [(10, "s", 10), (10, "sss", 10), (10, "-s", 102), (10, "-sss", 102), (10, "s-s", 103), (60, "s", 101)]
        {
            assert_eq!(date(created, states, |_| 50), expected, "{states}");
        }
    }

    #[test]
    fn a_later_limit_approves_an_entry_that_came_while_no_one_looked() {
        assert_eq!(date(10, "-s", |second| if second == 100 { 50 } else { 200 }), 10);
    }
}
