//! Random histories, with every answer compared to the reference's.

use std::collections::BTreeMap;

use fairq_engine::fleet::{Fleet, Footprint};
use fairq_engine::*;
use rand::prelude::*;

use crate::bench::*;
use crate::reference::{Machine, Reference};

const NAMESPACES: [&str; 2] = ["red", "blue"];
const KEYS: [&str; 3] = [ZONE, "rack", HOST];

struct Dice(StdRng);

impl Dice {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices.choose(&mut self.0).unwrap().clone()
    }

    fn chance(&mut self, odds: f64) -> bool {
        self.0.random_bool(odds)
    }

    /// None or, at these odds, one or two.
    fn some<T>(&mut self, odds: f64, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        let count = if self.chance(odds) { self.pick(&[1, 1, 2]) } else { 0 };
        (0..count).map(|_| make(self)).collect()
    }

    fn labels(&mut self, keys: &[&str], odds: f64) -> Labels {
        let mut label = |key| {
            self.chance(odds)
                .then(|| (key, self.pick(&["1", "2", "a-value-too-long-to-be-inline"])))
        };
        keys.iter().filter_map(|&key| label(key)).collect()
    }

    fn selector(&mut self, keys: &[&str]) -> Selector {
        Selector(self.some(0.9, |dice| {
            let (operator, values): (_, &[&str]) = dice.pick(&[
                (Operator::In, &["1"][..]),
                (Operator::In, &["2"]),
                (Operator::In, &["1", "2", "1"]),
                (Operator::NotIn, &["1"]),
                (Operator::Exists, &[]),
                (Operator::DoesNotExist, &[]),
            ]);
            requirement(dice.pick(keys), operator, values)
        }))
    }

    fn node_term(&mut self) -> NodeTerm {
        let fields = self.some(0.1, |dice| {
            requirement(NodeTerm::NAME_FIELD, dice.pick(&[Operator::In, Operator::NotIn]), &["n1"])
        });
        NodeTerm { labels: self.selector(&[ZONE, "rack"]), fields }
    }

    fn pod_term(&mut self) -> PodTerm {
        PodTerm {
            selector: self.chance(0.95).then(|| self.selector(&["x", "y", "z"])),
            namespaces: self.some(0.2, |dice| dice.pick(&NAMESPACES).into()),
            namespace_selector: self.chance(0.2).then(|| self.selector(&["team"])),
            topology_key: self.pick(&KEYS).into(),
        }
    }

    fn rules(&mut self) -> Rules {
        Rules {
            node_affinity: self.chance(0.15).then(|| self.some(1.0, Self::node_term)),
            preferred_nodes: self.some(0.2, |dice| Weighted {
                weight: dice.pick(&[1, 37, 100]),
                term: dice.node_term(),
            }),
            host_ports: self.some(0.15, |dice| HostPort {
                port: dice.pick(&[80, 81]),
                protocol: dice.pick(&[Protocol::Tcp, Protocol::Tcp, Protocol::Udp]),
                address: dice.pick(&[None, Some("10.0.0.1"), Some("::")]).map(Name::new),
            }),
            affinity: self.some(0.15, Self::pod_term),
            anti_affinity: self.some(0.15, Self::pod_term),
            preferred_pods: self.some(0.25, |dice| Weighted {
                weight: dice.pick(&[-100, -7, 7, 64]),
                term: dice.pod_term(),
            }),
            spread: self.some(0.3, |dice| Spread {
                topology_key: dice.pick(&KEYS).into(),
                max_skew: dice.pick(&[1, 1, 2]),
                required: dice.chance(0.8),
                selector: dice.pod_term().selector,
                match_label_keys: dice.some(0.2, |_| "z".into()),
                min_domains: dice.pick(&[1, 1, 3]),
                honors_node_affinity: dice.chance(0.7),
                honors_taints: dice.chance(0.3),
            }),
            volumes: Vec::new(),
        }
    }

    fn pod(&mut self) -> Footprint {
        let tolerations = self.some(0.3, |dice| Toleration {
            key: dice.pick(&[None, Some("a"), Some("b")]).map(Name::new),
            value: dice.pick(&[None, Some("1")]).map(Name::new),
            effect: dice.pick(&[None, Some(TaintEffect::NoSchedule)]),
        });
        Footprint {
            namespace: self.pick(&NAMESPACES).into(),
            labels: self.labels(&["x", "y", "z"], 0.7),
            requests: size(self.pick(&[0, 1, 1, 2, 3, 7]), self.pick(&[0, 0, 0, 1]), 1),
            constraints: Constraints {
                node_selector: self.labels(&[ZONE], 0.1),
                tolerations,
                rules: self.rules().boxed(),
            },
            daemon: self.chance(0.1),
            terminating: self.chance(0.1),
            locality: self.labels(&["rack"], 0.15),
            locality_required: self.chance(0.5),
        }
    }

    fn machine(&mut self, name: &Name) -> Machine {
        let own = [(HOST.into(), name.clone())];
        let labels = self.labels(&[ZONE, "rack"], 0.85).iter().cloned().chain(own).collect();
        let effects =
            [TaintEffect::NoSchedule, TaintEffect::NoExecute, TaintEffect::PreferNoSchedule];
        let taints = self.some(0.25, |dice| {
            taint(dice.pick(&["a", "b"]), dice.pick(&["", "1"]), dice.pick(&effects))
        });
        Machine {
            name: name.clone(),
            node: Node { labels, taints, ready: true, ..Node::default() },
            allocatable: size(self.pick(&[4, 8]), self.pick(&[0, 2]), self.pick(&[3, 110])),
            pool: self.pick(&[Some(0), Some(0), Some(0), Some(1), Some(5), None]).map(PoolId),
        }
    }
}

