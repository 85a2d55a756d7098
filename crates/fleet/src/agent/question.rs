//! Asks the manager whether its gates are still open, just before a release is applied. No I/O.
//!
//! A release may have waited for days: for the agent, a dependency or a retry. Each question has a
//! random word, so no answer that was given earlier counts, and no clocks are compared.

use std::time::Duration;

use tidegate_api::fleet::BundleDeployment;
use tokio::time::Instant;

use crate::answer::Answer;

/// An answer that comes later than this may be out of date, so the agent asks again.
const ANSWER_LIFE: Duration = Duration::from_secs(60);
/// After this long without an answer a rollback goes ahead, so that a cluster can recover alone.
pub(super) const ROLLBACK_WAIT: Duration = Duration::from_secs(10);

pub(super) struct Question {
    /// For `status.request`.
    pub request: String,
    asked: Instant,
}

#[derive(Debug, PartialEq)]
pub(super) enum Reply {
    Proceed,
    Held,
    /// With the time after which silence counts as leave, if it ever does.
    Silence(Option<Duration>),
    /// The question must be put again.
    Outdated,
}

impl Question {
    pub(super) fn new(deployment_id: &str, now: Instant) -> Self {
        Self {
            request: format!("{deployment_id} {:016x}", rand::random::<u64>()),
            asked: now,
        }
    }

    pub(super) fn reply(
        &self,
        deployment: &BundleDeployment,
        is_rollback: bool,
        now: Instant,
    ) -> Reply {
        let age = now - self.asked;
        let id = self.request.split_once(' ').map(|(id, _)| id);
        match Answer::of(deployment, &self.request) {
            _ if id != Some(deployment.spec.deployment_id.as_str()) => Reply::Outdated,
            Some(Answer::Allowed) if age < ANSWER_LIFE => Reply::Proceed,
            Some(Answer::Allowed) => Reply::Outdated,
            Some(Answer::Held) => Reply::Held,
            None if is_rollback && age >= ROLLBACK_WAIT => Reply::Proceed,
            None => Reply::Silence(is_rollback.then(|| ROLLBACK_WAIT.saturating_sub(age))),
        }
    }
}

#[cfg(test)]
mod tests {
    use kube::ResourceExt;
    use tidegate_api::fleet::labels;

    use super::*;

    #[test]
    fn only_a_prompt_answer_to_this_question_counts() {
        let now = Instant::now();
        let (question, earlier) = (Question::new("a", now), Question::new("a", now));
        for (answer, is_rollback, seconds, reply) in [
            (
                Answer::Allowed.to(&question.request),
                false,
                1,
                Reply::Proceed,
            ),
            (
                Answer::Allowed.to(&question.request),
                false,
                61,
                Reply::Outdated,
            ),
            (
                Answer::Allowed.to(&earlier.request),
                false,
                999,
                Reply::Silence(None),
            ),
            (Answer::Held.to(&question.request), true, 999, Reply::Held),
            (String::new(), true, 0, Reply::Silence(Some(ROLLBACK_WAIT))),
            (String::new(), true, 10, Reply::Proceed),
        ] {
            let mut deployment = BundleDeployment::new("web", Default::default());
            deployment.spec.deployment_id = "a".into();
            deployment
                .annotations_mut()
                .insert(labels::ANSWER.into(), answer);
            let later = now + Duration::from_secs(seconds);
            assert_eq!(question.reply(&deployment, is_rollback, later), reply);
        }
    }
}
