//! GitRepos on a real Gitea, and `fleet apply`. No agent runs for these clusters.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::render::{config_map, folder};
use crate::support::fixtures::{With, object};
use crate::support::gitea::{self, Repository};
use crate::support::{self, Run, Tenant, eventually, eventually_eq, registry};

const API: &str = "fleet.cattle.io/v1alpha1";
const BUNDLES: &str = "bundles.fleet.cattle.io";

fn git_repo(repository: &Repository) -> Value {
    let spec = json!({
        "repo": repository.url,
        "branch": "main",
        "clientSecretName": "git",
        "pollingInterval": "1s",
        "targets": [{"clusterSelector": {}}],
    });
    object(API, "GitRepo", "shop", spec)
}

fn restriction(name: &str, mut fields: Value) -> Value {
    let header =
        json!({"apiVersion": API, "kind": "GitRepoRestriction", "metadata": {"name": name}});
    json_patch::merge(&mut fields, &header);
    fields
}

/// Waits until a condition of the GitRepo's current spec has this reason and says these things.
#[track_caller]
fn await_condition(team: &Tenant, type_: &str, reason: &str, texts: &[&str]) -> Value {
    eventually(&format!("{type_} to be {reason}"), || {
        let repo = team.get("gitrepo/shop");
        let mut conditions = repo["status"]["conditions"]
            .as_array()
            .into_iter()
            .flatten();
        let holds = conditions.any(|it| {
            let message = it["message"].as_str().unwrap_or_default();
            it["type"] == type_
                && it["reason"] == reason
                && it["observedGeneration"] == repo["metadata"]["generation"]
                && texts.iter().all(|text| message.contains(text))
        });
        holds
            .then(|| repo["status"].clone())
            .ok_or(repo["status"].clone())
    })
}

#[track_caller]
fn await_commit(team: &Tenant, commit: &str) {
    eventually("the commit", || {
        let status = team.get("gitrepo/shop")["status"].take();
        (status["commit"] == commit).then_some(()).ok_or(status)
    });
}

fn head(repository: &Repository) -> String {
    repository.git(&["rev-parse", "HEAD"]).trim().into()
}

/// Each Bundle's name with one of its fields.
fn bundles(team: &Tenant, pointer: &str) -> Value {
    let named = |it: &Value| {
        (
            it["metadata"]["name"].as_str().unwrap().to_owned(),
            json!(it.pointer(pointer)),
        )
    };
    team.list(BUNDLES).iter().map(named).collect()
}

fn change(team: &Tenant, spec: Value) {
    team.patch("gitrepo/shop", &json!({"spec": spec})).ok();
}

