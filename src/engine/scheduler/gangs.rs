//! What must be placed together.

use smallvec::SmallVec;

use super::Engine;
use super::caps::Counting;
use super::state::*;
use crate::*;

/// How many members of each request do not exist yet.
pub type Absent = Vec<(usize, u32)>;

/// What is placed in one decision: a pod, or what a gang lacks.
#[derive(Clone, Debug)]
pub struct Unit {
    pub app: AppId,
    /// The group whose turn in line is the unit's.
    pub front: GroupId,
    /// How many of the first pods of each group it takes.
    pub groups: SmallVec<(GroupId, u32), 1>,
    pub absent: Absent,
    /// The phantoms whose place it takes.
    pub replaces: Vec<PodId>,
    /// What it adds to the accounts.
    pub size: Resources,
    pub is_gang: bool,
}

/// What an application's gang needs now.
pub enum Gang {
    /// Nothing: it has none, or enough of it runs.
    None,
    Ready {
        unit: Unit,
        waiting: Waiting,
    },
    Incomplete {
        lacking: Part,
        waiting: Waiting,
    },
    /// It is complete, but could not run even if the cluster were empty.
    Unrunnable(Waiting),
    /// It has room on the way, and its other pods wait for that.
    Reserved,
}

/// Which of an application's pods cannot go before its gang.
#[derive(Clone)]
pub enum Waiting {
    All,
    Members,
    MembersOf(SmallVec<PartName, 2>),
}

impl Gang {
    pub fn includes(&self, group: &Group) -> bool {
        let part = group.key.part.as_deref();
        match self {
            Self::None => false,
            Self::Reserved => true,
            Self::Ready { waiting, .. }
            | Self::Incomplete { waiting, .. }
            | Self::Unrunnable(waiting) => match waiting {
                Waiting::All => true,
                Waiting::Members => part.is_some(),
                Waiting::MembersOf(names) => part.is_some_and(|part| names.contains(&part.name)),
            },
        }
    }

    pub fn is_ready(&self) -> bool {
        matches!(self, Self::Ready { .. })
    }
}

/// Which waiting pods may stand as members.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Any,
    /// Those that some node could take.
    Runnable,
}

/// A part that has fewer members running than it needs.
pub struct Need {
    pub part: Part,
    pub members: i32,
    pub phantoms: i32,
    reserved: i32,
}

impl Engine {
    pub(super) fn single(&self, id: GroupId) -> Unit {
        let group = &self.groups[id];
        let (app, size) = (group.key.app, group.size.clone());
        Unit {
            app,
            front: id,
            groups: SmallVec::from([(id, 1)]),
            absent: Vec::new(),
            replaces: Vec::new(),
            size,
            is_gang: false,
        }
    }

    pub(super) fn needs(&self, app: &App) -> SmallVec<Need, 2> {
        if app.parts.is_empty() && !app.has_object {
            return SmallVec::new();
        }
        let requests = self.families[app.family].requests();
        let mut parts: SmallVec<Part, 2> = requests.iter().filter_map(Part::of).collect();
        for (part, _) in app.parts.iter().filter(|(_, tally)| tally.waiting + tally.reserved > 0) {
            match parts.iter_mut().find(|known| known.name == part.name) {
                Some(known) => known.min = known.min.max(part.min),
                None => parts.push(part.clone()),
            }
        }
        let need = |part: Part| {
            let tallies = || {
                app.parts
                    .iter()
                    .filter(|(other, _)| other.name == part.name)
                    .map(|(_, tally)| tally)
            };
            let short = part.min - tallies().map(|tally| tally.running).sum::<i32>();
            let members = match short > 0 && !self.families[app.family].succeeded.is_empty() {
                false => short,
                true if tallies()
                    .all(|tally| tally.waiting + tally.reserved + tally.phantoms == 0)
                    && self.is_under_way(app) =>
                {
                    short - self.successes(app, &part.name, |_| true)
                }
                true => {
                    short - self.succeeded(app, &part.name, self.waiting_owner(app, &part.name))
                }
            };
            let (phantoms, reserved) = (
                tallies().map(|tally| tally.phantoms).sum(),
                tallies().map(|tally| tally.reserved).sum(),
            );
            (members > 0).then(|| Need { part: part.clone(), members, phantoms, reserved })
        };
        parts.into_iter().filter_map(need).collect()
    }

