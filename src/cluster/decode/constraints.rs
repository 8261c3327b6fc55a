//! Where a pod may go. A value that is unknown here is damage, which keeps the pod from being bound.

use std::mem;

use fairq_engine::{self as engine, Constraints, Name, Rules};
use serde::Deserialize;

use super::fields::{
    LabelSelector, Metadata, NodeSelector, NodeTerm, count, each, taint_effect, unless_empty,
};
use super::pod::Spec;

pub fn take(spec: &mut Spec, metadata: &Metadata) -> Constraints {
    let sidecars = spec.init_containers.iter().filter(|container| container.is_sidecar());
    let ports = sidecars.chain(&spec.containers).flat_map(|container| &container.ports);
    let mut rules = Rules {
        host_ports: ports.filter_map(Port::on_host).collect(),
        spread: each(mem::take(&mut spec.topology_spread_constraints)),
        ..spec.affinity.take().map_or_default(|affinity| Rules::from(*affinity))
    };
    spec.volumes.iter().for_each(|volume| volume.add_to(&mut rules.volumes, metadata));
    Constraints {
        node_selector: mem::take(&mut spec.node_selector).into(),
        tolerations: (mem::take(&mut spec.tolerations).into_iter())
            .filter_map(Toleration::understood)
            .collect(),
        rules: rules.boxed(),
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Toleration {
    key: Name,
    operator: Name,
    value: Name,
    effect: Name,
}

impl Toleration {
    /// One that this release does not know tolerates nothing, which can only rule nodes out.
    fn understood(self) -> Option<engine::Toleration> {
        Some(engine::Toleration {
            key: unless_empty(self.key),
            value: match self.operator.as_str() {
                "" | "Equal" => Some(self.value),
                "Exists" => None,
                _ => return None,
            },
            effect: if self.effect.is_empty() { None } else { Some(taint_effect(&self.effect)?) },
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Port {
    host_port: u16,
    #[serde(rename = "hostIP")]
    host_ip: Name,
    protocol: Protocol,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum Protocol {
    #[default]
    Tcp,
    Udp,
    Sctp,
}

impl Port {
    fn on_host(&self) -> Option<engine::HostPort> {
        (self.host_port > 0).then(|| engine::HostPort {
            port: self.host_port,
            protocol: match self.protocol {
                Protocol::Tcp => engine::Protocol::Tcp,
                Protocol::Udp => engine::Protocol::Udp,
                Protocol::Sctp => engine::Protocol::Sctp,
            },
            address: unless_empty(self.host_ip.clone()).filter(|address| address != "0.0.0.0"),
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Affinity {
    #[serde(rename = "nodeAffinity")]
    nodes: Terms<Option<NodeSelector>, NodeTerm>,
    #[serde(rename = "podAffinity")]
    near: Terms<Vec<PodTerm>, PodTerm>,
    #[serde(rename = "podAntiAffinity")]
    away: Terms<Vec<PodTerm>, PodTerm>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Terms<Required: Default, Term: Default> {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    required: Required,
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    preferred: Vec<Preference<Term>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Preference<Term: Default> {
    weight: i32,
    #[serde(rename = "preference", alias = "podAffinityTerm")]
    term: Term,
}

fn weighted<T: Default + Into<U>, U>(
    preferences: Vec<Preference<T>>,
    sign: i32,
) -> impl Iterator<Item = engine::Weighted<U>> {
    preferences.into_iter().map(move |Preference { weight, term }| engine::Weighted {
        weight: weight.saturating_mul(sign),
        term: term.into(),
    })
}

impl From<Affinity> for Rules {
    fn from(Affinity { nodes, near, away }: Affinity) -> Self {
        Self {
            node_affinity: nodes.required.map(|selector| each(selector.node_selector_terms)),
            preferred_nodes: weighted(nodes.preferred, 1).collect(),
            affinity: each(near.required),
            anti_affinity: each(away.required),
            preferred_pods: weighted(near.preferred, 1)
                .chain(weighted(away.preferred, -1))
                .collect(),
            ..Self::default()
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodTerm {
    label_selector: Option<LabelSelector>,
    namespaces: Vec<Name>,
    namespace_selector: Option<LabelSelector>,
    topology_key: Name,
}

impl From<PodTerm> for engine::PodTerm {
    fn from(term: PodTerm) -> Self {
        Self {
            selector: term.label_selector.map(Into::into),
            namespaces: term.namespaces,
            namespace_selector: term.namespace_selector.map(Into::into),
            topology_key: term.topology_key,
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spread {
    topology_key: Name,
    max_skew: i64,
    when_unsatisfiable: Unsatisfiable,
    label_selector: Option<LabelSelector>,
    match_label_keys: Vec<Name>,
    min_domains: i64,
    node_affinity_policy: Option<Policy>,
    node_taints_policy: Option<Policy>,
}

#[derive(Default, PartialEq, Deserialize)]
enum Unsatisfiable {
    #[default]
    DoNotSchedule,
    ScheduleAnyway,
}

#[derive(PartialEq, Deserialize)]
enum Policy {
    Honor,
    Ignore,
}

impl From<Spread> for engine::Spread {
    fn from(spread: Spread) -> Self {
        Self {
            topology_key: spread.topology_key,
            max_skew: count(spread.max_skew).max(1),
            required: spread.when_unsatisfiable == Unsatisfiable::DoNotSchedule,
            selector: spread.label_selector.map(Into::into),
            match_label_keys: spread.match_label_keys,
            min_domains: count(spread.min_domains).max(1),
            honors_node_affinity: spread.node_affinity_policy != Some(Policy::Ignore),
            honors_taints: spread.node_taints_policy == Some(Policy::Honor),
        }
    }
}
