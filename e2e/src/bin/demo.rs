//! Starts a control plane and fairq, plays the demo, and leaves them up to be explored.

use std::io::{IsTerminal, stdin, stdout};

use anyhow::Result;
use fairq_e2e::{Cluster, demo, fairq_binary, program};

fn main() -> Result<()> {
    let (kubectl, fairq) = (program("kubectl")?, fairq_binary()?);
    println!(
        "Starting etcd, kube-apiserver, the Job controller and fairq on loopback. The nodes are stand-ins."
    );
    let cluster = Cluster::fresh();
    demo::play(&cluster);

    println!("\nWhile the demo runs, try these in another terminal:\n");
    println!("   export KUBECONFIG={}", cluster.plane().kubeconfig().display());
    println!("   {} get queues,jobs", kubectl.display());
    println!("   {} delete job research", kubectl.display());
    println!("   {} tree\n", fairq.display());
    if stdin().is_terminal() && stdout().is_terminal() {
        println!("Press Enter to stop the cluster and remove its files.");
        stdin().read_line(&mut String::new())?;
    } else {
        println!("This is not a terminal, so the cluster stops now.");
    }
    Ok(())
}
