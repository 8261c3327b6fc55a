//! Node labels. Each partition of YARN's cluster becomes a pool.

use std::collections::BTreeSet;
use std::mem;

use fairq_engine::{DEFAULT_POOL, labels};

use super::shares::{self, Capacity};
use crate::api::{MAX_POOLS, Terms};
use crate::import::Fault;
use crate::import::notes::Topic;
use crate::import::settings::Settings;
use crate::import::tree::{Tree, absolute};

const LABELS: &str = "accessible-node-labels";

/// Sets every queue's weight, guarantee and cap. Returns the capacities on nodes with no label.
pub fn translate(tree: &mut Tree, settings: &mut Settings) -> Result<Vec<Capacity>, Fault> {
    let accessible = accessible(tree, settings);
    let mut labels: BTreeSet<String> = accessible.iter().flatten().flatten().cloned().collect();
    for queue in &tree.queues {
        for suffix in [".capacity", ".maximum-capacity"] {
            labels.extend(settings.between(&queue.key(&format!("{LABELS}.")), suffix));
        }
    }
    if labels.len() >= MAX_POOLS {
        return Err(Fault {
            line: None,
            cause: format!("there are more than {MAX_POOLS} partitions"),
        });
    }

    let mut unlabelled = shares::of_partition(tree, "", settings)?;
    for (queue, capacity) in tree.queues.iter_mut().zip(&mut unlabelled).skip(1) {
        let terms = mem::take(&mut capacity.terms);
        // Beside other partitions, these percentages are not of the whole cluster.
        if labels.is_empty() {
            queue.spec.terms = terms;
        } else {
            queue.spec.terms.weight = terms.weight;
            queue.spec.pools.insert(DEFAULT_POOL.into(), terms);
        }
    }
    settings.notes.differs(
        "A capacity becomes a guarantee of CPU and memory, and a weight for sharing what is spare. A \
         percentage guarantees and caps no other resource, unless the file names it.",
    );

    for label in &labels {
        let pool = pool_name(label, &labels)?;
        let capacities = shares::of_partition(tree, &format!("{LABELS}.{label}."), settings)?;
        for (at, capacity) in capacities.into_iter().enumerate().skip(1) {
            let is_allowed = accessible[at].as_ref().is_none_or(|list| list.contains(label));
            tree.queues[at]
                .spec
                .pools
                .insert(pool.into(), if is_allowed { capacity.terms } else { barred() });
        }
        settings.notes.add(
            Topic::Step,
            "Each node label becomes a pool. Label its nodes, and taint them too if the partition was \
             exclusive, so that only pods that ask for them run there:",
            (None, format!("kubectl label node NODE {}={pool}", labels::POOL)),
        );
    }
    Ok(unlabelled)
}

/// For each queue, the labels that it may use. `None` is all of them.
fn accessible(tree: &Tree, settings: &mut Settings) -> Vec<Option<BTreeSet<String>>> {
    let mut lists: Vec<Option<BTreeSet<String>>> = Vec::new();
    for queue in &tree.queues {
        // A space bars every label, and root may always use them all.
        let setting = settings.take_even_if_blank(&queue.key(LABELS));
        lists.push(match (queue.parent, setting.filter(|setting| !setting.raw.is_empty())) {
            (None, _) => None,
            (Some(parent), None) => lists[parent].clone(),
            (_, Some(setting)) => {
                let names =
                    setting.value().split(',').map(str::trim).filter(|name| !name.is_empty());
                let names: BTreeSet<String> = names.map(str::to_owned).take(MAX_POOLS).collect();
                (!names.contains("*")).then_some(names)
            }
        });
    }
    lists
}

fn pool_name<'a>(label: &'a str, all: &BTreeSet<String>) -> Result<&'a str, Fault> {
    let name = label.trim_end_matches(['-', '_']);
    let is_plain = |found: char| found.is_ascii_alphanumeric() || "-_.".contains(found);
    let is_valid = name.len() <= 63
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.ends_with(|last: char| last.is_ascii_alphanumeric())
        && name.chars().all(is_plain);
    if is_valid && name != DEFAULT_POOL && (name == label || !all.contains(name)) {
        return Ok(name);
    }
    Err(Fault {
        line: None,
        cause: format!("the node label {label:.100?} cannot name a pool; rename it"),
    })
}

fn barred() -> Terms {
    let max = ["cpu", "memory", "pods"].map(|name| (name.into(), absolute(name, 0))).into();
    Terms { max, ..Terms::default() }
}
