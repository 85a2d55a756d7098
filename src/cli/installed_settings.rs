//! The settings that a cluster's Tidegate runs with.

use std::collections::HashMap;

use anyhow::Context;
use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command, FromArgMatches};
use k8s_openapi::api::admissionregistration::v1::ValidatingWebhookConfiguration;
use k8s_openapi::api::apps::v1::Deployment;
use kube::core::{ApiResource, DynamicObject};
use kube::{Api, Client};

use crate::cli::settings::SettingsArgs;
use tidegate_api::failure;
use tidegate_api::json::{items, text};
use tidegate_cli::terminal::warn;
use tidegate_install as install;
use tidegate_runtime::facts;

/// The one flag that is not copied from the install, since it names files in the install's pods.
const UPSTREAM: &str = "upstream";

/// The install settings as flags, which remember whether the user gave them.
pub(super) struct SettingsFlags {
    pub offline: SettingsArgs,
    matches: ArgMatches,
}

pub(super) struct Installed {
    pub settings: SettingsArgs,
    /// The environments whose history the install reads from other clusters.
    pub linked_environments: Vec<String>,
    /// The policy namespaces that the controller says do not exist.
    pub absent_policy_namespaces: Vec<String>,
}

impl SettingsFlags {
    /// The install's own settings, but for those that the user gave.
    pub(super) async fn resolve(&self, client: &Client) -> anyhow::Result<Installed> {
        let (mut flags, mut exempt) = (Vec::new(), None);
        let read = async {
            let configuration = Api::<ValidatingWebhookConfiguration>::all(client.clone());
            let configuration = configuration.get(install::NAME).await?;
            exempt = Some(exempt_namespaces(&configuration).join(","));
            flags = evaluator_flags(client, &configuration).await?;
            Ok(())
        };
        let refusal = match read.await {
            Err(error @ kube::Error::Api(_)) => Some(failure::api_message(&error)),
            other => other.map(|()| None).context("cannot reach the cluster")?,
        };
        // A team may read neither of those, and a sandbox has no Deployment.
        let published = facts::cluster_facts(client).await?.unwrap_or_default();
        let published = &published["spec"];
        if flags.is_empty() {
            flags = published_flags(published);
        }
        if let Some(error) = refusal.filter(|_| flags.is_empty()) {
            warn(format!(
                "cannot read the install's settings, so flags and defaults stand in: {error}"
            ));
        }
        if let Some(exempt) = exempt {
            flags.insert(0, ("exempt-namespaces".to_owned(), exempt));
        }
        let absent = items(&published["absentPolicyNamespaces"]).iter();
        let links = flags.iter().filter(|(name, _)| name == UPSTREAM);
        Ok(Installed {
            settings: self.merged_over(&flags)?,
            absent_policy_namespaces: absent.map(|name| text(name).to_owned()).collect(),
            linked_environments: links
                .filter_map(|(_, value)| Some(value.split_once('=')?.0.to_owned()))
                .collect(),
        })
    }

    fn merged_over(&self, installed: &[(String, String)]) -> anyhow::Result<SettingsArgs> {
        let installed: HashMap<_, _> = installed
            .iter()
            .map(|(name, value)| (name.as_str(), value))
            .collect();
        let command = SettingsArgs::augment_args(Command::new("").no_binary_name(true));
        let mut line = Vec::new();
        for arg in command.get_arguments() {
            let (id, name) = (arg.get_id().as_str(), arg.get_long().unwrap_or_default());
            if self.matches.value_source(id) > Some(ValueSource::DefaultValue) {
                let given = self.matches.get_raw(id).into_iter().flatten();
                line.extend(given.map(|value| format!("--{name}={}", value.display())));
            } else if name != UPSTREAM {
                line.extend(installed.get(name).map(|value| format!("--{name}={value}")));
            }
        }
        let matches = command
            .try_get_matches_from(line)
            .context("the install has a bad setting")?;
        Ok(SettingsArgs::from_arg_matches(&matches)?)
    }
}

/// The settings in the spec of the ClusterFacts, and an `--upstream` with no path for each link.
fn published_flags(spec: &serde_json::Value) -> Vec<(String, String)> {
    let settings = spec["settings"].as_object().into_iter().flatten();
    let links = items(&spec["links"]).iter();
    (settings.map(|(name, value)| (name.clone(), text(value).to_owned())))
        .chain(links.map(|link| (UPSTREAM.into(), format!("{}=", text(&link["environment"])))))
        .collect()
}

fn exempt_namespaces(configuration: &ValidatingWebhookConfiguration) -> Vec<String> {
    let prefixes = (configuration.webhooks.iter().flatten())
        .flat_map(|hook| hook.match_conditions.iter().flatten())
        .flat_map(|condition| install::exempt_prefixes(&condition.expression));
    (configuration.webhooks.iter().flatten())
        .filter_map(|hook| hook.namespace_selector.as_ref()?.match_expressions.as_ref())
        .flatten()
        .filter(|term| {
            term.key == tidegate_api::selector::NAMESPACE_NAME && term.operator == "NotIn"
        })
        .flat_map(|term| term.values.clone().unwrap_or_default())
        .chain(prefixes)
        .collect()
}

/// Each `--name=value` of the Deployment behind the webhook. A sandbox has none.
async fn evaluator_flags(
    client: &Client,
    configuration: &ValidatingWebhookConfiguration,
) -> kube::Result<Vec<(String, String)>> {
    let mut hooks = configuration.webhooks.iter().flatten();
    let Some(service) = hooks.find_map(|hook| hook.client_config.service.as_ref()) else {
        return Ok(Vec::new());
    };
    let resource = ApiResource::erase::<Deployment>(&());
    let deployments =
        Api::<DynamicObject>::namespaced_with(client.clone(), &service.namespace, &resource);
    let deployment = deployments.get(install::WEBHOOK).await?.data;
    let flag = |arg: &str| {
        let (name, value) = arg.strip_prefix("--")?.split_once('=')?;
        Some((name.to_owned(), value.to_owned()))
    };
    let containers = items(&deployment["spec"]["template"]["spec"]["containers"]);
    Ok(containers
        .iter()
        .flat_map(|container| items(&container["args"]))
        .map(text)
        .filter_map(flag)
        .collect())
}

impl FromArgMatches for SettingsFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self {
            offline: SettingsArgs::from_arg_matches(matches)?,
            matches: matches.clone(),
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

impl Args for SettingsFlags {
    fn augment_args(command: Command) -> Command {
        SettingsArgs::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        SettingsArgs::augment_args_for_update(command)
    }
}
