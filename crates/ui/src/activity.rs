//! The routes that read the record. It is too large to watch, so each request reads what it shows.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Query, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use futures::stream;
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::cache::ClusterCache;
use crate::options::Options;
use tidegate_api::names::is_dns_label;
use tidegate_api::tidegate::record::{Entry, EntryType};
use tidegate_record::export::{Export, Format};
use tidegate_record::{Entries, Filter, ReadError, Reader, TimeError, parse_since};

const PAGE_SIZE: usize = 50;
const EXPORT_PART: usize = 1_000;
/// Four weeks from the start of a day, in any time zone. The page cuts it to its own.
const PLOTTED: SignedDuration = SignedDuration::from_hours(29 * 24);

struct Record {
    reader: Arc<Reader>,
    caches: watch::Receiver<Arc<ClusterCache>>,
    /// The only namespaces that may be shown. Any when empty.
    namespaces: Vec<String>,
    /// What is shown to whoever may not read the whole record.
    own_namespace: String,
}

/// The Activity page's query string.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Wanted {
    q: String,
    namespace: String,
    environment: String,
    app: String,
    #[serde(rename = "type")]
    types: String,
    since: String,
    /// The time and ID of the last entry on the page before.
    before: String,
    format: String,
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("{0:?} is no {1}")]
    Parameter(String, &'static str),
    #[error(transparent)]
    Since(#[from] TimeError),
    #[error(transparent)]
    Read(#[from] ReadError),
}

/// A page shows the cause in place of the entries, and its filters stay usable.
impl IntoResponse for Error {
    fn into_response(self) -> Response {
        Json(json!({"problem": self.to_string()})).into_response()
    }
}

pub(crate) fn routes<S>(
    caches: watch::Receiver<Arc<ClusterCache>>,
    options: &Options,
) -> Router<S> {
    let home = options.settings.install_namespace();
    Router::new()
        .route("/api/activity", get(page))
        .route("/api/activity/export", get(export))
        .route("/api/activity/releases", get(releases))
        .with_state(Arc::new(Record {
            reader: Reader::new(options.client.clone(), home),
            caches,
            namespaces: options.namespaces.clone(),
            own_namespace: options.client.default_namespace().to_owned(),
        }))
}

impl Wanted {
    fn filter(&self, now: Timestamp) -> Result<Filter, Error> {
        let types = self
            .types
            .split_terminator(',')
            .map(|name| (name.parse()).map_err(|_| Error::Parameter(name.into(), "type of entry")));
        let since = Some(self.since.trim()).filter(|text| !text.is_empty());
        // A mistyped place in the list shows its start.
        let before = self.before.split_once('_');
        Ok(Filter {
            environment: self.environment.clone(),
            app: self.app.trim().to_owned(),
            types: types.collect::<Result<_, _>>()?,
            words: self.q.clone(),
            since: since.map(|text| parse_since(text, now)).transpose()?,
            before: before.and_then(|(at, id)| Some((at.parse().ok()?, id.to_owned()))),
            ..Filter::default()
        })
    }
}

impl Record {
    /// Also gives the namespaces that were read, which are none for all.
    async fn read(&self, filter: Filter, namespace: &str) -> Result<(Entries, Vec<String>), Error> {
        let is_allowed =
            self.namespaces.is_empty() || self.namespaces.iter().any(|name| name == namespace);
        let namespaces = match namespace {
            "" => self.namespaces.clone(),
            name if is_allowed && is_dns_label(name) => vec![name.to_owned()],
            name => return Err(Error::Parameter(name.into(), "namespace of this dashboard")),
        };
        match self.read_in(filter.clone(), namespaces).await {
            Err(ReadError::NotAll(_)) => {
                Ok((self.read_in(filter, vec![self.own_namespace.clone()])).await?)
            }
            read => Ok(read?),
        }
    }

    async fn read_in(
        &self,
        filter: Filter,
        namespaces: Vec<String>,
    ) -> Result<(Entries, Vec<String>), ReadError> {
        let cache = self.caches.borrow().clone();
        let environments = namespaces
            .iter()
            .map(|name| cache.snapshot.environment(name));
        let filter = Filter {
            their_environments: environments.map(str::to_owned).collect(),
            namespaces: namespaces.clone(),
            ..filter
        };
        Ok((
            self.reader.read(filter, Timestamp::now()).await?,
            namespaces,
        ))
    }
}

async fn page(
    State(record): State<Arc<Record>>,
    Query(wanted): Query<Wanted>,
) -> Result<Json<Value>, Error> {
    let filter = wanted.filter(Timestamp::now())?;
    let (mut entries, namespaces) = record.read(filter, wanted.namespace.trim()).await?;
    let mut shown = entries.take(PAGE_SIZE + 1).await?;
    let has_more = shown.len() > PAGE_SIZE;
    shown.truncate(PAGE_SIZE);
    let last = shown.last().filter(|_| has_more);
    let snapshot = &record.caches.borrow().snapshot;
    let known = snapshot.namespace_names();
    let known = known.filter(|name| !snapshot.settings().is_exempt_namespace(name));
    let environments = known.map(|name| snapshot.environment(name));
    Ok(Json(json!({
        "older": last.map(|entry| format!("{}_{}", entry.at, entry.id)),
        "entries": shown,
        "namespaces": namespaces,
        "environments": BTreeSet::from_iter(environments),
        "reachesBackTo": entries.reaches_back_to,
    })))
}

/// Every entry that the filters pick, and not only one page.
async fn export(State(record): State<Arc<Record>>, Query(wanted): Query<Wanted>) -> Response {
    let (format, media_type, name) = match wanted.format.as_str() {
        "csv" => (
            Format::Csv,
            "text/csv; charset=utf-8",
            "tidegate-record.csv",
        ),
        _ => (Format::Json, "application/json", "tidegate-record.json"),
    };
    let read = async {
        let filter = Filter {
            before: None,
            ..wanted.filter(Timestamp::now())?
        };
        record.read(filter, wanted.namespace.trim()).await
    };
    let entries = match read.await {
        Ok((entries, _)) => entries,
        // A browser must not save the cause as if it were the record.
        Err(error) => return (StatusCode::BAD_REQUEST, error.to_string()).into_response(),
    };
    let parts = stream::try_unfold(Some((entries, Export::new(format))), async |state| {
        let Some((mut entries, mut export)) = state else {
            return anyhow::Ok(None);
        };
        let part = entries.take(EXPORT_PART).await?;
        let bytes = export.part(&part)?;
        Ok(Some((
            bytes,
            (!part.is_empty()).then_some((entries, export)),
        )))
    });
    let headers = [
        (header::CONTENT_TYPE, media_type.to_owned()),
        (
            header::CONTENT_DISPOSITION,
            format!("attachment; filename={name}"),
        ),
    ];
    (headers, Body::from_stream(parts)).into_response()
}

/// What an app's plots count.
async fn releases(
    State(record): State<Arc<Record>>,
    Query(wanted): Query<Wanted>,
) -> Result<Json<Value>, Error> {
    let now = Timestamp::now();
    let filter = Filter {
        types: vec![EntryType::Release],
        since: now.checked_sub(PLOTTED).ok(),
        ..wanted.filter(now)?
    };
    let (mut entries, _) = record.read(filter, "").await?;
    let (mut deployments, mut gaps) = (Vec::new(), 0);
    while let Some(entry) = entries.next().await? {
        match entry.type_ {
            EntryType::Release => deployments.push(deployment(&entry)),
            _ => gaps += usize::from(entry.kind != "denials"),
        }
    }
    Ok(Json(json!({"deployments": deployments, "gaps": gaps})))
}

fn deployment(release: &Entry) -> Value {
    let outage = release.failed_at.zip(release.restored_at);
    json!({
        "at": release.at,
        "failed": release.failed_at.is_some(),
        "restoreSeconds": outage.map(|(from, to)| to.duration_since(from).as_secs().max(0)),
    })
}
