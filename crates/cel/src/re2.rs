//! Respells RE2's patterns for Rust's dialect, in which `\d`, `\w`, `\s` and `\b`
//! reach beyond ASCII and more punctuation has a meaning.

/// The cost of loading a Unicode class, such as `\pL`.
const UNICODE_CLASS: usize = 2_000;
/// The cost of ignoring case in a class that may span Unicode: each character is visited.
const FOLDED_CLASS: usize = 200_000;

/// A pattern in Rust's dialect.
#[derive(Default)]
pub(super) struct Translation {
    pub text: String,
    /// Why RE2 would refuse what Rust's dialect accepts.
    pub error: Option<&'static str>,
    ignores_case: bool,
    unicode_classes: usize,
    /// What ignoring case would cost, which grows with the span of each class.
    folding: usize,
}

impl Translation {
    pub(crate) fn of(source: &str) -> Self {
        let mut out = Self::default();
        let mut rest = source;
        while let Some(next) = take(&mut rest) {
            match next {
                '\\' => out.escape(&mut rest, false),
                '[' => out.class(&mut rest),
                '{' if !starts_with_count(rest) => out.text.push_str(r"\{"),
                '(' => {
                    out.flags(rest);
                    out.text.push(next);
                }
                _ => out.text.push(next),
            }
        }
        out
    }

    /// What parsing will cost beyond the pattern's length.
    pub(crate) fn cost(&self) -> usize {
        self.unicode_classes * UNICODE_CLASS + if self.ignores_case { self.folding } else { 0 }
    }

    /// Looks at what follows a `(`, such as `?i)`.
    fn flags(&mut self, rest: &str) {
        let flags = rest.strip_prefix('?').unwrap_or_default().chars();
        for flag in flags.take_while(|flag| flag.is_ascii_alphabetic() || *flag == '-') {
            self.ignores_case |= flag == 'i';
            if matches!(flag, 'x' | 'u' | 'R') {
                self.error = Some("the flags are i, m, s and U");
            }
        }
    }

    fn escape(&mut self, rest: &mut &str, in_class: bool) {
        let Some(letter) = take(rest) else {
            return self.text.push('\\');
        };
        self.unicode_classes += usize::from(matches!(letter, 'p' | 'P'));
        let wide = matches!(letter, 'D' | 'W' | 'S' | 'u' | 'U')
            || (letter == 'x' && rest.starts_with('{'));
        self.folding +=
            FOLDED_CLASS * usize::from(matches!(letter, 'p' | 'P') || (in_class && wide));
        match letter {
            'd' => self.text.push_str("[0-9]"),
            'D' => self.text.push_str("[^0-9]"),
            'w' => self.text.push_str("[0-9A-Za-z_]"),
            'W' => self.text.push_str("[^0-9A-Za-z_]"),
            's' => self.text.push_str(r"[\t\n\f\r ]"),
            'S' => self.text.push_str(r"[^\t\n\f\r ]"),
            'b' if !in_class => self.text.push_str(r"(?-u:\b)"),
            'B' if !in_class => self.text.push_str(r"(?-u:\B)"),
            '1'..='9' if !rest.starts_with(|c: char| c.is_digit(8)) => {
                self.error = Some("back-references are not supported")
            }
            '<' | '>' => self.text.push(letter),
            'p' | 'P' if rest.starts_with("{^") => {
                self.text
                    .push_str(if letter == 'p' { r"\P{" } else { r"\p{" });
                *rest = &rest[2..];
            }
            'Q' if !in_class => {
                let (quoted, after) = rest.split_once(r"\E").unwrap_or((rest, ""));
                regex_syntax::escape_into(quoted, &mut self.text);
                *rest = after;
            }
            _ => {
                self.text.extend(['\\', letter]);
                if matches!(letter, 'p' | 'P' | 'x') {
                    self.argument(rest, letter != 'x');
                }
            }
        }
    }

    /// Copies what belongs to an escape: `{Greek}`, or with `single`, the `L` of `\pL`.
    fn argument(&mut self, rest: &mut &str, single: bool) {
        if rest.starts_with('{') {
            let (argument, after) = rest.split_at(rest.find('}').map_or(rest.len(), |end| end + 1));
            self.text.push_str(argument);
            *rest = after;
        } else if single {
            self.text.extend(take(rest));
        }
    }

    /// Copies a class. RE2 has no nested classes and no set operators.
    fn class(&mut self, rest: &mut &str) {
        self.text.push('[');
        if let Some(after) = rest.strip_prefix('^') {
            self.text.push('^');
            *rest = after;
        }
        let mut first = true;
        while !rest.is_empty() {
            if let Some(after) = rest.strip_prefix(']').filter(|_| !first) {
                *rest = after;
                return self.text.push(']');
            }
            first = false;
            if self.class_item(rest)
                && let Some(end) = rest.strip_prefix('-').filter(|end| !end.starts_with(']'))
            {
                self.text.push('-');
                *rest = end;
                self.class_item(rest);
            }
        }
    }

    /// Copies one item of a class, and says whether a range may start with it.
    fn class_item(&mut self, rest: &mut &str) -> bool {
        if let Some(name) = rest
            .strip_prefix("[:")
            .map(|name| name.strip_prefix('^').unwrap_or(name))
            && let Some(after) = name
                .trim_start_matches(|c: char| c.is_ascii_lowercase())
                .strip_prefix(":]")
        {
            self.folding += FOLDED_CLASS * usize::from(rest.starts_with("[:^"));
            self.text.push_str(&rest[..rest.len() - after.len()]);
            *rest = after;
            return false;
        }
        match take(rest) {
            Some('\\') => {
                let is_set = rest.starts_with(['d', 'D', 'w', 'W', 's', 'S', 'p', 'P']);
                self.escape(rest, true);
                !is_set
            }
            Some(literal) => {
                self.folding += if literal.is_ascii() {
                    0
                } else {
                    FOLDED_CLASS.min(4 * literal as usize)
                };
                regex_syntax::escape_into(literal.encode_utf8(&mut [0; 4]), &mut self.text);
                true
            }
            None => false,
        }
    }
}

fn take(rest: &mut &str) -> Option<char> {
    let mut chars = rest.chars();
    let next = chars.next();
    *rest = chars.as_str();
    next
}

/// Whether the text after a `{` makes it a repetition: `2}`, `2,}` or `2,5}`.
fn starts_with_count(rest: &str) -> bool {
    let digit = |c: char| c.is_ascii_digit();
    let after = rest.trim_start_matches(digit);
    rest.starts_with(digit)
        && after
            .strip_prefix(',')
            .map_or(after, |upper| upper.trim_start_matches(digit))
            .starts_with('}')
}
