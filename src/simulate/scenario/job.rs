//! A job of a scenario, and the pods that each of its arrivals brings.

use std::collections::BTreeMap;
use std::time::Duration;

use fairq_engine::world::{Exit, Life, Replacement, Work};
use fairq_engine::{
    Application, Event, Key, Name, Owner, Pod, Request, ResourceList, Role, Time, labels,
};
use rand::SeedableRng;
use serde_json::json;
use smol_str::format_smolstr;

use super::spec::{JobSpec, PodsSpec};
use super::varying::{Count, Dice, Interval, OneOf, RunTime};
use super::{Fault, MAX_PODS_AT_ONCE, decode, fault, span};
use crate::api::resource_list;
use crate::cluster::decode::Kind;

const DEFAULT_NAMESPACE: &str = "default";
const DEFAULT_GRACE_PERIOD: Duration = Duration::from_secs(30);

pub struct Job {
    pub name: Name,
    /// The Application manifest that each arrival gets a copy of.
    pub application: Option<(Key, Application)>,
    pub namespace: OneOf,
    queue: Option<OneOf>,
    user: Option<OneOf>,
    is_gang: bool,
    first: Duration,
    every: Interval,
    repeat: Option<u64>,
    until: Option<Duration>,
    driver: Option<Pods>,
    workers: Vec<Pods>,
}

/// A driver, or one group of workers.
struct Pods {
    template: Pod,
    role: Role,
    request: Option<Name>,
    count: Count,
    run_time: RunTime,
    after: Duration,
    life: Life,
}

/// One application, ready to be submitted.
pub struct Arrival {
    pub key: Key,
    pub object: Option<Application>,
    pub works: Vec<Work>,
}

impl Job {
    pub fn read(spec: JobSpec, manifests: &BTreeMap<Key, Application>) -> Result<Self, Fault> {
        if !(1..=63).contains(&spec.name.len()) {
            return fault("name", "a job's name has 1 to 63 characters");
        }
        let application = spec.application.as_ref().map(|_| manifest_of(&spec, manifests));
        let application = application.transpose()?;
        let requests = application.as_ref().map(|(_, application)| application.requests.as_slice());
        let driver = (spec.driver.as_ref())
            .map(|pods| {
                Pods::read(pods, Role::Driver, &spec, requests).map_err(Fault::under("driver"))
            })
            .transpose()?;
        let workers = spec.workers.iter().flatten().enumerate().map(|(at, pods)| {
            Pods::read(pods, Role::Worker, &spec, requests)
                .map_err(Fault::under(format!("workers[{at}]")))
        });
        let workers = workers.collect::<Result<Vec<_>, _>>()?;
        if driver.is_none() && workers.is_empty() {
            return fault("name", "a job needs `workers`, a `driver`, or both");
        }
        let (first, until) = (span("at", spec.at)?.unwrap_or_default(), span("until", spec.until)?);
        if until.is_some_and(|until| until <= first) {
            return fault("until", "must come after `at`");
        }
        if until.is_some() && spec.every.is_none() {
            return fault("until", "ends the arrivals of `every`, which this job lacks");
        }
        let home = application.as_ref().map(|(key, _)| key.namespace.clone());
        Ok(Self {
            namespace: (spec.namespace)
                .unwrap_or_else(|| OneOf::only(home.unwrap_or(DEFAULT_NAMESPACE.into()))),
            name: spec.name,
            application,
            queue: spec.queue,
            user: spec.user,
            is_gang: spec.gang,
            first,
            every: spec.every.unwrap_or(Interval::zero()),
            repeat: spec.repeat.or(spec.every.is_none().then_some(1)),
            until,
            driver,
            workers,
        })
    }

    fn groups(&self) -> impl Iterator<Item = &Pods> {
        self.driver.iter().chain(&self.workers)
    }

    pub fn resources(&self) -> impl Iterator<Item = &Name> {
        self.groups().flat_map(|pods| &pods.template.requests).map(|(name, _)| name)
    }

