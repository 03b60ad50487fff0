//! The `ManagedFieldsMigration` resource: its types, its CRD and its validation.

mod crd;
mod fit;
mod manager;
mod pattern;
mod read;
mod reason;
mod selector;
mod sources;
mod spec;
mod status;
mod validate;

pub use crd::crd;
pub use fit::misfit;
pub use manager::ManagerPattern;
pub use pattern::{Pattern, Step};
pub use reason::{Blocker, Notice, ObjectReason, Reason, SettledReason};
pub use selector::LabelSelector;
pub use sources::{
    ALL_NAMESPACES, InventoryKind, InventoryReference, ManifestSource, ObjectReference, ReleaseReference,
    is_release_pattern,
};
pub use spec::{
    Acceptable, Action, BackupLevel, LegacyManager, MAIN, ManagedFieldsMigration, Mode, Spec, StaleVersions, Target,
    default_keep,
};
pub use status::{Counts, Problem, Removal, Status, TargetStatus};
pub use validate::{InvalidSpec, is_object_name, parse_pattern};

pub use crate::tools::SKIP_ANNOTATION;

/// Marks the ConfigMaps that hold a journal.
pub const JOURNAL_LABEL: &str = "ssa-migrator.io/journal";
/// Marks the Secrets that hold backups, and is their type.
pub const BACKUP_LABEL: &str = "ssa-migrator.io/backup";