/// The fleet and the reference, given the same changes.
struct Twins {
    dice: Dice,
    fleet: Fleet,
    reference: Reference,
    nodes: Vec<NodeId>,
    /// What `class` and `pools` last said of each waiting pod, as the engine would remember it.
    known: BTreeMap<PodId, (ClassId, PoolSet)>,
    answers: [usize; 2],
}

impl Twins {
    fn new(seed: u64) -> Self {
        let mut dice = Dice(StdRng::seed_from_u64(seed));
        let mut fleet = Fleet::new(dice.pick(&[Packing::Pack, Packing::Spread]));
        // Unused ids between the nodes put them in different words and chunks of the sets.
        let gap = dice.pick(&[0, 20, 300]);
        let mut id = |number| {
            (0..gap)
                .for_each(|unused| _ = fleet.node_id(&format!("unused-{number}-{unused}").into()));
            fleet.node_id(&format!("n{number}").into())
        };
        let nodes: Vec<_> = (0..8).map(&mut id).collect();
        let (reference, known) = Default::default();
        let mut twins =
            Self { dice, fleet, reference, nodes: nodes.clone(), known, answers: [0; 2] };
        nodes.into_iter().for_each(|node| twins.set_node(node));
        twins
    }

    fn set_node(&mut self, id: NodeId) {
        let machine = self.dice.machine(self.fleet.node_name(id));
        self.fleet.set_node(id, machine.node.clone(), machine.allocatable.clone(), machine.pool);
        self.reference.nodes.insert(id, machine);
    }

