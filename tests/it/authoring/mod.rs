//! The commands of gates' authors and of whoever is on call, and the ready-made gates.

mod check;
mod defaults;
mod explain;
mod freeze_role;
mod live;
mod manual;
mod mistakes;
mod operate;
mod outcomes;
mod policies;
mod scope;
mod scoped_freezes;
mod suites;
mod tools;
mod waiting;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::fixtures::{deployment, gate};
use crate::support::{Output, Run, scratch, tidegate};

const SATURDAY: &str = "2027-01-09T12:00:00Z";
const MONDAY: &str = "2027-01-11T00:00:00Z";

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A folder in which commands run.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(scratch())
    }

    /// With the Deployment `cart.yaml`, and `weekend.yaml`, a gate for prod.
    fn with_samples() -> Self {
        let spec = json!({"expression": "!schedule.isWeekend", "message": "Not at weekends"});
        let folder = Self::new();
        folder.write("cart.yaml", deployment("cart", "cart:1"));
        folder.write("weekend.yaml", gate("no-weekend", "prod", spec));
        folder
    }

    fn write(&self, name: &str, content: impl ToString) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content.to_string()).unwrap();
    }

    fn write_all(&self, name: &str, objects: &[Value]) {
        self.write(
            name,
            objects
                .iter()
                .map(|it| format!("---\n{it}\n"))
                .collect::<String>(),
        );
    }

    fn inside(&self, mut command: Command) -> Command {
        command.current_dir(self.0.path());
        for variable in ["NO_COLOR", "CLICOLOR_FORCE"] {
            command.env_remove(variable);
        }
        command
    }

    /// `line` is split at white space.
    fn command(&self, line: &str) -> Command {
        let mut command = self.inside(tidegate());
        command.args(line.split_whitespace());
        command
    }

    fn run(&self, line: &str) -> Output {
        self.command(line).run()
    }
}
