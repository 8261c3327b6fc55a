//! capacity-scheduler.xml.

mod limits;
mod partitions;
mod shares;
mod vector;

use super::Fault;
use super::settings::{Setting, Settings};
use super::tree::Tree;
use super::xml::Element;
use crate::api::{Ordering, State, Weight};

const PREFIX: &str = "yarn.scheduler.capacity.";

pub const USERS_ARE_NAMESPACES: &str = "This is about users, and a user is a namespace, unless that \
    is labelled fairq.dev/named-users=true and its pods name their user.";
pub const FIFO_IS_PER_USER: &str =
    "FIFO orders each user's own applications. Users still share the queue.";

pub fn translate(configuration: Element, settings: &mut Settings) -> Result<Tree, Fault> {
    read(configuration, settings)?;
    let mut tree = Tree::new();
    add_children(&mut tree, 0, settings)?;
    if tree.queues[0].is_leaf() {
        return Err(configuration.fault(format!(
            "{PREFIX}root.queues lists no queue, so this is no capacity-scheduler.xml"
        )));
    }

    let capacities = partitions::translate(&mut tree, settings)?;
    for (at, capacity) in capacities.iter().enumerate() {
        limits::translate(&mut tree, at, capacity, settings)?;
        state(&mut tree, at, settings)?;
        ordering(&mut tree, at, settings);
        let queue = &mut tree.queues[at];
        let protected = settings.take(&queue.key("disable_preemption"));
        queue.spec.preemption.preemptible =
            protected.map(|it| it.flag()).transpose()?.map(|it| !it);
    }
    if let Some(limit) = settings.take("user.max-parallel-apps") {
        tree.queues[0].spec.users.max_applications = limit.limit()?;
        settings.changed(&limit, USERS_ARE_NAMESPACES);
    }

    let calculator = settings.take("resource-calculator");
    let memory_only =
        "fairq counts every resource, where YARN's default calculator counted only memory.";
    match calculator {
        Some(calculator) if calculator.value().ends_with("DominantResourceCalculator") => {}
        Some(calculator) => settings.changed(&calculator, memory_only),
        None => settings.notes.differs(memory_only),
    }
    tree.queues[0].spec.preemption.enabled = Some(false);
    settings.notes.differs(
        "Preemption is off, as it is in YARN unless yarn-site.xml turns it on. To have it, remove \
         preemption.enabled from root.",
    );
    if let Some(default) = tree.add_missing_default()? {
        default.spec.terms.weight = Some(Weight(0.0));
        default.spec.state = Some(State::Closed);
        settings.notes.differs(
            "The file has no queue default, so it is added closed. Pods that name no queue wait, \
             where YARN refused them.",
        );
    }
    tree.take_acls(settings, "acl_submit_applications", "acl_administer_queue");
    Ok(tree)
}

fn read(configuration: Element, settings: &mut Settings) -> Result<(), Fault> {
    for property in configuration.children() {
        let part = |name| {
            let element = property.children().filter(|child| child.name() == name).last();
            element.map(Element::text).or(property.attribute(name).map(str::to_owned))
        };
        let name = match (property.name(), part("name")) {
            ("property", Some(name)) => name,
            ("property", None) => return Err(property.fault("a <property> needs a <name>")),
            (other, _) => format!("<{other}>"),
        };
        let key = name.trim().strip_prefix(PREFIX);
        let setting = Setting {
            key: key.unwrap_or(name.trim()).to_owned(),
            raw: part("value").unwrap_or_default(),
            line: property.line(),
        };
        match key {
            Some(_) => settings.insert(setting),
            None => settings.dropped(&setting, "This is no setting of the capacity scheduler."),
        }
    }
    Ok(())
}

fn add_children(tree: &mut Tree, parent: usize, settings: &mut Settings) -> Result<(), Fault> {
    let Some(list) = settings.take(&tree.queues[parent].key("queues")) else { return Ok(()) };
    for name in list.value().split(',').map(str::trim).filter(|name| !name.is_empty()) {
        let added = tree.queues.len();
        if tree.child(parent, name, Some(list.line))? != added {
            return Err(list.fault(format_args!("lists {name} twice")));
        }
        add_children(tree, added, settings)?;
    }
    Ok(())
}

fn state(tree: &mut Tree, at: usize, settings: &mut Settings) -> Result<(), Fault> {
    let inherited = tree.lineage(at).find_map(|queue| queue.spec.state);
    let queue = &mut tree.queues[at];
    queue.spec.state = inherited;
    let Some(setting) = settings.take(&queue.key("state")) else { return Ok(()) };
    match setting.value().to_ascii_uppercase().as_str() {
        "RUNNING" if inherited.is_none() => {}
        "RUNNING" => return Err(setting.fault("a queue cannot run under one that is stopped")),
        "STOPPED" => {
            queue.spec.state = Some(State::Closed);
            settings.changed(&setting, "In a closed queue new pods wait, where YARN refused them.");
        }
        _ => return Err(setting.fault("must be RUNNING or STOPPED")),
    }
    Ok(())
}

fn ordering(tree: &mut Tree, at: usize, settings: &mut Settings) {
    let queue = &mut tree.queues[at];
    let setting = settings.take(&queue.key("ordering-policy"));
    match (queue.is_leaf(), &setting, setting.as_ref().map(Setting::value)) {
        (true, _, Some("fair")) | (false, _, None | Some("utilization")) => {}
        (true, None, _) => {
            queue.spec.ordering = Some(Ordering::Fifo);
            settings.notes.differs(FIFO_IS_PER_USER);
        }
        (true, Some(setting), Some("fifo" | "fifo-with-partitions" | "fifo-for-pending-apps")) => {
            queue.spec.ordering = Some(Ordering::Fifo);
            settings.changed(setting, FIFO_IS_PER_USER);
        }
        (_, Some(setting), _) => settings.dropped(
            setting,
            "Queues always go in the order of their use of their share, and applications fairly or \
             first in, first out.",
        ),
        (false, None, _) => {}
    }
}
