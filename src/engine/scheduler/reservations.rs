//! Room that is kept for pods that cannot be bound yet: their victims have still to leave, or a binding failed.
//!
//! A reserved pod occupies its node beside the pods that are leaving, so nobody else sees that room as free.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::Engine;
use super::caps::Counting;
use super::gangs::{Gang, Reach};
use super::settle::Timer;
use super::state::*;
use super::tree::Policy;
use crate::*;

/// How long after its `deletionTimestamp` a pod is still expected to go.
pub const EXIT_SLACK: Duration = Duration::from_secs(5);

/// How much longer a reservation that has no other way to its room waits for it.
const PATIENCE: Duration = Duration::from_secs(600);

/// Its pods are bound together.
#[derive(Clone, Debug)]
pub struct Reservation {
    pub app: AppId,
    pub seats: Vec<(PodId, NodeId)>,
    /// Set after a failed binding.
    pub retry_at: Option<Time>,
    /// It was made to get around an overdue victim. Doing so again could evict for ever.
    pub is_detour: bool,
}

impl Engine {
    /// Records a reservation for pods that are already in that state.
    pub(super) fn reserve(
        &mut self,
        app: AppId,
        seats: Vec<(PodId, NodeId)>,
        retry_at: Option<Time>,
    ) -> ReservationId {
        let id = self.reservations.insert(Reservation {
            app,
            seats: seats.clone(),
            retry_at,
            is_detour: false,
        });
        for (pod, node) in seats {
            self.pods[pod].reservation = Some(id);
            if retry_at.is_none() {
                self.nominate(pod, Some(node));
            }
        }
        self.timers.extend(retry_at.map(|time| (time, Timer::Reservations)));
        self.touch_app(app);
        self.pace.note_change();
        id
    }

    pub(super) fn nominate(&mut self, id: PodId, node: Option<NodeId>) {
        let (pod, node) = (&mut self.pods[id], node.map(|node| self.fleet.node_name(node).clone()));
        if self.leading
            && !pod.phantom
            && pod.facts.node.is_none()
            && pod.facts.expected_node != node
        {
            pod.facts.expected_node.clone_from(&node);
            self.decisions.push(Decision::Nominate { pod: pod.reference(), node });
        }
    }

    /// Sends its pods back to wait.
    pub(super) fn release(&mut self, id: ReservationId) {
        self.release_but(id, &[]);
    }

    /// Leaves as they are the pods that have found other seats.
    pub(super) fn release_but(&mut self, id: ReservationId, reseated: &[(PodId, NodeId)]) {
        let Reservation { app, seats, .. } = self.reservations.remove(id);
        for (pod, _) in
            seats.into_iter().filter(|&(pod, _)| reseated.iter().all(|seat| seat.0 != pod))
        {
            self.pods[pod].reservation = None;
            self.nominate(pod, None);
            if self.pods[pod].phantom {
                self.set_state(pod, State::Parked);
                self.spare_phantoms.push(pod);
            } else {
                self.set_state(pod, State::Waiting);
                self.dirty.released.push(pod);
            }
        }
        self.dirty.relieved = true;
        self.touch_app(app);
        self.pace.note_change();
    }

    pub(super) fn release_reservations_of(&mut self, app: AppId) {
        for id in self.reservations.ids() {
            if self.reservations[id].app == app {
                self.release(id);
            }
        }
    }

    /// Tries the reservations one after another, as if none had been made. Returns those that hold, which are
    /// in place afterwards, and those that do not, which are parked.
    fn retry_reservations(
        &mut self,
        mut ids: Vec<ReservationId>,
    ) -> (Vec<ReservationId>, Vec<ReservationId>) {
        // Those whose binding failed had their room already.
        ids.sort_by_key(|&id| self.reservations[id].retry_at.is_none());
        let all_seats: Vec<_> = ids.iter().map(|&id| self.reservations[id].seats.clone()).collect();
        all_seats.iter().flatten().for_each(|&(pod, _)| self.set_state(pod, State::Parked));
        let (mut good, mut bad) = (Vec::new(), Vec::new());
        for (id, seats) in ids.into_iter().zip(all_seats) {
            let start = self.checkpoint();
            if self.take_seats(&seats) {
                self.commit(start);
                good.push(id);
            } else {
                self.roll_back(start);
                bad.push(id);
            }
        }
        (good, bad)
    }

