//! What gates read of outside systems: calendars and HttpChecks. Where there is no answer, the read
//! fails, so that a gate is closed whichever way round it asks.

use tidegate_calendar::CalendarWindow;
use tidegate_cel::{Arena, EvalError, Value};
use tidegate_checks::Check;

use super::{Context, Read};
use crate::evaluator::Purpose;
use crate::remedy::Need;

impl<'a> Context<'a> {
    pub(super) fn has_event(
        &self,
        name: &str,
        calendar: &CalendarWindow,
    ) -> Result<bool, EvalError> {
        let now = self.input.now;
        let read_at = self.input.snapshot.taken_at.map_or(now, |at| at.min(now));
        let state = calendar.state(self.at, now, read_at).map_err(|cause| {
            self.need(|| Need::Calendar(name.to_owned()));
            self.no_evidence(format!("window {name}: {cause}"))
        })?;
        self.changes_at(state.until);
        if !state.summary.is_empty() {
            self.note(|| format!("window {name}: {}", state.summary));
        }
        Ok(state.active)
    }

    pub(super) fn find_check(&self, name: &str) -> Option<&'a Check> {
        let checks = &self.input.snapshot.checks;
        (self.namespaces().iter()).find_map(|namespace| checks.get(namespace, name))
    }

    pub(super) fn check(&self, name: &str, field: &str, arena: &'a Arena) -> Read<'a> {
        let (Some(check), "passed" | "value" | "reason") = (self.find_check(name), field) else {
            return Ok(None);
        };
        let reason = || check.reason(self.input.now, self.purpose == Purpose::PublicStatus);
        if field == "reason" {
            return Ok(Some(Value::Str(arena.alloc_str(&reason()))));
        }
        let note = || format!("check {name}: {}", reason());
        let Some(answer) = check.answer(self.input.now) else {
            self.need(|| Need::CheckAnswer(name.to_owned()));
            return Err(self.no_evidence(note()));
        };
        if field == "value" {
            return Ok(Some(Value::from_json(&answer.value, arena)));
        }
        if !answer.passed {
            self.need(|| Need::Check(name.to_owned()));
            self.note(note);
        }
        Ok(Some(Value::Bool(answer.passed)))
    }
}
