//! `/metrics`, `/healthz` and `/readyz`: one request for each connection.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use super::Shared;

const PATIENCE: Duration = Duration::from_secs(10);
const MAX_REQUEST_BYTES: u64 = 64 << 10;
const MAX_CONNECTIONS: usize = 128;
/// After a failure to accept, such as for want of file descriptors.
const PAUSE: Duration = Duration::from_millis(100);

pub(super) fn serve(listener: &TcpListener, shared: &Arc<Shared>) {
    let connections = Arc::new(());
    for stream in listener.incoming() {
        match stream {
            Ok(stream) if Arc::strong_count(&connections) <= MAX_CONNECTIONS => {
                let (counted, shared) = (connections.clone(), shared.clone());
                // A client that leaves early is its own concern.
                let _ =
                    thread::Builder::new().spawn(move || drop((answer(stream, &shared), counted)));
            }
            _ => thread::sleep(PAUSE),
        }
    }
}

fn answer(mut stream: TcpStream, shared: &Shared) -> std::io::Result<()> {
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.set_write_timeout(Some(PATIENCE))?;
    let mut lines = BufReader::new((&stream).take(MAX_REQUEST_BYTES)).lines();
    let request = lines.next().transpose()?.unwrap_or_default();
    while lines.next().transpose()?.is_some_and(|header| !header.is_empty()) {}
    let mut words = request.split([' ', '?']);
    let (method, path) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
    let check = |holds: bool, otherwise: &str| match holds {
        true => ("200 OK", "ok\n".to_owned()),
        false => ("503 Service Unavailable", format!("{otherwise}\n")),
    };
    let (status, body) = match path {
        _ if !matches!(method, "GET" | "HEAD") => ("405 Method Not Allowed", String::new()),
        "/metrics" => ("200 OK", shared.metrics.text()),
        "/healthz" => check(shared.is_alive(), "the watches have stalled"),
        "/readyz" => check(shared.is_ready(), "the cluster has not been read"),
        _ => ("404 Not Found", "try /metrics, /healthz or /readyz\n".to_owned()),
    };
    let response = format!(
        "HTTP/1.1 {status}\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n\
         Content-Length: {}\r\nConnection: close\r\n\r\n{}",
        body.len(),
        if method == "HEAD" { "" } else { &body },
    );
    stream.write_all(response.as_bytes())
}
