//! Runner pools. Their scripts run as their pods would run them, against stand-ins for the
//! provider's API and for its runner program.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use super::{assert_says, await_reason, expand, names, pod, variables};
use crate::promotion::stand_in::{StandIn, reply};
use crate::support::fixtures::With;
use crate::support::{
    self, Kubectl, Process, Run, Signal, Tenant, eventually, eventually_eq, until,
};

const TOKEN: &str = "long-lived-token";
const RUNNER: &str = "cart-dev-runner";

/// Stands in for a runner: notes what a job would see, and runs until it is stopped.
const LISTENER: &str = r#"trap 'echo stopped >>log; exit' TERM
env >job-env
echo listening >>log
for _ in {1..1200}; do [[ -e crash ]] && exit 3; sleep 0.1; done"#;

fn example() -> Value {
    serde_saphyr::from_str(include_str!("../../../examples/staging/runners.yaml")).unwrap()
}

/// Stores the token as one made from a file is, with a line break.
fn store_token(shop: &Tenant, key: &str) {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "runner-token"},
        "stringData": {key: format!("{TOKEN}\n")}});
    shop.apply(&secret).ok();
}

fn program(folder: &Path, name: &str, script: &str) {
    let path = folder.join(name);
    fs::write(&path, format!("#!/usr/bin/env bash\n{script}\n")).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

fn read(folder: &Path, name: &str) -> String {
    fs::read_to_string(folder.join(name)).unwrap_or_default()
}

/// A container's `command` or its probe's, run in `folder`, whose programs come first on PATH.
fn command(shop: &Kubectl, container: &Value, words: &Value, folder: &Path) -> Command {
    let variables = variables(shop, container);
    let words = words.as_array().unwrap().iter();
    let words = words.map(|word| expand(word.as_str().unwrap(), &variables));
    let path = format!("{}:{}", folder.display(), std::env::var("PATH").unwrap());
    // A shell's background job ignores SIGQUIT, and bash cannot trap what it inherits as ignored.
    let mut command = Command::new("env");
    command.arg("--default-signal");
    command.args(words).current_dir(folder).env_clear();
    command
        .envs(&variables)
        .env("PATH", path)
        .env("HANDOVER", folder)
        .env("TMPDIR", folder);
    command
}

/// Deploys the pool, and gives its runner and registrar containers, and a folder where curl notes its arguments.
fn deploy(shop: &Tenant, pool: &Value) -> (Value, Value, tempfile::TempDir) {
    shop.apply(pool).ok();
    await_reason(shop, "cirunnerpool/cart", "RunnerReady");
    let (folder, curl) = (support::scratch(), which::which("curl").unwrap());
    let script = format!("echo \"$*\" >>arguments; exec {curl:?} \"$@\"");
    program(folder.path(), "curl", &script);
    let [runner, agent, registrar] =
        [0, 1, 2].map(|index| pod(shop, RUNNER)["containers"][index].take());
    // Jobs run in these two.
    assert!(!json!([runner, agent]).to_string().contains("runner-token"));
    (runner, registrar, folder)
}

#[test]
fn a_github_runner_registers_and_deregisters() {
    support::need(&["bash", "curl"]);
    let sandbox = support::shared();
    let github = StandIn::start(|request| {
        let kind = request
            .line()
            .replace("POST /api/v3/repos/shop/cart/actions/runners/", "");
        if request.header("authorization") != format!("Bearer {TOKEN}") {
            return reply(401, &[], &json!({"message": "Bad credentials"}));
        }
        reply(201, &[], &json!({"token": kind.to_uppercase()}))
    });
    let shop = sandbox.tenant("github");
    store_token(&shop, "github-token");
    let (runner, registrar, folder) =
        deploy(&shop, &example().with("/spec/githubURL", github.url()));
    let folder = folder.path();
    program(
        folder,
        "config.sh",
        r#"echo "$* with $ACTIONS_RUNNER_INPUT_TOKEN" >>log"#,
    );
    program(folder, "run.sh", LISTENER);
    let start = || command(&shop, &runner, &runner["command"], folder);
    let mut probe = command(
        &shop,
        &runner,
        &runner["readinessProbe"]["exec"]["command"],
        folder,
    );

    let start_registrar = || command(&shop, &registrar, &registrar["command"], folder);
    let mut revoked = Process::spawn(start_registrar().env("GITHUB_PAT", "revoked"));
    start().run().fails(&["cannot register"]);
    assert!(revoked.stop(Signal::TERM).success());
    assert!(revoked.log().contains("401") && !revoked.log().contains("revoked"));
    probe.run().exits(1);

    let mut registrar = Process::spawn(&mut start_registrar());
    let mut process = Process::spawn(&mut start());
    until("the runner", || read(folder, "log").contains("listening"));
    probe.run().ok();
    assert!(process.stop(Signal::TERM).success(), "{}", process.log());
    let registration = format!(
        "--unattended --replace --url {}/shop/cart --name pod-1 \
         --labels self-hosted,cart-dev,staging --work _work with REGISTRATION-TOKEN",
        github.url()
    );
    let removal = "remove with REMOVE-TOKEN\n";
    let wanted = format!("{registration}\nlistening\nstopped\n{removal}");
    assert_eq!(read(folder, "log"), wanted);
    probe.run().exits(1);
    for seen in [
        read(folder, "arguments"),
        read(folder, "job-env"),
        process.log(),
        registrar.log(),
    ] {
        assert!(!seen.contains(TOKEN) && !seen.contains("-TOKEN"), "{seen}");
    }

    fs::write(folder.join("crash"), "").unwrap();
    start().run().exits(3);
    assert!(read(folder, "log").ends_with(&format!("listening\n{removal}")));
    assert!(registrar.stop(Signal::TERM).success());
}

#[test]
fn a_gitlab_runner_registers_and_deregisters() {
    support::need(&["bash", "curl"]);
    let sandbox = support::shared();
    let gitlab = StandIn::start(|request| match request.line().as_str() {
        _ if request.header("private-token") != TOKEN => reply(401, &[], &json!({})),
        "GET /api/v4/projects/shop%2Fweb%2Fcart" => {
            reply(200, &[], &json!({"id": 42, "namespace": {"id": 7}}))
        }
        "POST /api/v4/user/runners" => reply(201, &[], &json!({"id": 9, "token": "glrt-a_b.c"})),
        "DELETE /api/v4/runners/9" => reply(200, &[], &json!({})),
        _ => reply(404, &[], &json!({})),
    });
    let shop = sandbox.tenant("gitlab");
    store_token(&shop, "gitlab-token");
    let pool = example()
        .with("/spec/ciProvider", "gitlab")
        .with("/spec/repository", "shop/web/cart")
        .with("/spec/githubURL", gitlab.url() + "/");
    let (runner, registrar, folder) = deploy(&shop, &pool);
    let folder = folder.path();
    assert_eq!(runner["image"], "gitlab/gitlab-runner:v18.11.0");
    let script = format!("echo \"$*\" >>arguments; cp \"$3\" seen.toml\n{LISTENER}");
    program(folder, "gitlab-runner", &script);

    let mut registrar = Process::spawn(&mut command(
        &shop,
        &registrar,
        &registrar["command"],
        folder,
    ));
    let mut process = Process::spawn(&mut command(&shop, &runner, &runner["command"], folder));
    until("the runner", || read(folder, "log").contains("listening"));
    assert_eq!(
        gitlab.seen("POST")[0].json(),
        json!({"runner_type": "project_type", "project_id": 42, "description": "pod-1",
            "tag_list": ["self-hosted", "cart-dev", "staging"], "run_untagged": false})
    );
    let settings = format!("url = \"{}\"\nid = 9\ntoken = \"glrt-a_b.c\"", gitlab.url());
    assert!(read(folder, "seen.toml").contains(&settings));
    assert!(gitlab.seen("DELETE").is_empty());
    // This is the stop signal of GitLab's image. The kubelet sends it to every container at once.
    std::thread::scope(|scope| {
        scope.spawn(|| assert!(registrar.stop(Signal::QUIT).success()));
        assert!(process.stop(Signal::QUIT).success(), "{}", process.log());
    });
    assert_eq!(read(folder, "log"), "listening\nstopped\n");
    assert_eq!(gitlab.seen("DELETE /api/v4/runners/9").len(), 1);
    for seen in [
        read(folder, "arguments"),
        read(folder, "job-env"),
        process.log(),
        registrar.log(),
    ] {
        assert!(!seen.contains(TOKEN) && !seen.contains("glrt-"), "{seen}");
    }
}

#[test]
fn the_build_agent_answers_with_the_runners_rights() {
    support::need(&["bash"]);
    let sandbox = support::shared();
    let shop = sandbox.tenant("agent");
    store_token(&shop, "github-token");
    shop.apply(&example()).ok();
    await_reason(&shop, "cirunnerpool/cart", "RunnerReady");
    let builds = support::scratch();
    let (builds, namespace) = (builds.path(), &shop.namespace);
    // Nothing can attach to a simulated pod, so `run` alone is a stand-in.
    let kubectl = format!(
        "[[ $1 == run ]] && echo \"$*\" && exec cat\n\
         exec {:?} --kubeconfig {:?} -n {namespace} --as system:serviceaccount:{namespace}:{RUNNER} \"$@\"",
        which::which("kubectl").unwrap(),
        shop.kubeconfig,
    );
    program(builds, "kubectl", &kubectl);
    let agent = &pod(&shop, RUNNER)["containers"][1];
    let mut start = command(&shop, agent, &agent["command"], builds);
    let mut process = Process::spawn(start.env("HOME", builds));
    let ask = |name: &str, trigger: &str, prefix: &str, inputs: &[(&str, &str)]| {
        for (suffix, text) in inputs.iter().chain(&[(trigger, "")]) {
            fs::write(builds.join(format!("{name}.{suffix}")), text).unwrap();
        }
        let file = |suffix| format!("{name}.{prefix}{suffix}");
        until(&file("done"), || builds.join(file("done")).exists());
        read(builds, &file("exitcode")) + &read(builds, &file("log"))
    };

    let inputs = [
        ("tar.gz", "context"),
        ("dest", "registry:5000/cart:2\n"),
        ("dockerfile", "a b"),
    ];
    let built = ask("Cart_2", "request", "", &inputs);
    assert!(built.starts_with("0\nrun kaniko-cart-2-"), "{built}");
    let options = "-- --context=tar://stdin --destination=registry:5000/cart:2 --dockerfile=a b ";
    assert!(
        built.contains(options) && built.ends_with("\ncontext"),
        "{built}"
    );
    assert!(ask("empty", "request", "", &[]).starts_with("1\n"));

    let manifest = super::environment("cart", json!([])).to_string();
    let applied = ask("cart", "apply", "apply-", &[("yaml", &manifest)]);
    assert!(
        applied.starts_with("0\n") && applied.contains("cart created"),
        "{applied}"
    );
    await_reason(&shop, "dse/cart", super::READY);
    let script = "kubectl rollout status deployment/cart && kubectl get pods -n default";
    let ran = ask("wait", "kubectl", "kubectl-", &[("sh", script)]);
    assert!(
        ran.starts_with("1\n") && ran.contains("rolled out"),
        "{ran}"
    );
    assert!(ran.contains("pods is forbidden"), "{ran}");
    assert!(process.stop(Signal::TERM).success());
}

#[test]
fn a_pool_waits_for_gates_and_its_token_and_takes_its_rights_along() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("pool");
    let gate = shop.freeze();
    let developer = shop.user(&support::unique("developer"), "edit");
    developer.apply(&example().with("/spec/replicas", 2)).ok();
    assert_says(
        &await_reason(&shop, "cirunnerpool/cart", "HeldByGate"),
        &gate,
    );
    assert_eq!(names(&shop), "");
    shop.lift(&gate);
    let status = await_reason(&shop, "cirunnerpool/cart", "SecretNotFound");
    assert_says(&status, "has no value for github-token");
    store_token(&shop, "github-token");
    let status = await_reason(&shop, "cirunnerpool/cart", "RunnerReady");
    assert_eq!(
        (&status["readyRunners"], &status["runnerRegistered"]),
        (&json!(2), &json!(true))
    );

    let second = example().with("/metadata/name", "second");
    developer.apply(&second).ok();
    await_reason(&shop, "cirunnerpool/second", "NameTaken");
    developer.kubectl("delete cirunnerpool/second").ok();
    let renamed = example().with("/spec/githubUsername", "Other");
    developer.apply(&renamed).ok();
    let objects = "Deployment/other-runner RoleBinding/other-runner ServiceAccount/other-runner";
    eventually_eq("the old runner to go", objects, || names(&shop));
    developer.kubectl("delete cirunnerpool/cart").ok();
    eventually_eq("everything to go", "", || names(&shop));
}

