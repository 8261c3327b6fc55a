//! What is still to happen, in order of time and then of planning.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Stage;
use crate::{Decision, Event, Name, Time};

#[derive(Clone, Debug)]
pub(super) enum Happening {
    Event(Event),
    Writes(Vec<Decision>),
    RunTimeOver(Name),
    Stage(Name, Arc<Stage>),
    Exit(Name),
}

pub(super) type Slot = (Time, u64);

#[derive(Clone, Debug, Default)]
pub(super) struct Agenda {
    happenings: BTreeMap<Slot, Happening>,
    added: u64,
}

impl Agenda {
    pub fn add(&mut self, time: Time, happening: Happening) -> Slot {
        self.added += 1;
        self.happenings.insert((time, self.added), happening);
        (time, self.added)
    }

    pub fn cancel(&mut self, slots: impl IntoIterator<Item = Slot>) {
        for slot in slots {
            self.happenings.remove(&slot);
        }
    }

    pub fn drop_writes(&mut self) {
        self.happenings.retain(|_, happening| !matches!(happening, Happening::Writes(_)));
    }

    pub fn next_time(&self) -> Option<Time> {
        self.happenings.first_key_value().map(|(&(time, _), _)| time)
    }

    pub fn take_due(&mut self, now: Time) -> Option<Happening> {
        self.happenings.first_entry().filter(|first| first.key().0 <= now).map(|due| due.remove())
    }
}
