//! Pods and nodes arrive as protobuf, and must read just as their JSON does.

use fairq::cluster::decode::{Decoded, Kind};
use fairq::cluster::{ApiError, list};
use fairq_e2e::*;
use fairq_engine::{Event, Name, Pod};
use kube::config::{KubeConfigOptions, Kubeconfig};

/// With `STATUSES`, every field that can show in the result, but the two of a pod-level resize, which
/// came with Kubernetes 1.35.
const FULL: &str = r#"
metadata:
  name: full
  labels: {a: b, empty: ""}
  annotations: {fairq.dev/user: "Zoë \"Z\"\n", other: x}
  finalizers: [example.com/keep]
  ownerReferences:
    - {apiVersion: v1, kind: Node, name: first, uid: one, controller: false}
    - {apiVersion: batch/v1, kind: Job, name: second, uid: two, controller: true}
spec:
  schedulerName: fairq
  terminationGracePeriodSeconds: 0
  priorityClassName: lowly
  runtimeClassName: heavy
  nodeSelector: {disk: ssd, empty: ""}
  schedulingGates: [{name: example.com/wait}]
  resourceClaims: [{name: gpu, resourceClaimName: gpu}]
  resources: {requests: {cpu: "9"}}
  initContainers:
    - {name: sidecar, image: pause, restartPolicy: Always, resources: {requests: {memory: 1Mi}}}
  containers:
    - name: main
      image: pause
      resources: {requests: {cpu: 1500m, memory: 2Mi}}
      ports: [{containerPort: 1}, {containerPort: 2, hostPort: 3, protocol: UDP, hostIP: 127.0.0.9}]
  tolerations: [{key: a, value: b, effect: NoSchedule}, {key: c, operator: Exists}]
  volumes:
    - {name: a, gcePersistentDisk: {pdName: gce, readOnly: true}}
    - {name: b, awsElasticBlockStore: {volumeID: ebs}}
    - {name: c, iscsi: {iqn: "iqn.2001-04.com.example:a", targetPortal: 127.0.0.1, lun: 1, readOnly: true}}
    - {name: d, persistentVolumeClaim: {claimName: claim}}
    - {name: e, rbd: {monitors: [one, two], image: image, pool: pool, readOnly: true}}
    - {name: f, cinder: {volumeID: cinder}}
    - {name: g, vsphereVolume: {volumePath: vsphere}}
    - {name: h, azureDisk: {diskName: azure, diskURI: "https://azure"}}
    - {name: i, portworxVolume: {volumeID: portworx}}
    - name: j
      ephemeral:
        volumeClaimTemplate:
          spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - {}
          - matchExpressions: [{key: a, operator: In, values: ["", b]}]
            matchFields: [{key: metadata.name, operator: NotIn, values: [n0]}]
      preferredDuringSchedulingIgnoredDuringExecution:
        - {weight: 7, preference: {matchExpressions: [{key: c, operator: Exists}]}}
    podAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - topologyKey: zone
          namespaces: [red, blue]
          namespaceSelector: {matchLabels: {team: red}}
          labelSelector: {matchExpressions: [{key: a, operator: DoesNotExist}]}
      preferredDuringSchedulingIgnoredDuringExecution:
        - {weight: 8, podAffinityTerm: {topologyKey: rack}}
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - {topologyKey: host, labelSelector: {}, namespaceSelector: {}}
  topologySpreadConstraints:
    - topologyKey: zone
      maxSkew: 2
      minDomains: 3
      whenUnsatisfiable: DoNotSchedule
      labelSelector: {matchLabels: {c: d}}
      matchLabelKeys: [a]
      nodeAffinityPolicy: Ignore
      nodeTaintsPolicy: Honor
    - {topologyKey: rack, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}
"#;

/// Applied in turn, since some of these fields hide others.
const STATUSES: [&str; 3] = [
    "nominatedNodeName: n1, startTime: '2001-02-03T04:05:06Z',
     conditions: [{type: PodScheduled, status: 'False', reason: QueueLimit, message: full}]",
    "containerStatuses: [{name: main, resources: {requests: {memory: 1Mi}}}],
     conditions: [{type: PodResizePending, status: 'True', reason: Infeasible},
       {type: PodScheduled, status: 'True', lastTransitionTime: '2002-03-04T05:06:07Z'}]",
    "phase: Failed,
     initContainerStatuses: [{name: sidecar, resources: {}, allocatedResources: {memory: 8Mi}}]",
];

