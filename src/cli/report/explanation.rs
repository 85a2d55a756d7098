//! An explanation as text.

use std::fmt::Write;

use anstyle::Style;

use super::summary::advice;
use super::text;
use tidegate_api::kardinal::Mode;
use tidegate_cli::terminal::{BAD, CAUTION, FAINT, GOOD, paint, plain};
use tidegate_offline::explanation::{Details, Explanation};
use tidegate_policy::{GateResult, Outcome};

/// Text output cuts a value here. JSON output has all of it.
const VALUE_CHARS: usize = 160;

pub(crate) fn text(explanation: &Explanation) -> String {
    let mut text = text::heading(&explanation.verdict);
    for (result, details) in explanation.gates() {
        let state = match result.message.is_empty() {
            _ if result.outcome == Outcome::NotApplicable => paint(FAINT, "not applicable"),
            _ if result.is_unreadable => paint(CAUTION, "unknown"),
            _ if !result.was_judged() => paint(FAINT, "not judged yet"),
            true => paint(GOOD, "open"),
            false if result.denies() => paint(BAD, "closed"),
            false => paint(CAUTION, "closed"),
        };
        let gate = &result.gate;
        let title = paint(Style::new().bold(), &gate.name);
        _ = writeln!(
            text,
            "\n{title} ({}, {}) is {state}",
            gate.scope, result.mode
        );
        for (label, line) in lines(details, result) {
            _ = writeln!(
                text,
                "  {} {}",
                paint(FAINT, format!("{label:<10}")),
                plain(line)
            );
        }
    }
    let decision = &explanation.verdict.decision;
    match decision.opens_at {
        Some(at) => _ = writeln!(text, "\nopens at {at}"),
        None if decision.allowed() => {}
        None if !decision.unknown.is_empty() => text += "\nnot all that decides it can be read\n",
        None => text += "\nno time was found at which waiting alone opens every gate\n",
    }
    for line in advice(decision) {
        _ = writeln!(text, "{}", plain(line));
    }
    text
}

fn lines(details: &Details, result: &GateResult) -> Vec<(&'static str, String)> {
    let expression = Vec::from_iter(details.expression.lines().map(str::trim)).join(" ");
    let mut lines = vec![("expression", expression)];
    lines.extend(
        details
            .readings
            .iter()
            .map(|reading| ("read", reading.display(VALUE_CHARS))),
    );
    if !result.message.is_empty() {
        let waived = result.warning().filter(|_| result.mode == Mode::Enforce);
        lines.push(("says", waived.unwrap_or_else(|| result.message.clone())));
    }
    lines.extend(result.exception().map(|exception| ("but is", exception)));
    lines.extend(details.notes.iter().map(|note| ("because", note.clone())));
    lines.extend(details.opens_at.map(|at| ("opens at", at.to_string())));
    lines.extend(details.closes_at.map(|at| ("closes at", at.to_string())));
    lines
}