#[test]
fn bundles_follow_the_branch_and_outlast_a_bad_commit() {
    let (sandbox, gitea) = (support::shared(), gitea::shared());
    let (team, map) = (sandbox.tenant("git"), config_map("a"));
    let files = [
        ("cart/fleet.yaml", "paused: false\nkeepResource: true"),
        ("cart/a.yaml", &map),
        ("till/fleet.yaml", ""),
        ("till/a.yaml", &map),
    ];
    let repository = gitea.repository("fleet", &files);
    team.apply(&git_repo(&repository)).ok();
    let status = await_condition(
        &team,
        "Accepted",
        "FetchFailed",
        &["the Secret git does not exist"],
    );
    assert_eq!(status["display"]["state"], "GitUpdating");
    team.apply(&repository.secret("git")).ok();
    let typo = "cart/fleet.yaml: keepResource: unknown field";
    await_condition(&team, "Accepted", "InvalidFiles", &[typo]);
    // A Bundle from before such fields were refused has no note of them, and goes on being delivered.
    repository.commit(&[("cart/fleet.yaml", "paused: false")]);
    await_condition(&team, "Accepted", "Synced", &[]);
    team.kubectl(&format!(
        "annotate {BUNDLES} shop-cart tidegate.io/ignored-fields-"
    ))
    .ok();
    for text in ["keepResource: true", "keepResource: true\npaused: false"] {
        let commit = repository.commit(&[("cart/fleet.yaml", text)]);
        eventually_eq("the commit", commit, || {
            team.get("gitrepo/shop")["status"]["commit"].take()
        });
        await_condition(&team, "Accepted", "Synced", &[typo]);
    }
    await_condition(&team, "Ready", "Ready", &["no Cluster is targeted"]);
    let first = head(&repository);
    let commits = || bundles(&team, "/metadata/labels/fleet.cattle.io~1commit");
    assert_eq!(commits(), json!({"shop-cart": first, "shop-till": first}));

    // This commit would also change one Bundle and remove the other.
    repository.git(&["rm", "-r", "--quiet", "till"]);
    repository.commit(&[
        ("cart/a.yaml", &config_map("b")),
        ("new/fleet.yaml", "paused: maybe"),
    ]);
    let cause = "new/fleet.yaml: paused: must be true or false";
    let status = await_condition(&team, "Ready", "InvalidFiles", &[cause]);
    assert_eq!(
        (&status["commit"], &status["display"]["error"]),
        (&json!(first), &json!(true))
    );
    assert_eq!(commits(), json!({"shop-cart": first, "shop-till": first}));
    change(&team, json!({"paused": true}));
    eventually_eq(
        "a pause",
        json!({"shop-cart": true, "shop-till": true}),
        || bundles(&team, "/spec/paused"),
    );
    change(&team, json!({"paused": false}));

    let fixed = repository.commit(&[("new/fleet.yaml", ""), ("new/a.yaml", &map)]);
    await_commit(&team, &fixed);
    assert_eq!(commits(), json!({"shop-cart": fixed, "shop-new": fixed}));
    assert_eq!(
        bundles(&team, "/spec/paused"),
        json!({"shop-cart": null, "shop-new": null})
    );
    let contents = bundles(&team, "/spec/resources/0/content");
    assert_eq!(contents["shop-cart"], config_map("b"));

    team.kubectl(&format!("delete {BUNDLES} shop-new")).ok();
    eventually_eq("the Bundle to return", contents, || {
        bundles(&team, "/spec/resources/0/content")
    });
    // A folder that moves and names its Bundle keeps that Bundle, and so its objects.
    let uids = bundles(&team, "/metadata/uid");
    repository.git(&["mv", "new", "moved"]);
    await_commit(
        &team,
        &repository.commit(&[("moved/fleet.yaml", "name: shop-new")]),
    );
    assert_eq!(bundles(&team, "/metadata/uid"), uids);

    change(&team, json!({"revision": first}));
    await_commit(&team, &first);
    assert_eq!(commits(), json!({"shop-cart": first, "shop-till": first}));
    team.kubectl("delete gitrepo shop").ok();
    eventually_eq("the Bundles to go", json!({}), commits);
}

