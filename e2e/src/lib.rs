//! A real Kubernetes control plane on loopback, for fairq's tests, demo and benchmark.
//!
//! [`ControlPlane`] runs etcd and kube-apiserver, and [`Api`] talks to them; both return errors.
//! [`Cluster`] adds stand-in kubelets, builders and assertions, and fails the test instead.

mod api;
mod cluster;
pub mod demo;
mod fairq;
mod fields;
mod kubelets;
mod objects;
mod plane;
mod process;
mod programs;
pub mod trace;
mod wait;

pub use api::{Api, ApiError, Change, block_on, status_code};
pub use cluster::{Cluster, Counts, Nodes, Pods};
pub use fairq::{Fairq, Launch, fairq_binary};
pub use fields::{Fields, items, text};
pub use objects::*;
pub use plane::{CHART_NAMESPACE, ControlPlane};
pub use process::{Output, Process, free_port, scratch_folder};
pub use programs::{program, root};
pub use serde_json::{Value, json};
pub use wait::{Must, PATIENCE, fail, retry};
