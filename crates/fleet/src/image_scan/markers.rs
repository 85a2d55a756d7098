//! Rewrites the values that a comment such as `# {"$imagescan": "cart:tag"}` marks.
//!
//! Each line is edited alone, so the file may hold many documents, or be a template.

use serde_json::Value;
use tidegate_delivery::edit::Document;

pub(super) const KEY: &str = "$imagescan";

/// The newest image of a scan.
pub(super) struct Latest {
    pub name: String,
    pub tag: String,
    pub digest: String,
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("line {line}: {cause}")]
pub(super) struct Error {
    line: usize,
    cause: LineError,
}

#[derive(Debug, PartialEq, thiserror::Error)]
enum LineError {
    #[error("a marker's suffix must be name, tag or digest")]
    Suffix,
    #[error("a marked line must hold exactly one value")]
    NotOneValue,
}

/// The file with `latest` on the lines that are marked `tag_name`, or `None` if none is.
pub(super) fn rewrite(
    file: &[u8],
    tag_name: &str,
    latest: &Latest,
) -> Result<Option<Vec<u8>>, Error> {
    let (mut edited, mut is_marked) = (Vec::with_capacity(file.len()), false);
    for (index, line) in file.split_inclusive(|byte| *byte == b'\n').enumerate() {
        let marked = str::from_utf8(line)
            .ok()
            .and_then(|line| marked(line, tag_name));
        let Some((code, suffix)) = marked else {
            edited.extend_from_slice(line);
            continue;
        };
        let new = latest.part(&suffix).and_then(|value| set(code, &value));
        edited.extend(new.map_err(|cause| Error {
            line: index + 1,
            cause,
        })?);
        edited.extend_from_slice(&line[code.len()..]);
        is_marked = true;
    }
    Ok(is_marked.then_some(edited))
}

impl Latest {
    fn part(&self, suffix: &str) -> Result<String, LineError> {
        let Self { name, tag, digest } = self;
        match suffix {
            "" => Ok(format!("{name}:{tag}")),
            "name" => Ok(name.clone()),
            "tag" => Ok(tag.clone()),
            "digest" => Ok(format!("{name}:{tag}@{digest}")),
            _ => Err(LineError::Suffix),
        }
    }
}

/// What stands before a marker of `tag_name`, and the marker's suffix.
fn marked<'a>(line: &'a str, tag_name: &str) -> Option<(&'a str, String)> {
    let (code, comment) = line.split_at(line[..line.rfind(KEY)?].rfind('#')?);
    let comment: Value = serde_json::from_str(&comment[1..]).ok()?;
    let marker = comment[KEY].as_str()?;
    let (name, suffix) = marker.split_once(':').unwrap_or((marker, ""));
    let start = code.trim_start_matches([' ', '\t', '\u{feff}']);
    let is_code = !start.is_empty() && !start.starts_with('#') && code.ends_with([' ', '\t']);
    (is_code && name == tag_name).then(|| (code.trim_end(), suffix.into()))
}

fn set(code: &str, text: &str) -> Result<Vec<u8>, LineError> {
    let opens_block = code
        .split_whitespace()
        .last()
        .is_some_and(|word| word.starts_with(['|', '>']));
    let mut document = Document::parse(code.as_bytes()).map_err(|_| LineError::NotOneValue)?;
    let path = path_to_only_value(document.value()).filter(|_| !opens_block);
    let path = path.ok_or(LineError::NotOneValue)?;
    let path = Vec::from_iter(path.iter().map(String::as_str));
    document
        .set(&path, text)
        .map_err(|_| LineError::NotOneValue)?;
    Ok(document.into_bytes())
}

fn path_to_only_value(mut value: &Value) -> Option<Vec<String>> {
    let mut path = Vec::new();
    loop {
        let (key, child) = match value {
            Value::Object(fields) if fields.len() == 1 => {
                fields.iter().next().map(|field| (&**field.0, field.1))?
            }
            Value::Array(items) if items.len() == 1 => ("0", items.first()?),
            Value::String(_) | Value::Number(_) => return Some(path),
            _ => return None,
        };
        path.push(key.into());
        value = child;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `%x%` stands for the marker `x`.
    fn edit(file: &str) -> Result<Option<String>, String> {
        let latest = Latest {
            name: "r.test/cart".into(),
            tag: "1.10".into(),
            digest: "sha256:00".into(),
        };
        let pieces = file.split('%').enumerate();
        let file = String::from_iter(pieces.map(|(at, piece)| match at % 2 {
            0 => piece.to_owned(),
            _ => format!(r#"# {{"$imagescan": "{piece}"}}"#),
        }));
        let edited =
            rewrite(file.as_bytes(), "cart", &latest).map_err(|error| error.to_string())?;
        let restore = |text: String| {
            text.replace(r#"# {"$imagescan": ""#, "%")
                .replace(r#""}"#, "%")
        };
        Ok(edited.map(|bytes| restore(String::from_utf8(bytes).unwrap())))
    }

    #[test]
    fn only_the_marked_value_changes() {
        for (before, after) in [
            (
                "  - image:  old:1   %cart%\r\n{{ end }}",
                "  - image:  r.test/cart:1.10   %cart%\r\n{{ end }}",
            ),
            (
                "\u{feff}tag: 1.9 %cart:tag%",
                "\u{feff}tag: \"1.10\" %cart:tag%",
            ),
            (
                "a: 'old' %cart:name%\n---\nb: x %till%\n",
                "a: 'r.test/cart' %cart:name%\n---\nb: x %till%\n",
            ),
            (
                "- &i \"\" %cart:digest%\n",
                "- &i \"r.test/cart:1.10@sha256:00\" %cart:digest%\n",
            ),
        ] {
            assert_eq!(edit(before), Ok(Some(after.into())));
            assert_eq!(edit(after), Ok(Some(after.into())));
        }
    }

    #[test]
    fn other_lines_are_not_marked() {
        for file in [
            "# image: old %cart%",
            "  %cart%",
            "a: old %carts%",
            "a: 'b %cart%'",
            "a: b%cart%",
        ] {
            assert_eq!(edit(file), Ok(None), "{file}");
        }
    }

    #[test]
    fn a_marker_that_cannot_be_followed_is_named() {
        for line in [
            "image: %cart%",
            "image: | %cart%",
            "a: {b: 1, c: 2} %cart%",
            "a: *b %cart%",
            "a: b %cart:sha%",
        ] {
            let error = edit(&format!("\n{line}")).unwrap_err();
            assert!(error.starts_with("line 2: a marke"), "{line}: {error}");
        }
    }
}
