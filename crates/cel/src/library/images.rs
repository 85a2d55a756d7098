//! Container images. Most functions only read the reference, and two ask the host.

use super::overload::{Call, Outcome, Overload, function, method, truth};
use crate::error::invalid;
use crate::types::Kind::{Bool, Image, List, Str};
use crate::{EvalError, ImageQuestion, ImageReference, Value};

/// The functions whose answer is the host's. Their second argument names an ImageTrust.
pub(crate) const ASKING_HOST: [&str; 2] = ["isSigned", "attestations"];

pub(super) const OVERLOADS: &[Overload] = &[
    function("image", &[Str], Image, |call| {
        parse(call.text(0)).map(|_| Value::Image(call.text(0)))
    })
    .slow(),
    function("isImage", &[Str], Bool, |call| {
        truth(ImageReference::parse(call.text(0)).is_some())
    })
    .slow(),
    method("registry", &[Image], Str, |call| {
        Ok(Value::Str(parse(written(call))?.registry))
    })
    .slow(),
    method("repository", &[Image], Str, |call| {
        let repository = parse(written(call))?.repository;
        call.new_string(&repository)
    })
    .slow(),
    method("tag", &[Image], Str, |call| {
        Ok(Value::Str(parse(written(call))?.tag))
    })
    .slow(),
    method("digest", &[Image], Str, |call| {
        Ok(Value::Str(parse(written(call))?.digest))
    })
    .slow(),
    method("identifier", &[Image], Str, |call| {
        let ImageReference { tag, digest, .. } = parse(written(call))?;
        Ok(Value::Str(if digest.is_empty() { tag } else { digest }))
    })
    .slow(),
    method("containsDigest", &[Image], Bool, |call| {
        truth(written(call).contains('@'))
    }),
    method("isSigned", &[Image, Str], Bool, |call| ask(call, None)).slow(),
    method("attestations", &[Image, Str, Str], List, |call| {
        ask(call, Some(call.text(2)))
    })
    .slow(),
];

fn parse(text: &str) -> Result<ImageReference<'_>, EvalError> {
    ImageReference::parse(text).ok_or_else(|| {
        invalid(
            text,
            "an image, such as \"registry.example.com/cart:1.4.2\"",
        )
    })
}

fn written<'a>(call: &Call<'a, '_>) -> &'a str {
    match call.args[0] {
        Value::Image(text) => text,
        _ => "",
    }
}

fn ask<'a>(call: &mut Call<'a, '_>, predicate_type: Option<&'a str>) -> Outcome<'a> {
    let question = ImageQuestion {
        image: written(call),
        trust: call.text(1),
        predicate_type,
    };
    let host = call.host.ok_or_else(ImageQuestion::unanswerable)?;
    host.image(question, call.arena)
}
