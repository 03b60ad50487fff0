//! Tells when a run must look its targets up again, and holds its writes back until it has.

use std::sync::Arc;

use tokio::sync::watch;

use super::informer::{Following, InformerEvent, Subscription};
use crate::{
    api::Target,
    cluster::{Collection, is_built_in},
    engine::context::Context,
};

#[derive(Default)]
pub struct Lookups(watch::Sender<Counts>);

#[derive(Default)]
struct Counts {
    requested: u64,
    answered: u64,
}

/// Requests a lookup whenever a CRD in one of the targets' groups changes.
pub(super) struct CrdWatch {
    /// `None` until that is known.
    pub works: watch::Receiver<Option<bool>>,
    _subscription: Option<Subscription>,
}

impl Lookups {
    pub fn request(&self) {
        self.0.send_modify(|counts| counts.requested += 1);
    }

    /// A changed CRD may have a new storage version, so every write waits for this.
    pub async fn all_answered(&self) {
        self.0.subscribe().wait_for(|counts| counts.answered == counts.requested).await.ok();
    }

    /// A lookup answers only the requests that came before it began.
    pub(super) async fn answer<T>(&self, lookup: impl Future<Output = T>) -> T {
        let requested = self.0.borrow().requested;
        let result = lookup.await;
        self.0.send_modify(|counts| counts.answered = requested);
        result
    }

    pub(super) async fn requested(&self) {
        self.0.subscribe().wait_for(|counts| counts.answered < counts.requested).await.ok();
    }
}

impl CrdWatch {
    pub fn start(context: &Arc<Context>, targets: &[Target]) -> Self {
        let custom = targets.iter().map(Target::api_group).filter(|group| !is_built_in(group));
        let groups: Vec<String> = custom.map(String::from).collect();
        let informers = &context.engine.informers;
        if groups.is_empty() || informers.following == Following::ListOnce {
            return Self { works: watch::channel(Some(true)).1, _subscription: None };
        }
        let (tell, works) = watch::channel(None);
        let (context, mut is_listed) = (context.clone(), false);
        let subscription = informers.subscribe(Collection::crds(), move |event| {
            let say = |works| _ = tell.send_if_modified(|known| known.replace(works) != Some(works));
            let is_ours =
                |name: &str| name.split_once('.').is_some_and(|(_, group)| groups.iter().any(|own| own == group));
            match event {
                InformerEvent::Applied(crds) | InformerEvent::Deleted(crds) => {
                    if is_listed && crds.iter().any(|crd| is_ours(&crd.name)) {
                        context.lookups.request();
                    }
                }
                InformerEvent::ListStarted => {}
                InformerEvent::Listed => is_listed = true,
                InformerEvent::Healthy => say(true),
                InformerEvent::Failing(_) => say(false),
            }
        });
        Self { works, _subscription: Some(subscription) }
    }
}
