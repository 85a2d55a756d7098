//! What each route does with a review: check its shape, query the evaluator, build the patch.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::evaluator::{Cause, Error, Evaluator, FairPool, Query, QueryKind, Verdict};
use crate::pod;
use crate::review::{Request, Response};
use tidegate_api as api;
use tidegate_policy::patch::{self, Write};
use tidegate_policy::release::WorkloadKind;

/// Stamps are optional, so a hung evaluator should not double the wait for the denial.
const STAMP_LIMIT: Duration = Duration::from_secs(3);
/// Our own kinds are parsed into owned trees, at up to a kilobyte a value.
const MAX_OWN_VALUES: usize = 50_000;

/// One call from the API server.
pub(crate) struct Call<'a> {
    pub body: &'a Bytes,
    pub request: &'a Request<'a>,
    /// Where it came from. Absent when a certificate has shown who sent it.
    pub caller: Option<IpAddr>,
    /// How long the evaluator may take. It leaves time to tell the API server about a time-out.
    pub limit: Duration,
    /// Whether `request` is only the head of the review.
    pub is_unread: bool,
}

pub(crate) struct Admission {
    pub evaluator: Arc<Evaluator>,
    pub pool: FairPool,
}

impl Admission {
    pub(crate) async fn validate(&self, call: &Call<'_>) -> Result<Response, Error> {
        // Only the evaluator knows whether Fleet's kinds are ours here, or the real Fleet's.
        let early = match call.request.kind.group == api::fleet::GROUP {
            true => Some(self.query(QueryKind::Validate, call, call.limit).await?),
            false => None,
        };
        let shape = match early.as_ref().is_some_and(|verdict| verdict.is_foreign) {
            true => None,
            false => self.with_own_kind(call, check_shape).await?.flatten(),
        };
        let mut warnings = match shape {
            Some(Err(invalid)) => {
                let subject = call.request.subject();
                let message = format!("tidegate denied {subject}: {invalid}");
                // The evaluator is asked only who the caller is. This message holds nothing but
                // what it sent, but a Pod must not write to the log.
                let verdict = self
                    .query(QueryKind::Caller, call, call.limit.min(STAMP_LIMIT))
                    .await;
                return Ok(Response {
                    is_bare: verdict.is_ok_and(|verdict| verdict.is_bare),
                    ..Response::denying(message)
                });
            }
            Some(Ok(warnings)) => warnings,
            None => Vec::new(),
        };
        let mut verdict = match early {
            Some(verdict) => verdict,
            None if call.request.sub_resource == "scale" => {
                self.query(QueryKind::Scale, call, call.limit).await?
            }
            None => self.query(QueryKind::Validate, call, call.limit).await?,
        };
        warnings.append(&mut verdict.warnings);
        Ok(Response {
            warnings,
            ..verdict.into()
        })
    }

    /// Leaves the whole answer to the evaluator.
    pub(crate) async fn ask(&self, kind: QueryKind, call: &Call<'_>) -> Result<Response, Error> {
        Ok(self.query(kind, call, call.limit).await?.into())
    }

    pub(crate) async fn mutate(&self, call: &Call<'_>) -> Result<Response, Error> {
        let Request { kind, object, .. } = call.request;
        let mut response = Response::default();
        (response.patch, response.warnings) =
            match (WorkloadKind::of(&kind.group, &kind.kind), object) {
                (Some(kind), Some(object)) if call.request.writes_object() => {
                    let limit = call.limit.min(STAMP_LIMIT);
                    let verdict = self.query(QueryKind::Stamp, call, limit).await?;
                    response.ends_connection = verdict.is_unconfirmed;
                    if verdict.stamps.is_empty() && verdict.pins.is_none() {
                        return Ok(response);
                    }
                    let mut patch =
                        patch::workload(object.get(), &verdict.stamps).map_err(unreadable)?;
                    // Pins are never in the object's own metadata, so the two patches do not meet.
                    if let Some(pins) = &verdict.pins {
                        let object = serde_json::from_str(object.get()).map_err(unreadable)?;
                        patch.0.extend(patch::pins(kind, &object, pins).0);
                    }
                    (patch, Vec::new())
                }
                _ => {
                    let stamp = |write: Write<'_>| write.stamp(jiff::Timestamp::now());
                    self.with_own_kind(call, stamp).await?.unwrap_or_default()
                }
            };
        Ok(response)
    }

