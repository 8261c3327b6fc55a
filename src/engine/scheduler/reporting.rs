//! Reports on queues, applications and pods, as of the last review.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Engine;
use super::reasons::room_on_its_way;
use super::state::*;
use super::tree::QueueRecord;
use crate::*;

/// What a queue's report sums over its subtree.
#[derive(Clone, Default)]
struct Subtree<'a> {
    demand: Resources,
    activity: Activity,
    admitted: u32,
    active_users: FxHashSet<&'a Name>,
    pending_pods: BTreeMap<Reason, u32>,
    oldest_pending: Option<Time>,
    /// Not allocated yet: its victims still have that room.
    reserved: BTreeMap<PoolId, Resources>,
}

impl<'a> Subtree<'a> {
    fn add(&mut self, other: &Subtree<'a>) {
        self.demand += &other.demand;
        self.activity = self.activity.max(other.activity);
        self.admitted += other.admitted;
        self.active_users.extend(&other.active_users);
        other
            .pending_pods
            .iter()
            .for_each(|(&reason, count)| *self.pending_pods.entry(reason).or_default() += count);
        self.oldest_pending = earlier(self.oldest_pending, other.oldest_pending);
    }
}

fn earlier(a: Option<Time>, b: Option<Time>) -> Option<Time> {
    a.into_iter().chain(b).min()
}

impl Engine {
    /// Every queue: those that are Ready parents first and depth first, with siblings by name; then the rest.
    pub fn queue_reports(&self) -> Vec<QueueReport> {
        let mut sums: Vec<Subtree> =
            self.tree.order.iter().map(|&id| self.own_sums(&self.tree.queues[id])).collect();
        for (index, &id) in self.tree.order.iter().enumerate().rev() {
            if let Some(parent) =
                self.tree.queues[id].parent.and_then(|parent| self.tree.queues[parent].index)
            {
                let (above, rest) = sums.split_at_mut(index);
                above[parent].add(&rest[0]);
            }
        }
        for (_, reservation) in self.reservations.iter() {
            for queue in self.tree.lineage(self.users[self.apps[reservation.app].user].queue) {
                let Some(sums) = queue.index.map(|index| &mut sums[index]) else { continue };
                for &(pod, node) in &reservation.seats {
                    *sums.reserved.entry(self.pools.of(node)).or_default() += &self.pods[pod].size;
                }
            }
        }
        let ready = self.tree.order.iter().zip(sums).map(|(&id, sums)| self.queue_report(id, sums));
        let unready = self.tree.by_name(|queue| queue.index.is_none());
        ready
            .chain(unready.map(|id| self.queue_report(id, self.own_sums(&self.tree.queues[id]))))
            .collect()
    }

