//! Writing for people and for pipes. Colour follows the terminal and `NO_COLOR`.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::{ErrorKind, Write};
use std::sync::{Mutex, PoisonError};

use anstyle::{AnsiColor, Style};
use comfy_table::{Table, presets};

pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const CAUTION: Style = AnsiColor::Yellow.on_default();
pub const FAINT: Style = Style::new().dimmed();

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// Prints text that may hold styles. A closed pipe, as after `head`, is no error.
pub fn print(text: &str) -> std::io::Result<()> {
    let mut out =
        anstream::AutoStream::new(Vec::new(), anstream::AutoStream::choice(&std::io::stdout()));
    out.write_all(text.as_bytes())?;
    print_raw(&out.into_inner())
}

/// Prints bytes unchanged.
pub fn print_raw(bytes: &[u8]) -> std::io::Result<()> {
    let mut out = std::io::stdout().lock();
    match out.write_all(bytes).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

pub fn print_json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    let mut out = std::io::BufWriter::new(Raw);
    serde_json::to_writer_pretty(&mut out, value)?;
    out.write_all(b"\n")?;
    Ok(out.flush()?)
}

/// [`print_raw`] as a writer, so that a long report is never in memory whole.
struct Raw;

impl std::io::Write for Raw {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        print_raw(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// Each warning is printed once, as by kubectl.
pub fn warn(text: impl Display) {
    static PRINTED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let mut printed = PRINTED.lock().unwrap_or_else(PoisonError::into_inner);
    if printed.insert(text.to_string()) {
        print_labelled(&paint(CAUTION, "warning:"), text);
    }
}

/// Says on standard error what a command is waiting for.
pub fn waiting(text: impl Display) {
    print_labelled(&paint(FAINT, "waiting:"), text);
}

pub fn fail(text: impl Display) {
    print_labelled(&paint(BAD, "error:"), text);
}

fn print_labelled(label: &str, text: impl Display) {
    _ = writeln!(anstream::stderr(), "{label} {}", plain(text));
}

/// `text` in a style, on one line.
pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{}{style:#}", plain(text))
}

/// Replaces control characters with spaces, so that text from a cluster cannot drive the terminal.
pub fn plain(text: impl Display) -> String {
    text.to_string().replace(char::is_control, " ")
}

/// A number with its noun, such as `1 gate` or `2 gates`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Prints columns as kubectl does. With no rows, prints `if_empty` on standard error.
pub fn print_table<const N: usize>(
    header: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
    if_empty: &str,
) -> std::io::Result<()> {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).set_header(header);
    table.add_rows(rows.map(|row| row.map(plain)));
    if table.is_empty() {
        _ = writeln!(std::io::stderr(), "{}", plain(if_empty));
        return Ok(());
    }
    table
        .column_iter_mut()
        .for_each(|column| _ = column.set_padding((0, 2)));
    print_raw((table.trim_fmt() + "\n").as_bytes())
}
