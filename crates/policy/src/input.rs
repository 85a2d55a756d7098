//! A write together with the facts that bear on it.

use std::cell::{OnceCell, RefCell};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use jiff::Timestamp;

use super::bundle::Bundle;
use super::change_set::Target;
use super::decision::one_line;
use super::gate::{Gate, Role};
use super::history::History;
use super::input_set::InputSet;
use super::lineage;
use super::namespace::Namespace;
use super::pipeline::Pipeline;
use super::snapshot::Snapshot;
use super::soak::Upstream;
use crate::release::{Change, Release, WorkloadKind};
use tidegate_api::kardinal::{self, ImageRef};
use tidegate_api::{keptn, keys, selector};
use tidegate_cel::EvalError;

/// Whether a change counts as a rollback.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Rollback {
    /// If the workload's history shows that its template ran healthy.
    ByHistory,
    /// The whole set returns to what ran before.
    Yes,
    /// Whatever this write does, the set brings something new.
    No,
}

/// What a gate is evaluated on. What costs something is worked out when a gate first asks for it.
pub(crate) struct Input<'a> {
    pub release: Release<'a>,
    pub target: Target<'a>,
    pub snapshot: &'a Snapshot,
    /// When the facts are judged fresh or stale, also while a forecast looks ahead.
    pub now: Timestamp,
    pub environment: &'a str,
    /// The namespace that the change goes to. A Bundle goes elsewhere than where it is stored.
    pub namespace_name: &'a str,
    pub rollback: Rollback,
    /// Whether a delivery sends it, whose author chose the labels whoever applies them.
    pub is_delivered: bool,
    /// Whether it only stands for a change that releases nothing, and so brings no new image.
    pub is_stand_in: bool,
    pub cache: Cache,
}

#[derive(Default)]
pub(crate) struct Cache {
    item_count: OnceCell<usize>,
    unlisted_namespace: OnceCell<Namespace>,
    template_hash: OnceCell<String>,
    written_bundle: OnceCell<Option<Bundle>>,
    /// The namespace and name of the trusted Bundle behind a direct deploy.
    linked_bundle: OnceCell<Option<(String, String)>>,
    upstreams: RefCell<HashMap<String, Rc<Upstream>>>,
    environments: OnceCell<HashSet<String>>,
}

impl<'a> Input<'a> {
    pub(crate) fn new(
        release: Release<'a>,
        target: Target<'a>,
        snapshot: &'a Snapshot,
        now: Timestamp,
    ) -> Self {
        let mut input = Self {
            release,
            target,
            snapshot,
            now,
            environment: "",
            namespace_name: release.request.namespace,
            rollback: Rollback::ByHistory,
            is_delivered: false,
            is_stand_in: false,
            cache: Cache::default(),
        };
        input.environment = match (target.environment, input.namespace_name) {
            (Some(named), _) => named,
            // Another cluster is in an environment as a whole, but this one is not.
            (None, "") if input.is_remote() => input.environment_of(target.namespace),
            (None, "") => "",
            (None, namespace) => input.environment_of(namespace),
        };
        input
    }

    /// The same write, as if it went to `environment`.
    pub(crate) fn bound_for(&self, environment: &'a str) -> Self {
        Self {
            environment,
            cache: Cache::default(),
            ..*self
        }
    }

    /// A write that leaves the old object as it is.
    pub(crate) fn before(&self) -> Self {
        let mut request = self.release.request;
        request.object = request.old;
        Self {
            release: Release::new(request),
            cache: Cache::default(),
            ..*self
        }
    }

    fn is_remote(&self) -> bool {
        self.target.remote_home.is_some()
    }

