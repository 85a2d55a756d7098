//! Time zones and change windows, built around the real clock so that they hold at any hour.

use jiff::{SignedDuration, Timestamp, Zoned};
use serde_json::{Value, json};

use crate::support::fixtures::{deployment, window};
use crate::support::{Tenant, shared, unique};

/// Fourteen hours ahead of UTC, all year.
const ZONE: &str = "Pacific/Kiritimati";

fn in_hours(hours: i64) -> Zoned {
    let now = Timestamp::from_second(Timestamp::now().as_second()).unwrap();
    (now + SignedDuration::from_hours(hours))
        .in_tz(ZONE)
        .unwrap()
}

/// Puts a gate in force that reads a new window, and returns a way to write that window.
fn guard<'a>(shop: &'a Tenant) -> impl Fn(Value) + 'a {
    let name = unique("window");
    let expression = format!("changewindow.isAllowed('{name}')");
    shop.org_gate(
        "hours",
        json!({"expression": expression, "message": "Outside the window"}),
    );
    move |spec| {
        shop.apply(&window(&name, spec)).ok();
    }
}

#[test]
fn the_schedule_is_read_in_the_gates_time_zone() {
    let sandbox = shared();
    let shop = sandbox.tenant("shop");
    let expression = format!(
        "schedule.hour in [{}, {}]",
        in_hours(0).hour(),
        in_hours(1).hour()
    );
    shop.team_gate(
        "island",
        json!({"expression": expression, "timezone": ZONE}),
    );
    shop.team_gate("greenwich", json!({"expression": expression}));

    shop.apply(&deployment("cart", "cart:1"))
        .denied(&["greenwich"])
        .never_says("island");
}

#[test]
fn a_blackout_denies_until_its_end_and_says_when_that_is() {
    let sandbox = shared();
    let shop = sandbox.tenant("shop");
    let cart = deployment("cart", "cart:1");
    let set_window = guard(&shop);
    let blackout =
        |end: Timestamp| json!({"type": "blackout", "start": in_hours(-2).timestamp(), "end": end});

    let end = in_hours(30).timestamp();
    set_window(blackout(end));
    shop.await_denied(&cart, &["Outside the window", &format!("opens at {end}")]);

    // Nothing is written when it ends: the clock alone opens the gate.
    set_window(blackout(Timestamp::now() + SignedDuration::from_secs(2)));
    shop.await_allowed(&cart);
}

#[test]
fn a_recurring_window_admits_only_within_its_hours() {
    let sandbox = shared();
    let shop = sandbox.tenant("shop");
    let cart = deployment("cart", "cart:1");
    let set_window = guard(&shop);
    let recurring = |from: &Zoned, to: &Zoned| {
        json!({"type": "recurring", "schedule": {
            "timezone": ZONE,
            "allowedDays": [from.strftime("%a").to_string()],
            "allowedHours": format!("{}-{}", from.strftime("%H:%M"), to.strftime("%H:%M")),
        }})
    };

    let opening = in_hours(3).with().second(0).build().unwrap();
    set_window(recurring(&opening, &in_hours(5)));
    shop.await_denied(
        &cart,
        &[
            "Outside the window",
            &format!("opens at {}", opening.timestamp()),
        ],
    );

    // This long, it nearly always passes midnight, and belongs to the day on which it starts.
    set_window(recurring(&in_hours(-22), &in_hours(1)));
    shop.await_allowed(&cart);
}
