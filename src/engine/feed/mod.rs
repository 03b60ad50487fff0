//! Where a run's objects come from: informers for a migration, and the journal for a revert.

mod attachments;
mod informer;
mod informers;
mod lookups;
mod namespaces;
mod targets;

pub use informer::{Following, InformerEvent};
pub use informers::Informers;
pub use lookups::Lookups;
pub use targets::{Objects, follow};
