//! Text from users and other programs, made safe for a status, a log or a terminal.

/// Joins the lines of `text` with spaces and drops control characters, so that it cannot pose as
/// another line or drive a terminal. Past `max_chars` it is cut, and `ellipsis` is appended.
pub fn one_line(text: &str, max_chars: usize, ellipsis: &str) -> String {
    let parts = text.split(char::is_control).map(str::trim);
    let mut line = Vec::from_iter(parts.filter(|part| !part.is_empty())).join(" ");
    if let Some((end, _)) = line.char_indices().nth(max_chars) {
        line.replace_range(end.., ellipsis);
    }
    line
}

#[cfg(test)]
mod tests {
    use super::one_line;

    #[test]
    fn lines_are_joined_and_cut_between_characters() {
        assert_eq!(one_line(" a  b\r\n\t\u{1b}c\n", 6, "..."), "a  b c");
        assert_eq!(one_line("ééé", 2, "..."), "éé...");
        assert_eq!(one_line("\n", 0, "..."), "");
    }
}
