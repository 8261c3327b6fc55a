//! Consistent lists, a page at a time.

use std::ops::ControlFlow;
use std::time::Duration;

use kube::Client;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::decode::{Decoded, Kind};
use super::request::{ApiError, Call, Metadata, Version, collection_path, escaped};

const PAGE_SIZE: usize = 500;
const PAGE_TIMEOUT: Duration = Duration::from_secs(60);
const PAGE_RETRIES: u32 = 6;

/// Lists a kind once, in one namespace or in all, as the scheduler would see it.
pub async fn list(
    client: &Client,
    kind: Kind,
    namespace: Option<&str>,
    scheduler_name: &str,
    mut each: impl FnMut(Decoded),
) -> Result<(), ApiError> {
    let listing = Listing { client, path: collection_path(kind, namespace), only_metadata: false };
    let read = |json: &str, _| {
        each(kind.decode(json, scheduler_name)?);
        Ok(ControlFlow::Continue(()))
    };
    listing.read(read).await.map(drop)
}

pub(super) struct Listing<'a> {
    pub client: &'a Client,
    pub path: String,
    pub only_metadata: bool,
}

#[derive(Deserialize)]
struct Page<'a> {
    metadata: Metadata,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

impl Listing<'_> {
    /// Gives `each` every object's text, with the version of the whole list, which it also returns.
    pub async fn read(
        &self,
        mut each: impl FnMut(&str, Version) -> Result<ControlFlow<()>, ApiError>,
    ) -> Result<Version, ApiError> {
        let mut token = String::new();
        loop {
            let body = self.page(&token).await?;
            let page: Page = serde_json::from_slice(&body)?;
            let version = page.metadata.version()?;
            for item in page.items.unwrap_or_default() {
                if each(item.get(), version)?.is_break() {
                    return Ok(version);
                }
            }
            token = page.metadata.next_page;
            if token.is_empty() {
                return Ok(version);
            }
        }
    }

    /// Later pages are retried, so that one failure does not waste those before.
    async fn page(&self, token: &str) -> Result<bytes::Bytes, ApiError> {
        let call =
            Call::get(format!("{}?limit={PAGE_SIZE}&continue={}", self.path, escaped(token)));
        let call = if self.only_metadata { call.listing_only_metadata() } else { call };
        let mut failures = 0;
        loop {
            match call.send(self.client, PAGE_TIMEOUT).await {
                Err(error)
                    if error.is_transient() && !token.is_empty() && failures < PAGE_RETRIES =>
                {
                    tokio::time::sleep(error.pause(failures)).await;
                    failures += 1;
                }
                answer => return answer,
            }
        }
    }
}
