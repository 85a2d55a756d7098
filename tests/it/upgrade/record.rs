//! Records a release: plays `tests/stored/scenario` on its binary, and stores what that leaves.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::objects::{self, Objects, text};
use super::release::{self, Release};
use super::samples::Shell;
use super::servers::Servers;
use super::{cluster, help};
use crate::support::{self, Run, until};

/// The keys under which the Secrets of git, of ServiceAccounts and of Fleet hold a token.
const TOKEN_KEYS: [&str; 2] = ["token", "values"];

#[test]
#[ignore = "writes a release's fixtures"]
fn record_a_release() {
    let name = std::env::var("RELEASE").expect("RELEASE names the new folder");
    let scenario = release::stored().join("scenario");
    let release = Release {
        folder: release::stored().join(name),
    };
    fs::create_dir(&release.folder).expect("a folder that does not exist yet");
    copy(&scenario.join("files"), &release.files());
    let policies = Path::new(env!("CARGO_MANIFEST_DIR")).join("policies");
    copy(&policies, &release.files().join("policies"));
    fs::remove_file(release.files().join("policies/README.md")).unwrap();
    let mut tar = Command::new("tar");
    tar.current_dir(&scenario)
        .arg("-czf")
        .arg(release.folder.join("chart.tgz"));
    tar.args(["chart/Chart.yaml", "chart/templates/settings.yaml"])
        .run()
        .ok();

    let samples = |shell: Shell, list: &str| {
        let lines = release::entries(&fs::read_to_string(scenario.join(list)).unwrap());
        Vec::from_iter(lines.iter().map(|line| shell.sample(line)))
    };
    release.write(release::COMMANDS, &help::commands());
    let offline = samples(Shell::offline(&release.files()), "offline-commands.txt");
    release.write(release::OFFLINE_SAMPLES, &offline);

    let control_plane = support::bare();
    let servers = Servers::reset(&release);
    let repositories = servers.empty_repositories();
    let before = objects::list(&control_plane);
    let _tidegate = support::attach(&control_plane);
    let shell = |folder: &Path| Shell::on(&control_plane, servers, folder);
    shell(&scenario).run("./story.sh").ok();

    let mut stored = Vec::new();
    until("the objects to stop changing", || {
        let earlier = std::mem::take(&mut stored);
        stored = worth_storing(objects::list(&control_plane), &before);
        stored == earlier
    });
    for crd in objects::own_crds() {
        let (group, kind) = (&crd["spec"]["group"], &crd["spec"]["names"]["kind"]);
        let is_one = |object: &Value| object["kind"] == *kind && group == objects::group(object);
        assert!(stored.iter().any(is_one), "the scenario leaves no {kind}");
    }
    release.mark_recorded();
    release.write(release::OBJECTS, &stored);
    repositories.save(&release);
    let online = samples(shell(&release.files()), "cluster-commands.txt");
    release.write(release::CLUSTER_SAMPLES, &online);
}

fn copy(from: &Path, to: &Path) {
    Command::new("cp").arg("-R").args([from, to]).run().ok();
}

/// Leaves out what a new cluster and a new install bring themselves, and every live credential.
fn worth_storing(all: Objects, before: &Objects) -> Vec<Value> {
    let installed = Vec::from_iter(objects::own_crds().iter().map(objects::name));
    let mut kept = Vec::new();
    for (name, mut object) in all {
        let metadata = &object["metadata"];
        let (kind, own_name) = (text(&object["kind"]), text(&metadata["name"]));
        let mut writers = metadata["managedFields"].as_array().into_iter().flatten();
        let is_of_install = installed.contains(&name)
            || kind != "Namespace" && writers.any(|entry| entry["manager"] == "tidegate-sandbox");
        let is_of_cluster = before.contains_key(&name)
            || text(&metadata["namespace"]).starts_with("kube-")
            || [
                ("ServiceAccount", "default"),
                ("ConfigMap", "kube-root-ca.crt"),
            ]
            .contains(&(kind, own_name));
        let has_token = kind == "Secret"
            && TOKEN_KEYS
                .iter()
                .any(|key| object["data"].get(key).is_some());
        if is_of_install || is_of_cluster || has_token && own_name != cluster::GIT_SECRET {
            continue;
        }
        if has_token {
            object["data"]["token"] = "".into();
        }
        compact(&mut object);
        kept.push(object);
    }
    kept
}

/// Drops bookkeeping that nothing reads. Field managers stay where server-side apply needs them.
fn compact(object: &mut Value) {
    let metadata = object["metadata"].as_object_mut().unwrap();
    metadata.remove("resourceVersion");
    if let Some(Value::Array(mut entries)) = metadata.remove("managedFields")
        && entries.iter().any(|entry| entry["operation"] == "Apply")
    {
        entries.retain(|entry| entry["subresource"].is_null() || entry["operation"] == "Apply");
        metadata.insert("managedFields".into(), entries.into());
    }
}
