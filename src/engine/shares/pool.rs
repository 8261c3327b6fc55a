//! Fair shares in one pool.
//!
//! Guarantees are filled first, from the leaves up. They and what rides along have been cut to fit side by side,
//! so the order among siblings cannot matter. Then the whole tree is filled on from there.

use super::filling::{Filling, Problem, Rank, above};
use super::guarantee::{Guarantees, fractions};
use super::rounding::{NEGLIGIBLE_AMOUNT, round_tree};
use super::table::{Fixed, Table, Width};
use super::*;

/// Its nodes are the queues, the users, the applications that have several demands, and the demands.
pub struct Pool<'a> {
    entitlements: &'a Entitlements,
    pool: usize,
    elsewhere: &'a [Resources],
    users: &'a [User],
    demands: &'a [Demand],
    /// The resources that are asked for, which are the columns of every table.
    asked: Vec<ResourceId>,
}

/// One resource's cap on each queue, and then on each user.
type Caps = Vec<Option<Amount>>;

impl<'a> Pool<'a> {
    pub fn new(
        entitlements: &'a Entitlements,
        pool: usize,
        elsewhere: &'a [Resources],
        users: &'a [User],
        demands: &'a [Demand],
    ) -> Self {
        let mut asked = Vec::new();
        for (resource, _) in demands.iter().flat_map(|demand| demand.amount.iter()) {
            if !asked.contains(&resource) {
                asked.push(resource);
            }
        }
        asked.sort_unstable();
        Self { entitlements, pool, elsewhere, users, demands, asked }
    }

    pub fn share(&self) -> PoolShares {
        if self.queues() == 0 {
            return PoolShares::default();
        }
        match self.asked.len() {
            3 => self.share_in(Fixed::<3>),
            4 => self.share_in(Fixed::<4>),
            5 => self.share_in(Fixed::<5>),
            width => self.share_in(width),
        }
    }

    fn share_in(&self, width: impl Width) -> PoolShares {
        let unasked = self.entitlements.guaranteed.iter().filter(|id| !self.asked.contains(id));
        let resources = self.asked.iter().chain(unasked).copied();
        let caps: Vec<_> = resources.clone().map(|id| self.caps(id)).collect();
        let guarantees: Vec<_> =
            resources.zip(&caps).map(|(id, caps)| self.guarantees(id, caps)).collect();
        let problem = self.problem(width, &caps);
        // Whether slots run out shows only once the rest is shared, and where they do, it is shared again.
        let plentiful = vec![false; problem.first_demand];
        let (filling, floors) = self.fill(&problem, &guarantees, &plentiful);
        match scarce_slots(&problem, &filling) {
            None => self.round(&problem, &caps, &guarantees, &filling, &floors),
            Some(scarce) => {
                let (filling, floors) = self.fill(&problem, &guarantees, &scarce);
                self.round(&problem, &caps, &guarantees, &filling, &floors)
            }
        }
    }

    fn queues(&self) -> usize {
        self.entitlements.tree.len()
    }

    fn size(&self, resource: ResourceId) -> Amount {
        self.entitlements.pool_sizes[self.pool].get(resource)
    }

    fn held_elsewhere(&self, queue: usize, resource: ResourceId) -> Amount {
        self.elsewhere.get(queue).map_or(0, |held| held.get(resource))
    }

    fn caps(&self, resource: ResourceId) -> Caps {
        let of_queue = |queue| {
            let elsewhere = self.held_elsewhere(queue, resource);
            self.entitlements.cap_in_pool(queue, self.pool, resource, elsewhere)
        };
        let of_user = |user: &User| {
            let cap = self.entitlements.queues[user.queue].user_cap.get(resource)?;
            Some((cap - user.elsewhere.get(resource)).max(0))
        };
        let mut caps: Caps =
            (0..self.queues()).map(of_queue).chain(self.users.iter().map(of_user)).collect();
        caps[Tree::ROOT] = caps[Tree::ROOT].into_iter().chain([self.size(resource)]).min();
        caps
    }

    fn claim(&self, queue: usize, resource: ResourceId) -> Option<Amount> {
        let settings = &self.entitlements.settings[queue];
        let rest = |whole: Amount| (whole - self.held_elsewhere(queue, resource)).max(0);
        let for_pool = settings.pools[self.pool].guarantee.get(resource);
        for_pool.or_else(|| settings.guarantee.get(resource).map(rest))
    }

    fn guarantees(&self, resource: ResourceId, caps: &Caps) -> Guarantees {
        let queues = 0..self.queues();
        let claims = queues.clone().map(|queue| self.claim(queue, resource).map(float)).collect();
        let caps = queues.map(|queue| caps[queue].map_or(f64::INFINITY, float));
        let tree = &self.entitlements.tree;
        Guarantees::new(tree, resource, self.size(resource), claims, caps.collect())
    }

