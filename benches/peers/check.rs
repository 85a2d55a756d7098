//! The memory of `tidegate check` on one large file.

use std::fs;
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::Value;
use tidegate_api::documents::to_yaml;

use crate::measure::peak_memory;
use crate::rules;
use crate::summary::Summary;
use crate::support::{Process, scratch, tidegate};

const MANIFESTS: usize = 10_000;
const TIME_LIMIT: Duration = Duration::from_secs(300);

pub fn run(summary: &mut Summary) {
    let (dir, (objects, passes)): (_, (Vec<_>, Vec<_>)) =
        (scratch(), (0..MANIFESTS).map(rules::varied).unzip());
    fs::write(dir.path().join("gates.json"), rules::gates(0).to_string()).unwrap();
    fs::write(dir.path().join("all.yaml"), to_yaml(&objects).unwrap()).unwrap();
    let line = "check -p gates.json -f all.yaml -o json".split(' ');
    let mut check = Process::spawn(tidegate().current_dir(dir.path()).args(line));
    let (start, mut peak) = (Instant::now(), 0.0);
    while check.exit_status().is_none() {
        assert!(start.elapsed() < TIME_LIMIT, "the check did not end");
        peak = peak_memory(check.pid()).unwrap_or(peak);
        sleep(Duration::from_millis(2));
    }
    println!(
        "\nThe check of {MANIFESTS} manifests took {:.1?}.",
        start.elapsed()
    );
    let entries: Vec<Value> = serde_json::from_str(&check.log()).unwrap();
    assert!(
        entries
            .iter()
            .map(|entry| entry["allowed"] == true)
            .eq(passes)
    );
    summary.megabytes("Peak RSS of `check` on 10,000 manifests", peak, 100.0);
}
