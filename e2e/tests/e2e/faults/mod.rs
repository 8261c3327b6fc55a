//! What clusters do to a scheduler. Throughout, the kubelets fail a test that overcommits a node.

mod load;
pub mod proxy;

use std::time::{Duration, Instant};

use fairq_e2e::*;

use self::load::{CAP, Load};
use self::proxy::Proxy;

const LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/fairq-system/leases/fairq";

fn replica(launch: Launch) -> Fairq {
    let fairq = launch.args(["--leader-elect=true"]).spawn();
    fairq.ready();
    fairq
}

fn leads(fairq: &Fairq) -> bool {
    fairq.metric("fairq_leader", "") == Some(1.0)
}

fn binds(fairq: &Fairq) -> f64 {
    fairq.metric("fairq_binds_total", "").unwrap_or_default()
}

/// Waits until it has bound enough pods to fill the cluster again.
fn keeps_binding(c: &Cluster, fairq: &Fairq) {
    let before = binds(fairq);
    c.until("more bindings", || (binds(fairq) > before + 150.0).then_some(()));
}

/// Does something to the leader, and prints how soon the standby binds.
fn fail_over(c: &Cluster, standby: &Fairq, fault: &str, inflict: impl FnOnce()) {
    assert_eq!(binds(standby), 0.0);
    let start = Instant::now();
    inflict();
    c.until("the standby to bind", || (binds(standby) > 0.0).then_some(()));
    println!("binding resumed {:.1?} after {fault}", start.elapsed());
    keeps_binding(c, standby);
}

/// The series that say what each queue has, wants and is owed.
fn accounts(fairq: &Fairq) -> Vec<String> {
    let names = ["allocated", "demand", "fair_share", "capacity", "pending_pods", "active_users"];
    let wanted = |line: &&str| {
        !line.ends_with(" 0")
            && names.iter().any(|name| line.starts_with(&format!("fairq_queue_{name}{{")))
    };
    let mut lines: Vec<_> = fairq.metrics().lines().filter(wanted).map(str::to_owned).collect();
    lines.sort();
    lines
}

#[test]
fn five_thousand_pods_get_through_every_fault_and_leave_true_accounts() {
    let c = Cluster::fresh();
    c.nodes(16).cpu(8).create();
    let doomed_node =
        c.nodes(1).cpu(8).spec("taints: [{key: doomed, effect: NoSchedule}]").create();
    c.queues(&["resident", "doomed"], "");
    c.pods("resident", 4).queue("resident").on("n0").create();
    c.pods("doomed", 4).queue("resident").on("n1").create();
    let load = Load::start(&c);

    let first = replica(c.launch());
    keeps_binding(&c, &first);
    let second = replica(c.launch());
    fail_over(&c, &second, "a clean stop", || first.signal("TERM"));
    assert!(first.wait().success());

    let proxy = Proxy::start(&c);
    let third = replica(proxy.launch(&c));
    fail_over(&c, &third, "kill -9", || second.kill());

    let (paused_proxy, proxy) = (proxy, Proxy::start(&c));
    let leader = replica(proxy.launch(&c));
    fail_over(&c, &leader, "a pause", || third.signal("STOP"));
    wakes_up_and_binds_nothing_new(&c, &load, &third, &paused_proxy);

    c.plane().restart_api_server().must();
    keeps_binding(&c, &leader);

    let standby = replica(c.launch());
    proxy.expire_watches(|| {
        c.delete(&format!(
            "{}?labelSelector=group%3Ddoomed&gracePeriodSeconds=0",
            pods_in("default")
        ));
        c.delete(&format!("{NODES}/{}", doomed_node[0]));
        c.delete(&format!("{QUEUES}/doomed"));
    });
    c.eventually(|| proxy.state().expired.contains(PODS), false);
    c.eventually(|| leader.metric("fairq_queue_info", "queue: doomed"), None);
    keeps_binding(&c, &leader);

    proxy.state().faulty = true;
    let enough = (load.tally().made + 600).max(5_000);
    while load.tally().made < enough {
        keeps_binding(&c, &leader);
    }
    load.tally().stopped = true;
    c.eventually(|| load.tally().waiting.clone(), std::collections::HashSet::new());
    c.reaches("small: 0, large: 0, capped: 0");
    assert_eq!(proxy.state().binding_faults.len(), 3);

    // Room that had leaked would leave some of these waiting.
    c.pods("to-the-cap", 25).queue("capped").create();
    c.pods("the-rest", 104).queue("small").create();
    c.reaches("to-the-cap: 20, the-rest: 104, resident: 4");
    c.waits("to-the-cap", "QueueLimit: 5");
    assert_eq!(load.tally().capped_peak, CAP);

    proxy.state().faulty = false;
    c.eventually(
        || leader.metric("fairq_queue_allocated", "queue: root, resource: cpu"),
        Some(128.0),
    );
    // Demand, shares and reasons may follow the allocation by a review.
    let last = c.until("the leader's accounts to come to rest", || {
        let before = accounts(&leader);
        std::thread::sleep(Duration::from_secs(2));
        (!before.is_empty() && accounts(&leader) == before).then_some(before)
    });
    leader.signal("TERM");
    c.eventually(|| accounts(&standby), last.clone());
    standby.signal("TERM");
    let fresh = replica(c.launch());
    c.eventually(|| accounts(&fresh), last);
}

