//! The conditions of a status, for both resources.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

/// A condition without its times.
pub struct Stance<'a> {
    pub type_: &'static str,
    pub holds: bool,
    pub reason: String,
    pub message: &'a str,
}

pub fn truth(holds: bool) -> &'static str {
    if holds { "True" } else { "False" }
}

/// The server stores whole seconds, and a status must equal itself when it is read back.
pub fn now() -> Time {
    Time(Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default())
}

/// Ready, Reconciling and Stalled, each with whether it holds. Ready has the message in any case.
pub fn kstatus<'a>(holding: [bool; 3], reason: &str, message: &'a str) -> impl Iterator<Item = Stance<'a>> {
    ["Ready", "Reconciling", "Stalled"].into_iter().zip(holding).map(move |(type_, holds)| Stance {
        type_,
        holds,
        reason: reason.into(),
        message: if holds || type_ == "Ready" { message } else { "" },
    })
}

pub fn conditions<'a>(stances: impl Iterator<Item = Stance<'a>>, generation: i64, old: &[Condition]) -> Vec<Condition> {
    let condition = |Stance { type_, holds, reason, message }| {
        let unchanged = old.iter().find(|old| old.type_ == type_ && old.status == truth(holds));
        Condition {
            type_: type_.into(),
            status: truth(holds).into(),
            reason,
            message: message.into(),
            observed_generation: Some(generation),
            last_transition_time: unchanged.map_or_else(now, |old| old.last_transition_time.clone()),
        }
    };
    stances.map(condition).collect()
}
