//! The one policy for URLs that tenants supply.
//!
//! A URL is checked as written, again for each address that its name resolves to, and again at each
//! redirect. The client connects to the addresses that were checked, so a name cannot change its
//! answer in between. A [proxy](crate::proxy) looks the name up again, and answers for that itself.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use ipnet::IpNet;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::{Host, Url};

use crate::cause;
use crate::proxy::{self, ALIAS_SUFFIX, Proxy};

pub(crate) const MAX_REDIRECTS: usize = 5;
/// Where only a proxy reaches the outside, a look-up of an outside name may get no answer.
const PROXIED_LOOKUP_LIMIT: Duration = Duration::from_secs(2);

/// Instance metadata services that live outside the link-local ranges: AWS over IPv6, Google over
/// IPv6, and Alibaba.
const METADATA: [IpAddr; 3] = [
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)),
    IpAddr::V6(Ipv6Addr::new(0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254)),
    IpAddr::V4(Ipv4Addr::new(100, 100, 100, 200)),
];

/// Where tenants' URLs may point.
#[derive(clap::Args, Clone, Debug, Default)]
pub struct Outbound {
    /// Let URLs in tenants' objects reach this machine's loopback addresses
    #[arg(long)]
    pub allow_loopback: bool,

    /// The only hosts that URLs in tenants' objects may name: names, *.suffixes, addresses or CIDRs
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub allowed_hosts: Vec<HostPattern>,

    #[arg(skip)]
    pub proxy: Proxy,
}

/// Why a URL may not be fetched. It never quotes the URL, which can hold a password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum UrlError {
    #[error("not a URL: {0}")]
    Malformed(#[from] url::ParseError),
    #[error("the URL must start with http:// or https://")]
    Scheme,
    #[error("{0} is a link-local or metadata address")]
    LinkLocal(IpAddr),
    #[error("{0} is a loopback address, which needs the controller's --allow-loopback")]
    Loopback(IpAddr),
    #[error("{0} is not in the controller's --allowed-hosts")]
    NotListed(String),
    #[error("{0} is a reserved name")]
    Reserved(String),
    #[error("more than {MAX_REDIRECTS} redirects")]
    Redirects,
}

/// One entry of `--allowed-hosts`.
#[derive(Clone, Debug)]
pub enum HostPattern {
    Name(String),
    /// Any name below this one. It is stored with its leading dot.
    Suffix(String),
    Network(IpNet),
}

/// An entry of `--allowed-hosts` that is none of the accepted forms.
#[derive(Debug, thiserror::Error)]
#[error("expected a host name, *.suffix, address or CIDR, with no port")]
pub struct HostPatternError;

impl FromStr for HostPattern {
    type Err = HostPatternError;

    fn from_str(text: &str) -> Result<Self, HostPatternError> {
        let text = text.trim();
        if let Ok(network) = text.parse().or(text.parse::<IpAddr>().map(IpNet::from)) {
            return Ok(Self::Network(network));
        }
        let below = text.strip_prefix("*.");
        match Host::parse(below.unwrap_or(text).trim_end_matches('.')) {
            Ok(Host::Domain(name)) if !name.contains('*') => Ok(match below {
                Some(_) => Self::Suffix(format!(".{name}")),
                None => Self::Name(name),
            }),
            _ => Err(HostPatternError),
        }
    }
}

impl HostPattern {
    fn matches(&self, host: &Host) -> bool {
        match (self, host) {
            (Self::Name(name), Host::Domain(host)) => host.trim_end_matches('.') == name,
            (Self::Suffix(end), Host::Domain(host)) => host.trim_end_matches('.').ends_with(end),
            (Self::Network(network), _) => ip_of(host).is_some_and(|ip| network.contains(&ip)),
            _ => false,
        }
    }
}

impl Outbound {
    /// Parses an HTTP or HTTPS URL and checks it as written.
    pub fn url(&self, text: &str) -> Result<Url, UrlError> {
        let url = Url::parse(text)?;
        match url.host() {
            Some(host) if matches!(url.scheme(), "http" | "https") => {
                self.host(&host.to_owned())?
            }
            _ => return Err(UrlError::Scheme),
        }
        Ok(url)
    }

    /// Checks a host as written. A name must also pass [`Self::resolve`].
    pub fn host(&self, host: &Host) -> Result<(), UrlError> {
        if let Some(ip) = ip_of(host) {
            self.address(ip)?;
        }
        if matches!(host, Host::Domain(name) if name.ends_with(ALIAS_SUFFIX)) {
            return Err(UrlError::Reserved(host.to_string()));
        }
        let listed = &self.allowed_hosts;
        if listed.is_empty() || listed.iter().any(|pattern| pattern.matches(host)) {
            Ok(())
        } else {
            Err(UrlError::NotListed(host.to_string()))
        }
    }

