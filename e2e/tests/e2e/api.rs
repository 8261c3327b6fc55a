//! What the API server takes and refuses, and that the reader of manifests agrees with it.

use fairq::api::manifest;
use fairq_e2e::*;

/// A kind, a spec, and a word of the refusal, or nothing if the object is right.
const CASES: &[(&str, &str, &str)] = &[
    ("Queue", "", ""),
    ("Queue", "max: {cpu: 0.5, memory: 1.5Gi, a: 100%, b: null}, weight: 0.25", ""),
    ("Queue", "preemption: {minRuntime: 0, fairShareAfter: 1h30m}", ""),
    ("Queue", "weight: -1", "spec.weight"),
    ("Queue", "wieght: 1", "spec.wieght"),
    ("Queue", "max: {cpu: lots}", "spec.max.cpu"),
    ("Queue", "max: {cpu: 150%}", "spec.max.cpu"),
    ("Queue", "max: {cpu: true}", "spec.max.cpu"),
    ("Queue", "max: {cpu: [1]}", "spec.max.cpu"),
    ("Queue", "guaranteed: {cpu: -0.5}", "spec.guaranteed.cpu"),
    ("Queue", "parent: x", "its own parent"),
    ("Queue", "parent: Big", "spec.parent"),
    ("Queue", "ordering: fifo", "spec.ordering"),
    ("Queue", "maxApplications: 1.5", "spec.maxApplications"),
    ("Queue", "users: {minPercent: 0}", "spec.users.minPercent"),
    ("Queue", "preemption: {minRuntime: 30}", "a duration such as"),
    ("Queue", "namespaceSelector: {matchLabels: {a b: c}}", "a label key"),
    ("Queue", "namespaceSelector: {matchLabels: {a: yes}}", "matchLabels.a"),
    ("Queue", "namespaceSelector: {matchExpressions: [{key: a, operator: In}]}", "need values"),
    ("Application", "gangTimeout: 60m, requests: [{name: a}, {name: b}]", ""),
    ("Application", "gangTimeout: 61m", "at most 1h"),
    ("Application", "requests: [{name: a}, {name: a}]", "InvalidRequest"),
    ("Application", "requests: [{minCount: 1}]", "requests[0].name"),
    ("Application", "requests: [{name: a, resources: {cpu: 5%}}]", "resources.cpu"),
];

#[test]
fn the_server_and_the_reader_refuse_the_same_objects_and_say_why() {
    let c = Cluster::new();
    let file = c.dir().join("case.yaml");
    for (kind, spec, word) in CASES {
        let text = format!(
            "apiVersion: fairq.dev/v1alpha1\nkind: {kind}\nmetadata: {{name: x}}\nspec: {{{spec}}}"
        );
        std::fs::write(&file, &text).unwrap();
        let server = c.kubectl(&["create", "--dry-run=server", "-f", file.to_str().unwrap()]);
        let document = &manifest::parse("case", &text).unwrap()[0];
        let reader =
            if *kind == "Queue" { document.queue().err() } else { document.application().err() };
        let reader = reader.map_or_default(|error| error.to_string());
        for said in [server.stderr, reader] {
            assert!(said.contains(word) && said.is_empty() == word.is_empty(), "{spec}: {said}");
        }
    }
}

#[test]
fn the_examples_apply() {
    let c = Cluster::new();
    c.kubectl(&["apply", "-f", root().join("examples").to_str().unwrap()]).success().must();
    let application = c.get("/apis/fairq.dev/v1alpha1/namespaces/default/applications/nightly");
    assert_eq!(application["spec"]["requests"][0]["resources"]["cpu"], 0.5);
}

#[test]
fn imported_queues_apply_with_their_names_as_text() {
    let c = Cluster::new();
    let (xml, yaml) = (c.dir().join("fair.xml"), c.dir().join("imported.yaml"));
    let names = ["y", "010", "1e3", "0x1f", "null", "2024-01-01"];
    let queues = names.map(|name| format!("<queue name='{name}'><queue name='Sub_1'/></queue>"));
    std::fs::write(&xml, format!("<allocations>{}</allocations>", queues.concat())).unwrap();
    std::fs::write(&yaml, c.cli(&["import", xml.to_str().unwrap()]).success().must()).unwrap();
    c.kubectl(&["apply", "-f", yaml.to_str().unwrap()]).success().must();
    for name in names {
        let child = c.get(&format!("/apis/fairq.dev/v1alpha1/queues/{name}.sub-1"));
        assert_eq!(child["spec"]["parent"], name);
    }
}
