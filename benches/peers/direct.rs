//! CPU and memory for reviews sent straight to each engine over TLS.

use std::time::Duration;

use bytes::Bytes;

use crate::measure::{cpu, in_parallel, peak_memory, quantile, resident};
use crate::rules;
use crate::servers::Server;
use crate::support;

const CONNECTIONS: usize = 16;
const DISTINCT_REVIEWS: usize = 2_000;
const ROUNDS: usize = 5;

pub fn run() {
    let reviews: Vec<_> = (0..DISTINCT_REVIEWS)
        .map(|number| {
            let (object, passes) = rules::varied(number);
            (
                Bytes::from(rules::review(object, number).to_string()),
                passes,
            )
        })
        .collect();
    let sandbox = support::private(&[]);
    // The cheaper engines get more reviews, so that the clock's tick stays under 2%.
    let engines = [
        ("OPA", Server::opa(), 2_000),
        (
            "Tidegate with its sidecar",
            Server::tidegate(20, true),
            16_000,
        ),
        ("Tidegate embedded", Server::tidegate(20, false), 16_000),
        (
            "Tidegate embedded, 1,000 gates",
            Server::tidegate(1_000, false),
            16_000,
        ),
        (
            "Tidegate embedded, on a cluster",
            Server::tidegate_on(&sandbox),
            16_000,
        ),
    ];
    let round = |server: &Server, count: usize| {
        let used = || {
            server
                .processes
                .iter()
                .map(|it| cpu(it.pid()))
                .sum::<Duration>()
        };
        let before = used();
        in_parallel(CONNECTIONS, 0..count, |number| {
            let (review, passes) = &reviews[number % reviews.len()];
            assert_eq!(
                server.allows(review.clone()).unwrap(),
                *passes,
                "review {number}"
            );
        });
        (used() - before).as_secs_f64() * 1e6 / count as f64
    };
    // Rounds take turns, so a busy moment falls on all engines alike. The first only warms up.
    let mut costs = engines.each_ref().map(|_| Vec::new());
    for _ in 0..=ROUNDS {
        for ((_, server, count), costs) in engines.iter().zip(&mut costs) {
            costs.push(round(server, *count));
        }
    }
    let costs = costs.map(|mut costs| quantile(&mut costs[1..], 0.5));
    let size = reviews
        .iter()
        .map(|(review, _)| review.len())
        .sum::<usize>()
        / reviews.len();
    println!(
        "\nReviews of {size} bytes over TLS on {CONNECTIONS} connections, median of {ROUNDS} rounds\n"
    );
    println!(
        "| Engine | CPU a review | OPA's cost over this | Sum of peak RSS | Heap | Heap and program |\n|---|---|---|---|---|---|"
    );
    for ((name, server, _), cost) in engines.iter().zip(costs) {
        let memory: f64 = server
            .processes
            .iter()
            .map(|it| peak_memory(it.pid()))
            .sum();
        let (programs, heaps): (Vec<_>, Vec<_>) =
            server.processes.iter().map(|it| resident(it.pid())).unzip();
        let heap: f64 = heaps.iter().sum();
        let whole = heap + programs.into_iter().fold(0.0, f64::max);
        let ratio = costs[0] / cost;
        println!(
            "| {name} | {cost:.0} µs | {ratio:.1}× | {memory:.0} MB | {heap:.0} MB | {whole:.0} MB |"
        );
    }
    println!(
        "\n1,000 gates of which 20 apply cost {:.2}× as much as 20.",
        costs[3] / costs[2]
    );
}
