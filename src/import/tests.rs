use serde_json::{Value, json};

use super::*;

/// The specs by name, and the notes.
fn imported(text: &str) -> Result<(Value, String), String> {
    let source = Source { name: "f".to_owned(), text: text.to_owned() };
    let Imported { yaml, notes } = import(&source).map_err(|error| error.to_string())?;
    let documents = manifest::parse("out", &yaml).unwrap();
    let specs = documents.iter().map(|queue| (queue.name(), queue.value["spec"].clone()));
    Ok((specs.collect(), notes.lines().join("\n")))
}

fn fair(inside: &str) -> String {
    format!("<allocations>\n{inside}</allocations>")
}

fn capacity(settings: &str) -> String {
    let property = |setting: &str| {
        let (name, value) = setting.split_once('=').unwrap();
        format!(
            "<property><name> yarn.scheduler.capacity.{name}</name><value>{value}</value></property>\n"
        )
    };
    format!(
        "<configuration>\n{}</configuration>",
        settings.split_whitespace().map(property).collect::<String>()
    )
}

#[test]
fn every_spelling_of_resources_is_read() {
    for (text, max) in [
        ("1024 mb, 2 vcores", json!({"cpu": 2, "memory": "1Gi"})),
        ("2.9VCORES,1024.5MB", json!({"cpu": 2, "memory": "1Gi"})),
        ("50%", json!({"cpu": "50%", "memory": "50%"})),
        ("40% memory, 60% cpu", json!({"cpu": "60%", "memory": "40%"})),
        ("memory-mb=512, yarn.io/gpu=1", json!({"memory": "512Mi", "nvidia.com/gpu": 1})),
        ("memory-mb=40%, vcores=60.5%", json!({"cpu": "60.5%", "memory": "40%"})),
    ] {
        let file = fair(&format!("<pool name='a'><maxResources>{text}</maxResources></pool>"));
        assert_eq!(imported(&file).unwrap().0["a"]["max"], max, "{text}");
    }
}

#[test]
fn capacities_multiply_along_the_path() {
    for (settings, guaranteed) in [
        (
            "root.a.capacity=25 root.b.capacity=75 root.b.c.capacity=25 root.b.d.capacity=75",
            json!({"cpu": "18.75%", "memory": "18.75%"}),
        ),
        (
            "root.a.capacity=1w root.b.capacity=3w root.b.c.capacity=1w root.b.d.capacity=1w",
            json!({"cpu": "37.5%", "memory": "37.5%"}),
        ),
        (
            "root.b.capacity=[memory=8Gi,vcores=8] root.b.c.capacity=[memory=3072,vcores=6]",
            json!({"cpu": 6, "memory": "3Gi"}),
        ),
        (
            "legacy-queue-mode.enabled=false root.b.capacity=[memory=10Gi,vcores=10] root.b.c.capacity=[memory=50%,vcores=2w] root.b.d.capacity=[memory=2Gi,vcores=4]",
            json!({"cpu": 6, "memory": "4Gi"}),
        ),
    ] {
        let file = capacity(&format!("root.queues=a,b root.b.queues=c,d {settings}"));
        assert_eq!(imported(&file).unwrap().0["b.c"]["guaranteed"], guaranteed, "{settings}");
    }
}

#[test]
fn node_labels_become_pools() {
    let (queues, notes) = imported(&capacity(
        "root.queues=a,b root.a.capacity=40 root.b.capacity=60 root.b.accessible-node-labels=ssd
         root.a.accessible-node-labels.gpu.capacity=100",
    ))
    .unwrap();
    assert_eq!(queues["a"]["pools"]["default"]["guaranteed"]["cpu"], "40%");
    assert_eq!(queues["a"]["pools"]["gpu"]["guaranteed"]["cpu"], "100%");
    assert_eq!(queues["b"]["pools"]["gpu"]["max"]["cpu"], 0);
    assert!(notes.contains("fairq.dev/pool=gpu"));
}

#[test]
fn a_restricted_queue_comes_out_restricted_with_the_step_that_opens_it() {
    let (queues, notes) = imported(&fair(
        "<queue name='root'><aclSubmitApps> </aclSubmitApps>
         <queue name='open'><aclSubmitApps>* </aclSubmitApps><queue name='below'/></queue>
         <queue name='shut'><aclSubmitApps> ops</aclSubmitApps></queue></queue>",
    ))
    .unwrap();
    for (name, is_restricted) in
        [("root", false), ("open.below", false), ("shut", true), ("default", true)]
    {
        assert_eq!(queues[name]["namespaceSelector"].is_object(), is_restricted, "{name}");
    }
    assert!(notes.contains("access.fairq.dev/shut=true  # group ops"), "{notes}");
}

#[test]
fn names_are_valid_unique_and_stay_text() {
    let long = "x".repeat(70);
    let names = ["A_b", "a-b", "_tmp", "no", "010", "1e3", "é", &long]
        .map(|name| format!("<queue name='{name}'/>"));
    let (queues, notes) = imported(&fair(&names.concat())).unwrap();
    for name in ["a-b", "a-b-2", "tmp", "no", "010", "1e3", "queue", &long[..63]] {
        assert!(queues[name].is_object(), "{name}");
    }
    assert!(notes.contains("root.A_b is a-b-2"));
}

#[test]
fn no_setting_is_dropped_silently() {
    let file =
        fair("<queue name='a'><weight>2</weight><weight>3</weight><wieght>4</wieght></queue>");
    let (queues, notes) = imported(&file).unwrap();
    assert_eq!(queues["a"]["weight"], 3);
    assert!(notes.contains("line 2: root.a.weight = 2") && notes.contains("root.a.wieght = 4"));
}

#[test]
fn a_queue_preempts_only_for_what_it_had_a_timeout_for() {
    let file =
        fair("<queue name='a'><minSharePreemptionTimeout>90</minSharePreemptionTimeout></queue>");
    let (queues, _) = imported(&file).unwrap();
    assert_eq!(queues["root"]["preemption"], json!({"enabled": false}));
    assert_eq!(
        queues["a"]["preemption"],
        json!({"enabled": true, "guaranteeAfter": "1m30s", "thresholdPercent": 0})
    );
}

#[test]
fn a_wrong_file_is_refused_with_its_place_and_cause() {
    for (text, start) in [
        (
            fair("<queue name='a'><maxResources>1024 mb</maxResources></queue>"),
            "f:2: root.a.maxResources = 1024 mb: must",
        ),
        (fair("<queue name='a.b'/>"), "f:2: the queue name"),
        (
            fair(&format!("{}{}", "<queue name='a'>".repeat(16), "</queue>".repeat(16))),
            "f:2: root.a.a",
        ),
        (capacity("root.queues=a root.a.capacity=50%"), "f:3: root.a.capacity = 50%: must"),
        (
            capacity("root.queues=a root.a.capacity=90"),
            "f:2: the queues under root have capacities that add up to 90",
        ),
        (
            "<!DOCTYPE a [<!ENTITY b 'c'>]><allocations/>".to_owned(),
            "f:1: entities are not expanded",
        ),
        ("<html/>".to_owned(), "f:1: <html> starts neither"),
    ] {
        let error = imported(&text).unwrap_err();
        assert!(error.starts_with(start), "{error}");
    }
}
