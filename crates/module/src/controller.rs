//! What a module runs in the controller process.

use std::sync::Arc;

use axum::Router;
use clap::{ArgMatches, FromArgMatches};
use futures::future::BoxFuture;
use prometheus_client::registry::Registry;

use tidegate_controller::Context;
use tidegate_controller::listener::Listener;

/// What a module builds its [`Reconcilers`] from.
pub struct Startup<'a> {
    pub context: Arc<Context>,
    pub listener: &'a Listener,
    /// For metrics whose names do not start with `tidegate_`.
    pub registry: &'a mut Registry,
    /// The parsed flags of `tidegate controller`.
    pub matches: &'a ArgMatches,
}

impl Startup<'_> {
    /// The values of the flags that the module added.
    pub fn flags<T: FromArgMatches>(&self) -> Result<T, clap::Error> {
        T::from_arg_matches(self.matches)
    }
}

pub struct Reconcilers {
    /// Only the leader polls it. If it ends, the process exits.
    pub run: BoxFuture<'static, ()>,
    /// Served at `--http-listen`, by the leader and the standbys alike.
    pub routes: Router,
}

impl Reconcilers {
    pub fn new(run: impl Future<Output = ()> + Send + 'static) -> Self {
        Self {
            run: Box::pin(run),
            routes: Router::new(),
        }
    }

    pub fn with_routes(self, routes: Router) -> Self {
        Self { routes, ..self }
    }
}
