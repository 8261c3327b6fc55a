//! The engine's public face.
#![allow(unused_variables)]

use crate::*;

/// Deterministic: the same events at the same times give the same decisions.
#[derive(Clone)]
pub struct Engine {}

impl Engine {
    /// `root` and `default` exist, with default settings, until Queue events say otherwise.
    pub fn new(config: Config) -> Self {
        todo!()
    }

    /// Takes note of a change. Cheap: the work that follows is done once for a batch, by `step`.
    pub fn apply(&mut self, event: Event, now: Time) {
        todo!()
    }

    /// Decides. It stops placing after `max_binds` bindings, but never inside a gang.
    pub fn step(&mut self, now: Time, max_binds: usize) -> Vec<Decision> {
        todo!()
    }

    /// Brings shares, reasons and reports up to date at once, and decides nothing.
    pub fn observe(&mut self, now: Time) {
        todo!()
    }

    /// Whether the last `step` stopped at `max_binds`, so that another may bind more at once.
    pub fn has_more_to_bind(&self) -> bool {
        todo!()
    }

    /// When to call `step` again if no event comes first. `None` when only an event can change anything.
    pub fn next_deadline(&self) -> Option<Time> {
        todo!()
    }

    /// Grows whenever the reports may have changed.
    pub fn revision(&self) -> u64 {
        todo!()
    }

    /// Every queue: those that are Ready parents first and depth first, with siblings by name; then the rest.
    pub fn queue_reports(&self) -> Vec<QueueReport> {
        todo!()
    }

    /// Sorted by namespace and name. `only_objects` leaves out those that no Application object describes.
    pub fn application_reports(&self, only_objects: bool) -> Vec<ApplicationReport> {
        todo!()
    }

    /// `None` for a pod that is unknown or another scheduler's.
    pub fn pod_report(&self, uid: &str) -> Option<PodReport> {
        todo!()
    }

    /// Checks the incremental accounts against sums made from scratch. Slow; for tests.
    pub fn audit(&self) -> Result<(), String> {
        todo!()
    }
}
