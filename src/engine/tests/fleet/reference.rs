//! Kubernetes' rules, worked out from nothing for each question. Slow, and easy to check by eye.

use std::collections::BTreeMap;

use fairq_engine::fleet::Footprint;
use fairq_engine::*;

#[derive(Clone)]
pub struct Machine {
    pub name: Name,
    pub node: Node,
    pub allocatable: Resources,
    pub pool: Option<PoolId>,
}

#[derive(Default)]
pub struct Reference {
    pub nodes: BTreeMap<NodeId, Machine>,
    pub pods: BTreeMap<PodId, (Footprint, Option<NodeId>)>,
    pub namespaces: BTreeMap<Name, Labels>,
}

impl Machine {
    fn label(&self, key: &Name) -> Option<&Name> {
        self.node.labels.get(key)
    }

    fn is_near(&self, other: &Self, key: &Name) -> bool {
        self.label(key).is_some() && self.label(key) == other.label(key)
    }

    fn matches(&self, term: &NodeTerm) -> bool {
        *term != NodeTerm::default()
            && term.labels.matches(&self.node.labels)
            && term.fields.iter().all(|field| field.accepts(Some(&self.name)))
    }

    fn is_selected_by(&self, pod: &Footprint) -> bool {
        let terms = &pod.constraints.rules().node_affinity;
        Selector::from(&pod.constraints.node_selector).matches(&self.node.labels)
            && terms.as_ref().is_none_or(|terms| terms.iter().any(|term| self.matches(term)))
    }

    fn untolerated(&self, pod: &Footprint, soft: bool) -> usize {
        let tolerated = |taint: &Taint| {
            pod.constraints.tolerations.iter().any(|toleration| {
                [None, Some(&taint.key)].contains(&toleration.key.as_ref())
                    && [None, Some(&taint.value)].contains(&toleration.value.as_ref())
                    && [None, Some(taint.effect)].contains(&toleration.effect)
            })
        };
        let of_kind = |taint: &&Taint| (taint.effect == TaintEffect::PreferNoSchedule) == soft;
        self.node.taints.iter().filter(of_kind).filter(|taint| !tolerated(taint)).count()
    }
}

impl Reference {
    fn running(&self) -> impl Iterator<Item = (&Footprint, &Machine)> + Clone {
        self.pods.values().filter_map(|(pod, node)| Some((pod, self.nodes.get(&(*node)?)?)))
    }

    fn selects(&self, owner: &Footprint, term: &PodTerm, pod: &Footprint) -> bool {
        let labels = self.namespaces.get(&pod.namespace).cloned().unwrap_or_default();
        let in_scope = match &term.namespace_selector {
            None if term.namespaces.is_empty() => pod.namespace == owner.namespace,
            selector => {
                term.namespaces.contains(&pod.namespace)
                    || selector.as_ref().is_some_and(|selector| selector.matches(&labels))
            }
        };
        in_scope && term.selector.as_ref().is_some_and(|selector| selector.matches(&pod.labels))
    }

    /// With `bare`, whether it could ever fit.
    pub fn fits(&self, pod: &Footprint, node: NodeId, bare: bool) -> bool {
        let Some(here) = self.nodes.get(&node).filter(|machine| machine.pool.is_some()) else {
            return false;
        };
        let rules = pod.constraints.rules();
        let others = self.running().filter(|(other, _)| !bare || other.daemon);
        let neighbours =
            others.clone().filter(|(_, at)| at.name == here.name).map(|(other, _)| other);

        let mut free = here.allocatable.clone();
        neighbours.clone().for_each(|other| free -= &other.requests);
        let clash = |a: &HostPort, b: &HostPort| {
            (a.port, a.protocol) == (b.port, b.protocol)
                && (a.address.is_none() || b.address.is_none() || a.address == b.address)
        };
        let mut taken = neighbours.flat_map(|other| &other.constraints.rules().host_ports);
        let repels = |owner: &Footprint, target: &Footprint, at: &Machine| {
            let mut terms = owner.constraints.rules().anti_affinity.iter();
            terms.any(|term| {
                here.is_near(at, &term.topology_key) && self.selects(owner, term, target)
            })
        };

        here.is_selected_by(pod)
            && here.untolerated(pod, false) == 0
            && (bare || !pod.locality_required || is_local(pod, here))
            && pod.requests.fits_in(&free)
            && !taken.any(|held| rules.host_ports.iter().any(|port| clash(port, held)))
            && !others.clone().any(|(other, at)| repels(pod, other, at) || repels(other, pod, at))
            && self.has_company(pod, here)
            && rules.spread.iter().filter(|spread| spread.required).all(|spread| {
                here.label(&spread.topology_key).is_some()
                    && (bare || self.within_skew(pod, spread, here))
            })
    }

