//! Moves field ownership in Kubernetes objects from legacy field managers to server-side-apply managers.
//!
//! The product is the `ssa-migrator` command and the `ManagedFieldsMigration` resource; the library offers only
//! the command's entry point. `docs/architecture.md` shows how the modules fit together.

mod admin;
mod api;
mod apply;
mod audit;
mod backoff;
mod backup;
mod check;
mod cli;
mod cluster;
mod controller;
mod engine;
mod fieldset;
mod follow;
mod forecast;
#[cfg(fuzzing)]
pub mod fuzzing;
mod input;
mod journal;
mod lease;
mod metrics;
mod object;
mod ownership;
mod packing;
mod plan;
mod report;
mod restore;
mod schema;
mod sync;
mod text;
mod tracker;

pub use cli::main;
