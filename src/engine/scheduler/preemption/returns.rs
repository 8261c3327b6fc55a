//! Evicting a driver takes its workers' demand away, which can make its replacement look starved. So that this
//! does not go round for ever, an application that has lost its driver twice stops preempting for a fair share.

use std::time::Duration;

use rustc_hash::FxHashMap;

use crate::scheduler::Engine;
use crate::scheduler::gangs::Unit;
use crate::*;

/// A driver that is made this soon after an eviction replaces the victim.
const REPLACED_WITHIN: Duration = Duration::from_secs(3600);

const FORGOTTEN_AFTER: Duration = Duration::from_secs(24 * 3600);

/// By application: how often its driver has been evicted, and when last.
pub type EvictedDrivers = FxHashMap<Key, (u32, Time)>;

impl Engine {
    pub(super) fn note_evicted_driver(&mut self, app: AppId) {
        let key = self.families[self.apps[app].family].key.clone();
        self.evicted_drivers.retain(|key, &mut (_, last)| {
            self.now < last + FORGOTTEN_AFTER || self.family_ids.contains_key(key)
        });
        let (times, last) = self.evicted_drivers.entry(key).or_default();
        *times = if self.now < *last + FORGOTTEN_AFTER { *times + 1 } else { 1 };
        *last = self.now;
    }

    pub(super) fn keeps_returning(&self, unit: &Unit) -> bool {
        let key = &self.families[self.apps[unit.app].family].key;
        self.evicted_drivers.get(key).is_some_and(|&(times, last)| {
            let mut orders = unit.groups.iter().map(|&(group, _)| self.groups[group].order);
            times >= 2
                && orders.any(|order| {
                    order.precedence.role == Role::Driver
                        && order.oldest.created < last + REPLACED_WITHIN
                })
        })
    }
}
