//! One dependency's server: its credentials, its objects, and what an app needs to reach it.

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{
    Data, ENVIRONMENT_MANAGER, MANAGED_BY, NAME, ObjectBuilder, PART_OF, PodSettings, digest,
    escaped, from_secret, helper_resources, literal, resources, running, security, variables,
};
use crate::error::Error;
use tidegate_api::kindling::{
    COMPONENT, DATA_OF, Dependency, DependencyType, Extra, Recipe, SHARED_KEY, claim_of, secret_of,
};

const URL: &str = "CONNECTION_URL";
/// Keeps those who may see a pod, but no Secret, from testing guesses against its checksum.
const SALT: &str = "CHECKSUM_SALT";

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

/// What the cluster holds for an instance.
#[derive(Default)]
pub(crate) struct LiveState {
    /// Its own Secret.
    pub stored: Data,
    /// The settings that its `env` takes from other Secrets.
    pub referenced: Data,
    pub has_claim: bool,
    /// Its Deployment, or null.
    pub deployment: Value,
}

pub(crate) struct Instance {
    pub name: String,
    /// For a shared instance, the keys that record who uses it and how.
    pub record: Data,
    dependency: Dependency,
    image: String,
    /// Its Deployment as it is, or null.
    live: Value,
    recipe: Recipe,
    settings: Data,
}

impl Instance {
    /// A setting is what the spec says, else what it has been, else its default or new.
    pub(crate) fn new(
        name: String,
        dependency: &Dependency,
        found: &LiveState,
        generate: fn() -> String,
    ) -> Result<Self, Error> {
        let recipe = dependency.type_.recipe();
        let stored = |key: &str| {
            found
                .stored
                .get(key)
                .filter(|value| !value.is_empty())
                .cloned()
        };
        let mut settings = Data::new();
        for &(key, default) in recipe.settings {
            let given = dependency.env.iter().find(|variable| variable.name == key);
            let given =
                given.map(|variable| found.referenced.get(key).unwrap_or(&variable.value).clone());
            // MinIO reads its settings at each start, and the others only when their volume is new.
            let is_fixed = found.has_claim && dependency.type_ != DependencyType::Minio;
            if is_fixed && given.is_some() && stored(key).is_some_and(|old| Some(old) != given) {
                let (claim, secret) = (claim_of(&name), secret_of(&name));
                return Err(Error::CredentialsChanged { claim, secret, key });
            }
            let value = match given.or(stored(key)).or(default.map(String::from)) {
                Some(value) => value,
                // A new password would not open the old data.
                None if found.has_claim => {
                    let (claim, secret) = (claim_of(&name), secret_of(&name));
                    return Err(Error::CredentialsLost { claim, secret, key });
                }
                None => generate(),
            };
            settings.insert(key.into(), value);
        }
        if !settings.is_empty() {
            settings.insert(SALT.into(), stored(SALT).unwrap_or_else(generate));
        }
        Ok(Self {
            name,
            record: Data::new(),
            dependency: dependency.clone(),
            image: running::server_image(dependency, &found.deployment),
            live: found.deployment.clone(),
            recipe,
            settings,
        })
    }

    pub(crate) fn is_shared(&self) -> bool {
        self.dependency.shared
    }

    /// Changes with anything that a pod takes from the Secret.
    pub(crate) fn checksum(&self) -> Option<String> {
        let values = self.values().into_iter();
        let fields = values.map(|(key, value)| (key, value.into())).collect();
        (!self.settings.is_empty()).then(|| digest(fields))
    }

    /// The variables of an app that wants the URL in `variable`.
    pub(crate) fn app_variables(&self, variable: &str, database: u8) -> Vec<Value> {
        let (secret, template) = (secret_of(&self.name), self.recipe.url.1);
        let url = if self.settings.keys().any(|key| template.contains(key)) {
            from_secret(variable, &secret, URL)
        } else {
            literal(variable, &self.fill(template, database))
        };
        let extras = self.recipe.extras.iter().map(|(name, extra)| match extra {
            Extra::Setting(key) => from_secret(name, &secret, key),
            Extra::Template(template) => literal(name, &self.fill(template, database)),
        });
        std::iter::once(url).chain(extras).collect()
    }

    /// An init container that ends when the server answers.
    pub(crate) fn wait_container(&self, image: &str) -> Value {
        let name = if self.is_shared() {
            &self.name
        } else {
            self.recipe.name
        };
        let (host, port) = (&self.name, self.dependency.port());
        let script = format!("until nc -z -w 2 {host} {port}; do sleep 2; done");
        json!({
            "name": format!("wait-for-{name}"),
            "image": image,
            "command": ["sh", "-c", script],
            "resources": helper_resources("100m", "32Mi"),
        })
    }

    /// An init container that empties a Redis database which another environment has left, once for
    /// each `mark`. The server's cache of scripts remembers that, so the app sees no key of ours.
    pub(crate) fn reset_container(&self, database: u8, mark: &str) -> Value {
        let key = super::sharing::emptied_key(database);
        let mut emptied = from_secret("EMPTIED", &secret_of(&self.name), &key);
        emptied["valueFrom"]["secretKeyRef"]["optional"] = true.into();
        let server = [
            literal("HOST", &self.name),
            literal("PORT", &self.dependency.port().to_string()),
            literal("DATABASE", &database.to_string()),
            literal("MARK", mark),
            emptied,
        ];
        json!({
            "name": tidegate_api::names::child(&[&format!("empty-{}", self.name)]),
            "image": self.image,
            "command": ["sh", "-c", escaped(include_str!("../scripts/empty-database.sh"))],
            "env": server,
            "resources": helper_resources("100m", "32Mi"),
        })
    }

