//! The clusters and pods that are measured.

use anyhow::Result;
use fairq_e2e::trace::Trace;
use fairq_e2e::{
    ControlPlane, GPU, NODES, QUEUES, Value, json, name_of, pods_in, retry, scratch_folder,
};
use http::Method;
use tempfile::TempDir;

const APPLICATIONS: usize = 100;
const GANG: usize = 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Like,
    AntiAffinity,
    Sizes,
    Applications,
    Gangs,
    Trace,
}

pub struct Backlog {
    pub title: String,
    pub shape: Shape,
    pub nodes: Vec<Value>,
    pub pods: Vec<Value>,
    pub queues: usize,
}

impl Backlog {
    pub fn synthetic(shape: Shape, nodes: usize, pods: usize) -> Self {
        let pods = (0..pods.next_multiple_of(GANG)).map(|number| synthetic_pod(shape, number));
        Self::new(
            shape,
            (0..nodes).map(|number| node(number, 32_000, 256 << 10, 0)).collect(),
            pods.collect(),
        )
    }

    /// Every pod of the trace at once. A scale below 1 takes an even sample.
    pub fn traced(trace: &Trace, scale: f64) -> Self {
        let step = scale.recip().ceil() as usize;
        let nodes = trace.nodes.iter().step_by(step).enumerate();
        let pods = trace.pods.iter().step_by(step).enumerate();
        Self::new(
            Shape::Trace,
            nodes
                .map(|(number, row)| node(number, row.cpu_milli, row.memory_mib, row.gpu))
                .collect(),
            pods.map(|(number, row)| {
                pod(number, number, row.cpu_milli, row.memory_mib, row.num_gpu)
            })
            .collect(),
        )
    }

    fn new(shape: Shape, nodes: Vec<Value>, pods: Vec<Value>) -> Self {
        let name = match shape {
            Shape::Like => "Like pods",
            Shape::AntiAffinity => "Anti-affinity by host",
            Shape::Sizes => "All sizes different",
            Shape::Applications => "One-pod applications",
            Shape::Gangs => "Gangs of ten",
            Shape::Trace => "Trace",
        };
        let title = format!("{name}, {} pods on {} nodes", pods.len(), nodes.len());
        Self { title, shape, nodes, pods, queues: APPLICATIONS }
    }

    /// Spreads the pods over this many queues, each pod an application.
    pub fn in_queues(mut self, queues: usize) -> Self {
        for (number, pod) in self.pods.iter_mut().enumerate() {
            pod["metadata"]["labels"] = json!({"fairq.dev/queue": format!("q{}", number % queues)});
        }
        // Pods that are made later name any of the usual queues.
        Self { queues: queues.max(self.queues), ..self }
    }

    /// Puts the pods on the nodes in turn.
    pub fn bound(mut self) -> Self {
        for (pod, node) in self.pods.iter_mut().zip(self.nodes.iter().cycle()) {
            pod["spec"]["nodeName"] = json!(name_of(node));
        }
        self
    }

    /// Loads everything into a control plane, and keeps its data.
    pub fn load(&self) -> Result<Loaded> {
        eprintln!("{}: loading", self.title);
        let plane = ControlPlane::start()?;
        plane.install_chart()?;
        let queue = |number| json!({"apiVersion": "fairq.dev/v1alpha1", "kind": "Queue", "metadata": {"name": format!("q{number}")}, "spec": {}});
        let queues: Vec<_> = (0..self.queues).map(queue).collect();
        for (path, objects) in
            [(QUEUES, &queues), (NODES, &self.nodes), (&pods_in("default"), &self.pods)]
        {
            plane.api().call_all(
                Method::POST,
                objects.iter().map(|object| (path.to_owned(), object.clone())),
            )?;
        }
        let folder = scratch_folder()?;
        plane.save(&folder.path().join("etcd"))?;
        Ok(Loaded(folder))
    }
}

/// The chart's admission policies cost the API server time for every binding, whoever makes it.
/// Only a cluster that runs fairq has them.
#[derive(Clone, Copy, PartialEq)]
pub enum Policies {
    With,
    Without,
}

/// etcd's data with a backlog in it.
pub struct Loaded(TempDir);

impl Loaded {
    /// A control plane on a copy of the data, with its caches filled.
    pub fn start(&self, policies: Policies) -> Result<ControlPlane> {
        let plane = ControlPlane::start_from(Some(&self.0.path().join("etcd")))?;
        if policies == Policies::Without {
            plane
                .api()
                .delete("/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies")?;
        }
        for path in [QUEUES, NODES, fairq_e2e::PODS, "/apis/fairq.dev/v1alpha1/applications"] {
            retry(|| plane.api().get(&format!("{path}?resourceVersion=0&labelSelector=nothing")))?;
        }
        std::thread::sleep(std::time::Duration::from_secs(2));
        Ok(plane)
    }
}

pub fn synthetic_pod(shape: Shape, number: usize) -> Value {
    let application = if shape == Shape::Gangs { number / GANG } else { number % APPLICATIONS };
    let (cpu, memory) = match shape {
        Shape::Sizes => (100 + number as u64 * 7 % 1_901, 256 + number as u64 % 20_011),
        _ => (1_000, 2_048),
    };
    let mut pod = pod(number, application, cpu, memory, 0);
    let label = json!({"fairq.dev/application": format!("app{application}")});
    if shape != Shape::Applications {
        pod["metadata"]["labels"]["fairq.dev/application"] = label["fairq.dev/application"].clone();
    }
    if shape == Shape::Gangs {
        pod["metadata"]["annotations"] = json!({"fairq.dev/min-members": GANG.to_string()});
    }
    if shape == Shape::AntiAffinity {
        let term = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": label}});
        pod["spec"]["affinity"] =
            json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
    }
    pod
}

fn pod(number: usize, application: usize, millicores: u64, mebibytes: u64, gpus: u64) -> Value {
    let mut resources =
        json!({"requests": {"cpu": format!("{millicores}m"), "memory": format!("{mebibytes}Mi")}});
    if gpus > 0 {
        resources["limits"] = json!({GPU: gpus.to_string()});
    }
    let queue = format!("q{}", application % APPLICATIONS);
    json!({
        "metadata": {"name": format!("p{number}"), "labels": {"fairq.dev/queue": queue}},
        "spec": {"schedulerName": "fairq", "containers": [{"name": "main", "image": "pause", "resources": resources}]},
    })
}

fn node(number: usize, millicores: u64, mebibytes: u64, gpus: u64) -> Value {
    let name = format!("n{number}");
    let mut size =
        json!({"cpu": format!("{millicores}m"), "memory": format!("{mebibytes}Mi"), "pods": "110"});
    if gpus > 0 {
        size[GPU] = json!(gpus.to_string());
    }
    json!({
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name}},
        "status": {"capacity": size, "allocatable": size, "conditions": [{"type": "Ready", "status": "True"}]},
    })
}
