//! One release's folder under `tests/stored`.

use std::fs;
use std::path::{Path, PathBuf};

use jiff::civil::DateTime;
use jiff::{SignedDuration, Timestamp};
use regex::{Captures, Regex};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub const COMMANDS: &str = "commands.jsonl";
pub const OBJECTS: &str = "objects.jsonl";
pub const OFFLINE_SAMPLES: &str = "offline-samples.jsonl";
pub const CLUSTER_SAMPLES: &str = "cluster-samples.jsonl";
pub const PULL_REQUESTS: &str = "pull-requests.jsonl";
const RECORDED_AT: &str = "recorded-at.txt";
const CHANGES: &str = "changes.txt";

pub fn stored() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored")
}

pub struct Release {
    pub folder: PathBuf,
}

impl Release {
    pub fn all() -> Vec<Self> {
        let entries = fs::read_dir(stored()).unwrap();
        let mut folders: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
        folders.retain(|folder| folder.is_dir() && !folder.ends_with("scenario"));
        folders.sort();
        assert!(!folders.is_empty(), "no release is stored");
        folders.into_iter().map(|folder| Self { folder }).collect()
    }

    /// The manifests, policy tests and scripts that commands read.
    pub fn files(&self) -> PathBuf {
        self.folder.join("files")
    }

    pub fn text(&self, name: &str) -> String {
        let path = self.folder.join(name);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    /// A file with a JSON value on each line.
    pub fn read<T: DeserializeOwned>(&self, name: &str) -> Vec<T> {
        parse_lines(&self.text(name))
    }

    /// As [`Self::read`], with every time moved on by `shift`.
    pub fn read_shifted<T: DeserializeOwned>(&self, name: &str, shift: SignedDuration) -> Vec<T> {
        let time = Regex::new(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d").unwrap();
        let moved = |found: &Captures| (found[0].parse::<DateTime>().unwrap() + shift).to_string();
        parse_lines(&time.replace_all(&self.text(name), moved))
    }

    pub fn write<T: Serialize>(&self, name: &str, values: &[T]) {
        let line = |value| serde_json::to_string(value).unwrap() + "\n";
        fs::write(
            self.folder.join(name),
            String::from_iter(values.iter().map(line)),
        )
        .unwrap();
    }

    pub fn mark_recorded(&self) {
        let now = format!("{:.0}\n", Timestamp::now());
        fs::write(self.folder.join(RECORDED_AT), now).unwrap();
    }

    /// The time since the recording, in whole seconds. Shifted by this, no stored freeze,
    /// override or token has expired, whenever the test runs.
    pub fn age(&self) -> SignedDuration {
        let recorded: Timestamp = self.text(RECORDED_AT).trim().parse().unwrap();
        SignedDuration::from_secs(Timestamp::now().as_second() - recorded.as_second())
    }

    /// The starts of the differences that CHANGELOG.md announces.
    pub fn announced_changes(&self) -> Vec<String> {
        if !self.folder.join(CHANGES).exists() {
            return Vec::new();
        }
        entries(&self.text(CHANGES))
    }
}

/// The lines that are neither blank nor a comment.
pub fn entries(text: &str) -> Vec<String> {
    let is_entry = |line: &&str| !line.is_empty() && !line.starts_with('#');
    text.lines().filter(is_entry).map(String::from).collect()
}

fn parse_lines<T: DeserializeOwned>(text: &str) -> Vec<T> {
    let values = text.lines().map(|line| serde_json::from_str(line).unwrap());
    let values: Vec<_> = values.collect();
    assert!(!values.is_empty(), "a stored file is empty");
    values
}
