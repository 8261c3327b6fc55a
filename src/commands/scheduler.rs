//! What can be known of the running scheduler: its flags, and whether it is there.

use std::time::Duration;

use anyhow::anyhow;
use clap::{Args, FromArgMatches};
use fairq_engine::{ROOT_QUEUE, Time};
use k8s_openapi::api::coordination::v1::Lease;

use super::queues::Queues;
use crate::api::SchedulerStatus;
use crate::cluster::EngineOptions;
use crate::output;

/// Several times a lease's duration, since two machines' clocks are compared.
const ABANDONED_AFTER: Duration = Duration::from_secs(60);

/// The scheduler publishes its flags in root's status. These take their place.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Flags of `fairq run` to assume [default: the running scheduler's]")]
pub struct Overrides {
    /// The schedulerName of fairq's pods
    #[arg(long, value_name = "NAME")]
    scheduler_name: Option<String>,
    /// The nodes that fairq may use
    #[arg(long, value_name = "SELECTOR")]
    node_selector: Option<String>,
    /// The node label that names a node's pool
    #[arg(long, value_name = "LABEL")]
    pool_label: Option<String>,
    /// on, dry-run or off
    #[arg(long, value_name = "MODE")]
    preemption: Option<String>,
    /// pack or spread
    #[arg(long, value_name = "MODE")]
    packing: Option<String>,
}

impl Overrides {
    /// Each flag as it was given here, else as it was published, else as it defaults.
    pub fn resolve(&self, queues: &Queues) -> anyhow::Result<EngineOptions> {
        let published = published(queues).cloned().unwrap_or_default();
        let flags = [
            ("scheduler-name", &self.scheduler_name, published.name),
            ("node-selector", &self.node_selector, published.node_selector),
            ("pool-label", &self.pool_label, published.pool_label),
            ("preemption", &self.preemption, published.preemption),
            ("packing", &self.packing, published.packing),
        ];
        let arguments = flags.into_iter().filter_map(|(flag, given, published)| {
            let value = given.clone().or((!published.is_empty()).then_some(published))?;
            Some(format!("--{flag}={value}"))
        });
        EngineOptions::augment_args(clap::Command::new("run").no_binary_name(true))
            .try_get_matches_from(arguments)
            .and_then(|matches| EngineOptions::from_arg_matches(&matches))
            .map_err(|error| {
                let text = error.to_string();
                let cause = text.split("\n\n").next().unwrap_or_default().replace("\n ", "");
                anyhow!("{}", cause.trim_start_matches("error: "))
            })
    }
}

pub fn published(queues: &Queues) -> Option<&SchedulerStatus> {
    queues.get(ROOT_QUEUE)?.status.as_ref()?.scheduler.as_ref()
}

/// Says so if no scheduler runs, as far as the caller may see. Few may read its lease.
pub async fn absence(client: &kube::Client, queues: &Queues) -> Option<String> {
    let Some(scheduler) = published(queues) else {
        return Some("No fairq has reported on this cluster yet. Is it running?".into());
    };
    let (namespace, name) = scheduler.lease.as_ref()?.split_once('/')?;
    let lease =
        kube::Api::<Lease>::namespaced(client.clone(), namespace).get_opt(name).await.ok()?;
    let spec = lease.and_then(|lease| lease.spec).unwrap_or_default();
    let renewed = spec.renew_time.map(|time| Time(time.0.as_millisecond()));
    let state = match renewed.map(|renewed| crate::cluster::wall_time().since(renewed)) {
        _ if spec.holder_identity.is_none_or(|holder| holder.is_empty()) => "has no holder".into(),
        Some(age) if age > ABANDONED_AFTER => format!("was last renewed {} ago", output::age(age)),
        _ => return None,
    };
    Some(format!(
        "fairq is not running: its lease {namespace}/{name} {state}. Until it runs, no pod is \
         bound and no status changes."
    ))
}

#[cfg(test)]
mod tests {
    use fairq_engine::PreemptionMode;

    use super::*;

    #[test]
    fn a_flag_beats_the_published_value_which_beats_the_default() {
        let queues = Queues::of(
            "root: {status: {scheduler: {name: batch, poolLabel: tier, preemption: 'off', nodeSelector: a=b}}}",
        );
        let given = Overrides { preemption: Some("dry-run".into()), ..Overrides::default() };
        let options = given.resolve(&queues).unwrap();
        assert_eq!(options.scheduler_name, "batch");
        assert_eq!(options.config().pool_label, "tier");
        assert_eq!(options.config().node_selector.0.len(), 1);
        assert_eq!(options.config().preemption, PreemptionMode::DryRun);
        assert_eq!(given.resolve(&Queues::default()).unwrap().scheduler_name, "fairq");
    }

    #[test]
    fn a_wrong_flag_is_named() {
        let given = Overrides { packing: Some("tight".into()), ..Overrides::default() };
        let error = given.resolve(&Queues::default()).unwrap_err().to_string();
        assert!(error.starts_with("invalid value 'tight' for '--packing"), "{error}");
    }
}
