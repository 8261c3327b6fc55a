//! Whose a pod is: its application, queue, user, role and gang.

use std::cell::OnceCell;
use std::sync::Arc;

use super::Engine;
use super::state::*;
use crate::*;

const POD_GROUP: &str = "scheduling.x-k8s.io/pod-group";
const MAX_USER_LENGTH: usize = 253;

/// What a pod says about itself. Its Application, its namespace and its stamp may overrule that.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Claims {
    pub application: Name,
    pub queue: Option<Name>,
    pub user: Option<Name>,
    pub request: Option<Name>,
    pub role: Role,
    pub gang: Option<GangClaim>,
    /// The UID of what made it. All the Jobs of one JobSet count as one owner.
    pub owner: Option<Name>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GangClaim {
    MinMembers(i32),
    Malformed(Name),
    PodGroup(Name),
}

impl Claims {
    pub fn of(pod: &Pod) -> Self {
        let label = |key: &str| filled(&pod.labels, key).cloned();
        let min_members =
            pod.annotations.get(labels::MIN_MEMBERS).map(|text| match text.trim().parse() {
                Ok(min) if min > 0 => GangClaim::MinMembers(min),
                _ => GangClaim::Malformed(text.chars().take(40).collect()),
            });
        Self {
            application: application_name(pod),
            queue: label(labels::QUEUE),
            user: pod
                .annotations
                .get(labels::USER)
                .map(|name| Name::new(name.trim()))
                .filter(|name| !name.is_empty()),
            request: label(labels::REQUEST),
            role: role(&pod.labels),
            gang: min_members.or_else(|| label(POD_GROUP).map(GangClaim::PodGroup)),
            owner: label("jobset.sigs.k8s.io/jobset-uid")
                .or_else(|| Some(pod.owner.as_ref()?.uid.clone())),
        }
    }

    pub fn pod_group(&self) -> Option<&Name> {
        match &self.gang {
            Some(GangClaim::PodGroup(name)) => Some(name),
            _ => None,
        }
    }
}

fn filled<'a>(labels: &'a Labels, key: &str) -> Option<&'a Name> {
    labels.get(key).filter(|value| !value.is_empty())
}

fn is_flink(labels: &Labels) -> bool {
    labels.get("type").is_some_and(|value| value == "flink-native-kubernetes")
}

fn application_name(pod: &Pod) -> Name {
    let label = |key: &str| filled(&pod.labels, key);
    let labelled = [labels::APPLICATION, "spark-app-selector", "ray.io/cluster"]
        .into_iter()
        .chain(is_flink(&pod.labels).then_some("app"))
        .chain(["jobset.sigs.k8s.io/jobset-name", "training.kubeflow.org/job-name", POD_GROUP])
        .find_map(label);
    // A Deployment is one application through all its ReplicaSets.
    let deployment = |owner: &Owner| {
        let hash = label("pod-template-hash").filter(|_| owner.kind == "ReplicaSet")?;
        owner.name.strip_suffix(hash.as_str())?.strip_suffix('-').map(Name::new)
    };
    let owned =
        || pod.owner.as_ref().map(|owner| deployment(owner).unwrap_or_else(|| owner.name.clone()));
    labelled.cloned().or_else(owned).unwrap_or_else(|| pod.key.name.clone())
}

fn role(labels: &Labels) -> Role {
    let is = |key: &str, roles: &[&str]| {
        labels
            .get(key)
            .is_some_and(|value| roles.iter().any(|role| value.eq_ignore_ascii_case(role)))
    };
    let drives = match filled(labels, labels::ROLE) {
        Some(_) => is(labels::ROLE, &["driver"]),
        None => {
            is("spark-role", &["driver"])
                || is("ray.io/node-type", &["head"])
                || (is_flink(labels) && is("component", &["jobmanager"]))
                || is("jobset.sigs.k8s.io/replicatedjob-name", &["launcher", "driver"])
                || is("training.kubeflow.org/replica-type", &["launcher", "master", "chief"])
        }
    };
    if drives { Role::Driver } else { Role::Worker }
}

pub fn read_stamp(annotations: &Labels) -> Option<Arc<Stamp>> {
    let field = |key: &str| filled(annotations, key).cloned();
    let drives = field(labels::BOUND_ROLE)? == Role::Driver.as_str();
    Some(Arc::new(Stamp {
        queue: field(labels::BOUND_QUEUE)?,
        user: field(labels::BOUND_USER)?,
        application: field(labels::BOUND_APPLICATION)?,
        role: if drives { Role::Driver } else { Role::Worker },
    }))
}

