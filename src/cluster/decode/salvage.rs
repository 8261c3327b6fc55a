//! Reads what can be read of an object, by cutting out each field that cannot.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_path_to_error::Segment;

/// Each cut reads the object again. After this many, whole fields go at once, which bounds the work.
const FINE_CUTS: usize = 32;

/// For each field that was cut out, its path and why.
#[derive(Debug, Default)]
pub struct Damage(Vec<String>);

impl Damage {
    pub fn first(&self) -> Option<&str> {
        self.0.first().map(String::as_str)
    }

    pub fn outside_status(&self) -> Option<&str> {
        self.0.iter().map(String::as_str).find(|fault| !fault.starts_with("status"))
    }
}

/// Every field of `T` must have a default.
pub fn read<T: DeserializeOwned>(json: &str) -> Result<(T, Damage), serde_json::Error> {
    // Tracking the path costs time, so it waits for a failure.
    if let Ok(object) = serde_json::from_str(json) {
        return Ok((object, Damage::default()));
    }
    let (mut json, mut damage) = (RawValue::from_string(json.to_owned())?, Damage::default());
    let mut cuts = 0;
    loop {
        let error = match serde_path_to_error::deserialize(&*json) {
            Ok(object) => return Ok((object, damage)),
            Err(error) => error,
        };
        let depth = if cuts < FINE_CUTS { usize::MAX } else { 2 };
        let path: Vec<&Segment> = error.path().iter().take(depth).collect();
        let Some((rest, was_null)) = cut(&json, &path) else { return Err(error.into_inner()) };
        // Go writes an empty list as null, which loses nothing.
        if !was_null {
            damage.0.push(describe(&error));
        }
        (json, cuts) = (rest, cuts + 1);
    }
}

/// The path and the cause, without a place in text that no user sees.
pub fn describe(error: &serde_path_to_error::Error<serde_json::Error>) -> String {
    let cause = error.inner().to_string();
    let cause = cause.rsplit_once(" at line ").map_or(&*cause, |(cause, _)| cause);
    format!("{}: {cause:.200}", error.path())
}

/// `json` without what is at `path`, and whether that was null.
fn cut(json: &RawValue, path: &[&Segment]) -> Option<(Box<RawValue>, bool)> {
    let (step, deeper) = path.split_first()?;
    let cut_child = |child: &RawValue| match cut(child, deeper) {
        Some((rest, was_null)) => (Some(rest), was_null),
        None => (None, child.get() == "null"),
    };
    let (rest, was_null) = match step {
        Segment::Map { key } => {
            let mut fields: BTreeMap<String, &RawValue> = serde_json::from_str(json.get()).ok()?;
            let (kept, was_null) = cut_child(fields.remove(key)?);
            fields.extend(kept.as_deref().map(|kept| (key.clone(), kept)));
            (serde_json::value::to_raw_value(&fields), was_null)
        }
        Segment::Seq { index } => {
            let mut items: Vec<&RawValue> = serde_json::from_str(json.get()).ok()?;
            let (kept, was_null) = cut_child(items.get(*index)?);
            items.splice(*index..=*index, kept.as_deref());
            (serde_json::value::to_raw_value(&items), was_null)
        }
        Segment::Enum { .. } | Segment::Unknown => return None,
    };
    Some((rest.ok()?, was_null))
}
