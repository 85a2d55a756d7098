//! `isSigned` and `attestations`.

use std::sync::Arc;

use tidegate_cel::{Arena, EvalError, ImageQuestion, ImageReference, Value};

use super::Context;
use crate::decision::one_line;
use crate::fact::FactKind;
use crate::images::{Answer, Evidence, Lookup, Trust, Unanswered, unstated};
use crate::remedy::Need;

const MAX_CAUSES: usize = 4;
/// How many bytes of a predicate one unit of the budget parses.
const BYTES_FOR_A_UNIT: usize = 8;

/// What an evaluation learned of images, or failed to.
#[derive(Default)]
pub(crate) struct ImageTrail {
    /// The look-ups that could change a failure.
    pub lookups: Vec<Lookup>,
    /// Why an image is unsigned, or lacks an attestation.
    pub causes: Vec<String>,
    pub lacks_answer: bool,
}

impl<'a> Context<'a> {
    pub(super) fn ask_of_image(
        &self,
        question: ImageQuestion,
        arena: &'a Arena,
    ) -> Result<Value<'a>, EvalError> {
        let (text, trust) = (question.image, self.trust(question.trust)?);
        let image = ImageReference::parse(text).filter(|image| trust.covers(image));
        let evidence = (image.as_ref())
            .map(|image| self.evidence(text, image, trust))
            .transpose()?;
        let explain = |cause: &dyn std::fmt::Display| {
            let causes = &mut self.images.borrow_mut().causes;
            let omitted = evidence
                .as_ref()
                .and_then(|evidence| evidence.omitted.as_ref());
            let omitted = omitted
                .map(|omitted| format!(", though {omitted}"))
                .unwrap_or_default();
            let moved = match image.as_ref().is_some_and(|it| self.has_moved(text, it)) {
                true => "; the tag has moved since it was released",
                false => "",
            };
            let cause = format!("{text} {cause}{omitted}{moved}");
            if causes.len() < MAX_CAUSES && !causes.contains(&cause) {
                causes.push(cause);
            }
        };
        let Some(evidence) = &evidence else {
            explain(&format_args!(
                "is outside the images of the ImageTrust {}",
                trust.name
            ));
            return Ok(question
                .predicate_type
                .map_or(Value::Bool(false), |_| Value::List(&[])));
        };
        let Some(wanted) = question.predicate_type else {
            if let Some(cause) = &evidence.unsigned {
                explain(cause);
                self.need(|| Need::Signature(trust.name.clone()));
            }
            return Ok(Value::Bool(evidence.unsigned.is_none()));
        };
        self.need(|| Need::Attestation(trust.name.clone()));
        let mut predicates = Vec::new();
        for (_, json) in evidence
            .attestations
            .iter()
            .filter(|(kind, _)| kind == wanted)
        {
            self.reads
                .borrow_mut()
                .charge(json.len() / BYTES_FOR_A_UNIT)?;
            predicates.extend(Value::parse_json(arena.alloc_str(json), arena));
        }
        if predicates.is_empty() {
            explain(&format_args!(
                "has no attestation of the type {} by {}",
                one_line(wanted),
                trust.name
            ));
        }
        Ok(Value::list(arena, predicates))
    }

    fn has_moved(&self, text: &str, image: &ImageReference) -> bool {
        let old = self.input.release.old_workload();
        let digest = self.input.digest_of(text, image);
        (old.and_then(|old| old.pin_of(text)).zip(digest.ok()))
            .is_some_and(|(old, new)| *old != *new)
    }

    /// The error for a question that its registry has not answered.
    pub(super) fn unanswered(&self, cause: Unanswered) -> EvalError {
        let (error, mut trail) = (EvalError::new(cause.to_string()), self.images.borrow_mut());
        trail.lacks_answer = true;
        match cause {
            Unanswered::Pending(lookup) => trail.lookups.push(lookup),
            Unanswered::Failed(..) => self.need(|| Need::Registry),
        }
        error
    }

    /// The gate's own namespace comes first, so a team cannot shadow what an org gate reads.
    fn trust(&self, name: &str) -> Result<&'a Arc<Trust>, EvalError> {
        let snapshot = self.input.snapshot;
        // Nor may it supply one that the org has deleted or misspelt, and so sign for itself.
        let is_org = snapshot.settings().is_policy_namespace(self.home);
        let org = snapshot
            .settings()
            .policy_namespaces
            .iter()
            .map(String::as_str);
        let own = (!is_org).then(|| self.input.home());
        for place in [self.home].into_iter().chain(own).chain(org) {
            (snapshot.require(FactKind::ImageTrust, place)).map_err(|cause| self.unknown(cause))?;
            match snapshot.trusts.shared(place, name) {
                Some(trust) => match &trust.invalid {
                    Some(invalid) => {
                        return Err(EvalError::new(format!(
                            "ImageTrust {name} is invalid: {invalid}"
                        )));
                    }
                    None => return Ok(trust),
                },
                None => continue,
            }
        }
        let (name, home) = (one_line(name), self.home);
        Err(EvalError::new(format!(
            "unknown trust {name:?}: no such ImageTrust in {home}"
        )))
    }

    fn evidence(
        &self,
        text: &str,
        image: &ImageReference,
        trust: &Arc<Trust>,
    ) -> Result<Arc<Evidence>, EvalError> {
        let snapshot = self.input.snapshot;
        let lookup = |image| Lookup {
            image,
            trust: Some(trust.clone()),
        };
        let digest = self
            .input
            .digest_of(text, image)
            .map_err(|cause| match cause {
                Unanswered::Pending(_) => {
                    self.unanswered(Unanswered::Pending(lookup(text.to_owned())))
                }
                failed => self.unanswered(failed),
            })?;
        let exact = || format!("{}@{digest}", text.split('@').next().unwrap_or(text));
        let is_recent = true;
        let stated = (!snapshot.stated_images.is_empty()).then(|| snapshot.stated(&exact()));
        let answer = match (stated.flatten(), snapshot.image_facts()) {
            (Some(stated), _) => Some(Answer {
                result: stated.evidence(&trust.name),
                is_recent,
            }),
            (None, Some(facts)) => facts.evidence(image, &digest, trust),
            (None, None) => Some(Answer {
                result: unstated(),
                is_recent,
            }),
        };
        let answer = answer.ok_or_else(|| self.unanswered(Unanswered::Pending(lookup(exact()))))?;
        if !answer.is_recent {
            self.images.borrow_mut().lookups.push(lookup(exact()));
        }
        (answer.result).map_err(|cause| self.unanswered(Unanswered::Failed(text.to_owned(), cause)))
    }
}
