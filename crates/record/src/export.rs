//! Entries as text: a sentence for people, and CSV or JSON a few entries at a time.

use std::io;

use tidegate_api::tidegate::record::{Entry, EntryType};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Csv,
    Json,
}

const COLUMNS: [&str; 23] = [
    "at",
    "type",
    "user",
    "environment",
    "namespace",
    "kind",
    "name",
    "images",
    "gates",
    "message",
    "count",
    "id",
    "app",
    "version",
    "firstAt",
    "until",
    "overrides",
    "rollback",
    "annotations",
    "unconfirmed",
    "approvers",
    "action",
    "change",
];

/// Writes one document, in parts.
pub struct Export {
    format: Format,
    has_begun: bool,
}

impl Export {
    pub fn new(format: Format) -> Self {
        Self {
            format,
            has_begun: false,
        }
    }

    /// The next part of the document. No entries end it.
    pub fn part(&mut self, entries: &[Entry]) -> io::Result<Vec<u8>> {
        let is_first = !std::mem::replace(&mut self.has_begun, true);
        match self.format {
            Format::Csv => csv_rows(entries, is_first),
            Format::Json => json_items(entries, is_first),
        }
    }
}

fn json_items(entries: &[Entry], is_first: bool) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::from(if is_first { "[" } else { "" });
    for (index, entry) in entries.iter().enumerate() {
        let is_first = is_first && index == 0;
        bytes.extend(if is_first { "\n" } else { ",\n" }.as_bytes());
        serde_json::to_writer(&mut bytes, entry)?;
    }
    if entries.is_empty() {
        bytes.extend(if is_first { "]\n" } else { "\n]\n" }.as_bytes());
    }
    Ok(bytes)
}

fn csv_rows(entries: &[Entry], has_header: bool) -> io::Result<Vec<u8>> {
    // Quoted throughout, so that a spreadsheet which splits at semicolons starts no cell in a text.
    let mut rows = csv::WriterBuilder::new()
        .quote_style(csv::QuoteStyle::Always)
        .from_writer(Vec::new());
    if has_header {
        rows.write_record(COLUMNS)?;
    }
    for entry in entries {
        rows.write_record(cells(entry).map(as_text))?;
    }
    rows.into_inner().map_err(|error| error.into_error())
}

fn cells(entry: &Entry) -> [String; COLUMNS.len()] {
    let time = |at: Option<jiff::Timestamp>| at.map(|at| format!("{at:.0}")).unwrap_or_default();
    let flag = |is_set: bool| if is_set { "true" } else { "" }.to_owned();
    [
        time(Some(entry.at)),
        <&str>::from(entry.type_).to_owned(),
        entry.user.clone(),
        entry.environment.clone(),
        entry.namespace.clone(),
        entry.kind.clone(),
        entry.name.clone(),
        entry.images.join(" "),
        entry.gates.join(" "),
        entry.message.clone(),
        entry.count.to_string(),
        entry.id.clone(),
        entry.app.clone(),
        entry.version.clone(),
        time(entry.first_at),
        time(entry.until),
        Vec::from_iter(overrides(entry)).join("; "),
        flag(entry.rollback),
        Vec::from_iter(annotations(entry)).join("; "),
        flag(entry.unconfirmed),
        entry.approvers.join(" "),
        entry.action.map_or("", <&str>::from).to_owned(),
        entry.change.clone(),
    ]
}

/// Keeps a spreadsheet from reading a cell as a formula.
fn as_text(cell: String) -> String {
    match cell.trim_start().starts_with(['=', '+', '-', '@']) || cell.starts_with(['\t', '\r']) {
        true => format!("'{cell}"),
        false => cell,
    }
}

fn overrides(entry: &Entry) -> impl Iterator<Item = String> {
    let overrides = entry.overrides.iter().map(|used| ("override", used));
    let exceptions = entry.exceptions.iter().map(|used| ("exception", used));
    overrides.chain(exceptions).map(|(means, used)| {
        let (gate, author, reason) = (&used.gate, &used.created_by, &used.reason);
        format!("passed {gate} by an {means} from {author}: {reason}")
    })
}

