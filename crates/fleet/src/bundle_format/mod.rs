//! Fleet's Bundles, from a folder to the objects that one cluster gets.
//!
//! [`read`] makes Bundles of a folder and [`store`] writes them. The manager's [`Preprocessor`]
//! fills in one cluster's values, and that cluster's agent calls [`render`].

mod chart_login;
mod charts;
mod discover;
mod error;
mod files;
mod fleet_yaml;
mod layout;
mod origin;
mod patch;
mod paths;
mod read;
mod render;
mod render_offline;
mod sprig;
mod store;
mod template;
mod template_value;
#[cfg(test)]
mod tests;
mod values;

pub(crate) use charts::chart_resources;
pub(crate) use error::Error;
pub(crate) use origin::Origin;
pub(crate) use paths::SOURCE;
pub(crate) use read::{Found, read};
pub(crate) use render::{Input, mask_secrets, namespace, render, value_sources};
pub(crate) use render_offline::{render_offline, set_namespaces};
pub(crate) use store::{Change, store};
pub(crate) use values::Preprocessor;
