//! cert-manager, which answers an HTTP-01 challenge with a Pod in the Certificate's namespace.

use crate::release::{Request, text};

/// Where it is installed by default, and the name of its account there.
pub const NAME: &str = "cert-manager";
/// The name of the solver's container, and part of the name of its image.
pub const SOLVER: &str = "acmesolver";

/// Whether cert-manager creates its solver, which is no release. An Issuer's `podTemplate` chooses
/// neither the image nor the command, but its annotations can have another container injected.
pub(crate) fn creates_solver(request: &Request) -> bool {
    if !request.is("", "Pod") || !request.old.is_null() {
        return false;
    }
    let account = request.user.strip_prefix("system:serviceaccount:");
    let account = account.and_then(|account| account.split_once(':'));
    let spec = request.object.get("spec");
    let [container] = spec.get("containers").items() else {
        return false;
    };
    account.is_some_and(|(namespace, name)| namespace == NAME && name.contains(NAME))
        && spec.get("initContainers").items().is_empty()
        && text(container.get("name")) == Some(SOLVER)
        && text(container.get("image")).is_some_and(|image| image.contains(SOLVER))
        && container.get("command").items().is_empty()
}
