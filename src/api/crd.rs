//! The CustomResourceDefinitions, of which crds/ holds copies.

use std::sync::LazyLock;

use kube::CustomResourceExt;
use serde_json::{Value, json};

use super::{Application, Queue, rules};

pub static QUEUE: LazyLock<Value> = LazyLock::new(|| {
    let mut definition = define::<Queue>(&[
        ("Parent", "string", ".status.parent", Shown::Always),
        ("Activity", "string", ".status.activity", Shown::Always),
        ("CPU", "string", ".status.allocated.cpu", Shown::Always),
        ("CPU-Share", "string", ".status.fairShare.cpu", Shown::Always),
        ("Memory", "string", ".status.allocated.memory", Shown::Always),
        ("Memory-Share", "string", ".status.fairShare.memory", Shown::Wide),
        ("Weight", "number", ".spec.weight", Shown::Wide),
        ("Capacity%", "number", ".status.capacityPercent", Shown::Wide),
        ("Apps", "integer", ".status.admittedApplications", Shown::Wide),
        ("Users", "integer", ".status.activeUsers", Shown::Wide),
        ("State", "string", ".spec.state", Shown::Wide),
        ("Pending", "integer", ".status.pendingPods", Shown::Always),
        ("Starved", "string", r#".status.conditions[?(@.type=="Starved")].status"#, Shown::Always),
        ("Ready", "string", r#".status.conditions[?(@.type=="Ready")].status"#, Shown::Always),
    ]);
    definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["x-kubernetes-validations"] =
        json!([rules::SHORT_NAME, rules::ROOT_HAS_NO_PARENT, rules::NOT_OWN_PARENT]);
    definition
});

pub static APPLICATION: LazyLock<Value> = LazyLock::new(|| {
    define::<Application>(&[
        ("Queue", "string", ".status.queue", Shown::Always),
        ("User", "string", ".status.user", Shown::Always),
        ("Phase", "string", ".status.phase", Shown::Always),
        ("Priority", "integer", ".status.priority", Shown::Wide),
        ("CPU", "string", ".status.allocated.cpu", Shown::Wide),
        ("Memory", "string", ".status.allocated.memory", Shown::Wide),
        ("Running", "integer", ".status.running", Shown::Always),
        ("Waiting", "integer", ".status.waiting", Shown::Always),
        ("Held", "integer", ".status.held", Shown::Wide),
        ("Reason", "string", r#".status.conditions[?(@.type=="Waiting")].reason"#, Shown::Always),
    ])
});

pub(super) fn schema(definition: &Value) -> &Value {
    &definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
}

/// A printer column's `priority`.
#[derive(Clone, Copy)]
enum Shown {
    Always = 0,
    Wide = 1,
}

fn define<T: CustomResourceExt>(columns: &[(&str, &str, &str, Shown)]) -> Value {
    let age = ("Age", "date", ".metadata.creationTimestamp", Shown::Always);
    let column = |&(name, kind, path, shown): &(&str, &str, &str, Shown)| json!({"name": name, "type": kind, "jsonPath": path, "priority": shown as u8});
    let mut definition = json!(T::crd());
    let version = &mut definition["spec"]["versions"][0];
    version["additionalPrinterColumns"] = columns.iter().chain([&age]).map(column).collect();
    let schema = &mut version["schema"]["openAPIV3Schema"];
    tidy(schema);
    // An object may leave its spec out, and is read back with an empty one.
    if let Some(schema) = schema.as_object_mut() {
        schema.remove("required");
        schema.remove("title");
    }
    schema["properties"]["spec"]["default"] = json!({});
    schema["properties"]["metadata"] = json!({"type": "object"});
    definition
}

/// Turns what the Rust types say into what the API server should enforce.
fn tidy(schema: &mut Value) {
    let Some(schema) = schema.as_object_mut() else { return };
    // Without these the API server drops a null, and stores only what the user wrote.
    schema.remove("nullable");
    schema.remove("default");
    if let Some(Value::Array(choices)) = schema.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
    if let Some(format @ ("int32" | "uint32")) = schema.get("format").and_then(Value::as_str) {
        let least = if format == "int32" { i32::MIN } else { 0 };
        schema.insert("format".to_owned(), json!("int32"));
        schema.entry("minimum").or_insert(json!(least));
        schema.entry("maximum").or_insert(json!(i32::MAX));
    }
    for (keyword, value) in schema {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(properties)) => properties.values_mut().for_each(tidy),
            ("items" | "additionalProperties", inner) => tidy(inner),
            ("minimum" | "maximum", bound) => {
                *bound = json!(bound.as_f64().map(|bound| bound as i64))
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_files_in_crds_are_current() {
        for (file, definition) in [("queues", &*QUEUE), ("applications", &*APPLICATION)] {
            let path = format!("{}/crds/{file}.yaml", env!("CARGO_MANIFEST_DIR"));
            let yaml = crate::api::manifest::to_yaml(definition).unwrap();
            let wanted = format!("# Generated from src/api by `make crds`. Do not edit.\n{yaml}");
            if std::env::var_os("UPDATE_CRDS").is_some() {
                std::fs::write(&path, &wanted).unwrap();
            }
            assert!(
                std::fs::read_to_string(&path).unwrap() == wanted,
                "{path} is stale: run `make crds`"
            );
        }
    }

    #[test]
    fn every_field_is_explained() {
        fn check(path: &str, schema: &Value) {
            for (name, field) in schema["properties"].as_object().into_iter().flatten() {
                assert!(name == "metadata" || field["description"].is_string(), "{path}.{name}");
                for inner in [field, &field["items"], &field["additionalProperties"]] {
                    check(&format!("{path}.{name}"), inner);
                }
            }
        }
        check("queue", schema(&QUEUE));
        check("application", schema(&APPLICATION));
    }
}
