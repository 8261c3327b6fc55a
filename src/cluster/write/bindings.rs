//! Binds pods.

use std::collections::BTreeMap;

use fairq_engine::{Binding, Event, PodRef};
use serde_json::json;
use tokio::time::Instant;

use super::certain::{Outcome, PodNow, PodWrite};
use super::events::Notice;
use super::{Counted, Writer};
use crate::cluster::decode::Kind;
use crate::cluster::request::{Call, object_path};

impl PodWrite for Binding {
    const OPERATION: &'static str = "bind";

    fn pod(&self) -> &PodRef {
        &self.pod
    }

    fn call(&self) -> Call {
        let stamp = BTreeMap::from(self.stamp.annotations());
        let body = json!({
            "apiVersion": "v1",
            "kind": "Binding",
            "metadata": {"name": self.pod.key.name, "uid": self.pod.uid, "annotations": stamp},
            "target": {"kind": "Node", "name": self.node},
        });
        Call::post(object_path(Kind::Pod, &self.pod.key) + "/binding", &body)
    }

    fn outcome_in(&self, pod: &PodNow) -> Option<Outcome> {
        match &pod.spec.node_name {
            Some(node) if *node == self.node => Some(Outcome::Done),
            Some(_) => Some(Outcome::Overtaken),
            None => None,
        }
    }

    fn count_failure(writer: &Writer) {
        writer.api.metrics.bind_failures.inc();
    }
}

impl Writer {
    pub(super) async fn bind(&'static self, binding: Binding, queued: Counted) {
        let decided = Instant::now();
        // Boxed, because few pods need it and every task would carry its size.
        let prepared = match binding.volumes.is_empty() {
            true => Ok(queued),
            false => Box::pin(self.prepare_volumes(&binding, queued)).await,
        };
        let cause = match prepared {
            Err(cause) => cause,
            Ok(queued) => match self.make_certain(&binding, &self.binding_slots, queued).await {
                Outcome::Done => {
                    self.api
                        .metrics
                        .bound(&binding.stamp.queue, binding.waited + decided.elapsed());
                    return self.record(Notice::scheduled(binding));
                }
                Outcome::Overtaken => return,
                Outcome::Failed(error) => error.to_string(),
            },
        };
        let Binding { pod, node, .. } = binding;
        if self.view.lock().waiting.contains_key(&pod.uid) {
            tracing::warn!(pod = %pod.key, %node, cause, "cannot bind a pod");
            let message = format!("Cannot bind to {node}: {cause}");
            self.record(Notice::failed_scheduling(pod.clone(), message.into()));
        }
        self.tell_engine(Event::BindFailed(pod.uid));
    }
}
