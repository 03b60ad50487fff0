//! Reads a backlog of objects by list pages, which saves a request for each.
//!
//! Jobs come in the order of the list that found them, so each page is read when its first object is asked for. This is
//! only a shortcut: whatever it doesn't have is read singly.

use std::{collections::BTreeMap, mem, num::NonZeroU64};

use kube::api::ListParams;

use crate::{
    cluster::{Cluster, Resource},
    engine::Following,
    object::{Metadata, Object, ObjectKey},
};

/// With fewer objects pending, single reads cost the server less.
pub const BACKLOG: i64 = 50;
const FIRST_PAGE: usize = 8;
/// Once this many are listed, it gives up if most of them were not wanted. Until then no page is larger.
const TRIAL: usize = 200;

/// What a page may grow to. Its bytes go by the size of the objects so far.
#[derive(Clone, Copy)]
struct PageLimit {
    objects: usize,
    bytes: usize,
}

/// For one target.
pub struct ReadAhead {
    namespace: Option<String>,
    limit: PageLimit,
    /// The continue token and size of the next page. `None` at the end, and after giving up.
    next: Option<(String, usize)>,
    last_listed: Option<ObjectKey>,
    /// The wanted objects of the last two pages, since a few jobs run at once.
    pages: [BTreeMap<ObjectKey, Object>; 2],
    listed: usize,
    wanted: usize,
}

impl ReadAhead {
    pub fn new(namespace: Option<&str>, following: Following) -> Self {
        // Each page costs the server time in proportion to the objects still to come, but the operator has little memory.
        let limit = match following {
            Following::Watch => PageLimit { objects: 200, bytes: 512 << 10 },
            Following::ListOnce => PageLimit { objects: 4000, bytes: 2 << 20 },
        };
        let (last_listed, pages, listed, wanted) = Default::default();
        Self {
            namespace: namespace.map(String::from),
            limit,
            next: Some((String::new(), FIRST_PAGE)),
            last_listed,
            pages,
            listed,
            wanted,
        }
    }

    pub async fn take(
        &mut self,
        (cluster, resource): (&Cluster, &Resource),
        key: &ObjectKey,
        not_older_than: NonZeroU64,
        is_wanted: impl Fn(&Metadata) -> bool,
    ) -> Option<Object> {
        if let Some((token, size)) = self.next.take_if(|_| self.last_listed.as_ref().is_none_or(|last| last < key)) {
            let params = ListParams::default().limit(size as u32).continue_token(&token);
            match cluster.whole_page(resource, self.namespace.as_deref(), &params).await {
                Ok((objects, token)) => self.add_page(objects, token, is_wanted),
                Err(error) => {
                    tracing::debug!(kind = %resource.group_kind(), "reading objects singly from now on: {error}")
                }
            }
        }
        let object = self.pages.iter_mut().find_map(|page| page.remove(key));
        object.filter(|object| object.metadata.revision() >= Some(not_older_than))
    }

    fn add_page(&mut self, mut objects: Vec<Object>, token: String, is_wanted: impl Fn(&Metadata) -> bool) {
        let bytes: usize = objects.iter().filter_map(Object::size).sum();
        let most = if self.listed + objects.len() > TRIAL { self.limit.objects } else { TRIAL };
        let size = (objects.len() * self.limit.bytes / bytes.max(1)).clamp(1, most);
        self.last_listed = objects.last().map(|object| object.metadata.key()).or(self.last_listed.take());
        self.listed += objects.len();
        objects.retain(|object| is_wanted(&object.metadata));
        self.wanted += objects.len();
        let is_wasteful = self.listed > TRIAL && self.wanted * 4 < self.listed;
        self.next = (!token.is_empty() && !is_wasteful).then_some((token, size));
        let page = objects.into_iter().map(|object| (object.metadata.key(), object)).collect();
        self.pages = [mem::take(&mut self.pages[1]), page];
    }
}
