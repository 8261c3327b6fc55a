//! The scheduler's connection: writes that respect the lease, and one place to report failures.

use std::collections::HashMap;
use std::fmt::Display;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::fence::Fence;
use super::request::{ApiError, Call};
use crate::metrics::Metrics;

const READ_TIMEOUT: Duration = Duration::from_secs(10);
const BETWEEN_WARNINGS: Duration = Duration::from_secs(1);

pub struct Api {
    pub client: kube::Client,
    pub fence: Fence,
    pub metrics: Metrics,
    warned: Mutex<HashMap<&'static str, Instant>>,
}

impl Api {
    pub fn new(client: kube::Client, metrics: Metrics) -> Self {
        Self { client, fence: Fence::default(), metrics, warned: Mutex::default() }
    }

    pub async fn read(&self, call: &Call) -> Result<Bytes, ApiError> {
        call.send(&self.client, READ_TIMEOUT).await
    }

    /// Waits for as long as this replica may not write.
    pub async fn write(&self, call: &Call) -> Result<Bytes, ApiError> {
        call.send(&self.client, self.fence.pass().await).await
    }

    /// Counts a failure, and logs it without letting an outage flood the log.
    pub fn complain(&self, operation: &'static str, object: &dyn Display, error: &ApiError) {
        self.metrics.api_error(operation, error.code());
        let mut warned = self.warned.lock();
        if warned.get(operation).is_none_or(|last| last.elapsed() >= BETWEEN_WARNINGS) {
            warned.insert(operation, Instant::now());
            tracing::warn!(operation, %object, %error, "a call to the API server failed");
        } else {
            tracing::debug!(operation, %object, %error, "a call to the API server failed");
        }
    }
}