    fn waiting_owner<'a>(&'a self, app: &'a App, name: &PartName) -> Option<&'a Name> {
        let keys = || app.groups.iter().map(|&group| &self.groups[group].key);
        let of_part = keys().find(|key| key.part.as_ref().is_some_and(|part| part.name == *name));
        let placed = || {
            let pods = self.families[app.family].pods.iter().map(|&pod| &self.pods[pod]);
            pods.filter(|pod| match pod.state {
                State::Bound(_) => pod.post.part.as_ref().is_some_and(|part| part.name == *name),
                state => matches!(state, State::Reserved(_)),
            })
            .find_map(PodRecord::owner)
        };
        match of_part.or(keys().next()) {
            Some(key) => key.owner.as_ref(),
            None => placed(),
        }
    }

    /// Whether its workers have begun. From then on, a part that has finished is not waited for, whoever owned it.
    fn is_under_way(&self, app: &App) -> bool {
        app.tally.running > app.drivers || self.is_between_pods(app)
    }

    /// Successes count for pods of the same owner. Pods with none have only running workers to tell today's run
    /// from yesterday's.
    fn succeeded(&self, app: &App, name: &PartName, owner: Option<&Name>) -> i32 {
        self.successes(app, name, |success| {
            success.owner.as_ref() == owner && (owner.is_some() || app.tally.running > app.drivers)
        })
    }

    fn successes(&self, app: &App, name: &PartName, counts: impl Fn(&Success) -> bool) -> i32 {
        let all = self.families[app.family].succeeded.iter();
        all.filter(|(success, _)| success.part.as_ref() == Some(name) && counts(success))
            .map(|(_, count)| count)
            .sum()
    }

    /// Whether its reserved pods are all that its gang lacks.
    pub(super) fn completes_gang(&self, id: AppId) -> bool {
        self.needs(&self.apps[id]).iter().all(|need| need.reserved + need.phantoms >= need.members)
    }

    pub(super) fn has_lost_a_member(&self, id: AppId) -> bool {
        let app = &self.apps[id];
        app.tally.running > 0
            && app.parts.iter().any(|(part, tally)| tally.waiting > 0 && tally.running < part.min)
    }

    /// Whether its application could not go on without this running pod.
    pub(super) fn is_indispensable(&self, id: PodId) -> bool {
        let pod = &self.pods[id];
        let needed = |(app, part): (AppId, &Part)| {
            let app = &self.apps[app];
            let running: i32 = app
                .parts
                .iter()
                .filter(|(other, _)| other.name == part.name)
                .map(|(_, tally)| tally.running)
                .sum();
            running + self.succeeded(app, &part.name, pod.owner()) <= part.min
        };
        !pod.phantom
            && (pod.post.role == Role::Driver
                || pod.post.app.zip(pod.post.part.as_deref()).is_some_and(needed))
    }