#[derive(Debug, PartialEq)]
struct Read {
    uid: Name,
    resource_version: Name,
    generation: i64,
    pod: Box<Pod>,
}

fn read(Decoded { resource_version, generation, event, .. }: Decoded) -> Read {
    let Event::Pod(uid, Some(pod)) = event else { panic!("{event:?}") };
    Read { uid, resource_version, generation, pod }
}

fn listed(kubeconfig: &std::path::Path, kind: Kind) -> Result<Vec<Decoded>, ApiError> {
    let (kubeconfig, options) =
        (Kubeconfig::read_from(kubeconfig).must(), KubeConfigOptions::default());
    block_on(async {
        let mut config = kube::Config::from_custom_kubeconfig(kubeconfig, &options).await.must();
        config.proxy_url = None;
        let (client, mut objects) = (config.try_into().must(), Vec::new());
        list(&client, kind, None, "fairq", |object| objects.push(object)).await?;
        Ok(objects)
    })
}

#[test]
fn a_pod_reads_the_same_in_protobuf_as_in_json() {
    let c = Cluster::new();
    c.create(
        "/apis/scheduling.k8s.io/v1/priorityclasses",
        "metadata: {name: lowly}, value: -5, preemptionPolicy: Never",
    );
    c.create(
        "/apis/node.k8s.io/v1/runtimeclasses",
        "metadata: {name: heavy}, handler: heavy, overhead: {podFixed: {memory: 1Ki}}",
    );
    let path = pod_path(&retry(|| c.api().create(&pods_in("default"), FULL)).must());
    let agreed = || {
        let json = c.get(&path).to_string();
        let pod = read(Kind::Pod.decode(&json, "fairq").must());
        let pods = listed(&c.plane().kubeconfig(), Kind::Pod).must();
        assert_eq!(Vec::from_iter(pods.into_iter().map(read)), std::slice::from_ref(&pod));
        pod.pod
    };
    let mut last = agreed();
    assert_eq!((last.priority, &last.unreadable), (-5, &None));
    for status in STATUSES {
        c.patch(&format!("{path}/status"), json!({"status": status.into_json()}));
        assert_ne!(std::mem::replace(&mut last, agreed()), last);
    }
    c.delete(&path);
    assert!(agreed().deleted.is_some());
}

#[test]
fn a_node_reads_the_same_in_protobuf_as_in_json() {
    let c = Cluster::new();
    c.create(
        NODES,
        r#"
metadata: {name: full, labels: {a: b, empty: ""}}
spec:
  unschedulable: true
  taints: [{key: a, value: b, effect: NoExecute}, {key: c, effect: PreferNoSchedule}]
status:
  capacity: {cpu: "9"}
  allocatable: {cpu: 1500m, memory: 2Gi, example.com/gpu: "1"}
  conditions: [{type: DiskPressure, status: "False"}, {type: Ready, status: "True"}]
"#,
    );
    let node = |Decoded { event, .. }| match event {
        Event::Node(name, Some(node)) => (name, node),
        other => panic!("{other:?}"),
    };
    let json = c.get(&format!("{NODES}/full")).to_string();
    let expected = node(Kind::Node.decode(&json, "fairq").must());
    assert!(expected.1.ready && expected.1.cordoned);
    let nodes = listed(&c.plane().kubeconfig(), Kind::Node).must();
    assert_eq!(Vec::from_iter(nodes.into_iter().map(node)), [expected]);
}

#[test]
fn a_refusal_in_protobuf_keeps_its_words() {
    let c = Cluster::new();
    c.create("/api/v1/namespaces/default/serviceaccounts", "metadata: {name: nobody}");
    let (plane, token) = (c.plane(), c.plane().token("default", "nobody").must());
    let kubeconfig = plane.write_kubeconfig("nobody", &plane.url(), &token, "default").must();
    let error = listed(&kubeconfig, Kind::Pod).unwrap_err();
    assert!(error.is_forbidden() && error.to_string().starts_with("pods is forbidden"), "{error}");
}
