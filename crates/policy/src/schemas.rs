//! The schemas of kinds: those of Kubernetes 1.34, and those that a cluster or a file describes.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value as Json, json};
use tidegate_api::json::{items, text};
use tidegate_cel::Schema;

/// Written by the example `kind_schemas` of the crate `offline`.
const GENERATED: &str = include_str!("kinds.json");

static BUILT_IN: LazyLock<Schemas> =
    LazyLock::new(|| serde_json::from_str(GENERATED).unwrap_or_default());

#[derive(Default, Deserialize)]
pub struct Schemas {
    pub kinds: Vec<Kind>,
    /// The named types that the kinds' schemas refer to.
    pub types: Map<String, Json>,
}

/// One version of a kind.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Kind {
    pub name: String,
    pub group: String,
    pub api_version: String,
    pub schema: Json,
}

impl Schemas {
    pub fn built_in() -> &'static Self {
        &BUILT_IN
    }

    /// The versions of a kind, in any group if none is given.
    pub fn find<'s>(&'s self, group: Option<&str>, name: &str) -> Vec<Schema<'s>> {
        let is_it =
            |kind: &&Kind| kind.name == name && group.is_none_or(|group| group == kind.group);
        let found = self.kinds.iter().filter(is_it);
        found
            .map(|kind| Schema::new(&kind.schema, &self.types))
            .collect()
    }

    /// A type by its full name, such as `io.k8s.api.core.v1.PodSpec`.
    pub(crate) fn named(&self, name: &str) -> Schema<'_> {
        Schema::new(self.types.get(name).unwrap_or(&Json::Null), &self.types)
    }

    /// What a CustomResourceDefinition describes. It says nothing of `metadata`, so that is left out.
    pub fn of_definition(definition: &Json) -> Self {
        let spec = &definition["spec"];
        let kind = |version: &Json| {
            let mut schema = version["schema"]["openAPIV3Schema"].clone();
            if schema["properties"].is_object() {
                json_patch::merge(&mut schema, &json!({"properties": {"metadata": null}}));
            }
            Kind {
                name: text(&spec["names"]["kind"]).to_owned(),
                group: text(&spec["group"]).to_owned(),
                api_version: format!("{}/{}", text(&spec["group"]), text(&version["name"])),
                schema,
            }
        };
        Self {
            kinds: items(&spec["versions"]).iter().map(kind).collect(),
            types: Map::new(),
        }
    }

    /// The `wanted` kinds of an API server's OpenAPI v3 document for one version of a group. Only
    /// the types that they refer to are parsed.
    pub fn of_openapi(
        document: &str,
        api_version: &str,
        wanted: &[&str],
    ) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct Document<'a> {
            #[serde(borrow)]
            components: Components<'a>,
        }
        #[derive(Deserialize)]
        struct Components<'a> {
            #[serde(borrow)]
            schemas: HashMap<&'a str, &'a RawValue>,
        }
        let all = serde_json::from_str::<Document>(document)?
            .components
            .schemas;
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let (mut schemas, mut pending) = (Self::default(), Vec::new());
        for name in wanted {
            let ending = format!(".{version}.{name}");
            for key in all.keys().filter(|key| key.ends_with(&ending)) {
                pending.push((*key).to_owned());
                schemas.kinds.push(Kind {
                    name: (*name).to_owned(),
                    group: group.to_owned(),
                    api_version: api_version.to_owned(),
                    schema: json!({"$ref": key}),
                });
            }
        }
        while let Some(name) = pending.pop() {
            if let Some(raw) = all
                .get(&*name)
                .filter(|_| !schemas.types.contains_key(&name))
            {
                let schema = serde_json::from_str(raw.get())?;
                references(&schema, &mut pending);
                schemas.types.insert(name, schema);
            }
        }
        Ok(schemas)
    }
}

fn references(schema: &Json, found: &mut Vec<String>) {
    found.extend(
        (schema["$ref"].as_str()).and_then(|path| Some(path.rsplit('/').next()?.to_owned())),
    );
    let fields = schema.as_object().into_iter().flat_map(Map::values);
    fields
        .chain(items(schema))
        .for_each(|part| references(part, found));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_generated_schemas_are_of_the_k8s_openapi_in_use() {
        let generated: Json = serde_json::from_str(GENERATED).unwrap();
        let source = generated["source"].as_str().unwrap();
        let mut manifest = include_str!("../../../Cargo.toml").lines();
        assert!(
            manifest.any(|line| line == source),
            "kinds.json is stale; run the example kind_schemas"
        );
        assert_eq!(
            Schemas::built_in().find(Some("apps"), "Deployment").len(),
            1
        );
    }
}
