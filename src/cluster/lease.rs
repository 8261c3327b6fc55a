//! Leader election on a Lease. Times in the record are for people: no decision reads them.

use std::time::Duration;

use fairq_engine::Key;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use tokio::time::{Instant, sleep};

use super::api::Api;
use super::fence::LEASE_DURATION;
use super::request::{ApiError, Call, escaped};

const RENEW_EVERY: Duration = Duration::from_secs(2);
/// Short, because a standby learns of a clean stop only by asking.
const POLL_EVERY: Duration = Duration::from_millis(400);
/// Leaves time for another try before the fence shuts.
const CALL_TIMEOUT: Duration = Duration::from_secs(4);

pub struct Election {
    api: &'static Api,
    key: Key,
    identity: String,
    /// The record as last read or written; `None` if there was none.
    record: Option<Lease>,
    claim: Claim,
}

/// What is known of another replica's hold on the lease.
#[derive(Debug, Default)]
struct Claim {
    spec: Option<LeaseSpec>,
    /// `None` until a holder is seen, and once it has let go.
    lapses: Option<Instant>,
}

impl Claim {
    /// A record that vanishes leaves its holder writing for as long as one that stops changing.
    fn see(&mut self, spec: Option<&LeaseSpec>, now: Instant) {
        if self.spec.as_ref() == spec {
            return;
        }
        self.lapses = match spec {
            Some(spec) if holder(spec).is_empty() => None,
            Some(spec) => {
                let seconds = spec.lease_duration_seconds.and_then(|it| u64::try_from(it).ok());
                Some(now + seconds.map_or(LEASE_DURATION, Duration::from_secs))
            }
            None => self.lapses.map(|_| now + LEASE_DURATION),
        };
        self.spec = spec.cloned();
    }

    fn is_over(&self, now: Instant) -> bool {
        self.lapses.is_none_or(|lapses| now >= lapses)
    }
}

fn holder(spec: &LeaseSpec) -> &str {
    spec.holder_identity.as_deref().unwrap_or_default()
}

impl Election {
    /// `identity` must be this process's alone: a record that bears it shows that nobody led since.
    pub fn new(api: &'static Api, key: Key, identity: String) -> Self {
        Self { api, key, identity, record: None, claim: Claim::default() }
    }

    /// Takes the lease if it is free at this moment.
    pub async fn try_acquire(&mut self) -> Result<bool, ApiError> {
        self.read().await?;
        // The answer to an earlier try may have been lost.
        if !self.is_held() && !self.claim.is_over(Instant::now()) {
            return Ok(false);
        }
        match self.claim_it().await {
            Err(error) if error.is_conflict() => Ok(false),
            outcome => outcome.map(|()| true),
        }
    }

    pub async fn acquire(&mut self) {
        let mut failures = 0;
        loop {
            match self.try_acquire().await {
                Ok(true) => return,
                Ok(false) => failures = 0,
                Err(error) => self.pause_after(&error, &mut failures).await,
            }
            sleep(POLL_EVERY).await;
        }
    }

    /// Renews until the lease is seen to be lost. While renewals fail, the fence shuts by itself.
    pub async fn hold(&mut self) -> anyhow::Error {
        loop {
            sleep(RENEW_EVERY).await;
            let mut failures = 0;
            while let Err(error) = self.claim_it().await {
                self.pause_after(&error, &mut failures).await;
                if self.read().await.is_ok() && self.is_lost() {
                    self.api.fence.shut_for_good();
                    let holder = self.spec().map(holder).filter(|holder| !holder.is_empty());
                    let holder = holder.unwrap_or("nobody");
                    return anyhow::anyhow!("lost the lease {}, which {holder} holds", self.key);
                }
            }
        }
    }

    /// Lets a standby take over at once. Call it only when no write can still take effect.
    pub async fn release(&mut self) {
        let mut failures = 0;
        while let Err(error) = self.try_release().await {
            self.pause_after(&error, &mut failures).await;
        }
    }

    async fn try_release(&mut self) -> Result<(), ApiError> {
        self.read().await?;
        if let Some(spec) = self.spec().filter(|_| self.is_held()) {
            self.write(LeaseSpec { holder_identity: None, ..spec.clone() }).await?;
            tracing::info!(lease = %self.key, "released the lease");
        }
        Ok(())
    }

    fn spec(&self) -> Option<&LeaseSpec> {
        self.record.as_ref()?.spec.as_ref()
    }

    fn is_held(&self) -> bool {
        self.spec().is_some_and(|spec| holder(spec) == self.identity)
    }

