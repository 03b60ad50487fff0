//! Follows which namespaces a `namespaceSelector` picks.

use std::{collections::HashSet, sync::Arc};

use kube::core::{Selector, SelectorExt};
use tokio::sync::mpsc;

use super::informer::{InformerEvent, Subscription};
use crate::{
    cluster::Collection,
    engine::context::{Context, Message},
};

/// After each change it sends the namespaces whose objects must be listed again. The first list sends none.
pub(super) fn follow(
    context: &Arc<Context>,
    selector: Selector,
    rescan: mpsc::UnboundedSender<Vec<String>>,
) -> Subscription {
    let (informers, context) = (&context.engine.informers, context.clone());
    // What we have found so far, and what the run was last told.
    let (mut selected, mut told) = (HashSet::new(), None::<HashSet<String>>);
    let mut is_listing = true;
    informers.subscribe(Collection::namespaces(), move |event| {
        let mut is_changed = false;
        match &event {
            InformerEvent::ListStarted => (selected, is_listing) = (HashSet::new(), true),
            InformerEvent::Listed => (is_changed, is_listing) = (true, false),
            InformerEvent::Applied(page) => page.iter().for_each(|namespace| {
                is_changed |= match selector.matches(&namespace.labels) {
                    true => selected.insert(namespace.name.clone()),
                    false => selected.remove(&namespace.name),
                }
            }),
            InformerEvent::Deleted(page) => {
                page.iter().for_each(|namespace| is_changed |= selected.remove(&namespace.name))
            }
            InformerEvent::Healthy => context.send(Message::NamespacesBlocked(None)),
            InformerEvent::Failing(error) => {
                let blocker = error.blocker("watch namespaces for spec.namespaceSelector");
                context.send(Message::NamespacesBlocked(Some(blocker)));
            }
        }
        if is_changed && !is_listing {
            context.send(Message::Namespaces(selected.clone()));
            let before = told.replace(selected.clone());
            // A deleted namespace has no objects left to list.
            if !matches!(event, InformerEvent::Deleted(_)) {
                rescan.send(before.iter().flat_map(|before| before ^ &selected).collect()).ok();
            }
        }
    })
}
