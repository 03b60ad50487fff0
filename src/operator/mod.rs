//! What only the operator has: its controller, the Lease by which it leads, and its admin port.

pub mod admin;
pub mod controller;
pub mod lease;
