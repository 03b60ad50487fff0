//! Listing and watching by metadata alone.

use std::{
    io::{self, Read},
    pin::Pin,
    time::Duration,
};

use futures::{Stream, StreamExt, TryStreamExt};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio_util::{
    codec::{FramedRead, LinesCodec},
    io::{StreamReader, SyncIoBridge},
};

use super::{
    ApiError, Call, Cluster, Collection, Metadata,
    client::{chunks, unreadable_answer},
    error::Permission,
    object::Envelope,
};
use crate::text;

const PAGE_SIZE: usize = 500;
const LARGEST_PAGE: usize = 4000;
/// What a page may grow to, going by the size of the objects so far.
const PAGE_BYTES: usize = 4 << 20;
/// The server ends a watch after this long. One that stays silent for longer is dead.
const WATCH_LENGTH: Duration = Duration::from_secs(290);
/// Well above what etcd stores, also as JSON.
const LONGEST_EVENT: usize = 32 << 20;

pub enum WatchEvent {
    Changed(Metadata),
    Deleted(Metadata),
    Bookmark(Metadata),
}

pub type Watch = Pin<Box<dyn Stream<Item = Result<WatchEvent, ApiError>> + Send>>;

#[derive(Deserialize)]
struct Page {
    metadata: PageMetadata,
    items: Option<Vec<Envelope>>,
    #[serde(skip)]
    bytes: usize,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PageMetadata {
    resource_version: String,
    r#continue: String,
}

impl Cluster {
    /// Shows every object to `visit`, and returns the resourceVersion to watch from. After `Expired`, list
    /// afresh: the token that the server offers instead misses objects created meanwhile.
    pub async fn scan(&self, collection: &Collection, visit: impl FnMut(Metadata)) -> Result<String, ApiError> {
        self.scan_pages(collection, PAGE_SIZE, visit).await
    }

    /// Like `scan`, for some more memory. Each page costs the server time in proportion to the objects still to
    /// come, which shows where nothing else is done with them.
    pub async fn scan_quickly(&self, collection: &Collection, visit: impl FnMut(Metadata)) -> Result<String, ApiError> {
        self.scan_pages(collection, LARGEST_PAGE, visit).await
    }

    async fn scan_pages(
        &self,
        collection: &Collection,
        largest: usize,
        mut visit: impl FnMut(Metadata),
    ) -> Result<String, ApiError> {
        let (mut token, mut size) = (String::new(), PAGE_SIZE);
        loop {
            let page = self.page(collection, &token, size).await?;
            size = (size.saturating_mul(PAGE_BYTES) / page.bytes.max(1)).clamp(PAGE_SIZE, largest);
            page.items.into_iter().flatten().for_each(|item| visit(item.metadata));
            token = page.metadata.r#continue;
            if token.is_empty() {
                return Ok(page.metadata.resource_version);
            }
        }
    }

    /// One bad moment should not cost all the pages before it.
    async fn page(&self, collection: &Collection, token: &str, size: usize) -> Result<Page, ApiError> {
        const RETRIES: usize = 3;
        let mut backoff = crate::backoff::Backoff::default();
        for _ in 0..if token.is_empty() { 0 } else { RETRIES } {
            match self.try_page(collection, token, size).await {
                Err(error) if error.is_transient() && error != ApiError::Expired => {
                    tokio::time::sleep(backoff.next().max(error.retry_after())).await;
                }
                result => return result,
            }
        }
        self.try_page(collection, token, size).await
    }

    async fn try_page(&self, collection: &Collection, token: &str, size: usize) -> Result<Page, ApiError> {
        let call = Call::list(collection).metadata_only().query("limit", &size.to_string()).query("continue", token);
        let body = SyncIoBridge::new(StreamReader::new(chunks(self.open(call).await?, self.request_timeout)));
        // Parsed as it arrives: with large annotations a page can be 100 MB, of which we keep almost nothing.
        let parsed = tokio::task::spawn_blocking(|| {
            let mut counted = body.take(u64::MAX);
            let page: Page = serde_json::from_reader(io::BufReader::with_capacity(1 << 16, &mut counted))?;
            Ok(Page { bytes: (u64::MAX - counted.limit()) as usize, ..page })
        });
        parsed.await.map_err(|_| ApiError::Network("interrupted".into()))?.map_err(unreadable_answer)
    }

    pub async fn watch(&self, collection: &Collection, from: &str) -> Result<Watch, ApiError> {
        let call = Call::watch(collection).metadata_only().query("resourceVersion", from);
        let call =
            call.query("allowWatchBookmarks", "true").query("timeoutSeconds", &WATCH_LENGTH.as_secs().to_string());
        let body = StreamReader::new(chunks(self.open(call).await?, WATCH_LENGTH + self.request_timeout));
        let lines = FramedRead::new(body, LinesCodec::new_with_max_length(LONGEST_EVENT));
        let lines = lines.map_err(|error| ApiError::Network(text::root_cause(&error)));
        let collection = collection.clone();
        Ok(Box::pin(lines.map(move |line| read_event(&line?, &collection))))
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
            let needs =
                Permission { verb: "watch", group: collection.group(), resource: &collection.plural, namespace: None };
            return Err(ApiError::from_status(status.code, object.get().as_bytes(), None, &needs));
        }
    };
    serde_json::from_str(object.get()).map(|Envelope { metadata }| event(metadata)).map_err(unreadable_answer)
}
