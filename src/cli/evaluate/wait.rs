//! `tidegate check --wait`.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::Context;
use jiff::{SignedDuration, Timestamp};

use tidegate_api::failure;
use tidegate_cli::terminal::{self, warn};
use tidegate_offline::Verdict;
use tidegate_policy::Snapshot;

const SHORTEST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A pause is this many times as long as the look before it, which spares a large cluster.
const PAUSE_PER_LOOK: u32 = 10;
/// A look that takes longer is given up, so that a silent server cannot outlast the wait for long.
const LONGEST_LOOK: Duration = Duration::from_secs(60);

/// One look at every object.
pub(super) struct Round {
    pub verdicts: Vec<Verdict>,
    /// When all could pass at best, if ever.
    pub earliest: Option<Timestamp>,
    pub snapshot: Snapshot,
}

impl Round {
    fn is_denied(&self) -> bool {
        (self.verdicts.iter()).any(|verdict| verdict.decision.is_denied())
    }

    /// What stands in the way. Nothing does once all is allowed.
    fn causes(&self) -> BTreeSet<String> {
        let mut causes = BTreeSet::new();
        for Verdict { decision, .. } in &self.verdicts {
            let closed = decision.results.iter().filter(|result| result.denies());
            causes.extend(closed.map(|result| format!("{}: {}", result.gate.name, result.message)));
            causes.extend(decision.unknown.iter().cloned());
        }
        causes
    }
}

/// Looks until all is allowed, `limit` has passed or waiting cannot help, and gives the last look.
/// A first look that fails, or cannot tell, is the caller's mistake. A later one is an outage.
pub(super) async fn until_allowed(
    limit: SignedDuration,
    look: impl AsyncFn() -> anyhow::Result<Round>,
) -> anyhow::Result<Round> {
    let deadline = Timestamp::now().checked_add(limit)?;
    let look = async || {
        let answer = tokio::time::timeout(LONGEST_LOOK, look()).await;
        answer.context("the cluster did not answer")?
    };
    let mut began = Instant::now();
    let first = look().await?;
    if !first.is_denied() {
        return Ok(first);
    }
    let (mut latest, mut said) = (Ok(first), BTreeSet::new());
    loop {
        let causes = match &latest {
            Ok(round)
                if round.is_denied()
                    && round
                        .earliest
                        .is_none_or(|at| at > deadline.max(Timestamp::now())) =>
            {
                warn(match round.earliest {
                    None => "waiting cannot help".to_owned(),
                    Some(at) => {
                        format!("it cannot pass before {at:.0}, which is after --wait ends")
                    }
                });
                return latest;
            }
            Ok(round) => round.causes(),
            Err(error) => BTreeSet::from([failure::chain(error)]),
        };
        if causes.is_empty() {
            return latest;
        }
        let Ok(left) = Duration::try_from(deadline.duration_since(Timestamp::now())) else {
            warn(format!("gave up after {limit:#}"));
            return latest;
        };
        causes.difference(&said).for_each(terminal::waiting);
        said = causes;
        let pause = (began.elapsed() * PAUSE_PER_LOOK).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        tokio::time::sleep(pause.min(left)).await;
        began = Instant::now();
        latest = look().await;
    }
}
