//! One track of the line: the parties that wait on it, as a tree of heaps.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::ops::Bound::{Excluded, Unbounded};

use rustc_hash::FxHashMap;

use super::Track;
use super::sizes::{SizeSet, Sizes, UNTRACKED};
use crate::scheduler::Engine;
use crate::scheduler::caps::Counting;
use crate::scheduler::state::*;
use crate::*;

/// An index into a track's branches.
type Place = u32;

const ROOT: Place = 0;

pub struct TrackLine {
    pub track: Track,
    /// Leaves out what no node has the free resources for.
    needs_room: bool,
    /// Once this has no room, the walk is over.
    smallest: Option<Resources>,
    sizes: Sizes,
    branches: Vec<Branch>,
    queues: FxHashMap<QueueId, Place>,
    /// The last that has been passed over, of each user's applications and of each application's groups.
    apps_done: FxHashMap<UserId, AppOrder>,
    groups_done: FxHashMap<AppId, GroupOrder>,
}

/// A party that has something waiting.
struct Branch {
    party: PartyId,
    parent: Place,
    /// The sibling that was entered before it.
    elder: Option<Place>,
    /// The smallest pod of each user at or below it. Empty once it has nothing left to serve.
    sizes: SizeSet,
    below: Below,
}

/// Most walks end long before the line does, so a queue's children are ranked only once its turn has come.
enum Below {
    User(UserId),
    /// The child that was entered last.
    Listed(Option<Place>),
    /// Ranks only rise as pods are placed, so the top is corrected when it is looked at.
    Ranked(BinaryHeap<Reverse<(Rank, PartyId, Place)>>),
}

impl TrackLine {
    pub fn new(engine: &Engine, track: Track, needs_room: bool, expected_users: usize) -> Self {
        let queues = expected_users.min(engine.tree.order.len());
        let mut line = Self {
            track,
            needs_room,
            smallest: None,
            sizes: Sizes::default(),
            branches: Vec::with_capacity(queues + expected_users),
            queues: FxHashMap::with_capacity_and_hasher(queues, Default::default()),
            apps_done: FxHashMap::default(),
            groups_done: FxHashMap::default(),
        };
        line.place_of(engine, engine.tree.root);
        line
    }

    /// Adds a user, unless it is seen at once that `smallest`, its smallest pod on this track, cannot start.
    pub fn enter(&mut self, engine: &Engine, id: UserId, smallest: &Resources) {
        let user = &engine.users[id];
        let size = if self.needs_room { self.sizes.bit(smallest) } else { UNTRACKED };
        if !self.sizes.any_open(size) {
            return;
        }
        if self.smallest.as_ref().is_none_or(|known| !known.fits_in(smallest)) {
            // The smallest pod keeps the walk going, so it must be one that could start.
            if !self.may_start(engine, user.party, smallest) {
                return;
            }
            self.smallest = Some(self.smallest.as_ref().unwrap_or(smallest).min(smallest));
        }
        let queue = self.place_of(engine, user.queue);
        let mut place = self.sprout(Some(queue), user.party, Below::User(id));
        while let branch = &mut self.branches[place as usize]
            && branch.sizes & size == 0
        {
            branch.sizes |= size;
            place = branch.parent;
        }
    }

    fn place_of(&mut self, engine: &Engine, id: QueueId) -> Place {
        if let Some(&place) = self.queues.get(&id) {
            return place;
        }
        let queue = &engine.tree.queues[id];
        let parent = queue.parent.map(|parent| self.place_of(engine, parent));
        let place = self.sprout(parent, queue.party, Below::Listed(None));
        self.queues.insert(id, place);
        place
    }

    fn sprout(&mut self, parent: Option<Place>, party: PartyId, below: Below) -> Place {
        let place = self.branches.len() as Place;
        let elder = match parent.map(|parent| &mut self.branches[parent as usize].below) {
            Some(Below::Listed(last)) => last.replace(place),
            _ => None,
        };
        self.branches.push(Branch {
            party,
            parent: parent.unwrap_or(ROOT),
            elder,
            sizes: 0,
            below,
        });
        place
    }

    pub fn pass_over(&mut self, group: &Group) {
        self.groups_done.insert(group.key.app, group.order);
    }

