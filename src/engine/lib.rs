//! Every decision that fairq makes. No I/O and no clock: events and the time go in, decisions come out.

mod config;
mod decision;

pub mod fleet;
mod ids;
mod index;
mod input;
pub mod labels;
mod prefetch;
mod report;
mod resources;
mod scheduler;
pub mod shares;
mod slab;
mod time;
pub mod world;

pub use config::*;
pub use decision::*;
pub use ids::*;
pub use input::*;
pub use report::*;
pub use resources::*;
pub use scheduler::Engine;
pub use time::Time;

/// A short string that is cheap to copy.
pub type Name = smol_str::SmolStr;
