//! Objects that move between folders, Bundles and Apps are never deleted and made again.

use std::collections::{BTreeMap, BTreeSet};

use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::source::{APPS, Files, Front, Source, claim, for_both};
use crate::apps::team::config;
use crate::support::fixtures::With;
use crate::support::{Sandbox, Signal, eventually_eq, private, shared, until};

const RINGS: [&str; 2] = ["blue", "green"];

#[derive(Clone, Copy, Debug)]
enum Move {
    Rename,
    Split,
    Merge,
    Swap,
    Retarget,
}

/// Which folder holds which objects. Each folder exists once for each ring, and one ring is targeted.
struct Layout {
    folders: BTreeMap<String, Vec<Value>>,
    ring: usize,
    step: usize,
}

impl Layout {
    fn change(&mut self, change: Move, random: &mut StdRng) {
        self.step += 1;
        let mut names = Vec::from_iter(self.folders.keys().cloned());
        names.shuffle(random);
        if let Move::Split = change {
            names.sort_by_key(|name| self.folders[name].len() < 2);
        }
        let (new, mut first) = (
            format!("f{}", self.step),
            self.folders.remove(&names[0]).unwrap(),
        );
        first.shuffle(random);
        let mut name = names[0].clone();
        match change {
            Move::Rename => name = new,
            Move::Split => _ = self.folders.insert(new, first.split_off(first.len() / 2)),
            Move::Merge => first.extend(self.folders.remove(&names[1]).unwrap()),
            Move::Swap => std::mem::swap(
                &mut first[0],
                &mut self.folders.get_mut(&names[1]).unwrap()[0],
            ),
            Move::Retarget => self.ring = 1 - self.ring,
        }
        self.folders.insert(name, first);
    }

    /// Each folder also has a ConfigMap that lasts for one step, which shows that pruning goes on.
    fn files(&self, source: &Source) -> Files {
        let mut files = Files::new();
        for (name, objects) in &self.folders {
            let objects = [
                &objects[..],
                &[config(&format!("brief-{name}-{}", self.step), "1")],
            ]
            .concat();
            for ring in RINGS {
                let targets = json!({"overrideTargets": [{"clusterSelector": {"matchLabels": {"ring": ring}}}]});
                files.extend(source.plain(&format!("{name}-{ring}"), &objects, targets));
            }
        }
        files
    }

    fn targeted(&self) -> Vec<String> {
        self.folders
            .keys()
            .map(|name| format!("{name}-{}", RINGS[self.ring]))
            .collect()
    }

    /// Brings both sources to this layout, and calls `interrupt` while they are on their way.
    fn roll_out(&self, [apps, fleet]: &[Source; 2], interrupt: impl Fn()) {
        for (name, folder) in self.folders.keys().zip(self.targeted()) {
            apps.point_app(name, &folder);
        }
        let commits = [apps, fleet].map(|source| source.commit(&self.files(source)));
        let ring = json!({}).labelled("ring", RINGS[self.ring]);
        fleet
            .fleet
            .patch("clusters.fleet.cattle.io/local", &ring)
            .ok();
        for app in apps.list(APPS) {
            let name = app["metadata"]["name"].as_str().unwrap();
            if !self.folders.contains_key(name) {
                apps.kubectl(&format!("delete {APPS} {name}")).ok();
                // A deleted App leaves its objects.
                apps.kubectl(&format!("delete configmap brief-{name}-{}", self.step - 1))
                    .ok();
            }
        }
        interrupt();
        fleet.await_records(&Vec::from_iter(self.targeted().iter().map(String::as_str)));
        let briefs = BTreeSet::from_iter(
            self.folders
                .keys()
                .map(|name| format!("brief-{name}-{}", self.step)),
        );
        for (source, commit) in [apps, fleet].into_iter().zip(commits) {
            source.await_ready(&commit);
            eventually_eq("only this step's ConfigMaps", briefs.clone(), || {
                let names = source
                    .list("configmaps")
                    .into_iter()
                    .map(|map| map["metadata"]["name"].as_str().unwrap().to_owned());
                BTreeSet::from_iter(names.filter(|name| name.starts_with("brief-")))
            });
        }
    }
}

fn kill(sandbox: &Sandbox, process: &str) {
    sandbox.stop(process, Signal::KILL);
    let own = sandbox.within("tidegate-system");
    if process == "controller" {
        own.kubectl("delete lease tidegate-controller --ignore-not-found")
            .ok();
    }
    sandbox.restart(process, &[]);
}

