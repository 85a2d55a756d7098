//! Regular expressions with RE2's meaning, and a price on building and running them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use regex_automata::Input;
use regex_automata::meta::Regex;
use regex_automata::nfa::thompson::WhichCaptures;
use regex_syntax::hir::{Hir, HirKind};

use super::error::{Excerpt, invalid};
use super::re2::Translation;
use super::{Budget, EvalError};

/// The largest automaton that one pattern may become.
const MAX_PATTERN_BYTES: usize = 256 * 1024;
/// What a thread may keep to speed up one pattern.
const CACHE_BYTES: usize = 128 * 1024;

/// The cost of building the smallest pattern.
const BUILD: usize = 4_000;

/// The patterns that one evaluation has built from computed strings.
pub(super) type Patterns<'a> = BTreeMap<&'a str, Arc<Pattern>>;

pub(super) struct Pattern {
    regex: Regex,
    /// How many places in the pattern a search may have to try for each byte.
    width: usize,
}

impl Pattern {
    pub(crate) fn compile(source: &str, budget: &mut Budget) -> Result<Self, EvalError> {
        budget.charge(BUILD + source.len().saturating_mul(40))?;
        let translated = Translation::of(source);
        let invalid_pattern =
            |reason: &str| invalid(source, &format!("a regular expression: {reason}"));
        if let Some(reason) = translated.error {
            return Err(invalid_pattern(reason));
        }
        budget.charge(translated.cost())?;
        let syntax = regex_syntax::ParserBuilder::new()
            .octal(true)
            .nest_limit(50)
            .build()
            .parse(&translated.text);
        let syntax = syntax.map_err(|error| match error {
            regex_syntax::Error::Parse(error) => invalid_pattern(&error.kind().to_string()),
            regex_syntax::Error::Translate(error) => invalid_pattern(&error.kind().to_string()),
            other => invalid_pattern(&other.to_string()),
        })?;
        let config = Regex::config()
            .which_captures(WhichCaptures::Implicit)
            .nfa_size_limit(Some(MAX_PATTERN_BYTES))
            .hybrid_cache_capacity(CACHE_BYTES)
            .onepass(false)
            .backtrack(false);
        let regex = Regex::builder().configure(config).build_from_hir(&syntax).map_err(|_| {
            EvalError::limit(format!(
                "the regular expression \"{}\" compiles to more than the limit of {MAX_PATTERN_BYTES} bytes",
                Excerpt(source)
            ))
        })?;
        budget.charge(regex.memory_usage() / 2)?;
        Ok(Self {
            regex,
            width: width(&syntax),
        })
    }

    pub(crate) fn is_match(&self, text: &str, budget: &mut Budget) -> Result<bool, EvalError> {
        self.charge(text.len(), budget)?;
        Ok(self.regex.is_match(text))
    }

    /// The first match at or after the byte `start`.
    pub(crate) fn find(
        &self,
        text: &str,
        start: usize,
        budget: &mut Budget,
    ) -> Result<Option<Range<usize>>, EvalError> {
        self.charge(text.len() - start, budget)?;
        Ok(self
            .regex
            .find(Input::new(text).range(start..))
            .map(|found| found.range()))
    }

    /// Charges for the slowest search of so many bytes, since none can be interrupted.
    fn charge(&self, bytes: usize, budget: &mut Budget) -> Result<(), EvalError> {
        budget.charge(10 + (bytes + 1).saturating_mul(self.width.saturating_add(2)) / 4)
    }
}

fn width(syntax: &Hir) -> usize {
    match syntax.kind() {
        HirKind::Empty | HirKind::Look(_) | HirKind::Class(_) => 1,
        HirKind::Literal(literal) => literal.0.len(),
        HirKind::Capture(group) => width(&group.sub),
        HirKind::Repetition(repeat) => {
            width(&repeat.sub).saturating_mul(repeat.max.unwrap_or(repeat.min).max(1) as usize)
        }
        HirKind::Concat(parts) | HirKind::Alternation(parts) => {
            parts.iter().map(width).fold(0, usize::saturating_add)
        }
    }
}
