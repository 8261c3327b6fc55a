//! Ends the two kinds of eviction that the rules alone would let go round for ever.
//!
//! Evicting a driver takes its workers' demand away, which can make its replacement look starved. And an eviction
//! by priority ignores shares, so it can undo what an eviction for a share did, and be undone by the next.

use std::time::Duration;

use rustc_hash::FxHashMap;

use super::victims::Victim;
use crate::scheduler::Engine;
use crate::scheduler::gangs::Unit;
use crate::scheduler::state::GroupOrder;
use crate::*;

/// A pod that is made this soon after an eviction replaces the victim.
const REPLACED_WITHIN: Duration = Duration::from_secs(3600);

const FORGOTTEN_AFTER: Duration = Duration::from_secs(24 * 3600);

const MOST_DRIVERS_LOST: u32 = 2;
const MOST_LAPS: u32 = 3;

/// By application. It outlives the application's record, which may go with the victim.
pub type Returns = FxHashMap<Key, Past>;

#[derive(Clone, Default)]
pub struct Past {
    /// When it last lost a pod.
    lost: Option<Time>,
    /// When it last evicted by priority.
    outranked: Option<Time>,
    drivers_lost: Setbacks,
    /// In a lap it evicts by priority, and loses to the share of an application that has lost a pod in that lap too.
    /// So one that only gives way to others, however often, makes no laps.
    laps: Setbacks,
}

#[derive(Clone, Copy, Default)]
struct Setbacks {
    times: u32,
    last: Option<Time>,
}

impl Setbacks {
    fn count(&mut self, now: Time) {
        let is_recent = self.last.is_some_and(|last| now < last + FORGOTTEN_AFTER);
        *self = Self { times: if is_recent { self.times + 1 } else { 1 }, last: Some(now) };
    }

    /// Whether there have been this many, and the group's oldest pod is no newer than a replacement from the last.
    fn bar(self, most: u32, group: GroupOrder) -> bool {
        self.times >= most
            && self.last.is_some_and(|last| group.oldest.created < last + REPLACED_WITHIN)
    }
}

impl Engine {
    fn past_of(&self, app: AppId) -> Option<&Past> {
        self.returns.get(&self.families[self.apps[app].family].key)
    }

    fn past_mut(&mut self, app: AppId) -> &mut Past {
        self.returns.entry(self.families[self.apps[app].family].key.clone()).or_default()
    }

    pub(super) fn note_victim(&mut self, taker: AppId, victim: &Victim) {
        let (now, by_priority) = (self.now, victim.reason == EvictionReason::Priority);
        if by_priority {
            self.past_mut(taker).outranked = Some(now);
        }
        let taker_lost = self.past_of(taker).and_then(|past| past.lost);
        let has_driver =
            victim.pods.iter().any(|&(pod, _)| self.pods[pod].post.role == Role::Driver);
        let past = self.past_mut(victim.app);
        past.lost = Some(now);
        if has_driver {
            past.drivers_lost.count(now);
        }
        if !by_priority && past.outranked.min(taker_lost) > past.laps.last {
            past.laps.count(now);
        }
    }

    /// For a driver whose eviction was refused.
    pub(in crate::scheduler) fn note_kept_driver(&mut self, app: AppId) {
        let lost = &mut self.past_mut(app).drivers_lost;
        lost.times = lost.times.saturating_sub(1);
    }

    /// A running pod that goes without being evicted changes the demand, so what came before was no cycle.
    pub(in crate::scheduler) fn note_own_exit(&mut self, app: AppId) {
        if !self.returns.is_empty()
            && let Some(past) = self.returns.get_mut(&self.families[self.apps[app].family].key)
        {
            *past = Past { drivers_lost: past.drivers_lost, ..Past::default() };
        }
    }

    pub(super) fn forget_old_victims(&mut self) {
        let mut returns = std::mem::take(&mut self.returns);
        returns.retain(|key, past| {
            past.lost.is_some_and(|lost| self.now < lost + REPLACED_WITHIN)
                || past.drivers_lost.last.is_some_and(|last| self.now < last + FORGOTTEN_AFTER)
                || self.find_family(key).is_some()
        });
        self.returns = returns;
    }

    /// Then it may not preempt for a fair share.
    pub(super) fn keeps_returning(&self, unit: &Unit) -> bool {
        self.past_of(unit.app).is_some_and(|past| {
            unit.groups.iter().map(|&(group, _)| self.groups[group].order).any(|order| {
                order.precedence.role == Role::Driver
                    && past.drivers_lost.bar(MOST_DRIVERS_LOST, order)
            })
        })
    }

    /// Then it may not preempt by priority.
    pub(super) fn goes_in_circles(&self, unit: &Unit) -> bool {
        self.past_of(unit.app).is_some_and(|past| {
            unit.groups.iter().any(|&(group, _)| past.laps.bar(MOST_LAPS, self.groups[group].order))
        })
    }
}
