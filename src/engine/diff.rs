//! Makes the requests of a diff. What they mean is decided in the module `diff`.

use std::{
    collections::{BTreeMap, BTreeSet},
    pin::pin,
    sync::Arc,
};

use futures::{Stream, StreamExt, stream};

use super::audit::{JournalsRead, OnProgress};
use crate::{
    cluster::{ApiError, Member, Reader, Resource, Unserved, retried},
    diff::{Definitions, DeployedObjects, DiffRequest, Diffed, Journalled, Pruning, doubt_objects_of_changed_crds},
    object::{GroupKind, ObjectKey},
    probe::{Doubt, Evaluation, NoDryRun, NotWorkedOut, Outcome, Probe},
    sources::{LeftOut, WhyLeftOut},
};

const OBJECTS_AT_ONCE: usize = 16;
const KINDS_AT_ONCE: usize = 8;

pub struct Diff<'a> {
    pub reader: &'a Reader,
    pub applies: &'a DiffRequest,
    pub definitions: &'a Definitions,
    /// It tells whose values a migration has handed to the applier.
    pub past: &'a JournalsRead,
}

impl Diff<'_> {
    /// The result is by kind and name.
    pub async fn run(
        &self,
        left_out: Vec<LeftOut>,
        deployed: Option<&DeployedObjects>,
        on_progress: OnProgress<'_>,
    ) -> Vec<Diffed> {
        let mut next = self.keys_of(self.applies.manifests.iter());
        let mut gone = deployed.map(|deployed| self.keys_of(deployed.objects.names())).unwrap_or_default();
        next.retain(|(id, key)| !deployed.is_some_and(|deployed| self.applies.turns_into_a_hook(id, key, deployed)));
        // An object whose manifest is only invalid is not meant to go.
        let is_left_out =
            |id: &GroupKind, key: &ObjectKey| left_out.iter().any(|one| one.kind == *id && one.name == key.name());
        gone.retain(|object @ (id, key)| !next.contains(object) && !is_left_out(id, key));

        let all = next.len() + gone.len();
        let mut objects = Vec::with_capacity(all);
        let kinds: BTreeSet<_> = next.iter().map(|(id, _)| id.clone()).collect();
        // The server is slow to send a large CRD, and meanwhile we can work on other kinds.
        let fetch_schemas =
            stream::iter(&kinds).for_each_concurrent(KINDS_AT_ONCE, async |id| _ = self.reader.find(id).await);
        let apply = async {
            let mut applied = pin!(self.apply_all(next));
            while let Some(object) = applied.next().await {
                objects.push(object);
                on_progress(objects.len(), all);
            }
        };
        tokio::join!(fetch_schemas, apply);
        doubt_objects_of_changed_crds(&mut objects, self.definitions);

        let pruning = deployed.map_or(Pruning::Always, |deployed| deployed.pruning);
        let deleted = gone
            .iter()
            .map(|(id, key)| async move { Some(Diffed::new(id.clone(), key, self.delete(id, key, pruning).await?)) });
        let deleted: Vec<_> = stream::iter(deleted).buffered(OBJECTS_AT_ONCE).collect().await;
        let has_unnamed = left_out.iter().any(|one| one.name.is_empty() || one.kind.kind.is_empty());
        for mut object in deleted.into_iter().flatten() {
            if has_unnamed && object.diff.outcome == Outcome::Deleted {
                object.diff =
                    Evaluation::unchecked(Doubt::MayBeDeleted("it may be in a document that can't be read".into()));
            }
            objects.push(object);
        }
        objects.extend(left_out.into_iter().map(|one| self.of_left_out(one)));
        objects.sort_by(|a, b| (&a.id, &a.namespace, &a.name).cmp(&(&b.id, &b.namespace, &b.name)));
        objects
    }

    fn keys_of<'n>(
        &self,
        names: impl Iterator<Item = (&'n GroupKind, &'n str, &'n str)>,
    ) -> BTreeSet<(GroupKind, ObjectKey)> {
        names.map(|(id, namespace, name)| (id.clone(), self.key(id, namespace, name))).collect()
    }

    fn key(&self, id: &GroupKind, namespace: &str, name: &str) -> ObjectKey {
        let is_namespaced = match self.reader.discovery.get(id) {
            Some(kind) => kind.namespaced,
            None => self.definitions.of(id).is_none_or(|definition| definition.is_namespaced),
        };
        ObjectKey::new(if is_namespaced { namespace } else { "" }, name)
    }

    /// In any order.
    fn apply_all(&self, objects: BTreeSet<(GroupKind, ObjectKey)>) -> impl Stream<Item = Diffed> {
        let mut by_kind = BTreeMap::<_, BTreeSet<_>>::new();
        for (id, key) in objects {
            by_kind.entry(id).or_default().insert(key);
        }
        let kinds = stream::iter(by_kind).map(|(id, keys)| self.read_kind(id, keys)).buffer_unordered(KINDS_AT_ONCE);
        let apply = move |(id, key, member): (GroupKind, ObjectKey, Option<Member>)| async move {
            let diff = match member {
                Some(member) => self.apply_to(member).await,
                None => self.apply(&id, &key).await,
            };
            Diffed::new(id, &key, diff)
        };
        kinds.flatten().map(apply).buffer_unordered(OBJECTS_AT_ONCE)
    }

    /// Each object comes as a member of a batch, if its kind is served.
    async fn read_kind(
        &self,
        id: GroupKind,
        keys: BTreeSet<ObjectKey>,
    ) -> impl Stream<Item = (GroupKind, ObjectKey, Option<Member>)> {
        let Ok(resource) = self.reader.find(&id).await else {
            return stream::iter(keys).map(move |key| (id.clone(), key, None)).left_stream();
        };
        let batches = stream::iter(self.reader.batches(&resource, keys).await);
        let members = batches.flat_map(|batch| self.reader.members(batch));
        members.map(move |member| (id.clone(), member.key.clone(), Some(member))).right_stream()
    }

    pub async fn apply(&self, id: &GroupKind, key: &ObjectKey) -> Evaluation {
        match self.reader.find(id).await {
            Ok(resource) => self.apply_to(Member { resource, key: key.clone(), object: None }).await,
            Err(Unserved::NoSuchKind) => self.applies.of_unknown_kind(id, key, self.definitions),
            Err(Unserved::GroupUnavailable) => Evaluation::unchecked(NotWorkedOut::GroupUnavailable),
        }
    }

    async fn apply_to(&self, member: Member) -> Evaluation {
        let resource = member.resource.clone();
        let key = member.key.clone();
        let kind = &resource.model;
        // Before a first install, that saves three requests for each object.
        if let Some(namespace) = key.namespace().filter(|namespace| self.reader.lacks_namespace(namespace)) {
            return match self.applies.creation(kind, &key) {
                Ok(creation) => creation.probed(self.applies.without_namespace(namespace)),
                Err(result) => *result,
            };
        }
        let examined = self.reader.examine_member(member, |evidence| {
            let inherited = &self.past.histories.inherited(&evidence.object().metadata, kind);
            let written_by = &|migration: &str| self.past.histories.written_by(migration);
            self.applies.to_existing(
                kind,
                Journalled { inherited, unread: self.past.unread.as_deref(), written_by },
                evidence,
            )
        });
        match examined.await {
            Ok(diff) => diff,
            Err(ApiError::NotFound) => self.create(&resource, &key).await,
            Err(error) => Evaluation::unchecked(NotWorkedOut::RequestFailed(error.to_string())),
        }
    }

    async fn create(&self, resource: &Arc<Resource>, key: &ObjectKey) -> Evaluation {
        let creation = match self.applies.creation(&resource.model, key) {
            Ok(creation) => creation,
            Err(result) => return *result,
        };
        let cluster = &self.reader.cluster;
        let probe =
            match retried(|| cluster.probe_creation(resource, key, &self.applies.manager, &creation.object)).await {
                Ok(probe) => probe,
                Err(ApiError::NotFound) => self.what_is_missing(resource, key).await,
                Err(ApiError::Forbidden(why)) => Probe::NotMade(NoDryRun::Forbidden(why)),
                Err(error) => Probe::NotMade(NoDryRun::Failed(error.to_string())),
            };
        creation.probed(probe)
    }

    /// For a creation that is answered with "not found": its namespace, or the role that a binding names.
    async fn what_is_missing(&self, resource: &Resource, key: &ObjectKey) -> Probe {
        let needs_more = || Probe::NotMade(NoDryRun::MissingReference);
        let Some(namespace) = key.namespace() else { return needs_more() };
        match self.reader.look_for_namespace(namespace).await {
            Ok(()) => needs_more(),
            Err(ApiError::Forbidden(_)) if resource.model.kind == "RoleBinding" => needs_more(),
            Err(_) => self.applies.without_namespace(namespace),
        }
    }

    /// `None` if it is gone already.
    async fn delete(&self, id: &GroupKind, key: &ObjectKey, pruning: Pruning) -> Option<Evaluation> {
        let unchecked = |why: String| Evaluation::unchecked(Doubt::MayBeDeleted(format!("it can't be read: {why}")));
        let resource = match self.reader.find(id).await {
            Ok(resource) => resource,
            Err(Unserved::NoSuchKind) => return None,
            Err(why) => return Some(unchecked(why.to_string())),
        };
        match retried(|| self.reader.cluster.read(&resource, key, false)).await {
            Ok(object) => Some(self.applies.deletion(id, &object.metadata, pruning)),
            Err(ApiError::NotFound) => None,
            Err(error) => Some(unchecked(error.to_string())),
        }
    }

    fn of_left_out(&self, LeftOut { kind, namespace, name, why }: LeftOut) -> Diffed {
        let diff = match why {
            WhyLeftOut::Invalid(error) => Evaluation::rejected(error.without_quotations()),
            WhyLeftOut::Nameless { is_hook: true, .. } => {
                Evaluation::skipped("it is a hook, and is made anew when it runs")
            }
            WhyLeftOut::Nameless { place, .. } => {
                Evaluation::rejected(format!("an apply needs metadata.name, and takes no generateName ({place})"))
            }
        };
        let key = self.key(&kind, &namespace, &name);
        Diffed::new(kind, &key, diff)
    }
}
