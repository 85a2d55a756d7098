//! CPU and memory for real reviews, sent straight to each engine over TLS.

use std::path::PathBuf;
use std::time::Duration;

use crate::measure::{cpu, heap, in_parallel, pss, quantile};
use crate::reviews::{self, Review};
use crate::servers::{Gates, Server, built};
use crate::summary::{Summary, Target};
use crate::{rules, support};

const CONNECTIONS: usize = 16;
const ROUNDS: usize = 5;

const FLOOR: &str = "The floor: read the body, answer yes";
const OPA: &str = "OPA";
const REGORUS: &str = "regorus, interpreter";
const REGORUS_VM: &str = "regorus, virtual machine";
const SIDECAR: &str = "Webhook and sidecar";
const EMBEDDED: &str = "Embedded";
const SIDECAR_FILE: &str = "Webhook and sidecar, gates from a file";
const EMBEDDED_FILE: &str = "Embedded, gates from a file";
const OTHER_KINDS: &str = "The same, and 100 gates on other kinds";
const BASELINE: &str = "The baseline's webhook and sidecar";

struct Engine {
    name: &'static str,
    server: Server,
    /// The cheaper engines get more reviews in a round, so that the clock's tick stays near 2%.
    passes: usize,
    costs: Vec<f64>,
    /// The largest at the end of any round.
    pss: f64,
}

impl Engine {
    fn check(&self, reviews: &[Review]) {
        let passing = reviews
            .iter()
            .find(|review| review.broken.is_empty())
            .unwrap();
        support::eventually_eq(self.name, Some(None), || {
            self.server.denial(passing.body.clone()).ok()
        });
        for Review { body, broken } in reviews.iter().filter(|_| self.name != FLOOR) {
            let denial = self.server.denial(body.clone()).unwrap();
            assert_eq!(
                denial.is_none(),
                broken.is_empty(),
                "{}: {denial:?}",
                self.name
            );
            assert_eq!(
                &rules::named_in(&denial.unwrap_or_default()),
                broken,
                "{}",
                self.name
            );
        }
    }

    fn round(&mut self, reviews: &[Review]) {
        let (count, before) = (self.passes * reviews.len(), self.server.total(cpu));
        in_parallel(CONNECTIONS, 0..count, |number| {
            let Review { body, broken } = &reviews[number % reviews.len()];
            let denial = self.server.denial(body.clone()).unwrap();
            assert_eq!(
                denial.is_none(),
                broken.is_empty() || self.name == FLOOR,
                "{denial:?}"
            );
        });
        let used: Duration = self.server.total(cpu) - before;
        self.costs.push(used.as_secs_f64() * 1e6 / count as f64);
        self.pss = self.pss.max(self.server.total(pss));
    }

    /// Microseconds for a review.
    fn cost(&self) -> f64 {
        quantile(&mut self.costs.clone(), 0.5)
    }
}

pub fn run(summary: &mut Summary) {
    let sandbox = support::private(&[]);
    let reviews = reviews::record(&sandbox);
    let (program, cluster) = (built(), Gates::Cluster(&sandbox));
    let mut servers = vec![
        (OPA, Server::opa(), 1),
        (REGORUS, Server::rival("regorus"), 2),
        (REGORUS_VM, Server::rival("regorus-vm"), 2),
        (SIDECAR, Server::tidegate(&program, true, cluster), 8),
        (EMBEDDED, Server::tidegate(&program, false, cluster), 8),
        (
            SIDECAR_FILE,
            Server::tidegate(&program, true, Gates::File(0)),
            8,
        ),
        (
            EMBEDDED_FILE,
            Server::tidegate(&program, false, Gates::File(0)),
            8,
        ),
        (
            OTHER_KINDS,
            Server::tidegate(&program, false, Gates::File(100)),
            8,
        ),
        (FLOOR, Server::rival("floor"), 12),
    ];
    let baseline = std::env::var_os("BENCH_BASELINE").map(PathBuf::from);
    servers
        .extend(baseline.map(|program| (BASELINE, Server::tidegate(&program, true, cluster), 3)));
    let engine = |(name, server, passes)| Engine {
        name,
        server,
        passes,
        costs: Vec::new(),
        pss: 0.0,
    };
    let mut engines = Vec::from_iter(servers.into_iter().map(engine));
    engines.iter().for_each(|engine| engine.check(&reviews));
    println!(
        "All engines name the same broken rules in {} reviews.",
        reviews.len()
    );
    // Rounds take turns, so a busy moment falls on all engines alike.
    for _ in 0..ROUNDS {
        engines.iter_mut().for_each(|engine| engine.round(&reviews));
    }
    print(&engines, &reviews);
    summarise(&engines, summary);
}

fn print(engines: &[Engine], reviews: &[Review]) {
    let [create, update] = [0, 1].map(|first| {
        let bytes = reviews
            .iter()
            .skip(first)
            .step_by(2)
            .map(|review| review.body.len());
        bytes.sum::<usize>() / (reviews.len() / 2)
    });
    println!(
        "\nCreates of {create} and updates of {update} bytes, on {CONNECTIONS} connections, median of {ROUNDS} rounds\n"
    );
    println!(
        "| Engine | CPU a review | OPA's over this | PSS | Of that, heap |\n|---|---|---|---|---|"
    );
    for engine in engines {
        let (Engine { name, pss, .. }, cost) = (engine, engine.cost());
        let (ratio, heap) = (engines[0].cost() / cost, engine.server.total(heap));
        println!("| {name} | {cost:.0} µs | {ratio:.1}× | {pss:.1} MB | {heap:.1} MB |");
    }
}

fn summarise(engines: &[Engine], summary: &mut Summary) {
    let find = |name| engines.iter().find(|engine| engine.name == name);
    let cost = |name| find(name).unwrap().cost();
    let measure = "OPA's CPU a review over the webhook's and sidecar's";
    summary.ratio(measure, cost(OPA) / cost(SIDECAR), Target::AtLeast(12.0));
    let measure = "Their CPU over the baseline's";
    match find(BASELINE) {
        Some(baseline) => summary.ratio(
            measure,
            cost(SIDECAR) / baseline.cost(),
            Target::AtMost(0.5),
        ),
        None => summary.left_out(measure, "name an earlier binary in BENCH_BASELINE"),
    }
    let measure = "OPA's CPU over the embedded webhook's";
    summary.ratio(measure, cost(OPA) / cost(EMBEDDED), Target::AtLeast(16.0));
    let measure = "The faster regorus's CPU over the webhook's and sidecar's";
    summary.ratio(
        measure,
        cost(REGORUS).min(cost(REGORUS_VM)) / cost(SIDECAR),
        Target::AtLeast(1.0),
    );
    let measure = "CPU with 100 gates on other kinds over CPU without";
    summary.ratio(
        measure,
        cost(OTHER_KINDS) / cost(EMBEDDED_FILE),
        Target::AtMost(1.05),
    );
    let memory = find(SIDECAR).unwrap().pss / find(OPA).unwrap().pss;
    summary.ratio(
        "PSS of both processes under load over OPA's",
        memory,
        Target::AtMost(0.6),
    );
}
