//! Who holds what, counted from the world's pods and the engine's decisions, and not from its accounts.

use std::collections::BTreeSet;

use fairq_engine::world::World;
use fairq_engine::*;

use crate::scenario::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Waiting,
    Running,
    Leaving,
    Succeeded,
}

#[derive(Clone)]
pub struct Entry<'a> {
    pub uid: &'a Name,
    pub job: &'a Job,
    pub is_driver: bool,
    /// In the engine's units.
    pub size: Size,
    pub state: State,
    pub node: Option<&'a Machine>,
    /// A node that is gone has left its pool.
    pub pool: Option<usize>,
    pub started: Option<Time>,
}

impl Entry<'_> {
    pub fn holds_room(&self) -> bool {
        self.node.is_some() && self.state != State::Succeeded
    }

    pub fn is_in_pool(&self, pool: usize) -> bool {
        self.pool == Some(pool)
    }
}

#[derive(Clone)]
pub struct Ledger<'a> {
    scenario: &'a Scenario,
    world: &'a World,
    /// By UID.
    pub pods: Vec<Entry<'a>>,
}

pub fn size_of(pod: &Pod) -> Size {
    let mut size = exact(&pod.requests);
    size[SLOTS] = 1;
    size
}

pub fn sum(sizes: impl Iterator<Item = Size>) -> Size {
    sizes.fold([0; 4], |sum, size| std::array::from_fn(|at| sum[at] + size[at]))
}

impl<'a> Ledger<'a> {
    pub fn new(scenario: &'a Scenario, world: &'a World) -> Self {
        let entry = |(uid, pod): (&'a Name, &Pod)| Entry {
            uid,
            job: scenario.job_of(pod),
            is_driver: uid.contains("-driver-"),
            size: size_of(pod),
            state: match pod {
                Pod { phase: Phase::Succeeded, .. } => State::Succeeded,
                Pod { deleted: Some(_), .. } => State::Leaving,
                Pod { node: Some(_), .. } => State::Running,
                _ => State::Waiting,
            },
            node: pod.node.as_ref().map(|name| scenario.machine(name)),
            pool: pod.node.as_ref().map(|name| {
                let exists = world.nodes().any(|(held, _)| held == name);
                if exists { scenario.machine(name).pool } else { 0 }
            }),
            started: pod.started,
        };
        let mut pods: Vec<_> = world.pods().map(entry).collect();
        pods.sort_unstable_by_key(|pod| pod.uid);
        Self { scenario, world, pods }
    }

    /// Counts the decision as carried out.
    pub fn assume(&mut self, decision: &Decision) {
        match decision {
            Decision::Bind(binding) => {
                self.place(&binding.pod.uid, self.scenario.machine(&binding.node))
            }
            Decision::Evict(eviction) => self.change(&eviction.pod.uid, |pod| {
                if pod.state == State::Running {
                    pod.state = State::Leaving;
                }
            }),
            _ => {}
        }
    }

    fn place(&mut self, uid: &str, node: &'a Machine) {
        self.change(uid, |pod| {
            if pod.state == State::Waiting {
                (pod.state, pod.node, pod.pool) = (State::Running, Some(node), Some(node.pool));
            }
        });
    }

    fn change(&mut self, uid: &str, change: impl FnMut(&mut Entry<'a>)) {
        self.pods.iter_mut().filter(|pod| pod.uid == uid).for_each(change);
    }

    pub fn pod(&self, uid: &str) -> Option<&Entry<'a>> {
        self.pods.iter().find(|pod| pod.uid == uid)
    }

