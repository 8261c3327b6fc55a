//! The engine's records. A pod belongs to a family (an application's name), and is charged to one of that
//! family's applications, whose user has an account below its queue's. Waiting pods that are alike form a group.

mod account;
mod application;
mod pod;

pub use account::*;
pub use application::*;
pub use pod::*;
