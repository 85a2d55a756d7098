//! HelmOp, and HelmApp, its earlier name: a Bundle made of a published chart.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use kube::api::ObjectMeta;
use serde::{Deserialize, Serialize};

use super::bundle::BundleSpec;
use super::fields::{check_name, conditions};
use super::options::HelmOptions;
use super::source::SourceStatus;
use crate::defaults::is_default;
use crate::shape::{Invalid, Shape, Warnings, http_url, ignored, not_blank, require};
use crate::time::GoDuration;
use crate::versions::Range;
use crate::{names, time};

#[derive(CustomResource, Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(test), kube(schema = "disabled"))]
#[kube(
    group = "fleet.cattle.io",
    version = "v1alpha1",
    kind = "HelmOp",
    namespaced,
    status = "HelmOpStatus",
    doc = "Deploys a published Helm chart to clusters, through a Bundle of the same name.",
    printcolumn = r#"{"name":"Repo","type":"string","jsonPath":".spec.helm.repo"}"#,
    printcolumn = r#"{"name":"Chart","type":"string","jsonPath":".spec.helm.chart"}"#,
    printcolumn = r#"{"name":"Version","type":"string","jsonPath":".status.version"}"#,
    printcolumn = r#"{"name":"BundleDeployments-Ready","type":"string","jsonPath":".status.display.readyBundleDeployments"}"#,
    printcolumn = r#"{"name":"Status","type":"string","jsonPath":".status.display.message"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct HelmOpSpec {
    #[serde(flatten)]
    pub bundle: BundleSpec,
    /// Labels for the Bundle, by which others can depend on it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub labels: BTreeMap<String, String>,
    /// How often to look for a newer version in the range. Never when absent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub polling_interval: Option<GoDuration>,
    /// A Secret in this namespace, with the login and the authority for the chart's server.
    #[serde(default, skip_serializing_if = "is_default")]
    pub helm_secret_name: String,
    /// Accept any certificate from the chart's server.
    #[serde(
        rename = "insecureSkipTLSVerify",
        default,
        skip_serializing_if = "is_default"
    )]
    pub insecure_skip_tls_verify: bool,
}

#[derive(CustomResource, Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(test), kube(schema = "disabled"))]
#[kube(
    group = "fleet.cattle.io",
    version = "v1alpha1",
    kind = "HelmApp",
    namespaced,
    status = "HelmOpStatus",
    doc = "The earlier name of HelmOp, with the same fields.",
    printcolumn = r#"{"name":"Repo","type":"string","jsonPath":".spec.helm.repo"}"#,
    printcolumn = r#"{"name":"Chart","type":"string","jsonPath":".spec.helm.chart"}"#,
    printcolumn = r#"{"name":"Version","type":"string","jsonPath":".status.version"}"#,
    printcolumn = r#"{"name":"BundleDeployments-Ready","type":"string","jsonPath":".status.display.readyBundleDeployments"}"#,
    printcolumn = r#"{"name":"Status","type":"string","jsonPath":".status.display.message"}"#
)]
pub struct HelmAppSpec {
    #[serde(flatten)]
    pub op: HelmOpSpec,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct HelmOpStatus {
    /// The generation that this describes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub observed_generation: Option<i64>,
    /// Accepted says whether the Bundle could be made, and Ready whether all clusters run it.
    #[serde(
        default,
        skip_serializing_if = "is_default",
        deserialize_with = "conditions"
    )]
    #[cfg_attr(test, schemars(schema_with = "crate::schema::conditions"))]
    pub conditions: Vec<Condition>,
    /// The chart's version in the Bundle.
    #[serde(default, skip_serializing_if = "is_default")]
    pub version: String,
    /// The generation of the Bundle that was made from this generation.
    #[serde(default, skip_serializing_if = "is_default")]
    pub bundle_generation: Option<i64>,
    #[serde(flatten)]
    pub source: SourceStatus,
}

impl HelmOpSpec {
    /// How often to check the repository for a newer chart. `None` means never.
    pub fn polling(&self) -> Result<Option<Duration>, Invalid> {
        let given = self.polling_interval.as_ref();
        let given = given.filter(|interval| !matches!(&*interval.0, "0" | "0s"));
        let parse =
            |interval| time::interval(Some(interval), Duration::ZERO, "spec.pollingInterval");
        let interval = given.map(parse).transpose()?;
        let floats = |helm: &HelmOptions| {
            !is_archive(helm)
                && helm
                    .version
                    .parse()
                    .is_ok_and(|range: Range| !range.is_exact())
        };
        Ok(interval.filter(|_| self.charts().iter().any(|(_, helm)| floats(helm))))
    }

    /// The chart of the whole Bundle, then that of each target that has its own, with its index.
    pub fn charts(&self) -> Vec<(Option<usize>, HelmOptions)> {
        let base = &self.bundle.options;
        let mut charts = vec![(None, base.helm.clone())];
        for (index, target) in self.bundle.targets.iter().enumerate() {
            let helm = &target.options.helm;
            if [&helm.repo, &helm.chart, &helm.version]
                .iter()
                .any(|text| !text.is_empty())
            {
                let mut merged = base.clone();
                merged.merge(&target.options);
                charts.push((Some(index), merged.helm));
            }
        }
        charts
    }

