//! Watching by metadata alone.

use std::{pin::Pin, time::Duration};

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
    connect::Link,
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
    pub async fn multiplex_watches(&self) -> bool {
        let link = self.links.current();
        let Some(multiplexer) = Multiplexer::new(&link.config) else { return false };
        let is_unanswered = |error: &ApiError| matches!(error, ApiError::Network(_));
        let ask = || self.open_through(|_| multiplexer.client(), Call::path("/version"));
        let works = !with_retries(1, is_unanswered, ask).await.is_err_and(|error| is_unanswered(&error));
        if works {
            self.links.replace(Link {
                multiplexer: Some(multiplexer),
                client: link.client.clone(),
                config: link.config.clone(),
            });
        }
        works
    }

    pub async fn watch(&self, collection: &Collection, from: &str) -> Result<Watch, ApiError> {
        let call = Call::watch(collection, &WatchParams::default().timeout(WATCH_SECONDS), from).metadata_only();
        let silence = Duration::from_secs(WATCH_SECONDS.into()) + self.request_timeout;
        let choose =
            |link: &Link| link.multiplexer.as_ref().map_or_else(|| link.client.clone().into(), Multiplexer::client);
        let (response, client) = self.open_through(choose, call).await?;
        // Most of a wide migration's watches stay silent, and then need no buffer.
        let codec = LinesCodec::new_with_max_length(LONGEST_EVENT);
        let lines = FramedRead::with_capacity(StreamReader::new(chunks(response.into_body(), silence)), codec, 0);
        let lines = lines.map_err(|error| ApiError::Network(text::root_cause(&error)));
        let collection = collection.clone();
        Ok(Box::pin(lines.map(move |line| {
            let _place_on_the_connection = &client;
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