/// One of fairq's pods, with what surrounds it.
pub struct Identity<'a> {
    engine: &'a Engine,
    pod: &'a PodRecord,
    claims: &'a Claims,
    family: &'a Family,
    /// Looked up when first needed: a pod that has finished does without.
    namespace: OnceCell<Option<&'a Labels>>,
}

impl Engine {
    pub(super) fn identity(&self, id: PodId) -> Option<Identity<'_>> {
        self.identity_of(&self.pods[id], &self.families[self.pods[id].family?.0])
    }

    pub(super) fn identity_of<'a>(
        &'a self,
        pod: &'a PodRecord,
        family: &'a Family,
    ) -> Option<Identity<'a>> {
        let namespace = OnceCell::new();
        Some(Identity { engine: self, pod, claims: pod.claims.as_ref()?, family, namespace })
    }
}

impl<'a> Identity<'a> {
    /// The request that it names, or else the only one of its role.
    pub fn request(&self) -> Option<(usize, &'a Request)> {
        let mut requests = self.family.requests().iter().enumerate();
        match &self.claims.request {
            Some(name) => requests.find(|(_, request)| request.name == *name),
            None => {
                let mut alike = requests.filter(|(_, request)| request.role == self.claims.role);
                alike.next().filter(|_| alike.next().is_none())
            }
        }
    }

    /// Its post, but for the application that it is charged to.
    pub fn post(&self) -> Post {
        let request = self.request();
        let stamped = self.pod.facts.stamp.as_ref().map(|stamp| stamp.role);
        let claimed = || match self.claims.gang.as_ref()? {
            GangClaim::MinMembers(min) => Some(Part { name: PartName::Annotated, min: *min }),
            GangClaim::PodGroup(name) => {
                Some(Part::new(PartName::PodGroup(name.clone()), self.min_member(name)?))
            }
            GangClaim::Malformed(_) => None,
        };
        Post {
            app: None,
            role: stamped.or(request.map(|(_, request)| request.role)).unwrap_or(self.claims.role),
            priority: self.pod.facts.priority,
            request: request.map(|(index, request)| (index as u8, request.priority)),
            part: request
                .and_then(|(_, request)| Part::of(request))
                .or_else(claimed)
                .filter(|part| part.min > 0)
                .map(Box::new),
        }
    }

    fn min_member(&self, pod_group: &Name) -> Option<u32> {
        self.engine
            .pod_groups
            .get(&Key::new(self.pod.key.namespace.clone(), pod_group.clone()))?
            .min_member
    }

    /// What the pods that name no queue or user follow, if this is a driver.
    pub fn lead(&self) -> Lead {
        let stamped = self.pod.facts.stamp.as_ref().map(|stamp| &stamp.queue);
        let queue = stamped.or(self.claims.queue.as_ref()).cloned();
        Lead { driver: self.pod.seniority, queue, user: self.claims.user.clone() }
    }

