use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

const HEALTHY: Member = Member {
    live: Live::Older,
    is_down: false,
    is_paused: false,
    is_held: false,
};

/// `homes` gives each cluster's listed partition.
fn layout(strategy: &Value, homes: &[usize]) -> Layout {
    let strategy = serde_json::from_value(strategy.clone()).unwrap();
    Layout::new(&strategy, homes.len(), |partition, cluster| {
        homes[cluster] == partition
    })
}

/// Clusters are `o`ld, `d`own, `h`eld, `p`aused, `m`issing, `w`anted, or wanted and `b`roken.
/// Steps are `R`elease, `S`tage and `.`.
fn steps(strategy: &Value, homes: &[usize], clusters: &str) -> String {
    let member = |letter| Member {
        live: match letter {
            'm' => Live::Missing,
            'w' | 'b' => Live::Wanted,
            _ => Live::Older,
        },
        is_down: matches!(letter, 'd' | 'b'),
        is_paused: letter == 'p',
        is_held: letter == 'h',
    };
    let plan = layout(strategy, homes).plan(&Vec::from_iter(clusters.chars().map(member)));
    let letter = |step: &Step| match step {
        Step::Leave => '.',
        Step::Stage => 'S',
        Step::Release => 'R',
    };
    plan.steps.iter().map(letter).collect()
}

/// Carries out a plan, and gives the clusters that it released.
fn carry_out(plan: &Plan, members: &mut [Member]) -> Vec<usize> {
    let mut released = Vec::new();
    for (index, (member, step)) in members.iter_mut().zip(&plan.steps).enumerate() {
        match (step, member.live) {
            (Step::Release, _) => {
                (member.live, member.is_down) = (Live::Wanted, true);
                released.push(index);
            }
            (Step::Stage, Live::Missing) => member.live = Live::Nothing,
            _ => {}
        }
    }
    released
}

#[test]
fn amounts() {
    for (count, amount, wanted) in [
        (0, json!(0), 1),
        (10, json!(0), 0),
        (10, json!(-3), 0),
        (10, json!(30), 10),
        (10, json!("0%"), 1),
        (10, json!("29%"), 2),
        (10, json!("900%"), 10),
    ] {
        let amount = serde_json::from_value(amount).unwrap();
        assert_eq!(limit(count, &amount), wanted, "{amount:?} of {count}");
    }
}

#[test]
fn automatic_partitions() {
    let names = |strategy, count| {
        let partitions = layout(&strategy, &vec![0; count]).partitions;
        Vec::from_iter(partitions.into_iter().map(|partition| partition.name)).join(", ")
    };
    assert_eq!(names(json!({}), 199), "All");
    assert_eq!(names(json!({}), 200).split(", ").count(), 4);
    assert_eq!(names(json!({"autoPartitionSize": 0}), 200), "All");
    assert_eq!(names(json!({"autoPartitionThreshold": 0}), 200), "All");
    assert_eq!(
        names(
            json!({"autoPartitionThreshold": 2, "autoPartitionSize": 2}),
            3
        ),
        "Partition 0 - 2, Partition 2 - 3"
    );
}

#[test]
fn two_partitions() {
    let strategy = json!({"partitions": [{"maxUnavailable": 1}, {}]});
    for (clusters, wanted, why) in [
        ("ooooo", "RS...", "one at a time, and a stray gets nothing"),
        ("boooo", "SS...", "a broken update stops"),
        (
            "woooo",
            "SRRR.",
            "the last member of a partition does not hold the next",
        ),
        (
            "odooo",
            "SR...",
            "a cluster that is down has nothing to lose",
        ),
        (
            "mmmmm",
            "RR...",
            "first deployments go a partition at a time",
        ),
        ("ppooo", "SS...", "paused clusters hold later partitions"),
        (
            "hhooo",
            "SS...",
            "a trial that is held whole is not skipped",
        ),
        ("hbooo", "SS...", "nor is one that failed"),
        ("wwhoo", "SSSR.", "a held cluster holds no other"),
    ] {
        assert_eq!(
            steps(&strategy, &[0, 0, 1, 1, 2], clusters),
            wanted,
            "{why}"
        );
    }
    assert_eq!(steps(&strategy, &[0, 0, 0, 1], "hhwo"), "SSSR");
}

#[test]
fn a_canary_of_one_must_be_ready() {
    for canary in [json!({"maxUnavailable": 1}), json!({})] {
        let strategy = json!({"partitions": [canary, {}]});
        for (clusters, wanted) in [("oo", "R."), ("bo", "S."), ("wo", "SR")] {
            assert_eq!(steps(&strategy, &[0, 1], clusters), wanted, "{clusters}");
        }
        assert_eq!(steps(&strategy, &[1], "o"), "R", "an empty one is passed");
    }
}

#[test]
fn other_limits() {
    let automatic =
        json!({"maxUnavailable": 1, "autoPartitionThreshold": 1, "autoPartitionSize": 2});
    assert_eq!(steps(&automatic, &[0; 4], "hhoo"), "SSRS");
    assert_eq!(steps(&json!({}), &[0; 3], "obd"), "RSR");
    assert_eq!(steps(&json!({"maxUnavailable": 0}), &[0; 3], "omd"), "SRR");
    assert_eq!(steps(&json!({"maxNew": 2}), &[0; 4], "mmmo"), "RR.R");
}