    fn has_company(&self, pod: &Footprint, here: &Machine) -> bool {
        let terms = &pod.constraints.rules().affinity;
        let wanted = |other: &Footprint| terms.iter().all(|term| self.selects(pod, term, other));
        let company = self.running().filter(|(other, _)| wanted(other)).map(|(_, at)| at);
        let keys = || terms.iter().map(|term| &term.topology_key);
        let first =
            wanted(pod) && !company.clone().any(|at| keys().any(|key| at.label(key).is_some()));
        keys().all(|key| {
            here.label(key).is_some() && (first || company.clone().any(|at| here.is_near(at, key)))
        })
    }

    fn counts_for(pod: &Footprint, spread: &Spread, machine: &Machine) -> bool {
        let all = pod.constraints.rules().spread.iter();
        all.filter(|other| other.required == spread.required)
            .all(|other| machine.label(&other.topology_key).is_some())
            && (!spread.honors_node_affinity || machine.is_selected_by(pod))
            && (!spread.honors_taints || machine.untolerated(pod, false) == 0)
    }

    fn is_spread_with(pod: &Footprint, spread: &Spread, other: &Footprint) -> bool {
        let Some(selector) = &spread.selector else { return false };
        let mut keys = spread.match_label_keys.iter().filter(|key| pod.labels.get(key).is_some());
        (!selector.0.is_empty() || keys.clone().next().is_some())
            && selector.matches(&other.labels)
            && keys.all(|key| pod.labels.get(key) == other.labels.get(key))
            && other.namespace == pod.namespace
            && !other.terminating
    }

    fn domains(&self, pod: &Footprint, spread: &Spread) -> BTreeMap<Option<&Name>, i64> {
        let counted = self.nodes.values().filter(|machine| Self::counts_for(pod, spread, machine));
        let mut domains: BTreeMap<_, _> =
            counted.map(|machine| (machine.label(&spread.topology_key), 0)).collect();
        for (other, at) in self.running() {
            if Self::is_spread_with(pod, spread, other) && Self::counts_for(pod, spread, at) {
                *domains.get_mut(&at.label(&spread.topology_key)).unwrap() += 1;
            }
        }
        domains
    }

    fn within_skew(&self, pod: &Footprint, spread: &Spread, here: &Machine) -> bool {
        let domains = self.domains(pod, spread);
        let least = domains.values().min().filter(|_| domains.len() >= spread.min_domains as usize);
        let count = domains.get(&here.label(&spread.topology_key)).unwrap_or(&0);
        count + i64::from(Self::is_spread_with(pod, spread, pod)) - least.unwrap_or(&0)
            <= spread.max_skew.into()
    }

    /// The greater, the more the pod likes the node.
    pub fn liking(&self, pod: &Footprint, node: NodeId) -> (bool, i64, i64) {
        let here = &self.nodes[&node];
        let pull = |owner: &Footprint, target: &Footprint, at: &Machine| -> i32 {
            let terms = owner.constraints.rules().preferred_pods.iter();
            let near = terms.filter(|preferred| here.is_near(at, &preferred.term.topology_key));
            near.filter(|preferred| self.selects(owner, &preferred.term, target))
                .map(|p| p.weight)
                .sum()
        };
        let by_pods: i32 =
            self.running().map(|(other, at)| pull(pod, other, at) + pull(other, pod, at)).sum();
        let terms = pod.constraints.rules().preferred_nodes.iter();
        let by_node: i32 =
            terms.filter(|preferred| here.matches(&preferred.term)).map(|p| p.weight).sum();
        (is_local(pod, here), -(here.untolerated(pod, true) as i64), (by_pods + by_node).into())
    }
}

fn is_local(pod: &Footprint, machine: &Machine) -> bool {
    Selector::from(&pod.locality).matches(&machine.node.labels)
}
