//! Servers to compare Tidegate with, behind its own HTTP and TLS code.
//!
//! `tidegate-rivals ENGINE ADDRESS` serves with the `tls.crt`, `tls.key` and `rules.rego` of the
//! current folder. `floor` reads the body and answers yes. `regorus` and `regorus-vm` evaluate the
//! rules with that library's interpreter and its virtual machine. `record` prints each review.
#![allow(dead_code, reason = "the product uses the rest of its modules")]

#[path = "../../../crates/runtime/src/body.rs"]
mod body;
#[path = "../../../crates/runtime/src/http.rs"]
mod http;
mod rego;
#[path = "../../../crates/runtime/src/shutdown.rs"]
mod shutdown;
#[path = "../../../crates/runtime/src/tls.rs"]
mod tls;

use std::path::Path;

use anyhow::{Result, bail};
use axum::Router;
use axum::body::Body;
use axum::http::{StatusCode, header};
use axum::routing::post;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const YES: &str =
    r#"{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{"allowed":true}}"#;

#[tokio::main]
async fn main() -> Result<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [engine, address] = arguments.as_slice() else {
        bail!("usage: tidegate-rivals floor|record|regorus|regorus-vm ADDRESS");
    };
    let answer: fn(&[u8]) -> Result<String> = match engine.as_str() {
        "floor" => |_| Ok(YES.to_owned()),
        "record" => record,
        "regorus" => rego::interpret,
        "regorus-vm" => rego::execute,
        other => bail!("{other} is no engine"),
    };
    let bodies = body::Reader::default();
    let handle = async move |body: Body| {
        let review = bodies.read(body).await.map_err(anyhow::Error::from);
        match review.and_then(|review| answer(&review)) {
            Ok(reply) => Ok(([(header::CONTENT_TYPE, "application/json")], reply)),
            Err(error) => Err((StatusCode::BAD_REQUEST, error.to_string())),
        }
    };
    let tls = tls::acceptor(Path::new("."), None, &mut Default::default()).await?;
    let server = http::Server::bind("rival", address.parse()?).await?;
    let routes = Router::new().route("/validate", post(handle));
    server.with_tls(tls).serve(routes, Default::default()).await;
    Ok(())
}

fn record(review: &[u8]) -> Result<String> {
    println!("{}", str::from_utf8(review)?.trim_end());
    let review: serde_json::Value = serde_json::from_slice(review)?;
    let mut reply: serde_json::Value = serde_json::from_str(YES)?;
    reply["response"]["uid"] = review["request"]["uid"].clone();
    Ok(reply.to_string())
}
