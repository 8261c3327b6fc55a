//! Claims, volumes and attach limits.

use fairq_engine::fleet::Footprint;
use fairq_engine::*;

use crate::bench::*;

const DRIVER: &str = "csi.example.com";

fn key(claim: &str) -> Key {
    Key::new("red", claim)
}

fn unbound(class: &str, size: Amount) -> Claim {
    Claim { uid: "uid".into(), class: class.into(), size, ..Claim::default() }
}

fn bound(volume: &str) -> Claim {
    Claim { volume: Some(volume.into()), bind_completed: true, ..unbound("", 1) }
}

fn local(node: &str, size: Amount) -> Volume {
    let node_affinity = Some(vec![node_term(&format!("{HOST}={node}"))]);
    Volume {
        class: "local".into(),
        size,
        node_affinity,
        available: true,
        version: "7".into(),
        ..Volume::default()
    }
}

fn disk(handle: &str) -> Disk {
    Disk { driver: DRIVER.into(), handle: handle.into() }
}

fn mounting(volumes: impl IntoIterator<Item = PodVolume>) -> Footprint {
    ruled("", |rules| rules.volumes = volumes.into_iter().collect())
}

fn claiming(claims: &[&str]) -> Footprint {
    mounting(claims.iter().map(|&claim| PodVolume::Claim(claim.into())))
}

impl Bench {
    /// Three nodes, and the classes `local` and `dynamic`, which wait for a pod.
    fn with_storage() -> Self {
        let mut bench = Self::new(&["zone=a", "zone=a", "zone=b"]);
        bench.class("local", "kubernetes.io/no-provisioner", |_| ());
        bench.class("dynamic", DRIVER, |_| ());
        bench
    }

    fn class(&mut self, name: &str, provisioner: &str, edit: impl FnOnce(&mut StorageClass)) {
        let mut class = StorageClass {
            provisioner: provisioner.into(),
            waits_for_consumer: true,
            ..StorageClass::default()
        };
        edit(&mut class);
        self.fleet.apply_storage(StorageEvent::Class(name.into(), Some(class.into())));
    }

    fn claim(&mut self, name: &str, claim: Claim) {
        self.fleet.apply_storage(StorageEvent::Claim(key(name), Some(claim.into())));
    }

    fn volume(&mut self, name: &str, volume: Volume) {
        self.fleet.apply_storage(StorageEvent::Volume(name.into(), Some(volume.into())));
    }

    fn volumes_for(&self, pod: PodId) -> Vec<String> {
        let describe = |action| match action {
            VolumeAction::Bind { claim, volume, .. } => format!("{} gets {volume}", claim.name),
            VolumeAction::Provision { claim, node, .. } => format!("{} on {node}", claim.name),
        };
        self.fleet.volume_actions(pod).into_iter().map(describe).collect()
    }
}

#[test]
fn a_claim_that_cannot_be_used_leaves_a_pod_no_pool() {
    let mut bench = Bench::with_storage();
    bench.volume("v", Volume::default());
    bench.class("eager", DRIVER, |class| class.waits_for_consumer = false);
    let pod = bench.add(claiming(&["c"]));
    assert_eq!(bench.explain(pod), "Waiting for a volume: PersistentVolumeClaim c does not exist.");
    for (claim, words) in [
        (Claim { lost: true, ..bound("v") }, "has lost its volume"),
        (Claim { deleting: true, ..bound("v") }, "is being deleted"),
        (Claim { bind_completed: false, ..bound("v") }, "is not bound"),
        (bound("gone"), "a volume that does not exist"),
        (unbound("eager", 1), "is not bound"),
        (unbound("unknown", 1), "is not bound"),
        (unbound("local", 1), "finds no available volume"),
    ] {
        bench.claim("c", claim);
        assert!(bench.fleet.pools(pod).is_empty(), "{words}");
        assert_eq!(bench.fleet.find(pod, PoolSet::ALL), None);
        assert!(bench.explain(pod).contains(words), "{}", bench.explain(pod));
    }
    bench.fleet.take_changes();
    bench.claim("other", bound("v"));
    assert!(!bench.fleet.take_changes().reach);
    bench.volume("new", local("n1", 1));
    assert!(bench.fleet.take_changes().reach);
    assert_eq!(bench.fleet.find(pod, PoolSet::ALL), Some(NodeId(1)));
}

#[test]
fn an_ephemeral_claim_must_belong_to_its_pod() {
    let mut bench = Bench::with_storage();
    bench.claim("c", Claim { controller: Some("me".into()), ..unbound("dynamic", 1) });
    let of =
        |uid: &str| mounting([PodVolume::Ephemeral { claim: "c".into(), pod_uid: uid.into() }]);
    assert_eq!(bench.fitting(of("me")), "012");
    assert_eq!(bench.fitting(of("another")), "");
}

