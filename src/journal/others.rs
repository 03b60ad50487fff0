//! What all the journals say about one object. By that a revert avoids undoing other migrations' writes.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use kube::ResourceExt;
use tokio::{sync::Mutex, time::Instant};

use super::{History, OpenIntent, Store};
use crate::{cluster::ApiError, object::Metadata, ownership::Entries};

/// Another revert closes its intents with no change to our objects, so the journals are also listed again after this.
const LONGEST_UNLISTED: Duration = Duration::from_secs(2);

pub struct OtherJournals {
    store: Store,
    own_name: String,
    cache: Mutex<Cache>,
}

#[derive(Default)]
struct Cache {
    /// When they were last listed, and the list's resourceVersion.
    listed: Option<(Instant, u64)>,
    journals: BTreeMap<String, Journal>,
}

struct Journal {
    record_names: BTreeSet<String>,
    /// `None` if it has nothing to undo on any of our objects.
    history: Option<History>,
}

impl OtherJournals {
    pub fn new(store: Store, own_name: &str) -> Self {
        Self { store, own_name: own_name.into(), cache: Mutex::default() }
    }

    /// The open intents on one of `own`'s objects, each with the name of its migration.
    pub async fn open_intents(&self, own: &History, object: &Metadata) -> Result<Vec<(String, OpenIntent)>, ApiError> {
        let mut cache = self.cache.lock().await;
        // An intent is stored before its write, so a list that is newer than the object has every intent that changed it.
        let is_current = cache.listed.is_some_and(|(time, revision)| {
            time.elapsed() < LONGEST_UNLISTED && object.revision().is_some_and(|own| own.get() <= revision)
        });
        if !is_current {
            self.refresh(&mut cache, own).await?;
        }
        let histories = cache.journals.iter().filter_map(|(name, journal)| Some((name, journal.history.as_ref()?)));
        let named = |(name, history): (&String, &History)| -> Vec<_> {
            history.open_intents(&object.uid).into_iter().map(|intent| (name.clone(), intent)).collect()
        };
        Ok(histories.flat_map(named).collect())
    }

    async fn refresh(&self, cache: &mut Cache, own: &History) -> Result<(), ApiError> {
        let (mut journals, revision) = self.store.journals_and_revision().await?;
        journals.remove(&self.own_name);
        cache.journals.retain(|name, _| journals.contains_key(name));
        for (name, records) in journals {
            let record_names = records.iter().map(ResourceExt::name_any).collect();
            if cache.journals.get(&name).is_none_or(|known| known.record_names != record_names) {
                let history = self.store.history(&name).await?;
                for (record, error) in &history.unreadable {
                    tracing::warn!(record, "not checked for later writes to the same objects: that record {error}");
                }
                let history = Some(history).filter(|history| history.shares_an_object_with(own));
                cache.journals.insert(name, Journal { record_names, history });
            }
        }
        cache.listed = Some((Instant::now(), revision));
        Ok(())
    }
}

impl Store {
    /// The migrations that have written the object and are not reverted, and those with records that can't be read.
    pub async fn migrations_of(&self, object: &Metadata) -> Result<(Vec<String>, Vec<String>), ApiError> {
        let (mut writers, mut unreadable) = (Vec::new(), Vec::new());
        let entries = Entries::parse(&object.managed_fields).unwrap_or_default();
        let was_written =
            |open: &OpenIntent| open.confirmed || open.intent.change().is_ok_and(|change| change.took_effect(&entries));
        for name in self.journals().await?.into_keys() {
            let history = self.history(&name).await?;
            unreadable.extend((!history.unreadable.is_empty()).then(|| name.clone()));
            writers.extend(history.open_intents(&object.uid).iter().any(was_written).then_some(name));
        }
        Ok((writers, unreadable))
    }
}
