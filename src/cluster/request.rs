//! One call to the API server, and the ways in which it fails.

use std::time::Duration;

use bytes::Bytes;
use fairq_engine::{Key, Name};
use http::header::{ACCEPT, CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderValue, Method, Request};
use kube::Client;
use kube::client::Body;
use kube::core::Status;
use serde::{Deserialize, Serialize};

use super::decode::Kind;
use super::encoding::Encoding;
use super::protobuf;
use crate::cli::describe;

pub const MERGE_PATCH: &str = "application/merge-patch+json";
pub const STRATEGIC_PATCH: &str = "application/strategic-merge-patch+json";
pub const JSON_PATCH: &str = "application/json-patch+json";
const JSON: &str = "application/json";
const PROTOBUF_OR_JSON: &str = "application/vnd.kubernetes.protobuf,application/json";
const METADATA: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

/// The API server never asks for a longer wait than 32 s; a proxy might.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(60);
/// The server gets this long to say that a call has timed out, before the client gives up.
const ANSWER_GRACE: Duration = Duration::from_millis(500);

#[derive(Clone, Debug, thiserror::Error)]
pub enum ApiError {
    #[error("{message} (HTTP {code})")]
    Status { code: u16, message: String, causes: Vec<String>, retry_after: Option<Duration> },
    #[error("cannot reach the API server: {0}")]
    Connection(String),
    #[error("the API server did not answer in time")]
    Timeout,
    #[error("cannot read the API server's answer: {0}")]
    Unreadable(String),
}

impl ApiError {
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Status { code, .. } => Some(*code),
            _ => None,
        }
    }

    pub fn is_forbidden(&self) -> bool {
        self.code() == Some(403)
    }

    pub fn is_not_found(&self) -> bool {
        self.code() == Some(404)
    }

    pub fn is_conflict(&self) -> bool {
        self.code() == Some(409)
    }

    pub fn has_cause(&self, reason: &str) -> bool {
        matches!(self, Self::Status { causes, .. } if causes.iter().any(|cause| cause == reason))
    }

    /// Whether a write may have been made in spite of the error, or may still be.
    pub fn is_unclear(&self) -> bool {
        self.code().is_none_or(|code| code == 408 || code >= 500)
    }

    /// Whether the same call may well succeed later. A 401 comes while a token is being replaced.
    pub fn is_transient(&self) -> bool {
        self.is_unclear() || matches!(self.code(), Some(401 | 429))
    }

    /// How long to wait after this error, which followed `earlier` others.
    pub fn pause(&self, earlier: u32) -> Duration {
        let asked = match self {
            Self::Status { retry_after: Some(asked), .. } => *asked,
            _ => Duration::ZERO,
        };
        asked.min(LONGEST_RETRY_AFTER) + backoff(earlier, Duration::from_secs(4))
    }

    /// Throttling and proxies answer in plain text; all else is a Status.
    pub(super) fn from_answer(code: u16, body: &[u8], retry_after: Option<Duration>) -> Self {
        let status = serde_json::from_slice::<Status>(body).ok().filter(|it| it.code != 0);
        let Some(status) = status else {
            let message = String::from_utf8_lossy(body).trim().chars().take(200).collect();
            return Self::Status { code, message, causes: Vec::new(), retry_after };
        };
        let causes = status.details.into_iter().flat_map(|details| details.causes);
        let causes = causes.map(|cause| cause.reason).collect();
        Self::Status { code: status.code, message: status.message, causes, retry_after }
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        Self::Connection(describe(&error))
    }
}

impl From<serde_json::Error> for ApiError {
    fn from(error: serde_json::Error) -> Self {
        Self::Unreadable(error.to_string())
    }
}

/// About 100 ms, doubled for each of the `earlier` failures, with jitter.
pub fn backoff(earlier: u32, longest: Duration) -> Duration {
    let doubled = Duration::from_millis(100) * (1 << earlier.min(16));
    doubled.min(longest).mul_f64(rand::random_range(0.5..1.0))
}

#[derive(Clone, Debug)]
pub struct Call {
    method: Method,
    path: String,
    content_type: &'static str,
    accept: &'static str,
    body: Bytes,
}

impl Call {
    pub fn get(path: String) -> Self {
        Self { method: Method::GET, path, content_type: JSON, accept: JSON, body: Bytes::new() }
    }

    /// A list or a watch, which must be read with [`Self::open`]. `query` has no `?`.
    pub fn read_collection(kind: Kind, namespace: Option<&str>, query: &str) -> Self {
        let accept = if protobuf::can_read(kind.into()) { PROTOBUF_OR_JSON } else { JSON };
        Self { accept, ..Self::get(format!("{}?{query}", collection_path(kind, namespace))) }
    }

    pub fn post(path: String, body: &impl Serialize) -> Self {
        // Writing to memory fails only for maps whose keys are not text, and there are none.
        let body = serde_json::to_vec(body).unwrap_or_default().into();
        Self { method: Method::POST, body, ..Self::get(path) }
    }

    pub fn post_protobuf(path: String, envelope: Vec<u8>) -> Self {
        let (content_type, body) = (protobuf::MEDIA_TYPE, envelope.into());
        Self { method: Method::POST, content_type, body, ..Self::get(path) }
    }

    pub fn put(path: String, body: &impl Serialize) -> Self {
        Self { method: Method::PUT, ..Self::post(path, body) }
    }

