//! Finds nodes and victims for one unit. Nothing is kept unless every member has a proven place.

use rustc_hash::FxHashSet;

use super::Round;
use super::claim::Right;
use super::victims::{Candidate, Candidates, Cost, Taker, Tier, Victim};
use crate::scheduler::Engine;
use crate::scheduler::caps::Counting;
use crate::scheduler::gangs::Unit;
use crate::scheduler::state::*;
use crate::*;

/// How many nodes are compared, when the cheapest victim does not make room alone.
const NODES_COMPARED: usize = 16;

/// The cost of a node's dearest victim, and how many there are.
type Price = (Option<Cost>, usize);

#[derive(Default)]
pub struct Plan {
    pub seats: Vec<(PodId, NodeId)>,
    pub victims: Vec<Victim>,
    pub is_detour: bool,
}

impl Engine {
    /// Nobody is evicted for a hold, so victims are counted without the holds. But room that is held may be had
    /// for nothing only by a guarantee; the others must make their own, on other nodes.
    pub(super) fn plan_beside_holds(
        &mut self,
        unit: &Unit,
        turn: PoolId,
        right: &Right,
        round: &mut Round,
    ) -> Option<Plan> {
        let (start, imposed) = (self.checkpoint(), self.lift_imposed());
        let plan = self.plan(unit, turn, right, round);
        let guaranteed = matches!(right, Right::Share(claims) if claims.iter().any(|claim| claim.reason == EvictionReason::Guarantee));
        let may_overtake = imposed.is_empty()
            || guaranteed
            || plan.as_ref().is_none_or(|plan| !plan.victims.is_empty());
        if may_overtake {
            self.impose(imposed);
            return plan;
        }
        self.roll_back(start);
        self.impose(imposed);
        self.plan(unit, turn, right, round)
    }

    /// On success the trial has the members reserved and the victims gone.
    pub(super) fn plan(
        &mut self,
        unit: &Unit,
        turn: PoolId,
        right: &Right,
        round: &mut Round,
    ) -> Option<Plan> {
        let start = self.checkpoint();
        self.lift_phantoms(unit);
        let mut plan = Plan::default();
        let complete = self.members(unit).into_iter().all(|pod| {
            let taker = Taker {
                right,
                app: unit.app,
                user: self.party_of(unit.app),
                kind: self.pods[pod].size.kind(),
            };
            // A pod preempts where it is its turn. A gang's other members go where they can.
            let reach = if unit.is_gang { self.reach(pod) } else { PoolSet::of(turn) };
            let mut pools = reach
                .iter()
                .filter(|&pool| pool == turn)
                .chain(reach.iter().filter(|&pool| pool != turn));
            (unit.is_gang && self.seat_without_victims(pod, Some(turn), &mut plan))
                || pools.any(|pool| self.seat_in_pool(&taker, pod, pool, &mut plan, round))
        });
        if !complete {
            self.roll_back(start);
            plan.victims.iter().for_each(|victim| victim.refund(round));
            // The cheap victims that its first members took are to be had again.
            if !plan.victims.is_empty() {
                round.candidates.values_mut().for_each(|candidates| candidates.resume.clear());
            }
            return None;
        }
        if unit.is_gang || plan.victims.len() > 1 {
            self.reprieve(&plan.seats, &mut plan.victims, round);
        }
        Some(plan)
    }

    fn seat_without_victims(&mut self, pod: PodId, turn: Option<PoolId>, plan: &mut Plan) -> bool {
        let seated = self.seat(pod, turn, &[]);
        plan.seats.extend(self.pods[pod].state.node().filter(|_| seated).map(|node| (pod, node)));
        seated
    }

