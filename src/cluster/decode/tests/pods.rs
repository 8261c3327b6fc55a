use fairq_engine::{Disk, Event, HostPort, Phase, Pod, PodVolume, Protocol, Time};

use super::{Kind, decode};

fn pod(fields: &str) -> Box<Pod> {
    let Event::Pod(_, Some(pod)) = decode(Kind::Pod, fields) else { panic!() };
    pod
}

fn asks(cpu: &str) -> String {
    format!("resources: {{requests: {{cpu: '{cpu}'}}}}")
}

#[test]
fn a_pod_is_as_large_as_the_kubelet_counts_it() {
    let (one, two, five) = (asks("1"), asks("2"), asks("5"));
    let sidecar = format!("{{name: s, restartPolicy: Always, {two}}}");
    let infeasible = "conditions: [{type: PodResizePending, reason: Infeasible}]";
    for (spec, status, cpu) in [
        (format!("containers: [{{{one}}}, {{{two}}}]"), String::new(), 3),
        (
            format!("containers: [{{{one}}}], initContainers: [{{{five}}}, {{{two}}}]"),
            String::new(),
            5,
        ),
        (format!("containers: [{{{one}}}], initContainers: [{sidecar}]"), String::new(), 3),
        (
            format!("containers: [{{{one}}}], initContainers: [{sidecar}, {{{five}}}]"),
            String::new(),
            7,
        ),
        (
            format!("containers: [{{{one}}}], initContainers: [{{{five}}}, {sidecar}]"),
            String::new(),
            5,
        ),
        (format!("containers: [{{{one}}}], {five}, overhead: {{cpu: '1'}}"), String::new(), 6),
        (
            format!("containers: [{{name: c, {one}}}]"),
            format!("containerStatuses: [{{name: c, {two}}}]"),
            2,
        ),
        (
            format!("containers: [{{name: c, {five}}}]"),
            format!("containerStatuses: [{{name: c, {two}}}]"),
            5,
        ),
        (
            format!("containers: [{{name: c, {five}}}]"),
            format!("containerStatuses: [{{name: c, {two}}}], {infeasible}"),
            2,
        ),
        (
            format!("initContainers: [{sidecar}]"),
            format!(
                "initContainerStatuses: [{{name: s, {one}, allocatedResources: {{cpu: '4'}}}}]"
            ),
            4,
        ),
    ] {
        let pod = pod(&format!("spec: {{{spec}}}, status: {{{status}}}"));
        assert_eq!(pod.requests, [("cpu".into(), cpu * 1000)], "{spec} {status}");
    }
}

#[test]
fn a_sum_is_rounded_once_and_a_pod_level_request_replaces_only_what_it_names() {
    let each = "{resources: {requests: {memory: 107374182400m, cpu: '1', a.io/b: '0'}}}";
    let pod = pod(&format!("spec: {{containers: [{each}, {each}], {}}}", asks("3")));
    assert_eq!(pod.requests, [("cpu".into(), 3000), ("memory".into(), 214_748_365)]);
}

#[test]
fn a_pod_keeps_what_the_engine_reads() {
    let pod =
        pod("metadata: {annotations: {fairq.dev/user: ann, other: x}, deletionTimestamp: never,
          ownerReferences: [{name: a}, {name: b, controller: true}]},
        spec: {schedulerName: fairq, nodeName: n0, priority: 7, schedulingGates: [{name: g}]},
        status: {phase: Novel, conditions: [{type: Novel},
          {type: PodScheduled, status: 'True', lastTransitionTime: '1970-01-01T00:00:05Z'}]}");
    assert_eq!(pod.annotations, [("fairq.dev/user", "ann")].into_iter().collect());
    assert_eq!((pod.ours, pod.gated, pod.priority, pod.phase), (true, true, 7, Phase::Running));
    assert_eq!((pod.started, pod.deleted), (Some(Time(5000)), Some(Time(0))));
    assert_eq!((&*pod.owner.unwrap().name, pod.unreadable), ("b", None));
}

#[test]
fn ports_volumes_and_affinity_become_rules() {
    let pod = pod("metadata: {name: p, uid: u}, spec: {
        initContainers: [{ports: [{hostPort: 1}]}],
        containers: [{ports: [{containerPort: 2}, {hostPort: 3, protocol: UDP, hostIP: 0.0.0.0}]}],
        tolerations: [{operator: Exists}, {key: k, operator: Novel}],
        volumes: [{name: a, emptyDir: {}}, {name: b, ephemeral: {}}, {awsElasticBlockStore: {volumeID: v}}],
        affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: null}},
          podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution:
            [{weight: 5, podAffinityTerm: {topologyKey: zone}}]}}}");
    let rules = pod.constraints.rules();
    assert_eq!(rules.host_ports, [HostPort { port: 3, protocol: Protocol::Udp, address: None }]);
    assert_eq!(
        rules.volumes,
        [
            PodVolume::Ephemeral { claim: "p-b".into(), pod_uid: "u".into() },
            PodVolume::Attached(Disk { driver: "ebs.csi.aws.com".into(), handle: "v".into() }),
            PodVolume::Exclusive { id: "ebs/v".into(), shared: false },
        ]
    );
    assert_eq!((&rules.node_affinity, rules.preferred_pods[0].weight), (&Some(Vec::new()), -5));
    assert_eq!((pod.constraints.tolerations.len(), &pod.unreadable), (1, &None));
}

#[test]
fn a_pod_that_is_not_understood_says_so_and_keeps_its_room() {
    let many = ["{hostPort: 1, protocol: QUIC}"; 3].join(",");
    for (odd, field) in [
        ("topologySpreadConstraints: [{whenUnsatisfiable: Novel}]".to_owned(), "whenUnsatisfiable"),
        ("overhead: {memory: lots}".to_owned(), "spec.overhead.memory"),
        (format!("initContainers: [{{ports: [{many}]}}]"), "ports[0].protocol"),
        (format!("volumes: [{}]", vec!["1"; 200].join(",")), "spec.volumes[0]"),
    ] {
        let pod = pod(&format!("spec: {{nodeName: n0, containers: [{{{}}}], {odd}}}", asks("2")));
        assert!(pod.unreadable.as_ref().unwrap().contains(field), "{:?}", pod.unreadable);
        assert_eq!((pod.node, pod.requests), (Some("n0".into()), vec![("cpu".into(), 2000)]));
    }
}
