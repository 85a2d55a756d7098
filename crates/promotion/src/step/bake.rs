//! What a run of probes adds up to. It does no I/O and reads no clock.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use tidegate_api::kardinal::{BakePolicy, Environment, PromotionStepStatus};
use tidegate_health::Health;

/// However often a step looks, one failure is counted in this time.
pub(super) const PROBE_PERIOD: Duration = Duration::from_secs(10);
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

/// Ordered so that the `max` speaks for several objects.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Probe {
    Live(Health),
    /// Nothing can be said, so nothing is held against the version.
    Unknown(String),
    /// The promoted version is not the live one.
    Absent(String),
    /// A GitOps tool tried to apply it, and failed.
    SyncFailed(String),
    /// A GitOps tool says that Tidegate's admission refused to let it be applied.
    Refused(String),
}

#[derive(Debug, PartialEq)]
pub(super) enum Verdict {
    Waiting(String),
    Verified,
    Failed(String),
}

/// Counts `probe` in `status`, and says whether the step is verified, has failed or must wait.
pub(super) fn evaluate(
    status: &mut PromotionStepStatus,
    probe: &Probe,
    environment: &Environment,
    now: Timestamp,
) -> Verdict {
    let was_healthy = status.bake_started_at.is_some() || status.bake_resets > 0;
    let (cause, is_alarm) = match probe {
        Probe::Live(Health::Healthy) => return healthy(status, environment, now),
        Probe::Live(Health::Degraded(cause)) | Probe::SyncFailed(cause) => (cause, true),
        Probe::Live(Health::Progressing(cause)) | Probe::Unknown(cause) | Probe::Refused(cause) => {
            (cause, false)
        }
        // Before it was ever healthy, this is how a start looks.
        Probe::Live(Health::Unavailable(cause) | Health::Suspended(cause))
        | Probe::Absent(cause) => (cause, was_healthy),
    };
    if is_alarm {
        if status
            .last_health_failure_at
            .is_none_or(|at| now >= later(at, PROBE_PERIOD))
        {
            status.consecutive_health_failures += 1;
            status.last_health_failure_at = Some(now);
        }
        if status.bake_started_at.take().is_some() {
            if environment.bake.as_ref().and_then(|bake| bake.policy)
                == Some(BakePolicy::FailOnAlarm)
            {
                return Verdict::Failed(format!("the bake failed: {cause}"));
            }
            (status.bake_resets, status.bake_elapsed_minutes) = (status.bake_resets + 1, 0);
        }
    }
    let timeout = environment
        .health
        .as_ref()
        .and_then(|health| health.timeout.as_ref()?.parse("").ok());
    let expiry = *status
        .health_check_expiry
        .get_or_insert(later(now, timeout.unwrap_or(DEFAULT_TIMEOUT)));
    if now >= expiry {
        return Verdict::Failed(format!("not healthy within health.timeout: {cause}"));
    }
    Verdict::Waiting(cause.clone())
}

fn healthy(status: &mut PromotionStepStatus, environment: &Environment, now: Timestamp) -> Verdict {
    (
        status.consecutive_health_failures,
        status.last_health_failure_at,
        status.health_check_expiry,
    ) = (0, None, None);
    let Some(bake) = &environment.bake else {
        return Verdict::Verified;
    };
    let elapsed = now
        .duration_since(*status.bake_started_at.get_or_insert(now))
        .as_mins();
    status.bake_elapsed_minutes = elapsed;
    if elapsed >= bake.minutes.into() {
        Verdict::Verified
    } else {
        Verdict::Waiting(format!("baking: {elapsed} of {} minutes", bake.minutes))
    }
}

pub(super) fn stop_clock(status: &mut PromotionStepStatus, now: Timestamp) {
    status.clock_stopped_at.get_or_insert(now);
}

/// Restarts the clock. The time that it stood still counts neither against a timeout nor towards
/// the bake.
pub(super) fn start_clock(status: &mut PromotionStepStatus, now: Timestamp) {
    let lost = status
        .clock_stopped_at
        .take()
        .map_or(SignedDuration::ZERO, |at| now.duration_since(at));
    let times = [
        &mut status.health_check_expiry,
        &mut status.wait_for_merge_expiry,
        &mut status.bake_started_at,
    ];
    for time in times.into_iter().flatten() {
        *time = later(*time, lost.unsigned_abs());
    }
}

fn later(at: Timestamp, by: Duration) -> Timestamp {
    at.checked_add(by).unwrap_or(at)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Probes are `h`ealthy, `u`navailable, `d`egraded, `p`rogressing or `a`bsent, each at its second.
    fn run(settings: &str, probes: &[(i64, char)]) -> (Verdict, PromotionStepStatus) {
        let environment = serde_saphyr::from_str(&format!("{{name: prod, {settings}}}")).unwrap();
        let (mut status, mut verdict) = (
            PromotionStepStatus::default(),
            Verdict::Waiting(String::new()),
        );
        for &(second, kind) in probes {
            assert!(
                matches!(verdict, Verdict::Waiting(_)),
                "{verdict:?} before second {second}"
            );
            let (now, cause) = (Timestamp::from_second(second).unwrap(), kind.to_string());
            let probe = match kind {
                's' => {
                    stop_clock(&mut status, now);
                    continue;
                }
                'h' => Probe::Live(Health::Healthy),
                'u' => Probe::Live(Health::Unavailable(cause)),
                'd' => Probe::Live(Health::Degraded(cause)),
                'p' => Probe::Live(Health::Progressing(cause)),
                _ => Probe::Absent(cause),
            };
            start_clock(&mut status, now);
            verdict = evaluate(&mut status, &probe, &environment, now);
        }
        (verdict, status)
    }

    #[test]
    fn a_bake_needs_unbroken_health_and_may_outlast_the_timeout() {
        let probes = [
            (0, 'u'),
            (10, 'h'),
            (900, 'u'),
            (910, 'h'),
            (1000, 'p'),
            (1010, 'h'),
            (2109, 'h'),
            (2110, 'h'),
        ];
        let (verdict, status) = run("bake: {minutes: 20}", &probes);
        assert_eq!((verdict, status.bake_resets), (Verdict::Verified, 1));
    }

    #[test]
    fn fail_on_alarm_spares_the_start() {
        let (verdict, _) = run(
            "bake: {minutes: 1, policy: fail-on-alarm}",
            &[(0, 'a'), (5, 'u'), (10, 'h'), (20, 'u')],
        );
        assert_eq!(verdict, Verdict::Failed("the bake failed: u".into()));
    }

    #[test]
    fn the_timeout_stands_still_with_the_clock() {
        let (verdict, _) = run(
            "health: {timeout: 1m}",
            &[(0, 'a'), (30, 's'), (1000, 'a'), (1029, 'a'), (1030, 'a')],
        );
        assert_eq!(
            verdict,
            Verdict::Failed("not healthy within health.timeout: a".into())
        );
    }

    #[test]
    fn failures_are_counted_once_a_period() {
        let (_, status) = run("", &[(0, 'd'), (1, 'd'), (9, 'd'), (10, 'd')]);
        assert_eq!(status.consecutive_health_failures, 2);
    }
}
