//! A fleet, and terse ways to fill it.

use fairq_engine::fleet::{Fleet, Footprint};
use fairq_engine::*;

pub const HOST: &str = "kubernetes.io/hostname";
pub const ZONE: &str = "zone";
pub const GPU: ResourceId = ResourceId(3);

/// From `a=1,b=2`.
pub fn labels(text: &str) -> Labels {
    text.split(',').filter_map(|pair| pair.split_once('=')).collect()
}

pub fn selector(text: &str) -> Selector {
    Selector::from(&labels(text))
}

pub fn requirement(key: &str, operator: Operator, values: &[&str]) -> Requirement {
    Requirement { key: key.into(), operator, values: values.iter().map(Name::new).collect() }
}

pub fn node_term(text: &str) -> NodeTerm {
    NodeTerm { labels: selector(text), fields: Vec::new() }
}

pub fn term(text: &str, key: &str) -> PodTerm {
    PodTerm { selector: Some(selector(text)), topology_key: key.into(), ..PodTerm::default() }
}

pub fn spread(text: &str, key: &str) -> Spread {
    Spread { selector: Some(selector(text)), topology_key: key.into(), ..Spread::default() }
}

pub fn taint(key: &str, value: &str, effect: TaintEffect) -> Taint {
    Taint { key: key.into(), value: value.into(), effect }
}

pub fn size(cores: Amount, gpus: Amount, slots: Amount) -> Resources {
    [(ResourceId::CPU, cores * 1000), (GPU, gpus), (ResourceId::PODS, slots)].into_iter().collect()
}

/// A pod of one core, with these labels.
pub fn pod(text: &str) -> Footprint {
    sized(text, 1, 0)
}

pub fn sized(text: &str, cores: Amount, gpus: Amount) -> Footprint {
    let requests = size(cores, gpus, 1);
    Footprint { namespace: "red".into(), labels: labels(text), requests, ..Footprint::default() }
}

pub fn ruled(text: &str, edit: impl FnOnce(&mut Rules)) -> Footprint {
    let mut rules = Rules::default();
    edit(&mut rules);
    Footprint { constraints: rules.into(), ..pod(text) }
}

pub struct Bench {
    pub fleet: Fleet,
    nodes: u32,
    pods: u32,
}

impl Bench {
    pub fn empty(packing: Packing) -> Self {
        Self { fleet: Fleet::new(packing), nodes: 0, pods: 0 }
    }

    /// Nodes `n0`, `n1` and so on, of 8 cores, with these labels.
    pub fn new(nodes: &[&str]) -> Self {
        let mut bench = Self::empty(Packing::Pack);
        nodes.iter().for_each(|text| bench.add_node(text, size(8, 0, 110)));
        bench
    }

    pub fn add_node(&mut self, text: &str, allocatable: Resources) {
        let name = Name::new(format!("n{}", self.nodes));
        let node = Node {
            labels: labels(&format!("{text},{HOST}={name}")),
            ready: true,
            ..Node::default()
        };
        let id = self.fleet.node_id(&name);
        self.fleet.set_node(id, node, allocatable, Some(PoolId(0)));
        self.nodes += 1;
    }

    pub fn edit_node(&mut self, number: u32, edit: impl FnOnce(&mut Node)) {
        let mut node = self.fleet.node(NodeId(number)).unwrap().clone();
        edit(&mut node);
        self.fleet.set_node(NodeId(number), node, size(8, 0, 110), Some(PoolId(0)));
    }

    pub fn add(&mut self, footprint: Footprint) -> PodId {
        self.pods += 1;
        self.fleet.set_pod(PodId(self.pods), footprint);
        PodId(self.pods)
    }

    pub fn run(&mut self, node: u32, footprint: Footprint) -> PodId {
        let pod = self.add(footprint);
        self.fleet.occupy(pod, NodeId(node));
        pod
    }

    /// Puts it where `find` says.
    pub fn place(&mut self, footprint: Footprint) -> Option<u32> {
        let pod = self.add(footprint);
        let node = self.fleet.find(pod, PoolSet::ALL)?;
        self.fleet.occupy(pod, node);
        Some(node.0)
    }

    /// The nodes that it fits, one digit each.
    pub fn fitting(&mut self, footprint: Footprint) -> String {
        let pod = self.add(footprint);
        let nodes: Vec<_> =
            (0..self.nodes).filter(|&node| self.fleet.fits(pod, NodeId(node))).collect();
        let found = self.fleet.find(pod, PoolSet::ALL);
        assert!(
            found.map_or(nodes.is_empty(), |node| nodes.contains(&node.0)),
            "{found:?} of {nodes:?}"
        );
        self.fleet.audit().unwrap();
        self.fleet.remove_pod(pod);
        nodes.iter().map(u32::to_string).collect()
    }

    pub fn explain(&mut self, pod: PodId) -> String {
        let mut names = ResourceNames::default();
        assert_eq!(names.id(&"nvidia.com/gpu".into()), GPU);
        self.fleet.explain(pod, &names).to_string()
    }

    pub fn why(&mut self, footprint: Footprint) -> String {
        let pod = self.add(footprint);
        self.explain(pod)
    }
}
