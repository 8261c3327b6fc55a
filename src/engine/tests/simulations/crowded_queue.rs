//! The load of YARN-4606, under which YARN's queue filled with drivers that had no workers.

use fairq_engine::world::World;
use fairq_engine::*;

use crate::scenario::*;

const CONTAINER: Size = [1, 2, 0, 1];

#[test]
fn four_users_761_applications_all_finish_and_drivers_never_run_alone() {
    let mut world = World::new(Config::default(), at(0));
    // Room for 345 containers.
    for number in 0..23 {
        let name = format!("n{number}").into();
        world.apply(Machine { name, size: [15, 30, 0, 110], ..Machine::default() }.event());
    }
    world.apply(Team { name: "q".into(), min_percent: Some(25.0), ..Team::default() }.event());
    let job = |number: usize| Job {
        name: format!("j{number}").into(),
        queue: "q".into(),
        user: format!("u{}", if number < 400 { number % 2 } else { number % 4 }).into(),
        driver: Some(CONTAINER),
        workers: if number == 0 { 18_000 } else { 1 + number % 7 },
        size: CONTAINER,
        run_time: Some(20),
        ..Job::default()
    };
    for job in (0..761).map(job) {
        job.objects().for_each(|event| world.apply(event));
        world.submit(job.works());
    }

    let (mut finished, mut drivers, mut workers, mut most_drivers) = (0, 0, 0, 0);
    world.knobs.tick = seconds(1);
    let settled = world.settle(at(24 * 3600), |world, step| {
        let is_driver = |key: &Key| key.name.contains("-driver-");
        finished += step.ended_jobs.len();
        for pod in step.ended.iter().filter(|pod| pod.node.is_some()) {
            *if is_driver(&pod.key) { &mut drivers } else { &mut workers } -= 1;
        }
        for decision in &step.decisions {
            if let Decision::Bind(binding) = decision {
                *if is_driver(&binding.pod.key) { &mut drivers } else { &mut workers } += 1;
            }
        }
        most_drivers = most_drivers.max(drivers);
        let mut waiting =
            world.pods().filter(|(_, pod)| pod.node.is_none() && pod.deleted.is_none());
        assert!(workers > 0 || waiting.all(|(_, pod)| is_driver(&pod.key)), "at {:?}", world.now());
    });
    assert!(settled);
    assert_eq!(finished, 761);
    assert!(most_drivers <= 345 / 2, "{most_drivers} drivers ran at once");
    world.audit().unwrap();
    crate::properties::check_all_zero(world.observe()).unwrap();
}
