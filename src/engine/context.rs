//! What the parts of one run share, and the messages by which they tell its state what has happened.

use std::{
    collections::HashSet,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::{
    Engine,
    feed::{InformerEvent, Lookups},
    throttle::Lanes,
    worker::Kind,
};
use crate::{
    api::Blocker,
    cluster::ApiError,
    common::sync::Lock,
    engine::{
        report::JournalContents,
        tracker::{Event, TargetId, Version},
    },
    migration::plan::{Planner, Sourced},
    object::Metadata,
    ssa::KindModel,
    store::Recorder,
};

pub struct Context {
    pub engine: Arc<Engine>,
    pub journal: Recorder,
    pub stop: CancellationToken,
    pub lookups: Lookups,
    pub lanes: Lanes,
    /// These two are set by the run's state alone.
    pub planner: Lock<Arc<Planner>>,
    pub more_jobs_are_coming: AtomicBool,
    /// Whether the state was last told of trouble with the other journals.
    pub has_journal_trouble: AtomicBool,
    pub inbox: mpsc::UnboundedSender<Message>,
}

pub enum Message {
    Tracker(Event),
    Informer(TargetId, InformerEvent),
    /// The targets have been looked up.
    Resolved {
        attached: Vec<(TargetId, Arc<Kind>)>,
        detached: Vec<TargetId>,
        blockers: Vec<Blocker>,
    },
    /// What `namespaceSelector` picks now.
    Namespaces(HashSet<String>),
    /// What the spec's sources hold now. The sender is told once plans go by them, and `Resolved` follows.
    Sources(Sourced, oneshot::Sender<()>),
    /// Warnings about the names in `spec.namespaces`.
    NamespacesChecked(Vec<String>),
    NamespacesBlocked(Option<Blocker>),
    JournalOpened(JournalContents),
    /// What keeps the other migrations' journals from being read in full, if anything does.
    OtherJournalsRead(Option<String>),
    /// An object as our write has left it. Its event may come only after its job has ended.
    Written(TargetId, Box<Metadata>),
    JournalBlocked(Option<Blocker>),
    /// Markers were saved, or the journal was compacted.
    JournalMaintained(Result<(), ApiError>),
    /// A job has failed and will be retried. This is the sentence that says why.
    Retrying(String),
}

impl Context {
    /// A message after the run's end is dropped.
    pub fn send(&self, message: Message) {
        self.inbox.send(message).ok();
    }

    pub fn planner(&self) -> Arc<Planner> {
        self.planner.lock().clone()
    }

    pub fn note_other_journals(&self, trouble: Option<String>) {
        if self.has_journal_trouble.swap(trouble.is_some(), Relaxed) != trouble.is_some() {
            self.send(Message::OtherJournalsRead(trouble));
        }
    }

    pub fn version_of(&self, kind: &KindModel, object: &Metadata) -> Version {
        Version::of(object, self.planner.lock().legacy_size(kind, object))
    }
}
