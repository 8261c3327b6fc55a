//! The status of Queues and Applications, and the two queues that must always exist.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use fairq_engine::{ApplicationReport, DEFAULT_QUEUE, Key, Name, QueueReport, ROOT_QUEUE};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::time::timeout;

use super::Writer;
use super::events::Notice;
use super::line::{Line, Pace, Turn};
use crate::api::{ApplicationStatus, QueueStatus};
use crate::cluster::decode::{Decoded, Kind};
use crate::cluster::driver::{Reports, wall_time};
use crate::cluster::request::{
    ApiError, Call, JSON_PATCH, Metadata, Version, collection_path, object_path,
};

const WORKERS: usize = 2;
/// A status costs the API server as much as several bindings, so two at once would delay a new pod.
/// Each has the server to itself for this long, and one that hangs holds up the next for no longer.
const ALONE_FOR: Duration = Duration::from_millis(20);

pub trait Status: Serialize + DeserializeOwned + PartialEq + Sized {
    type Report: PartialEq;
    const KIND: Kind;

    fn make(report: &Self::Report, object: &Object<Self>, writer: &Writer) -> Self;

    /// An event to record once this status has replaced the object's.
    fn news(&self, _: &Key, _: &Object<Self>) -> Option<Notice> {
        None
    }
}

impl Status for QueueStatus {
    type Report = QueueReport;
    const KIND: Kind = Kind::Queue;

    fn make(report: &QueueReport, object: &Object<Self>, writer: &Writer) -> Self {
        let status =
            Self::from_report(report, object.generation, object.status.as_ref(), wall_time());
        Self { scheduler: (report.name == ROOT_QUEUE).then(|| writer.settings.clone()), ..status }
    }

    fn news(&self, key: &Key, object: &Object<Self>) -> Option<Notice> {
        let starved = |status: &Self| {
            let condition = status.condition("Starved").filter(|it| it.is_true())?;
            Some((condition.reason.clone(), condition.message.clone()))
        };
        let (before, now) = (object.status.as_ref().and_then(starved), starved(self));
        let changed = before.map(|(reason, _)| reason) != now.clone().map(|(reason, _)| reason);
        let message = now.map(|(_, message)| message.into());
        changed.then(|| Notice::starvation(key.clone(), object.uid.clone(), message))
    }
}

impl Status for ApplicationStatus {
    type Report = ApplicationReport;
    const KIND: Kind = Kind::Application;

    fn make(report: &ApplicationReport, object: &Object<Self>, _: &Writer) -> Self {
        Self::from_report(report, object.generation, object.status.as_ref(), wall_time())
    }
}

pub struct Object<S> {
    uid: Name,
    generation: i64,
    /// As last seen or written, whichever is newer.
    status: Option<S>,
    version: Version,
    /// The engine's input that brought this generation. Earlier reports are of an older spec.
    input: u64,
}

pub struct Statuses<S: Status> {
    state: Mutex<State<S>>,
    line: Line<Key>,
}

struct State<S: Status> {
    objects: HashMap<Key, Object<S>>,
    reports: HashMap<Key, Arc<S::Report>>,
    /// How many inputs the reports reflect; zero until this replica leads.
    inputs: u64,
}

impl<S: Status> Statuses<S> {
    pub fn new() -> Self {
        let state = State { objects: HashMap::new(), reports: HashMap::new(), inputs: 0 };
        Self { state: Mutex::new(state), line: Line::new(Pace::new(25, 5, 250)) }
    }

    pub fn unwritten(&self) -> usize {
        self.line.len()
    }

    pub fn notice(&self, writer: &Writer, decoded: Decoded, version: Version, json: &str) {
        #[derive(Deserialize)]
        struct Whole<S> {
            status: Option<S>,
        }
        let status = || serde_json::from_str::<Whole<S>>(json).ok()?.status;
        let Decoded { key, uid, generation, event, .. } = decoded;
        let mut state = self.state.lock();
        let leading = state.inputs > 0;
        match state.objects.get_mut(&key) {
            // A leader's engine has nothing to learn from a status, which it wrote itself.
            Some(object) if leading && object.uid == uid && object.generation == generation => {
                if version > object.version {
                    (object.status, object.version) = (status(), version);
                    self.line.join(key);
                }
            }
            _ => {
                let input = writer.tell_engine(event);
                let object = Object { uid, generation, status: status(), version, input };
                state.objects.insert(key, object);
            }
        }
    }