/// Strategies whose caps are at least `least`, and clusters with a listed partition each.
fn fleets(least: i32) -> impl Strategy<Value = (Value, Vec<usize>)> {
    let amount = |least: i32| {
        prop_oneof![
            Just(Value::Null),
            (least..6).prop_map(Value::from),
            (0..120).prop_map(|percent: i32| json!(format!("{percent}%"))),
        ]
    };
    let listed = prop::collection::vec(amount(least), 0..4);
    let amounts = (amount(least), amount(0), amount(0), 0..30, 1..8);
    let homes = prop::collection::vec(0..4usize, 0..40);
    (listed, amounts, homes).prop_map(|(listed, (cap, tolerated, size, threshold, new), homes)| {
        let listed = Vec::from_iter(listed.iter().map(|cap| json!({"maxUnavailable": cap})));
        let strategy = json!({"maxUnavailable": cap, "maxUnavailablePartitions": tolerated, "maxNew": new,
            "autoPartitionSize": size, "autoPartitionThreshold": threshold, "partitions": listed});
        (strategy, homes)
    })
}

fn members() -> impl Strategy<Value = Vec<Member>> {
    let lives = vec![
        Live::Missing,
        Live::Nothing,
        Live::Older,
        Live::Older,
        Live::Older,
        Live::Wanted,
    ];
    let rarely = || prop::bool::weighted(0.1);
    let member = (prop::sample::select(lives), rarely(), rarely(), rarely());
    let member = member.prop_map(|(live, is_down, is_paused, is_held)| Member {
        live,
        is_down: is_down && matches!(live, Live::Older | Live::Wanted),
        is_paused,
        is_held: is_held && live != Live::Wanted,
    });
    prop::collection::vec(member, 40)
}

proptest! {
    #![proptest_config(tidegate_seeded::seeded(256))]

    /// Between passes, any cluster may turn ready or break.
    #[test]
    fn no_rollout_exceeds_its_caps(
        (strategy, homes) in fleets(0),
        mut members in members(),
        events in prop::collection::vec(prop::collection::vec((0..40usize, prop::bool::weighted(0.1)), 0..20), 12),
    ) {
        let layout = layout(&strategy, &homes);
        members.truncate(homes.len());
        for events in events {
            let before = members.clone();
            let plan = layout.plan(&members);
            let released = carry_out(&plan, &mut members);
            let is_taken_down = |index: &usize| {
                released.contains(index) && before[*index].live == Live::Older && !before[*index].is_down
            };
            let within = |set: &[usize], cap| {
                let down = set.iter().filter(|&index| before[*index].is_down || is_taken_down(index));
                !set.iter().any(is_taken_down) || down.count() <= cap
            };
            let mut counted = Vec::from_iter((0..homes.len()).filter(|&index| before[index].live == Live::Wanted));
            let mut unavailable = 0;
            for partition in &layout.partitions {
                prop_assert!(within(&partition.members, partition.max_unavailable));
                counted.extend(partition.members.iter().filter(|&&index| before[index].live != Live::Wanted));
                prop_assert!(!partition.members.iter().any(is_taken_down) || within(&counted, layout.max_unavailable));
                let is_touched = partition.members.iter().any(|index| released.contains(index));
                prop_assert!(!is_touched || unavailable <= layout.max_unavailable_partitions);
                let behind = partition.members.iter().map(|&index| members[index]);
                let behind = behind.filter(|member| member.is_down || member.live != Live::Wanted && !member.is_held);
                unavailable += usize::from(behind.count() > partition.max_unavailable);
            }
            for index in &released {
                prop_assert!(!before[*index].is_paused && !before[*index].is_held && !layout.unpartitioned.contains(index));
            }
            let missing = |all: &[Member]| all.iter().filter(|member| member.live == Live::Missing).count();
            prop_assert!(missing(&before) - missing(&members) <= layout.max_new);
            prop_assert_eq!(plan.unavailable, members.iter().filter(|member| member.is_down).count());

            for (index, breaks) in events {
                if let Some(member) = members.get_mut(index).filter(|member| matches!(member.live, Live::Older | Live::Wanted)) {
                    member.is_down = breaks;
                }
            }
        }
    }

    /// One agent reports between passes, in any order.
    #[test]
    fn every_healthy_rollout_finishes(
        (strategy, homes) in fleets(1),
        start in members(),
        order in prop::collection::vec(0..40usize, 100),
    ) {
        let layout = layout(&strategy, &homes);
        let start = start.iter().take(homes.len());
        let mut members = Vec::from_iter(start.map(|member| Member { live: member.live, ..HEALTHY }));
        for pick in order {
            carry_out(&layout.plan(&members), &mut members);
            let mut busy = Vec::from_iter(members.iter_mut().filter(|member| member.is_down));
            let count = busy.len().max(1);
            if let Some(member) = busy.get_mut(pick % count) {
                member.is_down = false;
            }
        }
        for (index, member) in members.iter().enumerate() {
            prop_assert!(member.is_done() || layout.unpartitioned.contains(&index), "{index}: {member:?}");
        }
    }
}
