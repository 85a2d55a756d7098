//! What each module adds to an install.
//!
//! A module is plain data that no value changes, so the chart reads it from a generated
//! file. To add one, write a file like `base.rs` and list it in [`optional`].

pub mod base;

use tidegate_module::install::Module;

use crate::Values;

pub fn optional() -> Vec<Module> {
    vec![
        tidegate_lifecycle::install::module(),
        tidegate_promotion::install::module(),
        tidegate_apps::install::module(),
        tidegate_staging::install::module(),
        tidegate_fleet::install::module(),
    ]
}

/// The modules that `modules` may list.
pub fn module_names() -> Vec<&'static str> {
    optional().iter().map(|module| module.name).collect()
}

/// The base, then the chosen modules in the order in which they were listed.
pub fn enabled(values: &Values) -> Vec<Module> {
    let mut available = optional();
    let chosen = values.modules.iter().filter_map(|name| {
        let index = available.iter().position(|module| module.name == name)?;
        Some(available.remove(index))
    });
    std::iter::once(base::module()).chain(chosen).collect()
}
