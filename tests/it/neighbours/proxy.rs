//! An egress proxy. The stand-in forwards nothing: it notes each request, and answers as Prometheus.

use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tidegate_clients::git::Git;
use tidegate_clients::login::Login;
use tidegate_clients::outbound::Outbound;
use tidegate_clients::prometheus::{Prometheus, QueryError};
use tidegate_clients::proxy::Proxy;

use super::metrics::answer;
use crate::support::prometheus::{serve, serve_on};
use crate::support::{Run, scratch, tidegate};

struct Network {
    /// With a login.
    proxy: String,
    /// It gives 1, where the proxy gives 2. Only 127.0.0.1 always goes direct.
    server: SocketAddr,
    heads: Arc<Mutex<Vec<String>>>,
}

impl Network {
    fn start() -> Self {
        let heads = Arc::<Mutex<Vec<String>>>::default();
        let noted = heads.clone();
        let proxy = serve(move |head| {
            noted.lock().unwrap().push(head.to_owned());
            (!head.starts_with("CONNECT")).then(|| answer("2").to_string())
        });
        let listener = TcpListener::bind("127.0.0.2:0").unwrap();
        Self {
            proxy: format!("http://me:hunter2@{proxy}"),
            server: serve_on(listener, |_| Some(answer("1").to_string())),
            heads,
        }
    }

    fn outbound(&self, no_proxy: &str) -> Outbound {
        Outbound {
            allow_loopback: true,
            proxy: Proxy::new(&self.proxy, &self.proxy, no_proxy),
            ..Outbound::default()
        }
    }

    async fn query(&self, outbound: &Outbound, scheme: &str) -> Result<f64, QueryError> {
        let url = format!("{scheme}://{}", self.server);
        let server = Prometheus::new(outbound, &url, &Login::default())?;
        server.value("errors", Duration::from_secs(60)).await
    }

    /// The first request since the last call, which must start with `start`.
    #[track_caller]
    fn saw(&self, start: &str) -> String {
        let heads = std::mem::take(&mut *self.heads.lock().unwrap());
        let first = heads.first().cloned().unwrap_or_default();
        assert!(first.starts_with(start), "expected {start}: {heads:?}");
        first
    }
}

#[tokio::test]
async fn http_clients_and_git_go_through_it_under_the_outbound_policy() {
    let network = Network::start();
    let (server, outbound) = (network.server, network.outbound(""));
    let tunnel = format!("CONNECT {server} ");

    assert_eq!(network.query(&outbound, "http").await.unwrap(), 2.0);
    let head = network.saw(&format!("GET http://{server}/api/v1/query"));
    assert!(head.contains("Basic bWU6aHVudGVyMg=="), "{head}");
    let refused = network.query(&outbound, "https").await.unwrap_err();
    assert!(!refused.to_string().contains("hunter2"), "{refused}");
    network.saw(&tunnel);

    let (git, url) = (Git::new(&outbound), format!("https://{server}/shop.git"));
    let repository = git.open(&url, &Login::default()).await.unwrap();
    let refused = repository.default_branch().await.unwrap_err();
    assert!(!refused.to_string().contains("hunter2"), "{refused}");
    network.saw(&tunnel);

    let direct = network.outbound("127.0.0.0/8");
    assert_eq!(network.query(&direct, "http").await.unwrap(), 1.0);
    let strict = Outbound {
        allow_loopback: false,
        ..outbound
    };
    let refused = network.query(&strict, "http").await.unwrap_err();
    assert_eq!(refused.reason(), "URLRefused");
    assert_eq!(*network.heads.lock().unwrap(), [""; 0]);
}

#[test]
fn the_binary_reads_the_variable() {
    let network = Network::start();
    let folder = scratch();
    let helm = format!("helm: {{repo: 'https://{}', chart: cart}}", network.server);
    std::fs::write(folder.path().join("fleet.yaml"), helm).unwrap();
    let mut render = tidegate();
    render.args(["fleet", "render"]).arg(folder.path());
    render
        .env("HTTPS_PROXY", &network.proxy)
        .env("NO_PROXY", "corp.test");
    render.run().fails(&["no answer"]).never_says("hunter2");
    network.saw(&format!("CONNECT {} ", network.server));
}