#[test]
fn a_bound_volume_ties_a_pod_by_affinity_and_by_zone() {
    let (zone, beta) = ("topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone");
    let region = "topology.kubernetes.io/region=r";
    let mut bench =
        Bench::new(&[&format!("{zone}=a"), &format!("{zone}=b"), &format!("{beta}=a"), "", region]);
    bench.claim("c", bound("v"));
    let labelled = |text: String| Volume { labels: labels(&text), ..Volume::default() };
    for (volume, nodes) in [
        (local("n1", 1), "1"),
        (labelled(format!("{zone}=a")), "03"),
        (labelled(format!("{beta}=a")), "023"),
        (labelled(format!("{zone}=a__b")), "013"),
        (labelled(region.into()), "34"),
    ] {
        bench.volume("v", volume.clone());
        assert_eq!(bench.fitting(claiming(&["c"])), nodes, "{volume:?}");
    }
}

#[test]
fn a_pod_gets_the_best_node_that_its_volume_reaches_however_many_are_better() {
    // Packing prefers fewer cores, so each later pair of nodes is better.
    let mut bench = Bench::empty(Packing::Pack);
    (0..300).for_each(|node| bench.add_node("", size(200 - node / 2, 0, 110)));
    bench.claim("c", bound("v"));
    let pod = bench.add(claiming(&["c"]));
    for best in 0..300 {
        let terms = [0, best / 3, best].map(|node| node_term(&format!("{HOST}=n{node}")));
        bench.volume("v", Volume { node_affinity: Some(terms.into()), ..Volume::default() });
        let expected = if best < 2 { 0 } else { best };
        assert_eq!(bench.fleet.find(pod, PoolSet::ALL), Some(NodeId(expected)));
    }
}

#[test]
fn only_a_volume_that_suits_the_claim_in_every_way_is_chosen() {
    let mut bench = Bench::with_storage();
    let access = AccessModes { read_write_once: true, ..AccessModes::default() };
    bench.claim("c", Claim { access, selector: selector("fast=y"), ..unbound("local", 5) });
    let good = || Volume { access, labels: labels("fast=y"), ..local("n1", 5) };
    let named =
        |claim, uid: Option<&str>| Some(ClaimRef { key: key(claim), uid: uid.map(Name::new) });
    for (volume, nodes) in [
        (good(), "1"),
        (Volume { node_affinity: None, ..good() }, "012"),
        (Volume { size: 4, ..good() }, ""),
        (Volume { class: "other".into(), ..good() }, ""),
        (Volume { attributes_class: "gold".into(), ..good() }, ""),
        (Volume { block: true, ..good() }, ""),
        (Volume { access: AccessModes::default(), ..good() }, ""),
        (Volume { labels: labels(""), ..good() }, ""),
        (Volume { available: false, ..good() }, ""),
        (Volume { deleting: true, ..good() }, ""),
        (Volume { claim: named("other", None), ..good() }, ""),
        (Volume { claim: named("c", Some("an earlier claim")), ..good() }, ""),
        (Volume { claim: named("c", None), labels: labels(""), ..good() }, "1"),
    ] {
        bench.volume("v", volume.clone());
        assert_eq!(bench.fitting(claiming(&["c"])), nodes, "{volume:?}");
    }
}

#[test]
fn each_claim_gets_the_smallest_volume_and_no_volume_goes_twice() {
    let mut bench = Bench::with_storage();
    for (name, size) in [("large", 9), ("medium", 5), ("small", 2)] {
        bench.volume(name, local("n0", size));
    }
    for (name, size) in [("a", 4), ("b", 1), ("c", 1), ("d", 1)] {
        bench.claim(name, unbound("local", size));
    }
    let first = bench.run(0, claiming(&["a", "b", "a"]));
    assert_eq!(bench.volumes_for(first), ["a gets medium", "b gets small"]);
    assert_eq!(bench.fitting(claiming(&["c", "d"])), "");
    assert_eq!(bench.fitting(claiming(&["a", "d"])), "0", "a shared claim shares its volume");
    let second = bench.run(0, claiming(&["c"]));

    // A trial that frees a smaller volume must not move a claim whose binding is under way.
    bench.fleet.vacate(first);
    bench.fleet.vacate(second);
    bench.fleet.occupy(second, NodeId(0));
    let (claim, claim_uid, version) = (key("c"), "uid".into(), "7".into());
    let action =
        VolumeAction::Bind { claim, claim_uid, volume: "large".into(), version, reserved: false };
    assert_eq!(bench.fleet.volume_actions(second), [action]);

    bench.claim("c", bound("large"));
    assert!(bench.volumes_for(second).is_empty());
    bench.fleet.audit().unwrap();
}

