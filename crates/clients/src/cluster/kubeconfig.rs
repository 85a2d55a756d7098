//! A client from a tenant's kubeconfig.
//!
//! kube parses the file, but does not connect: its transport would run exec plugins, read local
//! files and resolve names outside the outbound policy.

use axum::http::{self as web, HeaderMap, HeaderValue, header};
use base64::prelude::{BASE64_STANDARD, Engine};
use kube::Client;
use kube::client::Body;
use kube::config::{AuthInfo, Cluster, Kubeconfig};
use reqwest::redirect::Policy;
use secrecy::ExposeSecret;
use tower::BoxError;
use url::{Host, Position, Url};

use crate::http;
use crate::outbound::Outbound;

/// Why a kubeconfig gives no client. No message quotes the file.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the kubeconfig is not YAML, or has a field of the wrong type")]
    Syntax,
    #[error("the kubeconfig lacks its current {0}")]
    Incomplete(&'static str),
    #[error("the kubeconfig may not use {0}; embed a token or certificate")]
    ForbiddenField(&'static str),
    #[error("the kubeconfig has data that is not base64")]
    Base64,
    #[error("the kubeconfig has a bad client certificate")]
    ClientCertificate,
    #[error("the kubeconfig has a tls-server-name that is no host name")]
    ServerName,
    #[error("the kubeconfig cannot be used: {0}")]
    Http(#[from] http::Error),
}

pub(super) fn client(outbound: &Outbound, text: &str) -> Result<Client, Error> {
    let (cluster, user) = current_context(text)?;
    let server = outbound.url(cluster.server.as_deref().unwrap_or_default());
    let mut server = server.map_err(http::Error::from)?;
    let ca = decode(cluster.certificate_authority_data.as_deref())?;
    let mut builder = http::builder(outbound, &server, &ca)?;
    let mut headers = HeaderMap::new();
    if let Some(token) = &user.token {
        let mut value = header_value(&format!("Bearer {}", token.expose_secret()))?;
        value.set_sensitive(true);
        headers.insert(header::AUTHORIZATION, value);
    }
    if let Some(key) = &user.client_key_data {
        let certificate = decode(user.client_certificate_data.as_deref())?;
        let pem = format!("{certificate}\n{}", decode(Some(key.expose_secret()))?);
        let identity = reqwest::Identity::from_pem(pem.as_bytes());
        builder = builder.identity(identity.map_err(|_| Error::ClientCertificate)?);
    }
    // reqwest verifies the host of the URL. So the name goes there, and resolves to the server.
    if let Some(name) = tls_server_name(&cluster, &server)? {
        let host = server.host().ok_or(Error::ServerName)?.to_owned();
        // A proxy would be asked for that name, and not for the server.
        builder = builder
            .no_proxy()
            .dns_resolver(outbound.fixed_resolver(host));
        let authority = &server[Position::BeforeHost..Position::AfterPort];
        headers.insert(header::HOST, header_value(authority)?);
        server
            .set_host(Some(&name))
            .map_err(|_| Error::ServerName)?;
    }
    let transport = builder.default_headers(headers).redirect(Policy::none());
    let transport = transport.build().map_err(http::Error::from)?;
    let root = server.as_str().trim_end_matches('/').to_owned();
    let service = tower::service_fn(move |request: web::Request<Body>| {
        let (head, body) = request.into_parts();
        let request = transport
            .request(head.method, format!("{root}{}", head.uri))
            .headers(head.headers);
        async move {
            let response = request.body(body.collect_bytes().await?).send().await;
            Ok::<_, BoxError>(web::Response::from(response.map_err(http::Error::from)?))
        }
    });
    Ok(Client::new(service, "default"))
}

/// The cluster and user that a kubeconfig selects.
fn current_context(text: &str) -> Result<(Cluster, AuthInfo), Error> {
    // The parser's own message would quote the text.
    let config = Kubeconfig::from_yaml(text).map_err(|_| Error::Syntax)?;
    let context = (config.contexts.into_iter())
        .find(|entry| Some(&entry.name) == config.current_context.as_ref())
        .and_then(|entry| entry.context)
        .ok_or(Error::Incomplete("context"))?;
    let cluster = (config.clusters.into_iter())
        .find(|entry| entry.name == context.cluster)
        .and_then(|entry| entry.cluster)
        .ok_or(Error::Incomplete("cluster"))?;
    let user = (config.auth_infos.into_iter())
        .find(|entry| Some(&entry.name) == context.user.as_ref())
        .map(|entry| entry.auth_info.unwrap_or_default())
        .ok_or(Error::Incomplete("user"))?;
    match forbidden_field(&cluster, &user) {
        Some(field) => Err(Error::ForbiddenField(field)),
        None => Ok((cluster, user)),
    }
}

/// A field that would run a command, read our files, go around the outbound policy or skip TLS checks.
fn forbidden_field(cluster: &Cluster, user: &AuthInfo) -> Option<&'static str> {
    let fields = [
        ("exec", user.exec.is_some()),
        ("auth-provider", user.auth_provider.is_some()),
        ("tokenFile", user.token_file.is_some()),
        ("client-certificate", user.client_certificate.is_some()),
        ("client-key", user.client_key.is_some()),
        (
            "certificate-authority",
            cluster.certificate_authority.is_some(),
        ),
        ("proxy-url", cluster.proxy_url.is_some()),
        (
            "insecure-skip-tls-verify",
            cluster.insecure_skip_tls_verify == Some(true),
        ),
    ];
    (fields.into_iter()).find_map(|(field, is_set)| is_set.then_some(field))
}

/// The DNS name that the server's certificate must have, in place of the server's own host.
///
/// An IP address is not used: reqwest would connect to it without asking the resolver.
fn tls_server_name(cluster: &Cluster, server: &Url) -> Result<Option<String>, Error> {
    let name = cluster.tls_server_name.as_deref().unwrap_or_default();
    if name.is_empty() || server.scheme() != "https" || name.parse::<std::net::IpAddr>().is_ok() {
        return Ok(None);
    }
    match Host::parse(name) {
        Ok(Host::Domain(name)) => Ok(Some(name)),
        _ => Err(Error::ServerName),
    }
}

fn decode(data: Option<&str>) -> Result<String, Error> {
    let bytes = BASE64_STANDARD.decode(data.unwrap_or_default());
    Ok(String::from_utf8_lossy(&bytes.map_err(|_| Error::Base64)?).into_owned())
}

fn header_value(text: &str) -> Result<HeaderValue, http::Error> {
    HeaderValue::from_str(text).map_err(|_| http::Error::Malformed)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use rustls::pki_types::PrivateKeyDer;
    use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

    use super::*;

    fn kubeconfig(cluster: &str, user: &str) -> String {
        format!(
            "current-context: c\ncontexts: [{{name: c, context: {{cluster: k, user: u}}}}]\n\
             clusters: [{{name: k, cluster: {{{cluster}}}}}]\nusers: [{{name: u, user: {{{user}}}}}]"
        )
    }

    #[test]
    fn a_kubeconfig_may_not_run_commands_or_read_files() {
        let (_, user) = current_context(&kubeconfig("server: s", "token: t")).unwrap();
        assert_eq!(user.token.unwrap().expose_secret(), "t");
        for (cluster, user) in [
            ("", "exec: {command: x}"),
            ("", "auth-provider: {name: x}"),
            ("", "tokenFile: x"),
            ("", "client-certificate: x"),
            ("", "client-key: x"),
            ("certificate-authority: x", ""),
            ("proxy-url: x", ""),
            ("insecure-skip-tls-verify: true", ""),
        ] {
            let error = current_context(&kubeconfig(cluster, user)).unwrap_err();
            let setting = format!("{cluster}{user}");
            let (field, _) = setting.split_once(':').unwrap();
            assert!(
                matches!(error, Error::ForbiddenField(named) if named == field),
                "{error}"
            );
        }
    }

    #[test]
    fn a_syntax_error_quotes_nothing() {
        let error = current_context("users: hunter2").unwrap_err();
        assert!(matches!(error, Error::Syntax));
        assert!(!format!("{error} {error:?}").contains("hunter2"));
    }

    /// Starts a loopback server with a certificate for `api.test`, which replies with the request's
    /// lines. Returns its port and its certificate in base64.
    async fn echo_server() -> (u16, String) {
        let made = rcgen::generate_simple_self_signed(["api.test".to_owned()]).unwrap();
        let key = PrivateKeyDer::try_from(made.signing_key.serialize_der()).unwrap();
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let config = rustls::ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![made.cert.der().clone()], key);
        let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config.unwrap()));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let Ok(stream) = acceptor.accept(stream).await else {
                    continue;
                };
                let (mut stream, mut head) = (BufReader::new(stream), String::new());
                while stream.read_line(&mut head).await.unwrap() > 2 {}
                let reply = format!(
                    "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{head}",
                    head.len()
                );
                stream.write_all(reply.as_bytes()).await.unwrap();
                stream.shutdown().await.unwrap();
            }
        });
        (port, BASE64_STANDARD.encode(made.cert.pem()))
    }

    #[tokio::test]
    async fn tls_server_name_changes_the_name_that_is_verified_and_not_the_destination() {
        let (port, ca) = echo_server().await;
        let get = async |host: &str, name: &str, allow_loopback| {
            let cluster = format!(
                "server: 'https://{host}:{port}', certificate-authority-data: '{ca}', tls-server-name: '{name}'"
            );
            let outbound = Outbound {
                allow_loopback,
                ..Outbound::default()
            };
            let client = client(&outbound, &kubeconfig(&cluster, "token: t")).unwrap();
            let request = web::Request::get("/version").body(Vec::new()).unwrap();
            client.request_text(request).await
        };
        let request = get("127.0.0.1", "api.test", true).await.unwrap();
        assert!(
            request.contains(&format!("host: 127.0.0.1:{port}")),
            "{request}"
        );
        assert!(request.contains("authorization: Bearer t"), "{request}");
        for (host, name, allow_loopback, expected) in [
            ("127.0.0.1", "", true, "not valid for name"),
            ("127.0.0.1", "other.test", true, "not valid for name"),
            (
                "127.0.0.1",
                "127.0.0.2",
                true,
                "not valid for name \"127.0.0.1\"",
            ),
            ("localhost", "api.test", false, "--allow-loopback"),
        ] {
            let error = get(host, name, allow_loopback)
                .await
                .unwrap_err()
                .to_string();
            assert!(error.contains(expected), "{error}");
        }
    }
}