#[test]
fn neither_a_runner_nor_the_controller_has_more_than_it_needs() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("runner-rights");
    let name = support::unique("developer");
    let developer = shop.user(&name, "edit");
    // The API server lets someone bind a role only if they hold all of it.
    shop.kubectl("create role binder --verb=create --resource=rolebindings")
        .ok();
    shop.kubectl(&format!(
        "create rolebinding binder --role=binder --user={name}"
    ))
    .ok();
    let bind = |who: &Kubectl, role: &str| {
        who.kubectl(&format!(
            "create rolebinding x --clusterrole={role} --user=x --dry-run=server"
        ))
    };
    let _bound = eventually("edit to cover the runner's role", || {
        bind(&developer, "tidegate-staging-runner").check(|it| it.succeeded())
    });
    bind(&developer, "admin").fails(&["not currently held"]);

    let controller = shop.as_user("system:serviceaccount:tidegate-system:tidegate-controller");
    bind(&controller, "tidegate-staging-runner").ok();
    bind(&controller, "edit").fails(&["not currently held"]);
    let answer = controller.kubectl("auth can-i delete pvc");
    answer.exits(1).prints(&["no"]);
}

#[test]
fn a_job_cannot_give_a_pod_or_an_environment_the_token() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("token");
    store_token(&shop, "github-token");
    shop.apply(&example()).ok();
    await_reason(&shop, "cirunnerpool/cart", "RunnerReady");
    shop.kubectl("create serviceaccount deployer").ok();
    let job = shop.as_user(&format!(
        "system:serviceaccount:{}:{RUNNER}",
        shop.namespace
    ));
    let pod = || support::fixtures::workload("Pod", "build", "build:1");
    let variable = |secret| json!([{"name": "A", "valueFrom": {"secretKeyRef": {"name": secret, "key": "github-token"}}}]);
    job.await_allowed(&pod().with("/spec/containers/0/env", variable("app-settings")));
    let projected = json!({"sources": [{"secret": {"name": "runner-token"}}]});
    for object in [
        pod().with("/spec/containers/0/env", variable("runner-token")),
        pod().with(
            "/spec/containers/0/envFrom",
            json!([{"secretRef": {"name": "runner-token"}}]),
        ),
        pod().with(
            "/spec/volumes",
            json!([{"name": "a", "secret": {"secretName": "runner-token"}}]),
        ),
        pod().with(
            "/spec/volumes",
            json!([{"name": "a", "projected": projected}]),
        ),
        super::environment("cart", json!([]))
            .with("/spec/deployment/env", variable("runner-token")),
    ] {
        job.dry_run(&object).denied(&["may not use a pool's token"]);
    }
    job.dry_run(&pod().with("/spec/serviceAccountName", "deployer"))
        .denied(&["impersonate serviceaccounts/deployer"]);
}

