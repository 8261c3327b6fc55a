//! What `kubectl apply` would make of the files, worked out here so that reading rights are enough.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Context, ensure};
use fairq_engine::{DEFAULT_QUEUE, Name, QueueSpec, ROOT_QUEUE};
use serde::Serialize;
use serde_json::{Map, Value};

use crate::api::manifest::{self, Document};
use crate::commands::queues::{Queue, Queues};
use crate::commands::some_of;

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    Create,
    Update,
    Delete,
    /// Deleted, and made again by the scheduler with the default settings.
    Reset,
}

#[derive(Debug, Serialize)]
pub struct Change {
    pub queue: Name,
    pub action: Action,
    pub fields: Vec<Field>,
    /// `None` once it is deleted.
    #[serde(skip)]
    pub spec: Option<QueueSpec>,
}

/// One value of a spec. `None` is unset.
#[derive(Debug, PartialEq, Serialize)]
pub struct Field {
    pub field: String,
    pub before: Option<Value>,
    pub after: Option<Value>,
}

#[derive(Debug, Default)]
pub struct Applied {
    pub changes: Vec<Change>,
    pub warnings: Vec<String>,
}

/// The Queues in these files and folders, each checked, and what else they hold.
pub fn read(paths: &[PathBuf]) -> anyhow::Result<(Vec<Document>, Vec<Document>)> {
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let entries = path.read_dir().and_then(|all| all.map(|entry| Ok(entry?.path())).collect());
        let entries: BTreeSet<PathBuf> =
            entries.with_context(|| format!("cannot read {}", path.display()))?;
        files.extend(entries.into_iter().filter(|file| {
            file.is_file()
                && file.extension().is_some_and(|e| e == "yaml" || e == "yml" || e == "json")
        }));
    }
    let (queues, others): (Vec<_>, Vec<_>) =
        manifest::read(&files)?.into_iter().partition(is_queue);
    for queue in &queues {
        queue.queue()?;
    }
    let names = some_of(paths.iter().map(|path| path.display()));
    ensure!(!queues.is_empty(), "{names}: holds no Queue of {}", crate::api::API_VERSION);
    Ok((queues, others))
}

/// A near miss counts, so that it is refused rather than left out, and then pruned.
fn is_queue(document: &Document) -> bool {
    let (kind, version) = (document.kind(), document.api_version());
    if version.starts_with("fairq.") {
        kind != "Application"
    } else {
        kind == "Queue" && !version.contains('.')
    }
}

pub fn apply(live: &Queues, documents: &[Document], prune: bool) -> anyhow::Result<Applied> {
    let mut applied = Applied::default();
    // By name: the spec as last applied, the spec as stored, and the latter for the engine.
    let mut results = BTreeMap::<&str, (Value, Value, QueueSpec)>::new();
    for document in documents {
        let (name, wanted) = (document.name(), &document.value["spec"]);
        let queue = live.get(name);
        let (last, stored) = match results.remove(name) {
            Some((last, stored, _)) => {
                let place = document.place();
                applied
                    .warnings
                    .push(format!("{place}: queue {name} is here twice; the later wins."));
                (last, stored)
            }
            None => queue.map_or_default(|queue| (last_applied(queue), queue.spec.clone())),
        };
        let mut merged = document.clone();
        merged.value["spec"] = merge(&last, wanted, &stored, &|field| document.has(field), "spec");
        let (_, spec) =
            merged.queue().context("merged with the live queue, it would be refused")?;
        let stored = merged.value["spec"].take();
        applied.warnings.extend(kept(name, wanted, &stored));
        applied.warnings.extend(queue.and_then(|queue| conflict(document, queue)));
        results.insert(name, (wanted.clone(), stored, spec));
    }
    for (&name, (_, stored, spec)) in &results {
        let before = live.get(name).map(|queue| &queue.spec);
        let fields = differences(before.unwrap_or(&Value::Null), stored);
        let action = if before.is_some() { Action::Update } else { Action::Create };
        if action == Action::Create || !fields.is_empty() {
            applied.changes.push(Change {
                queue: name.into(),
                action,
                fields,
                spec: Some(spec.clone()),
            });
        }
    }
    if prune {
        applied.prune(live.0.values().filter(|queue| !results.contains_key(queue.name())));
    }
    applied.changes.sort_by(|a, b| a.queue.cmp(&b.queue));
    Ok(applied)
}

impl Applied {
    fn prune<'a>(&mut self, absent: impl Iterator<Item = &'a Queue>) {
        let mut never_applied = Vec::new();
        for queue in absent {
            let was_applied = annotation(queue).is_some();
            let (action, fields, spec) = if [ROOT_QUEUE, DEFAULT_QUEUE].contains(&queue.name()) {
                let fields = differences(&queue.spec, &Value::Null);
                if !was_applied || fields.is_empty() {
                    continue;
                }
                (Action::Reset, fields, Some(QueueSpec::default()))
            } else {
                never_applied.extend((!was_applied).then_some(queue.name()));
                (Action::Delete, Vec::new(), None)
            };
            self.changes.push(Change { queue: queue.name().into(), action, fields, spec });
        }
        if !never_applied.is_empty() {
            self.warnings.push(format!(
                "kubectl apply --prune deletes only what it applied. These need kubectl delete: {}.",
                some_of(never_applied)
            ));
        }
    }
}

fn annotation(queue: &Queue) -> Option<&String> {
    queue.metadata.annotations.as_ref()?.get(LAST_APPLIED)
}

