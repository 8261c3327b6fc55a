//! A pod's constraints, turned into holds on the indexes that answer them.

use super::Fleet;
use super::census::{Purpose, Query, Scope};
use super::filters::Filter;
use super::intern::Id;
use super::slots::{Slot, slots};
use super::storage::Mounts;
use super::topology::Eligibility;
use crate::*;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Profile {
    pub namespace: Name,
    pub constraints: Constraints,
    /// The pod's labels that `matchLabelKeys` name.
    pub own_labels: Labels,
    pub locality: Labels,
    pub locality_required: bool,
}

#[derive(Clone)]
pub(super) struct Compiled {
    pub selector: Option<Id<Filter>>,
    pub node_affinity: Option<Id<Filter>>,
    pub tolerations: Id<Filter>,
    pub soft_taints: Id<Filter>,
    pub preferred_nodes: Option<Id<Filter>>,
    pub locality: Option<Id<Filter>>,
    pub held: Box<[Id<Slot>]>,
    pub avoided: Box<[Id<Slot>]>,
    pub affinity: Box<[Id<Query>]>,
    pub anti_affinity: Box<[Id<Query>]>,
    pub preferred_pods: Box<[(Id<Query>, i32)]>,
    /// `anti_affinity` with the weight 1, and `preferred_pods`: what bears on pods that come later.
    pub owned: Box<[(Id<Query>, i32)]>,
    pub spread: Box<[Spreading]>,
    pub mounts: Mounts,
    /// The tick of the nodes' clock at which its filters were last brought up to date.
    as_of: Option<u64>,
}

#[derive(Clone)]
pub(super) struct Spreading {
    pub query: Id<Query>,
    pub required: bool,
    pub max_skew: u32,
    pub min_domains: u32,
}

impl Compiled {
    fn filters(&self) -> impl Iterator<Item = Id<Filter>> + use<> {
        let optional = [self.selector, self.node_affinity, self.preferred_nodes, self.locality];
        optional.into_iter().flatten().chain([self.tolerations, self.soft_taints])
    }

    pub fn required_spread(&self) -> impl Iterator<Item = &Spreading> {
        self.spread.iter().filter(|spread| spread.required)
    }
}

impl Profile {
    pub fn own_labels(constraints: &Constraints, labels: &Labels) -> Labels {
        let keys = constraints.rules().spread.iter().flat_map(|spread| &spread.match_label_keys);
        keys.filter_map(|key| Some((key.clone(), labels.get(key)?.clone()))).collect()
    }

    fn selector(&self) -> Option<Filter> {
        let labels = &self.constraints.node_selector;
        (!labels.is_empty()).then(|| Filter::Labels(labels.clone()))
    }

    fn node_affinity(&self) -> Option<Filter> {
        self.constraints.rules().node_affinity.clone().map(Filter::Affinity)
    }

    fn tolerations(&self) -> Filter {
        Filter::Tolerations(self.constraints.tolerations.clone())
    }

    fn scope(&self, term: &PodTerm) -> Option<Scope> {
        let own = term.namespaces.is_empty() && term.namespace_selector.is_none();
        Some(Scope {
            selector: term.selector.clone()?,
            namespaces: if own { vec![self.namespace.clone()] } else { term.namespaces.clone() },
            namespace_selector: term.namespace_selector.clone(),
        })
    }

    /// Over the pods that match all of `terms`.
    fn query(&self, terms: &[PodTerm], topology_key: &Name, purpose: Purpose) -> Query {
        let scopes = terms.iter().map(|term| self.scope(term)).collect();
        Query { scopes, topology_key: topology_key.clone(), purpose }
    }

    fn term_query(&self, term: &PodTerm, purpose: Purpose) -> Query {
        self.query(std::slice::from_ref(term), &term.topology_key, purpose)
    }

