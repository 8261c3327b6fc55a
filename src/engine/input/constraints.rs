//! Everything in a pod's spec, but its size, that says where it may go or would rather go.

use super::{Disk, Labels, Operator, Requirement, Selector, Toleration};
use crate::Name;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Constraints {
    pub node_selector: Labels,
    pub tolerations: Vec<Toleration>,
    /// What most pods do without. Made by `Rules::boxed`.
    pub rules: Option<Box<Rules>>,
}

impl Constraints {
    pub fn rules(&self) -> &Rules {
        static NONE: Rules = Rules::NONE;
        self.rules.as_deref().unwrap_or(&NONE)
    }

    /// The one node that its required affinity names, as a DaemonSet's pods have.
    pub fn pinned_node(&self) -> Option<&Name> {
        let mut names = self.rules().node_affinity.as_ref()?.iter().map(NodeTerm::named_node);
        let first = names.next()??;
        names.all(|name| name == Some(first)).then_some(first)
    }
}

impl From<Rules> for Constraints {
    fn from(rules: Rules) -> Self {
        Self { rules: rules.boxed(), ..Self::default() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Rules {
    /// Required. One term must match, so `Some` of none matches no node.
    pub node_affinity: Option<Vec<NodeTerm>>,
    pub preferred_nodes: Vec<Weighted<NodeTerm>>,
    /// Of containers and sidecars, but not of ordinary init containers.
    pub host_ports: Vec<HostPort>,
    /// Required.
    pub affinity: Vec<PodTerm>,
    /// Required.
    pub anti_affinity: Vec<PodTerm>,
    /// Preferred affinity, and with its weights negated, preferred anti-affinity.
    pub preferred_pods: Vec<Weighted<PodTerm>>,
    pub spread: Vec<Spread>,
    /// Only those that bear on placement: no secrets, projections, `emptyDir` or inline `csi`.
    pub volumes: Vec<PodVolume>,
}

impl Rules {
    const NONE: Self = Self {
        node_affinity: None,
        preferred_nodes: Vec::new(),
        host_ports: Vec::new(),
        affinity: Vec::new(),
        anti_affinity: Vec::new(),
        preferred_pods: Vec::new(),
        spread: Vec::new(),
        volumes: Vec::new(),
    };

    /// `None` if there are no rules.
    pub fn boxed(self) -> Option<Box<Self>> {
        (self != Self::NONE).then(|| Box::new(self))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Weighted<T> {
    pub weight: i32,
    pub term: T,
}

/// A `NodeSelectorTerm`. All of it must hold, and an empty one matches no node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct NodeTerm {
    /// `matchExpressions`.
    pub labels: Selector,
    /// `matchFields`.
    pub fields: Vec<Requirement>,
}

impl NodeTerm {
    /// The only field that a term can read.
    pub const NAME_FIELD: &'static str = "metadata.name";

    pub fn named_node(&self) -> Option<&Name> {
        self.fields.iter().find_map(|field| match (field.operator, field.values.as_slice()) {
            (Operator::In, [name]) if field.key == Self::NAME_FIELD => Some(name),
            _ => None,
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct HostPort {
    /// `hostPort`, above zero.
    pub port: u16,
    pub protocol: Protocol,
    /// `hostIP`. `None` is an empty one or `0.0.0.0`; `::` is an address like any other.
    pub address: Option<Name>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Protocol {
    #[default]
    Tcp,
    Udp,
    Sctp,
}

/// A `PodAffinityTerm`. The API server has already merged `matchLabelKeys` and `mismatchLabelKeys`
/// into the selector.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PodTerm {
    /// `None`, a null `labelSelector`, matches no pod.
    pub selector: Option<Selector>,
    /// With none of these and no `namespace_selector`, the term reads its own pod's namespace.
    pub namespaces: Vec<Name>,
    /// Adds to `namespaces`. An empty selector adds them all.
    pub namespace_selector: Option<Selector>,
    pub topology_key: Name,
}

/// A `TopologySpreadConstraint`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Spread {
    pub topology_key: Name,
    pub max_skew: u32,
    /// `DoNotSchedule`, as against `ScheduleAnyway`.
    pub required: bool,
    /// `None`, a null `labelSelector`, matches no pod.
    pub selector: Option<Selector>,
    /// As written. The engine adds the pod's own values to the selector.
    pub match_label_keys: Vec<Name>,
    pub min_domains: u32,
    /// `nodeAffinityPolicy: Honor`.
    pub honors_node_affinity: bool,
    /// `nodeTaintsPolicy: Honor`.
    pub honors_taints: bool,
}

/// The defaults of Kubernetes, and the strictest values where it has none.
impl Default for Spread {
    fn default() -> Self {
        Self {
            topology_key: Name::default(),
            max_skew: 1,
            required: true,
            selector: None,
            match_label_keys: Vec::new(),
            min_domains: 1,
            honors_node_affinity: true,
            honors_taints: false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum PodVolume {
    /// A `persistentVolumeClaim`, in the pod's namespace.
    Claim(Name),
    /// A generic ephemeral volume: the claim `<pod>-<volume>`, which the pod with this UID must control.
    Ephemeral { claim: Name, pod_uid: Name },
    /// An in-tree cloud disk, under the CSI driver that replaced it. It counts against attach limits.
    Attached(Disk),
    /// A disk that pods of one node cannot both use, unless both say `shared`.
    ///
    /// | Source | `id` | `shared` |
    /// |---|---|---|
    /// | `gcePersistentDisk` | `gce/<pdName>` | `readOnly` |
    /// | `awsElasticBlockStore` | `ebs/<volumeID>` | never |
    /// | `iscsi` | `iscsi/<iqn>` | `readOnly` |
    /// | `rbd` | `rbd/<monitor>/<pool>/<image>`, once for each monitor | `readOnly` |
    ///
    /// The first two are also `Attached`.
    Exclusive { id: Name, shared: bool },
}
