//! Asks the gates of a cluster's environment whether it may have an update, or lose a deployment.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use kube::Client;
use parking_lot::Mutex;
use tidegate_api::ObjectKey;
use tidegate_api::fleet::{self, Bundle, Preview, RollbackTarget};
use tidegate_api::tidegate::OverrideUse;
use tidegate_api::tidegate::record::Entry;
use tidegate_cel::Arena;
use tidegate_delivery::revision::{Digests, HealthyRevisions};
use tidegate_policy::release::RequestError;
use tidegate_policy::{self as policy, Decision, Delivery, ObjectChanges, Snapshot, User};

use super::author;
use super::change::Change;
use super::renders::{Files, RenderError, Rendered, Renders};
use super::verdict::{Hold, Verdict};
use crate::bundle_format;
use crate::cache::Key;
use crate::preview::Changes;

/// An approved digest that no rendering has, so the agent shows its objects before it applies them.
pub(super) const UNSEEN: &str = "unseen";

#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error("cannot read the Bundle's source: {0}")]
    Author(#[from] kube::Error),
    #[error(transparent)]
    Object(#[from] RequestError),
    #[error(transparent)]
    Task(#[from] tokio::task::JoinError),
}

/// Judges one Bundle's changes by one snapshot, and asks each distinct question once.
pub(super) struct Evaluator<'a> {
    snapshot: &'a Arc<Snapshot>,
    owner: ObjectKey,
    /// `None` once it is deleted.
    bundle: Option<&'a Bundle>,
    /// Unset until the first question.
    author: Option<Option<User>>,
    files: Files<'a>,
    renders: &'a mut Renders,
    /// By environment, whether it is a removal, and whether it is a rollback.
    without_objects: HashMap<(String, bool, bool), Answer>,
    /// By [`Change::question`].
    with_objects: HashMap<Vec<String>, Verdict>,
    /// By environment, the last change that was judged, as the record describes it.
    pub judged: Mutex<HashMap<String, Entry>>,
    /// Is told what waits for approval.
    requests: Option<&'a tidegate_record::Reporter>,
}

#[derive(Clone)]
struct Answer {
    hold: Option<policy::Hold>,
    overrides: Vec<OverrideUse>,
}

impl Answer {
    /// Whether knowing more of the change could not improve on it.
    fn is_final(&self) -> bool {
        self.hold.is_none() && self.overrides.is_empty()
    }
}

impl<'a> Evaluator<'a> {
    pub(super) fn new(
        client: &'a Client,
        snapshot: &'a Arc<Snapshot>,
        (namespace, name): &'a Key,
        bundle: Option<&'a Bundle>,
        renders: &'a mut Renders,
    ) -> Self {
        Self {
            snapshot,
            owner: ObjectKey {
                api_version: fleet::API_VERSION.into(),
                kind: "Bundle".into(),
                namespace: namespace.clone(),
                name: name.clone(),
            },
            bundle,
            author: None,
            files: Files {
                client,
                bundle_name: name,
                present: None,
                fetched: HashMap::new(),
            },
            renders,
            without_objects: HashMap::new(),
            with_objects: HashMap::new(),
            judged: Mutex::default(),
            requests: None,
        }
    }

    pub(super) fn reporting_requests(mut self, reporter: &'a tidegate_record::Reporter) -> Self {
        self.requests = Some(reporter);
        self
    }

    /// Names the Content that the Bundle's own files make.
    pub(super) fn with_content(mut self, name: &'a str) -> Self {
        self.files.present = self.bundle.map(|bundle| (name, &bundle.spec.resources[..]));
        self
    }

    /// Names the user, in place of the Bundle's author.
    pub(super) fn with_author(mut self, author: Option<User>) -> Self {
        self.author = author.map(Some);
        self
    }

    /// Whom the gates saw as the user, if they were asked.
    pub(super) fn author(&self) -> Option<&User> {
        self.author.as_ref()?.as_ref()
    }

    fn answer(&self, decision: &Decision) -> Answer {
        if let Some(reporter) = self.requests {
            reporter.report_requests(decision.requests.clone());
        }
        let mut hold = decision.hold();
        // Nothing wakes a Bundle when its source gets another author.
        let has_source = self
            .bundle
            .is_some_and(|bundle| bundle.metadata.owner_references.is_some());
        let mut denials = decision.results.iter().filter(|result| result.denies());
        if has_source && denials.any(|result| result.gate.inputs().contains(policy::InputSet::USER))
        {
            hold.iter_mut().for_each(policy::Hold::poll);
        }
        Answer {
            hold,
            overrides: Vec::from_iter(decision.overrides_used().into_iter().cloned()),
        }
    }

    pub(super) async fn verdict(&mut self, change: Change<'_>) -> Result<Verdict, Error> {
        let unrendered = self.ask_without_objects(change).await?;
        if unrendered.is_final() {
            return Ok(Verdict::Allowed {
                digest: None,
                overrides: Vec::new(),
            });
        }
        if change.needs_agent() || self.depends_on_cluster(change).await {
            return Ok(self.judge_previewed(change, unrendered).await);
        }
        let question = change.question();
        if let Some(known) = self.with_objects.get(&question) {
            return Ok(known.clone());
        }
        let answer = self.ask_with_render(change).await;
        let verdict = verdict(answer, unrendered, None);
        self.with_objects.insert(question, verdict.clone());
        Ok(verdict)
    }

    /// Whether the old or the new chart reads its cluster, so that only the agent knows its objects.
    async fn depends_on_cluster(&mut self, change: Change<'_>) -> bool {
        let old = self.old_side(change).await.ok().flatten();
        let new = match change.wanted {
            Some((id, options)) => self.renders.get(&mut self.files, id, options).await.ok(),
            None => None,
        };
        old.iter().chain(&new).any(|side| side.depends_on_cluster)
    }

    async fn ask_without_objects(&mut self, change: Change<'_>) -> Result<Answer, Error> {
        if let (None, Some(bundle)) = (&self.author, self.bundle) {
            let controller = &self.snapshot.settings().controller_user;
            self.author = Some(author::of(self.files.client, bundle, controller).await?);
        }
        let (is_removal, is_rollback) = (change.wanted.is_none(), change.is_known_rollback());
        let question = (change.environment.to_owned(), is_removal, is_rollback);
        if let Some(known) = self.without_objects.get(&question) {
            return Ok(known.clone());
        }
        let mut decision = self.decide::<Error>(change, None, is_rollback).await?;
        // Rules judge writes, and a removal is known to have none.
        (decision.results).retain(|result| !is_removal || !result.gate.is_rule());
        let answer = self.answer(&decision);
        self.without_objects.insert(question, answer.clone());
        Ok(answer)
    }

    async fn ask_with_render(&mut self, change: Change<'_>) -> Result<Answer, Arc<RenderError>> {
        let new = match change.wanted {
            Some((id, options)) => Some(self.renders.get(&mut self.files, id, options).await?),
            None => None,
        };
        let old = self.old_side(change).await.map_err(RenderError::Deployed)?;
        let [old_objects, new_objects] =
            [&old, &new].map(|side| side.as_ref().map_or(&[][..], |side| &side.objects));
        let objects = || ObjectChanges::between(old_objects, new_objects);
        let is_rollback = change.is_known_rollback();
        let as_update = self.ask(change, objects(), is_rollback).await?;
        let Some(new) = new
            .as_ref()
            .filter(|_| !as_update.is_final() && !is_rollback)
        else {
            return Ok(as_update);
        };

        // It may revert one part of the Bundle, while other parts have moved on.
        let (mut earlier, mut should_retry) = (HealthyRevisions::default(), false);
        for target in change.rollback_candidates() {
            if !target.options.has_cluster_values() {
                match self
                    .renders
                    .get(&mut self.files, &target.deployment_id, &target.options)
                    .await
                {
                    Ok(rendered) if rendered.depends_on_cluster => {}
                    Ok(rendered) => earlier.record_healthy(rendered.digests.revision()),
                    Err(_) => should_retry = true,
                }
            }
        }
        let objects = objects();
        if restores(&earlier, &new.digests, &objects) {
            return Ok(self.ask(change, objects, true).await?);
        }
        let mut answer = as_update;
        if let Some(hold) = answer.hold.as_mut().filter(|_| should_retry) {
            hold.poll();
        }
        Ok(answer)
    }

    /// The objects that the cluster was last given and did not refuse, or `None` before its first deployment.
    async fn old_side(
        &mut self,
        change: Change<'_>,
    ) -> Result<Option<Arc<Rendered>>, Arc<RenderError>> {
        let spec = change.deployment.map(|deployment| &deployment.spec);
        let Some(spec) = spec.filter(|spec| !spec.deployment_id.is_empty()) else {
            return Ok(None);
        };
        let rendered_here = |id: &str| {
            let mut targets = spec.rollback_targets.iter();
            targets
                .find(|target| target.deployment_id == id && !target.options.has_cluster_values())
        };
        match change
            .held_over()
            .map(|applied| (applied, rendered_here(applied)))
        {
            Some(("", _)) => return Ok(None),
            Some((applied, Some(target))) => {
                return (self
                    .renders
                    .get(&mut self.files, applied, &target.options)
                    .await)
                    .map(Some);
            }
            _ => {}
        }
        let error = match self
            .renders
            .get(&mut self.files, &spec.deployment_id, &spec.options)
            .await
        {
            Ok(rendered) => return Ok(Some(rendered)),
            Err(error) => error,
        };
        // Files that render neither here nor there changed nothing, and must not hold up their fix.
        let is_invalid = matches!(
            *error,
            RenderError::Format(bundle_format::Error::Invalid(_))
        );
        let Some(applied) = change.failed_over().filter(|_| is_invalid) else {
            return Err(error);
        };
        match rendered_here(applied) {
            Some(target) => (self
                .renders
                .get(&mut self.files, applied, &target.options)
                .await)
                .map(Some),
            None if applied.is_empty() => Ok(None),
            None => Err(error),
        }
    }

    async fn judge_previewed(&self, change: Change<'_>, unrendered: Answer) -> Verdict {
        let preview =
            (change.deployment).and_then(|deployment| deployment.preview_of(change.wanted_id()));
        let Some(preview) = preview else {
            // An override must also open for an agent that is too old to show previews. Any other
            // agent still shows its objects, and they are judged, before it applies them.
            return match unrendered.hold.is_none() && change.wanted.is_some() {
                true => Verdict::Allowed {
                    digest: Some(UNSEEN.into()),
                    overrides: unrendered.overrides,
                },
                false => Verdict::AwaitsPreview,
            };
        };
        let answer = self
            .ask_with_preview(change, preview)
            .await
            .map_err(Arc::new);
        let digest = Some(preview.digest.as_str()).filter(|digest| !digest.is_empty());
        verdict(
            answer,
            unrendered,
            Some(format!("{:.128}", digest.unwrap_or(UNSEEN))),
        )
    }

    async fn ask_with_preview(
        &self,
        change: Change<'_>,
        preview: &Preview,
    ) -> Result<Answer, RenderError> {
        if !preview.error.is_empty() {
            return Err(RenderError::Agent(tidegate_clients::program::one_line(
                &preview.error,
            )));
        }
        let packed = preview.changes.clone();
        let Changes {
            writes,
            removals,
            unchanged,
            fingerprints,
        } = tokio::task::spawn_blocking(move || Changes::unpack(&packed)).await??;
        let (objects, digests) = (
            ObjectChanges {
                writes,
                removals,
                unchanged,
                ..ObjectChanges::default()
            },
            Digests::of(&fingerprints),
        );
        let revisions = change
            .rollback_candidates()
            .map(|target| target.revision.clone());
        let is_same = |target: &RollbackTarget| {
            target.deployment_id == change.wanted_id()
                && target.revision.starts_with(digests.hash())
        };
        let is_rollback = change.is_known_rollback()
            || change.rollback_candidates().any(is_same)
            || restores(&Vec::from_iter(revisions).into(), &digests, &objects);
        self.ask(change, objects, is_rollback).await
    }

    async fn ask(
        &self,
        change: Change<'_>,
        objects: ObjectChanges,
        is_rollback: bool,
    ) -> Result<Answer, RenderError> {
        Ok(self.answer(
            &self
                .decide::<RenderError>(change, Some(objects), is_rollback)
                .await?,
        ))
    }

    async fn decide<E: From<RequestError> + From<tokio::task::JoinError>>(
        &self,
        change: Change<'_>,
        objects: Option<ObjectChanges>,
        restores_earlier_set: bool,
    ) -> Result<Decision, E> {
        let delivery = Delivery {
            owner: self.owner.clone(),
            user: self.author.clone().flatten(),
            environment: Some(change.environment.to_owned()),
            namespace: self.owner.namespace.clone(),
            is_remote: true,
            objects,
            restores_earlier_set,
            ..Delivery::default()
        };
        let snapshot = self.snapshot.clone();
        let decision = tokio::task::spawn_blocking(move || {
            let arena = Arena::new();
            delivery.change_set(&arena).map(|set| {
                let decision = tidegate_runtime::facts::decide_with_images(&set, &snapshot);
                let entry = policy::record::delivery(&set, &decision, &snapshot, Timestamp::now());
                (decision, entry)
            })
        });
        let (decision, entry) = decision.await??;
        self.judged.lock().insert(change.environment.into(), entry);
        Ok(decision)
    }
}

/// Whether all that `changes` touches returns to how it was in one of the `earlier` sets.
fn restores(earlier: &HealthyRevisions, new: &Digests, changes: &ObjectChanges) -> bool {
    let changed = changes
        .writes
        .iter()
        .map(|(new, _)| new)
        .chain(&changes.removals);
    // The present deployment is never among the rollback targets, so none has to be left out.
    earlier.restores("", new, &Vec::from_iter(changed.map(ObjectKey::of)))
}

/// If the objects are not known, the answer without them stands: the gates that read them fail, and
/// an override can still open those. `digest` is set if the agent renders them.
fn verdict(
    rendered: Result<Answer, Arc<RenderError>>,
    unrendered: Answer,
    digest: Option<String>,
) -> Verdict {
    let (answer, render_error) = match rendered {
        Ok(answer) => (answer, None),
        Err(error) => (unrendered, Some(error)),
    };
    match answer.hold {
        None => Verdict::Allowed {
            digest,
            overrides: answer.overrides,
        },
        Some(gates) => Verdict::Held(Arc::new(Hold {
            gates,
            render_error,
            is_previewed: digest.is_some(),
        })),
    }
}
