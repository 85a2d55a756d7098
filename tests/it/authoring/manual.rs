//! The manual says what happens, and its links lead somewhere.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use regex::Regex;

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
    assert!(!steps.is_empty(), "no command was found");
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
    let (page, folder) = (page("start/tutorial"), Folder::new());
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

fn page(name: &str) -> String {
    fs::read_to_string(in_repository(&format!("docs/{name}.md"))).unwrap()
}

#[test]
fn the_offline_guides_print_what_they_show() {
    for name in [
        "guides/write-gates",
        "guides/calendars",
        "guides/from-kyverno",
        "guides/from-gatekeeper",
        "guides/native-policies",
    ] {
        let (page, folder) = (page(name), Folder::new());
        for (line, shown) in steps(&page, &folder) {
            let output = shell(&folder, line).run();
            assert!(is_as_shown(&output, shown), "{line}: {}", output.stdout);
        }
    }
}

/// They follow one another on one cluster, as a reader would take them.
#[test]
fn the_guides_on_a_cluster_print_what_they_show() {
    let (sandbox, folder) = (support::private(&[]), Folder::new());
    let file = folder.0.path().join("status/incidents.json");
    let status_page = serve(move |_| fs::read_to_string(&file).ok());
    for name in [
        "start/sandbox",
        "guides/freeze",
        "guides/soak",
        "guides/approvals",
        "guides/checks",
        "guides/override",
        "guides/audit",
        "guides/exceptions",
        "guides/record",
    ] {
        let page = page(name).replace("127.0.0.1:8000", &status_page.to_string());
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
}

/// On the shared sandbox, so with an environment and a registry of its own.
#[test]
fn the_guide_to_signed_images_prints_what_it_shows() {
    let (sandbox, folder, ci) = (support::shared(), Folder::new(), crate::images::Ci::start());
    let page = page("guides/images").replace("127.0.0.1:5055", &ci.host);
    let page = page
        .replace(": prod}", ": signed-prod}")
        .replace("=prod", "=signed-prod");
    for (line, shown) in steps(&page, &folder) {
        eventually(line, || {
            let output = shell(&folder, line)
                .env("KUBECONFIG", sandbox.dir.join("kubeconfig"))
                .run();
            is_as_shown(&output, shown)
                .then_some(())
                .ok_or(output.stdout)
        });
    }
    for object in ["policygate/signed-by-ci", "imagetrust/ci"] {
        sandbox
            .kubectl(&format!("-n platform-policies delete {object}"))
            .ok();
    }
}

/// The Markdown files in `folder` and below, but for those in hidden folders and cargo's output.
fn markdown_files(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let (path, name) = (entry.path(), entry.file_name().into_string().unwrap());
        if entry.file_type().unwrap().is_dir() && !name.starts_with('.') && name != "target" {
            files.extend(markdown_files(&path));
        } else if name.ends_with(".md") {
            files.push(path);
        }
    }
    files
}

/// A page's lines, less its code blocks.
fn prose(page: &Path) -> Vec<String> {
    let (text, mut is_code) = (fs::read_to_string(page).unwrap(), false);
    let lines = text.lines().filter(|line| {
        is_code ^= line.trim_start().starts_with("```");
        !is_code
    });
    lines.map(str::to_owned).collect()
}

/// The anchors that GitHub gives a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let headings = prose(page).into_iter().filter(|line| line.starts_with('#'));
    let anchor = |heading: String| {
        let words = heading.trim_start_matches('#').trim().to_lowercase();
        let kept = |c: char| c.is_alphanumeric() || " -_".contains(c);
        words.replace(|c| !kept(c), "").replace(' ', "-")
    };
    headings.map(anchor).collect()
}

/// Each relative link of a page, as a path and an anchor, which may be empty.
fn links(page: &Path) -> Vec<(PathBuf, String)> {
    let pattern = Regex::new(r"`[^`\n]*`|\]\(([^)#\s]*)#?([^)\s]*)\)").unwrap();
    let text = prose(page).join("\n");
    let links = pattern.captures_iter(&text).filter_map(|found| {
        let path = match found.get(1)?.as_str() {
            "" => page.to_owned(),
            url if url.contains(':') => return None,
            path => page.with_file_name(path),
        };
        Some((path, found[2].to_owned()))
    });
    links.collect()
}

#[test]
fn every_link_leads_somewhere() {
    let mut broken = Vec::new();
    for page in markdown_files(&in_repository("")) {
        for (path, anchor) in links(&page) {
            if !path.exists() || !(anchor.is_empty() || anchors(&path).contains(&anchor)) {
                broken.push(format!("{}: {}#{anchor}", page.display(), path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{}", broken.join("\n"));
}

#[test]
fn every_page_is_in_an_index() {
    let mut pages = markdown_files(&in_repository("docs").canonicalize().unwrap());
    let indexes = Vec::from_iter(pages.extract_if(.., |page| page.ends_with("README.md")));
    let listed = indexes.iter().flat_map(|index| links(index));
    let listed = Vec::from_iter(listed.filter_map(|(path, _)| path.canonicalize().ok()));
    pages.retain(|page| !listed.contains(page));
    assert!(pages.is_empty(), "docs/README.md lacks {pages:?}");
}