    pub fn head(&mut self, engine: &Engine) -> Option<GroupId> {
        let mut place = ROOT;
        loop {
            let Branch { party, parent, ref below, .. } = self.branches[place as usize];
            let child = match *below {
                Below::User(user) => match self.first_group(engine, user, party) {
                    Some(group) => return Some(group),
                    None if self.has_room(engine, self.smallest.as_ref()?) => None,
                    None => return None,
                },
                _ => self.first_child(engine, place),
            };
            place = match child {
                Some(child) => child,
                None if place == ROOT => return None,
                None => {
                    self.branches[place as usize].sizes = 0;
                    parent
                }
            };
        }
    }

    /// The first child that may still have a turn.
    fn first_child(&mut self, engine: &Engine, place: Place) -> Option<Place> {
        let Track { pool, kind } = self.track;
        // A child is entered after its parent.
        let (above, later) = self.branches.split_at_mut(place as usize + 1);
        let branch = |child: Place| &later[(child - place - 1) as usize];
        let is_open = |child: Place| self.sizes.any_open(branch(child).sizes);
        let below = &mut above[place as usize].below;
        if let Below::Listed(last) = *below {
            let listed = || std::iter::successors(last, |&child| branch(child).elder);
            let open = || listed().filter(|&child| is_open(child)).map(|at| (branch(at).party, at));
            open().for_each(|(party, _)| engine.accounts.prefetch(party));
            let ranked = open()
                .map(|(party, at)| Reverse((engine.accounts[party].rank(pool, kind), party, at)));
            let heap: BinaryHeap<_> = ranked.collect();
            let first = heap.peek().map(|&Reverse((.., child))| child);
            *below = Below::Ranked(heap);
            return first;
        }
        let Below::Ranked(heap) = below else { return None };
        loop {
            let alone = heap.len() == 1;
            let mut top = heap.peek_mut()?;
            let Reverse((known, party, child)) = *top;
            if !is_open(child) {
                PeekMut::pop(top);
                continue;
            }
            engine.accounts.prefetch(party);
            let rank = if alone { known } else { engine.accounts[party].rank(pool, kind) };
            if rank == known {
                return Some(child);
            }
            *top = Reverse((rank, party, child));
        }
    }

    fn first_group(&mut self, engine: &Engine, id: UserId, party: PartyId) -> Option<GroupId> {
        engine.users.prefetch(id);
        let line = engine.users[id].lines.iter().find(|line| line.kind == self.track.kind)?;
        if !self.may_start(engine, party, &line.smallest) {
            return None;
        }
        let mut passed = None;
        let rest = (self.apps_done.get(&id).copied().map_or(Unbounded, Excluded), Unbounded);
        let found = line.apps.range(rest).find_map(|(order, entry)| {
            // `may_start` has just found room for the smallest.
            if (entry.size == line.smallest || self.has_room(engine, &entry.size))
                && let Some(group) = self.first_of(engine, order.app, entry)
            {
                return Some(group);
            }
            passed = Some(*order);
            None
        });
        self.apps_done.extend(passed.filter(|_| found.is_some()).map(|passed| (id, passed)));
        found
    }

    /// The entry's size is known to pass `has_room`.
    fn first_of(&mut self, engine: &Engine, app: AppId, entry: &LineEntry) -> Option<GroupId> {
        let Track { pool, kind } = self.track;
        engine.apps.prefetch(app);
        entry.group.into_iter().for_each(|group| engine.groups.prefetch(group));
        let groups = &engine.apps[app].groups;
        let done = self.groups_done.get(&app);
        let start = groups.partition_point(|&group| {
            let order = &engine.groups[group].order;
            order.kind < kind || done.is_some_and(|done| order <= done)
        });
        let rest = groups[start..].iter().map(|&id| (id, &engine.groups[id]));
        let mut skipped = None;
        for (id, group) in rest.take_while(|(_, group)| group.order.kind == kind) {
            if group.pools.contains(pool)
                && (group.size == entry.size || self.has_room(engine, &group.size))
            {
                engine.foresee_turn(group);
                self.groups_done.extend(skipped.map(|skipped| (app, skipped)));
                return Some(id);
            }
            skipped = Some(group.order);
        }
        None
    }

    /// False only if nothing this large of this user's can be placed now.
    fn may_start(&mut self, engine: &Engine, user: PartyId, size: &Resources) -> bool {
        if !self.has_room(engine, size) {
            self.sizes.close(size);
            return false;
        }
        !self.needs_room
            || engine.cap_in_way(user, Some(self.track.pool), size, Counting::Everyone).is_none()
    }

    fn has_room(&self, engine: &Engine, size: &Resources) -> bool {
        !self.needs_room || engine.fleet.may_fit(self.track.pool, size)
    }
}
