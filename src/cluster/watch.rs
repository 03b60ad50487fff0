//! Watching by metadata alone.

use std::{pin::Pin, sync::Arc, time::Duration};

use futures::{Stream, StreamExt, TryStreamExt};
use kube::api::WatchParams;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio_util::{
    codec::{FramedRead, LinesCodec},
    io::StreamReader,
};

use super::{
    ApiError, Call, Cluster, Collection,
    client::{chunks, unreadable_answer},
    multiplexer::Multiplexer,
    permission::Permission,
    with_retries,
};
use crate::{
    object::{Envelope, Metadata},
    text,
};

/// The server ends a watch after this long. One that stays silent for longer is dead.
const WATCH_SECONDS: u32 = 290;
/// Well above what etcd stores, also as JSON.
const LONGEST_EVENT: usize = 32 << 20;

pub enum WatchEvent {
    Changed(Metadata),
    Deleted(Metadata),
    Bookmark(Metadata),
}

pub type Watch = Pin<Box<dyn Stream<Item = Result<WatchEvent, ApiError>> + Send>>;

impl Cluster {
    /// Lets watches share connections from now on, if HTTP/2 reaches the server. Returns whether it does.
    pub async fn multiplex_watches(&mut self) -> bool {
        let Some(multiplexer) = Multiplexer::new(&self.config) else { return false };
        let (client, is_unanswered) = (multiplexer.client(), |error: &ApiError| matches!(error, ApiError::Network(_)));
        let answer = with_retries(1, is_unanswered, || self.open_through(&client, Call::path("/version"))).await;
        self.multiplexer = (!answer.is_err_and(|error| is_unanswered(&error))).then(|| Arc::new(multiplexer));
        self.multiplexer.is_some()
    }

    /// Whether our rights allow a list and a watch of the collection.
    pub async fn may_watch(&self, collection: &Collection) -> Result<bool, ApiError> {
        let attempt = async {
            let revision = self.revision_of(collection).await?;
            self.watch(collection, &revision).await
        };
        match attempt.await {
            Err(ApiError::Forbidden(_)) => Ok(false),
            answer => answer.map(|_| true),
        }
    }

    pub async fn watch(&self, collection: &Collection, from: &str) -> Result<Watch, ApiError> {
        let call = Call::watch(collection, &WatchParams::default().timeout(WATCH_SECONDS), from).metadata_only();
        let silence = Duration::from_secs(WATCH_SECONDS.into()) + self.request_timeout;
        let shared = self.multiplexer.as_ref().map(|multiplexer| multiplexer.client());
        let body = self.open_through(shared.as_deref().unwrap_or(&self.client), call).await?.into_body();
        // Most of a wide migration's watches stay silent, and then need no buffer.
        let codec = LinesCodec::new_with_max_length(LONGEST_EVENT);
        let lines = FramedRead::with_capacity(StreamReader::new(chunks(body, silence)), codec, 0);
        let lines = lines.map_err(|error| ApiError::Network(text::root_cause(&error)));
        let collection = collection.clone();
        Ok(Box::pin(lines.map(move |line| {
            let _place_on_the_connection = &shared;
            read_event(&line?, &collection)
        })))
    }
}

fn read_event(line: &str, collection: &Collection) -> Result<WatchEvent, ApiError> {
    #[derive(Deserialize)]
    #[serde(rename_all = "UPPERCASE")]
    enum Type {
        Added,
        Modified,
        Deleted,
        Bookmark,
        Error,
    }
    #[derive(Deserialize)]
    struct Line<'a> {
        r#type: Type,
        #[serde(borrow)]
        object: &'a RawValue,
    }
    let Line { r#type, object } = serde_json::from_str(line).map_err(unreadable_answer)?;
    let event = match r#type {
        Type::Added | Type::Modified => WatchEvent::Changed,
        Type::Deleted => WatchEvent::Deleted,
        Type::Bookmark => WatchEvent::Bookmark,
        Type::Error => {
            let status: kube::core::Status = serde_json::from_str(object.get()).map_err(unreadable_answer)?;
            let needs = Permission::on(collection, "watch");
            return Err(ApiError::from_status(status.code, object.get().as_bytes(), None, &needs));
        }
    };
    serde_json::from_str(object.get()).map(|Envelope { metadata }| event(metadata)).map_err(unreadable_answer)
}
