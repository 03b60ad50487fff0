//! When to send a Warning Event about objects that have newly come into some trouble.

use std::{collections::BTreeSet, time::Duration};

use tokio::time::Instant;

use crate::{
    api::{ObjectReason, Problem, Status},
    common::text::count,
};

/// One bad release can touch thousands of objects, so the Events of one reason come no more often than this.
const INTERVAL: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Alarm {
    pub reason: ObjectReason,
    /// How many objects have been told of, the samples among them, and when.
    told: i64,
    samples: BTreeSet<String>,
    at: Option<Instant>,
}

#[derive(Debug, PartialEq)]
pub enum Due {
    Never,
    After(Duration),
    /// With the Event's message.
    Now(String),
}

/// `status.problems` has only samples, so `new_edits` gives the count of those.
fn objects(reason: ObjectReason, status: &Status, new_edits: i64) -> i64 {
    if reason == ObjectReason::NewEdit { new_edits } else { status.unexpected() }
}

fn samples(reason: ObjectReason, status: &Status) -> Vec<&Problem> {
    status.problems.iter().filter(|problem| problem.reason == reason.to_string()).collect()
}

impl Alarm {
    /// Whatever a stored status has was told by the operator that wrote it.
    pub fn all_after(stored: &Status) -> [Self; 2] {
        [ObjectReason::UnexpectedRemoval, ObjectReason::NewEdit].map(|reason| {
            let samples: BTreeSet<_> = samples(reason, stored).iter().map(|problem| problem.message.clone()).collect();
            Self { reason, told: objects(reason, stored, samples.len() as i64), samples, at: None }
        })
    }

    pub fn check(&mut self, status: &Status, new_edits: i64, now: Instant) -> Due {
        let objects = objects(self.reason, status, new_edits);
        let samples = samples(self.reason, status);
        let messages = samples.iter().map(|problem| problem.message.clone()).collect();
        let new_sample = samples.iter().find(|problem| !self.samples.contains(&problem.message));
        // A second edit of a held object is news. Which samples of removals are shown changes as others are cured.
        let is_news = objects > self.told || (self.reason == ObjectReason::NewEdit && new_sample.is_some());
        if !is_news {
            // A restarted run counts from zero, and must not tell the same again when it gets there.
            if !status.is_progressing() {
                (self.told, self.samples) = (objects, messages);
            }
            return Due::Never;
        }
        if let Some(wait) = self.at.map(|at| INTERVAL.saturating_sub(now - at)).filter(|wait| !wait.is_zero()) {
            return Due::After(wait);
        }
        let sample = new_sample.or(samples.first()).map_or("", |problem| &problem.message);
        let message = match self.reason {
            ObjectReason::NewEdit => format!("A new edit holds {}. {sample}", count(objects, "object")),
            _ => format!("An apply has removed more than was forecast from {}. {sample}", count(objects, "object")),
        };
        (self.told, self.samples, self.at) = (objects, messages, Some(now));
        Due::Now(message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holding(names: &str) -> Status {
        let problem = |name: char| Problem {
            kind: "ConfigMap".into(),
            namespace: String::new(),
            name: name.into(),
            reason: "NewEdit".into(),
            message: name.into(),
        };
        Status { problems: names.chars().map(problem).collect(), ..Status::default() }
    }

    #[test]
    fn each_new_object_is_told_once_and_at_most_once_a_minute() {
        let [_, mut alarm] = Alarm::all_after(&holding("a"));
        let start = Instant::now();
        for (second, held, due) in [
            (0, "a", Due::Never),
            (1, "ab", Due::Now("A new edit holds 2 objects. b".into())),
            (2, "b", Due::Never),
            (31, "c", Due::After(Duration::from_secs(30))),
            (61, "c", Due::Now("A new edit holds 1 object. c".into())),
        ] {
            assert_eq!(alarm.check(&holding(held), held.len() as i64, start + Duration::from_secs(second)), due);
        }
    }
}
