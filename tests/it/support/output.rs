//! Running a command to its end, and assertions on how it went.

use std::fmt;
use std::io::{Seek, Write};
use std::process::Command;

use serde_json::Value;

#[must_use = "assert how the command ended"]
pub struct Output {
    command: String,
    /// `None` when a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub trait Run {
    fn run_with_input(&mut self, input: impl AsRef<[u8]>) -> Output;

    fn run(&mut self) -> Output {
        self.run_with_input("")
    }
}

impl Run for Command {
    fn run_with_input(&mut self, input: impl AsRef<[u8]>) -> Output {
        let mut stdin = tempfile::tempfile().unwrap();
        stdin.write_all(input.as_ref()).unwrap();
        stdin.rewind().unwrap();
        let command = format!(
            "{:?} {:?}",
            self.get_program(),
            Vec::from_iter(self.get_args())
        );
        let output = self.stdin(stdin).output();
        let output = output.unwrap_or_else(|error| panic!("cannot run {command}: {error}"));
        Output {
            command,
            code: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }
}

impl Output {
    pub fn succeeded(&self) -> bool {
        self.code == Some(0)
    }

    #[track_caller]
    pub fn ok(&self) -> &Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert_eq!(self.code, Some(code), "{self}");
        self
    }

    /// It failed, and its standard error has every one of `reasons`.
    #[track_caller]
    pub fn fails(&self, reasons: &[&str]) -> &Self {
        assert!(!self.succeeded(), "expected a failure: {self}");
        self.says(reasons)
    }

    /// The webhook refused it, as opposed to RBAC, a schema or a failed call.
    #[track_caller]
    pub fn denied(&self, reasons: &[&str]) -> &Self {
        self.fails(&["denied the request"]).says(reasons)
    }

    #[track_caller]
    pub fn warned(&self, reasons: &[&str]) -> &Self {
        self.ok().says(&["Warning:"]).says(reasons)
    }

    /// Its standard error has every one of `texts`.
    #[track_caller]
    pub fn says(&self, texts: &[&str]) -> &Self {
        for text in texts {
            assert!(self.stderr.contains(text), "expected {text:?}: {self}");
        }
        self
    }

    #[track_caller]
    pub fn never_says(&self, text: &str) -> &Self {
        assert!(!self.stderr.contains(text), "unexpected {text:?}: {self}");
        self
    }

    /// Its standard output has every one of `texts`.
    #[track_caller]
    pub fn prints(&self, texts: &[&str]) -> &Self {
        for text in texts {
            assert!(self.stdout.contains(text), "expected {text:?}: {self}");
        }
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self}"))
    }

    /// The entry with this `name` in the JSON list that it printed.
    #[track_caller]
    pub fn entry_named(&self, name: &str) -> Value {
        let list = self.json();
        let found = list
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["name"] == name);
        found
            .unwrap_or_else(|| panic!("no {name} in {list}"))
            .clone()
    }

    /// For [`eventually`](super::eventually): itself, as an error unless `holds`.
    pub fn check(self, holds: impl FnOnce(&Self) -> bool) -> Result<Self, Self> {
        if holds(&self) { Ok(self) } else { Err(self) }
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            command,
            code,
            stdout,
            stderr,
        } = self;
        write!(
            f,
            "{command}\nexit: {code:?}\nstdout:\n{stdout}\nstderr:\n{stderr}"
        )
    }
}
