//! The metadata that a list showed of pending objects, so that without preflight each costs only its write.

use std::{collections::HashSet, sync::Arc};

use jiff::Timestamp;

use crate::{
    object::{Metadata, ObjectKey},
    ssa::WireEntry,
};

/// For all distinct layouts together. An object that doesn't fit is read again by its worker.
const BUDGET: usize = 16 << 20;
const FEWEST_CALLS_BETWEEN_SWEEPS: usize = 1024;

#[derive(Default)]
pub struct Cache {
    layouts: HashSet<Arc<Vec<WireEntry>>>,
    bytes: usize,
    calls_since_sweep: usize,
}

pub struct Cached {
    /// The entries without their times, which is what alike objects have in common.
    layout: Arc<Vec<WireEntry>>,
    /// The UID, resourceVersion and times as JSON, to take one allocation instead of three.
    rest: Box<str>,
}

fn weight(layout: &[WireEntry]) -> usize {
    layout.iter().map(|entry| entry.size() + size_of::<WireEntry>()).sum()
}

impl Cache {
    pub fn keep(&mut self, object: &Metadata) -> Option<Cached> {
        self.sweep_if_due();
        let layout: Vec<_> =
            object.managed_fields.iter().map(|entry| WireEntry { time: None, ..entry.clone() }).collect();
        let layout = self.layouts.get(&layout).cloned().or_else(|| {
            self.bytes = Some(self.bytes + weight(&layout)).filter(|bytes| *bytes <= BUDGET)?;
            Some(Arc::new(layout)).inspect(|layout| _ = self.layouts.insert(layout.clone()))
        })?;
        let times: Vec<_> = object.managed_fields.iter().map(|entry| entry.time.map(Timestamp::as_second)).collect();
        let created = object.creation_timestamp.map(Timestamp::as_second);
        let rest = serde_json::to_string(&(&object.uid, &object.resource_version, created, times)).ok()?;
        Some(Cached { layout, rest: rest.as_str().into() })
    }

    /// Drops the layouts that no object uses any more.
    fn sweep_if_due(&mut self) {
        self.calls_since_sweep += 1;
        if self.calls_since_sweep >= FEWEST_CALLS_BETWEEN_SWEEPS.max(self.layouts.len() / 2) {
            self.calls_since_sweep = 0;
            let unused = self.layouts.extract_if(|layout| Arc::strong_count(layout) == 1);
            self.bytes -= unused.map(|layout| weight(&layout)).sum::<usize>();
        }
    }
}

impl Cached {
    /// Without labels and annotations.
    pub fn restore(&self, key: &ObjectKey) -> Option<Metadata> {
        let (uid, resource_version, created, times): (_, _, _, Vec<_>) = serde_json::from_str(&self.rest).ok()?;
        let timestamp = |second: Option<i64>| Timestamp::from_second(second?).ok();
        let creation_timestamp = timestamp(created);
        let dated = |(entry, time): (&WireEntry, Option<i64>)| WireEntry { time: timestamp(time), ..entry.clone() };
        let managed_fields = self.layout.iter().zip(times).map(dated).collect();
        let namespace = key.namespace().unwrap_or_default().into();
        let name = key.name().into();
        Some(Metadata {
            namespace,
            name,
            uid,
            resource_version,
            creation_timestamp,
            managed_fields,
            ..Default::default()
        })
    }
}
