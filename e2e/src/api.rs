//! A JSON client that addresses objects by their path.

use std::fmt;
use std::pin::pin;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::{AsyncBufReadExt, StreamExt, TryStreamExt, stream};
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{Method, Request};
use serde_json::Value;
use tokio::runtime::Runtime;

use crate::wait::POLL;
use crate::{Fields, Must, PATIENCE, text};

/// One runtime for the whole process, because control planes outlive the tests that borrow them.
pub(crate) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().must());

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    RUNTIME.block_on(future)
}

/// A reply that was not a success.
#[derive(Debug)]
pub struct ApiError {
    pub code: u16,
    pub body: String,
}

impl fmt::Display for ApiError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.code, self.body)
    }
}

impl std::error::Error for ApiError {}

/// The HTTP status behind an error, if the server replied.
pub fn status_code(error: &anyhow::Error) -> Option<u16> {
    error.downcast_ref::<ApiError>().map(|error| error.code)
}

/// What a watch saw.
pub enum Change {
    /// Every object, and the list's resource version. It replaces all that came before.
    Listed(Vec<Value>, u64),
    Applied(Value),
    Deleted(Value),
}

#[derive(Clone)]
pub struct Api(kube::Client);

impl Api {
    pub(crate) fn new(mut config: kube::Config) -> Result<Self> {
        config.proxy_url = None;
        config.default_retry = false;
        let _runtime = RUNTIME.enter();
        Ok(Self(config.try_into()?))
    }

    /// A client for a plain HTTP server, such as `http://127.0.0.1:9090`.
    #[track_caller]
    pub fn plain(url: &str) -> Self {
        Self::new(kube::Config::new(url.parse().must())).must()
    }

    /// Sends one request, and returns the reply's body.
    pub async fn send(
        &self,
        method: Method,
        path: &str,
        content_type: &str,
        body: String,
    ) -> Result<String> {
        let request =
            Request::builder().method(&method).uri(path).header(CONTENT_TYPE, content_type);
        let exchange = async {
            let (head, body) =
                self.0.send(request.body(body.into_bytes().into())?).await?.into_parts();
            let body = String::from_utf8_lossy_owned(body.collect_bytes().await?.into());
            ensure!(head.status.is_success(), ApiError { code: head.status.as_u16(), body });
            Ok(body)
        };
        let outcome = tokio::time::timeout(PATIENCE, exchange).await.context("no reply").flatten();
        outcome.with_context(|| format!("{method} {path}"))
    }

    /// Sends JSON and reads JSON. A `PATCH` is a merge patch.
    pub async fn call(&self, method: Method, path: &str, body: &Value) -> Result<Value> {
        Ok(serde_json::from_str(&self.send_json(method, path, body).await?)?)
    }

    async fn send_json(&self, method: Method, path: &str, body: &Value) -> Result<String> {
        let content_type = if method == Method::PATCH {
            "application/merge-patch+json"
        } else {
            "application/json"
        };
        let body = if body.is_null() { String::new() } else { body.to_string() };
        self.send(method, path, content_type, body).await
    }

    /// Sends a request for each path and body, several at a time, and discards the replies.
    pub fn call_all(
        &self,
        method: Method,
        calls: impl IntoIterator<Item = (String, Value)>,
    ) -> Result<()> {
        let call = |(path, body): (String, Value)| {
            let method = method.clone();
            async move { self.send_json(method, &path, &body).await.map(drop) }
        };
        block_on(stream::iter(calls).map(Ok).try_for_each_concurrent(16, call))
    }

    pub fn text(&self, path: &str) -> Result<String> {
        block_on(self.send(Method::GET, path, "application/json", String::new()))
    }

    pub fn get(&self, path: &str) -> Result<Value> {
        block_on(self.call(Method::GET, path, &Value::Null))
    }

    pub fn list(&self, path: &str) -> Result<Vec<Value>> {
        Ok(take_items(&mut self.get(path)?))
    }

    #[track_caller]
    pub fn create(&self, path: &str, object: impl Fields) -> Result<Value> {
        block_on(self.call(Method::POST, &strict(path), &object.into_json()))
    }

    #[track_caller]
    pub fn patch(&self, path: &str, patch: impl Fields) -> Result<Value> {
        block_on(self.call(Method::PATCH, &strict(path), &patch.into_json()))
    }

    pub fn delete(&self, path: &str) -> Result<Value> {
        block_on(self.call(Method::DELETE, path, &Value::Null))
    }

    /// Lists `path` and follows it for ever, listing again whenever the watch breaks.
    pub async fn watch(&self, path: &str, mut observe: impl FnMut(Change)) {
        loop {
            let pause = if self.list_and_watch(path, &mut observe).await.is_ok() {
                Duration::ZERO
            } else {
                POLL
            };
            tokio::time::sleep(pause).await;
        }
    }

    async fn list_and_watch(&self, path: &str, observe: &mut impl FnMut(Change)) -> Result<()> {
        let mut list = self.call(Method::GET, path, &Value::Null).await?;
        let version = crate::resource_version(&list);
        observe(Change::Listed(take_items(&mut list), version));
        let mut lines = pin!(self.watch_lines(path, version).await?);
        while let Some(line) = lines.try_next().await? {
            let mut event: Value = serde_json::from_str(&line)?;
            let object = event["object"].take();
            match text(&event["type"]) {
                "ADDED" | "MODIFIED" => observe(Change::Applied(object)),
                "DELETED" => observe(Change::Deleted(object)),
                _ => break,
            }
        }
        Ok(())
    }

    /// The resource version from which a watch of `path` would see only what is yet to happen.
    pub async fn version_of(&self, path: &str) -> Result<u64> {
        let page = self.call(Method::GET, &with_query(path, "limit=1"), &Value::Null).await?;
        Ok(crate::resource_version(&page))
    }

    /// The undecoded events of one watch, from a resource version on.
    pub async fn watch_lines(
        &self,
        path: &str,
        version: u64,
    ) -> Result<impl futures::Stream<Item = std::io::Result<String>> + use<>> {
        Ok(self.watch_bytes(path, version, "application/json").await?.lines())
    }

    pub async fn watch_bytes(
        &self,
        path: &str,
        version: u64,
        media_type: &str,
    ) -> Result<impl futures::AsyncBufRead + use<>> {
        let path = with_query(path, &format!("watch=true&resourceVersion={version}"));
        let request = Request::get(path).header(ACCEPT, media_type);
        Ok(self.0.request_stream(request.body(Vec::new())?).await?)
    }
}

fn take_items(list: &mut Value) -> Vec<Value> {
    list["items"].as_array_mut().map_or_default(std::mem::take)
}

/// A misspelt field is an error, as it is with kubectl.
pub(crate) fn strict(path: &str) -> String {
    with_query(path, "fieldValidation=Strict")
}

fn with_query(path: &str, query: &str) -> String {
    format!("{path}{}{query}", if path.contains('?') { '&' } else { '?' })
}
