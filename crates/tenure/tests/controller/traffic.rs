//! Stand-ins for services, since no container runs in the lab. Each serves 100 requests a second
//! and fails the percentage that its live ConfigMap `settings` names.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;
use tenure_lab::Api;

const REQUESTS_PER_SECOND: f64 = 100.0;
const SETTINGS: &str = "/api/v1/configmaps?fieldSelector=metadata.name%3Dsettings";

/// Serves `/metrics`, and keeps what is posted to it.
pub(crate) struct Traffic {
    pub(crate) address: SocketAddr,
    state: Arc<Mutex<State>>,
}

struct State {
    services: BTreeMap<String, Counters>,
    counted: Instant,
    posts: Vec<Value>,
}

#[derive(Default)]
struct Counters {
    failing: f64,
    good: f64,
    bad: f64,
}

impl Traffic {
    pub(crate) fn start(api: &Api) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("no free port");
        let address = listener.local_addr().expect("no address");
        let state = State { services: BTreeMap::new(), counted: Instant::now(), posts: Vec::new() };
        let state = Arc::new(Mutex::new(state));
        let (api, polled, served) = (api.clone(), state.clone(), state.clone());
        thread::spawn(move || {
            loop {
                if let Ok(list) = api.get(SETTINGS) {
                    polled.lock().expect("poisoned").configure(&list);
                }
                thread::sleep(Duration::from_millis(500));
            }
        });
        thread::spawn(move || {
            listener.incoming().flatten().for_each(|stream| drop(answer(&stream, &served)))
        });
        Self { address, state }
    }

    /// What the webhook heard about one Application, without repeated deliveries.
    pub(crate) fn posted(&self, application: &str) -> Vec<String> {
        let mut posts = self.state.lock().expect("poisoned").posts.clone();
        posts.retain(|post| post["application"] == application);
        posts.sort_by_key(|post| {
            post["time"].as_str().and_then(|time| time.parse::<jiff::Timestamp>().ok())
        });
        posts.dedup_by_key(|post| post["id"].clone());
        posts.iter().filter_map(|post| Some(post["event"].as_str()?.to_owned())).collect()
    }
}

impl State {
    fn count(&mut self) {
        let requests = std::mem::replace(&mut self.counted, Instant::now()).elapsed().as_secs_f64()
            * REQUESTS_PER_SECOND;
        for service in self.services.values_mut() {
            service.bad += requests * service.failing;
            service.good += requests * (1.0 - service.failing);
        }
    }

    fn configure(&mut self, list: &Value) {
        self.count();
        for settings in list["items"].as_array().into_iter().flatten() {
            let percent =
                settings["data"]["failing"].as_str().and_then(|text| text.parse::<f64>().ok());
            if let Some((service, percent)) =
                settings["metadata"]["namespace"].as_str().zip(percent)
            {
                self.services.entry(service.to_owned()).or_default().failing = percent / 100.0;
            }
        }
    }

    /// As with real clients, a service that has never failed has no series of errors.
    fn metrics(&mut self) -> String {
        self.count();
        let mut text = String::new();
        for (service, Counters { good, bad, .. }) in &self.services {
            for (code, count) in
                [(200, good), (500, bad)].into_iter().filter(|(_, count)| **count >= 1.0)
            {
                let _ = writeln!(
                    text,
                    r#"requests_total{{service="{service}",code="{code}"}} {count:.0}"#
                );
            }
        }
        text
    }
}

fn answer(mut stream: &TcpStream, state: &Mutex<State>) -> std::io::Result<()> {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> =
        (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let body = if head.first().is_some_and(|line| line.starts_with("POST")) {
        let post = serde_json::Deserializer::from_reader(reader).into_iter::<Value>().next();
        state.lock().expect("poisoned").posts.extend(post.transpose()?);
        String::new()
    } else {
        state.lock().expect("poisoned").metrics()
    };
    let response = format!(
        "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    );
    stream.write_all(response.as_bytes())
}
