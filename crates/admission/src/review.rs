//! AdmissionReview on the wire. The objects in a request stay unparsed text.

use std::borrow::Cow;
use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use json_patch::Patch;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;
use tidegate_api::text::one_line;
use tidegate_policy::StatusCause;

const API_VERSION: &str = "admission.k8s.io/v1";
const KIND: &str = "AdmissionReview";
/// The longest that the name of a Namespace can be.
const MAX_NAMESPACE_BYTES: usize = 63;

/// Past this many characters of warnings in all, the API server drops the rest unannounced.
const WARNINGS_LIMIT: usize = 4096;
const WARNING_LIMIT: usize = 256;

#[derive(Debug, thiserror::Error)]
pub(crate) enum ReadError {
    #[error("the body is not an AdmissionReview: {0}")]
    Json(#[from] serde_json::Error),
    #[error("the body is not an {KIND} of {API_VERSION}")]
    Type,
    #[error("request.uid is empty")]
    Uid,
    #[error("request.namespace is longer than {MAX_NAMESPACE_BYTES} characters")]
    Namespace,
    #[error("the review holds more than {0} JSON values")]
    TooManyValues(usize),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Review<'a> {
    #[serde(borrow)]
    api_version: Cow<'a, str>,
    #[serde(borrow)]
    kind: Cow<'a, str>,
    #[serde(borrow)]
    request: Request<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Request<'a> {
    #[serde(borrow)]
    pub uid: Cow<'a, str>,
    #[serde(borrow)]
    pub kind: Kind<'a>,
    #[serde(borrow)]
    pub operation: Cow<'a, str>,
    #[serde(borrow, default)]
    pub sub_resource: Cow<'a, str>,
    #[serde(borrow, default)]
    pub namespace: Cow<'a, str>,
    #[serde(borrow, default)]
    pub name: Cow<'a, str>,
    #[serde(borrow, default)]
    pub user_info: User<'a>,
    pub dry_run: Option<bool>,
    #[serde(borrow)]
    pub object: Option<&'a RawValue>,
    #[serde(borrow)]
    pub old_object: Option<&'a RawValue>,
}

#[derive(Deserialize)]
pub(crate) struct Kind<'a> {
    #[serde(borrow, default)]
    pub group: Cow<'a, str>,
    #[serde(borrow)]
    pub kind: Cow<'a, str>,
}

#[derive(Default, Deserialize)]
pub(crate) struct User<'a> {
    #[serde(borrow, default)]
    pub username: Cow<'a, str>,
    #[serde(borrow, default)]
    pub groups: Option<&'a RawValue>,
}

impl<'a> Request<'a> {
    pub(crate) fn read(body: &'a [u8]) -> Result<Self, ReadError> {
        let review: Review = serde_json::from_slice(body)?;
        if review.api_version != API_VERSION || review.kind != KIND {
            Err(ReadError::Type)
        } else if review.request.uid.is_empty() {
            Err(ReadError::Uid)
        } else if review.request.namespace.len() > MAX_NAMESPACE_BYTES {
            Err(ReadError::Namespace)
        } else {
            Ok(review.request)
        }
    }

    /// As [`Self::read`], for a review that may hold only so many values. Parsed,
    /// a tiny value takes many times its size, so bytes alone do not bound memory.
    pub(crate) fn read_at_most(values: usize, body: &'a [u8]) -> Result<Self, ReadError> {
        let request = Self::read(body)?;
        if count_values(body) > values {
            return Err(ReadError::TooManyValues(values));
        }
        Ok(request)
    }

    /// Whether it creates or updates the object itself.
    pub(crate) fn writes_object(&self) -> bool {
        matches!(&*self.operation, "CREATE" | "UPDATE") && self.sub_resource.is_empty()
    }

    /// The namespace that holds the object. The API server gives a Namespace its own name there.
    pub(crate) fn object_namespace(&self) -> &str {
        match (&*self.kind.group, &*self.kind.kind) {
            ("", "Namespace") => "",
            _ => &self.namespace,
        }
    }

    /// The object's kind and name for a message, such as `Deployment shop/cart`.
    pub(crate) fn subject(&self) -> String {
        match self.object_namespace() {
            "" => format!("{} {}", self.kind.kind, self.name),
            namespace => format!("{} {namespace}/{}", self.kind.kind, self.name),
        }
    }
}

/// Counts the values in well-formed JSON without parsing it: each but the outermost follows a
/// bracket or a comma.
fn count_values(json: &[u8]) -> usize {
    let (mut bytes, mut quoted, mut values) = (json.iter(), false, 0);
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => quoted = !quoted,
            b'\\' => _ = bytes.next(),
            b'[' | b'{' | b',' if !quoted => values += 1,
            _ => {}
        }
    }
    values
}

