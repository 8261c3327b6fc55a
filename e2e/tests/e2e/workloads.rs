//! The examples in examples/workloads, and the demo.

use std::collections::BTreeSet;

use fairq_e2e::*;

fn example(name: &str) -> String {
    std::fs::read_to_string(root().join("examples/workloads").join(name)).must()
}

fn cluster_with(examples: &[&str]) -> Cluster {
    let c = Cluster::new();
    c.apply(
        &["setup.yaml"]
            .iter()
            .chain(examples)
            .map(|name| example(name))
            .collect::<Vec<_>>()
            .join("---\n"),
    );
    c
}

fn running(c: &Cluster) -> Vec<Value> {
    c.list(PODS).into_iter().filter(is_running).collect()
}

/// How many applications the running pods were bound as, and how many of the pods are drivers.
fn applications_and_drivers(c: &Cluster) -> (usize, usize) {
    let pods = running(c);
    let stamps = |part| pods.iter().map(move |pod| text(&pod["metadata"]["annotations"][part]));
    let applications: BTreeSet<_> = stamps("fairq.dev/bound-application").collect();
    (applications.len(), stamps("fairq.dev/bound-role").filter(|role| *role == "driver").count())
}

fn succeed(c: &Cluster, pods: &[Value]) {
    for pod in pods {
        c.patch(&format!("{}/status", pod_path(pod)), "status: {phase: Succeeded}");
    }
}

#[test]
fn the_demo_goes_as_it_is_told() {
    let c = Cluster::new();
    demo::play(&c);
    c.settles_evicting("etl: 17, research: 17", "etl: 23, research: 3");
}

#[test]
fn the_example_jobs_run_to_completion_and_the_gang_starts_whole() {
    let c = cluster_with(&["job.yaml"]);
    c.queue("workloads", "maxApplications: 1");
    c.nodes(1).cpu(7).create();
    c.controllers(&["job"]);
    c.start();
    let job = |name| c.get(&format!("/apis/batch/v1/namespaces/workloads/jobs/{name}"));
    for _ in 0..2 {
        c.eventually(|| running(&c).len(), 3);
        assert_eq!(applications_and_drivers(&c), (1, 0));
        succeed(&c, &running(&c));
    }
    c.eventually(|| job("resize-images")["status"]["succeeded"].clone(), 6);

    c.apply(&example("gang.yaml"));
    let unschedulable =
        |pod: &&Value| condition_of(pod, "PodScheduled")["reason"] == "Unschedulable";
    c.stays(|| c.list(PODS).iter().filter(unschedulable).count(), 4);
    c.nodes(1).cpu(2).create();
    c.eventually(|| running(&c).len(), 4);

    // The replacement of the last member is not left waiting for three that have succeeded.
    let members = running(&c);
    succeed(&c, &members[1..]);
    c.delete(&pod_path(&members[0]));
    succeed(&c, &[c.until("the replacement to run", || running(&c).pop())]);
    c.eventually(|| job("train")["status"]["succeeded"].clone(), 4);
}

#[test]
fn the_ray_example_is_one_application_whose_head_starts_with_two_workers() {
    let c = cluster_with(&[]);
    c.nodes(1).cpu(4).create();
    c.start();
    // As KubeRay makes pods of the templates.
    let ray = example("ray.yaml").into_json();
    let workers = &ray["spec"]["workerGroupSpecs"][0];
    for (role, group, count) in [("head", &ray["spec"]["headGroupSpec"], 1), ("worker", workers, 4)]
    {
        for number in 0..count {
            let mut pod = group["template"].clone();
            pod["metadata"]["name"] = json!(format!("{role}-{number}"));
            pod["metadata"]["labels"] =
                json!({"ray.io/cluster": name_of(&ray), "ray.io/node-type": role, "group": role});
            c.create(&pods_in("workloads"), pod);
        }
    }
    c.waits("head", "Unschedulable: 1");
    c.nodes(1).cpu(4).create();
    c.reaches("head: 1, worker: 3");
    assert_eq!(applications_and_drivers(&c), (1, 1));
}

#[test]
fn the_spark_example_holds_room_for_its_executors() {
    let c = cluster_with(&["spark.yaml"]);
    c.nodes(1).cpu(4).create();
    c.start();
    let script = example("spark-pi.sh");
    for (role, count) in [("driver", 1), ("executor", 2)] {
        let prefix = format!("spark.kubernetes.{role}.label.");
        let labels = script
            .split_whitespace()
            .filter_map(|word| word.strip_prefix(&prefix)?.split_once('='));
        let pods = c
            .pods(role, count)
            .no_app()
            .namespace("workloads")
            .memory("1408Mi")
            .label("spark-role", role);
        labels
            .fold(pods, |pods, (key, value)| pods.label(key, value))
            .label("spark-app-selector", "spark-7f")
            .create();
        c.reaches(json!({role: count}));
        c.eventually(|| c.amount("workloads", "allocated", "cpu"), 3.0);
    }
    assert_eq!(applications_and_drivers(&c), (1, 1));
}

#[test]
fn spark_needs_no_labels_of_fairqs_and_executors_follow_their_driver() {
    let c = Cluster::new();
    c.nodes(1).create();
    c.queue("sql", "maxApplications: 1");
    c.start();
    let spark = |role, count| {
        c.pods(role, count)
            .no_app()
            .label("spark-app-selector", "spark-7f")
            .label("spark-role", role)
    };
    spark("driver", 1).queue("sql").create();
    c.eventually(|| c.status("sql")["activity"].clone(), "Idle");
    spark("executor", 3).create();
    c.reaches("driver: 1, executor: 3");
    c.eventually(|| c.amount("sql", "allocated", "cpu"), 4.0);
    c.eventually(|| c.status("sql")["activity"].clone(), "Active");
    assert_eq!(applications_and_drivers(&c), (1, 1));
}
