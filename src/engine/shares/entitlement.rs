//! What the settings give each queue: caps, guarantees, capacities and application limits.

use smallvec::SmallVec;

use super::capacity::capacities;
use super::guarantee::{Guarantees, fractions};
use super::rounding::round_tree;
use super::*;

/// Rounding makes no guarantee "reduced".
const NOTICEABLE: f64 = 1.0 - 1e-9;

pub fn entitle(
    queues: &[(Option<usize>, &QueueSpec)],
    pools: &[(Name, Resources)],
    names: &mut ResourceNames,
) -> Entitlements {
    let cluster: Resources = pools.iter().map(|(_, size)| size).sum();
    let (entitled, settings): (_, Vec<_>) =
        queues.iter().map(|(_, spec)| resolve(spec, &cluster, pools, names)).unzip();
    let guarantees = settings.iter().flat_map(|queue: &Settings| {
        queue.pools.iter().map(|pool| &pool.guarantee).chain([&queue.guarantee])
    });
    let mut guaranteed: Vec<_> = guarantees.flat_map(Limits::iter).map(|(id, _)| id).collect();
    guaranteed.sort_unstable();
    guaranteed.dedup();
    let mut all = Entitlements {
        queues: entitled,
        tree: Tree::new(queues.iter().map(|(parent, _)| parent.unwrap_or(Tree::ROOT)).collect()),
        settings,
        pool_sizes: pools.iter().map(|(_, size)| size.clone()).collect(),
        guaranteed,
    };
    if queues.is_empty() {
        return all;
    }
    let mut by_pool: Vec<Vec<Guarantees>> = pools.iter().map(|_| Vec::new()).collect();
    for (resource, total) in cluster.iter() {
        for (pool, guarantees) in all.divide(resource, total) {
            by_pool[pool].push(guarantees);
        }
    }
    all.note_shrinking(pools, names);
    by_pool.iter().for_each(|resources| all.note_blocked_rides(resources, names));
    all.derive_application_limits();
    all
}

fn resolve(
    spec: &QueueSpec,
    cluster: &Resources,
    pools: &[(Name, Resources)],
    names: &mut ResourceNames,
) -> (Entitlement, Settings) {
    let mut amounts = |portions: &Portions, whole: &Resources| -> Limits {
        let amount = |(name, portion): &(Name, Portion)| {
            let id = names.id(name);
            (id, portion.of(whole.get(id)).max(0))
        };
        portions.iter().map(amount).collect()
    };
    let no_terms = Terms::default();
    let in_pool = |(name, size): &(Name, Resources)| {
        let terms = spec.pools.get(name).unwrap_or(&no_terms);
        let weight = bounded_weight(terms.weight.or(spec.terms.weight).unwrap_or(1.0));
        (
            PoolEntitlement { cap: amounts(&terms.max, size), ..Default::default() },
            PoolSettings { weight, guarantee: amounts(&terms.guaranteed, size) },
        )
    };
    let (pool_entitlements, pool_settings) = pools.iter().map(in_pool).unzip();
    let entitlement = Entitlement {
        cap: amounts(&spec.terms.max, cluster),
        user_cap: amounts(&spec.users.max, cluster),
        max_applications: spec.max_applications,
        pools: pool_entitlements,
        ..Default::default()
    };
    let batch = match spec.users.min_percent {
        Some(percent) if percent > 0.0 => (filling::above(100.0 / percent) as usize).max(1),
        _ => usize::MAX,
    };
    let guarantee = amounts(&spec.terms.guaranteed, cluster);
    (entitlement, Settings { guarantee, batch, pools: pool_settings })
}

/// One queue's amount of one resource, named for some pools and for the whole cluster.
struct Spread {
    /// What the amount for the cluster has beyond those for pools.
    rest: Option<f64>,
    /// The size of the pools that have no amount of their own.
    over: f64,
}

impl Spread {
    fn new(whole: Option<Amount>, pools: impl Iterator<Item = (Option<Amount>, Amount)>) -> Self {
        let (mut named, mut over) = (0, 0);
        for (amount, size) in pools {
            match amount {
                Some(amount) => named += amount.min(size),
                None => over += size,
            }
        }
        Self { rest: whole.map(|whole| float((whole - named).max(0))), over: float(over) }
    }

