//! One migration's view of its objects: a hash for each in scope, and a state for each with a matching entry.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    num::NonZeroU64,
    sync::Arc,
    time::Duration,
};

use tokio::time::Instant;

use super::{
    backlog::{Backlog, ScopeId, Ticket},
    cache::Cached,
    comebacks::Comebacks,
    intern::Interner,
    kind::Kind,
    seen::Seen,
    state::{Details, Preview, Sighting, State, Turn, WriteOutcome},
};
use crate::{
    backoff,
    cluster::{ApiError, Obstacle},
    journal::StepId,
    object::{ObjectKey, Uid},
    rewrite::{Finding, KindModel},
};

/// The longest wait between retries is this, or whatever keeps all of them to `RETRIES_PER_SECOND`.
const LONGEST_RETRY: Duration = Duration::from_secs(30);
const RETRIES_PER_SECOND: u64 = 5;

#[derive(Default)]
pub struct Ledger {
    pub scopes: BTreeMap<ScopeId, Scope>,
    pub backlog: Backlog,
    /// `None` until the targets have been looked up.
    pub target_obstacles: Option<Vec<Obstacle>>,
    pub journal_obstacle: Option<Obstacle>,
    pub namespace_obstacle: Option<Obstacle>,
    pub marks_failing: Option<ApiError>,
    /// Steps that were in journal records which are gone.
    pub missing_steps: u64,
    /// Why a preview could not read the journal.
    pub journal_unread: Option<ApiError>,
    /// Those of objects that a revert is not through with.
    pub undone_steps: HashSet<StepId>,
    pub unreadable_records: Vec<(String, Finding)>,
    pub seen: Seen,
    pub writes: BTreeMap<WriteOutcome, u64>,
    pub reverted: HashSet<Uid>,
    pub comebacks: Comebacks,
    /// Objects that a worker has.
    pub busy: usize,
    /// When the present run of work began, and how many objects it has finished.
    pub stint: Option<(Instant, u32)>,
    next_scope: u32,
    /// The latest news of each busy object, to be applied when its worker is done.
    deferred: HashMap<Ticket, (Sighting, bool)>,
    findings: Interner<Finding>,
    previews: Interner<Preview>,
}

/// One kind, in one namespace or in all.
pub struct Scope {
    pub kind: Arc<Kind>,
    pub listed_once: bool,
    pub listing: bool,
    pub watching: bool,
    pub obstacle: Option<Obstacle>,
    /// With the number of the list that was the latest when each was last seen.
    pub members: HashMap<Uid, u32>,
    pub objects: HashMap<ObjectKey, Tracked>,
    lists: u32,
}

pub struct Tracked {
    pub last: Sighting,
    tries: u8,
    came_back: bool,
}

/// An object's turn with a worker.
pub struct Work {
    pub ticket: Ticket,
    pub kind: Arc<Kind>,
    pub uid: Uid,
    pub tries: u8,
    pub came_back: bool,
    pub cached: Option<Cached>,
    /// For the first read. One after a conflict or an error must be current.
    pub seen_at: Option<NonZeroU64>,
}

impl Ledger {
    pub fn add_scope(&mut self, kind: Arc<Kind>) -> ScopeId {
        self.next_scope += 1;
        let (members, objects) = Default::default();
        let scope = Scope {
            kind,
            listed_once: false,
            listing: true,
            watching: false,
            obstacle: None,
            members,
            objects,
            lists: 0,
        };
        self.scopes.insert(ScopeId(self.next_scope), scope);
        ScopeId(self.next_scope)
    }

    pub fn start_list(&mut self, id: ScopeId) {
        if let Some(scope) = self.scopes.get_mut(&id) {
            scope.lists = scope.lists.wrapping_add(1);
            scope.listing = true;
        }
    }

