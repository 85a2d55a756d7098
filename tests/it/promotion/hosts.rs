//! GitHub and GitLab, as loopback servers written from their API documentation. Git itself is
//! passed on to Gitea.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use reqwest::StatusCode;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::app::{App, reviewed};
use super::stand_in::{Reply, Request, StandIn, reply};
use crate::support::fixtures::With;
use crate::support::until;

const HEAD: &str = "0123456789abcdef";

type Requests = Arc<Mutex<Vec<Value>>>;
/// Answers a method and a path below the repository's.
type Api = fn(&Request, &str, &mut Vec<Value>) -> Reply;

/// One item a page, so that every list is paged.
fn page(request: &Request, items: &[Value]) -> Reply {
    let page: usize = request.query("page").parse().unwrap_or(1);
    let link = format!("<{}?page={}>; rel=\"next\"", request.uri.path(), page + 1);
    let headers = Vec::from_iter((page < items.len()).then_some(("link", link.as_str())));
    reply(
        200,
        &headers,
        &items.iter().skip(page - 1).take(1).cloned().collect(),
    )
}

/// Which pull request a path is about.
fn index_in(parts: &[&str]) -> usize {
    let number = parts.get(1).and_then(|number| number.parse::<usize>().ok());
    number.map_or(0, |number| number - 1)
}

/// The first creation takes effect but is answered as a duplicate, as when an attempt went unheard.
fn github(request: &Request, path: &str, pulls: &mut Vec<Value>) -> Reply {
    let parts = Vec::from_iter(path.split('/'));
    let index = index_in(&parts);
    match (request.method.as_str(), &parts[..]) {
        ("GET", ["pulls"]) => {
            let (head, state) = (request.query("head"), request.query("state"));
            let wanted = |pull: &&Value| {
                (head.is_empty() || pull["head"]["label"] == head)
                    && (state == "all" || pull["state"] == state)
            };
            page(
                request,
                &Vec::from_iter(pulls.iter().filter(wanted).cloned()),
            )
        }
        ("POST", ["pulls"]) => {
            let (asked, number) = (request.json(), pulls.len() + 1);
            assert_eq!(asked["base"], "main");
            let head = json!({"sha": HEAD, "ref": asked["head"], "label": format!("shop:{}", asked["head"].as_str().unwrap()), "repo": {"id": 1}});
            pulls.push(json!({"number": number, "state": "open", "html_url": format!("https://hub.test/pull/{number}"),
                "body": asked["body"], "head": head, "base": {"repo": {"id": 1}}, "merged_at": null}));
            match number {
                1 => reply(
                    422,
                    &[],
                    &json!({"message": "Validation Failed", "errors": [{"message": "A pull request already exists"}]}),
                ),
                _ => reply(201, &[], &pulls[number - 1]),
            }
        }
        // The first answer after a merge shows only that it is closed.
        ("GET", ["pulls", _])
            if pulls[index]["merged"] == true && pulls[index]["seen"].is_null() =>
        {
            pulls[index]["seen"] = true.into();
            let torn = pulls[index].clone().with("/merged", false);
            reply(200, &[], &torn.with("/merged_at", Value::Null))
        }
        ("GET", ["pulls", _]) => reply(200, &[], &pulls[index]),
        ("PATCH", ["pulls", _]) => {
            pulls[index]["state"] = request.json()["state"].take();
            reply(200, &[], &pulls[index])
        }
        ("GET", ["pulls", _, "reviews"]) => {
            // Ann and Bob count. Cyd may only read, Dan approved an earlier commit, and Eve is a stranger.
            let reviews = [
                ("ann", "MEMBER", "CHANGES_REQUESTED", HEAD),
                ("bob", "NONE", "APPROVED", HEAD),
                ("ann", "MEMBER", "APPROVED", HEAD),
                ("bob", "NONE", "COMMENTED", HEAD),
                ("cyd", "MEMBER", "APPROVED", HEAD),
                ("dan", "OWNER", "APPROVED", "earlier"),
                ("eve", "NONE", "CHANGES_REQUESTED", HEAD),
            ];
            let reviews = reviews.map(|(login, association, state, commit)| {
                json!({"user": {"login": login}, "author_association": association, "state": state, "commit_id": commit})
            });
            page(request, &reviews)
        }
        ("GET", ["collaborators", "bob", "permission"]) => {
            reply(200, &[], &json!({"permission": "write"}))
        }
        ("GET", ["collaborators", "cyd", "permission"]) => {
            reply(200, &[], &json!({"permission": "read"}))
        }
        ("POST", ["statuses", HEAD]) => reply(201, &[], &json!({})),
        ("POST", ["issues", _, "labels"]) => {
            pulls[index]["labels"] = request.json()["labels"].take();
            reply(200, &[], &json!([]))
        }
        _ => reply(404, &[], &json!({"message": "Not Found"})),
    }
}

