//! The hard constraints, and the traps in each.

use fairq_engine::Operator::*;
use fairq_engine::TaintEffect::*;
use fairq_engine::fleet::Footprint;
use fairq_engine::*;

use crate::bench::*;

fn tolerating(key: Option<&str>, value: Option<&str>, effect: Option<TaintEffect>) -> Footprint {
    let mut pod = pod("");
    let toleration = Toleration { key: key.map(Name::new), value: value.map(Name::new), effect };
    pod.constraints.tolerations = vec![toleration];
    pod
}

fn in_namespace(namespace: &str, pod: Footprint) -> Footprint {
    Footprint { namespace: namespace.into(), ..pod }
}

#[test]
fn a_resource_that_is_not_asked_for_may_be_overdrawn() {
    let mut bench = Bench::new(&[""]);
    bench.run(0, sized("", 9, 0));
    assert_eq!(bench.fitting(sized("", 0, 0)), "0");
    assert_eq!(bench.fitting(sized("", 1, 0)), "");
    assert_eq!(bench.fitting(sized("", 0, 1)), "", "an absent resource is zero");
}

#[test]
fn every_pod_takes_a_slot() {
    let mut bench = Bench::empty(Packing::Pack);
    bench.add_node("", size(8, 0, 1));
    bench.run(0, sized("", 0, 0));
    assert_eq!(bench.why(sized("", 0, 0)), "No node fits now: too many pods.");
}

#[test]
fn only_hard_taints_that_no_toleration_matches_keep_a_pod_off() {
    let mut bench = Bench::new(&["", "", "", "", ""]);
    bench.edit_node(0, |node| node.taints = vec![taint("a", "1", NoSchedule)]);
    bench.edit_node(1, |node| node.taints = vec![taint("a", "2", NoExecute)]);
    bench.edit_node(2, |node| node.taints = vec![taint("b", "", PreferNoSchedule)]);
    bench.edit_node(3, |node| node.cordoned = true);
    bench.edit_node(4, |node| node.ready = false);
    for (pod, nodes) in [
        (pod(""), "2"),
        (tolerating(Some("a"), Some("1"), None), "02"),
        (tolerating(Some("a"), Some(""), None), "2"),
        (tolerating(Some("a"), None, None), "012"),
        (tolerating(Some("a"), None, Some(NoExecute)), "12"),
        (tolerating(None, None, None), "01234"),
        (tolerating(Some("node.kubernetes.io/unschedulable"), None, Some(NoSchedule)), "23"),
        (tolerating(Some("node.kubernetes.io/not-ready"), None, Some(NoExecute)), "2"),
    ] {
        assert_eq!(bench.fitting(pod.clone()), nodes, "{:?}", pod.constraints);
    }
}

#[test]
fn node_affinity_ors_its_terms_and_ands_their_requirements() {
    let mut bench = Bench::new(&["a=1,n=5", "a=2,n=x", "n=-7"]);
    let on = |key, operator, values: &[&str]| NodeTerm {
        labels: Selector(vec![requirement(key, operator, values)]),
        fields: Vec::new(),
    };
    let field = |key, operator, values: &[&str]| NodeTerm {
        fields: vec![requirement(key, operator, values)],
        ..NodeTerm::default()
    };
    for (terms, nodes) in [
        (vec![], ""),
        (vec![NodeTerm::default()], ""),
        (vec![NodeTerm::default(), node_term("a=2")], "1"),
        (vec![node_term("a=1"), node_term("a=2")], "01"),
        (vec![node_term("a=1,n=x")], ""),
        (vec![on("a", NotIn, &["1"])], "12"),
        (vec![on("a", NotIn, &[])], ""),
        (vec![on("a", Exists, &[])], "01"),
        (vec![on("a", DoesNotExist, &[])], "2"),
        (vec![on("n", Gt, &["4"])], "0"),
        (vec![on("n", Lt, &["5"])], "2"),
        (vec![on("n", Gt, &["four"])], ""),
        (vec![on("a", Unknown, &["1"])], ""),
        (vec![field("metadata.name", In, &["n1"])], "1"),
        (vec![field("metadata.name", NotIn, &["n1"])], "02"),
        (vec![field("metadata.name", In, &["n0", "n1"])], ""),
        (vec![field("metadata.uid", In, &["n1"])], ""),
    ] {
        let pod = ruled("", |rules| rules.node_affinity = Some(terms.clone()));
        assert_eq!(bench.fitting(pod), nodes, "{terms:?}");
    }

    let mut both = ruled("", |rules| rules.node_affinity = Some(vec![on("a", Exists, &[])]));
    both.constraints.node_selector = labels("n=5");
    assert_eq!(bench.fitting(both), "0");

    let pinned =
        |terms| Constraints::from(Rules { node_affinity: Some(terms), ..Rules::default() });
    let named = |name| field("metadata.name", In, &[name]);
    assert_eq!(pinned(vec![named("n1"), named("n1")]).pinned_node().unwrap(), "n1");
    assert_eq!(pinned(vec![named("n1"), named("n2")]).pinned_node(), None);
    assert_eq!(pinned(vec![named("n1"), node_term("a=1")]).pinned_node(), None);
}

