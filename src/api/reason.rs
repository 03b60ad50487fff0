//! The words by which a status, a plan and the metrics name a cause. Their spelling is public.

use serde::Serialize;
use strum::Display;

use crate::{common::text, ssa::Path};

/// Why an object is held or failed, or what is worth knowing about its revert or its next apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, Serialize)]
pub enum ObjectReason {
    Unreadable,
    InvalidManifest,
    StaleVersion,
    AmbiguousTarget,
    VersionMismatch,
    ErasesTracking,
    Contested,
    NewEdit,
    DeletesForeignFields,
    DeletesMostFields,
    UnapprovedRemoval,
    UnapprovedOverwrite,
    UnsavedLoss,
    TooLarge,
    ChangesObject,
    LaterMigration,
    TooManyEntries,
    Forbidden,
    Denied,
    DryRunUnsupported,
    RequestFailed,
    WriteMismatch,
    KindStopped,
    FieldsPruned,
    Relabelled,
    TakenBack,
    Skipped,
    UnreadableRecord,
    UnexpectedRemoval,
    ApplyStillFails,
    ApplyUnchecked,
}

impl ObjectReason {
    pub const FAILURES: [Self; 6] = [
        Self::Denied,
        Self::DryRunUnsupported,
        Self::RequestFailed,
        Self::WriteMismatch,
        Self::KindStopped,
        Self::UnreadableRecord,
    ];
    pub const HOLDS: [Self; 17] = [
        Self::Unreadable,
        Self::InvalidManifest,
        Self::StaleVersion,
        Self::AmbiguousTarget,
        Self::VersionMismatch,
        Self::ErasesTracking,
        Self::Contested,
        Self::NewEdit,
        Self::DeletesForeignFields,
        Self::DeletesMostFields,
        Self::UnapprovedRemoval,
        Self::UnapprovedOverwrite,
        Self::UnsavedLoss,
        Self::TooLarge,
        Self::ChangesObject,
        Self::LaterMigration,
        Self::TooManyEntries,
    ];

    pub fn awaits_approval(self) -> bool {
        matches!(self, Self::UnapprovedRemoval | Self::UnapprovedOverwrite)
    }

    /// Whether `spec.accept` can lift such a hold.
    pub fn can_be_accepted(self) -> bool {
        matches!(
            self,
            Self::Contested
                | Self::DeletesForeignFields
                | Self::DeletesMostFields
                | Self::ChangesObject
                | Self::UnsavedLoss
                | Self::NewEdit
        )
    }
}

/// The reason of the conditions. Those that stall come first, the most pressing at the top.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, Serialize)]
pub enum Reason {
    InvalidSpec,
    Forbidden,
    ManifestsUnavailable,
    InventoryUnavailable,
    KindNotFound,
    StorageVersionNotServed,
    TooManyWatches,
    JournalUnavailable,
    BackupUnavailable,
    ObjectsFailed,
    ObjectsHeld,
    Progressing,
    TargetNeverSeen,
    Migrated,
    LimitReached,
    NothingToMigrate,
    DryRunComplete,
    Reverted,
    Finished,
}

impl Reason {
    pub fn is_ready(self) -> bool {
        self >= Self::Migrated
    }

    pub fn needs_attention(self) -> bool {
        !self.is_ready() && self != Self::Progressing
    }

    pub fn is_stalled(self) -> bool {
        self < Self::Progressing
    }
}

/// The reason of the condition Settled, which is True only with the reason `Settled`.
#[derive(Clone, Copy, Debug, PartialEq, Display, Serialize)]
pub enum SettledReason {
    WorkRemains,
    AwaitingApply,
    ApplyStillFails,
    NotFollowed,
    Unchecked,
    Settled,
}

/// Something that keeps a migration, or one of its kinds, from going on.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Blocker {
    /// `Progressing` for trouble that should pass by itself.
    pub reason: Reason,
    pub message: String,
}

impl Blocker {
    pub fn new(reason: Reason, message: impl AsRef<str>) -> Self {
        Self { reason, message: text::printable(message.as_ref()).into_owned() }
    }
}

/// Twenty notices must fit a status with room to spare.
const NOTICE_LIMIT: usize = 1500;

/// What a hold, a failure or a note says about an object. It does not name the object, so that alike objects share one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Notice {
    pub reason: ObjectReason,
    pub message: String,
    /// For `FieldsPruned`: all of them, however few the message names.
    pub paths: Vec<Path>,
    /// Likewise, what a hold awaits approval for.
    pub unapproved_removals: Vec<Path>,
    pub unapproved_overwrites: Vec<Path>,
}

impl Notice {
    pub fn new(reason: ObjectReason, message: impl AsRef<str>) -> Self {
        Self {
            reason,
            message: text::clip(&text::printable(message.as_ref()), NOTICE_LIMIT),
            paths: Vec::new(),
            unapproved_removals: Vec::new(),
            unapproved_overwrites: Vec::new(),
        }
    }
}
