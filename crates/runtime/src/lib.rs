//! What every long-running process shares: TLS, HTTP limits, leader election,
//! telemetry and shutdown.

pub mod admin;
pub mod backoff;
pub mod body;
pub mod facts;
pub mod http;
pub mod leader;
pub mod metrics;
mod options;
pub mod probe;
mod shutdown;
pub mod telemetry;
pub mod tls;

use rustix::process::{Resource, getrlimit, setrlimit};

pub use options::Options;
pub use shutdown::Shutdown;

/// Raises the limit on open files to its maximum. Container runtimes may start a process with
/// room for 1,024, fewer than a full set of connections needs.
pub fn raise_open_file_limit() {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    if let Err(error) = setrlimit(Resource::Nofile, limit) {
        tracing::warn!(%error, "cannot raise the limit on open files");
    }
}

/// Keeps the kernel from backing this process with huge pages, which would cost it about 13 MB
/// that it never uses. Where that is refused, the process only takes more memory.
pub fn refuse_huge_pages() {
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::disable_transparent_huge_pages(true);
}
