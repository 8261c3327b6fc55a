//! From floats back to whole amounts.

use super::tree::Tree;
use super::{TOLERANCE, float};
use crate::Amount;

/// Less than this part of a unit is an error of the arithmetic.
pub const NEGLIGIBLE_AMOUNT: f64 = 1e-6;

/// Rounds one resource over a tree, so that no node exceeds its ceiling and no siblings exceed their parent.
/// An infinite amount stands for the ceiling itself. `total` is the amount that the others were cut from.
pub fn round_tree(
    tree: &Tree,
    amounts: impl Fn(usize) -> f64,
    ceilings: impl Fn(usize) -> Amount,
    total: f64,
) -> Vec<Amount> {
    let mut whole = vec![0; tree.len()];
    let mut overdrawn = false;
    for node in (0..tree.len()).rev() {
        let (children, ceiling) = (whole[node], ceilings(node));
        overdrawn |= children > ceiling;
        whole[node] = round(amounts(node), total).max(children).min(ceiling);
        if node != Tree::ROOT {
            whole[tree.parents()[node]] += whole[node];
        }
    }
    if overdrawn {
        (0..tree.len()).for_each(|node| trim(tree.children(node), whole[node], &mut whole));
    }
    whole
}

/// The excess is a rounding error, which the largest feel least.
fn trim(children: &[usize], parent: Amount, whole: &mut [Amount]) {
    let mut excess = children.iter().map(|&child| whole[child]).sum::<Amount>() - parent;
    while excess > 0
        && let Some(&largest) = children.iter().max_by_key(|&&child| whole[child])
    {
        let cut = excess.min(whole[largest]);
        whole[largest] -= cut;
        excess -= cut;
    }
}

/// Rounds down, unless a round number is within the error that the arithmetic may have made.
fn round(amount: f64, total: f64) -> Amount {
    if amount == f64::INFINITY {
        return Amount::MAX;
    }
    let error = amount * TOLERANCE + (total * 1e-14).min(amount * 1e-8) + NEGLIGIBLE_AMOUNT;
    if error < 0.5 { whole_part(amount + error) } else { round_bytes(amount, error) }
}

/// Only bytes come in numbers whose error exceeds one, and they are asked for in these units.
fn round_bytes(amount: f64, error: f64) -> Amount {
    let nearest = |unit: Amount| whole_part(amount / float(unit) + 0.5) * unit;
    let mut multiples = [1 << 20, 1_000_000, 1 << 10, 1_000].into_iter().map(nearest);
    multiples.find(|&near| (float(near) - amount).abs() <= error).unwrap_or(whole_part(amount))
}

/// Most amounts fit 64 bits, which convert many times faster.
fn whole_part(amount: f64) -> Amount {
    #[cold]
    #[inline(never)]
    fn wide(amount: f64) -> Amount {
        amount as Amount
    }
    if amount < i64::MAX as f64 { Amount::from(amount as i64) } else { wide(amount) }
}
