//! The cluster that the benchmarks share: 1,000 queues on three levels, three namespaces in each
//! leaf, and applications of 15 pods, with the names and labels that real ones have.

use std::time::Duration;

use fairq_engine::*;
use smol_str::format_smolstr as name;

pub const NODES: usize = 5_000;
pub const PODS: usize = 150_000;
pub const PODS_AN_APPLICATION: usize = 15;
pub const HOST: &str = "kubernetes.io/hostname";
pub const ZONE: &str = "topology.kubernetes.io/zone";
pub const ZONES: [&str; 3] = ["eu-west-1a", "eu-west-1b", "eu-west-1c"];

const DEPARTMENTS: usize = 10;
const TEAMS: usize = 90;
const LEAVES: usize = 900;
pub const NAMESPACES: usize = 3 * LEAVES;
const GIB: Amount = 1 << 30;

/// Millicores and GiB. An application's pods have one of these sizes, about 1.9 cores on average.
const SIZES: [(Amount, Amount); 8] =
    [(500, 1), (500, 4), (1000, 2), (1000, 8), (2000, 4), (2000, 8), (4000, 8), (4000, 16)];

/// The same number gives the same result, and neighbours give unrelated ones.
pub fn scramble(number: usize) -> usize {
    let mixed = (number as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((mixed ^ (mixed >> 32)).wrapping_mul(0xd6e8_feb8_6659_fd93) >> 32) as usize
}

pub fn labelled<const N: usize>(pairs: [(&str, &str); N]) -> Labels {
    pairs.into_iter().collect()
}

pub fn queue(name: Name, spec: QueueSpec) -> Event {
    Event::Queue(name, Some(Box::new(spec.into())))
}

pub fn department(index: usize, weight: f64) -> Event {
    let terms = Terms { weight: Some(weight), ..Terms::default() };
    queue(name!("department-{index}"), QueueSpec { terms, ..QueueSpec::default() })
}

/// One queue in three has a guarantee, and one in seven a cap.
fn child(name: Name, parent: Name, index: usize, siblings_and_cousins: usize) -> Event {
    let even = Portion::WHOLE / siblings_and_cousins as u32;
    let of_cpu = |every: usize, parts| {
        let portion = (Name::new_static("cpu"), Portion::Billionths(parts));
        index.is_multiple_of(every).then_some(portion).into_iter().collect()
    };
    let weight = Some((1 + scramble(index) % 4) as f64);
    let terms = Terms { weight, guaranteed: of_cpu(3, even / 2), max: of_cpu(7, even * 4) };
    queue(name, QueueSpec { parent: Some(parent), terms, ..QueueSpec::default() })
}

pub fn node_name(index: usize) -> Name {
    let [_, a, b, c] = (index as u32).to_be_bytes();
    name!("ip-10-{a}-{b}-{c}.eu-west-1.compute.internal")
}

fn node(index: usize, cores: Amount) -> Event {
    let name = node_name(index);
    let labels = labelled([
        ("kubernetes.io/arch", "amd64"),
        (HOST, &name),
        ("kubernetes.io/os", "linux"),
        ("node.kubernetes.io/instance-type", "m7i.16xlarge"),
        ("topology.kubernetes.io/region", "eu-west-1"),
        (ZONE, ZONES[index % ZONES.len()]),
    ]);
    let allocatable = vec![
        ("cpu".into(), cores * 1000),
        ("ephemeral-storage".into(), 500 * GIB),
        ("memory".into(), 256 * GIB),
        ("pods".into(), 110),
    ];
    Event::Node(name, Some(Box::new(Node { labels, allocatable, ready: true, ..Node::default() })))
}

/// Everything but the pods.
pub fn objects(nodes: usize, cores: Amount) -> impl Iterator<Item = Event> {
    let departments = (0..DEPARTMENTS).map(|index| department(index, 1.0));
    let teams = (0..TEAMS).map(|index| {
        child(name!("team-{index}"), name!("department-{}", index % DEPARTMENTS), index, TEAMS)
    });
    let leaves = (0..LEAVES).map(|index| {
        child(name!("project-{index}"), name!("team-{}", index % TEAMS), index, LEAVES)
    });
    let namespaces = (0..NAMESPACES).map(|index| {
        let name = name!("tenant-{index}");
        let labels = labelled([("kubernetes.io/metadata.name", &name)]);
        Event::Namespace(name, Some(labels))
    });
    let nodes = (0..nodes).map(move |index| node(index, cores));
    departments.chain(teams).chain(leaves).chain(namespaces).chain(nodes)
}

/// Over all of one namespace's pods.
pub fn budget(namespace: usize) -> Event {
    let selector = Some((&labelled([("app.kubernetes.io/name", "feature-extraction")])).into());
    let key = Key::new(name!("tenant-{namespace}"), "budget");
    Event::Budget(key, Some(Budget { selector, disruptions_allowed: 10 }))
}

pub fn uid(index: usize) -> Name {
    name!("{:08x}-7c1e-4b52-9d3a-{index:012x}", scramble(index))
}

pub fn index_of(uid: &str) -> Option<usize> {
    usize::from_str_radix(uid.rsplit('-').next()?, 16).ok()
}

/// A waiting pod of a Job.
pub fn pod(index: usize) -> Pod {
    let application = index / PODS_AN_APPLICATION;
    let namespace = application % NAMESPACES;
    let job = name!("feature-extraction-{:08x}-{application}", scramble(application));
    let job_uid = uid(usize::from(u16::MAX) << 32 | application);
    let (cpu, memory) = SIZES[scramble(application) % SIZES.len()];
    let tolerate = |key: &str| Toleration {
        key: Some(key.into()),
        value: None,
        effect: Some(TaintEffect::NoExecute),
    };
    let tolerations = ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"];
    Pod {
        key: Key::new(name!("tenant-{namespace}"), name!("{job}-{:05x}", index % 0x10_0000)),
        labels: labelled([
            ("app.kubernetes.io/name", "feature-extraction"),
            ("batch.kubernetes.io/controller-uid", &job_uid),
            ("batch.kubernetes.io/job-name", &job),
            ("controller-uid", &job_uid),
            ("job-name", &job),
            (labels::QUEUE, &name!("project-{}", namespace % LEAVES)),
        ]),
        owner: Some(Owner { kind: "Job".into(), name: job, uid: job_uid }),
        ours: true,
        grace_period: Duration::from_secs(30),
        requests: vec![("cpu".into(), cpu), ("memory".into(), memory * GIB)],
        constraints: Constraints {
            tolerations: tolerations.map(tolerate).into(),
            ..Constraints::default()
        },
        ..Pod::default()
    }
}
