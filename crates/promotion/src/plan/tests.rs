//! Each test plans until nothing changes, and plays the steps' part by hand.

use serde_json::Value;

use super::*;
use crate::children::owned_by;
use StepState::{Failed, HealthChecking, Verified};
use tidegate_api::kardinal::PipelinePhase;

struct Fixture {
    pipeline: Pipeline,
    bundles: Vec<Arc<Bundle>>,
    steps: Vec<Arc<PromotionStep>>,
    second: i64,
}

fn yaml<T: serde::de::DeserializeOwned>(text: &str) -> T {
    serde_json::from_value(serde_saphyr::from_str::<Value>(text).unwrap()).unwrap()
}

impl Fixture {
    fn new(spec: &str) -> Self {
        let pipeline = Pipeline::new("cart", yaml(&format!("{{git: {{url: u}}, {spec}}}")));
        Self {
            pipeline,
            bundles: Vec::new(),
            steps: Vec::new(),
            second: 0,
        }
    }

    fn tick(&mut self) -> Timestamp {
        self.second += 1;
        Timestamp::from_second(self.second).unwrap()
    }

    fn image(&mut self, tag: &str, more: &str) {
        let spec = format!(
            "{{type: image, pipeline: cart, images: [{{repository: cart, tag: {tag}}}], {more}}}"
        );
        self.add(Bundle::new(tag, yaml(&spec)));
    }

    fn add(&mut self, mut bundle: Bundle) {
        bundle.metadata.uid = bundle.metadata.name.clone();
        bundle.metadata.creation_timestamp = Some(
            k8s_openapi::apimachinery::pkg::apis::meta::v1::Time(self.tick()),
        );
        self.bundles.push(Arc::new(bundle));
        self.settle();
    }

    fn settle(&mut self) {
        let now = self.tick();
        for _ in 0..4 {
            let plan = plan(&self.pipeline, &self.bundles, &self.steps, now).unwrap();
            let steps = Vec::from_iter(plan.new_steps.iter().map(|NewStep { bundle, environment, region }| {
                let name = format!("{}/{}{region}", bundle.name_any(), environment.name);
                let spec = json!({"bundle": bundle.name_any(), "environment": environment.name, "region": region});
                let step = json!({"metadata": {"name": name, "ownerReferences": owned_by(*bundle)}, "spec": spec});
                Arc::new(serde_json::from_value(step).unwrap())
            }));
            let kept = plan
                .bundles
                .iter()
                .filter(|(bundle, _)| !plan.expired.contains(bundle));
            let bundles = kept
                .map(|(bundle, status)| {
                    Arc::new(Bundle {
                        status: Some(status.clone()),
                        ..(*bundle).clone()
                    })
                })
                .collect();
            self.pipeline.status = Some(plan.pipeline);
            self.bundles = bundles;
            self.steps.extend(steps);
        }
    }

    fn end(&mut self, step: &str, state: StepState) {
        let now = Some(self.tick());
        let step = self
            .steps
            .iter_mut()
            .find(|known| known.name_any() == step)
            .unwrap();
        let status = Arc::make_mut(step).status.get_or_insert_default();
        (status.state, status.state_since) = (Some(state), now);
        status.deployed_at = status.deployed_at.or(now.filter(|_| state != Failed));
        self.settle();
    }

    /// The steps that have not ended.
    fn open(&self) -> String {
        let open = self.steps.iter().filter(|step| !step.state().is_final());
        Vec::from_iter(open.map(|step| step.name_any())).join(" ")
    }

    fn phases(&self) -> String {
        let phase = |bundle: &Arc<Bundle>| {
            format!(
                "{}={:?}",
                bundle.name_any(),
                lineage::phase(bundle).unwrap()
            )
        };
        Vec::from_iter(self.bundles.iter().map(phase)).join(" ")
    }

    fn release(&mut self, tag: &str) {
        self.image(tag, "");
        self.end(&format!("{tag}/test"), Verified);
        self.end(&format!("{tag}/prod"), Verified);
    }

    /// Rolls prod back as the command does, and returns the tag restored.
    fn roll_back(&mut self, name: &str) -> Option<String> {
        let lineage = Lineage(&self.bundles);
        let current = lineage.current("prod")?;
        let (spec, source) = lineage.last_good("prod", current)?;
        self.add(lineage::as_rollback(
            lineage::bound_for(name, &spec, "prod"),
            &source.name_any(),
            &current.name_any(),
        ));
        Some(spec.version())
    }
}

const TWO: &str = "environments: [{name: test}, {name: prod}]";