    /// About how many pods arrive in a run of this length. An arrival counts as at least one.
    pub fn expected_pods(&self, duration: Option<Duration>) -> Result<f64, Fault> {
        let every = self.every.typical().as_secs_f64();
        let last = self.until.into_iter().chain(duration).min().filter(|_| every > 0.0);
        let in_time = last.map(|last| 1.0 + last.saturating_sub(self.first).as_secs_f64() / every);
        let arrivals = self.repeat.map(|times| times as f64).into_iter().chain(in_time);
        let Some(arrivals) = arrivals.reduce(f64::min) else {
            return match every > 0.0 {
                true => fault(
                    "every",
                    "never ends: give `repeat`, `until`, or the scenario a `duration`",
                ),
                false => fault("every", "must be longer than zero, unless `repeat` is given"),
            };
        };
        let pods =
            |size: fn(Count) -> f64| self.groups().map(|g| size(g.count)).sum::<f64>().max(1.0);
        let at_once = pods(Count::most).max(pods(Count::typical) * arrivals.min(1.0 / every));
        if at_once > MAX_PODS_AT_ONCE as f64 {
            let cause =
                format!("{at_once:.0} pods would arrive at once; the limit is {MAX_PODS_AT_ONCE}");
            return fault("name", cause);
        }
        Ok(arrivals * pods(Count::typical))
    }

    /// What a job draws depends on the seed and its own name, so that two runs with other queues,
    /// or with other jobs beside it, can be compared.
    pub fn arrivals(&self, seed: u64) -> Arrivals<'_> {
        let mix = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
        let seed = seed.to_le_bytes().into_iter().chain(self.name.bytes()).fold(1, mix);
        Arrivals { job: self, dice: Dice::seed_from_u64(seed), next: self.first, made: 0 }
    }
}

fn manifest_of(
    spec: &JobSpec,
    manifests: &BTreeMap<Key, Application>,
) -> Result<(Key, Application), Fault> {
    if spec.gang {
        return fault("gang", "with `application`, the gang is its requests' `minCount`");
    }
    let is_near =
        |key: &Key| spec.namespace.as_ref().is_none_or(|ns| ns.all().contains(&key.namespace));
    let named = || manifests.iter().filter(|(key, _)| Some(&key.name) == spec.application.as_ref());
    let near: Vec<_> =
        named().filter(|(key, _)| named().nth(1).is_none() || is_near(key)).collect();
    let (key, application) = match near[..] {
        [only] => only,
        [] if named().next().is_none() => {
            return fault("application", "no Application in these files has that name");
        }
        _ => {
            return fault(
                "application",
                "several Applications have that name: choose one by `namespace`",
            );
        }
    };
    let both = [
        ("queue", spec.queue.is_some() && application.queue.is_some()),
        ("user", spec.user.is_some() && application.user.is_some()),
        ("priority", spec.priority.is_some() && application.priority.is_some()),
    ];
    match both.into_iter().find(|&(_, is_in_both)| is_in_both) {
        Some((field, _)) => fault(field, format!("the Application {key} sets it, and would win")),
        None => Ok((key.clone(), application.clone())),
    }
}

impl Pods {
    fn read(
        spec: &PodsSpec,
        role: Role,
        job: &JobSpec,
        requests: Option<&[Request]>,
    ) -> Result<Self, Fault> {
        let request = request_of(spec, role, requests)?;
        let resources: ResourceList = match (&spec.resources, request) {
            (Some(resources), _) => {
                resource_list(resources).or_else(|error| fault("resources", error))?
            }
            (None, Some(request)) => request.resources.clone(),
            (None, None) => {
                return fault("resources", "is required, such as {cpu: 1, memory: 2Gi}");
            }
        };
        if resources.iter().any(|(name, _)| name == "pods") {
            return fault(
                "resources",
                "each pod takes one of `pods`; `count` says how many there are",
            );
        }
        let has_workers = job.workers.as_ref().is_some_and(|workers| !workers.is_empty());
        let run_time = match spec.duration {
            Some(run_time) => run_time,
            None if role == Role::Driver && has_workers => RunTime(Some(Interval::zero())),
            None => return fault("duration", "is required, such as 10m or forever"),
        };
        if role == Role::Driver && spec.count.is_some() {
            return fault("count", "a job has one driver; `repeat` makes more applications");
        }
        if spec.after.is_some() && (role == Role::Driver || job.driver.is_none()) {
            return fault(
                "after",
                "counts from the driver's start, so it is for a driver's workers",
            );
        }
        let manifest = json!({
            "metadata": {"name": job.name, "uid": job.name, "labels": spec.labels},
            "spec": {
                "preemptionPolicy": spec.preemption_policy,
                "nodeSelector": spec.node_selector,
                "tolerations": spec.tolerations,
                "affinity": spec.affinity,
                "topologySpreadConstraints": spec.topology_spread_constraints,
            },
        });
        let Event::Pod(_, Some(pod)) = decode(Kind::Pod, &manifest)? else {
            return fault("resources", "these pods cannot be read");
        };
        if let Some(cause) = &pod.unreadable {
            return fault("affinity", cause);
        }
        // The API server would turn these into selectors.
        if manifest["spec"]["affinity"].to_string().contains("atchLabelKeys\":") {
            return fault("affinity", "`matchLabelKeys` is not simulated: use `labelSelector`");
        }
        let template = Pod {
            ours: true,
            priority: job.priority.unwrap_or(0),
            grace_period: span("gracePeriod", spec.grace_period)?.unwrap_or(DEFAULT_GRACE_PERIOD),
            requests: resources,
            ..*pod
        };
        let life = Life::default()
            .exiting(span("exitTime", spec.exit_time)?.map_or(Exit::AfterGrace, Exit::Within))
            .replaced(match spec.recreate {
                Some(false) => Replacement::Never,
                Some(true) | None => Replacement::WhenGone,
            });
        Ok(Self {
            template,
            role,
            request: request.map(|request| request.name.clone()),
            count: spec.count.unwrap_or(Count::one()),
            run_time,
            after: span("after", spec.after)?.unwrap_or_default(),
            life,
        })
    }
}

