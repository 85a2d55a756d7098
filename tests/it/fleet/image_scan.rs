//! ImageScans on a real registry and Gitea.

use serde_json::{Value, json};

use super::charts::{await_condition, fleet};
use crate::support::{self, Tenant, eventually_eq, gitea, registry};

fn add_git_repo(team: &Tenant, repository: &gitea::Repository, mut spec: Value) {
    let usual = json!({"repo": repository.url, "branch": "main", "clientSecretName": "git"});
    json_patch::merge(&mut spec, &usual);
    team.apply(&repository.secret("git")).ok();
    team.apply(&fleet("GitRepo", "shop", spec)).ok();
}

/// Waits for a whole scan that starts after this call.
fn await_scan(team: &Tenant, target: &str) {
    for _ in 0..2 {
        let time = || team.get(target)["status"]["lastScanTime"].take();
        let before = time();
        support::until("another scan", || time() != before);
    }
}

#[test]
fn a_scan_from_fleet_yaml_commits_each_new_tag_once() {
    let (sandbox, gitea, registry) = (support::shared(), gitea::shared(), registry::guarded());
    let (team, image) = (sandbox.tenant("scan"), registry.image("cart"));
    let digest = image.push("1.9.0");
    for tag in ["1.2.0", "2.0.0", "1.11.0-rc.1", "latest"] {
        image.push(tag);
    }
    let manifest = |whole: &str, tag: &str, pinned: &str| {
        format!(
            "\u{feff}# Kept as it is.\r\napiVersion: v1\r\nkind:   ConfigMap\r\nmetadata: {{name: a}}\r\ndata:\r\n  \
             image: {whole}  # {{\"$imagescan\": \"cart\"}}\r\n  tag: '{tag}' # {{\"$imagescan\": \"cart:tag\"}}\r\n  \
             pinned: \"{pinned}\" # {{\"$imagescan\": \"cart:digest\"}}\r\n  other: old # {{\"$imagescan\": \"till\"}}\r\n---"
        )
    };
    let at = |tag: &str, digest: &str| {
        let whole = format!("{}:{tag}", image.name);
        manifest(&format!("\"{whole}\""), tag, &format!("{whole}@{digest}"))
    };
    let scan = json!({
        "image": image.name, "tagName": "cart", "interval": "1s",
        "secretRef": {"name": "pull"}, "policy": {"semver": {"range": "^1"}},
    });
    let (old, settings) = (
        manifest("\"old\"", "old", "old"),
        json!({"imageScans": [scan]}).to_string(),
    );
    let files = [
        ("apps/cart/a.yaml", &*old),
        ("apps/cart/fleet.yaml", &settings),
        ("elsewhere/a.yaml", &old),
    ];
    let repository = gitea.repository("scan", &files);
    team.apply(&registry.secret("pull")).ok();
    let commit = json!({"authorName": "Scanner", "authorEmail": "scanner@example.test"});
    add_git_repo(
        &team,
        &repository,
        json!({"paths": ["apps/*"], "imageScanCommit": commit}),
    );

    eventually_eq("the commit", at("1.9.0", &digest), || {
        repository.read("apps/cart/a.yaml")
    });
    let target = format!(
        "imagescan/{}",
        team.list("imagescans")[0]["metadata"]["name"]
            .as_str()
            .unwrap()
    );
    let status = await_condition(&team, &target, "ImageSynced", true, "");
    assert_eq!(status["latestImage"], format!("{}:1.9.0", image.name));
    assert_eq!(status["latestDigest"], digest);

    repository.commit(&[("notes.txt", "Someone else pushes too.")]);
    let digest = image.push("1.10.0");
    eventually_eq("the next commit", at("1.10.0", &digest), || {
        repository.read("apps/cart/a.yaml")
    });
    await_scan(&team, &target);
    let update = |tag| format!("Update cart to {}:{tag}", image.name);
    assert_eq!(
        repository.subjects(),
        [&*update("1.10.0"), "Change", &update("1.9.0"), "Start"]
    );
    assert_eq!(
        repository.git(&["log", "-1", "--format=%an %ae"]),
        "Scanner scanner@example.test\n"
    );
    assert_eq!(repository.read("elsewhere/a.yaml"), old);
    team.kubectl("delete gitrepo/shop").ok();
}

