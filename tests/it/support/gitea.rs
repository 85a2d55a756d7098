//! A real Gitea on loopback, shared by every test.

use std::fs;
use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;
use std::sync::{LazyLock, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Method;
use reqwest::blocking::Client;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Process, Run, eventually, free_address, http, need, scratch, unique};

/// Owns every repository.
pub const OWNER: &str = "shop";
/// A second administrator, since nobody may approve their own pull request.
pub const REVIEWER: &str = "reviewer";

pub struct Gitea {
    /// Such as `http://127.0.0.1:10000`.
    pub url: String,
    /// [`OWNER`]'s, with every right.
    pub token: String,
    client: Client,
    _process: Mutex<Process>,
    _folder: TempDir,
}

#[track_caller]
pub fn shared() -> &'static Gitea {
    static SHARED: LazyLock<Gitea> = LazyLock::new(|| Gitea::start(free_address()));
    need(&["git", "gitea"]);
    &SHARED
}

impl Gitea {
    pub fn start(address: SocketAddr) -> Self {
        let folder = scratch();
        let (root, port) = (folder.path().display(), address.port());
        let settings = format!(
            "WORK_PATH = {root}\nI_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true\n\
             [server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = http://{address}/\n\
             DISABLE_SSH = true\nOFFLINE_MODE = true\n\
             [database]\nDB_TYPE = sqlite3\nPATH = {root}/gitea.db\nSQLITE_JOURNAL_MODE = WAL\nSQLITE_TIMEOUT = 60000\n\
             [security]\nINSTALL_LOCK = true\n[cron]\nENABLED = false\n[cron.update_checker]\nENABLED = false\n\
             [picture]\nDISABLE_GRAVATAR = true\n[mirror]\nENABLED = false\n[actions]\nENABLED = false\n\
             [indexer]\nISSUE_INDEXER_TYPE = db\n[webhook]\nALLOWED_HOST_LIST = loopback\n[log]\nLEVEL = Warn\n"
        );
        let user = Command::new("id")
            .arg("-un")
            .run()
            .ok()
            .stdout
            .trim()
            .to_owned();
        fs::write(
            folder.path().join("app.ini"),
            format!("RUN_USER = {user}\n{settings}"),
        )
        .unwrap();
        let gitea = |line: &str| {
            let mut command = Command::new("gitea");
            command
                .env("HOME", folder.path())
                .env("USER", &user)
                .env("GITEA_WORK_DIR", folder.path());
            command
                .arg("--config")
                .arg(folder.path().join("app.ini"))
                .args(line.split_whitespace());
            command
        };
        gitea("migrate").run().ok();
        let create = |name: &str| {
            let line = format!(
                "admin user create --admin --username {name} --email {name}@example.test \
                 --random-password --must-change-password=false --access-token"
            );
            let printed = gitea(&line).run().ok().stdout.clone();
            let line = printed
                .lines()
                .find(|line| line.starts_with("Access token"))
                .unwrap();
            line.rsplit(' ').next().unwrap().to_owned()
        };
        let token = create(OWNER);
        create(REVIEWER);
        let process = Mutex::new(Process::spawn(&mut gitea("web")));
        let (url, client) = (format!("http://{address}"), http());
        eventually("Gitea", || {
            client
                .get(format!("{url}/api/healthz"))
                .send()?
                .error_for_status()
        });
        Self {
            url,
            token,
            client,
            _process: process,
            _folder: folder,
        }
    }

    /// A request below `/api/v1/` as [`OWNER`]. Add `?sudo=NAME` to act as another. `Null` sends no body.
    pub fn api(&self, method: Method, path: &str, body: &Value) -> Result<Value, String> {
        let mut request = self
            .client
            .request(method, format!("{}/api/v1/{path}", self.url));
        if !body.is_null() {
            request = request.json(body);
        }
        let response = request
            .bearer_auth(&self.token)
            .send()
            .map_err(|error| error.to_string())?;
        let (status, text) = (response.status(), response.text().unwrap());
        if status.is_success() {
            Ok(serde_json::from_str(&text).unwrap_or_default())
        } else {
            Err(format!("{path}: {status} {text}"))
        }
    }

    /// A new private repository whose branch `main` has one commit, of these paths and contents.
    pub fn repository(&'static self, stem: &str, files: &[(&str, &str)]) -> Repository {
        let repository = self.empty_repository(unique(stem));
        repository.write(files);
        repository.push("Start");
        repository.await_branch("main");
        repository
    }

