//! Reads the files of a simulation into the changes to the cluster, and the jobs.

mod job;
mod nodes;
mod spec;
mod varying;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::time::Duration;

use anyhow::ensure;
use fairq_engine::{Event, Key, Labels, Name, Queue, Time, labels};
use serde_json::Value;

use crate::api::manifest::{Document, ManifestError};
use crate::api::{Span, duration};
use crate::cluster::decode::Kind;
use crate::output::age;
pub use job::{Arrival, Arrivals, Job};

/// No simulation goes on past this time.
pub const HORIZON: Duration = Duration::from_secs(366 * 86_400);
pub const MAX_PODS_AT_ONCE: usize = 2_000_000;
const MAX_PODS: f64 = 20_000_000.0;
const MAX_NODES: usize = 100_000;

/// On a Queue, Node or Namespace manifest: when it is applied, and when the object is deleted.
const AT: &str = "simulate.fairq.dev/at";
const UNTIL: &str = "simulate.fairq.dev/until";

#[derive(Default)]
pub struct Scenario {
    pub name: Option<String>,
    pub description: Option<String>,
    pub duration: Option<Duration>,
    pub seed: u64,
    /// In order of time, and then as written.
    pub changes: Vec<(Time, Event)>,
    pub jobs: Vec<Job>,
    pub warnings: Vec<String>,
    node_count: usize,
}

/// What is wrong with one field of a document.
pub struct Fault {
    field: String,
    cause: String,
}

fn fault<T>(field: &str, cause: impl Display) -> Result<T, Fault> {
    Err(Fault { field: field.into(), cause: cause.to_string() })
}

impl Fault {
    fn under(parent: impl Display) -> impl FnOnce(Self) -> Self {
        move |Self { field, cause }| Self { field: format!("{parent}.{field}"), cause }
    }

    fn within(document: &Document) -> impl FnOnce(Self) -> ManifestError {
        |Self { field, cause }| document.error(&field, &cause)
    }
}

fn within_horizon(duration: Duration) -> Result<Duration, String> {
    let too_long = || format!("is past the limit of {}", age(HORIZON));
    (duration <= HORIZON).then_some(duration).ok_or_else(too_long)
}

pub fn run_length(duration: Duration) -> Result<Duration, String> {
    match duration.as_secs() {
        0 => Err("a simulation lasts at least 1s".into()),
        seconds => within_horizon(Duration::from_secs(seconds)),
    }
}

fn span(field: &str, written: Option<Span>) -> Result<Option<Duration>, Fault> {
    let checked = written.map(|span| within_horizon(span.duration()));
    checked.transpose().or_else(|cause| fault(field, cause))
}

/// Reads an object as the scheduler reads those of the API server.
fn decode(kind: Kind, manifest: &Value) -> Result<Event, Fault> {
    let decoded = kind.decode(&manifest.to_string(), "");
    decoded.map(|decoded| decoded.event).or_else(|error| fault("metadata", error))
}

/// When an object appears, and when it goes.
#[derive(Clone, Copy)]
struct Stay {
    at: Duration,
    until: Option<Duration>,
}

impl Stay {
    fn new(at: Option<Duration>, until: Option<Duration>, field: &str) -> Result<Self, Fault> {
        let at = at.unwrap_or_default();
        match until {
            Some(until) if until <= at => fault(field, "`until` must come after `at`"),
            _ => Ok(Self { at, until }),
        }
    }

    fn of(document: &Document) -> Result<Self, Fault> {
        const FIELD: &str = "metadata.annotations";
        let annotations = &document.value["metadata"]["annotations"];
        let is_misspelt =
            |key: &&String| key.starts_with("simulate.") && ![AT, UNTIL].contains(&&***key);
        if let Some(key) = annotations.as_object().and_then(|all| all.keys().find(is_misspelt)) {
            return fault(FIELD, format!("unknown annotation {key}, expected {AT} or {UNTIL}"));
        }
        let read = |key: &str| {
            let Some(value) = annotations.get(key) else { return Ok(None) };
            let text = value.as_str().map_or_else(|| value.to_string(), String::from);
            let time = duration::parse(&text).map_err(|e| e.to_string()).and_then(within_horizon);
            time.map(Some).or_else(|cause| fault(FIELD, format!("{key}: {cause}")))
        };
        Self::new(read(AT)?, read(UNTIL)?, FIELD)
    }
}

