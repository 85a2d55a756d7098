//! Asks the gates of each cluster's environment whether it may have an update.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use kube::ResourceExt;
use serde_json::Value;

use super::aim::Destination;
use crate::bundle_format::{Input, render_offline};
use tidegate_api::ObjectKey;
use tidegate_api::fleet::{self, Bundle, Options};
use tidegate_cel::Arena;
use tidegate_offline::with_defaults;
use tidegate_policy::{self as policy, Decision, Delivery, ObjectChanges, Snapshot, User};

/// How long a failure to judge stands before it is tried again.
const RETRY: Duration = Duration::from_secs(15);

/// The objects of the deployments that still wait, by deployment ID.
#[derive(Default)]
pub struct Renders(HashMap<String, Render>);

/// A failure comes with its time.
type Render = Result<Arc<Vec<Value>>, (String, Instant)>;

/// One look at the gates, which asks each question once.
pub struct Hearing<'a, 'r> {
    bundle: &'a Bundle,
    snapshot: &'a Arc<Snapshot>,
    renders: &'r mut Renders,
    owner: ObjectKey,
    needs_objects: HashMap<&'a str, bool>,
    /// By environment and, where the objects matter, by deployment ID.
    verdicts: HashMap<(&'a str, &'a str), Option<Arc<Hold>>>,
}

impl Renders {
    pub fn keep_only<'a>(&mut self, ids: impl Iterator<Item = &'a str>) {
        if !self.0.is_empty() {
            let ids = HashSet::<&str>::from_iter(ids);
            self.0.retain(|id, _| ids.contains(id.as_str()));
        }
    }

    pub fn forget_old_failures(&mut self) {
        self.0
            .retain(|_, it| !it.as_ref().is_err_and(|(_, at)| at.elapsed() >= RETRY));
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    async fn get(&mut self, bundle: &Bundle, destination: &Destination) -> Render {
        if let Some(known) = self.0.get(&destination.id) {
            return known.clone();
        }
        let rendered = render(bundle, destination).await;
        let rendered =
            (rendered.map(Arc::new)).map_err(|error| (format!("{error:#}"), Instant::now()));
        self.0.insert(destination.id.clone(), rendered.clone());
        rendered
    }
}

/// The objects as the cluster would store them, as far as that can be known from here: only its
/// agent can read `valuesFrom`, and knows which APIs it serves.
async fn render(bundle: &Bundle, destination: &Destination) -> anyhow::Result<Vec<Value>> {
    let mut options = Options::clone(&destination.options);
    options.helm.values_from.clear();
    let input = Input {
        name: &bundle.name_any(),
        resources: &bundle.spec.resources,
        options: &options,
        sources: &[],
        kube_version: None,
        api_versions: &[],
    };
    let objects = render_offline(input).await?;
    let fill = || objects.into_iter().map(with_defaults).collect();
    Ok(tokio::task::spawn_blocking(fill).await?)
}

/// A Bundle, as gates see it in a workload's place.
pub fn owner(namespace: &str, name: &str) -> ObjectKey {
    ObjectKey {
        api_version: fleet::API_VERSION.into(),
        kind: "Bundle".into(),
        namespace: namespace.into(),
        name: name.into(),
    }
}

/// Why a cluster's update waits, and when to ask again.
pub struct Hold {
    pub message: String,
    pub wait: Duration,
}

/// What the gates of `environment` say to these changes.
pub fn decide(
    owner: &ObjectKey,
    environment: &str,
    objects: Option<ObjectChanges>,
    snapshot: &Snapshot,
) -> Result<Decision, policy::release::RequestError> {
    let delivery = Delivery {
        owner: owner.clone(),
        user: Some(User::new(
            snapshot.settings().controller_user.clone(),
            Vec::new(),
        )),
        environment: Some(environment.to_owned()),
        namespace: owner.namespace.clone(),
        is_remote: true,
        objects,
        ..Delivery::default()
    };
    let arena = Arena::new();
    Ok(policy::decide(
        &delivery.change_set(&arena)?,
        snapshot,
        Timestamp::now(),
    ))
}

impl<'a, 'r> Hearing<'a, 'r> {
    pub fn new(bundle: &'a Bundle, snapshot: &'a Arc<Snapshot>, renders: &'r mut Renders) -> Self {
        let owner = owner(&bundle.namespace().unwrap_or_default(), &bundle.name_any());
        Self {
            bundle,
            snapshot,
            renders,
            owner,
            needs_objects: HashMap::new(),
            verdicts: HashMap::new(),
        }
    }

    /// Whether the verdict for this cluster takes a render.
    pub fn needs_objects(&mut self, destination: &'a Destination) -> bool {
        let environment = destination.environment(self.snapshot);
        *(self.needs_objects.entry(environment)).or_insert_with(|| {
            let decision = decide(&self.owner, environment, None, self.snapshot);
            !decision
                .is_ok_and(|decision| decision.allowed() && decision.overrides_used().is_empty())
        })
    }

    /// What holds this cluster's update, if anything does.
    pub async fn hold(&mut self, destination: &'a Destination) -> Option<Arc<Hold>> {
        let needs_objects = self.needs_objects(destination);
        let id = if needs_objects {
            destination.id.as_str()
        } else {
            ""
        };
        let question = (destination.environment(self.snapshot), id);
        if let Some(known) = self.verdicts.get(&question) {
            return known.clone();
        }
        let verdict = self.judge(destination, needs_objects).await;
        let verdict = verdict.unwrap_or_else(|cause| {
            Some(Hold {
                message: format!("held, since the gates cannot judge it: {cause}"),
                wait: RETRY,
            })
        });
        let verdict = verdict.map(Arc::new);
        self.verdicts.insert(question, verdict.clone());
        verdict
    }

    async fn judge(
        &mut self,
        destination: &Destination,
        needs_objects: bool,
    ) -> Result<Option<Hold>, String> {
        let rendered = match needs_objects {
            true => Some(self.renders.get(self.bundle, destination).await),
            false => None,
        };
        // Without objects, the gates that read them fail, and an override can still open those.
        let (objects, failure) = match rendered.transpose() {
            Ok(objects) => (objects, None),
            Err(failure) => (None, Some(failure)),
        };
        let (owner, snapshot) = (self.owner.clone(), self.snapshot.clone());
        let environment = destination.environment(&snapshot).to_owned();
        let verdict = tokio::task::spawn_blocking(move || {
            let objects = objects.map(|objects| ObjectChanges::between(&[], &objects));
            let hold = decide(&owner, &environment, objects, &snapshot)
                .map_err(|error| error.to_string())?
                .hold();
            Ok::<_, String>(hold.map(|hold| Hold {
                message: hold.to_string(),
                wait: hold.wait(Timestamp::now()),
            }))
        });
        match (verdict.await.map_err(|error| error.to_string())??, failure) {
            (Some(hold), Some((cause, _))) => Err(format!("{cause}; {}", hold.message)),
            (hold, _) => Ok(hold),
        }
    }
}
