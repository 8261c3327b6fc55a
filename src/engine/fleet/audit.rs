//! Checks each index against what the nodes and pods say that it should hold.

use rustc_hash::FxHashMap;

use super::census::Kin;
use super::intern::{Id, adjust};
use super::nodes::taints;
use super::pods::Class;
use super::profile::Compiled;
use super::sets::NodeSet;
use super::slots::Holders;
use super::storage::{Choice, claims};
use super::{Among, Fleet, Pair};
use crate::*;

fn check(holds: bool, what: &str) -> Result<(), String> {
    holds.ok_or_else(|| format!("the fleet's {what} are wrong"))
}

impl Fleet {
    /// Checks the indexes against what they would be if built from scratch. Slow; for tests.
    pub fn audit(&self) -> Result<(), String> {
        self.audit_pods()?;
        self.audit_nodes()?;
        self.audit_census()?;
        self.audit_slots()?;
        self.audit_storage()
    }

    fn placed(&self) -> impl Iterator<Item = (NodeId, &Class, &Kin, &Compiled)> {
        self.pods.iter().filter_map(|(_, record)| {
            let class = self.classes.key(record.class);
            Some((
                record.node?,
                class,
                self.census.kins.key(class.kin),
                &self.profiles[class.profile],
            ))
        })
    }

    fn audit_pods(&self) -> Result<(), String> {
        let mut pods: FxHashMap<Id<Class>, (u32, u32)> = FxHashMap::default();
        for (pod, record) in self.pods.iter() {
            let (all, placed) = pods.entry(record.class).or_default();
            (*all, *placed) = (*all + 1, *placed + u32::from(record.node.is_some()));
            let kin = self.census.kins.key(self.classes.key(record.class).kin);
            check(kin.labels == self.census.project(self.labels.sets.key(record.labels)), "kins")?;
            check(record.node.is_none_or(|node| self.pods_on(node).contains(&pod)), "pod lists")?;
        }
        let listed: usize = self.nodes.hosts.iter().map(|(_, host)| host.pods.len()).sum();
        check(listed == self.placed().count(), "pod lists")?;
        for (id, _, state) in self.classes.iter() {
            check(pods.get(&id) == Some(&(self.classes.holders(id), state.placed)), "classes")?;
        }
        let held = self.profiles.len()
            + self.filters.len()
            + self.slots.len()
            + self.labels.sets.len()
            + self.labels.strings.len()
            + self.history.watched.len();
        check(!pods.is_empty() || (held == 0 && self.census.is_blank()), "holds")
    }

    fn audit_nodes(&self) -> Result<(), String> {
        let nodes = &self.nodes;
        let none = Resources::new();
        for among in Among::BOTH {
            let mut by_node = vec![&none; nodes.changed_at.len()];
            for (id, host) in nodes.hosts.iter() {
                let mut free = host.allocatable.clone();
                let pods = host.pods.iter().map(|&pod| self.footprint(pod));
                pods.filter(|pod| Among::counting(pod.daemon).contains(&among))
                    .for_each(|pod| free -= pod.requests);
                check(free == host.free[among], "free amounts")?;
                by_node[id.0 as usize] = &host.free[among];
            }
            check(nodes.room[among].audit(&by_node), "ladders")?;
        }
        for (id, host) in nodes.hosts.iter() {
            let workers = host.pods.iter().filter(|&&pod| !self.footprint(pod).daemon).count();
            check(workers == host.workers as usize && nodes.packer.audit(id, host), "ranks")?;
            let pools = nodes.each_pool().filter(|(_, nodes)| nodes.contains(id));
            check(pools.map(|(pool, _)| pool).eq(host.pool), "pools")?;
        }
        let mut tainted = std::collections::BTreeMap::<Taint, NodeSet>::new();
        for (id, name, node) in nodes.existing() {
            taints(node).for_each(|taint| tainted.entry(taint.clone()).or_default().set(id, true));
            for (_, filter, scores) in self.filters.iter() {
                let stale = scores.as_of < nodes.changed_at[id.0 as usize];
                check(stale || scores.ranks.get(id) == filter.score(name, node), "filters")?;
            }
        }
        check(tainted == nodes.tainted, "taints")
    }

    fn audit_census(&self) -> Result<(), String> {
        let census = &self.census;
        for (_, key, topology) in census.topologies.iter() {
            for (id, host) in self.nodes.hosts.iter() {
                let value = host.node.as_ref().and_then(|node| node.labels.get(&key.0));
                let right = topology.value(id) == value
                    && topology.labelled.contains(id) == value.is_some();
                check(right, "domains")?;
            }
        }
        for (_, rule, eligible) in census.eligible.iter() {
            check(eligible.nodes == rule.nodes(&self.nodes), "eligible nodes")?;
        }
        for (id, query, tally) in census.tallies.iter() {
            for (_, kin, relatives) in census.kins.iter() {
                let links = relatives.queries.iter().filter(|&&linked| linked == id).count();
                check(links == usize::from(census.matches(query, kin)), "matches")?;
            }
            let mut fresh = tally.blank();
            for (node, _, kin, compiled) in self.placed() {
                if census.matches(query, kin) {
                    fresh.add_members(
                        (&census.topologies, &census.eligible),
                        node,
                        kin.daemon,
                        1,
                        0,
                    );
                }
                for &(_, weight) in compiled.owned.iter().filter(|(owned, _)| *owned == id) {
                    fresh.add_owners(&census.topologies, node, kin.daemon, weight, 0);
                }
            }
            check(fresh.members == tally.members && fresh.owners == tally.owners, "tallies")?;
        }
        Ok(())
    }

    fn audit_slots(&self) -> Result<(), String> {
        let mut fresh: FxHashMap<_, Pair<Holders>> = FxHashMap::default();
        for (node, _, kin, compiled) in self.placed() {
            for &slot in &compiled.held {
                let holders = fresh.entry(slot).or_default();
                Among::counting(kin.daemon).iter().for_each(|&among| holders[among].add(node, 1));
            }
        }
        check(
            self.slots
                .iter()
                .all(|(id, _, holders)| *holders == fresh.remove(&id).unwrap_or_default()),
            "slots",
        )
    }

    fn audit_storage(&self) -> Result<(), String> {
        let storage = &self.storage;
        let (mut users, mut mounted) = (FxHashMap::default(), FxHashMap::default());
        for (node, _, _, compiled) in self.placed() {
            for claim in claims(&compiled.mounts) {
                adjust(&mut users, claim, 1);
            }
            for mount in &compiled.mounts {
                adjust(mounted.entry(node).or_default(), mount.clone(), 1);
            }
        }
        check(mounted == storage.mounted, "mounts")?;
        for (id, _, entry) in storage.claims.iter() {
            check(entry.users as i32 == users.get(&id).copied().unwrap_or(0), "claims' users")?;
            check(entry.users > 0 || entry.assumed.is_none(), "assumed claims")?;
            let needed =
                entry.claim.is_some() || !entry.reserved.is_empty() || self.profiles.len() > 0;
            check(needed, "holds on claims")?;
        }
        for (id, _, entry) in storage.volumes.iter() {
            let agrees = |claim| storage.claims[claim].assumed == Some(Choice::Existing(id));
            check(entry.assumed_for.is_none_or(agrees), "assumed volumes")?;
        }
        Ok(())
    }
}