    pub fn check(&self, metadata: &ObjectMeta) -> Result<Warnings, Invalid> {
        check_name(metadata.name.as_deref())?;
        let warnings = self.bundle.check()?;
        let has_none = self.bundle.resources.is_empty();
        require(
            has_none,
            "spec.resources",
            "is not allowed; the files are the chart's",
        )?;
        for (target, helm) in self.charts() {
            let at = target.map_or("spec.helm".into(), |index| {
                format!("spec.targets[{index}].helm")
            });
            check_chart(&helm, &at)?;
        }
        for (key, value) in &self.labels {
            let field = format!("spec.labels[{key}]");
            require(names::is_label_value(value), &field, "is not a label value")?;
        }
        let is_named =
            self.helm_secret_name.is_empty() || names::is_dns_subdomain(&self.helm_secret_name);
        require(is_named, "spec.helmSecretName", "is not a valid name")?;
        self.polling()?;
        Ok(warnings)
    }

    fn ignored_fields(&self) -> Vec<Invalid> {
        let interval = self.polling_interval.as_ref();
        let is_idle = interval.is_some_and(|interval| !matches!(&*interval.0, "0" | "0s"))
            && matches!(self.polling(), Ok(None));
        let why = " unless helm.version is a range";
        let mut fields = ignored("spec", &[(is_idle, "pollingInterval", why)]);
        fields.extend(self.bundle.ignored_fields());
        fields
    }
}

/// Whether the chart is an archive's URL, which has no version to choose.
pub fn is_archive(helm: &HelmOptions) -> bool {
    helm.chart.starts_with("http://") || helm.chart.starts_with("https://")
}

fn check_chart(helm: &HelmOptions, at: &str) -> Result<(), Invalid> {
    let [repo, chart, version] = ["repo", "chart", "version"].map(|field| format!("{at}.{field}"));
    let range = helm.version.parse::<Range>();
    range.map_err(|error| Invalid::new(&version, error))?;
    if is_archive(helm) {
        require(
            helm.version.is_empty(),
            &version,
            "must be absent when chart is an archive's URL",
        )?;
        http_url(&helm.chart, &chart)?;
    }
    if helm.chart.contains("://") {
        require(
            is_archive(helm) || helm.chart.starts_with("oci://"),
            &chart,
            "must be a name, or an http://, https:// or oci:// URL",
        )?;
        require(
            helm.repo.is_empty(),
            &repo,
            "must be absent when chart is a URL",
        )
    } else if helm.repo.starts_with("oci://") {
        require(
            helm.chart.is_empty(),
            &chart,
            "must be absent when repo is an oci:// URL, which ends in the chart's name",
        )
    } else {
        require(
            !helm.repo.is_empty(),
            &repo,
            "is required, unless chart is a URL",
        )?;
        http_url(&helm.repo, &repo)?;
        not_blank(&helm.chart, &chart)
    }
}

impl Shape for HelmOp {
    const DORMANT: &'static [&'static str] = &["spec.pollingInterval"];

    fn check(&self) -> Result<Warnings, Invalid> {
        self.spec.check(&self.metadata)
    }

    fn ignored_fields(&self) -> Vec<Invalid> {
        self.spec.ignored_fields()
    }
}

impl Shape for HelmApp {
    const DORMANT: &'static [&'static str] = &["spec.pollingInterval"];

    fn check(&self) -> Result<Warnings, Invalid> {
        self.spec.op.check(&self.metadata)
    }

    fn ignored_fields(&self) -> Vec<Invalid> {
        self.spec.op.ignored_fields()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chart_is_named_in_one_of_three_ways() {
        let table = r#"
            helm: {repo: 'https://c.invalid', chart: cart, version: 1.x}, pollingInterval: 1m => ok
            helm: {repo: 'oci://r.invalid/cart'}, targets: [{clusterName: a, helm: {version: 1.0.0}}] => ok
            helm: {chart: 'https://c.invalid/cart.tgz'} => ok
            helm: {chart: 'https://c.invalid/cart.tgz', version: 1.0.0} => spec.helm.version: must be absent
            helm: {chart: 'https://c.invalid/cart.tgz', repo: 'https://c.invalid'} => spec.helm.repo: must be absent
            helm: {repo: 'oci://r.invalid/cart', chart: cart} => spec.helm.chart: must be absent
            helm: {chart: cart} => spec.helm.repo: is required
            helm: {repo: 'https://c.invalid'} => spec.helm.chart: must not be empty
            helm: {repo: 'https://a:b@c.invalid', chart: cart} => spec.helm.repo: must not hold a password
            helm: {repo: 'oci://r.invalid/cart'}, targets: [{clusterName: a, helm: {version: new}}] => spec.targets[0].helm.version: "new" is not
            helm: {repo: 'oci://r.invalid/cart'}, resources: [{name: a}] => spec.resources: is not allowed
            helm: {repo: 'oci://r.invalid/cart', version: 1.0.0}, pollingInterval: 1m => spec.pollingInterval: has no effect"#;
        for (spec, wanted) in table.lines().filter_map(|line| line.split_once(" => ")) {
            let parsed: HelmOpSpec = serde_saphyr::from_str(&format!("{{{spec}}}")).unwrap();
            let found = match parsed.check(&ObjectMeta::default()) {
                Ok(_) => (parsed.ignored_fields().first()).map_or("ok".into(), Invalid::to_string),
                Err(error) => error.to_string(),
            };
            assert!(found.starts_with(wanted), "{spec}: {found}");
        }
    }
}
