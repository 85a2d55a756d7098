//! Tidegate: a Kubernetes admission webhook, policy sidecar and reconciler.
//!
//! The crate is a binary only. Its public interface is the command line, the
//! HTTP routes, the custom resources and the CEL context.

mod cli;
#[cfg(test)]
mod generated;
mod modules;
#[cfg(test)]
mod reference;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    tidegate_runtime::refuse_huge_pages();
    cli::main()
}
