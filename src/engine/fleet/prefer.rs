//! The choice among nodes that a pod fits. Each step decides only between those that the last left equal.

use smallvec::SmallVec;

use super::candidates::Candidates;
use super::census::{Kin, Purpose};
use super::intern::Id;
use super::pods::Class;
use super::profile::Compiled;
use super::sets::NodeSet;
use super::{Among, Fleet};

type Weights<'a> = SmallVec<(i64, &'a NodeSet), 8>;

impl Fleet {
    /// Those that no other is preferred to.
    pub(super) fn best(&mut self, class: Id<Class>, mut nodes: Candidates) -> Candidates {
        if !nodes.is_decided() {
            let class = self.classes.key(class);
            let compiled = &self.profiles[class.profile];
            if let Some(locality) = compiled.locality {
                nodes.keep_highest(&self.filters[locality].ranks);
            }
            nodes.keep_lowest(&self.filters[compiled.soft_taints].ranks);
            self.prefer_affinity(compiled, class.kin, &mut nodes);
            self.prefer_spread(compiled, &mut nodes);
            self.nodes.packer.choose(&mut nodes, &class.requests);
        }
        nodes
    }

    /// Adds up the weights for nodes and for pods, the pod's own and those of the pods already there.
    fn prefer_affinity(&self, compiled: &Compiled, kin: Id<Kin>, nodes: &mut Candidates) {
        let tallies = &self.census.tallies;
        let mut weights = Weights::new();
        if let Some(filter) = compiled.preferred_nodes {
            let digits = self.filters[filter].ranks.digits().iter().enumerate();
            weights.extend(digits.map(|(digit, nodes)| (1 << digit, nodes)));
        }
        for &(query, weight) in &compiled.preferred_pods {
            let levels = tallies[query].members[Among::Everyone].levels();
            weights.extend(levels.map(|(pods, nodes)| (pods * i64::from(weight), nodes)));
        }
        for &query in &self.census.kins[kin].queries {
            if matches!(tallies.key(query).purpose, Purpose::Preference) {
                weights.extend(tallies[query].owners[Among::Everyone].levels());
            }
        }
        weights.retain(|(_, nodes)| !nodes.is_empty());
        nodes.keep_heaviest(&weights);
    }

    fn prefer_spread(&self, compiled: &Compiled, nodes: &mut Candidates) {
        let mut weights = Weights::new();
        for spread in compiled.spread.iter().filter(|spread| !spread.required) {
            let tally = &self.census.tallies[spread.query];
            let Some(eligible) = tally.eligible.map(|id| &self.census.eligible[id]) else {
                continue;
            };
            nodes.prefer(&eligible.nodes);
            // As in kube-scheduler, a pod weighs more where domains are many, and so small.
            let weight = i64::from((eligible.domains + 2).ilog2());
            let levels = tally.members[Among::Everyone].levels();
            weights.extend(levels.map(|(pods, nodes)| (-pods * weight, nodes)));
        }
        nodes.keep_heaviest(&weights);
    }
}