    /// Looks a name up, and refuses it if any of its addresses is refused.
    pub async fn resolve(&self, name: &str) -> std::io::Result<Vec<SocketAddr>> {
        let found: Vec<_> = tokio::net::lookup_host((name, 0)).await?.collect();
        for address in &found {
            self.address(address.ip()).map_err(std::io::Error::other)?;
        }
        Ok(found)
    }

    /// Checks a name that a proxy will connect to. Often only the proxy can look it up.
    pub(crate) async fn check_proxied(&self, name: &str) -> std::io::Result<()> {
        match tokio::time::timeout(PROXIED_LOOKUP_LIMIT, self.resolve(name)).await {
            Ok(Err(error)) if cause::find::<UrlError>(&error).is_some() => Err(error),
            _ => Ok(()),
        }
    }

    /// The addresses to connect to for a server's name, or for a proxy's alias.
    async fn resolve_for_client(&self, name: &str) -> std::io::Result<Vec<SocketAddr>> {
        let Some((server, proxy)) = self.proxy.behind(name) else {
            return self.resolve(name).await;
        };
        let proxy = proxy.map_err(std::io::Error::other)?;
        if let Some(server) = server {
            self.check_proxied(server).await?;
        }
        proxy::addresses(&proxy).await
    }

    /// A client that applies the policy to DNS answers and redirects. Pass it URLs from [`Self::url`].
    pub fn client(&self) -> reqwest::ClientBuilder {
        let proxy = self.proxy.clone();
        let policy = self.clone();
        let redirects = reqwest::redirect::Policy::custom(move |attempt| {
            match policy.redirect(attempt.url(), attempt.previous().len()) {
                Ok(()) => attempt.follow(),
                Err(error) => attempt.error(error),
            }
        });
        reqwest::Client::builder()
            .user_agent(concat!("tidegate/", env!("CARGO_PKG_VERSION")))
            .proxy(reqwest::Proxy::custom(move |url| proxy.alias(url)))
            .referer(false)
            .redirect(redirects)
            .dns_resolver(Arc::new(self.clone()))
    }

    /// A resolver that sends connections for any name to `host`, if the policy allows that host.
    pub(crate) fn fixed_resolver(&self, host: Host) -> Arc<dyn Resolve> {
        let policy = self.clone();
        Arc::new(FixedHost { policy, host })
    }

    fn redirect(&self, to: &Url, number: usize) -> Result<(), UrlError> {
        if number > MAX_REDIRECTS {
            return Err(UrlError::Redirects);
        }
        self.url(to.as_str()).map(drop)
    }

    fn address(&self, ip: IpAddr) -> Result<(), UrlError> {
        let ip = embedded_ipv4(ip);
        let link_local = match ip {
            IpAddr::V4(ip) => ip.is_link_local(),
            IpAddr::V6(ip) => ip.is_unicast_link_local(),
        };
        if link_local || METADATA.contains(&ip) {
            Err(UrlError::LinkLocal(ip))
        } else if (ip.is_loopback() || ip.is_unspecified()) && !self.allow_loopback {
            // Connecting to the unspecified address reaches this machine.
            Err(UrlError::Loopback(ip))
        } else {
            Ok(())
        }
    }
}

impl Resolve for Outbound {
    fn resolve(&self, name: Name) -> Resolving {
        let policy = self.clone();
        Box::pin(async move {
            let found = policy.resolve_for_client(name.as_str()).await?;
            Ok(Box::new(found.into_iter()) as Addrs)
        })
    }
}

/// Answers every look-up with the checked addresses of one host.
struct FixedHost {
    policy: Outbound,
    host: Host,
}

impl Resolve for FixedHost {
    fn resolve(&self, _: Name) -> Resolving {
        let (policy, host) = (self.policy.clone(), self.host.clone());
        Box::pin(async move {
            policy.host(&host)?;
            let found = match host {
                Host::Domain(name) => Outbound::resolve(&policy, &name).await?,
                Host::Ipv4(ip) => vec![(ip, 0).into()],
                Host::Ipv6(ip) => vec![(ip, 0).into()],
            };
            Ok(Box::new(found.into_iter()) as Addrs)
        })
    }
}

fn ip_of(host: &Host) -> Option<IpAddr> {
    match *host {
        Host::Domain(_) => None,
        Host::Ipv4(ip) => Some(ip.into()),
        Host::Ipv6(ip) => Some(embedded_ipv4(ip.into())),
    }
}

/// The IPv4 address inside an IPv4-mapped, IPv4-compatible or NAT64 one.
fn embedded_ipv4(ip: IpAddr) -> IpAddr {
    match ip {
        IpAddr::V6(v6) if !v6.is_loopback() && !v6.is_unspecified() => match v6.segments() {
            [0, 0, 0, 0, 0, 0 | 0xffff, ..] | [0x64, 0xff9b, 0, 0, 0, 0, ..] => {
                Ipv4Addr::from_bits(v6.to_bits() as u32).into()
            }
            _ => ip,
        },
        _ => ip,
    }
}

