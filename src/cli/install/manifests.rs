//! `tidegate manifests`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use serde_json::{Map, Value};

use tidegate_api::failure;
use tidegate_install::{self as install, Values};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A values file, as for the Helm chart; later files win
    #[arg(short = 'f', long, value_name = "PATH")]
    values: Vec<PathBuf>,

    /// The namespace to install into
    #[arg(short, long, default_value_t = Values::default().namespace)]
    namespace: String,

    /// The image to run, in place of the one in the values
    #[arg(long)]
    image: Option<String>,

    /// Optional modules, in place of those in the values
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    enable: Option<Vec<String>>,
}

impl Args {
    pub(crate) fn run(self) -> Result<ExitCode> {
        let mut values = Values::default();
        for path in &self.values {
            values = merge(values, path).with_context(|| path.display().to_string())?;
        }
        values.namespace = self.namespace;
        values.image = self.image.unwrap_or(values.image);
        values.modules = self.enable.unwrap_or(values.modules);
        values.check(crate::modules::MODULES)?;
        let yaml = tidegate_api::documents::to_yaml(&install::manifests(
            &values,
            crate::modules::MODULES,
        ))?;
        std::io::stdout().write_all(yaml.as_bytes())?;
        Ok(ExitCode::SUCCESS)
    }
}

fn merge(mut values: Values, path: &Path) -> Result<Values> {
    let text = std::fs::read_to_string(path)?;
    let documents = serde_saphyr::from_multiple::<Map<String, Value>>(&text);
    for changes in documents.map_err(|error| anyhow::Error::msg(failure::yaml(&error)))? {
        values = values.merged(&changes.into())?;
    }
    Ok(values)
}
