//! Reads and writes the pages, and keeps them within their caps.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Context as _;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::copies::Copies;
use super::shelf::{Page, Report, Shelf, Size};
use crate::Context;
use tidegate_api::json::{items, text};
use tidegate_api::tidegate::record::{Entry, EntryType, RecordPage};
use tidegate_clients::cluster::Objects;
use tidegate_record::packing::{pack, unpack};
use tidegate_record::page::{self, CLASS, Class, Heading, SHARED, Stream};

const MAX_CHANGES: Size = Size {
    entries: 250_000,
    bytes: 64 << 20,
};
const MAX_DENIALS: Size = Size {
    entries: 20_000,
    bytes: 8 << 20,
};
const MAX_SHARED: usize = 500;
const REQUESTS_AT_ONCE: usize = 8;
/// A page takes entries for this share of the retention, and goes when its newest has expired.
const PAGES_IN_RETENTION: i32 = 3;

pub(super) struct Store {
    writer: Writer,
    retention: SignedDuration,
    shelves: BTreeMap<Stream, Shelf>,
    /// What every team may read, by key.
    shared: BTreeMap<String, Entry>,
    is_shared_stored: bool,
}

struct Writer {
    pages: Objects,
    copies: Copies,
}

/// What one round of filing did.
#[derive(Default)]
pub(super) struct Filed {
    /// The reports that made a new entry.
    pub added: Vec<Report>,
    pub bytes: usize,
    /// The entries of the written pages that are about the whole cluster.
    general: Vec<Entry>,
}

impl Store {
    /// Reads every page once, to learn which entries there are.
    pub(super) async fn load(
        context: &Arc<Context>,
        retention: SignedDuration,
    ) -> anyhow::Result<Self> {
        let home = context.settings.install_namespace();
        let pages = Objects::of::<RecordPage>(&context.client, home);
        let mut store = Self {
            writer: Writer {
                pages: Objects::of::<RecordPage>(&context.client, home),
                copies: Copies::new(context),
            },
            retention,
            shelves: BTreeMap::new(),
            shared: BTreeMap::new(),
            is_shared_stored: false,
        };
        let headings = page::headings(&context.client, home, CLASS).await?;
        let pages = &pages;
        let reads = headings.into_iter().map(|heading| {
            async move { Ok::<_, kube::Error>((pages.get(&heading.name()).await?, heading)) }
                .boxed()
        });
        let mut reads = stream::iter(Vec::from_iter(reads)).buffered(REQUESTS_AT_ONCE);
        while let Some((object, heading)) = reads.try_next().await? {
            let Some(object) = object else { continue };
            let (stream, number) = (&heading.stream, heading.number);
            let shelf = store.shelves.entry(stream.clone());
            let shelf = shelf.or_insert_with(|| Shelf::new(stream.clone()));
            match decode(&object) {
                Ok(page) => {
                    shelf.stored(number, &page, packed_bytes(&object), opened(&object));
                    store.share(page.entries);
                }
                Err(error) => {
                    tracing::warn!(page = heading.name(), %error, "cannot read a page of the record");
                    let newest = Timestamp::from_second(heading.span[1]).unwrap_or_default();
                    shelf.stored_unreadable(number, packed_bytes(&object), newest);
                }
            }
        }
        Ok(store)
    }

    pub(super) fn kept_from(&self, now: Timestamp) -> Timestamp {
        now.checked_sub(self.retention).unwrap_or_default()
    }

    pub(super) fn has(&self, entry: &Entry) -> bool {
        (self.shelves.get(&Stream::of(entry))).is_some_and(|shelf| shelf.has(entry))
    }

    /// Whether filing a release that a history shows would change the record.
    pub(super) fn lacks(&self, release: &Entry, now: Timestamp) -> bool {
        let shelf = self.shelves.get(&Stream::of(release));
        release.at >= self.kept_from(now) && !shelf.is_some_and(|shelf| shelf.is_settled(release))
    }