    /// The answer holds only the object's metadata.
    pub fn patch(path: String, content_type: &'static str, body: &impl Serialize) -> Self {
        Self { method: Method::PATCH, content_type, accept: METADATA, ..Self::post(path, body) }
    }

    pub fn listing_only_metadata(self) -> Self {
        Self { accept: METADATA_LIST, ..self }
    }

    /// The whole answer. The server is told the deadline too, so that it abandons a late write.
    pub async fn send(&self, client: &Client, timeout: Duration) -> Result<Bytes, ApiError> {
        let separator = if self.path.contains('?') { '&' } else { '?' };
        let uri = format!("{}{separator}timeout={}ms", self.path, timeout.as_millis().max(1));
        let answer = async { Ok(self.open_at(client, &uri).await?.0.collect_bytes().await?) };
        tokio::time::timeout(timeout + ANSWER_GRACE, answer).await.map_err(|_| ApiError::Timeout)?
    }

    /// The answer as a stream, with no deadline.
    pub async fn open(&self, client: &Client) -> Result<(Body, Encoding), ApiError> {
        self.open_at(client, &self.path).await
    }

    async fn open_at(&self, client: &Client, uri: &str) -> Result<(Body, Encoding), ApiError> {
        let request = Request::builder()
            .method(&self.method)
            .uri(uri)
            .header(ACCEPT, HeaderValue::from_static(self.accept))
            .header(CONTENT_TYPE, HeaderValue::from_static(self.content_type))
            .body(Body::from(self.body.clone()))
            .map_err(kube::Error::HttpError)?;
        let (head, body) = client.send(request).await?.into_parts();
        let encoding = Encoding::of(&head.headers);
        if head.status.is_success() {
            return Ok((body, encoding));
        }
        let seconds = head.headers.get(RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
        let body = body.collect_bytes().await?;
        let body = encoding.read_refusal(&body);
        Err(ApiError::from_answer(head.status.as_u16(), &body, seconds.map(Duration::from_secs)))
    }
}

/// Text made safe for one segment of a path, or one value of a query.
pub fn escaped(text: &str) -> impl std::fmt::Display {
    const RESERVED: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'.');
    percent_encoding::utf8_percent_encode(text, RESERVED)
}

pub fn collection_path(kind: Kind, namespace: Option<&str>) -> String {
    let (group, plural) = kind.api();
    match namespace.filter(|_| kind.namespaced()) {
        Some(namespace) => format!("{group}/namespaces/{}/{plural}", escaped(namespace)),
        None => format!("{group}/{plural}"),
    }
}

pub fn object_path(kind: Kind, key: &Key) -> String {
    format!("{}/{}", collection_path(kind, Some(&key.namespace)), escaped(&key.name))
}

/// A `resourceVersion`. Those of one kind are in the order of the writes.
pub type Version = u64;

pub fn version(text: &str) -> Result<Version, ApiError> {
    text.parse().map_err(|_| ApiError::Unreadable(format!("{text:?} is not a resourceVersion")))
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub namespace: Name,
    pub name: Name,
    pub uid: Name,
    pub resource_version: Name,
    pub deletion_timestamp: Option<Name>,
    #[serde(rename = "continue")]
    pub next_page: String,
}

impl Metadata {
    pub fn of(object: &[u8]) -> Result<Self, ApiError> {
        #[derive(Deserialize)]
        struct Object {
            metadata: Metadata,
        }
        Ok(serde_json::from_slice::<Object>(object)?.metadata)
    }

    pub fn key(&self) -> Key {
        Key::new(self.namespace.clone(), self.name.clone())
    }

    pub fn version(&self) -> Result<Version, ApiError> {
        version(&self.resource_version)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_errors_that_may_hide_a_write_are_unclear() {
        for (code, unclear, transient) in [
            (400, false, false),
            (401, false, true),
            (403, false, false),
            (404, false, false),
            (408, true, true),
            (409, false, false),
            (422, false, false),
            (429, false, true),
            (500, true, true),
            (503, true, true),
            (504, true, true),
        ] {
            let error = ApiError::from_answer(code, b"", None);
            assert_eq!((error.is_unclear(), error.is_transient()), (unclear, transient), "{code}");
        }
        assert!(ApiError::Timeout.is_unclear());
        assert!(ApiError::Connection("reset".into()).is_unclear());
    }

    #[test]
    fn a_pause_honours_retry_after_within_reason() {
        let pause = |seconds| {
            ApiError::from_answer(429, b"Too many", Some(Duration::from_secs(seconds))).pause(0)
        };
        assert_eq!(pause(8).as_secs(), 8);
        assert_eq!(pause(u64::MAX).as_secs(), 60);
        assert!((2..4).contains(&ApiError::Timeout.pause(u32::MAX).as_secs()));
    }

    #[test]
    fn pods_and_nodes_are_asked_for_in_protobuf_first() {
        for kind in [Kind::Pod, Kind::Node] {
            let call = Call::read_collection(kind, None, "");
            assert_eq!(call.accept.split(',').next(), Some(protobuf::MEDIA_TYPE));
        }
    }

    #[test]
    fn a_name_cannot_leave_its_place_in_a_path() {
        let path = object_path(Kind::Pod, &Key::new("a/b", "c.d-e?f"));
        assert_eq!(path, "/api/v1/namespaces/a%2Fb/pods/c.d-e%3Ff");
    }
}
