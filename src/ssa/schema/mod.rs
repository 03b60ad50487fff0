//! OpenAPI, reduced to how the server splits a kind's objects into parts that can be owned. Pure.

mod node;
mod openapi;
mod shape;

pub use node::{Layout, Node, Parts};
pub use openapi::OpenApi;
pub use shape::Schema;