    /// A deleted lease may be made again, but only while no standby can have led in between.
    fn is_lost(&self) -> bool {
        if self.record.is_some() { !self.is_held() } else { !self.api.fence.is_open() }
    }

    async fn claim_it(&mut self) -> Result<(), ApiError> {
        let now = Some(MicroTime(Timestamp::now()));
        let mut spec = self.spec().cloned().unwrap_or_default();
        if !self.is_held() {
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time = now.clone();
            spec.lease_transitions =
                Some(spec.lease_transitions.map_or(0, |n| n.saturating_add(1)));
        }
        spec.lease_duration_seconds = Some(LEASE_DURATION.as_secs() as i32);
        spec.renew_time = now;
        let sent = Instant::now();
        self.write(spec).await?;
        self.api.fence.renewed(sent);
        Ok(())
    }

    /// Succeeds only if the record is still as it was last seen.
    async fn write(&mut self, spec: LeaseSpec) -> Result<(), ApiError> {
        let mut lease = Lease { spec: Some(spec), ..self.record.clone().unwrap_or_default() };
        lease.metadata.name = Some(self.key.name.to_string());
        lease.metadata.managed_fields = None;
        let call = match self.record {
            Some(_) => Call::put(self.path(), &lease),
            None => Call::post(self.collection(), &lease),
        };
        self.record = Some(self.send(call).await?);
        Ok(())
    }

    async fn read(&mut self) -> Result<(), ApiError> {
        self.record = match self.send(Call::get(self.path())).await {
            Err(error) if error.is_not_found() => None,
            answer => Some(answer?),
        };
        let spec = self.record.as_ref().and_then(|record| record.spec.as_ref());
        self.claim.see(spec, Instant::now());
        Ok(())
    }

    async fn send(&self, call: Call) -> Result<Lease, ApiError> {
        Ok(serde_json::from_slice(&call.send(&self.api.client, CALL_TIMEOUT).await?)?)
    }

    /// Waits less than other calls do: a lease that is not renewed soon stops all scheduling.
    async fn pause_after(&self, error: &ApiError, failures: &mut u32) {
        if !error.is_conflict() {
            self.api.complain("lease", &self.key, error);
        }
        sleep(error.pause(*failures).min(RENEW_EVERY)).await;
        *failures += 1;
    }

    fn collection(&self) -> String {
        format!("/apis/coordination.k8s.io/v1/namespaces/{}/leases", escaped(&self.key.namespace))
    }

    fn path(&self) -> String {
        format!("{}/{}", self.collection(), escaped(&self.key.name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn held(renewed_at_second: i64) -> LeaseSpec {
        LeaseSpec {
            holder_identity: Some("other".into()),
            lease_duration_seconds: Some(15),
            renew_time: Some(MicroTime(Timestamp::from_second(renewed_at_second).unwrap())),
            ..LeaseSpec::default()
        }
    }

    fn after(start: Instant, seconds: u64) -> Instant {
        start + Duration::from_secs(seconds)
    }

    #[test]
    fn a_lease_lapses_by_our_clock_whatever_the_holders_says() {
        for renewed in [0, 100_000_000_000] {
            let (mut claim, start) = (Claim::default(), Instant::now());
            claim.see(Some(&held(renewed)), start);
            claim.see(Some(&held(renewed)), after(start, 14));
            assert!(!claim.is_over(after(start, 14)));
            assert!(claim.is_over(after(start, 15)));
        }
    }

    #[test]
    fn a_renewal_starts_the_wait_again_even_if_its_time_went_back() {
        let (mut claim, start) = (Claim::default(), Instant::now());
        claim.see(Some(&held(50)), start);
        claim.see(Some(&held(40)), after(start, 10));
        assert!(!claim.is_over(after(start, 24)));
        assert!(claim.is_over(after(start, 25)));
    }

    #[test]
    fn a_released_or_absent_lease_is_free_at_once() {
        let (mut claim, start) = (Claim::default(), Instant::now());
        claim.see(None, start);
        assert!(claim.is_over(start));
        claim.see(Some(&held(0)), start);
        claim.see(Some(&LeaseSpec { holder_identity: None, ..held(0) }), start);
        assert!(claim.is_over(start));
    }

    #[test]
    fn a_lease_deleted_under_its_holder_is_not_free_at_once() {
        let (mut claim, start) = (Claim::default(), Instant::now());
        claim.see(Some(&held(0)), start);
        claim.see(None, after(start, 2));
        assert!(!claim.is_over(after(start, 16)));
        assert!(claim.is_over(after(start, 17)));
    }
}