    fn namespace(&self) -> Option<&'a Labels> {
        *self.namespace.get_or_init(|| self.engine.namespaces.get(&self.pod.key.namespace))
    }

    pub fn knows_namespace(&self) -> bool {
        self.namespace().is_some()
    }

    fn namespace_label(&self, key: &str) -> Option<&'a Name> {
        filled(self.namespace()?, key)
    }

    /// The queue that it asks for.
    pub fn queue_name(&self) -> &'a str {
        let stamped = self.pod.facts.stamp.as_ref().map(|stamp| &stamp.queue);
        stamped
            .or_else(|| self.family.spec()?.queue.as_ref())
            .or(self.claims.queue.as_ref())
            .or_else(|| self.family.lead.as_ref()?.queue.as_ref())
            .or_else(|| self.namespace_label(labels::QUEUE))
            .map_or(DEFAULT_QUEUE, |name| name)
    }

    fn named_user(&self) -> Option<&'a Name> {
        self.namespace_label(labels::NAMED_USERS).filter(|&trusted| trusted == "true")?;
        let from_object = self.family.spec().and_then(|spec| spec.user.as_ref());
        from_object
            .or(self.claims.user.as_ref())
            .or_else(|| self.family.lead.as_ref()?.user.as_ref())
    }

    pub fn user(&self) -> Name {
        match (&self.pod.facts.stamp, self.named_user()) {
            (Some(stamp), _) => stamp.user.clone(),
            (None, Some(name)) if name.len() <= MAX_USER_LENGTH => {
                smol_str::format_smolstr!("user:{name}")
            }
            (None, _) => self.pod.key.namespace.clone(),
        }
    }

    fn queue(&self) -> Result<QueueId, Why> {
        let (tree, name, namespace) =
            (&self.engine.tree, self.queue_name(), &self.pod.key.namespace);
        let Some(id) = tree.find(name) else {
            return Err(Why::new(
                Reason::QueueNotFound,
                format!("queue \"{name}\" does not exist"),
            ));
        };
        if let (None, Some(fault)) = (tree.queues[id].index, &tree.queues[id].fault) {
            return Err(Why::new(
                Reason::QueueInvalid,
                format!("queue \"{name}\" is not Ready: {}", fault.message),
            ));
        }
        if let Some(home) = self.namespace_label(labels::QUEUE)
            && tree.lineage(id).all(|queue| queue.name != *home)
        {
            let message = format!(
                "namespace \"{namespace}\" is confined to queue \"{home}\" by its label {}, and \"{name}\" is outside it",
                labels::QUEUE
            );
            return Err(Why::new(Reason::QueueForbidden, message));
        }
        let refuses =
            |selector: &Selector| self.namespace().is_some_and(|labels| !selector.matches(labels));
        match tree.lineage(id).find(|queue| refuses(&queue.spec.namespace_selector)) {
            Some(queue) => Err(Why::new(
                Reason::QueueForbidden,
                format!(
                    "namespace \"{namespace}\" does not match the namespaceSelector of queue \"{}\"",
                    queue.name
                ),
            )),
            None => Ok(id),
        }
    }

    /// A pod that runs must be charged somewhere.
    pub fn queue_to_charge(&self) -> QueueId {
        let tree = &self.engine.tree;
        let home = || tree.find_ready(self.namespace_label(labels::QUEUE)?);
        self.queue()
            .ok()
            .or_else(home)
            .or_else(|| tree.find_ready(DEFAULT_QUEUE))
            .unwrap_or(tree.root)
    }

    pub fn queue_to_wait_in(&self) -> Result<QueueId, Why> {
        let refuse = |reason: Reason, message: String| Err(Why::new(reason, message));
        let application = &self.family.key.name;
        if let Some(cause) = &self.pod.facts.unsupported {
            return refuse(Reason::Unsupported, cause.to_string());
        }
        match (&self.family.object, &self.claims.request) {
            (Some(Err(cause)), _) => {
                let message = format!("Application \"{application}\" cannot be read: {cause}");
                return refuse(Reason::ApplicationNotFound, message);
            }
            (None, Some(request)) => {
                let message = format!(
                    "the pod names request \"{request}\" of Application \"{application}\", which does not exist"
                );
                return refuse(Reason::ApplicationNotFound, message);
            }
            (Some(Ok(_)), Some(request)) if self.request().is_none() => {
                let message = format!("Application \"{application}\" has no request \"{request}\"");
                return refuse(Reason::ApplicationNotFound, message);
            }
            _ => {}
        }
        if self.named_user().is_some_and(|name| name.len() > MAX_USER_LENGTH) {
            let message =
                format!("the annotation {} is longer than {MAX_USER_LENGTH} bytes", labels::USER);
            return refuse(Reason::UserLimit, message);
        }
        let queue = self.queue()?;
        match &self.claims.gang {
            Some(GangClaim::Malformed(text)) => refuse(
                Reason::GangIncomplete,
                format!(
                    "the annotation {} must be a whole number above zero, not {text:?}",
                    labels::MIN_MEMBERS
                ),
            ),
            // Binding it alone could start half of a gang whose PodGroup is a moment late.
            Some(GangClaim::PodGroup(name))
                if self.min_member(name).is_none() && self.post().part.is_none() =>
            {
                refuse(
                    Reason::GangIncomplete,
                    format!(
                        "PodGroup \"{name}\", which the label {POD_GROUP} names, does not exist"
                    ),
                )
            }
            _ => Ok(queue),
        }
    }
}

impl Part {
    fn new(name: PartName, min: u32) -> Self {
        Self { name, min: i32::try_from(min).unwrap_or(i32::MAX) }
    }

    pub fn of(request: &Request) -> Option<Self> {
        (request.min_count > 0)
            .then(|| Self::new(PartName::Request(request.name.clone()), request.min_count))
    }
}
