//! Entries on their way out of the cluster, to stand-ins on loopback.

use std::net::TcpListener;

use serde_json::{Value, json};

use super::{await_entries, no_gap, release};
use crate::support::receiver::{Received, receiver};
use crate::support::{self, Run, eventually};

#[test]
fn receivers_get_what_they_chose_and_one_that_is_down_holds_nothing_up() {
    let receivers = json!([
        {"format": "cloudevents", "secretName": "down"},
        {"format": "cloudevents", "secretName": "archive", "environments": ["prod"]},
        {"format": "slack", "secretName": "chat", "types": ["override"]},
    ]);
    let sandbox = support::private(&[("TIDEGATE_RECORD_RECEIVERS", &receivers.to_string())]);
    // It takes connections, and never answers.
    let down = TcpListener::bind("127.0.0.1:0").unwrap();
    let ((archive, archived), (chat, chatted)) = (receiver(), receiver());
    for (name, address) in [
        ("down", down.local_addr().unwrap()),
        ("archive", archive),
        ("chat", chat),
    ] {
        let data = json!({"url": format!("http://{address}/HUSH"), "authorization": "Bearer HUSH"});
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data});
        sandbox.within("tidegate-system").apply(&secret).ok();
    }
    let (test, prod) = (
        sandbox.tenant_in("test", "test"),
        sandbox.tenant_in("prod", "prod"),
    );
    super::log(&sandbox, "-A");
    for tenant in [&test, &prod] {
        release(&sandbox, &tenant.namespace, "ci", "cart", "cart:1").unwrap();
    }
    let mut glass = sandbox.tidegate(&format!("override -n {} --reason", prod.namespace));
    glass
        .arg("<!channel> & <http://127.0.0.1|*here*>")
        .run()
        .ok();
    let entries = await_entries(&prod, "", 2, no_gap);

    let requests = |received: &Received, count: usize| -> Vec<(String, Value)> {
        eventually("the notifications", || {
            match received.lock().unwrap().clone() {
                all if all.len() == count => Ok(all),
                all => Err(format!("{all:?}")),
            }
        })
    };
    for (head, event) in requests(&archived, 2) {
        assert!(
            head.contains("content-type: application/cloudevents+json"),
            "{head}"
        );
        assert!(head.contains("authorization: Bearer HUSH"), "{head}");
        let entry = entries
            .iter()
            .find(|entry| entry["id"] == event["id"])
            .unwrap();
        assert_eq!(event["specversion"], "1.0");
        assert_eq!(
            event["type"],
            format!("io.tidegate.{}", entry["type"].as_str().unwrap())
        );
        assert_eq!(
            [&event["data"]["user"], &event["data"]["environment"]],
            [&entry["user"], &json!("prod")]
        );
    }
    let message = &requests(&chatted, 1)[0].1;
    let text = message["text"].as_str().unwrap();
    assert!(
        text.contains("&lt;!channel&gt; &amp; &lt;http") && text.contains("by admin"),
        "{text}"
    );
    assert_eq!(message["mrkdwn"], false);
    drop(down);
    eventually("the failure to be logged", || {
        let log = sandbox.log("controller");
        assert!(!log.contains("HUSH"), "{log}");
        if log.contains("an entry was not delivered") {
            Ok(())
        } else {
            Err(log)
        }
    });
}
