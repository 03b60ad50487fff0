//! Who owns an object's fields, and how a migration or a revert changes that. Pure.
//!
//! ```text
//! entries + rules ─ handover ─► Change ─ undo ─► the entries after a revert
//! ```

mod classify;
mod dispute;
mod entry;
mod finding;
mod handover;
pub mod holds;
mod revert;
mod rules;
mod sequence;
mod takeover;
#[cfg(test)]
mod tests;
mod undo;
mod unowned;
mod versions;
mod wire;

pub use classify::{Change, Retention, Verdict, classify};
pub use dispute::Peer;
pub use entry::{Entries, Entry, Unreadable};
pub use finding::Finding;
pub use handover::{Transfer, TransferAction};
pub use revert::{JournalledChange, Reversal};
pub use rules::{DEFAULT_KEEP, Rules, Wait, target_subresource};
pub use sequence::Sequence;
pub use takeover::{LAST_APPLIED, LAST_APPLIED_KEY, Takeover};
pub use unowned::{NO_OWNER, as_stored};
pub use wire::{FieldsType, RawJson, WireEntry, read_entries};
