//! What is deleted or taken over, and only when asked.

use serde_json::{Value, json};

use super::source::{APPS, Front, Source, claim, for_both};
use crate::apps::team::{Team, config, secret};
use crate::support::fixtures::With;
use crate::support::{shared, until};

#[test]
fn a_claim_goes_only_on_an_order_that_names_it() {
    for_both(|front| {
        let source = Source::new(shared(), front);
        let scratch = claim("scratch").annotated("delivery.tidegate.io/allow-delete", "true");
        source.deliver(
            &[config("a", "1"), claim("dropped"), claim("data"), scratch],
            json!({}),
        );
        let uids = || {
            ["dropped", "data"].map(|name| source.uid(&format!("persistentvolumeclaims/{name}")))
        };
        let before = uids();
        assert!(before.iter().all(Value::is_string));
        source.deliver(&[config("a", "1"), claim("data")], json!({}));
        assert_eq!(source.uid("persistentvolumeclaims/scratch"), Value::Null);
        source.remove();
        assert_eq!((uids(), source.value("a")), (before, Value::Null));
    });
}

#[test]
fn an_app_takes_over_an_object_only_when_asked() {
    let team = Team::shared(&[config("own", "1"), secret("db", "user", "shop")]);
    team.create("secrets", &secret("db", "password", "by-hand"));
    let before = team.read("secrets/db");
    team.start(json!({}));
    team.await_reason("SyncFailed", "it exists already");
    team.await_running(&team.push(&[config("own", "1")]));
    assert_eq!(team.read("secrets/db"), before);

    team.merge(
        "apps/cart",
        &json!({}).annotated("tidegate.io/adopt", "true"),
    );
    team.await_running(&team.push(&[config("own", "1"), secret("db", "user", "shop")]));
    assert_eq!(team.read("secrets/db")["data"]["user"], "c2hvcA==");

    // What a living App still wants is not to be had, even so.
    let rival = team.app(json!({})).with("/metadata/name", "rival");
    team.create("apps", &rival.annotated("tidegate.io/adopt", "true"));
    let refusal = format!("belongs to App/{}/cart", team.namespace);
    until("the refusal", || {
        team.read("apps/rival")["status"]
            .to_string()
            .contains(&refusal)
    });
}

#[test]
fn deleting_an_app_takes_its_objects_only_with_cascade() {
    let team = Team::shared(&[config("a", "1"), claim("data")]);
    team.start(json!({}));
    team.await_running("");
    team.run("delete", "--cascade --dry-run")
        .ok()
        .prints(&["would delete", "ConfigMap"]);
    team.run("delete", "").ok().prints(&["Its objects stay"]);
    assert_eq!((team.list(APPS).len(), team.value("a")), (0, json!("1")));

    team.start(json!({"freeze": true, "syncPolicy": {"selfHeal": true}}));
    team.run("delete", "--cascade")
        .exits(1)
        .prints(&["spec.freeze"]);
    team.change(json!({"freeze": false}));
    team.await_running("");

    // The operation alone leaves an App that delivers nothing.
    team.change(json!({"operation": {"kind": "Delete", "id": "by-hand", "initiatedAt": "2027-01-01T00:00:00Z"}}));
    team.await_reason("Deleted", "kept PersistentVolumeClaim");
    team.refresh();
    assert_eq!(team.value("a"), Value::Null);
    team.run("sync", "").ok();
    assert_eq!(team.value("a"), "1");
}

#[test]
fn keep_resources_counts_in_the_change_that_removes() {
    let source = Source::new(shared(), Front::Fleet);
    let folders = ["a", "b", "c"].map(|name| source.plain(name, &[config(name, "1")], json!({})));
    source.await_ready(&source.commit(&folders.concat()));
    source.await_records(&["a", "b", "c"]);
    let repo = format!("gitrepo/{}", source.namespace);
    let change = |spec: Value| _ = source.fleet.patch(&repo, &json!({"spec": spec})).ok();

    change(json!({"keepResources": true, "paths": ["live/b", "live/c"]}));
    source.await_records(&["b", "c"]);
    change(json!({"keepResources": false}));
    source.await_ready(&source.commit(&folders.concat()));
    change(json!({"paths": ["live/c"]}));
    source.await_records(&["c"]);
    change(json!({"keepResources": true, "targets": [{"clusterName": "elsewhere"}]}));
    source.await_records(&[]);
    assert_eq!(
        json!(["a", "b", "c"].map(|name| source.value(name))),
        json!(["1", null, "1"])
    );
}

#[test]
fn delete_namespace_spares_a_namespace_that_holds_what_an_app_delivered() {
    let source = Source::new(shared(), Front::Fleet);
    let theirs = claim("theirs").annotated("delivery.tidegate.io/owner", "App/elsewhere/bank");
    source.apply(&theirs).ok();
    source.deliver(&[config("a", "1")], json!({"deleteNamespace": true}));
    source.remove();
    assert_eq!(source.value("a"), Value::Null);
    let namespace = source.get(&format!("namespace/{}", source.namespace));
    assert_eq!(namespace["status"]["phase"], "Active");
}

#[test]
fn a_typo_in_a_secret_empties_nothing() {
    for_both(|front| {
        let source = Source::new(shared(), front);
        let secret = |data: Value| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": data});
        source.deliver(&[secret(json!({"password": "a"}))], json!({}));
        source.release(&source.plain("cart", &[secret(json!("password:b"))], json!({})));
        source.await_message("stringData must be a map");
        assert_eq!(source.read("secrets/db")["data"]["password"], "YQ==");
    });
}
