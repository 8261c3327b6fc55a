//! Everything in a pod's spec, but its size, that says where it may go or would rather go.

use super::{Labels, Toleration};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Constraints {
    pub node_selector: Labels,
    pub tolerations: Vec<Toleration>,
}
