//! Drives a headless Chromium over its debugging pipe, so that nothing listens on a port.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

/// Chrome comes first because Ubuntu lets only it set up a sandbox.
const PROGRAMS: [&str; 2] = ["google-chrome", "chromium"];
const FLAGS: &[&str] = &[
    "--headless",
    "--remote-debugging-pipe",
    "--no-first-run",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--window-size=1280,900",
];
const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) struct Page {
    process: Child,
    messages: Receiver<Value>,
    /// Everything that the browser has said unasked.
    events: Vec<Value>,
    session: Option<Value>,
    calls: u64,
    dir: TempDir,
}

impl Page {
    pub(crate) fn open(html: &str) -> Self {
        let mut page = Self::start();
        let file = page.dir.path().join("page.html");
        std::fs::write(&file, html).expect("cannot write the page");
        let target = page.call("Target.createTarget", json!({"url": "about:blank"}));
        let attach = json!({"targetId": target["targetId"], "flatten": true});
        page.session = Some(page.call("Target.attachToTarget", attach)["sessionId"].take());
        for domain in ["Page", "Runtime", "Log", "Network"] {
            page.call(&format!("{domain}.enable"), json!({}));
        }
        page.call("Emulation.setFocusEmulationEnabled", json!({"enabled": true}));
        page.call("Page.navigate", json!({"url": format!("file://{}", file.display())}));
        page.eval(
            "new Promise(done => document.readyState == 'complete' ? done() : onload = done)",
        );
        page
    }

    fn start() -> Self {
        let dir = tempfile::tempdir().expect("cannot create a directory");
        let is_root = dir.path().metadata().is_ok_and(|made| made.uid() == 0);
        // The browser reads descriptor 3 and writes descriptor 4.
        let mut process = tenure_files::program::command("sh")
            .args(["-c", r#"exec "$0" "$@" 3<&0 4>&1 </dev/null >/dev/null"#])
            .arg(program())
            .args(FLAGS)
            .args(is_root.then_some("--no-sandbox"))
            .arg(format!("--user-data-dir={}", dir.path().join("profile").display()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(std::fs::File::create(dir.path().join("log")).expect("cannot create a log"))
            .spawn()
            .expect("cannot start the browser");
        let output = BufReader::new(process.stdout.take().expect("it is piped"));
        let (sender, messages) = channel();
        std::thread::spawn(move || {
            let parse = |bytes: Vec<u8>| serde_json::from_slice(&bytes).ok();
            output.split(0).map_while(|bytes| parse(bytes.ok()?)).try_for_each(|m| sender.send(m))
        });
        Self { process, messages, events: Vec::new(), session: None, calls: 0, dir }
    }

    pub(crate) fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut request = json!({"id": self.calls, "method": method, "params": params});
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        let input = self.process.stdin.as_mut().expect("it is piped");
        input.write_all(format!("{request}\0").as_bytes()).expect("the browser is gone");
        loop {
            let mut message = self.messages.recv_timeout(PATIENCE).unwrap_or_else(|error| {
                let log = std::fs::read_to_string(self.dir.path().join("log"));
                panic!("no answer to {method}: {error}\n{}", log.unwrap_or_default())
            });
            if message["id"] == self.calls {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    #[track_caller]
    pub(crate) fn eval(&mut self, expression: &str) -> Value {
        let params = json!({"expression": expression, "returnByValue": true, "awaitPromise": true});
        let mut answer = self.call("Runtime.evaluate", params);
        assert!(answer["exceptionDetails"].is_null(), "{expression}: {answer}");
        answer["result"]["value"].take()
    }

    /// The text of each match that can be seen.
    pub(crate) fn texts(&mut self, selector: &str) -> Vec<String> {
        let texts = self.eval(&format!(
            "[...document.querySelectorAll({})].filter(e => e.checkVisibility()).map(e => e.textContent)",
            json!(selector)
        ));
        serde_json::from_value(texts).expect("a list of texts")
    }

    pub(crate) fn focus(&mut self, selector: &str) {
        self.eval(&format!("document.querySelector({}).focus()", json!(selector)));
    }

    /// `Enter`, `Escape` or `Tab`.
    pub(crate) fn press(&mut self, key: &str) {
        let (code, text) = match key {
            "Enter" => (13, "\r"),
            "Escape" => (27, ""),
            _ => (9, ""),
        };
        self.strike(json!({"key": key, "windowsVirtualKeyCode": code, "text": text}));
    }

    pub(crate) fn type_text(&mut self, text: &str) {
        text.chars().for_each(|key| self.strike(json!({"key": key, "text": key})));
    }

    fn strike(&mut self, mut key: Value) {
        for step in ["keyDown", "keyUp"] {
            key["type"] = step.into();
            self.call("Input.dispatchKeyEvent", key.clone());
        }
    }

    /// Panics if the page threw, logged, opened an alert or asked for anything but itself.
    #[track_caller]
    pub(crate) fn assert_quiet(&mut self) {
        self.eval("0");
        let of = |method: &'static str| self.events.iter().filter(move |e| e["method"] == method);
        let noise = ["Runtime.exceptionThrown", "Log.entryAdded", "Page.javascriptDialogOpening"];
        let noise: Vec<_> = noise.into_iter().flat_map(of).collect();
        assert!(noise.is_empty(), "{noise:?}");
        assert_eq!(of("Network.requestWillBeSent").count(), 1);
    }
}

impl Drop for Page {
    /// The browser ends when its pipe closes, which `wait` sees to.
    fn drop(&mut self) {
        if std::thread::panicking() {
            let _ = self.process.kill();
        }
        let _ = self.process.wait();
    }
}

fn program() -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let places = |name| std::env::split_paths(&path).map(move |dir| dir.join(name));
    PROGRAMS
        .into_iter()
        .flat_map(places)
        .find(|file| file.exists())
        .expect("no chromium on the PATH")
}
