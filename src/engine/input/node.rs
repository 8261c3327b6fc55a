//! Nodes and their taints.

use super::Labels;
use crate::{Name, ResourceList};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Node {
    pub labels: Labels,
    pub taints: Vec<Taint>,
    /// With `pods`.
    pub allocatable: ResourceList,
    pub ready: bool,
    pub cordoned: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Taint {
    pub key: Name,
    pub value: Name,
    pub effect: TaintEffect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum TaintEffect {
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Toleration {
    /// `None` matches every key.
    pub key: Option<Name>,
    /// `None` is the operator `Exists`.
    pub value: Option<Name>,
    /// `None` matches every effect.
    pub effect: Option<TaintEffect>,
}
