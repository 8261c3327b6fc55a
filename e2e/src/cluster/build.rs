//! Terse ways to make nodes, queues, applications and pods.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use http::Method;
use serde_json::{Value, json};

use crate::api::strict;
use crate::fields::merge;
use crate::kubelets::{EXIT_SECONDS, RECREATE, RUN_SECONDS};
use crate::objects::*;
use crate::{Cluster, Fields, Must, retry, status_code, text};

impl Cluster {
    /// Ready nodes named `n0`, `n1` and so on, with 8 CPUs, 1 TiB and 250 pod slots.
    pub fn nodes(&self, count: usize) -> Nodes<'_> {
        let status = json!({
            "allocatable": {"cpu": "8", "memory": "1Ti", "pods": "250"},
            "conditions": [{"type": "Ready", "status": "True"}],
        });
        Nodes { cluster: self, count, node: json!({"status": status}) }
    }

    /// Pods named `GROUP-1`, `GROUP-2` and so on, of one CPU, that form the application `GROUP`.
    /// One that is evicted is made again, unbound.
    pub fn pods(&self, group: &str, count: usize) -> Pods<'_> {
        let pod = json!({
            "metadata": {"namespace": "default", "labels": {"group": group}},
            "spec": {"schedulerName": "fairq", "containers": [{"name": "main", "image": "pause"}]},
        });
        Pods { cluster: self, count, pod, node: None }.app(group).cpu(1)
    }

    /// Creates the queue, or merges `spec` into it.
    #[track_caller]
    pub fn queue(&self, name: &str, spec: impl Fields) {
        let queue =
            json!({"apiVersion": "fairq.dev/v1alpha1", "kind": "Queue", "spec": spec.into_json()});
        self.upsert(&format!("{QUEUES}/{name}"), queue);
    }

    #[track_caller]
    pub fn queues(&self, names: &[&str], spec: impl Fields) {
        let spec = spec.into_json();
        for name in names {
            self.queue(name, &spec);
        }
    }

    /// Sets both of the root queue's preemption timeouts.
    #[track_caller]
    pub fn preempt_after(&self, timeout: &str) {
        self.queue(
            "root",
            json!({"preemption": {"guaranteeAfter": timeout, "fairShareAfter": timeout}}),
        );
    }

    /// Creates the Application `NAME` or `NAMESPACE/NAME`, or merges `spec` into it.
    #[track_caller]
    pub fn application(&self, name: &str, spec: impl Fields) {
        if let Some((namespace, _)) = name.split_once('/') {
            self.namespace(namespace, "");
        }
        let application = json!({"apiVersion": "fairq.dev/v1alpha1", "kind": "Application", "spec": spec.into_json()});
        self.upsert(&application_path(name), application);
    }

    /// Creates the namespace, or adds `labels` to it.
    #[track_caller]
    pub fn namespace(&self, name: &str, labels: impl Fields) {
        self.upsert(
            &format!("/api/v1/namespaces/{name}"),
            json!({"metadata": {"labels": labels.into_json()}}),
        );
    }

    /// Lets `count` running pods of the group succeed, oldest first.
    #[track_caller]
    pub fn finish(&self, group: &str, count: usize) {
        let running = self.until("enough running pods to finish", || {
            Some(self.group(group).into_iter().filter(is_running).collect::<Vec<_>>())
                .filter(|pods| pods.len() >= count)
        });
        for pod in &running[..count] {
            let pod =
                self.patch(&format!("{}/status", pod_path(pod)), "status: {phase: Succeeded}");
            self.until("the kubelets to catch up", || {
                (self.kubelets.view().version >= resource_version(&pod)).then_some(())
            });
        }
    }

    #[track_caller]
    fn upsert(&self, path: &str, mut object: Value) {
        let (collection, name) = path.rsplit_once('/').unwrap_or_default();
        object["metadata"]["name"] = json!(name);
        let mut outcome = self.api().patch(path, &object);
        let refused = |outcome: &anyhow::Result<Value>, code| {
            outcome.as_ref().err().and_then(status_code) == Some(code)
        };
        if refused(&outcome, 404) {
            outcome = self.api().create(collection, &object);
        }
        // fairq may have just made `root` or `default` itself.
        if refused(&outcome, 409) {
            outcome = self.api().patch(path, &object);
        }
        outcome.must();
    }
}

