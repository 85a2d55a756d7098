//! `tidegate ingress`.

use std::fs;

use serde_json::json;

use super::{READY, await_reason, tidegate};
use crate::support::{self, Run};

const MANIFEST: &str = "\u{feff}# The shop
---
apiVersion: apps.example.com/v1alpha1
kind: DevStagingEnvironment
metadata: {name: other}
spec:
  deployment: {image: other:1, port: 80}
  service: {port: 80}
--- # the front
apiVersion: apps.example.com/v1alpha1
kind: DevStagingEnvironment
metadata: {name: front}
spec:
  ingress:
    enabled: true   # keep
    host: shop.test
    routes:
    # stays
    - {path: /auth, service: auth, port: 80}
    - path: /old
      service: old
      port: 80

  # the app
  deployment: {image: front:1, port: 80}
  service: {port: 80}
---
";

#[test]
fn routes_are_added_listed_removed_and_saved() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("routes");
    let folder = support::scratch();
    let file = folder.path().join("shop.yaml");
    fs::write(&file, MANIFEST.replace('\n', "\r\n")).unwrap();
    shop.command("apply -f").arg(&file).run().ok();
    let ingress = |line: &str| tidegate(&shop, &format!("ingress {line}"));

    ingress("add-route front --path /orders --service wrong --port 1").ok();
    ingress("add-route front --path /orders --service orders --port 5000 --path-type Exact").ok();
    ingress("remove-route front --path /old").ok();
    ingress("remove-route front --path /old")
        .exits(2)
        .says(&["front has no extra route for /old"]);
    ingress("add-route front --path / --service a --port 1").denied(&["/ has a route already"]);
    ingress("list other").fails(&["other has no Ingress"]);
    ingress("list gone").fails(&["there is no DevStagingEnvironment gone"]);
    ingress("list front").ok().prints(&["shop.test", "Exact"]);
    assert_eq!(
        ingress("list front -o json").ok().json(),
        json!([
            {"path": "/", "pathType": "Prefix", "service": "front", "port": 80},
            {"path": "/auth", "pathType": "Prefix", "service": "auth", "port": 80},
            {"path": "/orders", "pathType": "Exact", "service": "orders", "port": 5000},
        ])
    );
    await_reason(&shop, "dse/front", READY);
    let backend = json!({"service": {"name": "orders", "port": {"number": 5000}}});
    assert_eq!(
        shop.get("ingress/front")["spec"]["rules"][0]["http"]["paths"][2],
        json!({"path": "/orders", "pathType": "Exact", "backend": backend})
    );

    let save = format!("save front -f {}", file.display());
    ingress(&save).ok().prints(&["has 2 extra routes"]);
    let saved = MANIFEST.replace(
        "/old\n      service: old\n      port: 80",
        "\"/orders\"\n      pathType: Exact\n      port: 5000\n      service: orders",
    );
    assert_eq!(
        fs::read_to_string(&file).unwrap(),
        saved.replace('\n', "\r\n")
    );
    fs::write(&file, "kind: Service\n").unwrap();
    ingress(&save).fails(&["shop.yaml", "it has no DevStagingEnvironment front"]);
}
