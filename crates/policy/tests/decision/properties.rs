use jiff::SignedDuration;
use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use tidegate_cel::Compiler;
use tidegate_seeded::seeded;

const ZONES: [&str; 5] = [
    "UTC",
    "Europe/Berlin",
    "America/St_Johns",
    "Australia/Lord_Howe",
    "America/Santiago",
];

/// Two days before clocks change in one of the zones.
const STARTS: [&str; 4] = [
    "2027-03-26T00:00:00Z",
    "2027-04-02T00:00:00Z",
    "2027-09-03T00:00:00Z",
    "2027-11-05T00:00:00Z",
];

/// Expressions that change only on whole minutes, so a scan by minute sees every change.
fn expression() -> impl Strategy<Value = String> {
    let term = prop_oneof![
        Just("schedule.isWeekend".to_owned()),
        Just("changewindow['nights']".to_owned()),
        Just("release.user == 'dev'".to_owned()),
        (0..24).prop_map(|hour| format!("schedule.hour >= {hour}")),
        (0..60).prop_map(|minute| format!("schedule.minute >= {minute}")),
        select(&["Monday", "Sunday"][..]).prop_map(|day| format!("schedule.dayOfWeek == '{day}'")),
        (0..24, select(&ZONES[..]))
            .prop_map(|(hour, zone)| format!("now.getHours('{zone}') < {hour}")),
        (0..5000).prop_map(|wait| format!("now - timestamp('START') >= duration('{wait}m')")),
    ];
    term.prop_recursive(2, 6, 2, |inner| {
        prop_oneof![
            inner.clone().prop_map(|inner| format!("!({inner})")),
            (inner.clone(), select(&["&&", "||"][..]), inner)
                .prop_map(|(a, op, b)| format!("({a}) {op} ({b})")),
        ]
    })
}

fn gate_spec() -> impl Strategy<Value = Json> {
    (expression(), select(&ZONES[..]))
        .prop_map(|(expression, zone)| json!({"expression": expression, "timezone": zone}))
}

fn gate_from(namespace: &str, name: &str, spec: &Json, start: &str) -> Json {
    with(
        gate(namespace, name, ""),
        &json!({"spec": spec}).to_string().replace("START", start),
    )
}

#[derive(Debug)]
struct Scene {
    specs: Vec<Json>,
    start: &'static str,
    seconds_later: i64,
}

fn scene() -> impl Strategy<Value = Scene> {
    let specs = prop::collection::vec(gate_spec(), 1..4);
    (specs, select(&STARTS[..]), 0..200_000_i64).prop_map(|(specs, start, seconds_later)| Scene {
        specs,
        start,
        seconds_later,
    })
}

impl Scene {
    fn world(&self) -> World {
        let nights = "{type: recurring, schedule: {timezone: Europe/Berlin, allowedDays: [Sat, Tue], allowedHours: '23:15-02:30'}}";
        let gates = self
            .specs
            .iter()
            .enumerate()
            .map(|(n, spec)| gate_from(ORG, &format!("g{n}"), spec, self.start));
        let world = World::new(gates.chain([kardinal("ChangeWindow", "", "nights", nights)]));
        world.at(time(self.start) + SignedDuration::from_secs(self.seconds_later))
    }
}

/// Asks each gate directly, so that the oracle shares nothing with the search.
fn is_open(world: &World, release: &ChangeSet, at: Timestamp) -> bool {
    world.snapshot.gates().all(|gate| {
        let (zone, compiler) = (
            &gate.spec.zone().unwrap(),
            Compiler::new(declarations::gate()),
        );
        let program = compiler.compile(&gate.spec.expression, tidegate_cel::Expect::Bool);
        let passed = evaluate(
            &program.unwrap(),
            release,
            &world.snapshot,
            (at, zone),
            |value| value.as_bool(),
        );
        passed.0 == Ok(Some(true))
    })
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn the_forecast_is_the_first_open_instant(scene in scene()) {
        let world = scene.world();
        let decision = world.deploy().decision;
        let minutes = (world.now.as_second() / 60 + 1..).map(|minute| Timestamp::from_second(minute * 60).unwrap());
        let end = decision.opens_at.unwrap_or(world.now + SignedDuration::from_hours(48));
        inspect(&deployment("cart:2"), &Json::Null, |release| {
            assert_eq!(decision.allowed(), is_open(&world, release, world.now));
            if !decision.allowed() {
                let mut before = minutes.take_while(|at| *at < end).take(12_000);
                assert_eq!(before.find(|at| is_open(&world, release, *at)), None);
            }
            if let Some(at) = decision.opens_at {
                assert!(world.at(at).deploy().decision.allowed());
                assert!(!is_open(&world, release, at - SignedDuration::from_nanos(1)));
            }
        });
    }

    #[test]
    fn a_team_gate_never_turns_a_denial_into_an_allow(
        scene in scene(),
        spec in gate_spec(),
        name in select(&["g0", "a", "z"][..]),
        patch in select(&[
            "{}",
            "metadata: {labels: {kardinal.io/scope: org}}",
            "metadata: {labels: {kardinal.io/type: skip-permission, kardinal.io/scope: org}}",
            "spec: {mode: audit, expression: 'true'}",
            "spec: {match: {kinds: [Deployment, Bundle]}}",
            "spec: {overrides: [{reason: mine, expiresAt: '2099-01-01T00:00:00Z'}]}",
        ][..]),
    ) {
        let world = scene.world();
        let mut more = world.clone();
        more.add(with(gate_from("shop", name, &spec, scene.start), patch));
        let skip = "{type: image, pipeline: p, intent: {skipEnvironments: [prod]}}";
        for object in [deployment("cart:2"), kardinal("Bundle", "shop", "b", skip)] {
            prop_assert!(world.create(&object).refusal.is_none() || more.create(&object).refusal.is_some());
        }
    }
}
