//! The queues as they are being translated.

use std::collections::HashMap;

use fairq_engine::{Amount, DEFAULT_QUEUE, MAX_AMOUNT, MAX_DEPTH, MAX_QUEUES, Name, ROOT_QUEUE};

use super::Fault;
use super::notes::Subject;
use super::settings::{Setting, Settings};
use crate::api::{QueueSpec, Share, quantity};

/// fairq's own default.
const DRIVER_PERCENT: f64 = 50.0;

/// Parents come before their children, and root is first.
pub struct Tree {
    pub queues: Vec<Queue>,
    by_path: HashMap<String, usize>,
}

#[derive(Default)]
pub struct Queue {
    /// As YARN spells it: `root.a.b`.
    pub path: String,
    pub line: Option<usize>,
    pub parent: Option<usize>,
    pub children: Vec<usize>,
    pub submit_acl: Option<Setting>,
    pub administer_acl: Option<Setting>,
    pub name: Name,
    pub spec: QueueSpec,
}

impl Queue {
    pub fn key(&self, setting: &str) -> String {
        format!("{}.{setting}", self.path)
    }

    pub fn is_leaf(&self) -> bool {
        self.children.is_empty()
    }

    pub fn subject(&self) -> Subject {
        (self.line, self.path.clone())
    }
}

impl Tree {
    pub fn new() -> Self {
        let root = Queue { path: ROOT_QUEUE.to_owned(), ..Queue::default() };
        Self { by_path: [(root.path.clone(), 0)].into(), queues: vec![root] }
    }

    /// The child of that name, which is added unless it is there.
    pub fn child(
        &mut self,
        parent: usize,
        name: &str,
        line: Option<usize>,
    ) -> Result<usize, Fault> {
        let path = self.queues[parent].key(name);
        let cause = match self.by_path.get(&path) {
            _ if name.is_empty() || name.contains('.') || name.len() > 255 => {
                format!("the queue name {name:.255?} must be 1 to 255 bytes, with no dot")
            }
            Some(&known) => return Ok(known),
            None if self.lineage(parent).count() >= MAX_DEPTH => {
                format!("{path} is past the limit of {MAX_DEPTH} levels")
            }
            None if self.queues.len() >= MAX_QUEUES => {
                format!("{path} is past the limit of {MAX_QUEUES} queues")
            }
            None => {
                let at = self.queues.len();
                self.by_path.insert(path.clone(), at);
                self.queues.push(Queue { path, line, parent: Some(parent), ..Queue::default() });
                self.queues[parent].children.push(at);
                return Ok(at);
            }
        };
        Err(Fault { line, cause })
    }

    /// The queue and then its ancestors.
    pub fn lineage(&self, at: usize) -> impl Iterator<Item = &Queue> {
        let next = |queue: &&Queue| queue.parent.map(|parent| &self.queues[parent]);
        std::iter::successors(Some(&self.queues[at]), next)
    }

    /// fairq always has a `default`, which unless written here would take a share and admit everybody.
    pub fn add_missing_default(&mut self) -> Result<Option<&mut Queue>, Fault> {
        if self.by_path.keys().any(|path| path.eq_ignore_ascii_case("root.default")) {
            return Ok(None);
        }
        let at = self.child(0, DEFAULT_QUEUE, None)?;
        Ok(Some(&mut self.queues[at]))
    }

    pub fn take_acls(&mut self, settings: &mut Settings, submit: &str, administer: &str) {
        for queue in &mut self.queues {
            queue.submit_acl = settings.take_even_if_blank(&queue.key(submit));
            queue.administer_acl = settings.take_even_if_blank(&queue.key(administer));
        }
    }

    /// In YARN a child with no limit may use all of its parent's, where fairq would give it a part.
    pub fn spell_out_application_limits(&mut self) {
        for at in 1..self.queues.len() {
            let limit = self.lineage(at).find_map(|queue| queue.spec.max_applications);
            self.queues[at].spec.max_applications = limit;
        }
    }

    /// YARN limits drivers only in leaves, so fairq's limit at root must not be the tighter one.
    pub fn lift_the_driver_limit_of_root(&mut self) {
        let limits = self.queues.iter().filter_map(|queue| queue.spec.max_driver_percent);
        self.queues[0].spec.max_driver_percent =
            limits.filter(|&limit| limit > DRIVER_PERCENT).reduce(f64::max);
    }
}

/// Rounded down, but for the error of a float, so that shares never add up to more than the whole.
pub fn tidy(number: f64) -> f64 {
    (number * 1e6 + 1e-3).floor() / 1e6
}

pub fn percent(fraction: f64) -> Share {
    Share(format!("{}%", tidy(fraction.min(1.0) * 100.0)).into())
}

/// `amount` is in the engine's unit for the resource.
pub fn absolute(resource: &str, amount: Amount) -> Share {
    Share(quantity::format_exact(resource, amount.min(MAX_AMOUNT)).into())
}

/// The resource's name in Kubernetes, and how many of the engine's units are in one of YARN's.
pub fn resource(yarn_name: &str) -> (Name, Amount) {
    match yarn_name.to_ascii_lowercase().as_str() {
        "memory" | "memory-mb" => ("memory".into(), 1 << 20),
        "vcores" | "cpu" => ("cpu".into(), 1000),
        "yarn.io/gpu" => ("nvidia.com/gpu".into(), 1),
        _ => (yarn_name.into(), 1),
    }
}

pub fn note_other_resources<'a>(
    mut resources: impl Iterator<Item = &'a Name>,
    setting: &Setting,
    settings: &mut Settings,
) {
    if resources.any(|name| name != "cpu" && name != "memory") {
        settings.changed(
            setting,
            "yarn.io/gpu becomes nvidia.com/gpu, and other resources keep their names. Check that \
             your nodes offer them under those names.",
        );
    }
}
