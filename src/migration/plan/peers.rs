//! The migrations that may touch the same objects, and the part that each plays.

use std::{collections::HashSet, sync::Arc};

use super::{Migration, Subject};
use crate::{
    migration::ownership::Peer,
    object::{GroupKind, Metadata, ObjectKey},
    ssa::{FieldSet, KindModel},
};

#[derive(Clone, Default)]
pub struct Peers(Vec<(Arc<Migration>, PeerRole)>);

#[derive(Clone, PartialEq)]
pub enum PeerRole {
    /// It is in Migrate mode.
    Writer,
    /// It is in the cluster in DryRun mode. Previews assume that it goes ahead, but it holds up no write.
    Draft,
    /// It comes later in the files of a plan.
    Later,
    /// It came earlier in the files of a plan, which assumes that it wrote all its objects but these.
    Earlier(Arc<HashSet<(GroupKind, ObjectKey)>>),
}

impl PeerRole {
    pub(super) fn has_written(&self, kind: &KindModel, object: &Metadata) -> bool {
        matches!(self, Self::Earlier(unwritten) if !unwritten.contains(&(GroupKind::of(kind), object.key())))
    }
}

impl FromIterator<(Arc<Migration>, PeerRole)> for Peers {
    fn from_iter<I: IntoIterator<Item = (Arc<Migration>, PeerRole)>>(peers: I) -> Self {
        Self(peers.into_iter().collect())
    }
}

impl Peers {
    pub fn iter(&self) -> impl Iterator<Item = &(Arc<Migration>, PeerRole)> {
        self.0.iter()
    }

    /// For a migration that now has other manifests, or whose `namespaceSelector` picks other namespaces.
    pub fn replace(&mut self, old: &Arc<Migration>, new: Arc<Migration>) {
        if let Some((known, _)) = self.0.iter_mut().find(|(known, _)| Arc::ptr_eq(known, old)) {
            *known = new;
        }
    }

    /// For one that has finished, and so will write nothing more.
    pub fn remove(&mut self, migration: &Arc<Migration>) {
        self.0.retain(|(known, _)| !Arc::ptr_eq(known, migration));
    }

    /// Lets the rest of a plan start from this migration's result.
    pub fn note_planned(&mut self, name: &str, unwritten: impl Iterator<Item = (GroupKind, ObjectKey)>) {
        if let Some((_, role)) = self.0.iter_mut().find(|(one, role)| one.name == name && *role == PeerRole::Later) {
            *role = PeerRole::Earlier(Arc::new(unwritten.collect()));
        }
    }

    /// Those that `other` lacks, or has in another version.
    pub fn not_in(&self, other: &Peers) -> Self {
        self.iter().filter(|(own, _)| !other.iter().any(|(known, _)| Arc::ptr_eq(known, own))).cloned().collect()
    }

    pub fn any_may_select(&self, kind: &KindModel, namespace: &str) -> bool {
        self.iter().any(|(peer, _)| peer.may_select(kind, namespace))
    }

    /// Those that select the object, and whose role is wanted.
    pub(super) fn of(
        &self,
        kind: &KindModel,
        object: &Subject<'_>,
        is_wanted: impl Fn(&PeerRole) -> bool,
    ) -> Vec<Peer<'_>> {
        let peers = self.iter().filter(|(peer, role)| is_wanted(role) && peer.selects(kind, object));
        let peers = peers.filter(|(peer, _)| !peer.leaves_to_flux(kind, object));
        peers.map(|(peer, _)| peer.as_peer(kind, object, FieldSet::empty())).collect()
    }
}
