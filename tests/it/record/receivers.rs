//! Entries on their way out of the cluster, to stand-ins on loopback.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::{await_entries, no_gap, release};
use crate::support::prometheus::serve;
use crate::support::{self, Run, eventually, free_address};

#[test]
fn receivers_get_what_they_chose_and_one_that_is_down_holds_nothing_up() {
    let receivers = json!([
        {"format": "cloudevents", "secretName": "down"},
        {"format": "cloudevents", "secretName": "archive", "environments": ["prod"]},
        {"format": "slack", "secretName": "chat", "types": ["override"]},
    ]);
    let sandbox = support::private(&[("TIDEGATE_RECORD_RECEIVERS", &receivers.to_string())]);
    RECEIVERS
}
