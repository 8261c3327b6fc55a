//! `fairq import`: Queues from the configuration of either of YARN's schedulers.
//!
//! Each format is first read into flat `Settings`. Translating a setting takes it, and whatever is left
//! at the end is reported, so no setting can be dropped silently.

mod access;
mod capacity;
mod fair;
mod names;
mod notes;
mod settings;
#[cfg(test)]
mod tests;
mod tree;
mod unused;
mod xml;

use std::path::PathBuf;

use anyhow::Context;
use serde::Serialize;
use serde_json::json;

use crate::api::manifest::{self, ManifestError, Source};
use crate::api::{API_VERSION, QueueSpec};
use crate::output;
use notes::Notes;
use settings::Settings;
use tree::Tree;

#[derive(clap::Args, Debug)]
pub struct Options {
    /// A fair-scheduler.xml or capacity-scheduler.xml, or - for standard input
    file: PathBuf,
}

pub fn run(options: &Options) -> anyhow::Result<()> {
    let imported = import(&Source::read(&options.file)?)?;
    imported.notes.lines().into_iter().for_each(output::note);
    output::print(&imported.yaml)
}

struct Imported {
    yaml: String,
    notes: Notes,
}

/// What is wrong with the file, and on which line.
#[derive(Debug)]
struct Fault {
    line: Option<usize>,
    cause: String,
}

fn import(source: &Source) -> anyhow::Result<Imported> {
    let (tree, notes) = translate(&source.text).map_err(|Fault { line, cause }| ManifestError {
        place: line.map_or_else(|| source.name.clone(), |line| format!("{}:{line}", source.name)),
        cause,
    })?;
    let yaml = manifests(&tree)?;
    // The output must apply as it is, so one past fairq's limits is refused here.
    for document in manifest::parse("the output", &yaml)? {
        document.queue().map_err(|error| ManifestError { place: source.name.clone(), ..error })?;
    }
    Ok(Imported { yaml, notes })
}

fn translate(text: &str) -> Result<(Tree, Notes), Fault> {
    let document = xml::Document::parse(text)?;
    let root = document.root();
    let mut settings = Settings::default();
    let mut tree = match root.name() {
        "allocations" => fair::translate(root, &mut settings)?,
        "configuration" => capacity::translate(root, &mut settings)?,
        other => {
            return Err(root.fault(format!(
                "<{other}> starts neither a fair-scheduler.xml (<allocations>) nor a \
                 capacity-scheduler.xml (<configuration>)"
            )));
        }
    };
    let mut notes = settings.finish();
    tree.spell_out_application_limits();
    tree.lift_the_driver_limit_of_root();
    names::assign(&mut tree, &mut notes);
    access::restrict(&mut tree, &mut notes);
    Ok((tree, notes))
}

fn manifests(tree: &Tree) -> anyhow::Result<String> {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Manifest<'a> {
        api_version: &'a str,
        kind: &'a str,
        metadata: serde_json::Value,
        spec: &'a QueueSpec,
    }
    let documents = tree.queues.iter().map(|queue| {
        let metadata = json!({"name": queue.name});
        let spec = &queue.spec;
        manifest::to_yaml(&Manifest { api_version: API_VERSION, kind: "Queue", metadata, spec })
    });
    Ok(documents.collect::<Result<Vec<_>, _>>().context("cannot write the queues")?.join("---\n"))
}
