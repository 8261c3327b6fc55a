//! The tree of queues: which are sound, where they hang, and what they inherit.

use std::collections::BTreeMap;
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};

use super::state::Account;
use crate::slab::Slab;
use crate::*;

const DEFAULT_DRIVER_PERCENT: f64 = 50.0;

#[derive(Clone)]
pub struct Tree {
    pub queues: Slab<QueueId, QueueRecord>,
    ids: FxHashMap<Name, QueueId>,
    pub root: QueueId,
    /// The queues that are Ready: depth first, with siblings by name.
    pub order: Vec<QueueId>,
    /// Changes that the next `rebuild` takes in.
    pending: BTreeMap<Name, Option<Box<Queue>>>,
}

#[derive(Clone)]
pub struct QueueRecord {
    pub name: Name,
    pub party: PartyId,
    created: Time,
    /// As given; `None` once deleted.
    given: Option<Result<QueueSpec, String>>,
    /// With the settings for users and `closed` inherited.
    pub spec: QueueSpec,
    pub policy: Policy,
    pub fault: Option<QueueFault>,
    /// Its place in `order`, if it has one.
    pub index: Option<usize>,
    pub parent: Option<QueueId>,
    pub is_leaf: bool,
    /// Whether it or an ancestor has a cap, for itself or for users.
    pub capped: bool,
    /// Whether it or an ancestor limits the number of applications.
    pub counts_applications: bool,
    pub users: FxHashMap<Name, UserId>,
    /// From its status, until the next review.
    pub inherited_starvation: Starvation,
    pub starved_reason: Option<StarvedReason>,
    /// Its own, without its children's, as of the last review.
    pub pending_pods: BTreeMap<Reason, u32>,
    pub oldest_pending: Option<Time>,
}

/// `spec.preemption`, with nothing left to inherit.
#[derive(Clone, Copy, Debug)]
pub struct Policy {
    pub enabled: bool,
    pub preemptible: bool,
    pub guarantee_after: Duration,
    pub fair_share_after: Duration,
    pub threshold: f64,
    pub min_runtime: Duration,
    pub max_grace_period: Duration,
}

impl Policy {
    pub const DEFAULT: Self = Self {
        enabled: true,
        preemptible: true,
        guarantee_after: Duration::from_secs(60),
        fair_share_after: Duration::from_secs(300),
        threshold: 1.0,
        min_runtime: Duration::ZERO,
        max_grace_period: Duration::from_secs(300),
    };

    fn with(self, own: PreemptionSettings) -> Self {
        Self {
            enabled: own.enabled.unwrap_or(self.enabled),
            preemptible: own.preemptible.unwrap_or(self.preemptible),
            guarantee_after: own.guarantee_after.unwrap_or(self.guarantee_after),
            fair_share_after: own.fair_share_after.unwrap_or(self.fair_share_after),
            threshold: own.threshold_percent.map_or(self.threshold, |percent| percent / 100.0),
            min_runtime: own.min_runtime.unwrap_or(self.min_runtime),
            max_grace_period: own.max_grace_period.unwrap_or(self.max_grace_period),
        }
    }
}

impl QueueRecord {
    pub fn exists(&self) -> bool {
        self.given.is_some()
    }

    /// The parent that it asks for, which may not exist.
    pub fn parent_name(&self) -> Option<Name> {
        let named = self.given.as_ref().and_then(|given| given.as_ref().ok()?.parent.clone());
        (self.name != ROOT_QUEUE).then(|| named.unwrap_or(Name::new_static(ROOT_QUEUE)))
    }

    pub fn driver_fraction(&self) -> f64 {
        self.spec.max_driver_percent.unwrap_or(DEFAULT_DRIVER_PERCENT) / 100.0
    }

    /// What decides which pods belong to it.
    fn shape(&self) -> (bool, Option<usize>, Option<QueueId>, Option<QueueFault>, Selector) {
        (
            self.exists(),
            self.index,
            self.parent,
            self.fault.clone(),
            self.spec.namespace_selector.clone(),
        )
    }
}

impl Tree {
    pub fn new(accounts: &mut Slab<PartyId, Account>) -> Self {
        let pending = [ROOT_QUEUE, DEFAULT_QUEUE].map(|name| (Name::new_static(name), None)).into();
        let mut tree = Self {
            queues: Slab::default(),
            ids: FxHashMap::default(),
            root: QueueId(0),
            order: Vec::new(),
            pending,
        };
        tree.root = tree.add(&Name::new_static(ROOT_QUEUE), accounts);
        tree
    }

