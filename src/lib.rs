//! fairq's command line, and everything between the API server and the engine.

pub mod api;
pub mod cli;
pub mod cluster;
mod commands;
mod import;
mod metrics;
pub mod output;
pub mod simulate;
