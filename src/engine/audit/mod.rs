//! Makes the requests of an audit: of whole kinds by their metadata, of one object, or of the applies of manifests.
//! What they mean is decided in the module `audit`.

mod autoscaled;
mod census;
mod kinds;
mod manifests;
mod object;
mod releases;
mod standing;

use serde::Serialize;

pub use self::{
    census::Wanted,
    kinds::{KindsAudit, Pace, Scope},
    manifests::{Applied, Diagnosed, ManifestAudit},
    object::{ObjectAudit, Pruned},
    releases::{ReleaseVerdict, Verdict},
    standing::{Gap, Scan},
};
use crate::{
    common::text::some_of,
    store::{Histories, Journals, Store},
};

/// Is told how many of how many are done.
pub type Headway<'a> = &'a (dyn Fn(usize, usize) + Sync);

#[derive(Serialize)]
pub struct Skipped {
    /// A kind, an API group or an object.
    pub name: String,
    pub reason: String,
}

/// What migrations have written, which tells what an applier has only inherited.
pub struct Past {
    pub histories: Histories,
    /// What can't be checked, if any journal can't be read.
    pub unchecked: Option<String>,
}

impl Past {
    pub async fn read(store: &Store) -> Self {
        Self::of(&Journals::new(store.clone())).await
    }

    async fn of(journals: &Journals) -> Self {
        let what = "what migrations have written, and so what an applier has only inherited";
        match journals.all().await {
            Ok(histories) if histories.damaged().is_empty() => Self { histories, unchecked: None },
            Ok(histories) => {
                let damaged = some_of(histories.damaged(), 5);
                let why = format!("some of {what}, since the journals of {damaged} have records that can't be read");
                Self { histories, unchecked: Some(why) }
            }
            Err(error) => {
                let why = format!("{what}, since the journals can't be read: {error}");
                Self { histories: Histories::default(), unchecked: Some(why) }
            }
        }
    }
}
