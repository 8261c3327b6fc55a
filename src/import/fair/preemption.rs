//! The fair scheduler's preemption settings. A timeout that is not set means never.

use std::time::Duration;

use crate::api::{Preemption, Span};
use crate::import::Fault;
use crate::import::settings::{Setting, Settings};
use crate::import::tree::{Queue, Tree, tidy};

/// People write a huge timeout to mean never.
const NEVER_SECONDS: u64 = 365 * 24 * 3600;

/// What holds for a queue in YARN, with what it inherits.
#[derive(Clone, Copy)]
struct Effective {
    min_share: Option<Span>,
    fair_share: Option<Span>,
    threshold_percent: f64,
    preemptible: bool,
}

pub fn translate(tree: &mut Tree, settings: &mut Settings) -> Result<(), Fault> {
    let unset =
        Effective { min_share: None, fair_share: None, threshold_percent: 50.0, preemptible: true };
    let fairq_defaults =
        Preemption { enabled: Some(true), preemptible: Some(true), ..Preemption::default() };
    let mut done: Vec<(Effective, Preemption)> = Vec::new();
    for queue in &mut tree.queues {
        let (above, held) =
            queue.parent.map_or((unset, &fairq_defaults), |at| (done[at].0, &done[at].1));
        let effective = read(queue, above, settings)?;
        let wanted = effective.to_fairq();
        queue.spec.preemption = Preemption {
            enabled: unless_same(wanted.enabled, held.enabled),
            preemptible: unless_same(wanted.preemptible, held.preemptible),
            guarantee_after: unless_same(wanted.guarantee_after, held.guarantee_after),
            fair_share_after: unless_same(wanted.fair_share_after, held.fair_share_after),
            threshold_percent: unless_same(wanted.threshold_percent, held.threshold_percent),
            ..Preemption::default()
        };
        done.push((effective, wanted));
    }
    if done.iter().all(|(_, wanted)| wanted.enabled == Some(false)) {
        settings.notes.differs(
            "Preemption is off, as the file sets no timeout. To have it, remove preemption.enabled \
             from root.",
        );
    }
    Ok(())
}

fn unless_same<T: PartialEq>(wanted: Option<T>, inherited: Option<T>) -> Option<T> {
    if wanted == inherited { None } else { wanted }
}

fn read(queue: &Queue, above: Effective, settings: &mut Settings) -> Result<Effective, Fault> {
    let mut take = |own: &str, defaults: &[&str]| {
        let own = settings.take(&queue.key(own));
        own.or_else(|| queue.parent.is_none().then(|| settings.take_first(defaults)).flatten())
    };
    let min_share = take("minSharePreemptionTimeout", &["defaultMinSharePreemptionTimeout"]);
    let fair_share = take(
        "fairSharePreemptionTimeout",
        &["defaultFairSharePreemptionTimeout", "fairSharePreemptionTimeout"],
    );
    let threshold = take("fairSharePreemptionThreshold", &["defaultFairSharePreemptionThreshold"]);
    let allowed = take("allowPreemptionFrom", &[]);

    let mut effective = Effective {
        min_share: timeout(min_share, above.min_share, settings)?,
        fair_share: timeout(fair_share, above.fair_share, settings)?,
        ..above
    };
    if let Some(threshold) = threshold {
        effective.threshold_percent = tidy(threshold.number()?.clamp(0.0, 1.0) * 100.0);
        match effective.fair_share {
            Some(_) => settings.changed(
                &threshold,
                "The threshold is of a queue's or user's fair share, not an application's.",
            ),
            None => settings
                .dropped(&threshold, "A threshold counts only where a fair-share timeout is set."),
        }
    }
    match allowed {
        Some(allowed) if !allowed.flag()? => effective.preemptible = false,
        Some(allowed) if !above.preemptible => {
            settings.dropped(&allowed, "A queue above it protects its whole subtree, as in YARN.");
        }
        _ => {}
    }
    Ok(effective)
}

fn timeout(
    setting: Option<Setting>,
    inherited: Option<Span>,
    settings: &mut Settings,
) -> Result<Option<Span>, Fault> {
    let Some(setting) = setting else { return Ok(inherited) };
    settings.changed(
        &setting,
        "A timeout turns preemption on, however busy the cluster is and whatever \
         yarn.scheduler.fair.preemption in yarn-site.xml said. To try it first, run fairq with \
         --preemption=dry-run.",
    );
    Ok(match u64::try_from(setting.whole()?) {
        Ok(NEVER_SECONDS..) => None,
        Ok(seconds) => Some(Span(Duration::from_secs(seconds))),
        Err(_) => inherited,
    })
}

impl Effective {
    fn to_fairq(self) -> Preemption {
        let enabled = self.min_share.or(self.fair_share).is_some();
        // A threshold of 0 says never. An endless fairShareAfter would also stop room being held.
        let threshold = self.fair_share.map_or(0.0, |_| self.threshold_percent);
        Preemption {
            enabled: Some(enabled),
            preemptible: Some(self.preemptible),
            // A queue below its minimum is below its fair share too.
            guarantee_after: self.min_share.or(self.fair_share),
            fair_share_after: self.fair_share,
            threshold_percent: enabled.then_some(threshold),
            ..Preemption::default()
        }
    }
}