    pub fn set(&mut self, name: Name, queue: Option<Box<Queue>>) {
        let given = self.ids.get(&name).and_then(|&id| self.queues[id].given.as_ref());
        match queue {
            Some(queue) if Some(&queue.spec) == given && !self.pending.contains_key(&name) => {
                self.queues[self.ids[&name]].inherited_starvation = queue.starved;
            }
            _ => drop(self.pending.insert(name, queue)),
        }
    }

    pub fn has_changes(&self) -> bool {
        !self.pending.is_empty()
    }

    /// The queues that the next `rebuild` will change.
    pub fn changed(&self) -> FxHashSet<Name> {
        self.pending.keys().cloned().collect()
    }

    /// Takes in the changes. True if pods may belong elsewhere now.
    pub fn rebuild(&mut self, accounts: &mut Slab<PartyId, Account>) -> bool {
        let before: Vec<_> = self.queues.iter().map(|(_, queue)| queue.shape()).collect();
        for (name, queue) in std::mem::take(&mut self.pending) {
            let built_in = || {
                (name == ROOT_QUEUE || name == DEFAULT_QUEUE)
                    .then(|| Queue::from(QueueSpec::default()))
            };
            let queue = queue.map(|queue| *queue).or_else(built_in);
            let id = self.ids.get(&name).copied().unwrap_or_else(|| self.add(&name, accounts));
            let record = &mut self.queues[id];
            if let Some(queue) = &queue {
                record.created = queue.created;
                record.inherited_starvation = queue.starved;
            }
            record.given = queue.map(|queue| queue.spec);
        }
        self.link(accounts);
        !self.queues.iter().map(|(_, queue)| queue.shape()).eq(before)
    }

    fn add(&mut self, name: &Name, accounts: &mut Slab<PartyId, Account>) -> QueueId {
        let party = accounts.insert(Account::new(self.root, None, 0));
        let id = self.queues.insert(QueueRecord {
            name: name.clone(),
            party,
            created: Time::default(),
            given: None,
            spec: QueueSpec::default(),
            policy: Policy::DEFAULT,
            fault: None,
            index: None,
            parent: None,
            is_leaf: true,
            capped: false,
            counts_applications: false,
            users: FxHashMap::default(),
            inherited_starvation: Starvation::default(),
            starved_reason: None,
            pending_pods: BTreeMap::new(),
            oldest_pending: None,
        });
        accounts[party].queue = id;
        self.ids.insert(name.clone(), id);
        id
    }

    fn link(&mut self, accounts: &mut Slab<PartyId, Account>) {
        for (_, queue) in self.queues.iter_mut() {
            (queue.index, queue.parent, queue.is_leaf) = (None, None, true);
            (accounts[queue.party].parent, accounts[queue.party].depth) = (None, 0);
            let problem = queue.given.as_ref().and_then(|given| given.as_ref().err());
            queue.fault = problem.map(|message| fault(FaultReason::InvalidSpec, message.clone()));
        }
        self.refuse_surplus();

        let mut children: FxHashMap<QueueId, Vec<QueueId>> = FxHashMap::default();
        for id in self.by_name(|queue| queue.fault.is_none()) {
            if let Some(parent) = self.queues[id].parent_name().and_then(|name| self.find(&name)) {
                children.entry(parent).or_default().push(id);
            }
        }
        self.order.clear();
        let mut stack = vec![(self.root, None, 0)];
        while let Some((id, parent, depth)) = stack.pop() {
            if depth >= MAX_DEPTH {
                let message = format!("the tree may have at most {MAX_DEPTH} levels, with root");
                self.queues[id].fault = Some(fault(FaultReason::TooDeep, message));
                continue;
            }
            self.attach(id, parent);
            let account = &mut accounts[self.queues[id].party];
            (account.parent, account.depth) =
                (parent.map(|parent| self.queues[parent].party), depth);
            stack.extend(
                children
                    .get(&id)
                    .into_iter()
                    .flatten()
                    .rev()
                    .map(|&child| (child, Some(id), depth + 1)),
            );
        }
        for id in self.queues.ids() {
            let queue = &self.queues[id];
            if queue.exists() && queue.index.is_none() && queue.fault.is_none() {
                self.queues[id].fault = Some(self.why_unreached(id));
            }
        }
    }

