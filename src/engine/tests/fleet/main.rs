//! Placement: each of Kubernetes' rules by example, and all of them against a plain checker.
#![cfg(test)]

mod bench;
mod changes;
mod preferences;
mod random;
mod reference;
mod rules;
mod volumes;
