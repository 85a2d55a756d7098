//! The one list of optional modules. Nothing else in the workspace names their crates.

pub(crate) const MODULES: tidegate_module::Modules = &[
    &tidegate_lifecycle::module::Lifecycle,
    &tidegate_promotion::module::Promotion,
    &tidegate_apps::module::Apps,
    &tidegate_staging::module::Staging,
    &tidegate_fleet::module::Fleet,
];
