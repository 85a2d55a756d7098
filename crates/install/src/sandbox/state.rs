//! What the steps of starting a sandbox share.

use kube::Client;

use super::folder::Folder;
use super::pki::Authority;
use super::ports::Ports;
use super::processes::Processes;
use tidegate_module::Modules;

pub(super) struct Sandbox {
    pub modules: Modules,
    pub folder: Folder,
    pub authority: Authority,
    pub ports: Ports,
    pub processes: Processes,
    /// Set once a cluster that will outlive the sandbox may be sending it requests.
    pub attached: Option<Client>,
}
