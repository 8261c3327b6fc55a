//! A cluster, its queues, its work and its mishaps, as plain data that can be printed and shrunk.

use std::fmt;
use std::time::Duration;

use fairq_engine::world::{Exit, Life, Replacement, Work};
use fairq_engine::*;

/// Cores, GiB, GPUs and pod slots.
pub type Size = [Amount; 4];
pub const RESOURCES: [(&str, Amount); 4] =
    [("cpu", 1000), ("memory", 1 << 30), ("nvidia.com/gpu", 1), ("pods", 1)];
pub const CPU: usize = 0;
pub const GPU: usize = 2;
pub const SLOTS: usize = 3;

pub const POOLS: [&str; 2] = [DEFAULT_POOL, "special"];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Ending {
    #[default]
    Never,
    InTime,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scenario {
    pub ending: Ending,
    pub latency_ms: u64,
    pub max_binds: Option<usize>,
    pub nodes: Vec<Machine>,
    /// Root first, and each parent before its children.
    pub queues: Vec<Team>,
    pub jobs: Vec<Job>,
    /// Each with its second.
    pub mishaps: Vec<(u64, Mishap)>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Machine {
    pub name: Name,
    pub pool: usize,
    pub size: Size,
    /// The second at which it joins.
    pub joins: Option<u64>,
}

/// Amounts by the index of their resource.
pub type Bounds = Vec<(usize, Bound)>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bound {
    Units(Amount),
    Percent(u32),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Team {
    pub name: Name,
    pub parent: Option<Name>,
    pub weight: Option<f64>,
    pub guaranteed: Bounds,
    pub max: Bounds,
    pub special_guaranteed: Bounds,
    pub special_max: Bounds,
    pub max_applications: Option<u32>,
    pub fifo: bool,
    pub user_max: Bounds,
    pub user_max_applications: Option<u32>,
    pub min_percent: Option<f64>,
    pub never_preempts: bool,
    pub not_preemptible: bool,
    pub guarantee_after: Option<u64>,
    pub fair_share_after: Option<u64>,
    pub threshold_percent: Option<f64>,
    pub min_runtime: Option<u64>,
}

/// One application. Its user is its namespace.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Job {
    pub name: Name,
    pub arrives: u64,
    pub queue: Name,
    pub user: Name,
    pub priority: i32,
    /// With one, the workers appear only once it runs.
    pub driver: Option<Size>,
    pub workers: usize,
    pub size: Size,
    /// Further workers of another size, outside any gang.
    pub extras: Option<(usize, Size)>,
    /// How many workers make its gang.
    pub gang: Option<usize>,
    pub pool: Option<usize>,
    pub run_time: Option<u64>,
    pub exit: Exit,
    pub replacement: Replacement,
    /// How many disruptions its budget allows.
    pub budget: Option<u32>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Mishap {
    Restart,
    FailBindings(u32),
    RefuseEvictions(u32),
    DeletePodOf(Name),
    Cordon(Name),
    LoseNode(Name),
    Reweigh(Name, f64),
}

pub fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

pub fn at(second: u64) -> Time {
    Time(0) + seconds(second)
}

fn list(size: &[Amount]) -> ResourceList {
    let named = RESOURCES.iter().zip(size).filter(|&(_, &units)| units > 0);
    named.map(|(&(name, unit), units)| (name.into(), units * unit)).collect()
}

/// In the engine's own units.
pub fn exact(list: &ResourceList) -> Size {
    RESOURCES.map(|(name, _)| list.iter().find(|(held, _)| held == name).map_or(0, |held| held.1))
}

impl Bound {
    pub fn portion(self, resource: usize) -> Portion {
        match self {
            Self::Units(units) => Portion::Absolute(units * RESOURCES[resource].1),
            Self::Percent(percent) => Portion::Billionths(Portion::WHOLE / 100 * percent),
        }
    }
}

fn portions(bounds: &Bounds) -> Portions {
    bounds.iter().map(|&(at, bound)| (RESOURCES[at].0.into(), bound.portion(at))).collect()
}

impl Machine {
    pub fn node(&self) -> Node {
        Node {
            labels: Labels::from_iter([(labels::POOL, POOLS[self.pool])]),
            allocatable: list(&self.size),
            ready: true,
            ..Node::default()
        }
    }

    pub fn event(&self) -> Event {
        Event::Node(self.name.clone(), Some(Box::new(self.node())))
    }
}

impl Team {
    pub fn event(&self) -> Event {
        let terms = |weight, guaranteed, max| Terms {
            weight,
            guaranteed: portions(guaranteed),
            max: portions(max),
        };
        let special = terms(None, &self.special_guaranteed, &self.special_max);
        let spec = QueueSpec {
            parent: self.parent.clone(),
            terms: terms(self.weight, &self.guaranteed, &self.max),
            pools: [(POOLS[1].into(), special)].into(),
            max_applications: self.max_applications,
            ordering: if self.fifo { Ordering::Fifo } else { Ordering::Fair },
            users: UserSettings {
                max: portions(&self.user_max),
                max_applications: self.user_max_applications,
                min_percent: self.min_percent,
                ..UserSettings::default()
            },
            preemption: PreemptionSettings {
                enabled: self.never_preempts.then_some(false),
                preemptible: self.not_preemptible.then_some(false),
                guarantee_after: self.guarantee_after.map(seconds),
                fair_share_after: self.fair_share_after.map(seconds),
                threshold_percent: self.threshold_percent,
                min_runtime: self.min_runtime.map(seconds),
                max_grace_period: None,
            },
            ..QueueSpec::default()
        };
        Event::Queue(self.name.clone(), Some(Box::new(spec.into())))
    }
}

impl Job {
    fn key(&self) -> Key {
        Key::new(self.user.clone(), self.name.clone())
    }

    fn needs_application(&self) -> bool {
        self.driver.is_some() && self.gang.is_some()
    }

    /// Its namespace, and its Application and its budget where it has them.
    pub fn objects(&self) -> impl Iterator<Item = Event> {
        let request = |name: &str, role, min_count: usize, size: Size| Request {
            name: name.into(),
            role,
            min_count: min_count as u32,
            resources: list(&size[..SLOTS]),
            ..Request::default()
        };
        let application = self.driver.zip(self.gang).map(|(driver, gang)| Application {
            queue: Some(self.queue.clone()),
            gang_timeout: Some(seconds(60)),
            requests: vec![
                request("driver", Role::Driver, 1, driver),
                request("worker", Role::Worker, gang, self.size),
            ],
            ..Application::default()
        });
        let pods = Labels::from_iter([(labels::APPLICATION, self.name.clone())]);
        let budget =
            |disruptions_allowed| Budget { selector: Some((&pods).into()), disruptions_allowed };
        let application =
            application.map(|it| Event::Application(self.key(), Some(Ok(Box::new(it)))));
        let namespace = Event::Namespace(self.user.clone(), Some(Labels::default()));
        std::iter::once(namespace)
            .chain(application)
            .chain(self.budget.map(|it| Event::Budget(self.key(), Some(budget(it)))))
    }

    pub fn template(&self, part: &str, size: Size) -> Pod {
        let mut labels =
            vec![(labels::APPLICATION, self.name.as_str()), (labels::QUEUE, &self.queue)];
        if self.needs_application() {
            labels.push((labels::REQUEST, part));
        } else if part == "driver" {
            labels.push((labels::ROLE, part));
        }
        let members = self.gang.filter(|_| !self.needs_application());
        let node_selector = self.pool.iter().map(|&pool| (labels::POOL, POOLS[pool])).collect();
        Pod {
            key: Key::new(self.user.clone(), format!("{}-{part}", self.name)),
            labels: labels.into_iter().collect(),
            annotations: members
                .iter()
                .map(|count| (labels::MIN_MEMBERS, count.to_string()))
                .collect(),
            owner: Some(Owner {
                kind: "Job".into(),
                name: self.name.clone(),
                uid: self.name.clone(),
            }),
            ours: true,
            grace_period: seconds(30),
            priority: self.priority,
            requests: list(&size[..SLOTS]),
            constraints: Constraints { node_selector, ..Constraints::default() },
            ..Pod::default()
        }
    }

    pub fn works(&self) -> Vec<Work> {
        let life = Life::default().exiting(self.exit).replaced(self.replacement);
        let work = |part, count: usize, size| {
            // Workers end at different times, so that room comes free piece by piece.
            let run_time =
                |nth: usize| self.run_time.map(|time| seconds(time + time * nth as u64 % 37));
            let lives = (0..count).map(|nth| Life { run_time: run_time(nth), ..life.clone() });
            Work { template: self.template(part, size), lives: lives.collect() }
        };
        let extras = self.extras.map(|(count, size)| work("extra", count, size));
        let workers = extras.into_iter().chain([work("worker", self.workers, self.size)]);
        let Some(driver) = self.driver else { return workers.collect() };
        let idle = Life { run_time: self.run_time.map(|_| Duration::ZERO), ..life.clone() };
        let life = workers.fold(idle, |life, work| life.starting(seconds(5), work));
        vec![Work::new(self.template("driver", driver), 1, life)]
    }
}

impl Scenario {
    pub fn team(&self, name: &str) -> &Team {
        self.queues.iter().find(|team| team.name == name).unwrap()
    }

    /// The queue and its ancestors.
    pub fn path(&self, name: &str) -> impl Iterator<Item = &Team> {
        std::iter::successors(Some(self.team(name)), |team| Some(self.team(team.parent.as_ref()?)))
    }

    pub fn is_under(&self, queue: &str, ancestor: &str) -> bool {
        self.path(queue).any(|team| team.name == ancestor)
    }

    pub fn job_of(&self, pod: &Pod) -> &Job {
        let name = pod.labels.get(labels::APPLICATION).unwrap();
        self.jobs.iter().find(|job| job.name == *name).unwrap()
    }

    pub fn machine(&self, name: &str) -> &Machine {
        self.nodes.iter().find(|machine| machine.name == name).unwrap()
    }
}

/// One line for each object, without the fields that are not set.
impl fmt::Display for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut line = |object: &dyn fmt::Debug| {
            let text = format!("{object:?}").replace('"', "").replace(" }", "").replace(" {", ":");
            let is_set = |field: &&str| {
                ![": None", ": false", ": []"].iter().any(|unset| field.ends_with(unset))
            };
            writeln!(f, "  {}", text.split(", ").filter(is_set).collect::<Vec<_>>().join(", "))
        };
        line(&format!(
            "sizes and bounds index [cores, GiB, GPUs, slots]; latency {} ms",
            self.latency_ms
        ))?;
        self.max_binds.iter().try_for_each(|most| line(&format!("{most} bindings a step")))?;
        self.nodes.iter().try_for_each(|node| line(node))?;
        self.queues.iter().try_for_each(|queue| line(queue))?;
        self.jobs.iter().try_for_each(|job| line(job))?;
        self.mishaps.iter().try_for_each(|mishap| line(mishap))
    }
}