    pub(crate) fn objects(&self, environment: &str, pods: PodSettings) -> Vec<Value> {
        let mut labels = json!({
            NAME: self.name,
            COMPONENT: self.recipe.name,
            PART_OF: environment,
            MANAGED_BY: ENVIRONMENT_MANAGER,
        });
        if let Some(key) = self.dependency.key() {
            labels[PART_OF] = "shared".into();
            labels[SHARED_KEY] = key.into();
        }
        let mut objects = self.storage(labels.clone());
        let builder = ObjectBuilder {
            name: &self.name,
            labels,
        };
        let main = (self.recipe.name, self.dependency.port(), self.recipe.port);
        let others = self.recipe.other_ports.iter();
        let ports = std::iter::once(main).chain(others.map(|&(name, port)| (name, port, port)));
        let (outer, inner): (Vec<_>, Vec<_>) = ports
            .map(|(name, port, target)| {
                (
                    json!({"name": name, "port": port, "targetPort": target}),
                    json!({"name": name, "containerPort": target}),
                )
            })
            .unzip();
        let mut pod = self.pod(inner);
        if security::applies(pods.security, &self.live) {
            let user = security::user_of(self.dependency.type_);
            security::restrict(&mut pod, pods.security, Some(user), pods.wait_image);
        }
        let mut deployment = builder.deployment(1, self.checksum(), pod);
        // Two servers must never share the files, or the traffic.
        deployment["spec"]["strategy"] = json!({"type": "Recreate"});
        objects.extend([builder.service(json!({"ports": outer})), deployment]);
        objects
    }

    /// The Secret, and the claim of a type that has one.
    fn storage(&self, mut labels: Value) -> Vec<Value> {
        let size = self.dependency.storage();
        if size.is_some() {
            labels[DATA_OF] = self.name.as_str().into();
        }
        let object = |name: &str, kind, body| {
            let labels = labels.clone();
            ObjectBuilder { name, labels }.object("v1", kind, body)
        };
        let values = self.values().into_iter().chain(self.record.clone());
        let data = Data::from_iter(values.map(|(key, value)| (key, BASE64_STANDARD.encode(value))));
        let secret = object(&secret_of(&self.name), "Secret", json!({"data": data}));
        let claim = size.map(|size| {
            let spec = json!({
                "accessModes": ["ReadWriteOnce"],
                "resources": {"requests": {"storage": size}},
            });
            let name = claim_of(&self.name);
            object(&name, "PersistentVolumeClaim", json!({"spec": spec}))
        });
        std::iter::once(secret).chain(claim).collect()
    }

    fn pod(&self, ports: Vec<Value>) -> Value {
        let (recipe, secret) = (&self.recipe, secret_of(&self.name));
        let settings = recipe.settings.iter();
        let mut ours = Vec::from_iter(settings.map(|(key, _)| from_secret(key, &secret, key)));
        let fixed = recipe.env.iter();
        ours.extend(fixed.map(|(name, template)| literal(name, &self.fill(template, 0))));
        let theirs = self.dependency.env.iter();
        let theirs = theirs.filter(|variable| !recipe.is_setting(&variable.name));
        // A volume's root may hold lost+found, and some servers refuse a folder that is not empty.
        let mount = |path| json!([{"name": "data", "mountPath": path, "subPath": "data"}]);
        let claim = json!({"claimName": claim_of(&self.name)});
        json!({
            "automountServiceAccountToken": false,
            // Some images take a variable such as KAFKA_PORT for a setting.
            "enableServiceLinks": false,
            "securityContext": recipe.group.map(|group| json!({"fsGroup": group})),
            "volumes": recipe.data.map(|_| json!([{"name": "data", "persistentVolumeClaim": claim}])),
            "containers": [{
                "name": recipe.name,
                "image": self.image,
                "args": recipe.args,
                "ports": ports,
                "env": variables(ours, theirs.map(|variable| json!(variable)).collect()),
                "resources": resources(self.dependency.resources.as_ref()),
                "readinessProbe": {"tcpSocket": {"port": recipe.port}, "periodSeconds": 2},
                "volumeMounts": recipe.data.map(mount),
            }],
        })
    }

    fn values(&self) -> Data {
        let mut values = self.settings.clone();
        values.insert(URL.into(), self.fill(self.recipe.url.1, 0));
        values
    }

    /// An escaped value has no brace, so no later replacement can see into it.
    fn fill(&self, template: &str, database: u8) -> String {
        let text = template
            .replace("{address}", &format!("{{host}}:{}", self.dependency.port()))
            .replace("{host}", &self.name)
            .replace("{database}", &database.to_string());
        self.settings.iter().fold(text, |text, (key, value)| {
            let escaped = utf8_percent_encode(value, RESERVED).to_string();
            text.replace(&format!("{{{key}}}"), &escaped)
        })
    }
}
