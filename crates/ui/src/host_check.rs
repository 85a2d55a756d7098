//! Checks the `Host` header and sets security headers, so that other web sites cannot read the
//! dashboard through the user's browser.

use std::net::IpAddr;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

/// Trusted Types make the browser refuse any text that a script offers as markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

const HEADERS: [(&str, &str); 5] = [
    ("content-security-policy", POLICY),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cache-control", "no-store"),
];

/// The `Host` headers to answer. A site can point its own name at this address, and so
/// read as its own origin; it cannot do that with `localhost` or an IP address.
#[derive(Clone)]
pub struct AllowedHosts {
    pub names: Vec<String>,
    /// Whether the server listens on loopback.
    pub is_local: bool,
}

impl AllowedHosts {
    /// Whether to answer this `Host`. Any port will do, since a tunnel changes it.
    fn allow(&self, header: &str) -> bool {
        let Ok(authority) = header.parse::<Authority>() else {
            return false;
        };
        let host = authority.host();
        let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
        let mut names = self.names.iter().map(String::as_str).chain(["localhost"]);
        !header.contains('@')
            && (names.any(|name| name.eq_ignore_ascii_case(host))
                || address.is_ok_and(|address| address.is_loopback() || !self.is_local))
    }
}

pub(crate) async fn check(
    State(hosts): State<AllowedHosts>,
    request: Request,
    next: Next,
) -> Response {
    let host = request.headers().get(header::HOST);
    let is_allowed = host.is_some_and(|value| value.to_str().is_ok_and(|host| hosts.allow(host)));
    let mut response = match is_allowed {
        true => next.run(request).await,
        false => {
            let advice = "This dashboard does not answer to that Host. \
                          Use localhost, or start it with --hostname NAME.\n";
            (StatusCode::FORBIDDEN, advice).into_response()
        }
    };
    for (name, value) in HEADERS {
        (response.headers_mut()).insert(name, HeaderValue::from_static(value));
    }
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_names_that_no_site_controls_are_answered() {
        let mut hosts = AllowedHosts {
            names: vec!["tide.test".into()],
            is_local: true,
        };
        for host in [
            "localhost",
            "LocalHost:1",
            "127.0.0.1:80",
            "[::1]:80",
            "tide.test:443",
        ] {
            assert!(hosts.allow(host), "{host}");
        }
        for host in [
            "",
            "other.test",
            "localhost.other.test",
            "a@localhost",
            "192.0.2.1",
        ] {
            assert!(!hosts.allow(host), "{host}");
        }
        hosts.is_local = false;
        assert!(hosts.allow("192.0.2.1:80") && !hosts.allow("other.test"));
    }
}
