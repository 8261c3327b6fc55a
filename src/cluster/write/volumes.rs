//! Gives a pod's claims their volumes, and waits for them, before the pod is bound.

use std::time::Duration;

use fairq_engine::{Binding, Key, Name, VolumeAction};
use serde_json::json;
use tokio::time::{Instant, sleep, timeout};

use super::certain::PATIENCE;
use super::view::{Node, View};
use super::{Counted, Writer};
use crate::cluster::decode::Kind;
use crate::cluster::request::{ApiError, Call, MERGE_PATCH, Metadata, Version, object_path};

const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";
const BOUND_BY_CONTROLLER: &str = "pv.kubernetes.io/bound-by-controller";
const LONGEST_WAIT: Duration = Duration::from_secs(600);
/// However often storage changes, a waiting pod looks no more often than this.
const SHORTEST_LOOK: Duration = Duration::from_millis(50);
const LONGEST_LOOK: Duration = Duration::from_secs(1);

#[derive(Debug)]
enum Progress {
    Write(Call),
    /// The write is there, at this version or before.
    Made(Version),
    Done,
    Failed(&'static str),
}

impl Writer {
    /// While they wait, the pods leave the backlog, so that they delay no other, and are nominated
    /// to their nodes, so that no autoscaler takes them for pods without room.
    pub(super) async fn prepare_volumes(
        &self,
        bindings: &[Binding],
        queued: Counted,
    ) -> Result<(), String> {
        let cordon =
            |binding: &Binding| self.view.lock().nodes.get(&binding.node).map(|node| node.cordoned);
        let (started, were_cordoned) =
            (Instant::now(), Vec::from_iter(bindings.iter().map(cordon)));
        let mut made = Vec::new();
        for action in bindings.iter().flat_map(|binding| &binding.volumes) {
            let version = self.write_action(action).await;
            made.push(version.map_err(|cause| format!("claim {}: {cause}", action.claim().name))?);
        }
        drop(queued);
        for Binding { pod, node, .. } in bindings {
            self.pods.nominate(pod.clone(), Some(node.clone()));
        }
        loop {
            let changed = self.storage_changed.notified();
            for (binding, &before) in bindings.iter().zip(&were_cordoned) {
                match cordon(binding) {
                    None => return Err(format!("node {} is gone", binding.node)),
                    Some(true) if before != Some(true) => {
                        return Err(format!("node {} has been cordoned", binding.node));
                    }
                    _ => {}
                }
            }
            let Some(claim) = self.first_unready_claim(bindings, &made)? else { return Ok(()) };
            if started.elapsed() > LONGEST_WAIT {
                return Err(format!("claim {} has no volume after ten minutes", claim.name));
            }
            sleep(SHORTEST_LOOK).await;
            let _ = timeout(LONGEST_LOOK, changed).await;
        }
    }

    fn first_unready_claim<'a>(
        &self,
        bindings: &'a [Binding],
        made: &[Version],
    ) -> Result<Option<&'a Key>, String> {
        let view = self.view.lock();
        if let Some(gone) = bindings.iter().find(|it| !view.waiting.contains_key(&it.pod.uid)) {
            return Err(format!("pod {} no longer waits", gone.pod.key.name));
        }
        let mut unready = None;
        let actions =
            bindings.iter().flat_map(|it| it.volumes.iter().map(|action| (action, &it.node)));
        for ((action, node), &made) in actions.zip(made) {
            let claim = action.claim();
            let is_ready = match progress(action, &view, Some(made)) {
                Progress::Done => has_arrived(claim, node, &view),
                Progress::Failed(cause) => Err(cause),
                Progress::Write(_) | Progress::Made(_) => Ok(false),
            };
            if !is_ready.map_err(|cause| format!("claim {}: {cause}", claim.name))? {
                unready = unready.or(Some(claim));
            }
        }
        Ok(unready)
    }

    /// Each write has a version as its precondition, so repeating one that was unclear is safe.
    async fn write_action(&self, action: &VolumeAction) -> Result<Version, String> {
        let give_up = Instant::now() + PATIENCE;
        let _slot = self.binding_slots.acquire().await;
        let mut failures = 0;
        loop {
            let call = match progress(action, &self.view.lock(), None) {
                Progress::Write(call) => call,
                Progress::Made(version) => return Ok(version),
                Progress::Done => return Ok(0),
                Progress::Failed(cause) => return Err(cause.into()),
            };
            let answer = self.api.write(&call).await;
            let error: ApiError = match answer.and_then(|body| Metadata::of(&body)?.version()) {
                Ok(version) => return Ok(version),
                Err(error) => error,
            };
            if !error.is_conflict() {
                self.api.complain("volume", action.claim(), &error);
            }
            if !(error.is_conflict() || error.is_transient()) || Instant::now() > give_up {
                return Err(error.to_string());
            }
            sleep(error.pause(failures)).await;
            failures += 1;
        }
    }
}

