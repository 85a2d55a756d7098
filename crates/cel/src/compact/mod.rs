//! A fast reader of JSON without white space, which is how the API server writes it.
//!
//! It accepts nothing that `serde_json` refuses, also in the parts that it does not build. It
//! declines what is rare, and leaves that and the wording of errors to the plain parser.

mod stops;

use self::stops::Stops;
use super::{Arena, Value};

/// Below the plain parser's limit, so that only that one decides what is too deep.
const MAX_DEPTH: usize = 100;
/// Any number of this many digits fits an `i64`.
const MAX_DIGITS: usize = 18;
/// Most escapes in a string are no further apart than this.
const SHORT_RUN: usize = 32;

/// Which parts of a document to build.
pub enum Outline {
    All,
    /// The value is checked, and read as null.
    Nothing,
    /// For each item of a list.
    Items(&'static Outline),
    /// For these fields of a map. Any other is built whole.
    Fields(&'static [(&'static str, Outline)]),
    /// A map that has no fields but these, in this order, each at most once.
    Only(&'static [(&'static str, Outline)]),
}

impl<'a> Value<'a> {
    /// What [`Value::parse_json`] gives, less what `outline` leaves out. `None` for a text that is
    /// malformed, unusual, or not as `outline` demands.
    pub fn parse_compact(text: &'a str, outline: &Outline, arena: &'a Arena) -> Option<Self> {
        let mut reader = Reader {
            text,
            stops: Stops::of(text.as_bytes()),
            arena,
            items: Vec::with_capacity(32),
            entries: Vec::with_capacity(64),
            decoded: Vec::with_capacity(text.len().min(8 << 10)),
        };
        let (value, end) = reader.outlined(0, 0, outline)?;
        matches!(text.get(end..)?, "" | "\n").then_some(value)
    }
}

/// Each method takes the offset at which something starts, and gives the offset after it.
struct Reader<'a> {
    text: &'a str,
    stops: Stops,
    arena: &'a Arena,
    /// Unfinished lists and maps wait here, so that each takes exactly its size from the arena.
    items: Vec<Value<'a>>,
    entries: Vec<(Value<'a>, Value<'a>)>,
    /// The last string that had an escape.
    decoded: Vec<u8>,
}

type Read<T> = Option<(T, usize)>;

impl<'a> Reader<'a> {
    #[inline(always)]
    fn byte(&self, at: usize) -> Option<u8> {
        self.text.as_bytes().get(at).copied()
    }

