//! Keeps room, as pods finish, for a unit that has been first in line for long and would else be overtaken for ever.
//!
//! A hold charges nobody and evicts nobody. It takes effect only while the line is served, from its unit's turn on.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::time::Duration;

use rustc_hash::FxHashSet;

use super::Engine;
use super::caps::Counting;
use super::gangs::Unit;
use super::line::{Line, Track, Turn};
use super::state::*;
use crate::*;

const LAPSES_AFTER: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum HoldKey {
    /// Room on nodes, for the first unit on this track.
    Nodes(Track),
    /// Room under this party's cap.
    Cap(PartyId),
}

#[derive(Clone, Debug)]
pub struct Hold {
    pub app: AppId,
    track: Track,
    /// The first pod of the unit's front group. Each pod has its serial number, as its id may be used again.
    front: (PodId, u64),
    seats: Vec<((PodId, u64), NodeId)>,
    size: Resources,
    /// The least that it has lacked, and since when.
    lacks: (f64, Time),
    has_gained: bool,
}

impl Hold {
    pub fn has_seat_on(&self, node: NodeId) -> bool {
        self.seats.iter().any(|&(_, seat)| seat == node)
    }

    pub fn has_member(&self, pod: PodId) -> bool {
        self.seats.iter().any(|&((member, _), _)| member == pod)
    }
}

/// The holds during one walk through the line.
pub struct Lifted {
    waiting: BTreeSet<HoldKey>,
    imposed_groups: Vec<GroupId>,
}

/// What the holds that have taken effect keep: seats on nodes, and room under caps.
#[derive(Clone, Debug, Default)]
pub struct Imposed {
    pub seats: Vec<(PodId, NodeId)>,
    pub under_caps: Vec<(PartyId, PoolId, Resources)>,
}

impl Imposed {
    pub fn is_empty(&self) -> bool {
        self.under_caps.is_empty()
    }
}

impl Lifted {
    /// A hold that has not taken effect, bears on this turn and is not behind it.
    pub fn next_before(&self, engine: &Engine, head: Turn) -> Option<(HoldKey, Turn)> {
        let last = self.waiting.last()?;
        let on_nodes =
            self.waiting.iter().copied().take_while(|key| matches!(key, HoldKey::Nodes(_)));
        let path = matches!(last, HoldKey::Cap(_))
            .then(|| engine.path(engine.party_of(engine.groups[head.group].key.app)));
        let on_caps = path
            .into_iter()
            .flatten()
            .map(|(party, _)| HoldKey::Cap(party))
            .filter(|key| self.waiting.contains(key));
        let turns = on_nodes
            .chain(on_caps)
            .filter_map(|key| Some((key, engine.turn_of(&engine.holds[&key])?)));
        turns
            .min_by(|a, b| engine.compare_turns(a.1, b.1))
            .filter(|&(_, turn)| engine.compare_turns(turn, head).is_le())
    }

    pub fn is_imposed(&self, group: GroupId) -> bool {
        self.imposed_groups.contains(&group)
    }

    /// With no unit, what it was for cannot go now in any case.
    pub fn impose(&mut self, engine: &mut Engine, key: HoldKey, unit: Option<&Unit>) {
        self.waiting.remove(&key);
        let (Some(unit), hold) = (unit, engine.holds[&key].clone()) else { return };
        self.imposed_groups.extend(unit.groups.iter().map(|&(group, _)| group));
        let mut seats = Vec::new();
        for ((pod, _), node) in hold.seats {
            let group = engine.pods[pod].group;
            self.imposed_groups
                .extend(group.filter(|group| !unit.groups.iter().any(|(own, _)| own == group)));
            if engine.imposed.seats.iter().all(|&(other, _)| other != pod) {
                seats.push((pod, node));
            }
        }
        let under_caps = vec![(engine.party_of(hold.app), hold.track.pool, hold.size)];
        engine.impose(Imposed { seats, under_caps });
    }
}

