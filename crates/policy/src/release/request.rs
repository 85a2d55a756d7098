//! A borrowed view of an AdmissionRequest.

use tidegate_cel::{Arena, Value};

use super::text;

/// Why a request cannot be judged.
#[derive(Debug, thiserror::Error)]
pub enum RequestError {
    #[error("{0} is missing")]
    Missing(&'static str),
}

/// One write to the cluster, real or imagined. The default writes nothing.
#[derive(Clone, Copy, Default)]
pub struct Request<'a> {
    /// The whole request, which gates read as `request`.
    pub raw: Value<'a>,
    pub operation: &'a str,
    pub group: &'a str,
    pub kind: &'a str,
    pub subresource: &'a str,
    /// Empty for a cluster-scoped object, Namespaces included.
    pub namespace: &'a str,
    pub name: &'a str,
    pub user: &'a str,
    pub groups: Value<'a>,
    pub object: Value<'a>,
    /// Null on creation.
    pub old: Value<'a>,
    /// Whether Tidegate sent it, and `user` is the author of that delivery.
    pub is_attributed: bool,
}

impl<'a> Request<'a> {
    /// Reads the `request` member of an AdmissionReview.
    pub fn parse(raw: Value<'a>) -> Result<Self, RequestError> {
        let field = |path: &[&str]| raw.at(path).as_str().unwrap_or_default();
        let required = |path, name| text(raw.at(path)).ok_or(RequestError::Missing(name));
        let operation = required(&["operation"], "request.operation")?;
        let kind = required(&["kind", "kind"], "request.kind.kind")?;
        let group = field(&["kind", "group"]);
        let object = raw.get("object");
        if matches!(operation, "CREATE" | "UPDATE") && !matches!(object, Value::Map(_)) {
            return Err(RequestError::Missing("request.object"));
        }
        Ok(Self {
            raw,
            operation,
            group,
            kind,
            subresource: field(&["subResource"]),
            namespace: match (group, kind) {
                ("", "Namespace") => "",
                _ => field(&["namespace"]),
            },
            name: text(raw.get("name")).unwrap_or_else(|| super::name(object)),
            user: field(&["userInfo", "username"]),
            groups: raw.at(&["userInfo", "groups"]),
            object,
            old: raw.get("oldObject"),
            is_attributed: false,
        })
    }

    /// The request that the API server would send if `user` wrote `object` over
    /// `old`, which is null for a creation. The namespace is the object's own.
    pub fn imagine(
        arena: &'a Arena,
        object: Value<'a>,
        old: Value<'a>,
        user: &'a str,
        groups: impl IntoIterator<Item = &'a str>,
    ) -> Result<Self, RequestError> {
        let kind = text(object.get("kind")).ok_or(RequestError::Missing("kind"))?;
        let api = text(object.get("apiVersion")).ok_or(RequestError::Missing("apiVersion"))?;
        let (group, version) = api.split_once('/').unwrap_or(("", api));
        let typed = |key, value| {
            let fields = [("group", group), ("version", version), (key, value)];
            Value::object(arena, fields.map(|(key, text)| (key, Value::Str(text))))
        };
        let gvk = kube::core::GroupVersionKind::gvk(group, version, kind);
        let plural = arena.alloc_str(&kube::core::ApiResource::from_gvk(&gvk).plural);
        let (kind, resource) = (typed("kind", kind), typed("resource", plural));
        let groups = Value::list(arena, groups.into_iter().map(Value::Str));
        let user_info = [("username", Value::Str(user)), ("groups", groups)];
        let namespace = text(object.at(&["metadata", "namespace"])).unwrap_or_default();
        let operation = if old.is_null() { "CREATE" } else { "UPDATE" };
        Self::parse(Value::object(
            arena,
            [
                ("kind", kind),
                ("requestKind", kind),
                ("resource", resource),
                ("requestResource", resource),
                ("name", Value::Str(super::name(object))),
                ("namespace", Value::Str(namespace)),
                ("operation", Value::Str(operation)),
                ("userInfo", Value::object(arena, user_info)),
                ("dryRun", Value::Bool(false)),
                ("object", object),
                ("oldObject", old),
            ],
        ))
    }

    /// The same request, sent under this field manager.
    pub fn managed_by(self, arena: &'a Arena, manager: &'a str) -> Self {
        let options = Value::object(arena, [("fieldManager", Value::Str(manager))]);
        self.with_field(arena, "options", options)
    }

    /// The same request, from another user.
    pub(crate) fn sent_by(self, arena: &'a Arena, user: &'a str, groups: Value<'a>) -> Self {
        let user_info = Value::object(arena, [("username", Value::Str(user)), ("groups", groups)]);
        Self {
            user,
            groups,
            is_attributed: true,
            ..self.with_field(arena, "userInfo", user_info)
        }
    }

    fn with_field(mut self, arena: &'a Arena, name: &'a str, value: Value<'a>) -> Self {
        let fields = self.raw.entries().iter();
        let fields = fields.filter_map(|&(key, value)| Some((key.as_str()?, value)));
        let others = fields.filter(|(key, _)| *key != name);
        self.raw = Value::object(arena, others.chain([(name, value)]));
        self
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind == kind && self.group == group
    }

    pub fn is_dry_run(&self) -> bool {
        matches!(self.raw.get("dryRun"), Value::Bool(true))
    }

    /// Whether the stored object is already on its way out. The new object
    /// cannot say so: its author may write anything there.
    pub fn is_being_deleted(&self) -> bool {
        !self.old.at(&["metadata", "deletionTimestamp"]).is_null()
    }
}
