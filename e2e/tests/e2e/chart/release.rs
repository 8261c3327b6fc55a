//! Real Helm installs, upgrades and uninstalls the chart.

use std::fs;
use std::process::Command;

use fairq_e2e::*;

use super::read_yaml;

const DEPLOYMENT: &str = "/apis/apps/v1/namespaces/fairq-system/deployments/fairq";

fn helm_install(c: &Cluster, chart: &str, namespace: &str) -> Output {
    let install = ["upgrade", "--install", "fairq", chart, "--create-namespace"];
    c.helm(&[&install[..], &["--namespace", namespace, "--set=image.repository=fairq"]].concat())
}

/// A copy of the chart from before queues had `spec.ordering`.
fn older_chart(c: &Cluster) -> String {
    let copy = c.dir().join("older");
    let mut cp = Command::new("cp");
    Output::of(cp.arg("-RL").arg(root().join("charts/fairq")).arg(&copy)).must().success().must();
    let mut crd = read_yaml("crds/queues.yaml");
    let fields = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties";
    crd.pointer_mut(fields).unwrap().as_object_mut().unwrap().remove("ordering").unwrap();
    fs::write(copy.join("files/crds/queues.yaml"), crd.to_string()).must();
    copy.to_string_lossy().into_owned()
}

#[test]
fn an_upgrade_updates_the_crds_and_an_uninstall_keeps_them_and_their_objects() {
    let c = Cluster::bare();
    helm_install(&c, &older_chart(&c), CHART_NAMESPACE).success().must();
    retry(|| c.api().get(QUEUES).and(c.api().get("/apis/fairq.dev/v1alpha1/applications"))).must();
    c.queue("etl", "weight: 2");
    c.application("nightly", "queue: etl");
    let use_new_field = || c.api().patch(&format!("{QUEUES}/etl"), "spec: {ordering: FIFO}");
    assert!(use_new_field().is_err());

    helm_install(&c, "charts/fairq", CHART_NAMESPACE).success().must();
    retry(use_new_field).must();
    let second = helm_install(&c, "charts/fairq", "elsewhere");
    assert!(second.stderr.contains("invalid ownership"), "a cluster has one fairq: {second:?}");

    c.helm(&["uninstall", "fairq", "--namespace", CHART_NAMESPACE]).success().must();
    let kinds = "deployments,clusterroles,clusterrolebindings,flowschemas,priorityclasses,\
                 validatingadmissionpolicies,validatingadmissionpolicybindings";
    let left = c.kubectl(&["get", kinds, "-A", "-l", "app.kubernetes.io/name=fairq", "-o", "name"]);
    assert_eq!(left.success().must(), "");
    let crds = c.list(CRDS);
    assert_eq!(crds.len(), 2);
    for crd in &crds {
        assert!(!is_deleting(crd));
        let for_argo = &crd["metadata"]["annotations"]["argocd.argoproj.io/sync-options"];
        assert_eq!(for_argo, "Prune=false,Delete=false");
    }

    helm_install(&c, "charts/fairq", CHART_NAMESPACE).success().must();
    assert_eq!(c.get(&format!("{QUEUES}/etl"))["spec"]["ordering"], "FIFO");
    assert_eq!(c.get(&application_path("nightly"))["spec"]["queue"], "etl");
}

#[test]
fn the_scheduler_s_own_pod_is_admitted_in_a_restricted_and_enforced_namespace() {
    let c = Cluster::new();
    c.namespace(
        CHART_NAMESPACE,
        "pod-security.kubernetes.io/enforce: restricted, fairq.dev/enforce: 'true'",
    );
    let try_pod = |mut pod: Value| {
        pod["metadata"]["name"] = json!("trial");
        c.api().create(&format!("{}?dryRun=All", pods_in(CHART_NAMESPACE)), pod)
    };
    let own = c.get(DEPLOYMENT)["spec"]["template"].take();
    let mut other_account = own.clone();
    other_account["spec"]["serviceAccountName"] = json!("other");
    c.eventually(|| try_pod(other_account.clone()).is_err(), true);
    c.eventually(|| try_pod(c.pods("unrestricted", 1).template()).is_err(), true);
    assert_eq!(try_pod(own).must()["spec"]["priority"], 1_000_000_000);
}

#[test]
fn fairq_does_its_jobs_with_the_chart_s_arguments_and_token() {
    let c = Cluster::new();
    let port = free_port();
    let values = format!(
        "--set=image.repository=fairq,listen.host=127.0.0.1,listen.port={port},\
         scheduler.nodeSelector=use=batch"
    );
    c.helm(&["upgrade", "fairq", "charts/fairq", "--namespace", CHART_NAMESPACE, &values])
        .success()
        .must();
    let container = c.get(DEPLOYMENT)["spec"]["template"]["spec"]["containers"][0].take();
    let mut command = c.plane().command(fairq_binary().must());
    command.args(items(&container["args"]).iter().map(text));
    command.env("KUBECONFIG", c.plane().scheduler_kubeconfig().must());
    let (fairq, http) =
        (c.spawn("fairq", command), Api::plain(&format!("http://127.0.0.1:{port}")));
    for probe in ["livenessProbe", "readinessProbe"] {
        fairq.until(|| http.text(text(&container[probe]["httpGet"]["path"]))).must();
    }

    c.nodes(1).cpu(2).label("use", "batch").create();
    c.nodes(1).cpu(100).create();
    c.preempt_after("1s");
    c.queue("a", "");
    c.queue("b", "guaranteed: {cpu: 1}");
    c.pods("a", 2).queue("a").create();
    c.reaches("a: 2");
    c.application("b", "queue: b");
    c.acknowledges(&application_path("b"));
    c.pods("b", 1).create();
    c.settles_evicting("a: 1, b: 1", "a: 1");

    assert_eq!([c.placed("a"), c.placed("b")], [["n0"], ["n0"]]);
    c.eventually(|| c.amount("root", "capacity", "cpu"), 2.0);
    c.waits("a", "Unschedulable: 1");
    c.eventually(|| c.get(&application_path("b"))["status"]["phase"].take(), "Running");
    for reason in ["Scheduled", "FailedScheduling", "Preempted"] {
        c.eventually(|| c.events(reason).is_empty(), false);
    }
    assert!(!http.text("/metrics").must().contains("code=\"403\""));
    let own_lane =
        r#"dispatched_requests_total{flow_schema="fairq",priority_level="leader-election"}"#;
    c.eventually(|| c.api().text("/metrics").must().contains(own_lane), true);
}
