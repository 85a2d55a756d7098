//! What cosign writes, and what can be made of it without the key.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Ci, LEGACY, rule};
use crate::support::fixtures::{self, With, deployment};
use crate::support::{self, Run, http, registry};

/// The tag under which cosign keeps what it says of a digest.
fn tag_of(digest: &str, suffix: &str) -> String {
    digest.replace(':', "-") + suffix
}

impl Ci {
    fn api(&self, path: &str) -> String {
        format!("http://{}/v2/cart/{path}", self.host)
    }

    fn read(&self, collection: &str, name: &Value) -> Value {
        let url = self.api(&format!("{collection}/{}", name.as_str().unwrap()));
        http().get(url).send().unwrap().json().unwrap()
    }

    /// Stores `content` in place of what `descriptor` describes.
    fn replace(&self, collection: &str, descriptor: &mut Value, content: &Value) {
        let body = content.to_string();
        let digest = format!("sha256:{}", hex::encode(Sha256::digest(&body)));
        (descriptor["size"], descriptor["digest"]) = (body.len().into(), digest.as_str().into());
        if collection == "manifests" {
            return self.put_manifest(&digest, content);
        }
        let request = http().post(self.api(&format!("blobs/uploads/?digest={digest}")));
        request
            .body(body)
            .send()
            .unwrap()
            .error_for_status()
            .unwrap();
    }

    fn put_manifest(&self, name: &str, manifest: &Value) {
        let request = http().put(self.api(&format!("manifests/{name}")));
        let request = request.header("content-type", manifest["mediaType"].as_str().unwrap());
        request
            .body(manifest.to_string())
            .send()
            .unwrap()
            .error_for_status()
            .unwrap();
    }

    fn copy_signature(&self, from: &str, to: &str, suffix: &str) {
        self.put_manifest(
            &tag_of(to, suffix),
            &self.read("manifests", &tag_of(from, suffix).into()),
        );
    }

    /// Gives `to` the bundle of `from`, with the digest in its payload changed to fit.
    fn tamper_with_bundle(&self, from: &str, to: &str) {
        let mut index = self.read("manifests", &tag_of(from, "").into());
        let mut manifest = self.read("manifests", &index["manifests"][0]["digest"]);
        let mut bundle = self.read("blobs", &manifest["layers"][0]["digest"]);
        let payload = &mut bundle["dsseEnvelope"]["payload"];
        let text =
            String::from_utf8(BASE64_STANDARD.decode(payload.as_str().unwrap()).unwrap()).unwrap();
        *payload = BASE64_STANDARD
            .encode(text.replace(&from[7..], &to[7..]))
            .into();
        self.replace("blobs", &mut manifest["layers"][0], &bundle);
        self.replace("manifests", &mut index["manifests"][0], &manifest);
        self.put_manifest(&tag_of(to, ""), &index);
    }

    fn tamper_with_legacy(&self, from: &str, to: &str) {
        let mut manifest = self.read("manifests", &tag_of(from, ".sig").into());
        let payload = self.read("blobs", &manifest["layers"][0]["digest"]);
        let payload = payload.with("/critical/image/docker-manifest-digest", to);
        self.replace("blobs", &mut manifest["layers"][0], &payload);
        self.put_manifest(&tag_of(to, ".sig"), &manifest);
    }
}

#[test]
fn both_formats_are_admitted_and_each_fault_is_denied_with_its_reason() {
    let ci = Ci::start();
    let shop = ci.tenant();
    ci.run("cosign generate-key-pair --output-key-prefix other");
    ci.write("build.json", json!({"branch": "main"}));
    let attest = "attest --key ci.key --type https://example.com/build --predicate build.json";
    let unnamed = "another signer, or was altered";
    for (format, flag, suffix, another, tampered) in [
        (
            "bundle",
            "",
            "",
            "is signed by another signer)",
            "has a bad signature: it does not match what was signed",
        ),
        ("legacy", LEGACY, ".sig", unnamed, unnamed),
    ] {
        let push = |name: &str| ci.push(&format!("{format}-{name}"));
        let cart = |name: &str| deployment("cart", &ci.image(&format!("{format}-{name}")));
        let good = push("good");
        ci.cosign(&format!("sign --key ci.key {flag}"), &good);
        push("unsigned");
        ci.cosign(&format!("sign --key other.key {flag}"), &push("other"));
        ci.cosign(&format!("{attest} {flag}"), &push("attested"));
        ci.copy_signature(&good, &push("copied"), suffix);
        match format {
            "bundle" => ci.tamper_with_bundle(&good, &push("tampered")),
            _ => ci.tamper_with_legacy(&good, &push("tampered")),
        }

        shop.await_allowed(&cart("good"));
        for (name, reason) in [
            ("unsigned", "unsigned has no signature"),
            ("other", another),
            ("attested", "has an attestation, but no signature"),
            ("copied", "has a signature that was made for another digest"),
            ("tampered", tampered),
        ] {
            shop.await_denied(&cart(name), &["Sign it", reason]);
        }
        let image = ci.image(&format!("{format}-attested"));
        ci.write("trust.json", ci.trust());
        let mut eval = support::tidegate();
        eval.args(["eval", "-p"])
            .arg(ci.folder.path().join("trust.json"));
        eval.arg(format!(
            "image('{image}').attestations('ci', 'https://example.com/build').map(p, p.branch)"
        ));
        eval.run().ok().prints(&[r#"["main"]"#]);
    }

    // A changed trust takes effect, whatever is cached.
    shop.apply(&ci.trust().with("/spec/keys/0", ci.public("other")))
        .ok();
    shop.await_denied(
        &deployment("cart", &ci.image("bundle-good")),
        &["another signer"],
    );
    shop.await_allowed(&deployment("cart", &ci.image("bundle-other")));
    let broken = ci.trust().with("/spec/keys/0", "not a key");
    shop.apply(&broken)
        .denied(&["spec.keys[0]", "is not a public key in PEM"]);
}

#[test]
fn check_reaches_a_registry_with_a_password_and_a_private_authority() {
    let (ci, guarded) = (Ci::start(), registry::guarded());
    let (image, secret) = (guarded.image("cart"), guarded.secret("login"));
    ci.write(
        "config.json",
        secret["stringData"][".dockerconfigjson"].as_str().unwrap(),
    );
    ci.write("ca.crt", secret["stringData"]["ca.crt"].as_str().unwrap());
    let sign = "cosign sign --key ci.key --use-signing-config=false --tlog-upload=false --registry-cacert ca.crt";
    ci.run(&format!("{sign} {}@{}", image.name, image.push("1")));

    let trust = ci.trust().with("/spec/images/0", image.name.as_str());
    ci.write("gate.json", fixtures::rule("signed", rule()));
    ci.write("trust.json", &trust);
    ci.write("broken.json", trust.with("/spec/keys/0", "not a key"));
    ci.write(
        "cart.json",
        deployment("cart", &format!("{}:1", image.name)),
    );
    let check = |flags: &str| {
        let mut check = support::tidegate();
        check
            .current_dir(&ci.folder)
            .env("DOCKER_CONFIG", ci.folder.path());
        check
            .args(
                format!("check -f cart.json -p gate.json --registry-ca ca.crt {flags}").split(' '),
            )
            .run()
    };
    check("-p trust.json").ok();
    check("-p trust.json --registry-config absent.json")
        .exits(1)
        .prints(&["the registry refused the login"]);
    check("-p broken.json").fails(&["spec.keys[0]", "is not a public key in PEM"]);
}
