//! Follows one kind of object: a list, then a watch, and another list when the watch has expired.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use fairq_engine::{Key, Name};
use http_body_util::BodyExt;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};

use super::decode::Kind;
use super::driver::Input;
use super::list::Listing;
use super::request::{ApiError, Call, Metadata, Version, version};
use super::write::Writer;

/// Watches are kept short, because only an overdue end reveals a connection that died in silence.
const WATCH_SECONDS: std::ops::Range<u64> = 30..45;
const OVERDUE: Duration = Duration::from_secs(10);
/// A watch that has expired says so first, well within this time.
const FIRST_WORD: Duration = Duration::from_millis(250);
/// A watch that ends sooner than this, with nothing to tell, has failed.
const SHORTEST_WATCH: Duration = Duration::from_secs(1);
/// The view is stale while a watch takes longer than this to open.
const SLOW_TO_OPEN: Duration = Duration::from_secs(1);
const OPTIONAL_KIND_POLL: Duration = Duration::from_secs(5);

pub struct Watch {
    kind: Kind,
    writer: &'static Writer,
    scheduler_name: Name,
    /// Every change up to this version is on its way to the engine.
    position: AtomicU64,
    reconnect: Notify,
}

/// What a watch has told the engine.
#[derive(Default)]
struct Told {
    objects: HashMap<Key, Object>,
    /// Counts the lists, so that objects which the latest did not hold can be told apart.
    list: u32,
    fresh: bool,
}

struct Object {
    uid: Name,
    list: u32,
}

#[derive(Deserialize)]
struct WatchEvent<'a> {
    #[serde(rename = "type")]
    change: Change,
    #[serde(borrow)]
    object: &'a RawValue,
}

#[derive(Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum Change {
    Added,
    Modified,
    Deleted,
    Bookmark,
    Error,
}

impl Watch {
    pub fn new(kind: Kind, writer: &'static Writer, scheduler_name: Name) -> Self {
        Self { kind, writer, scheduler_name, position: AtomicU64::new(0), reconnect: Notify::new() }
    }

    pub async fn run(&self) {
        let (mut told, mut listed, mut failures) = (Told::default(), false, 0);
        loop {
            let before = self.position.load(Relaxed);
            let (operation, outcome) = match listed {
                false => ("list", self.list(&mut told).await),
                true => ("watch", self.follow(&mut told).await),
            };
            if listed && (outcome.is_ok() || self.position.load(Relaxed) != before) {
                failures = 0;
            }
            match outcome {
                Ok(()) => listed = true,
                Err(error) if self.is_not_installed(&error) => {
                    told.list += 1;
                    self.finish_list(&mut told);
                    listed = false;
                    sleep(OPTIONAL_KIND_POLL).await;
                }
                Err(error) => {
                    self.set_fresh(&mut told, false);
                    if listed && needs_a_list(&error) {
                        tracing::info!(kind = %self.kind, %error, "listing again");
                        listed = false;
                    } else {
                        self.complain(operation, &error);
                    }
                    sleep(error.pause(failures)).await;
                    failures += 1;
                }
            }
        }
    }

    /// Returns once the engine has been sent every object as it was when this was called, or later.
    pub async fn catch_up(&self) {
        let mut failures = 0;
        let target = loop {
            match self.newest_write().await {
                Ok(target) => break target,
                Err(error) if self.is_not_installed(&error) => return,
                Err(error) => {
                    self.complain("list", &error);
                    sleep(error.pause(failures)).await;
                    failures += 1;
                }
            }
        };
        let mut waits = 0_u32;
        while self.position.load(Relaxed) < target {
            sleep(Duration::from_millis(10)).await;
            waits += 1;
            if waits.is_multiple_of(100) {
                self.reconnect.notify_waiters();
            }
        }
    }

    /// A quiet watch never reaches the version of a list, which counts the writes to other kinds too,
    /// but it must reach that of the newest object. A busy one passes the list's and ends the search.
    async fn newest_write(&self) -> Result<Version, ApiError> {
        let mut newest = 0;
        let read = |json: &str, listed| {
            if self.position.load(Relaxed) >= listed {
                return Ok(ControlFlow::Break(()));
            }
            newest = newest.max(Metadata::of(json.as_bytes())?.version()?);
            Ok(ControlFlow::Continue(()))
        };
        Listing { only_metadata: true, ..self.listing() }.read(read).await?;
        Ok(newest)
    }