    pub fn of_job(&self, job: &Job, state: State) -> impl Iterator<Item = &Entry<'a>> {
        self.pods.iter().filter(move |pod| pod.state == state && pod.job.name == job.name)
    }

    pub fn workers(&self, job: &Job, state: State) -> usize {
        self.of_job(job, state).filter(|pod| !pod.is_driver).count()
    }

    /// How many workers the gang is short of.
    pub fn lacks(&self, job: &Job) -> usize {
        let members = self.workers(job, State::Running) + self.workers(job, State::Succeeded);
        job.gang.unwrap_or(0).saturating_sub(members)
    }

    pub fn held(&self, counts: impl Fn(&Entry) -> bool) -> Size {
        sum(self.pods.iter().filter(|pod| pod.holds_room() && counts(pod)).map(|pod| pod.size))
    }

    /// The node, unless it is cordoned or not there.
    fn open_node(&self, machine: &Machine) -> Option<&Node> {
        let mut open = self.world.nodes().filter(|(_, node)| !node.cordoned);
        open.find(|(name, _)| **name == machine.name).map(|(_, node)| node)
    }

    /// The size of a pool, or of the cluster. A node that does not count adds what is used on it.
    pub fn capacity(&self, pool: Option<usize>) -> Size {
        let counts = |at: usize| pool.is_none_or(|pool| pool == at);
        sum(self.scenario.nodes.iter().map(|machine| match self.open_node(machine) {
            Some(node) if counts(machine.pool) => exact(&node.allocatable),
            Some(_) => [0; 4],
            None => self.held(|pod| pod.node == Some(machine) && pod.pool.is_some_and(counts)),
        }))
    }

    /// The constraint or limit that a placed pod breaks, if any.
    pub fn breach(&self, pod: &Entry) -> Option<String> {
        let (job, machine) = (pod.job, pod.node?);
        let Some(node) =
            self.open_node(machine).filter(|_| job.pool.is_none_or(|pool| pool == machine.pool))
        else {
            return Some("its choice of nodes".into());
        };
        let on_node = self.held(|other| other.node.is_some_and(|node| node.name == machine.name));
        if on_node.iter().zip(exact(&node.allocatable)).any(|(&used, size)| used > size) {
            return Some("the node's size".into());
        }
        let passes = |bounds: &Bounds, pool, counts: &dyn Fn(&Entry) -> bool| {
            bounds.iter().any(|&(at, bound)| {
                pod.size[at] > 0
                    && self.held(counts)[at] > bound.portion(at).of(self.capacity(pool)[at])
            })
        };
        let crowds = |limit: Option<u32>, counts: &dyn Fn(&Entry) -> bool| {
            let running = self.pods.iter().filter(|pod| pod.state == State::Running && counts(pod));
            limit.is_some_and(|limit| {
                running.map(|pod| &pod.job.name).collect::<BTreeSet<_>>().len() > limit as usize
            })
        };
        let own = |other: &Entry| (&other.job.queue, &other.job.user) == (&job.queue, &job.user);
        let path = || self.scenario.path(&job.queue);
        let inherited =
            |at: usize| path().flat_map(|team| &team.user_max).find(|bound| bound.0 == at).copied();
        if passes(&(0..SLOTS).filter_map(inherited).collect(), None, &own)
            || crowds(path().find_map(|team| team.user_max_applications), &own)
        {
            return Some(format!("a limit on the users of {}", job.queue));
        }
        let breaks = |team: &&Team| {
            let under = |other: &Entry| self.scenario.is_under(&other.job.queue, &team.name);
            passes(&team.max, None, &under)
                || crowds(team.max_applications, &under)
                || pod.is_in_pool(1)
                    && passes(&team.special_max, Some(1), &|it| it.is_in_pool(1) && under(it))
        };
        path().find(breaks).map(|team| format!("a limit of {}", team.name))
    }

    /// Whether first fit finds room within the limits for one of the job's waiting pods, or for its gang.
    pub fn could_place(&self, job: &'a Job) -> bool {
        let waiting: Vec<_> = self.of_job(job, State::Waiting).cloned().collect();
        match (waiting.iter().find(|pod| pod.is_driver), self.lacks(job)) {
            (Some(driver), _) => {
                let size = size_of(&job.template("worker", job.size));
                let worker = Entry { is_driver: false, size, ..driver.clone() };
                self.fits([vec![driver.clone()], vec![worker; job.gang.unwrap_or(0)]].concat())
            }
            (None, 0) => waiting.into_iter().any(|pod| self.fits(vec![pod])),
            (None, lacks) => waiting.get(..lacks).is_some_and(|gang| self.fits(gang.to_vec())),
        }
    }

    pub fn fits(&self, pods: Vec<Entry<'a>>) -> bool {
        let mut trial = self.clone();
        pods.into_iter().all(|pod| {
            self.scenario.nodes.iter().any(|node| {
                let placed = Entry {
                    state: State::Running,
                    node: Some(node),
                    pool: Some(node.pool),
                    ..pod.clone()
                };
                trial.pods.push(placed.clone());
                trial.breach(&placed).and_then(|_| trial.pods.pop()).is_none()
            })
        })
    }
}