/// `made` is the version at which the write is known to be there. The view may be older.
fn progress(action: &VolumeAction, view: &View, made: Option<Version>) -> Progress {
    let (VolumeAction::Bind { claim: key, claim_uid, .. }
    | VolumeAction::Provision { claim: key, claim_uid, .. }) = action;
    let Some(claim) = view.claims.get(key).filter(|claim| claim.uid == *claim_uid) else {
        return Progress::Failed("it is gone");
    };
    if claim.lost {
        return Progress::Failed("its volume is gone");
    }
    let is_bound = claim.volume.is_some() && claim.bind_completed;
    match action {
        VolumeAction::Provision { node, .. } => match (&claim.selected_node, made) {
            (_, Some(made)) if claim.version < made => Progress::Made(made),
            (Some(selected), _) if selected != node => Progress::Failed("it went to another node"),
            (Some(_), _) if is_bound => Progress::Done,
            (Some(_), _) => Progress::Made(claim.version),
            // Whatever volume it has was not made for this node, so the engine must look again.
            (None, _) if claim.volume.is_some() => Progress::Failed("it has found another volume"),
            (None, Some(_)) => Progress::Failed("no volume could be provisioned for this node"),
            (None, None) => {
                let patch = json!({"metadata": {
                    "resourceVersion": claim.version.to_string(),
                    "annotations": {SELECTED_NODE: node},
                }});
                Progress::Write(Call::patch(object_path(Kind::Claim, key), MERGE_PATCH, &patch))
            }
        },
        VolumeAction::Bind { volume: name, version, reserved, .. } => {
            let Some(volume) = view.volumes.get(name) else {
                return Progress::Failed("its volume is gone");
            };
            let is_ours =
                volume.facts.claim.as_ref().is_some_and(|it| it.uid.as_ref() == Some(claim_uid));
            match made {
                _ if claim.volume.as_ref().is_some_and(|held| held != name) => {
                    Progress::Failed("it has found another volume")
                }
                _ if is_bound => Progress::Done,
                _ if is_ours => Progress::Made(volume.version),
                Some(made) if volume.version < made => Progress::Made(made),
                None if volume.version.to_string() == *version => {
                    let mut patch = json!({
                        "metadata": {"resourceVersion": version},
                        "spec": {"claimRef": {
                            "apiVersion": "v1",
                            "kind": "PersistentVolumeClaim",
                            "namespace": key.namespace,
                            "name": key.name,
                            "uid": claim_uid,
                        }},
                    });
                    if !reserved {
                        patch["metadata"]["annotations"] = json!({BOUND_BY_CONTROLLER: "yes"});
                    }
                    let path = object_path(Kind::Volume, &Key::new("", name.clone()));
                    Progress::Write(Call::patch(path, MERGE_PATCH, &patch))
                }
                _ => Progress::Failed("its volume has changed, or gone to another claim"),
            }
        }
    }
}

/// Whether a bound claim's volume is in view. It fails if the provisioner has made it out of the node's reach.
fn has_arrived(claim: &Key, node: &Name, view: &View) -> Result<bool, &'static str> {
    let volume = view.claims.get(claim).and_then(|claim| view.volumes.get(claim.volume.as_ref()?));
    let Some((volume, Node { labels, .. })) = volume.zip(view.nodes.get(node)) else {
        return Ok(false);
    };
    if volume.facts.reaches(node, labels) {
        Ok(true)
    } else {
        Err("the node cannot reach its volume")
    }
}

#[cfg(test)]
mod tests {
    use fairq_engine::ClaimRef;

    use super::super::view::{Claim, Volume};
    use super::*;

    fn key() -> Key {
        Key::new("team", "data")
    }

    fn claim(version: Version, node: Option<&str>, volume: Option<&str>) -> View {
        let claim = Claim {
            uid: "u".into(),
            version,
            volume: volume.map(Into::into),
            bind_completed: volume.is_some(),
            lost: false,
            selected_node: node.map(Into::into),
        };
        View { claims: [(key(), claim)].into(), ..View::default() }
    }

    fn stage(action: &VolumeAction, view: &View, made: Option<Version>) -> &'static str {
        match progress(action, view, made) {
            Progress::Write(_) => "write",
            Progress::Made(_) => "wait",
            Progress::Done => "done",
            Progress::Failed(_) => "failed",
        }
    }

    #[test]
    fn provisioning_fails_only_once_the_view_has_passed_the_write() {
        let action =
            VolumeAction::Provision { claim: key(), claim_uid: "u".into(), node: "a".into() };
        for (view, made, expected) in [
            (claim(1, None, None), None, "write"),
            (claim(1, None, None), Some(2), "wait"),
            (claim(2, Some("a"), None), None, "wait"),
            (claim(3, Some("a"), Some("v")), Some(2), "done"),
            (claim(3, None, None), Some(2), "failed"),
            (claim(3, Some("b"), None), Some(2), "failed"),
            (claim(3, None, Some("v")), None, "failed"),
            (View::default(), Some(2), "failed"),
        ] {
            assert_eq!(stage(&action, &view, made), expected);
        }
    }

    #[test]
    fn a_claim_that_has_lost_its_new_volume_is_not_waited_for() {
        let action =
            VolumeAction::Provision { claim: key(), claim_uid: "u".into(), node: "a".into() };
        let mut view = claim(3, Some("a"), Some("v"));
        view.claims.values_mut().for_each(|claim| claim.lost = true);
        assert_eq!(stage(&action, &view, Some(2)), "failed");
    }

    #[test]
    fn a_volume_is_taken_only_as_the_engine_saw_it() {
        let action = VolumeAction::Bind {
            claim: key(),
            claim_uid: "u".into(),
            volume: "v".into(),
            version: "5".into(),
            reserved: false,
        };
        for (version, holder, bound_to, made, expected) in [
            (5, None, None, None, "write"),
            (6, None, None, None, "failed"),
            (5, None, None, Some(6), "wait"),
            (6, Some("u"), None, None, "wait"),
            (7, Some("u"), Some("v"), Some(6), "done"),
            (7, Some("other"), None, Some(6), "failed"),
            (7, Some("u"), Some("w"), Some(6), "failed"),
        ] {
            let mut view = claim(1, None, bound_to);
            let holder = holder.map(|uid: &str| ClaimRef { key: key(), uid: Some(uid.into()) });
            let facts = Box::new(fairq_engine::Volume { claim: holder, ..Default::default() });
            view.volumes.insert("v".into(), Volume { version, facts });
            assert_eq!(stage(&action, &view, made), expected, "{version} {bound_to:?} {made:?}");
        }
    }
}
