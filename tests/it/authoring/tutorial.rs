//! The guides say what happens.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use super::{Folder, in_repository};
use crate::support::prometheus::serve;
use crate::support::{self, Output, Run, eventually};

/// Saves each `yaml` block under the name in its first comment. Gives each `$` line of the `console`
/// blocks, with the lines below it.
fn steps<'a>(page: &'a str, folder: &Folder) -> Vec<(&'a str, &'a str)> {
    let mut steps = Vec::new();
    for block in page.split("```").skip(1).step_by(2) {
        if let Some(file) = block.strip_prefix("yaml\n") {
            folder.write(file.lines().next().unwrap().trim_start_matches("# "), file);
        }
        let lines = block
            .strip_prefix("console")
            .unwrap_or_default()
            .split("\n$ ")
            .skip(1);
        steps.extend(lines.map(|step| step.split_once('\n').unwrap_or((step, ""))));
    }
    assert!(steps.len() > 5, "only {} commands were found", steps.len());
    steps
}

fn shell(folder: &Folder, line: &str) -> Command {
    let programs = Path::new(env!("CARGO_BIN_EXE_tidegate")).parent().unwrap();
    let path = format!("{}:{}", programs.display(), env::var("PATH").unwrap());
    let mut shell = folder.inside(Command::new("sh"));
    shell
        .env_clear()
        .env("PATH", path)
        .env("HOME", folder.0.path());
    shell.args(["-c", &format!("exec 2>&1; {line}")]);
    shell
}

#[test]
fn the_tutorial_prints_what_it_shows() {
    let page = fs::read_to_string(in_repository("docs/tutorial.md")).unwrap();
    let folder = Folder::new();
    for (line, shown) in steps(&page, &folder) {
        let output = shell(&folder, line).run();
        assert_eq!(output.stdout.trim_end(), shown.trim_end(), "{line}");
    }
}

/// `...` stands for any text. A command that is shown with no output only has to succeed.
fn is_as_shown(output: &Output, shown: &str) -> bool {
    let mut parts = shown.trim_end().split("...");
    let rest = output.stdout.trim_end().strip_prefix(parts.next().unwrap());
    let rest = parts.fold(rest, |rest, part| Some(rest?.split_once(part)?.1));
    match shown {
        "" => output.succeeded(),
        _ => rest.is_some_and(|rest| rest.is_empty() || shown.trim_end().ends_with("...")),
    }
}

#[test]
fn the_change_policy_guide_prints_what_it_shows() {
    let (sandbox, folder) = (support::private(&[]), Folder::new());
    let file = folder.0.path().join("status/incidents.json");
    let status_page = serve(move |_| fs::read_to_string(&file).ok());
    let page = fs::read_to_string(in_repository("docs/change-policy.md")).unwrap();
    let page = page.replace("127.0.0.1:8000", &status_page.to_string());
    for (line, shown) in steps(&page, &folder) {
        // A reader is slower than the watches and the record.
        eventually(line, || {
            let output = shell(&folder, line)
                .env("KUBECONFIG", sandbox.dir.join("kubeconfig"))
                .run();
            is_as_shown(&output, shown)
                .then_some(())
                .ok_or(output.stdout)
        });
    }
}