    /// `batches` are those that still exist, and so may be read again.
    pub(super) async fn file(
        &mut self,
        reports: Vec<Report>,
        batches: &BTreeSet<String>,
        now: Timestamp,
    ) -> anyhow::Result<Filed> {
        let mut by_stream = BTreeMap::<_, Vec<_>>::new();
        let kept_from = self.kept_from(now);
        for report in reports
            .into_iter()
            .filter(|report| report.entry.at >= kept_from)
        {
            let stream = Stream::of(&report.entry);
            (self.shelves.entry(stream.clone())).or_insert_with(|| Shelf::new(stream.clone()));
            by_stream.entry(stream).or_default().push(report);
        }
        let (writer, span) = (&self.writer, self.retention / PAGES_IN_RETENTION);
        let mut work = Vec::new();
        for (stream, shelf) in &mut self.shelves {
            if let Some(reports) = by_stream.remove(stream) {
                work.push(writer.file(shelf, reports, batches, now, span).boxed());
            }
        }
        let parts: Vec<Filed> = (stream::iter(work)
            .buffer_unordered(REQUESTS_AT_ONCE)
            .try_collect())
        .await?;
        let mut all = Filed::default();
        for part in parts {
            self.share(part.general);
            all.added.extend(part.added);
            all.bytes += part.bytes;
        }
        if all.bytes > 0 {
            self.enforce(Class::Changes, MAX_CHANGES, kept_from).await?;
            self.enforce(Class::Denials, MAX_DENIALS, kept_from).await?;
        }
        self.store_shared().await?;
        Ok(all)
    }

    /// Deletes what has expired, and brings the teams' copies up to date.
    pub(super) async fn tidy(&mut self, now: Timestamp) -> anyhow::Result<()> {
        let kept_from = self.kept_from(now);
        for shelf in self.shelves.values_mut() {
            self.writer.delete_obsolete(shelf, kept_from).await?;
        }
        self.shelves.retain(|_, shelf| shelf.size().bytes > 0);
        for _ in self.shared.extract_if(.., |_, entry| entry.at < kept_from) {
            self.is_shared_stored = false;
        }
        self.store_shared().await?;
        self.writer.copies.repair(&self.writer.pages).await
    }

    /// Takes from whichever namespace has the most, so that no team pushes out a quieter one.
    async fn enforce(
        &mut self,
        class: Class,
        cap: Size,
        kept_from: Timestamp,
    ) -> anyhow::Result<()> {
        loop {
            let shelves = self.shelves.values_mut();
            let shelves = shelves.filter(|shelf| shelf.stream.class == class);
            let shelves = Vec::from_iter(shelves.map(|shelf| (shelf.size(), shelf)));
            let total = |part: fn(&Size) -> usize| -> usize {
                shelves.iter().map(|(size, _)| part(size)).sum()
            };
            let is_too_large = total(|size| size.bytes) > cap.bytes;
            if !is_too_large && total(|size| size.entries) <= cap.entries {
                return Ok(());
            }
            let candidates = (shelves.into_iter())
                .filter_map(|(size, shelf)| Some((size, shelf.next_to_empty()?, shelf)));
            let largest = candidates.max_by_key(|(size, ..)| {
                if is_too_large {
                    size.bytes
                } else {
                    size.entries
                }
            });
            let Some((_, number, shelf)) = largest else {
                return Ok(());
            };
            let (object, page) = self.writer.read(&shelf.stream, number).await?;
            let emptied = shelf.emptied(&page);
            shelf.forget(number);
            (self.writer.write(shelf, number, &emptied, Some(&object))).await?;
            self.writer.delete_obsolete(shelf, kept_from).await?;
        }
    }

    fn share(&mut self, entries: Vec<Entry>) {
        for entry in entries {
            // Of the other windows, only a freeze's names a gate.
            let is_of_freeze = entry.type_ != EntryType::Gate || !entry.gates.is_empty();
            let is_public =
                Class::of(&entry) == Class::Changes && entry.namespace.is_empty() && is_of_freeze;
            if is_public && self.shared.get(&entry.id) != Some(&entry) {
                self.shared.insert(entry.id.clone(), entry);
                self.is_shared_stored = false;
            }
        }
    }

