//! Keeps a CI runner's jobs from their pool's token. They may create pods and environments, and
//! those can be given any Secret or account of the namespace.

use std::collections::BTreeSet;

use tidegate_api::kindling;
use tidegate_cel::Value;

use super::{AccessCheck, Permission};
use crate::decision::one_line;
use crate::release::{Request, text};
use crate::settings::Settings;

/// The fields of a pod or an environment that hold a Secret's name, or an object with one.
const SECRET_FIELDS: [&str; 5] = [
    "nodePublishSecretRef",
    "secret",
    "secretKeyRef",
    "secretName",
    "secretRef",
];

/// When a check applies. Only the namespace's CIRunnerPools can tell, and admission reads them.
#[derive(Clone, Debug, PartialEq)]
pub struct RunnerCondition {
    pub namespace: String,
    /// It applies if this is a pool's ServiceAccount,
    pub account: String,
    /// and this, if set, is a pool's token.
    pub secret: Option<String>,
}

impl RunnerCondition {
    /// `pools` are those of its namespace.
    pub fn holds(&self, pools: &[kindling::PoolSpec]) -> bool {
        let is_token = |name: &String| pools.iter().any(|pool| pool.token_secret_ref.name == *name);
        pools.iter().any(|pool| pool.runner() == self.account)
            && self.secret.as_ref().is_none_or(is_token)
    }
}

pub(super) fn checks(
    request: &Request,
    settings: &Settings,
    denied: &impl Fn(String) -> String,
) -> Vec<AccessCheck> {
    let is_runnable = request.is("", "Pod") || request.is(kindling::GROUP, "DevStagingEnvironment");
    let account = (request.user.strip_prefix("system:serviceaccount:"))
        .and_then(|account| account.strip_prefix(request.namespace)?.strip_prefix(':'))
        .filter(|account| is_runnable && account.contains("-runner"));
    let Some(account) = account.filter(|_| settings.has_module(kindling::MODULE)) else {
        return Vec::new();
    };
    let check = |verb, resource, name: &str, secret: Option<&str>, what: &str| {
        let permission = Permission {
            verb,
            group: "",
            resource,
            namespace: request.namespace.to_owned(),
            name: name.to_owned(),
        };
        let reason = format!("a runner's job may not use {what} without the right to {permission}");
        AccessCheck {
            denial: denied(one_line(&reason)),
            any_of: vec![permission],
            only_for_runner: Some(RunnerCondition {
                namespace: request.namespace.to_owned(),
                account: account.to_owned(),
                secret: secret.map(str::to_owned),
            }),
        }
    };
    let spec = request.object.get("spec");
    let mut secrets = BTreeSet::new();
    collect_secrets(spec, &mut secrets);
    let tokens = (secrets.into_iter())
        .map(|name| check("get", "secrets", name, Some(name), "a pool's token"));
    let other_account = text(spec.get("serviceAccountName"))
        .filter(|name| ![account, "default"].contains(name))
        .map(|name| {
            check(
                "impersonate",
                "serviceaccounts",
                name,
                None,
                "another account",
            )
        });
    tokens.chain(other_account).collect()
}

fn collect_secrets<'a>(value: Value<'a>, found: &mut BTreeSet<&'a str>) {
    for &(field, inner) in value.entries() {
        if field
            .as_str()
            .is_some_and(|field| SECRET_FIELDS.contains(&field))
        {
            found.extend(text(inner).or(text(inner.get("name"))));
        }
        collect_secrets(inner, found);
    }
    for &item in value.items() {
        collect_secrets(item, found);
    }
}
