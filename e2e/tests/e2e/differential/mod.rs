//! fairq and kube-scheduler are asked whether the same random pods may go on the same nodes.
//!
//! A probe is a pod that asks for a resource that only one node has, which pins it without touching any
//! other rule. A cluster holds many small worlds whose label keys differ, so that one probe for each can
//! be put at once. `FAIRQ_PROBES` and `FAIRQ_SEED` set how many there are, and which.

mod world;

use std::collections::BTreeMap;

use fairq_e2e::*;
use http::Method;

use self::world::{NAMESPACES, World};

const MOST_WORLDS: usize = 50;
const MOST_ROUNDS: usize = 20;

fn setting(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |value| value.parse().expect(name))
}

/// For each probe, nothing if it was bound, or else the scheduler's message. Leaves none behind.
fn ask(c: &Cluster, scheduler: &str, probes: &[Value]) -> Vec<Option<String>> {
    let creations = probes.iter().map(|probe| {
        let mut pod = probe.clone();
        pod["spec"]["schedulerName"] = json!(scheduler);
        (pods_in(text(&pod["metadata"]["namespace"])), pod)
    });
    c.api().call_all(Method::POST, creations).must();
    let verdict = |pod: &Value| {
        let condition = condition_of(pod, "PodScheduled");
        match (node_of(pod), text(&condition["reason"])) {
            (Some(_), _) => Some(None),
            (None, "Unschedulable") => Some(Some(text(&condition["message"]).to_owned())),
            (None, _) => None,
        }
    };
    let verdicts = c.until(&format!("{scheduler} to judge every probe"), || {
        let pods = c.group("probe");
        let by_name: BTreeMap<_, _> = pods.iter().map(|pod| (name_of(pod), pod)).collect();
        probes.iter().map(|probe| verdict(by_name.get(name_of(probe))?)).collect::<Option<Vec<_>>>()
    });
    let deletions = probes.iter().map(|probe| (pod_path(probe), json!({"gracePeriodSeconds": 0})));
    c.api().call_all(Method::DELETE, deletions).must();
    verdicts
}

/// A scheduler that has not yet seen the last probe leave may refuse for a moment, so only a
/// difference that lasts is one.
fn settle(c: &Cluster, probe: &Value) -> Option<String> {
    let probes = std::slice::from_ref(probe);
    let mut differences = Vec::new();
    for _ in 0..3 {
        let [theirs, ours] =
            ["default-scheduler", "fairq"].map(|name| ask(c, name, probes).remove(0));
        if theirs.is_some() == ours.is_some() {
            return ours;
        }
        differences.push(format!("kube-scheduler: {theirs:?}\nfairq: {ours:?}"));
    }
    let world = format!("labelSelector=world%3D{}", text(&probe["metadata"]["labels"]["world"]));
    let show = |path: &str| {
        let objects = c.list(&format!("{path}?{world}"));
        let lines = objects.iter().map(|object| {
            let metadata = &object["metadata"];
            let (namespace, labels) = (&metadata["namespace"], &metadata["labels"]);
            format!("{namespace} {} {labels} {}", name_of(object), object["spec"])
        });
        lines.collect::<Vec<_>>().join("\n")
    };
    fail(format!(
        "{}\nprobe: {probe}\nnodes:\n{}\npods:\n{}",
        differences[0],
        show(NODES),
        show(PODS)
    ))
}

#[test]
fn fairq_and_kube_scheduler_agree_on_whether_a_pod_may_go_on_a_node() {
    let (wanted, mut seed) = (setting("FAIRQ_PROBES", 240), setting("FAIRQ_SEED", 0));
    let (mut yes, mut no, mut repeated) = (0, 0, 0);
    let mut clauses = BTreeMap::<String, usize>::new();
    while yes + no < wanted {
        let c = Cluster::new();
        for (name, team) in NAMESPACES {
            c.namespace(name, json!({"team": team}));
            c.pods("trial", 1).namespace(name).await_admission();
        }
        let count = wanted.div_ceil(8).min(MOST_WORLDS);
        let mut worlds: Vec<_> = (seed..seed + count).map(World::new).collect();
        seed += count;
        world::create(&c, &mut worlds);
        c.kube_scheduler();
        let _fairq = c.start();

        for _ in 0..(wanted - yes - no).div_ceil(count).min(MOST_ROUNDS) {
            let probes: Vec<_> = worlds.iter_mut().map(World::probe).collect();
            let (theirs, ours) = (ask(&c, "default-scheduler", &probes), ask(&c, "fairq", &probes));
            for ((probe, theirs), mut ours) in probes.iter().zip(theirs).zip(ours) {
                if theirs.is_some() != ours.is_some() {
                    ours = settle(&c, probe);
                    repeated += 1;
                }
                *(if ours.is_none() { &mut yes } else { &mut no }) += 1;
                // fairq names first what stopped the node that came nearest, which is often the probe's.
                if let Some(clause) =
                    ours.as_deref().and_then(|message| message.split([':', ';']).nth(1))
                {
                    let words = clause.split(' ').filter(|word| !word.contains(char::is_numeric));
                    *clauses.entry(words.take(7).collect::<Vec<_>>().join(" ")).or_default() += 1;
                }
            }
        }
        println!("{yes} yes, {no} no, {repeated} asked again");
    }
    println!("First named: {clauses:#?}");
    assert!(yes * 3 > no && no * 3 > yes, "{yes} yes and {no} no is no fair mix");
}