    async fn store_shared(&mut self) -> anyhow::Result<()> {
        if self.is_shared_stored {
            return Ok(());
        }
        let mut entries = Vec::from_iter(std::mem::take(&mut self.shared).into_values());
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.at));
        entries.truncate(MAX_SHARED);
        let mut object = page::named(SHARED);
        object["spec"] = json!({"entries": pack(&entries)?});
        self.shared = (entries.into_iter().map(|entry| (entry.id.clone(), entry))).collect();
        self.writer.pages.apply(SHARED, &object, false).await?;
        self.is_shared_stored = true;
        Ok(())
    }
}

impl Writer {
    async fn file(
        &self,
        shelf: &mut Shelf,
        reports: Vec<Report>,
        batches: &BTreeSet<String>,
        now: Timestamp,
        span: SignedDuration,
    ) -> anyhow::Result<Filed> {
        let (numbers, open) = shelf.pages_for(&reports, now, span);
        let (mut stored, mut pages) = (BTreeMap::new(), BTreeMap::new());
        for number in numbers {
            let (object, page) = self.read(&shelf.stream, number).await?;
            pages.insert(number, page.clone());
            stored.insert(number, (object, page));
        }
        let mut filed = Filed {
            added: shelf.file(&mut pages, open, reports),
            ..Filed::default()
        };
        for (number, mut page) in pages {
            let before = stored.get(&number);
            if before.is_some_and(|(_, before)| *before == page) {
                continue;
            }
            page.counted.retain(|batch| batches.contains(batch));
            let object = before.map(|(object, _)| object);
            filed.bytes += self.write(shelf, number, &page, object).await?;
            if shelf.stream.namespace.is_empty() {
                filed.general.extend(page.entries);
            }
        }
        Ok(filed)
    }

    async fn read(&self, stream: &Stream, number: u32) -> anyhow::Result<(Value, Page)> {
        let name = stream.page_name(number);
        let object = self.pages.get(&name).await?;
        let object = object.with_context(|| format!("the page {name} is gone"))?;
        let page = decode(&object).with_context(|| format!("cannot read the page {name}"))?;
        Ok((object, page))
    }

    /// Fails if the page is no longer as `stored`. Gives its size.
    async fn write(
        &self,
        shelf: &mut Shelf,
        number: u32,
        page: &Page,
        stored: Option<&Value>,
    ) -> anyhow::Result<usize> {
        let name = shelf.stream.page_name(number);
        let mut object = shelf.stream.page(number, &page.entries)?;
        object["spec"]["counted"] = json!(page.counted);
        let written = match stored {
            Some(stored) => {
                let version = &stored["metadata"]["resourceVersion"];
                object["metadata"]["resourceVersion"] = version.clone();
                self.pages.replace(&name, &object).await?
            }
            None => (self.pages.create(&object).await?)
                .with_context(|| format!("the page {name} has another writer"))?,
        };
        shelf.stored(number, page, packed_bytes(&written), opened(&written));
        if let Some(heading) = Heading::of(&written) {
            self.copies.write(&heading, &page.entries).await;
        }
        Ok(packed_bytes(&written))
    }

    async fn delete_obsolete(&self, shelf: &mut Shelf, kept_from: Timestamp) -> anyhow::Result<()> {
        for number in shelf.obsolete(kept_from) {
            let name = shelf.stream.page_name(number);
            self.pages.delete(&name, None).await?;
            shelf.forget(number);
            if self.copies.are_kept_in(&shelf.stream.namespace) {
                self.copies.delete(&shelf.stream.namespace, &name).await;
            }
        }
        Ok(())
    }
}

fn decode(object: &Value) -> std::io::Result<Page> {
    let counted = items(&object["spec"]["counted"]).iter();
    Ok(Page {
        entries: unpack(text(&object["spec"]["entries"]))?,
        counted: counted.map(|batch| text(batch).to_owned()).collect(),
    })
}

fn packed_bytes(object: &Value) -> usize {
    text(&object["spec"]["entries"]).len()
}

fn opened(object: &Value) -> Timestamp {
    let created = text(&object["metadata"]["creationTimestamp"]);
    created.parse().unwrap_or_default()
}
