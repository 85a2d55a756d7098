//! Free loopback addresses.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::ops::Range;

use anyhow::{Context, Result};

/// Below the ports that kernels hand to outgoing connections, one of which could
/// otherwise take a server's port before it binds or while it restarts.
const RANGE: Range<u16> = 20_000..32_000;

/// Hands out each port at most once.
pub(super) struct Ports(Box<dyn Iterator<Item = u16> + Send + Sync>);

impl Ports {
    /// Starts at random, so that sandboxes started together do not pick the same ports.
    pub(super) fn new() -> Self {
        let start = rand::random_range(RANGE);
        Self(Box::new((start..RANGE.end).chain(RANGE.start..start)))
    }

    pub(super) fn free(&mut self) -> Result<SocketAddr> {
        (&mut self.0)
            .map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)))
            .find(|address| TcpListener::bind(address).is_ok())
            .with_context(|| format!("no loopback port in {RANGE:?} is free"))
    }
}
