//! Plan, then apply: the one way in which a set of objects is delivered.

use super::diff::Diff;
use super::error::Error;
use super::plan::{Planned, Scope};
use super::shared::Engine;
use tidegate_api::ObjectKey;
use tidegate_policy::Hold;

/// What a sync would do.
pub enum DryRun {
    Unchanged,
    Held(Hold),
    Allowed,
}

/// What a sync did.
pub enum SyncOutcome {
    Unchanged,
    /// A gate is closed. If admission said so only during the apply, part of the set is written.
    Held(Hold),
    Applied {
        inventory: Vec<ObjectKey>,
    },
}

impl Engine {
    /// Asks the API server and the gates about `diff`, and writes nothing.
    pub async fn dry_run(&self, diff: &Diff, scope: Scope) -> Result<DryRun, Error> {
        Ok(match self.plan(diff, scope, &diff.owner).await? {
            Planned::Nothing => DryRun::Unchanged,
            Planned::Held(hold) => DryRun::Held(hold),
            Planned::Ready(_) => DryRun::Allowed,
        })
    }

    /// Applies `diff` if the API server would take all of it and the gates allow it.
    ///
    /// `shared` are sets of other owners that it depends on. They are applied first, and nothing is
    /// written unless every set is allowed.
    ///
    /// Before the first write of `diff`, `store_inventory` gets every object that may exist during
    /// the apply, so that a caller that is killed loses track of none. Its error ends the sync.
    pub async fn sync<E, Stored>(
        &self,
        diff: &Diff,
        shared: &[Diff],
        scope: Scope,
        store_inventory: impl FnOnce(Vec<ObjectKey>) -> Stored,
    ) -> Result<SyncOutcome, E>
    where
        E: From<Error>,
        Stored: Future<Output = Result<(), E>>,
    {
        let own = match self.plan(diff, scope, &diff.owner).await? {
            Planned::Nothing => None,
            Planned::Held(hold) => return Ok(SyncOutcome::Held(hold)),
            Planned::Ready(plan) => Some(plan),
        };
        let mut plans = Vec::new();
        for dependency in shared {
            match self.plan(dependency, scope, &diff.owner).await? {
                Planned::Nothing => {}
                Planned::Held(hold) => return Ok(SyncOutcome::Held(hold)),
                Planned::Ready(plan) => plans.push(plan),
            }
        }
        if own.is_some() {
            store_inventory(diff.keys(|_| true)).await?;
        }
        let applied = async {
            for plan in plans {
                self.apply(plan).await?;
            }
            Ok(match own {
                Some(mut plan) => {
                    let entry = plan.entry.take();
                    let inventory = self.apply(plan).await?;
                    if let Some(entry) = entry {
                        self.record_release(diff, *entry);
                    }
                    SyncOutcome::Applied { inventory }
                }
                None => SyncOutcome::Unchanged,
            })
        };
        match applied.await {
            Err(Error::Held(hold)) => Ok(SyncOutcome::Held(hold)),
            other => Ok(other?),
        }
    }
}
