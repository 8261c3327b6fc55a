//! An Application's settings.

use std::time::Duration;

use super::Labels;
use crate::{Name, ResourceList};

pub const DEFAULT_GANG_TIMEOUT: Duration = Duration::from_secs(300);
pub const DEFAULT_RELAX_AFTER: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Application {
    pub queue: Option<Name>,
    pub user: Option<Name>,
    pub priority: Option<i32>,
    /// `None` is `DEFAULT_GANG_TIMEOUT`.
    pub gang_timeout: Option<Duration>,
    pub requests: Vec<Request>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Request {
    pub name: Name,
    pub role: Role,
    pub priority: i32,
    pub min_count: u32,
    /// The size of a member that does not exist yet.
    pub resources: ResourceList,
    pub locality: Option<Locality>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Role {
    Driver,
    #[default]
    Worker,
}

impl Role {
    /// As the role label and the stamp spell it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Driver => "driver",
            Self::Worker => "worker",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Locality {
    pub match_labels: Labels,
    /// Counted from the pod's creation.
    pub relax_after: Duration,
}
