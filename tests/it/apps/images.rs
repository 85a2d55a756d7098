//! Image sources.

use serde_json::{Value, json};

use super::team::{Team, secret};
use crate::support::registry;

fn source(image: Value) -> Value {
    json!({"type": "Image", "git": null, "image": image})
}

#[test]
fn a_pinned_image_gets_its_objects_and_moves_when_told() {
    let team = Team::shared(&[]);
    team.create("secrets", &secret("db", "url", "x"));
    let env = json!([{"name": "A", "value": "1"}, {"name": "B", "secretRef": {"name": "db", "key": "url"}}]);
    team.start(json!({"syncPolicy": {"selfHeal": true}, "source": source(json!({
        "repository": "registry.invalid/cart", "tag": "1", "pullSecretRef": "pull",
        "workload": {
            "port": 8080, "env": env, "resources": {"requests": {"cpu": 0.5, "memory": "1024Mi"}},
            "probe": {"path": "/ready", "periodSeconds": 3},
        },
        "ingress": {"enabled": true, "host": "cart.test", "path": "/shop", "className": "edge", "tls": {"secretName": "tls"}},
        "autoscaling": {"enabled": true, "maxReplicas": 3, "targetMemoryUtilization": 70},
    }))}));
    let status = team.await_running("1");
    assert_eq!(status["url"], "https://cart.test/shop");
    assert_eq!(
        status["operationState"]["triggeredBy"], "automation",
        "spelling is no drift"
    );
    let pod = &team.read("deployments/cart")["spec"]["template"]["spec"];
    let container = &pod["containers"][0];
    assert_eq!(pod["imagePullSecrets"], json!([{"name": "pull"}]));
    assert_eq!(
        container["env"][1]["valueFrom"]["secretKeyRef"]["key"],
        "url"
    );
    assert_eq!(container["resources"]["requests"]["cpu"], "500m");
    assert_eq!(container["readinessProbe"]["httpGet"]["path"], "/ready");
    assert_eq!(team.read("services/cart")["spec"]["ports"][0]["port"], 8080);
    assert_eq!(
        team.get("hpa/cart")["spec"]["metrics"][0]["resource"]["name"],
        "memory"
    );

    team.kubectl("scale deployment/cart --replicas=2").ok();
    team.run("deploy", "2").ok();
    team.refresh();
    assert_eq!(team.image(), "registry.invalid/cart:2");
    assert_eq!(team.read("deployments/cart")["spec"]["replicas"], 2);
    team.run("rollback", "").ok();
    team.await_reason("RolledBack", "1");
    team.run("sync", "").ok();
    assert_eq!(team.image(), "registry.invalid/cart:2");

    // A Deploy that is withdrawn while a gate holds it does not go out when the gate opens.
    let freeze = team.freeze();
    team.run("deploy", "9").exits(1).prints(&["Held", &freeze]);
    team.change(json!({"operation": null}));
    team.await_running("2");
    team.lift(&freeze);
    assert_eq!(team.refresh()["deployedTag"]["tag"], "2");
    assert_eq!(team.image(), "registry.invalid/cart:2");

    team.change(json!({"source": {"image": {"tag": "3", "ingress": {"enabled": false}}}}));
    assert_eq!(team.await_running("3")["url"], Value::Null);
    assert_eq!(team.find("ingress/cart"), Value::Null);
}

#[test]
fn a_followed_tag_brings_each_new_digest() {
    let (team, registry) = (Team::shared(&[]), registry::guarded());
    let image = registry.image("cart");
    let first = image.push("main");
    let followed = source(
        json!({"repository": image.name, "tag": "main", "tagPolicy": "Follow", "registryRef": "login"}),
    );
    team.start(json!({"syncPolicy": null, "source": followed}));
    team.await_reason("FetchFailed", "the Secret login does not exist");
    team.create("secrets", &registry.secret("login"));
    team.await_running(&first);
    assert_eq!(team.image(), format!("{}:main@{first}", image.name));

    let second = image.push("main");
    team.refresh();
    assert_eq!(
        team.await_running(&second)["operationState"]["triggeredBy"],
        "tag-poller"
    );
    team.run("deploy", "absent")
        .exits(1)
        .prints(&["no such image"]);
    team.run("rollback", "").ok();
    team.refresh();
    team.await_reason("RolledBack", &first);
    let third = image.push("main");
    team.refresh();
    team.await_running(&third);
}

#[test]
fn each_rollback_goes_further_back_and_only_to_what_ran() {
    let team = Team::shared(&[]);
    team.start(
        json!({"source": source(json!({"repository": "registry.invalid/cart", "tag": "1"}))}),
    );
    team.await_running("1");
    for tag in ["2", "3"] {
        team.run("deploy", tag).ok();
    }
    team.run("rollback", "7")
        .exits(1)
        .prints(&["7 is not among the revisions that ran: 3, 2, 1"]);
    for tag in ["2", "1"] {
        team.run("rollback", "").ok();
        assert_eq!(team.image(), format!("registry.invalid/cart:{tag}"));
    }
    team.run("rollback", "")
        .exits(2)
        .says(&["no earlier revision"]);
}
