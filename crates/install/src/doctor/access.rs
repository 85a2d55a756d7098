//! Whether our processes have their rights, and tenants no more than theirs.

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec,
};
use k8s_openapi::api::rbac::v1::{ClusterRole, PolicyRule};
use kube::Api;
use kube::api::PostParams;
use serde_json::Value;

use super::finding::{Finding, REAPPLY, or_ok};
use super::installation::Installation;
use crate::live;
use crate::names::{CONTROLLER, WEBHOOK};
use tidegate_api::{kardinal, tidegate};

/// Whoever can write one of these can open gates.
const NOT_FOR_TENANTS: [(&str, &str); 8] = [
    (tidegate::GROUP, "approvals"),
    (tidegate::GROUP, "pendingchanges"),
    (tidegate::GROUP, "gateoverrides"),
    (tidegate::GROUP, "releasehistories"),
    (kardinal::GROUP, "changewindows"),
    (kardinal::GROUP, "metricchecks/status"),
    (kardinal::GROUP, "changewindows/status"),
    (tidegate::GROUP, "httpchecks/status"),
];

const CONCURRENT_REVIEWS: usize = 8;

impl Installation {
    pub(super) async fn access(&self) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        for account in [WEBHOOK, CONTROLLER] {
            let missing = self.missing_rights(account).await?;
            if let Some(first) = missing.first() {
                let message = match missing.len() - 1 {
                    0 => format!("{account} may not {first}"),
                    more => {
                        format!("{account} may not {first}, and lacks {more} more of its rights")
                    }
                };
                findings.push(Finding::fail(message, REAPPLY));
            }
        }
        for name in ["edit", "admin"] {
            let role = Api::<ClusterRole>::all(self.client.clone())
                .get_opt(name)
                .await;
            let rules = role
                .context("cannot read a ClusterRole")?
                .and_then(|role| role.rules)
                .unwrap_or_default();
            for (group, resource) in NOT_FOR_TENANTS {
                if rules
                    .iter()
                    .any(|rule| allows_writing(rule, group, resource))
                {
                    findings.push(Finding::warn(
                        format!("the role {name} may write {resource}, so its holders can open gates"),
                        format!("narrow the ClusterRole that is labelled aggregate-to-{name} and grants it"),
                    ));
                }
            }
        }
        Ok(or_ok(
            findings,
            "our accounts have their rights, and edit and admin cannot break glass",
        ))
    }

    /// What the shipped roles of an account's name allow and the API server does not.
    async fn missing_rights(&self, account: &str) -> Result<Vec<String>> {
        let mut wanted = Vec::new();
        for role in &self.shipped {
            if live::name(role) == account && role["rules"].is_array() {
                wanted.extend(rights(role)?);
            }
        }
        let answers: Vec<_> = stream::iter(wanted)
            .map(|right| self.lacks(account, right))
            .buffered(CONCURRENT_REVIEWS)
            .try_collect()
            .await?;
        Ok(answers.into_iter().flatten().collect())
    }

    async fn lacks(&self, account: &str, right: ResourceAttributes) -> Result<Option<String>> {
        let resource = [right.resource.as_deref(), right.subresource.as_deref()];
        let resource: Vec<_> = resource.into_iter().flatten().collect();
        let words = format!(
            "{} {}",
            right.verb.as_deref().unwrap_or_default(),
            resource.join("/")
        );
        let review = SubjectAccessReview {
            spec: SubjectAccessReviewSpec {
                user: Some(format!(
                    "system:serviceaccount:{}:{account}",
                    self.values.namespace
                )),
                resource_attributes: Some(right),
                ..Default::default()
            },
            ..Default::default()
        };
        let reviews = Api::<SubjectAccessReview>::all(self.client.clone());
        let answer = reviews
            .create(&PostParams::default(), &review)
            .await
            .context("cannot review access")?;
        Ok((!answer.status.is_some_and(|status| status.allowed)).then_some(words))
    }
}

/// Each single right that one of our roles gives. Our rules name one group each.
fn rights(role: &Value) -> Result<Vec<ResourceAttributes>> {
    let first = |list: &Option<Vec<String>>| list.iter().flatten().next().cloned();
    let mut rights = Vec::new();
    for rule in tidegate_api::decode::<Vec<PolicyRule>>(role["rules"].clone())? {
        for path in rule.resources.iter().flatten() {
            let mut parts = path.split('/').map(String::from);
            let target = ResourceAttributes {
                namespace: role["metadata"]["namespace"].as_str().map(String::from),
                group: first(&rule.api_groups),
                resource: parts.next(),
                subresource: parts.next(),
                name: first(&rule.resource_names),
                ..Default::default()
            };
            rights.extend(rule.verbs.iter().map(|verb| ResourceAttributes {
                verb: Some(verb.clone()),
                ..target.clone()
            }));
        }
    }
    Ok(rights)
}

fn allows_writing(rule: &PolicyRule, group: &str, resource: &str) -> bool {
    let covers = |list: Option<&Vec<String>>, wanted: &str| {
        list.into_iter()
            .flatten()
            .any(|entry| entry == "*" || entry == wanted)
    };
    covers(rule.api_groups.as_ref(), group)
        && covers(rule.resources.as_ref(), resource)
        && ["create", "update", "patch"]
            .iter()
            .any(|verb| covers(Some(&rule.verbs), verb))
}
