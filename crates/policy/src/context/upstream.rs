//! What gates read of upstream environments.

use std::rc::Rc;

use tidegate_api::keys;
use tidegate_cel::{Arena, EvalError, Value};

use super::{Context, Read};
use crate::evaluator::Purpose;
use crate::remedy::Need;
use crate::soak::{self, NoEvidence, Upstream};
use crate::upstream::UpstreamError;

impl<'a> Context<'a> {
    fn record(&self, environment: &str) -> Result<Rc<Upstream>, EvalError> {
        (self.input.upstream(environment)).map_err(|error| match error {
            UpstreamError::Unreadable(cause) => self.unknown(cause),
            UpstreamError::Unanswered(cause) => self.unanswered(cause),
            other => EvalError::new(other.to_string()),
        })
    }

    fn soak_minutes(&self, environment: &str) -> Result<i64, EvalError> {
        let upstream = self.record(environment)?;
        let soak = upstream.soak(self.at, self.notes.is_some());
        let is_ambiguous = matches!(upstream.lack, Some(NoEvidence::Ambiguous { .. }));
        if let Some(note) = soak.note.filter(|_| !is_ambiguous) {
            self.note(|| note);
        }
        // A release with no new image asks nothing of the environment.
        if soak.minutes < soak::UNLIMITED {
            self.require_evidence(&upstream)?;
            if self.purpose == Purpose::WithSoak {
                return Ok(soak::UNLIMITED);
            }
            self.need(|| Need::Soak(environment.to_owned()));
        }
        self.changes_at(soak.next_change);
        Ok(soak.minutes)
    }

    fn require_evidence(&self, upstream: &Upstream) -> Result<(), EvalError> {
        (upstream.lack.as_ref()).map_or(Ok(()), |lack| Err(self.no_evidence(lack.to_string())))
    }

    pub(super) fn no_evidence(&self, cause: String) -> EvalError {
        self.lacks_evidence.set(true);
        self.note(|| cause.clone());
        EvalError::new(cause)
    }

    pub(super) fn direct_upstream_soak(&self) -> Result<i64, EvalError> {
        let environments = self.input.upstream_environments();
        // A Pipeline's first environment has nothing before it to wait for.
        let is_first = self
            .input
            .pipeline()
            .is_some_and(|pipeline| pipeline.has(self.input.environment));
        if environments.is_empty() && !is_first && !self.input.new_images().is_empty() {
            self.note(|| format!("no upstream environment is named: see {}", keys::UPSTREAM));
            return Ok(0);
        }
        let least = |least: i64, name| Ok(least.min(self.soak_minutes(name)?));
        environments.into_iter().try_fold(soak::UNLIMITED, least)
    }

    pub(super) fn upstream(&self, environment: &str, name: &str, arena: &'a Arena) -> Read<'a> {
        if name == "soakMinutes" {
            return Ok(Some(Value::Int(self.soak_minutes(environment)?)));
        }
        let record = self.record(environment)?;
        self.require_evidence(&record)?;
        Ok(Some(match name {
            "recentSuccessCount" => Value::Int(record.recent_successes),
            "recentFailureCount" => Value::Int(record.recent_failures),
            "lastPromotedAt" => {
                let text = record.last_promoted.map(|at| format!("{at:.0}"));
                Value::Str(arena.alloc_str(&text.unwrap_or_default()))
            }
            _ => return Ok(None),
        }))
    }
}
