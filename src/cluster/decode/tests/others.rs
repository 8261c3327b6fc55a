use std::assert_matches;

use fairq_engine::{Event, Portion, StorageEvent, TaintEffect, Time};

use super::{Kind, decode};

#[test]
fn a_queue_is_read_whole_or_not_at_all() {
    let queue = |fields| match decode(Kind::Queue, fields) {
        Event::Queue(_, Some(queue)) => queue,
        _ => panic!(),
    };
    let good = queue(
        "spec: {weight: 2, max: {cpu: 0.5}}, status: {starvedSince: {fairShare: '1970-01-01T00:00:02Z'}}",
    );
    assert_eq!(good.spec.unwrap().terms.max, [("cpu".into(), Portion::Absolute(500))]);
    assert_eq!(good.starved.below_fair_share, Some(Time(2000)));
    assert!(queue("spec: {weight: heavy}").spec.unwrap_err().starts_with("spec.weight: "));
    assert!(queue("spec: {state: Draining}").spec.unwrap_err().starts_with("spec.state: "));
    assert!(queue("spec: {max: {cpu: lots}}").spec.unwrap_err().starts_with("spec.max.cpu: "));
    let application = decode(Kind::Application, "spec: {gangTimeout: soon}");
    assert_matches!(application, Event::Application(_, Some(Err(why))) if why.contains("gangTimeout"));
}

#[test]
fn an_unknown_taint_keeps_pods_off() {
    let fields = "spec: {taints: [{key: k, effect: Novel}]},
        status: {allocatable: {cpu: 3500m}, conditions: [{type: Ready, status: 'True'}]}";
    let Event::Node(_, Some(node)) = decode(Kind::Node, fields) else { panic!() };
    assert_eq!((node.ready, node.taints[0].effect), (true, TaintEffect::NoSchedule));
    assert_eq!(node.allocatable, [("cpu".into(), 3500)]);
}

#[test]
fn a_stale_budget_allows_nothing_and_a_pod_group_gives_its_size() {
    for (observed, allowed) in [(1, 0), (2, 3)] {
        let fields = format!(
            "metadata: {{generation: 2}}, status: {{observedGeneration: {observed}, disruptionsAllowed: 3}}"
        );
        let Event::Budget(_, Some(budget)) = decode(Kind::Budget, &fields) else { panic!() };
        assert_eq!(budget.disruptions_allowed, allowed);
    }
    assert_matches!(decode(Kind::PodGroup, "spec: {minMember: 4}"), Event::PodGroup(_, Some(4)));
}

#[test]
fn storage_objects_keep_what_placement_reads() {
    let storage = |kind, fields| match decode(kind, fields) {
        Event::Storage(event) => event,
        _ => panic!(),
    };
    let claim = "metadata: {annotations: {volume.beta.kubernetes.io/storage-class: old}},
        spec: {storageClassName: new, accessModes: [ReadWriteOncePod], resources: {requests: {storage: 1Ki}}}";
    assert_matches!(storage(Kind::Claim, claim), StorageEvent::Claim(_, Some(claim))
        if claim.class == "old" && claim.size == 1024 && claim.access.read_write_once_pod && !claim.lost);
    assert_matches!(storage(Kind::Claim, "spec: {accessModes: [Novel]}"), StorageEvent::Claim(_, Some(claim)) if claim.lost);
    assert_matches!(storage(Kind::Volume, "spec: {csi: {driver: d, volumeHandle: h}, claimRef: {name: c}}"),
        StorageEvent::Volume(_, Some(volume)) if volume.disk.as_ref().unwrap().handle == "h" && volume.node_affinity.is_none());
    assert_matches!(storage(Kind::StorageClass, "provisioner: kubernetes.io/aws-ebs, volumeBindingMode: WaitForFirstConsumer"),
        StorageEvent::Class(_, Some(class)) if class.provisioner == "ebs.csi.aws.com" && class.waits_for_consumer);
    assert_matches!(storage(Kind::CsiNode, "spec: {drivers: [{name: a}, {name: b, allocatable: {count: 2}}]}"),
        StorageEvent::AttachLimits(_, Some(limits)) if limits == [("b".into(), 2)]);
    assert_matches!(
        storage(Kind::CsiDriver, "spec: {storageCapacity: true}"),
        StorageEvent::Driver(_, Some(true))
    );
    assert_matches!(storage(Kind::StorageCapacity, "capacity: 2k, maximumVolumeSize: 1k"),
        StorageEvent::Capacity(_, Some(capacity)) if capacity.largest == Some(1000));
    assert_matches!(
        storage(Kind::Attachment, "spec: {source: {inlineVolumeSpec: {}}}"),
        StorageEvent::Attachment(_, None)
    );
}