#[test]
fn provisioning_keeps_to_allowed_topologies_and_published_capacity() {
    let mut bench = Bench::with_storage();
    bench.claim("c", unbound("dynamic", 5));
    bench.class("dynamic", DRIVER, |class| class.allowed_topologies = vec![selector("zone=a")]);
    assert_eq!(bench.fitting(claiming(&["c"])), "01");
    bench.fleet.apply_storage(StorageEvent::Driver(DRIVER.into(), Some(true)));
    assert!(bench.why(claiming(&["c"])).contains("too little storage capacity"));
    for (node, largest) in [("n0", 4), ("n1", 5), ("n2", 9)] {
        let nodes = Some(selector(&format!("{HOST}={node}")));
        let capacity = StorageCapacity { class: "dynamic".into(), nodes, largest: Some(largest) };
        bench.fleet.apply_storage(StorageEvent::Capacity(key(node), Some(capacity.into())));
    }
    assert_eq!(bench.fitting(claiming(&["c"])), "1");
    bench.fleet.apply_storage(StorageEvent::Capacity(key("n1"), None));
    assert_eq!(bench.fitting(claiming(&["c"])), "");
}

#[test]
fn a_selected_node_pins_every_user_of_the_claim_until_it_is_withdrawn() {
    let mut bench = Bench::with_storage();
    bench.claim("c", unbound("dynamic", 1));
    let first = bench.run(2, claiming(&["c"]));
    assert_eq!(bench.volumes_for(first), ["c on n2"]);
    assert_eq!(bench.fitting(claiming(&["c"])), "2");
    bench.claim("c", Claim { selected_node: Some("n2".into()), ..unbound("dynamic", 1) });
    bench.fleet.vacate(first);
    assert_eq!(bench.fitting(claiming(&["c"])), "2");
    bench.claim("c", unbound("dynamic", 1));
    assert_eq!(bench.fitting(claiming(&["c"])), "012");
}

#[test]
fn a_pod_on_a_node_always_has_an_action_for_each_claim_that_is_not_bound() {
    let mut bench = Bench::with_storage();
    bench.claim("c", unbound("dynamic", 1));
    let held = bench.run(2, claiming(&["c"]));
    bench.claim("c", Claim { uid: "made again".into(), ..unbound("dynamic", 1) });
    assert_eq!(bench.volumes_for(held), ["c on n2"]);
}

#[test]
fn read_write_once_pod_allows_one_user_in_the_cluster() {
    let mut bench = Bench::with_storage();
    bench.volume("v", Volume::default());
    let access = AccessModes { read_write_once_pod: true, ..AccessModes::default() };
    bench.claim("c", Claim { access, ..bound("v") });
    let (user, next) = (bench.run(0, claiming(&["c"])), bench.add(claiming(&["c"])));
    assert_eq!(bench.fleet.find(next, PoolSet::ALL), None);
    assert!(!bench.fleet.pools(next).is_empty());
    assert!(bench.explain(next).contains("ReadWriteOncePod"));
    bench.fleet.remove_pod(user);
    assert!(bench.fleet.find(next, PoolSet::ALL).is_some());
}

#[test]
fn inline_disks_share_a_node_only_if_all_are_read_only() {
    let using = |shared| mounting([PodVolume::Exclusive { id: "gce/d".into(), shared }]);
    let mut bench = Bench::with_storage();
    bench.run(0, using(true));
    bench.run(1, using(false));
    assert_eq!(bench.fitting(using(true)), "02");
    assert_eq!(bench.fitting(using(false)), "2");
}

#[test]
fn attach_limits_count_each_disk_once_with_unbound_claims_and_leftovers() {
    let mut bench = Bench::with_storage();
    for name in ["a", "b"] {
        bench.volume(name, Volume { disk: Some(disk(name)), ..Volume::default() });
        bench.claim(name, bound(name));
    }
    bench.claim("new", unbound("dynamic", 1));
    let attach = |bench: &mut Bench, volume: Option<&str>| {
        let attachment =
            volume.map(|volume| Attachment { node: "n0".into(), volume: volume.into() }.into());
        bench.fleet.apply_storage(StorageEvent::Attachment("x".into(), attachment));
    };
    for (node, limit) in [("n0", 2), ("n1", 0)] {
        bench.fleet.apply_storage(StorageEvent::AttachLimits(
            node.into(),
            Some(vec![(DRIVER.into(), limit)]),
        ));
    }
    bench.run(0, claiming(&["a"]));
    bench.run(0, claiming(&["a"]));
    attach(&mut bench, Some("a"));
    assert_eq!(bench.fitting(claiming(&["new"])), "02");
    assert_eq!(bench.fitting(claiming(&["new", "b"])), "2");

    attach(&mut bench, Some("b"));
    assert_eq!(bench.fitting(claiming(&["new"])), "2");
    assert_eq!(bench.fitting(mounting([PodVolume::Attached(disk("inline"))])), "2");
    assert_eq!(bench.fitting(claiming(&["a"])), "02");
    attach(&mut bench, None);
    assert_eq!(bench.fitting(claiming(&["new"])), "02");
}
