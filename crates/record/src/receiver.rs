//! Who else is told of an entry, and in which words.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::export::{details, subject};
use crate::filter::covers;
use tidegate_api::tidegate::record::{Entry, EntryType};
use tidegate_api::{Invalid, names, require};
use tidegate_clients::notify::slack_text;

const TYPES: &str = "^(release|denial|freeze|lift|override|revoke|approval|gate|gap)$";

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Receiver {
    pub format: ReceiverFormat,
    /// A Secret in Tidegate's namespace with the key url, and optionally authorization.
    #[schemars(length(min = 1))]
    pub secret_name: String,
    /// The types of entries that it gets. All when empty.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<String>", inner(pattern(TYPES)))]
    pub types: Vec<EntryType>,
    /// The environments whose entries it gets. All when empty.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub environments: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ReceiverFormat {
    CloudEvents,
    Slack,
}

impl Receiver {
    pub fn check_all(receivers: &[Self]) -> Result<(), Invalid> {
        for (index, receiver) in receivers.iter().enumerate() {
            // Not quoted, since a URL given here by mistake is a secret.
            let field = format!("record.receivers[{index}].secretName");
            let is_name = names::is_dns_subdomain(&receiver.secret_name);
            require(is_name, &field, "must name a Secret")?;
        }
        Ok(())
    }

    pub fn wants(&self, entry: &Entry) -> bool {
        let mut environments = self.environments.iter();
        (self.types.is_empty() || self.types.contains(&entry.type_))
            && (self.environments.is_empty()
                || entry.type_ == EntryType::Gap
                || environments.any(|name| covers(entry, name)))
    }
}

impl ReceiverFormat {
    /// The media type and the body of the request that tells of `entry`.
    pub fn message(self, entry: &Entry) -> (&'static str, Value) {
        let (type_, subject) = (<&str>::from(entry.type_), subject(entry));
        match self {
            Self::CloudEvents => {
                let path = [entry.namespace.as_str(), &subject].join("/");
                let path = Some(path.trim_matches('/')).filter(|path| !path.is_empty());
                let event = json!({
                    "specversion": "1.0",
                    "id": entry.id,
                    "source": "urn:tidegate:record",
                    "type": format!("io.tidegate.{type_}"),
                    "subject": path.unwrap_or(type_),
                    "time": entry.at,
                    "datacontenttype": "application/json",
                    "data": entry,
                });
                ("application/cloudevents+json", event)
            }
            Self::Slack => {
                let labelled = [
                    ("", subject.as_str()),
                    ("in ", &entry.namespace),
                    ("for ", &entry.environment),
                    ("by ", &entry.user),
                ];
                let known = labelled.into_iter().filter(|(_, value)| !value.is_empty());
                let heading = known.map(|(label, value)| format!(" {label}{value}"));
                let text = format!("{type_}:{}\n{}", String::from_iter(heading), details(entry));
                let body = json!({"text": slack_text(text.trim_end()), "mrkdwn": false,
                    "unfurl_links": false, "unfurl_media": false});
                ("application/json", body)
            }
        }
    }
}
