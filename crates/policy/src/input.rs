//! A write together with the facts that bear on it.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use jiff::Timestamp;

use super::bundle::Bundle;
use super::change_set::Target;
use super::decision::one_line;
use super::history::{History, is_known_good};
use super::lineage;
use super::namespace::Namespace;
use super::neighbours::tool::Tool;
use super::pipeline::Pipeline;
use super::pod_view::SharedPod;
use super::snapshot::Snapshot;
use super::soak::Upstream;
use crate::release::{self, Change, Release, TemplateHashes};
use tidegate_api::kardinal::{self, ImageRef};
use tidegate_api::keys;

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
    pub change: Change,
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
    /// Its template as a Pod, if that was worked out once for all gates.
    pub shared_pod: Option<SharedPod<'a>>,
    pub cache: Cache,
}

#[derive(Default)]
pub(crate) struct Cache {
    item_count: OnceCell<usize>,
    unlisted_namespace: OnceCell<Namespace>,
    template_hashes: OnceCell<TemplateHashes>,
    written_bundle: OnceCell<Option<Bundle>>,
    /// The namespace and name of the trusted Bundle behind a direct deploy.
    linked_bundle: OnceCell<Option<(String, String)>>,
    pub approvals: OnceCell<Rc<crate::approval::Change>>,
    pub upstreams: RefCell<HashMap<String, Rc<Upstream>>>,
}

impl<'a> Input<'a> {
    pub(crate) fn new(
        mut release: Release<'a>,
        target: Target<'a>,
        snapshot: &'a Snapshot,
        now: Timestamp,
    ) -> Self {
        let settings = snapshot.settings();
        if let Some(workload) = &mut release.workload {
            workload.is_flagger_copy |= settings.is_tool(Tool::Flagger, release.request.user);
        }
        let mut input = Self {
            release,
            change: release.change(settings),
            target,
            snapshot,
            now,
            environment: "",
            namespace_name: release.request.namespace,
            rollback: Rollback::ByHistory,
            is_delivered: false,
            is_stand_in: false,
            shared_pod: None,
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
            change: Change::Incidental,
            shared_pod: None,
            cache: Cache::default(),
            ..*self
        }
    }

    pub(crate) fn is_remote(&self) -> bool {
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

    /// Whether the labels of that Namespace are known. One of this cluster that is not listed has none.
    pub(crate) fn sees_namespace(&self) -> bool {
        !self.is_remote() || self.find_namespace(self.namespace_name).is_some()
    }

    /// The items of a comma list in one of the home Namespace's annotations.
    pub(crate) fn namespace_list(&self, key: &str) -> Vec<&'a str> {
        let home = match self.target.remote_home {
            Some(home) => self.snapshot.namespace(home),
            None => self.find_namespace(self.home()),
        };
        home.map_or_else(Vec::new, |namespace| namespace.list(key))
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
            None => match self.bundle() {
                Some(bundle) => &bundle.spec.pipeline,
                None => (self.app_of_configuration()).unwrap_or(self.release.request.name),
            },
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

    /// The team's own Bundle that would be behind this deploy if its namespace were trusted.
    pub(crate) fn untrusted_bundle(&self) -> Option<&'a Bundle> {
        let own = self.namespace_list(keys::UPSTREAM_NAMESPACES).into_iter();
        let any = || self.bundle_among(own.chain([self.home()]));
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

    /// The images that have not been healthy in this workload, or were rolled back from since.
    pub(crate) fn new_images(&self) -> Vec<String> {
        let restores_workload = self.rollback == Rollback::Yes && self.release.workload.is_some();
        if self.is_stand_in || restores_workload {
            return Vec::new();
        }
        let mut images = self.images();
        if let Some(history) = self.history() {
            images.retain(|image| !is_known_good(history.runs_of(&self.pinned(image))));
        }
        // Another cluster shows no history, only what runs there now.
        if let Some(old) = self.release.old_workload().filter(|_| self.is_remote()) {
            let running = Vec::from_iter(old.images().into_iter().map(release::image::identity));
            images.retain(|image| !running.contains(&release::image::identity(image)));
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

    pub(crate) fn template_hashes(&self) -> &TemplateHashes {
        let marks = &self.snapshot.settings().restart_annotations;
        let hashes = |workload: release::Workload| workload.template_hashes(marks);
        (self.cache.template_hashes)
            .get_or_init(|| self.release.workload.map(hashes).unwrap_or_default())
    }
}
