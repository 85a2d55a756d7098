//! `cargo install --git` with no package name needs one package with a binary. It looks at examples
//! only when there is none.

use std::fs;
use std::path::{Path, PathBuf};

/// The folders below `folder` that hold a Cargo.toml. Like cargo, it skips hidden ones and `target`.
fn packages(folder: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = entry.file_name();
        let is_skipped = name == "target" || name.as_encoded_bytes().starts_with(b".");
        if entry.file_type().unwrap().is_dir() && !is_skipped {
            let path = entry.path();
            found.extend(packages(&path));
            found.extend(path.join("Cargo.toml").exists().then_some(path));
        }
    }
    found
}

#[test]
fn only_the_root_package_has_something_to_install() {
    let packages = packages(Path::new(env!("CARGO_MANIFEST_DIR")));
    assert!(!packages.is_empty());
    for package in packages {
        let manifest = fs::read_to_string(package.join("Cargo.toml")).unwrap();
        assert!(!manifest.contains("[[bin]]"), "{package:?} has a [[bin]]");
        for path in ["src/main.rs", "src/bin"] {
            assert!(!package.join(path).exists(), "{package:?} has {path}");
        }
    }
}
