//! A pod's size, as the kubelet counts it. Sums are exact, and are rounded up once at the end.

use std::mem;

use fairq_engine::{Amount, ResourceList};

use super::fields::{Quantities, Resources, Thousandths};
use super::pod::{Container, ContainerStatus, Spec, Status};

/// Moves the lists out of the pod, so that a pod with one container makes no new one.
pub fn take(spec: &mut Spec, status: &mut Status) -> ResourceList {
    let infeasible = status.resize_is_infeasible();
    let running = |container: &mut Container, statuses: &[ContainerStatus]| {
        let wanted = mem::take(&mut container.resources.requests);
        match statuses.iter().find(|status| status.name == container.name) {
            Some(status) => {
                resized(wanted, &status.resources, &status.allocated_resources, infeasible)
            }
            None => wanted,
        }
    };

    // An ordinary init container runs beside only the sidecars that were declared before it.
    let (mut total, mut starting) = (Quantities::default(), Quantities::default());
    for container in &mut spec.init_containers {
        if container.is_sidecar() {
            total.add(running(container, &status.init_container_statuses));
        } else {
            let requests = &mut container.resources.requests;
            requests.merge(&total, |own, sidecars| own + sidecars);
            starting.raise_to(requests);
        }
    }
    for container in &mut spec.containers {
        total.add(running(container, &status.container_statuses));
    }
    total.raise_to(&starting);

    let mut whole = mem::take(&mut spec.resources.requests);
    whole.0.retain(|(name, _)| name == "cpu" || name == "memory" || name.starts_with("hugepages-"));
    if !whole.0.is_empty() {
        let mut held =
            resized(whole.clone(), &status.resources, &status.allocated_resources, infeasible);
        held.0.retain(|(name, _)| whole.get(name).is_some());
        total.merge(&held, |_, whole| whole);
    }

    total.add(mem::take(&mut spec.overhead));
    total.into()
}

/// While a resize is under way, the larger size is taken. One that can never happen is not.
fn resized(
    wanted: Quantities,
    actual: &Option<Resources>,
    allocated: &Quantities,
    infeasible: bool,
) -> Quantities {
    let Some(actual) = actual else { return wanted };
    let mut taken = if infeasible { Quantities::default() } else { wanted };
    taken.raise_to(&actual.requests);
    taken.raise_to(allocated);
    taken
}

impl Clone for Quantities {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl Quantities {
    fn add(&mut self, mut other: Self) {
        if self.0.is_empty() {
            mem::swap(self, &mut other);
        }
        self.merge(&other, |own, other| own + other);
    }

    fn raise_to(&mut self, other: &Self) {
        self.merge(other, Amount::max);
    }

    fn merge(&mut self, other: &Self, combine: fn(Amount, Amount) -> Amount) {
        for (name, theirs) in &other.0 {
            match self.search(name) {
                Ok(at) => self.0[at].1 = Thousandths(combine(self.0[at].1.0, theirs.0)),
                Err(at) => self.0.insert(at, (name.clone(), *theirs)),
            }
        }
    }
}
