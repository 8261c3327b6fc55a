//! What counts as possible, and what the fleet tells of its changes.

use fairq_engine::fleet::{Changes, Footprint};
use fairq_engine::*;

use crate::bench::*;

#[test]
fn only_daemons_make_a_node_impossible() {
    let port = |daemon| Footprint {
        daemon,
        ..ruled("x=1", |rules| {
            rules.host_ports = vec![HostPort { port: 80, ..HostPort::default() }]
        })
    };
    let apart = ruled("", |rules| rules.anti_affinity = vec![term("x=1", HOST)]);
    let mut bench = Bench::new(&["", ""]);
    bench.run(0, port(true));
    bench.run(1, port(false));
    for footprint in [port(false), apart, sized("", 8, 0)] {
        let pod = bench.add(footprint);
        assert_eq!([0, 1].map(|node| bench.fleet.could_fit(pod, NodeId(node))), [false, true]);
        assert_eq!(bench.fleet.pools(pod), PoolSet::of(PoolId(0)));
        assert_eq!(bench.fleet.find(pod, PoolSet::ALL), None);
    }
}

#[test]
fn reach_is_reported_only_when_affinity_flips() {
    let mut bench = Bench::new(&["", ""]);
    let follower = bench.add(ruled("", |rules| rules.affinity = vec![term("x=1", HOST)]));
    assert!(bench.fleet.pools(follower).is_empty() && bench.fleet.awaits_pods(follower));
    bench.fleet.take_changes();

    let first = bench.run(0, pod("x=1"));
    assert!(bench.fleet.take_changes().reach);
    assert!(!bench.fleet.pools(follower).is_empty());
    let second = bench.run(1, pod("x=1"));
    bench.fleet.remove_pod(first);
    assert!(!bench.fleet.take_changes().reach);
    bench.fleet.remove_pod(second);
    assert!(bench.fleet.take_changes().reach);
}

#[test]
fn pods_share_a_class_until_a_selector_reads_the_label_that_parts_them() {
    let mut bench = Bench::new(&[""]);
    let pods = [bench.add(pod("job=a")), bench.add(pod("job=b"))];
    assert_eq!(bench.fleet.class(pods[0]), bench.fleet.class(pods[1]));
    bench.add(ruled("", |rules| rules.anti_affinity = vec![term("job=a", HOST)]));
    assert!(bench.fleet.take_changes().classes);
    assert_ne!(bench.fleet.class(pods[0]), bench.fleet.class(pods[1]));
    assert_eq!(bench.fleet.footprint(pods[1]).to_footprint(), pod("job=b"));
}

#[test]
fn an_update_that_brings_nothing_new_changes_nothing() {
    let mut bench = Bench::new(&[""]);
    let running = bench.run(0, pod("x=1"));
    bench.fleet.take_changes();
    bench.edit_node(0, |_| ());
    bench.fleet.set_pod(running, pod("x=2"));
    bench.fleet.set_namespace(&"red".into(), Some(&labels("team=t")));
    assert_eq!(bench.fleet.take_changes(), Changes::default());
}

#[test]
fn a_pod_that_shrinks_in_place_makes_room() {
    let mut bench = Bench::new(&[""]);
    let (running, waiting) = (bench.run(0, sized("", 8, 0)), bench.add(pod("")));
    assert_eq!(bench.fleet.find(waiting, PoolSet::ALL), None);
    bench.fleet.take_changes();
    bench.fleet.set_pod(running, sized("", 7, 0));
    assert!(bench.fleet.take_changes().relieved);
    assert_eq!(bench.fleet.find(waiting, PoolSet::ALL), Some(NodeId(0)));
}

#[test]
fn a_message_stays_while_pods_come_and_go() {
    let mut bench = Bench::new(&[""]);
    let (running, waiting) = (bench.run(0, sized("", 8, 0)), bench.add(pod("")));
    let message = bench.explain(waiting);
    bench.fleet.remove_pod(running);
    assert_eq!(bench.explain(waiting), message);
}

#[test]
fn answers_stay_exact_through_thousands_of_sizes() {
    let cpu = |millis: u32| Resources::from_iter([(ResourceId::CPU, Amount::from(millis))]);
    let mut bench = Bench::empty(Packing::Pack);
    (1..=300).for_each(|node| bench.add_node("", cpu(node * 1000)));
    for step in 1..20_000 {
        let millis = step * 7919 % 301_000 + 1;
        let pod = bench.add(Footprint { requests: cpu(millis), ..pod("") });
        let smallest = Some(millis.div_ceil(1000) - 1).filter(|&node| node < 300);
        assert_eq!(bench.fleet.find(pod, PoolSet::ALL), smallest.map(NodeId));
        bench.fleet.remove_pod(pod);
    }
    bench.fleet.audit().unwrap();
}
