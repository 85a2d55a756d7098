//! Tidegate: a Kubernetes admission webhook, policy sidecar and reconciler.
//!
//! The crate is a binary only. Its public interface is the command line, the
//! HTTP routes, the custom resources and the CEL context.

mod cli;
#[cfg(test)]
mod generated;

/// The optional modules. Nothing else in the workspace names their crates.
const MODULES: tidegate_module::Modules = &[
    &tidegate_lifecycle::module::Lifecycle,
    &tidegate_promotion::module::Promotion,
    &tidegate_apps::module::Apps,
    &tidegate_staging::module::Staging,
    &tidegate_fleet::module::Fleet,
];

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::main()
}
