//! The choice among nodes that a pod likes equally.

use super::Among;
use super::candidates::Candidates;
use super::nodes::Host;
use super::room::Room;
use super::sets::{NodeSet, Ranks};
use crate::{Amount, NodeId, Packing, ResourceId, Resources, float};

const FULLNESS_STEPS: f64 = 1023.0;

/// An extended resource that a node has no more of than this is counted in pieces, not bytes: a device.
const MAX_DEVICES: Amount = 1024;

/// The part of its share of its node's CPU and memory that an idle device should be left.
const DEVICE_RESERVE: f64 = 0.25;

const COMPUTE: [ResourceId; 2] = [ResourceId::CPU, ResourceId::MEMORY];

#[derive(Clone, Default)]
pub(super) struct Packer {
    packing: Packing,
    /// Rarest first.
    devices: Vec<Device>,
    /// The nodes with more than daemons.
    busy: NodeSet,
    fullness: Ranks,
    cores: Ranks,
    /// What a pod that takes one device can have without stranding the node's others.
    spare: Room,
}

#[derive(Clone)]
struct Device {
    resource: ResourceId,
    fitted: NodeSet,
    idle: NodeSet,
    count: Ranks,
}

impl Packer {
    pub fn new(packing: Packing) -> Self {
        Self { packing, ..Self::default() }
    }

    /// For a node whose allocatable resources have changed.
    pub fn equip(&mut self, id: NodeId, host: &Host) {
        for (resource, _) in devices(host) {
            if self.devices.iter().all(|device| device.resource != resource) {
                let (fitted, idle, count) = Default::default();
                self.devices.push(Device { resource, fitted, idle, count });
            }
        }
        for device in &mut self.devices {
            let count = devices(host).find(|&(resource, _)| resource == device.resource);
            device.fitted.set(id, count.is_some());
            device.idle.set(id, false);
            device.count.set(id, count.map_or(0, |(_, count)| count as u32));
        }
        self.devices.retain(|device| !device.fitted.is_empty());
        self.devices.sort_by_key(|device| (device.fitted.len(), device.resource));
        self.cores.set(id, cores(host));
        self.rank(id, host);
    }

    /// For a node whose pods have changed.
    pub fn rank(&mut self, id: NodeId, host: &Host) {
        self.busy.set(id, host.workers > 0);
        self.fullness.set(id, fullness(host));
        let free = &host.free[Among::Everyone];
        // Of the devices that the next pod will leave idle, as a part of all.
        let mut left: Option<f64> = None;
        for device in self.devices.iter_mut().filter(|device| device.fitted.contains(id)) {
            let idle = free.get(device.resource);
            device.idle.set(id, idle > 0);
            let part = float((idle - 1).max(0)) / float(host.allocatable.get(device.resource));
            left = Some(left.map_or(part, |least| least.min(part)));
        }
        let Some(left) = left else { return };
        for resource in COMPUTE {
            let reserve = float(host.allocatable.get(resource)) * left * DEVICE_RESERVE;
            self.spare.set(id, resource, free.get(resource) - Amount::from(reserve as i64));
        }
    }

    /// Each step decides only between the nodes that the last left equal.
    pub fn choose(&mut self, nodes: &mut Candidates, requests: &Resources) {
        let asked = |device: &&Device| requests.get(device.resource) > 0;
        let unasked = || self.devices.iter().filter(|device| !asked(device));
        unasked().for_each(|device| nodes.avoid(&device.idle));
        if self.devices.iter().any(|device| asked(&device)) {
            let mut ample = nodes.clone();
            for (resource, amount) in requests.iter().filter(|(id, _)| COMPUTE.contains(id)) {
                ample.keep(self.spare.roughly(resource, amount));
                self.spare.confirm(&mut ample, resource, amount);
            }
            if !ample.is_empty() {
                *nodes = ample;
            }
        }
        if self.packing == Packing::Pack {
            nodes.prefer(&self.busy);
        }
        unasked().for_each(|device| nodes.avoid(&device.fitted));
        match self.packing {
            Packing::Pack => {
                nodes.keep_highest(&self.fullness);
                // The node with most devices saves opening the next; the one with fewest cores leaves
                // the large nodes to large pods.
                self.devices
                    .iter()
                    .filter(asked)
                    .for_each(|device| nodes.keep_highest(&device.count));
                nodes.keep_lowest(&self.cores);
            }
            Packing::Spread => {
                nodes.avoid(&self.busy);
                nodes.keep_lowest(&self.fullness);
                nodes.keep_highest(&self.cores);
            }
        }
    }

    pub fn audit(&self, id: NodeId, host: &Host) -> bool {
        let idle = self.devices.iter().filter(|device| device.idle.contains(id)).count();
        let is_idle =
            |&(resource, _): &(ResourceId, Amount)| host.free[Among::Everyone].get(resource) > 0;
        self.fullness.get(id) == fullness(host)
            && self.cores.get(id) == cores(host)
            && self.busy.contains(id) == (host.workers > 0)
            && idle == devices(host).filter(is_idle).count()
    }
}

fn is_extended(resource: ResourceId) -> bool {
    resource != ResourceId::PODS && !COMPUTE.contains(&resource)
}

fn devices(host: &Host) -> impl Iterator<Item = (ResourceId, Amount)> {
    host.allocatable
        .iter()
        .filter(|&(resource, count)| is_extended(resource) && count <= MAX_DEVICES)
}

/// The mean use of CPU, memory, pod slots and the most used other resource. Zero with only daemons.
fn fullness(host: &Host) -> u32 {
    if host.workers == 0 {
        return 0;
    }
    let (mut common, mut extended) = (0.0, 0.0_f64);
    for (resource, total) in host.allocatable.iter() {
        let free = host.free[Among::Everyone].get(resource).max(0);
        let used = 1.0 - float(free) / float(total);
        if is_extended(resource) {
            extended = extended.max(used);
        } else {
            common += used;
        }
    }
    ((common + extended) / 4.0 * FULLNESS_STEPS) as u32
}

fn cores(host: &Host) -> u32 {
    (host.allocatable.get(ResourceId::CPU) / 1000).min(1023) as u32
}
