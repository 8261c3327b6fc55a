//! The labels and annotations that fairq defines.

pub const PREFIX: &str = "fairq.dev/";

pub const APPLICATION: &str = "fairq.dev/application";
pub const QUEUE: &str = "fairq.dev/queue";
pub const REQUEST: &str = "fairq.dev/request";
pub const ROLE: &str = "fairq.dev/role";
pub const NAMED_USERS: &str = "fairq.dev/named-users";
pub const POOL: &str = "fairq.dev/pool";

pub const USER: &str = "fairq.dev/user";
pub const MIN_MEMBERS: &str = "fairq.dev/min-members";

pub const BOUND_QUEUE: &str = "fairq.dev/bound-queue";
pub const BOUND_USER: &str = "fairq.dev/bound-user";
pub const BOUND_APPLICATION: &str = "fairq.dev/bound-application";
pub const BOUND_ROLE: &str = "fairq.dev/bound-role";
