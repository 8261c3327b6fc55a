//! The kubelets' and the workload controllers' part: making, running, ending and replacing pods.

use std::time::Duration;

use smallvec::SmallVec;
use smol_str::format_smolstr;

use super::agenda::{Happening, Slot};
use super::{Exit, Life, Replacement, Stage, Work, World};
use crate::{Key, Name, Phase, Pod, labels};

/// The pods of one `World::submit`, with those that they start and those that replace them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct JobId(u64);

#[derive(Clone, Debug, Default)]
pub(super) struct Job {
    unended: usize,
    /// Kept until the job ends, as a Job keeps them, so that they count towards their gang.
    finished: Vec<Name>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Resident {
    pub pod: Pod,
    /// The budgets that allow one more disruption once this pod, or its replacement, runs.
    pub spent_budgets: Vec<Key>,
    life: Life,
    job: Option<JobId>,
    starter: Option<Name>,
    started_pods: Vec<Name>,
    /// What it must see out before it succeeds: its run time, its stages and the pods of those.
    parts_left: usize,
    plans: SmallVec<Slot, 1>,
    has_ended: bool,
}

pub(super) fn has_finished(pod: &Pod) -> bool {
    matches!(pod.phase, Phase::Succeeded | Phase::Failed)
}

impl World {
    /// Creates the pods now. Those that finish are removed when the last of them has ended.
    pub fn submit(&mut self, works: impl IntoIterator<Item = Work>) -> JobId {
        self.serial += 1;
        let job = JobId(self.serial);
        for Work { template, lives } in works {
            for life in lives {
                let pod = template.clone();
                self.create(Resident { pod, life, job: Some(job), ..Resident::default() });
            }
        }
        job
    }

    /// Takes in a pod as it is, with its own name and UID. If it is bound, its life begins now.
    pub fn adopt(&mut self, uid: Name, pod: Pod, life: Life) {
        self.pods.entry(uid.clone()).or_default().life = life;
        self.put(&uid, pod);
    }

    /// Deletes the pod as `kubectl delete` would: it exits, and is replaced, as its `Life` says.
    pub fn delete(&mut self, uid: &Name) {
        self.terminate(uid, None);
    }

    /// Stores the pod, and acts on how it differs from what was stored.
    pub(super) fn put(&mut self, uid: &Name, pod: Pod) {
        let resident = self.pods.entry(uid.clone()).or_default();
        let old = std::mem::replace(&mut resident.pod, pod);
        let pod = &resident.pod;
        let is_newly_bound = pod.node.is_some() && old.node.is_none();
        let is_newly_deleted = pod.deleted.is_some() && old.deleted.is_none();
        let is_newly_finished = has_finished(pod) && !has_finished(&old);
        self.echo(uid);
        if is_newly_deleted {
            self.begin_exit(uid);
        } else if is_newly_finished {
            self.end(uid);
        } else if is_newly_bound {
            self.begin_life(uid);
        }
    }

    /// Names the pod after its template, and stores it.
    fn create(&mut self, mut resident: Resident) {
        let uid = loop {
            self.serial += 1;
            let uid = format_smolstr!("{}-{}", resident.pod.key.name, self.serial);
            if !self.pods.contains_key(&uid) {
                break uid;
            }
        };
        if let Some(job) = resident.job {
            self.jobs.entry(job).or_default().unended += 1;
        }
        if let Some(starter) = resident.starter.as_ref().and_then(|uid| self.pods.get_mut(uid)) {
            starter.started_pods.push(uid.clone());
            starter.parts_left += 1;
        }
        let mut pod = std::mem::take(&mut resident.pod);
        pod.key.name = uid.clone();
        pod.created = self.now;
        self.pods.insert(uid.clone(), Box::new(resident));
        self.put(&uid, pod);
    }

    pub(super) fn begin_life(&mut self, uid: &Name) {
        let Some(resident) = self.pods.get_mut(uid) else { return };
        let life = &resident.life;
        resident.parts_left = 1 + life.stages.len();
        let stages =
            life.stages.iter().map(|s| (s.after, Happening::Stage(uid.clone(), s.clone())));
        let over = life.run_time.map(|run_time| (run_time, Happening::RunTimeOver(uid.clone())));
        for (after, happening) in stages.chain(over) {
            resident.plans.push(self.agenda.add(self.now + after, happening));
        }
    }

    pub(super) fn start_stage(&mut self, uid: &Name, stage: &Stage) {
        let job = self.pods.get(uid).and_then(|starter| starter.job);
        for life in &stage.work.lives {
            let (pod, life, starter) =
                (stage.work.template.clone(), life.clone(), Some(uid.clone()));
            self.create(Resident { pod, life, job, starter, ..Resident::default() });
        }
        self.part_done(uid);
    }

