//! What the integration tests share.
//!
//! ```ignore
//! let sandbox = support::shared();
//! let shop = sandbox.tenant("shop");
//! let gate = shop.freeze();
//! shop.apply(&deployment("cart", "cart:1")).denied(&[&gate]);
//! ```
//!
//! Tests on the [`shared`] sandbox run side by side, each in its own [`Tenant`].
//! A test that stops a process or changes the whole cluster takes a [`private`] one.

mod access;
pub mod browser;
pub mod fixtures;
pub mod gitea;
mod kubectl;
pub mod meters;
mod output;
mod process;
pub mod prometheus;
pub mod receiver;
pub mod registry;
mod sandbox;
mod tenant;
mod tls;
mod wait;

pub use kubectl::Kubectl;
pub use output::{Output, Run};
pub use process::{Process, Signal, free_address, is_running, need, scratch, tidegate};
pub use sandbox::{Sandbox, attach, bare, private, sandbox_command, shared};
pub use tenant::{POLICY_NAMESPACE, Tenant, unique};
pub use tls::{Authority, await_ready, http, https};
pub use wait::{eventually, eventually_eq, until};