#[test]
fn runners_without_a_registrar_stay_until_their_pool_changes() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("exposed");
    store_token(&shop, "github-token");
    deploy(&shop, &example());
    let mut earlier = shop.get(&format!("deployment/{RUNNER}"));
    shop.kubectl("delete cirunnerpool/cart").ok();
    eventually_eq("everything to go", "", || names(&shop));
    let metadata = earlier["metadata"].take();
    earlier["metadata"] = json!({"name": RUNNER, "annotations": metadata["annotations"]});
    let containers = &mut earlier["spec"]["template"]["spec"]["containers"];
    let registrar = containers.as_array_mut().unwrap().remove(2);
    containers[0]["env"] = registrar["env"].clone();
    shop.send("apply --server-side --field-manager=tidegate", &earlier)
        .ok();

    let jobs_see_token = || {
        pod(&shop, RUNNER)["containers"][0]
            .to_string()
            .contains("runner-token")
    };
    let is_reported = || {
        shop.get("cirunnerpool/cart")["status"]
            .to_string()
            .contains("TokenExposed")
    };
    shop.apply(&example()).ok();
    await_reason(&shop, "cirunnerpool/cart", "RunnerReady");
    assert!(jobs_see_token() && is_reported());
    shop.apply(&example().with("/spec/replicas", 2)).ok();
    until("the warning to go", || !is_reported());
    assert!(!jobs_see_token());
}