fn last_applied(queue: &Queue) -> Value {
    let object = annotation(queue).and_then(|json| serde_json::from_str::<Value>(json).ok());
    object.and_then(|object| object.get("spec").cloned()).unwrap_or_default()
}

/// kubectl's three-way merge: a live field that the file leaves out stays, unless the file last
/// applied had it, or this one sets it to null. Lists are replaced whole.
fn merge(
    last: &Value,
    wanted: &Value,
    live: &Value,
    is_written: &dyn Fn(&str) -> bool,
    at: &str,
) -> Value {
    let mut merged = live.as_object().cloned().unwrap_or_default();
    let wanted = match wanted {
        Value::Object(wanted) => wanted,
        Value::Null if last.is_null() && !is_written(at) => return merged.into(),
        Value::Null => return Map::new().into(),
        other => return other.clone(),
    };
    merged.retain(|key, _| {
        wanted.contains_key(key) || (last.get(key).is_none() && !is_written(&format!("{at}.{key}")))
    });
    for (key, value) in wanted {
        let value = merge(&last[key], value, &live[key], is_written, &format!("{at}.{key}"));
        merged.insert(key.clone(), value);
    }
    merged.into()
}

fn leaves(spec: &Value) -> BTreeMap<String, &Value> {
    let entries = spec.as_object().into_iter().flatten().flat_map(|(key, value)| match value {
        Value::Object(_) => leaves(value)
            .into_iter()
            .map(|(field, value)| (format!("{key}.{field}"), value))
            .collect(),
        _ => vec![(key.clone(), value)],
    });
    entries.collect()
}

/// A number and the same number in quotes are no difference.
fn differences(before: &Value, after: &Value) -> Vec<Field> {
    let (before, after) = (leaves(before), leaves(after));
    let fields: BTreeSet<&String> = before.keys().chain(after.keys()).collect();
    let comparable = |value: Option<&&Value>| {
        value.map(|value| value.as_str().map_or_else(|| value.to_string(), String::from))
    };
    let changed = |field: &&String| comparable(before.get(*field)) != comparable(after.get(*field));
    let field = |field: &String| Field {
        field: field.clone(),
        before: before.get(field).copied().cloned(),
        after: after.get(field).copied().cloned(),
    };
    fields.into_iter().filter(changed).map(field).collect()
}

fn kept(name: &str, wanted: &Value, merged: &Value) -> Option<String> {
    let fields = differences(wanted, merged);
    (!fields.is_empty()).then(|| {
        format!(
            "Queue {name} keeps {}: kubectl apply removes only what it applied, or what is set to null.",
            some_of(fields.iter().map(|field| &field.field))
        )
    })
}

fn conflict(document: &Document, queue: &Queue) -> Option<String> {
    let version = document.value["metadata"]["resourceVersion"].as_str()?;
    (Some(version) != queue.metadata.resource_version.as_deref()).then(|| {
        format!(
            "{}: kubectl apply will refuse queue {} until its old metadata.resourceVersion is removed.",
            document.place(),
            queue.name()
        )
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn live() -> Queues {
        let mut queues = Queues::of(
            "{root: {}, default: {spec: {weight: 2}}, made: {},
              a: {spec: {weight: 2, max: {cpu: 4, memory: 1Gi}, maxApplications: 3}}}",
        );
        for (name, spec) in [("a", json!({"weight": 2, "max": {"cpu": 4}})), ("default", json!({}))]
        {
            let annotation = (LAST_APPLIED.into(), json!({ "spec": spec }).to_string());
            queues.0.get_mut(name).unwrap().metadata.annotations = Some([annotation].into());
        }
        queues
    }

    fn applied(name: &str, spec: &str, prune: bool) -> Applied {
        let head = "apiVersion: fairq.dev/v1alpha1\nkind: Queue";
        let text = format!("{head}\nmetadata: {{name: {name}}}\n{spec}\n");
        apply(&live(), &manifest::parse("q.yaml", &text).unwrap(), prune).unwrap()
    }

    fn fields(spec: &str) -> Vec<String> {
        let changes = applied("a", spec, false).changes;
        changes.into_iter().flat_map(|change| change.fields).map(|field| field.field).collect()
    }

    #[test]
    fn a_field_goes_only_if_it_was_applied_or_is_null() {
        assert_eq!(fields("spec: {weight: 2.0, max: {cpu: '4'}}"), [""; 0]);
        assert_eq!(fields("spec: {max: {cpu: 4}}"), ["weight"]);
        assert_eq!(fields("spec: {weight: 2, max: {}}"), ["max.cpu"]);
        assert_eq!(fields("spec: {weight: 2}"), ["max.cpu", "max.memory"]);
        assert_eq!(
            fields("spec: {weight: 2, max: {cpu: 4}, maxApplications: null}"),
            ["maxApplications"]
        );
        assert_eq!(fields("").len(), 4);
    }

    #[test]
    fn fields_that_stay_though_the_file_lacks_them_are_named() {
        let warnings = applied("a", "spec: {weight: 2, max: {cpu: 4}}", false).warnings;
        assert!(
            warnings[0].starts_with("Queue a keeps max.memory, maxApplications:"),
            "{warnings:?}"
        );
    }

    #[test]
    fn pruning_deletes_the_rest_but_the_two_queues_that_always_exist() {
        let applied = applied("new", "", true);
        let actions: Vec<_> =
            applied.changes.iter().map(|c| (c.queue.as_str(), c.action)).collect();
        use Action::*;
        assert_eq!(actions, [("a", Delete), ("default", Reset), ("made", Delete), ("new", Create)]);
        assert!(applied.warnings[0].ends_with("need kubectl delete: made."));
    }
}
