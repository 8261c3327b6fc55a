//! Rules that read only a node's name, labels and taints. Pods with the same rule share its results.

use super::intern::{Id, Interner};
use super::nodes::{Nodes, taints};
use super::sets::Ranks;
use crate::*;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Filter {
    /// 1 for a node with these labels.
    Labels(Labels),
    /// 1 for a node that one of the terms matches.
    Affinity(Vec<NodeTerm>),
    /// 1 for a node with no taint that keeps the pod off.
    Tolerations(Vec<Toleration>),
    /// The number of `PreferNoSchedule` taints that are not tolerated.
    SoftTaints(Vec<Toleration>),
    /// The sum of the weights of the terms that match.
    Preferences(Vec<Weighted<NodeTerm>>),
}

impl Filter {
    pub fn score(&self, name: &Name, node: &Node) -> u32 {
        let untolerated = |tolerations: &[Toleration], soft: bool| {
            let of_kind = taints(node).filter(|taint| is_soft(taint) == soft);
            of_kind.filter(|taint| !tolerates(tolerations, taint)).count() as u32
        };
        match self {
            Self::Labels(labels) => {
                labels.iter().all(|(key, value)| node.labels.get(key) == Some(value)).into()
            }
            Self::Affinity(terms) => any_matches(terms, name, &node.labels).into(),
            Self::Tolerations(tolerations) => (untolerated(tolerations, false) == 0).into(),
            Self::SoftTaints(tolerations) => untolerated(tolerations, true),
            Self::Preferences(terms) => terms
                .iter()
                .filter(|preferred| matches(&preferred.term, name, &node.labels))
                .map(|preferred| super::weight(preferred).max(0) as u32)
                .sum(),
        }
    }
}

pub(super) fn is_soft(taint: &Taint) -> bool {
    taint.effect == TaintEffect::PreferNoSchedule
}

pub(super) fn tolerates(tolerations: &[Toleration], taint: &Taint) -> bool {
    tolerations.iter().any(|toleration| {
        toleration.effect.is_none_or(|effect| effect == taint.effect)
            && toleration.key.as_ref().is_none_or(|key| *key == taint.key)
            && toleration.value.as_ref().is_none_or(|value| *value == taint.value)
    })
}

pub(super) fn any_matches(terms: &[NodeTerm], name: &Name, labels: &Labels) -> bool {
    terms.iter().any(|term| matches(term, name, labels))
}

fn matches(term: &NodeTerm, name: &Name, labels: &Labels) -> bool {
    let names = |field: &Requirement| {
        field.key == NodeTerm::NAME_FIELD
            && matches!(field.operator, Operator::In | Operator::NotIn)
            && field.values.len() == 1
            && field.accepts(Some(name))
    };
    !(term.labels.0.is_empty() && term.fields.is_empty())
        && term.fields.iter().all(names)
        && term.labels.matches(labels)
        && term.labels.0.iter().all(parses)
}

/// Kubernetes cannot parse a term with the wrong number of values, and then it matches nothing.
fn parses(requirement: &Requirement) -> bool {
    match requirement.operator {
        Operator::In | Operator::NotIn => !requirement.values.is_empty(),
        Operator::Exists | Operator::DoesNotExist => requirement.values.is_empty(),
        Operator::Gt | Operator::Lt | Operator::Unknown => true,
    }
}

/// Worked out only when a pod is to be placed, so that running pods' rules cost nothing.
#[derive(Clone, Default)]
pub(super) struct Scores {
    pub ranks: Ranks,
    pub as_of: u64,
}

pub(super) type Filters = Interner<Filter, Scores>;

impl Filters {
    /// Scores the nodes that have changed since it was last asked.
    pub fn refresh(&mut self, id: Id<Filter>, nodes: &Nodes) {
        let (filter, scores) = self.entry(id);
        if scores.as_of == nodes.clock {
            return;
        }
        for (index, _) in nodes.changed_at.iter().enumerate().filter(|(_, at)| **at > scores.as_of)
        {
            let score = nodes.get(index.into()).map_or(0, |(name, node)| filter.score(name, node));
            scores.ranks.set(index.into(), score);
        }
        scores.as_of = nodes.clock;
    }
}
