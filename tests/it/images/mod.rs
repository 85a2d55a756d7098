//! Signed images, with the real cosign and registries on loopback.

mod costs;
mod digests;
mod paths;
mod signatures;

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::fixtures;
use crate::support::{
    self, Process, Run, Tenant, eventually, free_address, http, need, scratch, unique,
};

const SIGNED: &str = "release.containers.all(c, image(c.image).isSigned('ci'))";
const LEGACY: &str = "--new-bundle-format=false";

/// A registry of the test's own, and a CI with the key `ci` that pushes to its repository `cart`.
pub struct Ci {
    pub host: String,
    registry: Process,
    folder: TempDir,
}

impl Ci {
    pub fn start() -> Self {
        need(&["cosign", "crane"]);
        let host = free_address().to_string();
        let registry =
            Process::spawn(Command::new("crane").args(["registry", "serve", "--address", &host]));
        eventually("the registry", || {
            http().get(format!("http://{host}/v2/")).send()
        });
        let ci = Self {
            host,
            registry,
            folder: scratch(),
        };
        ci.run("cosign generate-key-pair --output-key-prefix ci");
        ci
    }

    fn command(&self, line: &str) -> Command {
        let mut words = line.split_whitespace();
        let mut command = Command::new(words.next().unwrap());
        command.args(words).current_dir(&self.folder);
        command
            .env("HOME", self.folder.path())
            .env("DOCKER_CONFIG", self.folder.path());
        command.env("COSIGN_PASSWORD", "").env("no_proxy", "*");
        command
    }

    #[track_caller]
    fn run(&self, line: &str) -> String {
        self.command(line).run().ok().stdout.trim().to_owned()
    }

    fn write(&self, name: &str, content: impl ToString) {
        fs::write(self.folder.path().join(name), content.to_string()).unwrap();
    }

    pub fn image(&self, tag: &str) -> String {
        format!("{}/cart:{tag}", self.host)
    }

    /// Points the tag at a new image, and returns its digest.
    pub fn push(&self, tag: &str) -> String {
        self.write("build", unique("build"));
        self.run("tar cf layer.tar build");
        let pushed = self.run(&format!(
            "crane append --oci-empty-base -f layer.tar -t {}",
            self.image(tag)
        ));
        pushed.split_once('@').unwrap().1.to_owned()
    }

    /// Runs `cosign LINE` on a digest, without the public Sigstore.
    fn cosign(&self, line: &str, digest: &str) {
        self.run(&format!(
            "cosign {line} --use-signing-config=false --tlog-upload=false {}/cart@{digest}",
            self.host
        ));
    }

    pub fn sign(&self, digest: &str) {
        self.cosign("sign --key ci.key", digest);
    }

    fn push_signed(&self, tag: &str) -> String {
        let digest = self.push(tag);
        self.sign(&digest);
        digest
    }

    fn public(&self, key: &str) -> String {
        fs::read_to_string(self.folder.path().join(format!("{key}.pub"))).unwrap()
    }

    pub fn trust(&self) -> Value {
        let spec = json!({"images": [format!("{}/**", self.host)], "keys": [self.public("ci")]});
        fixtures::object("tidegate.io/v1alpha1", "ImageTrust", "ci", spec)
    }

    /// Has the tenant trust this CI, and waits until its tags are pinned.
    fn be_trusted_by(&self, tenant: &Tenant) {
        tenant.apply(&self.trust()).ok();
        tenant.await_denied(
            &fixtures::deployment("probe", &self.image("none")),
            &["no such image"],
        );
    }

    /// Puts a rule in force by which the tenant runs only what this CI has signed.
    pub fn guard(&self, tenant: &Tenant) {
        self.be_trusted_by(tenant);
        tenant.team_gate("signed", rule());
    }

    /// How many requests the registry has had that hold `text`.
    fn requests(&self, text: &str) -> usize {
        self.registry.log().matches(text).count()
    }

    fn tenant(&self) -> Tenant<'static> {
        let tenant = support::shared().tenant("signed");
        self.guard(&tenant);
        tenant
    }
}

fn rule() -> Value {
    json!({"match": {}, "expression": SIGNED, "message": "Sign it"})
}
