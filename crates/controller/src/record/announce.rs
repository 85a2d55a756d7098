//! Passes each new entry on: to the log, to the install's receivers, and for a denial as an Event.
//! None of them can hold the record up.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::ObjectReference;
use serde_json::json;
use tokio::sync::mpsc::{self, Sender};
use tokio::task::JoinSet;

use super::shelf::Report;
use crate::Context;
use tidegate_api::failure;
use tidegate_api::tidegate::record::Entry;
use tidegate_clients::outbound::Outbound;
use tidegate_clients::{login, notify};
use tidegate_record::page::Class;
use tidegate_record::{Receiver, ReceiverFormat};

const QUEUE_LENGTH: usize = 1_000;
/// Slack takes one message a second, and Events stay in etcd for an hour.
const PACE: Duration = Duration::from_secs(1);
const EVENT_BURST: usize = 20;

pub(super) struct Announcer {
    context: Arc<Context>,
    receivers: Vec<(Receiver, Sender<Entry>)>,
    events: Sender<(ObjectReference, String)>,
    _tasks: JoinSet<()>,
}

impl Announcer {
    pub(super) fn start(context: &Arc<Context>, receivers: &[Receiver]) -> Self {
        let mut tasks = JoinSet::new();
        let (events, queued) = mpsc::channel(QUEUE_LENGTH);
        tasks.spawn(publish_events(context.clone(), queued));
        let receivers = receivers.iter().map(|receiver| {
            let (queue, queued) = mpsc::channel(QUEUE_LENGTH);
            tasks.spawn(deliver(context.clone(), receiver.clone(), queued));
            (receiver.clone(), queue)
        });
        Self {
            context: context.clone(),
            receivers: receivers.collect(),
            events,
            _tasks: tasks,
        }
    }

    /// An entry that is no news was found when the record began, and only goes to the log.
    pub(super) fn announce(&self, Report { entry, object, .. }: Report, is_news: bool) {
        // Not through the logger, which would make a string of it and may be set to say less.
        let line = json!({"timestamp": Timestamp::now(), "level": "INFO", "message": "recorded",
            "target": module_path!(), "entry": entry});
        _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
        let wanted = self.receivers.iter();
        for (receiver, queue) in wanted.filter(|(receiver, _)| is_news && receiver.wants(&entry)) {
            // Half of the queue is kept for what is not a denial.
            let has_room =
                Class::of(&entry) != Class::Denials || queue.capacity() > QUEUE_LENGTH / 2;
            if !has_room || queue.try_send(entry.clone()).is_err() {
                (self.context.metrics).count_notification(&receiver.secret_name, "dropped");
            }
        }
        if let Some((api_version, uid)) = object {
            let about = ObjectReference {
                api_version: Some(api_version),
                kind: Some(entry.kind),
                namespace: Some(entry.namespace).filter(|name| !name.is_empty()),
                name: Some(entry.name),
                uid: Some(uid),
                ..ObjectReference::default()
            };
            let change = match entry.version.as_str() {
                "" => "a change".to_owned(),
                version => version.to_owned(),
            };
            let note = format!("denied {change} from {}: {}", entry.user, entry.message);
            _ = self.events.try_send((about, note));
        }
    }
}

async fn publish_events(
    context: Arc<Context>,
    mut queue: mpsc::Receiver<(ObjectReference, String)>,
) {
    let mut burst = Vec::new();
    while queue.recv_many(&mut burst, EVENT_BURST).await > 0 {
        let pause = PACE * burst.len() as u32;
        for (about, note) in burst.drain(..) {
            context.events.warning(&about, "Denied", &note).await;
        }
        tokio::time::sleep(pause).await;
    }
}

async fn deliver(context: Arc<Context>, receiver: Receiver, mut queue: mpsc::Receiver<Entry>) {
    // The allowed hosts bind tenants' URLs, and this one is the installer's.
    let outbound = Outbound {
        allowed_hosts: Vec::new(),
        ..context.outbound.clone()
    };
    let name = &receiver.secret_name;
    while let Some(entry) = queue.recv().await {
        let send = async {
            let home = context.settings.install_namespace();
            let secret = login::secret(&context.client, home, name).await?;
            let url = secret.get("url").context("its Secret has no key url")?;
            let authorization = secret.get("authorization").map_or("", String::as_str);
            let (media_type, body) = receiver.format.message(&entry);
            anyhow::Ok(notify::post_as(&outbound, url, authorization, media_type, &body).await?)
        };
        let result = send.await.map_err(|error| failure::chain(&error));
        if let Err(error) = &result {
            tracing::warn!(
                receiver = name,
                id = entry.id,
                error,
                "an entry was not delivered"
            );
        }
        (context.metrics).count_notification(name, if result.is_ok() { "sent" } else { "failed" });
        if receiver.format == ReceiverFormat::Slack {
            tokio::time::sleep(PACE).await;
        }
    }
}
