//! `tree`, `apps` and `why`, for an administrator and for a tenant who may read one namespace's pods.

use std::process::Stdio;

use fairq_e2e::*;

/// Runs commands with the rights of a service account that may read the pods of `namespace`.
pub struct Tenant<'a> {
    cluster: &'a Cluster,
    kubeconfig: String,
}

impl<'a> Tenant<'a> {
    pub fn of(c: &'a Cluster, namespace: &str) -> Self {
        c.namespace(namespace, "");
        c.apply(&format!(
            "{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: ann, namespace: {namespace}}}}}
---
{{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {{name: ann, namespace: {namespace}}},
 rules: [{{apiGroups: [''], resources: [pods], verbs: [get, list]}}]}}
---
{{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding,
 metadata: {{name: ann, namespace: {namespace}}}, roleRef: {{kind: Role, name: ann}},
 subjects: [{{kind: ServiceAccount, name: ann}}]}}"
        ));
        let token = c.plane().token(namespace, "ann").must();
        let path = c.plane().write_kubeconfig("ann", &c.plane().url(), &token, namespace).must();
        let tenant = Self { cluster: c, kubeconfig: format!("--kubeconfig={}", path.display()) };
        let may_list = || c.kubectl(&[&tenant.kubeconfig, "auth", "can-i", "list", "pods"]).code;
        c.eventually(may_list, 0);
        tenant
    }

    pub fn cli(&self, args: &[&str]) -> Output {
        self.cluster.cli(&[args, &[&self.kubeconfig]].concat())
    }
}

#[track_caller]
pub fn parsed(output: Output) -> Value {
    serde_json::from_str(&output.success().must()).must()
}

/// Whether it has these words in this order, however the lines break.
fn has_words(text: &str, words: &str) -> bool {
    text.split_whitespace().collect::<Vec<_>>().join(" ").contains(words)
}

#[track_caller]
pub fn assert_says(text: &str, words: &str) {
    assert!(has_words(text, words), "no {words:?} in\n{text}");
}

/// Waits for one output that has all these phrases, and returns it. For what is read from statuses,
/// which are written one at a time and may show a pod before its reason.
#[track_caller]
pub fn comes_to_say(c: &Cluster, mut output: impl FnMut() -> String, phrases: &[&str]) -> String {
    let mut text = String::new();
    let lack = || {
        text = output();
        let missing = phrases.iter().find(|words| !has_words(&text, words));
        missing.map(|words| format!("no {words:?} in {text}"))
    };
    c.eventually(lack, None);
    text
}

#[track_caller]
pub fn assert_fails(output: Output, code: i32, words: &str) {
    assert_eq!((output.code, output.stdout.as_str()), (code, ""), "{}", output.stderr);
    assert_says(&output.stderr, words);
}

#[test]
fn anyone_sees_the_tree_and_a_watch_follows_it() {
    let c = Cluster::new();
    c.nodes(1).create();
    c.queue("a", "max: {cpu: 6}");
    c.queue("b", "guaranteed: {cpu: 4}");
    c.queue("lost", "parent: gone");
    let tenant = Tenant::of(&c, "red");
    assert_says(&tenant.cli(&["tree"]).success().must(), "No fairq has reported");
    c.start();
    c.pods("a", 8).queue("a").create();
    c.reaches("a: 6");
    let mut watch = c.plane().command(fairq_binary().must());
    watch.args(["tree", "--watch"]);
    let watch = c.spawn("watch", watch);
    c.until("the first frame", || watch.log().contains("cpu: 6 of 8").then_some(()));
    c.pods("b", 4).queue("b").create();
    c.until("starvation in the watch", || watch.log().contains("STARVED").then_some(()));
    c.eventually(|| ["a", "b", "root"].map(|q| c.amount(q, "allocated", "cpu")), [6.0, 2.0, 8.0]);
    c.eventually(|| c.shares(&["a", "b"]), [4.0, 4.0]);

    let phrases =
        ["├─ a 6 4 - 6 ■", "+]", "├─ b 2 4 4 - ■", "□|", "lost is not ready", "b has been starved"];
    let tree = comes_to_say(&c, || tenant.cli(&["tree"]).success().must(), &phrases);
    assert!(tree.lines().all(|line| line.chars().count() <= 80) && !tree.contains('\x1b'));
    let listed = parsed(tenant.cli(&["tree", "b", "-o", "json"]));
    assert_eq!(items(&listed["queues"]).len(), 1);
    assert_eq!(listed["queues"][0]["status"]["fairShare"]["cpu"], "4");
    assert_says(&c.cli(&["tree", "-o", "yaml"]).success().must(), "- name: root");
    assert_says(&c.cli(&["tree", "-r", "memory"]).success().must(), "of 1024 GiB");
    assert_fails(c.cli(&["tree", "defualt"]), 1, "no queue defualt; did you mean default?");
    assert_fails(c.cli(&["tree", "--pool", "x"]), 1, "there is no pool x");
}

