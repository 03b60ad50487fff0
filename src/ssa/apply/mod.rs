//! What a server-side apply does to an object, worked out from the schema as the server does it. Pure.
//!
//! ```text
//! manifest ─ check ─► Sent ─ fields ─────────────► prune ◄─ the applier's entry, and the others
//!                       │                            │
//! live object ──────── merge ─────────────────────► remove ─► the result ─ changes ─► conflicts
//! ```
//!
//! Defaults, validation and admission come after this, and only the server can tell those.

mod check;
mod conflicts;
mod fields;
mod merge;
mod prune;
#[cfg(test)]
pub mod tests;

pub use check::{Refusal, check, refused_null};
pub use conflicts::{Conflict, LAST_APPLIED, LAST_APPLIED_KEY, changes, conflicts};
pub use fields::{UNOWNED_METADATA, field_set, ownable_fields};
pub use merge::merge;
pub use prune::{pruned, remove};
