//! The cost of choosing a node alone, with no queues, for pods with each kind of constraint.

use std::time::Duration;

use fairq_engine::fleet::{Fleet, Footprint};
use fairq_engine::*;

use crate::cluster::{self, HOST, NODES, PODS, ZONE, scramble};
use crate::meter::timed;
use crate::{Outcome, Row};

const BATCH: usize = 1000;

type Variant = fn(usize, &mut Pod);

const VARIANTS: [(&str, Variant); 6] = [
    ("no constraints", |_, _| ()),
    ("every pod of another size", |index, pod| {
        pod.requests[0].1 = 100 + (scramble(index) % 3700) as Amount;
        pod.requests[1].1 = (100 + (scramble(index + PODS) % 13_000) as Amount) << 20;
    }),
    ("anti-affinity by host, 4,000 pods to a selector", |index, pod| {
        pod.labels = [("app", (index / 4000).to_string())].into_iter().collect();
        set_rules(
            pod,
            Rules { anti_affinity: vec![own_term(pod, "app", HOST)], ..Rules::default() },
        );
    }),
    ("anti-affinity by host, a selector for each job", |_, pod| {
        set_rules(
            pod,
            Rules { anti_affinity: vec![own_term(pod, "job-name", HOST)], ..Rules::default() },
        );
    }),
    ("spread by zone, and by host if possible", |_, pod| {
        let spread = [(ZONE, true), (HOST, false)].map(|(key, required)| {
            let PodTerm { selector, topology_key, .. } = own_term(pod, "job-name", key);
            Spread { selector, topology_key, required, ..Spread::default() }
        });
        set_rules(pod, Rules { spread: spread.into(), ..Rules::default() });
    }),
    ("preferred anti-affinity by zone", |_, pod| {
        let preferred_pods = vec![Weighted { weight: -100, term: own_term(pod, "job-name", ZONE) }];
        set_rules(pod, Rules { preferred_pods, ..Rules::default() });
    }),
];

fn own_term(pod: &Pod, label: &str, key: &str) -> PodTerm {
    let own: Labels = pod.labels.iter().filter(|(key, _)| key == label).cloned().collect();
    PodTerm { selector: Some((&own).into()), topology_key: key.into(), ..PodTerm::default() }
}

fn set_rules(pod: &mut Pod, rules: Rules) {
    pod.constraints.rules = rules.boxed();
}

/// The time to enter a pod and to place it, first on a cluster that fills, then as pods are replaced.
fn measure(variant: Variant) -> Outcome<String> {
    let (mut fleet, mut names) = (Fleet::new(Packing::Pack), ResourceNames::default());
    for event in cluster::objects(NODES, 64) {
        if let Event::Node(name, Some(node)) = event {
            let (id, allocatable) = (fleet.node_id(&name), names.resources(&node.allocatable));
            fleet.set_node(id, *node, allocatable, Some(PoolId(0)));
        }
    }
    let mut footprint = |index| {
        let mut pod = cluster::pod(index);
        variant(index, &mut pod);
        let mut requests = names.resources(&pod.requests);
        requests.set(ResourceId::PODS, 1);
        let Pod { key: Key { namespace, .. }, labels, constraints, .. } = pod;
        (
            PodId::from(index),
            Footprint { namespace, labels, requests, constraints, ..Footprint::default() },
        )
    };
    let place = |fleet: &mut Fleet, pod| {
        fleet.find(pod, PoolSet::ALL).map(|node| fleet.occupy(pod, node)).is_some()
    };
    let [mut entering, mut filling, mut replacing] = [Duration::ZERO; 3];
    for first in (0..PODS).step_by(BATCH) {
        let batch: Vec<_> = (first..first + BATCH).map(&mut footprint).collect();
        timed(&mut entering, || {
            for (pod, footprint) in batch {
                fleet.set_pod(pod, footprint);
                fleet.pools(pod);
            }
        })?;
    }
    let pods = || (0..PODS).map(PodId::from);
    let placed = timed(&mut filling, || pods().filter(|&pod| place(&mut fleet, pod)).count())?;
    timed(&mut replacing, || {
        for first in (0..PODS).step_by(BATCH) {
            let batch = (first..first + BATCH).map(|index| PodId::from(scramble(index) % PODS));
            let batch: std::collections::BTreeSet<_> = batch.collect();
            batch.iter().for_each(|&pod| fleet.vacate(pod));
            batch.iter().for_each(|&pod| _ = place(&mut fleet, pod));
        }
    })?;
    if placed < PODS * 95 / 100 {
        return Err(format!("only {placed} of {PODS} pods were placed").into());
    }
    let [entering, filling, replacing] =
        [entering, filling, replacing].map(|time| time.as_secs_f64() * 1e6 / PODS as f64);
    Ok(format!("{entering:.1} µs to enter, {filling:.1} µs to place, {replacing:.1} µs to replace"))
}

pub fn placement() -> Outcome<Vec<Row>> {
    let row =
        |(name, variant)| Ok((format!("a pod on 5,000 nodes: {name}"), measure(variant)?, ""));
    VARIANTS.into_iter().map(row).collect()
}
