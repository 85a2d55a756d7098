//! Ranges of semantic versions as Helm writes them, such as `^1.2`, `>=1.0 <2.0` or `1.x || 3.x`.

use std::str::FromStr;

use semver::{Prerelease, Version};

const OPERATORS: [&str; 11] = ["!=", ">=", "=>", "<=", "=<", "~>", ">", "<", "=", "~", "^"];

/// A version is in the range if it meets every bound of one alternative. It may be a pre-release
/// only if that alternative names one.
#[derive(Debug)]
pub struct Range(Vec<Vec<Bound>>);

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a version or a range of versions")]
pub struct NotARange(String);

#[derive(Debug)]
struct Bound {
    operator: &'static str,
    version: Version,
    /// How many of major, minor and patch were written, and are no wildcard.
    given: usize,
}

impl FromStr for Range {
    type Err = NotARange;

    /// Empty text is every release.
    fn from_str(text: &str) -> Result<Self, NotARange> {
        if text.trim().is_empty() {
            return Ok(Self(vec![Vec::new()]));
        }
        let alternatives: Option<_> = text.split("||").map(bounds).collect();
        alternatives.map(Self).ok_or_else(|| NotARange(text.into()))
    }
}

impl Range {
    /// The highest version among `names` that is in the range.
    pub fn highest<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
        let versions = names.into_iter().filter_map(|name| match partial(name)? {
            (version, given) if given == numbers(name).split('.').count() => Some((version, name)),
            _ => None,
        });
        // Of `1.2` and `1.2.0`, the longer is the less likely to move.
        let inside = versions.filter(|(version, _)| self.contains(version));
        Some(inside.max()?.1)
    }

    /// Whether only one version can match.
    pub fn is_exact(&self) -> bool {
        matches!(&self.0[..], [bounds] if matches!(bounds[..], [Bound { operator: "=", given: 3, .. }]))
    }

    fn contains(&self, version: &Version) -> bool {
        self.0.iter().any(|bounds| {
            (version.pre.is_empty() || bounds.iter().any(|bound| !bound.version.pre.is_empty()))
                && bounds.iter().all(|bound| bound.holds(version))
        })
    }
}

impl Bound {
    fn holds(&self, version: &Version) -> bool {
        let parts = |version: &Version| [version.major, version.minor, version.patch];
        let (own, other) = (parts(&self.version), parts(version));
        let shares = |count: usize| own.iter().zip(other).take(count).all(|(a, b)| *a == b);
        let order = version.cmp_precedence(&self.version);
        let is_equal = match self.given {
            3 => order.is_eq(),
            given => shares(given) && order.is_ge(),
        };
        match self.operator {
            "!=" => !is_equal,
            ">" => order.is_gt() && !is_equal,
            "<" => order.is_lt(),
            ">=" | "=>" => order.is_ge(),
            "<=" | "=<" => order.is_le() || is_equal,
            "~" | "~>" => order.is_ge() && shares(self.given.min(2)),
            "^" => {
                let leading = own.iter().take_while(|part| **part == 0).count() + 1;
                order.is_ge() && shares(self.given.min(leading))
            }
            _ => is_equal,
        }
    }
}

fn bounds(text: &str) -> Option<Vec<Bound>> {
    let mut words = text.split([' ', ',']).filter(|word| !word.is_empty());
    let mut bounds: Vec<Bound> = Vec::new();
    while let Some(word) = words.next() {
        let (operator, rest) = if word == "-" {
            bounds
                .last_mut()
                .filter(|last| last.operator == "=")?
                .operator = ">=";
            ("<=", "")
        } else {
            let mut split = OPERATORS
                .iter()
                .filter_map(|operator| Some((*operator, word.strip_prefix(operator)?)));
            split.next().unwrap_or(("=", word))
        };
        let (version, given) = partial(if rest.is_empty() { words.next()? } else { rest })?;
        bounds.push(Bound {
            operator,
            version,
            given,
        });
    }
    Some(bounds).filter(|bounds| !bounds.is_empty())
}

fn numbers(text: &str) -> &str {
    text.split(['-', '+']).next().unwrap_or_default()
}

/// A version whose last numbers may be missing or wild, and how many it has.
fn partial(text: &str) -> Option<(Version, usize)> {
    let text = text.strip_prefix('v').unwrap_or(text);
    let text = text.split('+').next()?;
    let written = Vec::from_iter(numbers(text).split('.'));
    let is_wild = |part: &str| matches!(part, "*" | "x" | "X");
    let given = written.iter().take_while(|part| !is_wild(part)).count();
    if written.len() > 3 || !written[given..].iter().all(|part| is_wild(part)) {
        return None;
    }
    let number = |at: usize| {
        written[..given]
            .get(at)
            .map_or(Some(0), |part| part.parse().ok())
    };
    let mut version = Version::new(number(0)?, number(1)?, number(2)?);
    if let Some((_, pre)) = text.split_once('-') {
        version.pre = Prerelease::new(pre).ok()?;
    }
    Some((version, given))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_picks_what_helm_would() {
        let names = [
            "latest",
            "0.2.3",
            "0.3.0",
            "1.2",
            "1.2.0",
            "v1.2.9",
            "1.10.0",
            "2.0.0+b1",
            "3.0.0-rc.1",
            "9.x",
        ];
        for (range, expected) in [
            ("", "2.0.0+b1"),
            ("*", "2.0.0+b1"),
            (">=0.0.0-0", "3.0.0-rc.1"),
            ("1.2.0", "1.2.0"),
            ("1.2", "v1.2.9"),
            ("1.x", "1.10.0"),
            ("~1.2.0", "v1.2.9"),
            ("^1.2", "1.10.0"),
            ("^0.2.0", "0.2.3"),
            ("^0", "0.3.0"),
            (">= 1.0, < 1.10", "v1.2.9"),
            ("<=1.2", "v1.2.9"),
            (">1.2 <2", "1.10.0"),
            ("0.1 - 1.2.5", "1.2.0"),
            ("0.2.x || ^1 !=1.10.0", "v1.2.9"),
            (">2", ""),
        ] {
            let found = range.parse::<Range>().unwrap().highest(names);
            assert_eq!(found.unwrap_or_default(), expected, "{range}");
        }
    }

    #[test]
    fn other_text_is_refused() {
        for text in ["latest", ">=", "1.2.3.4", "1.x.3", "1 ||", "- 2", "1.2.3-é"] {
            assert!(text.parse::<Range>().is_err(), "{text}");
        }
    }
}
