//! How commands reach registries: from this machine, with the user's own Docker logins.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tidegate_clients::outbound::Outbound;
use tidegate_images::{Images, RegistryOptions};
use tidegate_offline::{DryRun, Manifest, Write};
use tidegate_policy::Snapshot;
use tidegate_runtime::facts::{self, Attempt};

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

/// Repeats `attempt` until registries have answered.
pub(super) async fn with_images<T>(
    snapshot: &Snapshot,
    attempt: impl Fn() -> Attempt<T, anyhow::Error>,
) -> anyhow::Result<T> {
    facts::with_images(snapshot, WAIT, attempt).await
}

/// [`DryRun::prepare`], once registries have answered all that the write's pins and gates ask.
pub(super) async fn prepare(
    dry_run: &DryRun,
    manifest: Manifest,
    old: Option<Manifest>,
) -> anyhow::Result<Write> {
    let attempt = || Ok(dry_run.prepare_with_lookups(&manifest, old.as_ref())?);
    with_images(&dry_run.snapshot, attempt).await
}
