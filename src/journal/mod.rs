//! The undo journal: each object's entries before and after a write, kept in ConfigMaps. See `docs/journal.md`.
//!
//! ```text
//! Recorder ─ steps, then marks ─► Store (append-only records) ─► History ─► revert, counts, compaction
//! ```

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
pub use format::{Step, StepId};
pub use history::{History, OpenStep, Totals};
pub use others::OtherJournals;
pub use recorder::Recorder;
pub use store::{Size, Store};
