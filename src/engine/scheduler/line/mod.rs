//! The order in which waiting pods are served.
//!
//! A party's rank depends on the pool and on the resources that a pod asks for, so each such pair is a track
//! with a tree of heaps. The heads of two tracks are compared where their paths part.

mod sizes;
mod track;

use std::cmp::Ordering;
use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use self::track::TrackLine;
use super::Engine;
use super::gangs::{Gang, Unit};
use super::state::*;
use crate::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Track {
    pub pool: PoolId,
    pub kind: ResourceSet,
}

/// A group's place on a track.
#[derive(Clone, Copy, Debug)]
pub struct Turn {
    pub track: Track,
    pub group: GroupId,
}

/// What became of a unit when its turn came.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Served,
    Passed,
    /// Serve nobody else.
    Stop,
}

/// One walk through the line. A group that is passed over gets no second turn in it.
pub struct Line {
    tracks: Vec<TrackLine>,
    /// For each gang that has been looked at, the group that speaks for it, if it has not been passed over.
    gangs: FxHashMap<AppId, (Gang, bool)>,
}

impl Line {
    /// With `needs_room`, it leaves out what no node has the free resources for.
    pub fn new(engine: &Engine, users: &[UserId], needs_room: bool) -> Self {
        let mut tracks: Vec<TrackLine> = Vec::new();
        for user in engine.users.prefetching(users) {
            for line in engine.users[user].lines.iter().filter(|line| !line.apps.is_empty()) {
                for pool in line.pools.iter() {
                    let track = Track { pool, kind: line.kind };
                    let known = match tracks.iter().position(|known| known.track == track) {
                        Some(at) => &mut tracks[at],
                        None => {
                            // Most users wait on the first track that is met.
                            let expected = if tracks.is_empty() { users.len() } else { 0 };
                            tracks.push_mut(TrackLine::new(engine, track, needs_room, expected))
                        }
                    };
                    known.enter(engine, user, &line.smallest);
                }
            }
        }
        Self { tracks, gangs: FxHashMap::default() }
    }

    /// Whose turn it is.
    pub fn head(&mut self, engine: &Engine) -> Option<Turn> {
        let mut best = None;
        self.tracks.retain_mut(|line| {
            let head = line.head(engine).map(|group| Turn { track: line.track, group });
            best = best.into_iter().chain(head).min_by(|&a, &b| engine.compare_turns(a, b));
            head.is_some()
        });
        best
    }

    pub fn pass_over(&mut self, engine: &Engine, turn: Turn) {
        if let Some(line) = self.tracks.iter_mut().find(|line| line.track == turn.track) {
            line.pass_over(&engine.groups[turn.group]);
        }
    }

    pub fn close_track(&mut self, track: Track) {
        self.tracks.retain(|line| line.track != track);
    }

    /// What goes at this group's turn. A gang has one turn, at its front group's.
    pub fn unit(&mut self, engine: &Engine, id: GroupId) -> Option<Unit> {
        let group = &engine.groups[id];
        let app = group.key.app;
        let known = match self.gangs.entry(app) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => match engine.runnable_gang(app) {
                Gang::None => return Some(engine.single(id)),
                gang => unknown.insert((gang, true)),
            },
        };
        match known {
            (gang, _) if !gang.includes(group) => Some(engine.single(id)),
            (Gang::Ready { unit, .. }, true) if unit.front == id => Some(unit.clone()),
            _ => None,
        }
    }

    /// Something of this application has been served, so its gang may need something else now.
    pub fn reconsider(&mut self, app: AppId) {
        self.gangs.remove(&app);
    }

    pub fn close_gang(&mut self, app: AppId) {
        self.gangs.entry(app).and_modify(|(_, open)| *open = false);
    }
}

impl Engine {
    pub(super) fn compare_turns(&self, a: Turn, b: Turn) -> Ordering {
        let (x, y) = (&self.groups[a.group], &self.groups[b.group]);
        let (user, other) = (self.party_of(x.key.app), self.party_of(y.key.app));
        if user == other {
            let place = |group: &Group| {
                let app = self.apps[group.key.app].lined.as_ref().map(|&(order, _)| order);
                (app, group.order.precedence, group.order.oldest)
            };
            return place(x).cmp(&place(y));
        }
        let (side, other_side) = self.sides(user, other);
        let rank = |party: PartyId, track: Track| {
            (self.accounts[party].rank(track.pool, track.kind), party)
        };
        rank(side, a.track).cmp(&rank(other_side, b.track))
    }

    /// Offers each unit its turn. A hold takes effect once its own turn has passed, and so keeps room only from
    /// those behind it. False if `attempt` stopped the walk.
    pub(super) fn serve(
        &mut self,
        mut line: Line,
        mut attempt: impl FnMut(&mut Self, &Unit, PoolId) -> Outcome,
    ) -> bool {
        let mut holds = self.lift_holds();
        let mut finished = true;
        while let Some(head) = line.head(self) {
            let held = holds.next_before(self, head);
            let turn = held.map_or(head, |(_, turn)| turn);
            let unit = line.unit(self, turn.group).filter(|_| !holds.is_imposed(turn.group));
            let outcome =
                unit.as_ref().map_or(Outcome::Passed, |unit| attempt(self, unit, turn.track.pool));
            match (outcome, held, unit) {
                (Outcome::Stop, ..) => {
                    finished = false;
                    break;
                }
                (Outcome::Served, _, Some(unit)) => line.reconsider(unit.app),
                (_, Some((key, _)), unit) => {
                    if let Some(unit) = &unit.as_ref().filter(|unit| unit.is_gang) {
                        line.close_gang(unit.app);
                    }
                    holds.impose(self, key, unit.as_ref());
                }
                (_, None, _) => line.pass_over(self, turn),
            }
        }
        self.lift_imposed();
        finished
    }
}
