//! Binds pods.

use fairq_engine::{Binding, PodRef};
use tokio::time::Instant;

use super::certain::{Outcome, PodNow, PodWrite};
use super::events::Notice;
use super::{Counted, Writer};
use crate::cluster::decode::Kind;
use crate::cluster::driver::Input;
use crate::cluster::protobuf;
use crate::cluster::request::{Call, object_path};

impl PodWrite for Binding {
    const OPERATION: &'static str = "bind";

    fn pod(&self) -> &PodRef {
        &self.pod
    }

    fn call(&self) -> Call {
        Call::post_protobuf(
            object_path(Kind::Pod, &self.pod.key) + "/binding",
            protobuf::binding(self),
        )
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
    /// None of these is bound until the volumes of all are ready.
    pub(super) fn bind_together(&'static self, bindings: Vec<Binding>) {
        let decided = Instant::now();
        let bind_each = move |bindings: Vec<Binding>| {
            for binding in bindings {
                tokio::spawn(self.bind(binding, decided, self.backlog.count(1)));
            }
        };
        if bindings.iter().all(|binding| binding.volumes.is_empty()) {
            return bind_each(bindings);
        }
        let queued = self.backlog.count(bindings.len());
        tokio::spawn(async move {
            match self.prepare_volumes(&bindings, queued).await {
                // The stop may come before all are bound, so the next leader binds them.
                Ok(()) if self.is_stopping() => {}
                Ok(()) => bind_each(bindings),
                Err(cause) => self.hand_back(bindings, &cause),
            }
        });
    }

    async fn bind(&'static self, binding: Binding, decided: Instant, queued: Counted) {
        match self.make_certain(&binding, &self.binding_slots, queued).await {
            Outcome::Done => {
                self.api.metrics.bound(&binding.stamp.queue, binding.waited + decided.elapsed());
                self.record(Notice::scheduled(binding));
            }
            Outcome::Overtaken => {}
            Outcome::Failed(error) => self.hand_back(vec![binding], &error.to_string()),
        }
    }

    fn hand_back(&self, bindings: Vec<Binding>, cause: &str) {
        let had_volumes = bindings.iter().any(|binding| !binding.volumes.is_empty());
        for Binding { pod, node, .. } in &bindings {
            if self.view.lock().waiting.contains_key(&pod.uid) {
                tracing::warn!(pod = %pod.key, %node, cause, "cannot bind a pod");
                let message = format!("Cannot bind to {node}: {cause}");
                self.record(Notice::failed_scheduling(pod.clone(), message.into()));
                if had_volumes {
                    self.pods.nominate(pod.clone(), None);
                }
            }
        }
        self.inbox.send(Input::BindsFailed(bindings.into_iter().map(|it| it.pod.uid).collect()));
    }
}