/// A binding that was on its way out at the pause may still be sent. It is harmless once its pod
/// is bound, so the old leader is woken only then; it must not bind any later pod.
fn wakes_up_and_binds_nothing_new(c: &Cluster, load: &Load, paused: &Fairq, proxy: &Proxy) {
    let older = load.tally().waiting.clone();
    c.eventually(|| load.tally().waiting.is_disjoint(&older), true);
    proxy.state().bound.clear();
    let newer = load.tally().waiting.clone();
    paused.signal("CONT");
    assert_eq!(paused.wait().code(), Some(1));
    assert_eq!(proxy.state().bound.iter().find(|pod| newer.contains(*pod)), None);
}

#[test]
fn the_standby_is_ready_and_silent_until_the_leader_hands_over() {
    let c = Cluster::new();
    c.nodes(1).create();
    c.pods("early", 2).create();
    let leader = replica(c.launch());
    c.reaches("early: 2");
    let standby = replica(c.launch());
    c.stays(|| [leads(&leader), leads(&standby)], [true, false]);
    c.eventually(|| leader.metrics().contains("queue=\"default\""), true);
    assert!(!standby.metrics().contains("queue=\""));

    let holder = || c.get(LEASE)["spec"]["holderIdentity"].take();
    let first_holder = holder();
    leader.signal("TERM");
    assert!(leader.wait().success());
    assert_ne!(holder(), first_holder, "the lease is released, not left to run out");
    c.pods("late", 7).create();
    c.settles("early: 2, late: 6");
    c.eventually(|| leads(&standby), true);
}

#[test]
fn a_leader_that_cannot_renew_writes_nothing_until_it_can() {
    let c = Cluster::new();
    c.nodes(1).create();
    c.pods("early", 1).create();
    let proxy = Proxy::start(&c);
    let leader = replica(proxy.launch(&c));
    c.reaches("early: 1");
    c.eventually(|| binds(&leader), 1.0);
    proxy.state().refuses_leases = true;
    // A slow watch also stops it from counting as the leader, but only the lease hides its queues.
    c.eventually(|| (leads(&leader), leader.metric("fairq_binds_total", "")), (false, None));
    c.pods("late", 1).create();
    c.pods("huge", 1).cpu(100).create();
    c.stays(|| c.placed("late").len() + c.reasons("huge").len(), 0);

    proxy.state().refuses_leases = false;
    c.reaches("late: 1");
    c.waits("huge", "Unschedulable: 1");
}