    fn step(&mut self) {
        let (node, pod) = (self.dice.pick(&self.nodes), PodId(self.dice.0.random_range(0..30)));
        let at = self.reference.pods.get(&pod).map(|(_, node)| *node);
        match (self.dice.0.random_range(0..100), at) {
            (0..3, _) => self.set_node(node),
            (3, _) => {
                self.fleet.remove_node(node);
                self.reference.nodes.remove(&node);
            }
            (4..7, _) => {
                let (name, labels) =
                    (self.dice.pick(&NAMESPACES).into(), self.dice.labels(&["team"], 0.7));
                self.fleet.set_namespace(&name, Some(&labels));
                self.reference.namespaces.insert(name, labels);
            }
            (_, None) | (7..20, _) => {
                let twin =
                    self.reference.pods.range(PodId(self.dice.0.random_range(0..60))..).next();
                let footprint = twin.map_or_else(|| self.dice.pod(), |(_, (twin, _))| twin.clone());
                self.fleet.set_pod(pod, footprint.clone());
                self.reference.pods.insert(pod, (footprint, at.flatten()));
            }
            (20..35, _) => {
                self.fleet.remove_pod(pod);
                self.reference.pods.remove(&pod);
            }
            (35..60, Some(Some(_))) => {
                self.fleet.vacate(pod);
                self.reference.pods.get_mut(&pod).unwrap().1 = None;
            }
            (_, Some(None)) => {
                let node = self.fleet.find(pod, PoolSet::ALL).unwrap_or(node);
                self.fleet.occupy(pod, node);
                self.reference.pods.get_mut(&pod).unwrap().1 = Some(node);
            }
            _ => {}
        }
        self.known.remove(&pod);
    }

    fn compare(&mut self) {
        let changes = self.fleet.take_changes();
        for (&id, (pod, _)) in self.reference.pods.iter().filter(|(_, (_, node))| node.is_none()) {
            assert_eq!(self.fleet.footprint(id).to_footprint(), *pod);
            let passing = |bare| {
                self.nodes
                    .iter()
                    .copied()
                    .filter(|&node| self.reference.fits(pod, node, bare))
                    .collect::<Vec<_>>()
            };
            let (fitting, possible) = (passing(false), passing(true));
            for &node in &self.nodes {
                assert_eq!(self.fleet.fits(id, node), fitting.contains(&node), "{node:?} {pod:?}");
                assert_eq!(
                    self.fleet.could_fit(id, node),
                    possible.contains(&node),
                    "{node:?} {pod:?}"
                );
                self.answers[usize::from(fitting.contains(&node))] += 1;
            }
            let pool = |node: &NodeId| self.reference.nodes[node].pool.unwrap();
            let (class, pools) = (self.fleet.class(id), self.fleet.pools(id));
            assert_eq!(pools, possible.iter().map(pool).collect(), "{pod:?}");
            if let Some(before) = self.known.insert(id, (class, pools)).filter(|_| !changes.classes)
            {
                assert!(
                    before.0 == class && (changes.reach || before.1 == pools),
                    "unannounced: {pod:?}"
                );
            }

            let asked = self.dice.pick(&[PoolSet::ALL, PoolSet::ALL, PoolSet::of(PoolId(0))]);
            let offered: Vec<_> =
                fitting.iter().filter(|node| asked.contains(pool(node))).collect();
            let found = self.fleet.find(id, asked);
            assert!(found.is_none_or(|node| offered.contains(&&node)), "{pod:?}");
            let best = offered.iter().map(|&&node| self.reference.liking(pod, node)).max();
            assert_eq!(found.map(|node| self.reference.liking(pod, node)), best, "{pod:?}");
            assert!(fitting.iter().all(|node| self.fleet.may_fit(pool(node), &pod.requests)));
        }
    }
}

#[test]
fn the_fleet_agrees_with_the_reference_through_any_history() {
    let seeds = std::env::var("FAIRQ_SEEDS").map_or(60, |count| count.parse().unwrap());
    let (mut no, mut yes) = (0, 0);
    for seed in 0..seeds {
        println!("seed {seed}");
        let mut twins = Twins::new(seed);
        for step in 0..300 {
            twins.step();
            if twins.dice.chance(0.6) {
                twins.compare();
            }
            if step % 20 == 0 {
                twins.fleet.audit().unwrap();
            }
        }
        twins.reference.pods.keys().for_each(|&pod| twins.fleet.remove_pod(pod));
        twins.fleet.audit().unwrap();
        (no, yes) = (no + twins.answers[0], yes + twins.answers[1]);
    }
    assert!(yes * 10 > no && no * 10 > yes, "{yes} yes and {no} no is no fair mix");
}

