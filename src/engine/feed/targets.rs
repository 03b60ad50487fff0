//! Keeps a run attached to the kinds that it works on, as CRDs come, change and go, and as its manifests are edited.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::{
    sync::mpsc,
    time::{interval_at, sleep},
};

use super::{
    informer::{Handle, Subscription},
    lookups::Triggers,
    namespaces,
};
use crate::{
    api::{Blocker, ManifestSource, Reason, StaleVersions, Target},
    cluster::{ApiError, Resolution, Resource, is_built_in},
    common::backoff,
    engine::{
        context::{Context, Message},
        tracker::{Event, Key, Next, Observation, TargetId, Version},
        worker::{Kind, Reach},
    },
    object::GroupKind,
    store::History,
};

/// How often targets are looked up while one is missing, or while we may not watch CRDs or manifests.
const LONGEST_POLL: Duration = Duration::from_secs(5);
/// How often the schemas that no CRD defines are compared with the server's.
const SCHEMA_CHECK: Duration = Duration::from_secs(60);
/// For so few, a watch in each costs less than one of all the objects in a large cluster.
const FEW_NAMESPACES: usize = 16;

#[derive(Clone, Copy)]
pub enum Objects<'a> {
    /// Those that the spec selects.
    Listed,
    /// Those that this journal can revert.
    Journalled(&'a History),
}

struct Attachments<'a> {
    context: &'a Arc<Context>,
    objects: Objects<'a>,
    kinds: BTreeMap<GroupKind, Attachment>,
    last_id: u32,
    /// The fingerprint of the ConfigMaps that were last parsed, and why that failed, if it did.
    manifests: Option<(u64, Result<(), Blocker>)>,
    /// Since the last `Message::Resolved`.
    detached: Vec<TargetId>,
}

struct Attachment {
    kind: Arc<Kind>,
    /// One for each listed namespace, or one for all.
    targets: Vec<(TargetId, Option<String>)>,
    subscriptions: Vec<Subscription>,
}

/// Ends when the run is stopped. `adjust` says which of a lookup's troubles are blockers.
pub async fn follow(context: &Arc<Context>, objects: Objects<'_>, adjust: fn(&mut Resolution)) {
    let mut attachments =
        Attachments { context, objects, kinds: BTreeMap::new(), last_id: 0, manifests: None, detached: Vec::new() };
    context.stop.run_until_cancelled(attachments.follow(adjust)).await;
}

