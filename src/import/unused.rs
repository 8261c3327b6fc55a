//! Why a setting that nothing took does not carry over.

/// The first row with a word that the key holds explains it.
const EXPLANATIONS: &[(&[&str], &str)] = &[
    (
        &[
            "auto-create-child-queue",
            "auto-queue-creation",
            "leaf-queue-template",
            "maxChildResources",
            "queue.auto.refresh",
        ],
        "fairq creates no queues by itself. Users share a leaf fairly without one each; see users in a \
         Queue's spec.",
    ),
    (
        &["queuePlacementPolicy", "queue-mappings", "mapping-rule"],
        "There are no placement rules. A pod's queue is its label fairq.dev/queue, else its namespace's, \
         else default.",
    ),
    (
        &["maxContainerAllocation", "maximum-allocation"],
        "A queue does not limit the size of a pod. A LimitRange in the namespace does.",
    ),
    (
        &[
            "per-node-heartbeat",
            "schedule-asynchronously",
            "multi-node",
            "reservations-continue",
            "skip-allocate",
            "lazy-preemption",
            "user-metrics",
            "fail-fast",
            "underutilized-preemption",
        ],
        "This tunes YARN's own machinery, which fairq does not have.",
    ),
    (
        &["eservation", "reservable", "average-capacity", "instantaneous-max-capacity"],
        "fairq has no reservations ahead of time.",
    ),
    (&["locality"], "Locality is set for each request of an Application, with a delay in seconds."),
    (
        &["application-lifetime"],
        "fairq ends no application for its age. Set activeDeadlineSeconds on the Job or pod.",
    ),
    (
        &["default-application-priority", "max_priority", "workflow-priority"],
        "Priority comes from the pod's PriorityClass or its Application, and orders only one user's \
         applications.",
    ),
    (&[".priority"], "Queues have no priority. Use a weight or a guarantee."),
    (&["size-based-weight"], "An application's weight does not depend on its size."),
    (
        &["intra-queue-preemption"],
        "One switch covers preemption between queues and between the users of one.",
    ),
    (
        &["default-node-label-expression"],
        "A queue does not steer its pods. Give them a nodeSelector for the pool.",
    ),
    (
        &["maxRunningApps", "max-parallel-apps"],
        "A limit on applications cannot name one user; users.maxApplications holds for each alike.",
    ),
];

pub fn explain(key: &str) -> &'static str {
    let found = EXPLANATIONS.iter().find(|(words, _)| words.iter().any(|word| key.contains(word)));
    found.map_or(
        "This has no effect where it stands: it is overridden, belongs to no queue that is listed, or \
         is no setting of this scheduler.",
        |(_, explanation)| explanation,
    )
}
