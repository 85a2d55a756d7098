//! Approvals, and `tidegate approve`.

mod direct;
mod sets;

use std::process::Command;

use serde_json::json;

use crate::support::{Kubectl, Run, Tenant, tidegate};

const COMMAND: &str = "approval alone would open it: tidegate approve ";

/// Asks for a second person in `team`, and gives one who may approve.
pub fn require_approval(team: &Tenant) -> Kubectl {
    let spec =
        json!({"expression": "size(release.approvals) >= 1", "message": "needs a second person"});
    team.org_gate("second", spec);
    team.user("ann", "tidegate-approver")
}

pub fn approve(user: &Kubectl, line: &str) -> Command {
    let mut command = tidegate();
    command.env("KUBECONFIG", user.own_kubeconfig());
    command.arg("approve").args(line.split_whitespace());
    command
}

/// The arguments of the command in a denial or a hold, which says that approval is enough.
#[track_caller]
pub fn suggested(denial: &str) -> String {
    let (_, rest) = denial
        .split_once(COMMAND)
        .unwrap_or_else(|| panic!("{denial}"));
    let (arguments, _) = rest.split_once(" --reason TEXT").unwrap();
    format!("{arguments} --reason reviewed")
}

/// Runs that command, and checks that its diff has each of `lines`.
#[track_caller]
pub fn approve_as_told(user: &Kubectl, denial: &str, lines: &[&str]) -> String {
    let output = approve(user, &suggested(denial)).arg("--yes").run();
    output.ok().prints(lines).stdout.clone()
}
