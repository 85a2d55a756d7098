//! Puts into a Bundle every chart that one of its targets may need, so that agents fetch nothing.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::sync::Arc;

use tidegate_api::fleet::{BundleResource, BundleSpec, CustomizationMode, HelmOptions};
use tidegate_delivery::chart::{self, Access, Source};
use tidegate_delivery::inside;

use super::chart_login::LoginScope;
use super::error::{Error, blocking};
use super::files::{self, Files};
use super::layout::{self, CHART_FILE};
use super::origin::Origin;
use super::paths::join;

const MAX_CHARTS: usize = 20;

/// A fetched chart, as the resources in which [`super::render`] looks for the one that `helm` names.
pub(crate) fn chart_resources(
    helm: &HelmOptions,
    folder: &Path,
) -> Result<Vec<BundleResource>, Error> {
    files::to_resources("the chart", &placed(helm, folder, "", None)?)
}

fn placed(
    helm: &HelmOptions,
    root: &Path,
    folder: &str,
    settings: Option<&HashSet<String>>,
) -> Result<Files, Error> {
    let place = layout::fetched_folder(helm);
    let mut names = files::list(root, folder, settings.is_some())?;
    names.retain(|name| !settings.is_some_and(|all| all.contains(&join(folder, name))));
    let files = files::load(root, folder, names)?;
    let moved = files
        .into_iter()
        .map(|(name, bytes)| (join(&place, &name), bytes));
    Ok(moved.collect())
}

/// `folder` is the Bundle's, from `root`, and `settings` are the files that travel in no Bundle.
pub(super) async fn add(
    mut files: Files,
    root: &Path,
    folder: &str,
    spec: &BundleSpec,
    origin: &Origin<'_>,
    settings: &Arc<HashSet<String>>,
) -> Result<Files, Error> {
    let scope = LoginScope::of(origin.spec).map_err(|error| Error::Invalid(error.to_string()))?;
    let access = |url: &str| match &scope {
        _ if scope.covers(url) => origin.access.clone(),
        LoginScope::Host(_) => origin.access.without_password(),
        LoginScope::Pattern(_) => Access::default(),
    };
    let mut vendored = BTreeSet::new();
    for helm in variants(spec)? {
        let source = Source {
            repo: helm.repo.clone(),
            chart: helm.chart.clone(),
            version: helm.version.clone(),
        };
        let is_partial = helm.chart.is_empty() && !helm.repo.starts_with("oci://");
        if source.is_remote() && !is_partial {
            // This is the URL that the fetch will use.
            let url = if helm.chart.contains("://") {
                &helm.chart
            } else {
                &helm.repo
            };
            let fetched = chart::fetch(origin.outbound, &source, &access(url)).await;
            let is_withheld = !origin.access.login.password.is_empty() && !scope.covers(url);
            let fetched = fetched.map_err(|error| match is_withheld {
                true => Error::failed("helm.chart", format!("{error}; it was asked without the login, since helmRepoURLRegex does not spell out its host")),
                false => Error::failed("helm.chart", error),
            })?;
            files.extend(blocking(move || placed(&helm, fetched.folder.path(), "", None)).await?);
            continue;
        }
        let beside = inside(&join(folder, &helm.chart)).filter(|path| {
            inside(&helm.chart).is_none() && root.join(path).join(CHART_FILE).is_file()
        });
        if let Some(beside) = beside {
            let (helm, root, settings) = (helm.clone(), root.to_owned(), settings.clone());
            files.extend(blocking(move || placed(&helm, &root, &beside, Some(&settings))).await?);
        }
        let chart = layout::chart(&files, &helm).filter(|chart| {
            !spec.options.helm.disable_dependency_update
                && has_dependencies(&files, chart)
                && vendored.insert(chart.clone())
        });
        if let Some(chart) = chart {
            // A copy, since `root` may be someone's working folder.
            let copy = blocking(move || files::stage(&files)).await?;
            let done = chart::vendor(origin.outbound, copy.path(), &chart, &access).await;
            done.map_err(|error| Error::failed(join(&chart, CHART_FILE), error))?;
            let all = move || files::load(copy.path(), "", files::list(copy.path(), "", false)?);
            files = blocking(all).await?;
        }
    }
    Ok(files)
}

/// Each chart, repository and version that the targets can add up to.
fn variants(spec: &BundleSpec) -> Result<Vec<HelmOptions>, Error> {
    let parts = |helm: &HelmOptions| [helm.chart.clone(), helm.repo.clone(), helm.version.clone()];
    let mut variants = vec![parts(&spec.options.helm)];
    for target in spec.targets.iter().filter(|target| !target.do_not_deploy) {
        let bases = match spec.target_customization_mode {
            CustomizationMode::FirstMatch => 1,
            CustomizationMode::AllMatches => variants.len(),
        };
        for index in 0..bases {
            let mut variant = variants[index].clone();
            for (part, over) in variant.iter_mut().zip(parts(&target.options.helm)) {
                if !over.is_empty() {
                    *part = over;
                }
            }
            if !variants.contains(&variant) {
                variants.push(variant);
            }
        }
        if variants.len() > MAX_CHARTS {
            return Err(Error::at("helm", format!("more than {MAX_CHARTS} charts")));
        }
    }
    let options = variants
        .into_iter()
        .map(|[chart, repo, version]| HelmOptions {
            chart,
            repo,
            version,
            ..HelmOptions::default()
        });
    Ok(options.collect())
}

fn has_dependencies(files: &Files, chart: &str) -> bool {
    let lists = [CHART_FILE, "requirements.yaml"].map(|name| files.get(&join(chart, name)));
    (lists.into_iter().flatten()).any(|list| String::from_utf8_lossy(list).contains("dependencies"))
}
