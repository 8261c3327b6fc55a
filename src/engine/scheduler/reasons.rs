//! Why each pod waits. Autoscalers buy nodes for `Unschedulable`, so only pods that every limit allows get it.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Engine;
use super::caps::{Allowance, Bound, Counting, Field, Limit};
use super::gangs::{Gang, Reach, Unit};
use super::state::*;
use crate::prefetch::BATCH;
use crate::*;

/// One walk through everything that waits.
struct Inquiry {
    all_placed: bool,
    allowance: Allowance,
    messages: FxHashMap<Bound, Arc<str>>,
    /// For each party, the first unit that its cap stops, and whether a smaller one waits behind it.
    stopped: FxHashMap<PartyId, (Limit, GroupId, bool)>,
    /// The parties whose first unit has been let past a cap that would grow with the cluster.
    let_past: Vec<PartyId>,
}

impl Engine {
    pub(super) fn find_reasons(&mut self, all_placed: bool) {
        for (_, queue) in self.tree.queues.iter_mut() {
            queue.pending_pods.clear();
            queue.oldest_pending = None;
        }
        let mut inquiry = Inquiry {
            all_placed,
            allowance: Allowance::new(Counting::Everyone),
            messages: FxHashMap::default(),
            stopped: FxHashMap::default(),
            let_past: Vec::new(),
        };
        let mut users: Vec<UserId> =
            self.groups.iter().map(|(_, group)| self.apps[group.key.app].user).collect();
        users.sort_unstable();
        users.dedup();
        for users in users.chunks(BATCH / 2) {
            self.foresee_users(users);
            let apps = users.iter().flat_map(|&user| self.apps_by_precedence(user));
            let apps: Vec<_> = apps.filter(|&app| !self.apps[app].groups.is_empty()).collect();
            for apps in apps.chunks(BATCH) {
                self.foresee_verdicts(apps, !all_placed);
                apps.iter().for_each(|&app| self.judge_app(app, &mut inquiry));
            }
        }
        self.sweep_phantoms();
        let overtaken = inquiry.stopped.into_iter().filter(|(_, (.., overtaken))| *overtaken);
        self.dirty.overtaken_under_cap =
            overtaken.map(|(party, (_, group, _))| (party, group)).collect();
        self.count_pending();
    }

    fn judge_app(&mut self, id: AppId, inquiry: &mut Inquiry) {
        let mut groups = self.apps[id].groups.clone();
        if let Some(why) = self.why_not_admitted(id, inquiry) {
            return groups
                .into_iter()
                .for_each(|group| self.set_verdict(group, Some(why.clone()), None));
        }
        let gang = self.gang(id, Reach::Any);
        let (of_gang, stop) = match &gang {
            Gang::None => (None, None),
            Gang::Ready { unit, .. } => match self.allow(unit, 1, inquiry).1 {
                Some(why) => (None, Some(why)),
                None => (self.why_no_room(unit, inquiry), None),
            },
            Gang::Incomplete { lacking, .. } => (None, Some(incomplete(lacking))),
            Gang::Reserved | Gang::Unrunnable(_) => (Some(room_on_its_way()), None),
        };
        groups.sort_by_key(|&group| {
            (self.groups[group].order.precedence, self.groups[group].order.oldest)
        });
        for group in groups {
            let in_gang = gang.includes(&self.groups[group]);
            if in_gang && stop.is_some() {
                self.set_verdict(group, stop.clone(), None);
                continue;
            }
            let members = match &gang {
                Gang::Ready { unit, .. } => unit
                    .groups
                    .iter()
                    .find(|&&(member, _)| member == group)
                    .map_or(0, |&(_, count)| count),
                _ => 0,
            };
            let unit = self.single(group);
            let (allowed, capped) = self.allow(&unit, self.groups[group].len() - members, inquiry);
            let first = if in_gang {
                of_gang.clone()
            } else {
                (allowed > 0).then(|| self.why_no_room(&unit, inquiry)).flatten()
            };
            self.set_verdict(group, first, capped.map(|why| (members + allowed, why)));
        }
    }

    fn set_verdict(&mut self, id: GroupId, first: Option<Why>, capped: Option<(u32, Why)>) {
        let (old, new) = (&mut self.groups[id].verdict, Verdict { first, capped, told: false });
        *old = Verdict { told: old.told && old.text() == new.text(), ..new };
    }

