//! Follows a write to a pod until it is certain whether it took effect.

use std::time::Duration;

use fairq_engine::{Name, PodRef};
use serde::Deserialize;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, sleep_until};

use super::{Counted, Writer};
use crate::cluster::decode::Kind;
use crate::cluster::fence::WRITE_TIMEOUT;
use crate::cluster::request::{ApiError, Call, Metadata, object_path};

/// A decision older than this is handed back to the engine, since the cluster has moved on.
pub const PATIENCE: Duration = Duration::from_secs(30);
/// A 500 may be one pod's own trouble, such as a broken webhook, which must not keep a slot for long.
const RETRIES_OF_A_500: u32 = 3;
/// After its deadline, a write may still be on its way from the API server to etcd.
const LAST_CHANCE: Duration = Duration::from_secs(1);

pub enum Outcome {
    Done,
    /// Something else has made the write pointless, and the watch will tell the engine what.
    Overtaken,
    /// It has not taken effect, and will not.
    Failed(ApiError),
}

pub trait PodWrite {
    const OPERATION: &'static str;

    fn pod(&self) -> &PodRef;

    fn call(&self) -> Call;

    /// `None` if the pod shows no sign of the write.
    fn outcome_in(&self, pod: &PodNow) -> Option<Outcome>;

    /// Whether this is an ordinary, final answer, whatever its code suggests.
    fn is_verdict(_: &ApiError) -> bool {
        false
    }

    fn is_still_wanted(&self, _: &Writer) -> bool {
        true
    }

    fn count_failure(_: &Writer) {}
}

#[derive(Deserialize)]
pub struct PodNow {
    pub metadata: Metadata,
    pub spec: PodNowSpec,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PodNowSpec {
    pub node_name: Option<Name>,
}

/// A call that may yet take effect.
struct Doubt {
    until: Instant,
    _counted: Counted,
}

impl Writer {
    /// The slot is kept through pauses, so that the more calls fail, the fewer are made.
    pub(super) async fn make_certain<W: PodWrite>(
        &'static self,
        write: &W,
        slots: &Semaphore,
        queued: Counted,
    ) -> Outcome {
        let give_up = Instant::now() + PATIENCE;
        let slot = slots.acquire().await;
        let call = write.call();
        let (mut doubt, mut error) = (None, ApiError::Timeout);
        for failures in 0.. {
            let timeout = self.api.fence.pass().await;
            let sent = Instant::now();
            if sent >= give_up || !write.is_still_wanted(self) {
                break;
            }
            let counted = self.doubts.count(1);
            error = match call.send(&self.api.client, timeout).await {
                Ok(_) => return Outcome::Done,
                Err(error) => error,
            };
            if W::is_verdict(&error) || error.is_conflict() || error.is_not_found() {
                break;
            }
            self.api.complain(W::OPERATION, &write.pod().key, &error);
            W::count_failure(self);
            let counted = error.is_unclear().then_some(counted);
            if let Some(counted) = counted {
                doubt =
                    Some(Doubt { until: sent + WRITE_TIMEOUT + LAST_CHANCE, _counted: counted });
            }
            if !is_worth_repeating(&error, failures) {
                break;
            }
            sleep(error.pause(failures)).await;
        }
        // The first look is made in the slot too, or a run of refusals would have no bound.
        let mut held = Some((slot, queued));
        loop {
            let open_until = doubt.as_ref().map(|it| it.until).filter(|it| *it > Instant::now());
            let outcome = match self.look_at(write.pod()).await {
                Some(pod) => write.outcome_in(&pod),
                None => Some(Outcome::Overtaken),
            };
            drop(held.take());
            match (outcome, open_until) {
                // Without a call in doubt, the change was somebody else's.
                (Some(Outcome::Done), _) if doubt.is_none() => return Outcome::Overtaken,
                (Some(outcome), _) => return outcome,
                (None, Some(until)) => sleep_until(until).await,
                (None, None) => return Outcome::Failed(error),
            }
        }
    }

    /// A consistent read, tried until it is answered. `None` says that the pod is gone.
    async fn look_at(&self, pod: &PodRef) -> Option<PodNow> {
        let call = Call::get(object_path(Kind::Pod, &pod.key));
        let mut failures = 0;
        loop {
            let answer = self.api.read(&call).await;
            match answer.and_then(|body| Ok(serde_json::from_slice::<PodNow>(&body)?)) {
                Ok(now) => return Some(now).filter(|now| now.metadata.uid == pod.uid),
                Err(error) if error.is_not_found() => return None,
                Err(error) => {
                    self.api.complain("get_pod", &pod.key, &error);
                    sleep(error.pause(failures)).await;
                    failures += 1;
                }
            }
        }
    }
}

fn is_worth_repeating(error: &ApiError, earlier_failures: u32) -> bool {
    error.is_transient() && (error.code() != Some(500) || earlier_failures < RETRIES_OF_A_500)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_trouble_with_the_whole_server_is_waited_out() {
        let repeats = |code| {
            let error = ApiError::from_answer(code, b"", None);
            (0..10).take_while(|&earlier| is_worth_repeating(&error, earlier)).count()
        };
        assert_eq!([400, 403, 422, 500, 429, 503, 504].map(repeats), [0, 0, 0, 3, 10, 10, 10]);
    }
}
