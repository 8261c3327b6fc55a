//! The capacity scheduler's limits on applications, drivers and users.

use super::USERS_ARE_NAMESPACES;
use super::shares::{Capacity, Size};
use crate::api::{MAX_WEIGHT, Weight};
use crate::import::Fault;
use crate::import::settings::{Setting, Settings};
use crate::import::tree::{Queue, Tree, tidy};

const DEFAULT_DRIVER_PERCENT: f64 = 10.0;

pub fn translate(
    tree: &mut Tree,
    at: usize,
    capacity: &Capacity,
    settings: &mut Settings,
) -> Result<(), Fault> {
    let parallel = own_or_global(&tree.queues[at], "max-parallel-apps", settings);
    tree.queues[at].spec.max_applications =
        parallel.map(|limit| limit.limit()).transpose()?.flatten();
    if !tree.queues[at].is_leaf() {
        return Ok(());
    }
    // A queue inherits the weights of users from every queue above it.
    let prefixes: Vec<String> = tree.lineage(at).map(|queue| queue.key("user-settings.")).collect();
    let queue = &mut tree.queues[at];
    for prefix in prefixes.iter().rev() {
        user_weights(queue, prefix, settings)?;
    }
    let total = applications(queue, capacity.min["memory"], settings)?;
    queue.spec.max_applications = total.into_iter().chain(queue.spec.max_applications).min();
    drivers(queue, settings)?;
    user_cap(queue, capacity, settings)?;
    user_floor(queue, settings)
}

fn own_or_global(queue: &Queue, name: &str, settings: &mut Settings) -> Option<Setting> {
    settings.take_first(&[&queue.key(name), name])
}

fn applications(
    queue: &Queue,
    memory: Size,
    settings: &mut Settings,
) -> Result<Option<u32>, Fault> {
    const CLUSTER_WIDE: &str = "maximum-applications";
    for key in [&queue.key(CLUSTER_WIDE), "global-queue-max-application", CLUSTER_WIDE] {
        let Some(setting) = settings.take(key) else { continue };
        if setting.whole()? < 0 || setting.whole()? == 0 && key.starts_with("global") {
            continue;
        }
        settings.changed(
            &setting,
            "This becomes each leaf's maxApplications, which counts only admitted applications and \
             holds the rest back, where YARN refused them. A cluster-wide limit is divided by \
             capacity, except among absolute capacities.",
        );
        let limit = setting.limit()?;
        let is_divided = key == CLUSTER_WIDE && memory.fixed == 0.0;
        let part = |limit: u32| (tidy(f64::from(limit) * memory.fraction) as u32).max(1);
        return Ok(if is_divided { limit.map(part) } else { limit });
    }
    Ok(None)
}

fn drivers(queue: &mut Queue, settings: &mut Settings) -> Result<(), Fault> {
    let setting = own_or_global(queue, "maximum-am-resource-percent", settings);
    queue.spec.max_driver_percent = Some(match setting {
        None => DEFAULT_DRIVER_PERCENT,
        Some(setting) => {
            settings.changed(
                &setting,
                "This becomes maxDriverPercent, which limits the queue's drivers and not each user's.",
            );
            tidy(setting.number_up_to(100.0)?.min(1.0) * 100.0)
        }
    });
    Ok(())
}

fn user_cap(queue: &mut Queue, capacity: &Capacity, settings: &mut Settings) -> Result<(), Fault> {
    let Some(setting) = own_or_global(queue, "user-limit-factor", settings) else {
        settings.notes.differs(
            "Where user-limit-factor is not set, one user may use all that the queue can borrow. YARN \
             stopped a user at the queue's capacity.",
        );
        return Ok(());
    };
    if setting.number()? == -1.0 {
        return Ok(());
    }
    let factor = setting.number_up_to(f64::from(i32::MAX))?;
    for (name, min) in capacity.min.iter().filter(|(_, min)| **min != Size::default()) {
        let cap = min.times(factor);
        match cap.share(name).filter(|_| queue.spec.pools.is_empty()) {
            Some(_) if cap.fraction >= 1.0 => {}
            Some(share) => {
                queue.spec.users.max.insert(name.clone(), share);
                settings.changed(&setting, USERS_ARE_NAMESPACES);
            }
            None => settings.dropped(
                &setting,
                "users.max is a quantity or a percentage of the whole cluster, and this is neither.",
            ),
        }
    }
    Ok(())
}

fn user_floor(queue: &mut Queue, settings: &mut Settings) -> Result<(), Fault> {
    let Some(setting) = own_or_global(queue, "minimum-user-limit-percent", settings) else {
        settings.notes.differs(
            "Where minimum-user-limit-percent is not set, users share a queue equally. YARN let the \
             first keep all of it.",
        );
        return Ok(());
    };
    match setting.number_up_to(100.0)? {
        0.0 => {}
        100.0 => settings.dropped(
            &setting,
            "At 100 YARN limits no user. In fairq users share the queue equally; users.minPercent: 100 \
             would serve one at a time.",
        ),
        percent => {
            queue.spec.users.min_percent = Some(percent);
            settings.changed(&setting, USERS_ARE_NAMESPACES);
        }
    }
    Ok(())
}

fn user_weights(queue: &mut Queue, prefix: &str, settings: &mut Settings) -> Result<(), Fault> {
    for user in settings.between(prefix, ".weight") {
        if let Some(setting) = settings.take(&format!("{prefix}{user}.weight")) {
            let weight = Weight(setting.number_up_to(MAX_WEIGHT.into())?);
            queue.spec.users.weights.insert(format!("user:{user}").into(), weight);
            settings.changed(&setting, USERS_ARE_NAMESPACES);
        }
    }
    Ok(())
}
