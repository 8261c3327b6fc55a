//! fair-scheduler.xml.

mod preemption;
mod resources;

use fairq_engine::ROOT_QUEUE;

use super::Fault;
use super::notes::Topic;
use super::settings::{Setting, Settings};
use super::tree::{Queue, Tree, tidy};
use super::xml::Element;
use crate::api::{MAX_WEIGHT, Ordering, Weight};

pub fn translate(allocations: Element, settings: &mut Settings) -> Result<Tree, Fault> {
    let mut tree = read(allocations, settings)?;
    if let Some(default) = tree.add_missing_default()? {
        default.spec.terms.weight = Some(Weight(0.0));
        settings.notes.differs(
            "The file has no queue default, where pods that name no queue go. It is added with \
             weight 0, so that it gets only what the others leave.",
        );
    }
    settings.notes.differs(
        "Shares are of each pod's dominant resource, as under the policy drf, and never exceed \
         what a queue asks for.",
    );
    for queue in &mut tree.queues {
        weight(queue, settings)?;
        resources::translate(queue, settings)?;
        policy(queue, settings)?;
        driver_limit(queue, settings)?;
        let limit = settings.take_first(&[&queue.key("maxRunningApps"), "queueMaxAppsDefault"]);
        queue.spec.max_applications = limit.map(|limit| limit.limit()).transpose()?.flatten();
        if let Some(kind) = settings.take(&queue.key("type")).filter(|_| queue.is_leaf()) {
            settings.changed(&kind, "A queue with no children is a leaf, and takes applications.");
        }
    }
    if let Some(limit) = settings.take("userMaxAppsDefault") {
        tree.queues[0].spec.users.max_applications = limit.limit()?;
        settings.changed(&limit, super::capacity::USERS_ARE_NAMESPACES);
    }
    preemption::translate(&mut tree, settings)?;
    tree.take_acls(settings, "aclSubmitApps", "aclAdministerApps");
    Ok(tree)
}

fn read(allocations: Element, settings: &mut Settings) -> Result<Tree, Fault> {
    let mut tree = Tree::new();
    let top_level = allocations.children().filter(|&child| is_queue(child)).count();
    for element in allocations.children() {
        match element.name() {
            _ if is_queue(element) && name(element).eq_ignore_ascii_case(ROOT_QUEUE) => {
                if top_level > 1 {
                    return Err(element.fault("the queue root cannot have siblings"));
                }
                read_queue(element, 0, &mut tree, settings)?;
            }
            _ if is_queue(element) => {
                let at = tree.child(0, name(element), Some(element.line()))?;
                read_queue(element, at, &mut tree, settings)?;
            }
            "user" => {
                let prefix = format!("user.{}.", name(element));
                element.children().for_each(|child| settings.insert(setting(&prefix, child)));
            }
            _ => settings.insert(setting("", element)),
        }
    }
    Ok(tree)
}

fn read_queue(
    element: Element,
    at: usize,
    tree: &mut Tree,
    settings: &mut Settings,
) -> Result<(), Fault> {
    let prefix = tree.queues[at].key("");
    for (attribute, value) in element.attributes() {
        let found = Setting {
            key: format!("{prefix}{attribute}"),
            raw: value.to_owned(),
            line: element.line(),
        };
        match (attribute, value) {
            ("name", _) => {}
            ("type", "parent") => settings.insert(found),
            _ => {
                settings.notes.add(Topic::Dropped, "YARN ignores this attribute.", found.subject())
            }
        }
    }
    for child in element.children() {
        if is_queue(child) {
            let below = tree.child(at, name(child), Some(child.line()))?;
            read_queue(child, below, tree, settings)?;
        } else {
            settings.insert(setting(&prefix, child));
        }
    }
    Ok(())
}

fn is_queue(element: Element) -> bool {
    matches!(element.name(), "queue" | "pool")
}

fn name(element: Element<'_>) -> &str {
    element.attribute("name").unwrap_or_default().trim()
}

fn setting(prefix: &str, element: Element) -> Setting {
    let name = match element.name() {
        "schedulingMode" => "schedulingPolicy",
        "defaultQueueSchedulingMode" => "defaultQueueSchedulingPolicy",
        name => name,
    };
    Setting { key: format!("{prefix}{name}"), raw: element.text(), line: element.line() }
}

fn weight(queue: &mut Queue, settings: &mut Settings) -> Result<(), Fault> {
    let Some(setting) = settings.take(&queue.key("weight")) else { return Ok(()) };
    // YARN gives a queue of negative weight only its minimum, as it does one of weight 0.
    let weight =
        if setting.number()? <= 0.0 { 0.0 } else { setting.number_up_to(MAX_WEIGHT.into())? };
    queue.spec.terms.weight = queue.parent.map(|_| Weight(weight));
    Ok(())
}

fn policy(queue: &mut Queue, settings: &mut Settings) -> Result<(), Fault> {
    let keys = [&queue.key("schedulingPolicy"), "defaultQueueSchedulingPolicy"];
    let Some(setting) = settings.take_first(&keys) else { return Ok(()) };
    // YARN also takes the name of the policy's class.
    let policy = setting.value().rsplit('.').next().unwrap_or_default().to_ascii_lowercase();
    match policy.as_str() {
        "drf" | "dominantresourcefairnesspolicy" => {}
        "fair" | "fairsharepolicy" => {
            settings
                .changed(&setting, "fairq shares every resource, where this shared only memory.");
        }
        "fifo" | "fifopolicy" if queue.is_leaf() => {
            queue.spec.ordering = Some(Ordering::Fifo);
            settings.changed(&setting, super::capacity::FIFO_IS_PER_USER);
        }
        _ => settings.dropped(&setting, "The policies are drf, fair and, on a leaf, fifo."),
    }
    Ok(())
}

fn driver_limit(queue: &mut Queue, settings: &mut Settings) -> Result<(), Fault> {
    let keys = [&queue.key("maxAMShare"), "queueMaxAMShareDefault"];
    let Some(setting) = queue.is_leaf().then(|| settings.take_first(&keys)).flatten() else {
        return Ok(());
    };
    queue.spec.max_driver_percent = Some(match setting.number()? {
        -1.0 | 1.0.. => 100.0,
        _ => tidy(setting.number_up_to(1.0)? * 100.0),
    });
    settings.changed(
        &setting,
        "This becomes maxDriverPercent, which is of the queue's capacity where that exceeds its fair \
         share, and always lets a first driver start.",
    );
    Ok(())
}
