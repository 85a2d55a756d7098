//! What `helm dependency build` does, under the outbound policy.

use std::fs;
use std::path::{Path, PathBuf};

use super::download::{Access, download};
use super::error::Error;
use super::files::{self, Budget, Dependency};
use super::source::{Source, choose};
use crate::paths::inside;
use tidegate_clients::outbound::Outbound;

const MAX_DEPENDENCIES: usize = 50;

/// Downloads into `charts/` the dependencies that the chart in `folder` lacks, at the versions in
/// its `Chart.lock`. It does the same for the charts in `root` that it depends on. `access` gives
/// the login for a repository's URL.
pub async fn vendor(
    outbound: &Outbound,
    root: &Path,
    folder: &str,
    access: &(dyn Fn(&str) -> Access + Sync),
) -> Result<(), Error> {
    let (root, folder) = (root.canonicalize()?, folder.to_owned());
    let missing = tokio::task::spawn_blocking(move || missing(&root, &folder));
    let mut budget = Budget::default();
    for (chart, dependency) in missing.await.map_err(std::io::Error::other)?? {
        let source = Source {
            repo: dependency.repository,
            chart: dependency.name,
            version: dependency.version,
        };
        let named = |error: Error| Error::Dependency(source.chart.clone(), error.into());
        let archive = download(outbound, &source, &access(&source.repo))
            .await
            .map_err(named)?;
        let unpacked = tokio::task::spawn_blocking(move || {
            files::unpack(&*archive, &files::new_subchart(&chart)?, &mut budget)?;
            Ok(budget)
        });
        budget = unpacked
            .await
            .map_err(std::io::Error::other)?
            .map_err(named)?;
    }
    Ok(())
}

/// Each dependency to download, with the chart that needs it. The render reports the other errors.
fn missing(root: &Path, folder: &str) -> Result<Vec<(PathBuf, Dependency)>, Error> {
    let confined = |path: PathBuf| {
        path.canonicalize()
            .ok()
            .filter(|real| real.starts_with(root))
    };
    let mut pending = Vec::from_iter(inside(folder).and_then(|path| confined(root.join(path))));
    let mut seen = std::collections::HashSet::new();
    let (mut missing, mut budget) = (Vec::new(), Budget::default());
    while let Some(chart) = pending.pop() {
        if !chart.is_dir() || !seen.insert(chart.clone()) {
            continue;
        }
        let mut present = Vec::new();
        for subchart in files::subcharts(&chart)?.into_iter().filter_map(confined) {
            if subchart.is_dir() {
                present.push(files::metadata(&subchart)?.name);
                pending.push(subchart);
            } else {
                let unpacked = tempfile::tempdir()?;
                files::unpack(fs::File::open(subchart)?, unpacked.path(), &mut budget)?;
                present.push(files::metadata(unpacked.path())?.name);
            }
        }
        let locked = files::locked(&chart)?;
        for mut dependency in files::metadata(&chart)?.dependencies {
            if present.contains(&dependency.name) {
                continue;
            }
            present.push(dependency.name.clone());
            if let Some(path) = dependency.repository.strip_prefix("file://") {
                pending.extend(confined(chart.join(path)));
            } else if dependency.repository.contains("://") {
                pin(&mut dependency, &locked);
                missing.push((chart.clone(), dependency));
            }
        }
        if missing.len() > MAX_DEPENDENCIES {
            return Err(Error::Invalid(format!(
                "the chart lacks more than {MAX_DEPENDENCIES} dependencies"
            )));
        }
    }
    Ok(missing)
}

/// Takes the locked version, unless it is outside the dependency's range and so out of date.
fn pin(dependency: &mut Dependency, locked: &[Dependency]) {
    let versions = locked
        .iter()
        .filter(|entry| entry.name == dependency.name)
        .map(|entry| &*entry.version);
    if let Ok(version) = choose(&dependency.version, versions) {
        dependency.version = version.into();
    }
}
