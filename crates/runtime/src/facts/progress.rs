//! How far one watch has got, in terms that can be compared with the API server's own list.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value as Json;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, timeout};

use tidegate_policy::FactKind;

pub use tidegate_policy::FREEZE_LABEL;

/// How long a watch may take to show what a list has shown, before it is listed again.
const LAG: Duration = Duration::from_millis(200);

/// Each object's generation, by uid.
pub(super) type Generations = BTreeMap<String, i64>;

#[derive(Default)]
struct State {
    generations: Generations,
    /// When the last list began.
    listed_at: Option<Instant>,
    heard_at: Option<Instant>,
}

/// A watch reports here after it has changed the snapshot, never before.
pub(super) struct Progress {
    kind: FactKind,
    state: watch::Sender<State>,
    relist: Notify,
}

impl Progress {
    pub(super) fn new(kind: FactKind) -> Self {
        Self {
            kind,
            state: watch::Sender::default(),
            relist: Notify::new(),
        }
    }

    /// Puts `object` in `generations` if freezes, overrides or approvals are made of its like.
    pub(super) fn note(&self, generations: &mut Generations, object: &Json, exists: bool) {
        let is_compared = match self.kind {
            FactKind::Window | FactKind::Override | FactKind::Approval => true,
            FactKind::Gate => is_freeze(object),
            _ => return,
        };
        let metadata = &object["metadata"];
        let uid = metadata["uid"].as_str().unwrap_or_default();
        if exists && is_compared {
            let generation = metadata["generation"].as_i64().unwrap_or_default();
            generations.insert(uid.to_owned(), generation);
        } else {
            generations.remove(uid);
        }
    }

    pub(super) fn listed(&self, generations: Generations, began: Instant) {
        self.state.send_replace(State {
            generations,
            listed_at: Some(began),
            heard_at: Some(Instant::now()),
        });
    }

    pub(super) fn changed(&self, object: &Json, exists: bool) {
        self.state.send_modify(|state| {
            self.note(&mut state.generations, object, exists);
            state.heard_at = Some(Instant::now());
        });
    }

    pub(super) fn heard(&self) {
        (self.state).send_modify(|state| state.heard_at = Some(Instant::now()));
    }

    pub(super) fn is_empty(&self) -> bool {
        self.state.borrow().generations.is_empty()
    }

    pub(super) async fn relist_wanted(&self) {
        self.relist.notified().await;
    }

    /// Waits until the API server has spoken to the watch within `period`.
    pub(super) async fn heard_within(&self, period: Duration) {
        self.wait_for(|state| state.heard_at.is_some_and(|at| at.elapsed() < period))
            .await;
    }

    /// Waits until the snapshot is no older than `objects`, a list that was asked for at `began`.
    pub(super) async fn catch_up(&self, objects: &[Json], began: Instant) {
        let mut listed = Generations::new();
        for object in objects {
            self.note(&mut listed, object, true);
        }
        let is_current =
            |state: &State| state.generations == listed || state.listed_at >= Some(began);
        if timeout(LAG, self.wait_for(is_current)).await.is_err() {
            tracing::info!(
                kind = self.kind.resource().kind,
                "a watch is behind; listing again"
            );
            self.relist.notify_one();
            self.wait_for(is_current).await;
        }
    }

    async fn wait_for(&self, holds: impl FnMut(&State) -> bool) {
        // It fails only once the sender is gone, and that is borrowed here.
        _ = self.state.subscribe().wait_for(holds).await;
    }
}

pub(super) fn is_freeze(object: &Json) -> bool {
    object["metadata"]["labels"][FREEZE_LABEL].is_string()
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use serde_json::json;

    use super::*;

    fn object(uid: &str, generation: i64) -> Json {
        json!({"metadata": {"uid": uid, "generation": generation}})
    }

    #[tokio::test]
    async fn a_watch_that_differs_from_the_list_is_current_only_after_a_later_list() {
        let progress = Progress::new(FactKind::Override);
        let earlier = Instant::now() - LAG;
        progress.changed(&object("a", 1), true);
        let same = [object("a", 1)];
        assert!(progress.catch_up(&same, earlier).now_or_never().is_some());

        for listed in [vec![], vec![object("a", 2)], vec![object("b", 1)]] {
            let mut caught_up = Box::pin(progress.catch_up(&listed, Instant::now()));
            tokio::select! {
                () = &mut caught_up => panic!("{listed:?} passed for the same"),
                () = progress.relist_wanted() => {}
            }
            progress.listed([("a".into(), 1)].into(), earlier);
            assert!((&mut caught_up).now_or_never().is_none());
            progress.listed([("a".into(), 1)].into(), Instant::now());
            caught_up.await;
        }
    }
}
