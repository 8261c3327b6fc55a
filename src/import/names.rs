//! From YARN's paths to names that Kubernetes takes.

use std::collections::{HashMap, HashSet};

use fairq_engine::{DEFAULT_QUEUE, Name, ROOT_QUEUE};

use super::notes::{Notes, Topic};
use super::tree::Tree;
use crate::api::MAX_QUEUE_NAME;

pub fn assign(tree: &mut Tree, notes: &mut Notes) {
    let short = |path: &str| path.strip_prefix("root.").unwrap_or(ROOT_QUEUE).to_owned();
    let wanted: Vec<String> = tree.queues.iter().map(|queue| spell(&short(&queue.path))).collect();

    // Of those that want one name, root has first claim, then a queue that YARN already spells so.
    let mut order: Vec<usize> = (0..wanted.len()).collect();
    order.sort_by_key(|&at| wanted[at] != short(&tree.queues[at].path));
    let mut unclaimed: HashSet<&str> = wanted.iter().map(String::as_str).collect();
    let mut used: HashSet<String> = wanted.iter().cloned().collect();
    let mut serials: HashMap<&str, usize> = HashMap::new();
    for at in order {
        let mut name = wanted[at].clone();
        if !unclaimed.remove(wanted[at].as_str()) {
            let serial = serials.entry(&wanted[at]).or_insert(1);
            while !used.insert(name.clone()) {
                *serial += 1;
                let suffix = format!("-{serial}");
                name = shorten(&wanted[at], MAX_QUEUE_NAME - suffix.len()).to_owned() + &suffix;
            }
        }
        let queue = &mut tree.queues[at];
        if name != short(&queue.path) {
            notes.add(
                Topic::Changed,
                "These have new names, because a name is unique, and holds at most 63 lower-case \
                 letters, digits, dashes and dots.",
                (queue.line, format!("{} is {name}", queue.path)),
            );
        }
        if name == DEFAULT_QUEUE && !queue.is_leaf() {
            let explanation = "Pods that name no queue will wait, because default is not a leaf.";
            notes.add(Topic::Changed, explanation, queue.subject());
        }
        queue.name = Name::from(name);
    }

    for at in 1..tree.queues.len() {
        let parent = tree.queues[at].parent.filter(|&parent| parent != 0);
        tree.queues[at].spec.parent = parent.map(|parent| tree.queues[parent].name.clone());
    }
}

fn spell(path: &str) -> String {
    let parts = path.split('.').map(|part| {
        let keep = |found: char| {
            if found.is_ascii_alphanumeric() { found.to_ascii_lowercase() } else { '-' }
        };
        match part.chars().map(keep).collect::<String>().trim_matches('-') {
            "" => "queue".to_owned(),
            part => part.to_owned(),
        }
    });
    shorten(&parts.collect::<Vec<_>>().join("."), MAX_QUEUE_NAME).to_owned()
}

fn shorten(name: &str, length: usize) -> &str {
    name[..name.len().min(length)].trim_end_matches(['-', '.'])
}