    fn why_not_admitted(&self, id: AppId, inquiry: &mut Inquiry) -> Option<Why> {
        let app = &self.apps[id];
        let queue = &self.tree.queues[self.users[app.user].queue].name;
        match &app.standing {
            Standing::Admitted | Standing::Hopeful | Standing::Pending => None,
            Standing::Closed => Some(Why::new(
                Reason::QueueClosed,
                format!("queue \"{queue}\" is closed to new applications"),
            )),
            Standing::NotLeaf => Some(Why::new(
                Reason::QueueNotLeaf,
                format!("queue \"{queue}\" has children, and only a leaf takes new applications"),
            )),
            Standing::Limited(limit) => Some(self.describe(**limit, inquiry)),
        }
    }

    /// How many of `count` such units the caps allow, and why not the rest.
    fn allow(&self, unit: &Unit, count: u32, inquiry: &mut Inquiry) -> (u32, Option<Why>) {
        let user = self.party_of(unit.app);
        if count == 0 || !self.tree.queues[self.accounts[user].queue].capped {
            return (count, None);
        }
        let (mut allowed, stop) =
            inquiry.allowance.take(self, user, self.only_pool(unit), &unit.size, count);
        let Some(limit) = stop else { return (allowed, None) };
        if limit.used == 0
            && !inquiry.let_past.contains(&limit.party)
            && self.cap_awaits_nodes(limit, unit)
        {
            inquiry.let_past.push(limit.party);
            allowed += 1;
        } else if limit.wanted <= limit.limit {
            let (first, _, overtaken) =
                inquiry.stopped.entry(limit.party).or_insert((limit, unit.front, false));
            *overtaken |= limit.bound == first.bound && limit.wanted < first.wanted;
        }
        (allowed, (allowed < count).then(|| self.describe(limit, inquiry)))
    }

    /// A percentage of nothing allows nothing, so a queue's first unit must ask for nodes until it fits.
    fn cap_awaits_nodes(&self, limit: Limit, unit: &Unit) -> bool {
        let scaled_to_zero = limit.bound.resource.is_some_and(|resource| match limit.bound.field {
            Field::PoolMax(pool) => self.pools.size(pool).get(resource) == 0,
            _ => self.pools.total.get(resource) == 0,
        });
        let told = self.groups[unit.front].first.and_then(|pod| self.pods[pod].told.as_ref());
        let is_asking = told.is_some_and(|(reason, _)| *reason == Reason::Unschedulable);
        // No fixed cap may be in the way as well.
        let fixed = |cap: super::caps::Cap| {
            unit.size.get(cap.resource) > cap.limit && !self.grows_with_cluster(self.bound_of(cap))
        };
        self.grows_with_cluster(limit.bound)
            && (scaled_to_zero || is_asking)
            && !self.caps(self.party_of(unit.app), None).any(fixed)
    }

    fn why_no_room(&mut self, unit: &Unit, inquiry: &Inquiry) -> Option<Why> {
        let admitted = self.apps[unit.app].is_admitted();
        if !inquiry.all_placed && admitted && self.has_room(unit) {
            return None;
        }
        if !unit.is_gang {
            return Some(Why::new(
                Reason::Unschedulable,
                self.fleet.explain(self.groups[unit.front].first?, &self.resource_names),
            ));
        }
        let stranded = unit
            .groups
            .iter()
            .map(|&(group, _)| &self.groups[group])
            .find(|group| group.pools.is_empty());
        let message = match stranded.and_then(|group| group.first) {
            Some(pod) => format!(
                "a member of its gang fits no node: {}",
                self.fleet.explain(pod, &self.resource_names)
            ),
            None if unit.absent.is_empty() => "there is no room for its whole gang".into(),
            None => "there is no room for its whole gang, with the workers that are still to come"
                .into(),
        };
        Some(Why::new(Reason::Unschedulable, message))
    }

    fn describe(&self, limit: Limit, inquiry: &mut Inquiry) -> Why {
        let Bound { field, queue, resource } = limit.bound;
        let too_large = limit.wanted > limit.limit
            && !matches!(field, Field::Drivers | Field::UserDrivers)
            && resource.is_some();
        let write = || {
            let (queue, setting) = (&self.tree.queues[queue].name, self.field_name(field));
            let resource = resource.map_or("", |resource| self.resource_names.name(resource));
            let message = match field {
                _ if too_large => format!(
                    "the pod or its gang asks for more {resource} than the {setting} of queue \"{queue}\" allows"
                ),
                Field::Max | Field::PoolMax(_) => {
                    format!("queue \"{queue}\" is at its {setting} for {resource}")
                }
                Field::UserMax => {
                    format!("the user is at the {setting} of queue \"{queue}\" for {resource}")
                }
                Field::Applications => format!("queue \"{queue}\" is at its {setting}"),
                Field::UserApplications => {
                    format!("the user is at the {setting} of queue \"{queue}\"")
                }
                Field::Drivers => {
                    format!("the drivers of queue \"{queue}\" are at its {setting} for {resource}")
                }
                Field::UserDrivers => format!(
                    "the user's drivers are at the {setting} of the users.max of queue \"{queue}\" for {resource}"
                ),
            };
            Arc::from(message)
        };
        let message = if too_large {
            write()
        } else {
            inquiry.messages.entry(limit.bound).or_insert_with(write).clone()
        };
        let reason = match field {
            Field::Max | Field::PoolMax(_) => Reason::QueueLimit,
            Field::UserMax => Reason::UserLimit,
            Field::Applications | Field::UserApplications => Reason::ApplicationLimit,
            Field::Drivers | Field::UserDrivers => Reason::DriverLimit,
        };
        Why { reason, message, limit: Some(Box::new(limit)) }
    }

