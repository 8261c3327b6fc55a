//! The queues' gauges, written straight from their reports.
//!
//! There are tens of thousands, and a registry would build and sort a copy of each at every scrape.

use std::fmt::{self, Display, Write};
use std::sync::Arc;

use fairq_engine::{Activity, Amounts, QueueReport, ResourceList, Time};

type Part = fn(&Amounts) -> &ResourceList;

const AMOUNTS: [(&str, &str, Part); 6] = [
    ("fair_share", "What the queue is owed now.", |it| &it.fair_share),
    ("guaranteed", "The guarantee, after any reduction.", |it| &it.guaranteed),
    ("max", "The cap, where there is one.", |it| &it.max),
    ("capacity", "The share when every queue wants everything.", |it| &it.capacity),
    ("demand", "Running pods, and waiting pods that could run.", |it| &it.demand),
    ("allocated", "Running pods, and room held for absent workers.", |it| &it.allocated),
];

pub fn render(reports: &[Arc<QueueReport>], now: Time, page: &mut String) {
    let seconds_since = |time: Option<Time>| time.map_or(0.0, |it| now.since(it).as_secs_f64());
    let mut family = |name: &str, help: &str, series: &dyn Fn(&QueueReport, &mut Family)| {
        let _ = writeln!(page, "# HELP fairq_queue_{name} {help}\n# TYPE fairq_queue_{name} gauge");
        for report in reports {
            series(report, &mut Family { page, name, queue: &report.name });
        }
    };
    for (name, help, part) in AMOUNTS {
        family(name, help, &|report, family| {
            for (pool, amounts) in &report.pools {
                // A zero is written where the queue has a stake, so that series can be divided.
                let stakes = if name == "max" { Vec::new() } else { stakes(amounts) };
                let listed = part(amounts);
                let zeros = stakes.iter().filter(|it| listed.iter().all(|(name, _)| name != **it));
                let values = listed.iter().map(|(resource, amount)| (resource.as_str(), *amount));
                for (resource, amount) in values.chain(zeros.map(|resource| (*resource, 0))) {
                    let value = amount as f64 / if resource == "cpu" { 1000.0 } else { 1.0 };
                    family.add(&[("pool", pool), ("resource", resource)], value);
                }
            }
        });
    }
    family("info", "Always 1.", &|report, family| {
        family.add(&[("parent", report.parent.as_deref().unwrap_or_default())], 1);
    });
    family("ready", "1 while the queue's settings can be used.", &|report, family| {
        family.add(&[], u8::from(report.fault.is_none()));
    });
    family("guarantee_reduced", "1 while the guarantee cannot be met.", &|report, family| {
        family.add(&[], u8::from(report.guarantee_reduced.is_some()));
    });
    family("dominant_share", "Allocated over the cluster, at its highest.", &|report, family| {
        family.add(&[], report.dominant_share);
    });
    family("active", "1 unless the queue is empty or idle.", &|report, family| {
        family.add(&[], u8::from(report.activity == Activity::Active));
    });
    family("active_users", "Users who share the queue.", &|report, family| {
        family.add(&[], report.active_users);
    });
    family("oldest_pending_seconds", "The age of the oldest waiting pod.", &|report, family| {
        family.add(&[], seconds_since(report.oldest_pending));
    });
    family("starved_seconds", "How long the queue has been starved.", &|report, family| {
        family.add(&[("below", "guarantee")], seconds_since(report.starved.below_guarantee));
        family.add(&[("below", "fair_share")], seconds_since(report.starved.below_fair_share));
    });
    family("pending_pods", "Waiting pods.", &|report, family| {
        for (reason, count) in &report.pending_pods {
            family.add(&[("reason", reason.into())], count);
        }
    });
}

/// The resources that any of the lists names.
fn stakes(amounts: &Amounts) -> Vec<&str> {
    let lists = AMOUNTS.iter().flat_map(|(_, _, part)| part(amounts));
    let mut names: Vec<&str> = lists.map(|(name, _)| name.as_str()).collect();
    names.sort_unstable();
    names.dedup();
    names
}

/// One queue's series of one metric.
struct Family<'a> {
    page: &'a mut String,
    name: &'a str,
    queue: &'a str,
}

impl Family<'_> {
    fn add(&mut self, labels: &[(&str, &str)], value: impl Display) {
        let _ = write!(self.page, "fairq_queue_{}{{queue={}", self.name, Quoted(self.queue));
        for (label, text) in labels {
            let _ = write!(self.page, ",{label}={}", Quoted(text));
        }
        let _ = writeln!(self.page, "}} {value}");
    }
}

struct Quoted<'a>(&'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        let mut rest = self.0;
        while let Some(at) = memchr::memchr3(b'\\', b'"', b'\n', rest.as_bytes()) {
            let escaped = if &rest[at..=at] == "\n" { "n" } else { &rest[at..=at] };
            write!(f, "{}\\{escaped}", &rest[..at])?;
            rest = &rest[at + 1..];
        }
        f.write_str(rest)?;
        f.write_char('"')
    }
}

#[cfg(test)]
mod tests {
    use fairq_engine::Starvation;

    use super::*;

    #[test]
    fn gauges_are_in_base_units_with_zeros_where_a_queue_has_a_stake() {
        let amounts = Amounts { demand: vec![("cpu".into(), 1500)], ..Amounts::default() };
        let report = QueueReport {
            name: "a".into(),
            parent: Some("x\"\\\n".into()),
            pools: [("p".into(), amounts)].into(),
            starved: Starvation { below_guarantee: Some(Time(500)), below_fair_share: None },
            ..QueueReport::default()
        };
        let mut page = String::new();
        render(&[Arc::new(report)], Time(3000), &mut page);
        for line in [
            r#"fairq_queue_demand{queue="a",pool="p",resource="cpu"} 1.5"#,
            r#"fairq_queue_allocated{queue="a",pool="p",resource="cpu"} 0"#,
            r#"fairq_queue_starved_seconds{queue="a",below="guarantee"} 2.5"#,
            r#"fairq_queue_starved_seconds{queue="a",below="fair_share"} 0"#,
            r#"fairq_queue_info{queue="a",parent="x\"\\\n"} 1"#,
        ] {
            assert!(page.lines().any(|found| found == line), "{line} is not in\n{page}");
        }
        assert!(!page.contains("fairq_queue_max{"));
    }
}