    fn problem<W: Width>(&self, width: W, caps: &[Caps]) -> Problem<W> {
        let limited_nodes = self.queues() + self.users.len();
        let mut parents = self.entitlements.tree.parents().to_vec();
        parents.extend(self.users.iter().map(|user| user.queue));
        let mut owners = Vec::with_capacity(self.demands.len());
        let same = |a: &Demand, b: &Demand| (a.user, a.application) == (b.user, b.application);
        for application in self.demands.chunk_by(same) {
            let mut owner = self.queues() + application[0].user;
            if application.len() > 1 {
                parents.push(owner);
                owner = parents.len() - 1;
            }
            owners.extend(application.iter().map(|_| owner));
        }
        let first_demand = parents.len();
        parents.extend(owners);
        let tree = Tree::new(parents);

        let mut limits = Table::new(limited_nodes, width, f64::INFINITY);
        for node in 0..limited_nodes {
            for (limit, caps) in limits[node].iter_mut().zip(caps) {
                *limit = caps[node].map_or(f64::INFINITY, float);
            }
        }
        let mut demands = Table::new(self.demands.len(), width, 0.0);
        for (row, demand) in self.demands.iter().enumerate() {
            for (amount, &resource) in demands[row].iter_mut().zip(&self.asked) {
                *amount = float(demand.amount.get(resource).max(0));
            }
        }
        Problem {
            ranks: self.ranks(&tree),
            tree,
            scales: self.asked.iter().map(|&id| 1.0 / float(self.size(id).max(1))).collect(),
            limited_nodes,
            limits,
            first_demand,
            demands,
            slots: self.asked.iter().position(|&id| id == ResourceId::PODS),
        }
    }

    fn ranks(&self, tree: &Tree) -> Vec<Rank> {
        const LEFTOVERS: Rank = Rank { lane: u32::MAX, weight: 1.0 };
        let settings = &self.entitlements.settings;
        let weights = settings.iter().map(|queue| queue.pools[self.pool].weight);
        let mut ranks: Vec<_> = weights
            .chain(self.users.iter().map(|user| bounded_weight(user.weight)))
            .map(|weight| if weight > 0.0 { Rank { lane: 0, weight } } else { LEFTOVERS })
            .collect();
        ranks.resize(tree.len(), Rank { lane: 0, weight: 1.0 });
        for (queue, settings) in settings.iter().enumerate() {
            if tree.children(queue).len() <= settings.batch {
                continue;
            }
            let mut users = tree.children(queue).to_vec();
            users.retain(|&node| {
                node >= self.queues() && ranks[node].lane == 0 && !tree.children(node).is_empty()
            });
            users.sort_by_key(|&node| self.users[node - self.queues()].seniority);
            for (place, node) in users.into_iter().enumerate() {
                ranks[node].lane = (place / settings.batch) as u32;
            }
        }
        ranks
    }