#[test]
fn the_status_sums_up_the_clusters_and_names_a_missing_key() {
    let (sandbox, gitea) = (support::shared(), gitea::shared());
    let team = sandbox.tenant("git");
    let settings = |key| format!("helm: {{values: {{place: '${{ .ClusterLabels.{key} }}'}}}}");
    let files = [
        ("cart/fleet.yaml", &*settings("region")),
        (
            "cart/Chart.yaml",
            "{apiVersion: v2, name: cart, version: 1.0.0}",
        ),
        ("cart/templates/a.yaml", &config_map("a")),
    ];
    let repository = gitea.repository("fleet", &files);
    team.apply(&object(API, "Cluster", "eu-1", json!({})).labelled("region", "eu"))
        .ok();
    team.apply(&repository.secret("git")).ok();
    team.apply(&git_repo(&repository)).ok();
    await_condition(&team, "Ready", "NotReady", &["WaitApplied(1)"]);

    let home = team.get("clusters.fleet.cattle.io/eu-1")["status"]["namespace"].take();
    let (home, target) = (
        sandbox.within(home.as_str().unwrap()),
        "bundledeployment/shop-cart",
    );
    let spec = home.get(target)["spec"].take();
    assert_eq!(spec["options"]["helm"]["values"], json!({"place": "eu"}));
    let report = json!({"status": {
        "appliedDeploymentID": spec["deploymentID"],
        "ready": true,
        "nonModified": true,
        "resources": [{"apiVersion": "v1", "kind": "ConfigMap", "namespace": "default", "name": "a"}],
        "resourceCounts": {"ready": 1, "desiredReady": 1},
    }});
    home.patch(&format!("{target} --subresource=status"), &report)
        .ok();
    let status = await_condition(&team, "Ready", "Ready", &[]);
    assert_eq!(status["display"], json!({"readyBundleDeployments": "1/1"}));
    assert_eq!(
        (&status["readyClusters"], &status["resourceCounts"]["ready"]),
        (&json!(1), &json!(1))
    );
    let clusters = json!({"ready": [format!("{}/eu-1", team.namespace)]});
    assert_eq!(status["resources"][0]["perClusterState"], clusters);

    repository.commit(&[("cart/fleet.yaml", &settings("zone"))]);
    let cause = [
        "cart/fleet.yaml",
        "eu-1",
        "helm.values.place",
        "the key \"zone\" is missing",
    ];
    await_condition(&team, "Ready", "Invalid", &cause);
    assert_eq!(home.get(target)["spec"], spec);
}

#[test]
fn restrictions_fill_blanks_and_stop_a_repository() {
    let (sandbox, gitea) = (support::shared(), gitea::shared());
    let team = sandbox.tenant("git");
    let settings = "serviceAccount: root\ntargetCustomizations: [{clusterName: a, namespace: b, serviceAccount: root}]";
    let repository = gitea.repository(
        "fleet",
        &[("fleet.yaml", settings), ("a.yaml", &config_map("a"))],
    );
    team.apply(&restriction("a", json!({"allowedRepoPatterns": ["("]})))
        .fails(&["allowedRepoPatterns"]);
    let repo = git_repo(&repository).with("/spec/clientSecretName", "");
    team.apply(&repo.clone().with("/spec/repo", "git@git.invalid:shop.git"))
        .fails(&["spec.repo", "https://"]);
    let rules = json!({
        "defaultClientSecretName": "git",
        "allowedServiceAccounts": ["shop"],
        "allowedTargetNamespaces": ["shop"],
        "allowedTargetNamespaceSelector": {"matchLabels": {"team": "shop"}},
    });
    team.apply(&restriction("a", rules))
        .warned(&["defaultServiceAccount"]);
    team.apply(&repository.secret("git")).ok();
    team.apply(&repo).ok();
    await_condition(
        &team,
        "Accepted",
        "Restricted",
        &["spec.targetNamespace: is required"],
    );
    change(&team, json!({"targetNamespace": "shop"}));
    await_condition(
        &team,
        "Accepted",
        "Restricted",
        &["fleet.yaml: serviceAccount", "not root"],
    );
    assert_eq!(team.list(BUNDLES).len(), 0);

    team.apply(&restriction("b", json!({"defaultServiceAccount": "shop"})))
        .ok();
    await_condition(&team, "Accepted", "Synced", &[]);
    let specs = bundles(&team, "/spec");
    let spec = &specs["shop"];
    assert_eq!(
        (&spec["serviceAccount"], &spec["namespace"]),
        (&json!("shop"), &json!("shop"))
    );
    assert_eq!(
        spec["targets"][0],
        json!({"name": "target000", "clusterName": "a"})
    );
    assert_eq!(
        spec["allowedTargetNamespaceSelector"]["matchExpressions"][0]["key"],
        "team"
    );

    team.apply(&restriction(
        "secrets",
        json!({"allowedClientSecretNames": ["git"]}),
    ))
    .ok();
    for (settings, cause) in [
        (
            "helm: {valuesFrom: [{secretKeyRef: {name: a, namespace: kube-system}}]}",
            "helm.valuesFrom: a GitRepoRestriction allows only the targetNamespace",
        ),
        (
            "imageScans: [{image: registry.invalid/a, tagName: a, secretRef: {name: other}}]",
            "secretRef: a GitRepoRestriction allows only git, not other",
        ),
    ] {
        repository.commit(&[("fleet.yaml", settings)]);
        await_condition(&team, "Accepted", "Restricted", &[cause]);
    }

    team.apply(&restriction(
        "c",
        json!({"allowedRepoPatterns": ["^https://git.invalid/"]}),
    ))
    .ok();
    await_condition(&team, "Ready", "Restricted", &["spec.repo: matches none"]);
    assert_eq!(bundles(&team, "/spec"), specs);
}

