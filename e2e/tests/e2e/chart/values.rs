//! Values as people write them, and values that are wrong.

use fairq_e2e::*;

use super::{alert_rules, of_kind, read_yaml, render, template};

fn pod_template(values: &str) -> Value {
    of_kind(&render(values), "Deployment")["spec"]["template"].clone()
}

#[test]
fn the_chart_has_the_version_of_the_binary() {
    assert_eq!(read_yaml("charts/fairq/Chart.yaml")["appVersion"], env!("CARGO_PKG_VERSION"));
}

#[test]
fn a_wrong_value_is_refused_by_name() {
    for (values, named) in [
        ("", "image.repository is required"),
        ("image: {repository: 'example.com/fairq:1.0'}", "/image/repository"),
        ("image: {tag: 1.10}", "/image/tag"),
        ("replicaCount: 3", "replicaCount"),
        ("scheduler: {preemption: never}", "/scheduler/preemption"),
        ("scheduler: {name: default-scheduler}", "/scheduler/name"),
        ("scheduler: {nodeSelector: {pool: batch}}", "/scheduler/nodeSelector"),
        ("admissionPolicies: {enabled: 'false'}", "/admissionPolicies/enabled"),
        ("prometheusRule: {alerts: {FairqNoLeeder: {enabled: false}}}", "FairqNoLeeder"),
        ("prometheusRule: {alerts: {FairqNoLeader: {threshold: 1}}}", "threshold"),
    ] {
        let output = template(values);
        assert!(output.code != 0 && output.stderr.contains(named), "{values}: {output:?}");
    }
}

#[test]
fn values_that_yaml_reads_as_other_types_keep_their_meaning() {
    let pod = pod_template(
        "scheduler: {preemption: off, nodeSelector: 'pool in (a, b), !spot'}\n\
         listen: {host: '::'}\n\
         nodeSelector: {system: true}\n\
         podLabels: {cost-centre: 20270103, app.kubernetes.io/name: other}\n\
         podAnnotations: {prometheus.io/port: 8080}",
    );
    let args = items(&pod["spec"]["containers"][0]["args"]);
    for arg in ["--preemption=off", "--node-selector=pool in (a, b), !spot", "--listen=[::]:8080"] {
        assert!(args.contains(&json!(arg)), "{arg} is not in {args:?}");
    }
    assert_eq!(pod["spec"]["nodeSelector"]["system"], "true");
    assert_eq!(pod["metadata"]["labels"]["cost-centre"], "20270103");
    assert_eq!(pod["metadata"]["labels"]["app.kubernetes.io/name"], "fairq");
    assert_eq!(pod["metadata"]["annotations"]["prometheus.io/port"], "8080");
}

#[test]
fn the_prometheus_rule_is_the_plain_rules_file() {
    let objects = render("prometheusRule: {enabled: true}");
    let rules = &of_kind(&objects, "PrometheusRule")["spec"]["groups"][0]["rules"];
    assert_eq!(items(rules), alert_rules());
}

#[test]
fn alerts_can_be_tuned_one_by_one() {
    let objects = render(
        "prometheusRule:
          enabled: true
          runbookURL: https://example.com/runbook
          alerts:
            FairqPodsWaitingTooLong: {threshold: 2000000, for: 5m, labels: {team: batch}}
            FairqNoLeader: {enabled: false}",
    );
    let rules = items(&of_kind(&objects, "PrometheusRule")["spec"]["groups"][0]["rules"]);
    let rule = |name: &str| rules.iter().find(|rule| rule["alert"] == name);
    assert_eq!(rule("FairqNoLeader"), None);
    let tuned = rule("FairqPodsWaitingTooLong").unwrap();
    assert_eq!(text(&tuned["expr"]).matches("> 2000000").count(), 2);
    assert_eq!(tuned["for"], "5m");
    assert_eq!(tuned["labels"], json!({"severity": "warning", "team": "batch"}));
    assert_eq!(
        tuned["annotations"]["runbook_url"],
        "https://example.com/runbook#fairqpodswaitingtoolong"
    );
}

#[test]
fn the_service_monitor_leads_to_the_port_of_the_pods() {
    let objects = render("serviceMonitor: {enabled: true}");
    let [monitor, service, deployment] =
        ["ServiceMonitor", "Service", "Deployment"].map(|kind| of_kind(&objects, kind));
    let pod = &deployment["spec"]["template"];
    for (selector, object) in [
        (&monitor["spec"]["selector"]["matchLabels"], service),
        (&service["spec"]["selector"], pod),
    ] {
        for (key, value) in selector.as_object().unwrap() {
            assert_eq!(&object["metadata"]["labels"][key], value);
        }
    }
    let port = &service["spec"]["ports"][0];
    assert_eq!(monitor["spec"]["endpoints"][0]["port"], port["name"]);
    assert_eq!(port["targetPort"], pod["spec"]["containers"][0]["ports"][0]["name"]);
}