    /// A new private repository with exactly this name, and no commit.
    pub fn empty_repository(&'static self, name: String) -> Repository {
        let wanted = json!({"name": name, "private": true, "default_branch": "main"});
        self.api(Method::POST, "user/repos", &wanted).unwrap();
        let url = format!("{}/{OWNER}/{name}.git", self.url);
        let repository = Repository {
            gitea: self,
            name,
            url,
            clone: scratch(),
        };
        repository.git(&["init", "--quiet", "--initial-branch=main"]);
        repository.git(&["remote", "add", "origin", &repository.url]);
        repository
    }
}

/// A repository on the server, and a clone of it.
pub struct Repository {
    pub gitea: &'static Gitea,
    pub name: String,
    pub url: String,
    clone: TempDir,
}

impl Repository {
    /// Runs git in the clone, and returns what it printed.
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        self.git_with_input(args, "")
    }

    #[track_caller]
    pub fn git_with_input(&self, args: &[&str], input: &str) -> String {
        let login = BASE64_STANDARD.encode(format!("{OWNER}:{}", self.gitea.token));
        let mut git = Command::new("git");
        git.current_dir(self.clone.path())
            .envs([
                ("GIT_CONFIG_GLOBAL", "/dev/null"),
                ("GIT_CONFIG_NOSYSTEM", "1"),
                ("no_proxy", "*"),
            ])
            .envs([
                ("GIT_CONFIG_COUNT", "1"),
                ("GIT_CONFIG_KEY_0", "http.extraHeader"),
            ])
            .env(
                "GIT_CONFIG_VALUE_0",
                format!("Authorization: Basic {login}"),
            )
            .args(["-c", "user.name=Test", "-c", "user.email=test@example.test"]);
        git.args(args).run_with_input(input).ok().stdout.clone()
    }

    /// Gitea learns of a push from a queue, and until then its API does not know the branch.
    #[track_caller]
    pub fn await_branch(&self, branch: &str) {
        eventually("the push to register", || {
            self.api(Method::GET, &format!("branches/{branch}"), &Value::Null)
        });
    }

    /// The clone, brought up to date with the server's `main`.
    pub fn pull(&self) -> &Path {
        self.git(&["pull", "--quiet", "--ff-only", "origin", "main"]);
        self.clone.path()
    }

    /// Commits all that changed in the clone, pushes it, and returns the commit.
    pub fn push(&self, message: &str) -> String {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--message", message]);
        self.git(&["push", "--quiet", "origin", "main"]);
        self.git(&["rev-parse", "HEAD"]).trim().into()
    }

    /// Adds a commit of these files to `main`, and returns it.
    pub fn commit(&self, files: &[(&str, &str)]) -> String {
        self.pull();
        self.write(files);
        self.push("Change")
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.pull().join(path)).unwrap()
    }

    /// The subjects of the commits on `main`, newest first.
    pub fn subjects(&self) -> Vec<String> {
        self.pull();
        self.git(&["log", "--format=%s"])
            .lines()
            .map(String::from)
            .collect()
    }

    /// A Secret with the key `token`.
    pub fn secret(&self, name: &str) -> Value {
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"token": self.gitea.token}})
    }

    /// A request below this repository's part of the API.
    pub fn api(&self, method: Method, path: &str, body: &Value) -> Result<Value, String> {
        self.gitea
            .api(method, &format!("repos/{OWNER}/{}/{path}", self.name), body)
    }

    /// Open and closed alike, newest first.
    pub fn pull_requests(&self) -> Vec<Value> {
        serde_json::from_value(
            self.api(Method::GET, "pulls?state=all", &Value::Null)
                .unwrap(),
        )
        .unwrap()
    }

    /// Merges as [`REVIEWER`], once Gitea has found that it can. `style` is `merge`, `squash` or `rebase`.
    pub fn merge(&self, number: &Value, style: &str) {
        let path = format!("pulls/{number}/merge?sudo={REVIEWER}");
        let how = json!({"Do": style, "delete_branch_after_merge": true});
        eventually("the merge", || self.api(Method::POST, &path, &how));
    }

    fn write(&self, files: &[(&str, &str)]) {
        for (path, content) in files {
            let path = self.clone.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
    }
}
