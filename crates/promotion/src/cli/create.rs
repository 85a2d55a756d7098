//! `tidegate bundle create`.

use jiff::Timestamp;
use serde_json::json;

use super::scope::PipelineArgs;
use crate::lineage;
use tidegate_api::Shape;
use tidegate_api::kardinal::{
    Bundle, BundleIntent, BundleSpec, BundleType, ConfigRef, ImageRef, Provenance,
};
use tidegate_cli::terminal;

#[derive(clap::Args)]
pub struct Args {
    /// An image with its tag, digest or both; repeatable
    #[arg(
        long,
        value_name = "REFERENCE",
        required_unless_present = "config_commit"
    )]
    image: Vec<String>,

    /// A commit whose files go into each environment's folder
    #[arg(long, value_name = "SHA")]
    config_commit: Option<String>,

    /// The repository of that commit [default: the Pipeline's]
    #[arg(long, value_name = "URL", requires = "config_commit")]
    config_repo: Option<String>,

    /// The Bundle's name [default: the Pipeline's name and the time]
    #[arg(long)]
    name: Option<String>,

    /// Go no further than this environment
    #[arg(long, value_name = "ENV")]
    target: Option<String>,

    /// Leave these environments out
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    skip: Vec<String>,

    /// The source commit that was built
    #[arg(long, value_name = "SHA")]
    commit: Option<String>,

    /// Who made the change
    #[arg(long, value_name = "NAME")]
    author: Option<String>,

    /// The build's page
    #[arg(long, value_name = "URL")]
    ci_run_url: Option<String>,

    /// Print the Bundle as YAML instead; needs no cluster
    #[arg(long)]
    dry_run: bool,

    #[command(flatten)]
    pipeline_args: PipelineArgs,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        let PipelineArgs { pipeline, scope } = self.pipeline_args;
        let config_ref = self.config_commit.map(|commit_sha| ConfigRef {
            git_repo: self.config_repo.unwrap_or_default(),
            commit_sha,
        });
        let provenance = Provenance {
            commit_sha: self.commit.unwrap_or_default(),
            ci_run_url: self.ci_run_url.unwrap_or_default(),
            author: self.author.unwrap_or_default(),
            ..Provenance::default()
        };
        let intent = BundleIntent {
            target_environment: self.target.unwrap_or_default(),
            skip_environments: self.skip,
        };
        let spec = BundleSpec {
            type_: match (self.image.is_empty(), &config_ref) {
                (true, _) => BundleType::Config,
                (false, None) => BundleType::Image,
                (false, Some(_)) => BundleType::Mixed,
            },
            pipeline: pipeline.clone(),
            images: self
                .image
                .iter()
                .map(|image| ImageRef::split(image))
                .collect(),
            config_ref,
            provenance: Some(provenance).filter(|given| *given != Provenance::default()),
            intent: Some(intent).filter(|given| *given != BundleIntent::default()),
        };
        let name = self
            .name
            .unwrap_or_else(|| lineage::timed_name(&pipeline, Timestamp::now()));
        let mut bundle = Bundle::new(&name, spec);
        bundle.check()?;
        if self.dry_run {
            bundle.metadata.namespace = scope.namespace;
            return Ok(terminal::print_raw(
                tidegate_api::documents::to_yaml(&[json!(bundle)])?.as_bytes(),
            )?);
        }
        let connection = scope.connect().await?;
        connection
            .create(&connection.pipeline(&pipeline).await?, bundle)
            .await
    }
}
