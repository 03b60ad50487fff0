//! Talking to the API server: the client, discovery, schemas, scanning and the guarded write.

mod catalog;
mod client;
mod discovery;
mod error;
mod migrations;
mod object;
mod resource;
mod scan;
mod write;

pub use catalog::{Catalog, Resolution};
pub use client::{Call, Cluster, ConnectError, Connection};
pub use discovery::{Discovery, ServedKind};
pub use error::{ApiError, Obstacle};
pub use object::{Metadata, Object, ObjectKey, OwnAnnotations, Uid};
pub use resource::{Collection, GroupKind, Resource};
pub use scan::{Watch, WatchEvent};
pub use write::{Probe, Write};