#[must_use = "nothing is made before `create`"]
pub struct Nodes<'a> {
    cluster: &'a Cluster,
    count: usize,
    node: Value,
}

impl Nodes<'_> {
    pub fn cpu(self, amount: impl Display) -> Self {
        self.resource("cpu", amount)
    }

    pub fn memory(self, amount: impl Display) -> Self {
        self.resource("memory", amount)
    }

    pub fn gpu(self, amount: impl Display) -> Self {
        self.resource(GPU, amount)
    }

    pub fn slots(self, amount: impl Display) -> Self {
        self.resource("pods", amount)
    }

    pub fn resource(mut self, name: &str, amount: impl Display) -> Self {
        self.node["status"]["allocatable"][name] = json!(amount.to_string());
        self
    }

    pub fn label(mut self, key: &str, value: &str) -> Self {
        self.node["metadata"]["labels"][key] = json!(value);
        self
    }

    #[track_caller]
    pub fn spec(mut self, fields: impl Fields) -> Self {
        merge(&mut self.node["spec"], fields.into_json());
        self
    }

    /// Returns their names.
    #[track_caller]
    pub fn create(mut self) -> Vec<String> {
        self.node["status"]["capacity"] = self.node["status"]["allocatable"].clone();
        let first = self.cluster.nodes_made.fetch_add(self.count, Ordering::Relaxed);
        let names: Vec<_> =
            (first..first + self.count).map(|number| format!("n{number}")).collect();
        let nodes = names.iter().map(|name| {
            let mut node = self.node.clone();
            merge(
                &mut node,
                json!({"metadata": {"name": name, "labels": {"kubernetes.io/hostname": name}}}),
            );
            (strict(NODES), node)
        });
        self.cluster.api().call_all(Method::POST, nodes).must();
        names
    }
}

#[must_use = "nothing is made before `create`"]
#[derive(Clone)]
pub struct Pods<'a> {
    cluster: &'a Cluster,
    count: usize,
    pod: Value,
    node: Option<String>,
}

