//! How commands reach registries: from this machine, with the user's own Docker logins.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use tidegate_clients::outbound::Outbound;
use tidegate_images::{Images, RegistryOptions};
use tidegate_offline::{DryRun, Manifest, Write};
use tidegate_policy::Snapshot;
use tidegate_policy::images::Lookup;
use tidegate_runtime::facts::{self, LOOKUP_ROUNDS};

/// Each look-up has a shorter limit of its own.
pub(super) const WAIT: Duration = Duration::from_secs(5 * 60);

/// Images whose answers count for `shortest_life`. The logins are Docker's unless a flag names others.
pub(super) fn images(options: &RegistryOptions, shortest_life: Duration) -> Arc<Images> {
    let dockers = || {
        let named = std::env::var_os("DOCKER_CONFIG").map(PathBuf::from);
        let folder = named.or_else(|| Some(std::env::home_dir()?.join(".docker")))?;
        Some(folder.join("config.json"))
    };
    let options = RegistryOptions {
        registry_config: options.registry_config.clone().or_else(dockers),
        ..options.clone()
    };
    let outbound = Outbound {
        allow_loopback: true,
        ..Outbound::default()
    };
    Arc::new(Images::keeping(shortest_life, options, outbound))
}

/// Whether there were look-ups, so that there is more to know now.
pub(super) async fn look_up(snapshot: &Snapshot, lookups: &[Lookup]) -> bool {
    facts::look_up(snapshot, lookups, Instant::now() + WAIT).await
}

/// [`DryRun::prepare`], once registries have answered all that the write's pins and gates ask.
pub(super) async fn prepare(
    dry_run: &DryRun,
    manifest: Manifest,
    old: Option<Manifest>,
) -> anyhow::Result<Write> {
    let rounds = if dry_run.snapshot.has_trusts() {
        LOOKUP_ROUNDS
    } else {
        0
    };
    for _ in 0..rounds {
        let write = dry_run.prepare(manifest.clone(), old.clone())?;
        if !look_up(&dry_run.snapshot, &dry_run.lookups(&write)).await {
            return Ok(write);
        }
    }
    Ok(dry_run.prepare(manifest, old)?)
}
