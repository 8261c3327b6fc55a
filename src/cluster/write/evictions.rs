//! Evicts pods, through the API that honours disruption budgets.

use std::time::Duration;

use fairq_engine::{Event, Eviction, PodRef};
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::Writer;
use super::certain::{Outcome, PATIENCE, PodNow, PodWrite};
use super::events::Notice;
use crate::cluster::decode::Kind;
use crate::cluster::request::{ApiError, Call, object_path};

impl PodWrite for Eviction {
    const OPERATION: &'static str = "evict";

    fn pod(&self) -> &PodRef {
        &self.pod
    }

    fn call(&self) -> Call {
        let body = json!({
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": self.pod.key.name},
            "deleteOptions": {
                "preconditions": {"uid": self.pod.uid},
                // Zero would remove the pod at once, while its containers still use the node.
                "gracePeriodSeconds": self.grace_period.map(|period| period.as_secs().max(1)),
            },
        });
        Call::post(object_path(Kind::Pod, &self.pod.key) + "/eviction", &body)
    }

    fn outcome_in(&self, pod: &PodNow) -> Option<Outcome> {
        pod.metadata.deletion_timestamp.as_ref().map(|_| Outcome::Done)
    }

    fn is_verdict(error: &ApiError) -> bool {
        is_refusal_by_budget(error)
    }

    /// No pod is evicted for one that has meanwhile been deleted, or has found room.
    fn is_still_wanted(&self, writer: &Writer) -> bool {
        !writer.is_stopping() && writer.view.lock().waiting.contains_key(&self.preemptor.uid)
    }
}

/// A budget that is spent gives 429, one that is broken 403, and two for one pod 500. Throttling, a
/// missing right and a fault have the same codes, and only the text tells some of them apart.
fn is_refusal_by_budget(error: &ApiError) -> bool {
    let ApiError::Status { code, message, .. } = error else { return false };
    let message = message.to_lowercase().replace(' ', "");
    error.has_cause("DisruptionBudget")
        || (*code == 403 && message.starts_with("poddisruptionbudget"))
        || (*code == 500 && message.contains("morethanonepoddisruptionbudget"))
}

impl Writer {
    pub(super) async fn evict(&'static self, eviction: Eviction) {
        let queued = self.evictions.count(1);
        let nominated = async {
            while self.pods.is_nominating(&eviction.preemptor.uid) {
                sleep(Duration::from_millis(20)).await;
            }
        };
        let outcome = match timeout(PATIENCE, nominated).await {
            Ok(()) => self.make_certain(&eviction, &self.eviction_slots, queued).await,
            Err(_) => Outcome::Failed(ApiError::Timeout),
        };
        match outcome {
            Outcome::Done => {
                log(&eviction, "evicted a pod");
                self.api.metrics.preempted(&eviction.queue, eviction.reason);
                self.record(Notice::preempted(&eviction));
            }
            Outcome::Overtaken => {}
            Outcome::Failed(error) => {
                let by_budget = is_refusal_by_budget(&error);
                if eviction.is_still_wanted(self) {
                    tracing::info!(pod = %eviction.pod.key, %error, "an eviction was refused");
                    self.api.metrics.eviction_refused(by_budget);
                }
                self.tell_engine(Event::EvictionRefused { uid: eviction.pod.uid, by_budget });
            }
        }
    }

    pub(super) fn report_dry_run(&self, eviction: &Eviction) {
        log(eviction, "would evict a pod, but this is a dry run");
        self.api.metrics.would_preempt(&eviction.queue, eviction.reason);
        self.record(Notice::would_preempt(eviction));
    }
}

fn log(eviction: &Eviction, what: &str) {
    tracing::info!(
        pod = %eviction.pod.key,
        queue = %eviction.queue,
        reason = eviction.reason.as_str(),
        preemptor = %eviction.preemptor.key,
        preemptor_queue = %eviction.preemptor_queue,
        "{what}"
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_budgets_refusal_is_told_from_other_errors_with_its_code() {
        for (code, message, cause, by_budget) in [
            (429, "Cannot evict pod", "DisruptionBudget", true),
            (429, "Too many requests", "", false),
            (403, r#"poddisruptionbudget.policy "a" is forbidden: it is negative"#, "", true),
            (403, r#"pods "poddisruptionbudget" is forbidden: User cannot create"#, "", false),
            (500, "This pod has more than one PodDisruptionBudget, which the", "", true),
            (500, "etcdserver: request timed out", "", false),
            (409, "Precondition failed: UID", "", false),
        ] {
            let status = json!({"code": code, "message": message, "details": {"causes": [{"reason": cause}]}});
            let error = ApiError::from_answer(code, status.to_string().as_bytes(), None);
            assert_eq!(is_refusal_by_budget(&error), by_budget, "{message}");
        }
    }
}
