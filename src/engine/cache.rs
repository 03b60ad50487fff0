//! What a list told us about pending objects, so that without preflight each costs one request.

use std::sync::Arc;

use jiff::Timestamp;

use super::intern::Interner;
use crate::{
    object::{Metadata, ObjectKey},
    rewrite::WireEntry,
};

/// For distinct sets of entries. An object that doesn't fit is read again when its turn comes.
const BUDGET: usize = 16 << 20;

#[derive(Default)]
pub struct Cache {
    layouts: Interner<Vec<WireEntry>>,
    bytes: usize,
}

pub struct Cached {
    /// The entries without their times, which is what alike objects have in common.
    layout: Arc<Vec<WireEntry>>,
    /// The UID, resourceVersion and times as JSON, to take one allocation instead of three.
    particulars: Box<str>,
}

fn weight(layout: &[WireEntry]) -> usize {
    layout.iter().map(|entry| entry.size() + size_of::<WireEntry>()).sum()
}

impl Cache {
    pub fn keep(&mut self, object: &Metadata) -> Option<Cached> {
        self.layouts.sweep_if_due(|layout| self.bytes -= weight(layout));
        let layout = object.managed_fields.iter().map(|entry| WireEntry { time: None, ..entry.clone() }).collect();
        let layout = self.layouts.get(&layout).or_else(|| {
            self.bytes = Some(self.bytes + weight(&layout)).filter(|bytes| *bytes <= BUDGET)?;
            Some(self.layouts.insert(layout.into()))
        })?;
        let times: Vec<_> = object.managed_fields.iter().map(|entry| entry.time.map(Timestamp::as_second)).collect();
        let particulars = serde_json::to_string(&(&object.uid, &object.resource_version, times)).ok()?;
        Some(Cached { layout, particulars: particulars.as_str().into() })
    }
}

impl Cached {
    /// Without labels and annotations.
    pub fn restore(&self, key: &ObjectKey) -> Option<Metadata> {
        let (uid, resource_version, times): (_, _, Vec<Option<i64>>) = serde_json::from_str(&self.particulars).ok()?;
        let dated = |(entry, time): (&WireEntry, Option<i64>)| WireEntry {
            time: time.and_then(|time| Timestamp::from_second(time).ok()),
            ..entry.clone()
        };
        let managed_fields = self.layout.iter().zip(times).map(dated).collect();
        let (namespace, name) = (key.namespace().unwrap_or_default().into(), key.name().into());
        Some(Metadata { namespace, name, uid, resource_version, managed_fields, ..Default::default() })
    }
}
