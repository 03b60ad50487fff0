//! What a migration makes of one object, from the plan to the restore. Pure.
//!
//! ```text
//! entries + rules ─► ownership ─► forecast ─► plan ─► the write ─► follow: what did the next apply remove?
//!                                              └─► backup ───────► restore
//! ```

pub mod backup;
pub mod follow;
pub mod forecast;
pub mod ownership;
pub mod plan;
pub mod restore;
