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
mod revert;
mod rules;
mod schema;
mod takeover;
#[cfg(test)]
mod tests;
mod undo;
mod warning;
mod wire;

pub use classify::{Change, Retention, Verdict, classify};
pub use effect::{Effect, EffectKind};
pub use entry::{Entries, Entry};
pub use exposure::Exposure;
pub use finding::Finding;
pub use forecast::{Forecast, NoForecast, is_only_metadata};
pub use handover::{Transfer, TransferAction};
pub use joint::Joint;
pub use kind::{KindModel, Origin, version_of};
pub use openapi::OpenApi;
pub use peers::{Peer, Sequence};
pub use revert::{JournalledChange, Reversal};
pub use rules::{Rules, Wait, target_subresource};
pub use schema::Schema;
pub use takeover::{LAST_APPLIED, Takeover};
pub use warning::{Warning, WarningKind};
pub use wire::{FieldsType, Flaw, RawJson, WireEntry, read_entries};
