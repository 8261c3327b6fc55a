//! Worked examples, and properties of random trees.

mod examples;
mod properties;
mod random;
mod small_steps;

use super::*;

const CPU: ResourceId = ResourceId::CPU;
const MEMORY: ResourceId = ResourceId::MEMORY;
const PODS: ResourceId = ResourceId::PODS;
const GPU: ResourceId = ResourceId(3);
const NAMES: [&str; 4] = ["cpu", "memory", "pods", "gpu"];
const ROOT: usize = 0;

type List<'a> = &'a [(ResourceId, Amount)];

fn resources(list: List) -> Resources {
    list.iter().copied().collect()
}

fn name(id: ResourceId) -> Name {
    NAMES[id.0 as usize].into()
}

fn portions(list: List) -> Portions {
    list.iter().map(|&(id, amount)| (name(id), Portion::Absolute(amount))).collect()
}

/// Everything that goes into sharing the first pool.
#[derive(Clone, Debug)]
struct Case {
    pools: Vec<(Name, Resources)>,
    queues: Vec<(Option<usize>, QueueSpec)>,
    elsewhere: Vec<Resources>,
    users: Vec<User>,
    demands: Vec<Demand>,
}

impl Case {
    fn new(size: List) -> Self {
        Self {
            pools: vec![("first".into(), resources(size))],
            queues: vec![(None, QueueSpec::default())],
            elsewhere: vec![Resources::new()],
            users: Vec::new(),
            demands: Vec::new(),
        }
    }

    fn queue(&mut self, parent: usize) -> usize {
        self.queues.push((Some(parent), QueueSpec::default()));
        self.elsewhere.push(Resources::new());
        self.queues.len() - 1
    }

    fn guaranteed(&mut self, parent: usize, guarantee: List) -> usize {
        let queue = self.queue(parent);
        self.spec(queue).terms.guaranteed = portions(guarantee);
        queue
    }

    fn spec(&mut self, queue: usize) -> &mut QueueSpec {
        &mut self.queues[queue].1
    }

    /// Adds a user, with one application.
    fn wants(&mut self, queue: usize, kinds: &[List]) {
        let user = self.users.len();
        let seniority = user as u64;
        self.users.push(User { queue, weight: 1.0, seniority, elsewhere: Resources::new() });
        let application = self.demands.len() as u32;
        let demand = |kind: &List| Demand { user, application, amount: resources(kind) };
        self.demands.extend(kinds.iter().map(demand));
    }

    fn entitlements(&self) -> Entitlements {
        let mut names = ResourceNames::default();
        names.id(&name(GPU));
        let queues: Vec<_> = self.queues.iter().map(|(parent, spec)| (*parent, spec)).collect();
        Entitlements::new(&queues, &self.pools, &mut names)
    }

    fn share(&self) -> PoolShares {
        self.entitlements().share(0, &self.elsewhere, &self.users, &self.demands)
    }

    /// The share of each queue but root.
    fn shares_of(&self, resource: ResourceId) -> Vec<Amount> {
        amounts(&self.share().queues[1..], resource)
    }

    /// The queue and its ancestors.
    fn path(&self, queue: usize) -> impl Iterator<Item = usize> + '_ {
        std::iter::successors(Some(queue), |&queue| self.queues[queue].0)
    }

    fn children(&self, parent: usize) -> impl Iterator<Item = usize> + '_ {
        (0..self.queues.len()).filter(move |&queue| self.queues[queue].0 == Some(parent))
    }

    fn size(&self, resource: ResourceId) -> Amount {
        self.pools[0].1.get(resource)
    }

    fn cluster(&self, resource: ResourceId) -> Amount {
        self.pools.iter().map(|(_, size)| size.get(resource)).sum()
    }

    /// The queue's own cap in the first pool, read straight from the settings.
    fn cap(&self, queue: usize, resource: ResourceId) -> Amount {
        let spec = &self.queues[queue].1;
        let whole = named(&spec.terms.max, resource, self.cluster(resource));
        let rest = whole.map(|cap| (cap - self.elsewhere[queue].get(resource)).max(0));
        let terms = spec.pools.get("first");
        let here = terms.and_then(|terms| named(&terms.max, resource, self.size(resource)));
        [rest, here].into_iter().flatten().fold(self.size(resource), Amount::min)
    }

    fn user_cap(&self, user: usize, resource: ResourceId) -> Amount {
        let User { queue, elsewhere, .. } = &self.users[user];
        named(&self.queues[*queue].1.users.max, resource, self.cluster(resource))
            .map_or(Amount::MAX, |cap| (cap - elsewhere.get(resource)).max(0))
    }

    fn names_guarantee(&self, queue: usize, resource: ResourceId) -> bool {
        let spec = &self.queues[queue].1;
        let mut terms = spec.pools.get("first").into_iter().chain([&spec.terms]);
        terms.any(|terms| named(&terms.guaranteed, resource, 0).is_some())
    }
}

fn named(portions: &Portions, resource: ResourceId, whole: Amount) -> Option<Amount> {
    portions
        .iter()
        .find(|(named, _)| *named == name(resource))
        .map(|(_, portion)| portion.of(whole))
}

fn amounts(lists: &[Resources], resource: ResourceId) -> Vec<Amount> {
    lists.iter().map(|list| list.get(resource)).collect()
}