#[test]
fn waves_regions_and_dependencies_set_the_order() {
    let mut fixture = Fixture::new(
        "environments: [{name: test}, {name: eu, wave: 1, regions: ['1', '2']}, {name: us, wave: 1}, \
         {name: asia, wave: 2}, {name: docs, dependsOn: [test]}]",
    );
    fixture.image("a", "");
    for (open, next) in [
        ("a/test", "a/test"),
        ("a/eu1 a/eu2 a/us a/docs", "a/us"),
        ("a/eu1 a/eu2 a/docs", "a/eu1"),
        ("a/eu2 a/docs", "a/eu2"),
        ("a/docs a/asia", "a/asia"),
        ("a/docs", "a/docs"),
    ] {
        assert_eq!(
            (fixture.open().as_str(), fixture.phases().as_str()),
            (open, "a=Promoting")
        );
        fixture.end(next, Verified);
    }
    assert_eq!(fixture.phases(), "a=Verified");
    assert_eq!(
        fixture.pipeline.status.unwrap().phase,
        Some(PipelinePhase::Ready)
    );
}

#[test]
fn an_intent_shortens_the_route() {
    let mut fixture =
        Fixture::new("environments: [{name: test}, {name: uat}, {name: prod}, {name: edge}]");
    fixture.image(
        "a",
        "intent: {targetEnvironment: prod, skipEnvironments: [uat]}",
    );
    assert_eq!(fixture.open(), "a/test");
    fixture.image("b", "intent: {targetEnvironment: nowhere}");
    fixture.end("a/test", Verified);
    fixture.end("a/prod", Verified);
    assert_eq!(
        (fixture.open().as_str(), fixture.phases().as_str()),
        ("", "a=Verified b=Failed")
    );
}

#[test]
fn a_successor_starts_only_once_the_old_step_cannot_write() {
    let mut fixture = Fixture::new(TWO);
    fixture.image("a", "");
    fixture.image("b", "");
    assert_eq!(
        (fixture.open().as_str(), fixture.phases().as_str()),
        ("a/test", "a=Superseded b=Promoting")
    );
    fixture.end("a/test", HealthChecking);
    assert_eq!(fixture.open(), "a/test b/test");
    fixture.end("a/test", Verified);
    assert_eq!(fixture.open(), "b/test");
}

#[test]
fn a_pause_and_the_cap_hold_new_bundles() {
    let mut fixture = Fixture::new(&format!("{TWO}, paused: true, maxConcurrentPromotions: 1"));
    fixture.image("a", "");
    fixture.add(Bundle::new(
        "c",
        yaml("{type: config, pipeline: cart, configRef: {commitSHA: abcd}}"),
    ));
    assert_eq!(
        (fixture.open().as_str(), fixture.phases().as_str()),
        ("", "a=Available c=Available")
    );
    fixture.pipeline.spec.paused = false;
    fixture.settle();
    assert_eq!(fixture.phases(), "a=Promoting c=Available");
    fixture.end("a/test", Failed);
    assert_eq!(
        (fixture.open().as_str(), fixture.phases().as_str()),
        ("c/test", "a=Failed c=Promoting")
    );
}

#[test]
fn history_keeps_what_a_rollback_needs() {
    let mut fixture = Fixture::new(&format!("{TWO}, historyLimit: 0"));
    ["a", "b", "c"]
        .into_iter()
        .for_each(|tag| fixture.release(tag));
    fixture.image("d", "");
    fixture.end("d/test", Failed);
    assert_eq!(fixture.phases(), "b=Verified c=Verified");
}

#[test]
fn rollbacks_walk_back_and_never_return_to_what_was_undone() {
    let mut fixture = Fixture::new(TWO);
    ["a", "b", "c"]
        .into_iter()
        .for_each(|tag| fixture.release(tag));
    for (name, restored) in [("r1", "b"), ("r2", "a")] {
        assert_eq!(fixture.roll_back(name).as_deref(), Some(restored));
        assert_eq!(fixture.open(), format!("{name}/prod"));
        // Each is among the last three versions, and so passes a freeze.
        let lineage = Lineage(&fixture.bundles);
        let depth = lineage.depth("prod", &lineage.named(name).unwrap().spec);
        assert_eq!(depth, Some(if name == "r1" { 1 } else { 2 }));
        fixture.end(&format!("{name}/prod"), Verified);
    }
    assert_eq!(fixture.roll_back("r3"), None);
}

#[test]
fn a_rollback_and_the_fix_behind_it_coexist_until_the_fix_arrives() {
    let mut fixture = Fixture::new(TWO);
    ["a", "b"].into_iter().for_each(|tag| fixture.release(tag));
    fixture.image("fix", "");
    fixture.roll_back("r");
    fixture.end("fix/test", Verified);
    assert_eq!(fixture.open(), "r/prod fix/prod");
    fixture.end("fix/prod", HealthChecking);
    assert!(
        fixture.phases().ends_with("fix=Promoting r=Superseded"),
        "{}",
        fixture.phases()
    );
}

#[test]
fn a_claimed_rollback_of_unverified_artifacts_takes_the_whole_route() {
    let mut fixture = Fixture::new(TWO);
    fixture.release("a");
    fixture.image(
        "b",
        "provenance: {rollbackOf: a}, intent: {targetEnvironment: prod}",
    );
    assert_eq!(fixture.open(), "b/test");
}