    fn listing(&self) -> Listing<'_> {
        let client = &self.writer.api.client;
        Listing { client, kind: self.kind, namespace: None, only_metadata: false }
    }

    async fn list(&self, told: &mut Told) -> Result<(), ApiError> {
        told.list += 1;
        let read = |json: &str, _| self.changed(told, json).map(|_| ControlFlow::Continue(()));
        let version = self.listing().read(read).await?;
        self.finish_list(told);
        self.position.store(version, Relaxed);
        tracing::debug!(kind = %self.kind, objects = told.objects.len(), "listed");
        Ok(())
    }

    fn finish_list(&self, told: &mut Told) {
        for (key, object) in told.objects.extract_if(|_, object| object.list != told.list) {
            self.writer.notice_gone(self.kind, &key, &object.uid);
        }
        self.set_fresh(told, true);
    }

    async fn follow(&self, told: &mut Told) -> Result<(), ApiError> {
        let seconds = rand::random_range(WATCH_SECONDS);
        let query = format!(
            "watch=true&allowWatchBookmarks=true&timeoutSeconds={seconds}&resourceVersion={}",
            self.position.load(Relaxed),
        );
        let call = Call::read_collection(self.kind, None, &query);
        let watching =
            timeout(Duration::from_secs(seconds) + OVERDUE, self.read_watch(&call, told));
        tokio::select! {
            outcome = watching => outcome.unwrap_or(Err(ApiError::Timeout)),
            () = self.reconnect.notified() => Ok(()),
        }
    }

    async fn read_watch(&self, call: &Call, told: &mut Told) -> Result<(), ApiError> {
        let mut opening = pin!(call.open(&self.writer.api.client));
        let (mut body, encoding) = match timeout(SLOW_TO_OPEN, &mut opening).await {
            Ok(opened) => opened?,
            Err(_) => {
                self.set_fresh(told, false);
                opening.await?
            }
        };
        let (opened, before) = (Instant::now(), self.position.load(Relaxed));
        // A busy server cuts watches short, and one that brought anything is resumed at once.
        let has_worked =
            || opened.elapsed() > SHORTEST_WATCH || self.position.load(Relaxed) != before;
        let mut unread = Vec::new();
        loop {
            let frame = match told.fresh {
                true => Ok(body.frame().await),
                false => timeout(FIRST_WORD, body.frame()).await,
            };
            let data = match frame {
                Ok(Some(frame)) => frame?.into_data().unwrap_or_default(),
                Ok(None) if has_worked() => return Ok(()),
                Ok(None) => return Err(ApiError::Connection("the watch ended at once".into())),
                Err(_) => {
                    self.set_fresh(told, true);
                    continue;
                }
            };
            unread.extend_from_slice(&data);
            let mut rest = &unread[..];
            while let Some(event) = encoding.take_event(&mut rest) {
                self.read_event(told, &event?)?;
                self.set_fresh(told, true);
            }
            unread.drain(..unread.len() - rest.len());
        }
    }

    fn read_event(&self, told: &mut Told, event: &[u8]) -> Result<(), ApiError> {
        let WatchEvent { change, object } = serde_json::from_slice(event)?;
        let json = object.get();
        let version = match change {
            Change::Added | Change::Modified => self.changed(told, json)?,
            Change::Deleted => {
                let metadata = Metadata::of(json.as_bytes())?;
                if let Some((key, object)) = told.objects.remove_entry(&metadata.key()) {
                    self.writer.notice_gone(self.kind, &key, &object.uid);
                }
                metadata.version()?
            }
            Change::Bookmark => Metadata::of(json.as_bytes())?.version()?,
            Change::Error => return Err(ApiError::from_answer(500, json.as_bytes(), None)),
        };
        self.position.store(version, Relaxed);
        Ok(())
    }

    fn changed(&self, told: &mut Told, json: &str) -> Result<Version, ApiError> {
        let decoded = self.kind.decode(json, &self.scheduler_name)?;
        let version = version(&decoded.resource_version)?;
        let object = Object { uid: decoded.uid.clone(), list: told.list };
        let former = told.objects.insert(decoded.key.clone(), object);
        if let Some(former) = former.filter(|former| former.uid != decoded.uid) {
            self.writer.notice_gone(self.kind, &decoded.key, &former.uid);
        }
        self.writer.notice(decoded, version, json);
        Ok(version)
    }

    fn set_fresh(&self, told: &mut Told, fresh: bool) {
        if std::mem::replace(&mut told.fresh, fresh) != fresh {
            self.writer.inbox.send(Input::Fresh(self.kind, fresh));
        }
    }

    fn is_not_installed(&self, error: &ApiError) -> bool {
        self.kind == Kind::PodGroup && error.is_not_found()
    }

    fn complain(&self, operation: &'static str, error: &ApiError) {
        let (_, plural) = self.kind.api();
        let hint = if error.is_not_found() { " (are fairq's CRDs installed?)" } else { "" };
        self.writer.api.complain(operation, &format_args!("{plural}{hint}"), error);
    }
}

/// Whether watching again from the same place would fail in the same way.
fn needs_a_list(error: &ApiError) -> bool {
    matches!(error.code(), Some(404 | 410))
        || matches!(error, ApiError::Unreadable(_))
        || error.has_cause("ResourceVersionTooLarge")
}
