//! The route that lists the changes which wait for approval. They are too large to watch, so each
//! request reads what it shows.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::extract::State;
use axum::routing::get;
use axum::{Json, Router};
use jiff::Timestamp;
use kube::Client;
use serde_json::{Value, json};
use tokio::sync::{Mutex, watch};

use crate::cache::ClusterCache;
use crate::options::Options;
use tidegate_api::failure::api_message;
use tidegate_approval::{command, diff};
use tidegate_policy::Snapshot;
use tidegate_record::pending::{self, Waiting};

const MAX_CHANGES: usize = 100;
const MAX_LINES: usize = 300;
const MAX_LINE_CHARS: usize = 2_000;
const FORBIDDEN: u16 = 403;

struct Source {
    client: Client,
    caches: watch::Receiver<Arc<ClusterCache>>,
    /// The only namespaces that may be shown. Any when empty.
    namespaces: Vec<String>,
    /// Held while a list is in memory.
    turn: Mutex<()>,
}

pub(crate) fn routes<S>(
    caches: watch::Receiver<Arc<ClusterCache>>,
    options: &Options,
) -> Router<S> {
    let source = Source {
        client: options.client.clone(),
        caches,
        namespaces: options.namespaces.clone(),
        turn: Mutex::default(),
    };
    let routes = Router::new().route("/api/approvals", get(page));
    routes.with_state(Arc::new(source))
}

async fn page(State(source): State<Arc<Source>>) -> Json<Value> {
    let _turn = source.turn.lock().await;
    let mut namespaces = source.namespaces.clone();
    namespaces.extend(namespaces.is_empty().then(String::new));
    let (mut all, mut unread, mut problems) = (Vec::new(), 0, Vec::new());
    let mut read = Vec::new();
    while let Some(namespace) = namespaces.pop() {
        match pending::list(&source.client, &namespace, MAX_CHANGES).await {
            Ok((listed, total)) => {
                unread += total - listed.len();
                all.extend(listed);
                read.extend((!namespace.is_empty()).then_some(namespace));
            }
            Err(kube::Error::Api(status)) if status.code == FORBIDDEN => match namespace.as_str() {
                "" => namespaces.push(source.client.default_namespace().to_owned()),
                name => problems.push(format!(
                    "You may not read what waits in {name}. The role tidegate-approver gives that."
                )),
            },
            Err(error) => problems.push(api_message(&error).to_string()),
        }
    }
    all.sort_by_key(|change| std::cmp::Reverse(change.spec.at));
    let (cache, now) = (source.caches.borrow().clone(), Timestamp::now());
    let mut seen = BTreeSet::new();
    let whole = all.iter().filter(|change| !change.is_piece_of(&all));
    let changes = whole.map(|change| {
        let subject = (
            &change.namespace,
            &change.spec.subject,
            &change.spec.environment,
        );
        show(change, !seen.insert(subject), &cache.snapshot, now)
    });
    let changes = Vec::from_iter(changes);
    Json(json!({"changes": changes, "unread": unread, "namespaces": read, "problems": problems}))
}

fn show(change: &Waiting, is_superseded: bool, snapshot: &Snapshot, now: Timestamp) -> Value {
    let Waiting {
        namespace, spec, ..
    } = change;
    let standing = snapshot.standing(namespace, &change.hashes, &[spec.user.as_str()], now);
    let approvers = standing.approvers.iter().map(|approver| &approver.user);
    let lines = diff(&change.parts);
    let is_cut = lines.len() > MAX_LINES || lines.iter().any(|line| line.len() > MAX_LINE_CHARS);
    let cut = |line: &String| String::from_iter(line.chars().take(MAX_LINE_CHARS));
    json!({
        "namespace": namespace, "kind": spec.subject.kind, "name": spec.subject.name,
        "environment": spec.environment, "user": spec.user, "at": spec.at, "gates": spec.gates,
        "command": command(namespace, spec),
        "diff": Vec::from_iter(lines.iter().take(MAX_LINES).map(cut)), "isCut": is_cut,
        "approvers": Vec::from_iter(approvers), "notes": standing.notes,
        "isRejected": standing.is_rejected, "isSuperseded": is_superseded,
    })
}
