//! Verdicts for a terminal.

use std::fmt::Write;

use anstyle::Style;

use super::summary::{advice, finding, not_judged};
use tidegate_cli::terminal::{BAD, CAUTION, FAINT, GOOD, count, paint, plain};
use tidegate_offline::Verdict;

/// Objects of kinds that are not gated are only counted.
pub(crate) fn report(verdicts: &[Verdict]) -> String {
    let mut text = String::new();
    let of_interest = |verdict: &&Verdict| {
        let may_have_gates = verdict.identity.workload_kind().is_some() || verdicts.len() == 1;
        may_have_gates || !verdict.decision.results.is_empty() || !verdict.decision.allowed()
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
        for line in advice(&verdict.decision) {
            _ = writeln!(text, "  {}", plain(line));
        }
    }
    let decisions = || verdicts.iter().map(|verdict| &verdict.decision);
    let allowed = || decisions().filter(|decision| decision.allowed());
    let denied = decisions().filter(|decision| decision.is_denied()).count();
    let ungated = allowed()
        .filter(|decision| decision.results.is_empty())
        .count();
    let (objects, allowed) = (count(verdicts.len(), "object"), allowed().count());
    let unknown = match verdicts.len() - allowed - denied {
        0 => String::new(),
        unknown => format!(", {unknown} unknown"),
    };
    let ungated = match ungated {
        0 => String::new(),
        _ => format!(" ({ungated} with no gate)"),
    };
    text + &format!("{objects}: {allowed} allowed{ungated}, {denied} denied{unknown}\n")
}

/// The line that gives the verdict.
pub(crate) fn heading(verdict: &Verdict) -> String {
    let word = match verdict.decision.allowed() {
        true => paint(GOOD, "allowed"),
        false if verdict.decision.is_denied() => paint(BAD, "denied"),
        false => paint(CAUTION, "unknown"),
    };
    let subject = match verdict.environment.as_str() {
        "" => verdict.identity.to_string(),
        environment => format!("{} in {environment}", verdict.identity),
    };
    let reach = match (verdict.decision.exemption, verdict.decision.results.len()) {
        (Some(reason), _) => reason.to_string(),
        (None, 0) if !verdict.decision.unknown.is_empty() => "its gates are unknown".to_owned(),
        (None, 0) if verdict.is_no_release => "it is no release, so no gate applies".to_owned(),
        (None, 0) => "no gate applies".to_owned(),
        (None, gates) if verdict.is_no_release => {
            format!("it is no release, {}", count(gates, "gate"))
        }
        (None, gates) => count(gates, "gate"),
    };
    let detail = paint(FAINT, format!("({}, {reach})", verdict.origin));
    format!("{word} {} {detail}\n", paint(Style::new(), subject))
}
