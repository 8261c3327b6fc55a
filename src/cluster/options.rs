//! The flags of `fairq run`.

use std::net::SocketAddr;

use clap::builder::NonEmptyStringValueParser;
use clap::{ArgAction, Args, ValueEnum};
use fairq_engine::{
    Config, Key, Name, Operator, Packing, PreemptionMode, Requirement, Selector, labels,
};

use crate::api::SchedulerStatus;

#[derive(Args, Clone, Debug)]
pub struct Options {
    #[command(flatten)]
    pub engine: EngineOptions,
    /// Where to serve /metrics, /healthz and /readyz; `:8080` is every IPv4 address
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8080", value_parser = address)]
    pub listen: SocketAddr,
    /// Schedule only while holding the lease, so that several replicas can run
    #[arg(long, value_name = "BOOL", default_value_t = true, action = ArgAction::Set)]
    #[arg(num_args = 0..=1, default_missing_value = "true")]
    pub leader_elect: bool,
    /// The lease's namespace [default: the pod's, or the kubeconfig context's]
    #[arg(long, value_name = "NAMESPACE", value_parser = object_name)]
    pub lease_namespace: Option<Name>,
    /// The lease's name [default: the scheduler's name]
    #[arg(long, value_name = "NAME", value_parser = object_name)]
    pub lease_name: Option<Name>,
    /// How to write the log, which goes to standard error
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    pub log_format: LogFormat,
    /// error, warn, info, debug (which shows each decision) or trace
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    pub log_level: tracing::Level,
}

/// The flags that change what the engine decides. Commands that mirror a scheduler take them too.
#[derive(Args, Clone, Debug)]
pub struct EngineOptions {
    /// Schedule the pods whose spec.schedulerName is this
    #[arg(long, value_name = "NAME", default_value = "fairq", value_parser = object_name)]
    pub scheduler_name: Name,
    /// Use only the nodes that match, as in `kubectl get nodes -l`
    #[arg(long, value_name = "SELECTOR", value_parser = selector_and_text)]
    node_selector: Option<(Selector, String)>,
    /// The node label whose value names the node's pool
    #[arg(long, value_name = "LABEL", default_value = labels::POOL)]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    pool_label: String,
    /// Whether starved queues evict pods; dry-run reports what would be evicted
    #[arg(long, value_name = "MODE", default_value = "on")]
    preemption: PreemptionFlag,
    /// How to choose among nodes that a pod likes equally
    #[arg(long, value_name = "MODE", default_value = "pack")]
    packing: PackingFlag,
}

impl EngineOptions {
    /// As the leader publishes them, so that the commands can predict with the same settings.
    pub(super) fn to_status(&self, lease: Option<&Key>) -> SchedulerStatus {
        fn spelling(flag: impl ValueEnum) -> String {
            flag.to_possible_value().map_or_default(|value| value.get_name().into())
        }
        SchedulerStatus {
            name: self.scheduler_name.to_string(),
            node_selector: self.node_selector.clone().unwrap_or_default().1,
            pool_label: self.pool_label.clone(),
            preemption: spelling(self.preemption),
            packing: spelling(self.packing),
            lease: lease.map(Key::to_string),
        }
    }

