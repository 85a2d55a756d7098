//! Reads a staged chart and its values for what decides how it renders.

use std::fs;
use std::io;
use std::path::Path;

use sha2::{Digest, Sha256};
use walkdir::WalkDir;

/// The starts of the names of the functions and fields whose results differ between two renders.
const VARYING: [&str; 16] = [
    "rand",
    "shuffle",
    "uuidv4",
    "bcrypt",
    "htpasswd",
    "encryptAES",
    "genCA",
    "genPrivateKey",
    "genSelfSigned",
    "genSigned",
    "now",
    "ago",
    "IsInstall",
    "IsUpgrade",
    "Revision",
    "lookup",
];

#[derive(Default)]
pub(super) struct Inputs {
    digest: Sha256,
    pub uses_lookup: bool,
    /// Whether it tells an install from an upgrade, or reads `.Capabilities`.
    pub reads_cluster: bool,
    /// Whether the same inputs may render differently. It errs towards yes.
    pub varies: bool,
}

impl Inputs {
    pub(super) fn of_chart(folder: &Path) -> io::Result<Self> {
        let mut inputs = Self::default();
        for entry in WalkDir::new(folder).sort_by_file_name() {
            let entry = entry?;
            let name = entry.path().strip_prefix(folder).unwrap_or(entry.path());
            // A change to the manual is no reason for a new password.
            if entry.file_type().is_file()
                && name.file_name().is_none_or(|name| name != "README.md")
            {
                inputs.add(name.as_os_str().as_encoded_bytes());
                inputs.add(&fs::read(entry.path())?);
            }
        }
        Ok(inputs)
    }

    /// Any file or value may be a template, since `tpl` runs text.
    pub(super) fn add(&mut self, bytes: &[u8]) {
        self.digest.update(Sha256::digest(bytes));
        for action in String::from_utf8_lossy(bytes).split("{{").skip(1) {
            // A quoted `}}` does not end an action, and a missed `lookup` would lose a password.
            self.uses_lookup |= words(action).any(|word| word == "lookup");
            let action = action.split("}}").next().unwrap_or_default();
            self.reads_cluster |= words(action)
                .any(|word| matches!(word, "IsInstall" | "IsUpgrade" | "Capabilities"));
            self.varies |= self.uses_lookup
                || words(action).any(|word| VARYING.iter().any(|start| word.starts_with(start)));
        }
    }

    pub(super) fn digest(&self) -> String {
        hex::encode(self.digest.clone().finalize())
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_ascii_alphanumeric())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_can_change_by_itself_varies() {
        for (text, varies, uses_lookup) in [
            (
                "# for now\n{{ range .Values.a }}random{{ end }}",
                false,
                false,
            ),
            ("{{ randAlphaNum 16 }}", true, false),
            ("{{ if .Release.IsUpgrade }}", true, false),
            ("{{ print \"}}\" (lookup \"v1\") }}", true, true),
        ] {
            let mut inputs = Inputs::default();
            inputs.add(text.as_bytes());
            assert_eq!(
                (inputs.varies, inputs.uses_lookup),
                (varies, uses_lookup),
                "{text}"
            );
        }
    }
}