    pub(super) fn gang(&self, id: AppId, reach: Reach) -> Gang {
        let app = &self.apps[id];
        let needs = self.needs(app);
        if needs.is_empty() {
            return Gang::None;
        }
        if app.tally.reserved > 0 {
            return Gang::Reserved;
        }
        let requests = self.families[app.family].requests();
        let starting = app.tally.running == 0;
        let waiting = match starting {
            true if needs.iter().any(|need| matches!(need.part.name, PartName::Request(_))) => {
                Waiting::All
            }
            true => Waiting::Members,
            false => Waiting::MembersOf(needs.iter().map(|need| need.part.name.clone()).collect()),
        };
        // A member may need another beside it, and so fit no node until that one is placed.
        let stands = |group: &Group| {
            reach == Reach::Any
                || !group.pools.is_empty()
                || group.first.is_some_and(|pod| self.fleet.awaits_pods(pod))
        };
        let mut groups: SmallVec<GroupId, 4> =
            app.groups.iter().copied().filter(|&group| stands(&self.groups[group])).collect();
        groups.sort_by_key(|&group| {
            (self.groups[group].order.precedence, self.groups[group].order.oldest)
        });
        let driver = groups
            .iter()
            .copied()
            .find(|&group| self.groups[group].key.precedence.role == Role::Driver);

        let (mut chosen, mut absent, mut replaces) =
            (SmallVec::<(GroupId, u32), 1>::new(), Vec::new(), Vec::new());
        for Need { part, members, phantoms, .. } in needs {
            let in_part = |other: Option<&Part>| other.is_some_and(|other| other.name == part.name);
            let mut short = members;
            for &group in
                groups.iter().filter(|&&group| in_part(self.groups[group].key.part.as_deref()))
            {
                let count = short.min(self.groups[group].len() as i32);
                chosen.extend((count > 0).then_some((group, count as u32)));
                short -= count;
            }
            if short > phantoms {
                let of_workers = |request: &Request| {
                    request.role == Role::Worker && in_part(Part::of(request).as_ref())
                };
                match requests
                    .iter()
                    .position(of_workers)
                    .filter(|_| driver.is_some() && app.drivers == 0)
                {
                    Some(request) => absent.push((request, (short - phantoms) as u32)),
                    None => return Gang::Incomplete { lacking: part, waiting },
                }
            } else if short < phantoms {
                let standing_in = self.pods_of(id, |pod| {
                    pod.phantom && pod.state.node().is_some() && in_part(pod.post.part.as_deref())
                });
                replaces.extend(standing_in.into_iter().take((phantoms - short) as usize));
            }
        }
        // Workers are of no use without their driver, though it may have no minCount.
        if let Some(driver) =
            driver.filter(|_| matches!(waiting, Waiting::All) || !absent.is_empty())
            && chosen
                .iter()
                .all(|&(group, _)| self.groups[group].key.precedence.role != Role::Driver)
        {
            chosen.push((driver, 1));
        }
        let weight = |&(group, count): &(GroupId, u32)| {
            let group = &self.groups[group];
            (
                !group.pools.is_empty(),
                (dominant_share(&group.size, &self.pools.total) * f64::from(count)).to_bits(),
            )
        };
        let Some(&(front, _)) = chosen.iter().max_by_key(|member| weight(member)) else {
            return Gang::None;
        };
        let mut unit = Unit {
            app: id,
            front,
            groups: chosen,
            absent,
            replaces,
            size: Resources::new(),
            is_gang: true,
        };
        let mut size = Resources::new();
        unit.groups
            .iter()
            .for_each(|&(group, count)| size.add_times(&self.groups[group].size, count.into()));
        self.absent_members(&unit).for_each(|(each, count, _)| size.add_times(&each, count.into()));
        unit.size =
            size.beyond(&unit.replaces.iter().map(|&phantom| &self.pods[phantom].size).sum());
        Gang::Ready { unit, waiting }
    }

    /// The gang as far as it could run: within the caps, on a cluster that was its own.
    pub(super) fn runnable_gang(&self, id: AppId) -> Gang {
        let (mut unit, waiting) = match self.gang(id, Reach::Runnable) {
            Gang::Ready { unit, waiting } => (unit, waiting),
            Gang::Incomplete { waiting, .. } => return Gang::Unrunnable(waiting),
            other => return other,
        };
        let caps = self.cap_in_way(
            self.party_of(id),
            self.only_pool(&unit).iter().next(),
            &unit.size,
            Counting::Nobody,
        );
        if caps.is_some() {
            return Gang::Unrunnable(waiting);
        }
        let pools = unit
            .groups
            .iter()
            .flat_map(|&(group, _)| self.groups[group].pools.iter())
            .collect::<PoolSet>();
        let reachable = |unit: &Unit| {
            let fits_in_sum = match unit.absent.is_empty() {
                true => unit.size.fits_in(&pools.iter().map(|pool| self.pools.size(pool)).sum()),
                false => unit.size.fits_in(&self.pools.total),
            };
            let has_seats = |&(group, count): &(GroupId, u32)| {
                self.nodes_could_seat(&self.groups[group], count)
            };
            fits_in_sum && unit.groups.iter().all(has_seats)
        };
        if !reachable(&unit) && self.may_start_alone(&unit) {
            unit = self.without_absent(unit);
        }
        if reachable(&unit) && !self.groups[unit.front].pools.is_empty() {
            Gang::Ready { unit, waiting }
        } else {
            Gang::Unrunnable(waiting)
        }
    }

    /// False if the nodes are too small for this many of its pods, though their sum may be large enough.
    fn nodes_could_seat(&self, group: &Group, count: u32) -> bool {
        if count == 1 || group.pools.is_empty() {
            return true;
        }
        let (user, mut lacking) = (self.party_of(group.key.app), Amount::from(count));
        let pools = self.pools_within_caps(user, group.pools, &group.size, Counting::Nobody);
        self.pools.nodes_in(pools).filter(|&(node, _)| self.pools.counts(node)).any(
            |(_, allocatable)| {
                lacking -= group
                    .size
                    .iter()
                    .map(|(id, each)| allocatable.get(id) / each)
                    .min()
                    .unwrap_or(0);
                lacking <= 0
            },
        )
    }