#[test]
fn a_scan_says_why_it_commits_nothing() {
    let (sandbox, gitea, registry) = (support::shared(), gitea::shared(), registry::shared());
    let (team, image) = (sandbox.tenant("scan"), registry.image("cart"));
    let scan = |name: &str, policy: Value| {
        let spec = json!({"image": image.url, "tagName": "cart", "gitrepoName": "shop", "interval": "1s", "policy": policy});
        fleet("ImageScan", name, spec)
    };
    team.apply(&scan("first", json!({"semver": {"range": "new"}})))
        .denied(&["spec.policy.semver.range"]);
    team.apply(&scan("first", json!({"alphabetical": {}}))).ok();
    let first = "imagescan/first";
    await_condition(&team, first, "ImageScanned", false, "no such image");
    image.push("build-a");
    image.push("build-b");
    await_condition(
        &team,
        first,
        "ImageSynced",
        false,
        "the GitRepo shop does not exist",
    );

    let repository = gitea.repository("scan", &[("a.yaml", "tag: old\n")]);
    add_git_repo(
        &team,
        &repository,
        json!({"imageScanCommit": {"messageTemplate": "New image"}}),
    );
    await_condition(&team, first, "ImageSynced", false, "is marked \"cart\"");
    let line = |value: &str| format!("tag:{value} # {{\"$imagescan\": \"cart:tag\"}}\n");
    repository.commit(&[("a.yaml", &line(""))]);
    await_condition(
        &team,
        first,
        "ImageSynced",
        false,
        "a.yaml: line 1: a marked line must hold",
    );
    repository.commit(&[("a.yaml", &line(" old"))]);
    eventually_eq("the commit", line(" build-b"), || repository.read("a.yaml"));

    team.apply(&scan("second", json!({"alphabetical": {"order": "ASC"}})))
        .ok();
    let status = await_condition(
        &team,
        "imagescan/second",
        "ImageSynced",
        false,
        "first has the same tagName",
    );
    assert_eq!(status["latestTag"], "build-a");
    assert_eq!(
        repository.subjects(),
        ["New image", "Change", "Change", "Start"]
    );
    team.patch(first, &json!({"spec": {"suspend": true}})).ok();
    eventually_eq("the second's commit", line(" build-a"), || {
        repository.read("a.yaml")
    });
    team.kubectl("delete imagescans,gitrepos --all").ok();
}

#[test]
fn a_git_repo_that_is_pinned_gets_no_commit() {
    let (sandbox, gitea, registry) = (support::shared(), gitea::shared(), registry::shared());
    let (team, image) = (sandbox.tenant("scan"), registry.image("cart"));
    let repository = gitea.repository(
        "scan",
        &[(
            "map.yaml",
            "{apiVersion: v1, kind: ConfigMap, metadata: {name: map}}",
        )],
    );
    let commits = ["1", "2", "3"].map(|it| repository.commit(&[("notes.txt", it)]));
    repository.git(&["tag", "--annotate", "--message=One", "v1", &commits[0]]);
    repository.git(&["push", "--quiet", "origin", "v1"]);
    for (revision, commit) in ["v1", &commits[1][..8], "main"].iter().zip(&commits) {
        add_git_repo(&team, &repository, json!({"revision": revision}));
        eventually_eq(revision, commit.as_str(), || {
            team.get("gitrepo/shop")["status"]["commit"].clone()
        });
    }
    image.push("1.0.0");
    let spec = json!({"image": image.url, "tagName": "cart", "gitrepoName": "shop"});
    team.apply(&fleet("ImageScan", "cart", spec)).ok();
    await_condition(
        &team,
        "imagescan/cart",
        "ImageSynced",
        false,
        "is pinned to a revision",
    );
    team.kubectl("delete imagescans,gitrepos --all").ok();
}

#[test]
fn a_date_does_not_outrank_a_release() {
    let all = "1.9.0 v1.10.0 1.11 7 20240115 2024.01.15";
    for (range, tags, wanted) in [
        ("", all, Some("v1.10.0")),
        ("*", all, Some("v1.10.0")),
        ("^1", all, Some("1.11")),
        (">=1", all, Some("7")),
        (">=20240000", all, Some("20240115")),
        ("", "20240115 7", None),
        ("", "2024.1.15 2024.2.1", Some("2024.2.1")),
    ] {
        let policy: tidegate_api::fleet::TagPolicy =
            serde_json::from_value(json!({"semver": {"range": range}})).unwrap();
        let tags = Vec::from_iter(tags.split(' ').map(String::from));
        assert_eq!(
            policy.newest(&tags).unwrap(),
            wanted,
            "{range:?} of {tags:?}"
        );
    }
}
