//! The hard constraints, but for volumes. Each is here once, for one node or for all.

use smallvec::SmallVec;

use super::candidates::Candidates;
use super::census::{Kin, Purpose};
use super::explain::Cause;
use super::intern::Id;
use super::pods::Class;
use super::profile::Compiled;
use super::{Among, Fleet};

/// Hears of each constraint, and of who is left after it.
pub(super) trait Witness {
    fn saw(&mut self, left: &Candidates, cause: Cause);
}

impl Witness for () {
    fn saw(&mut self, _: &Candidates, _: Cause) {}
}

impl Fleet {
    /// Drops the nodes that a pod of this class may not go on, if these pods are there.
    pub(super) fn sift(
        &mut self,
        id: Id<Class>,
        among: Among,
        nodes: &mut Candidates,
        witness: &mut impl Witness,
    ) {
        self.refresh(self.classes.key(id).profile);
        let class = self.classes.key(id);
        let compiled = &self.profiles[class.profile];

        let local = among == Among::Everyone && self.profiles.key(class.profile).locality_required;
        for (filter, cause) in [
            (compiled.selector, Cause::NodeSelector),
            (compiled.node_affinity, Cause::NodeAffinity),
            (compiled.locality.filter(|_| local), Cause::Locality),
            (Some(compiled.tolerations), Cause::Taints),
        ] {
            if let Some(filter) = filter {
                nodes.keep(self.filters[filter].ranks.ones());
                witness.saw(nodes, cause);
            }
        }

        // Devices have the higher ids, and rule out the most.
        let requests: SmallVec<_, 6> = class.requests.iter().collect();
        let room = &mut self.nodes.room[among];
        for &(resource, amount) in requests.iter().rev() {
            nodes.keep(room.roughly(resource, amount));
            witness.saw(nodes, Cause::Resource(resource));
        }
        if nodes.is_empty() {
            return;
        }
        for &(resource, amount) in requests.iter().rev() {
            room.confirm(nodes, resource, amount);
            witness.saw(nodes, Cause::Resource(resource));
        }

        for &slot in &compiled.avoided {
            nodes.exclude(&self.slots[slot][among].nodes);
            witness.saw(nodes, Cause::Slot(slot));
        }
        self.sift_by_affinity(compiled, class.kin, nodes, witness);
        self.sift_by_anti_affinity(compiled, class.kin, among, nodes, witness);
        self.sift_by_spread(compiled, class.kin, among, nodes, witness);
    }

    /// Other pods can only help here, so they all count, whatever the question.
    fn sift_by_affinity(
        &self,
        compiled: &Compiled,
        kin: Id<Kin>,
        nodes: &mut Candidates,
        witness: &mut impl Witness,
    ) {
        let census = &self.census;
        // The first of a group that wants to be together may start anywhere.
        let first = compiled.affinity.iter().all(|&query| {
            census.tallies[query].members[Among::Everyone].is_empty()
                && census.kins[kin].queries.contains(&query)
        });
        for &query in &compiled.affinity {
            let tally = &census.tallies[query];
            nodes.keep(&census.topologies[tally.topology].labelled);
            witness.saw(nodes, Cause::AffinityKey(query));
            if !first {
                nodes.keep(tally.members[Among::Everyone].present());
                witness.saw(nodes, Cause::Affinity(query));
            }
        }
    }

    fn sift_by_anti_affinity(
        &self,
        compiled: &Compiled,
        kin: Id<Kin>,
        among: Among,
        nodes: &mut Candidates,
        witness: &mut impl Witness,
    ) {
        let tallies = &self.census.tallies;
        for &query in &compiled.anti_affinity {
            nodes.exclude(tallies[query].members[among].present());
            witness.saw(nodes, Cause::AntiAffinity(query));
        }
        for &query in &self.census.kins[kin].queries {
            if matches!(tallies.key(query).purpose, Purpose::Requirement) {
                nodes.exclude(tallies[query].owners[among].present());
                witness.saw(nodes, Cause::OthersAntiAffinity(query));
            }
        }
    }

    fn sift_by_spread(
        &self,
        compiled: &Compiled,
        kin: Id<Kin>,
        among: Among,
        nodes: &mut Candidates,
        witness: &mut impl Witness,
    ) {
        let census = &self.census;
        for spread in compiled.required_spread() {
            let tally = &census.tallies[spread.query];
            nodes.keep(&census.topologies[tally.topology].labelled);
            witness.saw(nodes, Cause::SpreadKey(spread.query));

            let counts = &tally.members[among];
            let domains = tally.eligible.map_or(0, |id| census.eligible[id].domains);
            let least =
                if domains < spread.min_domains as usize { 0 } else { counts.least(domains) };
            let itself = i64::from(census.kins[kin].queries.contains(&spread.query));
            let most = least + i64::from(spread.max_skew) - itself;
            // Other pods' arrival can even out a skew, so one among daemons rules nothing out for good.
            if among == Among::Everyone {
                counts
                    .levels()
                    .filter(|&(count, _)| count > most)
                    .for_each(|(_, at)| nodes.exclude(at));
                witness.saw(nodes, Cause::Spread(spread.query));
            }
        }
    }
}
