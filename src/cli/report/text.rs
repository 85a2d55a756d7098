//! Verdicts for a terminal.

use std::fmt::Write;

use anstyle::Style;

use super::summary::{finding, not_judged};
use tidegate_cli::terminal::{BAD, CAUTION, FAINT, GOOD, count, paint};
use tidegate_offline::Verdict;

/// Objects of kinds that are not gated are only counted.
pub(crate) fn report(verdicts: &[Verdict]) -> String {
    let mut text = String::new();
    let of_interest = |verdict: &&Verdict| {
        let may_have_gates = verdict.identity.workload_kind().is_some() || verdicts.len() == 1;
        may_have_gates || !verdict.decision.results.is_empty()
    };
    for verdict in verdicts.iter().filter(of_interest) {
        text += &heading(verdict);
        for result in &verdict.decision.results {
            if let Some(line) = not_judged(result) {
                _ = writeln!(text, "  {}", paint(FAINT, line));
            }
            let Some(finding) = finding(result) else {
                continue;
            };
            let style = if result.denies() {
                Style::new()
            } else {
                CAUTION
            };
            _ = writeln!(text, "  {}", paint(style, finding));
            for note in &result.notes {
                _ = writeln!(text, "    {}", paint(FAINT, note));
            }
        }
        if let Some(at) = verdict.decision.opens_at {
            _ = writeln!(text, "  opens at {at}");
        }
    }
    let denied = verdicts
        .iter()
        .filter(|verdict| !verdict.decision.allowed())
        .count();
    let ungated = verdicts
        .iter()
        .filter(|verdict| verdict.decision.results.is_empty())
        .count();
    let (objects, allowed) = (count(verdicts.len(), "object"), verdicts.len() - denied);
    let ungated = match ungated {
        0 => String::new(),
        _ => format!(" ({ungated} with no gate)"),
    };
    text + &format!("{objects}: {allowed} allowed{ungated}, {denied} denied\n")
}

/// The line that gives the verdict.
pub(crate) fn heading(verdict: &Verdict) -> String {
    let word = match verdict.decision.allowed() {
        true => paint(GOOD, "allowed"),
        false => paint(BAD, "denied"),
    };
    let subject = match verdict.environment.as_str() {
        "" => verdict.identity.to_string(),
        environment => format!("{} in {environment}", verdict.identity),
    };
    let reach = match (verdict.decision.exemption, verdict.decision.results.len()) {
        (Some(reason), _) => reason.to_string(),
        (None, 0) => "no gate applies".to_owned(),
        (None, gates) => count(gates, "gate"),
    };
    let detail = paint(FAINT, format!("({}, {reach})", verdict.origin));
    format!("{word} {} {detail}\n", paint(Style::new(), subject))
}
