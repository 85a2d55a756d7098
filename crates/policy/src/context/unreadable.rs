//! Stops an evaluation at a fact that the snapshot's reader could not read.

use tidegate_cel::EvalError;

use super::Context;
use super::view::Part;
use crate::evaluation;
use crate::fact::FactKind;
use crate::visibility::Unreadable;

impl Context<'_> {
    /// The error for a read that cannot be answered. If it becomes the result, that is unknown.
    pub(super) fn unknown(&self, cause: Unreadable) -> EvalError {
        let error = EvalError::new(cause.to_string());
        self.unreadable.borrow_mut().get_or_insert(cause);
        error
    }

    /// Fails unless all that is behind the field `name` of `part` is in the snapshot.
    pub(super) fn require_field(&self, part: Part, name: &str) -> Result<(), EvalError> {
        let (input, snapshot) = (self.input, self.input.snapshot);
        if snapshot.partial.is_none() {
            return Ok(());
        }
        let required = match part {
            Part::Windows => snapshot.require(FactKind::Window, ""),
            Part::Metrics => self.require_metric(name),
            Part::Checks => self.require_check(name),
            Part::Check(check) => match self.find_check(check) {
                Some(found) if name == "reason" && found.is_abridged() => {
                    Err(Unreadable::CheckReason(check.to_owned()))
                }
                _ => Ok(()),
            },
            Part::Evaluations => evaluation::require(snapshot, &self.namespaces(), name),
            Part::Bundle | Part::Previous | Part::PullRequests | Part::Upstream(_) => {
                input.require_bundle()
            }
            Part::Environment if name == "approval" => input.require_bundle(),
            Part::Environment | Part::Schedule | Part::Release | Part::Upstreams => Ok(()),
        };
        required.map_err(|cause| self.unknown(cause))
    }

    fn require_check(&self, name: &str) -> Result<(), Unreadable> {
        let snapshot = self.input.snapshot;
        for namespace in self.namespaces() {
            snapshot.require(FactKind::HttpCheck, namespace)?;
            if snapshot.checks.get(namespace, name).is_some() {
                break;
            }
        }
        Ok(())
    }

    fn require_metric(&self, name: &str) -> Result<(), Unreadable> {
        let snapshot = self.input.snapshot;
        let may_read_reason = |path: &[String]| {
            path.first().is_some_and(|root| root == "metrics")
                && path.get(2).is_none_or(|field| field == "reason")
        };
        for namespace in self.namespaces() {
            snapshot.require(FactKind::Metric, namespace)?;
            let Some(metric) = snapshot.metrics.get(namespace, name) else {
                continue;
            };
            let mut paths = self.gate.into_iter().flat_map(|gate| gate.paths());
            return match metric.is_abridged() && paths.any(may_read_reason) {
                true => Err(Unreadable::Reason(name.to_owned())),
                false => Ok(()),
            };
        }
        Ok(())
    }

    /// Listing the keys of `part` cannot fail. If some may be missing, no result can be trusted.
    pub(super) fn require_keys(&self, part: Part) {
        let snapshot = self.input.snapshot;
        let everywhere = |kind| {
            (self.namespaces().into_iter()).try_for_each(|place| snapshot.require(kind, place))
        };
        let required = match part {
            Part::Windows => snapshot.require(FactKind::Window, ""),
            Part::Metrics => everywhere(FactKind::Metric),
            Part::Checks => everywhere(FactKind::HttpCheck),
            Part::Evaluations => everywhere(FactKind::Evaluation),
            Part::Upstreams | Part::PullRequests => self.input.require_bundle(),
            _ => Ok(()),
        };
        if let Err(cause) = required {
            self.unknown(cause);
            self.lacks_keys.set(true);
        }
    }

    /// Why an evaluation's result says nothing, given whether it is an error. An expression that
    /// gave a value in spite of a failed read did not need it.
    pub(crate) fn unknown_because(&self, is_error: bool) -> Option<Unreadable> {
        (self.unreadable.take()).filter(|_| is_error || self.lacks_keys.get())
    }
}