    /// The finished filling, and what each queue had of it by its guarantee.
    fn fill<'p, W: Width>(
        &self,
        problem: &'p Problem<W>,
        guarantees: &[Guarantees],
        scarce_slots: &'p [bool],
    ) -> (Filling<'p, W>, Table<W>) {
        let tree = &self.entitlements.tree;
        let fractions = fractions(self.queues(), guarantees);
        let asked = &guarantees[..self.asked.len()];
        let wishes = |one: &Guarantees| {
            one.wishes(tree, |queue| {
                let free = one.resource == ResourceId::PODS && !scarce_slots[tree.parents()[queue]];
                if free { fractions[queue].ceil() } else { fractions[queue] }
            })
        };
        let wishes: Vec<_> = asked.iter().map(wishes).collect();
        let allowances = |needs: Option<&Table<W>>| -> Vec<Vec<f64>> {
            let of_column = |(column, one): (usize, &Guarantees)| {
                let needs: Option<Vec<_>> = needs.map(|needs| needs.column(column).collect());
                one.allowances(tree, &wishes[column], needs.as_deref())
            };
            asked.iter().enumerate().map(of_column).collect()
        };
        // What each rider needs shows only once it has ridden. If that is too much for all, they ride again.
        let mut filling = Filling::new(problem, scarce_slots);
        let mut floors = self.fill_guarantees(&mut filling, asked, &allowances(None));
        let split = allowances(Some(&floors));
        let exceeds = |(column, allowed): (usize, &Vec<f64>)| {
            floors.column(column).zip(allowed).any(|(floor, &most)| floor > above(above(most)))
        };
        if split.iter().enumerate().any(exceeds) {
            filling = Filling::new(problem, scarce_slots);
            floors = self.fill_guarantees(&mut filling, asked, &split);
        }
        filling.fill(Tree::ROOT, &problem.limits[Tree::ROOT], &vec![true; asked.len()]);
        (filling, floors)
    }

    fn fill_guarantees<W: Width>(
        &self,
        filling: &mut Filling<W>,
        asked: &[Guarantees],
        allowances: &[Vec<f64>],
    ) -> Table<W> {
        let mut floors = Table::new(self.queues(), filling.used().width(), 0.0);
        let (mut covered, mut limit) = (Vec::new(), Vec::new());
        for (queue, parent) in self.entitlements.tree.edges().rev() {
            covered.clear();
            covered.extend(asked.iter().map(|one| one.granted[queue] > 0.0));
            if covered.contains(&true) {
                limit.clear();
                limit.extend(allowances.iter().map(|allowed| allowed[queue]));
                filling.fill(queue, &limit, &covered);
                floors[queue].copy_from_slice(&filling.used()[queue]);
            }
            if parent == Tree::ROOT {
                floors.add_row(parent, queue);
            }
        }
        floors
    }

    fn round<W: Width>(
        &self,
        problem: &Problem<W>,
        caps: &[Caps],
        guarantees: &[Guarantees],
        filling: &Filling<W>,
        floors: &Table<W>,
    ) -> PoolShares {
        let (queues, used) = (&self.entitlements.tree, filling.used());
        let empty = |count| vec![Resources::new(); count];
        let mut shares = PoolShares {
            guarantees: empty(self.queues()),
            floors: empty(self.queues()),
            queues: empty(self.queues()),
            users: empty(self.users.len()),
            demands: empty(self.demands.len()),
            rounded_down: vec![ResourceSet::default(); problem.limited_nodes],
            spent: ResourceSet::default(),
        };
        let record = |lists: &mut [Resources], resource, amounts: &[Amount]| {
            lists.iter_mut().zip(amounts).for_each(|(list, &amount)| list.add(resource, amount));
        };
        for (one, caps) in guarantees.iter().zip(caps) {
            let ceiling = |queue: usize| {
                let bounds = [caps[queue], self.claim(queue, one.resource)];
                bounds.into_iter().flatten().min().unwrap_or(Amount::MAX)
            };
            let whole = round_tree(queues, |queue| one.granted[queue], ceiling, one.total);
            record(&mut shares.guarantees, one.resource, &whole);
        }
        for (column, &resource) in self.asked.iter().enumerate() {
            let total = guarantees[column].total;
            let ceilings = self.ceilings(problem, resource, &caps[column]);
            let share =
                |node| if filling.is_met(node) { f64::INFINITY } else { used[node][column] };
            let whole = round_tree(&problem.tree, share, |node| ceilings[node], total);
            record(&mut shares.queues, resource, &whole);
            record(&mut shares.users, resource, &whole[self.queues()..]);
            record(&mut shares.demands, resource, &whole[problem.first_demand..]);
            for (node, set) in shares.rounded_down.iter_mut().enumerate() {
                if used[node][column] > above(float(whole[node])) + NEGLIGIBLE_AMOUNT {
                    *set |= ResourceSet::of(resource);
                }
            }
            let floor = |queue: usize| floors[queue][column];
            record(&mut shares.floors, resource, &round_tree(queues, floor, |at| whole[at], total));
            if above(above(used[Tree::ROOT][column])) >= total {
                shares.spent |= ResourceSet::of(resource);
            }
        }
        shares
    }

    /// The lesser of each node's demand and its cap.
    fn ceilings(
        &self,
        problem: &Problem<impl Width>,
        resource: ResourceId,
        caps: &Caps,
    ) -> Vec<Amount> {
        let mut ceilings = Vec::with_capacity(problem.tree.len());
        ceilings.resize(problem.first_demand, 0);
        ceilings.extend(self.demands.iter().map(|demand| demand.amount.get(resource).max(0)));
        for node in (0..ceilings.len()).rev() {
            if let Some(&Some(cap)) = caps.get(node) {
                ceilings[node] = ceilings[node].min(cap);
            }
            if node != Tree::ROOT {
                ceilings[problem.tree.parents()[node]] += ceilings[node];
            }
        }
        ceilings
    }
}

/// The nodes that ran out of slots, and all below them. `None` if there are none.
fn scarce_slots<W: Width>(problem: &Problem<W>, filling: &Filling<W>) -> Option<Vec<bool>> {
    let slots = problem.slots?;
    let mut scarce = vec![false; problem.first_demand];
    for node in 0..scarce.len() {
        let ran_out = |used: f64| used > 0.0 && above(above(used)) >= problem.limits[node][slots];
        scarce[node] = scarce[problem.tree.parents()[node]]
            || node < problem.limited_nodes && ran_out(filling.used()[node][slots]);
    }
    scarce.contains(&true).then_some(scarce)
}
