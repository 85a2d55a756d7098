//! A real Prometheus, and a tiny HTTP server for it to scrape.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Authority, Process, free_address, need, scratch};

pub const PASSWORD: &str = "open-sesame";
const PASSWORD_BCRYPT: &str = "$2b$04$S6KfNLmEh6nKg59tgRJUY.ocvnwxXdLzc4fxtyiGaTM7HhdOUQyTi";

pub struct Prometheus {
    pub url: String,
    pub process: Process,
    _dir: TempDir,
}

impl Prometheus {
    /// Scrapes `targets` several times a second.
    pub fn scraping(targets: &[SocketAddr]) -> Self {
        Self::start("http", free_address(), targets, |_| json!({}))
    }

    /// Scrapes nothing, so it answers only queries such as `vector(1)`.
    pub fn at(address: SocketAddr) -> Self {
        Self::start("http", address, &[], |_| json!({}))
    }

    /// Serves TLS, and only to the user `reader` with [`PASSWORD`].
    pub fn guarded(authority: &Authority) -> Self {
        Self::start("https", free_address(), &[], |dir| {
            authority.issue(dir);
            json!({
                "tls_server_config": {"cert_file": "tls.crt", "key_file": "tls.key"},
                "basic_auth_users": {"reader": PASSWORD_BCRYPT},
            })
        })
    }

    fn start(
        scheme: &str,
        address: SocketAddr,
        targets: &[SocketAddr],
        web: impl FnOnce(&Path) -> Value,
    ) -> Self {
        need(&["prometheus"]);
        let dir = scratch();
        let config = json!({
            "global": {"scrape_interval": "500ms"},
            "scrape_configs": [{"job_name": "app", "static_configs": [{"targets": targets}]}],
        });
        fs::write(dir.path().join("prometheus.yml"), config.to_string()).unwrap();
        fs::write(dir.path().join("web.yml"), web(dir.path()).to_string()).unwrap();
        let mut command = Command::new("prometheus");
        command.current_dir(&dir).arg("--web.config.file=web.yml");
        let mut process = Process::spawn(command.arg(format!("--web.listen-address={address}")));
        process.await_line("Server is ready to receive web requests");
        let url = format!("{scheme}://{address}");
        Self {
            url,
            process,
            _dir: dir,
        }
    }
}

/// Answers each request on loopback with the text that `reply` makes of its head, or else with 401.
pub fn serve(reply: impl Fn(&str) -> Option<String> + Send + 'static) -> SocketAddr {
    serve_on(TcpListener::bind("127.0.0.1:0").unwrap(), reply)
}

pub fn serve_on(
    listener: TcpListener,
    reply: impl Fn(&str) -> Option<String> + Send + 'static,
) -> SocketAddr {
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let body = reply(&head.join("\n"));
            let status = if body.is_some() {
                "200 OK"
            } else {
                "401 Unauthorized"
            };
            let head = "content-type: text/plain; version=0.0.4\r\nconnection: close";
            let _ = write!(
                stream,
                "HTTP/1.1 {status}\r\n{head}\r\n\r\n{}",
                body.unwrap_or_default()
            );
        }
    });
    address
}
