//! A MetricCheck's last result, and whether it still counts.

use jiff::{SignedDuration, Timestamp};

use tidegate_api::Invalid;
use tidegate_api::kardinal::{MetricCheck, MetricCheckStatus, MetricResult};
use tidegate_api::tidegate::published::CheckResult;

/// A value is stale once this many queries should have replaced it.
const STALE_AFTER_INTERVALS: u32 = 3;

pub(crate) struct Metric(Result<Sample, NoSample>);

#[derive(Debug, thiserror::Error)]
enum NoSample {
    #[error("the MetricCheck is invalid: {0}")]
    Invalid(#[from] Invalid),
    #[error("it has not been queried yet")]
    NotQueried,
    #[error("it has not been queried since it was changed")]
    Outdated,
}

struct Sample {
    status: MetricCheckStatus,
    expires: Option<Timestamp>,
    /// Whether this is a published copy whose reason lacks its details.
    is_abridged: bool,
}

/// What a gate reads. A result that does not count has no value, so an
/// expression on the number fails as surely as one on the result.
pub(crate) struct MetricReading<'a> {
    pub value: &'a str,
    pub passed: bool,
    pub reason: String,
}

impl Metric {
    pub(crate) fn new(check: Result<MetricCheck, Invalid>) -> Self {
        Self(Self::sample(check))
    }

    fn sample(check: Result<MetricCheck, Invalid>) -> Result<Sample, NoSample> {
        let check = check?;
        let lifetime = check.spec.interval()? * STALE_AFTER_INTERVALS;
        let lifetime = SignedDuration::try_from(lifetime).unwrap_or(SignedDuration::MAX);
        let status = (check.status)
            .filter(|status| status.result.is_some())
            .ok_or(NoSample::NotQueried)?;
        let generations = status.observed_generation.zip(check.metadata.generation);
        if generations.is_some_and(|(observed, current)| observed < current) {
            return Err(NoSample::Outdated);
        }
        // The controller always writes the time. A file may leave it out.
        let expires = status
            .last_evaluated_at
            .and_then(|at| at.checked_add(lifetime).ok());
        Ok(Sample {
            status,
            expires,
            is_abridged: false,
        })
    }

    pub(crate) fn published(&self) -> CheckResult {
        let reading = self.read(Timestamp::MIN);
        let reason = abridge(&reading.reason);
        CheckResult {
            value: reading.value.to_owned(),
            passed: reading.passed,
            reason: reason.to_owned(),
            abridged: reason != reading.reason,
            expires_at: self.0.as_ref().ok().and_then(|sample| sample.expires),
        }
    }

    pub(crate) fn from_published(result: &CheckResult) -> Self {
        Self(Ok(Sample {
            status: MetricCheckStatus {
                last_value: result.value.clone(),
                result: result.passed.then_some(MetricResult::Pass),
                reason: result.reason.clone(),
                ..MetricCheckStatus::default()
            },
            expires: result.expires_at,
            is_abridged: result.abridged,
        }))
    }

    pub(crate) fn is_abridged(&self) -> bool {
        self.0.as_ref().is_ok_and(|sample| sample.is_abridged)
    }

    pub(crate) fn read(&self, now: Timestamp) -> MetricReading<'_> {
        let failed = |reason| MetricReading {
            value: "",
            passed: false,
            reason,
        };
        match &self.0 {
            Err(reason) => failed(reason.to_string()),
            Ok(Sample {
                expires: Some(at), ..
            }) if now > *at => failed(format!(
                "its value has been stale since {at:.0}, three intervals after the last query"
            )),
            Ok(Sample { status, .. }) => MetricReading {
                value: &status.last_value,
                passed: status.result == Some(MetricResult::Pass),
                reason: status.reason.clone(),
            },
        }
    }
}

/// A check's failure without its details, which may quote the server's address or the query.
pub(crate) fn abridge(reason: &str) -> &str {
    reason.split_once(": ").map_or(reason, |(kind, _)| kind)
}
