//! Asks the API server what a user may do.

use serde_json::json;

use super::Sandbox;

impl Sandbox {
    /// Whether `user`, in no group, may `verb` the `RESOURCE[/SUBRESOURCE]` of an API group in
    /// `namespace`, or with an empty one in the whole cluster.
    #[track_caller]
    pub fn may(&self, user: &str, namespace: &str, verb: &str, path: &str, group: &str) -> bool {
        let (resource, subresource) = path.split_once('/').unwrap_or((path, ""));
        let review = json!({"spec": {"user": user, "resourceAttributes": {
            "namespace": namespace, "verb": verb, "group": group, "resource": resource, "subresource": subresource,
        }}});
        let reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
        self.post(reviews, &review).unwrap()["status"]["allowed"] == true
    }
}
