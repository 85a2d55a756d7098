//! Reconciles a DevStagingEnvironment, and the shared instances that it uses.

use std::sync::Arc;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Service};
use k8s_openapi::api::networking::v1::Ingress;
use kube::{Resource, ResourceExt};
use serde_json::Value;

use super::deliver::{DeliveryState, Readiness, Staging, available, own_request, unready_reason};
use super::error::Error;
use super::neighbours::{Neighbours, SHARED_KIND};
use super::render::app::{self, Binding};
use super::render::instance::{Instance, LiveState};
use super::render::sharing;
use tidegate_api::Shape;
use tidegate_api::json::text;
use tidegate_api::kindling::{
    Dependency, DevStagingEnvironment, EnvironmentStatus, claim_of, secret_of,
};
use tidegate_controller::{Action, status};
use tidegate_delivery::engine::Owner;
use tidegate_policy::User;

pub(crate) async fn reconcile(
    environment: Arc<DevStagingEnvironment>,
    staging: Arc<Staging>,
    neighbours: Arc<Neighbours>,
) -> anyhow::Result<Action> {
    if environment.metadata.deletion_timestamp.is_some() {
        return Ok(Action::await_change());
    }
    let old = environment.status.clone().unwrap_or_default();
    let mut state = DeliveryState {
        inventory: old.inventory,
        synced_hash: old.synced_hash,
        healthy_revisions: old.healthy_revisions.into(),
        kept_claims: old.kept_claims.clone(),
    };
    let outcome = deliver(&environment, &staging, &neighbours, &mut state).await;
    let mut new = EnvironmentStatus {
        inventory: state.inventory,
        synced_hash: state.synced_hash,
        healthy_revisions: state.healthy_revisions.into(),
        // Until the removal is carried out, the dependency still runs.
        kept_claims: match outcome {
            Ok(()) => state.kept_claims,
            Err(_) => old.kept_claims.clone(),
        },
        observed_generation: environment.metadata.generation,
        conditions: old.conditions,
        ..EnvironmentStatus::default()
    };
    let unready = observe(&environment, &staging, &mut new).await?;
    let mut readiness = Readiness::new(
        outcome,
        &unready,
        ["AllResourcesReady", "ResourcesNotReady"],
    );
    readiness.set(&mut new.conditions, new.observed_generation);
    status::write(&staging.context.client, &*environment, &new).await?;

    let about = environment.object_ref(&());
    for claim in &new.kept_claims {
        if !old.kept_claims.contains(claim) {
            let note = format!("a dependency was removed; the claim {claim} keeps its data");
            let events = &staging.context.events;
            events.normal(&about, "DataKept", &note).await;
        }
    }
    readiness.finish(&staging, &about).await
}

async fn deliver(
    environment: &DevStagingEnvironment,
    staging: &Staging,
    neighbours: &Neighbours,
    state: &mut DeliveryState,
) -> Result<(), Error> {
    environment.check()?;
    let (dependencies, mut others) = (&environment.spec.dependencies, Vec::new());
    let namespace = environment.namespace().unwrap_or_default();
    let pods = staging.pod_settings(&namespace).await;
    let mut _lock = None;
    if dependencies.iter().any(|dependency| dependency.shared) {
        _lock = Some(neighbours.lock(&namespace).await);
        others = neighbours.of(environment);
        others.retain(|other| other.check().is_ok());
    }
    let others = Vec::from_iter(others.iter().map(Arc::as_ref));
    let (own, app) = (Owner::of(environment), environment.app());
    let live = staging.current::<Deployment>(&own, &app).await?;
    let (mut bindings, mut shared) = (Vec::new(), Vec::new());
    for dependency in dependencies {
        let mut binding = bind(environment, dependency, &others, staging).await?;
        if let Some(mark) =
            (binding.reset.clone()).filter(|mark| super::render::running::has_emptied(&live, mark))
        {
            (binding.instance.record).insert(sharing::emptied_key(binding.database), mark);
        }
        if dependency.shared {
            let objects = binding.instance.objects(&environment.name_any(), pods);
            // It writes a shared instance only as its own spec describes it, so its author answers
            // for the write, whoever else uses the instance.
            let author = User::author_of(environment.annotations());
            shared.push(staging.request(owner(environment, dependency), author, objects));
        }
        bindings.push(binding);
    }
    let objects = app::objects(environment, &bindings, pods, &live);
    let own = own_request(staging, environment, objects, state);
    staging.deliver(own, shared, state).await
}

