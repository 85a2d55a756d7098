//! An object that an App or Fleet delivers has the rights of the account that applies it.

use serde_json::json;

use super::{FLEET, grant, metric_check};
use crate::support::fixtures::{With, object};
use crate::support::{self, Kubectl, eventually, gitea, registry, unique, until};

#[track_caller]
fn await_status(kubectl: &Kubectl, target: &str, text: &str) {
    eventually(text, || {
        let found = kubectl.get(target).to_string();
        found.contains(text).then_some(()).ok_or(found)
    });
}

#[test]
fn an_app_delivers_a_login_only_if_its_account_can_read_it() {
    let (sandbox, gitea) = (support::shared(), gitea::shared());
    let shop = sandbox.tenant("delivered");
    let manifest = metric_check("errors").to_string();
    let repository = gitea.repository("checks", &[("check.yaml", &manifest)]);
    shop.apply(&repository.secret("git")).ok();
    let deployer = format!("system:serviceaccount:{}:tidegate-deployer", shop.namespace);
    shop.user(&deployer, "tidegate-policy-admin");
    let spec = json!({
        "source": {"type": "Git", "git": {"repoURL": repository.url, "credentialRef": "git"}},
        "destination": {"namespace": shop.namespace},
        "syncPolicy": {"automated": true},
    });
    shop.apply(&object("cd.wardn.space/v1alpha1", "App", "checks", spec))
        .ok();
    let app = "apps.cd.wardn.space/checks";
    await_status(&shop, app, "get secrets/payments");
    assert!(shop.find("metriccheck/errors").is_null());

    let name = unique("operator");
    let flags = "--verb=get,patch --resource=apps.cd.wardn.space,secrets";
    let operator = grant(&shop, &name, flags, "patch apps.cd.wardn.space");
    let account = json!({}).annotated("tidegate.io/service-account", "root");
    operator
        .patch(app, &account)
        .denied(&["impersonate serviceaccounts/root"]);
    operator.patch(app, &json!({"spec": {"freeze": true}})).ok();
    shop.kubectl(&format!("delete {app}")).ok();
}

#[test]
fn fleet_delivers_a_login_only_if_its_account_can_read_it() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("delivered");
    let name = &shop.namespace;
    sandbox
        .within("tidegate-system")
        .kubectl(&format!("create serviceaccount {name}"))
        .ok();
    let account = format!("system:serviceaccount:tidegate-system:{name}");
    shop.user(&account, "tidegate-policy-admin");
    shop.user(&account, "view");
    let files = json!([{"name": "check.yaml", "content": metric_check("errors").to_string()}]);
    let spec = json!({"resources": files, "defaultNamespace": name, "serviceAccount": name, "targets": [{"clusterName": "local"}]});
    let (local, bundle) = (
        sandbox.within("fleet-local"),
        format!("bundles.fleet.cattle.io/{name}"),
    );
    local.apply(&object(FLEET, "Bundle", name, spec)).ok();
    await_status(&local, &bundle, "get secrets/payments");
    assert!(shop.find("metriccheck/errors").is_null());
    local.kubectl(&format!("delete {bundle}")).ok();
}

#[test]
fn a_commit_cannot_have_a_password_sent_to_a_registry_of_its_choice() {
    let (sandbox, gitea, registry) = (support::shared(), gitea::shared(), registry::shared());
    let (shop, image) = (sandbox.tenant("scan"), registry.image("cart"));
    let scan = json!({"image": image.url, "tagName": "cart", "secretRef": {"name": "git"}});
    let settings = json!({"imageScans": [scan]}).to_string();
    let manifest = "{apiVersion: v1, kind: ConfigMap, metadata: {name: map}}";
    let repository = gitea.repository("scan", &[("a.yaml", manifest), ("fleet.yaml", &settings)]);
    shop.apply(&repository.secret("git")).ok();
    let spec = json!({"repo": repository.url, "branch": "main", "clientSecretName": "git"});
    shop.apply(&object(FLEET, "GitRepo", "shop", spec)).ok();
    until("the scan", || !shop.list("imagescans").is_empty());
    await_status(&shop, "imagescans", "logs in only with a .dockerconfigjson");
    shop.kubectl("delete gitrepo/shop").ok();
}