    fn outlined(&mut self, at: usize, depth: usize, outline: &Outline) -> Read<Value<'a>> {
        match (outline, self.byte(at)?) {
            (Outline::Nothing, _) => Some((Value::Null, self.skip(at, depth)?)),
            (Outline::Items(item), b'[') => {
                self.list(at, depth, |reader, at| reader.outlined(at, depth + 1, item))
            }
            (Outline::Fields(fields), b'{') => self.map(at, depth, |reader, key, at| {
                let field = fields.iter().find(|(name, _)| *name == key);
                reader.outlined(at, depth + 1, field.map_or(&Outline::All, |field| &field.1))
            }),
            (Outline::Only(fields), b'{') => {
                let mut rest = fields.iter();
                self.map(at, depth, |reader, key, at| {
                    let (_, outline) = rest.find(|(name, _)| *name == key)?;
                    reader.outlined(at, depth + 1, outline)
                })
            }
            (Outline::Only(_), _) => None,
            _ => self.value(at, depth),
        }
    }

    #[inline(always)]
    fn value(&mut self, at: usize, depth: usize) -> Read<Value<'a>> {
        match self.byte(at)? {
            b'"' => self.string(at).map(|(text, end)| (Value::Str(text), end)),
            b'{' | b'[' => self.container(at, depth),
            _ => self.scalar(at),
        }
    }

    fn container(&mut self, at: usize, depth: usize) -> Read<Value<'a>> {
        match self.byte(at)? {
            b'{' => self.map(at, depth, |reader, _, at| reader.value(at, depth + 1)),
            _ => self.list(at, depth, |reader, at| reader.value(at, depth + 1)),
        }
    }

    #[inline(always)]
    fn map(
        &mut self,
        at: usize,
        depth: usize,
        mut field: impl FnMut(&mut Self, &str, usize) -> Read<Value<'a>>,
    ) -> Read<Value<'a>> {
        let start = self.entries.len();
        let end = self.members(at, depth, b'}', |reader, at| {
            let (key, at) = reader.key(at)?;
            let (value, end) = field(reader, key, at)?;
            reader.entries.push((Value::Str(key), value));
            Some(end)
        })?;
        let entries = self.arena.alloc_slice_copy(self.entries.get(start..)?);
        self.entries.truncate(start);
        Some((Value::map(entries), end))
    }

    #[inline(always)]
    fn list(
        &mut self,
        at: usize,
        depth: usize,
        mut item: impl FnMut(&mut Self, usize) -> Read<Value<'a>>,
    ) -> Read<Value<'a>> {
        let start = self.items.len();
        let end = self.members(at, depth, b']', |reader, at| {
            let (value, end) = item(reader, at)?;
            reader.items.push(value);
            Some(end)
        })?;
        let items = self.arena.alloc_slice_copy(self.items.get(start..)?);
        self.items.truncate(start);
        Some((Value::List(items), end))
    }

    /// Calls `member` for each part between the bracket at `at` and `close`.
    #[inline(always)]
    fn members(
        &mut self,
        mut at: usize,
        depth: usize,
        close: u8,
        mut member: impl FnMut(&mut Self, usize) -> Option<usize>,
    ) -> Option<usize> {
        if depth > MAX_DEPTH {
            return None;
        }
        if self.byte(at + 1)? == close {
            return Some(at + 2);
        }
        loop {
            at = member(self, at + 1)?;
            match self.byte(at)? {
                b',' => {}
                last => return (last == close).then_some(at + 1),
            }
        }
    }

    fn skip(&mut self, at: usize, depth: usize) -> Option<usize> {
        match self.byte(at)? {
            b'{' => self.members(at, depth, b'}', |reader, at| {
                let colon = reader.skip_string(at)?;
                // Most values of a field set are empty maps.
                match reader.text.as_bytes().get(colon..)? {
                    [b':', b'{', b'}', ..] => Some(colon + 3),
                    [b':', ..] => reader.skip(colon + 1, depth + 1),
                    _ => None,
                }
            }),
            b'[' => self.members(at, depth, b']', |reader, at| reader.skip(at, depth + 1)),
            b'"' => self.skip_string(at),
            _ => self.scalar(at).map(|(_, end)| end),
        }
    }

    fn scalar(&self, at: usize) -> Read<Value<'a>> {
        let rest = self.text.as_bytes().get(at..)?;
        match rest {
            [b't', b'r', b'u', b'e', ..] => return Some((Value::Bool(true), at + 4)),
            [b'f', b'a', b'l', b's', b'e', ..] => return Some((Value::Bool(false), at + 5)),
            [b'n', b'u', b'l', b'l', ..] => return Some((Value::Null, at + 4)),
            _ => {}
        }
        let is_numeric =
            |byte: &&u8| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E');
        let end = at + rest.iter().take_while(is_numeric).count();
        let number = self.text.get(at..end)?;
        let is_plain = matches!(number.as_bytes(), [b'0'] | [b'1'..=b'9', ..]);
        match (is_plain && number.len() <= MAX_DIGITS).then(|| number.parse()) {
            Some(Ok(whole)) => Some((Value::Int(whole), end)),
            _ => Some((Value::parse_plainly(number, self.arena).ok()?, end)),
        }
    }

    #[inline(always)]
    fn key(&mut self, at: usize) -> Read<&'a str> {
        let (key, colon) = (self.byte(at)? == b'"').then(|| self.string(at))??;
        (self.byte(colon)? == b':').then_some((key, colon + 1))
    }

    #[inline(always)]
    fn string(&mut self, at: usize) -> Read<&'a str> {
        let stop = self.stops.from(at + 1).next()?;
        match self.byte(stop)? {
            b'"' => Some((self.text.get(at + 1..stop)?, stop + 1)),
            _ => self.decode(at + 1),
        }
    }

    #[inline(always)]
    fn skip_string(&self, at: usize) -> Option<usize> {
        let mut next = (self.byte(at)? == b'"').then_some(at + 1)?;
        loop {
            let stop = self.stops.from(next).next()?;
            next = match self.byte(stop)? {
                b'"' => return Some(stop + 1),
                _ => self.escape(stop)?.1,
            };
        }
    }

    /// The rest of a string that has an escape.
    #[inline(never)]
    fn decode(&mut self, mut at: usize) -> Read<&'a str> {
        let (bytes, mut decoded) = (self.text.as_bytes(), std::mem::take(&mut self.decoded));
        decoded.clear();
        let mut stops = self.stops.from(at);
        loop {
            let stop = stops.next()?;
            let (length, run) = (decoded.len(), bytes.get(at..stop)?);
            // Copying a fixed size and cutting it back is faster than an exact copy.
            match bytes.get(at..at + SHORT_RUN) {
                Some(longer) if run.len() <= SHORT_RUN => decoded.extend_from_slice(longer),
                _ => decoded.extend_from_slice(run),
            }
            decoded.truncate(length + run.len());
            match bytes.get(stop..)? {
                [b'\\', b'"' | b'\\', ..] => {
                    // The escaped byte stands for itself, so it starts the next run.
                    stops.next();
                    at = stop + 1;
                }
                [b'"', ..] => {
                    let text = self.arena.alloc_str(str::from_utf8(&decoded).ok()?);
                    self.decoded = decoded;
                    return Some((text, stop + 1));
                }
                _ => {
                    let (character, end) = self.escape(stop)?;
                    decoded.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
                    at = end;
                }
            }
        }
    }

    /// Declines a surrogate, which Go never writes.
    #[inline(always)]
    fn escape(&self, at: usize) -> Read<char> {
        let character = match self.text.as_bytes().get(at..)? {
            [b'\\', b'"', ..] => return Some(('"', at + 2)),
            [b'\\', b'u', digits @ ..] => {
                let add =
                    |code: u32, digit: &u8| Some(code * 16 + char::from(*digit).to_digit(16)?);
                let code = digits.get(..4)?.iter().try_fold(0, add)?;
                return Some((char::from_u32(code)?, at + 6));
            }
            [b'\\', b'\\', ..] => '\\',
            [b'\\', b'/', ..] => '/',
            [b'\\', b'b', ..] => '\u{8}',
            [b'\\', b'f', ..] => '\u{c}',
            [b'\\', b'n', ..] => '\n',
            [b'\\', b'r', ..] => '\r',
            [b'\\', b't', ..] => '\t',
            _ => return None,
        };
        Some((character, at + 2))
    }
}