#[test]
fn a_leader_whose_watches_hang_is_neither_ready_nor_counted_until_they_are_back() {
    let c = Cluster::new();
    c.nodes(1).create();
    let proxy = Proxy::start(&c);
    let leader = replica(proxy.launch(&c));
    c.eventually(|| leads(&leader), true);
    proxy.expire_watches(|| {
        c.eventually(|| leads(&leader), false);
        c.pods("late", 1).create();
        c.stays(|| leader.get("/readyz").is_ok() || leads(&leader), false);
    });
    c.reaches("late: 1");
    c.eventually(|| leads(&leader), true);
}

#[test]
fn a_slow_eviction_spares_a_new_pod_of_its_victims_name() {
    let c = Cluster::new();
    c.nodes(1).cpu(1).create();
    c.queue("old", "");
    c.queue("new", "guaranteed: {cpu: 1}");
    c.preempt_after("1s");
    c.pods("old", 1).queue("old").on("n0").create();
    c.pods("new", 1).queue("new").create();
    let proxy = Proxy::start(&c);
    proxy.state().delays = Some("/eviction");
    let _fairq = replica(proxy.launch(&c));
    c.eventually(|| proxy.state().evictions > 0, true);

    let path = format!("{}/old-1", pods_in("default"));
    c.delete(&format!("{path}?gracePeriodSeconds=0"));
    let namesake = "metadata: {name: old-1}, spec: {containers: [{name: c, image: none}]}";
    c.create(&pods_in("default"), namesake);
    proxy.state().delays = None;
    // The API server retries the conflict for as long as fairq waits, so no answer can be counted on.
    c.reaches("new: 1");
    let is_staying = |pod: Value| pod["metadata"]["deletionTimestamp"].is_null();
    c.stays(|| c.api().get(&path).is_ok_and(is_staying), true);
}

#[test]
fn a_slow_binding_spares_a_new_pod_of_the_same_name() {
    let c = Cluster::new();
    c.nodes(1).cpu(1).create();
    c.pods("old", 1).create();
    let proxy = Proxy::start(&c);
    proxy.state().delays = Some("/binding");
    let _fairq = replica(proxy.launch(&c));
    c.eventually(|| proxy.state().bound.is_empty(), false);

    let path = format!("{}/old-1", pods_in("default"));
    c.delete(&path);
    let namesake = "metadata: {name: old-1}, spec: {containers: [{name: c, image: none}]}";
    c.create(&pods_in("default"), namesake);
    proxy.state().delays = None;
    c.pods("next", 1).create();
    c.reaches("next: 1");
    c.stays(|| node_of(&c.get(&path)).is_none(), true);
}

#[test]
fn a_restart_does_not_reset_a_starvation() {
    let c = Cluster::new();
    c.nodes(1).cpu(4).create();
    c.queue("a", "preemption: {preemptible: false}");
    c.queue("b", "guaranteed: {cpu: 2}");
    c.pods("a", 4).queue("a").on("n0").create();
    c.pods("b", 4).queue("b").create();
    let starved = |fairq: &Fairq, below: &str| {
        fairq.metric("fairq_queue_starved_seconds", json!({"queue": "b", "below": below}))
    };

    let first = c.start();
    c.eventually(|| c.condition("b", "Starved")["status"].take(), "True");
    c.eventually(|| starved(&first, "guarantee") >= Some(4.0), true);
    let (since, killed) =
        (c.condition("b", "Starved")["lastTransitionTime"].take(), Instant::now());
    first.kill();

    let second = c.start();
    // A clock that began again would never get ahead of the time since the restart.
    for below in ["guarantee", "fair_share"] {
        c.eventually(|| starved(&second, below) > Some(killed.elapsed().as_secs_f64() + 1.0), true);
    }
    assert_eq!(c.condition("b", "Starved")["lastTransitionTime"], since);
}
