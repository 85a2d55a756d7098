//! Decides which chart URLs get a GitRepo's login. Whoever may push to the repository names them. No I/O.

use regex::Regex;
use tidegate_api::Invalid;
use tidegate_api::fleet::GitRepoSpec;
use url::{Position, Url};

pub(super) enum LoginScope {
    /// `helmRepoURLRegex`.
    Pattern(Regex),
    /// Without one: the git host.
    Host(Option<Url>),
}

impl LoginScope {
    pub(super) fn of(spec: &GitRepoSpec) -> Result<Self, Invalid> {
        let git_host = || Self::Host(spec.repo.parse().ok());
        Ok(spec
            .helm_url_pattern()?
            .map_or_else(git_host, Self::Pattern))
    }

    pub(super) fn covers(&self, url: &str) -> bool {
        let Some(url) = Url::parse(url)
            .ok()
            .filter(|url| url.has_host() && !url.authority().contains('@'))
        else {
            return false;
        };
        match self {
            Self::Host(git) => git.as_ref().is_some_and(|git| {
                git.authority().rsplit('@').next() == Some(url.authority())
                    && ["oci", "https", git.scheme()].contains(&url.scheme())
            }),
            // A pattern may leave out the scheme. It must need the host to its last letter, or
            // `charts.example.com` would cover `charts.example.com.other.example` too.
            Self::Pattern(pattern) => [Position::BeforeScheme, Position::BeforeHost]
                .into_iter()
                .any(|start| {
                    let matches =
                        |text: &str| pattern.find(text).is_some_and(|found| found.start() == 0);
                    let mut cut = url[start..Position::AfterHost].chars();
                    cut.next_back();
                    matches(&url[start..]) && !matches(cut.as_str())
                }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_goes_only_to_the_host_that_it_is_for() {
        let named = r"^https://charts\.example\.com.*";
        for (pattern, url, is_covered) in [
            ("", "https://git.example.com/charts", true),
            ("", "oci://git.example.com/shop/cart", true),
            ("", "http://git.example.com/charts", false),
            ("", "https://git.example.com:8443/charts", false),
            ("", "https://charts.example.com", false),
            (named, "https://charts.example.com", true),
            (named, "https://charts.example.com/stable", true),
            (named, "https://git.example.com/charts", false),
            (named, "https://charts.example.com.other.example/", false),
            (named, "https://charts.example.com@other.example/", false),
            (
                r"charts\.example\.com",
                "oci://charts.example.com/cart",
                true,
            ),
            (
                r"charts\.example\.com",
                "https://other.example/charts.example.com",
                false,
            ),
            (
                r"charts\.example\.com",
                "https://mycharts.example.com",
                false,
            ),
            (
                r"^https://[a-z]+\.example\.com/",
                "https://a.example.com/b",
                true,
            ),
        ] {
            let spec = GitRepoSpec {
                repo: "https://git.example.com/shop.git".into(),
                helm_repo_url_regex: pattern.into(),
                ..GitRepoSpec::default()
            };
            assert_eq!(
                LoginScope::of(&spec).unwrap().covers(url),
                is_covered,
                "{pattern} {url}"
            );
        }
    }
}
