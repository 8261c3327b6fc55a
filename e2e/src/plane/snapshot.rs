//! Takes a control plane back to an earlier state, so that the next test need not start one.
//!
//! It writes to etcd, which the API server follows as it would follow another replica. That
//! undoes changes to every kind of object, and waits for no finalizer.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use http::Method;
use serde_json::{Value, json};

use crate::{Api, ControlPlane, block_on, items, retry, text};

/// Keys and values, both in base64 as etcd's gateway gives them.
pub(crate) struct Snapshot(HashMap<String, Value>);

impl Snapshot {
    pub(crate) fn take(plane: &ControlPlane) -> Result<Self> {
        // From "/registry/" up to "/registry0".
        let range = json!({"key": "L3JlZ2lzdHJ5Lw==", "range_end": "L3JlZ2lzdHJ5MA=="});
        let reply =
            block_on(Api::plain(plane.etcd_url()).call(Method::POST, "/v3/kv/range", &range))?;
        Ok(Self(
            items(&reply["kvs"])
                .iter()
                .map(|kv| (text(&kv["key"]).to_owned(), kv["value"].clone()))
                .collect(),
        ))
    }

    pub(crate) fn restore(&self, plane: &ControlPlane) -> Result<()> {
        let etcd = Api::plain(plane.etcd_url());
        // Again until nothing is left, because the last test's final requests may land late.
        retry(|| {
            let Self(now) = Self::take(plane)?;
            let added: Vec<_> = now.keys().filter(|key| !self.0.contains_key(*key)).collect();
            let changed = self.0.iter().filter(|(key, value)| now.get(*key) != Some(value));
            let deletions =
                added.iter().map(|key| ("/v3/kv/deleterange".to_owned(), json!({"key": key})));
            let puts = changed
                .map(|(key, value)| ("/v3/kv/put".to_owned(), json!({"key": key, "value": value})));
            etcd.call_all(Method::POST, deletions.chain(puts))?;
            ensure!(added.is_empty(), "objects keep appearing");
            Ok(())
        })
    }
}
