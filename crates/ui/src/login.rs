//! Lets in only whoever has the token, since every local user can reach loopback.
//!
//! The printed URL carries it once. It then becomes a cookie, so that a link which is copied from
//! the browser does not.

use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};

use tidegate_clients::signature::is_secret;

const PARAMETER: &str = "token=";
const SHORTEST: usize = 16;

#[derive(Debug, thiserror::Error)]
#[error("a token must be {SHORTEST} or more letters, digits, dashes and underscores")]
pub struct InvalidToken;

#[derive(Clone)]
pub struct Login {
    token: String,
    /// The start of our cookie. Browsers share cookies between ports, so it names ours.
    cookie: String,
}

impl Login {
    pub fn new(token: &str, port: u16) -> Result<Self, InvalidToken> {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
        if token.len() < SHORTEST || !token.bytes().all(is_plain) {
            return Err(InvalidToken);
        }
        Ok(Self {
            token: token.to_owned(),
            cookie: format!("tidegate-{port}="),
        })
    }

    /// The query that logs a browser in.
    pub fn query(&self) -> String {
        format!("{PARAMETER}{}", self.token)
    }

    fn is_in(&self, headers: &HeaderMap) -> bool {
        let values = |name| (headers.get_all(name).iter()).filter_map(|value| value.to_str().ok());
        let cookies = values(header::COOKIE).flat_map(|cookies| cookies.split(';'));
        let cookies = cookies.filter_map(|cookie| cookie.trim().strip_prefix(&self.cookie));
        let bearers = values(header::AUTHORIZATION).filter_map(|text| text.strip_prefix("Bearer "));
        (cookies.chain(bearers)).any(|offered| is_secret(&self.token, offered))
    }

    /// The same address without the token, if it has the right one.
    fn redeem(&self, uri: &Uri) -> Option<String> {
        let (tokens, others): (Vec<_>, Vec<_>) =
            (uri.query()?.split('&')).partition(|pair| pair.starts_with(PARAMETER));
        let offered = tokens.first()?.strip_prefix(PARAMETER)?;
        // Two slashes at the start would name another site.
        let path = uri.path().trim_start_matches(['/', '\\']);
        is_secret(&self.token, offered).then(|| match others.is_empty() {
            true => format!("/{path}"),
            false => format!("/{path}?{}", others.join("&")),
        })
    }
}

pub(crate) async fn check(State(login): State<Login>, request: Request, next: Next) -> Response {
    if let Some(address) = login.redeem(request.uri()) {
        let Login { token, cookie } = login;
        let cookie = format!("{cookie}{token}; Path=/; HttpOnly; SameSite=Lax");
        return ([(header::SET_COOKIE, cookie)], Redirect::to(&address)).into_response();
    }
    if login.is_in(request.headers()) {
        return next.run(request).await;
    }
    let advice = "Open the whole address that tidegate ui printed, with its token.\n";
    let challenge = [(header::WWW_AUTHENTICATE, "Bearer")];
    (StatusCode::UNAUTHORIZED, challenge, advice).into_response()
}
