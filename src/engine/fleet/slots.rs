//! Things that one pod can take from the others on its node: host ports and inline disks.

use rustc_hash::FxHashMap;

use super::Pair;
use super::intern::{Interner, adjust};
use super::sets::NodeSet;
use crate::{Name, NodeId, PodVolume, Protocol, Rules};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Slot {
    pub thing: Thing,
    part: Part,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Thing {
    Port(u16, Protocol),
    Disk(Name),
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Part {
    /// Held by whoever uses the thing at all.
    Any,
    Whole,
    Address(Name),
}

/// The slots that a pod holds, and those that no other pod on its node may hold.
pub(super) fn slots(rules: &Rules) -> (Vec<Slot>, Vec<Slot>) {
    let ports = rules.host_ports.iter().map(|port| {
        let part = port.address.clone().map_or(Part::Whole, Part::Address);
        (Thing::Port(port.port, port.protocol), part)
    });
    let disks = rules.volumes.iter().filter_map(|volume| match volume {
        PodVolume::Exclusive { id, shared } => {
            Some((Thing::Disk(id.clone()), if *shared { Part::Any } else { Part::Whole }))
        }
        _ => None,
    });
    let (mut held, mut avoided) = (Vec::new(), Vec::new());
    for (thing, part) in ports.chain(disks) {
        let slot = |part| Slot { thing: thing.clone(), part };
        match &part {
            Part::Any => avoided.push(slot(Part::Whole)),
            Part::Whole => avoided.push(slot(Part::Any)),
            Part::Address(_) => avoided.extend([slot(Part::Whole), slot(part.clone())]),
        }
        held.extend([slot(Part::Any), slot(part)]);
    }
    (held, avoided)
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct Holders {
    counts: FxHashMap<NodeId, i32>,
    pub nodes: NodeSet,
}

impl Holders {
    pub fn add(&mut self, node: NodeId, by: i32) {
        self.nodes.set(node, adjust(&mut self.counts, node, by) > 0);
    }
}

pub(super) type Slots = Interner<Slot, Pair<Holders>>;
