//! How entries lie in RecordPages, and what a page's metadata tells of them.
//!
//! Each namespace has two streams of pages, all kept in Tidegate's own namespace. A copy of each
//! page lies in the namespace that it is about, for the team to read.

use std::collections::BTreeSet;
use std::io;

use jiff::Timestamp;
use kube::Client;
use kube::api::ListParams;
use kube::core::{Request, Resource};
use serde_json::{Value, json};

use crate::packing::pack;
use tidegate_api::json::{items, text};
use tidegate_api::tidegate::record::{Action, Entry, EntryType, RecordPage, entry_id};

/// The page with the latest freezes, lifts and gaps that concern every namespace.
pub const SHARED: &str = "shared";
/// The page that says how far the record reaches.
pub const STATUS: &str = "status";
/// The page with the gates, windows and overrides that exist.
pub const INVENTORY: &str = "inventory";

/// A label: `changes` or `denials`.
pub const CLASS: &str = "tidegate.io/record";
/// A label: the namespace that the entries are about, or empty for the cluster.
pub const ABOUT: &str = "tidegate.io/record-of";
/// A label that only copies have.
pub const COPY: &str = "tidegate.io/record-copy";
/// A label: the second after the newest entry, which a selector can compare.
pub const BEFORE: &str = "tidegate.io/record-before";
const FROM: &str = "tidegate.io/record-from";
const TOPICS: &str = "tidegate.io/record-topics";
const DIGEST: &str = "tidegate.io/record-digest";

/// Two topics may share a code, which costs only the reading of a page.
const TOPIC_CHARS: usize = 4;
const LIST_PAGE_SIZE: u32 = 500;

/// Denials have pages and caps of their own, so that they push nothing else out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Changes,
    Denials,
}

impl Class {
    pub fn of(entry: &Entry) -> Self {
        // A gap lies with the entries that it stands for.
        // Anyone who can be denied can ask for approval, as often as they like.
        let is_denial = entry.type_ == EntryType::Denial || entry.action == Some(Action::Requested);
        match is_denial || entry.kind == Self::Denials.name() {
            true => Self::Denials,
            false => Self::Changes,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Changes => "changes",
            Self::Denials => "denials",
        }
    }
}

/// One namespace's entries of one class.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stream {
    pub class: Class,
    /// Empty for the cluster as a whole.
    pub namespace: String,
}

impl Stream {
    pub fn of(entry: &Entry) -> Self {
        Self {
            class: Class::of(entry),
            namespace: entry.namespace.clone(),
        }
    }

    pub fn page_name(&self, number: u32) -> String {
        let name = format!("{}.{number:06}.{}", self.class.name(), self.namespace);
        name.trim_end_matches('.').to_owned()
    }

    /// A gap that stands for `count` of its entries. Gaps with the same `cause` are added up.
    pub fn gap(&self, cause: &str, span: [Timestamp; 2], count: u64, message: &str) -> Entry {
        let id = entry_id([self.class.name(), &self.namespace, cause]);
        Entry {
            kind: self.class.name().to_owned(),
            count,
            ..Entry::gap(id, &self.namespace, span, message)
        }
    }

    /// The page that holds `entries`.
    pub fn page(&self, number: u32, entries: &[Entry]) -> io::Result<Value> {
        let packed = pack(entries)?;
        let times = || entries.iter().map(|entry| entry.at.as_second());
        let topics = BTreeSet::from_iter(entries.iter().flat_map(topics));
        let mut page = named(&self.page_name(number));
        page["metadata"]["labels"] = json!({
            CLASS: self.class.name(),
            ABOUT: self.namespace,
            BEFORE: (times().max().unwrap_or(0).max(0) + 1).to_string(),
        });
        page["metadata"]["annotations"] = json!({
            FROM: times().min().unwrap_or(0).to_string(),
            TOPICS: String::from_iter(topics),
            DIGEST: entry_id([packed.as_str()]),
        });
        page["spec"] = json!({"entries": packed});
        Ok(page)
    }
}

/// A RecordPage with nothing but its name.
pub fn named(name: &str) -> Value {
    let api_version = RecordPage::api_version(&());
    json!({"apiVersion": api_version, "kind": "RecordPage", "metadata": {"name": name}})
}

/// Marks `copy` as showing what the page with this digest shows.
pub fn mark_copy(copy: &mut Value, digest: &str) {
    copy["metadata"]["labels"][COPY] = "true".into();
    copy["metadata"]["annotations"][DIGEST] = digest.into();
}

/// A short code for an entry's type, app or environment.
pub(crate) fn topic(field: &str, value: &str) -> String {
    let mut code = entry_id([field, value]);
    code.truncate(TOPIC_CHARS);
    code
}

fn topics(entry: &Entry) -> Vec<String> {
    let environments = entry.environment.split(',');
    (environments.map(|name| topic("environment", name)))
        .chain([topic("type", entry.type_.into()), topic("app", &entry.app)])
        .collect()
}

/// What the metadata of a page says.
#[derive(Clone, Debug)]
pub struct Heading {
    pub stream: Stream,
    pub number: u32,
    /// Where the page lies.
    pub namespace: String,
    /// Its entries are from the first of these seconds, and before the second.
    pub span: [i64; 2],
    pub digest: String,
    topics: String,
}

impl Heading {
    /// `None` for a page that belongs to no stream.
    pub fn of(page: &Value) -> Option<Self> {
        let metadata = &page["metadata"];
        let (labels, annotations) = (&metadata["labels"], &metadata["annotations"]);
        let mut classes = [Class::Changes, Class::Denials].into_iter();
        let heading = Self {
            stream: Stream {
                class: classes.find(|class| labels[CLASS] == class.name())?,
                namespace: text(&labels[ABOUT]).to_owned(),
            },
            number: text(&metadata["name"]).split('.').nth(1)?.parse().ok()?,
            namespace: text(&metadata["namespace"]).to_owned(),
            span: [
                text(&annotations[FROM]).parse().ok()?,
                text(&labels[BEFORE]).parse().ok()?,
            ],
            digest: text(&annotations[DIGEST]).to_owned(),
            topics: text(&annotations[TOPICS]).to_owned(),
        };
        (metadata["name"] == heading.name()).then_some(heading)
    }

    pub fn name(&self) -> String {
        self.stream.page_name(self.number)
    }

    pub(crate) fn may_hold(&self, topic: &str) -> bool {
        let mut codes = self.topics.as_bytes().chunks(TOPIC_CHARS);
        codes.any(|code| code == topic.as_bytes())
    }
}

/// The headings of the pages that `selector` picks in `namespace`, or in all if that is empty.
pub async fn headings(
    client: &Client,
    namespace: &str,
    selector: &str,
) -> kube::Result<Vec<Heading>> {
    let path = RecordPage::url_path(&(), Some(namespace).filter(|name| !name.is_empty()));
    let mut params = ListParams::default().labels(selector).limit(LIST_PAGE_SIZE);
    let mut headings = Vec::new();
    loop {
        let request = Request::new(&path).list_metadata(&params);
        let request = request.map_err(kube::Error::BuildRequest)?;
        let list = client.request::<Value>(request).await?;
        headings.extend(items(&list["items"]).iter().filter_map(Heading::of));
        match text(&list["metadata"]["continue"]) {
            "" => return Ok(headings),
            token => params.continue_token = Some(token.to_owned()),
        }
    }
}
