//! The alert rules and the dashboard, against promtool and a real Prometheus.

use std::fs;
use std::process::Command;

use fairq_e2e::*;
use http::Method;
use regex::Regex;

use super::{alert_rules, of_kind, read, read_yaml, render};
use crate::faults::proxy::Proxy;

const RULE_TESTS: &str = "e2e/tests/alerts.yaml";

#[test]
fn the_alert_rules_pass_their_promtool_tests() {
    let mut promtool = Command::new(program("promtool").must());
    promtool.current_dir(root()).args(["test", "rules", RULE_TESTS]);
    Output::of(&mut promtool).must().success().must();
}

#[test]
fn every_alert_has_a_promtool_test_and_a_runbook_section() {
    let (tests, runbook) = (read_yaml(RULE_TESTS), read("docs/runbook.md"));
    for rule in alert_rules() {
        let name = text(&rule["alert"]);
        let cases = items(&tests["tests"]).iter().flat_map(|test| items(&test["alert_rule_test"]));
        let fires: Vec<_> = cases
            .filter(|case| case["alertname"] == name)
            .map(|case| !items(&case["exp_alerts"]).is_empty())
            .collect();
        assert!(fires.contains(&true) && fires.contains(&false), "{name} is not tested both ways");
        let link = format!("docs/runbook.md#{}", name.to_lowercase());
        assert_eq!(rule["annotations"]["runbook_url"], link);
        assert!(runbook.contains(&format!("\n## {name}\n")), "{name} is not in the runbook");
    }
}

struct Prometheus(Api);

impl Prometheus {
    fn start(c: &Cluster, fairq: &Fairq, rules: &Value) -> Self {
        let config = json!({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": ["rules.json"],
            "scrape_configs": [{"job_name": "fairq", "static_configs": [{"targets": [fairq.address()]}]}],
        });
        fs::write(c.dir().join("prometheus.yml"), config.to_string()).must();
        fs::write(c.dir().join("rules.json"), rules.to_string()).must();
        let address = format!("127.0.0.1:{}", free_port());
        let mut command = c.command("prometheus");
        command.current_dir(c.dir()).args(["--web.listen-address", &address]);
        let api = Api::plain(&format!("http://{address}"));
        c.spawn("prometheus", command).until(|| api.text("/-/ready")).must();
        Self(api)
    }

    /// The series of an instant query. One that does not parse fails the test.
    fn query(&self, expression: &str) -> Vec<Value> {
        let escaped: String = expression.bytes().map(|byte| format!("%{byte:02x}")).collect();
        let form = "application/x-www-form-urlencoded";
        let reply =
            block_on(self.0.send(Method::POST, "/api/v1/query", form, format!("query={escaped}")));
        let reply = reply.unwrap_or_else(|error| panic!("{expression}: {error:#}"));
        items(&serde_json::from_str::<Value>(&reply).must()["data"]["result"]).to_vec()
    }

    /// The firing alerts of one queue.
    fn firing(&self, queue: &str) -> Vec<String> {
        let alerts = self.query(&format!(r#"ALERTS{{alertstate="firing", queue="{queue}"}}"#));
        alerts.iter().map(|alert| text(&alert["metric"]["alertname"]).to_owned()).collect()
    }
}

/// The queries of the panels and the variables, as Grafana sends them by default.
fn dashboard_queries(dashboard: &Value) -> Vec<String> {
    let targets = items(&dashboard["panels"]).iter().flat_map(|panel| items(&panel["targets"]));
    let panels = targets.map(|target| text(&target["expr"]).to_owned());
    let variables = items(&dashboard["templating"]["list"]).iter().filter_map(|variable| {
        let arguments =
            text(&variable["query"]).strip_prefix("label_values(")?.strip_suffix(')')?;
        let (metric, label) = arguments.split_once(", ")?;
        Some(format!(r#"{metric}{{{label}!=""}}"#))
    });
    let defaults =
        [("$queue", ".*"), ("$pool", ".*"), ("$resource", "cpu"), ("$__rate_interval", "1m")];
    let fill = |query: String| {
        defaults.iter().fold(query, |query, (name, value)| query.replace(name, value))
    };
    panels.chain(variables).map(fill).collect()
}

#[test]
fn prometheus_alerts_while_a_queue_starves_and_answers_every_query() {
    let objects = render(
        "dashboard: {enabled: true}\n\
         prometheusRule: {enabled: true, alerts: {FairqQueueStarvedBelowGuarantee: {threshold: 2}}}",
    );
    let c = Cluster::new();
    c.nodes(1).cpu(4).create();
    c.preempt_after("1s");
    c.queue("a", "");
    c.queue("b", "guaranteed: {cpu: 2}");
    c.pods("a", 4).queue("a").on("n0").create();
    c.pods("b", 4).queue("b").create();
    // A bad start gives the panel of API errors something to show.
    let proxy = Proxy::start(&c);
    proxy.state().faulty = true;
    let fairq = proxy.launch(&c).args(["--preemption=dry-run"]).spawn();
    fairq.ready();
    proxy.state().faulty = false;
    let prometheus = Prometheus::start(&c, &fairq, &of_kind(&objects, "PrometheusRule")["spec"]);

    c.eventually(|| prometheus.firing("b"), ["FairqQueueStarvedBelowGuarantee"]);
    assert_eq!(prometheus.firing("a"), [""; 0]);
    c.finish("a", 2);
    c.reaches("a: 2, b: 2");
    c.eventually(|| prometheus.firing("b"), [""; 0]);

    let dashboard = text(&of_kind(&objects, "ConfigMap")["data"]["fairq.json"]);
    let mut queries = dashboard_queries(&serde_json::from_str(dashboard).must());
    assert!(queries.len() > 20, "{queries:?}");
    queries.extend(alert_rules().iter().map(|rule| text(&rule["expr"]).to_owned()));
    let selectors = Regex::new(r"fairq_\w+(\{[^}]*\})?").must();
    for query in queries {
        prometheus.query(&query);
        for selector in selectors.find_iter(&query).map(|found| found.as_str()) {
            c.until(selector, || prometheus.query(selector).pop());
        }
    }
}