    fn in_pool(&self, named: Option<Amount>, size: Amount) -> Option<f64> {
        named.map(float).or(self.rest.map(|rest| rest * (float(size) / self.over)))
    }
}

impl Entitlements {
    /// Works out the guarantees and capacities of one resource, in each pool that has some and in all.
    fn divide(&mut self, resource: ResourceId, total: Amount) -> Vec<(usize, Guarantees)> {
        let sizes: Vec<_> = self.pool_sizes.iter().map(|size| size.get(resource)).collect();
        let spread_claim = |queue: &Settings| {
            let named = queue.pools.iter().map(|pool| pool.guarantee.get(resource));
            Spread::new(queue.guarantee.get(resource), named.zip(sizes.iter().copied()))
        };
        let claims: Vec<_> = self.settings.iter().map(spread_claim).collect();
        let caps: Vec<_> =
            (0..self.tree.len()).map(|queue| self.spread_cap(queue, resource)).collect();
        let mut guarantee = vec![0.0; self.tree.len()];
        let mut capacity = vec![0.0; self.tree.len()];
        let mut pools = Vec::new();
        for (pool, &size) in sizes.iter().enumerate().filter(|&(_, &size)| size > 0) {
            let claim = |(queue, spread): (&Settings, &Spread)| {
                spread.in_pool(queue.pools[pool].guarantee.get(resource), size)
            };
            let claims = self.settings.iter().zip(&claims).map(claim).collect();
            let caps =
                caps.iter().map(|caps| caps.as_ref().map_or(f64::INFINITY, |caps| caps[pool]));
            let here = Guarantees::new(&self.tree, resource, size, claims, caps.collect());
            let weight = |queue: usize| self.settings[queue].pools[pool].weight;
            let capacities = capacities(&self.tree, &here, weight);
            let cap = |queue: usize| self.cap_in_pool(queue, pool, resource, 0).unwrap_or(size);
            let whole = self.round(&here.granted, &capacities, size, cap);
            for (queue, (whole_guarantee, whole_capacity)) in whole.into_iter().enumerate() {
                self.queues[queue].pools[pool].guarantee.add(resource, whole_guarantee);
                self.queues[queue].pools[pool].capacity.add(resource, whole_capacity);
                guarantee[queue] += here.granted[queue];
                capacity[queue] += capacities[queue];
            }
            pools.push((pool, here));
        }
        let cap = |queue: usize| self.queues[queue].cap.get(resource).unwrap_or(total);
        let whole = self.round(&guarantee, &capacity, total, cap);
        for (queue, (guarantee, capacity)) in self.queues.iter_mut().zip(whole) {
            queue.guarantee.add(resource, guarantee);
            queue.capacity.add(resource, capacity);
        }
        pools
    }

    /// A cap in each pool, such that their sum keeps to the one that names no pool. That is spread by what the
    /// queue may have of each pool, after the guarantees that name a pool. `None` when there is no cap.
    fn spread_cap(&self, queue: usize, resource: ResourceId) -> Option<SmallVec<f64, 4>> {
        let (own, settings) = (&self.queues[queue], &self.settings[queue]);
        let whole = own.cap.get(resource);
        if whole.is_none() && own.pools.iter().all(|pool| pool.cap.get(resource).is_none()) {
            return None;
        }
        let bounds = (0..own.pools.len()).map(|pool| {
            let size = self.pool_sizes[pool].get(resource);
            let most = own.pools[pool].cap.get(resource).unwrap_or(size).min(size);
            let least = settings.pools[pool].guarantee.get(resource).unwrap_or(0).min(most);
            (float(least), float(most - least))
        });
        let part = |amount: f64, of: f64| if amount < of { amount / of } else { 1.0 };
        let whole = whole.map_or(f64::INFINITY, float);
        let least: f64 = bounds.clone().map(|(least, _)| least).sum();
        let more: f64 = bounds.clone().map(|(_, more)| more).sum();
        let (of_least, of_more) = (part(whole, least), part((whole - least).max(0.0), more));
        Some(bounds.map(|(least, more)| least * of_least + more * of_more).collect())
    }