impl Pods<'_> {
    pub fn cpu(self, amount: impl Display) -> Self {
        self.resource("cpu", amount)
    }

    pub fn memory(self, amount: impl Display) -> Self {
        self.resource("memory", amount)
    }

    pub fn gpu(self, amount: impl Display) -> Self {
        self.resource(GPU, amount)
    }

    pub fn resource(mut self, name: &str, amount: impl Display) -> Self {
        let resources = &mut self.pod["spec"]["containers"][0]["resources"];
        resources["requests"][name] = json!(amount.to_string());
        // Extended resources and huge pages must have a limit too.
        if !matches!(name, "cpu" | "memory") {
            resources["limits"][name] = json!(amount.to_string());
        }
        self
    }

    pub fn queue(self, name: &str) -> Self {
        self.label("fairq.dev/queue", name)
    }

    pub fn app(self, name: &str) -> Self {
        self.label("fairq.dev/application", name)
    }

    /// Leaves fairq to work out the application.
    pub fn no_app(mut self) -> Self {
        self.pod["metadata"]["labels"]
            .as_object_mut()
            .map(|labels| labels.remove("fairq.dev/application"));
        self
    }

    pub fn request(self, name: &str) -> Self {
        self.label("fairq.dev/request", name)
    }

    pub fn driver(self) -> Self {
        self.label("fairq.dev/role", "driver")
    }

    pub fn gang(self, members: usize) -> Self {
        self.annotation("fairq.dev/min-members", &members.to_string())
    }

    /// The namespace is created if need be.
    pub fn namespace(mut self, name: &str) -> Self {
        self.pod["metadata"]["namespace"] = json!(name);
        self
    }

    /// Makes them already bound, with no stamp.
    pub fn on(mut self, node: &str) -> Self {
        self.node = Some(node.to_owned());
        self
    }

    pub fn label(mut self, key: &str, value: &str) -> Self {
        self.pod["metadata"]["labels"][key] = json!(value);
        self
    }

    pub fn annotation(mut self, key: &str, value: &str) -> Self {
        self.pod["metadata"]["annotations"][key] = json!(value);
        self
    }

    #[track_caller]
    pub fn metadata(mut self, fields: impl Fields) -> Self {
        merge(&mut self.pod["metadata"], fields.into_json());
        self
    }

    #[track_caller]
    pub fn spec(mut self, fields: impl Fields) -> Self {
        merge(&mut self.pod["spec"], fields.into_json());
        self
    }

    /// Fields of the container `main`.
    #[track_caller]
    pub fn container(mut self, fields: impl Fields) -> Self {
        merge(&mut self.pod["spec"]["containers"][0], fields.into_json());
        self
    }

    /// How long each takes to exit once it is deleted.
    pub fn exit_seconds(self, seconds: impl Display) -> Self {
        self.annotation(EXIT_SECONDS, &seconds.to_string())
    }

    /// How long each runs before it succeeds.
    pub fn run_seconds(self, seconds: impl Display) -> Self {
        self.annotation(RUN_SECONDS, &seconds.to_string())
    }

    /// They are not made again when evicted.
    pub fn once(self) -> Self {
        self.annotation(RECREATE, "false")
    }

    /// A pod template, for a Job or another controller.
    pub fn template(mut self) -> Value {
        self.pod["metadata"].as_object_mut().map(|metadata| metadata.remove("namespace"));
        self.pod
    }

    /// Has a Job named after the group make them all at once. Evictions do not spend its retries.
    #[track_caller]
    pub fn job(self) {
        let (cluster, count, name) = (self.cluster, self.count, group_of(&self.pod).to_owned());
        let path =
            format!("/apis/batch/v1/namespaces/{}/jobs", text(&self.pod["metadata"]["namespace"]));
        let template = self.spec("restartPolicy: Never").template();
        let policy = json!({"rules": [{"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}]});
        let spec = json!({"parallelism": count, "completions": count, "podFailurePolicy": policy, "template": template});
        cluster.create(&path, json!({"metadata": {"name": name}, "spec": spec}));
    }

    /// Waits until the API server would take such a pod. It judges by caches, which may not yet have
    /// a new namespace, label or PriorityClass.
    #[track_caller]
    pub fn await_admission(&self) {
        let namespace = text(&self.pod["metadata"]["namespace"]);
        if namespace != "default" {
            self.cluster.namespace(namespace, "");
        }
        let mut trial = self.pod.clone();
        trial["metadata"]["name"] = json!("admission-trial");
        let path = format!("{}?dryRun=All", pods_in(namespace));
        retry(|| self.cluster.api().create(&path, &trial)).must();
    }

    /// Returns their names. Pods made [`on`](Self::on) a node are running by then.
    #[track_caller]
    pub fn create(self) -> Vec<String> {
        self.await_admission();
        let Self { cluster, count, pod, node } = self;
        let template = Arc::new(pod);
        let namespace = text(&template["metadata"]["namespace"]);
        let mut pods: Vec<_> =
            (0..count).map(|_| cluster.kubelets.view().instance(&template)).collect();
        let names: Vec<_> = pods.iter().map(|pod| name_of(pod).to_owned()).collect();
        if let Some(node) = &node {
            pods.iter_mut().for_each(|pod| pod["spec"]["nodeName"] = json!(node));
        }
        // One by one, so that their numbers, their creation times and their arrival all agree.
        for pod in pods {
            cluster.create(&pods_in(namespace), pod);
        }
        if node.is_some() {
            let starting =
                |pod: &Value| node_of(pod).is_some() && pod["status"]["phase"] == "Pending";
            cluster.eventually(|| cluster.group(group_of(&template)).iter().any(starting), false);
        }
        names
    }
}
