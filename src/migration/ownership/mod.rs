//! Who owns an object's fields, and how a migration or a revert changes that. Pure.
//!
//! ```text
//! entries + rules ─ handover ─► Rewrite ─ undo ─► the entries after a revert
//! ```

mod classify;
mod dispute;
mod edits;
mod handover;
pub mod holds;
mod revert;
mod rules;
mod sequence;
#[cfg(test)]
mod tests;
mod undo;
mod versions;

pub use classify::{Classification, Retention, Rewrite, classify};
pub use dispute::Peer;
pub use edits::Sighting;
pub use handover::{Transfer, TransferAction};
pub use revert::{JournalledRewrite, Reversal};
pub use rules::{DEFAULT_KEEP, Rules, Wait, target_subresource};
pub use sequence::Sequence;
