//! What we know about one object.

use std::{collections::BTreeSet, num::NonZeroU64, sync::Arc, time::Duration};

use jiff::Timestamp;
use serde::Serialize;
use strum::{Display, VariantArray};
use tokio::time::Instant;

use super::cache::Cached;
use crate::{
    api::{Counts, ObjectReason, SKIP_ANNOTATION},
    cluster::ApiError,
    fieldset::Path,
    object::{FLUX_POLICY, Metadata, Uid},
    rewrite::{
        Effect, Exposure, Finding, NoForecast, Retention, Takeover, Transfer, Verdict, Wait, Warning, WarningKind,
        WireEntry,
    },
};

/// A far deadline is reached in steps, so that no arithmetic on it can overflow.
const LONGEST_TIMER: Duration = Duration::from_secs(30 * 86_400);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum State {
    Failed(Arc<Finding>),
    Held(Arc<Finding>),
    Pending,
    /// Pending, and examined with nothing persisted.
    Previewed,
    WaitingForTarget(Option<Takeover>),
    WaitingForAge,
    Retained(Retention),
    /// A revert is through with it, and has something to say.
    Noted(Arc<Finding>),
    /// Nothing to do, and nothing to remember.
    Clean,
}

/// A state as users know it, in the order in which a report shows them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, Serialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Standing {
    Failed,
    Held,
    Done,
    Pending,
    Waiting,
    Retained,
}

/// What a write would do.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Preview {
    pub transfers: Vec<Transfer>,
    /// `None` is no forecast, which is not the same as nothing at risk.
    pub effects: Option<Vec<Effect>>,
    pub gap: Option<NoForecast>,
    /// Inherited fields that stay for as long as another manager owns them too.
    pub spared: Vec<Path>,
    /// Other migrations that it assumes to go ahead as well.
    pub together_with: BTreeSet<String>,
    pub exposed: Vec<Exposure>,
    /// Why the server would refuse an apply that sends just what the target owns today.
    pub rejected: Option<String>,
    pub starts_rollout: bool,
    pub warnings: Vec<Warning>,
    /// What a revert could not give back.
    pub note: Option<Finding>,
}

/// The result of one look at an object.
pub struct Sighting {
    pub uid: Uid,
    pub revision: Option<NonZeroU64>,
    /// The size of the entries that the migration takes. If it grows after a write, a legacy writer is alive.
    pub legacy_size: u32,
    pub state: State,
    pub turn: Turn,
    pub details: Option<Box<Details>>,
}

/// When an object is looked at next. A change to it always brings a new look.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Turn {
    Idle,
    Queued,
    At(Instant),
    /// After a delay that grows with each try: the cause lies outside the object, so no event will tell of its end.
    Retry,
    Busy,
    /// Like `Idle`, and the events of our own writes, up to `revision`, don't count.
    Parked,
}

