//! An engine that is told the stored objects must report what the one that saw their history does.
//!
//! A few things are in no object, and what follows from them is compared only while they cannot matter.

use fairq_engine::world::World;
use fairq_engine::*;

use crate::ledger::{Entry, Ledger, State};
use crate::properties::{Verdict, require};
use crate::scenario::*;

pub fn compare(scenario: &Scenario, world: &World) -> Verdict {
    let (mut old, mut new) = (world.clone(), world.clone());
    new.restart();
    let (old, new) = (old.observe(), new.observe());
    if held_room_is_unknown(scenario, world, old, new) {
        return Ok(());
    }
    // Until it has a running pod, whether an application is admitted depends on what came before.
    let same_demand = phases(old) == phases(new)
        && !age_is_unknown(scenario, world)
        && !arrival_is_unknown(scenario, world);
    let (old, new) = (accounts(old, same_demand), accounts(new, same_demand));
    let differing = old.iter().zip(&new).find(|(old, new)| old != new);
    require!(old == new, "a fresh engine has the same accounts", "old and new are {differing:?}");
    Ok(())
}

/// Nothing says where room for absent workers was held, nor how long it has been sought. A fresh engine seeks
/// it anew, and may find it elsewhere or not at all.
fn held_room_is_unknown(scenario: &Scenario, world: &World, old: &Engine, new: &Engine) -> bool {
    let seeks_room =
        |it: &Entry| it.is_driver && it.state == State::Waiting && it.job.gang.is_some();
    let held = |engine: &Engine| -> Vec<u32> {
        engine.application_reports(true).iter().map(|application| application.counts.held).collect()
    };
    let (old, new) = (held(old), held(new));
    let has_pools = scenario.nodes.iter().any(|node| node.pool > 0);
    old != new
        || has_pools && old.iter().any(|&held| held > 0)
        || Ledger::new(scenario, world).pods.iter().any(seeks_room)
}

/// An application's age goes with its first pods. It decides who is served under `minPercent` and under a cap.
fn age_is_unknown(scenario: &Scenario, world: &World) -> bool {
    let goes_by_age = |team: &Team| team.min_percent.is_some() || has_cap(team);
    let has_lost_its_age = |job: &Job| {
        let own =
            world.pods().map(|(_, pod)| pod).filter(|pod| scenario.job_of(pod).name == job.name);
        own.filter(|pod| pod.phase != Phase::Succeeded).map(|pod| pod.created).min()
            > Some(at(job.arrives))
    };
    scenario
        .jobs
        .iter()
        .any(|job| scenario.path(&job.queue).any(goes_by_age) && has_lost_its_age(job))
}

/// Pods of one age go by arrival, and after a restart by name. Under a cap, that decides which are demand.
fn arrival_is_unknown(scenario: &Scenario, world: &World) -> bool {
    let arrival = |pod: &Pod| pod.key.name.rsplit('-').next().unwrap().parse::<u64>().unwrap();
    let waiting = || world.pods().map(|(_, pod)| pod).filter(|pod| pod.node.is_none());
    let change_places = |a: &Pod, b: &Pod| {
        a.created == b.created
            && a.requests != b.requests
            && (a.key < b.key && arrival(a) > arrival(b))
            && scenario.job_of(a).name == scenario.job_of(b).name
    };
    waiting()
        .filter(|pod| scenario.path(&scenario.job_of(pod).queue).any(has_cap))
        .any(|a| waiting().any(|b| change_places(a, b)))
}

fn has_cap(team: &Team) -> bool {
    [&team.max, &team.special_max, &team.user_max].iter().any(|cap| !cap.is_empty())
}

fn phases(engine: &Engine) -> Vec<(Key, ApplicationPhase)> {
    engine.application_reports(false).into_iter().map(|it| (it.key, it.phase)).collect()
}

fn accounts(engine: &Engine, with_demand: bool) -> Vec<(String, ResourceList)> {
    let mut accounts = Vec::new();
    for report in engine.queue_reports() {
        for (pool, amounts) in report.pools.into_iter().chain([("all".into(), report.total)]) {
            let Amounts { guaranteed, max, capacity, demand, fair_share, allocated } = amounts;
            let mut lists = vec![
                ("allocated", allocated),
                ("guaranteed", guaranteed),
                ("max", max),
                ("capacity", capacity),
            ];
            if with_demand {
                lists.extend([("demand", demand), ("fairShare", fair_share)]);
            }
            accounts.extend(
                lists
                    .into_iter()
                    .map(|(field, list)| (format!("{field} of {} in {pool}", report.name), list)),
            );
        }
    }
    accounts
}

#[test]
fn a_fresh_engine_holds_room_for_absent_workers_where_there_is_no_doubt() {
    let mut world = World::new(Config::default(), at(0));
    world.apply(Machine { name: "n".into(), size: [8, 8, 0, 110], ..Machine::default() }.event());
    let size = [2, 1, 0, 1];
    let (name, queue, user) = ("j".into(), DEFAULT_QUEUE.into(), "al".into());
    let job = Job {
        name,
        queue,
        user,
        driver: Some(size),
        workers: 3,
        gang: Some(3),
        size,
        ..Job::default()
    };
    job.objects().for_each(|event| world.apply(event));
    world.submit(job.works());
    world.run_for(seconds(1));
    let before = accounts(world.observe(), true);
    world.restart();
    assert_eq!(world.observe().application_reports(true)[0].counts.held, 3);
    assert_eq!(accounts(world.observe(), true), before);
}
