//! What the user is told on standard error.

use std::collections::{BTreeMap, BTreeSet};

use crate::output;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    Dropped,
    Changed,
    Step,
}

/// A line of the file, where there is one, and what stands there.
pub type Subject = (Option<usize>, String);

/// Each explanation is given once, with all that it applies to.
#[derive(Debug, Default)]
pub struct Notes(BTreeMap<(Topic, &'static str), BTreeSet<Subject>>);

impl Notes {
    pub fn add(&mut self, topic: Topic, explanation: &'static str, subject: Subject) {
        self.0.entry((topic, explanation)).or_default().insert(subject);
    }

    /// A difference that no one line of the file causes.
    pub fn differs(&mut self, explanation: &'static str) {
        self.0.entry((Topic::Changed, explanation)).or_default();
    }

    pub fn lines(&self) -> Vec<String> {
        let mut notes: Vec<_> = self.0.iter().collect();
        notes.sort_by_key(|((topic, _), subjects)| (*topic, subjects.first().map(|first| first.0)));
        let mut lines = Vec::new();
        for group in notes.chunk_by(|a, b| a.0.0 == b.0.0) {
            lines.push(group[0].0.0.heading().to_owned());
            for ((_, explanation), subjects) in group {
                lines.extend(output::paragraph("  - ", explanation, 80).lines().map(str::to_owned));
                lines.extend(subjects.iter().map(|subject| match subject {
                    (Some(line), what) => format!("      line {line}: {what}"),
                    (None, what) => format!("      {what}"),
                }));
            }
        }
        lines
    }
}

impl Topic {
    fn heading(self) -> &'static str {
        match self {
            Self::Dropped => "Not carried over:",
            Self::Changed => "Changed in meaning:",
            Self::Step => "To do after applying:",
        }
    }
}
