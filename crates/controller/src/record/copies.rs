//! The copy of each page in the namespace that it is about, where its team can read it.
//!
//! A team can make these writes fail, with a quota for instance, so nothing waits for them.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Namespace;
use tokio::time::timeout;

use crate::Context;
use tidegate_api::failure;
use tidegate_api::json::text;
use tidegate_api::tidegate::record::{Entry, RecordPage};
use tidegate_clients::cluster::Objects;
use tidegate_record::packing::unpack;
use tidegate_record::page::{self, CLASS, COPY, Heading};

const TIME_LIMIT: Duration = Duration::from_secs(5);

pub(super) struct Copies {
    context: Arc<Context>,
    /// Whether a copy may differ from its page.
    needs_repair: AtomicBool,
}

impl Copies {
    pub(super) fn new(context: &Arc<Context>) -> Self {
        Self {
            context: context.clone(),
            // An earlier leader may have died between a page and its copy.
            needs_repair: AtomicBool::new(true),
        }
    }

    pub(super) fn are_kept_in(&self, namespace: &str) -> bool {
        !namespace.is_empty() && namespace != self.context.settings.install_namespace()
    }

    pub(super) async fn write(&self, original: &Heading, entries: &[Entry]) {
        let namespace = &original.stream.namespace;
        let write = async {
            let namespaces = Objects::of::<Namespace>(&self.context.client, "");
            let object = namespaces.get(namespace).await?.unwrap_or_default();
            let created = text(&object["metadata"]["creationTimestamp"]).parse::<Timestamp>();
            let (Ok(created), true) = (created, object["metadata"]["deletionTimestamp"].is_null())
            else {
                return Ok(());
            };
            // An earlier Namespace of the same name may have been another team's.
            let own = entries.iter().filter(|entry| entry.at >= created).cloned();
            let mut copy = (original.stream).page(original.number, &Vec::from_iter(own))?;
            page::mark_copy(&mut copy, &original.digest);
            let copies = Objects::of::<RecordPage>(&self.context.client, namespace);
            copies.apply(&original.name(), &copy, false).await?;
            Ok(())
        };
        if self.are_kept_in(namespace) {
            self.attempt(namespace, write).await;
        }
    }

    pub(super) async fn delete(&self, namespace: &str, name: &str) {
        let copies = Objects::of::<RecordPage>(&self.context.client, namespace);
        let delete = async { Ok(copies.delete(name, None).await?) };
        self.attempt(namespace, delete).await;
    }

    async fn attempt(&self, namespace: &str, request: impl Future<Output = anyhow::Result<()>>) {
        let result = timeout(TIME_LIMIT, request).await;
        if let Err(error) = result.unwrap_or_else(|late| Err(late.into())) {
            let error = failure::chain(&error);
            tracing::warn!(namespace, error, "a team's copy of the record is behind");
            self.needs_repair.store(true, Ordering::Relaxed);
        }
    }

    /// After a failure, writes each copy that differs from its page, and deletes those that have none.
    pub(super) async fn repair(&self, pages: &Objects) -> anyhow::Result<()> {
        if !self.needs_repair.swap(false, Ordering::Relaxed) {
            return Ok(());
        }
        let (client, home) = (
            &self.context.client,
            self.context.settings.install_namespace(),
        );
        let copies = page::headings(client, "", COPY).await?.into_iter();
        let copies = copies.map(|copy| ((copy.namespace.clone(), copy.name()), copy.digest));
        let mut copies = HashMap::<_, _>::from_iter(copies);
        let snapshot = self.context.snapshots.ready().await;
        for original in page::headings(client, home, CLASS).await? {
            let about = &original.stream.namespace;
            let digest = copies.remove(&(about.clone(), original.name()));
            let is_behind = digest.as_ref() != Some(&original.digest);
            if is_behind && self.are_kept_in(about) && snapshot.has_namespace(about) {
                let page = pages.get(&original.name()).await?.unwrap_or_default();
                let entries = unpack(text(&page["spec"]["entries"])).unwrap_or_default();
                self.write(&original, &entries).await;
            }
        }
        for (namespace, name) in copies.into_keys() {
            self.delete(&namespace, &name).await;
        }
        Ok(())
    }
}