    /// Room for absent workers has been sought for long enough, so the driver may go and ask for real ones.
    pub(super) fn may_start_alone(&self, unit: &Unit) -> bool {
        let app = &self.apps[unit.app];
        !unit.absent.is_empty()
            && app
                .contending_since
                .is_some_and(|since| self.now >= since + self.families[app.family].gang_timeout())
    }

    /// Whether it is a driver that would start without its gang. That is no reason to evict anyone.
    pub(super) fn lacks_its_workers(&self, unit: &Unit) -> bool {
        unit.is_gang
            && unit.absent.is_empty()
            && matches!(self.gang(unit.app, Reach::Runnable), Gang::Ready { unit, .. } if !unit.absent.is_empty())
    }

    /// Only its drivers.
    pub(super) fn without_absent(&self, mut unit: Unit) -> Unit {
        unit.absent.clear();
        unit.groups.retain(|(group, _)| self.groups[*group].key.precedence.role == Role::Driver);
        unit.size = Resources::new();
        unit.groups.iter().for_each(|&(group, count)| {
            unit.size.add_times(&self.groups[group].size, count.into())
        });
        unit.front = unit.groups.first().map_or(unit.front, |&(group, _)| group);
        unit
    }

    /// The one pool that all its members must go to, or none.
    pub(super) fn only_pool(&self, unit: &Unit) -> PoolSet {
        let pools = self.groups[unit.front].pools;
        let shared = unit.groups.iter().all(|&(group, _)| self.groups[group].pools == pools);
        if !unit.is_gang || (shared && pools.iter().count() == 1) {
            pools
        } else {
            PoolSet::default()
        }
    }

    /// The size, the number and the likely pools of the absent members of each request.
    pub(super) fn absent_members(
        &self,
        unit: &Unit,
    ) -> impl Iterator<Item = (Resources, u32, PoolSet)> {
        let requests = self.families[self.apps[unit.app].family].requests();
        let near_driver = self.groups[unit.front].pools;
        unit.absent.iter().map(move |&(request, count)| {
            let size = self.request_size(&requests[request]);
            let large_enough = |&pool: &PoolId| size.fits_in(self.pools.size(pool));
            let near: PoolSet = near_driver.iter().filter(large_enough).collect();
            let pools = if near.is_empty() {
                self.pools.ids().filter(large_enough).collect()
            } else {
                near
            };
            (size, count, pools)
        })
    }

    pub(super) fn request_size(&self, request: &Request) -> Resources {
        let mut size = self.resource_names.known_resources(&request.resources);
        size.set(ResourceId::PODS, 1);
        size
    }

    /// The part of a unit that may go to this pool.
    pub(super) fn size_in(&self, unit: &Unit, pool: PoolId) -> Resources {
        let mut size = Resources::new();
        let present = unit.groups.iter().map(|&(group, count)| {
            (self.groups[group].size.clone(), count, self.groups[group].pools)
        });
        for (each, count, _) in
            present.chain(self.absent_members(unit)).filter(|(.., pools)| pools.contains(pool))
        {
            size.add_times(&each, count.into());
        }
        size.min(&unit.size)
    }

    /// The unit's pods in the order to place them, with a new phantom for each that is absent.
    pub(super) fn members(&mut self, unit: &Unit) -> Vec<PodId> {
        let first = |&(group, count): &(GroupId, u32)| {
            self.groups[group].pods.iter().take(count as usize).map(|&(_, pod)| pod)
        };
        let mut members: Vec<PodId> = unit.groups.iter().flat_map(first).collect();
        if let Some(&driver) = members.iter().find(|&&pod| self.pods[pod].post.role == Role::Driver)
        {
            members.extend(self.conjure(driver, &unit.absent));
        }
        // Large ones first, as they have the fewest places; those that lean on others last.
        if members.len() > 1 {
            members.sort_by_cached_key(|&pod| {
                let size = dominant_share(&self.pods[pod].size, &self.pools.total).to_bits();
                let leans = self.fleet.awaits_pods(pod).then_some(self.pods[pod].post.role);
                (leans, std::cmp::Reverse(size))
            });
        }
        members
    }
}
