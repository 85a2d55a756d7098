//! The access review behind a change to a Namespace's environment.

use super::rig::{Rig, creation, policies};
use crate::support::{self, eventually, fixtures};

const LACKS: &str = "needs the verb assign";

#[test]
fn assign_counts_at_cluster_scope_and_through_a_group() {
    let sandbox = support::shared();
    let shop = sandbox.tenant("shop");
    let (name, owner) = (&shop.namespace, shop.user("owner", "cluster-admin"));
    let relabel = format!("label namespace {name} tidegate.io/environment=free --overwrite");
    owner.kubectl(&relabel).denied(&[LACKS]);

    let grant = format!("--clusterrole=tidegate-assign --group={name}");
    sandbox
        .kubectl(&format!("create clusterrolebinding {name} {grant}"))
        .ok();
    let _relabelled = eventually("the grant", || {
        let output = owner.kubectl(&format!("{relabel} --as-group={name}"));
        output.check(|output| output.succeeded())
    });
}

#[test]
fn without_a_cluster_no_one_may_assign() {
    let rig = Rig::embedded(&policies());
    let review = creation("new", &fixtures::namespace("new", "dev"));
    rig.validate(&review).denied(&[LACKS, "--policies"]);
}
