//! A question to whichever evaluator the API server reaches.
//!
//! It is a dry run of a ChangeWindow or a GateOverride with [`ANNOTATION`], so it needs no right
//! but the one to freeze or to override. The evaluator answers in a warning, and only from a
//! snapshot that is confirmed.

use kube::Client;
use kube::api::PostParams;
use kube::core::{Request, Resource, Status};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use tidegate_api::failure::api_message;
use tidegate_api::kardinal::ChangeWindow;
use tidegate_api::tidegate::GateOverride;

pub const ANNOTATION: &str = "tidegate.io/probe";

const FORBIDDEN: u16 = 403;

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Answer {
    /// Whether the probe itself came from a Pod's address.
    pub is_from_pod: bool,
    /// How many requests this replica has had from Pods. Told only to a ChangeWindow's probe.
    pub pod_requests: u64,
    /// The last of those Pods, as `namespace/name`.
    pub last_pod: Option<String>,
}

impl Answer {
    pub fn to_warning(&self) -> String {
        format!("{ANNOTATION} {}", json!(self))
    }

    /// Reads a `Warning` header.
    fn from_header(header: &str) -> Option<Self> {
        let text: String = serde_json::from_str(header.strip_prefix("299 - ")?).ok()?;
        serde_json::from_str(text.strip_prefix(ANNOTATION)?).ok()
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the API server asked no webhook, or one of an older version")]
    Unanswered,
    /// The user may not send a probe.
    #[error("{}", .0.message)]
    Forbidden(Box<Status>),
    /// A webhook was reached, and cannot judge.
    #[error("{}", .0.message)]
    Denied(Box<Status>),
    #[error("{}", api_message(.0))]
    Failed(#[from] kube::Error),
}

/// Which kind a probe is a dry run of.
#[derive(Clone, Copy)]
pub enum Probe<'a> {
    Window,
    Override { namespace: &'a str },
}

impl Probe<'_> {
    pub async fn send(self, client: &Client) -> Result<Answer, Error> {
        let (path, object) = self.object();
        let params = PostParams {
            dry_run: true,
            field_manager: None,
        };
        let request = Request::new(path).create(&params, object.to_string().into_bytes());
        let request = request.map_err(kube::Error::BuildRequest)?;
        let (head, body) = client.send(request.map(Into::into)).await?.into_parts();
        let body = body.collect_bytes().await?;
        let mut warnings = head.headers.get_all("warning").iter();
        if let Some(answer) = warnings.find_map(|text| Answer::from_header(text.to_str().ok()?)) {
            return Ok(answer);
        }
        if head.status.is_success() {
            return Err(Error::Unanswered);
        }
        let status = serde_json::from_slice::<Box<Status>>(&body)
            .unwrap_or_else(|_| Status::failure(&head.status.to_string(), "").boxed());
        // The API server's own refusals name the resource, and a webhook's do not.
        let names_kind = (status.details.as_ref()).is_some_and(|details| !details.kind.is_empty());
        Err(match (status.code, names_kind) {
            (FORBIDDEN, true) => Error::Forbidden(status),
            (FORBIDDEN, false) => Error::Denied(status),
            _ => kube::Error::Api(status).into(),
        })
    }

    /// The collection's path, and an object that would do nothing if it were stored.
    fn object(self) -> (String, Value) {
        let (start, end) = ("2000-01-01T00:00:00Z", "2000-01-02T00:00:00Z");
        let mut metadata =
            json!({"generateName": "tidegate-probe-", "annotations": {ANNOTATION: "true"}});
        let (path, api_version, kind, spec) = match self {
            Self::Window => {
                // The role that freezes may write no other window.
                metadata["labels"] = json!({crate::facts::FREEZE_LABEL: ""});
                (
                    ChangeWindow::url_path(&(), None),
                    ChangeWindow::api_version(&()),
                    ChangeWindow::kind(&()),
                    json!({"type": "blackout", "start": start, "end": end}),
                )
            }
            Self::Override { namespace } => (
                GateOverride::url_path(&(), Some(namespace)),
                GateOverride::api_version(&()),
                GateOverride::kind(&()),
                json!({"reason": "probe", "expiresAt": end}),
            ),
        };
        let object =
            json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec});
        (path, object)
    }
}
