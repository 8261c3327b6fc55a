//! YARN's effective minimum and maximum of each queue in one partition, for a cluster of unknown size.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::discriminant;

use fairq_engine::{Amount, Name};

use super::vector::{Entry, Vector};
use crate::api::{Share, Terms, Weight};
use crate::import::Fault;
use crate::import::notes::Topic;
use crate::import::settings::Settings;
use crate::import::tree::{Tree, absolute, note_other_resources, percent, resource, tidy};

/// `fixed` + `fraction` × the cluster.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Size {
    pub fixed: f64,
    pub fraction: f64,
}

impl Size {
    const WHOLE: Self = Self { fixed: 0.0, fraction: 1.0 };

    pub fn times(self, factor: f64) -> Self {
        Self { fixed: self.fixed * factor, fraction: self.fraction * factor }
    }

    /// `None` where it takes both a quantity and a percentage to say.
    pub fn share(self, name: &str) -> Option<Share> {
        let unit = resource(name).1;
        match self {
            Self { fraction: 0.0, fixed } => {
                Some(absolute(name, (tidy(fixed / unit as f64) as Amount).saturating_mul(unit)))
            }
            Self { fixed: 0.0, fraction } => Some(percent(fraction)),
            _ => None,
        }
    }
}

#[derive(Default)]
pub struct Capacity {
    pub min: BTreeMap<Name, Size>,
    max: BTreeMap<Name, Size>,
    pub terms: Terms,
}

/// What one queue's settings say.
struct Written {
    min: Option<Vector>,
    max: Option<Vector>,
}

impl Written {
    fn min(&self, resource: &str) -> Entry {
        self.min.as_ref().and_then(|min| min.get(resource)).unwrap_or(Entry::Absolute(0))
    }
}

/// For each queue of the tree. `prefix` starts the partition's settings, and is empty for unlabelled nodes.
pub fn of_partition(
    tree: &Tree,
    prefix: &str,
    settings: &mut Settings,
) -> Result<Vec<Capacity>, Fault> {
    let written = tree
        .queues
        .iter()
        .enumerate()
        .map(|(at, queue)| read(&queue.key(prefix), at == 0, settings));
    let written = written.collect::<Result<Vec<_>, _>>()?;
    let vectors = written.iter().flat_map(|queue| queue.min.iter().chain(&queue.max));
    let mut resources: BTreeSet<Name> = vectors.flat_map(Vector::resources).cloned().collect();
    resources.extend(["cpu".into(), "memory".into()]);
    if resources.len() > crate::api::MAX_RESOURCES {
        let cause = format!("capacities name more than {} resources", crate::api::MAX_RESOURCES);
        return Err(Fault { line: None, cause });
    }

    let mut capacities: Vec<Capacity> = tree.queues.iter().map(|_| Capacity::default()).collect();
    capacities[0].min = resources.iter().map(|name| (name.clone(), Size::WHOLE)).collect();
    capacities[0].max = capacities[0].min.clone();
    for (parent, queue) in tree.queues.iter().enumerate().filter(|(_, queue)| !queue.is_leaf()) {
        if prefix.is_empty() {
            check_siblings(tree, parent, &written, &capacities[parent], settings)?;
        }
        let entries =
            |name: &str| queue.children.iter().map(|&at| written[at].min(name)).collect::<Vec<_>>();
        for name in &resources {
            let (above, ceiling) = (capacities[parent].min[name], capacities[parent].max[name]);
            for (&at, min) in queue.children.iter().zip(divide(above, &entries(name))) {
                let max = written[at].max.as_ref().and_then(|max| max.get(name));
                if !capacities[at].set(name, min, max, ceiling) {
                    settings.notes.add(
                        Topic::Changed,
                        "A part of what absolute capacities leave cannot be guaranteed. It is carried \
                         by the queue's weight alone, which follows its memory.",
                        tree.queues[at].subject(),
                    );
                }
            }
        }
        for (&at, weight) in queue.children.iter().zip(weights(&entries("memory"))) {
            capacities[at].terms.weight = Some(Weight(tidy(weight)));
        }
    }
    Ok(capacities)
}

impl Capacity {
    /// Whether the minimum could be written as a guarantee.
    fn set(&mut self, name: &Name, min: Size, max: Option<Entry>, ceiling: Size) -> bool {
        let max = match max {
            Some(Entry::Absolute(amount @ 1..)) => Size { fixed: amount as f64, fraction: 0.0 },
            Some(Entry::Percent(percent)) => ceiling.times(percent / 100.0),
            _ => ceiling,
        };
        self.min.insert(name.clone(), min);
        self.max.insert(name.clone(), max);
        let named = |share| (name.clone(), share);
        self.terms.max.extend(max.share(name).filter(|_| max != ceiling).map(named));
        self.terms.guaranteed.extend(min.share(name).filter(|_| min != Size::default()).map(named));
        min.share(name).is_some()
    }
}