    pub fn end_list(&mut self, id: ScopeId) {
        let Some(scope) = self.scopes.get_mut(&id) else { return };
        (scope.listing, scope.listed_once) = (false, true);
        scope.members.retain(|_, list| *list == scope.lists);
        let gone = scope.objects.iter().filter(|(_, tracked)| !scope.members.contains_key(&tracked.last.uid));
        for key in gone.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            self.update(Ticket { scope: id, key }, Sighting::gone(), false);
        }
    }

    /// Takes in an object that is in scope. Returns whether that changed anything.
    pub fn see(&mut self, ticket: Ticket, sighting: Sighting, was_written: bool) -> bool {
        let Some(scope) = self.scopes.get_mut(&ticket.scope) else { return false };
        let is_new = scope.members.insert(sighting.uid, scope.lists).is_none();
        let may_be_comeback = was_written && scope.listed_once;
        self.update(ticket, sighting, may_be_comeback) || is_new
    }

    /// Lets go of an object that is deleted or out of scope. Returns whether it was known.
    pub fn remove(&mut self, ticket: Ticket, uid: Uid) -> bool {
        self.comebacks.forget(uid);
        let known = self.scopes.get_mut(&ticket.scope).is_some_and(|scope| scope.members.remove(&uid).is_some());
        self.update(ticket, Sighting::gone(), false) || known
    }

    pub fn take_work(&mut self, now: Instant) -> Option<Work> {
        loop {
            let ticket = self.backlog.pop(now)?;
            let Some(scope) = self.scopes.get_mut(&ticket.scope) else { continue };
            let Some(tracked) = scope.objects.get_mut(&ticket.key) else { continue };
            if tracked.last.turn != Turn::Queued && !matches!(tracked.last.turn, Turn::At(due) if due <= now) {
                continue;
            }
            self.backlog.reschedule(&ticket, tracked.last.turn, Turn::Busy);
            tracked.last.turn = Turn::Busy;
            let cached = tracked.last.take_cached();
            self.busy += 1;
            self.stint.get_or_insert((now, 0));
            let Tracked { tries, came_back, .. } = *tracked;
            let seen_at = tracked.last.revision.filter(|_| tries == 0 && cached.is_none());
            return Some(Work {
                seen_at,
                ticket,
                kind: scope.kind.clone(),
                uid: tracked.last.uid,
                tries,
                came_back,
                cached,
            });
        }
    }

    /// Ends a worker's turn. Returns whether the object's state changed.
    pub fn finish(&mut self, ticket: Ticket, mut result: Sighting) -> bool {
        self.busy -= 1;
        self.stint = self.stint.filter(|_| !self.is_idle()).map(|(since, done)| (since, done.saturating_add(1)));
        let news = self.deferred.remove(&ticket);
        let longest = LONGEST_RETRY.max(Duration::from_secs(self.backlog.timed() as u64 / RETRIES_PER_SECOND));
        let Some(old) = self.tracked(&ticket) else { return false };
        let changed = old.last.state != result.state || old.last.preview() != result.preview();
        let tries = if result.turn == Turn::Retry { old.tries.saturating_add(1) } else { 0 };
        if result.turn == Turn::Retry {
            result.turn = Turn::At(Instant::now() + backoff::delay(old.tries.into(), longest));
        }
        if result.revision.is_none() {
            (result.revision, result.legacy_size) = (old.last.revision, old.last.legacy_size);
        }
        let came_back = old.came_back && matches!(result.state, State::Pending | State::Held(_) | State::Failed(_));
        self.store(ticket.clone(), Tracked { last: result, tries, came_back });
        news.is_some_and(|(news, may_be_comeback)| self.update(ticket, news, may_be_comeback)) || changed
    }

    /// Gives resting objects another turn, chosen by kind, namespace and state.
    pub fn requeue(&mut self, is_chosen: impl Fn(&KindModel, &str, &State) -> bool) {
        for (id, scope) in &mut self.scopes {
            for (key, Tracked { last, .. }) in &mut scope.objects {
                if matches!(last.turn, Turn::Idle | Turn::At(_))
                    && is_chosen(&scope.kind.resource.model, key.namespace().unwrap_or_default(), &last.state)
                {
                    self.backlog.reschedule(&Ticket { scope: *id, key: key.clone() }, last.turn, Turn::Queued);
                    last.turn = Turn::Queued;
                }
            }
        }
    }

    pub fn is_idle(&self) -> bool {
        self.busy == 0 && self.backlog.queued() == 0
    }

    fn tracked(&self, ticket: &Ticket) -> Option<&Tracked> {
        self.scopes.get(&ticket.scope)?.objects.get(&ticket.key)
    }

    /// Applies news from a list or watch.
    fn update(&mut self, ticket: Ticket, mut news: Sighting, may_be_comeback: bool) -> bool {
        let old = self.tracked(&ticket);
        if old.is_some_and(|old| old.last.turn == Turn::Busy) {
            self.deferred.insert(ticket, (news, may_be_comeback));
            return false;
        }
        let changed = old.map_or(&State::Clean, |old| &old.last.state) != &news.state;
        let (mut tries, mut came_back) = (0, may_be_comeback && news.state == State::Pending);
        if let Some(old) = old.filter(|old| old.last.uid == news.uid) {
            let is_old_news = match old.last.turn {
                Turn::Parked => news.revision <= old.last.revision,
                _ => news.revision.is_some() && news.revision == old.last.revision && news.state == State::Pending,
            };
            if is_old_news {
                return false;
            }
            came_back &= old.came_back || news.legacy_size > old.last.legacy_size;
            // Until a worker has looked again, the last examination is the best that we know.
            if news.state == State::Pending
                && matches!(old.last.state, State::Held(_) | State::Failed(_) | State::Previewed)
            {
                news.state = old.last.state.clone();
                let preview = old.last.preview().cloned();
                news.details =
                    preview.map(|preview| Details::Previewed { preview: Some(preview), entries: [].into() }.into());
            }
            // A busy object must not get round its back-off.
            if news.turn == Turn::Queued && old.tries > 0 {
                tries = old.tries;
                if matches!(old.last.state, State::Failed(_) | State::Pending) {
                    news.turn = old.last.turn;
                }
            }
        }
        self.store(ticket, Tracked { last: news, tries, came_back });
        changed
    }

    fn store(&mut self, ticket: Ticket, mut tracked: Tracked) {
        let Some(scope) = self.scopes.get_mut(&ticket.scope) else { return };
        if let State::Held(finding) | State::Failed(finding) | State::Noted(finding) = &mut tracked.last.state {
            *finding = self.findings.share(finding.clone());
        }
        if let Some(Details::Previewed { preview: Some(preview), .. }) = tracked.last.details.as_deref_mut() {
            *preview = self.previews.share(preview.clone());
        }
        let turn = tracked.last.turn;
        let old = match tracked.last.state {
            State::Clean => scope.objects.remove(&ticket.key),
            _ => scope.objects.insert(ticket.key.clone(), tracked),
        };
        self.backlog.reschedule(&ticket, old.map_or(Turn::Idle, |old| old.last.turn), turn);
    }
}
