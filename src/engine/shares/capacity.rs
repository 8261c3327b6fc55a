//! Capacity: each queue's share of one resource when every queue wants everything.

use super::guarantee::Guarantees;
use super::tree::Tree;

#[derive(Clone, Copy)]
struct Sibling {
    queue: usize,
    weight: f64,
    floor: f64,
    cap: f64,
}

impl Sibling {
    fn at(&self, ratio: f64) -> f64 {
        (self.weight * ratio).min(self.cap).max(self.floor)
    }
}

pub fn capacities(tree: &Tree, guarantees: &Guarantees, weight: impl Fn(usize) -> f64) -> Vec<f64> {
    let mut capacities = vec![guarantees.caps[Tree::ROOT]; tree.len()];
    let (mut siblings, mut bends) = (Vec::new(), Vec::new());
    for parent in (0..tree.len()).filter(|&parent| !tree.children(parent).is_empty()) {
        let total = capacities[parent];
        siblings.clear();
        siblings.extend(tree.children(parent).iter().map(|&queue| Sibling {
            queue,
            weight: weight(queue),
            floor: guarantees.granted[queue],
            cap: guarantees.caps[queue].min(total),
        }));
        let weighted_at_most: f64 =
            siblings.iter().map(|one| if one.weight > 0.0 { one.cap } else { one.floor }).sum();
        if weighted_at_most < total {
            // Those of weight 0 share the leftovers evenly.
            for one in &mut siblings {
                one.floor = if one.weight > 0.0 { one.cap } else { one.floor };
                one.weight = 1.0;
            }
        }
        let ratio = ratio_that_fills(total, &siblings, &mut bends);
        siblings.iter().for_each(|one| capacities[one.queue] = one.at(ratio));
    }
    capacities
}

/// The siblings' sum is a straight line between the ratios at which one of them leaves its floor or meets its cap.
fn ratio_that_fills(total: f64, siblings: &[Sibling], bends: &mut Vec<f64>) -> f64 {
    let sum_at = |ratio: f64| siblings.iter().map(|one| one.at(ratio)).sum::<f64>();
    let weighted = siblings.iter().filter(|one| one.weight > 0.0);
    bends.clear();
    bends.extend(weighted.flat_map(|one| [one.floor / one.weight, one.cap / one.weight]));
    bends.sort_unstable_by(f64::total_cmp);
    bends.dedup();
    let enough = bends.partition_point(|&ratio| sum_at(ratio) < total);
    let Some(&low) = enough.checked_sub(1).and_then(|short| bends.get(short)) else { return 0.0 };
    let Some(&high) = bends.get(enough) else { return low };
    low + (high - low) * ((total - sum_at(low)) / (sum_at(high) - sum_at(low)))
}