#[test]
fn an_idle_repository_writes_nothing_and_is_read_once() {
    let (sandbox, gitea) = (support::shared(), gitea::shared());
    let (team, manual, clock) = (
        sandbox.tenant("git"),
        sandbox.tenant("git"),
        sandbox.tenant("git"),
    );
    let repository = gitea.repository("fleet", &[("a.yaml", &config_map("a"))]);
    let first = head(&repository);
    repository.git(&["push", "--quiet", "origin", "main:steady"]);
    for (team, field, value) in [
        (&team, "/spec/branch", json!("steady")),
        (&manual, "/spec/disablePolling", json!(true)),
        (&clock, "/spec/branch", json!("main")),
    ] {
        team.apply(&repository.secret("git")).ok();
        team.apply(&git_repo(&repository).with(field, value)).ok();
        await_condition(team, "Ready", "Ready", &[]);
    }
    let versions = || {
        [
            team.get("gitrepo/shop"),
            team.get(&format!("{BUNDLES}/shop")),
        ]
        .map(|it| it["metadata"]["resourceVersion"].clone())
    };
    let before = versions();
    // Each of these takes another poll.
    for name in ["b", "c", "d"] {
        await_commit(&clock, &repository.commit(&[("a.yaml", &config_map(name))]));
    }
    assert_eq!(versions(), before);
    let log = sandbox.log("controller");
    let readings = log
        .lines()
        .filter(|it| it.contains("reading a GitRepo") && it.contains(&team.namespace));
    assert_eq!(readings.count(), 1);
    assert_eq!(manual.get("gitrepo/shop")["status"]["commit"], first);
    change(&manual, json!({"forceSyncGeneration": 1}));
    await_commit(&manual, &head(&repository));
}

#[test]
fn a_private_host_needs_its_authority_and_a_private_chart_its_login() {
    let (sandbox, gitea, registry) = (support::shared(), gitea::shared(), registry::guarded());
    let (team, name) = (sandbox.tenant("git"), support::unique("chart"));
    let chart = folder(&[(
        "Chart.yaml",
        &format!("apiVersion: v2\nname: {name}\nversion: 1.0.0"),
    )]);
    team.helm("package .").current_dir(&chart).run().ok();
    registry.push_chart(&chart.path().join(format!("{name}-1.0.0.tgz")));
    let settings = format!("helm: {{chart: 'oci://{}/charts/{name}'}}", registry.host);
    let repository = gitea.repository("fleet", &[("fleet.yaml", &settings)]);
    // A pull secret names its own host, and so would need no pattern.
    let login = registry
        .secret("charts")
        .with("/stringData/.dockerconfigjson", "{}");
    team.apply(&login).ok();
    team.apply(&repository.secret("git")).ok();

    // The registry is the TLS server at hand. Once it is trusted, it turns out to have no repository.
    team.apply(
        &git_repo(&repository).with("/spec/repo", format!("https://{}/shop.git", registry.host)),
    )
    .ok();
    await_condition(&team, "Accepted", "FetchFailed", &["certificate"]);
    let authority = BASE64_STANDARD.encode(login["stringData"]["ca.crt"].as_str().unwrap());
    for trust in [
        json!({"caBundle": authority}),
        json!({"caBundle": null, "insecureSkipTLSVerify": true}),
    ] {
        change(&team, trust);
        await_condition(&team, "Accepted", "FetchFailed", &["no such repository"]);
    }

    change(
        &team,
        json!({"repo": repository.url, "helmSecretName": "charts"}),
    );
    await_condition(
        &team,
        "Accepted",
        "SyncFailed",
        &["asked without the login"],
    );
    change(
        &team,
        json!({"helmRepoURLRegex": "^https://charts.invalid/"}),
    );
    await_condition(&team, "Accepted", "SyncFailed", &["fleet.yaml: helm.chart"]);
    change(
        &team,
        json!({"helmRepoURLRegex": format!("^oci://{}/", registry.host)}),
    );
    await_condition(&team, "Accepted", "Synced", &[]);
    let file = bundles(&team, "/spec/resources/0/content")["shop"].take();
    assert!(file.as_str().unwrap().contains(&name), "{file}");
}