    fn seat_in_pool(
        &mut self,
        taker: &Taker,
        pod: PodId,
        pool: PoolId,
        plan: &mut Plan,
        round: &mut Round,
    ) -> bool {
        if self.seat_without_victims(pod, Some(pool), plan) {
            return true;
        }
        let own = matches!(taker.right, Right::Priority(_)).then_some(self.apps[taker.app].user);
        let mut candidates = round
            .candidates
            .remove(&(pool, own))
            .unwrap_or_else(|| self.list_candidates(pool, own));
        let start = self.checkpoint();
        let mut victims = Vec::new();
        // Victims for a node often make room under the cap as well, so they are found first.
        let node = match self.fleet.find(pod, PoolSet::of(pool)) {
            Some(node) => Some(node),
            None => self.cheapest_node(taker, pod, &mut candidates, round).map(|(node, chosen)| {
                chosen.iter().for_each(|victim| self.evict_in_trial(victim, round));
                victims = chosen;
                node
            }),
        };
        let seat = node.map(|node| (pod, node)).filter(|&seat| {
            self.clear_caps(taker, pod, pool, &candidates, &mut victims, round)
                && self.take_seats(&[seat])
        });
        round.candidates.insert((pool, own), candidates);
        let Some(seat) = seat else {
            self.roll_back(start);
            victims.iter().for_each(|victim| victim.refund(round));
            return false;
        };
        plan.seats.push(seat);
        plan.victims.append(&mut victims);
        true
    }

    /// Takes victims under each cap that the pod would pass, from any node.
    fn clear_caps(
        &mut self,
        taker: &Taker,
        pod: PodId,
        pool: PoolId,
        from: &Candidates,
        victims: &mut Vec<Victim>,
        round: &mut Round,
    ) -> bool {
        let size = self.pods[pod].size.clone();
        while let Some(cap) = self.cap_in_way(taker.user, Some(pool), &size, Counting::Everyone) {
            if !self.imposed.is_empty() {
                return false;
            }
            let victim = from.pods.iter().find_map(|other| {
                round.work += 1;
                let helps = self.path(other.user).any(|(party, _)| party == cap.party)
                    && self.pods[other.pod].size.get(cap.resource) > 0
                    && self.may_take(taker, other);
                helps.then(|| {
                    self.take_victim(taker, other, self.is_indispensable(other.pod), round)
                })?
            });
            let Some(victim) = victim else { return false };
            victims.push(victim);
        }
        true
    }

    /// Goes through the nodes in the order of their cheapest victim. A node costs what its dearest victim does.
    fn cheapest_node(
        &mut self,
        taker: &Taker,
        pod: PodId,
        from: &mut Candidates,
        round: &mut Round,
    ) -> Option<(NodeId, Vec<Victim>)> {
        let memo = (self.apps[taker.app].user, self.fleet.class(pod));
        let mut tried = FxHashSet::default();
        let mut best: Option<(Price, NodeId, Vec<Victim>)> = None;
        let mut compared = 0;
        let first = from.resume.get(&memo).copied().unwrap_or_default();
        for (at, candidate) in from.pods.iter().enumerate().skip(first) {
            let &Candidate { cost, node, .. } = candidate;
            if compared >= NODES_COMPARED
                || best.as_ref().is_some_and(|((dearest, _), ..)| *dearest <= Some(cost))
            {
                break;
            }
            round.work += 1;
            if tried.contains(&node) || !self.may_take(taker, candidate) {
                continue;
            }
            tried.insert(node);
            // Dearer victims are not worth a trial. But while a whole application is at stake, only nodes that
            // prove to do are counted.
            let dearest = best.as_ref().and_then(|&((dearest, _), ..)| dearest);
            let bound = dearest.filter(|dearest| dearest.tier < Tier::Application);
            let victims = self.victims_on(taker, pod, node, &from.on(node, bound), round);
            compared += usize::from(
                victims.is_some() || bound.is_some() && self.fleet.could_fit(pod, node),
            );
            let Some(victims) = victims else { continue };
            if best.is_none() {
                from.resume.insert(memo, at);
            }
            let price = (victims.iter().map(|victim| victim.cost).max(), victims.len());
            if best.as_ref().is_none_or(|(lowest, ..)| price < *lowest) {
                best = Some((price, node, victims));
            }
        }
        best.map(|(_, node, victims)| (node, victims))
    }

