//! The undo journal: each object's entries before and after a write, kept in ConfigMaps. See `docs/journal.md`.
//!
//! ```text
//! Recorder ─ intents, then markers ─► Store (append-only records) ─► History ─► revert, counts, compaction
//! ```

mod adoptions;
mod attempt;
mod compact;
mod format;
mod history;
mod others;
mod recorder;
mod retention;
mod store;
#[cfg(test)]
mod tests;

pub use attempt::Attempt;
#[cfg(fuzzing)]
pub use format::Record;
pub use format::{Intent, IntentId, fits};
pub use history::{History, OpenIntent, Totals};
pub use others::OtherJournals;
pub use recorder::Recorder;
pub use store::Store;
