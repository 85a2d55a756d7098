//! The tree of commands and flags, read from `-h`.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::compare::Differences;
use crate::support::{Run, tidegate};

#[derive(Serialize, Deserialize)]
pub struct CommandHelp {
    /// Such as `freeze list`.
    command: String,
    /// The flags and arguments that must be given.
    required: Vec<String>,
    /// One entry for each thing that a script can rely on, such as `--output short -o`,
    /// `--output value json` or `--output env TIDEGATE_OUTPUT`.
    accepts: BTreeSet<String>,
}

pub fn commands() -> Vec<CommandHelp> {
    let version = tidegate().arg("--version").run().ok().stdout.clone();
    let version = version.split_whitespace().last().unwrap();
    let (mut found, mut pending) = (Vec::new(), vec![String::new()]);
    while let Some(command) = pending.pop() {
        let output = tidegate().args(command.split_whitespace()).arg("-h").run();
        let (mut accepts, mut arguments) = (BTreeSet::new(), 0);
        for (heading, entry) in entries(&output.ok().stdout) {
            let first = entry.split_whitespace().next().unwrap();
            if heading == "Commands:" {
                pending
                    .extend((first != "help").then(|| format!("{command} {first}").trim().into()));
            } else if entry.starts_with('-') {
                accepts.extend(flag(&entry));
            } else if heading == "Arguments:" {
                arguments += 1;
                accepts.extend(properties(&format!("argument {arguments}"), &entry));
            }
        }
        // A default image is tagged with the version, so it changes with each release.
        accepts.retain(|property| !property.ends_with(&format!(":{version}")));
        let required = required(&output.stdout);
        found.push(CommandHelp {
            command,
            required,
            accepts,
        });
    }
    found.sort_by(|one, other| one.command.cmp(&other.command));
    found
}

pub fn compare(released: &[CommandHelp], today: &[CommandHelp], differences: &mut Differences) {
    for before in released {
        let place = format!("tidegate {}", before.command);
        let Some(after) = today.iter().find(|help| help.command == before.command) else {
            differences.note(&place, "is gone");
            continue;
        };
        for lost in before.accepts.difference(&after.accepts) {
            differences.note(&format!("{place} {lost}"), "is gone");
        }
        for name in &after.required {
            if !before.required.contains(name) {
                differences.note(&format!("{place} {name}"), "is now required");
            }
        }
    }
}

/// Each indented entry with its heading, and with its wrapped lines joined.
fn entries(help: &str) -> Vec<(&str, String)> {
    let (mut heading, mut entries) = ("", Vec::<(&str, String)>::new());
    for line in help.lines().filter(|line| !line.is_empty()) {
        let text = line.trim_start();
        match (line.len() - text.len(), entries.last_mut()) {
            (0, _) => heading = line,
            (2 | 6, _) => entries.push((heading, text.into())),
            (_, Some((_, entry))) => *entry += &format!("  {text}"),
            (_, None) => {}
        }
    }
    entries
}

/// Reads an entry such as `-o, --output <FORMAT>  What to print [default: text]`.
fn flag(entry: &str) -> Vec<String> {
    let signature = entry.split("  ").next().unwrap();
    let words: Vec<_> = signature.split([',', ' ']).collect();
    let name = words.iter().rfind(|word| word.starts_with('-')).unwrap();
    let mut found = properties(name, entry);
    if words[0] != *name {
        found.push(format!("{name} short {}", words[0]));
    }
    let takes = if signature.contains('<') {
        "a value"
    } else {
        "no value"
    };
    found.push(format!("{name} takes {takes}"));
    found
}

/// The name itself, and what the entry lists in square brackets.
fn properties(name: &str, entry: &str) -> Vec<String> {
    let entry = Vec::from_iter(entry.split_whitespace()).join(" ");
    let mut found = Vec::from_iter((!name.starts_with('-')).then(|| name.to_owned()));
    let labels = [
        ("env", "env"),
        ("default", "default"),
        ("possible values", "value"),
        ("aliases", "alias"),
        ("alias", "alias"),
    ];
    for (label, property) in labels {
        let Some((_, rest)) = entry.rsplit_once(&format!("[{label}: ")) else {
            continue;
        };
        let values = rest.split(']').next().unwrap().split(", ");
        // A default of several words is a description, which may be reworded.
        let values = values.filter(|value| !value.contains(' '));
        found.extend(values.map(|value| format!("{name} {property} {value}")));
    }
    found
}

/// What the first usage line has outside square brackets. Arguments go by their position.
fn required(help: &str) -> Vec<String> {
    let usage = help
        .lines()
        .find(|line| line.starts_with("Usage:"))
        .unwrap();
    let (mut found, mut arguments, mut is_value) = (Vec::new(), 0, false);
    for word in usage.split_whitespace() {
        if word.starts_with('-') {
            found.push(word.to_owned());
        } else if word.starts_with('<') && !is_value {
            arguments += 1;
            found.push(format!("argument {arguments}"));
        }
        is_value = word.starts_with('-') || word.contains("--");
    }
    found
}