fn on_day(day: u8) -> Value {
    format!("2026-01-0{day}T00:00:00.000Z").into()
}

fn gitlab(request: &Request, path: &str, merges: &mut Vec<Value>) -> Reply {
    let parts = Vec::from_iter(path.split('/'));
    let index = index_in(&parts);
    match (request.method.as_str(), &parts[..]) {
        ("GET", ["merge_requests"]) => {
            let (branch, state) = (request.query("source_branch"), request.query("state"));
            let wanted = |merge: &&Value| {
                (branch.is_empty() || merge["source_branch"] == branch)
                    && (state == "all" || merge["state"] == state)
            };
            page(
                request,
                &Vec::from_iter(merges.iter().filter(wanted).cloned()),
            )
        }
        ("POST", ["merge_requests"]) => {
            let (asked, iid) = (request.json(), merges.len() + 1);
            assert_eq!(asked["target_branch"], "main");
            let labels = Vec::from_iter(asked["labels"].as_str().unwrap().split(','));
            merges.push(json!({"id": 900 + iid, "iid": iid, "state": "opened", "web_url": format!("https://lab.test/-/merge_requests/{iid}"),
                "description": asked["description"], "source_branch": asked["source_branch"], "labels": labels,
                "sha": HEAD, "source_project_id": 1, "target_project_id": 1}));
            match iid {
                1 => reply(
                    409,
                    &[],
                    &json!({"message": ["Another open merge request already exists for this source branch: !1"]}),
                ),
                _ => reply(201, &[], &merges[iid - 1]),
            }
        }
        ("GET", ["merge_requests", _]) => reply(200, &[], &merges[index]),
        ("PUT", ["merge_requests", _]) if request.json()["state_event"] == "close" => {
            merges[index]["state"] = "closed".into();
            reply(200, &[], &merges[index])
        }
        // Dan approved before the last push. The time of Bob's approval is only in a note.
        ("GET", ["merge_requests", _, "approvals"]) => {
            let approvals = [("ann", on_day(4)), ("bob", Value::Null), ("dan", on_day(2))]
                .map(|(name, at)| json!({"user": {"username": name}, "approved_at": at}));
            reply(200, &[], &json!({"approved_by": approvals}))
        }
        ("GET", ["merge_requests", _, "versions"]) => page(
            request,
            &[(HEAD, 3), ("earlier", 1)]
                .map(|(commit, day)| json!({"head_commit_sha": commit, "created_at": on_day(day)})),
        ),
        ("GET", ["merge_requests", _, "notes"]) => page(
            request,
            &[
                json!({"system": true, "body": "approved this merge request", "author": {"username": "bob"}, "created_at": on_day(4)}),
            ],
        ),
        ("GET", ["merge_requests", _, "reviewers"]) => page(
            request,
            &["approved", "requested_changes"].map(|state| json!({"state": state})),
        ),
        ("POST", ["statuses", HEAD]) => reply(201, &[], &json!({})),
        _ => reply(404, &[], &json!({"message": "404 Not Found"})),
    }
}

