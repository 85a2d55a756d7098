//! Calendars, inline and fetched from a stand-in on loopback.

use std::sync::{Arc, Mutex};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::metrics::secret;
use super::{await_object, in_seconds};
use crate::support::fixtures::{deployment, window};
use crate::support::prometheus::serve;
use crate::support::{self, POLICY_NAMESPACE, Run, free_address, unique};

const DAY: i64 = 86_400;

/// A calendar whose events begin at these times and last a day each.
fn ical(starts: &[Timestamp]) -> String {
    let event = |start: &Timestamp| {
        let start = start.strftime("%Y%m%dT%H%M%SZ");
        format!(
            "BEGIN:VEVENT\r\nSUMMARY:Merger\r\nDTSTART:{start}\r\nDURATION:PT24H\r\nEND:VEVENT\r\n"
        )
    };
    let events = String::from_iter(starts.iter().map(event));
    format!("\u{feff}BEGIN:VCALENDAR\r\n{events}END:VCALENDAR\r\n")
}

fn calendar(name: &str, calendar: Value) -> Value {
    window(name, json!({"type": "calendar", "calendar": calendar}))
}

fn opens_after(start: Timestamp) -> String {
    format!("opens at {}", start + SignedDuration::from_secs(DAY))
}

#[test]
fn an_inline_calendar_denies_until_its_events_end_and_a_bad_one_is_refused() {
    let sandbox = support::shared();
    let (shop, name) = (sandbox.tenant("shop"), unique("holidays"));
    let (first, second) = (in_seconds(-60), in_seconds(DAY / 2));
    let text = ical(&[first, second]);
    shop.apply(&calendar(&name, json!({"ical": text}))).ok();
    let gate = shop.org_gate(
        "calendar",
        json!({"expression": format!("!changewindow['{name}']")}),
    );
    let reasons = [
        &gate,
        &format!("window {name}: Merger"),
        &opens_after(second),
    ];
    shop.await_denied(&deployment("cart", "cart:1"), &reasons.map(String::as_str));
    await_object(&shop, &format!("changewindow/{name}"), |stored| {
        stored["status"]["until"] == json!(second + SignedDuration::from_secs(DAY))
    });

    let endless = text.replace("DURATION", "RRULE:FREQ=MINUTELY\r\nDURATION");
    let private = "https://calendar.example.com/ical/ops/private-0a1b/basic.ics";
    for (spec, cause) in [
        (
            json!({"ical": text.replace("PT24H", "1 day")}),
            "spec.calendar.ical: line 5: not a duration",
        ),
        (json!({"ical": endless}), "more than 50000 occurrences"),
        (
            json!({"ical": text, "url": private}),
            "exactly one of ical, url and secretRef",
        ),
        (
            json!({"ical": text, "interval": "1m"}),
            "spec.calendar.interval: is only for a feed",
        ),
        (
            json!({"ical": text, "timezone": "Berlin"}),
            "spec.calendar.timezone: unknown time zone",
        ),
        (json!({"url": private}), "is a private address"),
    ] {
        shop.dry_run(&calendar(&unique("bad"), spec))
            .denied(&[cause]);
    }
    shop.kubectl(&format!("delete changewindow/{name}")).ok();
}

#[test]
fn a_private_feed_is_followed_fails_closed_and_shows_nothing_of_its_address() {
    const KEY: &str = "c4f1d2e9a7";
    let sandbox = support::shared();
    let (shop, org, name) = (
        sandbox.tenant("shop"),
        sandbox.within(POLICY_NAMESPACE),
        unique("feed"),
    );
    let (under_way, coming) = (in_seconds(-60), in_seconds(10 * DAY));
    let feed = Arc::new(Mutex::new(ical(&[under_way, coming])));
    let served = feed.clone();
    let address = serve(move |head| head.contains(KEY).then(|| served.lock().unwrap().clone()));
    let point_at = |address| {
        let url = format!("http://{address}/{KEY}/basic.ics\n");
        org.apply(&secret(&name, json!({"url": url}))).ok();
    };
    let publish = |text| *feed.lock().unwrap() = text;
    let (cart, target) = (deployment("cart", "cart:1"), format!("changewindow/{name}"));
    let shows_no_secret = || {
        let events = shop.get(&format!(
            "events -A --field-selector=involvedObject.name={name}"
        ));
        let status = &shop.get(&target)["status"];
        let shown = format!("{status} {events} {}", shop.dry_run(&cart).stderr);
        for text in [KEY, "127.0.0.1", "Merger"] {
            assert!(!shown.contains(text), "{text}: {shown}");
        }
    };

    let spec = json!({"secretRef": {"name": name}, "interval": "1s"});
    shop.apply(&calendar(&name, spec)).ok();
    let expression = format!("!changewindow.isBlocked('{name}')");
    let gate = shop.org_gate("calendar", json!({"expression": expression}));
    shop.await_denied(&cart, &[&gate, "its feed cannot be read", "does not exist"]);
    point_at(address);
    shop.await_denied(&cart, &[&gate, &opens_after(under_way)]);
    shows_no_secret();

    publish(ical(&[coming]));
    shop.await_allowed(&cart);
    let later = format!("check --cluster -f - -n {} --at {coming}", shop.namespace);
    let _foreseen = support::eventually("a denial during the coming event", || {
        let output = shop.tidegate(&later).run_with_input(cart.to_string());
        output.check(|output| {
            output
                .stdout
                .contains(&format!("the window {name} to allow it"))
        })
    });

    publish(ical(&[in_seconds(-2 * DAY)]));
    shop.await_denied(
        &cart,
        &["has run out of events", "current events in the calendar"],
    );
    publish(format!("BEGIN:VCALENDAR\nsee {KEY}\n"));
    shop.await_denied(
        &cart,
        &[
            "has been stale since",
            "line 2: the line is not of the form",
        ],
    );
    shows_no_secret();
    point_at(free_address());
    shop.await_denied(
        &cart,
        &["has been stale since", "the server cannot be reached"],
    );
    shows_no_secret();
    assert!(!sandbox.log("controller").contains(KEY));
    shop.kubectl(&format!("delete {target}")).ok();
}
