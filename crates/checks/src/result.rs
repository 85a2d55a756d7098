//! An HttpCheck's last result, and whether it still counts.

use jiff::{SignedDuration, Timestamp};
use tidegate_api::Invalid;
use tidegate_api::tidegate::HttpCheck;
use tidegate_api::tidegate::published::CheckResult;

use crate::reply::Answer;

/// A result is stale once this many requests should have replaced it.
const STALE_AFTER_INTERVALS: u32 = 3;

pub struct Check {
    answer: Option<Answer>,
    /// The answer in words, or why there is none.
    reason: String,
    expires: Option<Timestamp>,
    /// Whether this is a published copy whose reason lacks its details.
    is_abridged: bool,
}

impl Check {
    pub fn new(check: Result<HttpCheck, Invalid>) -> Self {
        let unanswered = |reason: &str| Self {
            answer: None,
            reason: reason.to_owned(),
            expires: None,
            is_abridged: false,
        };
        let (interval, check) = match check.and_then(|check| Ok((check.spec.interval()?, check))) {
            Ok(valid) => valid,
            Err(invalid) => return unanswered(&format!("the HttpCheck is invalid: {invalid}")),
        };
        let status = check.status.unwrap_or_default();
        if status.passed.is_none() && status.reason.is_empty() {
            return unanswered("it has not been polled yet");
        }
        let generations = status.observed_generation.zip(check.metadata.generation);
        if generations.is_some_and(|(observed, current)| observed < current) {
            return unanswered("it has not been polled since it was changed");
        }
        let lifetime = (interval * STALE_AFTER_INTERVALS).try_into();
        let lifetime: SignedDuration = lifetime.unwrap_or(SignedDuration::MAX);
        let value = status.value;
        let answer = status.passed.map(|passed| Answer { passed, value });
        // The controller always writes the time and the reason. A file may leave them out.
        Self {
            reason: match &answer {
                Some(answer) if status.reason.is_empty() => answer.reason(),
                _ => status.reason,
            },
            answer,
            expires: (status.last_evaluated_at).and_then(|at| at.checked_add(lifetime).ok()),
            is_abridged: false,
        }
    }

    /// The answer, if there is one that counts at `now`.
    pub fn answer(&self, now: Timestamp) -> Option<&Answer> {
        self.answer
            .as_ref()
            .filter(|_| self.stale_since(now).is_none())
    }

    /// For the public, a failure comes without its details, which may name the server or quote the reply.
    pub fn reason(&self, now: Timestamp, is_public: bool) -> String {
        match (self.stale_since(now), self.reason.split_once(": ")) {
            (Some(at), _) => {
                format!(
                    "its result has been stale since {at:.0}, three intervals after the last poll"
                )
            }
            (None, Some((kind, _))) if is_public && self.answer.is_none() => kind.to_owned(),
            (None, _) => self.reason.clone(),
        }
    }

    fn stale_since(&self, now: Timestamp) -> Option<Timestamp> {
        self.expires.filter(|expires| now > *expires)
    }

    pub fn is_abridged(&self) -> bool {
        self.is_abridged
    }

    pub fn published(&self) -> CheckResult {
        let (answer, reason) = (self.answer.as_ref(), self.reason(Timestamp::MIN, true));
        CheckResult {
            value: answer
                .map(|answer| answer.value.to_string())
                .unwrap_or_default(),
            passed: answer.is_some_and(|answer| answer.passed),
            abridged: reason != self.reason,
            reason,
            expires_at: self.expires,
        }
    }

    pub fn from_published(result: &CheckResult) -> Self {
        let (value, passed) = (serde_json::from_str(&result.value).ok(), result.passed);
        Self {
            answer: value.map(|value| Answer { passed, value }),
            reason: result.reason.clone(),
            expires: result.expires_at,
            is_abridged: result.abridged,
        }
    }
}
