//! What a Bundle's files and options say about how to render it.

use std::collections::HashSet;

use sha2::{Digest, Sha256};
use tidegate_api::fleet::{HelmOptions, Options};
use tidegate_delivery::{inside, kustomize};

use super::error::Error;
use super::files::Files;
use super::paths::{join, shown};

pub(super) const CHART_FILE: &str = "Chart.yaml";
pub(super) const FLEET_FILES: [&str; 2] = ["fleet.yaml", "fleet.yml"];

/// Where a Bundle's chart and kustomization are. With neither, the files are plain manifests.
pub(super) struct Layout {
    /// A folder or an archive.
    pub chart: Option<String>,
    pub kustomization: Option<String>,
}

impl Layout {
    /// A chart or folder that the options name must be there: anything else that the files might
    /// yield would replace what runs.
    pub(super) fn of(files: &Files, options: &Options) -> Result<Self, Error> {
        let (helm, dir) = (&options.helm, &options.kustomize.dir);
        let chart = chart(files, helm);
        if chart.is_none() && !(helm.chart.is_empty() && helm.repo.is_empty()) {
            let problem = format!("the Bundle has no chart {:?}", helm.chart);
            return Err(Error::at("helm.chart", problem));
        }
        let kustomization = inside(dir).and_then(|folder| {
            let mut paths = kustomize::FILE_NAMES.iter().map(|name| join(&folder, name));
            paths.find(|path| files.contains_key(path))
        });
        if kustomization.is_none() && !dir.is_empty() {
            let problem = format!("the Bundle has no kustomization.yaml in {}", shown(dir));
            return Err(Error::at("kustomize.dir", problem));
        }
        Ok(Self {
            chart,
            kustomization,
        })
    }

    pub(super) fn is_plain(&self) -> bool {
        self.chart.is_none() && self.kustomization.is_none()
    }
}

/// The error for values that nothing would read.
pub(super) fn values_without_chart() -> Error {
    Error::at("helm.values", "the Bundle has no chart to take them")
}

/// Where a Bundle keeps a chart that came from outside its folder.
pub(super) fn fetched_folder(helm: &HelmOptions) -> String {
    let sum = Sha256::digest(format!("{}:{}:{}", helm.chart, helm.repo, helm.version));
    format!(".chart/{}", hex::encode(sum))
}

pub(super) fn chart(files: &Files, helm: &HelmOptions) -> Option<String> {
    let fetched = fetched_folder(helm);
    // Fleet's own command keeps the archive's top folder.
    let mut below = (files.range(fetched.clone()..).map(|entry| entry.0))
        .take_while(|name| name.starts_with(&fetched));
    let is_chart = |folder: &String| files.contains_key(&join(folder, CHART_FILE));
    let local = inside(&helm.chart).filter(|_| helm.repo.is_empty());
    (Some(fetched.clone()).filter(is_chart))
        .or_else(|| {
            below.find_map(|name| match split(name) {
                (folder, CHART_FILE) if split(folder).0 == fetched => Some(folder.to_owned()),
                _ => None,
            })
        })
        .or(local.filter(|path| is_chart(path) || files.contains_key(path)))
}

/// A path's folder and last part.
pub(super) fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// The folders below the top that hold a file with one of these names.
pub(super) struct NestedFolders(HashSet<String>);

impl NestedFolders {
    pub(super) fn by<'a>(marks: &[&str], paths: impl Iterator<Item = &'a String>) -> Self {
        let marked = paths
            .map(|path| split(path))
            .filter(|parts| marks.contains(&parts.1));
        Self(marked.map(|parts| parts.0.to_owned()).collect())
    }

    pub(super) fn holds(&self, path: &str) -> bool {
        (path.match_indices('/')).any(|(end, _)| self.0.contains(&path[..end]))
    }
}

pub(super) fn has_extension(path: &str, extensions: &[&str]) -> bool {
    let extension = path.rsplit_once('.').map_or("", |parts| parts.1);
    extensions
        .iter()
        .any(|wanted| wanted.eq_ignore_ascii_case(extension))
}