fn owner(environment: &DevStagingEnvironment, dependency: &Dependency) -> Owner {
    let mut owner = Owner::of(environment);
    if dependency.shared {
        (owner.kind, owner.name) = (SHARED_KIND, dependency.instance(""));
    }
    owner
}

/// Works out one dependency's instance, and how the app reaches it.
///
/// It reads the credentials afresh each time: from a stale copy it would generate them twice.
async fn bind(
    environment: &DevStagingEnvironment,
    dependency: &Dependency,
    others: &[&DevStagingEnvironment],
    staging: &Staging,
) -> Result<Binding, Error> {
    let (owner, recipe) = (owner(environment, dependency), dependency.type_.recipe());
    let name = dependency.instance(&environment.app());
    let mut found = LiveState {
        stored: staging.secret(&owner.namespace, &secret_of(&name)).await?,
        deployment: staging.current::<Deployment>(&owner, &name).await?,
        ..LiveState::default()
    };
    if recipe.data.is_some() {
        let claim = claim_of(&name);
        let live = staging
            .current::<PersistentVolumeClaim>(&owner, &claim)
            .await?;
        found.has_claim = !live.is_null();
    }
    let share = (dependency.shared)
        .then(|| {
            sharing::join(
                environment,
                dependency,
                others,
                &found.stored,
                &found.deployment,
            )
        })
        .transpose()?;
    let server = share.as_ref().map_or(dependency, |share| share.server);
    for setting in &server.env {
        if let Some((secret, key)) = setting.secret()
            && recipe.is_setting(&setting.name)
        {
            let value = staging.secret_key(&owner.namespace, secret, key).await?;
            found.referenced.insert(setting.name.clone(), value);
        }
    }
    let generate = || hex::encode(rand::random::<[u8; 16]>());
    let mut binding = Binding {
        instance: Instance::new(name, server, &found, generate)?,
        variable: dependency.variable().into(),
        database: 0,
        reset: None,
    };
    if let Some(share) = share {
        (binding.instance.record, binding.database) = (share.record, share.database);
        binding.reset = share.reset;
    }
    Ok(binding)
}

/// Fills in what is running, whatever the spec now says, and lists what is not ready.
async fn observe(
    environment: &DevStagingEnvironment,
    staging: &Staging,
    status: &mut EnvironmentStatus,
) -> kube::Result<Vec<String>> {
    let (own, app) = (Owner::of(environment), environment.app());
    let mut unready = Vec::new();
    for dependency in &environment.spec.dependencies {
        let (owner, name) = (owner(environment, dependency), dependency.instance(&app));
        unready.extend(unready_reason(
            &name,
            &staging.live::<Deployment>(&owner, &name).await?,
        ));
    }
    status.dependencies_ready = unready.is_empty();

    let deployment = staging.live::<Deployment>(&own, &app).await?;
    let app_unready = unready_reason(&app, &deployment);
    status.available_replicas = available(&deployment);
    status.deployment_ready = app_unready.is_none();
    unready.extend(app_unready);
    status.service_ready = !staging.live::<Service>(&own, &app).await?.is_null();
    let ingress = staging.live::<Ingress>(&own, &app).await?;
    status.ingress_ready = !ingress.is_null();
    status.url = url(&ingress["spec"]).unwrap_or_default();
    Ok(unready)
}

fn url(ingress: &Value) -> Option<String> {
    let rule = &ingress["rules"][0];
    let scheme = if ingress["tls"].is_null() {
        "http"
    } else {
        "https"
    };
    let path = text(&rule["http"]["paths"][0]["path"]);
    Some(format!("{scheme}://{}{path}", rule["host"].as_str()?))
}
