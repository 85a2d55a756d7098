//! Real OCI registries on loopback, shared by every test.

use std::fs;
use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;
use std::sync::{LazyLock, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Method;
use reqwest::blocking::{Client, RequestBuilder};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::{Authority, Process, Run, eventually, free_address, https, need, scratch, unique};

const USER: &str = "shop";
const PASSWORD: &str = "open-sesame";
/// The password under bcrypt, at its lowest cost.
const HASH: &str = "$2b$04$UDcb6gaVT4y7qj6OildwSehVMRpDDvN/vRr2V/k7sdsvLI0x87iM2";
const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";

pub struct Registry {
    /// Such as `127.0.0.1:10000`.
    pub host: String,
    url: String,
    ca: String,
    client: Client,
    _process: Mutex<Process>,
    _folder: TempDir,
}

/// Speaks plain HTTP, and is open to all.
#[track_caller]
pub fn shared() -> &'static Registry {
    static SHARED: LazyLock<Registry> = LazyLock::new(|| Registry::start(free_address(), false));
    need(&["docker-registry"]);
    &SHARED
}

/// Has a private authority and a password, which [`Registry::secret`] holds.
#[track_caller]
pub fn guarded() -> &'static Registry {
    static GUARDED: LazyLock<Registry> = LazyLock::new(|| Registry::start(free_address(), true));
    need(&["docker-registry"]);
    &GUARDED
}

impl Registry {
    pub fn start(address: SocketAddr, is_guarded: bool) -> Self {
        let (folder, host, authority) = (scratch(), address.to_string(), Authority::new());
        let file = |name: &str| folder.path().join(name);
        let mut settings = json!({
            "version": "0.1",
            "log": {"level": "warn"},
            "storage": {"filesystem": {"rootdirectory": file("data")}},
            "http": {"addr": host},
        });
        if is_guarded {
            authority.issue(folder.path());
            fs::write(file("users"), format!("{USER}:{HASH}\n")).unwrap();
            settings["http"]["tls"] =
                json!({"certificate": file("tls.crt"), "key": file("tls.key")});
            settings["auth"] = json!({"htpasswd": {"realm": "test", "path": file("users")}});
        }
        fs::write(file("config.yml"), settings.to_string()).unwrap();
        let process = Process::spawn(
            Command::new("docker-registry")
                .arg("serve")
                .arg(file("config.yml")),
        );
        let url = format!("{}://{host}", if is_guarded { "https" } else { "http" });
        let (ca, client) = (authority.pem(), https(&authority.pem()));
        eventually("the registry", || client.get(format!("{url}/v2/")).send());
        Self {
            host,
            url,
            ca,
            client,
            _process: Mutex::new(process),
            _folder: folder,
        }
    }

    /// A new name, with no tags yet.
    pub fn image(&'static self, stem: &str) -> Image {
        self.image_at(unique(stem))
    }

    pub fn image_at(&'static self, path: String) -> Image {
        Image {
            registry: self,
            name: format!("{}/{path}", self.host),
            url: format!("{}/{path}", self.url),
            path,
        }
    }

    /// A Secret with the keys `username`, `password`, `ca.crt` and `.dockerconfigjson`.
    pub fn secret(&self, name: &str) -> Value {
        let auth = BASE64_STANDARD.encode(format!("{USER}:{PASSWORD}"));
        let config = json!({"auths": {&self.host: {"auth": auth}}}).to_string();
        let data = json!({"username": USER, "password": PASSWORD, "ca.crt": self.ca, ".dockerconfigjson": config});
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data})
    }

    /// Pushes a packaged chart with the real Helm, to `oci://HOST/charts/NAME`.
    pub fn push_chart(&self, archive: &Path) {
        let home = scratch();
        fs::write(home.path().join("ca.crt"), &self.ca).unwrap();
        let mut helm = Command::new("helm");
        helm.current_dir(&home)
            .env("HOME", home.path())
            .env("no_proxy", "*");
        helm.arg("push")
            .arg(archive)
            .arg(format!("oci://{}/charts", self.host));
        if self.url.starts_with("https") {
            helm.args([
                "--ca-file=ca.crt",
                "--username",
                USER,
                "--password",
                PASSWORD,
            ]);
        } else {
            helm.arg("--plain-http");
        }
        helm.run().ok();
    }

    fn request(&self, method: Method, url: &str) -> RequestBuilder {
        self.client
            .request(method, url)
            .basic_auth(USER, Some(PASSWORD))
    }
}

pub struct Image {
    registry: &'static Registry,
    /// As a container names it, without a tag.
    pub name: String,
    /// The name after `http://` or `https://`.
    pub url: String,
    path: String,
}

impl Image {
    /// Points the tag at a tiny image that is new each time, and returns its digest.
    pub fn push(&self, tag: &str) -> String {
        self.push_build(tag, &unique("build"))
    }

    /// As [`Self::push`], but the digest depends on `build` alone.
    pub fn push_build(&self, tag: &str, build: &str) -> String {
        let layer = self.upload("application/vnd.oci.image.layer.v1.tar", &[0; 1024]);
        let config = json!({
            "architecture": "amd64", "os": "linux", "author": build,
            "rootfs": {"type": "layers", "diff_ids": [layer["digest"]]},
        });
        let config = self.upload(
            "application/vnd.oci.image.config.v1+json",
            config.to_string().as_bytes(),
        );
        let manifest =
            json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": [layer]})
                .to_string();
        let request = self
            .registry
            .request(Method::PUT, &self.api(&format!("manifests/{tag}")));
        let request = request
            .header("content-type", MANIFEST)
            .body(manifest.clone());
        request.send().unwrap().error_for_status().unwrap();
        digest(manifest.as_bytes())
    }

    /// Returns the blob's descriptor.
    fn upload(&self, media_type: &str, bytes: &[u8]) -> Value {
        let begun = self
            .registry
            .request(Method::POST, &self.api("blobs/uploads/"))
            .send()
            .unwrap();
        let begun = begun.error_for_status().unwrap();
        let url = format!(
            "{}&digest={}",
            begun.headers()["location"].to_str().unwrap(),
            digest(bytes)
        );
        let request = self
            .registry
            .request(Method::PUT, &url)
            .body(bytes.to_vec());
        request.send().unwrap().error_for_status().unwrap();
        json!({"mediaType": media_type, "digest": digest(bytes), "size": bytes.len()})
    }

    fn api(&self, path: &str) -> String {
        format!("{}/v2/{}/{path}", self.registry.url, self.path)
    }
}

fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}
