//! An API server on loopback that knows only the older discovery, and answers as a test says.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::{fs, io, thread};

use serde_json::{Value, json};
use tempfile::TempDir;

pub(crate) enum Reply {
    Json(Value),
    Refusal(u16, &'static str),
    RetryAfter(u32),
    /// Half of the promised bytes, then the connection closes.
    Cut(Value),
    /// Half of the promised bytes, then silence.
    Stall(Value),
    Silence,
    /// A real server's answer, of which only half arrives if it is cut.
    Relayed {
        body: Vec<u8>,
        is_cut: bool,
    },
    /// A watch's events, each a type and an object, after which it stays open.
    Events(Vec<(&'static str, Value)>),
}

#[derive(Clone)]
pub(crate) struct Request {
    pub(crate) url: String,
    pub(crate) headers: String,
    /// How often this URL was asked for before.
    pub(crate) repeats: usize,
}

type Script = dyn Fn(&Request) -> Option<Reply> + Send + Sync;

pub(crate) struct Mock {
    pub(crate) dir: TempDir,
    pub(crate) url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Mock {
    /// Where the script gives nothing, discovery works and every list has one object, `only`.
    pub(crate) fn start(
        script: impl Fn(&Request) -> Option<Reply> + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
        let url = format!("http://{}", listener.local_addr().expect("an address"));
        let mock =
            Self { dir: TempDir::new().expect("a directory"), url, requests: Arc::default() };
        let (script, requests) = (Arc::new(script), mock.requests.clone());
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (script, requests) = (script.clone(), requests.clone());
                thread::spawn(move || serve(stream, &*script, &requests));
            }
        });
        mock
    }

    pub(crate) fn kubeconfig(&self) -> PathBuf {
        self.kubeconfig_for(&self.url, &json!({"token": "planted"}))
    }

    pub(crate) fn kubeconfig_for(&self, server: &str, user: &Value) -> PathBuf {
        let kubeconfig = json!({
            "current-context": "mock",
            "clusters": [{"name": "mock", "cluster": {"server": server}}],
            "users": [{"name": "mock", "user": user}],
            "contexts": [{"name": "mock", "context": {"cluster": "mock", "user": "mock"}}],
        });
        let file = self.dir.path().join("kubeconfig");
        fs::write(&file, format!("{kubeconfig:#}")).expect("a writable directory");
        file
    }

    pub(crate) fn requests(&self, containing: &str) -> Vec<Request> {
        let requests = self.requests.lock().expect("no panic in the mock");
        requests.iter().filter(|request| request.url.contains(containing)).cloned().collect()
    }
}

pub(crate) fn page(names: &[&str], token: &str) -> Value {
    let items = names.iter().map(|name| json!({"metadata": {"name": name, "namespace": "prod"}}));
    list(items.collect(), token)
}

pub(crate) fn list(items: Vec<Value>, token: &str) -> Value {
    json!({"kind": "List", "metadata": {"continue": token, "resourceVersion": "1"}, "items": items})
}

fn serve(mut stream: TcpStream, script: &Script, log: &Mutex<Vec<Request>>) -> io::Result<()> {
    let mut reader = BufReader::new(stream.try_clone()?);
    let lines = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let headers = lines.collect::<Vec<_>>().join("\n");
    let url = headers.split(' ').nth(1).unwrap_or_default().to_owned();
    let request = {
        let mut log = log.lock().expect("no panic in the mock");
        let repeats = log.iter().filter(|earlier| earlier.url == url).count();
        let request = Request { url, headers, repeats };
        log.push(request.clone());
        request
    };
    let reply = script(&request).unwrap_or_else(|| Reply::Json(by_default(&request.url)));
    let (code, extra, body) = match &reply {
        Reply::Json(body) | Reply::Cut(body) | Reply::Stall(body) => {
            (200, String::new(), body.clone())
        }
        Reply::Refusal(code, message) => (*code, String::new(), json!({"message": message})),
        Reply::RetryAfter(seconds) => (429, format!("retry-after: {seconds}\r\n"), json!({})),
        Reply::Events(events) => {
            stream.write_all(b"HTTP/1.1 200 X\r\nconnection: close\r\n\r\n")?;
            for (what, object) in events {
                writeln!(stream, r#"{{"type":"{what}","object":{object}}}"#)?;
            }
            return reader.read_to_end(&mut Vec::new()).map(drop);
        }
        Reply::Relayed { body, is_cut } => {
            let format =
                if body.starts_with(b"k8s\0") { "vnd.kubernetes.protobuf" } else { "json" };
            // With no length, a cut looks like the end of the answer.
            write!(
                stream,
                "HTTP/1.1 200 X\r\nconnection: close\r\ncontent-type: application/{format}\r\n\r\n"
            )?;
            return stream.write_all(&body[..body.len() >> usize::from(*is_cut)]);
        }
        Reply::Silence => return reader.read_to_end(&mut Vec::new()).map(drop),
    };
    let (body, whole) = (body.to_string(), !matches!(reply, Reply::Cut(_) | Reply::Stall(_)));
    let head =
        format!("HTTP/1.1 {code} X\r\n{extra}connection: close\r\ncontent-length: {}", body.len());
    let sent = if whole { &body } else { &body[..body.len() / 2] };
    stream.write_all(format!("{head}\r\n\r\n{sent}").as_bytes())?;
    if matches!(reply, Reply::Cut(_)) {
        Ok(())
    } else {
        reader.read_to_end(&mut Vec::new()).map(drop)
    }
}

fn by_default(url: &str) -> Value {
    let resources = |kinds: &[(&str, &str, &str)]| {
        let resources = kinds.iter().map(|(name, kind, short)| {
            json!({"name": name, "kind": kind, "shortNames": [short], "namespaced": true,
                   "verbs": ["get", "list", "delete"]})
        });
        json!({"resources": resources.collect::<Vec<_>>()})
    };
    let version = |version| json!({"version": version});
    match url {
        "/api" => json!({"versions": ["v1"]}),
        "/apis" => json!({"groups": [
            {"name": "apps", "versions": [version("v1")]},
            {"name": "example.com", "versions": [version("v1beta1"), version("v1")],
             "preferredVersion": version("v1")},
        ]}),
        "/api/v1" => resources(&[
            ("pods", "Pod", "po"),
            ("pods/status", "Pod", ""),
            ("secrets", "Secret", "sec"),
            ("events", "Event", "ev"),
        ]),
        "/apis/apps/v1" => resources(&[("deployments", "Deployment", "deploy")]),
        "/apis/example.com/v1" | "/apis/example.com/v1beta1" => {
            resources(&[("deployments", "Deployment", "dep")])
        }
        _ => page(&["only"], ""),
    }
}