impl Attachments<'_> {
    async fn follow(&mut self, adjust: fn(&mut Resolution)) {
        let context = self.context;
        let migration = self.context.planner().migration.clone();
        let (targets, selector, manifests) = match self.objects {
            Objects::Listed => (
                migration.spec.targets.clone(),
                migration.spec.namespace_selector.as_ref(),
                migration.spec.manifests.as_deref(),
            ),
            Objects::Journalled(history) => {
                let target = |GroupKind { group, kind }| Target { group, kind, ..Default::default() };
                (history.open_kinds().into_iter().map(target).collect(), None, None)
            }
        };
        let (to_rescan, mut rescans) = mpsc::unbounded_channel();
        let _namespaces = selector.map(move |selector| namespaces::follow(context, selector.into(), to_rescan));
        // No object can be classified before the namespaces are known. With no selector the channel is closed.
        rescans.recv().await;
        let listed = migration.spec.namespaces.clone().filter(|_| matches!(self.objects, Objects::Listed));
        let mut missing = namespaces::check(context, listed.unwrap_or_default()).await;
        let mut triggers = Triggers::start(context, &targets, manifests.unwrap_or_default(), &missing).await;

        let needs_crds = migration.spec.stale_versions != StaleVersions::Hold;
        let mut polls = 0;
        loop {
            missing = namespaces::check(context, missing).await;
            let lookup = async {
                let resolution = match self.update_manifests(manifests).await {
                    Ok(()) => context.engine.catalog.resolve(&targets, needs_crds).await,
                    Err(blocker) => return self.detach_all(blocker),
                };
                self.update(resolution, adjust).await
            };
            let is_final = context.lookups.answer(lookup).await;
            let must_poll = !triggers.all_work() || !is_final;
            let mut poll = pin!(sleep(backoff::delay(polls, LONGEST_POLL)));
            let mut schema_check = interval_at((Instant::now() + SCHEMA_CHECK).into(), SCHEMA_CHECK);
            polls = loop {
                tokio::select! {
                    () = context.lookups.requested() => break 0,
                    () = triggers.changed() => break 0,
                    () = &mut poll, if must_poll => break polls.saturating_add(1),
                    _ = schema_check.tick() => if Box::pin(self.has_newer_schemas()).await { break 0 },
                    Some(namespaces) = rescans.recv() => namespaces.iter().for_each(|namespace| self.rescan(namespace)),
                }
            };
        }
    }

    /// All runs share the server's answers.
    async fn has_newer_schemas(&self) -> bool {
        let since = Instant::now().checked_sub(SCHEMA_CHECK / 2).unwrap_or_else(Instant::now);
        for Attachment { kind, .. } in self.kinds.values() {
            if self.context.engine.catalog.has_newer_schema(&kind.resource.model, since).await {
                return true;
            }
        }
        false
    }

    /// An edit can change the scope and every plan, so each kind is then attached and listed anew.
    async fn update_manifests(&mut self, sources: Option<&[ManifestSource]>) -> Result<(), Blocker> {
        let Some(sources) = sources else { return Ok(()) };
        let stored = self.context.engine.cluster.manifests(sources).await?;
        let fingerprint = stored.fingerprint();
        if let Some((_, result)) = self.manifests.as_ref().filter(|(known, _)| *known == fingerprint) {
            return result.clone();
        }
        self.detach(|_, _| true);
        let result = stored.parse().await.map(|manifests| self.context.send(Message::Manifests(manifests.into())));
        self.manifests.insert((fingerprint, result)).1.clone()
    }

    /// With no kind attached, nothing is planned or written. Returns false, since the blocker is to be waited out.
    fn detach_all(&mut self, blocker: Blocker) -> bool {
        self.detach(|_, _| true);
        self.context.send(Message::Resolved {
            attached: Vec::new(),
            detached: mem::take(&mut self.detached),
            blockers: vec![blocker],
        });
        false
    }

    fn detach(&mut self, is_outdated: impl FnMut(&GroupKind, &mut Attachment) -> bool) {
        for (_, old) in self.kinds.extract_if(.., is_outdated) {
            old.kind.retire();
            self.detached.extend(old.targets.iter().map(|(id, _)| *id));
        }
    }

    /// Returns whether nothing is left to wait for.
    async fn update(&mut self, mut resolution: Resolution, adjust: fn(&mut Resolution)) -> bool {
        let has_passing_trouble = resolution.blockers.iter().any(|blocker| blocker.reason == Reason::Progressing);
        adjust(&mut resolution);
        let is_final = resolution.is_final();
        let Resolution { resources, mut blockers, .. } = resolution;
        let is_outdated = |id: &GroupKind, old: &Attachment| match resources.get(id) {
            _ if old.kind.is_retired() => true,
            Some(resource) => *resource != old.kind.resource,
            // A built-in kind does not go away, so a failed lookup is no reason to stop working on it.
            None => !(has_passing_trouble && is_built_in(&id.group)),
        };
        let kept = self.kinds.iter().filter(|(id, old)| !is_outdated(id, old));
        let kept: BTreeSet<_> = kept.map(|(id, _)| id.clone()).collect();
        let mut new = Vec::new();
        for (id, resource) in resources.iter().filter(|(id, _)| !kept.contains(id)) {
            match self.reach(resource).await {
                Ok(reach) => new.push(self.attachment(Kind::new(resource.clone(), reach))),
                Err(error) => blockers.push(error.blocker(&format!("list and watch {id}"))),
            }
        }
        self.detach(|id, _| !kept.contains(id));
        let informers = self.informers(&new).unwrap_or_else(|refusal| {
            blockers.push(refusal);
            new.clear();
            Vec::new()
        });
        let is_final = is_final && blockers.is_empty();
        let attached = new.iter().flat_map(|new| new.targets.iter().map(|(id, _)| (*id, new.kind.clone()))).collect();
        // The run must know of a target before the first of its events.
        self.context.send(Message::Resolved { attached, detached: mem::take(&mut self.detached), blockers });
        for (mut attachment, informers) in new.into_iter().zip(informers) {
            self.start(&mut attachment, informers);
            self.kinds.insert(attachment.kind.id.clone(), attachment);
        }
        is_final
    }

    async fn reach(&self, resource: &Resource) -> Result<Reach, ApiError> {
        let engine = &self.context.engine;
        let listed = match (self.objects, self.context.planner().migration.listed_namespaces()) {
            (Objects::Listed, Some(listed)) if resource.namespaced => listed.len(),
            _ => return Ok(Reach::All),
        };
        let is_worth_it = listed > FEW_NAMESPACES || engine.informers.is_crowded();
        Ok(if is_worth_it && engine.informers.may_follow(&resource.collection(None)).await? {
            Reach::Widened
        } else {
            Reach::Each
        })
    }

    fn attachment(&mut self, kind: Kind) -> Attachment {
        let namespaces = match (kind.reach, self.context.planner().migration.listed_namespaces()) {
            (Reach::Each, Some(listed)) => listed.iter().cloned().map(Some).collect(),
            _ => vec![None],
        };
        let numbered = namespaces.into_iter().map(|namespace| {
            self.last_id += 1;
            (TargetId(self.last_id), namespace)
        });
        Attachment { targets: numbered.collect(), kind: kind.into(), subscriptions: Vec::new() }
    }

    /// For each attachment, one for each of its targets. A revert needs none.
    fn informers(&self, attachments: &[Attachment]) -> Result<Vec<Vec<Arc<Handle>>>, Blocker> {
        let collections = |Attachment { kind, targets, .. }: &Attachment| match self.objects {
            Objects::Listed => {
                targets.iter().map(|(_, namespace)| kind.resource.collection(namespace.as_deref())).collect()
            }
            Objects::Journalled(_) => Vec::new(),
        };
        self.context.engine.informers.reserve(attachments.iter().map(collections).collect())
    }

    fn start(&self, Attachment { kind, targets, subscriptions }: &mut Attachment, informers: Vec<Arc<Handle>>) {
        match self.objects {
            Objects::Listed => subscriptions.extend(targets.iter().zip(informers).map(|((id, _), informer)| {
                let id = *id;
                let context = self.context.clone();
                informer.subscribe(move |event| context.send(Message::Informer(id, event)))
            })),
            Objects::Journalled(history) => {
                for (id, _) in targets.iter() {
                    list_journalled(self.context, *id, &kind.id, history);
                }
            }
        }
    }

    fn rescan(&self, namespace: &str) {
        for attachment in self.kinds.values().filter(|attachment| attachment.kind.resource.namespaced) {
            let targets = attachment.targets.iter().zip(&attachment.subscriptions);
            let covering = targets.filter(|((_, own), _)| own.as_deref().is_none_or(|own| own == namespace));
            for (_, subscription) in covering {
                subscription.rescan(namespace);
            }
        }
    }
}

fn list_journalled(context: &Context, target: TargetId, kind: &GroupKind, history: &History) {
    let tell = |event| context.send(Message::Tracker(event));
    let migration = context.planner().migration.clone();
    for (object, uid) in
        history.open_objects(kind, |_| true).into_iter().filter(|(key, _)| migration.chosen.includes(kind, key))
    {
        // A kind is attached anew when its CRD changes. Undoing again could undo another migration's work.
        let next = if context.journal.has_reverted(uid) { Next::Forget } else { Next::Queue(None) };
        tell(Event::Applied(Key { target, object }, Observation::new(Version { uid, ..Version::default() }, next)));
    }
    tell(Event::Listed(target));
    tell(Event::Watching(target, Ok(())));
}
