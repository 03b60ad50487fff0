//! Talking to the API server: the client, discovery, schemas, scanning and the guarded write.

mod answer;
mod autoscalers;
mod call;
mod catalog;
mod client;
mod connect;
mod crds;
mod discovery;
mod error;
mod kubeconfig;
mod limiter;
mod migrations;
mod multiplexer;
mod permission;
mod read;
mod reader;
mod resource;
mod retry;
mod scan;
mod schemas;
mod watch;
mod write;

pub use call::Call;
pub use catalog::{Catalog, Resolution, is_built_in};
pub use client::Cluster;
pub use connect::ConnectError;
pub use discovery::{Discovery, ServedKind, UnknownKind};
pub use error::ApiError;
pub use kubeconfig::Connection;
pub use limiter::RequestLimiter;
pub use reader::{Reader, Unserved, retried};
pub use resource::{Collection, Resource};
pub use retry::with_retries;
pub use watch::{SHORTEST_HEALTHY_WATCH, Watch, WatchEvent};
pub use write::Write;
