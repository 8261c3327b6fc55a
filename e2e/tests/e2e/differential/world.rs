//! A few random nodes with random pods and volumes, and random probes for them.

use fairq_e2e::*;
use http::Method;
use rand::prelude::*;

/// With the value of each one's label `team`.
pub const NAMESPACES: [(&str, &str); 2] = [("red", "1"), ("blue", "2")];
const NODES_EACH: usize = 4;
const RESIDENTS: usize = 7;
const VOLUMES: usize = 3;
const DRIVER: &str = "csi.example.com";
const VOLUME_ZONES: [&str; 2] =
    ["topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone"];

pub struct World {
    name: String,
    dice: StdRng,
    pods: usize,
}

pub fn create(c: &Cluster, worlds: &mut [World]) {
    let objects: Vec<_> = worlds.iter_mut().flat_map(World::objects).collect();
    let terminating =
        objects.iter().filter(|(_, pod)| pod["metadata"]["labels"]["group"] == "leaving");
    let deletions: Vec<_> = terminating.map(|(_, pod)| (pod_path(pod), Value::Null)).collect();
    c.api().call_all(Method::POST, objects).must();
    c.api().call_all(Method::DELETE, deletions).must();
}

impl World {
    pub fn new(seed: usize) -> Self {
        Self { name: format!("w{seed}"), dice: StdRng::seed_from_u64(seed as u64), pods: 0 }
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices.choose(&mut self.dice).unwrap().clone()
    }

    /// Null, or at these odds a value.
    fn maybe(&mut self, odds: f64, make: impl FnOnce(&mut Self) -> Value) -> Value {
        if self.dice.random_bool(odds) { make(self) } else { Value::Null }
    }

    /// Null, or at these odds a list of one or two.
    fn some(&mut self, odds: f64, mut make: impl FnMut(&mut Self, usize) -> Value) -> Value {
        self.maybe(odds, |world| (0..world.pick(&[1, 1, 2])).map(|at| make(world, at)).collect())
    }

    fn key(&self, key: &str) -> String {
        format!("{}.example.com/{key}", self.name)
    }

    fn any_key(&mut self, keys: &[&str]) -> String {
        let key = self.pick(keys);
        self.key(key)
    }

    fn node_name(&mut self) -> String {
        format!("{}-n{}", self.name, self.dice.random_range(0..NODES_EACH))
    }

    fn labels(&mut self, keys: &[&str], odds: f64) -> Value {
        let mut labels = json!({"world": self.name});
        for key in keys {
            if self.dice.random_bool(odds) {
                labels[key] = json!(self.pick(&["1", "2"]));
            }
        }
        labels
    }

    fn objects(&mut self) -> Vec<(String, Value)> {
        let mut objects = Vec::new();
        for number in 0..NODES_EACH {
            let node = self.node(format!("{}-n{number}", self.name));
            let driver = json!({"name": DRIVER, "nodeID": "id", "allocatable": {"count": self.pick(&[1, 1, 2])}});
            let limits =
                json!({"metadata": {"name": name_of(&node)}, "spec": {"drivers": [driver]}});
            objects.extend([
                (NODES.into(), node),
                ("/apis/storage.k8s.io/v1/csinodes".into(), limits),
            ]);
        }
        for (namespace, _) in NAMESPACES {
            for number in 0..VOLUMES {
                objects.extend(self.bound_claim(namespace, number));
            }
        }
        for _ in 0..RESIDENTS {
            let group = self.pick(&["staying", "staying", "staying", "leaving"]);
            let mut pod = self.pod(group);
            pod["metadata"]["annotations"] = json!({"e2e.fairq.dev/exit-seconds": "86400"});
            pod["spec"]["nodeName"] = json!(self.node_name());
            pod["spec"]["schedulerName"] = json!(self.pick(&["fairq", "default-scheduler"]));
            pod["spec"]["terminationGracePeriodSeconds"] = json!(86400);
            objects.push((pods_in(text(&pod["metadata"]["namespace"])), pod));
        }
        objects
    }