    /// The namespace whose team gates, overrides and metrics count.
    pub(crate) fn home(&self) -> &'a str {
        self.target
            .remote_home
            .unwrap_or(self.release.request.namespace)
    }

    /// A Namespace of the target cluster, if it is known.
    fn find_namespace(&self, name: &str) -> Option<&'a Namespace> {
        let listed = self.snapshot.namespace(name).filter(|_| !self.is_remote());
        listed.or_else(|| {
            self.target
                .namespaces
                .iter()
                .find(|given| given.name() == name)
        })
    }

    /// The environment of a Namespace in the target cluster.
    pub(crate) fn environment_of(&self, namespace: &'a str) -> &'a str {
        self.snapshot
            .settings()
            .environment(namespace, self.find_namespace(namespace))
    }

    /// The Namespace that the change goes to. A cluster-scoped object has none.
    pub(crate) fn namespace(&self) -> Option<&Namespace> {
        let name = self.namespace_name;
        let imagined = || match self.target.environment {
            Some(environment) => Namespace::in_environment(name, environment),
            None => Namespace::named(name),
        };
        let unlisted = || self.cache.unlisted_namespace.get_or_init(imagined);
        (!name.is_empty()).then(|| self.find_namespace(name).unwrap_or_else(unlisted))
    }

    /// The items of a comma list in one of the home Namespace's annotations.
    pub(crate) fn namespace_list(&self, key: &str) -> Vec<&'a str> {
        let home = match self.target.remote_home {
            Some(home) => self.snapshot.namespace(home),
            None => self.find_namespace(self.home()),
        };
        let list = home.and_then(|namespace| namespace.annotation(key));
        let items = list.unwrap_or_default().split(',').map(str::trim);
        items.filter(|item| !item.is_empty()).collect()
    }

    /// Such as `Deployment shop/cart 1.4.2 in prod`.
    pub(crate) fn title(&self) -> String {
        let request = &self.release.request;
        let mut words = vec![request.kind.to_owned()];
        words.push(match request.namespace {
            "" => request.name.to_owned(),
            namespace => format!("{namespace}/{}", request.name),
        });
        words.push(self.version());
        if !self.environment.is_empty() && !self.is_bundle() {
            words.push(format!("in {}", self.environment));
        }
        words.retain(|word| !word.is_empty());
        one_line(&words.join(" "))
    }

    pub(crate) fn creates_bundle(&self) -> bool {
        self.is_bundle() && self.release.request.old.is_null()
    }

    pub(crate) fn is_bundle(&self) -> bool {
        self.release.request.is(kardinal::GROUP, "Bundle")
    }

    pub(crate) fn app(&self) -> &str {
        match self.release.workload {
            Some(workload) => workload.app(),
            None => self
                .bundle()
                .map_or(self.release.request.name, |bundle| &bundle.spec.pipeline),
        }
    }

    /// The Bundle that is being written or promoted, else the trusted one behind a direct deploy.
    pub(crate) fn bundle(&self) -> Option<&Bundle> {
        if self.is_bundle() {
            let read = || {
                let mut bundle =
                    Bundle::new(&serde_json::to_value(self.release.request.object).ok()?).ok()?;
                bundle.namespace = self.release.request.namespace.to_owned();
                Some(bundle)
            };
            return self.cache.written_bundle.get_or_init(read).as_ref();
        }
        let link = || {
            self.trusted_bundle()
                .map(|bundle| (bundle.namespace.clone(), bundle.name.clone()))
        };
        let (namespace, name) = self.cache.linked_bundle.get_or_init(link).as_ref()?;
        self.snapshot.bundles.get(namespace, name)
    }

    /// The real Bundle behind a direct deploy. Anyone can write a Pipeline, so only those of the
    /// policy namespaces count, and those that the Namespace names.
    fn trusted_bundle(&self) -> Option<&'a Bundle> {
        let org = self
            .snapshot
            .settings()
            .policy_namespaces
            .iter()
            .map(String::as_str);
        self.bundle_among(org.chain(self.namespace_list(keys::TRUSTED_PIPELINES)))
    }

    fn bundle_among<'n>(&self, namespaces: impl Iterator<Item = &'n str>) -> Option<&'a Bundle> {
        if self.release.workload.is_none() || self.snapshot.bundles.is_empty() {
            return None;
        }
        lineage::delivering(
            self.snapshot,
            namespaces,
            &self.new_images(),
            &self.images(),
        )
    }

    /// A Bundle that would be behind this deploy if its namespace were trusted.
    pub(crate) fn untrusted_bundle(&self) -> Option<&'a Bundle> {
        let any = || self.bundle_among(self.snapshot.bundles.namespaces());
        self.bundle().is_none().then(any)?
    }

    pub(crate) fn pipeline(&self) -> Option<&'a Pipeline> {
        let bundle = self.bundle()?;
        self.snapshot
            .pipelines
            .get(&bundle.namespace, &bundle.spec.pipeline)
    }

    pub(crate) fn version(&self) -> String {
        match self.release.workload {
            Some(workload) => workload.version().to_owned(),
            None => self
                .bundle()
                .map(|bundle| bundle.spec.version())
                .unwrap_or_default(),
        }
    }

    pub(crate) fn images(&self) -> Vec<String> {
        match self.release.workload {
            Some(workload) => workload.images().into_iter().map(str::to_owned).collect(),
            None => {
                let images = self
                    .bundle()
                    .into_iter()
                    .flat_map(|bundle| &bundle.spec.images);
                images.map(ImageRef::reference).collect()
            }
        }
    }

    /// The images that have not yet been healthy in this workload.
    pub(crate) fn new_images(&self) -> Vec<String> {
        let restores_workload = self.rollback == Rollback::Yes && self.release.workload.is_some();
        if self.is_stand_in || restores_workload {
            return Vec::new();
        }
        let mut images = self.images();
        if let Some(history) = self.history() {
            images.retain(|image| !history.has_run_healthy(image));
        }
        // Another cluster shows no history, only what runs there now.
        if let Some(old) = self.release.old_workload().filter(|_| self.is_remote()) {
            let running = old.images();
            images.retain(|image| !running.contains(&image.as_str()));
        }
        images
    }

    /// How many items a read of this input may have to walk.
    pub(crate) fn item_count(&self) -> usize {
        *self.cache.item_count.get_or_init(|| self.count_items())
    }

    fn count_items(&self) -> usize {
        let request = &self.release.request;
        let containers = self
            .release
            .workload
            .map_or(0, |workload| workload.containers().count());
        let lists = [&["spec", "images"], &["metadata", "managedFields"]];
        let items: usize = lists
            .map(|path| request.object.at(path).items().len())
            .iter()
            .sum();
        containers + items + self.snapshot.bundles.count(request.namespace)
    }

    pub(crate) fn history(&self) -> Option<&'a History> {
        let key = self
            .release
            .workload
            .filter(|_| !self.is_remote())?
            .history_key();
        self.snapshot.history(self.release.request.namespace, key)
    }

    pub(crate) fn template_hash(&self) -> &str {
        let hash = || {
            self.release
                .workload
                .map(|workload| workload.template_hash())
        };
        self.cache
            .template_hash
            .get_or_init(|| hash().unwrap_or_default())
    }

    /// Whether release gates have a say.
    pub(crate) fn is_release(&self) -> bool {
        match self.release.change {
            Change::Template => !self.is_task() && !self.reruns_healthy_images(),
            Change::Resume => {
                let history = self.history();
                !history.is_some_and(|history| history.has_rolled_out(self.template_hash()))
            }
            Change::Content | Change::Incidental => false,
        }
    }

    /// The Job of a lifecycle task whose release has been admitted.
    fn is_task(&self) -> bool {
        let origin = crate::task::origin(&self.release.request, self.snapshot.settings());
        !self.is_delivered && origin == Some(keptn::OF_RELEASE)
    }

    /// A failover, a manual backup or a rollback hook brings no new code.
    fn reruns_healthy_images(&self) -> bool {
        let request = &self.release.request;
        let Some(workload) = self.release.workload.filter(|_| !self.is_remote()) else {
            return false;
        };
        let has_run = |image: &&str| {
            let mut histories = self.snapshot.histories_in(request.namespace);
            histories.any(|history| history.has_run_healthy(image))
        };
        matches!(workload.kind, WorkloadKind::Pod | WorkloadKind::Job) && request.old.is_null() && {
            let images = workload.images();
            !images.is_empty() && images.iter().all(has_run)
        }
    }

    pub(crate) fn is_rollback(&self) -> bool {
        match self.rollback {
            Rollback::ByHistory => {
                matches!(self.release.change, Change::Template | Change::Resume)
                    && (self.history())
                        .is_some_and(|history| history.can_roll_back_to(self.template_hash()))
            }
            Rollback::Yes => true,
            Rollback::No => false,
        }
    }

    /// The environments behind `bundle.upstreamSoakMinutes`.
    pub(crate) fn upstream_environments(&self) -> Vec<&str> {
        match self
            .pipeline()
            .filter(|pipeline| pipeline.has(self.environment))
        {
            Some(pipeline) => pipeline.upstreams(self.environment),
            None => self.namespace_list(keys::UPSTREAM),
        }
    }

    pub(crate) fn upstream(&self, environment: &str) -> Result<Rc<Upstream>, EvalError> {
        if let Some(known) = self.cache.upstreams.borrow().get(environment) {
            return Ok(known.clone());
        }
        let narrowed = self.namespace_list(keys::UPSTREAM_NAMESPACES);
        let histories = (self
            .snapshot
            .app_histories(environment, self.app(), self.now))
        .map_err(|stale| EvalError::new(stale.to_string()))?
        .filter(|(namespace, _)| narrowed.is_empty() || narrowed.contains(namespace))
        .map(|(_, history)| history);
        let (histories, kind) = (
            Vec::from_iter(histories),
            self.release.workload.map(|workload| workload.kind),
        );
        let mut upstream =
            Upstream::new(environment, self.app(), kind, self.new_images(), &histories);
        if let Some(bundle) = self.bundle() {
            upstream.follow(
                bundle,
                &lineage::siblings(self.snapshot, bundle),
                kind.is_none(),
            );
        }
        let upstream = Rc::new(upstream);
        let mut known = self.cache.upstreams.borrow_mut();
        if known.len() >= MAX_UPSTREAMS {
            let limit = format!("gates may read at most {MAX_UPSTREAMS} upstream environments");
            return Err(EvalError::new(limit));
        }
        known.insert(environment.to_owned(), upstream.clone());
        Ok(upstream)
    }

    pub(crate) fn upstreams_read(&self) -> Vec<Rc<Upstream>> {
        self.cache.upstreams.borrow().values().cloned().collect()
    }

    /// Whether a Namespace, a link to another cluster or the app's Pipeline has this environment.
    pub(crate) fn knows_environment(&self, name: &str) -> bool {
        let snapshot = self.snapshot;
        let all = || snapshot.environments().map(str::to_owned).collect();
        self.pipeline().is_some_and(|pipeline| pipeline.has(name))
            || self.cache.environments.get_or_init(all).contains(name)
    }

    /// The gates of this environment that select this write, org gates first. Where the labels are
    /// not `known`, any selector may.
    pub(crate) fn gates(&self, known: InputSet) -> impl Iterator<Item = &'a Arc<Gate>> {
        let request = &self.release.request;
        let may_select = move |gate: &Gate| {
            !known.contains(InputSet::LABELS) && gate.inputs().contains(InputSet::LABELS)
        };
        (self.snapshot.gate_sets(self.home()))
            .flat_map(|set| set.candidates(self.environment, request.kind))
            .filter(move |gate| self.is_selected_by(gate) || may_select(gate))
    }

    pub(crate) fn is_selected_by(&self, gate: &Gate) -> bool {
        let request = &self.release.request;
        let own_label = |key: &str| request.object.at(&["metadata", "labels", key]).as_str();
        let by_labels = if self.is_bundle() {
            match self.pipeline() {
                Some(pipeline) => {
                    selector::matches(gate.spec.selector.as_ref(), |key| pipeline.label(key))
                }
                // Until the Pipeline is known, it may be restricted but not permitted.
                None => gate.spec.selector.is_none() || gate.role != Role::SkipPermission,
            }
        } else {
            selector::matches(gate.spec.selector.as_ref(), own_label)
        };
        let (Role::Rule(kinds), Some(rule)) = (&gate.role, &gate.spec.matches) else {
            return by_labels;
        };
        // As in a webhook configuration, either form of the object can match, so
        // the write that removes a label is still judged.
        let old_label = |key: &str| request.old.at(&["metadata", "labels", key]).as_str();
        let objects = rule.object_selector.as_ref();
        let namespaces = rule.namespace_selector.as_ref();
        by_labels
            && kinds
                .iter()
                .any(|pattern| pattern.matches(request.group, request.kind))
            && (selector::matches(objects, own_label)
                || !request.old.is_null() && selector::matches(objects, old_label))
            && match self.namespace() {
                Some(namespace) => selector::matches(namespaces, |key| namespace.label(key)),
                None => !request.is("", "Namespace") || selector::matches(namespaces, own_label),
            }
    }
}

/// Each one costs a pass over the app's history, which the budget does not see.
const MAX_UPSTREAMS: usize = 256;
