//! etcd, the API server, the controller manager and the scheduler.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::{Namespace, ServiceAccount};
use k8s_openapi::api::rbac::v1::ClusterRole;
use kube::core::Request;
use kube::{Api, Client};

use super::access::Credentials;
use super::pki::Authority;
use super::processes::Launch;
use super::state::Sandbox;

const ETCD: &str = "etcd";
const API_SERVER: &str = "kube-apiserver";
const CONTROLLER_MANAGER: &str = "kube-controller-manager";
const SCHEDULER: &str = "kube-scheduler";

/// Names every program that is missing, before anything is started.
pub(super) fn check_programs() -> Result<()> {
    let missing: Vec<_> = [ETCD, API_SERVER, CONTROLLER_MANAGER, SCHEDULER]
        .into_iter()
        .filter(|name| locate(name).is_err())
        .collect();
    ensure!(
        missing.is_empty(),
        "not on PATH: {}. conda-forge packages them as etcd and kubernetes-server; \
         in a checkout, `make tools` installs them into .tools/bin",
        missing.join(", ")
    );
    Ok(())
}

fn locate(name: &str) -> Result<PathBuf> {
    let path = which::which(name).with_context(|| format!("cannot find {name}"))?;
    Ok(std::path::absolute(path)?)
}

/// `flags` are split at white space. Paths in them are relative to the sandbox's folder.
fn launch(name: &str, flags: &str) -> Result<Launch> {
    Ok(Launch {
        program: locate(name)?,
        args: flags.split_whitespace().map(String::from).collect(),
        ..Launch::default()
    })
}

impl Sandbox {
    /// Starts etcd and the API server, and returns the administrator's access once they serve.
    pub(super) async fn start_api_server(&mut self) -> Result<Credentials> {
        let [etcd, peer, server] = [self.ports.free()?, self.ports.free()?, self.ports.free()?];
        // Every local user can reach loopback, so both of etcd's ports ask for a certificate.
        let authority = Authority::for_etcd()?;
        self.folder
            .write("credentials/etcd-ca.crt", authority.pem())?;
        authority.issue_mutual(&self.folder, "credentials/etcd")?;
        let mut store = launch(
            ETCD,
            &format!(
                "--data-dir=data/etcd --unsafe-no-fsync --initial-cluster=default=https://{peer}
                 --listen-client-urls=https://{etcd} --advertise-client-urls=https://{etcd}
                 --listen-peer-urls=https://{peer} --initial-advertise-peer-urls=https://{peer}
                 --client-cert-auth --trusted-ca-file=credentials/etcd-ca.crt
                 --cert-file=credentials/etcd.crt --key-file=credentials/etcd.key
                 --peer-client-cert-auth --peer-trusted-ca-file=credentials/etcd-ca.crt
                 --peer-cert-file=credentials/etcd.crt --peer-key-file=credentials/etcd.key"
            ),
        )?;
        // Keeps the API server's caches of quiet kinds current. etcd 3.6 renamed the setting,
        // and it ignores an unknown variable where it would refuse an unknown flag.
        store.env.insert(
            "ETCD_EXPERIMENTAL_WATCH_PROGRESS_NOTIFY_INTERVAL".into(),
            Some("5s".into()),
        );
        self.processes.start(ETCD, &store)?;

        let token = || hex::encode(rand::random::<[u8; 16]>());
        let admin_token = token();
        let admin = Credentials::new(server, &self.authority.pem(), &admin_token);
        let mut users = format!("{admin_token},admin,admin,system:masters\n");
        for name in [CONTROLLER_MANAGER, SCHEDULER] {
            let token = token();
            users += &format!("{token},system:{name},{name}\n");
            admin
                .with_token(&token, "kube-system")
                .save(&self.folder, &format!("credentials/{name}.kubeconfig"))?;
        }
        self.folder.write("credentials/tokens.csv", users)?;
        let signing_key = rcgen::KeyPair::generate()?;
        self.folder
            .write("credentials/accounts.key", signing_key.serialize_pem())?;
        self.folder
            .write("credentials/accounts.pub", signing_key.public_key_pem())?;
        self.authority.issue(&self.folder, "credentials/api")?;

        // A loopback advertise address needs the endpoint reconciler off. Cluster IPs are on
        // loopback too, so a webhook behind a Service is never dialled off this machine.
        // No controller would lift the not-ready taint from the simulated node.
        let flags = format!(
            "--etcd-servers=https://{etcd} --etcd-cafile=credentials/etcd-ca.crt
             --etcd-certfile=credentials/etcd.crt --etcd-keyfile=credentials/etcd.key
             --bind-address=127.0.0.1 --secure-port={}
             --advertise-address=127.0.0.1 --endpoint-reconciler-type=none
             --service-cluster-ip-range=127.96.0.0/16
             --disable-admission-plugins=TaintNodesByCondition --allow-privileged
             --tls-cert-file=credentials/api.crt --tls-private-key-file=credentials/api.key
             --token-auth-file=credentials/tokens.csv --authorization-mode=Node,RBAC
             --service-account-issuer=https://kubernetes.default.svc
             --service-account-key-file=credentials/accounts.pub
             --service-account-signing-key-file=credentials/accounts.key",
            server.port()
        );
        self.processes
            .start(API_SERVER, &launch(API_SERVER, &flags)?)?;
        let client = admin.client().await?;
        let serving = async || {
            let ready = Request::new("").get("readyz", &Default::default())?;
            client.request_text(ready).await?;
            Api::<Namespace>::all(client.clone()).get("default").await?;
            Ok(())
        };
        self.processes.until("the API server", serving).await?;
        Ok(admin)
    }

    /// Starts the controller manager and the scheduler. Each of the manager's controllers acts
    /// as its own ServiceAccount, as in a real cluster: exemption from gates depends on that.
    pub(super) fn start_managers(&mut self) -> Result<()> {
        let manager = "--use-service-account-credentials --root-ca-file=tls/ca.crt
             --service-account-private-key-file=credentials/accounts.key
             --flex-volume-plugin-dir=data/volume-plugins
             --controllers=*,-node-lifecycle-controller";
        for (name, own) in [(CONTROLLER_MANAGER, manager), (SCHEDULER, "")] {
            let flags = format!(
                "--kubeconfig=credentials/{name}.kubeconfig --secure-port=0 --leader-elect=false
                 --kube-api-qps=200 --kube-api-burst=400 {own}"
            );
            self.processes.start(name, &launch(name, &flags)?)?;
        }
        Ok(())
    }

    /// Pods are refused until their namespace has its ServiceAccount, and the built-in roles
    /// grant nothing until the manager has gathered their rules.
    pub(super) async fn await_managers(&mut self, client: &Client) -> Result<()> {
        let accounts = Api::<ServiceAccount>::namespaced(client.clone(), "default");
        let roles = Api::<ClusterRole>::all(client.clone());
        let working = async || {
            accounts.get("default").await?;
            let rules = roles.get("admin").await?.rules.unwrap_or_default();
            let mut resources = rules.iter().flat_map(|rule| &rule.resources).flatten();
            // It comes from `view` by way of `edit`, so it is the last to arrive.
            ensure!(
                resources.any(|resource| resource == "pods/log"),
                "the role `admin` is incomplete"
            );
            Ok(())
        };
        self.processes
            .until("the controller manager", working)
            .await
    }
}
