//! The names and types that a gate's expressions may read.

use std::sync::LazyLock;

use tidegate_cel::{Declarations, Type};

const DAYS: &[&str] = &[
    "Monday",
    "Tuesday",
    "Wednesday",
    "Thursday",
    "Friday",
    "Saturday",
    "Sunday",
];
const DEPLOYERS: &[&str] = &[
    "kubectl", "argocd", "flux", "helm", "fleet", "tidegate", "other",
];

/// What other hosts of CEL in Kubernetes offer and a gate does not.
const ABSENT: &[(&str, &str)] = &[
    (
        "authorizer",
        "a gate makes no calls to the API server, so test release.user or release.groups",
    ),
    ("self", "write object"),
    ("oldSelf", "write oldObject"),
];

/// The context of every gate.
pub fn gate() -> &'static Declarations {
    static GATE: LazyLock<Declarations> = LazyLock::new(|| Declarations {
        variables: vec![
            ("now", Type::TIMESTAMP),
            ("schedule", schedule()),
            (
                "environment",
                Type::object([
                    ("name", Type::STRING),
                    ("approval", Type::STRING),
                    ("labels", labels()),
                ]),
            ),
            ("release", release()),
            ("bundle", bundle()),
            ("previousBundle", Type::object([("version", Type::STRING)])),
            ("delegation", Type::object([("status", Type::STRING)])),
            ("externalApproval", Type::map(Type::DYN)),
            ("metrics", Type::map(metric())),
            ("checks", Type::map(check())),
            ("upstream", Type::map(upstream())),
            (
                "changewindow",
                Type::map_with(Type::BOOL, &["isBlocked", "isAllowed"]),
            ),
            (
                "evaluations",
                Type::map(Type::object([
                    ("passed", Type::BOOL),
                    ("failures", strings()),
                ])),
            ),
            ("params", Type::DYN),
            ("object", Type::DYN),
            ("oldObject", Type::DYN),
            ("request", Type::DYN),
            ("namespaceObject", Type::DYN),
        ],
        absent: ABSENT,
    });
    &GATE
}

fn strings() -> Type {
    Type::list(Type::STRING)
}

fn labels() -> Type {
    Type::map(Type::STRING)
}

fn schedule() -> Type {
    Type::object([
        ("isWeekend", Type::BOOL),
        ("hour", Type::INT),
        ("minute", Type::INT),
        ("dayOfWeek", Type::OneOf(DAYS)),
        ("date", Type::STRING),
        ("day", Type::INT),
        ("month", Type::INT),
        ("year", Type::INT),
    ])
}

fn release() -> Type {
    let approval = [
        ("user", Type::STRING),
        ("groups", strings()),
        ("reason", Type::STRING),
    ];
    Type::object([
        ("app", Type::STRING),
        ("workload", Type::STRING),
        ("version", Type::STRING),
        ("kind", Type::STRING),
        ("namespace", Type::STRING),
        ("user", Type::STRING),
        ("groups", strings()),
        ("deployer", Type::OneOf(DEPLOYERS)),
        ("images", strings()),
        ("newImages", strings()),
        ("podSpec", Type::DYN),
        ("containers", Type::list(Type::DYN)),
        ("isRollback", Type::BOOL),
        ("approvals", Type::list(Type::object(approval))),
    ])
}

fn bundle() -> Type {
    let metadata = [
        ("name", Type::STRING),
        ("namespace", Type::STRING),
        ("labels", labels()),
        ("annotations", labels()),
    ];
    let provenance =
        ["author", "commitSHA", "ciRunURL", "rollbackOf"].map(|name| (name, Type::STRING));
    let intent = [
        ("targetEnvironment", Type::STRING),
        ("target", Type::STRING),
        ("skipEnvironments", strings()),
    ];
    let pull_request = [("isApproved", Type::BOOL), ("approvalCount", Type::INT)];
    Type::object([
        ("type", Type::OneOf(&["image", "config", "mixed"])),
        ("version", Type::STRING),
        ("images", strings()),
        ("labels", labels()),
        ("metadata", Type::object(metadata)),
        ("provenance", Type::object(provenance)),
        ("intent", Type::object(intent)),
        ("upstreamSoakMinutes", Type::INT),
        ("pr", Type::map(Type::object(pull_request))),
    ])
}

fn metric() -> Type {
    Type::object([
        ("value", Type::STRING),
        ("result", Type::OneOf(&["Pass", "Fail", ""])),
        ("reason", Type::STRING),
    ])
}

fn check() -> Type {
    Type::object([
        ("passed", Type::BOOL),
        ("value", Type::DYN),
        ("reason", Type::STRING),
    ])
}

fn upstream() -> Type {
    Type::object([
        ("soakMinutes", Type::INT),
        ("recentSuccessCount", Type::INT),
        ("recentFailureCount", Type::INT),
        ("lastPromotedAt", Type::STRING),
    ])
}
