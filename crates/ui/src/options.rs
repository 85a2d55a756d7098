//! What the dashboard is started with.

use std::sync::Arc;

use kube::Client;

use crate::host_check::AllowedHosts;
use crate::login::Login;
use tidegate_module::Modules;
use tidegate_policy::images::ImageFacts;
use tidegate_policy::{Settings, User};
use tidegate_runtime::facts::Upstream;

pub struct Options {
    /// Acts as the caller.
    pub client: Client,
    pub user: User,
    pub modules: Modules,
    pub settings: Arc<Settings>,
    /// The namespaces to read. All when empty.
    pub namespaces: Vec<String>,
    pub upstreams: Vec<Upstream>,
    /// The environments whose history the install reads from other clusters.
    pub linked_environments: Vec<String>,
    pub images: Arc<dyn ImageFacts>,
    pub hosts: AllowedHosts,
    pub login: Login,
}