    pub(super) fn field_name(&self, field: Field) -> Name {
        Name::new_static(match field {
            Field::PoolMax(pool) => {
                return smol_str::format_smolstr!("pools.{}.max", self.pools.name(pool));
            }
            Field::Max => "max",
            Field::UserMax => "users.max",
            Field::Applications => "maxApplications",
            Field::UserApplications => "users.maxApplications",
            Field::Drivers | Field::UserDrivers => "maxDriverPercent",
        })
    }

    fn count_pending(&mut self) {
        let mut counts: Vec<(QueueId, Option<Reason>, u32, Time)> = Vec::new();
        for (_, group) in self.groups.iter().filter(|(_, group)| !group.pods.is_empty()) {
            let (queue, created) =
                (self.users[self.apps[group.key.app].user].queue, group.order.oldest.created);
            counts.extend(
                group
                    .verdict
                    .counts(group.len())
                    .map(|(why, count)| (queue, why.map(|why| why.reason), count, created)),
            );
        }
        for (_, reservation) in self.reservations.iter() {
            let queue = self.users[self.apps[reservation.app].user].queue;
            let pods = reservation
                .seats
                .iter()
                .map(|&(pod, _)| &self.pods[pod])
                .filter(|pod| !pod.phantom);
            counts.extend(
                pods.map(|pod| (queue, Some(Reason::Unschedulable), 1, pod.seniority.created)),
            );
        }
        for (&pod, why) in &self.barred {
            let named =
                self.identity(pod).and_then(|identity| self.tree.find(identity.queue_name()));
            counts.push((
                named.unwrap_or(self.tree.root),
                Some(why.reason),
                1,
                self.pods[pod].seniority.created,
            ));
        }
        for (queue, reason, count, created) in counts {
            let queue = &mut self.tree.queues[queue];
            queue.oldest_pending =
                Some(queue.oldest_pending.map_or(created, |oldest| oldest.min(created)));
            if let Some(reason) = reason {
                *queue.pending_pods.entry(reason).or_default() += count;
            }
        }
    }

    pub(super) fn tell_reasons(&mut self) {
        let (pods, decisions) = (&mut self.pods, &mut self.decisions);
        let mut tell = |id: PodId, why: &Why| {
            let pod = &mut pods[id];
            if !pod.phantom
                && pod.told.as_ref().is_none_or(|(reason, message)| {
                    *reason != why.reason || *message != why.message
                })
            {
                (pod.told, pod.told_by_us) = (Some((why.reason, why.message.clone())), true);
                decisions.push(Decision::Wait {
                    pod: pod.reference(),
                    reason: why.reason,
                    message: why.message.clone(),
                });
            }
        };
        for (_, group) in self.groups.iter_mut().filter(|(_, group)| !group.verdict.told) {
            let told = group
                .pods
                .iter()
                .enumerate()
                .filter_map(|(at, &(_, pod))| Some((pod, group.verdict.of(at)?)));
            told.for_each(|(pod, why)| tell(pod, why));
            group.verdict.told = true;
        }
        self.barred.iter().for_each(|(&pod, why)| tell(pod, why));
        let coming = room_on_its_way();
        for (_, reservation) in
            self.reservations.iter().filter(|(_, reservation)| reservation.retry_at.is_none())
        {
            reservation.seats.iter().for_each(|&(pod, _)| tell(pod, &coming));
        }
    }
}

pub fn room_on_its_way() -> Why {
    Why::new(
        Reason::Unschedulable,
        "room is being freed for it or its gang, by pods that have yet to exit",
    )
}

fn incomplete(Part { name, min }: &Part) -> Why {
    let source = match name {
        PartName::Request(name) => format!("the minCount of request \"{name}\""),
        PartName::Annotated => format!("the annotation {}", labels::MIN_MEMBERS),
        PartName::PodGroup(name) => format!("the minMember of PodGroup \"{name}\""),
    };
    Why::new(Reason::GangIncomplete, format!("its gang lacks pods: {source} is {min}"))
}
