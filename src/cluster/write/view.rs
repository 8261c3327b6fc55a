//! The little that the writers need to know of the watched objects.

use std::collections::HashMap;

use fairq_engine::{self as engine, Event, Key, Labels, Name, Phase, StorageEvent};

use crate::cluster::request::Version;

#[derive(Default)]
pub struct View {
    /// This scheduler's pods that could still be bound, by UID.
    pub waiting: HashMap<Name, WaitingPod>,
    pub nodes: HashMap<Name, Node>,
    pub claims: HashMap<Key, Claim>,
    pub volumes: HashMap<Name, Volume>,
}

#[derive(Clone, Copy)]
pub struct WaitingPod {
    pub version: Version,
    /// Whether it has `PodScheduled=False`.
    pub told: bool,
}

pub struct Node {
    pub cordoned: bool,
    pub labels: Labels,
}

#[derive(Clone, Default)]
pub struct Claim {
    pub uid: Name,
    pub version: Version,
    pub volume: Option<Name>,
    pub bind_completed: bool,
    pub lost: bool,
    pub selected_node: Option<Name>,
}

pub struct Volume {
    pub version: Version,
    pub facts: Box<engine::Volume>,
}

impl View {
    pub fn apply(&mut self, event: &Event, version: Version) {
        match event {
            Event::Pod(uid, pod) => {
                let waiting = pod.as_ref().filter(|pod| {
                    pod.ours
                        && pod.node.is_none()
                        && pod.deleted.is_none()
                        && pod.phase == Phase::Pending
                });
                let waiting = waiting.map(|pod| WaitingPod { version, told: pod.told.is_some() });
                set(&mut self.waiting, uid, waiting);
            }
            Event::Node(name, node) => {
                let node = node
                    .as_ref()
                    .map(|it| Node { cordoned: it.cordoned, labels: it.labels.clone() });
                set(&mut self.nodes, name, node);
            }
            Event::Storage(StorageEvent::Claim(key, claim)) => {
                let claim = claim.as_ref().map(|claim| Claim {
                    uid: claim.uid.clone(),
                    version,
                    volume: claim.volume.clone(),
                    bind_completed: claim.bind_completed,
                    lost: claim.lost,
                    selected_node: claim.selected_node.clone(),
                });
                set(&mut self.claims, key, claim);
            }
            Event::Storage(StorageEvent::Volume(name, volume)) => {
                let volume = volume.clone().map(|facts| Volume { version, facts });
                set(&mut self.volumes, name, volume);
            }
            _ => {}
        }
    }
}

fn set<K: Clone + Eq + std::hash::Hash, V>(map: &mut HashMap<K, V>, key: &K, value: Option<V>) {
    match value {
        Some(value) => map.insert(key.clone(), value),
        None => map.remove(key),
    };
}
