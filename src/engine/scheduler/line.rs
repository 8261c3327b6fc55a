//! The order in which waiting pods are served.
//!
//! A party's rank depends on the pool and on the resources that a pod asks for, so each such pair is a track
//! with a tree of heaps. The heads of two tracks are compared where their paths part.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;
use std::collections::hash_map::Entry;
use std::ops::Bound::{Excluded, Unbounded};

use rustc_hash::FxHashMap;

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
    /// Leaves out what no node has the free resources for.
    needs_room: bool,
    /// For each gang that has been looked at, the group that speaks for it, if it has not been passed over.
    gangs: FxHashMap<AppId, (Gang, bool)>,
}

struct TrackLine {
    track: Track,
    smallest: Resources,
    /// The parties that have something waiting, each with the place of the sibling that was entered before it.
    entered: Vec<(PartyId, Option<u32>)>,
    children: FxHashMap<PartyId, Children>,
    /// The last that has been passed over, of each user's applications and of each application's groups.
    apps_done: FxHashMap<UserId, AppOrder>,
    groups_done: FxHashMap<AppId, GroupOrder>,
}

/// Most walks end long before the line does, so a queue's children are ranked only once its turn has come.
enum Children {
    /// The place in `entered` of the last.
    Listed(u32),
    /// Ranks only rise as pods are placed, so the top is corrected when it is looked at.
    Ranked(Heap),
}

type Heap = BinaryHeap<Reverse<(Rank, PartyId)>>;

impl Line {
    pub fn new(engine: &Engine, users: impl IntoIterator<Item = UserId>, needs_room: bool) -> Self {
        let mut tracks: Vec<TrackLine> = Vec::new();
        for user in users.into_iter().map(|user| &engine.users[user]) {
            for line in user.lines.iter().filter(|line| !line.apps.is_empty()) {
                for pool in line.pools.iter() {
                    let track = Track { pool, kind: line.kind };
                    match tracks.iter_mut().find(|known| known.track == track) {
                        Some(known) if known.smallest.fits_in(&line.smallest) => {
                            known.enter(engine, user);
                        }
                        // The smallest pod keeps the walk going, so it must be one that could start.
                        _ if needs_room && !engine.may_start(user.party, pool, &line.smallest) => {}
                        Some(known) => {
                            known.smallest = known.smallest.min(&line.smallest);
                            known.enter(engine, user);
                        }
                        None => tracks
                            .push_mut(TrackLine::new(track, line.smallest.clone()))
                            .enter(engine, user),
                    }
                }
            }
        }
        Self { tracks, needs_room, gangs: FxHashMap::default() }
    }

    /// Whose turn it is.
    pub fn head(&mut self, engine: &Engine) -> Option<Turn> {
        let (mut best, needs_room) = (None, self.needs_room);
        self.tracks.retain_mut(|line| {
            let head = line.head(engine, needs_room).map(|group| Turn { track: line.track, group });
            best = best.into_iter().chain(head).min_by(|&a, &b| engine.compare_turns(a, b));
            head.is_some()
        });
        best
    }

