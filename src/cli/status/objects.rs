//! Finds the journal's objects in the cluster.

use std::collections::{BTreeSet, HashMap};

use crate::{
    cli::{Error, one_object::discover},
    cluster::{Catalog, Cluster},
    migration::follow::Aftermath,
    object::{GroupKind, ObjectKey, Uid},
    ssa::Entries,
    store::History,
};

pub struct Migrated {
    pub id: GroupKind,
    pub key: ObjectKey,
    pub is_deleted: bool,
    pub aftermath: Aftermath,
}

/// Lists each kind and namespace that the journal has objects of.
pub async fn follow(cluster: &Cluster, history: &History, errors: &mut Vec<String>) -> Result<Vec<Migrated>, Error> {
    let discovery = discover(cluster).await?;
    let (catalog, mut migrated) = (Catalog::new(cluster.clone()), Vec::new());
    for id in history.open_kinds() {
        let objects = history.open_objects(&id, |_| true);
        let mut live = HashMap::new();
        let mut unlisted = BTreeSet::new();
        if let Some(kind) = discovery.get(&id) {
            let resource = catalog.readable(kind).await;
            for namespace in objects.iter().map(|(key, _)| key.namespace()).collect::<BTreeSet<_>>() {
                let (collection, mut found) = (resource.collection(namespace), Vec::new());
                let listed = cluster
                    .scan_quickly(&collection, |object| {
                        found.extend(history.has_intents_on(&object.uid).then_some(object))
                    })
                    .await;
                if let Err(error) = listed {
                    errors.push(format!("can't list {collection}: {error}"));
                    unlisted.insert(namespace);
                }
                for object in found {
                    let Ok(entries) = Entries::parse(&object.managed_fields) else {
                        live.insert(Uid::of(&object.uid), Some(Aftermath::unreadable()));
                        continue;
                    };
                    let was_written = history.open_intents(&object.uid).iter().any(|open| open.was_written(&entries));
                    let aftermath = history
                        .inheritance(&object.uid, &entries)
                        .map(|(all, last)| all.aftermath(last, &entries, &resource.model));
                    live.insert(Uid::of(&object.uid), was_written.then(|| aftermath.unwrap_or_default()));
                }
            }
        } else if discovery.unavailable.contains(&id.group) {
            errors.push(format!("can't list {id}: its API group is unavailable"));
            continue;
        }
        for (key, uid) in objects.iter().filter(|(key, _)| !unlisted.contains(&key.namespace())) {
            let (is_deleted, aftermath) = match live.remove(uid) {
                Some(aftermath) => (false, aftermath),
                None => (true, history.has_written(*uid).then(Aftermath::default)),
            };
            migrated.extend(aftermath.map(|aftermath| Migrated {
                id: id.clone(),
                key: key.clone(),
                is_deleted,
                aftermath,
            }));
        }
    }
    migrated.sort_by(|a, b| (&a.id, &a.key).cmp(&(&b.id, &b.key)));
    Ok(migrated)
}
