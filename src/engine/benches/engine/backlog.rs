//! A backlog that fills nine tenths of the cluster. Nothing but the engine keeps the pods.

use std::time::Duration;

use fairq_engine::world::Call;
use fairq_engine::*;

use crate::Outcome;
use crate::cluster::{self, NODES, PODS};
use crate::meter::Metered;

/// Events are made, and bindings asked for, this many at a time.
const BATCH: usize = 500;

pub struct Backlog {
    pub pool_label: &'static str,
    /// The pod with each index, and the storage that it needs.
    pub pod: fn(usize) -> Pod,
    pub storage: fn(usize) -> Vec<StorageEvent>,
}

pub const PLAIN: Backlog =
    Backlog { pool_label: labels::POOL, pod: cluster::pod, storage: |_| Vec::new() };

impl Backlog {
    pub fn bind(&self, scale: usize) -> Outcome<Metered> {
        let config = Config { pool_label: self.pool_label.into(), ..Config::default() };
        let mut metered = Metered::new(Engine::new(config));
        let mut now = Time(0);
        let storage = (0..PODS * scale).flat_map(self.storage).map(Event::Storage);
        let pods = (0..PODS * scale)
            .map(|index| Event::Pod(cluster::uid(index), Some(Box::new((self.pod)(index)))));
        apply_all(
            &mut metered,
            cluster::objects(NODES * scale, 64).chain(storage).chain(pods),
            now,
        )?;
        loop {
            let decisions = metered.make(vec![Call::Step(now, BATCH)])?;
            let has_more = metered.engine.has_more_to_bind();
            // As fast as the target: 100,000 a second.
            now = now + Duration::from_micros(10 * BATCH as u64);
            let echoes = decisions.into_iter().filter_map(|decision| {
                let Decision::Bind(Binding { pod, node, stamp, .. }) = decision else {
                    return None;
                };
                let bound = Pod {
                    annotations: stamp.annotations().into_iter().collect(),
                    node: Some(node),
                    phase: Phase::Running,
                    started: Some(now),
                    ..(self.pod)(cluster::index_of(&pod.uid)?)
                };
                Some(Event::Pod(pod.uid, Some(Box::new(bound))))
            });
            apply_all(&mut metered, echoes, now)?;
            if !has_more {
                break;
            }
        }
        // A few pods may be over their queue's cap.
        if metered.bindings < PODS * scale * 99 / 100 {
            return Err(
                format!("only {} of {} pods were bound", metered.bindings, PODS * scale).into()
            );
        }
        Ok(metered)
    }
}

fn apply_all(metered: &mut Metered, events: impl Iterator<Item = Event>, now: Time) -> Outcome<()> {
    let mut calls = events.map(|event| Call::Apply(event, now)).peekable();
    while calls.peek().is_some() {
        metered.make(calls.by_ref().take(BATCH).collect())?;
    }
    Ok(())
}
