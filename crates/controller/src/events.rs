//! Kubernetes Events. Emit one when a state changes, not each time it is seen.

use futures::future::BoxFuture;
use k8s_openapi::api::core::v1::ObjectReference;
use kube::Client;
use kube::runtime::events::{Event, EventType, Recorder, Reporter};

/// The API server refuses a longer note.
const MAX_NOTE_BYTES: usize = 1024;

pub struct Events {
    client: Client,
    reporter: Reporter,
}

impl Events {
    pub fn new(client: Client, instance: &str) -> Self {
        let reporter = Reporter {
            controller: "tidegate.io/controller".into(),
            instance: Some(instance.into()),
        };
        Self { client, reporter }
    }

    pub async fn normal(&self, about: &ObjectReference, reason: &str, note: &str) {
        self.publish(EventType::Normal, about, reason, note).await;
    }

    pub async fn warning(&self, about: &ObjectReference, reason: &str, note: &str) {
        self.publish(EventType::Warning, about, reason, note).await;
    }

    /// Stores an Event. A failure is only logged, since nothing depends on Events.
    ///
    /// Boxed, because the body of an `async fn` is compiled again in each crate that awaits it.
    fn publish<'a>(
        &self,
        type_: EventType,
        about: &'a ObjectReference,
        reason: &'a str,
        note: &str,
    ) -> BoxFuture<'a, ()> {
        let event = Event {
            type_,
            reason: reason.into(),
            note: Some(note[..note.floor_char_boundary(MAX_NOTE_BYTES)].into()),
            action: "Reconcile".into(),
            secondary: None,
        };
        // A long-lived Recorder would fold Events of one reason into a series under the first note.
        let recorder = Recorder::new(self.client.clone(), self.reporter.clone());
        Box::pin(async move {
            if let Err(error) = recorder.publish(&event, about).await {
                tracing::warn!(%error, reason, "cannot record an Event");
            }
        })
    }
}