impl Engine {
    pub(super) fn impose(&mut self, more: Imposed) {
        more.seats.iter().for_each(|&(pod, node)| self.fleet.occupy(pod, node));
        for (party, pool, size) in &more.under_caps {
            self.for_path(*party, |account| account.pool_mut(*pool).transient += size);
        }
        self.imposed.seats.extend(more.seats);
        self.imposed.under_caps.extend(more.under_caps);
    }

    pub(super) fn lift_imposed(&mut self) -> Imposed {
        let imposed = std::mem::take(&mut self.imposed);
        imposed.seats.iter().for_each(|&(pod, _)| self.fleet.vacate(pod));
        for (party, pool, size) in &imposed.under_caps {
            self.for_path(*party, |account| account.pool_mut(*pool).transient -= size);
        }
        imposed
    }

    pub(super) fn lift_holds(&self) -> Lifted {
        Lifted { waiting: self.holds.keys().copied().collect(), imposed_groups: Vec::new() }
    }

    /// `None` once any of its pods has stopped waiting.
    fn turn_of(&self, hold: &Hold) -> Option<Turn> {
        let unplaced = |&(id, serial): &(PodId, u64)| {
            let pod = self
                .pods
                .get(id)
                .filter(|pod| pod.seniority.serial == serial && pod.post.app == Some(hold.app))?;
            (pod.state == if pod.phantom { State::Parked } else { State::Waiting }).then_some(pod)
        };
        let group = unplaced(&hold.front)?.group?;
        let stands = self.apps[hold.app].is_admitted()
            && hold.seats.iter().all(|(member, _)| unplaced(member).is_some());
        stands.then_some(Turn { track: hold.track, group })
    }

    pub(super) fn drop_holds(&mut self, doomed: impl Fn(&Hold) -> bool) {
        let keys: Vec<HoldKey> =
            self.holds.iter().filter(|(_, hold)| doomed(hold)).map(|(&key, _)| key).collect();
        keys.into_iter().for_each(|key| self.drop_hold(key));
    }

    fn drop_hold(&mut self, key: HoldKey) {
        if let Some(hold) = self.holds.remove(&key) {
            self.spare_phantoms.extend(hold.seats.iter().map(|&((pod, _), _)| pod));
            self.dirty.relieved = true;
            self.pace.note_detail();
        }
    }

    pub(super) fn review_holds(&mut self) {
        let mut any_lapsed = false;
        for key in self.holds.keys().copied().collect::<Vec<_>>() {
            if !self.hold_lasts(key) {
                any_lapsed |= self.holds[&key].lacks.1 + LAPSES_AFTER <= self.now;
                self.drop_hold(key);
            }
        }
        // Holds that took turns could keep room for ever from the workers of the very drivers that they wait
        // for. So the line is served once without any that are getting nowhere.
        if any_lapsed {
            self.drop_holds(|hold| !hold.has_gained);
            return self.sweep_phantoms();
        }
        let mut line = Line::new(self, &Vec::from_iter(self.waiting_users.iter().copied()), false);
        let mut seatless = FxHashSet::default();
        while let Some(turn) = line.head(self) {
            let (key, group) = (HoldKey::Nodes(turn.track), &self.groups[turn.group]);
            let wants_room = group.demand > 0
                && group.verdict.of(0).is_some_and(|why| why.reason == Reason::Unschedulable);
            match wants_room.then(|| line.unit(self, turn.group)).flatten() {
                Some(unit) if self.consider_hold(key, turn.track, &unit, &mut seatless) => {
                    line.close_track(turn.track);
                }
                _ => line.pass_over(self, turn),
            }
        }
        for (party, group) in std::mem::take(&mut self.dirty.overtaken_under_cap) {
            let waits =
                |group: &&Group| group.first.is_some() && self.apps[group.key.app].is_admitted();
            let Some(record) = self.groups.get(group).filter(waits) else { continue };
            let track =
                record.pools.iter().next().map(|pool| Track { pool, kind: record.order.kind });
            if let Some((track, unit)) = track.zip(line.unit(self, group)) {
                self.consider_hold(HoldKey::Cap(party), track, &unit, &mut seatless);
            }
        }
        self.sweep_phantoms();
    }