#[test]
fn the_commands_keep_kubectls_habits() {
    let c = Cluster::fresh();
    c.queue("a", "");
    let fairq = || c.plane().command(fairq_binary().must());

    std::os::unix::fs::symlink(fairq_binary().must(), c.dir().join("kubectl-fairq")).must();
    let plugin = |args: &[&str]| {
        Output::of(c.command("kubectl").env("PATH", c.dir()).arg("fairq").args(args)).must()
    };
    assert_eq!(plugin(&["tree"]).success().must(), c.cli(&["tree"]).success().must());
    assert_fails(plugin(&["why"]), 2, "Usage: kubectl fairq why");

    let coloured = |variable| {
        let mut command = fairq();
        command.arg("tree").env_remove("NO_COLOR").env("CLICOLOR_FORCE", "1").env(variable, "1");
        Output::of(&mut command).must().stdout.contains('\x1b')
    };
    assert_eq!((coloured("OTHER"), coloured("NO_COLOR")), (true, false));

    for args in [&["tree"][..], &["tree", "--watch"], &["apps", "-o", "json"]] {
        let (reader, writer) = std::io::pipe().must();
        drop(reader);
        let output = Output::of(fairq().args(args).stdout(Stdio::from(writer))).must();
        assert_eq!((output.code, output.stderr.as_str()), (0, ""), "{args:?}");
    }

    assert_fails(c.cli(&["why", "nobody"]), 1, "there is no pod nobody in namespace default");
    assert_fails(c.cli(&["why", "../nodes/n0"]), 2, "invalid value");
    assert_fails(c.cli(&["apps", "-o", "xml"]), 2, "possible values: json, yaml");
    assert_fails(c.cli(&["tree", "--context", "other"]), 1, "other");
    let nowhere = format!("https://127.0.0.1:{}", free_port());
    let nowhere = c.plane().write_kubeconfig("nowhere", &nowhere, "token", "default").must();
    assert_fails(c.cli(&["tree", "--kubeconfig", &nowhere.to_string_lossy()]), 1, "refused");
    c.delete("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/queues.fairq.dev");
    c.until("a hint", || c.cli(&["tree"]).stderr.contains("install fairq").then_some(()));
}

#[test]
fn applications_are_listed_with_or_without_an_object() {
    let c = Cluster::new();
    c.nodes(1).create();
    c.queue("a", "max: {cpu: 2}");
    c.queue("shut", "state: Closed");
    c.namespace("red", "fairq.dev/queue: a");
    c.application("red/planned", "");
    c.start_with(&["--scheduler-name=batch"]);
    let pods = |group, count| c.pods(group, count).spec("schedulerName: batch");
    pods("web", 3).namespace("red").create();
    pods("late", 1).namespace("blue").queue("shut").create();
    c.pods("foreign", 1).namespace("red").create();
    c.reaches("web: 2");
    pods("big", 1).cpu(3).namespace("red").create();
    c.waits("web", "QueueLimit: 1");
    c.waits("big", "QueueLimit: 1");
    c.publishes_flags();

    let all = c.cli(&["apps", "-A"]).success().must();
    for words in
        ["blue late shut blue 0 1", "QueueClosed", "red planned a red 0 0", "red web a red 2 1 2"]
    {
        assert_says(&all, words);
    }
    assert!(!all.contains("foreign"), "{all}");
    assert!(!c.cli(&["apps", "-A", "--queue=shut"]).success().must().contains("web"));
    assert_fails(c.cli(&["apps"]), 0, "No applications found in namespace default.");

    let tenant = Tenant::of(&c, "red");
    let own = tenant.cli(&["apps"]);
    assert_says(&own.stdout, "web a red 2 1 2");
    // Its queue comes from the namespace's label, which the tenant cannot see. It is not `default`.
    assert_says(&own.stdout, "big ? red? 0 1");
    assert_says(&own.stderr, "Not seen with your rights: nodes, the namespace's labels");
    let listed = parsed(tenant.cli(&["apps", "-o", "json"]));
    assert_eq!(listed["applications"][1]["reason"], "QueueLimit");
    assert_fails(tenant.cli(&["apps", "-A"]), 1, "you may not list the pods of every namespace");
    assert_fails(tenant.cli(&["apps", "-n", "blue"]), 1, "pods of namespace blue");
}

