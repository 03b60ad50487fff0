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
mod manifest;
mod merge;
mod prune;
#[cfg(test)]
pub mod tests;

pub use check::{Refusal, refused_null};
pub use conflicts::{Conflict, changes, conflicts};
pub use fields::ownable_fields;
pub use manifest::{Manifest, Sent};
pub use merge::merge;
pub use prune::{pruned, remove};
