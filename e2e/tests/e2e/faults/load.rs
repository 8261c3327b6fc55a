//! A steady stream of short pods that keeps the cluster full, and a check of the cap at every change.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use fairq_e2e::*;
use futures::future::join_all;
use http::Method;
use tokio::task::JoinSet;

/// The CPUs that the queue `capped` may use, which is less than its fair share.
pub const CAP: f64 = 20.0;
/// Each is a group and a queue, with the CPUs of its pods.
const STREAMS: [(&str, u32); 3] = [("small", 1), ("large", 2), ("capped", 1)];
/// How many pods of each stream are kept waiting.
const BACKLOG: usize = 30;

#[derive(Default)]
pub struct Tally {
    pub made: usize,
    pub stopped: bool,
    /// The most CPUs that the queue `capped` has had at once.
    pub capped_peak: f64,
    /// The streams' pods that are made and not yet seen bound, by name.
    pub waiting: HashSet<String>,
    /// The CPUs of the bound pods of `capped`, by name.
    capped: HashMap<String, f64>,
}

impl Tally {
    fn observe(&mut self, change: Change) {
        match change {
            Change::Listed(pods, _) => {
                self.capped.clear();
                pods.iter().for_each(|pod| self.count(pod));
            }
            Change::Applied(pod) => self.count(&pod),
            Change::Deleted(pod) => drop(self.capped.remove(name_of(&pod))),
        }
        self.capped_peak = self.capped_peak.max(self.capped.values().sum());
    }

    fn count(&mut self, pod: &Value) {
        if node_of(pod).is_none() {
            return;
        }
        self.waiting.remove(name_of(pod));
        if is_finished(pod) {
            self.capped.remove(name_of(pod));
        } else if pod["metadata"]["labels"]["fairq.dev/queue"] == "capped" {
            self.capped.insert(name_of(pod).to_owned(), size_of_pod(pod)["cpu"]);
        }
    }

    /// The pods that bring the template's stream back to its backlog.
    fn top_up(&mut self, template: &Value) -> Vec<Value> {
        let group = group_of(template);
        let waiting = self.waiting.iter().filter(|name| name.starts_with(group)).count();
        let next = |_| {
            self.made += 1;
            let (mut pod, name) = (template.clone(), format!("{group}-{}", self.made));
            pod["metadata"]["name"] = json!(name);
            self.waiting.insert(name);
            pod
        };
        (waiting..BACKLOG).map(next).collect()
    }
}

pub struct Load {
    tally: Arc<Mutex<Tally>>,
    _tasks: JoinSet<()>,
}

impl Load {
    pub fn start(c: &Cluster) -> Self {
        c.queues(&STREAMS.map(|(name, _)| name), "");
        c.queue("capped", json!({"max": {"cpu": CAP}}));
        let templates = STREAMS
            .map(|(name, cpu)| c.pods(name, 1).queue(name).cpu(cpu).run_seconds(0.5).template());
        let (tally, mut tasks) = (Arc::<Mutex<Tally>>::default(), JoinSet::new());
        block_on(async {
            let (api, watched) = (c.api().clone(), tally.clone());
            tasks.spawn(async move {
                api.watch(PODS, |change| watched.lock().unwrap().observe(change)).await
            });
            for template in templates {
                tasks.spawn(feed(c.api().clone(), template, tally.clone()));
            }
        });
        Self { tally, _tasks: tasks }
    }

    pub fn tally(&self) -> MutexGuard<'_, Tally> {
        self.tally.lock().unwrap()
    }
}

async fn feed(api: Api, template: Value, tally: Arc<Mutex<Tally>>) {
    while !tally.lock().unwrap().stopped {
        let pods = tally.lock().unwrap().top_up(&template);
        join_all(pods.iter().map(|pod| create(&api, pod))).await;
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

/// Keeps trying while the API server is away.
async fn create(api: &Api, pod: &Value) {
    while let Err(error) = api.call(Method::POST, &pods_in("default"), pod).await
        && status_code(&error) != Some(409)
    {
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
}
