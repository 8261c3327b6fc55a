//! Consistent lists, a page at a time.

use std::ops::ControlFlow;
use std::time::Duration;

use futures::FutureExt;
use futures::future::OptionFuture;
use http_body_util::BodyExt;
use kube::Client;
use tokio::task::yield_now;
use tokio::time::{sleep, timeout};

use super::decode::{Decoded, Kind};
use super::encoding::{Encoding, Page};
use super::request::{ApiError, Call, Metadata, Version, escaped};

const PAGE_SIZE: usize = 500;
/// Pages shrink to stay under this, since a tenant can make each pod a megabyte long.
const PAGE_BYTES: usize = 16 << 20;
/// Between these, the connection gets a turn to fetch the next page.
const ITEMS_A_TURN: usize = 25;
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
    let listing = Listing { client, kind, namespace, only_metadata: false };
    let read = |json: &str, _| {
        each(kind.decode(json, scheduler_name)?);
        Ok(ControlFlow::Continue(()))
    };
    listing.read(read).await.map(drop)
}

pub(super) struct Listing<'a> {
    pub client: &'a Client,
    pub kind: Kind,
    pub namespace: Option<&'a str>,
    pub only_metadata: bool,
}

impl Listing<'_> {
    /// Gives `each` every object's text, with the version of the whole list, which it also returns.
    pub async fn read(
        &self,
        mut each: impl FnMut(&str, Version) -> Result<ControlFlow<()>, ApiError>,
    ) -> Result<Version, ApiError> {
        let mut size = PAGE_SIZE;
        let (mut body, mut encoding) = self.page("", &mut size).await?;
        loop {
            let Page { metadata, items } = encoding.read_page(&body)?;
            let metadata: Metadata = serde_json::from_str(&metadata)?;
            let (version, token) = (metadata.version()?, &metadata.next_page);
            // The server makes the next page while this one is read.
            let next = OptionFuture::from((!token.is_empty()).then(|| self.page(token, &mut size)));
            // To stop early it gives the outcome as an `Err`, which drops the call for the next page.
            let read = async {
                for (number, item) in items.enumerate() {
                    if number.is_multiple_of(ITEMS_A_TURN) {
                        yield_now().await;
                    }
                    match item.map_err(ApiError::from).and_then(|json| each(&json, version)) {
                        Ok(ControlFlow::Continue(())) => {}
                        outcome => return Err(outcome.map(|_| version)),
                    }
                }
                Ok(())
            };
            (body, encoding) = match tokio::try_join!(next.map(Ok), read) {
                Ok((Some(next), ())) => next?,
                Ok((None, ())) => return Ok(version),
                Err(end) => return end,
            };
        }
    }

    /// Later pages are retried, so that one failure does not waste those before.
    async fn page(&self, token: &str, size: &mut usize) -> Result<(Vec<u8>, Encoding), ApiError> {
        let mut failures = 0;
        loop {
            let answer = timeout(PAGE_TIMEOUT, self.fetch(token, *size)).await;
            match answer.unwrap_or(Err(ApiError::Timeout)) {
                Ok(Some((page, encoding))) => {
                    if page.len() < PAGE_BYTES / 4 {
                        *size = PAGE_SIZE.min(*size * 2);
                    }
                    return Ok((page, encoding));
                }
                Ok(None) => *size = size.div_ceil(4),
                Err(error)
                    if error.is_transient() && !token.is_empty() && failures < PAGE_RETRIES =>
                {
                    sleep(error.pause(failures)).await;
                    failures += 1;
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// `None` says that a page of this many objects is too long.
    async fn fetch(
        &self,
        token: &str,
        size: usize,
    ) -> Result<Option<(Vec<u8>, Encoding)>, ApiError> {
        let query = format!("limit={size}&continue={}", escaped(token));
        let call = Call::read_collection(self.kind, self.namespace, &query);
        let call = if self.only_metadata { call.listing_only_metadata() } else { call };
        let ((mut body, encoding), mut page) = (call.open(self.client).await?, Vec::new());
        while let Some(frame) = body.frame().await {
            let data = frame?.into_data().unwrap_or_default();
            if size > 1 && page.len() + data.len() > PAGE_BYTES {
                return Ok(None);
            }
            page.extend_from_slice(&data);
        }
        Ok(Some((page, encoding)))
    }
}