#[test]
fn image_scans_come_and_go_with_fleet_yaml() {
    let (sandbox, gitea) = (support::shared(), gitea::shared());
    let team = sandbox.tenant("git");
    let settings = "imageScans: [{image: registry.invalid/cart, tagName: cart, suspend: true, policy: {semver: {range: 1.x}}}]";
    let repository = gitea.repository(
        "fleet",
        &[("fleet.yaml", settings), ("a.yaml", &config_map("a"))],
    );
    team.apply(&repository.secret("git")).ok();
    team.apply(&git_repo(&repository)).ok();
    await_commit(&team, &head(&repository));
    let spec = team.get("imagescan/imagescan-shop-0")["spec"].take();
    assert_eq!(
        (&spec["gitrepoName"], &spec["tagName"]),
        (&json!("shop"), &json!("cart"))
    );
    await_commit(&team, &repository.commit(&[("fleet.yaml", "")]));
    assert_eq!(team.list("imagescans").len(), 0);
}

#[test]
fn apply_keeps_a_folders_bundles_and_no_one_elses() {
    let sandbox = support::shared();
    let (team, map) = (sandbox.tenant("git"), config_map("a"));
    let apply = |name: &str, files: &[(&str, &str)]| {
        let root = folder(files);
        let mut command = team.tidegate(&format!("fleet apply {name} -n {}", team.namespace));
        command.current_dir(&root).run()
    };
    let said = |name: &str, verb: &str| format!("Bundle {}/{name} {verb}\n", team.namespace);
    let files = [("a.yaml", &*map), ("b/fleet.yaml", ""), ("b/a.yaml", &map)];
    assert_eq!(
        apply("shop", &files).ok().stdout,
        said("shop", "created") + &said("shop-b", "created")
    );
    assert_eq!(
        apply("shop", &files).ok().stdout,
        said("shop", "unchanged") + &said("shop-b", "unchanged")
    );

    let taken = [
        ("a.yaml", &*map),
        ("b/fleet.yaml", "name: shop-b"),
        ("b/a.yaml", &map),
    ];
    apply("other", &taken)
        .exits(2)
        .says(&["b/fleet.yaml: the Bundle shop-b exists already"]);
    assert_eq!(team.list(BUNDLES).len(), 2);

    apply(
        "shop",
        &[("a.yaml", &map), ("b/fleet.yaml", "hlem: {chart: cart}")],
    )
    .exits(2)
    .says(&[
        "b/fleet.yaml: hlem: unknown field",
        "b/fleet.yaml: gives no files now",
    ]);
    assert_eq!(team.list(BUNDLES).len(), 2);

    apply(
        "shop",
        &[("a.yaml", &map), ("fleet.yaml", "helm: {values: {a: 1}}")],
    )
    .fails(&["helm.values", "has no chart"]);
    let output = apply(
        "shop",
        &[
            ("Chart.yaml", "{apiVersion: v2, name: cart, version: 1.0.0}"),
            ("templates/a.yaml", &map),
            ("fleet.yaml", "helm: {values: {a: null}}"),
        ],
    );
    assert_eq!(
        output.ok().stdout,
        said("shop", "updated") + &said("shop-b", "deleted")
    );
    assert_eq!(
        bundles(&team, "/spec/helm/values"),
        json!({"shop": {"a": null}})
    );
}
