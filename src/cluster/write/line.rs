//! A line of objects that need writing: each stands in it once, and is retried until written.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::hash::Hash;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use super::Writer;
use crate::cluster::request::{ApiError, backoff};

const LONGEST_RETRY: Duration = Duration::from_secs(60);

/// A bound on writes a second.
pub struct Pace {
    usual: u32,
    /// While bindings are queued.
    busy: u32,
    /// How many may go at once after a lull.
    burst: u32,
    /// When the writes so far will have been paid for at the usual rate, and at the busy one.
    paid_at: Mutex<[Instant; 2]>,
}

impl Pace {
    pub fn new(usual: u32, busy: u32, burst: u32) -> Self {
        Self { usual, busy, burst, paid_at: Mutex::new([Instant::now(); 2]) }
    }

    fn wait(&self, busy: bool, now: Instant) -> Duration {
        let credit = Duration::from_secs(1) * if busy { 0 } else { self.burst } / self.usual;
        self.paid_at.lock()[usize::from(busy)].saturating_duration_since(now + credit)
    }

    fn charge_at(&self, busy: bool, now: Instant) {
        let paid_at = &mut self.paid_at.lock()[usize::from(busy)];
        let rate = if busy { self.busy } else { self.usual };
        *paid_at = now.max(*paid_at) + Duration::from_secs(1) / rate;
    }

    pub async fn ready(&self, writer: &Writer) {
        loop {
            match self.wait(writer.is_busy(), Instant::now()) {
                Duration::ZERO => return,
                // The wait shortens when the bindings end.
                wait => sleep(wait.min(Duration::from_millis(100))).await,
            }
        }
    }

    pub fn charge(&self, writer: &Writer) {
        self.charge_at(writer.is_busy(), Instant::now());
    }
}

/// What one turn came to, if not to an error.
pub enum Turn {
    Wrote,
    NothingToWrite,
}

pub struct Line<K> {
    pace: Pace,
    places: Mutex<Places<K>>,
    joined: Notify,
}

struct Places<K> {
    order: VecDeque<K>,
    /// Those in `order`, and those being written or waiting for a retry.
    known: HashMap<K, Place>,
}

#[derive(Default)]
struct Place {
    /// Whether it has changed since its turn began.
    changed: bool,
    failures: u32,
}

impl<K: Clone + Eq + Hash> Places<K> {
    fn join(&mut self, key: K) {
        match self.known.entry(key) {
            Entry::Occupied(mut place) => place.get_mut().changed = true,
            Entry::Vacant(place) => {
                self.order.push_back(place.key().clone());
                place.insert(Place::default());
            }
        }
    }

    fn begin(&mut self) -> Option<K> {
        let key = self.order.pop_front()?;
        self.known.get_mut(&key)?.changed = false;
        Some(key)
    }

    fn end(&mut self, key: K) {
        if self.known.remove(&key).is_some_and(|place| place.changed) {
            self.join(key);
        }
    }

    /// Returns how many failures came before. The key stays out of `order` until it is put back.
    fn fail(&mut self, key: &K) -> u32 {
        self.known.get_mut(key).map_or(0, |place| {
            place.failures += 1;
            place.failures - 1
        })
    }
}

impl<K: Clone + Eq + Hash + Send + Sync> Line<K> {
    pub fn new(pace: Pace) -> Self {
        let places = Places { order: VecDeque::new(), known: HashMap::new() };
        Self { pace, places: Mutex::new(places), joined: Notify::new() }
    }

    pub fn join(&self, key: K) {
        self.places.lock().join(key);
        self.joined.notify_one();
    }

    pub fn len(&self) -> usize {
        self.places.lock().known.len()
    }

    pub fn serve<F: Future<Output = Result<Turn, ApiError>> + Send>(
        &'static self,
        writer: &'static Writer,
        workers: usize,
        write: impl Fn(K) -> F + Copy + Send + 'static,
    ) {
        for _ in 0..workers {
            tokio::spawn(async move {
                let mut failures_in_a_row = 0;
                loop {
                    let key = self.next(writer).await;
                    let turn = write(key.clone()).await;
                    if !matches!(turn, Ok(Turn::NothingToWrite)) {
                        self.pace.charge(writer);
                    }
                    let Err(error) = turn else {
                        failures_in_a_row = 0;
                        self.places.lock().end(key);
                        continue;
                    };
                    self.retry(key);
                    if error.is_transient() {
                        sleep(error.pause(failures_in_a_row)).await;
                        failures_in_a_row += 1;
                    }
                }
            });
        }
    }

    async fn next(&self, writer: &Writer) -> K {
        loop {
            tokio::task::coop::consume_budget().await;
            self.pace.ready(writer).await;
            writer.api.fence.pass().await;
            if let Some(key) = self.places.lock().begin() {
                return key;
            }
            self.joined.notified().await;
        }
    }

    /// An object that always fails waits for its next try outside the line.
    fn retry(&'static self, key: K) {
        let pause = backoff(self.places.lock().fail(&key), LONGEST_RETRY);
        tokio::spawn(async move {
            sleep(pause).await;
            self.places.lock().order.push_back(key);
            self.joined.notify_one();
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(keys: &str) -> Places<char> {
        let mut places = Places { order: VecDeque::new(), known: HashMap::new() };
        keys.chars().for_each(|key| places.join(key));
        places
    }

    fn drain(places: &mut Places<char>) -> String {
        std::iter::from_fn(|| places.begin().inspect(|&key| places.end(key))).collect()
    }

    #[test]
    fn an_object_that_changes_often_is_written_once_and_keeps_its_place() {
        let mut places = line("abacab");
        assert_eq!(drain(&mut places), "abc");
        assert!(places.known.is_empty());
    }

    #[test]
    fn a_change_during_a_write_is_written_afterwards_and_never_beside_it() {
        let mut places = line("ab");
        assert_eq!(places.begin(), Some('a'));
        places.join('a');
        assert_eq!(drain(&mut places), "b");
        places.end('a');
        assert_eq!(drain(&mut places), "a");
    }

    #[test]
    fn changes_do_not_cut_a_failing_objects_pause_short() {
        let mut places = line("a");
        places.begin();
        assert_eq!([places.fail(&'a'), places.fail(&'a')], [0, 1]);
        places.join('a');
        assert_eq!(places.begin(), None);
    }

    #[test]
    fn the_pace_allows_a_burst_and_keeps_a_share_while_bindings_are_queued() {
        let writes_in_ten_seconds = |busy| {
            let pace = Pace::new(20, 5, 100);
            let (start, mut writes) = (Instant::now(), 0);
            let mut now = start;
            while now - start < Duration::from_secs(10) {
                pace.charge_at(busy, now);
                now += pace.wait(busy, now);
                writes += 1;
            }
            writes
        };
        assert_eq!(writes_in_ten_seconds(false), 300);
        assert_eq!(writes_in_ten_seconds(true), 50);
    }
}
