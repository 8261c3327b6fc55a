//! Claims, volumes and what their drivers can do.

#[derive(Clone, Debug)]
pub enum StorageEvent {}

/// A write that must be made, and must take effect, before a pod is bound.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum VolumeAction {}