/// These call the policy's functions only. None builds a client or opens a connection.
#[cfg(test)]
mod tests {
    use super::*;

    fn policy(allow_loopback: bool, hosts: &[&str]) -> Outbound {
        Outbound {
            allow_loopback,
            allowed_hosts: hosts.iter().map(|host| host.parse().unwrap()).collect(),
            proxy: Proxy::new("", "http://127.0.0.9:3128", ""),
        }
    }

    #[tokio::test]
    async fn a_server_behind_the_proxy_is_judged_by_its_addresses_and_the_proxy_is_not() {
        let (strict, alias) = (policy(false, &[]), "localhost.https-proxy.invalid");
        let error = strict.resolve_for_client(alias).await.unwrap_err();
        assert!(matches!(cause::find(&error), Some(UrlError::Loopback(_))));
        let found = strict.resolve_for_client("https-proxy.invalid").await;
        assert_eq!(found.unwrap(), ["127.0.0.9:0".parse().unwrap()]);
        let written = strict.url("http://https-proxy.invalid:22");
        assert!(matches!(written, Err(UrlError::Reserved(_))));
    }

    #[test]
    fn link_local_is_refused_in_every_spelling_whatever_the_flags() {
        let open = policy(true, &["0.0.0.0/0", "::/0"]);
        for host in [
            "169.254.7.7",
            "169.254.7.7.",
            "0xa9fe0707",
            "2851997447",
            "0251.0376.7.7",
            "user:pass@169.254.7.7:8080",
            "[::ffff:169.254.7.7]",
            "[::169.254.7.7]",
            "[64:ff9b::a9fe:707]",
            "[fe80::1]",
        ] {
            let result = open.url(&format!("http://{host}/"));
            assert!(matches!(result, Err(UrlError::LinkLocal(_))), "{host}");
        }
        for ip in METADATA {
            assert_eq!(open.address(ip), Err(UrlError::LinkLocal(ip)));
        }
    }

    #[test]
    fn loopback_needs_its_flag() {
        for host in [
            "127.0.0.1",
            "127.9",
            "0.0.0.0",
            "[::1]",
            "[::]",
            "[::ffff:7f00:1]",
        ] {
            let url = format!("https://{host}:9090");
            let refused = policy(false, &[]).url(&url);
            assert!(matches!(refused, Err(UrlError::Loopback(_))), "{host}");
            assert!(policy(true, &[]).url(&url).is_ok(), "{host}");
        }
    }

    #[test]
    fn allowed_hosts_narrow_the_rest() {
        let narrow = policy(false, &["Metrics.example", "*.svc.test", "192.0.2.0/24"]);
        for (host, allowed) in [
            ("metrics.example", true),
            ("METRICS.example.:9090", true),
            ("prometheus.monitoring.svc.test", true),
            ("192.0.2.9", true),
            ("[::ffff:192.0.2.9]", true),
            ("svc.test", false),
            ("notsvc.test", false),
            ("metrics.example.other.test", false),
            ("metrics.example@other.test", false),
            ("198.51.100.1", false),
        ] {
            let url = format!("http://{host}");
            assert!(policy(false, &[]).url(&url).is_ok(), "{host}");
            match narrow.url(&url) {
                Ok(_) => assert!(allowed, "{host}"),
                Err(error) => assert!(!allowed && matches!(error, UrlError::NotListed(_))),
            }
        }
    }

    #[test]
    fn bad_patterns_and_schemes_are_named() {
        for pattern in ["", "*", "a.*.test", "a.test:9090", "http://a.test"] {
            assert!(pattern.parse::<HostPattern>().is_err(), "{pattern}");
        }
        for url in ["file:///tmp/x", "ftp://a.test", "prometheus:9090"] {
            assert_eq!(policy(true, &[]).url(url), Err(UrlError::Scheme));
        }
    }

    #[test]
    fn redirects_answer_to_the_same_policy() {
        let follow = |to: &str, n| policy(false, &["a.test"]).redirect(&to.parse().unwrap(), n);
        assert_eq!(follow("https://a.test/x", MAX_REDIRECTS), Ok(()));
        assert_eq!(follow("https://a.test/x", 6), Err(UrlError::Redirects));
        assert!(matches!(
            follow("http://b.test", 1),
            Err(UrlError::NotListed(_))
        ));
        assert!(matches!(
            follow("http://[fe80::1]", 1),
            Err(UrlError::LinkLocal(_))
        ));
    }

    #[tokio::test]
    async fn a_name_is_judged_by_its_addresses() {
        let error = policy(false, &["localhost"])
            .resolve("localhost")
            .await
            .unwrap_err();
        assert!(matches!(
            crate::cause::find(&error),
            Some(UrlError::Loopback(_))
        ));
        assert!(
            !policy(true, &[])
                .resolve("localhost")
                .await
                .unwrap()
                .is_empty()
        );
    }
}
