//! What idle Apps cost. See docs/how-it-works/scale.md.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::team::{Team, condition, config};
use crate::promotion::stand_in::StandIn;
use crate::support::fixtures::{self, With};
use crate::support::{self, Sandbox, meters, until};

const LIMIT: Duration = Duration::from_secs(900);
const INTERVALS: u64 = 4;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |it| it.parse().unwrap())
}

/// The reads and the other requests, dry runs included, for the kinds that these Apps touch.
fn requests(sandbox: &Sandbox) -> [u64; 2] {
    let kinds = ["apps", "configmaps", "deployments", "events", "secrets"];
    [false, true].map(|writes| {
        sandbox.requests(|it| it.is_write() == writes && kinds.contains(&it.label("resource")))
    })
}

/// Apps of one repository, all Ready, whose fetches pass through `front`.
struct Crowd<'a> {
    team: Team<'a>,
    front: StandIn,
}

impl<'a> Crowd<'a> {
    fn gather(sandbox: &'a Sandbox, count: u64, objects: &[Value]) -> Self {
        let team = Team::on(sandbox, objects);
        let gitea = team.repository.gitea;
        let front = StandIn::start(move |request| request.forward(gitea));
        let url = team.repository.url.replace(&gitea.url, &front.url());
        let start = Instant::now();
        for name in (0..count).map(|index| format!("app{index}")) {
            let git = json!({"repoURL": url, "substitution": {"NAME": name}});
            let app = team.app(json!({"source": {"git": git}, "syncPolicy": {"selfHeal": true}}));
            team.create("apps", &app.with("/metadata/name", name));
        }
        let crowd = Self { team, front };
        let is_ready = |app: &Value| condition(&app["status"], "Ready")["status"] == "True";
        while !crowd.apps().iter().all(is_ready) {
            assert!(start.elapsed() < LIMIT, "{count} Apps did not become Ready");
            std::thread::sleep(Duration::from_millis(500));
        }
        crowd
    }

    fn apps(&self) -> Vec<Value> {
        serde_json::from_value(self.team.read("apps")["items"].take()).unwrap()
    }

    /// Each fetch starts with one GET.
    fn fetches(&self) -> usize {
        self.front.seen("GET").len()
    }

    fn await_fetches(&self, more: usize) {
        let wanted = self.fetches() + more;
        until("more fetches", || self.fetches() >= wanted);
    }
}

#[test]
fn idle_apps_share_one_fetch_an_interval() {
    let sandbox = support::private(&[("TIDEGATE_APP_POLL_INTERVAL", "1s")]);
    let crowd = Crowd::gather(&sandbox, 4, &[config("${NAME}", "1")]);
    crowd.await_fetches(1);
    let (before, start) = (crowd.apps(), Instant::now());
    crowd.await_fetches(8);
    // Load can only make this longer. The first two may belong to intervals that had begun.
    assert!(start.elapsed() >= Duration::from_secs(5));
    assert_eq!(crowd.apps(), before);
}

#[test]
#[ignore = "a measurement"]
fn many_idle_apps_on_one_repository() {
    let (count, seconds) = (setting("SCALE_APPS", 200), setting("SCALE_INTERVAL", 15));
    let interval = format!("{seconds}s");
    let sandbox = support::private(&[("TIDEGATE_APP_POLL_INTERVAL", &interval)]);
    let objects = [
        fixtures::deployment("${NAME}", "cart:1"),
        config("${NAME}", "1"),
    ];
    let start = Instant::now();
    let crowd = Crowd::gather(&sandbox, count, &objects);
    println!("{count} Apps were Ready in {:.0?}", start.elapsed());

    // The last Events get through meanwhile. The count then starts half way between two fetches.
    crowd.await_fetches(1);
    std::thread::sleep(Duration::from_secs(seconds) / 2);
    let (before, fetched) = (requests(&sandbox), crowd.fetches());
    std::thread::sleep(Duration::from_secs(seconds * INTERVALS));
    let (fetches, after) = (crowd.fetches() - fetched, requests(&sandbox));
    let (reads, writes) = (after[0] - before[0], after[1] - before[1]);
    println!(
        "{INTERVALS} idle intervals of {interval}: {writes} writes, {reads} reads, {fetches} git fetches"
    );
    let peak = meters::peak_megabytes(sandbox.record("controller").pid);
    println!("controller peak {peak:.0} MB");
    assert_eq!((writes, fetches as u64), (0, INTERVALS));
}
