//! Refuses the values that no install could work with. The chart's schema does the same under Helm.

use tidegate_api::kardinal::split_kind;
use tidegate_api::{Invalid, names, require};
use tidegate_clients::outbound::HostPattern;
use tidegate_module::Modules;
use tidegate_policy::neighbours::tool::ToolUser;
use tidegate_record::Receiver;

use crate::neighbours::is_namespace_pattern;
use crate::values::{Certificate, Values};

impl Values {
    pub fn check(&self, modules: Modules) -> Result<(), Invalid> {
        let known = tidegate_module::names(modules);
        let choices = known.join(", ");
        for module in &self.modules {
            let reason = format!("this version has no module {module:?}; it has {choices}");
            require(known.contains(&module.as_str()), "modules", reason)?;
        }
        for (field, namespaces) in [
            ("namespace", std::slice::from_ref(&self.namespace)),
            ("policyNamespaces", &self.policy_namespaces),
        ] {
            for name in namespaces {
                let reason = format!("{name:?} cannot name a Namespace");
                require(names::is_dns_label(name), field, reason)?;
            }
        }
        for name in &self.exempt_namespaces {
            let reason = format!("{name:?} must name a Namespace, or be its start followed by *");
            require(is_namespace_pattern(name), "exemptNamespaces", reason)?;
        }
        require(
            !self.policy_namespaces.is_empty(),
            "policyNamespaces",
            "must not be empty",
        )?;
        for user in self.all_exempt_users() {
            let stem = user.strip_suffix('*').unwrap_or(user);
            let reason =
                format!("{user:?} must be a name, or its start followed by *, with no comma");
            require(
                !stem.is_empty() && !stem.contains(['*', ',']),
                "exemptUsers",
                reason,
            )?;
        }
        for extra in &self.extra_kinds {
            let valid =
                split_kind(&extra.qualified()).is_some() && names::is_dns_label(&extra.resource);
            let reason = format!(
                "{:?} needs a kind such as Ingress and a resource such as ingresses",
                extra.kind
            );
            require(valid, "extraKinds", reason)?;
        }
        let environment = &self.default_environment;
        require(
            environment.is_empty() || names::is_label_value(environment),
            "defaultEnvironment",
            format!("{environment:?} cannot name an environment; give one name, such as prod"),
        )?;
        for (index, host) in self.allowed_hosts.iter().enumerate() {
            // Not quoted, since a URL given by mistake may hold a password.
            let field = format!("allowedHosts[{index}]");
            require(
                !host.contains(','),
                &field,
                "must be one host, with no comma",
            )?;
            (host.parse::<HostPattern>()).map_err(|reason| Invalid::new(field, reason))?;
        }
        self.max_override.parse("maxOverride")?;
        self.max_staleness.parse("maxStaleness")?;
        self.soak_retention.parse("soakRetention")?;
        self.record.retention.parse("record.retention")?;
        Receiver::check_all(&self.record.receivers)?;
        let restart = (self.restart_annotations.iter()).map(|key| ("restartAnnotations", key));
        let recorded = (self.record.annotations.iter()).map(|key| ("record.annotations", key));
        for (field, key) in restart.chain(recorded) {
            let is_key = |c: char| c.is_ascii_alphanumeric() || "-./_".contains(c);
            let reason = format!("{key:?} cannot name an annotation");
            require(!key.is_empty() && key.chars().all(is_key), field, reason)?;
        }
        for entry in &self.tool_users {
            (entry.parse::<ToolUser>()).map_err(|reason| Invalid::new("toolUsers", reason))?;
        }
        require(
            self.webhook.replicas > 0,
            "webhook.replicas",
            "must be at least 1",
        )?;
        require(
            self.controller.replicas > 0,
            "controller.replicas",
            "must be at least 1",
        )?;
        let url = &self.fleet.api_server_url;
        require(
            url.is_empty() || url.starts_with("https://"),
            "fleet.apiServerUrl",
            "must be an https:// URL",
        )?;
        self.proxy.check()?;
        self.certificate.check()
    }
}

impl Certificate {
    fn check(&self) -> Result<(), Invalid> {
        const FIELD: &str = "certificate.caBundle";
        let bundle = &self.ca_bundle;
        if self.cert_manager {
            return require(bundle.is_empty(), FIELD, "needs certManager: false");
        }
        require(
            bundle.contains("BEGIN CERTIFICATE") && !bundle.contains("PRIVATE KEY"),
            FIELD,
            "must hold the CA's certificate in PEM, and no key, when certManager is false",
        )
    }
}