    /// Reserves these very seats, as a trial, until one is not to be had.
    pub(super) fn take_seats(&mut self, seats: &[(PodId, NodeId)]) -> bool {
        seats.iter().all(|&(id, node)| {
            let pod = &self.pods[id];
            let capped = |app| {
                self.cap_in_way(
                    self.party_of(app),
                    Some(self.pools.of(node)),
                    &pod.size,
                    Counting::Everyone,
                )
            };
            let free = pod.post.app.and_then(capped).is_none() && self.fleet.fits(id, node);
            free.then(|| self.try_state(id, State::Reserved(node))).is_some()
        })
    }

    /// Binds the reserved pods whose room has come free.
    pub(super) fn bind_reservations(&mut self) {
        if self.reservations.len() == 0 {
            return;
        }
        // A gang's member that died since may have left the reserved ones too few.
        for id in self.reservations.ids() {
            let Reservation { app, retry_at, .. } = self.reservations[id];
            let starts =
                retry_at.is_none() || self.apps[app].tally.running <= self.apps[app].drivers;
            if starts && self.reserves_members(id) && !self.completes_gang(app) {
                self.release(id);
            }
        }
        let mut due = self.reservations.ids();
        // The rest of a gang whose binding failed goes before the same application's other pods.
        let pausing = self
            .reservations
            .iter()
            .filter(|(_, reservation)| reservation.retry_at > Some(self.now));
        let pausing: BTreeSet<AppId> = pausing.map(|(_, reservation)| reservation.app).collect();
        due.retain(|&id| !pausing.contains(&self.reservations[id].app));
        let (mut ready, rest) = self.retry_reservations(due);
        // Pods that were reserved one by one may since have become all that is left of their gang.
        let delayed = rest
            .iter()
            .filter(|&&id| self.reserves_members(id))
            .map(|&id| self.reservations[id].app);
        let delayed: BTreeSet<AppId> =
            delayed.filter(|&app| self.apps[app].tally.running <= self.apps[app].drivers).collect();
        ready.retain(|&id| {
            let Reservation { app, retry_at, .. } = self.reservations[id];
            retry_at.is_some() || !delayed.contains(&app)
        });
        for id in ready {
            let Reservation { app, seats, .. } = self.reservations.remove(id);
            let members: Vec<PodId> = seats.into_iter().map(|(pod, _)| pod).collect();
            members.iter().for_each(|&pod| self.pods[pod].reservation = None);
            self.launch(app, &members);
        }
        for id in rest {
            for (pod, node) in self.reservations[id].seats.clone() {
                self.set_state(pod, State::Reserved(node));
            }
        }
    }

    pub(super) fn reserves_members(&self, id: ReservationId) -> bool {
        self.reservations[id].seats.iter().any(|&(pod, _)| self.pods[pod].post.part.is_some())
    }

    /// Gives up the reservations that would not hold even with the leaving pods gone, as they are in this trial.
    /// Returns those that lack only the room of overdue pods: to give them up would waste their other victims.
    pub(super) fn drop_hopeless_reservations(&mut self) -> Vec<ReservationId> {
        let stuck = self.retry_reservations(self.reservations.ids()).1;
        if stuck.is_empty() {
            return stuck;
        }
        let overdue = self.lift_leaving(PATIENCE);
        let (delayed, hopeless) = self.retry_reservations(stuck);
        hopeless.into_iter().for_each(|id| self.release(id));
        self.put_back(overdue);
        delayed
    }

    /// Takes the pods that are on their way out off their nodes, so that their room counts before anyone else's.
    /// One that is overdue by `slack`, or may take longer than its queue lets a victim, is planned around.
    pub(super) fn lift_leaving(&mut self, slack: Duration) -> Vec<(PodId, State)> {
        let mut lifted = Vec::new();
        for id in self.leaving.clone() {
            let pod = &self.pods[id];
            let Some(due) = pod.due() else { continue };
            let policy = pod.post.app.map_or(Policy::DEFAULT, |app| self.policy_of(app));
            let too_far = due.since(self.now).saturating_sub(policy.max_grace_period + EXIT_SLACK);
            if !too_far.is_zero() {
                self.pace.review_at(self.now + too_far);
            } else if self.now < due + slack {
                self.pace.review_at(due + slack);
                lifted.push((id, pod.state));
                self.set_state(id, State::Parked);
            }
        }
        lifted
    }

