//! Nodes, from groups in a Scenario and from real manifests.

use fairq_engine::{Event, Name, Node};
use serde::Deserialize;
use serde_json::{Value, json};
use smol_str::format_smolstr;

use super::spec::{NodeGroup, Quantities};
use super::{Fault, MAX_NODES, Scenario, Stay, decode, fault, labels_of, name_of, span};
use crate::api::manifest::Document;
use crate::api::resource_list;
use crate::cluster::decode::Kind;

/// The kubelet's default.
const POD_SLOTS: i128 = 110;
const EFFECTS: [&str; 3] = ["NoSchedule", "PreferNoSchedule", "NoExecute"];

impl Scenario {
    pub(super) fn add_node_group(&mut self, group: &NodeGroup) -> Result<(), Fault> {
        let count = group.count.unwrap_or(1) as usize;
        let stay = Stay::new(span("at", group.at)?, span("until", group.until)?, "until")?;
        if group.taints.iter().flatten().any(|taint| !EFFECTS.contains(&taint.0.effect.as_str())) {
            return fault("taints", format!("each needs an `effect`: {}", EFFECTS.join(", ")));
        }
        let manifest = json!({
            "metadata": {"name": "node", "uid": "node", "labels": group.labels},
            "spec": {"taints": group.taints},
        });
        let node = node_of(&manifest, &group.resources, "resources")?;
        let stem = group.name.as_deref().unwrap_or("node");
        // Numbered through all groups, so that no two get one name.
        let first = self.node_count + 1;
        self.count_nodes(count, "count")?;
        for number in first..first + count {
            self.add_named(format_smolstr!("{stem}-{number}"), node.clone(), stay);
        }
        Ok(())
    }

    pub(super) fn add_node(&mut self, document: &Document) -> Result<(), Fault> {
        let name = name_of(document)?;
        labels_of(document)?;
        let status = &document.value["status"];
        let list = if status["allocatable"].is_null() { "capacity" } else { "allocatable" };
        if status[list].is_null() {
            return fault(
                "status",
                "a Node needs `status.allocatable`, such as {cpu: 8, memory: 32Gi}",
            );
        }
        let field = format!("status.{list}");
        let resources =
            Quantities::deserialize(&status[list]).or_else(|error| fault(&field, error))?;
        let node = node_of(&document.value, &resources, &field)?;
        self.count_nodes(1, "metadata.name")?;
        self.add_named(name, node, Stay::of(document)?);
        Ok(())
    }

    fn count_nodes(&mut self, more: usize, field: &str) -> Result<(), Fault> {
        self.node_count += more;
        match self.node_count {
            0..=MAX_NODES => Ok(()),
            count => fault(field, format!("that makes {count} nodes; the limit is {MAX_NODES}")),
        }
    }

    fn add_named(&mut self, name: Name, mut node: Node, stay: Stay) {
        let host = (Name::new_static("kubernetes.io/hostname"), name.clone());
        node.labels = [host].into_iter().chain(node.labels.iter().cloned()).collect();
        self.add(stay, Event::Node(name.clone(), Some(Box::new(node))), Event::Node(name, None));
    }
}

/// One that is written by hand has no conditions and no `pods`: it is Ready, with the usual slots.
fn node_of(manifest: &Value, resources: &Quantities, field: &str) -> Result<Node, Fault> {
    let Event::Node(_, Some(node)) = decode(Kind::Node, manifest)? else {
        return fault("metadata", "this node cannot be read");
    };
    // The scheduler cordons a node whose spec it cannot read.
    if node.cordoned && manifest["spec"]["unschedulable"] != true {
        return fault("spec", "`taints` or `unschedulable` cannot be read");
    }
    let mut allocatable = resource_list(resources).or_else(|error| fault(field, error))?;
    if !resources.contains_key("pods") {
        allocatable.push((Name::new_static("pods"), POD_SLOTS));
    }
    let ready = node.ready || manifest["status"]["conditions"].is_null();
    Ok(Node { allocatable, ready, ..*node })
}
