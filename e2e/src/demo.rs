//! The story that `make demo` tells: idle applications do not dilute the shares of busy ones.

use crate::{Cluster, Fields, Must};

const QUEUES: [&str; 4] = ["notebooks", "reports", "etl", "research"];

/// Plays the story with real Jobs, and fails if it does not go as told.
#[track_caller]
pub fn play(c: &Cluster) {
    c.controllers(&["job", "garbagecollector"]);
    c.nodes(3).cpu(14).memory("56Gi").create();
    c.queues(&QUEUES, "");
    c.preempt_after("3s");
    c.start();
    println!(
        "\n42 CPUs, and four queues of equal weight. A starved queue preempts after 3 seconds here."
    );

    println!(
        "\n1. Two Spark shells start, in `notebooks` and `reports`, and sit idle on their drivers."
    );
    for queue in ["notebooks", "reports"] {
        c.pods(queue, 1).queue(queue).driver().job();
    }
    follow(c, [1, 1, 0, 0], "notebooks: 1, reports: 1");

    println!(
        "\n2. `etl` submits a Job of 50 pods. Nobody else wants the room, so it takes all 40 free CPUs."
    );
    c.pods("etl", 50).queue("etl").job();
    follow(c, [1, 1, 40, 0], "etl: 40");

    println!(
        "\n3. `research` arrives with 50 pods. YARN would count four active queues, and let it preempt up to"
    );
    println!(
        "   a quarter. Here an idle queue is owed only what it uses, so the newcomer wins back half."
    );
    c.pods("research", 50).queue("research").job();
    follow(c, [1, 1, 20, 20], "etl: 20, research: 20");

    println!("\n4. The shell in `notebooks` asks for 6 workers, and is owed them at once.");
    c.pods("workers", 6).queue("notebooks").app("notebooks").job();
    follow(c, [7, 1, 17, 17], "notebooks: 1, reports: 1, workers: 6, etl: 17, research: 17");

    let evicted: Vec<_> =
        c.evicted().iter().map(|(queue, count)| format!("{count} from `{queue}`")).collect();
    println!("\nEvicted in all: {}. Their Jobs have made them again.", evicted.join(", "));
}

/// Prints each change until the queues use and are owed these CPUs, and then the whole tree.
#[track_caller]
fn follow(c: &Cluster, expected: [u32; 4], running: impl Fields) {
    let mut last = String::new();
    let observe = || {
        let state = QUEUES
            .map(|queue| ["allocated", "fairShare"].map(|field| c.amount(queue, field, "cpu")));
        let cells = QUEUES
            .iter()
            .zip(state)
            .map(|(queue, [used, share])| format!("{queue} {used:>2}/{share:<2}"));
        let line = cells.collect::<Vec<_>>().join("   ");
        if line != last {
            println!("   CPUs used/owed:  {line}");
            last = line;
        }
        state
    };
    c.eventually(observe, expected.map(|cpus| [f64::from(cpus); 2]));
    c.reaches(running);
    println!("\n   $ fairq tree");
    c.cli(&["tree"]).success().must().lines().for_each(|line| println!("   {line}"));
}
