//! The Helm chart: what it renders, and what that does on a real API server.

mod access;
mod monitoring;
mod policies;
mod release;
mod values;

use std::process::Command;

use fairq_e2e::*;

/// Runs `helm template` with this values file. It needs no cluster.
fn template(values: &str) -> Output {
    let file = tempfile::NamedTempFile::new().must();
    std::fs::write(&file, values).must();
    let mut helm = Command::new(program("helm").must());
    helm.current_dir(root()).env("KUBECONFIG", "/dev/null");
    helm.args(["template", "fairq", "charts/fairq", "--namespace", CHART_NAMESPACE, "--values"]);
    Output::of(helm.arg(file.path())).must()
}

/// The chart's objects, with an image and these further values.
fn render(values: &str) -> Vec<Value> {
    let rendered = template(&format!("image: {{repository: fairq}}\n{values}"));
    serde_saphyr::from_multiple(&rendered.success().must()).must()
}

fn of_kind<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    let found = objects.iter().find(|object| object["kind"] == kind);
    found.unwrap_or_else(|| panic!("the chart has no {kind}"))
}

/// A file of the repository.
fn read(path: &str) -> String {
    std::fs::read_to_string(root().join(path)).must()
}

fn read_yaml(path: &str) -> Value {
    serde_saphyr::from_str(&read(path)).must()
}

/// The rules of the plain rules file.
fn alert_rules() -> Vec<Value> {
    items(&read_yaml("charts/fairq/files/alerts.yaml")["groups"][0]["rules"]).to_vec()
}
