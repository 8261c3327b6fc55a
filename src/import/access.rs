//! From access lists to namespace selectors.
//!
//! YARN admits whoever any queue on the path admits, and fairq only whoever all of them admit. So the
//! selectors go on the leaves, each with a label of its own.

use std::collections::BTreeSet;

use super::notes::{Notes, Topic};
use super::settings::Setting;
use super::tree::Tree;
use crate::api::{LabelSelector, LabelValue};

/// How many users and groups are named beside each step.
const MOST_NAMES: usize = 20;

pub fn restrict(tree: &mut Tree, notes: &mut Notes) {
    // Parents come first, so each queue can build on its parent's answer.
    let mut admitted: Vec<Option<BTreeSet<String>>> = Vec::new();
    for queue in &mut tree.queues {
        let inherited = match queue.parent {
            Some(parent) => admitted[parent].clone(),
            None => queue.submit_acl.as_ref().map(|_| BTreeSet::new()),
        };
        let mut only = inherited.filter(|_| !queue.submit_acl.as_ref().is_some_and(admits_all));

        if let Some(acl) = &queue.administer_acl {
            let explanation = "Who may change queues and delete pods is for Kubernetes RBAC to say. \
                               Nor does being a queue's administrator let anyone submit to it.";
            notes.add(Topic::Dropped, explanation, acl.subject());
        }
        match (&queue.submit_acl, &mut only) {
            (Some(acl), Some(only)) => {
                only.extend(names(acl).take(MOST_NAMES + 1));
                let explanation = "An access list names users, where fairq selects namespaces. Each \
                                   leaf that it restricted admits only the namespaces that you label.";
                notes.add(Topic::Changed, explanation, acl.subject());
            }
            (Some(acl), None) if !admits_all(acl) => {
                let explanation = "This restricted nobody in YARN, because a queue above it admits \
                                   everybody, as root does unless it is closed. To restrict the \
                                   queue, give it a namespaceSelector.";
                notes.add(Topic::Dropped, explanation, acl.subject());
            }
            _ => {}
        }

        if let Some(only) = only.as_ref().filter(|_| queue.is_leaf()) {
            let label = format!("access.fairq.dev/{}", queue.name);
            let step = format!("kubectl label namespace NAMESPACE {label}=true  # {}", list(only));
            let explanation = "These queues admit no pods until you open them to the namespaces of \
                               those who used them:";
            notes.add(Topic::Step, explanation, (None, step));
            queue.spec.namespace_selector = Some(LabelSelector {
                match_labels: [(label.into(), LabelValue("true".into()))].into(),
                ..LabelSelector::default()
            });
        }
        admitted.push(only);
    }
}

fn admits_all(acl: &Setting) -> bool {
    acl.raw.split_whitespace().any(|part| part == "*")
}

/// A list is users, a space, and groups, so one that starts with a space names only groups.
fn names(acl: &Setting) -> impl Iterator<Item = String> {
    let text = if acl.raw.contains('\n') { acl.value() } else { &acl.raw };
    let (users, groups) = text.split_once(' ').unwrap_or((text, ""));
    [("", users), ("group ", groups)].into_iter().flat_map(|(kind, list)| {
        let names = list.split(',').map(str::trim).filter(|name| !name.is_empty());
        names.map(move |name| format!("{kind}{name:.100}"))
    })
}

fn list(names: &BTreeSet<String>) -> String {
    let mut shown: Vec<&str> = names.iter().take(MOST_NAMES).map(String::as_str).collect();
    match names.len() {
        0 => shown.push("nobody"),
        count if count > MOST_NAMES => shown.push("and more"),
        _ => {}
    }
    shown.join(", ")
}