#[test]
fn remembered_answers_follow_any_changes_to_storage() {
    for seed in 0..100 {
        let mut dice = Dice(StdRng::seed_from_u64(seed));
        let mut bench = Bench::new(&["zone=1", "zone=1", "zone=2"]);
        let claims = |dice: &mut Dice| {
            dice.some(1.0, |dice| PodVolume::Claim(dice.pick(&["a", "b", "c"]).into()))
        };
        let pods: Vec<_> = (0..5)
            .map(|_| bench.add(ruled("", |rules| rules.volumes = claims(&mut dice))))
            .collect();
        let (fleet, nodes) = (&mut bench.fleet, [0, 1, 2].map(NodeId));
        for _ in 0..200 {
            fleet.apply_storage(storage_event(&mut dice));
            let pod = dice.pick(&pods);
            fleet.vacate(pod);
            let before = fleet.pools(pod);
            assert_eq!(
                before.is_empty(),
                !nodes.iter().any(|&node| fleet.could_fit(pod, node)),
                "seed {seed}"
            );
            fleet.take_changes();
            fleet.apply_storage(storage_event(&mut dice));
            assert!(fleet.take_changes().reach || fleet.pools(pod) == before, "seed {seed}");
            let found = fleet.find(pod, PoolSet::ALL);
            assert_eq!(
                found.is_some(),
                nodes.iter().any(|&node| fleet.fits(pod, node)),
                "seed {seed}"
            );
            found.into_iter().for_each(|node| fleet.occupy(pod, node));
            fleet.audit().unwrap();
        }
    }
}

fn storage_event(dice: &mut Dice) -> StorageEvent {
    let (claim, volume) =
        (Key::new("red", dice.pick(&["a", "b", "c"])), Name::new(dice.pick(&["u", "v", "w"])));
    let (node, exists) = (Name::new(dice.pick(&["n0", "n1", "n2"])), dice.chance(0.85));
    let access = AccessModes { read_write_once_pod: dice.chance(0.2), ..AccessModes::default() };
    match dice.0.random_range(0..10) {
        0..3 => {
            let object = Claim {
                uid: dice.pick(&["1", "1", "2"]).into(),
                volume: dice.chance(0.3).then_some(volume),
                bind_completed: dice.chance(0.9),
                selected_node: dice.chance(0.2).then_some(node),
                size: dice.pick(&[1, 2]),
                access,
                ..Claim::default()
            };
            StorageEvent::Claim(claim, exists.then(|| object.into()))
        }
        3..6 => {
            let object = Volume {
                size: dice.pick(&[1, 2]),
                node_affinity: dice.chance(0.8).then(|| dice.some(1.0, Dice::node_term)),
                claim: dice.chance(0.3).then_some(ClaimRef { key: claim, uid: None }),
                available: true,
                disk: Some(Disk {
                    driver: dice.pick(&["d", "e"]).into(),
                    handle: dice.pick(&["1", "2", "3"]).into(),
                }),
                access,
                ..Volume::default()
            };
            StorageEvent::Volume(volume, exists.then(|| object.into()))
        }
        6 | 7 => {
            let provisioner = dice.pick(&["d", ""]).into();
            let class =
                StorageClass { provisioner, waits_for_consumer: true, ..StorageClass::default() };
            StorageEvent::Class("".into(), exists.then(|| class.into()))
        }
        8 => StorageEvent::AttachLimits(
            node,
            exists.then(|| vec![("d".into(), dice.pick(&[0, 1, 2]))]),
        ),
        _ => StorageEvent::Attachment(
            dice.pick(&["x", "y"]).into(),
            exists.then(|| Attachment { node, volume }.into()),
        ),
    }
}
