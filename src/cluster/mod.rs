//! Watches in, writes out, and the lease.
//!
//! One thread does all I/O. Each `watch` decodes objects into events for the `driver`, whose thread
//! owns the engine, and `write` carries out the decisions that come back. Every write passes the
//! `fence`, which the `lease` keeps open.

mod api;
pub mod decode;
mod driver;
mod encoding;
mod fence;
mod lease;
mod list;
mod options;
mod protobuf;
mod request;
mod run;
mod server;
mod watch;
mod write;

pub use driver::wall_time;
pub use list::list;
pub use options::{EngineOptions, Options, object_name};
pub use request::ApiError;
pub use run::run;
