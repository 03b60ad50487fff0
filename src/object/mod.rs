//! Kubernetes objects, whether they come from a server or a file. Pure.

mod key;
mod metadata;
mod secrets;
mod whole;

pub use key::{Chosen, GroupKind, ObjectKey, Uid, write_qualified};
pub use metadata::Metadata;
pub use secrets::{MASK, Masked, secrets_in};
pub use whole::{Envelope, Object};