    /// Which of the candidates `here` would make room on this node. Some may have been taken already. It
    /// leaves the trial as it found it.
    fn victims_on(
        &mut self,
        taker: &Taker,
        pod: PodId,
        node: NodeId,
        here: &[Candidate],
        round: &mut Round,
    ) -> Option<Vec<Victim>> {
        round.work += self.fleet.pods_on(node).len();
        if self.imposed.seats.iter().any(|&(_, held)| held == node) {
            return None;
        }
        let (size, mut at_best) = (&self.pods[pod].size, self.fleet.free(node).clone());
        let may_do = size.fits_in(&at_best)
            || here.iter().filter(|other| self.may_take(taker, other)).any(|other| {
                at_best += &self.pods[other.pod].size;
                size.fits_in(&at_best)
            });
        if !may_do || !(self.fleet.awaits_pods(pod) || self.fleet.could_fit(pod, node)) {
            return None;
        }
        let start = self.checkpoint();
        let mut victims: Vec<Victim> = Vec::new();
        // Pods that ask for nothing that is lacking come last: only a port or anti-affinity can need them gone,
        // and they would use up what their queue can spare. Whole applications come after single pods.
        let mut fits = false;
        'search: for (relevant_only, wholes) in [(true, false), (true, true), (false, true)] {
            for candidate in here {
                let &Candidate { cost, pod: id, kind, .. } = candidate;
                let lacking = self.pods[pod].size.beyond(self.fleet.free(node)).kind();
                let whole = self.pods[id].state.node().is_some() && self.is_indispensable(id);
                let in_turn = wholes
                    || !whole
                    || (cost.tier < Tier::Application
                        && (self.pods[id].post.role == Role::Driver || self.is_alone(id)));
                if !in_turn || (relevant_only && !lacking.intersects(kind)) {
                    continue;
                }
                if let Some(victim) = self.take_victim(taker, candidate, whole, round) {
                    victims.push(victim);
                    fits = self.fleet.fits(pod, node);
                    if fits {
                        break 'search;
                    }
                }
            }
        }
        if fits && victims.len() > 1 {
            self.spare_needless(&mut victims, round, |engine| engine.fleet.fits(pod, node));
        }
        self.roll_back(start);
        victims.iter().for_each(|victim| victim.refund(round));
        fits.then_some(victims)
    }

    /// Puts back each victim without which the members still have their seats.
    fn reprieve(
        &mut self,
        seats: &[(PodId, NodeId)],
        victims: &mut Vec<Victim>,
        round: &mut Round,
    ) {
        let asked: ResourceSet = seats
            .iter()
            .fold(ResourceSet::default(), |kind, &(pod, _)| kind | self.pods[pod].size.kind());
        let nodes: FxHashSet<NodeId> = seats.iter().map(|&(_, node)| node).collect();
        self.spare_needless(victims, round, |engine| {
            let overfull = |&node: &NodeId| {
                let overdrawn: ResourceSet = engine
                    .fleet
                    .free(node)
                    .iter()
                    .filter(|&(_, free)| free < 0)
                    .map(|(id, _)| id)
                    .collect();
                let wants = |&(pod, seat): &(PodId, NodeId)| {
                    seat == node && engine.pods[pod].size.kind().intersects(overdrawn)
                };
                overdrawn.intersects(asked) && seats.iter().any(wants)
            };
            if nodes.iter().any(overfull) {
                return false;
            }
            let start = engine.checkpoint();
            seats.iter().for_each(|&(pod, _)| engine.try_state(pod, State::Parked));
            let seated = engine.take_seats(seats);
            engine.roll_back(start);
            seated
        });
    }

    /// Dearest first. A pod of an application that goes whole cannot stay.
    fn spare_needless(
        &mut self,
        victims: &mut Vec<Victim>,
        round: &mut Round,
        mut enough: impl FnMut(&mut Self) -> bool,
    ) {
        victims.sort_by_key(|victim| (victim.whole, victim.cost));
        for at in (0..victims.len()).rev() {
            let victim = &victims[at];
            if victims[at + 1..].iter().any(|other| other.whole && other.app == victim.app) {
                continue;
            }
            self.restore_in_trial(victim, round);
            if enough(self) {
                victims.remove(at);
            } else {
                self.evict_in_trial(victim, round);
            }
        }
    }
}
