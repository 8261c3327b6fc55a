//! Objects are plain JSON, so that tests see them as users do and can write broken ones.

use anyhow::Context;
use serde_json::Value;

use crate::Must;

/// An object or part of one, as JSON or YAML. YAML of one line, or whose first line ends with a
/// comma, needs no outer braces: `"a: 1, b: {c: 2}"`.
pub trait Fields {
    #[track_caller]
    fn into_json(self) -> Value;
}

impl Fields for Value {
    fn into_json(self) -> Value {
        self
    }
}

impl Fields for &Value {
    fn into_json(self) -> Value {
        self.clone()
    }
}

impl Fields for &str {
    fn into_json(self) -> Value {
        let first = self.trim().lines().next().unwrap_or_default();
        let lacks_braces =
            !first.starts_with('{') && (first == self.trim() || first.ends_with(','));
        let yaml =
            if lacks_braces { format!("{{{}}}", self.replace('\n', " ")) } else { self.to_owned() };
        serde_saphyr::from_str(&yaml).with_context(|| format!("reading {self:?} as YAML")).must()
    }
}

impl Fields for String {
    fn into_json(self) -> Value {
        self.as_str().into_json()
    }
}

/// A string's content, or nothing.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// An array's elements, or none.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Overlays `patch` on `target`, object by object.
pub(crate) fn merge(target: &mut Value, patch: Value) {
    match (target, patch) {
        (Value::Object(target), Value::Object(patch)) => {
            for (key, value) in patch {
                merge(target.entry(key).or_insert(Value::Null), value);
            }
        }
        (target, patch) => *target = patch,
    }
}
