//! fairq against a real API server. All topics form one binary, so that they share control planes.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "helpers of tests fail as tests do"
)]

mod api;
mod applications;
mod chart;
mod commands;
mod differential;
mod encodings;
mod faults;
mod harness;
mod placement;
mod plan;
mod preemption;
mod run;
mod shares;
mod volumes;
mod workloads;