#[test]
fn renames_splits_merges_retargeting_and_kills_change_no_uid() {
    let sandbox = private(&[("TIDEGATE_APP_POLL_INTERVAL", "1s")]);
    let sources = [Front::App, Front::Fleet].map(|front| Source::new(&sandbox, front));
    let mut random = StdRng::seed_from_u64(20_270_101);
    let (mut folders, mut targets) = (BTreeMap::new(), Vec::new());
    for name in ["a", "b", "c", "d"] {
        let maps = [1, 2].map(|number| format!("{name}{number}"));
        targets.extend(maps.iter().map(|map| format!("configmaps/{map}")));
        targets.push(format!("persistentvolumeclaims/{name}"));
        folders.insert(
            name.to_owned(),
            vec![claim(name), config(&maps[0], "1"), config(&maps[1], "1")],
        );
    }
    let mut layout = Layout {
        folders,
        ring: 0,
        step: 0,
    };
    layout.roll_out(&sources, || {});
    let uids = || {
        sources
            .each_ref()
            .map(|source| Vec::from_iter(targets.iter().map(|target| source.uid(target))))
    };
    let before = uids();
    assert!(before.iter().flatten().all(Value::is_string));

    let mut changes = [
        Move::Rename,
        Move::Split,
        Move::Merge,
        Move::Swap,
        Move::Retarget,
    ]
    .repeat(2);
    changes.shuffle(&mut random);
    for change in changes {
        layout.change(change, &mut random);
        let victim = [None, Some("controller"), Some("agent")][random.random_range(0..3)];
        layout.roll_out(&sources, || {
            if let Some(process) = victim {
                // By then the Bundles are written, and their rollouts have begun.
                let (fleet, head) = (
                    &sources[1],
                    sources[1].repository.git(&["rev-parse", "HEAD"]),
                );
                until("the commit to be read", || {
                    fleet.fleet.get(&format!("gitrepo/{}", fleet.namespace))["status"]["commit"]
                        == head.trim()
                });
                kill(&sandbox, process);
            }
        });
        assert_eq!(
            uids(),
            before,
            "step {}: {change:?}, killing {victim:?}",
            layout.step
        );
    }
}

#[test]
fn nothing_is_pruned_while_the_folder_that_may_hold_it_is_broken() {
    for_both(|front| {
        let source = Source::new(shared(), front);
        let layout = |cart: &[Value], till: &[Value]| {
            [
                source.plain("cart", cart, json!({})),
                source.plain("till", till, json!({})),
            ]
            .concat()
        };
        let [cart, till, moved, old] =
            ["cart", "till", "moved", "old"].map(|name| config(name, "1"));
        let commit = source.release(&layout(
            &[cart.clone(), moved.clone(), old],
            std::slice::from_ref(&till),
        ));
        if front == Front::App {
            source.point_app("till", "till");
        }
        source.await_ready(&commit);
        let uid = source.uid("configmaps/moved");

        // Only the App `cart` is told of these commits.
        let cart = [cart];
        source.release(&layout(
            &cart,
            &[till.clone(), moved.clone(), json!({"kind": "Broken"})],
        ));
        source.await_message(match front {
            Front::App => "nothing is pruned while the App till cannot read its source",
            Front::Fleet => "is pruned once this cluster has applied all Bundles of its source",
        });
        assert_eq!([source.value("moved"), source.value("old")], ["1", "1"]);
        source.await_ready(&source.release(&layout(&cart, &[till, moved])));
        if front == Front::App {
            source.refresh();
        }
        until("the prune", || source.value("old").is_null());
        assert_eq!(source.uid("configmaps/moved"), uid);
    });
}

#[test]
fn objects_pass_between_an_app_and_a_bundle_and_no_order_of_the_edits_loses_data() {
    let [app, fleet] = [Front::App, Front::Fleet].map(|front| Source::new(shared(), front));
    let release = |source: &Source, objects: &[Value]| {
        let own = config(&format!("own-{}", source.namespace), "1");
        let placed = objects.iter().chain([&own]).map(|object| {
            object
                .clone()
                .with("/metadata/namespace", app.namespace.as_str())
        });
        source.release(&source.plain("cart", &Vec::from_iter(placed), json!({})))
    };
    let both = [claim("data"), config("moved", "1")];
    let uids = || ["persistentvolumeclaims/data", "configmaps/moved"].map(|target| app.uid(target));
    let await_owner = |source: &Source, commit: &str| {
        source.await_ready(commit);
        let owner = if source.front == Front::App {
            "App/"
        } else {
            "BundleDeployment/"
        };
        let annotations = &app.read("persistentvolumeclaims/data")["metadata"]["annotations"];
        assert!(
            annotations["delivery.tidegate.io/owner"]
                .as_str()
                .unwrap()
                .starts_with(owner),
            "{annotations}"
        );
    };
    app.await_ready(&release(&app, &both));
    let before = uids();

    for (old, new) in [(&app, &fleet), (&fleet, &app)] {
        let commit = release(new, &both);
        new.await_message("belongs to");
        old.await_ready(&release(old, &[]));
        await_owner(new, &commit);
        assert_eq!(uids(), before, "to {:?}", new.front);
    }
    // Nobody wants the ConfigMap in between, so it is pruned. The claim waits.
    for (old, new) in [(&app, &fleet), (&fleet, &app)] {
        release(old, &[]);
        until("the prune", || app.value("moved").is_null());
        await_owner(new, &release(new, &both));
        assert_eq!(uids()[0], before[0], "to {:?}", new.front);
    }
    // The old owner is gone before the new one asks.
    app.remove();
    await_owner(&fleet, &release(&fleet, &both));
    fleet.remove();
    await_owner(&app, &release(&app, &both));
    assert_eq!(uids()[0], before[0]);

    // An App that is deleted without its objects offers none, so the Bundle has to ask for them.
    let before = uids();
    app.kubectl(&format!("delete {APPS} cart")).ok();
    let heir = Source::new(shared(), Front::Fleet);
    let placed = both.map(|object| object.with("/metadata/namespace", app.namespace.as_str()));
    heir.deliver(&placed, json!({"helm": {"takeOwnership": true}}));
    assert_eq!(uids(), before);
}
