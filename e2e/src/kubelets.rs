//! Stands in for every kubelet: starts bound pods, finishes deletions, and notices a node that is
//! given more than it has. It also makes evicted pods again, as their controller would.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use http::Method;
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio::task::{AbortHandle, JoinSet};

use crate::api::RUNTIME;
use crate::objects::*;
use crate::wait::POLL;
use crate::{Api, Change, Counts, status_code, text};

pub(crate) const EXIT_SECONDS: &str = "e2e.fairq.dev/exit-seconds";
pub(crate) const RUN_SECONDS: &str = "e2e.fairq.dev/run-seconds";
pub(crate) const RECREATE: &str = "e2e.fairq.dev/recreate";

/// What the kubelets have seen.
#[derive(Default)]
pub(crate) struct View {
    /// By UID.
    pub pods: HashMap<String, Value>,
    /// The resource version that `pods` has reached.
    pub version: u64,
    pub evicted: Counts,
    pub fault: Option<String>,
    /// The sizes of each node's pods, by UID.
    tenants: HashMap<String, HashMap<String, BTreeMap<String, f64>>>,
    /// The steps that each pod has been through, by UID.
    done: HashSet<(String, Step)>,
    /// What the pods that will be made again were made from, by path.
    templates: HashMap<String, Arc<Value>>,
    made: Counts,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Step {
    Started,
    Evicted,
    Stopped,
}

impl View {
    /// The next pod of the template's group.
    pub(crate) fn instance(&mut self, template: &Arc<Value>) -> Value {
        let number = self.made.entry(group_of(template).to_owned()).or_default();
        *number += 1;
        let mut pod = Value::clone(template);
        pod["metadata"]["name"] = json!(format!("{}-{number}", group_of(template)));
        if pod["metadata"]["annotations"][RECREATE] != "false" {
            self.templates.insert(pod_path(&pod), template.clone());
        }
        pod
    }

    fn first_time(&mut self, pod: &Value, step: Step) -> bool {
        self.done.insert((uid(pod).to_owned(), step))
    }
}

pub(crate) struct Kubelets {
    shared: Arc<Shared>,
    watch: AbortHandle,
}

struct Shared {
    api: Api,
    view: Mutex<View>,
    requests: Semaphore,
}

impl Kubelets {
    pub(crate) fn start(api: Api) -> Self {
        let shared = Arc::new(Shared { api, view: Mutex::default(), requests: Semaphore::new(8) });
        let mut watcher = Watcher { shared: shared.clone(), tasks: JoinSet::new() };
        let api = shared.api.clone();
        let watch =
            RUNTIME.spawn(async move { api.watch(PODS, |change| watcher.observe(change)).await });
        Self { shared, watch: watch.abort_handle() }
    }

    pub(crate) fn view(&self) -> MutexGuard<'_, View> {
        self.shared.view.lock()
    }

    pub(crate) fn stop(&self) {
        self.watch.abort();
    }
}

struct Watcher {
    shared: Arc<Shared>,
    tasks: JoinSet<()>,
}

impl Watcher {
    fn observe(&mut self, change: Change) {
        while self.tasks.try_join_next().is_some() {}
        let shared = self.shared.clone();
        let view = &mut *shared.view.lock();
        match change {
            Change::Listed(pods, version) => {
                // Room that was freed meanwhile must be seen as free before any arrival is judged.
                let holding: HashSet<_> =
                    pods.iter().filter(|pod| !is_finished(pod)).map(uid).collect();
                view.tenants
                    .values_mut()
                    .for_each(|tenants| tenants.retain(|uid, _| holding.contains(uid.as_str())));
                view.pods.retain(|uid, _| holding.contains(uid.as_str()));
                pods.into_iter().for_each(|pod| self.apply(view, pod));
                view.version = version;
            }
            Change::Applied(pod) => {
                view.version = resource_version(&pod);
                self.apply(view, pod);
            }
            Change::Deleted(pod) => {
                view.version = resource_version(&pod);
                self.count_eviction(view, &pod);
                vacate(view, &pod);
                view.pods.remove(uid(&pod));
            }
        }
    }

    fn apply(&mut self, view: &mut View, pod: Value) {
        if is_finished(&pod) {
            vacate(view, &pod);
        } else if let Some(node) = node_of(&pod) {
            self.admit(view, node, &pod);
            if is_deleting(&pod) {
                self.count_eviction(view, &pod);
                self.stop(view, &pod);
            } else {
                self.run(view, &pod);
            }
        }
        view.pods.insert(uid(&pod).to_owned(), pod);
    }

