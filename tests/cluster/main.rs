//! The binary against a real control plane. One test program, so that control planes can be reused.

mod advice;
mod audit;
mod chart;
mod commands;
mod connecting;
mod contained;
mod cures;
mod failover;
mod false_alarms;
mod faults;
mod files;
mod forecast;
mod generated;
mod harmless;
mod harness;
mod journal;
mod manual;
mod monitoring;
mod operator;
mod samples;
mod together;
mod unchecked;
mod undo;
mod undo_order;