    pub fn pass_over(&mut self, engine: &Engine, turn: Turn) {
        let group = &engine.groups[turn.group];
        if let Some(line) = self.tracks.iter_mut().find(|line| line.track == turn.track) {
            line.groups_done.insert(group.key.app, group.order);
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

impl TrackLine {
    fn new(track: Track, smallest: Resources) -> Self {
        Self {
            track,
            smallest,
            entered: Vec::new(),
            children: FxHashMap::default(),
            apps_done: FxHashMap::default(),
            groups_done: FxHashMap::default(),
        }
    }

    fn enter(&mut self, engine: &Engine, user: &User) {
        let mut party = user.party;
        for queue in engine.tree.lineage(user.queue) {
            let listed = Children::Listed(self.entered.len() as u32);
            if let Some(Children::Listed(sibling)) = self.children.insert(queue.party, listed) {
                return self.entered.push((party, Some(sibling)));
            }
            self.entered.push((party, None));
            party = queue.party;
        }
    }

    fn heap(&mut self, engine: &Engine, queue: PartyId) -> Option<&mut Heap> {
        let children = self.children.get_mut(&queue)?;
        if let Children::Listed(last) = *children {
            let entry = |at: u32| self.entered[at as usize];
            let Track { pool, kind } = self.track;
            let listed =
                || std::iter::successors(Some(entry(last)), |&(_, before)| before.map(entry));
            listed().for_each(|(party, _)| engine.accounts.prefetch(party));
            let ranked = listed()
                .map(|(party, _)| Reverse((engine.accounts[party].rank(pool, kind), party)));
            *children = Children::Ranked(ranked.collect());
        }
        match children {
            Children::Ranked(heap) => Some(heap),
            Children::Listed(_) => None,
        }
    }

    fn head(&mut self, engine: &Engine, needs_room: bool) -> Option<GroupId> {
        if needs_room && !engine.fleet.may_fit(self.track.pool, &self.smallest) {
            return None;
        }
        let mut party = engine.tree.queues[engine.tree.root].party;
        loop {
            let account = &engine.accounts[party];
            let below = match account.user {
                Some(user) => match self.first_group(engine, user, needs_room) {
                    Some(group) => return Some(group),
                    None => None,
                },
                None => self.first_child(engine, party),
            };
            party = match below {
                Some(child) => child,
                None => {
                    let parent = account.parent?;
                    self.heap(engine, parent)?.pop();
                    parent
                }
            };
        }
    }

    fn first_child(&mut self, engine: &Engine, queue: PartyId) -> Option<PartyId> {
        let Track { pool, kind } = self.track;
        let heap = self.heap(engine, queue)?;
        let alone = heap.len() == 1;
        loop {
            let mut top = heap.peek_mut()?;
            let Reverse((known, party)) = *top;
            let rank = if alone { known } else { engine.accounts[party].rank(pool, kind) };
            if rank == known {
                return Some(party);
            }
            *top = Reverse((rank, party));
        }
    }

    fn first_group(&mut self, engine: &Engine, id: UserId, needs_room: bool) -> Option<GroupId> {
        let Track { pool, kind } = self.track;
        engine.users.prefetch(id);
        let user = &engine.users[id];
        let line = user.lines.iter().find(|line| line.kind == kind)?;
        if needs_room && !engine.may_start(user.party, pool, &line.smallest) {
            return None;
        }
        let mut passed = None;
        let found = line
            .apps
            .range((self.apps_done.get(&id).map_or(Unbounded, Excluded), Unbounded))
            .find_map(|(order, size)| {
                if needs_room && !engine.fleet.may_fit(pool, size) {
                    passed = Some(*order);
                    return None;
                }
                engine.apps.prefetch(order.app);
                let groups = &engine.apps[order.app].groups;
                groups.first().into_iter().for_each(|&group| engine.groups.prefetch(group));
                let done = self.groups_done.get(&order.app);
                let start = groups.partition_point(|&group| {
                    let order = &engine.groups[group].order;
                    order.kind < kind || done.is_some_and(|done| order <= done)
                });
                let rest = groups[start..]
                    .iter()
                    .map(|&id| (id, &engine.groups[id]))
                    .take_while(|(_, group)| group.order.kind == kind);
                let mut skipped = None;
                for (id, group) in rest {
                    if group.pools.contains(pool)
                        && (!needs_room || engine.fleet.may_fit(pool, &group.size))
                    {
                        self.groups_done.extend(skipped.map(|skipped| (order.app, skipped)));
                        return Some(id);
                    }
                    skipped = Some(group.order);
                }
                passed = Some(*order);
                None
            });
        self.apps_done.extend(passed.filter(|_| found.is_some()).map(|passed| (id, passed)));
        found
    }
}

impl Engine {
    /// False only if nothing this large of this user's can be placed in the pool now.
    fn may_start(&self, user: PartyId, pool: PoolId, size: &Resources) -> bool {
        self.fleet.may_fit(pool, size)
            && self.cap_in_way(user, Some(pool), size, super::caps::Counting::Everyone).is_none()
    }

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
