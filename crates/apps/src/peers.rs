//! Lets objects move between Apps.
//!
//! The engine does not prune what another App wants. For that to be known in time, an App prunes only
//! once its peers have looked at the same commit: those beside it with the same branch and cluster.

use std::collections::HashMap;
use std::sync::Arc;

use kube::runtime::reflector::{ObjectRef, Store};
use parking_lot::Mutex;

use tidegate_api::wardn::App;
use tidegate_delivery::engine::{Engine, HasLeft, Owner};

const HOOK_OWNER: &str = "AppHook";

/// Hooks have an owner of their own, so that they are never taken for drift.
pub(crate) fn hook_owner(app: &Owner) -> Owner {
    Owner {
        kind: HOOK_OWNER,
        ..app.clone()
    }
}

pub(crate) struct Peers {
    apps: Store<App>,
    looks: Mutex<HashMap<Owner, Look>>,
}

/// An App's latest look at its source.
#[derive(Default)]
struct Look {
    generation: Option<i64>,
    /// `None` if it could not tell which objects it wants.
    revision: Option<String>,
    /// The commit for which a peer last asked it to look again, and whether it has yet to.
    asked_for: String,
    is_asked: bool,
}

/// Whether an App may prune. The name is that of a peer.
#[derive(Clone, PartialEq)]
pub(crate) enum Consent {
    Given,
    /// It will have looked in a moment.
    Pending(String),
    /// Its source is broken, and may hold anything.
    Unknown(String),
}

impl Peers {
    pub(crate) fn new(apps: Store<App>) -> Self {
        Self {
            apps,
            looks: Mutex::default(),
        }
    }

    pub(crate) fn note(&self, app: &App, revision: Option<&str>) {
        let mut looks = self.looks.lock();
        let look = looks.entry(Owner::of(app)).or_default();
        (look.generation, look.revision) = (app.metadata.generation, revision.map(Into::into));
    }

    pub(crate) fn forget(&self, owner: &Owner) {
        self.looks.lock().remove(owner);
    }

    /// Whether a peer has asked it to poll before its time.
    pub(crate) fn take_request(&self, owner: &Owner) -> bool {
        (self.looks.lock().get_mut(owner)).is_some_and(|look| std::mem::take(&mut look.is_asked))
    }

    /// Wakes the peers that have not looked at `revision`.
    pub(crate) fn consent(&self, app: &App, revision: &str, engine: &Engine) -> Consent {
        let (mut looks, mut pending, mut unknown) = (self.looks.lock(), None, None);
        for peer in self
            .apps
            .state()
            .iter()
            .filter(|other| are_peers(app, other))
        {
            let owner = Owner::of(&**peer);
            let look = looks
                .get_mut(&owner)
                .filter(|look| look.generation >= peer.metadata.generation);
            let Some(look) = look else {
                pending = Some(owner.name);
                continue;
            };
            match &look.revision {
                Some(seen) if seen == revision => continue,
                Some(_) => pending = Some(owner.name.clone()),
                None => unknown = Some(owner.name.clone()),
            }
            if look.asked_for != revision {
                (look.asked_for, look.is_asked) = (revision.into(), true);
                engine.wake(owner);
            }
        }
        (pending
            .map(Consent::Pending)
            .or(unknown.map(Consent::Unknown)))
        .unwrap_or(Consent::Given)
    }

    /// An App takes up what a deleted App of its own namespace left, and its own former hooks.
    pub(crate) fn has_left(&self, own: &Owner) -> HasLeft {
        let (apps, own) = (self.apps.clone(), own.clone());
        Arc::new(move |holder| match Vec::from_iter(holder.split('/'))[..] {
            [kind, namespace, name]
                if [own.kind, HOOK_OWNER].contains(&kind) && namespace == own.namespace =>
            {
                kind == HOOK_OWNER && name == own.name
                    || apps.get(&ObjectRef::new(name).within(namespace)).is_none()
            }
            _ => false,
        })
    }
}

fn are_peers(app: &App, other: &App) -> bool {
    let sources = app
        .spec
        .source
        .git
        .as_ref()
        .zip(other.spec.source.git.as_ref());
    app.metadata.namespace == other.metadata.namespace
        && app.metadata.name != other.metadata.name
        && other.metadata.deletion_timestamp.is_none()
        && app.spec.destination.cluster == other.spec.destination.cluster
        && sources.is_some_and(|(ours, theirs)| {
            ours.repo_url == theirs.repo_url && ours.branch == theirs.branch
        })
}
