//! The servers that the stored objects name.
//!
//! Their ports are fixed, because addresses go into stored hashes and commits.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex};

use reqwest::Method;
use serde_json::{Value, json};

use super::compare::Differences;
use super::release::{PULL_REQUESTS, Release};
use crate::support::gitea::{Gitea, OWNER, Repository};
use crate::support::prometheus::{Prometheus, serve_on};
use crate::support::registry::Registry;
use crate::support::{eventually, need};

const GIT_PORT: u16 = 9871;
const REGISTRY_PORT: u16 = 9872;
const PROMETHEUS_PORT: u16 = 9873;
const RECEIVER_PORT: u16 = 9874;

pub const REPOSITORIES: [&str; 3] = ["apps", "fleet", "gitops"];

static NOTIFICATIONS: AtomicUsize = AtomicUsize::new(0);

pub struct Servers {
    pub gitea: Gitea,
    registry: Registry,
    _prometheus: Mutex<Prometheus>,
}

/// Waits for the port, which the tests of another checkout may hold.
fn claim(port: u16) -> SocketAddr {
    let address = SocketAddr::from((Ipv4Addr::LOCALHOST, port));
    eventually(&format!("{address} to be free"), || {
        TcpListener::bind(address)
    });
    address
}

impl Servers {
    /// The servers with the release's chart and the image `cart`, and with no repository.
    pub fn reset(release: &Release) -> &'static Self {
        static SERVERS: LazyLock<Servers> = LazyLock::new(Servers::start);
        let servers = &*SERVERS;
        for name in REPOSITORIES {
            // It exists only if an earlier release has been tested.
            let path = format!("repos/{OWNER}/{name}");
            let _ = servers.gitea.api(Method::DELETE, &path, &Value::Null);
        }
        let image = servers.registry.image_at("cart".into());
        image.push_build("1.4.2", "stored");
        servers
            .registry
            .push_chart(&release.folder.join("chart.tgz"));
        NOTIFICATIONS.store(0, Ordering::SeqCst);
        servers
    }

    fn start() -> Self {
        need(&["git", "gitea", "docker-registry", "helm"]);
        serve_on(TcpListener::bind(claim(RECEIVER_PORT)).unwrap(), |_| {
            NOTIFICATIONS.fetch_add(1, Ordering::SeqCst);
            Some(String::new())
        });
        Self {
            gitea: Gitea::start(claim(GIT_PORT)),
            registry: Registry::start(claim(REGISTRY_PORT), false),
            _prometheus: Mutex::new(Prometheus::at(claim(PROMETHEUS_PORT))),
        }
    }

    /// How many notifications have arrived since the reset.
    pub fn notifications(&self) -> usize {
        NOTIFICATIONS.load(Ordering::SeqCst)
    }

    pub fn empty_repositories(&'static self) -> Repositories {
        Repositories(REPOSITORIES.map(|name| self.gitea.empty_repository(name.into())))
    }
}

pub struct Repositories([Repository; REPOSITORIES.len()]);

impl Repositories {
    pub fn save(&self, release: &Release) {
        fs::create_dir(release.folder.join("git")).unwrap();
        for repository in &self.0 {
            fs::write(release.folder.join(file(repository)), export(repository)).unwrap();
        }
        release.write(PULL_REQUESTS, &self.pull_requests());
    }

    /// Brings back every branch, with the same commit IDs, and every open pull request.
    pub fn restore(&self, release: &Release) {
        let pull_requests: Vec<Value> = release.read(PULL_REQUESTS);
        for repository in &self.0 {
            repository.git_with_input(
                &["fast-import", "--quiet"],
                &release.text(&file(repository)),
            );
            repository.git(&["push", "--quiet", "--all", "origin"]);
            repository.await_branch("main");
            for request in &pull_requests {
                if request["repository"] == repository.name {
                    repository.await_branch(request["head"].as_str().unwrap());
                    repository.api(Method::POST, "pulls", request).unwrap();
                }
            }
        }
    }

    /// Notes each commit and pull request that the release did not make.
    pub fn compare(&self, release: &Release, differences: &mut Differences) {
        for repository in &self.0 {
            // The clone still has the branches that were restored.
            let stored = repository.git(&["show-ref", "--heads"]).replace(' ', "\t");
            let today = repository.git(&["ls-remote", "--heads", "origin"]);
            let place = format!("repository {}", repository.name);
            differences.compare(&place, &stored.into(), &today.into());
        }
        let stored = Value::Array(release.read(PULL_REQUESTS));
        differences.compare("pull requests", &stored, &self.pull_requests().into());
    }

    fn pull_requests(&self) -> Vec<Value> {
        let of = |repository: &Repository| {
            let oldest_first = repository.pull_requests().into_iter().rev();
            Vec::from_iter(oldest_first.map(|request| {
                json!({
                    "repository": repository.name, "state": request["state"],
                    "head": request["head"]["ref"], "base": request["base"]["ref"],
                    "title": request["title"], "body": request["body"],
                })
            }))
        };
        self.0.iter().flat_map(of).collect()
    }
}

fn file(repository: &Repository) -> String {
    format!("git/{}.fast-export", repository.name)
}

/// The server's branches, as text that `git fast-import` reads.
fn export(repository: &Repository) -> String {
    let branches = "+refs/heads/*:refs/heads/*";
    repository.git(&[
        "fetch",
        "--quiet",
        "--prune",
        "--update-head-ok",
        "origin",
        branches,
    ]);
    repository.git(&["fast-export", "--branches"])
}
