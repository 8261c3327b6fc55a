//! The choice among nodes that fit.

use fairq_engine::fleet::Footprint;
use fairq_engine::*;

use crate::bench::*;

fn placed(bench: &mut Bench, count: usize, pod: &Footprint) -> String {
    (0..count)
        .map(|_| bench.place(pod.clone()).map_or("-".into(), |node| node.to_string()))
        .collect()
}

fn weighted<T>(weight: i32, term: T) -> Weighted<T> {
    Weighted { weight, term }
}

#[test]
fn packing_fills_the_fullest_node_first() {
    let mut bench = Bench::new(&["", "", ""]);
    bench.run(1, sized("", 2, 0));
    bench.run(2, sized("", 4, 0));
    bench.run(0, Footprint { daemon: true, ..sized("", 6, 0) });
    assert_eq!(placed(&mut bench, 7, &sized("", 2, 0)), "221110-");
}

#[test]
fn spreading_takes_the_emptiest_node_even_for_pods_that_ask_for_nothing() {
    let mut bench = Bench::empty(Packing::Spread);
    (0..3).for_each(|_| bench.add_node("", size(8, 0, 110)));
    assert_eq!(placed(&mut bench, 6, &sized("", 0, 0)), "012012");
}

#[test]
fn a_small_pod_leaves_the_large_empty_node_alone() {
    let mut bench = Bench::empty(Packing::Pack);
    bench.add_node("", size(64, 0, 110));
    bench.add_node("", size(8, 0, 110));
    assert_eq!(bench.place(pod("")), Some(1));
    assert_eq!(bench.place(sized("", 64, 0)), Some(0));
}

#[test]
fn cpu_work_keeps_off_nodes_with_idle_gpus() {
    for packing in [Packing::Pack, Packing::Spread] {
        let mut bench = Bench::empty(packing);
        bench.add_node("", size(8, 2, 110));
        bench.add_node("", size(8, 0, 110));
        bench.run(0, sized("", 1, 1));
        assert_eq!(placed(&mut bench, 3, &sized("", 4, 0)), "110");
    }
}

#[test]
fn cpu_work_fills_a_node_whose_gpus_are_taken_before_it_opens_another() {
    let mut bench = Bench::empty(Packing::Pack);
    bench.add_node("", size(8, 0, 110));
    bench.add_node("", size(8, 1, 110));
    bench.run(1, sized("", 4, 1));
    assert_eq!(placed(&mut bench, 2, &sized("", 4, 0)), "10");
}

#[test]
fn a_gpu_pod_leaves_cpu_for_the_gpus_beside_it() {
    let mut bench = Bench::empty(Packing::Pack);
    (0..2).for_each(|_| bench.add_node("", size(32, 4, 110)));
    assert_eq!(placed(&mut bench, 2, &sized("", 16, 1)), "01");
}

#[test]
fn preferred_node_terms_add_up_and_outrank_packing() {
    let mut bench = Bench::new(&["", "a=1", "b=1,c=1"]);
    bench.run(0, pod(""));
    let terms = [(50, "a=1"), (30, "b=1"), (21, "c=1")]
        .map(|(weight, text)| weighted(weight, node_term(text)));
    let mut pod = ruled("", |rules| rules.preferred_nodes = terms.to_vec());
    pod.requests = size(5, 0, 1);
    assert_eq!(placed(&mut bench, 3, &pod), "210");
}

#[test]
fn preferred_pod_terms_count_each_matching_pod() {
    let mut bench = Bench::new(&["zone=a", "zone=b", "zone=c"]);
    for (node, text) in [(0, "x=1"), (1, "x=1"), (1, "x=1"), (1, "y=1"), (2, "y=1")] {
        bench.run(node, pod(text));
    }
    let wants = |away| {
        let terms = vec![weighted(10, term("x=1", ZONE)), weighted(away, term("y=1", ZONE))];
        ruled("", |rules| rules.preferred_pods = terms)
    };
    assert_eq!(bench.place(wants(-9)), Some(1));
    assert_eq!(bench.place(wants(-11)), Some(0));
}

#[test]
fn the_preferences_of_pods_already_there_count_too() {
    let mut bench = Bench::new(&["", "", ""]);
    bench.run(0, ruled("", |rules| rules.preferred_pods = vec![weighted(-1, term("x=1", HOST))]));
    assert_eq!(bench.place(pod("x=1")), Some(1));
    bench.run(2, ruled("", |rules| rules.preferred_pods = vec![weighted(1, term("x=1", HOST))]));
    assert_eq!(bench.place(pod("x=1")), Some(2));
}

#[test]
fn soft_taints_are_avoided_until_nothing_else_is_left() {
    let mut bench = Bench::new(&["", "", ""]);
    let soft = |key| taint(key, "", TaintEffect::PreferNoSchedule);
    bench.edit_node(0, |node| node.taints = vec![soft("a"), soft("b")]);
    bench.edit_node(1, |node| node.taints = vec![soft("a")]);
    assert_eq!(placed(&mut bench, 3, &sized("", 8, 0)), "210");
}

#[test]
fn schedule_anyway_spreads_while_it_can_and_then_gives_way() {
    let mut bench = Bench::new(&["", "zone=a", "zone=b"]);
    bench.run(2, sized("", 4, 0));
    let mut pod = ruled("x=1", |rules| {
        rules.spread = vec![Spread { required: false, ..spread("x=1", ZONE) }]
    });
    pod.requests = size(2, 0, 1);
    assert_eq!(placed(&mut bench, 7, &pod), "2121110");
}

#[test]
fn locality_outranks_every_other_preference_and_binds_only_while_required() {
    let mut bench = Bench::new(&["a=1", "rack=r"]);
    let mut pod = ruled("", |rules| rules.preferred_nodes = vec![weighted(100, node_term("a=1"))]);
    (pod.locality, pod.requests) = (labels("rack=r"), size(8, 0, 1));
    assert_eq!(bench.place(pod.clone()), Some(1));
    let strict = bench.add(Footprint { locality_required: true, ..pod.clone() });
    assert_eq!(bench.fleet.find(strict, PoolSet::ALL), None);
    assert!(bench.fleet.could_fit(strict, NodeId(0)));
    assert_eq!(bench.place(pod), Some(0));
}
