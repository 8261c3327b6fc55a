//! The Application resource. Comments on fields are what `kubectl explain` shows.

use std::collections::BTreeMap;

use fairq_engine::{self as engine, Name};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::selector::labels;
use super::{
    ApplicationStatus, LabelValue, MAX_QUEUE_NAME, MAX_REQUESTS, MAX_RESOURCES, Quantity, Span,
    resource_list, rules,
};

/// The application's queue, user and kinds of pod. Every field is optional.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "fairq.dev",
    version = "v1alpha1",
    kind = "Application",
    namespaced,
    status = "ApplicationStatus",
    shortname = "fqapp",
    category = "fairq",
    doc = "An Application describes pods that something else creates, and that name it with the label \
           fairq.dev/application. Pods need one only to name a request."
)]
#[serde(default, rename_all = "camelCase")]
pub struct ApplicationSpec {
    /// The leaf queue to run in. Default: the label fairq.dev/queue of its pods, else that of its
    /// namespace, else the queue default.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", length(max = MAX_QUEUE_NAME), pattern(rules::OBJECT_NAME.regex))]
    pub queue: Option<Name>,
    /// Whose application this is. It counts only in a namespace labelled fairq.dev/named-users=true;
    /// elsewhere the user is the namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", length(min = 1, max = 253))]
    pub user: Option<Name>,
    /// Its place among one user's applications; higher goes first. Default: its pods' priority.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<i32>,
    /// How long room is held for members that do not exist yet. At most 1h. Default: 5m.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-validations" = [rules::DURATION, rules::AT_MOST_AN_HOUR]))]
    pub gang_timeout: Option<Span>,
    /// Its kinds of pod. A pod names its request with the label fairq.dev/request.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(
        length(max = MAX_REQUESTS),
        extend("x-kubernetes-validations" = [rules::ONE_SIZE_PER_REQUEST])
    )]
    pub requests: Vec<Request>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    /// Unique in the application.
    #[schemars(with = "String", length(max = 63), pattern(rules::REQUEST_NAME.regex))]
    pub name: Name,
    /// Driver, or Worker, the default. A driver counts against the queue's driver limit, and is evicted
    /// only with its whole application.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<Role>,
    /// Its place among the application's requests; higher goes first. Default: 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<i32>,
    /// How many of these pods the application cannot do without. All the minCounts together are its
    /// gang, which is placed whole or not at all. Default: 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = 100_000))]
    pub min_count: Option<u32>,
    /// The size of a member that does not exist yet, as a quantity (4, 500m, 16Gi) for each resource. A
    /// pod that exists counts at its real size.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, Quantity>", extend("maxProperties" = MAX_RESOURCES))]
    pub resources: BTreeMap<Name, Quantity>,
    /// The nodes that these pods wait for, before they take any other.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub locality: Option<Locality>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Role {
    Driver,
    Worker,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Locality {
    /// The labels of the preferred nodes.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, LabelValue>", extend("maxProperties" = 32, "x-kubernetes-validations" = [rules::LABEL_KEYS]))]
    pub match_labels: BTreeMap<Name, LabelValue>,
    /// How long after its creation a pod takes any node. Default: 30s.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub relax_after: Option<Span>,
}

impl ApplicationSpec {
    /// An error names the field. Only an object stored under another schema can have one.
    pub fn to_engine(&self) -> Result<engine::Application, String> {
        let request = |(at, request): (usize, &Request)| {
            request.to_engine().map_err(|error| format!("spec.requests[{at}].resources.{error}"))
        };
        Ok(engine::Application {
            queue: self.queue.clone(),
            user: self.user.clone(),
            priority: self.priority,
            gang_timeout: self.gang_timeout.map(Span::duration),
            requests: self.requests.iter().enumerate().map(request).collect::<Result<_, _>>()?,
        })
    }
}

impl Request {
    fn to_engine(&self) -> Result<engine::Request, String> {
        Ok(engine::Request {
            name: self.name.clone(),
            role: match self.role {
                Some(Role::Driver) => engine::Role::Driver,
                Some(Role::Worker) | None => engine::Role::Worker,
            },
            priority: self.priority.unwrap_or(0),
            min_count: self.min_count.unwrap_or(0),
            resources: resource_list(&self.resources)?,
            locality: self.locality.as_ref().map(|locality| engine::Locality {
                match_labels: labels(&locality.match_labels),
                relax_after: locality
                    .relax_after
                    .map_or(engine::DEFAULT_RELAX_AFTER, Span::duration),
            }),
        })
    }
}
