//! One small cluster for each rule of scheduling, on the virtual clock.

mod admission;
mod cluster;
mod gangs;
mod identity;
mod order;
mod preemption;
mod queues;
