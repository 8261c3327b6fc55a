//! A stand-in autoscaler, which buys nodes for the pods that are told `Unschedulable` and for no others.

use fairq_engine::world::World;
use fairq_engine::*;

use crate::random::Dice;
use crate::scenario::*;
use crate::search::seeds;

const NODE: Size = [8, 32, 4, 110];

struct Scaled {
    nodes: usize,
    running: usize,
}

/// Starts from no nodes, and adds one each minute that ends with an unschedulable pod.
fn scale(queue: Team, jobs: &[Job]) -> Scaled {
    let mut world = World::new(Config::default(), at(0));
    world.apply(Team { name: "q".into(), ..queue }.event());
    for (number, job) in jobs.iter().enumerate() {
        let name = format!("j{number}").into();
        let job = Job { name, queue: "q".into(), user: "al".into(), ..job.clone() };
        job.objects().for_each(|event| world.apply(event));
        world.submit(job.works());
    }
    for minute in 0..40 {
        world.run_for(seconds(60));
        world.audit().unwrap();
        let is_unschedulable =
            |pod: &Pod| pod.told.as_ref().is_some_and(|(reason, _)| reason == "Unschedulable");
        if world.pods().any(|(_, pod)| is_unschedulable(pod)) {
            let name = format!("n{minute}").into();
            world.apply(Machine { name, size: NODE, ..Machine::default() }.event());
        }
    }
    let running = world.pods().filter(|(_, pod)| pod.node.is_some()).count();
    Scaled { nodes: world.nodes().count(), running }
}

fn workers(workers: usize, size: Size) -> Job {
    Job { workers, size, ..Job::default() }
}

#[test]
fn a_gang_starts_from_zero_nodes_on_just_the_nodes_that_it_needs() {
    for seed in seeds(60) {
        let dice = &mut Dice::new(seed);
        let (members, cpu) = (dice.pick(&[2, 3, 5, 8]), dice.pick(&[2, 4, 8]));
        let driver = dice.pick(&[None, Some([cpu, 1, 0, 1])]);
        let gang = Job { gang: Some(members), driver, ..workers(members, [cpu, 1, 0, 1]) };
        let scaled = scale(Team::default(), &[gang]);
        let pods = members + usize::from(driver.is_some());
        let nodes = (pods * cpu as usize).div_ceil(NODE[CPU] as usize);
        assert_eq!((scaled.running, scaled.nodes), (pods, nodes), "seed {seed}");
    }
}

#[test]
fn a_gang_starts_from_zero_nodes_under_a_percentage_cap() {
    for (resource, percent, members, nodes) in
        [(CPU, 100, 4, 2), (GPU, 100, 6, 3), (CPU, 50, 2, 2), (GPU, 50, 4, 4)]
    {
        let queue = Team { max: vec![(resource, Bound::Percent(percent))], ..Team::default() };
        let scaled = scale(queue, &[Job { gang: Some(members), ..workers(members, [4, 1, 2, 1]) }]);
        assert_eq!((scaled.running, scaled.nodes), (members, nodes), "{members} under {percent}%");
    }
}

#[test]
fn pods_that_a_limit_holds_add_no_node() {
    let size = [4, 1, 0, 1];
    let cores = |cores| vec![(CPU, Bound::Units(cores))];
    let (many, gang) = (workers(20, size), Job { gang: Some(5), ..workers(5, size) });
    let cases = [
        ("max", Team { max: cores(16), ..Team::default() }, vec![many.clone()], 4),
        ("users.max", Team { user_max: cores(8), ..Team::default() }, vec![many], 2),
        ("max under a gang", Team { max: cores(16), ..Team::default() }, vec![gang], 0),
        (
            "maxApplications",
            Team { max_applications: Some(2), ..Team::default() },
            vec![workers(2, size); 5],
            4,
        ),
        (
            "users.maxApplications",
            Team { user_max_applications: Some(1), ..Team::default() },
            vec![workers(2, size); 5],
            2,
        ),
        ("an incomplete gang", Team::default(), vec![Job { gang: Some(5), ..workers(4, size) }], 0),
    ];
    for (limit, queue, jobs, running) in cases {
        let scaled = scale(queue, &jobs);
        assert_eq!((scaled.running, scaled.nodes), (running, running / 2), "{limit}");
    }
}
