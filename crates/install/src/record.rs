//! What an install has for the record: its values, kinds, rights and webhook.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::values::{DURATION, flags};
use tidegate_api::tidegate::record::TICKET;
use tidegate_api::{GoDuration, kardinal, tidegate};
use tidegate_module::install::{Hook, READ, allow, condition, writes};
use tidegate_record::Receiver;
use tidegate_record::page::{SHARED, STATUS};

const PAGES: &[&str] = &["recordpages"];
const BATCHES: &[&str] = &["recordbatches"];

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Record {
    /// How long an entry is kept, at the least.
    #[schemars(pattern(DURATION))]
    pub retention: GoDuration,
    /// The annotations of a workload that its releases and denials carry, such as a ticket.
    #[schemars(inner(pattern(r"^[-./_A-Za-z0-9]+$")))]
    pub annotations: Vec<String>,
    /// Where entries are also sent, such as
    /// {format: slack, secretName: deploys-channel, types: [freeze, override], environments: [prod]}.
    pub receivers: Vec<Receiver>,
}

impl Default for Record {
    fn default() -> Self {
        Self {
            retention: GoDuration("2160h".into()),
            annotations: vec![TICKET.into()],
            receivers: Vec::new(),
        }
    }
}

impl Record {
    pub(crate) fn controller_flags(&self) -> Vec<String> {
        flags([
            ("record-retention", self.retention.0.clone()),
            ("record-receivers", json!(self.receivers).to_string()),
        ])
    }
}

pub(crate) fn evaluator_rule() -> Value {
    allow(tidegate::GROUP, BATCHES, &["list", "create", "delete"])
}

pub(crate) fn controller_rules() -> [Value; 2] {
    [
        allow(
            tidegate::GROUP,
            BATCHES,
            &["list", "watch", "create", "delete"],
        ),
        allow(
            tidegate::GROUP,
            PAGES,
            &["get", "list", "create", "update", "patch", "delete"],
        ),
    ]
}

/// Bound in a team's namespace it shows that team's entries, and in Tidegate's own all of them.
pub(crate) fn view_rule() -> Value {
    allow(tidegate::GROUP, PAGES, READ)
}

/// The freezes, and how far the record reaches.
pub(crate) fn public_rule() -> Value {
    let mut rule = allow(tidegate::GROUP, PAGES, &["get"]);
    rule["resourceNames"] = json!([SHARED, STATUS]);
    rule
}

/// Notes who deletes a gate, or what opens or closes one. It refuses nothing.
pub(crate) fn deletions(path: &'static str) -> Hook {
    let deletes = |group, resources| {
        let mut rule = writes(group, resources);
        rule["operations"] = json!(["DELETE"]);
        rule
    };
    Hook {
        name: "deletions.tidegate.io",
        path,
        rules: vec![
            deletes(kardinal::GROUP, &["changewindows", "policygates"]),
            deletes(
                tidegate::GROUP,
                &[
                    "approvals",
                    "gateexceptions",
                    "gateoverrides",
                    "imagetrusts",
                ],
            ),
        ],
        match_conditions: vec![condition(
            "not-a-dry-run",
            "!request.?dryRun.orValue(false)",
        )],
        fails_open: true,
        ..Hook::default()
    }
}
