//! The resource and the pool that a table is about, and the unit of its figures.

use std::collections::BTreeSet;

use anyhow::ensure;
use fairq_engine::{Amount, Name};

use super::some_of;
use crate::api::{AmountsStatus, Quantities, QueueStatus, quantity};

#[derive(clap::Args, Clone, Debug, Default)]
pub struct Lens {
    /// The resource to show, such as memory or gpu [default: the one in most demand]
    #[arg(short, long, value_name = "NAME")]
    pub resource: Option<Name>,
    /// The pool of nodes to show [default: all together]
    #[arg(long, value_name = "NAME")]
    pub pool: Option<Name>,
}

impl Lens {
    pub fn amounts<'a>(&self, status: &'a QueueStatus) -> Option<&'a AmountsStatus> {
        self.pool.as_ref().map_or(Some(&status.total), |pool| status.pools.get(pool))
    }

    pub fn figures(&self, status: &QueueStatus, resource: &str) -> Figures {
        self.amounts(status).map_or_default(|amounts| Figures::of(amounts, resource))
    }

    /// Every resource that the cluster or the pool has, or that a queue wants of it.
    pub fn resources<'a>(&self, root: &'a QueueStatus) -> BTreeSet<&'a Name> {
        let lists = self.amounts(root).into_iter().flat_map(|all| [&all.capacity, &all.demand]);
        lists.flat_map(Quantities::keys).collect()
    }

    /// The resource that was asked for, or else the one of which `top` wants most of the cluster.
    pub fn choose(&self, root: &QueueStatus, top: &QueueStatus) -> anyhow::Result<Name> {
        if let Some(pool) = &self.pool {
            let pools = listed("pools", root.pools.keys());
            ensure!(root.pools.contains_key(pool), "there is no pool {pool}; {pools}");
        }
        let resources = self.resources(root);
        let Some(asked) = &self.resource else {
            let wanted = |resource: &&Name| {
                let whole = self.figures(root, resource).capacity;
                (self.figures(top, resource).demand * 1_000).checked_div(whole).unwrap_or(0)
            };
            // Of equals the last wins. Every pod takes a slot, so `pods` says little.
            let rank = |resource: &&Name| (wanted(resource), *resource == "cpu");
            let most = resources.into_iter().filter(|name| *name != "pods").max_by_key(rank);
            return Ok(most.cloned().unwrap_or(Name::new_static("cpu")));
        };
        if resources.contains(asked) || resources.is_empty() {
            return Ok(asked.clone());
        }
        let fitting: Vec<_> = resources.iter().filter(|name| short(name) == asked).collect();
        let known = listed("resources", &resources);
        ensure!(fitting.len() == 1, "there is no resource {asked}; {known}");
        Ok(Name::clone(fitting[0]))
    }

    /// ` in pool NAME`, or nothing.
    pub fn place(&self) -> String {
        self.pool.as_ref().map_or_default(|pool| format!(" in pool {pool}"))
    }
}

fn listed(what: &str, names: impl IntoIterator<Item = impl ToString>) -> String {
    match some_of(names) {
        names if names.is_empty() => format!("the scheduler reports no {what}"),
        names => format!("the {what} are {names}"),
    }
}

/// A resource's name without its domain.
pub fn short(resource: &str) -> &str {
    resource.rsplit_once('/').map_or(resource, |(_, name)| name)
}

/// One queue's amounts of one resource.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Figures {
    pub allocated: Amount,
    pub fair_share: Amount,
    pub demand: Amount,
    pub guaranteed: Amount,
    pub capacity: Amount,
    pub max: Option<Amount>,
}

impl Figures {
    pub fn of(amounts: &AmountsStatus, resource: &str) -> Self {
        let read = |list: &Quantities| quantity::parse(resource, list.get(resource)?).ok();
        let or_zero = |list| read(list).unwrap_or(0);
        Self {
            allocated: or_zero(&amounts.allocated),
            fair_share: or_zero(&amounts.fair_share),
            demand: or_zero(&amounts.demand),
            guaranteed: or_zero(&amounts.guaranteed),
            capacity: or_zero(&amounts.capacity),
            max: read(&amounts.max),
        }
    }
}

/// One unit for a whole table, so that its figures can be compared at a glance.
#[derive(Clone, Copy, Debug)]
pub struct Unit {
    /// With a leading space, unless there is none.
    pub name: &'static str,
    size: f64,
}

impl Unit {
    pub fn of(resource: &str, largest: Amount) -> Self {
        let in_bytes = quantity::format(resource, 1 << 30).ends_with("Gi");
        let (name, size) = match (resource, largest >> 30) {
            ("cpu", _) => (" cores", 1_000_u64),
            _ if !in_bytes => ("", 1),
            (_, 0) => (" MiB", 1 << 20),
            (_, 1..100_000) => (" GiB", 1 << 30),
            _ => (" TiB", 1 << 40),
        };
        Self { name, size: size as f64 }
    }

    /// Three significant digits, or all of the whole ones.
    pub fn show(self, amount: Amount) -> String {
        let value = amount as f64 / self.size;
        let decimals = match value {
            _ if amount > 0 && value < 0.005 => return "<.01".into(),
            100.0.. => return format!("{value:.0}"),
            10.0.. => 1,
            _ => 2,
        };
        format!("{value:.decimals$}").trim_end_matches('0').trim_end_matches('.').into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn root() -> QueueStatus {
        serde_saphyr::from_str(
            "{capacity: {cpu: '100', memory: 1Ti, nvidia.com/gpu: '8', pods: '10'},
              demand: {cpu: '50', nvidia.com/gpu: '6', pods: '10'},
              pools: {small: {capacity: {cpu: '4', memory: 8Gi}}}}",
        )
        .unwrap()
    }

    fn chosen(resource: Option<&str>, pool: Option<&str>) -> Result<Name, String> {
        let lens = Lens { resource: resource.map(Name::from), pool: pool.map(Name::from) };
        lens.choose(&root(), &root()).map_err(|error| error.to_string())
    }

    #[test]
    fn the_default_resource_is_the_one_in_most_demand_or_else_cpu() {
        assert_eq!(chosen(None, None).unwrap(), "nvidia.com/gpu");
        assert_eq!(chosen(None, Some("small")).unwrap(), "cpu");
    }

    #[test]
    fn a_resource_may_be_named_without_its_domain() {
        assert_eq!(chosen(Some("gpu"), None).unwrap(), "nvidia.com/gpu");
    }

    #[test]
    fn a_wrong_name_gets_the_right_ones() {
        let resources = "there is no resource ram; the resources are cpu, memory";
        assert_eq!(chosen(Some("ram"), Some("small")).unwrap_err(), resources);
        assert_eq!(chosen(None, Some("x")).unwrap_err(), "there is no pool x; the pools are small");
    }

    #[test]
    fn figures_are_short_and_never_round_to_nothing() {
        let cores = [0, 1, 250, 3_333, 10_000, 33_333, 99_990, 1_234_567];
        let shown = cores.map(|amount| Unit::of("cpu", 0).show(amount));
        assert_eq!(shown, ["0", "<.01", "0.25", "3.33", "10", "33.3", "100", "1235"]);
        assert_eq!(Unit::of("memory", 1 << 40).show(3 << 29), "1.5");
    }
}
