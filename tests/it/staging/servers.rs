//! Real servers, started with an environment's settings, and reached with its URLs.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use serde_json::json;

use super::{READY, assert_says, await_reason, environment, expand, pod, variables, variables_of};
use crate::support::{self, Output, Process, Run, Signal, eventually};

const NOBODY: u32 = 65534;

/// Does what the official image's entry point does with these variables.
fn start_postgres(settings: &BTreeMap<String, String>, port: u16, folder: &Path) -> Process {
    // PostgreSQL refuses to run as root.
    let is_root = rustix::process::geteuid().is_root();
    let command = |program: &str| {
        let mut command = Command::new(program);
        command.current_dir(folder).env("PGDATA", "data");
        if is_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    };
    if is_root {
        chown(folder, Some(NOBODY), Some(NOBODY)).unwrap();
    }
    fs::write(folder.join("password"), &settings["POSTGRES_PASSWORD"]).unwrap();
    command("initdb")
        .args([
            "--no-sync",
            "--no-locale",
            "--auth=scram-sha-256",
            "--pwfile=password",
        ])
        .args(["--username", &settings["POSTGRES_USER"]])
        .run()
        .ok();
    command("postgres")
        .args(["--single", "-F", "postgres"])
        .run_with_input(format!("CREATE DATABASE \"{}\"\n", settings["POSTGRES_DB"]))
        .ok();
    let options = ["-F", "-h", "127.0.0.1", "-k", "", "-p", &port.to_string()];
    Process::spawn(command("postgres").args(options))
}

fn start_redis(port: u16) -> Process {
    let options = [
        "--bind",
        "127.0.0.1",
        "--save",
        "",
        "--port",
        &port.to_string(),
    ];
    let mut server = Process::spawn(Command::new("redis-server").args(options));
    server.await_line("Ready to accept connections");
    server
}

/// Only the host changes: each server listens on the port of its Service.
fn on_loopback(url: &str, host: &str) -> String {
    assert!(url.contains(host), "{url}");
    url.replace(host, "127.0.0.1")
}

#[test]
fn postgres_and_redis_accept_the_injected_urls() {
    let programs = ["initdb", "postgres", "psql", "redis-server", "redis-cli"];
    support::need(&programs);
    let sandbox = support::shared();
    let shop = sandbox.tenant("servers");
    let [own, odd, cache] = [(); 3].map(|()| support::free_address().port());
    let source = json!({"secretKeyRef": {"name": "chosen", "key": "password"}});
    let env = json!([
        {"name": "POSTGRES_USER", "value": "shop@eu"},
        {"name": "POSTGRES_DB", "value": "our db?"},
        {"name": "POSTGRES_PASSWORD", "valueFrom": source},
    ]);
    let dependencies = json!([
        {"type": "postgres", "port": own},
        {"type": "postgres", "port": odd, "shared": true, "envVarName": "ODD_URL", "env": env},
        {"type": "redis", "port": cache, "shared": true},
    ]);
    let cart = environment("cart", dependencies);
    shop.apply(&cart).ok();
    let status = await_reason(&shop, "dse/cart", "SecretNotFound");
    assert_says(&status, "the Secret chosen does not exist");
    shop.kubectl("create secret generic chosen --from-literal=password=p@ss:/#?%41$(é)")
        .ok();
    await_reason(&shop, "dse/cart", READY);
    let app = variables_of(&shop, "cart");

    for (name, variable, port, identity) in [
        ("cart-postgres", "DATABASE_URL", own, "devuser|devdb"),
        ("shared-postgres", "ODD_URL", odd, "shop@eu|our db?"),
    ] {
        let mapping = &shop.get(&format!("service/{name}"))["spec"]["ports"][0];
        assert_eq!(
            (&mapping["port"], &mapping["targetPort"]),
            (&json!(port), &json!(5432))
        );
        let folder = support::scratch();
        let mut server = start_postgres(&variables_of(&shop, name), port, folder.path());
        let ask = |url: &str| {
            let query = "select current_user, current_database()";
            Command::new("psql").args(["-XAtwc", query, url]).run()
        };
        let url = on_loopback(&app[variable], name);
        eventually("PostgreSQL", || ask(&url).check(Output::succeeded)).prints(&[identity]);
        ask(&url.replace("@127", "x@127")).fails(&["password authentication failed"]);
        server.stop(Signal::INT);
    }

    assert_eq!(variables_of(&shop, "shared-redis"), BTreeMap::new());
    let _server = start_redis(cache);
    let url = on_loopback(&app["REDIS_URL"], "shared-redis");
    let database = format!(" db={} ", url.rsplit('/').next().unwrap());
    let mut client = Command::new("redis-cli");
    client
        .args(["-u", &url, "client", "info"])
        .run()
        .ok()
        .prints(&[&database]);
}

#[test]
fn a_redis_database_that_another_environment_left_is_emptied_once() {
    support::need(&["redis-server", "redis-cli"]);
    let sandbox = support::shared();
    let shop = sandbox.tenant("inherited");
    let port = support::free_address().port();
    let wanted = json!([{"type": "redis", "port": port, "shared": true}]);
    shop.apply(&environment("first", wanted.clone())).ok();
    await_reason(&shop, "dse/first", READY);
    assert_eq!(pod(&shop, "first")["initContainers"][1], json!(null));
    shop.kubectl("delete dse/first").ok();
    let left =
        BTreeMap::from_iter((0..16).map(|number| (format!("SHARED_DATABASE_{number}"), "gone")));
    shop.patch(
        "secret/shared-redis-credentials",
        &json!({"stringData": left}),
    )
    .ok();
    shop.apply(&environment("cart", wanted)).ok();
    await_reason(&shop, "dse/cart", READY);

    let _server = start_redis(port);
    let url = on_loopback(&variables_of(&shop, "cart")["REDIS_URL"], "shared-redis");
    let ask = |line: &str| {
        let output = Command::new("redis-cli")
            .args(["-u", &url])
            .args(line.split(' '))
            .run();
        output.ok().stdout.trim().to_owned()
    };
    let container = pod(&shop, "cart")["initContainers"][1].take();
    let mut settings = eventually("the database to count as emptied", || {
        let settings = variables(&shop, &container);
        let is_recorded = settings.get("EMPTIED") == Some(&settings["MARK"]);
        is_recorded.then(|| settings.clone()).ok_or(json!(settings))
    });
    let later = settings.clone();
    // The first pods start before that.
    settings.remove("EMPTIED");
    let start_pod = |settings: &BTreeMap<String, String>| {
        let script = expand(container["command"][2].as_str().unwrap(), settings);
        let mut shell = Command::new("sh");
        shell
            .args(["-c", &script])
            .envs(settings)
            .env("HOST", "127.0.0.1")
            .run()
            .ok();
    };
    ask("set theirs 1");
    start_pod(&settings);
    assert_eq!(ask("dbsize"), "0");
    ask("set ours 1");
    start_pod(&settings);
    ask("script flush");
    start_pod(&later);
    assert_eq!(ask("keys *"), "ours");
}