impl Scenario {
    /// `duration` and `seed` override what the documents say. Otherwise the later document wins.
    pub fn read(
        documents: &[Document],
        duration: Option<Duration>,
        seed: Option<u64>,
    ) -> anyhow::Result<Self> {
        let mut scenario = Self::default();
        let mut applications = BTreeMap::new();
        let mut jobs = Vec::new();
        for document in documents {
            match document.kind() {
                "Scenario" => {
                    let spec = document.deserialize::<spec::Manifest>()?.spec;
                    scenario.add_settings(document, &spec).map_err(Fault::within(document))?;
                    let specs = spec.jobs.into_iter().flatten().enumerate();
                    jobs.extend(specs.map(|(at, job)| (document, format!("spec.jobs[{at}]"), job)));
                }
                "Application" => {
                    let (key, application) = document.application()?;
                    applications.insert(key, application);
                }
                "Queue" => {
                    let (name, spec) = document.queue()?;
                    let stay = Stay::of(document).map_err(Fault::within(document))?;
                    let queue = Box::new(Queue { created: Time(0) + stay.at, ..spec.into() });
                    scenario.add(
                        stay,
                        Event::Queue(name.clone(), Some(queue)),
                        Event::Queue(name, None),
                    );
                }
                "Node" => scenario.add_node(document).map_err(Fault::within(document))?,
                "Namespace" => scenario.add_namespace(document).map_err(Fault::within(document))?,
                _ => Err(document
                    .error("kind", "expected Scenario, Queue, Application, Node or Namespace"))?,
            }
        }
        scenario.duration = duration.or(scenario.duration);
        scenario.seed = seed.unwrap_or(scenario.seed);

        let (mut names, mut pods) = (BTreeSet::new(), 0.0);
        for (document, field, spec) in jobs {
            let job = Job::read(spec, &applications).and_then(|job| {
                pods += job.expected_pods(scenario.duration)?;
                if pods > MAX_PODS {
                    return fault(
                        "name",
                        format!(
                            "with this job about {pods:.0} pods arrive; the limit is {MAX_PODS}"
                        ),
                    );
                }
                match names.insert(job.name.clone()) {
                    true => Ok(job),
                    false => fault("name", "another job has this name"),
                }
            });
            scenario.jobs.push(job.map_err(Fault::under(field)).map_err(Fault::within(document))?);
        }
        ensure!(
            scenario.node_count > 0,
            "these files describe no nodes: add a Scenario with `nodes`, or Node manifests"
        );
        scenario.warn_of_unused(applications.into_keys().collect());
        scenario.add_missing_namespaces();
        scenario.changes.sort_by_key(|&(time, _)| time);
        Ok(scenario)
    }

    fn add(&mut self, stay: Stay, there: Event, gone: Event) {
        self.changes.push((Time(0) + stay.at, there));
        self.changes.extend(stay.until.map(|until| (Time(0) + until, gone)));
    }

    fn add_settings(
        &mut self,
        document: &Document,
        spec: &spec::ScenarioSpec,
    ) -> Result<(), Fault> {
        let duration = spec.duration.map(|span| run_length(span.duration())).transpose();
        self.duration = duration.or_else(|cause| fault("spec.duration", cause))?.or(self.duration);
        self.seed = spec.seed.unwrap_or(self.seed);
        self.description = spec.description.clone().or(self.description.take());
        let name = Some(document.name()).filter(|name| !name.is_empty());
        self.name = name.map(String::from).or(self.name.take());
        for (at, group) in spec.nodes.iter().flatten().enumerate() {
            self.add_node_group(group).map_err(Fault::under(format!("spec.nodes[{at}]")))?;
        }
        Ok(())
    }

    fn add_namespace(&mut self, document: &Document) -> Result<(), Fault> {
        let name = name_of(document)?;
        let labels = labels_of(document)?;
        self.add(Stay::of(document)?, namespace(&name, labels), Event::Namespace(name, None));
        Ok(())
    }

    /// A namespace that no manifest describes trusts its pods to name their user.
    fn add_missing_namespaces(&mut self) {
        let mut missing: BTreeSet<_> =
            self.jobs.iter().flat_map(|job| job.namespace.all()).collect();
        for (_, event) in &self.changes {
            if let Event::Namespace(name, _) = event {
                missing.remove(name);
            }
        }
        let trusting = || [(labels::NAMED_USERS.into(), "true".into())];
        self.changes.extend(missing.into_iter().map(|name| (Time(0), namespace(name, trusting()))));
    }

    fn warn_of_unused(&mut self, mut applications: BTreeSet<Key>) {
        for (key, _) in self.jobs.iter().filter_map(|job| job.application.as_ref()) {
            applications.remove(key);
        }
        let unused = |key| format!("no job names the Application {key}, so it has no pods");
        self.warnings.extend(applications.into_iter().map(unused));
        if self.jobs.is_empty() {
            self.warnings.push("these files describe no jobs: add a Scenario with `jobs`".into());
        }
    }
}

fn name_of(document: &Document) -> Result<Name, Fault> {
    match document.name() {
        "" => fault("metadata.name", "is required"),
        name => Ok(name.into()),
    }
}

fn labels_of(document: &Document) -> Result<spec::LabelMap, Fault> {
    let labels: Result<Option<_>, _> =
        serde::Deserialize::deserialize(&document.value["metadata"]["labels"]);
    labels.map(Option::unwrap_or_default).or_else(|error| fault("metadata.labels", error))
}

fn namespace(name: &Name, labels: impl IntoIterator<Item = (Name, Name)>) -> Event {
    let own_name = ("kubernetes.io/metadata.name".into(), name.clone());
    Event::Namespace(name.clone(), Some(labels.into_iter().chain([own_name]).collect::<Labels>()))
}