    pub(super) fn cap_in_pool(
        &self,
        queue: usize,
        pool: usize,
        resource: ResourceId,
        elsewhere: Amount,
    ) -> Option<Amount> {
        let queue = &self.queues[queue];
        let rest = queue.cap.get(resource).map(|cap| (cap - elsewhere).max(0));
        rest.into_iter().chain(queue.pools[pool].cap.get(resource)).min()
    }

    /// Each queue's guarantee and capacity.
    fn round(
        &self,
        guarantees: &[f64],
        capacities: &[f64],
        total: Amount,
        cap: impl Fn(usize) -> Amount,
    ) -> Vec<(Amount, Amount)> {
        let ceiling = |queue| cap(queue).min(total);
        let capacities = round_tree(&self.tree, |queue| capacities[queue], ceiling, float(total));
        let ceiling = |queue| capacities[queue];
        round_tree(&self.tree, |queue| guarantees[queue], ceiling, float(total))
            .into_iter()
            .zip(capacities)
            .collect()
    }

    fn note_shrinking(&mut self, pools: &[(Name, Resources)], names: &ResourceNames) {
        for (queue, settings) in self.queues.iter_mut().zip(&mut self.settings) {
            let shrunk = |asked: &Limits, granted: &Resources| {
                let short = |&(id, asked): &(ResourceId, Amount)| {
                    float(granted.get(id)) < float(asked) * NOTICEABLE
                };
                let short: Vec<_> =
                    asked.iter().filter(short).map(|(id, _)| names.name(id).as_str()).collect();
                (!short.is_empty()).then(|| short.join(", "))
            };
            let in_pool = |pool: usize| {
                let short = shrunk(&settings.pools[pool].guarantee, &queue.pools[pool].guarantee)?;
                Some(format!("{short} in pool {}", pools[pool].0))
            };
            let what = shrunk(&settings.guarantee, &queue.guarantee)
                .or_else(|| (0..pools.len()).find_map(in_pool));
            queue.guarantee_reduced = what.map(|what| {
                format!("the guarantee of {what} has shrunk to fit a cap, the parent's guarantee or the nodes")
            });
            // From here on it is the shrunk guarantee that is worth something in each pool.
            let granted = |(id, asked): (_, Amount)| (id, asked.min(queue.guarantee.get(id)));
            settings.guarantee = settings.guarantee.iter().map(granted).collect();
        }
    }

    /// Only for the two resources that nearly every pod needs: most guarantees lose nothing by lacking GPUs.
    fn note_blocked_rides(&mut self, resources: &[Guarantees], names: &ResourceNames) {
        let fractions = fractions(self.tree.len(), resources);
        let common = [ResourceId::CPU, ResourceId::MEMORY];
        for one in resources.iter().filter(|one| common.contains(&one.resource)) {
            let wishes = one.wishes(&self.tree, |queue| fractions[queue]);
            let allowances = one.allowances(&self.tree, &wishes, None);
            for (queue, _) in self.tree.edges() {
                let wish = (fractions[queue] * one.total).min(wishes[queue]);
                if allowances[queue] < wish * NOTICEABLE {
                    self.queues[queue].guarantee_reduced.get_or_insert_with(|| {
                        let name = names.name(one.resource);
                        format!("too little {name} is left unguaranteed to ride along in full; name {name} in the guarantee")
                    });
                }
            }
        }
    }

    fn derive_application_limits(&mut self) {
        for (queue, parent) in self.tree.edges() {
            let memory = |queue: usize| self.queues[queue].capacity.get(ResourceId::MEMORY);
            let derived = self.queues[parent].max_applications.map(|limit| {
                let part = (Amount::from(limit) * memory(queue)).checked_div(memory(parent));
                part.unwrap_or(0).max(1) as u32
            });
            let own = &mut self.queues[queue].max_applications;
            *own = own.or(derived);
        }
    }
}
