//! Whether anyone but the API server has called the webhook.

use futures::future::join_all;

use super::finding::Finding;
use super::installation::Installation;
use tidegate_runtime::probe::Probe;

/// Each replica counts its own callers. Probes sent at once are spread over them by the Service.
const PROBES: usize = 8;

impl Installation {
    pub(super) async fn callers(&self) -> Vec<Finding> {
        let outcomes = join_all((0..PROBES).map(|_| Probe::Window.send(&self.client))).await;
        let answers = || outcomes.iter().flatten();
        let busiest = answers().max_by_key(|answer| answer.pod_requests);
        let finding = match busiest {
            _ if answers().any(|answer| answer.is_from_pod) => Finding::fail(
                "the API server's calls come from the address of a Pod outside the system \
                 namespaces, so denials give no reason and workloads are not stamped",
                "the evaluator's log names the Pod. Run it in kube-system, or set \
                 webhookAccess.clientCaConfigMap",
            ),
            Some(answer) if answer.pod_requests > 0 => Finding::warn(
                format!(
                    "Pods have asked a replica for verdicts, and were told no reasons: {} so far, \
                     the last from {}",
                    answer.pod_requests,
                    answer.last_pod.as_deref().unwrap_or_default(),
                ),
                "find out why. To keep Pods out, set webhookAccess.from or \
                 webhookAccess.clientCaConfigMap",
            ),
            Some(_) => Finding::ok("no Pod has called the replicas that answered"),
            None => {
                let error = outcomes.iter().find_map(|outcome| outcome.as_ref().err());
                let cause = error.map(ToString::to_string).unwrap_or_default();
                Finding::warn(
                    format!("could not be checked: {cause}"),
                    "mend the failures above, or run this as a cluster administrator",
                )
            }
        };
        vec![finding]
    }
}