#[test]
fn host_ports_clash_on_protocol_port_and_overlapping_address() {
    let using = |port, protocol, address: Option<&str>| {
        let port = HostPort { port, protocol, address: address.map(Name::new) };
        ruled("", |rules| rules.host_ports = vec![port])
    };
    let mut bench = Bench::new(&["", "", ""]);
    bench.run(0, using(80, Protocol::Tcp, None));
    bench.run(1, using(80, Protocol::Tcp, Some("10.0.0.1")));
    bench.run(2, using(80, Protocol::Tcp, Some("::")));
    assert_eq!(bench.fitting(using(80, Protocol::Tcp, None)), "");
    assert_eq!(bench.fitting(using(80, Protocol::Tcp, Some("10.0.0.1"))), "2");
    assert_eq!(bench.fitting(using(80, Protocol::Tcp, Some("10.0.0.2"))), "12");
    assert_eq!(bench.fitting(using(80, Protocol::Udp, None)), "012");
    assert_eq!(bench.fitting(using(81, Protocol::Tcp, None)), "012");
    assert_eq!(
        bench.why(using(80, Protocol::Tcp, None)),
        "No node fits now: host port 80/TCP is in use."
    );
}

#[test]
fn a_pod_counts_for_affinity_only_if_it_matches_every_term() {
    let mut bench = Bench::new(&["zone=a", "zone=a", "zone=b", ""]);
    let both = || ruled("", |rules| rules.affinity = vec![term("x=1", ZONE), term("y=1", ZONE)]);
    bench.run(0, pod("x=1"));
    bench.run(0, pod("y=1"));
    assert_eq!(bench.fitting(both()), "");
    bench.run(2, Footprint { terminating: true, ..pod("x=1,y=1") });
    assert_eq!(bench.fitting(both()), "2", "terminating pods count");
}

#[test]
fn the_first_of_a_group_that_wants_to_be_together_starts_on_any_node_with_the_key() {
    let mut bench = Bench::new(&["zone=a", "zone=a", "zone=b", ""]);
    let member = |text| ruled(text, |rules| rules.affinity = vec![term("x=1", ZONE)]);
    assert_eq!(bench.fitting(member("x=2")), "");
    assert_eq!(bench.fitting(member("x=1")), "012");
    bench.run(3, pod("x=1"));
    assert_eq!(bench.fitting(member("x=1")), "012", "a pod on a node without the key is nowhere");
    bench.run(1, pod("x=1"));
    assert_eq!(bench.fitting(member("x=1")), "01");
}