fn read(prefix: &str, is_root: bool, settings: &mut Settings) -> Result<Written, Fault> {
    let mut vector = |name: &str| {
        let Some(setting) = settings.take(&format!("{prefix}{name}")) else { return Ok(None) };
        let is_maximum = name != "capacity";
        if is_maximum && setting.number().is_ok_and(|number| number == -1.0) {
            return Ok(None);
        }
        let vector = Vector::parse(&setting)?;
        match &vector {
            Some(Vector::All(Entry::Percent(100.0))) => {}
            _ if is_root => {
                settings.dropped(&setting, "root is always the whole cluster, as in YARN.")
            }
            None => {
                settings.dropped(&setting, "A list without memory counts as unset, as in YARN.")
            }
            Some(vector) => {
                let mut entries = vector.resources().map(Name::as_str).chain(["memory"]);
                if is_maximum
                    && entries.any(|name| matches!(vector.get(name), Some(Entry::Weight(_))))
                {
                    return Err(setting.fault("a maximum cannot be a weight"));
                }
                note_other_resources(vector.resources(), &setting, settings);
            }
        }
        Ok(vector)
    };
    Ok(Written { min: vector("capacity")?, max: vector("maximum-capacity")? })
}

/// Absolute entries come first, then percentages of what remains, then weights over what remains of that.
fn divide(parent: Size, entries: &[Entry]) -> Vec<Size> {
    let fixed: f64 = entries.iter().map(|entry| entry.absolute()).sum();
    let fit =
        if parent.fraction == 0.0 && fixed > parent.fixed { parent.fixed / fixed } else { 1.0 };
    let rest = Size { fixed: parent.fixed - fixed * fit, ..parent };
    let size = |(entry, part): (&Entry, f64)| match *entry {
        Entry::Absolute(amount) => Size { fixed: amount as f64 * fit, fraction: 0.0 },
        Entry::Percent(_) | Entry::Weight(_) => rest.times(part),
    };
    entries.iter().zip(parts_of_the_rest(entries)).map(size).collect()
}

fn parts_of_the_rest(entries: &[Entry]) -> impl Iterator<Item = f64> {
    let percents: f64 = entries.iter().map(|entry| entry.percent()).sum();
    let weights: f64 = entries.iter().map(|entry| entry.weight()).sum();
    entries.iter().map(move |entry| match *entry {
        Entry::Percent(percent) => percent / percents.max(100.0),
        Entry::Weight(weight) if weight > 0.0 => {
            (1.0 - percents / 100.0).max(0.0) * weight / weights
        }
        _ => 0.0,
    })
}

/// YARN lends spare room in proportion to capacity.
fn weights(entries: &[Entry]) -> Vec<f64> {
    let total = |part: fn(Entry) -> f64| entries.iter().copied().map(part).sum::<f64>();
    match (total(Entry::absolute), total(Entry::percent), total(Entry::weight)) {
        (0.0, 0.0, _) => entries.iter().map(|entry| entry.weight()).collect(),
        (fixed, 0.0, 0.0) => entries.iter().map(|entry| entry.absolute() / fixed * 100.0).collect(),
        _ => parts_of_the_rest(entries).map(|part| part * 100.0).collect(),
    }
}

impl Entry {
    fn absolute(self) -> f64 {
        if let Self::Absolute(amount) = self { amount as f64 } else { 0.0 }
    }

    fn percent(self) -> f64 {
        if let Self::Percent(percent) = self { percent } else { 0.0 }
    }

    fn weight(self) -> f64 {
        if let Self::Weight(weight) = self { weight } else { 0.0 }
    }
}

/// What YARN would refuse to start with has no meaning to carry over.
fn check_siblings(
    tree: &Tree,
    parent: usize,
    written: &[Written],
    capacity: &Capacity,
    settings: &mut Settings,
) -> Result<(), Fault> {
    let queue = &tree.queues[parent];
    let mut flag = |key: &str| settings.take(key).map(|setting| setting.flag()).transpose();
    let may_be_zero = flag(&queue.key("allow-zero-capacity-sum"))? == Some(true)
        || capacity.min["memory"] == Size::default()
        || matches!(written[parent].min("memory"), Entry::Weight(_));
    if flag("legacy-queue-mode.enabled")? == Some(false) {
        return Ok(());
    }
    let entries = queue.children.iter().map(|&at| written[at].min("memory"));
    let entries: Vec<Entry> =
        entries.filter(|entry| entry.absolute() + entry.percent() + entry.weight() > 0.0).collect();
    let is_mixed = entries.windows(2).any(|pair| discriminant(&pair[0]) != discriminant(&pair[1]));
    let sum: f64 = entries.iter().map(|entry| entry.percent()).sum();
    let all_zero = queue
        .children
        .iter()
        .all(|&at| matches!(written[at].min, None | Some(Vector::All(Entry::Percent(0.0)))));
    let cause = match is_mixed {
        true if parent != 0 => {
            "mix percentages, weights or absolute capacities, which needs legacy-queue-mode.enabled=false".to_owned()
        }
        false if all_zero && !may_be_zero || sum > 0.0 && (sum - 100.0).abs() > 0.05 + 1e-9 => {
            format!("have capacities that add up to {}, not 100", tidy(sum.abs()))
        }
        _ => return Ok(()),
    };
    let line = queue.children.first().and_then(|&child| tree.queues[child].line);
    Err(Fault { line, cause: format!("the queues under {} {cause}", queue.path) })
}
