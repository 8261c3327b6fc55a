//! How the engine is set up.

use crate::{Name, Selector, labels};

#[derive(Clone, Debug)]
pub struct Config {
    /// The nodes that fairq may use. The others add nothing to the cluster.
    pub node_selector: Selector,
    pub pool_label: Name,
    pub preemption: PreemptionMode,
    pub packing: Packing,
    /// Above 1, shares and reviews in a large cluster are redone that many times less often.
    pub review_spacing: u32,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            node_selector: Selector::default(),
            pool_label: Name::new_static(labels::POOL),
            preemption: PreemptionMode::default(),
            packing: Packing::default(),
            review_spacing: 1,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PreemptionMode {
    #[default]
    On,
    DryRun,
    Off,
}

/// The choice among nodes that a pod likes equally.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Packing {
    #[default]
    Pack,
    Spread,
}