/// The default admits the request as it is.
#[derive(Debug, Default)]
pub(crate) struct Response {
    pub denial: Option<String>,
    pub causes: Vec<StatusCause>,
    pub patch: Patch,
    pub warnings: Vec<String>,
    pub audit: BTreeMap<String, String>,
    /// Whether it answers a Pod, and so is not logged.
    pub is_bare: bool,
    /// Set if the evaluator found the request to be one.
    pub is_dry_run: bool,
    /// Whether the next request should try its luck with another replica.
    pub ends_connection: bool,
}

impl Response {
    pub(crate) fn denying(message: String) -> Self {
        Self {
            denial: Some(message),
            ..Self::default()
        }
    }

    pub(crate) fn into_review(mut self, uid: &str) -> impl Serialize + use<> {
        for cause in &mut self.causes {
            cause.message = without_flux_triggers(&cause.message);
        }
        let patch = (!self.patch.is_empty()).then_some(self.patch);
        Reply {
            api_version: API_VERSION,
            kind: KIND,
            response: WireResponse {
                uid: uid.to_owned(),
                allowed: self.denial.is_none(),
                status: self.denial.map(|message| Status {
                    code: 403,
                    reason: "Forbidden",
                    message: without_flux_triggers(&message),
                    details: (!self.causes.is_empty()).then_some(Details {
                        causes: self.causes,
                    }),
                }),
                patch_type: patch.as_ref().map(|_| "JSONPatch"),
                patch,
                warnings: fit_warnings(self.warnings),
                audit_annotations: self.audit,
            },
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Reply {
    api_version: &'static str,
    kind: &'static str,
    response: WireResponse,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct WireResponse {
    uid: String,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Status>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "in_base64")]
    patch: Option<Patch>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    audit_annotations: BTreeMap<String, String>,
}

#[derive(Serialize)]
struct Status {
    code: u16,
    reason: &'static str,
    #[serde(skip_serializing_if = "String::is_empty")]
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    details: Option<Details>,
}

#[derive(Serialize)]
struct Details {
    causes: Vec<StatusCause>,
}

fn in_base64<S: Serializer>(patch: &Option<Patch>, out: S) -> Result<S::Ok, S::Error> {
    let json = serde_json::to_vec(patch).map_err(serde::ser::Error::custom)?;
    out.serialize_str(&BASE64_STANDARD.encode(json))
}

/// Flux with `force` deletes an object, to create it again, when an error matches `is\simmutable` or
/// `immutable\sfield`. A denial can quote a gate or the object, so a hyphen takes that space.
fn without_flux_triggers(message: &str) -> String {
    let safe = |(at, character): (usize, char)| {
        let (before, after) = (&message[..at], &message[at + character.len_utf8()..]);
        let is_trigger = character.is_ascii_whitespace()
            && (before.ends_with("is") && after.starts_with("immutable")
                || before.ends_with("immutable") && after.starts_with("field"));
        if is_trigger { '-' } else { character }
    };
    message.char_indices().map(safe).collect()
}

/// Warnings as the API server will pass them on. They travel in headers, and
/// it drops one that holds a control character.
fn fit_warnings(warnings: Vec<String>) -> Vec<String> {
    let lines = warnings.iter().map(|text| one_line(text, usize::MAX, ""));
    let mut warnings: Vec<_> = lines.collect();
    let length = |text: &String| text.chars().count();
    if warnings.iter().map(length).sum::<usize>() <= WARNINGS_LIMIT {
        return warnings;
    }
    for warning in &mut warnings {
        if length(warning) > WARNING_LIMIT {
            *warning = one_line(warning, WARNING_LIMIT - 1, "…");
        }
    }
    let mut total = 0;
    let fitting = warnings.iter().take_while(|warning| {
        total += length(warning);
        total <= WARNINGS_LIMIT - WARNING_LIMIT
    });
    let fitting = fitting.count();
    let left_out = warnings.split_off(fitting).len();
    if left_out > 0 {
        warnings.push(format!("tidegate left out {left_out} more warnings"));
    }
    warnings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn punctuation_in_a_string_is_no_value() {
        assert_eq!(count_values(br#"{"a,[": ["\",{", "\\", 3]}"#), 4);
    }

    #[test]
    fn a_warning_becomes_one_line() {
        assert_eq!(fit_warnings(vec!["two\nlines\n".into()]), ["two lines"]);
    }

    #[test]
    fn warnings_are_cut_only_when_they_would_not_fit() {
        let long = "é".repeat(1000);
        assert_eq!(fit_warnings(vec![long.clone(); 4]), vec![long.clone(); 4]);

        let fitted = fit_warnings(vec![long; 40]);
        assert!(fitted.concat().chars().count() <= WARNINGS_LIMIT);
        assert_eq!(fitted[0], "é".repeat(255) + "…");
        assert_eq!(fitted[15..], ["tidegate left out 25 more warnings"]);
    }
}