#[test]
fn why_gives_an_administrator_and_a_tenant_the_same_reason_and_a_way_out() {
    let c = Cluster::new();
    c.nodes(1).cpu(16).create();
    c.queue("team", "");
    c.queue("capped", "parent: team, max: {cpu: 1}");
    c.queue("invalid", "parent: gone");
    c.queue("closed", "state: Closed");
    c.queue("private", "namespaceSelector: {matchLabels: {team: x}}");
    c.queue("users", "users: {max: {cpu: 1}}");
    c.queue("single", "maxApplications: 1");
    c.queue("drivers", "max: {cpu: 4}, maxDriverPercent: 25");
    let tenant = Tenant::of(&c, "red");
    let pod = |group| c.pods(group, 1).namespace("red");
    c.start();
    pod("first").queue("capped").app("one").create();
    pod("first").queue("users").app("two").create();
    pod("first").queue("single").app("three").create();
    pod("first").queue("drivers").app("four").driver().create();
    c.reaches("first: 4");

    let cases = [
        (pod("a").queue("caped"), "QueueNotFound", "Did you mean capped?"),
        (pod("b").queue("team"), "QueueNotLeaf", ": capped."),
        (pod("c").queue("invalid"), "QueueInvalid", "Fix queue invalid"),
        (pod("d").queue("closed"), "QueueClosed", "Set spec.state of queue closed to Open"),
        (pod("e").queue("private"), "QueueForbidden", r#"{"team":"x"}} of queue private"#),
        (pod("f").queue("capped"), "QueueLimit", "Raise spec.max.cpu of queue capped to 2"),
        (pod("g").queue("users"), "UserLimit", "Raise spec.users.max"),
        (pod("h").queue("single"), "ApplicationLimit", "maxApplications of queue single to 2"),
        (pod("i").queue("drivers").driver(), "DriverLimit", "maxDriverPercent of queue drivers"),
        (pod("j").request("worker"), "ApplicationNotFound", "Application j in namespace red"),
        (pod("k").gang(3), "GangIncomplete", "Its application has 1 pod"),
        (
            pod("l").spec("resourceClaims: [{name: gpu, resourceClaimName: gpu}]"),
            "Unsupported",
            "default-scheduler",
        ),
        (pod("m").cpu(99), "Unschedulable", "it would not fit an empty node"),
    ];
    let cases = cases.map(|(pods, reason, advice)| (pods.create().remove(0), reason, advice));
    c.eventually(|| c.amount("capped", "allocated", "cpu"), 1.0);
    c.eventually(|| c.status("single")["admittedApplications"].clone(), json!(1));
    for (name, reason, advice) in cases {
        c.waits(&name[..1], json!({reason: 1}));
        for answer in [c.cli(&["why", &format!("red/{name}")]), tenant.cli(&["why", &name])] {
            let answer = answer.success().must();
            assert!(answer.lines().next().unwrap().ends_with(reason), "{answer}");
            assert_says(&answer, advice);
        }
    }
    let limit = &parsed(c.cli(&["why", "-n", "red", "pod/g-1", "-o", "json"]))["limit"];
    assert_eq!((&limit["limit"], &limit["used"]), (&json!("1"), &json!("1")));
    assert_says(&c.cli(&["why", "red/m-1"]).stdout, "the most that any node has is 16");
    assert_says(&tenant.cli(&["why", "m-1"]).stdout, "Not seen with your rights: nodes");

    pod("gated").spec("schedulingGates: [{name: example.com/quota}]").create();
    pod("foreign").spec("schedulerName: default-scheduler").create();
    for (name, words) in [
        ("gated-1", "must remove them: example.com/quota"),
        ("foreign-1", "belongs to default-scheduler, not to fairq"),
        ("first-1", "it is bound to node n0"),
    ] {
        assert_says(&c.cli(&["why", "-n", "red", name]).success().must(), words);
        assert_says(&tenant.cli(&["why", name]).success().must(), words);
    }
    assert_fails(tenant.cli(&["why", "default/a-1"]), 1, "forbidden");
}

#[test]
fn why_tells_when_a_starved_queue_will_preempt_and_when_no_scheduler_runs() {
    let c = Cluster::new();
    c.nodes(1).cpu(2).create();
    c.queues(&["a", "b"], "");
    c.preempt_after("2h");
    let tenant = Tenant::of(&c, "red");
    let fairq = c.start_with(&["--leader-elect=true"]);
    c.pods("a", 2).queue("a").create();
    c.reaches("a: 2");
    c.pods("b", 1).queue("b").namespace("red").create();
    c.waits("b", "Unschedulable: 1");
    c.eventually(|| c.condition("b", "Starved")["status"].clone(), json!("True"));
    c.publishes_flags();
    let answer = c.cli(&["why", "red/b-1"]).success().must();
    assert_says(&answer, "after its queue evicts 1 pod");
    assert_says(&answer, "b 0 1 1 - -");
    assert_says(&tenant.cli(&["why", "b-1"]).success().must(), "It may preempt in 1h5");

    fairq.signal("TERM");
    fairq.wait();
    c.pods("new", 1).cpu("0").namespace("red").create();
    let answer = c.cli(&["why", "red/new-1"]).success().must();
    for words in ["has room", "Start fairq.", "fairq is not running: its lease"] {
        assert_says(&answer, words);
    }
    assert_says(&c.cli(&["tree"]).success().must(), "fairq is not running");
    assert_says(&tenant.cli(&["why", "new-1"]).success().must(), "with no answer from fairq");
}
