//! Kubernetes' server-side apply, as the server does it. Pure, and it knows nothing of migrations or of any tool.

pub mod apply;
mod entries;
pub mod fieldset;
mod kind;
mod schema;

pub use apply::{
    Conflict, LAST_APPLIED, LAST_APPLIED_KEY, Refusal, UNOWNED_METADATA, changes, check, conflicts, field_set, merge,
    ownable_fields, pruned, refused_null, remove,
};
pub use entries::{
    BEFORE_FIRST_APPLY, Entries, Entry, FieldsType, NO_OWNER, Operation, RawJson, SCALE, STATUS, Unreadable, WireEntry,
    as_stored, read_entries,
};
pub use fieldset::{Element, FieldSet, Path, has_fields, is_plain};
pub use kind::{KindModel, Origin, version_of};
pub use schema::{Layout, Node, OpenApi, Parts, Schema};
