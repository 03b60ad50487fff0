//! The binary against a real control plane. One test program, so that control planes can be reused.

mod advice;
mod approval;
mod audit;
mod backlog;
mod backups;
mod blind_advice;
mod chart;
mod commands;
mod connecting;
mod contained;
mod cures;
mod diagnosis;
mod diagnosis_random;
mod diff;
mod differential;
mod ending;
mod failover;
mod false_alarms;
mod faults;
mod files;
mod fix;
mod follow_through;
mod forecast;
mod generated;
mod gitops;
mod harmless;
mod harness;
mod hidden_losses;
mod inventories;
mod journal;
mod judged;
mod liveness;
mod manifest_files;
mod manifests;
mod manual;
mod model;
mod monitoring;
mod named_paths;
mod new_edits;
mod nothing_lost;
mod operator;
mod overwrites;
mod real_tools;
mod recipes;
mod release;
mod releases;
mod releases_followed;
mod restore;
mod restore_guard;
mod roles;
mod samples;
mod standing_audit;
mod stories;
mod together;
mod unchecked;
mod undo;
mod undo_order;
mod wide;

// The library does not offer its model of an apply, so `model` gets that from the source, with what it needs.
#[allow(dead_code, unused_imports)]
#[path = "../../src/common/mod.rs"]
mod common;
#[allow(dead_code, unused_imports)]
#[path = "../../src/ssa/mod.rs"]
mod ssa;
