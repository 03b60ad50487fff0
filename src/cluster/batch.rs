//! Reads many known objects of one kind: by list pages where that is cheaper than a request for each.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use futures::{Stream, StreamExt, stream};
use kube::api::ListParams;

use super::{Reader, Resource};
use crate::object::{Object, ObjectKey};

const PAGE_SIZE: u32 = 100;

/// Pages pay off from this many objects, if they are at least one in `SPARSEST` of those that the pages would hold.
const FEWEST: usize = 3;
const SPARSEST: usize = 4;
/// Counting a kind's objects is a request too, so it takes more than `FEWEST` to pay off.
const FEWEST_TO_COUNT: usize = 6;

pub struct Batch {
    pub resource: Arc<Resource>,
    /// `None` is all of them.
    pub namespace: Option<String>,
    pub keys: BTreeSet<ObjectKey>,
    /// How many objects of the kind are there in all.
    pub listed: usize,
}

/// An object of a batch.
pub struct Member {
    pub resource: Arc<Resource>,
    pub key: ObjectKey,
    /// `None` if it is yet to be read.
    pub object: Option<Object>,
}

impl Batch {
    pub fn is_worth_pages(&self) -> bool {
        self.keys.len() >= FEWEST && self.keys.len() * SPARSEST >= self.listed && may_be_paged(&self.resource)
    }
}

/// Secrets that no one has asked for are never read.
fn may_be_paged(resource: &Resource) -> bool {
    !(resource.model.group.is_empty() && resource.model.kind == "Secret")
}

impl Reader {
    /// Makes one batch for the whole cluster if its pages pay off, and otherwise one for each namespace.
    pub async fn batches(&self, resource: &Arc<Resource>, keys: BTreeSet<ObjectKey>) -> Vec<Batch> {
        let mut by_namespace = BTreeMap::<_, BTreeSet<_>>::new();
        for key in &keys {
            by_namespace.entry(key.namespace().map(String::from)).or_default().insert(key.clone());
        }
        if by_namespace.len() > 1 {
            let whole = self.batch(resource, None, keys).await;
            if whole.is_worth_pages() {
                return vec![whole];
            }
        }
        let mut batches = Vec::new();
        for (namespace, keys) in by_namespace {
            batches.push(self.batch(resource, namespace, keys).await);
        }
        batches
    }

    /// Objects that can't be counted, as without the right to `list`, are read one by one.
    async fn batch(&self, resource: &Arc<Resource>, namespace: Option<String>, keys: BTreeSet<ObjectKey>) -> Batch {
        let mut listed = None;
        if keys.len() >= FEWEST_TO_COUNT && may_be_paged(resource) {
            listed = self.cluster.count(&resource.collection(namespace.as_deref())).await.ok().flatten();
        }
        Batch { resource: resource.clone(), namespace, keys, listed: listed.unwrap_or(usize::MAX) }
    }

    /// Gives each of its keys once. A page that fails only leaves its objects to be read one by one.
    pub fn members(&self, batch: Batch) -> impl Stream<Item = Member> {
        let first_page = batch.is_worth_pages().then(String::new);
        let pages = stream::unfold((batch, first_page), move |(mut batch, token)| async move {
            if batch.keys.is_empty() {
                return None;
            }
            let (members, next) = self.next_members(&mut batch, token).await;
            Some((stream::iter(members), (batch, next)))
        });
        pages.flatten()
    }

    /// Also gives the token of the next page, if there is one.
    async fn next_members(&self, batch: &mut Batch, token: Option<String>) -> (Vec<Member>, Option<String>) {
        let resource = batch.resource.clone();
        let member = |key, object| Member { resource: resource.clone(), key, object };
        let Some(token) = token else {
            return (std::mem::take(&mut batch.keys).into_iter().map(|key| member(key, None)).collect(), None);
        };
        let mut params = ListParams::default().limit(PAGE_SIZE).continue_token(&token);
        if resource.model.kind == "ConfigMap" {
            // Helm's records are large, and hold a release's values.
            params = params.labels("owner!=helm");
        }
        let Ok((objects, next)) = self.cluster.whole_page(&resource, batch.namespace.as_deref(), &params).await else {
            return (Vec::new(), None);
        };
        let wanted = objects.into_iter().filter(|object| batch.keys.remove(&object.metadata.key()));
        let members = wanted.map(|object| member(object.metadata.key(), Some(object))).collect();
        (members, Some(next).filter(|next| !next.is_empty()))
    }
}