    pub fn notice_gone(&self, key: &Key) {
        self.state.lock().objects.remove(key);
    }

    fn publish(&self, inputs: u64, reports: HashMap<Key, Arc<S::Report>>) {
        let mut state = self.state.lock();
        for (key, object) in &state.objects {
            if object.input > state.inputs || state.reports.get(key) != reports.get(key) {
                self.line.join(key.clone());
            }
        }
        (state.inputs, state.reports) = (inputs, reports);
    }

    /// The object's UID and new status, unless that is what it has or the engine is behind.
    fn change(&self, writer: &Writer, key: &Key) -> Option<(Name, S, Option<Notice>)> {
        let state = self.state.lock();
        let object = state.objects.get(key).filter(|object| object.input <= state.inputs)?;
        let status = S::make(state.reports.get(key)?, object, writer);
        let news = status.news(key, object);
        (object.status.as_ref() != Some(&status)).then(|| (object.uid.clone(), status, news))
    }

    async fn write(&self, writer: &Writer, key: Key) -> Result<Turn, ApiError> {
        let alone = writer.status_slot.acquire().await;
        let Some((uid, status, news)) = self.change(writer, &key) else {
            return Ok(Turn::NothingToWrite);
        };
        let patch = json!([
            {"op": "test", "path": "/metadata/uid", "value": uid},
            {"op": "add", "path": "/status", "value": status},
        ]);
        let call = Call::patch(object_path(S::KIND, &key) + "/status", JSON_PATCH, &patch);
        let mut writing = pin!(writer.api.write(&call));
        let prompt = timeout(ALONE_FOR, &mut writing).await;
        drop(alone);
        let answer = if let Ok(answer) = prompt { answer } else { writing.await };
        let answer = answer.inspect_err(|error| {
            if !error.is_not_found() {
                let object = format!("{} {}", S::KIND, key.to_string().trim_start_matches('/'));
                writer.api.complain("object_status", &object, error);
            }
        })?;
        let version = Metadata::of(&answer)?.version()?;
        let mut state = self.state.lock();
        if let Some(object) = state.objects.get_mut(&key).filter(|it| it.version <= version) {
            (object.status, object.version) = (Some(status), version);
        }
        news.into_iter().for_each(|news| writer.record(news));
        Ok(Turn::Wrote)
    }
}

impl Writer {
    pub(super) fn start_statuses(&'static self) {
        self.applications.line.serve(self, WORKERS, move |key| self.applications.write(self, key));
        self.queues.line.serve(self, WORKERS, move |key| async move {
            match self.is_missing(&key) {
                true => self.create_queue(&key.name).await,
                false => self.queues.write(self, key).await,
            }
        });
    }

    pub(super) fn publish(&self, Reports { inputs, queues, applications }: Reports) {
        let key = |name: &str| Key::new("", name);
        for key in [ROOT_QUEUE, DEFAULT_QUEUE].map(key) {
            if self.is_missing(&key) {
                self.queues.line.join(key);
            }
        }
        self.queues.publish(inputs, queues.iter().map(|it| (key(&it.name), it.clone())).collect());
        let applications = applications.into_iter().map(|it| (it.key.clone(), Arc::new(it)));
        self.applications.publish(inputs, applications.collect());
        self.api.metrics.set_queues(queues);
    }

    fn is_missing(&self, queue: &Key) -> bool {
        [ROOT_QUEUE, DEFAULT_QUEUE].contains(&queue.name.as_str())
            && !self.queues.state.lock().objects.contains_key(queue)
    }

    async fn create_queue(&self, name: &str) -> Result<Turn, ApiError> {
        let queue = crate::api::Queue::new(name, Default::default());
        match self.api.write(&Call::post(collection_path(Kind::Queue, None), &queue)).await {
            Ok(_) => tracing::info!(queue = name, "created a queue that must exist"),
            Err(error) if error.is_conflict() => {}
            Err(error) => {
                self.api.complain("create_queue", &name, &error);
                return Err(error);
            }
        }
        Ok(Turn::Wrote)
    }
}