    fn node(&mut self, name: String) -> Value {
        let mut labels = self.labels(&[&self.key("zone"), &self.key("rack")], 0.9);
        labels[self.key("host")] = json!(name);
        labels[self.pick(&[VOLUME_ZONES[0], VOLUME_ZONES[1], "other"])] =
            json!(self.pick(&["1", "2"]));
        let mut taints = items(&self.some(0.15, |world, at| {
            let effect = world.pick(&["NoSchedule", "NoExecute", "PreferNoSchedule"]);
            json!({"key": (["a", "b"][at]), "value": world.pick(&["", "1"]), "effect": effect})
        }))
        .to_vec();
        let cordoned = self.dice.random_bool(0.04);
        if cordoned {
            taints.push(json!({"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}));
        }
        let allocatable = json!({
            "cpu": self.pick(&["6", "8", "7500m"]),
            "memory": self.pick(&["8Gi", "16G"]),
            "pods": self.pick(&["3", "4", "110", "110", "110", "110"]),
            GPU: self.pick(&["0", "1", "2"]),
            format!("example.com/{name}"): "1",
        });
        json!({
            "metadata": {"name": name, "labels": labels},
            "spec": {"taints": taints, "unschedulable": cordoned},
            "status": {"allocatable": allocatable, "capacity": allocatable, "conditions": [{"type": "Ready", "status": "True"}]},
        })
    }

    fn bound_claim(&mut self, namespace: &str, number: usize) -> [(String, Value); 2] {
        let claim = format!("{}-c{number}", self.name);
        let volume = format!("{namespace}-{claim}");
        let modes = [self.pick(&["ReadWriteMany", "ReadWriteOnce", "ReadWriteOncePod"])];
        let labels = self.maybe(
            0.3,
            |world| json!({world.pick(&VOLUME_ZONES): world.pick(&["1", "2", "1__2"])}),
        );
        let affinity = self.maybe(0.3, |world| {
            let terms =
                world.some(1.0, |world, _| json!({"matchExpressions": [world.node_requirement()]}));
            json!({"required": {"nodeSelectorTerms": terms}})
        });
        let volume_object = json!({
            "metadata": {"name": volume, "labels": labels},
            "spec": {
                "capacity": {"storage": "1Gi"}, "accessModes": modes, "nodeAffinity": affinity,
                "csi": {"driver": DRIVER, "volumeHandle": volume}, "claimRef": {"namespace": namespace, "name": claim},
            },
        });
        let claim_object = json!({
            "metadata": {"name": claim, "annotations": {"pv.kubernetes.io/bind-completed": "yes"}},
            "spec": {"volumeName": volume, "accessModes": modes, "resources": {"requests": {"storage": "1Gi"}}},
        });
        [
            ("/api/v1/persistentvolumes".into(), volume_object),
            (format!("/api/v1/namespaces/{namespace}/persistentvolumeclaims"), claim_object),
        ]
    }

    fn requirement(&mut self, key: &str, operators: &[&str]) -> Value {
        let operator = self.pick(operators);
        let values = match operator {
            "Exists" | "DoesNotExist" => json!([]),
            "In" => self.pick(&[json!(["1"]), json!(["2"]), json!(["1", "2"])]),
            _ => json!([self.pick(&["1", "2"])]),
        };
        json!({"key": key, "operator": operator, "values": values})
    }

    fn node_requirement(&mut self) -> Value {
        let key = self.any_key(&["zone", "rack"]);
        self.requirement(&key, &["In", "In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"])
    }

    fn node_term(&mut self) -> Value {
        let fields = self.maybe(0.25, |world| {
            json!([{"key": "metadata.name", "operator": world.pick(&["In", "NotIn"]), "values": [world.node_name()]}])
        });
        json!({"matchExpressions": self.some(0.8, |world, _| world.node_requirement()), "matchFields": fields})
    }

    fn selector(&mut self, keys: &[&str]) -> Value {
        let expressions = self.some(0.6, |world, _| {
            let key = world.pick(keys);
            world.requirement(key, &["In", "In", "NotIn", "Exists", "Exists", "DoesNotExist"])
        });
        let labels = self.maybe(0.3, |world| json!({world.pick(keys): world.pick(&["1", "2"])}));
        json!({"matchExpressions": expressions, "matchLabels": labels})
    }

    /// For the pod being placed, kube-scheduler 1.34 takes a selector that a namespace with no labels
    /// would pass to select every namespace. fairq does as the API says, so probes have no such selector.
    fn namespace_selector(&mut self, probe: bool) -> Value {
        if !probe {
            return self.selector(&["team"]);
        }
        let requirements = self.some(0.7, |world, at| match at {
            0 => world.requirement("team", &["In", "Exists"]),
            _ => world.requirement("team", &["NotIn"]),
        });
        json!({"matchExpressions": requirements})
    }

    fn pod_term(&mut self, probe: bool) -> Value {
        let mut term = json!({
            "labelSelector": self.maybe(0.95, |world| world.selector(&["x", "y"])),
            "namespaces": self.some(0.2, |world, _| json!(world.pick(&NAMESPACES).0)),
            "namespaceSelector": self.maybe(0.2, |world| world.namespace_selector(probe)),
            "topologyKey": self.any_key(&["zone", "rack", "host"]),
        });
        if !term["labelSelector"].is_null() {
            term[self.pick(&["matchLabelKeys", "mismatchLabelKeys"])] =
                self.maybe(0.2, |_| json!(["z"]));
        }
        term
    }

    fn spread(&mut self, key: &str) -> Value {
        let mut spread = json!({
            "topologyKey": self.key(key),
            "maxSkew": self.pick(&[1, 1, 1, 2]),
            "whenUnsatisfiable": self.pick(&["DoNotSchedule", "DoNotSchedule", "DoNotSchedule", "ScheduleAnyway"]),
            "labelSelector": self.maybe(0.95, |world| match world.pick(&[true, false]) {
                true => json!({"matchLabels": {"world": world.name}}),
                false => world.selector(&["x", "y"]),
            }),
            "nodeAffinityPolicy": self.maybe(0.4, |world| json!(world.pick(&["Honor", "Ignore"]))),
            "nodeTaintsPolicy": self.maybe(0.4, |world| json!(world.pick(&["Honor", "Ignore"]))),
        });
        if spread["whenUnsatisfiable"] == "DoNotSchedule" {
            spread["minDomains"] = self.maybe(0.3, |world| json!(world.pick(&[2, 3, 5])));
        }
        if !spread["labelSelector"].is_null() {
            spread["matchLabelKeys"] = self.maybe(0.2, |_| json!(["z"]));
        }
        spread
    }

    /// A pod's containers each have ports of their own, from `port` on.
    fn container(&mut self, name: String, port: usize) -> Value {
        let ports = self.maybe(0.3, |world| {
            let address = world.pick(&["", "0.0.0.0", "127.0.0.1", "127.0.0.2"]);
            json!([{"containerPort": port, "hostPort": port, "hostIP": address, "protocol": world.pick(&["TCP", "TCP", "UDP"])}])
        });
        let requests = json!({"cpu": self.pick(&["0", "500m", "1", "2"]), "memory": self.pick(&["0", "1Gi", "2G"])});
        let limits = self.maybe(0.06, |_| json!({GPU: "1"}));
        json!({"name": name, "image": "pause", "ports": ports, "resources": {"requests": requests, "limits": limits}})
    }

    fn pod(&mut self, group: &str) -> Value {
        self.pods += 1;
        let mut labels = self.labels(&["x", "y", "z"], 0.75);
        labels["group"] = json!(group);
        let required = "requiredDuringSchedulingIgnoredDuringExecution";
        let affinity = json!({
            "nodeAffinity": {required: self.maybe(0.12, |world| {
                json!({"nodeSelectorTerms": world.some(1.0, |world, _| world.node_term())})
            })},
            "podAffinity": {required: self.some(0.2, |world, _| world.pod_term(group == "probe"))},
            "podAntiAffinity": {required: self.some(0.13, |world, _| world.pod_term(group == "probe"))},
        });
        let (keys, first_port) =
            (self.pick(&[["zone", "host"], ["host", "rack"]]), self.pick(&[80, 80, 81]));
        let spec = json!({
            "containers": [self.container("main".into(), first_port)],
            "initContainers": self.some(0.25, |world, at| {
                let mut container = world.container(format!("init-{at}"), first_port + 1 + at);
                container["restartPolicy"] = world.maybe(0.5, |_| json!("Always"));
                container
            }),
            "resources": self.maybe(0.04, |_| json!({"requests": {"cpu": "6"}})),
            "nodeSelector": self.maybe(0.08, |world| json!({world.key("zone"): world.pick(&["1", "2"])})),
            "tolerations": self.some(0.4, |world, _| {
                let mut toleration = world.pick(&[
                    json!({"operator": "Exists"}),
                    json!({"key": "a", "operator": "Exists"}),
                    json!({"key": "a", "value": "1"}),
                    json!({"key": "b"}),
                ]);
                toleration["effect"] = json!(world.pick(&["", "NoSchedule", "NoExecute"]));
                toleration
            }),
            "affinity": affinity,
            "topologySpreadConstraints": self.some(0.35, |world, at| world.spread(keys[at])),
            "volumes": self.some(0.2, |world, at| {
                let claim = format!("{}-c{}", world.name, world.dice.random_range(0..VOLUMES));
                json!({"name": format!("v{at}"), "persistentVolumeClaim": {"claimName": claim}})
            }),
        });
        let namespace = self.pick(&["red", "red", "red", "blue"]);
        let name = format!("{}-p{}", self.name, self.pods);
        json!({"metadata": {"name": name, "namespace": namespace, "labels": labels}, "spec": spec})
    }

    pub fn probe(&mut self) -> Value {
        let mut pod = self.pod("probe");
        pod["spec"]["containers"][0]["resources"]["limits"]
            [format!("example.com/{}", self.node_name())] = json!("1");
        pod
    }
}
