//! Classifies what a feed shows, with no request.

use std::sync::Arc;

use super::{
    Duty, Migration, Preview,
    backlog::{ScopeId, Ticket},
    feed::FeedEvent,
    kind::Kind,
    state::{Details, Sighting, State, Turn},
};
use crate::{
    api::Reason,
    cluster::ApiError,
    object::{Metadata, Uid},
    rewrite::{KindModel, Verdict, Wait, WireEntry},
};

impl Migration {
    pub(super) fn hear(&self, scope: ScopeId, kind: &Kind, event: FeedEvent<'_>) {
        let health = |obstacle: Option<_>| {
            if let Some(scope) = self.ledger.lock().scopes.get_mut(&scope) {
                (scope.watching, scope.obstacle) = (obstacle.is_none(), obstacle);
            }
        };
        match event {
            FeedEvent::Seen(object) => return self.see(scope, kind, object),
            FeedEvent::Deleted(object) => {
                self.journal.observe(object);
                self.journal.forget(Uid::of(&object.uid));
                self.tidy_if_idle(&self.ledger.lock());
                return self.lose(scope, object);
            }
            FeedEvent::ListStarted => self.ledger.lock().start_list(scope),
            FeedEvent::ListEnded => {
                let mut ledger = self.ledger.lock();
                ledger.end_list(scope);
                self.tidy_if_idle(&ledger);
            }
            FeedEvent::Healthy => health(None),
            FeedEvent::Failing(error) => {
                let mut obstacle = error.obstacle(&format!("list and watch {}", kind.id));
                if obstacle.reason == Reason::Forbidden {
                    obstacle.message += r#" Add "patch" as well; the chart's rbac.extraTargets grants all four."#;
                }
                health(Some(obstacle));
                if *error == ApiError::NoSuchResource {
                    self.look_up_again();
                }
            }
        }
        self.report_now();
    }

    fn see(&self, scope: ScopeId, kind: &Kind, object: &Metadata) {
        let model = &kind.resource.model;
        if self.journal.observe(object) {
            self.tidy_if_idle(&self.ledger.lock());
        }
        if !self.definition.selects(model, object) {
            return self.lose(scope, object);
        }
        let mut sighting = self.sight(model, object, self.judge(model, object));
        if sighting.state == State::Pending && !self.definition.spec.preflight && !self.previews() {
            sighting.details = self.engine.cache.lock().keep(object).map(|cached| Details::Cached(cached).into());
        }
        let has_turn = sighting.turn != Turn::Idle;
        let was_written = has_turn && self.journal.has_written(sighting.uid);
        let mut ledger = self.ledger.lock();
        let is_news = ledger.seen.note(&self.definition.rules, object, &sighting.state);
        if ledger.see(Ticket { scope, key: object.key() }, sighting, was_written) || is_news {
            self.report_soon();
        }
        if has_turn {
            self.work_arrived.notify_one();
        }
    }

    fn lose(&self, scope: ScopeId, object: &Metadata) {
        if self.ledger.lock().remove(Ticket { scope, key: object.key() }, Uid::of(&object.uid)) {
            self.report_soon();
        }
    }

    pub(super) fn judge(&self, kind: &KindModel, object: &Metadata) -> Verdict {
        self.in_company(|company| company.judge(kind, object))
    }

    pub(super) fn sight(&self, kind: &KindModel, object: &Metadata, verdict: Verdict) -> Sighting {
        let rules = &self.definition.rules;
        let is_legacy =
            |entry: &&WireEntry| rules.takes(entry) || kind.may_cure(&entry.api_version, rules.stale_versions);
        let legacy_size: usize = object.managed_fields.iter().filter(is_legacy).map(WireEntry::size).sum();
        let mut sighting = Sighting::of(object, State::from(&verdict));
        sighting.legacy_size = legacy_size.try_into().unwrap_or(u32::MAX);
        if let Verdict::Waiting(Wait::Until(due), _) = verdict {
            sighting.turn = Turn::when(due);
        }
        if !matches!(sighting.state, State::Clean | State::Pending) {
            sighting.details = self.details(None, &object.managed_fields);
        }
        sighting
    }

    /// What is worth remembering for a report. `entries` is the list as it would be afterwards.
    pub(super) fn details(&self, preview: Option<Preview>, entries: &[WireEntry]) -> Option<Box<Details>> {
        let with_entries = self.engine.settings.duty == Duty::Plan { with_entries: true };
        let entries = if with_entries { entries } else { &[] };
        let preview = preview.filter(|_| self.previews()).map(Arc::new);
        (with_entries || preview.is_some()).then(|| Details::Previewed { preview, entries: entries.into() }.into())
    }
}
