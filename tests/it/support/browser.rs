//! Headless Chromium, driven through chromedriver.

use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Method;
use reqwest::blocking::Client;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Process, eventually, free_address, http, need, scratch};

/// WebDriver's name for a reference to an element.
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";

pub const ENTER: &str = "\u{e007}";

const FLAGS: [&str; 11] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1400,900",
];

/// Its clocks are in UTC.
pub struct Browser {
    client: Client,
    session: String,
    _driver: Process,
    _profile: TempDir,
}

impl Browser {
    #[track_caller]
    pub fn start() -> Self {
        need(&["chromium", "chromedriver"]);
        let (address, profile) = (free_address(), scratch());
        let mut command = Command::new("chromedriver");
        command.arg(format!("--port={}", address.port()));
        let mut driver = Process::spawn(command.env("TZ", "UTC"));
        driver.await_line("started successfully");
        let mut flags = Vec::from(FLAGS.map(String::from));
        flags.push(format!("--user-data-dir={}", profile.path().display()));
        // Chromium does not start as root with its sandbox on.
        flags.extend(
            rustix::process::geteuid()
                .is_root()
                .then(|| "--no-sandbox".into()),
        );
        let mut browser = Self {
            client: http(),
            session: format!("http://{address}/session"),
            _driver: driver,
            _profile: profile,
        };
        let wanted = json!({
            "goog:chromeOptions": {"binary": which::which("chromium").unwrap(), "args": flags},
            "goog:loggingPrefs": {"browser": "SEVERE"},
        });
        let opened = browser.post("", json!({"capabilities": {"alwaysMatch": wanted}}));
        browser.session += &format!("/{}", opened["sessionId"].as_str().unwrap());
        browser
    }

    fn send(&self, path: &str, body: Value) -> Result<Value, String> {
        let request = self.client.post(format!("{}{path}", self.session));
        let answer = request.json(&body).send().and_then(|it| it.json::<Value>());
        let value = answer.map_err(|error| error.to_string())?["value"].take();
        match value["error"].is_string() {
            true => Err(format!("{path}: {}", value["message"])),
            false => Ok(value),
        }
    }

    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Value {
        self.send(path, body).unwrap()
    }

    #[track_caller]
    pub fn open(&self, url: &str) {
        self.post("/url", json!({"url": url}));
    }

    /// The value of a JavaScript expression.
    #[track_caller]
    pub fn eval(&self, expression: &str) -> Value {
        self.post(
            "/execute/sync",
            json!({"script": format!("return {expression}"), "args": []}),
        )
    }

    /// The visible text of all that a CSS selector picks, with single spaces.
    #[track_caller]
    pub fn text(&self, selector: &str) -> String {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        let text = self.eval(&format!(
            "{all}.map(it => it.innerText ?? it.textContent).join(' ')"
        ));
        Vec::from_iter(text.as_str().unwrap().split_whitespace()).join(" ")
    }

    /// Waits until the text under `selector` has every one of `texts`.
    #[track_caller]
    pub fn shows(&self, selector: &str, texts: &[&str]) {
        eventually(&format!("{selector} to show {texts:?}"), || {
            let found = self.text(selector);
            let is_whole = texts.iter().all(|it| found.contains(it));
            is_whole.then_some(()).ok_or_else(|| self.text("body"))
        });
    }

    /// Waits for an element, and does something to it.
    #[track_caller]
    fn act(&self, selector: &str, action: &str, body: Value) {
        eventually(&format!("{action} on {selector}"), || {
            let found = self.send(
                "/element",
                json!({"using": "css selector", "value": selector}),
            )?;
            let id = found[ELEMENT].as_str().unwrap();
            self.send(&format!("/element/{id}/{action}"), body.clone())
        });
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.act(selector, "click", json!({}));
    }

    /// Replaces a field's text at one stroke, as pasting does.
    #[track_caller]
    pub fn paste(&self, selector: &str, text: &str) {
        let field = format!("document.querySelector({})", json!(selector));
        let event = "new Event('input', {bubbles: true})";
        self.eval(&format!(
            "Object.assign({field}, {{value: {}}}).dispatchEvent({event})",
            json!(text)
        ));
    }

    /// Presses each key, wherever the focus is.
    #[track_caller]
    pub fn press(&self, keys: &str) {
        let strokes = (keys.chars())
            .flat_map(|key| ["keyDown", "keyUp"].map(|way| json!({"type": way, "value": key})));
        let keyboard = json!({"type": "key", "id": "keyboard", "actions": Vec::from_iter(strokes)});
        self.post("/actions", json!({"actions": [keyboard]}));
    }

    /// Acts as a screen of this width whose owner prefers `light` or `dark`.
    #[track_caller]
    pub fn emulate(&self, width: u32, scheme: &str) {
        let screen =
            json!({"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": false});
        let media = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        self.devtools("Emulation.setDeviceMetricsOverride", screen);
        self.devtools("Emulation.setEmulatedMedia", media);
    }

    /// Sends a command of the DevTools protocol.
    #[track_caller]
    pub fn devtools(&self, command: &str, params: Value) -> Value {
        self.post(
            "/goog/cdp/execute",
            json!({"cmd": command, "params": params}),
        )
    }

    /// The whole page, as a PNG.
    #[track_caller]
    pub fn screenshot(&self) -> Vec<u8> {
        let size = self.eval("({width: innerWidth, height: document.documentElement.scrollHeight, x: 0, y: 0, scale: 1})");
        let shot = self.devtools(
            "Page.captureScreenshot",
            json!({"captureBeyondViewport": true, "clip": size}),
        );
        BASE64_STANDARD
            .decode(shot["data"].as_str().unwrap())
            .unwrap()
    }

    /// What the console has had since the last call: exceptions, failed loads and blocked content.
    #[track_caller]
    pub fn errors(&self) -> Value {
        self.post("/se/log", json!({"type": "browser"}))
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!(
                "console: {:?}",
                self.send("/se/log", json!({"type": "browser"}))
            );
        }
        // Killing the driver alone would leave the browser running.
        _ = self.client.request(Method::DELETE, &self.session).send();
    }
}