/// The request that is named, or else the Application's only one of this role.
fn request_of<'a>(
    spec: &PodsSpec,
    role: Role,
    requests: Option<&'a [Request]>,
) -> Result<Option<&'a Request>, Fault> {
    let of_role: Vec<_> = requests.into_iter().flatten().filter(|r| r.role == role).collect();
    let Some(name) = &spec.request else {
        return match of_role[..] {
            [] => Ok(None),
            [only] => Ok(Some(only)),
            _ => fault("request", "is required, as the Application has several for this role"),
        };
    };
    match of_role.into_iter().find(|request| request.name == *name) {
        None if requests.is_none() => fault("request", "the job names no `application`"),
        None => {
            fault("request", format!("the Application has no {} request {name}", role.as_str()))
        }
        found => Ok(found),
    }
}

pub struct Arrivals<'a> {
    job: &'a Job,
    dice: Dice,
    next: Duration,
    made: u64,
}

impl Arrivals<'_> {
    pub fn next_time(&self) -> Option<Time> {
        let is_more = self.job.repeat.is_none_or(|times| self.made < times)
            && self.job.until.is_none_or(|until| self.next < until);
        is_more.then(|| Time(0) + self.next)
    }

    pub fn take(&mut self) -> Arrival {
        let (job, dice) = (self.job, &mut self.dice);
        self.made += 1;
        self.next = self.next.saturating_add(job.every.draw(dice));
        let name = format_smolstr!("{}#{}", job.name, self.made);
        let key = Key::new(job.namespace.draw(dice).clone(), name);
        let queue = job.queue.as_ref().map(|queue| queue.draw(dice));
        let user = job.user.as_ref().map(|user| user.draw(dice));

        let mut gang = Application::default();
        let mut works = Vec::new();
        for (at, pods) in job.groups().enumerate() {
            let count = pods.count.draw(dice);
            // Workers that come later, as a shell's do, are no part of the gang.
            let member = (job.is_gang && pods.after.is_zero()).then(|| Request {
                name: format_smolstr!("{}-{at}", pods.role.as_str()),
                role: pods.role,
                min_count: count as u32,
                resources: pods.template.requests.clone(),
                ..Request::default()
            });
            let ours = [
                (labels::APPLICATION, Some(key.name.clone())),
                (labels::QUEUE, queue.cloned()),
                (labels::ROLE, (pods.role == Role::Driver).then(|| pods.role.as_str().into())),
                (labels::REQUEST, member.as_ref().map(|m| m.name.clone()).or(pods.request.clone())),
            ];
            let ours =
                ours.into_iter().filter_map(|(key, value)| Some((Name::new_static(key), value?)));
            let template = Pod {
                key: Key::new(key.namespace.clone(), job.name.clone()),
                labels: pods.template.labels.iter().cloned().chain(ours).collect(),
                annotations: user.map(|user| (labels::USER, user.clone())).into_iter().collect(),
                owner: Some(Owner {
                    kind: "Job".into(),
                    name: job.name.clone(),
                    uid: key.name.clone(),
                }),
                ..pods.template.clone()
            };
            let life =
                |_| Life { run_time: pods.run_time.0.map(|t| t.draw(dice)), ..pods.life.clone() };
            works.push(Work { template, lives: (0..count).map(life).collect() });
            gang.requests.extend(member);
        }
        if job.driver.is_some() {
            let stages = job.workers.iter().zip(works.split_off(1));
            let life = &mut works[0].lives[0];
            *life = stages.fold(life.clone(), |life, (pods, work)| life.starting(pods.after, work));
        }
        let manifest = job.application.as_ref().map(|(_, application)| application.clone());
        Arrival { key, object: manifest.or(job.is_gang.then_some(gang)), works }
    }
}