    pub(crate) async fn mutate_pod(&self, call: &Call<'_>) -> Result<Response, Error> {
        let verdict = self.query(QueryKind::Pod, call, call.limit).await?;
        let patch = match call.request.object {
            Some(pod) if verdict != Verdict::default() => {
                pod::patch(pod.get(), &verdict).map_err(unreadable)?
            }
            _ => return Ok(Response::default()),
        };
        Ok(Response {
            patch,
            ..Response::default()
        })
    }

    /// Needs neither the evaluator nor a registry, so that nothing else can hold up a Pod.
    pub(crate) fn pin_pod(call: &Call<'_>) -> Result<Response, Error> {
        let pod = call
            .request
            .object
            .filter(|_| call.request.operation == "CREATE");
        let patch = pod
            .map(|pod| pod::pin(pod.get()))
            .transpose()
            .map_err(unreadable)?;
        Ok(Response {
            patch: patch.unwrap_or_default(),
            ..Response::default()
        })
    }

    async fn query(
        &self,
        kind: QueryKind,
        call: &Call<'_>,
        limit: Duration,
    ) -> Result<Verdict, Error> {
        let query = Query {
            kind,
            namespace: call.request.object_namespace().to_owned(),
            caller: call.caller,
            review: call.body.clone(),
            is_unread: call.is_unread,
        };
        self.evaluator.query(query, limit).await
    }

    /// Parses a write of one of our own kinds and hands it to `work`, off the
    /// I/O threads. `None` for any other request, which is never parsed here.
    async fn with_own_kind<T: Send + 'static>(
        &self,
        call: &Call<'_>,
        work: fn(Write<'_>) -> T,
    ) -> Result<Option<T>, Error> {
        let Request { kind, .. } = call.request;
        let is_ours = api::check(&kind.group, &kind.kind, &Value::Null, None).is_some();
        if !is_ours || !call.request.writes_object() {
            return Ok(None);
        }
        let body = call.body.clone();
        let job = move || {
            let request = Request::read_at_most(MAX_OWN_VALUES, &body);
            let request = request.map_err(|error| Error::new(Cause::Malformed, error))?;
            let parse = |raw: Option<&RawValue>| {
                let parsed = raw.map(|raw| serde_json::from_str::<Value>(raw.get()));
                parsed.transpose().map_err(unreadable)
            };
            Ok(Some(work(Write {
                group: &request.kind.group,
                kind: &request.kind.kind,
                object: &parse(request.object)?.unwrap_or_default(),
                old: parse(request.old_object)?.as_ref(),
                user: &tidegate_policy::User {
                    name: request.user_info.username.to_string(),
                    groups: match request.user_info.groups {
                        Some(groups) => serde_json::from_str(groups.get()).map_err(unreadable)?,
                        None => Vec::new(),
                    },
                },
            })))
        };
        self.pool.run(call.request.object_namespace(), job).await?
    }
}

impl From<Verdict> for Response {
    fn from(verdict: Verdict) -> Self {
        Self {
            denial: verdict.denial,
            causes: verdict.causes,
            audit: verdict.audit,
            is_bare: verdict.is_bare,
            is_dry_run: verdict.is_dry_run,
            warnings: verdict.warnings,
            ..Self::default()
        }
    }
}

fn check_shape(write: Write<'_>) -> Option<Result<Vec<String>, api::Invalid>> {
    let shape = api::check(write.group, write.kind, write.object, write.old)?;
    let has_new_signers = (write.group, write.kind) == (api::tidegate::GROUP, "ImageTrust")
        && write
            .old
            .is_none_or(|old| old["spec"] != write.object["spec"]);
    Some(shape.and_then(|warnings| match has_new_signers {
        true => tidegate_images::check_trust(write.object).map(|()| warnings),
        false => Ok(warnings),
    }))
}

fn unreadable(error: serde_json::Error) -> Error {
    Error::new(
        Cause::Malformed,
        format_args!("the object cannot be read: {error}"),
    )
}
