//! A local cluster to try Tidegate on.
//!
//! The control plane is real and the node is simulated. Tidegate is installed from the
//! manifests that it ships, except that its processes run on this machine, not in pods.

mod access;
mod control_plane;
mod folder;
mod installation;
mod node;
mod pki;
mod pod;
mod ports;
mod processes;
mod services;
mod state;
mod volumes;

use std::convert::Infallible;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use tokio::signal::unix::{SignalKind, signal};

use self::access::Credentials;
use self::folder::{Folder, KUBECONFIG};
use self::pki::Authority;
use self::ports::Ports;
use self::processes::Processes;
use self::state::Sandbox;
use crate::values::Values;
use tidegate_module::Modules;

pub struct Options {
    pub dir: PathBuf,
    /// The kubeconfig of a running API server, to use instead of starting one.
    pub attach: Option<PathBuf>,
    /// The values to install with. Without them the cluster stays bare.
    pub install: Option<Values>,
    pub modules: Modules,
}

/// Runs a sandbox until a signal or a failure to start, then stops all that it started.
pub async fn run(options: Options) -> Result<()> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let existing = options
        .attach
        .as_deref()
        .map(Credentials::read)
        .transpose()?;
    if existing.is_none() {
        control_plane::check_programs()?;
    }
    // Gates need none of these, so the sandbox starts without them.
    for program in ["git", "helm", "kustomize"] {
        if options.install.is_some() && which::which(program).is_err() {
            eprintln!("{program} is not on PATH, so a delivery that needs it will fail");
        }
    }
    let folder = Folder::claim(&options.dir)?;
    let mut sandbox = Sandbox {
        modules: options.modules,
        authority: Authority::new()?,
        ports: Ports::new(),
        processes: Processes::new(folder.path())?,
        folder,
        attached: None,
    };
    let outcome = tokio::select! {
        Err(error) = sandbox.serve(existing, options.install.as_ref()) => Err(error),
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
    };
    let detached = match &sandbox.attached {
        Some(client) => installation::remove_webhooks(client).await,
        None => Ok(()),
    };
    sandbox.processes.stop().await;
    outcome.and(detached)
}

impl Sandbox {
    async fn serve(
        &mut self,
        existing: Option<Credentials>,
        install: Option<&Values>,
    ) -> Result<Infallible> {
        self.folder.write("tls/ca.crt", self.authority.pem())?;
        let own_cluster = existing.is_none();
        let admin = match existing {
            Some(access) => access,
            None => self.start_api_server().await?,
        };
        let client = admin.client().await?;
        if !own_cluster {
            installation::take_over(&client).await?;
            self.attached = Some(client.clone());
        }
        if let Some(values) = install {
            self.install_kinds_and_roles(&client, values).await?;
        }
        if own_cluster {
            // After the CRDs: the garbage collector looks for new kinds only twice a minute.
            self.start_managers()?;
            node::register(&client)
                .await
                .context("cannot register the node")?;
            tokio::spawn(node::run(client.clone()));
            tokio::spawn(volumes::run(client.clone()));
        }
        if let Some(values) = install {
            let webhook = self.start_services(&admin, &client, values).await?;
            self.install_webhooks(&client, values, webhook).await?;
        }
        if own_cluster {
            self.await_managers(&client).await?;
        }
        admin.save(&self.folder, KUBECONFIG)?;
        let kubeconfig = self.folder.path().join(KUBECONFIG);
        writeln!(
            std::io::stdout(),
            "ready: export KUBECONFIG={}",
            shell_word(&kubeconfig.to_string_lossy())
        )?;

        // Stopping one process is how faults are tried out, so the rest carry on.
        loop {
            let exit = self.processes.next_exit().await;
            let _ = writeln!(std::io::stderr(), "warning: {exit}");
        }
    }
}

/// Quotes `text`, if need be, so that it can be pasted into a shell.
fn shell_word(text: &str) -> String {
    if text
        .chars()
        .all(|character| character.is_alphanumeric() || "/._-".contains(character))
    {
        text.into()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}
