//! Carries out a Pipeline's plan.

use std::sync::Arc;
use std::time::Duration;

use kube::{Resource, ResourceExt};
use serde_json::json;

use crate::children::{self, namespace_of, owned_by, same_owner_and_labels};
use crate::lineage::{self, is_finished};
use crate::notify;
use crate::plan::{self, NewStep};
use crate::state::Promotion;
use tidegate_api::kardinal::{
    Bundle, BundlePhase, BundleStatus, BundleType, HookEvent, Pipeline, PromotionStep,
    UpdateStrategy,
};
use tidegate_api::{keys, names};
use tidegate_clients::cluster::Objects;
use tidegate_controller::{self as controller, Action, status};

/// How often the soak minutes of a Bundle under way are brought up to date.
const SOAK_PERIOD: Duration = Duration::from_secs(60);

pub(crate) async fn reconcile(
    pipeline: Arc<Pipeline>,
    module: Arc<Promotion>,
) -> anyhow::Result<Action> {
    let (client, namespace, name) = (
        &module.context.client,
        namespace_of(&*pipeline),
        pipeline.name_any(),
    );
    let (bundles, steps) = (
        module.bundles.of(namespace, &name),
        module.steps.of(namespace, &name),
    );
    let plan = plan::plan(&pipeline, &bundles, &steps, controller::now())?;
    let objects = Objects::of::<Bundle>(client, namespace);

    for (bundle, new) in &plan.bundles {
        if new.phase == lineage::phase(bundle) {
            status::write(client, *bundle, new).await?;
        } else {
            enter_phase(&module, bundle, new.clone()).await?;
        }
    }
    for step in &plan.new_steps {
        create(&module, step).await?;
    }
    for bundle in &plan.expired {
        objects.delete(&bundle.name_any(), bundle.uid()).await?;
    }
    // A Bundle goes with its Pipeline, unless something else owns it.
    for bundle in bundles
        .iter()
        .filter(|bundle| bundle.owner_references().is_empty())
    {
        objects
            .merge(
                &bundle.name_any(),
                &json!({"metadata": {"ownerReferences": owned_by(&*pipeline)}}),
            )
            .await?;
    }
    status::write(client, &*pipeline, &plan.pipeline).await?;
    let is_busy = plan
        .bundles
        .iter()
        .any(|(_, status)| !is_finished(status.phase));
    Ok(if is_busy {
        Action::requeue(SOAK_PERIOD)
    } else {
        Action::await_change()
    })
}

async fn create(
    module: &Promotion,
    NewStep {
        bundle,
        environment,
        region,
    }: &NewStep<'_>,
) -> anyhow::Result<()> {
    let (pipeline, name) = (&bundle.spec.pipeline, bundle.name_any());
    let step_type = match bundle.spec.type_ {
        BundleType::Config => json!("config"),
        _ => json!(
            environment
                .update
                .as_ref()
                .and_then(|update| update.strategy)
                .unwrap_or(UpdateStrategy::Kustomize)
        ),
    };
    let mut step = json!({
        "apiVersion": PromotionStep::api_version(&()),
        "kind": PromotionStep::kind(&()),
        "metadata": {"ownerReferences": owned_by(*bundle)},
        "spec": {"pipeline": pipeline, "pipelineName": pipeline, "bundle": name, "bundleName": name,
            "environment": environment.name, "stepType": step_type},
    });
    for (key, value) in [
        (keys::PIPELINE, pipeline),
        (keys::BUNDLE, &name),
        (keys::STEP_ENVIRONMENT, &environment.name),
    ] {
        step["metadata"]["labels"][key] = names::label_value(value).into();
    }
    for (key, field, value) in [
        (keys::SHARD, "shard", environment.shard.as_str()),
        (keys::REGION, "region", *region),
    ] {
        if !value.is_empty() {
            step["metadata"]["labels"][key] = value.into();
            step["spec"][field] = value.into();
        }
    }
    let steps = Objects::of::<PromotionStep>(&module.context.client, namespace_of(*bundle));
    let parts: [&str; 4] = [pipeline, &name, &environment.name, *region];
    children::ensure(&steps, &parts, step.clone(), &|found| {
        same_owner_and_labels(&step, found)
    })
    .await?;
    Ok(())
}

/// Stores a status with a new phase, and tells of it.
async fn enter_phase(
    module: &Promotion,
    bundle: &Bundle,
    mut new: BundleStatus,
) -> anyhow::Result<()> {
    let context = &module.context;
    let ready = (new.conditions.iter()).find(|condition| condition.type_ == "Ready");
    let event = match new.phase {
        Some(BundlePhase::Failed) => Some(HookEvent::BundleFailed),
        Some(BundlePhase::Verified) => Some(HookEvent::BundleVerified),
        _ => None,
    };
    if let Some((event, ready)) = event.zip(ready) {
        notify::queue(
            context,
            bundle,
            event,
            &ready.message,
            &mut new.unsent_events,
        )
        .await;
    }
    status::write(&context.client, bundle, &new).await?;
    let (events, about) = (&context.events, bundle.object_ref(&()));
    match (ready, event) {
        (Some(ready), Some(HookEvent::BundleFailed)) => {
            events.warning(&about, &ready.reason, &ready.message).await
        }
        (Some(ready), _) => events.normal(&about, &ready.reason, &ready.message).await,
        (None, _) => {}
    }
    Ok(())
}