    pub(super) fn part_done(&mut self, uid: &Name) {
        let Some(resident) = self.pods.get_mut(uid) else { return };
        resident.parts_left = resident.parts_left.saturating_sub(1);
        if resident.parts_left == 0 && !resident.has_ended && resident.pod.deleted.is_none() {
            resident.pod.phase = Phase::Succeeded;
            self.echo(uid);
            self.end(uid);
        }
    }

    /// Sets the `deletionTimestamp`. A pod that does not run has no grace period.
    pub(super) fn terminate(&mut self, uid: &Name, grace_period: Option<Duration>) {
        let Some(mut pod) = self.pod(uid).filter(|pod| pod.deleted.is_none()).cloned() else {
            return;
        };
        let runs = pod.node.is_some() && !has_finished(&pod);
        let grace_period = grace_period.unwrap_or(pod.grace_period);
        pod.deleted = Some(if runs { self.now + grace_period } else { self.now });
        self.put(uid, pod);
    }

    fn begin_exit(&mut self, uid: &Name) {
        let Some(resident) = self.pods.get_mut(uid) else { return };
        let deleted = resident.pod.deleted.unwrap_or(self.now);
        let gone = match resident.life.exit {
            Exit::Within(exit_time) => deleted.min(self.now + exit_time),
            Exit::Overstays(longer) if resident.pod.node.is_some() => deleted + longer,
            Exit::Overstays(_) | Exit::AfterGrace => deleted,
        };
        self.agenda.cancel(resident.plans.drain(..));
        resident.plans.push(self.agenda.add(gone, Happening::Exit(uid.clone())));
        self.delete_started_pods(uid);
        self.replace(uid, Replacement::AtOnce);
    }

    fn delete_started_pods(&mut self, uid: &Name) {
        let Some(resident) = self.pods.get_mut(uid) else { return };
        for uid in std::mem::take(&mut resident.started_pods) {
            if let Some(started) = self.pods.get_mut(&uid) {
                started.life.replacement = Replacement::Never;
                self.delete(&uid);
            }
        }
    }

    pub(super) fn exit(&mut self, uid: &Name) {
        self.replace(uid, Replacement::WhenGone);
        self.remove(uid);
    }

    /// Makes the pod anew, if this is the moment that its life names.
    fn replace(&mut self, uid: &Name, moment: Replacement) {
        let old = self.pods.get(uid).filter(|old| old.life.replacement == moment && !old.has_ended);
        let Some(old) = old else { return };
        self.create(Resident {
            pod: template_of(&old.pod),
            spent_budgets: old.spent_budgets.clone(),
            life: old.life.clone(),
            job: old.job,
            starter: old.starter.clone(),
            ..Resident::default()
        });
    }

    pub(super) fn remove(&mut self, uid: &Name) {
        self.delete_started_pods(uid);
        self.end(uid);
        self.forget(uid);
    }

    fn forget(&mut self, uid: &Name) {
        if let Some(resident) = self.pods.remove(uid) {
            self.agenda.cancel(resident.plans);
            self.echo(uid);
        }
    }

    /// Takes note that the pod has finished or is about to be gone.
    fn end(&mut self, uid: &Name) {
        let Some(resident) = self.pods.get_mut(uid).filter(|r| !r.has_ended) else { return };
        resident.has_ended = true;
        if resident.pod.deleted.is_none() {
            self.agenda.cancel(resident.plans.drain(..));
        }
        self.coming_step.ended.push(resident.pod.clone());
        let (job, is_finished) = (resident.job, has_finished(&resident.pod));
        if let Some(starter) = resident.starter.clone() {
            self.part_done(&starter);
        }
        let Some((id, job)) = job.and_then(|id| Some((id, self.jobs.get_mut(&id)?))) else {
            return;
        };
        job.finished.extend(is_finished.then(|| uid.clone()));
        job.unended -= 1;
        if job.unended == 0 {
            std::mem::take(&mut job.finished).iter().for_each(|uid| self.forget(uid));
            self.jobs.remove(&id);
            self.coming_step.ended_jobs.push(id);
        }
    }
}

/// The pod as its controller made it, without the end of its name.
fn template_of(pod: &Pod) -> Pod {
    use labels::{BOUND_APPLICATION, BOUND_QUEUE, BOUND_ROLE, BOUND_USER};
    let stamp = [BOUND_QUEUE, BOUND_USER, BOUND_APPLICATION, BOUND_ROLE];
    let unstamped = pod.annotations.iter().filter(|(key, _)| !stamp.contains(&key.as_str()));
    let stem = pod.key.name.rsplit_once('-').map_or(pod.key.name.as_str(), |(stem, _)| stem);
    Pod {
        key: Key::new(pod.key.namespace.clone(), stem),
        annotations: unstamped.cloned().collect(),
        phase: Phase::Pending,
        node: None,
        nominated_node: None,
        started: None,
        deleted: None,
        told: None,
        ..pod.clone()
    }
}
