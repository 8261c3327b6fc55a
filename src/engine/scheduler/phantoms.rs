//! Phantoms: records that hold room for a gang's workers that do not exist yet.

use super::Engine;
use super::gangs::Need;
use super::holds::Imposed;
use super::identity::Claims;
use super::settle::Timer;
use super::state::*;
use crate::fleet::Footprint;
use crate::*;

impl Engine {
    /// Parked phantoms. They tolerate what their driver does, and the taints of the devices that they ask for.
    pub(super) fn conjure(&mut self, driver: PodId, absent: &[(usize, u32)]) -> Vec<PodId> {
        let mut phantoms = Vec::new();
        let (Some((family, _)), post) = (self.pods[driver].family, self.pods[driver].post.clone())
        else {
            return phantoms;
        };
        for &(index, count) in absent {
            let request = self.families[family].requests()[index].clone();
            let model = self.fleet.footprint(driver);
            let devices = request.resources.iter().filter(|(name, _)| name.contains('/'));
            let devices = devices
                .map(|(name, _)| Toleration { key: Some(name.clone()), ..Toleration::default() });
            let tolerations =
                model.constraints.tolerations.iter().cloned().chain(devices).collect();
            let footprint = Footprint {
                namespace: model.namespace.clone(),
                requests: self.request_size(&request),
                constraints: Constraints { tolerations, ..Constraints::default() },
                locality: request
                    .locality
                    .as_ref()
                    .map_or(&model.constraints.node_selector, |near| &near.match_labels)
                    .clone(),
                ..Footprint::default()
            };
            let post = Post {
                role: Role::Worker,
                request: Some((index as u8, request.priority)),
                part: Part::of(&request).map(Box::new),
                ..post.clone()
            };
            for _ in 0..count {
                let seniority = Seniority { created: self.now, serial: self.next_serial() };
                let (claims, size) = (Some(Claims::default()), footprint.requests.clone());
                let id = self.pods.insert(PodRecord {
                    seniority,
                    claims,
                    size,
                    phantom: true,
                    ..PodRecord::default()
                });
                self.fleet.set_pod(id, footprint.clone());
                self.set_family(id, Some(family));
                self.set_post(id, post.clone());
                phantoms.push(id);
            }
        }
        self.spare_phantoms.extend(&phantoms);
        phantoms
    }

    /// Removes the phantoms that found no place, or lost it.
    pub(super) fn sweep_phantoms(&mut self) {
        for id in std::mem::take(&mut self.spare_phantoms) {
            let unused =
                self.pods.get(id).is_some_and(|pod| pod.phantom && pod.state == State::Parked);
            if unused && !self.holds.values().any(|hold| hold.has_member(id)) {
                self.remove_phantom(id);
            }
        }
    }

    /// Unlike a pod's departure this is no news: a trial that failed must not call for another.
    fn remove_phantom(&mut self, id: PodId) {
        self.set_post(id, Post::default());
        self.set_family(id, None);
        self.fleet.remove_pod(id);
        self.pods.remove(id);
    }

    pub(super) fn drop_phantoms(&mut self, app: AppId) {
        self.drop_holds(|hold| hold.app == app);
        if self.holding_room.remove(&app) {
            for phantom in
                self.pods_of(app, |pod| pod.phantom && matches!(pod.state, State::Bound(_)))
            {
                self.remove_pod(phantom);
            }
        }
    }

    /// Lets held room lapse, and holds it again for a driver that was bound before this engine's time.
    pub(super) fn see_to_held_room(&mut self, id: AppId) {
        let app = &self.apps[id];
        let requests = || self.families[app.family].requests();
        let restoring = !app.room_seen_to && app.drivers > 0 && !requests().is_empty();
        if !restoring && !self.holding_room.contains(&id) {
            return;
        }
        // A driver whose binding is being retried keeps its workers' room.
        if app.drivers > 0 && app.tally.running == 0 {
            return;
        }
        let drivers = self.pods_of(id, |pod| {
            pod.post.role == Role::Driver && matches!(pod.state, State::Bound(_))
        });
        let family = &self.families[app.family];
        let lapse = |driver: PodId| (driver, self.pods[driver].started() + family.gang_timeout());
        let newest = drivers
            .into_iter()
            .map(lapse)
            .max_by_key(|&(_, time)| time)
            .filter(|&(_, time)| time > self.now);
        let needs = self.needs(app);
        match newest {
            Some((driver, lapses)) if restoring => {
                let request = |need: &Need| {
                    let named = |request: &Request| {
                        request.role == Role::Worker
                            && Part::of(request).as_ref() == Some(&need.part)
                    };
                    Some((
                        family.requests().iter().position(named)?,
                        (need.members - need.phantoms).max(0) as u32,
                    ))
                };
                let absent: Vec<_> = needs.iter().filter_map(request).collect();
                self.dirty.rooms.push((id, self.pods[driver].uid.clone(), absent));
                self.timers.insert((lapses, Timer::App(id)));
            }
            Some((_, lapses)) if needs.iter().any(|need| need.phantoms > 0) => {
                self.timers.insert((lapses, Timer::App(id)));
            }
            _ => self.drop_phantoms(id),
        }
        if self.apps.get(id).is_some() {
            self.apps[id].room_seen_to = true;
        }
    }

    /// Room that is held on a node that has left the cluster is sought again.
    pub(super) fn move_stranded_room(&mut self) {
        for app in self.holding_room.clone() {
            let stranded = |pod: &PodRecord| {
                pod.phantom && pod.state.node().is_some_and(|node| !self.pools.counts(node))
            };
            if !self.pods_of(app, stranded).is_empty() {
                self.apps[app].room_seen_to = false;
                self.touch_app(app);
                self.drop_phantoms(app);
            }
        }
    }

    /// Finds the room that `see_to_held_room` asked for, once the caps are known.
    pub(super) fn restore_held_room(&mut self) {
        if self.dirty.rooms.is_empty() {
            return;
        }
        // An earlier leader's nominations say where their room is, so this must go around them.
        let seats = self.dirty.nominated.iter().filter_map(|&id| {
            let pod = self.pods.get(id).filter(|pod| pod.state == State::Waiting)?;
            Some((id, self.fleet.node_id(pod.facts.expected_node.as_ref()?)))
        });
        let seats = seats.collect();
        self.impose(Imposed { seats, under_caps: Vec::new() });
        for (app, driver, absent) in std::mem::take(&mut self.dirty.rooms) {
            let Some(driver) =
                self.find_pod(&driver).filter(|&pod| self.pods[pod].post.app == Some(app))
            else {
                continue;
            };
            let requests = self.families[self.apps[app].family].requests();
            let mut size = Resources::new();
            absent.iter().for_each(|&(request, count)| {
                size.add_times(&self.request_size(&requests[request]), count.into())
            });
            if size.is_empty() || !self.cluster_has_free(&size) {
                continue;
            }
            let (start, phantoms) = (self.checkpoint(), self.conjure(driver, &absent));
            if phantoms.iter().all(|&phantom| self.seat(phantom, None, &[])) {
                self.commit(start);
                self.launch(app, &phantoms);
            } else {
                self.roll_back(start);
            }
        }
        self.lift_imposed();
        self.free_in_all = None;
        self.sweep_phantoms();
    }
}
