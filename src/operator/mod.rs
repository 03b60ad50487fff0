//! What only the operator has: its controller, the Lease by which it leads, and its admin port.

pub mod admin;
mod audits;
mod conditions;
pub mod controller;
mod declarations;
pub mod lease;
