//! OpenAPI, reduced to how the server splits a kind's objects into parts that can be owned. Pure.

mod fit;
mod kind;
mod node;
mod openapi;
mod secrets;
mod shape;

pub use fit::misfit;
pub use kind::{KindModel, Origin, version_of};
pub use node::{Node, Parts};
pub use openapi::OpenApi;
pub use secrets::secrets_in;
pub use shape::Schema;
