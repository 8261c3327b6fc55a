//! The backlog again, with pools, gangs or volumes.

use fairq_engine::*;
use smol_str::format_smolstr as name;

use crate::backlog::{Backlog, PLAIN};
use crate::cluster::{self, HOST, NODES, PODS_AN_APPLICATION, ZONE, ZONES, labelled};
use crate::{Outcome, Row};

const PODS_A_CLAIM: usize = 10;
const CLASS: &str = "standard";
const DRIVER: &str = "csi.example.com";
const SIZE: Amount = 100 << 30;

const FEATURES: [(&str, Backlog); 5] = [
    ("three pools, each open to every pod", Backlog { pool_label: ZONE, ..PLAIN }),
    ("gangs of 15", Backlog { pod: gang_member, ..PLAIN }),
    ("a bound volume in a zone", with_claims(bound_volume)),
    ("a volume to provision", with_claims(|index| unbound_claim(index, DRIVER))),
    ("a free local volume to find", with_claims(local_volume)),
];

const fn with_claims(storage: fn(usize) -> Vec<StorageEvent>) -> Backlog {
    Backlog { pod: claimant, storage, ..PLAIN }
}

fn gang_member(index: usize) -> Pod {
    let annotations = labelled([(labels::MIN_MEMBERS, &PODS_AN_APPLICATION.to_string())]);
    Pod { annotations, ..cluster::pod(index) }
}

/// Only some pods have one.
fn claim_key(index: usize) -> Option<Key> {
    index
        .is_multiple_of(PODS_A_CLAIM)
        .then(|| Key::new(cluster::pod(index).key.namespace, name!("data-{index}")))
}

fn claimant(index: usize) -> Pod {
    let mut pod = cluster::pod(index);
    let volumes = claim_key(index).map(|key| PodVolume::Claim(key.name)).into_iter().collect();
    pod.constraints.rules = Rules { volumes, ..Rules::default() }.boxed();
    pod
}

fn claim(index: usize) -> Claim {
    Claim { uid: name!("claim-{index}"), class: CLASS.into(), size: SIZE, ..Claim::default() }
}

fn volume_on(label: &str, value: &str) -> Volume {
    let term = NodeTerm { labels: (&labelled([(label, value)])).into(), ..NodeTerm::default() };
    Volume { class: CLASS.into(), size: SIZE, node_affinity: Some(vec![term]), ..Volume::default() }
}

fn bound_volume(index: usize) -> Vec<StorageEvent> {
    let Some(key) = claim_key(index) else { return Vec::new() };
    let name = name!("volume-{index}");
    let claim = Claim { volume: Some(name.clone()), bind_completed: true, ..claim(index) };
    let volume = Volume {
        claim: Some(ClaimRef { key: key.clone(), uid: Some(claim.uid.clone()) }),
        disk: Some(Disk { driver: DRIVER.into(), handle: name.clone() }),
        ..volume_on(ZONE, ZONES[index % ZONES.len()])
    };
    vec![
        StorageEvent::Volume(name, Some(volume.into())),
        StorageEvent::Claim(key, Some(claim.into())),
    ]
}

/// The first comes with its class.
fn unbound_claim(index: usize, provisioner: &str) -> Vec<StorageEvent> {
    let class = StorageClass {
        provisioner: provisioner.into(),
        waits_for_consumer: true,
        ..StorageClass::default()
    };
    let class = (index == 0).then(|| StorageEvent::Class(CLASS.into(), Some(class.into())));
    let claim = claim_key(index).map(|key| StorageEvent::Claim(key, Some(claim(index).into())));
    class.into_iter().chain(claim).collect()
}

/// Each node has six, which is twice as many as are claimed.
fn local_volume(index: usize) -> Vec<StorageEvent> {
    let mut events = unbound_claim(index, "kubernetes.io/no-provisioner");
    if index < 6 * NODES {
        let volume =
            Volume { available: true, ..volume_on(HOST, &cluster::node_name(index % NODES)) };
        events.push(StorageEvent::Volume(name!("volume-{index}"), Some(volume.into())));
    }
    events
}

pub fn features() -> Outcome<Vec<Row>> {
    let row = |(name, backlog): (&str, Backlog)| {
        let metered = backlog.bind(1)?;
        let [deciding, all] = [metered.stepping, metered.total()]
            .map(|time| metered.bindings as f64 / time.as_secs_f64());
        let result = format!("{deciding:.0} /s, or {all:.0} /s with every event");
        Ok((format!("placements from the backlog: {name}"), result, ""))
    };
    FEATURES.into_iter().map(row).collect()
}
