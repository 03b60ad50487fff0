//! Listing by metadata alone.

use std::io::{self, Read};

use serde::Deserialize;
use tokio_util::io::{StreamReader, SyncIoBridge};

use super::{
    ApiError, Call, Cluster, Collection,
    client::{chunks, unreadable_answer},
    with_retries,
};
use crate::object::{Envelope, Metadata};

const PAGE_SIZE: usize = 500;
const LARGEST_PAGE: usize = 4000;
/// What a page may grow to, going by the size of the objects so far.
const PAGE_BYTES: usize = 4 << 20;
/// One bad moment should not cost all the pages before it.
const PAGE_RETRIES: usize = 3;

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
            let retries = if token.is_empty() { 0 } else { PAGE_RETRIES };
            let may_pass = |error: &ApiError| error.is_transient() && *error != ApiError::Expired;
            let page = with_retries(retries, may_pass, || self.page(collection, &token, size)).await?;
            size = (size.saturating_mul(PAGE_BYTES) / page.bytes.max(1)).clamp(PAGE_SIZE, largest);
            page.items.into_iter().flatten().for_each(|item| visit(item.metadata));
            token = page.metadata.r#continue;
            if token.is_empty() {
                return Ok(page.metadata.resource_version);
            }
        }
    }

    async fn page(&self, collection: &Collection, token: &str, size: usize) -> Result<Page, ApiError> {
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
}