pub enum Details {
    Cached(Cached),
    Previewed { preview: Option<Arc<Preview>>, entries: Box<[WireEntry]> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum WriteOutcome {
    Written,
    Reverted,
    Conflict,
    Gone,
    Denied,
    Error,
    Mismatch,
}

impl Turn {
    pub fn when(due: Timestamp) -> Self {
        let wait: Duration = due.duration_since(Timestamp::now()).try_into().unwrap_or_default();
        Self::At(Instant::now() + wait.min(LONGEST_TIMER))
    }
}

impl Preview {
    pub fn removes_fields(&self) -> bool {
        self.effects.iter().flatten().any(|effect| !effect.is_harmless())
    }

    pub fn warns_of(&self, kind: WarningKind) -> bool {
        self.warnings.iter().any(|warning| warning.kind == kind)
    }
}

impl State {
    pub fn failed_by(error: &ApiError) -> Self {
        let (reason, message) = match error {
            ApiError::Forbidden(advice) => (ObjectReason::Forbidden, format!("{advice}.")),
            ApiError::NoDryRun(_) => (
                ObjectReason::DryRunUnsupported,
                format!(
                    "the write could not be tried first: {error}. Set spec.preflight to false to write without that \
                     check; a mutating webhook's change then goes unnoticed."
                ),
            ),
            ApiError::Denied(why) | ApiError::Invalid(why) | ApiError::Unsupported(why) => (
                ObjectReason::Denied,
                format!("{why}. Let the migrator's update through, or annotate the object {SKIP_ANNOTATION}=true."),
            ),
            _ => (ObjectReason::RequestFailed, format!("{error}. Cure that; the operator keeps trying.")),
        };
        Self::Failed(Finding::new(reason, message).into())
    }

    pub fn finding(&self) -> Option<&Finding> {
        match self {
            Self::Failed(finding) | Self::Held(finding) | Self::Noted(finding) => Some(finding),
            _ => None,
        }
    }

    pub fn standing(&self) -> Standing {
        match self {
            Self::Failed(_) => Standing::Failed,
            Self::Held(_) => Standing::Held,
            Self::Noted(_) | Self::Clean => Standing::Done,
            Self::Pending | Self::Previewed => Standing::Pending,
            Self::WaitingForTarget(_) | Self::WaitingForAge => Standing::Waiting,
            Self::Retained(_) => Standing::Retained,
        }
    }

    pub fn count_in(&self, counts: &mut Counts) {
        match self.standing() {
            Standing::Failed => counts.failed += 1,
            Standing::Held => counts.held += 1,
            Standing::Done => {}
            Standing::Pending => counts.pending += 1,
            Standing::Waiting => counts.waiting += 1,
            Standing::Retained => counts.retained += 1,
        }
    }

    /// For the states that have no finding.
    pub fn explanation(&self) -> Option<String> {
        let explanation = match self {
            Self::WaitingForTarget(_) => {
                "The target has not applied yet. Let it apply, or set spec.requireTargetApplied to false; its first \
                 apply then removes every inherited field that it does not send, with no forecast."
            }
            Self::WaitingForAge => {
                "The legacy entry is younger than spec.minAge. Wait, or lower that once the manifests have its changes."
            }
            Self::Retained(Retention::Remnant(_)) => {
                "The legacy manager keeps only what spec.keep (by default replicas, among others) or action Release \
                 leaves with it. If an apply conflicts on such a field, apply its present value once, and migrate again."
            }
            Self::Retained(Retention::FluxMerge) => {
                return Some(format!("It is marked {FLUX_POLICY}: Merge, which asks Flux to keep others' fields."));
            }
            _ => return None,
        };
        Some(match self.takeover() {
            Some(tool) => format!("{explanation} {}", tool.warning()),
            None => explanation.into(),
        })
    }

    /// The tool that would take the legacy entry that is left, with no migration.
    pub fn takeover(&self) -> Option<Takeover> {
        match self {
            Self::WaitingForTarget(tool) | Self::Retained(Retention::Remnant(tool)) => *tool,
            _ => None,
        }
    }
}

impl From<&Verdict> for State {
    fn from(verdict: &Verdict) -> Self {
        match verdict {
            Verdict::Untouched => Self::Clean,
            Verdict::Retained(why) => Self::Retained(*why),
            Verdict::Waiting(Wait::ForTarget, takeover) => Self::WaitingForTarget(*takeover),
            Verdict::Waiting(Wait::Until(_), _) => Self::WaitingForAge,
            Verdict::Held(hold) => Self::Held(hold.clone().into()),
            Verdict::Write(..) => Self::Pending,
        }
    }
}

impl Sighting {
    pub fn of(object: &Metadata, state: State) -> Self {
        let turn = if state == State::Pending { Turn::Queued } else { Turn::Idle };
        Self { uid: Uid::of(&object.uid), revision: object.revision(), legacy_size: 0, state, turn, details: None }
    }

    /// For an object that we could not, or need not, read.
    pub fn unread(uid: Uid, state: State, turn: Turn) -> Self {
        Self { uid, revision: None, legacy_size: 0, state, turn, details: None }
    }

    pub fn gone() -> Self {
        Self::unread(Uid::default(), State::Clean, Turn::Idle)
    }

    pub fn take_cached(&mut self) -> Option<Cached> {
        match *self.details.take_if(|details| matches!(**details, Details::Cached(_)))? {
            Details::Cached(cached) => Some(cached),
            Details::Previewed { .. } => None,
        }
    }

    pub fn preview(&self) -> Option<&Arc<Preview>> {
        match self.details.as_deref()? {
            Details::Previewed { preview, .. } => preview.as_ref(),
            Details::Cached(_) => None,
        }
    }
}