    /// Checks the node's room when a scheduler has put a pod on it. Pods that a test placed are
    /// its own business.
    fn admit(&mut self, view: &mut View, node: &str, pod: &Value) {
        let tenants = view.tenants.entry(node.to_owned()).or_default();
        let mut wanted = size_of_pod(pod);
        let arrived = tenants.insert(uid(pod).to_owned(), wanted.clone()).is_none();
        let scheduled = condition_of(pod, "PodScheduled")["status"] == "True";
        if !arrived || !scheduled {
            return;
        }
        wanted.retain(|_, amount| *amount > 0.0);
        for (resource, total) in &mut wanted {
            *total = tenants.values().filter_map(|size| size.get(resource)).sum();
        }
        let (shared, node, pod) = (self.shared.clone(), node.to_owned(), name_of(pod).to_owned());
        self.tasks.spawn(async move {
            let Some(found) =
                shared.call(Method::GET, &format!("{NODES}/{node}"), Value::Null).await
            else {
                return;
            };
            for (resource, total) in wanted {
                let has = quantity(&found["status"]["allocatable"][&resource]);
                if total > has * (1.0 + 1e-9) {
                    let fault =
                        format!("binding {pod} overcommitted {node}: {total} of {has} {resource}");
                    shared.view.lock().fault.get_or_insert(fault);
                }
            }
        });
    }

    fn run(&mut self, view: &mut View, pod: &Value) {
        if pod["status"]["phase"] == "Pending" {
            let now = jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
            let mut conditions = crate::items(&pod["status"]["conditions"]).to_vec();
            conditions.retain(|condition| condition["type"] != "Ready");
            conditions.push(json!({"type": "Ready", "status": "True", "lastTransitionTime": now}));
            // After a conflict the watch brings the newer pod, which is then started in its turn.
            let patch = json!({
                "metadata": {"resourceVersion": pod["metadata"]["resourceVersion"]},
                "status": {"phase": "Running", "startTime": now, "conditions": conditions},
            });
            self.later(
                Duration::ZERO,
                vec![(Method::PATCH, format!("{}/status", pod_path(pod)), patch)],
            );
        } else if let Some(runtime) = seconds(pod, RUN_SECONDS)
            && view.first_time(pod, Step::Started)
        {
            self.later(runtime, vec![end(pod, "Succeeded")]);
        }
    }

    fn stop(&mut self, view: &mut View, pod: &Value) {
        if view.first_time(pod, Step::Stopped) {
            let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": uid(pod)}});
            let mut calls = vec![(Method::DELETE, pod_path(pod), options)];
            // The Job controller keeps its pods until it has seen them end.
            if !pod["metadata"]["finalizers"].is_null() {
                calls.insert(0, end(pod, "Failed"));
            }
            self.later(seconds(pod, EXIT_SECONDS).unwrap_or_default(), calls);
        }
    }

    fn count_eviction(&mut self, view: &mut View, pod: &Value) {
        if condition_of(pod, "DisruptionTarget")["status"] != "True"
            || !view.first_time(pod, Step::Evicted)
        {
            return;
        }
        *view.evicted.entry(group_of(pod).to_owned()).or_default() += 1;
        if let Some(template) = view.templates.remove(&pod_path(pod)) {
            let path = pods_in(text(&pod["metadata"]["namespace"]));
            self.later(Duration::ZERO, vec![(Method::POST, path, view.instance(&template))]);
        }
    }

    fn later(&mut self, delay: Duration, calls: Vec<(Method, String, Value)>) {
        let shared = self.shared.clone();
        self.tasks.spawn(async move {
            tokio::time::sleep(delay).await;
            for (method, path, body) in calls {
                shared.call(method, &path, body).await;
            }
        });
    }
}

impl Shared {
    /// Keeps trying while the API server is away. Gives nothing if the object has changed or gone.
    async fn call(&self, method: Method, path: &str, body: Value) -> Option<Value> {
        let _turn = self.requests.acquire().await;
        loop {
            let error = match self.api.call(method.clone(), path, &body).await {
                Ok(reply) => return Some(reply),
                Err(error) => error,
            };
            match status_code(&error) {
                Some(404 | 409) => return None,
                Some(400 | 422) => {
                    self.view
                        .lock()
                        .fault
                        .get_or_insert(format!("a kubelet was refused: {error:#}"));
                    return None;
                }
                _ => tokio::time::sleep(POLL).await,
            }
        }
    }
}

fn uid(pod: &Value) -> &str {
    text(&pod["metadata"]["uid"])
}

fn seconds(pod: &Value, annotation: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text(&pod["metadata"]["annotations"][annotation]).parse().ok()?)
        .ok()
}

fn vacate(view: &mut View, pod: &Value) {
    if let Some(tenants) = node_of(pod).and_then(|node| view.tenants.get_mut(node)) {
        tenants.remove(uid(pod));
    }
}

fn end(pod: &Value, phase: &str) -> (Method, String, Value) {
    (Method::PATCH, format!("{}/status", pod_path(pod)), json!({"status": {"phase": phase}}))
}