    /// The newest queues are the ones past the limit, so that none that works is lost to a newcomer.
    fn refuse_surplus(&mut self) {
        let mut by_age: Vec<_> =
            self.queues.iter().filter(|(_, queue)| queue.exists()).map(|(id, _)| id).collect();
        if by_age.len() > MAX_QUEUES {
            by_age.sort_by_cached_key(|&id| {
                let queue = &self.queues[id];
                (
                    queue.name != ROOT_QUEUE && queue.name != DEFAULT_QUEUE,
                    queue.created,
                    queue.name.clone(),
                )
            });
            for &id in &by_age[MAX_QUEUES..] {
                let message = format!("a cluster may have at most {MAX_QUEUES} queues");
                self.queues[id].fault = Some(fault(FaultReason::TooManyQueues, message));
            }
        }
    }

    fn attach(&mut self, id: QueueId, parent: Option<QueueId>) {
        // Only root gets here with a spec that cannot be read. It keeps its last, because all else hangs from it.
        let given = self.queues[id].given.clone().and_then(Result::ok);
        let mut spec = given.unwrap_or_else(|| self.queues[id].spec.clone());
        let (mut policy, mut capped, mut counts) = (Policy::DEFAULT, false, false);
        if let Some(parent) = parent {
            let parent = &mut self.queues[parent];
            parent.is_leaf = false;
            (policy, capped, counts) = (parent.policy, parent.capped, parent.counts_applications);
            spec.closed |= parent.spec.closed;
            inherit(&mut spec.users, &parent.spec.users);
        }
        capped |= spec.pools.values().chain([&spec.terms]).any(|terms| !terms.max.is_empty());
        let queue = &mut self.queues[id];
        queue.capped = capped || !spec.users.max.is_empty();
        queue.counts_applications =
            counts || spec.max_applications.or(spec.users.max_applications).is_some();
        queue.policy = policy.with(spec.preemption);
        (queue.spec, queue.parent, queue.index) = (spec, parent, Some(self.order.len()));
        self.order.push(id);
    }

    fn why_unreached(&self, id: QueueId) -> QueueFault {
        let parent_of = |&id: &QueueId| self.find(&self.queues[id].parent_name()?);
        let name = self.queues[id].parent_name().unwrap_or_default();
        let Some(parent) = parent_of(&id) else {
            return fault(
                FaultReason::ParentNotFound,
                format!("its parent \"{name}\" does not exist"),
            );
        };
        // A longer cycle is too deep in any case.
        if std::iter::successors(Some(parent), parent_of)
            .take(4 * MAX_DEPTH)
            .any(|ancestor| ancestor == id)
        {
            return fault(
                FaultReason::Cycle,
                format!("it is its own ancestor, through its parent \"{name}\""),
            );
        }
        fault(FaultReason::ParentNotReady, format!("its parent \"{name}\" is not Ready"))
    }

    /// Drops the deleted queues, once no pod is charged to them.
    pub fn sweep(&mut self, accounts: &mut Slab<PartyId, Account>) {
        for id in self.queues.ids() {
            if !self.queues[id].exists() {
                let queue = self.queues.remove(id);
                self.ids.remove(&queue.name);
                accounts.remove(queue.party);
            }
        }
    }

    /// The queues that exist and pass.
    pub fn by_name(&self, passes: fn(&QueueRecord) -> bool) -> impl Iterator<Item = QueueId> {
        let mut queues: Vec<_> =
            self.queues.iter().filter(|(_, queue)| queue.exists() && passes(queue)).collect();
        queues.sort_unstable_by_key(|&(_, queue)| queue.name.as_str());
        queues.into_iter().map(|(id, _)| id)
    }

    pub fn find(&self, name: &str) -> Option<QueueId> {
        self.ids.get(name).copied().filter(|&id| self.queues[id].exists())
    }

    pub fn find_ready(&self, name: &str) -> Option<QueueId> {
        self.find(name).filter(|&id| self.queues[id].index.is_some())
    }

    /// The queue itself, then its ancestors.
    pub fn lineage(&self, id: QueueId) -> impl Iterator<Item = &QueueRecord> {
        std::iter::successors(Some(&self.queues[id]), |queue| Some(&self.queues[queue.parent?]))
    }
}

fn inherit(own: &mut UserSettings, parent: &UserSettings) {
    let unnamed: Vec<_> =
        parent.max.iter().filter(|(name, _)| own.max.iter().all(|(own, _)| own != name)).collect();
    own.max.extend(unnamed.into_iter().cloned());
    own.max_applications = own.max_applications.or(parent.max_applications);
    own.min_percent = own.min_percent.or(parent.min_percent);
    if own.weights.is_empty() {
        own.weights.clone_from(&parent.weights);
    }
}

fn fault(reason: FaultReason, message: String) -> QueueFault {
    QueueFault { reason, message }
}
