//! What a pod does that its spec does not say.

use std::sync::Arc;
use std::time::Duration;

use crate::Pod;

/// By default a pod runs for ever, takes its whole grace period to exit, and is not replaced.
#[derive(Clone, Debug, Default)]
pub struct Life {
    /// It succeeds once it has run this long and every pod that it starts has ended. So zero
    /// suits a driver that ends with its workers, and `None` one that idles after them.
    pub run_time: Option<Duration>,
    pub exit: Exit,
    pub replacement: Replacement,
    /// The pods that it starts once it runs. They are deleted when it is.
    pub stages: Vec<Arc<Stage>>,
}

impl Life {
    pub fn running_for(run_time: Duration) -> Self {
        Self { run_time: Some(run_time), ..Self::default() }
    }

    pub fn replaced(self, replacement: Replacement) -> Self {
        Self { replacement, ..self }
    }

    pub fn exiting(self, exit: Exit) -> Self {
        Self { exit, ..self }
    }

    pub fn starting(mut self, after: Duration, work: Work) -> Self {
        self.stages.push(Arc::new(Stage { after, work }));
        self
    }
}

/// When a running pod that has been deleted is gone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Exit {
    /// At its `deletionTimestamp`.
    #[default]
    AfterGrace,
    /// After this long, or its grace period if that is shorter.
    Within(Duration),
    /// This long after its `deletionTimestamp`.
    Overstays(Duration),
}

/// When a pod that was evicted or deleted is made anew. The new one starts its life over.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Replacement {
    #[default]
    Never,
    /// As by a ReplicaSet.
    AtOnce,
    /// As by a StatefulSet, or a Job with a `podFailurePolicy`.
    WhenGone,
}

/// Pods made from one template. Each is named after it with a serial number, and that is its UID too.
#[derive(Clone, Debug)]
pub struct Work {
    pub template: Pod,
    /// One for each pod.
    pub lives: Vec<Life>,
}

impl Work {
    pub fn new(template: Pod, count: usize, life: Life) -> Self {
        Self { template, lives: vec![life; count] }
    }
}

#[derive(Clone, Debug)]
pub struct Stage {
    /// Counted from when the pod that starts it is bound.
    pub after: Duration,
    pub work: Work,
}
