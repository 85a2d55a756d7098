//! The egress proxy, from `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`.
//!
//! An HTTP client looks up only the proxy's name, so the outbound policy would not see where the
//! server's name leads. The client is therefore given the proxy under an alias that holds the
//! server's name, and our resolver checks that server before it answers with the proxy's addresses.

use std::net::SocketAddr;
use std::sync::Arc;

use hyper_util::client::proxy::matcher::Matcher;
use url::{Host, Url};

/// Ends every alias. No real name does, since `.invalid` is reserved.
pub(crate) const ALIAS_SUFFIX: &str = "-proxy.invalid";

/// Never sent through a proxy, which could not reach them.
const ALWAYS_DIRECT: &str = "localhost,127.0.0.1,::1,.svc,.cluster.local";

/// It never quotes the variable, which can hold a password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the variable {0} must be an http:// URL")]
pub struct ProxyError(&'static str);

/// The default is what the process's variables say.
#[derive(Clone)]
pub struct Proxy {
    http: Option<Result<Url, ProxyError>>,
    https: Option<Result<Url, ProxyError>>,
    /// Intercepts every host that `NO_PROXY` does not list.
    unlisted: Arc<Matcher>,
}

impl Default for Proxy {
    fn default() -> Self {
        let variable = |name: &str| {
            let spellings = [name.to_owned(), name.to_lowercase()].into_iter();
            let mut values = spellings.filter_map(|name| std::env::var(name).ok());
            values.find(|value| !value.is_empty()).unwrap_or_default()
        };
        let [http, https, no_proxy] = ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"].map(variable);
        Self::new(&http, &https, &no_proxy)
    }
}

impl std::fmt::Debug for Proxy {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Proxy").finish_non_exhaustive()
    }
}

impl Proxy {
    /// Takes the values of the three variables. An empty one is not set.
    pub fn new(http: &str, https: &str, no_proxy: &str) -> Self {
        let parse = |variable, text: &str| {
            let url = match text.trim() {
                "" => return None,
                _ if no_proxy.trim() == "*" => return None,
                text if text.contains("://") => Url::parse(text),
                text => Url::parse(&format!("http://{text}")),
            };
            let url = url.ok().filter(|url| url.scheme() == "http");
            Some(url.ok_or(ProxyError(variable)))
        };
        let unlisted = Matcher::builder().all("http://proxy.invalid");
        Self {
            http: parse("HTTP_PROXY", http),
            https: parse("HTTPS_PROXY", https),
            unlisted: Arc::new(unlisted.no(format!("{ALWAYS_DIRECT},{no_proxy}")).build()),
        }
    }

    fn of_scheme(&self, scheme: &str) -> Option<Result<Url, ProxyError>> {
        match scheme {
            "http" => self.http.clone(),
            "https" => self.https.clone(),
            _ => None,
        }
    }

    /// The proxy through which `url` is reached, if there is one.
    pub(crate) fn route(&self, url: &Url) -> Option<Result<Url, ProxyError>> {
        let proxy = self.of_scheme(url.scheme())?;
        let host = url.host()?;
        // A name with no dot is a Service of our own namespace.
        if matches!(host, Host::Domain(name) if !name.contains('.')) {
            return None;
        }
        let origin = format!("http://{}", host.to_string().trim_end_matches('.'));
        self.unlisted.intercept(&origin.parse().ok()?)?;
        Some(proxy)
    }

    /// The proxy for `url`, named `SERVER.SCHEME-proxy.invalid`. An address needs no look-up, so its
    /// alias names no server.
    pub(crate) fn alias(&self, url: &Url) -> Option<Url> {
        // The resolver reports a proxy that cannot be used.
        let proxy = self
            .route(url)?
            .or_else(|_| Url::parse("http://proxy.invalid"));
        let mut alias = proxy.ok()?;
        let server = match url.host()? {
            Host::Domain(name) => format!("{}.", name.trim_end_matches('.')),
            _ => String::new(),
        };
        let name = format!("{server}{}{ALIAS_SUFFIX}", url.scheme());
        alias.set_host(Some(&name)).ok()?;
        Some(alias)
    }

    /// If `name` is an alias, the server's name if it has one, and the proxy.
    pub(crate) fn behind<'a>(
        &self,
        name: &'a str,
    ) -> Option<(Option<&'a str>, Result<Url, ProxyError>)> {
        let rest = name.strip_suffix(ALIAS_SUFFIX)?;
        let (server, scheme) = match rest.rsplit_once('.') {
            Some((server, scheme)) => (Some(server), scheme),
            None => (None, rest),
        };
        Some((server, self.of_scheme(scheme)?))
    }
}

/// The proxy's own addresses. The operator chose it, so the outbound policy has no say.
pub(crate) async fn addresses(proxy: &Url) -> std::io::Result<Vec<SocketAddr>> {
    let host = proxy.host_str().unwrap_or_default();
    let found = tokio::net::lookup_host((host.trim_matches(['[', ']']), 0)).await;
    let named = |error| std::io::Error::other(format!("cannot find the proxy: {error}"));
    Ok(found.map_err(named)?.collect())
}

/// These open no connection.
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_in_the_cluster_or_listed_goes_direct() {
        let proxy = Proxy::new("", "proxy.test:3128", "corp.test, 192.0.2.0/24");
        for (url, is_proxied) in [
            ("https://git.test/shop.git", true),
            ("https://198.51.100.1", true),
            ("https://notcorp.test", true),
            ("http://git.test", false),
            ("https://git.corp.test", false),
            ("https://192.0.2.9:6443", false),
            ("https://prometheus", false),
            ("https://prometheus.monitoring.svc:9090", false),
            ("https://prometheus.monitoring.svc.cluster.local.", false),
            ("https://[::1]", false),
        ] {
            let route = proxy.route(&url.parse().unwrap());
            assert_eq!(route.is_some(), is_proxied, "{url}");
        }
    }

    #[test]
    fn an_alias_keeps_the_login_and_leads_back_to_the_server_and_the_proxy() {
        let proxy = Proxy::new("", "http://me:hunter2@proxy.test:3128", "");
        for (url, server) in [
            ("https://git.test.", Some("git.test")),
            ("https://192.0.2.1", None),
        ] {
            let alias = proxy.alias(&url.parse().unwrap()).unwrap();
            assert_eq!(
                (alias.password(), alias.port()),
                (Some("hunter2"), Some(3128))
            );
            let (found, real) = proxy.behind(alias.host_str().unwrap()).unwrap();
            assert_eq!(found, server);
            assert_eq!(real.unwrap().host_str(), Some("proxy.test"));
        }
        assert!(!format!("{proxy:?}").contains("hunter2"));
    }

    #[test]
    fn a_proxy_that_cannot_be_used_is_named_and_not_gone_around() {
        let proxy = Proxy::new("", "socks5://me:hunter2@proxy.test", "");
        let alias = proxy.alias(&"https://git.test".parse().unwrap()).unwrap();
        let (_, real) = proxy.behind(alias.host_str().unwrap()).unwrap();
        assert_eq!(real, Err(ProxyError("HTTPS_PROXY")));
    }
}
