//! The `fairq.dev` resources, and the values that users write in them.
//!
//! The types give the schemas, to which `rules` adds what a schema cannot say, and `crd` makes the
//! definitions in crds/. `validate` applies those same definitions to the files that `manifest` reads.

mod application;
pub mod crd;
pub mod duration;
pub mod manifest;
pub mod quantity;
mod queue;
mod rules;
mod selector;
mod status;
pub mod time;
mod validate;
mod values;

pub use application::*;
pub use queue::*;
pub use selector::*;
pub use status::*;
pub use values::*;

pub const API_VERSION: &str = "fairq.dev/v1alpha1";

pub const MAX_RESOURCES: usize = 32;
pub const MAX_REQUESTS: usize = 64;
pub const MAX_POOLS: usize = 64;
pub const MAX_USER_WEIGHTS: usize = 1_000;
pub const MAX_WEIGHT: u32 = 1_000_000;
/// A queue's name is a label's value on pods and namespaces.
pub const MAX_QUEUE_NAME: usize = 63;