fn annotations(entry: &Entry) -> impl Iterator<Item = String> {
    (entry.annotations.iter()).map(|(key, value)| format!("{key}={value}"))
}

/// Such as `Deployment/cart`. A gap has the class of entries that it stands for, if only one.
pub fn subject(entry: &Entry) -> String {
    match entry.type_ {
        EntryType::Gap => entry.kind.clone(),
        EntryType::Freeze | EntryType::Lift => entry.name.clone(),
        _ => format!("{}/{}", entry.kind, entry.name),
    }
}

/// All that an entry says beyond its time, type, user and subject, on one line.
pub fn details(entry: &Entry) -> String {
    let (count, first) = (entry.count, entry.start());
    let mut parts = vec![entry.images.join(", "), entry.message.clone()];
    if let Some(action) = entry.action {
        parts.insert(0, format!("{} {}", <&str>::from(action), entry.change));
    }
    if !entry.approvers.is_empty() {
        parts.push(format!("approved by {}", entry.approvers.join(", ")));
    }
    match entry.type_ {
        EntryType::Gap if count > 0 => parts.push(format!("{count} lost since {first:.0}")),
        EntryType::Gap => parts.push(format!("entries since {first:.0} may be missing")),
        EntryType::Denial if count > 1 => parts.push(format!("{count} tries since {first:.0}")),
        EntryType::Override | EntryType::Revoke if entry.gates.is_empty() => {
            parts.push("for every gate".to_owned());
        }
        EntryType::Override | EntryType::Revoke => {
            parts.push(format!("for {}", entry.gates.join(", ")));
        }
        _ => {}
    }
    parts.extend(entry.until.map(|at| format!("until {at:.0}")));
    parts.extend(overrides(entry));
    if entry.rollback {
        let gates = entry.gates.iter().map(String::as_str);
        let gates = gates.filter(|gate| {
            entry
                .overrides
                .iter()
                .chain(&entry.exceptions)
                .all(|used| used.gate != *gate)
        });
        let gates = Vec::from_iter(gates).join(", ");
        parts.push(format!("passed {gates} as a rollback"));
    }
    parts.extend(annotations(entry));
    parts.extend(entry.failed_at.map(|at| format!("failed at {at:.0}")));
    if entry.unconfirmed {
        parts.push("admitted, but no controller saw it stored".to_owned());
    }
    parts.retain(|part| !part.is_empty());
    parts.join("; ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn document(format: Format, parts: &[&[Entry]]) -> Vec<u8> {
        let mut export = Export::new(format);
        let parts = parts.iter().copied().chain([&[][..]]);
        parts.flat_map(|part| export.part(part).unwrap()).collect()
    }

    #[test]
    fn parts_make_one_json_list() {
        let two = [Entry::default(), Entry::default()];
        for (parts, length) in [(&[][..], 0), (&[&two[..1]], 1), (&[&two, &two], 4)] {
            let list: Vec<Entry> = serde_json::from_slice(&document(Format::Json, parts)).unwrap();
            assert_eq!(list.len(), length);
        }
    }

    #[test]
    fn no_cell_is_a_formula() {
        for reason in ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1"] {
            let message = format!("{reason},\"x\";=2");
            let entry = Entry {
                message: message.clone(),
                user: reason.into(),
                ..Entry::default()
            };
            let bytes = document(Format::Csv, &[&[entry]]);
            let rows = Vec::from_iter(csv::Reader::from_reader(&*bytes).into_records());
            let [Ok(row)] = rows.as_slice() else {
                panic!("{rows:?}")
            };
            assert_eq!(
                [&row[2], &row[9]],
                [format!("'{reason}"), format!("'{message}")]
            );
        }
    }
}