    pub fn config(&self) -> Config {
        Config {
            node_selector: self.node_selector.clone().unwrap_or_default().0,
            pool_label: self.pool_label.as_str().into(),
            preemption: match self.preemption {
                PreemptionFlag::On => PreemptionMode::On,
                PreemptionFlag::DryRun => PreemptionMode::DryRun,
                PreemptionFlag::Off => PreemptionMode::Off,
            },
            packing: match self.packing {
                PackingFlag::Pack => Packing::Pack,
                PackingFlag::Spread => Packing::Spread,
            },
            ..Config::default()
        }
    }
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum PreemptionFlag {
    // YAML reads a bare `on` or `off` as a boolean, and templates pass that on.
    #[value(alias = "true")]
    On,
    DryRun,
    #[value(alias = "false")]
    Off,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum PackingFlag {
    Pack,
    Spread,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let text = match text.rsplit_once(':') {
        Some(("", port)) => format!("0.0.0.0:{port}"),
        Some(("localhost", port)) => format!("127.0.0.1:{port}"),
        _ => text.to_owned(),
    };
    text.parse().map_err(|_| "expected an address and a port, such as 127.0.0.1:8080")
}

pub fn object_name(text: &str) -> Result<Name, &'static str> {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-' || c == '.';
    let valid = (1..=253).contains(&text.len())
        && text.chars().all(allowed)
        && text.trim_matches(['-', '.']) == text;
    valid.then(|| text.into()).ok_or("expected lower-case letters and digits, with - or . between")
}

fn selector_and_text(text: &str) -> Result<(Selector, String), String> {
    Ok((selector(text)?, text.into()))
}

/// kubectl's syntax: `a=b`, `a==b`, `a!=b`, `a`, `!a`, `a in (b,c)`, `a notin (b)`, `a>1` and `a<1`.
fn selector(text: &str) -> Result<Selector, String> {
    if text.trim().is_empty() {
        return Ok(Selector::default());
    }
    let mut in_set = false;
    let terms = text.split(|c| {
        in_set = c == '(' || (in_set && c != ')');
        c == ',' && !in_set
    });
    let parse = |term: &str| {
        requirement(term.trim())
            .ok_or_else(|| format!("{term:?} is not like a=b, a!=b, a, !a or 'a in (b,c)'"))
    };
    terms.map(parse).collect::<Result<_, _>>().map(Selector)
}

fn requirement(term: &str) -> Option<Requirement> {
    let in_value = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    let (negated, term) = term.strip_prefix('!').map_or((false, term), |rest| (true, rest.trim()));
    let (key, rest) = term.split_at(term.find(|c| !in_value(c) && c != '/').unwrap_or(term.len()));
    let rest = rest.trim();
    let one = |sign: &str| Some(vec![rest.strip_prefix(sign)?.trim()]);
    let number = |sign| one(sign).filter(|values| values.iter().all(|v| v.parse::<i64>().is_ok()));
    let set = |word: &str| {
        let inside = rest.strip_prefix(word)?.trim().strip_prefix('(')?.strip_suffix(')')?;
        Some(inside.split(',').map(str::trim).collect())
    };
    let (operator, values) = match (negated, rest) {
        (true, "") => (Operator::DoesNotExist, Vec::new()),
        (true, _) => return None,
        (false, "") => (Operator::Exists, Vec::new()),
        (false, _) => [
            (Operator::In, one("==").or_else(|| one("=")).or_else(|| set("in"))),
            (Operator::NotIn, one("!=").or_else(|| set("notin"))),
            (Operator::Gt, number(">")),
            (Operator::Lt, number("<")),
        ]
        .into_iter()
        .find_map(|(operator, values)| Some((operator, values?)))?,
    };
    let valid = !key.is_empty() && values.iter().all(|value| value.chars().all(in_value));
    let values = values.into_iter().map(Name::from).collect();
    valid.then(|| Requirement { key: key.into(), operator, values })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn node_selectors_match_as_kubectls_do() {
        let node = [("example.com/tier", "batch"), ("gpus", "8")].into_iter().collect();
        for (text, expected) in [
            ("", true),
            ("example.com/tier=batch", true),
            (" example.com/tier == batch , gpus ", true),
            ("example.com/tier!=batch", false),
            ("example.com/tier in (web, batch),!spot", true),
            ("example.com/tier notin (web,batch)", false),
            ("spot notin (yes),gpus>4", true),
            ("gpus<4", false),
            ("!gpus", false),
            ("spot", false),
        ] {
            assert_eq!(selector(text).unwrap().matches(&node), expected, "{text}");
        }
    }

    #[test]
    fn a_malformed_node_selector_is_refused() {
        for text in ["=a", "a=b=c", "a,", "a in b", "a in (b", "!a=b", "a>b", "a b", "a: b"] {
            assert!(selector(text).is_err(), "{text}");
        }
    }

    #[test]
    fn addresses_may_leave_out_the_host() {
        assert_eq!(address(":80").unwrap().to_string(), "0.0.0.0:80");
        assert_eq!(address("localhost:80").unwrap().to_string(), "127.0.0.1:80");
        assert_eq!(address("[::1]:80").unwrap().to_string(), "[::1]:80");
        assert!(address("80").is_err());
    }
}
