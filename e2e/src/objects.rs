//! Reading Kubernetes objects. Nothing here shares code with fairq, whose work it checks.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{items, text};

pub const QUEUES: &str = "/apis/fairq.dev/v1alpha1/queues";
pub const NODES: &str = "/api/v1/nodes";
pub const PODS: &str = "/api/v1/pods";
pub const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
pub const GPU: &str = "nvidia.com/gpu";

pub fn name_of(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

/// The label `group`, by which tests count pods.
pub fn group_of(pod: &Value) -> &str {
    text(&pod["metadata"]["labels"]["group"])
}

pub fn node_of(pod: &Value) -> Option<&str> {
    pod["spec"]["nodeName"].as_str()
}

pub fn pods_in(namespace: &str) -> String {
    format!("/api/v1/namespaces/{namespace}/pods")
}

pub fn pod_path(pod: &Value) -> String {
    format!("{}/{}", pods_in(text(&pod["metadata"]["namespace"])), name_of(pod))
}

/// The path of the Application `NAME` or `NAMESPACE/NAME`.
pub fn application_path(name: &str) -> String {
    let (namespace, name) = name.split_once('/').unwrap_or(("default", name));
    format!("/apis/fairq.dev/v1alpha1/namespaces/{namespace}/applications/{name}")
}

pub fn resource_version(object: &Value) -> u64 {
    text(&object["metadata"]["resourceVersion"]).parse().unwrap_or_default()
}

/// The condition of that type, or null.
pub fn condition_of<'a>(object: &'a Value, kind: &str) -> &'a Value {
    items(&object["status"]["conditions"])
        .iter()
        .find(|condition| condition["type"] == kind)
        .unwrap_or(&Value::Null)
}

pub fn is_finished(pod: &Value) -> bool {
    matches!(text(&pod["status"]["phase"]), "Succeeded" | "Failed")
}

pub fn is_deleting(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

pub fn is_running(pod: &Value) -> bool {
    pod["status"]["phase"] == "Running" && !is_deleting(pod)
}

/// A quantity in base units: 0 when absent, and NaN when malformed.
pub fn quantity(value: &Value) -> f64 {
    let Some(written) = value.as_str() else { return value.as_f64().unwrap_or_default() };
    let (number, suffix) = written.split_at(written.trim_end_matches(char::is_alphabetic).len());
    let power = |prefix: &str| "kMGTPE".find(prefix).map_or(1, |index| index as i32 + 1);
    let unit = match suffix {
        "" => 1.0,
        "m" => 1e-3,
        "u" => 1e-6,
        "n" => 1e-9,
        _ => suffix
            .strip_suffix('i')
            .map_or(1000f64.powi(power(suffix)), |prefix| 1024f64.powi(power(prefix))),
    };
    number.parse().map_or(f64::NAN, |number: f64| number * unit)
}

/// What a kubelet sets aside for a pod, its slot included.
pub fn size_of_pod(pod: &Value) -> BTreeMap<String, f64> {
    fn amounts(list: &Value) -> impl Iterator<Item = (String, f64)> {
        list.as_object()
            .into_iter()
            .flatten()
            .map(|(name, amount)| (name.clone(), quantity(amount)))
    }
    fn add(total: &mut BTreeMap<String, f64>, list: &Value) {
        amounts(list).for_each(|(name, amount)| *total.entry(name).or_default() += amount);
    }
    let spec = &pod["spec"];
    let mut size = BTreeMap::from([("pods".to_owned(), 1.0)]);
    let mut while_starting = Vec::new();
    for init in items(&spec["initContainers"]) {
        let mut step = size.clone();
        add(&mut step, &init["resources"]["requests"]);
        if init["restartPolicy"] == "Always" { size = step } else { while_starting.extend(step) }
    }
    for container in items(&spec["containers"]) {
        add(&mut size, &container["resources"]["requests"]);
    }
    for (name, amount) in while_starting {
        let total = size.entry(name).or_default();
        *total = total.max(amount);
    }
    size.extend(amounts(&spec["resources"]["requests"]));
    add(&mut size, &spec["overhead"]);
    size
}
