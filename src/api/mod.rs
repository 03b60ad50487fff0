//! The `ManagedFieldsMigration` resource: its types, its CRD and its validation.

mod crd;
mod manager;
mod read;
mod reason;
mod selector;
mod spec;
mod status;
mod validate;

pub use crd::crd;
pub use manager::{
    ARGO_CD, BEFORE_FIRST_APPLY, CLIENT_SIDE_APPLY, FLUX, HELM, ManagerPattern, OWN_MANAGER, RESTORE_MANAGER,
    is_shared_name, is_system_name,
};
pub use reason::{Blocker, ObjectReason, Reason, SettledReason};
pub use selector::LabelSelector;
pub use spec::{
    Acceptable, Action, BackupLevel, LegacyManager, MAIN, ManagedFieldsMigration, ManifestSource, Mode, Operation,
    SCALE, STATUS, Spec, StaleVersions, Target, default_keep,
};
pub use status::{Counts, Problem, Removal, Status, TargetStatus};
pub use validate::{InvalidSpec, is_object_name, parse_pattern};

/// Set to `"true"` on an object to have it left alone.
pub const SKIP_ANNOTATION: &str = "ssa-migrator.io/skip";
/// Marks the ConfigMaps that hold a journal.
pub const JOURNAL_LABEL: &str = "ssa-migrator.io/journal";
/// Marks the Secrets that hold backups, and is their type.
pub const BACKUP_LABEL: &str = "ssa-migrator.io/backup";
