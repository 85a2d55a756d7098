//! CPU, memory and load.

use std::fs;
use std::thread;
use std::time::Duration;

/// Linux reports CPU time in hundredths of a second.
const TICK: Duration = Duration::from_millis(10);

/// User and system time of the process, over all its threads.
pub fn cpu(pid: u32) -> Duration {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    let fields = stat.rsplit_once(") ").unwrap().1.split(' ');
    TICK * fields
        .skip(11)
        .take(2)
        .map(|ticks| ticks.parse::<u32>().unwrap())
        .sum()
}

/// The most resident memory that the process has had, in MB. `None` once it has ended.
pub fn peak_memory(pid: u32) -> Option<f64> {
    megabytes(pid, "status", "VmHWM:")
}

/// The proportional set size in MB: resident memory, with each shared page split among its users.
pub fn pss(pid: u32) -> f64 {
    megabytes(pid, "smaps_rollup", "Pss:").unwrap()
}

/// The part of [`pss`] that is heap and stacks.
pub fn heap(pid: u32) -> f64 {
    megabytes(pid, "smaps_rollup", "Pss_Anon:").unwrap()
}

fn megabytes(pid: u32, file: &str, field: &str) -> Option<f64> {
    let text = fs::read_to_string(format!("/proc/{pid}/{file}")).ok()?;
    let line = text.lines().find_map(|line| line.strip_prefix(field))?;
    Some(line.trim().trim_end_matches(" kB").parse::<f64>().ok()? * 1024.0 / 1e6)
}

pub fn quantile(values: &mut [f64], share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[((values.len() - 1) as f64 * share).round() as usize]
}

/// Calls `work` with each of `numbers`, from so many threads.
pub fn in_parallel(threads: usize, numbers: std::ops::Range<usize>, work: impl Fn(usize) + Sync) {
    thread::scope(|scope| {
        for first in 0..threads {
            let (own, work) = (numbers.clone().skip(first).step_by(threads), &work);
            scope.spawn(move || own.for_each(work));
        }
    });
}