    pub(super) fn put_back(&mut self, lifted: Vec<(PodId, State)>) {
        lifted.into_iter().for_each(|(pod, state)| self.set_state(pod, state));
    }

    /// An engine that does not lead yet forgets the reservations that it has copied, to copy them as they are now.
    pub(super) fn reread_nominations(&mut self) {
        if !self.leading {
            self.reservations.ids().into_iter().for_each(|id| self.release(id));
            let nominated = self
                .pods
                .iter()
                .filter(|(_, pod)| pod.claims.is_some() && pod.facts.expected_node.is_some());
            self.dirty.nominated = nominated.map(|(id, _)| id).collect();
        }
    }

    /// Takes over the reservations that an earlier leader wrote on pods.
    pub(super) fn restore_nominations(&mut self) {
        let mut by_app: BTreeMap<AppId, Vec<PodId>> = BTreeMap::new();
        for id in std::mem::take(&mut self.dirty.nominated) {
            let nominated = self
                .pods
                .get(id)
                .filter(|pod| pod.state == State::Waiting && pod.facts.expected_node.is_some());
            if let Some(app) = nominated.and_then(|pod| pod.post.app) {
                by_app.entry(app).or_default().push(id);
            }
        }
        if by_app.is_empty() {
            return;
        }
        let lifted = self.lift_leaving(PATIENCE);
        // Drivers go last, as their absent workers may take any room that is left.
        let mut by_app: Vec<_> = by_app.into_iter().collect();
        by_app.sort_by_key(|(_, pods)| {
            pods.iter().any(|&pod| self.pods[pod].post.role == Role::Driver)
        });
        for (app, mut pods) in by_app {
            pods.sort_unstable();
            pods.dedup();
            let (together, absent) = match self.gang(app, Reach::Any) {
                Gang::None => (1, Vec::new()),
                Gang::Ready { unit, .. } if unit.size.fits_in(&self.pools.total) => {
                    (pods.len(), unit.absent)
                }
                _ => (pods.len(), Vec::new()),
            };
            for members in pods.chunks(together) {
                let mut seat = |&pod: &PodId| {
                    Some((pod, self.fleet.node_id(self.pods[pod].facts.expected_node.as_ref()?)))
                };
                let mut reservation = Reservation {
                    app,
                    seats: members.iter().filter_map(&mut seat).collect(),
                    retry_at: None,
                    is_detour: false,
                };
                reservation
                    .seats
                    .iter()
                    .for_each(|&(_, node)| self.pools.note_pod_moved(node, false));
                let start = self.checkpoint();
                if self.apps[app].is_admitted()
                    && self.take_seats(&reservation.seats)
                    && self.seat_absent(&mut reservation, &absent)
                    && self.completes_gang(app)
                {
                    self.commit(start);
                    self.reserve(app, reservation.seats, None);
                } else {
                    self.roll_back(start);
                    members.iter().for_each(|&pod| self.nominate(pod, None));
                }
            }
        }
        self.put_back(lifted);
        self.sweep_phantoms();
        self.dirty.relieved = true;
    }

    /// Finds room again, as a trial, for the workers that a nominated driver has yet to create.
    fn seat_absent(&mut self, reservation: &mut Reservation, absent: &[(usize, u32)]) -> bool {
        let driver =
            reservation.seats.iter().find(|&&(pod, _)| self.pods[pod].post.role == Role::Driver);
        let phantoms = driver.map_or_default(|&(driver, _)| self.conjure(driver, absent));
        phantoms.into_iter().all(|phantom| {
            let seated = self.seat(phantom, None, &[]);
            reservation.seats.extend(self.pods[phantom].state.node().map(|node| (phantom, node)));
            seated
        })
    }

    pub(super) fn policy_of(&self, app: AppId) -> Policy {
        self.tree.queues[self.users[self.apps[app].user].queue].policy
    }
}
