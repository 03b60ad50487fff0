//! The few helpers that every part shares.

pub mod backoff;
pub mod check;
pub mod metrics;
pub mod packing;
pub mod sync;
pub mod text;
