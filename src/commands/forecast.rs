//! Runs the engine on from a snapshot, as if no pod were submitted and none finished.

use std::collections::BTreeSet;
use std::time::Duration;

use fairq_engine::world::{Life, World};
use fairq_engine::{Decision, Eviction, Name, Pod, QueueSpec};

/// Time for several rounds of preemption, grace periods and holds at their default lengths.
const SHORTEST_HORIZON: Duration = Duration::from_secs(3_600);
const LONGEST_HORIZON: Duration = Duration::from_secs(7 * 86_400);

pub struct Victim {
    pub after: Duration,
    pub eviction: Eviction,
    pub pod: Pod,
}

/// How far to look ahead, so that every timeout of these queues passes a few times.
pub fn horizon<'a>(specs: impl IntoIterator<Item = &'a QueueSpec>) -> Duration {
    let timeouts = specs.into_iter().flat_map(|spec| {
        let set = spec.preemption;
        [set.guarantee_after, set.fair_share_after, set.min_runtime, set.max_grace_period]
    });
    let longest = timeouts.flatten().max().unwrap_or_default();
    longest.saturating_mul(4).clamp(SHORTEST_HORIZON, LONGEST_HORIZON)
}

/// Runs until nothing is left to happen, `is_over` or `horizon`. Victims of a dry run are given too.
pub fn run(world: &mut World, horizon: Duration, is_over: impl Fn(&World) -> bool) -> Vec<Victim> {
    world.knobs.tick = Duration::from_millis(250);
    let (start, mut victims) = (world.now(), Vec::new());
    while let Some(time) = world.next_time().filter(|&time| time <= start + horizon) {
        let mut evicted = Vec::new();
        world.step_at(time, |world, step| {
            for decision in &step.decisions {
                let (list, eviction) = match decision {
                    Decision::Evict(eviction) => (&mut evicted, eviction),
                    Decision::WouldEvict(eviction) => (&mut victims, eviction),
                    _ => continue,
                };
                list.extend(world.pod(&eviction.pod.uid).map(|pod| Victim {
                    after: time.since(start),
                    eviction: eviction.clone(),
                    pod: pod.clone(),
                }));
            }
        });
        // A budget may have refused some.
        let is_leaving = |uid| world.pod(uid).is_none_or(|pod| pod.deleted.is_some());
        let gone = evicted.iter().map(|victim| victim.eviction.pod.uid.as_str());
        let gone: BTreeSet<Name> = gone.filter(|uid| is_leaving(*uid)).map(Name::from).collect();
        victims.extend(evicted.into_iter().filter(|v| gone.contains(&v.eviction.pod.uid)));
        delete_dependents(world, &gone);
        if is_over(world) {
            break;
        }
    }
    victims
}

/// The pods that an evicted pod owns, as a Spark driver owns its executors, go with it for good.
fn delete_dependents(world: &mut World, owners: &BTreeSet<Name>) {
    if owners.is_empty() {
        return;
    }
    let is_owned = |pod: &Pod| pod.owner.as_ref().is_some_and(|owner| owners.contains(&owner.uid));
    let owned = world.pods().filter(|(_, pod)| is_owned(pod));
    let mut owned: Vec<_> = owned.map(|(uid, pod)| (uid.clone(), pod.clone())).collect();
    owned.sort_by(|a, b| a.0.cmp(&b.0));
    for (uid, pod) in owned {
        world.adopt(uid.clone(), pod, Life::default());
        world.delete(&uid);
    }
}