struct Host {
    provider: &'static str,
    /// The repository's path in the API, with NAME for its name.
    root: &'static str,
    /// The header that carries the token, and what stands before that.
    credential: (&'static str, &'static str),
    api: Api,
    /// The status of the first answer, and its rate limit headers.
    limited: (u16, [&'static str; 2]),
    merged: Value,
    /// The path that the host lives under.
    prefix: &'static str,
    is_approved: bool,
}

fn exercise(host: Host) {
    let app = App::shared();
    let (gitea, requests, is_limited) = (
        app.repository.gitea,
        Requests::default(),
        AtomicBool::new(true),
    );
    let (root, stored) = (
        host.root.replace("NAME", &app.repository.name),
        requests.clone(),
    );
    let Host {
        credential: (header, scheme),
        limited: (status, [remaining, reset]),
        api,
        prefix,
        ..
    } = host;
    let opens = Arc::new(Mutex::new(0));
    let server = StandIn::start(move |request| {
        let Some(uri) = request
            .uri
            .to_string()
            .strip_prefix(prefix)
            .map(String::from)
        else {
            return reply(404, &[], &Value::Null);
        };
        let request = &Request {
            uri: uri.parse().unwrap(),
            ..request.clone()
        };
        let Some(path) = request.uri.path().strip_prefix(&root) else {
            return request.forward(gitea);
        };
        let (now, mut opens) = (jiff::Timestamp::now().as_second(), opens.lock().unwrap());
        if request.header(header) != format!("{scheme}{}", gitea.token) || now < *opens {
            return reply(
                401,
                &[],
                &json!({"message": "a bad token, or a request before the limit was reset"}),
            );
        }
        if is_limited.swap(false, SeqCst) {
            *opens = now + 2;
            return reply(
                status,
                &[(remaining, "0"), (reset, &opens.to_string())],
                &json!({"message": "slow down"}),
            );
        }
        let (status, mut headers, body) = api(request, path, &mut stored.lock().unwrap());
        let tag = format!("\"{}\"", hex::encode(Sha256::digest(&body)));
        if request.header("if-none-match") == tag {
            return (StatusCode::NOT_MODIFIED, Default::default(), Vec::new());
        }
        headers.insert("etag", tag.parse().unwrap());
        (status, headers, body)
    });
    let pipeline = app
        .pipeline("cart", &[app.stage("prod", reviewed())])
        .with("/spec/git/provider", host.provider);
    app.create(
        "pipelines",
        &pipeline.with(
            "/spec/git/url",
            app.repository
                .url
                .replace(&gitea.url, &(server.url() + prefix)),
        ),
    );

    app.release("v1");
    assert_eq!(
        app.await_step("v1", "prod", "WaitingForMerge", "")["outputs"]["prNumber"],
        "1"
    );
    app.release("v2");
    app.await_step("v2", "prod", "WaitingForMerge", "");
    let record = format!("prstatuses/prstatus-v2-{}", app.prod.environment);
    assert_eq!(
        app.await_field(&record, "/status/approvalCount", "2")["status"]["approved"],
        host.is_approved
    );
    until("two more polls, which ask only for changes", || {
        let polls = server.seen("GET").into_iter();
        let polls = polls.filter(|poll| poll.uri.path().ends_with("/2"));
        polls
            .filter(|poll| !poll.header("if-none-match").is_empty())
            .count()
            >= 2
    });
    // Each pull request's status is sent once at most.
    let statuses = server.seen("POST").into_iter();
    let statuses = statuses.filter(|post| post.uri.path().ends_with(HEAD));
    let statuses = Vec::from_iter(statuses.map(|post| post.json()));
    assert!(matches!(statuses.len(), 1 | 2), "{statuses:?}");
    assert_eq!(statuses[0]["state"], "success");
    {
        let mut requests = requests.lock().unwrap();
        assert_eq!(
            (requests.len(), &requests[0]["state"]),
            (2, &json!("closed"))
        );
        assert_eq!(
            requests[1]["labels"],
            json!(["kardinal", "kardinal/promotion"])
        );
        json_patch::merge(
            &mut requests[1],
            &host
                .merged
                .with("/merged_at", "2026-01-02T03:04:05.000Z")
                .with("/merge_commit_sha", "abcdef12"),
        );
    }
    let step = app.await_step("v2", "prod", "HealthChecking", "");
    assert_eq!(
        (&step["mergedBy"], &step["outputs"]["commitSHA"]),
        (&json!("ann"), &json!("abcdef12"))
    );
    assert_eq!(
        app.read(&record)["status"]["mergedAt"],
        "2026-01-02T03:04:05Z"
    );
}

#[test]
fn github_pull_requests() {
    exercise(Host {
        provider: "github",
        root: "/api/v3/repos/shop/NAME/",
        credential: ("authorization", "Bearer "),
        api: github,
        limited: (403, ["x-ratelimit-remaining", "x-ratelimit-reset"]),
        merged: json!({"state": "closed", "merged": true, "merged_by": {"login": "ann"}}),
        prefix: "",
        is_approved: true,
    });
}

#[test]
fn gitlab_merge_requests() {
    exercise(Host {
        provider: "gitlab",
        root: "/api/v4/projects/shop%2FNAME/",
        credential: ("private-token", ""),
        api: gitlab,
        limited: (429, ["ratelimit-remaining", "ratelimit-reset"]),
        merged: json!({"state": "merged", "merge_user": {"username": "ann"}}),
        prefix: "/gitlab",
        is_approved: false,
    });
}
