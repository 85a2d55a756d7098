//! Where a chart is, and which of its versions is wanted.

use super::error::Error;
use tidegate_api::versions::Range;

const OCI: &str = "oci://";

/// Where a chart is: `chart` in the repository `repo`, or a URL in either of the two.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Source {
    pub repo: String,
    pub chart: String,
    /// A version or a range. Empty is the newest release.
    pub version: String,
}

pub(super) enum Location {
    Repository,
    Archive,
    /// The name in a registry, without its scheme.
    Registry(String),
}

impl Source {
    /// False when `chart` can only be a path.
    pub fn is_remote(&self) -> bool {
        !self.repo.is_empty() || self.chart.contains("://")
    }

    pub(super) fn location(&self) -> Location {
        match (self.repo.strip_prefix(OCI), self.chart.strip_prefix(OCI)) {
            (_, Some(name)) => Location::Registry(name.into()),
            (Some(base), None) => {
                let name = format!("{}/{}", base.trim_end_matches('/'), self.chart);
                Location::Registry(name.trim_end_matches('/').into())
            }
            _ if self.repo.is_empty() || self.chart.contains("://") => Location::Archive,
            _ => Location::Repository,
        }
    }
}

/// The version `wanted` itself, or else the highest in that range.
pub(super) fn choose<'a>(
    wanted: &str,
    versions: impl Iterator<Item = &'a str> + Clone,
) -> Result<&'a str, Error> {
    // Versions that differ only in their build are equal to a range.
    match versions.clone().find(|version| *version == wanted) {
        Some(exact) => Ok(exact),
        None => wanted
            .parse::<Range>()?
            .highest(versions)
            .ok_or_else(|| Error::NoVersion(wanted.into())),
    }
}