    fn own_sums(&self, queue: &QueueRecord) -> Subtree<'_> {
        let mut sums = Subtree {
            pending_pods: queue.pending_pods.clone(),
            oldest_pending: queue.oldest_pending,
            ..Subtree::default()
        };
        for user in queue.users.values().map(|&user| &self.users[user]) {
            sums.demand += &user.demand;
            sums.activity = sums.activity.max(user.activity);
            sums.admitted += user
                .apps
                .iter()
                .filter(|&&(_, app)| self.phase(&self.apps[app]) != ApplicationPhase::Pending)
                .count() as u32;
            sums.active_users.extend((user.activity != Activity::Empty).then_some(&user.name));
        }
        sums
    }

    fn queue_report(&self, id: QueueId, sums: Subtree) -> QueueReport {
        let queue = &self.tree.queues[id];
        let account = &self.accounts[queue.party];
        let clocks = || account.pools.iter().map(|pool| pool.starved);
        let starved = Starvation {
            below_guarantee: clocks().map(|clock| clock.below_guarantee).fold(None, earlier),
            below_fair_share: clocks().map(|clock| clock.below_fair_share).fold(None, earlier),
        };
        let mut report = QueueReport {
            name: queue.name.clone(),
            parent: queue.parent_name(),
            fault: queue.fault.clone(),
            activity: sums.activity,
            admitted_applications: sums.admitted,
            active_users: sums.active_users.len() as u32,
            pending_pods: sums.pending_pods,
            oldest_pending: sums.oldest_pending,
            ..QueueReport::default()
        };
        let Some(entitlement) = self.entitlement(id) else { return report };
        let list = |amounts: &Resources| self.resource_names.list(amounts.iter());
        let allocated = |pool: Option<PoolId>| -> Resources {
            let mut sum: Resources =
                account.within(pool).flat_map(|it| [&it.held, &it.transient]).sum();
            account
                .within(pool)
                .filter_map(|it| sums.reserved.get(&it.pool))
                .for_each(|reserved| sum -= reserved);
            sum
        };
        for (pool, terms) in self
            .pools
            .ids()
            .zip(&entitlement.pools)
            .filter(|&(pool, _)| !self.pools.size(pool).is_empty())
        {
            let owed = account.pool(pool).map(|account| &account.owed);
            let max: Limits = terms.cap.iter().chain(entitlement.cap.iter()).collect();
            let amounts = Amounts {
                guaranteed: list(&terms.guarantee),
                max: self.resource_names.list(max.iter()),
                capacity: list(&terms.capacity),
                demand: owed.map_or_default(|owed| list(&owed.demand)),
                fair_share: owed.map_or_default(|owed| list(&owed.share)),
                allocated: list(&allocated(Some(pool))),
            };
            report.pools.insert(self.pools.name(pool).clone(), amounts);
        }
        report.total = Amounts {
            guaranteed: list(&entitlement.guarantee),
            max: self.resource_names.list(entitlement.cap.iter()),
            capacity: list(&entitlement.capacity),
            fair_share: list(&account.share().min(&sums.demand)),
            demand: list(&sums.demand),
            allocated: list(&allocated(None)),
        };
        let memory = self.pools.total.get(ResourceId::MEMORY).max(1);
        report.capacity_percent =
            fraction(entitlement.capacity.get(ResourceId::MEMORY) * 100, memory);
        report.dominant_share = dominant_share(&allocated(None), &self.pools.total);
        report.max_applications = entitlement.max_applications;
        report.guarantee_reduced.clone_from(&entitlement.guarantee_reduced);
        report.starved = starved;
        report.starved_reason = (starved != Starvation::default())
            .then(|| queue.starved_reason.unwrap_or(StarvedReason::Waiting));
        report
    }

    fn phase(&self, app: &App) -> ApplicationPhase {
        if app.tally.running + app.leaving > 0 {
            ApplicationPhase::Running
        } else if app.is_admitted()
            && (app.has_started() || app.groups.iter().any(|&group| self.groups[group].demand > 0))
        {
            ApplicationPhase::Admitted
        } else {
            ApplicationPhase::Pending
        }
    }

    /// Sorted by namespace and name. `only_objects` leaves out those that no Application object describes.
    pub fn application_reports(&self, only_objects: bool) -> Vec<ApplicationReport> {
        let listed = || {
            self.families
                .iter()
                .map(|(_, family)| family)
                .filter(|family| !only_objects || family.object.is_some())
        };
        let serials =
            listed().flat_map(|family| &family.apps).map(|&app| self.apps[app].seniority.serial);
        let mut shares: FxHashMap<u64, Resources> =
            serials.map(|serial| (serial, Resources::new())).collect();
        for (serial, share) in
            self.app_shares.iter().flat_map(|(serials, of)| serials.iter().zip(of))
        {
            shares.entry(*serial).and_modify(|sum| *sum += share);
        }
        let mut reports: Vec<_> =
            listed().map(|family| self.application_report(family, &shares)).collect();
        reports.sort_by(|a, b| a.key.cmp(&b.key));
        reports
    }

    fn application_report(
        &self,
        family: &Family,
        shares: &FxHashMap<u64, Resources>,
    ) -> ApplicationReport {
        let apps = || family.apps.iter().map(|&app| &self.apps[app]);
        let real = || family.pods.iter().copied().filter(|&pod| !self.pods[pod].phantom);
        let mut report = ApplicationReport {
            key: family.key.clone(),
            has_object: family.object.is_some(),
            priority: apps()
                .map(|app| app.priority)
                .max()
                .or(family.spec().and_then(|spec| spec.priority))
                .unwrap_or_default(),
            created: real().map(|pod| self.pods[pod].seniority.created).min(),
            requests: family
                .requests()
                .iter()
                .map(|request| (request.name.clone(), Counts::default()))
                .collect(),
            fair_share: self.resource_names.list(
                apps()
                    .filter_map(|app| shares.get(&app.seniority.serial))
                    .sum::<Resources>()
                    .iter(),
            ),
            ..ApplicationReport::default()
        };
        let (mut allocated, mut reasons) = (Resources::new(), Vec::new());
        for (id, pod) in family.pods.iter().map(|&id| (id, &self.pods[id])) {
            let count = |counts: &mut Counts| match pod.state {
                State::Bound(_) if pod.phantom => counts.held += 1,
                _ if pod.phantom => {}
                State::Bound(_) | State::Leaving(_) => counts.running += 1,
                State::Succeeded => counts.succeeded += 1,
                _ if pod.facts.finished.is_none() && pod.facts.deleted.is_none() => {
                    counts.waiting += 1
                }
                _ => {}
            };
            count(&mut report.counts);
            if let Some((_, counts)) =
                pod.post.request.and_then(|(index, _)| report.requests.get_mut(usize::from(index)))
            {
                count(counts);
            }
            if pod.state.node().is_some() && pod.reservation.is_none() {
                allocated += &pod.size;
            }
            let reserved = (pod.reservation.is_some() && !pod.phantom).then(room_on_its_way);
            reasons.extend(self.barred.get(&id).cloned().or(reserved).map(|why| (why, 1)));
        }
        for group in apps().flat_map(|app| &app.groups).map(|&group| &self.groups[group]) {
            reasons.extend(
                group
                    .verdict
                    .counts(group.len())
                    .filter_map(|(why, count)| Some((why?.clone(), count))),
            );
        }
        let mut totals: BTreeMap<Reason, u32> = BTreeMap::new();
        reasons.iter().for_each(|(why, count)| *totals.entry(why.reason).or_default() += count);
        report.waiting = reasons
            .into_iter()
            .rev()
            .max_by_key(|(why, _)| totals[&why.reason])
            .map(|(why, _)| (why.reason, why.message));
        if let Some(Err(cause)) = &family.object {
            report.waiting = Some((Reason::ApplicationNotFound, cause.as_str().into()));
        }
        report.allocated = self.resource_names.list(allocated.iter());

        let phases = || apps().map(|app| self.phase(app));
        let begun = [ApplicationPhase::Running, ApplicationPhase::Admitted]
            .into_iter()
            .find(|&phase| phases().any(|it| it == phase));
        report.phase = begun.unwrap_or(match real().next() {
            _ if report.counts.waiting > 0 => ApplicationPhase::Pending,
            Some(_) => ApplicationPhase::Finished,
            None => ApplicationPhase::Empty,
        });
        let leading = real()
            .max_by_key(|&pod| (self.pods[pod].state.node().is_some(), self.pods[pod].seniority));
        (report.queue, report.user) = leading
            .and_then(|pod| self.charged_to(pod))
            .unwrap_or_else(|| self.would_be_charged_to(family));
        report
    }

    /// The queue and user that a pod has, or asks for.
    fn charged_to(&self, id: PodId) -> Option<(Name, Name)> {
        match self.pods[id].post.app.map(|app| &self.users[self.apps[app].user]) {
            Some(user) => Some((self.tree.queues[user.queue].name.clone(), user.name.clone())),
            None => {
                self.identity(id).map(|identity| (identity.queue_name().into(), identity.user()))
            }
        }
    }

    fn would_be_charged_to(&self, family: &Family) -> (Name, Name) {
        let pod = PodRecord {
            key: family.key.clone(),
            claims: Some(Default::default()),
            ..PodRecord::default()
        };
        self.identity_of(&pod, family)
            .map(|identity| (identity.queue_name().into(), identity.user()))
            .unwrap_or_default()
    }

    /// `None` for a pod that is unknown or another scheduler's.
    pub fn pod_report(&self, uid: &str) -> Option<PodReport> {
        let id = self.find_pod(uid)?;
        let (pod, (queue, user)) = (&self.pods[id], self.charged_to(id)?);
        let node = |node: NodeId| self.fleet.node_name(node).clone();
        let in_line = pod
            .group
            .map(|group| &self.groups[group])
            .and_then(|group| group.verdict.of(group.pods.range(..(pod.seniority, id)).count()));
        let state = match (pod.state, self.barred.get(&id).or(in_line)) {
            _ if pod.facts.finished.is_some() => PodState::Finished,
            _ if pod.due().is_some() => PodState::Terminating,
            (State::Bound(on), _) => PodState::Bound(node(on)),
            (State::Reserved(on), _) => PodState::Reserved(node(on)),
            _ if pod.facts.gated => PodState::Gated,
            (_, Some(why)) => PodState::Waiting {
                reason: why.reason,
                message: why.message.clone(),
                limit: why.limit.as_ref().map(|limit| LimitHit {
                    queue: self.tree.queues[limit.bound.queue].name.clone(),
                    field: self.field_name(limit.bound.field),
                    resource: limit
                        .bound
                        .resource
                        .map(|resource| self.resource_names.name(resource).clone()),
                    limit: limit.limit,
                    used: limit.used,
                    wanted: limit.wanted,
                }),
            },
            (_, None) => PodState::Placeable,
        };
        Some(PodReport {
            requests: self.resource_names.list(pod.size.iter()),
            application: self.families[pod.family?.0].key.name.clone(),
            queue,
            user,
            role: pod.post.role,
            state,
        })
    }
}
