//! Reads the record, newest first. A page is fetched only when its turn has come.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use kube::Client;
use parking_lot::Mutex;

use crate::filter::Filter;
use crate::packing::unpack;
use crate::page::{self, ABOUT, BEFORE, CLASS, Heading, SHARED, STATUS};
use tidegate_api::failure::api_message;
use tidegate_api::json::text;
use tidegate_api::tidegate::record::{Entry, RecordPage, RecordPageSpec};
use tidegate_clients::cluster::Objects;

/// The controller writes its status several times in this time.
const STALL_LIMIT: SignedDuration = SignedDuration::from_secs(45);
const STALLED: &str = "the controller has filed nothing since; what it finds will be added";
const UNREADABLE: &str = "a page of the record cannot be read";
/// A dashboard asks for the same pages again and again.
const CACHED_PAGES: usize = 32;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("you may not read the record of {0}; that takes the role view or tidegate-view there")]
    Forbidden(String),
    #[error(
        "you may not read the whole record; name your namespace, or ask for the role tidegate-view in {0}"
    )]
    NotAll(String),
    #[error("there is no record in the namespace {0}; is Tidegate's controller running?")]
    Absent(String),
    #[error("cannot read the record: {}", api_message(.0))]
    Api(kube::Error),
}

impl From<kube::Error> for ReadError {
    fn from(error: kube::Error) -> Self {
        Self::Api(error)
    }
}

type Page = Arc<Vec<Entry>>;

pub struct Reader {
    client: Client,
    /// Tidegate's own namespace.
    home: String,
    /// By where the page lies, and its digest. The last used is last.
    cache: Mutex<VecDeque<((String, String), Page)>>,
}

/// The entries that a filter picks.
pub struct Entries {
    reader: Arc<Reader>,
    filter: Filter,
    /// The pages that are yet to be fetched, with the newest last.
    pages: Vec<Heading>,
    fetched: BTreeMap<(Timestamp, String), Entry>,
    /// The record has nothing, or no longer everything, from before this time.
    pub reaches_back_to: Timestamp,
}

impl Reader {
    pub fn new(client: Client, home: &str) -> Arc<Self> {
        Arc::new(Self {
            client,
            home: home.to_owned(),
            cache: Mutex::default(),
        })
    }

    /// `now` is the cluster's time.
    pub async fn read(
        self: &Arc<Self>,
        filter: Filter,
        now: Timestamp,
    ) -> Result<Entries, ReadError> {
        let status = self.spec(STATUS).await?;
        let status = status.ok_or_else(|| ReadError::Absent(self.home.clone()))?;
        let mut pages = self.headings(&filter).await?;
        pages.retain(|page| filter.needs(page));
        pages.sort_by_key(|page| page.span[1]);
        let mut general = Vec::new();
        if !filter.namespaces.is_empty() {
            let shared = self.spec(SHARED).await?.unwrap_or_default();
            let unreadable = |_| vec![Entry::gap(SHARED.into(), "", [now; 2], UNREADABLE)];
            general = unpack(&shared.entries).unwrap_or_else(unreadable);
            general.retain(|entry| filter.is_concerned_by(entry));
        }
        let stalled = (status.filed_until).filter(|at| now.duration_since(*at) > STALL_LIMIT);
        general.extend(stalled.map(|at| Entry::gap(STATUS.into(), "", [at, now], STALLED)));
        let mut entries = Entries {
            reader: self.clone(),
            filter,
            pages,
            fetched: BTreeMap::new(),
            reaches_back_to: status.began_at.max(status.kept_from).unwrap_or(now),
        };
        entries.add(&general);
        Ok(entries)
    }

    async fn spec(&self, name: &str) -> Result<Option<RecordPageSpec>, ReadError> {
        let pages = Objects::of::<RecordPage>(&self.client, &self.home);
        let page = pages.get(name).await?;
        Ok(page.and_then(|page| tidegate_api::decode(&page["spec"]).ok()))
    }

    /// Whoever may read the originals gets those, since a namespace's owner can alter its copies.
    async fn headings(&self, filter: &Filter) -> Result<Vec<Heading>, ReadError> {
        let mut selector = CLASS.to_owned();
        if let Some(since) = filter.since {
            selector += &format!(",{BEFORE}>{}", since.as_second().max(0));
        }
        if !filter.namespaces.is_empty() {
            selector += &format!(",{ABOUT} in ({})", filter.namespaces.join(","));
        }
        match page::headings(&self.client, &self.home, &selector).await {
            Err(error) if is_forbidden(&error) => {}
            listed => return Ok(listed?),
        }
        if filter.namespaces.is_empty() {
            return Err(ReadError::NotAll(self.home.clone()));
        }
        let mut copies = Vec::new();
        for namespace in &filter.namespaces {
            match page::headings(&self.client, namespace, &selector).await {
                Err(error) if is_forbidden(&error) => {
                    return Err(ReadError::Forbidden(namespace.clone()));
                }
                listed => copies.extend(listed?),
            }
        }
        Ok(copies)
    }

    async fn page(&self, heading: &Heading) -> Result<Page, ReadError> {
        let key = (heading.namespace.clone(), heading.digest.clone());
        let cached = {
            let mut cache = self.cache.lock();
            let index = cache.iter().position(|(known, _)| *known == key);
            index.and_then(|index| cache.remove(index))
        };
        let entries = match cached {
            Some((_, entries)) => entries,
            None => Arc::new(self.fetch(heading).await?),
        };
        let mut cache = self.cache.lock();
        cache.push_back((key, entries.clone()));
        if cache.len() > CACHED_PAGES {
            cache.pop_front();
        }
        Ok(entries)
    }

    async fn fetch(&self, heading: &Heading) -> Result<Vec<Entry>, ReadError> {
        let pages = Objects::of::<RecordPage>(&self.client, &heading.namespace);
        // It may have expired since it was listed.
        let page = pages.get(&heading.name()).await?.unwrap_or_default();
        Ok(unpack(text(&page["spec"]["entries"])).unwrap_or_else(|_| {
            let span = (heading.span).map(|at| Timestamp::from_second(at).unwrap_or_default());
            vec![heading.stream.gap(&heading.name(), span, 0, UNREADABLE)]
        }))
    }
}

impl Entries {
    pub async fn next(&mut self) -> Result<Option<Entry>, ReadError> {
        loop {
            let newest = self.fetched.last_key_value();
            let newest = newest.map(|((at, _), _)| at.as_second());
            let Some(heading) = self.pages.pop_if(|page| Some(page.span[1]) > newest) else {
                return Ok(self.fetched.pop_last().map(|(_, entry)| entry));
            };
            let page = self.reader.page(&heading).await?;
            self.add(&page);
        }
    }

    /// The next `count` entries, or as many as are left.
    pub async fn take(&mut self, count: usize) -> Result<Vec<Entry>, ReadError> {
        let mut entries = Vec::new();
        while entries.len() < count
            && let Some(entry) = self.next().await?
        {
            entries.push(entry);
        }
        Ok(entries)
    }

    fn add(&mut self, entries: &[Entry]) {
        for entry in entries.iter().filter(|entry| self.filter.picks(entry)) {
            let key = (entry.at, entry.id.clone());
            self.fetched.insert(key, entry.clone());
        }
    }
}

fn is_forbidden(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if status.code == 403)
}
