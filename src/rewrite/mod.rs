//! From an object's entries and a migration's rules to new entries, a forecast and holds. Pure.
//!
//! ```text
//! entries ─ versions ─ handover ─► Change ─ forecast ─► what the next apply removes
//!                                    └───── undo ◄───── the journal
//! ```

mod classify;
mod effect;
mod entry;
mod exposure;
mod finding;
mod forecast;
mod handover;
pub mod holds;
mod joint;
mod kind;
mod openapi;
mod peers;
mod rules;
mod schema;
#[cfg(test)]
mod tests;
mod undo;
mod wire;

pub use classify::{Change, Verdict, classify};
pub use effect::{Effect, EffectKind};
pub use entry::{Entries, Entry};
pub use exposure::Exposure;
pub use finding::Finding;
pub use forecast::{Forecast, NoForecast};
pub use handover::{Transfer, TransferAction};
pub use joint::Joint;
pub use kind::{KindModel, version_of};
pub use openapi::OpenApi;
pub use peers::{Peer, Sequence};
pub use rules::{Rules, Wait, target_subresource};
pub use schema::Schema;
pub use wire::{FieldsType, RawJson, WireEntry, read_entries};