    fn hold_lasts(&mut self, key: HoldKey) -> bool {
        let hold = &self.holds[&key];
        let Some(turn) = self.turn_of(hold) else { return false };
        let (front, lacks) = (hold.front.0, self.lack(key, hold));
        let unit = Line::new(self, &[], false).unit(self, turn.group);
        let allowed = unit.is_some_and(|unit| {
            unit.size == hold.size && self.may_hold(key, &unit, turn.track.pool)
        });
        let gained = if lacks < hold.lacks.0 { (lacks, self.now) } else { hold.lacks };
        let lapses = gained.1 + LAPSES_AFTER;
        self.holds.entry(key).and_modify(|hold| {
            (hold.has_gained, hold.lacks) = (hold.has_gained || gained != hold.lacks, gained)
        });
        if self.now >= lapses {
            // Others get as long to use the room as it had to wait for the hold.
            self.pods[front].history_mut().first_in_line_since = Some(self.now);
            return false;
        }
        self.pace.review_at(lapses);
        allowed
    }

    fn may_hold(&self, key: HoldKey, unit: &Unit, pool: PoolId) -> bool {
        // Under a cap that is full, holding nodes would only leave them idle.
        let counting =
            if matches!(key, HoldKey::Nodes(_)) { Counting::Everyone } else { Counting::Nobody };
        self.cap_in_way(self.party_of(unit.app), Some(pool), &self.size_in(unit, pool), counting)
            .is_none()
            && self.leaves_guarantees(unit, pool)
    }

    /// How far it is from having its room, in fractions of a node or of the cluster.
    fn lack(&self, key: HoldKey, hold: &Hold) -> f64 {
        if let HoldKey::Cap(party) = key {
            let held = self
                .accounts
                .get(party)
                .map(|account| account.pools.iter().map(|pool| &pool.held).sum());
            return dominant_share(&held.unwrap_or_default(), &self.pools.total);
        }
        let mut seats = hold.seats.clone();
        seats.sort_unstable_by_key(|&(_, node)| node);
        let on_node = |seats: &[((PodId, u64), NodeId)]| {
            self.lack_on(seats[0].1, &seats.iter().map(|&((pod, _), _)| &self.pods[pod].size).sum())
        };
        seats.chunk_by(|a, b| a.1 == b.1).map(on_node).sum()
    }

    fn lack_on(&self, node: NodeId, size: &Resources) -> f64 {
        let lacking = size.beyond(self.fleet.free(node));
        let whole = |id| self.pools.allocatable(node).map_or(0, |allocatable| allocatable.get(id));
        lacking.iter().map(|(id, amount)| fraction(amount, whole(id))).fold(0.0, f64::max)
    }

    /// Whether it fits beside what the others ask for within their guarantees.
    fn leaves_guarantees(&self, unit: &Unit, pool: PoolId) -> bool {
        let floor =
            |party: PartyId| self.accounts[party].pool(pool).map(|account| &account.owed.floor);
        let own: Vec<PartyId> =
            self.path(self.party_of(unit.app)).map(|(party, _)| party).collect();
        let others = self.tree.order.iter().map(|&queue| self.tree.queues[queue].party);
        let beside = others.filter(|party| {
            !own.contains(party) && self.accounts[*party].parent.is_some_and(|up| own.contains(&up))
        });
        let guaranteed: Resources = beside.filter_map(floor).sum();
        let size = self.size_in(unit, pool);
        guaranteed.iter().all(|(id, amount)| {
            size.get(id) == 0 || size.get(id) + amount <= self.pools.size(pool).get(id)
        })
    }