#[test]
fn anti_affinity_holds_term_by_term_and_spares_nodes_without_the_key() {
    let mut bench = Bench::new(&["zone=a", "zone=a", "zone=b", "zone=b", ""]);
    bench.run(0, pod("x=1"));
    bench.run(2, pod("y=1"));
    bench.run(4, pod("x=1"));
    let apart = ruled("", |rules| rules.anti_affinity = vec![term("x=1", ZONE), term("y=1", HOST)]);
    assert_eq!(bench.fitting(apart), "34");
    let null = PodTerm { selector: None, ..term("", ZONE) };
    assert_eq!(bench.fitting(ruled("", |rules| rules.anti_affinity = vec![null])), "01234");
    assert_eq!(bench.fitting(ruled("", |rules| rules.anti_affinity = vec![term("", ZONE)])), "4");
}

#[test]
fn the_anti_affinity_of_a_pod_already_there_blocks_one_with_no_rules() {
    let mut bench = Bench::new(&["zone=a", "zone=a", "zone=b"]);
    let early = bench.add(pod("x=1"));
    let owner = bench.run(0, ruled("", |rules| rules.anti_affinity = vec![term("x=1", ZONE)]));
    assert_eq!(bench.fleet.find(early, PoolSet::ALL), Some(NodeId(2)));
    assert_eq!(bench.fitting(pod("x=2")), "012");
    assert_eq!(bench.fitting(in_namespace("blue", pod("x=1"))), "012");
    bench.fleet.remove_pod(owner);
    assert_eq!(bench.fitting(pod("x=1")), "012");
}

#[test]
fn a_term_reads_its_own_namespace_or_else_the_list_and_the_selector() {
    let mut bench = Bench::new(&["", "", ""]);
    for (node, namespace) in (0..).zip(["red", "blue", "green"]) {
        bench.run(node, in_namespace(namespace, pod("x=1")));
    }
    bench.fleet.set_namespace(&"green".into(), Some(&labels("team=t")));
    let near = |namespaces: &[&str], chosen: Option<&str>| {
        let namespaces = namespaces.iter().map(Name::new).collect();
        let term =
            PodTerm { namespaces, namespace_selector: chosen.map(selector), ..term("x=1", HOST) };
        ruled("", |rules| rules.affinity = vec![term])
    };
    assert_eq!(bench.fitting(near(&[], None)), "0");
    assert_eq!(bench.fitting(near(&["blue"], None)), "1");
    assert_eq!(bench.fitting(near(&[], Some(""))), "012");
    assert_eq!(bench.fitting(near(&["blue"], Some("team=t"))), "12");

    bench.add(near(&[], Some("team=t")));
    bench.fleet.set_namespace(&"green".into(), Some(&labels("")));
    bench.fleet.set_namespace(&"blue".into(), Some(&labels("team=t")));
    assert_eq!(bench.fitting(near(&[], Some("team=t"))), "1");
}

fn spreading(text: &str, spread: Spread) -> Footprint {
    ruled(text, |rules| rules.spread = vec![spread])
}

#[test]
fn spread_allows_a_domain_up_to_the_least_count_and_the_skew() {
    let mut bench = Bench::new(&["zone=a", "zone=b", "zone=c", ""]);
    for node in [0, 0, 0, 1, 1, 2, 3] {
        bench.run(node, pod("x=1"));
    }
    bench.run(2, Footprint { terminating: true, ..pod("x=1") });
    bench.run(2, in_namespace("blue", pod("x=1")));
    let base = || spread("x=1", ZONE);
    for (labels, spread, nodes) in [
        ("x=1", base(), "2"),
        ("x=2", base(), "12"),
        ("x=1", Spread { max_skew: 2, ..base() }, "12"),
        ("x=1", Spread { min_domains: 3, ..base() }, "2"),
        ("x=1", Spread { min_domains: 4, ..base() }, ""),
        ("x=1", Spread { required: false, ..base() }, "0123"),
        ("x=1", Spread { selector: None, ..base() }, "012"),
        ("x=1", spread("", ZONE), "012"),
    ] {
        assert_eq!(bench.fitting(spreading(labels, spread.clone())), nodes, "{labels} {spread:?}");
    }
}

