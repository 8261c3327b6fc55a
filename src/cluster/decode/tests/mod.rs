mod others;
mod pods;
mod schema;

use fairq_engine::Event;
use serde_json::Value;
use strum::IntoEnumIterator;

use super::Kind;

/// `fields` is the inside of a YAML mapping.
fn decode(kind: Kind, fields: &str) -> Event {
    let object: Value = serde_saphyr::from_str(&format!("{{{fields}}}")).unwrap();
    kind.decode(&object.to_string(), "fairq").unwrap().event
}

#[test]
fn no_odd_field_stops_any_kind() {
    let deep = format!("{}{}", "[".repeat(500), "]".repeat(500));
    for odd in ["null", "7", "\"x\"", "[1]", "{}", r#"{"taints":1,"containers":[2],"selector":3}"#]
    {
        let json = format!(
            r#"{{"metadata":{{"name":"a","uid":"u","resourceVersion":"9","managedFields":{deep},
            "creationTimestamp":"99999-01-01T00:00:00Z","labels":{odd}}},"spec":{odd},"status":{odd}}}"#
        );
        for kind in Kind::iter() {
            let decoded = kind.decode(&json, "fairq").unwrap();
            assert_eq!(
                (&*decoded.key.name, &*decoded.resource_version),
                ("a", "9"),
                "{kind} {odd}"
            );
        }
    }
    assert!(Kind::Pod.decode("{\"metadata\":", "fairq").is_err());
}