    /// Starts the unit's clock, and makes the hold when it has run out. False if it may have none, or no nodes would ever do.
    fn consider_hold(
        &mut self,
        key: HoldKey,
        track: Track,
        unit: &Unit,
        seatless: &mut FxHashSet<ClassId>,
    ) -> bool {
        let Some(front) =
            self.groups[unit.front].first.filter(|_| self.may_hold(key, unit, track.pool))
        else {
            return false;
        };
        let since = *self.pods[front].history_mut().first_in_line_since.get_or_insert(self.now);
        let due = since + self.policy_of(unit.app).fair_share_after;
        if due > self.now {
            self.pace.review_at(due);
        }
        if due > self.now
            || self.holds.contains_key(&key)
            || self.holds.values().any(|hold| hold.front.0 == front)
        {
            return true;
        }
        let class = (!unit.is_gang).then_some(self.groups[unit.front].key.class);
        let seats = match key {
            HoldKey::Nodes(_) if class.is_some_and(|class| seatless.contains(&class)) => None,
            HoldKey::Nodes(_) => self.choose_seats(unit, track.pool),
            HoldKey::Cap(_) => Some(Vec::new()),
        };
        let Some(seats) = seats else {
            seatless.extend(class);
            return false;
        };
        let tagged = |pod: PodId| (pod, self.pods[pod].seniority.serial);
        let seats = seats.into_iter().map(|(pod, node)| (tagged(pod), node)).collect();
        let mut hold = Hold {
            app: unit.app,
            track,
            front: tagged(front),
            seats,
            size: unit.size.clone(),
            lacks: (0.0, self.now),
            has_gained: false,
        };
        hold.lacks.0 = self.lack(key, &hold);
        self.holds.insert(key, hold);
        self.pace.review_at(self.now + LAPSES_AFTER);
        true
    }

    /// For each member, the node that lacks least of those where it would fit once fairq's pods had finished.
    fn choose_seats(&mut self, unit: &Unit, pool: PoolId) -> Option<Vec<(PodId, NodeId)>> {
        let mut seats = Vec::new();
        let mut nearest = BinaryHeap::new();
        let mut ranked_for = None;
        let members = self.members(unit);
        for &pod in &members {
            let (size, reach) = (self.pods[pod].size.clone(), self.reach(pod));
            let entry = |engine: &Self, node: NodeId| {
                Reverse((
                    engine.pools.of(node) != pool,
                    engine.lack_on(node, &size).to_bits(),
                    node,
                ))
            };
            let class = self.fleet.class(pod);
            if ranked_for.replace(class) != Some(class) {
                let large_enough =
                    self.pools.nodes_in(reach).filter(|(_, allocatable)| size.fits_in(allocatable));
                nearest = large_enough.map(|(node, _)| entry(self, node)).collect();
            }
            let mut candidates =
                std::iter::from_fn(|| nearest.pop()).map(|Reverse((.., node))| node);
            let Some(node) = candidates.find(|&node| self.fits_once_cleared(pod, node)) else {
                break;
            };
            self.fleet.occupy(pod, node);
            seats.push((pod, node));
            nearest.push(entry(self, node));
        }
        seats.iter().for_each(|&(pod, _)| self.fleet.vacate(pod));
        (seats.len() == members.len()).then_some(seats)
    }

    fn fits_once_cleared(&mut self, pod: PodId, node: NodeId) -> bool {
        if !self.fleet.could_fit(pod, node) && !self.fleet.awaits_pods(pod) {
            return false;
        }
        let app = self.pods[pod].post.app;
        let will_finish = |&other: &PodId| match &self.pods[other] {
            PodRecord { state: State::Leaving(_), .. } => true,
            // Its own driver stays for as long as it waits.
            PodRecord { state: State::Bound(_), post, .. } if post.app.is_some() => {
                !(post.app == app && self.is_indispensable(other))
            }
            _ => false,
        };
        let finishing: Vec<PodId> =
            self.fleet.pods_on(node).iter().copied().filter(will_finish).collect();
        finishing.iter().for_each(|&other| self.fleet.vacate(other));
        let fits = self.fleet.fits(pod, node);
        finishing.iter().for_each(|&other| self.fleet.occupy(other, node));
        fits
    }
}