    fn spread_query(&self, spread: &Spread) -> Query {
        let own = spread.match_label_keys.iter().filter_map(|key| {
            Some(Requirement::equals(key.clone(), self.own_labels.get(key)?.clone()))
        });
        let selector = spread.selector.clone().map(|mut selector| {
            selector.0.extend(own);
            selector
        });
        let alike =
            self.constraints.rules().spread.iter().filter(|s| s.required == spread.required);
        let affinity = [self.selector(), self.node_affinity()].into_iter().flatten();
        let eligibility = Eligibility {
            topology_key: spread.topology_key.clone(),
            keys: alike.map(|spread| spread.topology_key.clone()).collect(),
            filters: affinity
                .filter(|_| spread.honors_node_affinity)
                .chain(spread.honors_taints.then(|| self.tolerations()))
                .collect(),
        };
        let term = PodTerm {
            // Here, unlike in affinity, an empty selector counts no pod.
            selector: selector.filter(|selector| !selector.0.is_empty()),
            topology_key: spread.topology_key.clone(),
            ..PodTerm::default()
        };
        self.term_query(&term, Purpose::Spread(eligibility))
    }
}

impl Fleet {
    pub(super) fn acquire_profile(&mut self, profile: Profile) -> Id<Profile> {
        self.profiles.share(&profile).unwrap_or_else(|| {
            let compiled = self.compile(&profile);
            self.profiles.insert(profile, compiled)
        })
    }

    fn compile(&mut self, profile: &Profile) -> Compiled {
        let rules = profile.constraints.rules();
        let mut filter = |filter| self.filters.acquire(filter);
        let mut query = |query| self.census.acquire_query(query, &self.nodes);
        let mut slot = |slot| self.slots.acquire(slot);
        let (held, avoided) = slots(rules);
        let anti_affinity: Box<[_]> = (rules.anti_affinity.iter())
            .map(|term| query(profile.term_query(term, Purpose::Requirement)))
            .collect();
        let preferred_pods: Box<[_]> = (rules.preferred_pods.iter())
            .filter(|preferred| preferred.weight != 0)
            .map(|preferred| {
                let id = query(profile.term_query(&preferred.term, Purpose::Preference));
                (id, super::weight(preferred))
            })
            .collect();
        let repelled = anti_affinity.iter().map(|&id| (id, 1));
        Compiled {
            selector: profile.selector().map(&mut filter),
            node_affinity: profile.node_affinity().map(&mut filter),
            tolerations: filter(profile.tolerations()),
            soft_taints: filter(Filter::SoftTaints(profile.constraints.tolerations.clone())),
            preferred_nodes: (!rules.preferred_nodes.is_empty())
                .then(|| filter(Filter::Preferences(rules.preferred_nodes.clone()))),
            locality: (!profile.locality.is_empty())
                .then(|| filter(Filter::Labels(profile.locality.clone()))),
            held: held.into_iter().map(&mut slot).collect(),
            avoided: avoided.into_iter().map(&mut slot).collect(),
            affinity: (rules.affinity.iter())
                .map(|term| {
                    profile.query(&rules.affinity, &term.topology_key, Purpose::Requirement)
                })
                .map(&mut query)
                .collect(),
            owned: repelled.chain(preferred_pods.iter().copied()).collect(),
            anti_affinity,
            preferred_pods,
            spread: (rules.spread.iter())
                .map(|spread| Spreading {
                    query: query(profile.spread_query(spread)),
                    required: spread.required,
                    max_skew: spread.max_skew,
                    min_domains: spread.min_domains,
                })
                .collect(),
            mounts: self.storage.acquire_mounts(&profile.namespace, &rules.volumes),
            as_of: None,
        }
    }

    pub(super) fn release_profile(&mut self, id: Id<Profile>) {
        let Some((_, compiled)) = self.profiles.release(id) else { return };
        for filter in compiled.filters() {
            self.filters.release(filter);
        }
        for &slot in compiled.held.iter().chain(&compiled.avoided) {
            self.slots.release(slot);
        }
        let owned = compiled.owned.iter().map(|&(query, _)| query);
        let spread = compiled.spread.iter().map(|spread| spread.query);
        for query in owned.chain(spread).chain(compiled.affinity.iter().copied()) {
            self.census.release_query(query);
        }
        self.storage.release_mounts(&compiled.mounts);
    }

    /// Brings up to date what is worked out from the nodes only when it is needed.
    pub(super) fn refresh(&mut self, id: Id<Profile>) {
        let compiled = &mut self.profiles[id];
        if compiled.as_of.replace(self.nodes.clock) != Some(self.nodes.clock) {
            compiled.filters().for_each(|filter| self.filters.refresh(filter, &self.nodes));
            compiled
                .spread
                .iter()
                .for_each(|spread| self.census.refresh(spread.query, &self.nodes));
        }
    }
}
