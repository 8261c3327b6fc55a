//! What the API server checks when an object is applied, done offline from the same schema.

use std::sync::LazyLock;

use serde_json::{Map, Value, json};

use super::crd;
use super::rules::{self, Pattern, Rule};

#[derive(Debug, PartialEq, Eq)]
pub struct Invalid {
    /// Such as `spec.requests[1].name`.
    pub field: String,
    pub cause: String,
}

/// The API server knows these fields without a schema. Those left open are its own to fill in.
static METADATA: LazyLock<Value> = LazyLock::new(|| {
    let name = |most: u32| json!({"type": "string", "maxLength": most, "pattern": rules::OBJECT_NAME.regex});
    let by_key = |values: Value| json!({"type": "object", "additionalProperties": values, "x-kubernetes-validations": [rules::LABEL_KEYS]});
    json!({"type": "object", "required": ["name"], "properties": {
        "name": name(253),
        "namespace": name(63),
        "labels": by_key(json!({"type": "string", "pattern": rules::LABEL_VALUE.regex})),
        "annotations": by_key(json!({"type": "string"})),
        "creationTimestamp": {}, "deletionGracePeriodSeconds": {}, "deletionTimestamp": {},
        "finalizers": {}, "generateName": {}, "generation": {}, "managedFields": {},
        "ownerReferences": {}, "resourceVersion": {}, "selfLink": {}, "uid": {},
    }})
});

/// `object` holds no null fields. Its status is ignored, as it is by `kubectl apply`.
pub fn object(definition: &Value, object: &Value) -> Result<(), Invalid> {
    let schema = crd::schema(definition);
    check("metadata", &METADATA, object.get("metadata").unwrap_or(&json!({})))?;
    for (name, value) in object.as_object().into_iter().flatten() {
        match name.as_str() {
            "apiVersion" | "kind" | "metadata" | "status" => {}
            _ => check(name, field_schema(name, schema, name)?, value)?,
        }
    }
    check_rules("", schema, object)
}

fn check(field: &str, schema: &Value, value: &Value) -> Result<(), Invalid> {
    if let Some(cause) = wrong_type(schema, value).or_else(|| out_of_bounds(schema, value)) {
        return Err(Invalid { field: field.to_owned(), cause });
    }
    match value {
        Value::Object(fields) if schema["type"] == "object" => check_fields(field, schema, fields)?,
        Value::Array(items) => {
            for (at, item) in items.iter().enumerate() {
                check(&format!("{field}[{at}]"), &schema["items"], item)?;
            }
        }
        _ => {}
    }
    check_rules(field, schema, value)
}

fn check_fields(field: &str, schema: &Value, fields: &Map<String, Value>) -> Result<(), Invalid> {
    for (name, value) in fields {
        let field = format!("{field}.{name}");
        check(&field, field_schema(&field, schema, name)?, value)?;
    }
    match texts(&schema["required"]).find(|&name| !fields.contains_key(name)) {
        Some(name) => {
            Err(Invalid { field: format!("{field}.{name}"), cause: "is required".into() })
        }
        None => Ok(()),
    }
}

fn field_schema<'a>(field: &str, parent: &'a Value, name: &str) -> Result<&'a Value, Invalid> {
    parent["properties"].get(name).or(parent.get("additionalProperties")).ok_or_else(|| {
        let known = parent["properties"].as_object().into_iter().flat_map(Map::keys);
        let known: Vec<&str> = known.map(String::as_str).collect();
        let cause = format!("unknown field; those here are {}", known.join(", "));
        Invalid { field: field.to_owned(), cause }
    })
}

fn check_rules(field: &str, schema: &Value, value: &Value) -> Result<(), Invalid> {
    let rules = schema["x-kubernetes-validations"].as_array().into_iter().flatten();
    let mut rules = rules.filter_map(|rule| Rule::find(rule["rule"].as_str()?));
    rules.find(|rule| !(rule.holds)(value)).map_or(Ok(()), |rule| {
        let field = format!("{field}{}", rule.field_path).trim_start_matches('.').to_owned();
        Err(Invalid { field, cause: rule.message.to_owned() })
    })
}

fn wrong_type(schema: &Value, value: &Value) -> Option<String> {
    let (fits, wanted) = match schema["type"].as_str() {
        Some("object") => (value.is_object(), "a mapping"),
        Some("array") => (value.is_array(), "a list"),
        Some("string") if value.is_boolean() || value.is_number() => {
            return Some(format!("must be text, but YAML reads this as {value}; put it in quotes"));
        }
        Some("string") => (value.is_string(), "text"),
        Some("integer") => (value.is_i64(), "a whole number"),
        Some("number") => (value.is_number(), "a number"),
        Some("boolean") => (value.is_boolean(), "true or false"),
        _ if schema["pattern"].is_string() => {
            (value.is_string() || value.is_number(), "a quantity")
        }
        _ => (true, ""),
    };
    (!fits).then(|| format!("must be {wanted}"))
}

fn out_of_bounds(schema: &Value, value: &Value) -> Option<String> {
    let (size, least, most, unit) = match value {
        Value::Number(number) => (number.as_f64()?, "minimum", "maximum", ""),
        Value::String(text) => {
            (text.chars().count() as f64, "minLength", "maxLength", " characters")
        }
        Value::Array(items) => (items.len() as f64, "minItems", "maxItems", " entries"),
        Value::Object(map) => (map.len() as f64, "minProperties", "maxProperties", " entries"),
        Value::Bool(_) | Value::Null => return None,
    };
    match (schema[least].as_f64(), schema[most].as_f64()) {
        (Some(least), _) if size <= least && schema["exclusiveMinimum"] == true => {
            Some(format!("must be above {least}"))
        }
        (Some(_), _) if value == "" => Some("must not be empty".to_owned()),
        (Some(least), _) if size < least => Some(format!("must be at least {least}{unit}")),
        (_, Some(most)) if size > most => Some(format!("must be at most {most}{unit}")),
        _ => wrong_text(schema, value.as_str()?),
    }
}

fn wrong_text(schema: &Value, text: &str) -> Option<String> {
    let choices: Vec<&str> = texts(&schema["enum"]).collect();
    if !choices.is_empty() && !choices.contains(&text) {
        return Some(format!("must be one of {}", choices.join(", ")));
    }
    let pattern = Pattern::find(schema["pattern"].as_str()?)?;
    (!pattern.matches(text)).then(|| format!("{text:?} {}", pattern.message))
}

fn texts(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_in_the_schemas_goes_unchecked() {
        fn visit(schema: &Value) {
            for (keyword, value) in schema.as_object().into_iter().flatten() {
                match keyword.as_str() {
                    "properties" => value.as_object().unwrap().values().for_each(visit),
                    "items" | "additionalProperties" => visit(value),
                    "pattern" => {
                        assert!(Pattern::find(value.as_str().unwrap()).is_some(), "{value}")
                    }
                    "x-kubernetes-validations" => {
                        for rule in value.as_array().unwrap() {
                            assert!(Rule::find(rule["rule"].as_str().unwrap()).is_some(), "{rule}");
                        }
                    }
                    "oneOf" | "anyOf" | "allOf" | "multipleOf" | "exclusiveMaximum" => {
                        panic!("{keyword}")
                    }
                    _ => {}
                }
            }
        }
        visit(crd::schema(&crd::QUEUE));
        visit(crd::schema(&crd::APPLICATION));
    }
}