#[test]
fn spread_counts_only_the_nodes_that_its_policies_and_keys_allow() {
    let mut bench = Bench::new(&["zone=a,ssd=y,rack=1", "zone=b,ssd=y,rack=2", "zone=c"]);
    bench.run(0, pod("x=1"));
    bench.run(1, pod("x=1"));
    let base = || spread("x=1", ZONE);
    let on_ssd = |spread| {
        let mut pod = spreading("x=1", spread);
        pod.constraints.node_selector = labels("ssd=y");
        pod
    };
    assert_eq!(bench.fitting(on_ssd(base())), "01");
    assert_eq!(bench.fitting(on_ssd(Spread { honors_node_affinity: false, ..base() })), "");
    assert_eq!(
        bench.fitting(ruled("x=1", |rules| rules.spread = vec![base(), spread("x=1", "rack")])),
        "01"
    );

    bench.edit_node(2, |node| node.taints = vec![taint("a", "", NoSchedule)]);
    assert_eq!(bench.fitting(spreading("x=1", base())), "");
    assert_eq!(bench.fitting(spreading("x=1", Spread { honors_taints: true, ..base() })), "01");
}

#[test]
fn match_label_keys_count_only_pods_with_the_same_values() {
    let mut bench = Bench::new(&["zone=a", "zone=b"]);
    bench.run(0, pod("x=1,hash=old"));
    let by_hash = || Spread { match_label_keys: vec!["hash".into()], ..spread("x=1", ZONE) };
    assert_eq!(bench.fitting(spreading("x=1,hash=new", by_hash())), "01");
    assert_eq!(bench.fitting(spreading("x=1,hash=old", by_hash())), "1");
    assert_eq!(bench.fitting(spreading("x=1", by_hash())), "1");
}

#[test]
fn a_node_outside_the_fleet_takes_no_pods_but_its_pods_count() {
    let mut bench = Bench::new(&["zone=a", "zone=a", "zone=b"]);
    let node = bench.fleet.node(NodeId(0)).unwrap().clone();
    bench.fleet.set_node(NodeId(0), node, size(8, 0, 110), None);
    bench.run(0, pod("x=1"));
    assert_eq!(bench.fitting(pod("")), "12");
    assert_eq!(bench.fitting(ruled("", |rules| rules.affinity = vec![term("x=1", ZONE)])), "1");
}

#[test]
fn messages_name_what_ruled_the_nodes_out() {
    assert_eq!(Bench::new(&[]).why(pod("")), "There are no nodes that this scheduler may use.");
    let mut bench = Bench::new(&["zone=a", "zone=b", "zone=c"]);
    bench.edit_node(1, |node| node.taints = vec![taint("gpu", "1700000000", NoSchedule)]);
    bench.edit_node(2, |node| node.cordoned = true);
    bench.run(0, ruled("x=1", |rules| rules.anti_affinity = vec![term("y=1", HOST)]));
    let taints = "untolerated taint gpu, node.kubernetes.io/unschedulable (cordoned)";
    for (pod, start) in [
        (sized("", 1, 1), "No node could fit this pod: insufficient nvidia.com/gpu"),
        (sized("", 8, 0), "No node fits now: insufficient cpu"),
        (pod("y=1"), "No node fits now: another pod's anti-affinity by kubernetes.io/hostname"),
        (
            ruled("", |rules| rules.anti_affinity = vec![term("x=1", ZONE)]),
            "No node fits now: pod anti-affinity by zone",
        ),
        (
            ruled("", |rules| rules.affinity = vec![term("x=2", ZONE)]),
            "No node could fit this pod: pod affinity by zone finds no matching pod",
        ),
        (
            spreading("x=1", spread("x=1", ZONE)),
            "No node fits now: topology spread by zone would exceed maxSkew",
        ),
        (
            spreading("x=1", spread("x=1", "rack")),
            "No node could fit this pod: no label rack for topology spread",
        ),
    ] {
        assert_eq!(bench.why(pod), format!("{start}; {taints}."));
    }
    let mut lost = pod("");
    lost.constraints.node_selector = labels("zone=d");
    assert_eq!(bench.why(lost), "No node could fit this pod: node selector zone=d does not match.");
}
